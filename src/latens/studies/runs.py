"""Train and test the settings of a study on each fold, unless its journal has the result."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.progress import Progress, no_progress
from latens.formats.corpus import Utterance
from latens.speech.evaluation import Evaluation, Trial
from latens.speech.noise import Noise, add_noise
from latens.speech.passes import CANNOT_ADAPT
from latens.speech.reader import Reader
from latens.speech.recipe import Recipe
from latens.speech.recognizer import Recognizer
from latens.speech.recordings import require_all
from latens.studies.findings import Row
from latens.studies.memory import Journal, RememberingReader
from latens.studies.settings import (
    OF_TRAINING,
    Setting,
    amount,
    described,
    training_arguments,
)

# A fold's training error is measured on a sample: this many, or the second figure over the model's
# parameters if that is more. All of them would take a large model longer than its training.
_LEAST_SAMPLE, _SAMPLE_EFFORT = 100, 30_000_000

_LOGGER = logging.getLogger(__name__)


class Fold(NamedTuple):
    """Recordings to train on, in an order whose beginnings are balanced, and groups to test on.

    With each group of `tests` come the recordings that a model may be adapted to for it.
    """

    training: list[Utterance]
    tests: list[list[Utterance]]
    enrolments: list[list[Utterance]]


@dataclass(frozen=True, eq=False)
class Runs:
    """Training and testing, of whatever the journal lacks."""

    corpus: list[Utterance]
    folds: list[Fold]
    training: dict[str, Any]
    halves: tuple[Noise, Noise] | None
    adapt: bool
    adaptation_method: str | None
    journal: Journal

    def rows(
        self, settings: list[Setting], n_jobs: int | None, progress: Progress
    ) -> tuple[Row, ...]:
        """Settings that differ only in their tests share a model, and models share features."""
        by_model: dict[str, list[Setting]] = {}
        for setting in sorted(settings, key=_working_order):
            key = [item for item in setting.items() if item[0] in OF_TRAINING]
            by_model.setdefault(repr(key), []).append(setting)
        jobs = [(self._recipe(own[0]), own) for own in by_model.values()]
        entries: dict[str, list[Any]] = {repr(setting): [] for setting in settings}
        done, total = 0, len(settings) * len(self.folds)
        progress("Studying", done, total)
        with open_executor(n_jobs) as executor:
            for _, alike in groupby(jobs, key=lambda job: job[0].front_end):
                reader = RememberingReader(executor, no_progress, self.corpus)
                for recipe, own in alike:
                    for number in range(len(self.folds)):
                        for setting, entry in self._run(recipe, own, number, reader):
                            entries[repr(setting)].append(entry)
                            progress("Studying", done := done + 1, total)
        if self.journal.found:
            _LOGGER.info("%d of %d results came from an earlier run.", self.journal.found, total)
        return tuple(_row(setting, entries[repr(setting)]) for setting in settings)

    def _recipe(self, setting: Setting) -> Recipe:
        noise = self.halves[0] if self.halves and setting.get("noisy") else None
        recipe = Recipe.of(**training_arguments(setting, self.training), noise=noise)
        if recipe.has_segments and recipe.adapt:
            raise InputError(CANNOT_ADAPT)
        return recipe

    def _run(
        self, recipe: Recipe, settings: list[Setting], number: int, reader: Reader
    ) -> Iterator[tuple[Setting, Any]]:
        """The entry of each setting for one fold. They have the same model."""
        fold, size = self.folds[number], settings[0].get("size")
        corpus = fold.training[:size] if isinstance(size, int) else fold.training

        @cache
        def trained() -> tuple[Recognizer, dict[str, Any]]:
            model = Recognizer.by_recipe(recipe, corpus, reader)
            sample = corpus[: max(_LEAST_SAMPLE, _SAMPLE_EFFORT // model.models.n_parameters)]
            return model, {
                "recordings": len(corpus),
                "parameters": model.models.n_parameters,
                "train": _tallies(model, sample, False, reader),
            }

        for setting in settings:
            key = number, sorted(setting.items())
            if (entry := self.journal.read(*key)) is None:
                model, facts = trained()
                entry = facts | {"test": list(self._test(model, setting, fold, recipe, reader))}
                self.journal.write(entry, *key)
            yield setting, entry

    def _test(
        self, model: Recognizer, setting: Setting, fold: Fold, recipe: Recipe, reader: Reader
    ) -> Iterator[tuple[int, int]]:
        def in_noise(corpus: Sequence[Utterance], half: int) -> list[Utterance]:
            if self.halves is None or isinstance(snr := setting.get("snr", "clean"), str):
                return list(corpus)
            return [*add_noise(corpus, self.halves[half], snr, random_state=recipe.seed)]

        def is_known(one: Utterance) -> bool:
            return all(map(model.spelling.ways, model.spelling.split(str(one.text))))

        for tests, enrolment in zip(fold.tests, fold.enrolments, strict=True):
            examples = list(filter(is_known, enrolment[: int(setting.get("adaptation", 0))]))
            own = model
            # Without its noise, the environment is the one that was trained on.
            if examples and not (self.halves and setting.get("snr", "clean") == "clean"):
                try:
                    own = model.adapt_by(
                        reader, in_noise(examples, 0), True, self.adaptation_method
                    )
                except InputError:
                    _LOGGER.warning(
                        "With %s, no recording could be aligned to adapt on.", described(setting)
                    )
            yield from _tallies(
                own, in_noise(tests, 1), bool(setting.get("adapt", self.adapt)), reader
            )


def _working_order(setting: Setting) -> tuple[str, float]:
    """By features, and the smallest first: that has the most copies, which serve the rest."""
    return str(setting.get("features")), amount(setting.get("size", "all"))


def _tallies(
    model: Recognizer, corpus: list[Utterance], adapt: bool, reader: Reader
) -> list[tuple[int, int]]:
    results = require_all(model.recognize_by(reader, corpus, adapt))
    trials = tuple(map(Trial, corpus, results))
    return Evaluation(trials, of_sentences=model.language is not None).tallies


def _row(setting: Setting, entries: list[Any]) -> Row:
    means = (
        round(np.mean([one[name] for one in entries])) for name in ("recordings", "parameters")
    )
    test, train = (np.concatenate([one[name] for one in entries]) for name in ("test", "train"))
    return Row(setting, next(means), next(means), test, train)
