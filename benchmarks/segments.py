"""Print the tables of docs/benchmarks.md on segment models.

With no argument it keeps to the training lists: choose settings on those figures. With --test it
scores the test lists, which is for settings that are frozen.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from accuracy import corpus, leave_out, take
from adaptation import print_pair
from peers import compare_word_models
from sentence_accuracy import an4_splits
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother
from threadpoolctl import threadpool_limits
from workloads import data_folder, in_turns, print_header, print_row

import latens
from latens.core.executor import open_executor
from latens.core.progress import no_progress
from latens.metrics.intervals import wilson_interval
from latens.models.linear.records import Records
from latens.speech.reader import Reader

STATES = 12
Corpus = list[latens.Utterance]


def full_covariance_errors(training: Corpus, tests: Corpus, like: latens.Recognizer) -> int:
    """One full Gaussian for each state, on the same features and copies as a recognizer."""
    with open_executor(None) as executor:
        reader = Reader(executor, no_progress)
        kept = reader.takes(training, like.front_end, like.trained_on.copies, 0)
        takes = kept.stock.fetch(executor)
        heard = reader.hear_all(tests, like.front_end, as_words=True)
    frames = [one for own in takes for one in (own.frames, *own.copies)]
    labels = np.repeat([one.text for one in training], 1 + like.trained_on.copies)
    hmm = latens.HMM(
        STATES, covariance="full", topology="left-to-right", skips=1, end_in_last_state=True
    )
    found = (
        latens.SequenceClassifier(hmm).fit(frames, labels).predict([one.frames for one in heard])
    )
    return int((found != [one.text for one in tests]).sum())


def print_accuracy(name: str, errors: int, count: int) -> None:
    """A row of errors, accuracy and its interval."""
    low, high = wilson_interval(errors, count)
    cells = (
        f"{errors} in {count:,}",
        f"{1 - errors / count:.1%}",
        f"{1 - high:.1%} to {1 - low:.1%}",
    )
    print_row(name, *cells)


def print_words(test: bool) -> None:
    """The families alone, on static features beside HMMs of their size, and rescoring."""
    training = corpus("fsdd/train.csv")
    known = (
        (training, corpus("fsdd/test.csv"))
        if test
        else next(leave_out(training, lambda u: take(u) < 15))
    )
    everything = known[0] + known[1]
    noise = latens.Noise.read(data_folder() / "noise/factory1.flac").part(0.5, 1)
    static = {"kind": "MFCC_0", "n_states": STATES, "n_mixtures": 1}
    recipes = {
        "`segment`": {"family": "segment"},
        "`ldm`": {"family": "ldm"},
        "13 static features: diagonal HMM": static,
        "13 static features: `segment`": static | {"family": "segment"},
    }
    print_header("FSDD", "Errors", "Accuracy", "95% interval")
    for name in ("segment", "ldm"):
        result = latens.Recognizer.train(known[0], family=name).evaluate(known[1])
        print_accuracy(f"Known speakers: `{name}`", result.errors, result.words)
    errors, trials = defaultdict(int), defaultdict(list)
    for kept, held in leave_out(everything, lambda one: one.speaker):
        for name, settings in recipes.items():
            model = latens.Recognizer.train(kept, **settings)
            errors[name] += model.evaluate(held).errors
        errors["13 static features: full-covariance HMM"] += full_covariance_errors(
            kept, held, model
        )
        for rescore in (False, True):
            model = latens.Recognizer.train(kept, rescore=rescore)
            trials["clean", rescore] += model.evaluate(held).trials
            trials["noisy", rescore] += model.evaluate(latens.add_noise(held, noise, 10)).trials
    for name, count in errors.items():
        print_accuracy(f"New speakers, {name}", count, len(everything))
    print_header("`--rescore`", "Words", "Before", "After", "95% interval of the change, points")
    print_pair("FSDD, new speakers", trials["clean", False], trials["clean", True])
    print_pair("The same in factory noise at 10 dB", trials["noisy", False], trials["noisy", True])


def print_sentences(test: bool) -> None:
    """More rows of the last table."""
    an4, trials = data_folder() / "an4/etc", defaultdict(list)
    recipes = {"": {}, "AN4": {"rescore": True}, "AN4, `segment` alone": {"family": "segment"}}
    for training, tests in an4_splits(test):
        for name, settings in recipes.items():
            model = latens.Recognizer.train(training, lexicon=an4 / "an4.dic", **settings)
            trials[name] += model.with_language(lm=an4 / "an4.lm").evaluate(tests).trials
    for name in list(recipes)[1:]:
        print_pair(name, trials[""], trials[name], sentences=True)


def peer_smoother(segments, outputs, regimes) -> KalmanSmoother:  # noqa: ANN001
    """Statsmodels' for one record, with matrices that vary in time."""
    n = segments.system.order
    matrix, noise = (np.moveaxis(one[regimes], 0, -1) for one in (segments.matrix, segments.noise))
    peer = KalmanSmoother(outputs.shape[1], n)
    peer.bind(outputs.copy())
    peer["transition"], peer["state_intercept"] = matrix[:n, :n], matrix[:n, -1]
    peer["design"], peer["obs_intercept"] = matrix[n:, :n], matrix[n:, -1]
    peer["state_cov"], peer["obs_cov"], peer["selection"] = noise[:n, :n], noise[n:, n:], np.eye(n)
    peer.initialize_known(segments.initial_means[0], segments.initial_covariances[0])
    peer.set_smoother_output(
        0, smoother_state=True, smoother_state_cov=True, smoother_state_autocov=True
    )
    return peer


