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
_MOST_TAPS = 256
_SURVEYED = 100_000
_SHORTEST_PAUSE = 50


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
        taps = windows[:, :: -(-self.span // _MOST_TAPS)]
        sample = taps[:: 1 + len(taps) // 20_000]
        axes = np.linalg.eigh(np.atleast_2d(np.cov(sample.T)))[1][:, ::-1][:, : self.dimension]
        # So scaled, a component has the units of the series.
        axes, mean = axes * np.sqrt(self.dimension / len(axes)), series.mean()
        return np.vstack(
            [(part - mean) @ axes for part in np.array_split(taps, 1 + len(taps) // 4096)]
        )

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


def read_series(values: Any, first: int = 0) -> Floats:
    """A float64 series of shape (samples,), with a mean of 0 and a standard deviation of 1.

    Messages count the samples from `first`.
    """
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
        start, stop = first + ends[longest] + 1, first + ends[longest + 1]
        raise InputError(
            f"The series has {len(gaps):,} missing or infinite value{'s' * (len(gaps) > 1)}, from "
            f"sample {first + gaps[0]} on. Filling gaps would invent dynamics, so give a "
            f"stretch without any. The longest is {start}:{stop}."
        )
    series = series / (np.abs(series).max() or 1)
    if np.ptp(series) < 1e-13:
        raise InputError("The series is constant, so it has no dynamics. Give one that varies.")
    return (series - series.mean()) / series.std()


def as_measured(series: Floats, rng: np.random.Generator) -> Floats:
    """A standardised series without the equal values that would pass for close neighbours.

    A few long pauses, such as digital silence, are cut out, and rounding is undone at random.
    """
    runs = np.diff(np.flatnonzero(np.diff(series, prepend=np.inf, append=np.inf)))
    usual = np.partition(runs, -10)[-10] if len(runs) >= 10 else np.inf
    if (is_pause := runs >= max(_SHORTEST_PAUSE, 5 * usual)).any():
        series, runs = read_series(series[~is_pause.repeat(runs)]), runs[~is_pause]
    levels = np.unique(series[:_SURVEYED])
    if len(levels) == min(len(series), _SURVEYED) or _changes(series)[1:].min() < 1e-10:
        return series  # Nothing is rounded, or it is an exact cycle.
    changes = np.count_nonzero(runs.cumsum() <= _SURVEYED)
    if np.median(runs) > 1 and 2 * len(levels) > max(int(changes), 50):
        raise InputError(
            f"The series holds each value for about {np.median(runs):.0f} samples, which would "
            "pass for a law. Keep one sample of each, and give their time step."
        )
    return series + np.diff(levels).min() * (rng.random(len(series)) - 0.5)


def _changes(series: Floats) -> Floats:
    """The mean square change over each lag, up to a quarter of the length."""
    series = series[: 2**21]
    length, lags = len(series), np.arange(len(series) // 4)
    spectrum = np.fft.rfft(series, size := 1 << (length + len(lags)).bit_length())
    products = np.fft.irfft(spectrum * spectrum.conj(), size)[lags]
    energy = np.append(0, np.cumsum(series**2))
    return (energy[length - lags] + energy[-1] - energy[lags] - 2 * products) / (length - lags)


def choose_delay(series: Floats) -> int:
    """The lag at which a standardised series has changed enough to give a new coordinate.

    That is 1 for a map, and about a tenth of a cycle for a flow. The first minimum of the mutual
    information, which a map lacks, folds an attractor more than local fits can follow.
    """
    usual = series.clip(*np.quantile(series[:: 1 + len(series) // _SURVEYED], [0.01, 0.99]))
    usual = usual if np.ptp(usual) else series  # Outliers and transients must not set the delay.
    length, changes = len(series), _changes((usual - usual.mean()) / usual.std())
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
