"""An acoustic model for one voice or one place, from some recordings of it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.core.settings import check_count
from latens.formats.corpus import Utterance
from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures
from latens.models.projection import Projection
from latens.models.regression import RegressionTree, Residuals
from latens.models.transforms import transformed
from latens.speech.acoustic import AcousticModel
from latens.speech.adaptation import Adapter
from latens.speech.listening import projected
from latens.speech.reader import Held, Reader
from latens.speech.results import AdaptationSummary
from latens.speech.tasks import OneWord, Task

STEPS = "fmllr", "mllr", "map"
MAX_CLASSES = 256

# A transform of the features distorts the sounds that it was not fitted to.
_FMLLR_STATES = 80
# In nats a frame and a channel. Moving a model of sentences so little only undoes its training.
_LEAST_GAIN = 0.1
_UNLABELLED_TAKES = 5  # of each word

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """The `steps` to take, or None for those that suit the data, and the leaves of MLLR's tree."""

    steps: frozenset[str] | None
    n_classes: int

    @classmethod
    def named(cls, name: str | None, n_classes: int) -> "Method":
        """From a name such as "mllr+map"."""
        check_count("The number of classes", n_classes, highest=MAX_CLASSES)
        if name is None:
            return cls(None, n_classes)
        steps = frozenset(map(str.strip, str(name).lower().replace(",", "+").split("+")))
        if not steps <= {*STEPS}:
            raise InputError(f"The method is {name!r}. Give fmllr, mllr, map or some joined by +.")
        return cls(steps, n_classes)


def adapt_models(
    task: Task, utterances: list[Utterance], reader: Reader, method: Method, *, supervised: bool
) -> tuple[AcousticModel, AdaptationSummary]:
    """The task's models after some rounds of labelling the recordings and adapting to the labels.

    Each round starts again from the task's models. The speaker-adaptive mixtures suit one voice,
    and are used only if the recordings all name the same.
    """
    as_words, one_voice = isinstance(task, OneWord), _is_one_voice(utterances)
    heard = reader.hear_all(utterances, task.front_end, as_words=as_words)
    models = current = task.models
    wanted = method.steps or _usual_steps(task, supervised=supervised, one_voice=one_voice)
    unmoved = projected(models, heard)
    frames = [one.frames for one in unmoved]
    if isinstance(task, OneWord) and supervised:
        _warn_of_wrong_labels(*task.count_misheard(unmoved))
    for _ in range(task.n_rounds):
        moved = unmoved if current is models else projected(current, heard)
        states = task.states(
            Held(reader.executor, reader.progress, as_words, moved), current.emissions
        )
        pairs = [(own, path) for own, path in zip(frames, states, strict=True) if path is not None]
        if not pairs and supervised:
            raise InputError("No recording fits its transcript. Check that the texts are theirs.")
        if not pairs:
            _LOGGER.warning(
                "The recordings hold too little speech, or too few different words, to adapt to "
                "without labels. Give more of them, or labels."
            )
            seconds = sum(one.seconds for one in heard)
            return models, AdaptationSummary(len(heard), seconds, supervised, (), 0.0)
        data = AlignedFrames(*map(np.concatenate, zip(*pairs, strict=True)))
        current, steps, transform = _adapt(
            models, data, wanted, method.n_classes, task.front_end.n_statics, one_voice
        )
    for source, path in zip(utterances, states, strict=True):
        if path is None:
            cause = "does not match its transcript" if supervised else "holds no speech"
            _LOGGER.warning("Left out of adaptation: %s %s.", source.name, cause)
    seconds = sum(one.seconds for one, path in zip(heard, states, strict=True) if path is not None)
    gain = _fit(current, data, transform) - _fit(models, data, None)
    is_general = method.steps is None and "fmllr" in wanted and not one_voice
    if is_general and gain < _LEAST_GAIN * data.frames.shape[1]:
        _LOGGER.warning("The model fits these recordings already. For one voice, name its speaker.")
        current, steps, gain = models, (), 0.0
    return current, AdaptationSummary(len(pairs), seconds, supervised, steps, gain)


def _usual_steps(task: Task, *, supervised: bool, one_voice: bool) -> frozenset[str]:
    """MAP moves each Gaussian alone. Over many voices it learns chance, and wrong guesses."""
    if task.spelling.kind != "phrases":
        return frozenset(STEPS if one_voice else STEPS[:2])
    is_ample = len(task.sources) >= _UNLABELLED_TAKES * len(task.spelling.units)
    return frozenset(STEPS[1 : 2 + (supervised or (one_voice and is_ample))])


def _is_one_voice(utterances: list[Utterance]) -> bool:
    return all(one.speaker and one.speaker == utterances[0].speaker for one in utterances)


def _warn_of_wrong_labels(n_misheard: int, n_checked: int) -> None:
    if n_misheard > max(n_checked / 2, 2):
        _LOGGER.warning(
            "The model took %d of %d recordings for another word than their label. It will learn "
            "the labels as they are, so check that they are right.",
            *(n_misheard, n_checked),
        )


def _fit(models: AcousticModel, data: AlignedFrames, transform: Floats | None) -> float:
    """The log likelihood of a frame on average, with the Jacobian of any transform."""
    if transform is None:
        return float(AlignedMixtures(models.emissions).log_likelihoods(data).mean())
    moved = data._replace(frames=transformed(data.frames, transform))
    return _fit(models, moved, None) + float(np.linalg.slogdet(transform[:, :-1])[1])


def _adapt(
    models: AcousticModel,
    data: AlignedFrames,
    steps: frozenset[str],
    n_classes: int,
    block: int,
    one_voice: bool,
) -> tuple[AcousticModel, tuple[str, ...], Floats | None]:
    """The new models, the steps that were taken, and any transform of the frames."""
    adapter, transform, done = Adapter((one_voice and models.adapted) or models.emissions), None, []
    spoken = np.unique(data.states[data.states >= models.n_pauses])
    units = np.unique(np.searchsorted(models.tying.offsets, spoken, "right"))
    if models.tying.tree is None and len(units) < 2:
        return models, (), None  # One word says nothing of how the others would sound.
    if "fmllr" in steps and len(spoken) >= min(models.tying.n_states / 2, _FMLLR_STATES):
        transform = adapter.fit_if_enough(*data, models.n_pauses)
    if transform is not None:
        projection = models.projection or Projection.identity(len(transform))
        models = replace(
            models,
            emissions=adapter.emissions,
            projection=projection.then(transform[:, :-1], transform[:, -1]),
            adapted=None if one_voice else models.adapted,
        )
        data = data._replace(frames=transformed(data.frames, transform))
        done.append("fMLLR")
    if steps & {"mllr", "map"}:
        tree = RegressionTree(models.emissions, models.n_pauses, n_classes, block)
        emissions, taken = tree.adapted(
            Residuals.of(models.emissions, data),
            use_mllr="mllr" in steps,
            use_map="map" in steps,
        )
        models, done = replace(models, emissions=emissions), done + taken
    return models, tuple(done), transform
