"""Cross-validate a recognizer over a grid of settings."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.progress import Progress, no_progress
from latens.core.splits import balanced_order
from latens.formats.corpus import Utterance
from latens.speech.evaluation import Evaluation, Trial
from latens.speech.labels import Corpus, labelled, standard_order
from latens.speech.model_adaptation import Method
from latens.speech.noise import Noise, NoiseLike, add_noise
from latens.speech.passes import CANNOT_ADAPT
from latens.speech.reader import Reader
from latens.speech.recipe import DEFAULT_CLASSES, Recipe
from latens.speech.recognizer import Recognizer
from latens.speech.recordings import require_all
from latens.studies.findings import Row, Study
from latens.studies.memory import Journal, RememberingReader
from latens.studies.settings import (
    OF_TRAINING,
    Setting,
    Value,
    amount,
    described,
    grid,
    read_axes,
    training_arguments,
)
from latens.studies.validation import FoldKind, assign_folds, distinct

# A fold's training error is measured on a sample: this many, or the second figure over the model's
# parameters if that is more. All of them would take a large model longer than its training.
_LEAST_SAMPLE, _SAMPLE_EFFORT = 100, 30_000_000

_LOGGER = logging.getLogger(__name__)


class _Fold(NamedTuple):
    """Recordings to train on, in an order whose beginnings are balanced, and groups to test on.

    With each group of `tests` come the recordings that a model may be adapted to for it.
    """

    training: list[Utterance]
    tests: list[list[Utterance]]
    enrolments: list[list[Utterance]]


def study(
    corpus: Corpus,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    folds: FoldKind | None = None,
    n_folds: int | None = None,
    adapt: bool = False,
    adaptation_method: str | None = None,
    noise: NoiseLike | None = None,
    journal: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: Progress = no_progress,
    **training: Any,
) -> Study:
    """Measure every combination of some settings on the same folds.

    Parameters
    ----------
    corpus : list of Utterance, or a path for `read_corpus`
    vary : dict
        Values for any of size, features, states, mixtures, family, order, rescore, perturb, mmi,
        noisy, snr, adaptation and adapt, as in ``{"size": [100, 1000], "mixtures": [1, 8]}``.
    folds : {"speaker", "random"}, optional
        By default by speaker, if every word has two.
    n_folds : int, optional
    adapt : bool
        Adapt to each held-out speaker, without transcripts.
    adaptation_method : str, optional
        The `method` of `Recognizer.adapt`, for when `adaptation` is varied.
    noise : path, list of paths, or Noise, optional
        For `snr` and `noisy`. Its first half is for training and adapting, its second for tests.
    journal : path, optional
        A folder that keeps the results. By default they wait in the user's cache until the study
        is complete. Either way the same call resumes it.
    **training
        The other arguments of `Recognizer.train`, for all settings.
    """
    axes = read_axes(vary or {})
    settings = grid(axes)
    utterances = sorted(distinct(labelled(corpus)), key=standard_order)
    halves = _halves(noise, axes)
    base = Recipe.of(**training)
    units = base.units_for(utterances)
    training |= {"lexicon": base.lexicon, "units": units, "lm": base.language, "grammar": None}
    numbers, method = assign_folds(utterances, base.seed, units, folds, n_folds)
    if "adaptation" in axes and not halves and "by speaker" not in method:
        raise InputError("Varying the adaptation needs folds by speaker, or a noise to adapt to.")
    parts = list(_folds(utterances, numbers.tolist(), axes, base, in_noise=halves is not None))
    _check_sizes(axes, parts, len({one.text for one in utterances}) * (units == "phrases"))

    if "perturb" in axes and units != "phrases":
        raise InputError("Sentences get no perturbed copies. Leave out perturb.")
    Method.named(adaptation_method, DEFAULT_CLASSES)

    reserved = None if halves else max(axes.get("adaptation", [0]))
    facts = training, halves, adapt, adaptation_method, numbers, reserved
    # A journal that is deleted at the end must not be another study's too.
    log = Journal.of(journal, utterances, facts, journal is None and axes)
    is_adapting = adapt or "adapt" in axes or "adaptation" in axes
    runs = _Runs(
        utterances, parts, training | {"adapt": is_adapting}, halves, adapt, adaptation_method, log
    )
    rows = runs.rows(settings, n_jobs, progress)
    log.close()

    scored = [(n, one) for n, fold in enumerate(parts) for own in fold.tests for one in own]
    names = [(one.speaker or "").casefold() for _, one in scored]
    speakers = np.unique(names, return_inverse=True)[1] if all(names) else None
    return Study(rows, axes, method, np.array([number for number, _ in scored]), speakers)


def _halves(noise: NoiseLike | None, axes: dict[str, list[Value]]) -> tuple[Noise, Noise] | None:
    is_needed = True in axes.get("noisy", []) or any(v != "clean" for v in axes.get("snr", []))
    if noise is None:
        if is_needed:
            raise InputError("Varying snr or noisy needs a recording of noise. Give one.")
        return None
    if not is_needed:
        raise InputError("The noise would not be used. Vary the snr too, as in snr=clean,10.")
    whole = Noise.read(noise)
    return whole.part(0, 0.5), whole.part(0.5, 1)


def _folds(
    utterances: list[Utterance],
    numbers: list[int],
    axes: dict[str, list[Value]],
    recipe: Recipe,
    *,
    in_noise: bool,
) -> Iterator[_Fold]:
    """In noise the training recordings are adapted to, and otherwise some of each speaker's."""

    def shuffled(some: list[Utterance]) -> list[Utterance]:
        labels = [str(one.text) for one in some]
        return [some[i] for i in balanced_order(labels, np.random.default_rng(recipe.seed))]

    reserved = 0 if in_noise else int(max(map(amount, axes.get("adaptation", [0]))))
    for fold in range(max(numbers) + 1):
        kept = shuffled([one for one, own in zip(utterances, numbers, strict=True) if own != fold])
        held = [one for one, own in zip(utterances, numbers, strict=True) if own == fold]
        if not reserved:
            yield _Fold(kept, [held], [kept])
            continue
        voices: dict[str, list[Utterance]] = {}
        for one in held:
            voices.setdefault((one.speaker or "").casefold(), []).append(one)
        if (fewest := min(map(len, voices.values()))) <= reserved:
            raise InputError(
                f"Adapting on {reserved} recordings leaves none to test of a speaker who has "
                f"{fewest}. Give less adaptation."
            )
        orders = list(map(shuffled, voices.values()))
        yield _Fold(kept, [own[reserved:] for own in orders], [own[:reserved] for own in orders])


def _check_sizes(axes: dict[str, list[Value]], folds: list[_Fold], n_labels: int) -> None:
    most = max(len(fold.training) for fold in folds)
    for name, least in (("size", n_labels), ("adaptation", 0)):
        for value in axes.get(name, []):
            if isinstance(value, int) and not least <= value <= most:
                raise InputError(
                    f"A value of {name} is {value}, and a fold has up to {most} recordings to "
                    f"train on. Give {least} to {most}" + ", or all." * (name == "size")
                )


@dataclass(frozen=True, eq=False)
class _Runs:
    """Training and testing, of whatever the journal lacks."""

    corpus: list[Utterance]
    folds: list[_Fold]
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
        self, model: Recognizer, setting: Setting, fold: _Fold, recipe: Recipe, reader: Reader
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
