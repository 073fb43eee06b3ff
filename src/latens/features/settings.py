"""Everything that decides the features of a waveform."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, get_args

from latens.core.errors import InputError
from latens.features.embedding import Embedding
from latens.features.kind import FeatureKind

Normalisation = Literal["none", "recording", "sliding", "causal"]

# In seconds. Other frames are for sounds that are too brief or too steady to be speech.
SPEECH_FRAME_RANGE = (0.015, 0.06)

MAX_FRAME_SAMPLES = 2**16
MAX_COEFFICIENTS = 512

_OF_INVARIANTS = "embedding_dimension", "embedding_delay", "theiler_window", "svd_components"


@dataclass(frozen=True)
class FeatureSettings:
    """A complete front end. The defaults are the usual HTK set-up for speech.

    Attributes
    ----------
    kind : str
        An HTK name such as ``"MFCC_0_D_A"``, and any invariants, as in ``"MFCC_0+CD+CE_D"``.
    sample_rate : int
        In Hz. Audio at other rates is resampled to it.
    frame_length, frame_shift : float
        In seconds. Both are truncated to whole samples.
    low_frequency, high_frequency : float
        The band of the filter bank, in Hz. None is half the sample rate.
    mel_corner : float
        In Hz. Filters are evenly spaced below it and logarithmically above it.
    n_filters, n_cepstra, lpc_order, lifter : int
        A lifter of 0 is none.
    preemphasis : float
    power_spectrum : bool
        Filter the power rather than the magnitude. PLP always does.
    remove_dc : bool
        Subtract each frame's mean.
    raw_energy : bool
        Take the energy before pre-emphasis and windowing.
    normalise_energy : bool
        Scale the energy to its peak in the recording, as HTK does.
    normalisation : {"none", "recording", "sliding", "causal"}
        Remove the level and part of the spectral tilt, measured over the whole recording, over 300
        frames on each side, or over what has been heard so far.
    dynamic_range : float
        In dB. With normalisation, whatever is this far below the peak is masked.
    tilt_removal : float
        With normalisation and a filter bank, the share of the spectral tilt that is removed.
    delta_window, acceleration_window : int
        Frames on each side.
    embedding_dimension : int
        For the invariants, the samples that make a point.
    embedding_delay, theiler_window : float
        In seconds: between those samples, and within which points are not paired.
    svd_components : int
        Smooth each frame by so many leading components before taking its invariants. 0 does not.
    """

    kind: str
    sample_rate: int
    frame_length: float = 0.025
    frame_shift: float = 0.010
    low_frequency: float = 0.0
    high_frequency: float | None = None
    mel_corner: float = 700.0
    n_filters: int = 23
    n_cepstra: int = 12
    lpc_order: int = 12
    lifter: int = 22
    preemphasis: float = 0.97
    power_spectrum: bool = False
    remove_dc: bool = False
    raw_energy: bool = True
    normalise_energy: bool = True
    normalisation: Normalisation = "none"
    dynamic_range: float = 50.0
    tilt_removal: float = 0.5
    delta_window: int = 2
    acceleration_window: int = 2
    embedding_dimension: int = 5
    embedding_delay: float = 0.0005
    theiler_window: float = 0.00125
    svd_components: int = 0

    def __post_init__(self) -> None:
        kind, rate = self.parsed_kind, self.sample_rate
        check_sample_rate(rate)
        _require(
            8 <= self.frame_length * rate <= MAX_FRAME_SAMPLES,
            f"A frame of {1000 * self.frame_length:g} ms is {self.frame_length * rate:g} samples "
            f"at {rate} Hz. Give a length that holds 8 to {MAX_FRAME_SAMPLES:,} samples.",
        )
        _require(
            1 <= self.frame_shift * rate + 1e-6 <= MAX_FRAME_SAMPLES,
            f"A frame shift of {1000 * self.frame_shift:g} ms is {self.frame_shift * rate:g} "
            f"samples at {rate} Hz. Give a shift of 1 to {MAX_FRAME_SAMPLES:,} samples.",
        )
        low, high = self.band
        _require(
            0 <= low < high <= rate / 2,
            f"The band {low:g}-{high:g} Hz does not fit audio at {rate} Hz. "
            f"Give a low edge and then a high one, between 0 and {rate / 2:g} Hz.",
        )
        for name in ("n_filters", "n_cepstra", "lpc_order", "delta_window", "acceleration_window"):
            value = getattr(self, name)
            _require(
                isinstance(value, Integral) and 1 <= int(value) <= MAX_COEFFICIENTS,
                f"{name} is {value!r}. Give a whole number from 1 to {MAX_COEFFICIENTS}.",
            )
        _require(
            kind.base != "MFCC" or self.n_cepstra < self.n_filters,
            f"{self.n_filters} filters cannot give {self.n_cepstra} cepstra. "
            "Ask for fewer cepstra or more filters.",
        )
        _require(
            kind.base != "PLP" or self.lpc_order <= self.n_filters,
            f"{self.n_filters} filters cannot give PLP of order {self.lpc_order}. "
            "Ask for a lower order or more filters.",
        )
        _require(
            self.normalisation in get_args(Normalisation),
            f"normalisation is {self.normalisation!r}. Give none, recording, sliding or causal.",
        )
        _require(
            self.mel_corner > 0 and 0 < self.dynamic_range <= 200 and self.lifter >= 0,
            "mel_corner must be above 0 Hz, dynamic_range within 200 dB, and lifter at least 0.",
        )
        for name in ("preemphasis", "tilt_removal"):
            _require(
                0 <= getattr(self, name) <= 1, f"{name} is {getattr(self, name)}. Give 0 to 1."
            )
        if kind.invariants:
            self._check_embedding()

    def _check_embedding(self) -> None:
        dimension, components = self.embedding_dimension, self.svd_components
        _require(
            isinstance(dimension, Integral) and dimension >= 2,
            f"embedding_dimension is {dimension!r}. Give a whole number, 2 or more.",
        )
        _require(
            0 < self.embedding_delay < self.frame_length
            and 0 <= self.theiler_window < self.frame_length
            and self.embedding.fits,
            f"A frame of {1000 * self.frame_length:g} ms at {self.sample_rate} Hz cannot hold "
            f"{dimension} dimensions with an embedding_delay of {self.embedding_delay:g} s and a "
            f"theiler_window of {self.theiler_window:g} s. Give longer frames, or smaller "
            "positive values of those.",
        )
        most = 2 * self.embedding.reach
        _require(
            isinstance(components, Integral) and 0 <= components <= most,
            f"svd_components is {components!r}. Give a whole number from 0 to {most}.",
        )

    @cached_property
    def parsed_kind(self) -> FeatureKind:
        """The base kind and its qualifiers."""
        return FeatureKind.parse(self.kind)

    @property
    def frame_samples(self) -> int:
        """The length of a frame in samples."""
        return _whole_samples(self.frame_length, self.sample_rate)

    @property
    def shift_samples(self) -> int:
        """The distance between frames in samples."""
        return _whole_samples(self.frame_shift, self.sample_rate)

    @property
    def fft_size(self) -> int:
        """The smallest power of two that covers a frame."""
        return 1 << (self.frame_samples - 1).bit_length()

    @property
    def band(self) -> tuple[float, float]:
        """The edges of the filter bank, in Hz."""
        high = self.sample_rate / 2 if self.high_frequency is None else self.high_frequency
        return self.low_frequency, high

    @property
    def suits_speech(self) -> bool:
        """Whether the frames are about as long as speech needs."""
        return SPEECH_FRAME_RANGE[0] <= self.frame_length <= SPEECH_FRAME_RANGE[1]

    @property
    def filters_power(self) -> bool:
        """Whether the filter bank sums power, and not magnitude."""
        return self.power_spectrum or self.parsed_kind.base == "PLP"

    @property
    def embedding(self) -> Embedding:
        """That of the invariants, in samples."""
        delay, window = (self.sample_rate * s for s in (self.embedding_delay, self.theiler_window))
        return Embedding.of(self.frame_samples, self.embedding_dimension, delay, window)

    @property
    def widths(self) -> list[int]:
        """The numbers of static, delta and acceleration columns. Invariants come last in each."""
        kind = self.parsed_kind
        base = {"FBANK": self.n_filters, "LPC": self.lpc_order}.get(kind.base, self.n_cepstra)
        base += ("0" in kind) + ("E" in kind)
        return [base * (n <= kind.n_derivatives) + len(kind.invariants_at(n)) for n in range(3)]

    @property
    def n_statics(self) -> int:
        """The number of columns before any deltas."""
        return self.widths[0]

    @property
    def n_features(self) -> int:
        """The number of columns in a frame."""
        return sum(self.widths)

    def to_dict(self) -> dict[str, Any]:
        """The fields, without those of the invariants if the kind has none."""
        unused = () if self.parsed_kind.invariants else _OF_INVARIANTS
        return {name: value for name, value in asdict(self).items() if name not in unused}

    def __str__(self) -> str:
        band = ", band {:.0f}-{:.0f} Hz".format(*self.band) if self.parsed_kind.has_filters else ""
        return (
            f"{self.parsed_kind} ({self.n_features} features), rate {self.sample_rate} Hz{band}, "
            f"frames of {self.frame_length * 1000:.4g} ms every {self.frame_shift * 1000:.4g} ms"
        )


def check_sample_rate(rate: int) -> None:
    """Refuse a rate that is not a whole, positive number of Hz."""
    _require(
        not isinstance(rate, str) and 1 <= rate <= 1e7 and rate == int(rate),
        f"The sample rate is {rate!r}. Give a whole number of Hz, from 1 to 10,000,000.",
    )


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def _whole_samples(seconds: float, rate: int) -> int:
    return math.floor(seconds * rate + 1e-6)  # 0.009 * 8000 is a little under 72
