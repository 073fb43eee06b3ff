"""Print the error rates of speaker verification on development folds, or on the AN4 protocol."""

import argparse
import logging
import tempfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from channels import through_channel
from workloads import data_folder, print_header, print_row

import latens
from latens.metrics.detection import Trials

Corpus = list[latens.Utterance]
Split = tuple[Corpus, Corpus, Corpus]  # background, enrolment and tests

# Babble and factory noise are kept for the protocol.
DEVELOPMENT_NOISES = "white", "restaurant", "street"
TEST_NOISES = "white", "babble", "factory1"


def by_speaker(name: str, most: int) -> list[Corpus]:
    """Up to so many recordings of each speaker in a list, shuffled."""
    corpus, rng = latens.read_speakers(data_folder() / name), np.random.default_rng(0)
    groups = [[u for u in corpus if u.speaker == s] for s in sorted({u.speaker for u in corpus})]
    return [[own[place] for place in rng.permutation(len(own))[:most]] for own in groups]


def splits(background: list[Corpus], targets: list[Corpus]) -> Iterator[Split]:
    """Each half of the targets' recordings is enrolled in turn."""
    for turn in range(2):
        enrolled, tried = ([u for own in targets for u in own[k::2]] for k in (turn, 1 - turn))
        yield [u for own in background for u in own], enrolled, tried


def development() -> dict[str, list[Split]]:
    """No target speaker of the protocol, and no recording of a test list, is among them."""
    census = by_speaker("an4/speakers_background.csv", 99)
    arabic, digits = by_speaker("arabic_digits/train.csv", 50), by_speaker("fsdd/train.csv", 80)

    def folds(speakers: list[Corpus], count: int) -> list[Split]:
        rests = ([s for n, s in enumerate(speakers) if n % count != k] for k in range(count))
        return [one for k, rest in enumerate(rests) for one in splits(rest, speakers[k::count])]

    return {
        "AN4's background speakers": folds(census, 3),
        "Arabic digits": folds(arabic, 4),
        "FSDD, beside AN4's": list(splits(census, digits)),
    }


def changed_channel(corpus: Corpus, folder: Path) -> Corpus:
    """Each recording through a channel of its own."""
    changed = []
    for one in corpus:
        audio = one.read()
        mark = zlib.crc32(audio.samples.tobytes())
        if not (path := folder / f"{mark}.wav").exists():
            heard = through_channel(audio.samples, audio.sample_rate, np.random.default_rng(mark))
            soundfile.write(path, heard, audio.sample_rate)
        changed.append(replace(one, path=path))
    return changed


def conditions(noises: tuple[str, ...], folder: Path) -> dict[str, Callable[[Corpus], Corpus]]:
    """What may befall the tests, and never the enrolment."""

    def noisy(name: str) -> Callable[[Corpus], Corpus]:
        noise = latens.Noise.read(data_folder() / "noise" / f"{name}.flac")
        return lambda corpus: list(latens.add_noise(corpus, noise, 10))

    return {
        "Clean": list,
        "Changed channel": lambda corpus: changed_channel(corpus, folder),
        **{f"{name.capitalize().rstrip('1')}, 10 dB": noisy(name) for name in noises},
    }


def print_development(families: list[str], folder: Path) -> None:
    """The EER over all folds and, in brackets, the false alarms at the threshold for 1%."""
    changes = conditions(DEVELOPMENT_NOISES, folder)
    print_header("EER % (false alarms %)", "Family", *changes)
    for title, own in development().items():
        for family in families:
            found = []
            for background, enrolled, tests in own:
                verifier = latens.Verifier.enrol(enrolled, background, family=family)
                found.append([verifier.evaluate(change(tests)) for change in changes.values()])
            print_row(title, family, *(_pooled(one) for one in zip(*found, strict=True)))


def _pooled(folds: tuple) -> str:
    scores = np.concatenate([one.trials.scores for one in folds])
    is_target = np.concatenate([one.trials.is_target for one in folds])
    passed = np.concatenate([one.trials.scores >= (one.threshold or np.inf) for one in folds])
    eer = Trials(scores, is_target, np.empty(0, int), np.empty(0, int)).rates().eer
    return f"{100 * eer:.1f} ({100 * passed[~is_target].mean():.1f})"


def print_protocol(families: list[str], folder: Path) -> None:
    """49 speakers against 25 others, with 294 true trials and 14,112 of impostors."""
    background, enrolled, tests = (
        latens.read_speakers(data_folder() / "an4" / f"speakers_{part}.csv")
        for part in ("background", "enrol", "test")
    )
    print_header("AN4", "Tests", "EER %", "minDCF", "Identified %", "For 1%: accepted, missed")
    for family in families:
        verifier = latens.Verifier.enrol(enrolled, background, family=family)
        for title, change in conditions(TEST_NOISES, folder).items():
            said = verifier.evaluate(change(tests)).to_dict()
            (low, high), at = 100 * np.array(said["eer_interval"]), said["at_threshold"]
            print_row(
                family,
                title,
                f"{100 * said['eer']:.1f} ({low:.1f} to {high:.1f})",
                f"{said['min_dcf']:.3f}",
                f"{100 * said['identification_accuracy']:.1f}",
                f"{at['false_alarm_rate']:.1%}, {at['miss_rate']:.1%}",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=["gmm"])
    parser.add_argument("--test", action="store_true", help="score the AN4 protocol")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        (print_protocol if arguments.test else print_development)(arguments.families, Path(scratch))
