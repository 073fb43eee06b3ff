"""Print the rejection tables of docs/listening.md.

With no argument it uses only the training lists, leaves out other digits than 8 and 9, and hears
the first half of each noise: choose settings on those figures. --fit gives the weights of
`speech/background.py` from the same data. --test is for settings that are frozen.
"""

import argparse
import logging
from collections.abc import Iterator
from functools import cache
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import Split, corpus, leave_out, take, ten_takes
from workloads import FSDD_RATE, data_folder, print_header, print_row

import latens
from latens.core.arrays import Floats
from latens.core.ragged import Ragged
from latens.features.stretches import Endpointer
from latens.features.waveforms import resample
from latens.formats.audio import Audio
from latens.formats.corpus import Utterance
from latens.speech.background import Background
from latens.speech.confidence import DEFAULT_THRESHOLD
from latens.speech.listening import hear
from latens.speech.word_list import WordList

SNR, SPACING_SECONDS = 10, 2
PAIRS = (0, 1), (2, 3), (4, 5), (6, 7), (0, 5), (3, 6), (1, 4), (2, 7)
DIGITS = ["ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"]


def digit(utterance: Utterance) -> int:
    """The number at the start of the file's name."""
    return int(utterance.path.name[0])


@cache
def trained(training: tuple[Utterance, ...]) -> latens.Recognizer:
    """With the defaults."""
    return latens.Recognizer.train(list(training), n_jobs=1)


def without(splits: list[Split], pairs: tuple = PAIRS) -> list[Split]:
    """Each split in turn loses a pair of digits from its training list."""
    return [
        ([u for u in training if digit(u) not in pair], tests)
        for (training, tests), pair in zip(splits, cycle(pairs))
    ]


