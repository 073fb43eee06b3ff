"""One family's whole means of scoring: a background model, its channels and a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard
from latens.models.voices.backgrounds import Background
from latens.models.voices.prints import Channels, Evidence, Gallery
from latens.speech.speakers.sounds import VERSIONS, Sound

SMALLEST_COHORT = 5
_NEAREST_SHARE = 0.4
_SOUNDS_FOR_THE_BACKGROUND = 600

Voice = Sequence[Sound]
"""A speaker's sounds, each followed by its copies."""


class Family(NamedTuple):
    """Where a family's `Background` is, and which attribute of a `Sound` it takes."""

    module: str
    name: str
    view: str

    @property
    def background(self) -> Any:
        """The class. It is imported late, so that the default family starts quickly."""
        return getattr(import_module(f"latens.models.voices.{self.module}"), self.name)


FAMILIES = {
    "gmm": Family("backgrounds", "GaussianBackground", "frames"),
    "mixar": Family("dynamics", "MixARBackground", "statics"),
    "ldm": Family("dynamics", "LinearBackground", "statics"),
    "waveform": Family("dynamics", "WaveformBackground", "samples"),
}


def families_in(name: str) -> list[str]:
    """Those that a user's name stands for: one, several joined by +, or "fusion" for all."""
    names = {part.strip() for part in str(name).lower().replace(",", "+").split("+")}
    if names != {"fusion"} and not names <= FAMILIES.keys():
        raise InputError(
            f"The family is {name!r}. Give {', '.join(FAMILIES)}, several joined by +, or fusion."
        )
    return [one for one in FAMILIES if one in names or "fusion" in names]


@dataclass(frozen=True, eq=False)
class System:
    """Scores sounds against voiceprints.

    Attributes
    ----------
    cohort : (speakers, components, parameters)
        The prints of background speakers. There may be none.
    """

    family: str
    background: Background
    channels: Channels
    cohort: Floats

    @classmethod
    def train(
        cls,
        family: str,
        voices: Sequence[Voice],
        executor: Executor,
        rng: np.random.Generator,
        *,
        has_cohort: bool,
    ) -> "System":
        """Learn from some voices, which also make up the cohort if there is to be one."""
        sounds = [sound for voice in voices for sound in voice]
        some = rng.permutation(len(sounds))[:_SOUNDS_FOR_THE_BACKGROUND]
        sequences = Ragged.of([getattr(sounds[place], FAMILIES[family].view) for place in some])
        background = FAMILIES[family].background.train(sequences, executor, rng)
        observer = cls(family, background, Channels(np.empty(0)), np.empty(0))
        speakers = list(executor.map(observer.evidence, map(MemoryShard, voices)))
        channels = Channels.learn(speakers, rng)
        prints = np.array([channels.voiceprint(own, VERSIONS) for own in speakers])
        is_kept = has_cohort and len(prints) >= SMALLEST_COHORT
        return cls(family, background, channels, prints if is_kept else prints[:0])

    def evidence(self, sounds: Sequence[Sound]) -> Evidence:
        """What the background makes of each sound."""
        view = FAMILIES[self.family].view
        rows = [self.background.evidence(getattr(sound, view)) for sound in sounds]
        return Evidence._make(np.array(part, np.float32) for part in zip(*rows, strict=True))

    def gallery(self, prints: Floats) -> Gallery:
        """Some prints, and after them the cohort's."""
        return Gallery(self.channels, np.concatenate([prints, self.cohort]))

    def scores(self, gallery: Gallery, evidence: Evidence) -> Floats:
        """The (sounds, speakers) scores beside the cohort's for the same sound: adaptive T-norm."""
        scores = gallery.scores(evidence).astype(np.float64)
        own, others = np.hsplit(scores, [len(gallery.prints) - len(self.cohort)])
        if not len(self.cohort):
            return own
        nearest = np.sort(others, axis=1)[:, -max(round(_NEAREST_SHARE * len(self.cohort)), 3) :]
        # The spread of a few voices is too uncertain to divide by in full.
        spread = np.sqrt(others.std(axis=1, keepdims=True) + 1e-9)
        return (own - nearest.mean(axis=1, keepdims=True)) / spread
