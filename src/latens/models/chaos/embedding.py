"""From one observed series to points on an attractor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from latens.core.arrays import Floats
from latens.core.errors import InputError

KINDS = ("delay", "svd")
SHORTEST = 100
LONGEST = 50_000_000
# A sine loses this much of its autocorrelation in a tenth of a cycle.
_DECORRELATION = 0.2
_DELAYS_IN_THEILER = 10
# Fewer points than this, beside those of the Theiler window, leave no choice of neighbours.
_FEWEST_POINTS = 60
_FEWEST_LEVELS = 32


@dataclass(frozen=True)
class Embedding:
    """How a series becomes points.

    Attributes
    ----------
    delay : int
        Samples between coordinates.
    dimension : int
    theiler : int
        Points that are this many samples apart, or fewer, are never paired.
    kind : {"delay", "svd"}
        Delayed copies, or the leading principal components of windows of the same span.
    """

    delay: int
    dimension: int
    theiler: int
    kind: str = "delay"

    @property
    def span(self) -> int:
        """The samples that one point covers."""
        return (self.dimension - 1) * self.delay + 1

    def points(self, series: Floats) -> Floats:
        """The points, of shape (len(series) - span + 1, dimension). Row t starts at sample t."""
        windows = sliding_window_view(series, self.span)
        if self.kind == "delay":
            return windows[:, :: self.delay]
        sample = windows[:: 1 + len(windows) // 20_000]
        axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))[1][:, ::-1][:, : self.dimension]
        # So scaled, a component has the units of the series.
        axes = axes * np.sqrt(self.dimension / self.span)
        return np.column_stack([np.correlate(series - series.mean(), axis) for axis in axes.T])

    def shortest(self, ahead: int = 0) -> int:
        """The fewest samples that can be analysed, where `ahead` more must follow each point."""
        return self.span + ahead + 2 * self.theiler + _FEWEST_POINTS

    def check_length(self, length: int, ahead: int = 0) -> None:
        """Refuse a series that is shorter than `shortest`."""
        if length < (needed := self.shortest(ahead)):
            raise InputError(
                f"The series has {length:,} samples, and a delay of {self.delay}, a dimension of "
                f"{self.dimension} and a Theiler window of {self.theiler} need {needed:,}. "
                "Give a longer series, or lower those settings."
            )

    def __str__(self) -> str:
        kind = "SVD, " * (self.kind == "svd")
        return f"{kind}delay {self.delay}, dimension {self.dimension}, Theiler {self.theiler}"


def read_series(values: Any) -> Floats:
    """A float64 series of shape (samples,), with a mean of 0 and a standard deviation of 1."""
    if np.iscomplexobj(values):
        raise InputError("The series is complex. Give its real part, or its magnitude.")
    try:
        series = np.ma.filled(np.ma.asarray(values, np.float64), np.nan).squeeze()
    except (TypeError, ValueError) as error:
        raise InputError(f"The series is not an array of numbers: {error}") from None
    if series.ndim > 1:
        raise InputError(f"The series has the shape {series.shape}. Give one column of it.")
    if series.size > LONGEST:
        raise InputError(f"The series is over the limit of {LONGEST:,} samples. Give a part.")
    if series.size < SHORTEST:
        raise InputError(
            f"The series has {series.size} sample{'s' * (series.size != 1)}. Give at least "
            f"{SHORTEST}, and thousands for a good estimate."
        )
    if (gaps := np.flatnonzero(~np.isfinite(series))).size:
        ends = np.concatenate([[-1], gaps, [len(series)]])
        longest = np.diff(ends).argmax()
        raise InputError(
            f"The series has {len(gaps):,} missing or infinite value{'s' * (len(gaps) > 1)}, from "
            f"sample {gaps[0]} on. Filling gaps would invent dynamics, so give a stretch without "
            f"any. The longest is {ends[longest] + 1}:{ends[longest + 1]}."
        )
    series = series / (np.abs(series).max() or 1)
    if np.ptp(series) < 1e-13:
        raise InputError("The series is constant, so it has no dynamics. Give one that varies.")
    return (series - series.mean()) / series.std()


def dithered(series: Floats, rng: np.random.Generator) -> Floats:
    """The series with its rounding undone at random, or equal values would pass for close ones."""
    levels = np.unique(series[:100_000])
    if not _FEWEST_LEVELS <= len(levels) < min(len(series), 100_000):
        return series
    return series + np.diff(levels).min() * (rng.random(len(series)) - 0.5)


def choose_delay(series: Floats) -> int:
    """The lag at which a standardised series has changed enough to give a new coordinate.

    That is 1 for a map, and about a tenth of a cycle for a flow. The first minimum of the mutual
    information, which a map lacks, folds an attractor more than local fits can follow.
    """
    series = series[: 2**21]
    length, lags = len(series), np.arange(len(series) // 4)
    spectrum = np.fft.rfft(series, size := 1 << (length + len(lags)).bit_length())
    products = np.fft.irfft(spectrum * spectrum.conj(), size)[lags]
    energy = np.append(0, np.cumsum(series**2))
    changes = (energy[length - lags] + energy[-1] - energy[lags] - 2 * products) / (length - lags)
    far = np.flatnonzero(changes > 2 * _DECORRELATION)
    # A quick cycle on top of slow swings shows as a fall, after half of its period.
    falls = np.flatnonzero(changes < 0.8 * np.maximum.accumulate(changes) - 1e-3)
    delays = [*far[:1], *(-(-changes[:fall].argmax() // 4) for fall in falls[:1])]
    if not delays or min(delays) > length // 6:
        raise InputError(
            "The series drifts one way for most of its length, so no delay suits it. Remove the "
            "trend, give a series of many cycles, or set the delay."
        )
    return int(np.clip(min(delays), 1, length // SHORTEST))


def choose_theiler(delay: int, length: int) -> int:
    """About one cycle, within which points are close only because they follow each other."""
    return min(_DELAYS_IN_THEILER * delay, length // 10)
