"""From recordings to the short stretches of speech that speaker models take."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.ragged import Ragged
from latens.features import voices
from latens.features.degradation import Degrader, degraded_waveform

# A longer recording is cut, so that a threshold that was set on short sounds holds for it too.
LONGEST_SECONDS = 6
VERSIONS = 3  # of each sound that is learned from: itself, and degraded copies


@dataclass(frozen=True, eq=False)
class Sound:
    """A few seconds with speech in them.

    Attributes
    ----------
    powers : (time, filters)
    waveform : (samples,) or None
        Kept only for the family that needs it.
    seconds : float
        Of speech.
    mark : int
        A checksum of the samples, which seeds the copies.
    is_copy : bool
    """

    powers: Floats
    waveform: Floats | None
    rate: int
    seconds: float
    mark: int
    is_copy: bool = False

    @property
    def frames(self) -> Floats:
        """The (time, cepstra + deltas) features. Of a copy, every other frame tells as much."""
        return self._features[:: 1 + self.is_copy]

    @property
    def statics(self) -> Floats:
        """The (time, cepstra) features."""
        return voices.statics_of(self._features)

    @property
    def samples(self) -> Floats:
        """The (samples, 1) louder part, at an even level."""
        assert self.waveform is not None
        return voices.levelled_samples(self.waveform, self.powers, self.rate)

    def versions(self, degrader: Degrader) -> list["Sound"]:
        """Itself and its copies, which depend on nothing but the samples and the `degrader`."""
        of_powers, of_samples = np.random.default_rng(self.mark).spawn(2)
        copies = (
            Sound(
                degrader.degraded(self.powers, of_powers, hissing=copy % 2 == 0),
                None if self.waveform is None else degraded_waveform(self.waveform, of_samples),
                self.rate, self.seconds, self.mark, is_copy=True,
            )
            for copy in range(VERSIONS - 1)
        )  # fmt: skip
        return [self, *copies]

    @cached_property
    def _features(self) -> Floats:
        return voices.voice_frames(self.powers)


class Speech(NamedTuple):
    """The sounds of one recording, and if there are none, the reason."""

    sounds: list[Sound]
    reason: str | None


def find_speech(waveforms: Sequence[Floats], rate: int, *, keep_samples: bool) -> list[Speech]:
    """The speech of each (samples,) waveform."""
    cuts = [np.array_split(one, -(-len(one) // (LONGEST_SECONDS * rate))) for one in waveforms]
    powers = iter(voices.filter_powers(Ragged.of([part for own in cuts for part in own]), rate))
    found = []
    for parts in cuts:
        sounds, reason = [], None
        for part, own in zip(parts, powers, strict=False):
            seconds, why = voices.speech_in(part, own, rate)
            if seconds >= voices.SHORTEST_SPEECH:
                mark = zlib.crc32(np.ascontiguousarray(part).data)
                sounds.append(Sound(own, part if keep_samples else None, rate, seconds, mark))
            reason = why or f"it has under {voices.SHORTEST_SPEECH} s of speech"
        found.append(Speech(sounds, None if sounds else reason))
    return found
