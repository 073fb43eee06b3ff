"""Print the tables of docs/benchmarks.md on adaptation, noise and MMI.

With no argument it keeps to the training lists: choose settings on those figures. With --test it
scores the test lists, which is for settings that are frozen.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterable
from functools import partial

import numpy as np
from accuracy import Split, corpus, leave_out, take
from peers import compare_word_models
from sentence_accuracy import an4_splits
from workloads import data_folder, in_turns, print_header, print_row, seconds

import latens
from latens.core.splits import balanced_order
from latens.metrics.paired import paired_difference
from latens.speech.evaluation import Trial

SNR, ADAPTATION_WORDS = 5, 360
OTHER_NOISES = "babble", "volvo", "white", "street", "restaurant", "rain", "train"


def some(utterances: list[latens.Utterance], count: int, seed: int = 0) -> list[latens.Utterance]:
    """A random choice with every word alike."""
    order = balanced_order([one.text for one in utterances], np.random.default_rng(seed))
    return [utterances[place] for place in order[:count]]


def new_speakers(test: bool) -> dict[str, Iterable[Split]]:
    """The tasks whose test speakers are not trained on."""
    fsdd, arabic = (
        corpus(f"fsdd/{'all' if test else 'train'}.csv"),
        corpus("arabic_digits/train.csv"),
    )
    names = sorted({one.speaker for one in arabic})
    return {
        "FSDD": leave_out(fsdd, lambda one: one.speaker),
        "Arabic": [(arabic, corpus("arabic_digits/test.csv"))]
        if test
        else leave_out(arabic, lambda one: names.index(one.speaker) % 4),
    }


def print_pair(name: str, before: list[Trial], after: list[Trial], sentences: bool = False) -> None:
    """Two error rates on the same recordings, and their paired difference."""
    old, new = (latens.Evaluation(tuple(one), of_sentences=sentences) for one in (before, after))
    (errors, words), (others, _) = np.transpose(new.tallies), np.transpose(old.tallies)
    change = paired_difference(errors, others, words)
    low, high = 100 * np.array(change.interval)
    cells = (f"{one.wer:.2%} ({one.errors})" for one in (old, new))
    print_row(name, f"{old.words:,}", *cells, f"{low:+.2f} to {high:+.2f}")


def print_new_speakers(test: bool) -> None:
    """Each way of improving on the default model."""
    print_header("New speakers", "Words", "Before", "After", "95% interval of the change, points")
    for task, splits in new_speakers(test).items():
        plain, adapted, sharp, worst = [], [], [], 0.0
        for training, tests in splits:
            model = latens.Recognizer.train(training)
            plain += (before := model.evaluate(tests)).trials
            adapted += model.evaluate(tests, adapt=True).trials
            sharp += latens.Recognizer.train(training, mmi=True).evaluate(tests).trials
            for word in some(tests, 10):  # Most leave the model as it is, and need no test.
                after = model.adapt([word])
                if after.trained_on.adaptations[0].steps:
                    worst = max(worst, after.evaluate(tests).wer - before.wer)
        print_pair(f"{task}, `--adapt`", plain, adapted)
        print_pair(f"{task}, `--mmi`", plain, sharp)
        print_row(
            f"{task}, the worst of adapting on one word", "", "", f"{100 * worst:+.2f} points", ""
        )

    an4, trials = data_folder() / "an4/etc", {(m, a): [] for m in (0, 1) for a in (0, 1)}
    for training, tests in an4_splits(test):
        for mmi in (False, True):
            model = latens.Recognizer.train(training, lexicon=an4 / "an4.dic", mmi=mmi)
            for adapt in (False, True):
                flat = model.with_language(lm=an4 / "an4.lm")
                trials[mmi, adapt] += flat.evaluate(tests, adapt=adapt).trials
    print_pair("AN4, MMI", trials[0, 0], trials[1, 0], sentences=True)
    print_pair("AN4 with `--adapt`, MMI", trials[0, 1], trials[1, 1], sentences=True)


def print_noise(test: bool) -> None:
    """Training and adaptation hear the first half of the factory, and the tests second halves."""

    def noise(name: str, half: int) -> latens.Noise:
        return latens.Noise.read(data_folder() / f"noise/{name}.flac").part(
            half / 2, half / 2 + 0.5
        )

    training = corpus("fsdd/train.csv")
    if test:
        tests = corpus("fsdd/test.csv")
    else:
        training, tests = next(leave_out(training, lambda one: take(one) < 15))
    clean, factory = latens.Recognizer.train(training), noise("factory1", 0)
    examples = latens.add_noise(some(training, ADAPTATION_WORDS), factory, SNR)
    models = {
        "Default": clean,
        f"Adapted on {ADAPTATION_WORDS} words": clean.adapt(examples),
        "The same, unsupervised": clean.adapt(examples, unsupervised=True),
        "`--noise --no-mmi`": latens.Recognizer.train(training, noise=factory, mmi=False),
        "`--noise`": latens.Recognizer.train(training, noise=factory),
    }
    print_header(f"Accuracy on {len(tests)} words", *models)
    print_row("Clean", *(f"{1 - model.evaluate(tests).wer:.1%}" for model in models.values()))
    for name in ("factory1", *OTHER_NOISES):
        noisy = latens.add_noise(tests, noise(name, 1), SNR)
        rates = (model.evaluate(noisy).wer for model in models.values())
        print_row(f"{name}, {SNR} dB", *(f"{1 - rate:.1%}" for rate in rates))


def print_speed() -> None:
    """Adaptation in process, reading included, and the study as a command."""
    print_header("The yardstick", "latens", "Y", "Ratio")
    yardstick, fsdd = compare_word_models(), corpus("fsdd/all.csv")
    times = []
    for training, own in leave_out(fsdd, lambda one: one.speaker):
        adapt = partial(latens.Recognizer.train(training).adapt, own, n_jobs=1)
        times.append(in_turns(adapt, partial(adapt, unsupervised=True), rounds=3))
    print_header("Job, on one thread", "CPU", "In Y")
    for name, cpu in zip(("labelled", "unlabelled"), np.mean(times, axis=0), strict=True):
        print_row(
            f"Adapting to a speaker's 500 {name} words", f"{cpu:.2f} s", f"{cpu / yardstick:.3f}"
        )
    study = [sys.executable, "-m", "latens", "study", data_folder() / "fsdd/all.csv", "--jobs", "1"]
    for options in (["--folds", "speaker"], ["--folds", "speaker", "--adapt"]):
        cpu = seconds(partial(subprocess.run, study + options, check=True, capture_output=True), 1)
        print_row(f"`study {' '.join(options)}`, FSDD", f"{cpu:.1f} s", f"{cpu / yardstick:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true", help="score the test lists")
    parser.add_argument("--speed", action="store_true", help="time it instead")
    arguments = parser.parse_args()
    if arguments.speed:
        print_speed()
    else:
        print_noise(arguments.test)
        print_new_speakers(arguments.test)
