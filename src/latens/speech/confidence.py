"""How sure the words of a path are."""

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.errors import InputError
from latens.search.one_word import SCORE_INFLATION

if TYPE_CHECKING:
    from latens.search.trace import Path

DEFAULT_THRESHOLD = 0.5
"""For streams and long recordings, where most sounds are not commands."""

# A word with no rival in the beam counts as leading by this many nats.
_LONGEST_LEAD = 130.0
# A word is doubted as its frames fall this many nats each behind their best states, give or take.
_WORST_FIT, _FIT_SPREAD = 6.0, 1.2
# Steady noise can fit a word well, but does not rise by these decibels, averaged over these frames.
_LEAST_RISE, _SMOOTHING = 6.0, 5
_SHORTEST_STEADY = 50  # frames
# In a stream, a sound that rises only by these decibels may well be part of the background.
_DOUBTFUL_RISE = 12.0
# And words are doubted if this share of its power, give or take, lies outside them.
_MOST_OUTSIDE, _OUTSIDE_SPREAD = 0.3, 0.04


def shares_by_lead(leads: Floats) -> Floats:
    """Words' shares of the odds, from their leads in nats over the best paths without them."""
    return logistic(leads.clip(max=_LONGEST_LEAD) / SCORE_INFLATION)


def plausibility(path: "Path", levels: Floats) -> Floats:
    """From 0 to 1 for each word: whether it sounds like its states, and stands out at all."""
    spans, above = path.word_frames, _above_background(levels)
    totals = np.append(0, np.cumsum(path.fits))[spans]
    fits = (totals[:, 1] - totals[:, 0]) / (spans[:, 1] - spans[:, 0])
    rises = np.array([above[first:stop].max() for first, stop in spans])
    return logistic((fits + _WORST_FIT) / _FIT_SPREAD) * logistic(rises - _LEAST_RISE)


def isolation(rise: float, levels: Floats, spans: Ints) -> float:
    """From 0 to 1: whether words are a sound by themselves, and not part of noise or of talk.

    The sound peaks `rise` dB above its background, and the words have (words, 2) `spans` of frames.
    """
    powers = np.exp(levels - levels.max(), dtype=float)
    powers = np.maximum(powers - 2 * np.sort(powers)[len(powers) // 5], 1e-9)
    outside = 1 - sum(powers[first:stop].sum() for first, stop in spans) / powers.sum()
    return float(
        logistic(rise - _DOUBTFUL_RISE) * logistic((_MOST_OUTSIDE - outside) / _OUTSIDE_SPREAD)
    )


def is_steady(levels: Floats) -> bool:
    """Whether a recording holds nothing that could stand out as a word."""
    return len(levels) > _SHORTEST_STEADY and _above_background(levels).max() < _LEAST_RISE - 2


def _above_background(levels: Floats) -> Floats:
    padded = np.pad(levels, _SMOOTHING // 2, mode="edge")
    decibels = 10 / np.log(10) * np.convolve(padded, np.ones(_SMOOTHING), "valid") / _SMOOTHING
    return decibels - np.quantile(decibels, 0.02)


def check_threshold(threshold: float | None) -> None:
    """Refuse anything but None or a probability."""
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(f"The threshold is {threshold!r}. Give a confidence from 0 to 1.")


def logistic(log_odds: Floats | float) -> Floats:
    """As a probability."""
    return 0.5 + 0.5 * np.tanh(np.asarray(log_odds) / 2)
