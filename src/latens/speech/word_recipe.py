"""From recordings of single words to the parts of a recognizer."""

from dataclasses import replace
from itertools import chain, compress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.executor import Executor
from latens.core.progress import Progress, no_progress
from latens.core.ragged import Ragged
from latens.core.splits import folds_by_group
from latens.features.settings import MAX_FRAME_SAMPLES
from latens.formats.corpus import Utterance
from latens.speech.acoustic import AcousticModel
from latens.speech.labels import refuse_unusable, vocabulary_of
from latens.speech.languages import PHRASE_WEIGHTS
from latens.speech.reader import Reader
from latens.speech.recipe import Parts, Recipe, warn_of_mixed_rates
from latens.speech.recordings import Survey
from latens.speech.results import TrainingSummary
from latens.speech.spelling import Spelling
from latens.speech.takes import Take, count_copies
from latens.speech.word_list import WordList
from latens.speech.word_training import WordTraining

if TYPE_CHECKING:
    from latens.speech.segment_recipe import SegmentRecipe

Item = TypeVar("Item")

# A steady sound has no order of events, and its tilt is not the microphone's. It can afford long
# frames, which resolve the low hum of a machine.
_STEADY_FRONT_END = {"frame_length": 0.1, "tilt_removal": 0.0}
_SHORTEST_STEADY_SECONDS = 0.4

_TRIAL_FOLDS = 3
_TRIAL_TAKES = 30  # of each word


class _Material(NamedTuple):
    """A corpus as one recipe hears it."""

    recipe: Recipe
    survey: Survey
    takes: list[list[Take]]  # by word


def follow_word_recipe(recipe: Recipe, utterances: list[Utterance], reader: Reader) -> Parts:
    """Read a corpus that is sorted by label, and train on it."""
    spelling = Spelling("phrases", vocabulary_of(utterances))
    if recipe.language is not None:
        refuse_unusable(recipe.language, spelling)
    executor, progress = reader.executor, reader.progress
    material = _read(recipe, utterances, reader)
    if steady := _for_steady_sounds(material):
        rival = _read(steady, utterances, reader)
        if _trial_errors(rival, executor, progress) < _trial_errors(material, executor, progress):
            material = rival

    recipe, survey, takes = material
    segments = recipe.for_segments(survey.settings, executor)
    originals = [take.heard for own in takes for take in own]
    warn_of_mixed_rates([one.original_rate for one in originals], survey.settings)
    copies = recipe.noisy_copies(utterances, 1 + count_copies(2 * survey.n_frames))
    noisy = [
        _by_word(
            utterances, [h.frames for h in reader.hear_all(one, survey.settings, as_words=True)]
        )
        for one in copies
    ]
    if recipe.family in ("ldm", "segment"):  # The HMM only guides them.
        recipe = replace(recipe, n_mixtures=recipe.n_mixtures or 1, mmi=bool(recipe.mmi))
    n_mixtures = 1 if recipe.family == "mixar" else recipe.n_mixtures
    training = WordTraining(takes, recipe.n_states, n_mixtures, executor, progress)
    models = training.likeliest(noisy)
    history: list[float] = []
    if recipe.uses_mmi(len(takes), helps=bool(noisy)):
        models, history = training.discriminative(models)
    if segments is not None:
        speakers = _by_word(utterances, [(one.speaker or "").casefold() for one in utterances])
        models = _with_segments(models, segments, training, noisy, speakers)
    if recipe.family == "mixar":
        from latens.speech.mixar_states import with_mixar_states

        models = with_mixar_states(models, training.examples, recipe, executor)
    summary = TrainingSummary(
        takes=tuple(map(len, takes)),
        seconds=sum(one.seconds for one in originals),
        speakers=len({utterance.speaker for utterance in utterances} - {None}),
        copies=training.n_copies,
        noisy_copies=len(noisy),
        mmi=tuple(history),
        with_segments=recipe.has_segments,
    )
    return Parts(spelling, survey.settings, models, summary, recipe.language, PHRASE_WEIGHTS)


