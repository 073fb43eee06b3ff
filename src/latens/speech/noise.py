"""Recorded noise, and recordings that have it added as they are read."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from os import PathLike
from typing import Self, TypeAlias

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError
from latens.core.settings import check_count, check_number
from latens.features.waveforms import is_silent, resample
from latens.formats.audio import Audio, RawFormat, read_seconds
from latens.formats.corpus import Utterance, find_recordings
from latens.speech.labels import Corpus, listed

MAX_NOISE_HOURS = 3
MAX_SNR = 100

_SHORTEST_SECONDS = 0.1

_Source: TypeAlias = Utterance | str | PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Noise:
    """Some recordings of noise, none of them silent. Get them from `read`."""

    recordings: tuple[Audio, ...]
    _by_rate: dict[int, list[Floats]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def read(cls, sources: "NoiseLike", raw: RawFormat | None = None) -> "Noise":
        """From files, folders, lists of files or `Utterance`s."""
        if isinstance(sources, Noise):
            return sources
        files: list[Utterance] = []
        for source in [sources] if isinstance(sources, Utterance | str | PathLike) else sources:
            if not isinstance(source, Utterance | str | PathLike):
                raise InputError("Noise comes from files. Give their paths, or a folder's.")
            files += (
                [source] if isinstance(source, Utterance) else find_recordings([source], raw=raw)
            )
        if not files:
            raise InputError("There is no recording of noise. Give at least one.")
        seconds = sum(
            (one.end or read_seconds(one.path, one.raw)) - (one.start or 0) for one in files
        )
        if seconds > 3600 * MAX_NOISE_HOURS:
            raise InputError(
                f"The noise lasts {seconds / 3600:.1f} hours, and the limit is {MAX_NOISE_HOURS}. "
                "A few minutes of each kind are enough."
            )
        recordings = tuple(one.read() for one in files)
        for file, audio in zip(files, recordings, strict=True):
            if cause := _why_unusable(audio):
                raise FileError(file.name, cause)
        # An offset would count as power, and cannot be heard.
        return cls(tuple(Audio(n.samples - n.samples.mean(), n.sample_rate) for n in recordings))

    def __repr__(self) -> str:
        return f"<Noise {', '.join(self._marks)}>"

    @cached_property
    def _marks(self) -> list[str]:
        """What tells each recording from any other."""
        return [
            f"{zlib.crc32(n.samples.tobytes()):08x} at {n.sample_rate} Hz" for n in self.recordings
        ]

    def part(self, first: float, last: float) -> Self:
        """Each recording between two shares of its length, such as 0 and 0.5."""
        if not 0 <= first < last <= 1:
            raise InputError(
                f"The part of the noise runs from {first:g} to {last:g}. "
                "Give two shares of its length, as in 0-0.5."
            )
        parts = []
        for whole in self.recordings:
            span = slice(*(round(share * len(whole.samples)) for share in (first, last)))
            parts.append(Audio(whole.samples[span], whole.sample_rate))
            if cause := _why_unusable(parts[-1]):
                raise InputError(f"The part of a noise from {first:g} to {last:g} {cause}")
        return type(self)(tuple(parts))

    def stretch(self, length: int, rate: int, rng: np.random.Generator) -> Floats:
        """So many samples from a random place in one recording, which repeats if it is shorter."""
        if rate not in self._by_rate:
            self._by_rate[rate] = [
                resample(n.samples, n.sample_rate, rate) for n in self.recordings
            ]
        whole = self._by_rate[rate][rng.integers(len(self.recordings))]
        first = rng.integers(len(whole) - length + 1 if len(whole) >= length else len(whole))
        if is_silent(whole[first : first + max(length, 2)]):  # A gap has no level to scale.
            first = rng.choice(np.flatnonzero(np.diff(whole)))
        return whole.take(np.arange(first, first + length), mode="wrap")


NoiseLike: TypeAlias = Noise | _Source | Iterable[_Source]


@dataclass(frozen=True, slots=True, kw_only=True)
class NoisyUtterance(Utterance):
    """An utterance that is read with noise, at a ratio in dB that is drawn from the range `snr`.

    The stretch of noise depends on the `seed` and the samples, and not on any name or order.
    """

    clean: Utterance
    noise: Noise
    snr: tuple[float, float]
    seed: int

    def mixed(self) -> tuple[Audio, float, float]:
        """The sum, its ratio in dB, and the gain of at most 1 that keeps it from clipping."""
        audio = self.clean.read()
        if is_silent(speech := audio.samples):
            raise FileError(self.name, "holds only digital silence, which has no level. Remove it.")
        rng = np.random.default_rng([self.seed, zlib.crc32(speech.tobytes())])
        noise, snr = self.noise.stretch(len(speech), audio.sample_rate, rng), rng.uniform(*self.snr)
        energies = [np.square(one, dtype=np.float64).sum() for one in (speech, noise)]
        total = speech + np.sqrt(energies[0] / energies[1] / 10 ** (snr / 10)) * noise
        gain = min(1.0, 0.999 / float(np.abs(total).max()))
        return Audio((gain * total).astype(np.float32), audio.sample_rate), snr, gain

    def read(self) -> Audio:
        """The recording with its noise."""
        return self.mixed()[0]

    def read_blocks(self) -> Iterator[Audio]:
        """The same as one block, since the level of the noise depends on all of it."""
        yield self.read()


def add_noise(
    corpus: Corpus, noise: NoiseLike, snr: float | Sequence[float], *, random_state: int = 0
) -> list[NoisyUtterance]:
    """A corpus that has noise added whenever it is read. No file is written.

    Parameters
    ----------
    corpus : list of Utterance, or a path
    noise : path, list of paths, or Noise
        Each utterance gets a random stretch of one of them.
    snr : float or (low, high)
        In dB: the power of the whole recording over that of its stretch of noise.
    random_state : int
    """
    check_count("random_state", random_state, lowest=0)
    ratios, noise = snr_range(snr), Noise.read(noise)
    names, corpus = [one.name for one in fields(Utterance)], listed(corpus)
    for one in corpus:
        one.require_audio()
    return [
        NoisyUtterance(
            **{name: getattr(one, name) for name in names},
            clean=one, noise=noise, snr=ratios, seed=random_state,
        )
        for one in corpus
    ]  # fmt: skip


def snr_range(snr: float | Sequence[float]) -> tuple[float, float]:
    """The lowest and highest of one or two ratios in dB."""
    ends = list(snr) if isinstance(snr, tuple | list) and len(snr) == 2 else [snr]
    for end in ends:
        check_number("snr", end, above=-MAX_SNR - 1, below=MAX_SNR + 1)
    low, high = np.sort(np.array(ends, float))[[0, -1]].tolist()
    return low, high


def _why_unusable(audio: Audio) -> str | None:
    if len(audio.samples) < _SHORTEST_SECONDS * audio.sample_rate:
        return f"lasts under {_SHORTEST_SECONDS} s, too little for a noise. Give more."
    return "holds only digital silence. Give a noise." if is_silent(audio.samples) else None