def development_tasks() -> dict[str, list[Split]]:
    """Folds of the training lists."""
    fsdd, arabic = corpus("fsdd/train.csv"), corpus("arabic_digits/train.csv")
    names, speakers = sorted({u.speaker for u in arabic}), [*leave_out(fsdd, lambda u: u.speaker)]
    return {
        "FSDD, same speakers": without([*leave_out(fsdd, lambda u: (take(u) - 5) // 9)][:4]),
        "FSDD, each speaker left out": without(speakers) + without(speakers, PAIRS[::-1]),
        "FSDD, ten takes": without([*ten_takes(fsdd, [u for u in fsdd if take(u) >= 15])]),
        "Arabic, new speakers": without([*leave_out(arabic, lambda u: names.index(u.speaker) % 4)]),
    }


def test_tasks() -> dict[str, list[Split]]:
    """The published protocols, with no 8 or 9 in training."""
    training, tests = corpus("fsdd/train.csv"), corpus("fsdd/test.csv")
    tasks = {
        "FSDD, same speakers": [(training, tests)],
        "FSDD, each speaker left out": [*leave_out(training + tests, lambda u: u.speaker)],
        "FSDD, ten takes": [*ten_takes(training, tests)],
        "Arabic, new speakers": [
            (corpus("arabic_digits/train.csv"), corpus("arabic_digits/test.csv"))
        ],
    }
    return {name: without(splits, ((8, 9),)) for name, splits in tasks.items()}


def noises(share: float) -> dict[str, Floats]:
    """The first part of each."""
    read = {path.stem: latens.read_audio(path) for path in sorted(data_folder().glob("noise/*"))}
    return {
        name: resample(one.samples[: int(share * len(one.samples))], one.sample_rate, FSDD_RATE)
        for name, one in read.items()
    }


def mixed(words: list[Utterance], noise: Floats, snr: float = SNR) -> tuple[Floats, Floats]:
    """Unbroken noise with the words in it, and their (words, 2) times.

    Each word has `snr` dB more power than the noise that it covers. Where the noise runs out it
    turns back, which leaves no click.
    """
    rng, spacing = np.random.default_rng(0), SPACING_SECONDS * FSDD_RATE
    waveforms, spans, start = [u.read().samples for u in words], [], spacing // 2
    for waveform in waveforms:
        spans.append((start, start + len(waveform)))
        start += max(spacing, len(waveform) + spacing // 2) + rng.integers(spacing // 10)
    total = np.resize(np.append(noise, noise[::-1]), start)
    for waveform, (first, stop) in zip(waveforms, spans, strict=True):
        ratio = np.mean(total[first:stop] ** 2) / np.mean(waveform**2)
        total[first:stop] += waveform * np.sqrt(ratio * 10 ** (snr / 10))
    return total, np.array(spans) / FSDD_RATE


def finals(model: latens.Recognizer, samples: Floats, rate: int = FSDD_RATE) -> list:
    """What `listen` would print."""
    return [one for one in model.stream(samples, rate, partials=False) if one.text]


def matched(found: list, words: list[Utterance], spans: Floats) -> tuple[int, int]:
    """How many words were found rightly and in their place, and how many commands are in none."""
    right, extra = set(), 0
    for one in found:
        start, end = one.words[0].start, one.words[-1].end
        places = np.flatnonzero((spans[:, 0] < end) & (start < spans[:, 1]))
        right |= {place for place in places if words[place].text == one.text}
        extra += not len(places)
    return len(right), extra


def print_outcomes(name: str, trials: list[tuple[float, bool, bool]]) -> None:
    """From each trial's confidence, whether it is right, and whether it is unknown."""
    confidences, right, unknown = map(np.array, zip(*trials, strict=True))
    lowest, kept = np.quantile(confidences[right], 0.05, method="lower"), confidences >= 0.5
    bins = np.minimum(confidences * 10, 9).astype(int)
    miscalibration = np.abs(np.bincount(bins, confidences - right)).sum() / len(bins)
    rejected = confidences[unknown] < lowest
    print_row(
        name, f"{rejected.mean():.1%} of {len(rejected)}", f"{lowest:.2f}",
        f"{kept[right].mean():.1%}", f"{1 - kept[unknown].mean():.1%}", f"{miscalibration:.3f}",
    )  # fmt: skip


def outcomes(model: latens.Recognizer, tests: list[Utterance]) -> list[tuple[float, bool, bool]]:
    """For `print_outcomes`."""
    known = set(model.words)
    return [
        (heard.confidence, heard.text == said.text, not set(said.text.split()) <= known)
        for said, heard in model.evaluate(tests, n_jobs=1).trials
    ]


def under_grammar(model: latens.Recognizer, rule: str) -> latens.Recognizer:
    """The model with a grammar of one rule."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "one.gram"
        path.write_text(f"#JSGF V1.0;\ngrammar one;\npublic <one> = {rule};\n")
        return model.with_language(grammar=path)


def print_unknown_words(tasks: dict[str, list[Split]]) -> None:
    """The table of words outside the vocabulary."""
    print_header(
        "Task", "Unknown rejected, keeping 95% of correct", "At threshold",
        "Correct kept at 0.5", "Unknown rejected at 0.5", "Calibration error",
    )  # fmt: skip
    for name, splits in tasks.items():
        print_outcomes(
            name, [t for own, tests in splits for t in outcomes(trained((*own,)), tests)]
        )
    models = [(trained((*own,)), tests) for own, tests in tasks["FSDD, same speakers"]]
    strings = [(under_grammar(m, f"({' | '.join(m.words)})+"), tests) for m, tests in models]
    print_outcomes("FSDD, under a grammar", [t for pair in strings for t in outcomes(*pair)])


def print_sentences(is_test: bool) -> None:
    """A row for AN4, under a grammar of spelt words. Dates, numbers and commands are unknown."""
    training = corpus("an4/train.csv")
    held = sorted({u.speaker for u in training})[::5]
    tests = corpus("an4/test.csv") if is_test else [u for u in training if u.speaker in held]
    model = latens.Recognizer.train(
        [u for u in training if is_test or u.speaker not in held],
        lexicon=data_folder() / "an4/etc/an4.dic", adapt=False, n_jobs=1,
    )  # fmt: skip
    letters = " | ".join(word for word in model.words if len(word) == 1)
    for name, rule in (("letters", letters), ("digits", " | ".join([*DIGITS, "OH"]))):
        print_outcomes(
            f"AN4, grammar of {name}", outcomes(under_grammar(model, f"({rule})+"), tests)
        )


def print_noise(models: dict[str, list[Split]], share: float) -> None:
    """The table of noise, alone and with words in it."""
    print_header("Model", "Noise", "False commands", "Words found", "Commands between words")
    for title, splits in models.items():
        rows = {}
        for name, noise in noises(share).items():
            rows[name] = np.zeros(4, int)
            for training, tests in splits:
                model = trained((*training,))
                words = [u for u in tests if u.text in model.words]
                words = words[:: max(len(words) * len(splits) // 240, 1)]
                samples, spans = mixed(words, noise)
                right, extra = matched(finals(model, samples), words, spans)
                rows[name] += len(finals(model, noise)), right, len(words), extra
        rows = (rows if title == next(iter(models)) else {}) | {"all": sum(rows.values())}
        for name, (false, right, said, extra) in rows.items():
            print_row(title, name, false, f"{right / said:.1%} of {said}", extra)


def print_running_speech(models: dict[str, list[Split]], is_test: bool) -> None:
    """False commands in AN4's sentences without a digit, one after another."""
    sentences = corpus("an4/test.csv") if is_test else corpus("an4/train.csv")[::8]
    said = [u.read() for u in sentences if not set(u.text.split()) & {*DIGITS}]
    samples, rate = np.concatenate([one.samples for one in said]), said[0].sample_rate
    minutes = len(samples) / rate / 60
    print_header("Model", f"False commands a minute in {minutes:.1f} minutes, at 0.5", "At 0.9")
    for title, splits in models.items():
        found = [finals(trained((*training,)), samples, rate) for training, _ in splits]
        confidences = np.array([one.confidence for own in found for one in own])
        counts = ((confidences >= threshold).sum() for threshold in (DEFAULT_THRESHOLD, 0.9))
        print_row(title, *(f"{count / minutes / len(splits):.1f}" for count in counts))


def evidence(model: latens.Recognizer, recordings: list[tuple[Audio, str]]) -> Iterator[Floats]:
    """For each, the evidence for its best word, and then whether that is its label."""
    models = model.models
    frames = Ragged.of([hear([audio], model.front_end).frames for audio, _ in recordings])
    background = Background(models.emissions, models.log_moves)
    found = WordList(models.tying).decode(models, frames)
    for own, (_, text), one in zip(frames, recordings, found, strict=True):
        first, last = np.flatnonzero(one.states >= models.n_pauses)[[0, -1]]
        span, is_right = slice(first, last + 1), model.words[one.word] == text
        standing = background.standing(own[span], one.states[span])
        yield np.append(
            background.evidence(own[span], one.states[span], standing, one.lead), is_right
        )


def in_noise(model: latens.Recognizer, tests: list[Utterance]) -> Iterator[tuple[Audio, str]]:
    """Words in each noise as a stream cuts them out, and stretches of the noise alone."""
    for place, noise in enumerate(noises(0.5).values()):
        words = tests[place::16]
        samples, spans = mixed(words, noise)
        endpointer = Endpointer(model.front_end, FSDD_RATE, 28, 1000)
        for start, sound, _ in [*endpointer.feed(samples), *endpointer.finish()]:
            times = (spans.mean(axis=1) * FSDD_RATE - start) / len(sound)
            texts = [word.text for word, time in zip(words, times, strict=True) if 0 < time < 1]
            yield Audio(sound, FSDD_RATE), " ".join(texts)
        for seconds in (0.5, 1, 2, 5):
            yield Audio(noise[: int(seconds * FSDD_RATE)], FSDD_RATE), ""


def print_weights(tasks: dict[str, list[Split]]) -> None:
    """A logistic regression in which each task counts alike."""
    from sklearn.linear_model import LogisticRegression

    def labelled(tests: list[Utterance]) -> list[tuple[Audio, str]]:
        return [(u.read(), u.text) for u in tests]

    groups = [
        [row for own, tests in splits for row in evidence(trained((*own,)), labelled(tests))]
        for splits in tasks.values()
    ]
    same, new = tasks["FSDD, same speakers"], tasks["FSDD, each speaker left out"]
    models = [(trained((*own,)), tests) for own, tests in same + new[:2]]
    groups.append([row for m, tests in models for row in evidence(m, [*in_noise(m, tests)])])
    rows = np.vstack(groups)
    shares = np.concatenate([np.full(len(own), len(rows) / len(own)) for own in groups])
    fit = LogisticRegression(C=10, fit_intercept=False, max_iter=1000)
    print(fit.fit(rows[:, :-1], rows[:, -1], shares).coef_[0].round(2).tolist())


def main() -> None:
    """Print every table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true", help="score the test lists")
    parser.add_argument("--fit", action="store_true", help="fit the weights of the evidence")
    arguments = parser.parse_args()
    logging.getLogger("latens").setLevel(logging.ERROR)
    if arguments.fit:
        print_weights(development_tasks())
        return
    tasks = test_tasks() if arguments.test else development_tasks()
    print_unknown_words(tasks)
    print_sentences(arguments.test)
    models = {"Eight digits": tasks["FSDD, same speakers"], "Ten takes": tasks["FSDD, ten takes"]}
    if arguments.test:
        models["Ten digits"] = [(corpus("fsdd/train.csv"), corpus("fsdd/test.csv"))]
    print_noise(models, 1 if arguments.test else 0.5)
    print_running_speech(models, arguments.test)


if __name__ == "__main__":
    main()
