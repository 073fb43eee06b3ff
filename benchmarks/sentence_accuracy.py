"""Print the word error rates on sentences, and how well connected digits are aligned.

Without --test it keeps to the data that the defaults were chosen on: folds of the training lists.
"""

import argparse
import logging
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from joins import join_digits
from workloads import data_folder, print_header, print_row

import latens
from latens.core.executor import open_executor
from latens.core.progress import no_progress
from latens.speech.labels import standard_order
from latens.speech.reader import Reader
from latens.speech.recipe import Recipe
from latens.speech.sentence_recipe import follow_sentence_recipe

FOLDS = 4
Corpus = list[latens.Utterance]


def an4_splits(test: bool) -> list[tuple[Corpus, Corpus]]:
    """The official split, or the training list with a quarter of its speakers left out in turn."""
    training = sorted(latens.read_corpus(data_folder() / "an4/train.csv"), key=standard_order)
    if test:
        return [(training, latens.read_corpus(data_folder() / "an4/test.csv"))]
    speakers = sorted({one.speaker for one in training})
    return [
        tuple([one for one in training if (one.speaker in held) == side] for side in (False, True))
        for held in (speakers[fold::FOLDS] for fold in range(FOLDS))
    ]


def score_an4(test: bool) -> None:
    """Each stage with phones and the corpus's flat language model, and then other set-ups."""
    lexicon = latens.read_lexicon(data_folder() / "an4/etc/an4.dic")
    flat = latens.read_arpa(data_folder() / "an4/etc/an4.lm")
    trials = defaultdict(tuple)

    def score(name: str, model: latens.Recognizer, corpus: Corpus, adapt: bool) -> None:
        trials[name + ", adapted" * adapt] += model.evaluate(corpus, adapt=adapt).trials

    for training, held_out in an4_splits(test):
        with open_executor(None) as executor:
            recipe = Recipe({}, lexicon=lexicon)
            stages = list(
                follow_sentence_recipe(recipe, "phones", training, Reader(executor, no_progress))
            )
        for name, parts in stages:
            model = latens.Recognizer(*parts)
            score(
                f"Phones: {name}",
                model.with_language(lm=flat),
                held_out,
                bool(parts.models.adapted),
            )
        for adapt in (False, True):
            score("Phones, the training text's trigram", model, held_out, adapt)
        for units in ("words", "letters"):
            model = latens.Recognizer.train(training, units=units).with_language(lm=flat)
            for adapt in (False, True):
                score(units.capitalize(), model, held_out, adapt)

    print_header("AN4", "Errors", "S / D / I", "WER", "95% interval")
    for name, own in trials.items():
        result = latens.Evaluation(own, of_sentences=True)
        edits, interval = (
            " / ".join(map(str, result.edits.values())),
            "{:.1%} to {:.1%}".format(*result.interval),
        )
        print_row(name, f"{result.errors} in {result.words}", edits, f"{result.wer:.2%}", interval)


def digit_split(test: bool) -> tuple[Corpus, Corpus]:
    """FSDD's official split, or the training list with its first ten takes left out."""
    training = latens.read_corpus(data_folder() / "fsdd/train.csv")
    if test:
        return training, latens.read_corpus(data_folder() / "fsdd/test.csv")
    is_held = [int(one.path.stem.split("_")[-1]) < 15 for one in training]
    return tuple(
        [one for one, held in zip(training, is_held, strict=True) if held == side]
        for side in (False, True)
    )


def score_digits(test: bool) -> None:
    """Models of isolated words under a digit loop."""
    training, held_out = digit_split(test)
    model = latens.Recognizer.train(training)
    print_header("Connected digits", "Errors", "WER", "Boundaries within 30 ms", "Median miss")
    with tempfile.TemporaryDirectory() as folder:
        grammar = Path(folder, "digits.gram")
        grammar.write_text(f"public <digits> = ({' | '.join(model.words)})+;")
        for name, noise, pause in (
            ("Pauses of up to 0.3 s, in digital silence", 0, 0.3),
            ("The same, in faint noise", 3e-4, 0.3),
            ("No pauses", 0, 0),
        ):
            corpus, times = zip(*join_digits(held_out, Path(folder), noise, pause), strict=True)
            result = model.with_language(grammar=grammar).evaluate(corpus)
            found = [(word.start, word.end) for one in model.align(corpus) for word in one.words]
            misses = np.abs(found - np.concatenate(times))
            print_row(
                name, f"{result.errors} in {result.words}", f"{result.wer:.2%}",
                f"{(misses <= 0.03).mean():.1%}", f"{1000 * np.median(misses):.0f} ms",
            )  # fmt: skip


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true")
    test = parser.parse_args().test
    logging.getLogger("latens").setLevel(logging.ERROR)  # Folds lack some words.
    score_an4(test)
    score_digits(test)


if __name__ == "__main__":
    main()
