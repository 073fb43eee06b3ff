"""How sure the words of a path are."""

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.search.one_word import SCORE_INFLATION

if TYPE_CHECKING:
    from latens.search.trace import Path, Trace

DEFAULT_THRESHOLD = 0.5
"""For streams and long recordings, where most sounds are not commands."""

# A word with no rival in the beam counts as leading by this many nats.
_LONGEST_LEAD = 130.0
# A word is doubted as its frames fall this many nats each behind their best states, give or take.
_WORST_FIT, _FIT_SPREAD = 6.0, 1.2
# Steady noise can fit a word well, but does not rise by these decibels, averaged over these frames.
_LEAST_RISE, _SMOOTHING = 6.0, 5
_SHORTEST_STEADY = 50  # frames


def confidences(trace: "Trace", levels: Floats) -> tuple[Floats, float]:
    """From 0 to 1: for each word of the best path, and for them all."""
    margins, least = trace.margins()
    leads = logistic(margins.clip(max=_LONGEST_LEAD) / SCORE_INFLATION)
    each = leads * plausibility(trace.best, levels)
    return each, float(min(each.prod(), logistic(least / SCORE_INFLATION)))


def plausibility(path: "Path", levels: Floats) -> Floats:
    """From 0 to 1 for each word: whether it sounds like its states, and stands out at all."""
    spans, above = path.word_frames, _above_background(levels)
    totals = np.append(0, np.cumsum(path.fits))[spans]
    fits = (totals[:, 1] - totals[:, 0]) / (spans[:, 1] - spans[:, 0])
    rises = np.array([above[first:stop].max() for first, stop in spans])
    return logistic((fits + _WORST_FIT) / _FIT_SPREAD) * logistic(rises - _LEAST_RISE)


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
