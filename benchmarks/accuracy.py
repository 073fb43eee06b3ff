"""Print the accuracy tables of docs/benchmarks.md.

With no argument it uses only the training lists: choose settings on those figures. With --test it
scores the test lists, which is for settings that are frozen.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator

from workloads import data_folder, print_header, print_row

import latens
from latens.formats.corpus import Utterance

Split = tuple[list[Utterance], list[Utterance]]


def take(utterance: Utterance) -> int:
    """The number at the end of the file's name."""
    return int(utterance.path.stem.rpartition("_")[2])


def leave_out(corpus: list[Utterance], group: Callable[[Utterance], object]) -> Iterator[Split]:
    """Test on each group in turn, and train on the others."""
    for held in dict.fromkeys(map(group, corpus)):
        yield [u for u in corpus if group(u) != held], [u for u in corpus if group(u) == held]


def ten_takes(training: list[Utterance], tests: list[Utterance]) -> Iterator[Split]:
    """Train on each FSDD speaker's first ten training takes, and test on that speaker."""
    for speaker in dict.fromkeys(u.speaker for u in training):
        own = [u for u in training if u.speaker == speaker and take(u) < 15]
        yield own, [u for u in tests if u.speaker == speaker]


def development_tasks() -> dict[str, Iterable[Split]]:
    """Folds of the training lists."""
    fsdd, arabic = (corpus(f"{name}/train.csv") for name in ("fsdd", "arabic_digits"))
    arabic_speakers = sorted({u.speaker for u in arabic})
    quarters = list(leave_out(arabic, lambda u: arabic_speakers.index(u.speaker) % 4))
    return {
        "FSDD, five takes left out in turn": leave_out(fsdd, lambda u: take(u) // 5),
        "FSDD, each speaker left out": leave_out(fsdd, lambda u: u.speaker),
        "FSDD, one speaker's ten takes": ten_takes(fsdd, [u for u in fsdd if take(u) >= 15]),
        "Arabic, a quarter of the speakers left out": quarters,
        "Arabic, trained on a quarter of the speakers": [split[::-1] for split in quarters],
    }


def test_tasks() -> dict[str, Iterable[Split]]:
    """The published protocols."""
    training, tests = corpus("fsdd/train.csv"), corpus("fsdd/test.csv")
    return {
        "FSDD, official split": [(training, tests)],
        "FSDD, each speaker left out": leave_out(training + tests, lambda u: u.speaker),
        "FSDD, one speaker's ten takes": ten_takes(training, tests),
        "Arabic digits, new speakers": [
            (corpus("arabic_digits/train.csv"), corpus("arabic_digits/test.csv"))
        ],
    }


def corpus(name: str) -> list[Utterance]:
    """One of the lists."""
    return latens.read_corpus(data_folder() / name)


def main() -> None:
    """Train and test on every split of every task."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true", help="score the test lists")
    parser.add_argument("--normalisation", default="recording", help="or causal, or none")
    arguments = parser.parse_args()
    print_header("Task", "Errors", "Accuracy", "95% interval")
    for name, splits in (test_tasks() if arguments.test else development_tasks()).items():
        trials = []
        for training, tests in splits:
            recognizer = latens.Recognizer.train(training, normalisation=arguments.normalisation)
            trials += recognizer.evaluate(tests).trials
        result = latens.Evaluation(tuple(trials))
        low, high = result.interval
        errors = f"{result.errors} in {len(trials):,}"
        print_row(name, errors, f"{1 - result.wer:.1%}", f"{1 - high:.1%} to {1 - low:.1%}")


if __name__ == "__main__":
    main()
