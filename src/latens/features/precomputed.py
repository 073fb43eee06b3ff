"""The front end of a model whose features are made elsewhere."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.features.settings import FeatureSettings

UNKNOWN_KIND = "USER"

_EDGE_FRAMES = 3


@dataclass(frozen=True)
class Precomputed(FeatureSettings):
    """Frames of some `width`, a `frame_shift` apart, and of an HTK `kind` or else USER.

    Time is counted in frames: a frame is one sample, and `sample_rate` is their rate.
    """

    kind: str = UNKNOWN_KIND
    sample_rate: int = field(default=0, init=False)
    width: int = field(kw_only=True)

    def __post_init__(self) -> None:
        if not 1e-7 <= self.frame_shift <= 3600:
            raise InputError(f"The frame shift is {self.frame_shift:g} s. Give a positive time.")
        if not isinstance(self.width, Integral) or self.width < 1 or not isinstance(self.kind, str):
            raise InputError(f"The width is {self.width!r}. Give a whole number, 1 or more.")
        object.__setattr__(self, "sample_rate", 1 / self.frame_shift)

    @property
    def parsed_kind(self) -> NoReturn:
        """Whatever would analyse a waveform asks for this first."""
        raise InputError(f"The recording {self.refusal_of_audio}")

    @property
    def refusal_of_audio(self) -> str:
        """What to say of a recording that is given in the place of its features."""
        return f"is audio, and the model takes {self}. Give features made as in its training."

    @property
    def frame_samples(self) -> int:
        """One."""
        return 1

    @property
    def shift_samples(self) -> int:
        """One."""
        return 1

    @property
    def band(self) -> tuple[float, float]:
        """It listens to none."""
        return 0.0, 0.0

    @property
    def widths(self) -> list[int]:
        """Columns are static unless the kind says otherwise."""
        qualifiers = self.kind.split("_")[1:]
        n_parts = 1 + sum(one in qualifiers for one in "DAT")
        if self.width % n_parts:
            return [self.width, 0, 0]
        part = self.width // n_parts
        return [part, part * (n_parts > 1), part * max(n_parts - 2, 0)]

    def to_dict(self) -> dict[str, Any]:
        """The fields that count."""
        names = "kind", "width", "frame_shift", "delta_window", "acceleration_window"
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        kind = "features" if self.kind == UNKNOWN_KIND else self.kind
        return f"precomputed {kind} ({self.width} wide), every {self.frame_shift * 1000:.4g} ms"


def settings_from(fields: dict[str, Any]) -> FeatureSettings:
    """The reverse of either class's `to_dict`."""
    return (Precomputed if "width" in fields else FeatureSettings)(**fields)


def activity(frames: Floats, settings: FeatureSettings) -> Floats:
    """A (time,) guess at how far from silence each frame is, on no particular scale.

    It is the energy if the kind has one, and otherwise the distance from the recording's ends.
    """
    qualifiers = {*settings.kind.split("_")[1:]}
    if qualifiers & {"0", "E"} and "N" not in qualifiers:
        energy = frames[:, settings.n_statics - 1].astype(float)
        return (energy - energy.mean()) / (energy.std() or 1)
    spread = frames.std(axis=0, dtype=float)
    scaled = frames / np.where(spread > 0, spread, 1)
    ends = scaled[:_EDGE_FRAMES].mean(axis=0), scaled[-_EDGE_FRAMES:].mean(axis=0)
    return np.log(np.minimum(*(np.square(scaled - end).mean(axis=1) for end in ends)) + 0.1)
