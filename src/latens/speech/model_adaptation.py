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

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """Which `steps` to take, and the leaves of MLLR's tree."""

    steps: frozenset[str]
    n_classes: int

    @classmethod
    def named(cls, name: str | None, n_classes: int, *, of_words: bool) -> "Method":
        """From a name such as "mllr+map". By default all steps, but no fMLLR for single words."""
        steps = STEPS[of_words:] if name is None else str(name).lower().replace(",", "+").split("+")
        if not {step.strip() for step in steps} <= {*STEPS}:
            raise InputError(f"The method is {name!r}. Give fmllr, mllr, map or some joined by +.")
        check_count("n_classes", n_classes, highest=MAX_CLASSES)
        return cls(frozenset(step.strip() for step in steps), n_classes)


def adapt_models(
    task: Task, utterances: list[Utterance], reader: Reader, method: Method, *, supervised: bool
) -> tuple[AcousticModel, AdaptationSummary]:
    """The task's models after some rounds of labelling the recordings and adapting to the labels.

    Each round starts again from the task's models. The speaker-adaptive mixtures suit one voice,
    and are not used if the recordings name several.
    """
    as_words, one_voice = isinstance(task, OneWord), len({one.speaker for one in utterances}) == 1
    heard = reader.hear_all(utterances, task.front_end, as_words=as_words)
    models = current = task.models
    frames = [one.frames for one in projected(models, heard)]
    for _ in range(task.n_rounds):
        moved = projected(current, heard)
        states = task.states(
            Held(reader.executor, reader.progress, as_words, moved), current.emissions
        )
        pairs = [(own, path) for own, path in zip(frames, states, strict=True) if path is not None]
        if not pairs:
            raise InputError(
                "No recording fits its transcript: check that the texts belong to the audio."
                if supervised
                else "No speech was found in the recordings, so there is nothing to adapt to."
            )
        data = AlignedFrames(*map(np.concatenate, zip(*pairs, strict=True)))
        current, steps, transform = _adapt(
            models, data, method, task.front_end.n_statics, one_voice
        )
    for source, path in zip(utterances, states, strict=True):
        if path is None:
            cause = "does not match its transcript" if supervised else "holds no speech"
            _LOGGER.warning("Left out of adaptation: %s %s.", source.name, cause)
    seconds = sum(one.seconds for one, path in zip(heard, states, strict=True) if path is not None)
    gain = _fit(current, data, transform) - _fit(models, data, None)
    return current, AdaptationSummary(len(pairs), seconds, supervised, steps, gain)


def _fit(models: AcousticModel, data: AlignedFrames, transform: Floats | None) -> float:
    """The log likelihood of a frame on average, with the Jacobian of any transform."""
    if transform is None:
        return float(AlignedMixtures(models.emissions).log_likelihoods(data).mean())
    moved = data._replace(frames=transformed(data.frames, transform))
    return _fit(models, moved, None) + float(np.linalg.slogdet(transform[:, :-1])[1])


def _adapt(
    models: AcousticModel, data: AlignedFrames, method: Method, block: int, one_voice: bool
) -> tuple[AcousticModel, tuple[str, ...], Floats | None]:
    """The new models, the steps that were taken, and any transform of the frames."""
    adapter, transform, done = Adapter((one_voice and models.adapted) or models.emissions), None, []
    if "fmllr" in method.steps:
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
    if method.steps & {"mllr", "map"}:
        tree = RegressionTree(models.emissions, models.n_pauses, method.n_classes, block)
        emissions, steps = tree.adapted(
            Residuals.of(models.emissions, data),
            use_mllr="mllr" in method.steps,
            use_map="map" in method.steps,
        )
        models, done = replace(models, emissions=emissions), done + steps
    return models, tuple(done), transform