def compare_e_step(model: latens.Recognizer, utterances: Corpus) -> None:
    """On some recordings, each cut evenly into its word's segments."""
    segments, tying = model.models.rescorer.segments, model.models.tying
    with open_executor(1) as executor:
        heard = Reader(executor, no_progress).hear_all(utterances, model.front_end, as_words=True)
    outputs = [one.frames[:, : segments.system.n_outputs].astype(float) for one in heard]
    units = [model.words.index(one.text) + 1 for one in utterances]
    regimes = [
        tying.offsets[unit] + np.arange(len(y)) * tying.sizes[unit] // len(y)
        for unit, y in zip(units, outputs, strict=True)
    ]
    offsets = np.cumsum([0, *map(len, outputs)])
    records = Records.of(np.vstack(outputs), regimes=np.concatenate(regimes), offsets=offsets)
    peers = [peer_smoother(segments, *pair) for pair in zip(outputs, regimes, strict=True)]
    jobs = lambda: segments.statistics(records), lambda: [(p._filter(), p._smooth()) for p in peers]
    ours, theirs = in_turns(*jobs, rounds=5)
    name = f"E-step, {segments.system.n_outputs} features, {offsets[-1]:,} frames"
    print_row(name, f"{1000 * ours:.0f} ms", f"{theirs / ours:.1f}x statsmodels")


def print_speed() -> None:
    """On one thread, in process, reading included."""

    def cpu(job: Callable[[], object]) -> tuple[object, float]:
        started = time.process_time()
        return job(), time.process_time() - started

    print_header("The yardstick", "latens", "Y", "Ratio")
    yardstick, training = compare_word_models(), corpus("fsdd/train.csv")
    latens.Recognizer.train(training[::30], family="segment").evaluate(training[:1])
    print_header("FSDD, on one thread", "CPU", "Measure")
    for family in ("ldm", "segment"):
        model, taken = cpu(lambda: latens.Recognizer.train(training, family=family, n_jobs=1))  # noqa: B023
        print_row(f"Training, `{family}`", f"{taken:.1f} s", f"{taken / yardstick:.2f} Y")
        _, taken = cpu(lambda: model.recognize_each(training, n_jobs=1))  # noqa: B023
        pace = model.trained_on.seconds / taken
        print_row(f"Recognition, `{family}`", f"{taken:.1f} s", f"{pace:.0f}x real time")
    with threadpool_limits(1):
        compare_e_step(model, training[::5])
        compare_e_step(
            latens.Recognizer.train(training, family="segment", kind="MFCC_0"), training[::5]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true", help="score the test lists")
    parser.add_argument("--speed", action="store_true", help="time it instead")
    arguments = parser.parse_args()
    if arguments.speed:
        print_speed()
    else:
        print_words(arguments.test)
        print_sentences(arguments.test)
