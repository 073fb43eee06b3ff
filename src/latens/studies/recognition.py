"""Cross-validate a recognizer over a grid of settings."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

import numpy as np

from latens.core.errors import InputError
from latens.core.progress import Progress, no_progress
from latens.core.splits import balanced_order
from latens.formats.corpus import Utterance
from latens.speech.labels import Corpus, labelled, standard_order
from latens.speech.model_adaptation import Method
from latens.speech.noise import Noise, NoiseLike
from latens.speech.recipe import DEFAULT_CLASSES, Recipe
from latens.studies.findings import Study
from latens.studies.memory import Journal
from latens.studies.runs import Fold, Runs
from latens.studies.settings import (
    Value,
    amount,
    grid,
    read_axes,
)
from latens.studies.validation import FoldKind, assign_folds, distinct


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
        Values for any of size, features, states, mixtures, family, order, form, rescore, perturb,
        mmi, noisy, snr, adaptation and adapt, as in ``{"size": [100, 1000], "mixtures": [1, 8]}``.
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
    runs = Runs(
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
) -> Iterator[Fold]:
    """In noise the training recordings are adapted to, and otherwise some of each speaker's."""

    def shuffled(some: list[Utterance]) -> list[Utterance]:
        labels = [str(one.text) for one in some]
        return [some[i] for i in balanced_order(labels, np.random.default_rng(recipe.seed))]

    reserved = 0 if in_noise else int(max(map(amount, axes.get("adaptation", [0]))))
    for fold in range(max(numbers) + 1):
        kept = shuffled([one for one, own in zip(utterances, numbers, strict=True) if own != fold])
        held = [one for one, own in zip(utterances, numbers, strict=True) if own == fold]
        if not reserved:
            yield Fold(kept, [held], [kept])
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
        yield Fold(kept, [own[reserved:] for own in orders], [own[:reserved] for own in orders])


def _check_sizes(axes: dict[str, list[Value]], folds: list[Fold], n_labels: int) -> None:
    most = max(len(fold.training) for fold in folds)
    for name, least in (("size", n_labels), ("adaptation", 0)):
        for value in axes.get(name, []):
            if isinstance(value, int) and not least <= value <= most:
                raise InputError(
                    f"A value of {name} is {value}, and a fold has up to {most} recordings to "
                    f"train on. Give {least} to {most}" + ", or all." * (name == "size")
                )