def _with_segments(
    models: AcousticModel,
    segments: "SegmentRecipe",
    training: WordTraining,
    noisy: list[list[list[Floats]]],
    speakers: list[list[str]],
) -> AcousticModel:
    """For rescoring, the weights are chosen on folds of the takes, by `speakers` if possible."""
    n_folds = _TRIAL_FOLDS * segments.blends
    versions = [[[take.frames for take in own] for own in training.takes], *noisy]
    training.progress("Segments", 0, 1 + n_folds)
    models = segments.of_words(models, training.examples)
    errors, folds = [], _folds(speakers)
    for fold in range(n_folds):
        training.progress("Segments", 1 + fold, 1 + n_folds)
        # A word with one take is never held back.
        held = [(own == fold) & (own != fold).any() for own in folds]
        tests = [
            (word, frames)
            for version in versions
            for word, own in enumerate(version)
            for frames in compress(own, held[word])
        ]
        if tests:
            trial = replace(training, takes=_without(training.takes, held), progress=no_progress)
            first = trial.likeliest([_without(version, held) for version in noisy])
            both, (said, frames) = (
                segments.of_words(first, trial.examples),
                zip(*tests, strict=True),
            )
            errors.append(segments.word_errors(both, Ragged.of(frames), np.array(said)))
    training.progress("Segments", 1 + n_folds, 1 + n_folds)
    return segments.blended(models, errors) if segments.blends else models


def _without(items: list[list[Item]], held: list[Bools]) -> list[list[Item]]:
    return [list(compress(own, ~out)) for own, out in zip(items, held, strict=True)]


def _folds(speakers: list[list[str]]) -> list[Ints]:
    """Of each word's takes. Neighbours are often of one sitting, so they stay together."""
    names = list(chain(*speakers))
    if all(names) and len(set(names)) > 1:
        folds = folds_by_group(names, min(len(set(names)), _TRIAL_FOLDS))
        return np.split(folds, np.cumsum([len(own) for own in speakers])[:-1])
    return [np.arange(len(own)) * _TRIAL_FOLDS // len(own) for own in speakers]


def _read(recipe: Recipe, utterances: list[Utterance], reader: Reader) -> _Material:
    survey = reader.survey(utterances, recipe.front_end)
    n_copies = count_copies(survey.n_frames) if recipe.perturb else 0
    takes = reader.takes(utterances, survey.settings, n_copies, recipe.seed)
    return _Material(recipe, survey, _by_word(utterances, takes))


def _by_word(utterances: list[Utterance], items: list[Item]) -> list[list[Item]]:
    groups: dict[str | None, list[Item]] = {}
    for utterance, item in zip(utterances, items, strict=True):
        groups.setdefault(utterance.text, []).append(item)
    return list(groups.values())


def _for_steady_sounds(material: _Material) -> Recipe | None:
    """Another recipe to try, if the sounds may be steady and the takes are enough to tell.

    Words in loud noise look steady too, so it takes a trial to know.
    """
    recipe, survey, takes = material
    given = {name: value for name, value in recipe.front_end.items() if value is not None}
    seconds = np.median([take.heard.seconds for own in takes for take in own])
    frame_samples = _STEADY_FRONT_END["frame_length"] * survey.settings.sample_rate
    worth_trying = (
        survey.may_be_steady
        and not given.keys() & {"frame_length", "frame_shift"}
        and seconds >= _SHORTEST_STEADY_SECONDS
        and survey.settings.frame_samples < frame_samples <= MAX_FRAME_SAMPLES
        and min(map(len, takes)) >= _TRIAL_FOLDS
    )
    if not worth_trying:
        return None
    return replace(recipe, front_end=_STEADY_FRONT_END | given, n_states=recipe.n_states or 1)


def _trial_errors(material: _Material, executor: Executor, progress: Progress) -> float:
    """The expected errors in a quick cross-validation, without copies."""
    takes = [
        [take._replace(copies=[]) for take in own[:: len(own) // (_TRIAL_TAKES + 1) + 1]]
        for own in material.takes
    ]
    errors = 0.0
    for fold in range(_TRIAL_FOLDS):
        folds = [own == fold for own in _folds([[""] * len(own) for own in takes])]
        kept = _without(takes, folds)
        models = WordTraining(
            kept, material.recipe.n_states, None, executor, no_progress
        ).likeliest()
        words = WordList(models.tying)
        for word, (own, held) in enumerate(zip(takes, folds, strict=True)):
            heard = words.decode(models, Ragged.of([take.frames for take in compress(own, held)]))
            errors += sum(1 - hypothesis.probabilities[word] for hypothesis in heard)
        progress("Choosing", fold + 1, _TRIAL_FOLDS)
    return errors
