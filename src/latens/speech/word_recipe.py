"""From recordings of single words to the parts of a recognizer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latens.core.arrays import Ints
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
from latens.speech.takes import Takes, count_copies
from latens.speech.word_list import WordList
from latens.speech.word_training import WordTraining

if TYPE_CHECKING:
    from latens.speech.segment_recipe import SegmentRecipe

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
    takes: Takes
    said: Ints  # the word of each take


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

    recipe, survey, takes, said = material
    segments = recipe.for_segments(survey.settings, executor)
    warn_of_mixed_rates(takes.rates, survey.settings)
    copies = recipe.noisy_copies(utterances, 1 + count_copies(2 * survey.n_frames))
    noisy = [reader.store(one, survey.settings, as_words=True) for one in copies]
    if recipe.family in ("ldm", "segment"):  # The HMM only guides them.
        recipe = replace(recipe, n_mixtures=recipe.n_mixtures or 1, mmi=bool(recipe.mmi))
    n_mixtures = 1 if recipe.family == "mixar" else recipe.n_mixtures
    training = WordTraining(takes, said, recipe.n_states, n_mixtures, executor, progress)
    models = training.likeliest(noisy)
    history: list[float] = []
    if recipe.uses_mmi(len(spelling.units), helps=bool(noisy)):
        models, history = training.discriminative(models)
    if segments is not None:
        speakers = [(one.speaker or "").casefold() for one in utterances]
        models = _with_segments(models, segments, training, noisy, speakers)
    if recipe.family == "mixar":
        from latens.speech.mixar_states import with_mixar_states

        models = with_mixar_states(models, training.examples, recipe, executor)
    summary = TrainingSummary(
        takes=tuple(np.bincount(said).tolist()),
        seconds=takes.total_seconds,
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
    noisy: list[Takes],
    speakers: list[str],
) -> AcousticModel:
    """For rescoring, the weights are chosen on folds of the takes, by `speakers` if possible."""
    n_folds = _TRIAL_FOLDS * segments.blends
    versions, said = [training.takes, *noisy], training.said
    training.progress("Segments", 0, 1 + n_folds)
    models = segments.of_words(models, training.examples)
    errors, folds = [], _folds(said, speakers)
    for fold in range(n_folds):
        training.progress("Segments", 1 + fold, 1 + n_folds)
        # A word with one take is never held back.
        held = (folds == fold) & (np.bincount(said, folds != fold) > 0)[said]
        if held.any():
            trial = replace(
                training, takes=training.takes[~held], said=said[~held], progress=no_progress
            )
            first = trial.likeliest([version[~held] for version in noisy])
            both = segments.of_words(first, trial.examples)
            tests = [one for own in versions for one in own.frames[held].fetch(training.executor)]
            labels = np.tile(said[held], len(versions))
            errors.append(segments.word_errors(both, Ragged.of(tests), labels))
    training.progress("Segments", 1 + n_folds, 1 + n_folds)
    return segments.blended(models, errors) if segments.blends else models


def _folds(said: Ints, speakers: Sequence[str] = ()) -> Ints:
    """Each take's. Neighbours are often of one sitting, so they stay together."""
    if all(speakers) and len(set(speakers)) > 1:
        return folds_by_group(speakers, min(len(set(speakers)), _TRIAL_FOLDS))
    return _ranks(said) * _TRIAL_FOLDS // np.bincount(said)[said]


def _ranks(said: Ints) -> Ints:
    """How many takes of the same word come before each."""
    return np.arange(len(said)) - np.searchsorted(said, said)


def _read(recipe: Recipe, utterances: list[Utterance], reader: Reader) -> _Material:
    survey = reader.survey(utterances, recipe.front_end)
    n_copies = count_copies(survey.n_frames) if recipe.perturb else 0
    takes = reader.takes(utterances, survey.settings, n_copies, recipe.seed)
    counts = [*Counter(one.text for one in utterances).values()]
    return _Material(recipe, survey, takes, np.repeat(np.arange(len(counts)), counts))


def _for_steady_sounds(material: _Material) -> Recipe | None:
    """Another recipe to try, if the sounds may be steady and the takes are enough to tell.

    Words in loud noise look steady too, so it takes a trial to know.
    """
    recipe, survey, takes, said = material
    given = {name: value for name, value in recipe.front_end.items() if value is not None}
    seconds = np.median(takes.seconds)
    frame_samples = _STEADY_FRONT_END["frame_length"] * survey.settings.sample_rate
    worth_trying = (
        survey.may_be_steady
        and not given.keys() & {"frame_length", "frame_shift"}
        and seconds >= _SHORTEST_STEADY_SECONDS
        and survey.settings.frame_samples < frame_samples <= MAX_FRAME_SAMPLES
        and np.bincount(said).min() >= _TRIAL_FOLDS
    )
    if not worth_trying:
        return None
    return replace(recipe, front_end=_STEADY_FRONT_END | given, n_states=recipe.n_states or 1)


def _trial_errors(material: _Material, executor: Executor, progress: Progress) -> float:
    """The expected errors in a quick cross-validation, without copies."""
    strides = np.bincount(material.said) // (_TRIAL_TAKES + 1) + 1
    some = _ranks(material.said) % strides[material.said] == 0
    takes, said = material.takes[some].with_copies(0), material.said[some]
    errors, n_states = 0.0, material.recipe.n_states
    for fold in range(_TRIAL_FOLDS):
        held = _folds(said) == fold
        trial = WordTraining(takes[~held], said[~held], n_states, None, executor, no_progress)
        models = trial.likeliest()
        heard = WordList(models.tying).decode(models, Ragged.of(takes.frames[held].fetch(executor)))
        errors += sum(1 - one.probabilities[w] for one, w in zip(heard, said[held], strict=True))
        progress("Choosing", fold + 1, _TRIAL_FOLDS)
    return errors
