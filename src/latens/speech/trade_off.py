"""What each threshold on the confidence would keep, and what it would let through."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Bools

THRESHOLDS = 0.0, 0.1, 0.3, 0.5, 0.7, 0.9


class Guess(NamedTuple):
    """A recording's best text, before any rejection: how sure it is, and how good.

    `is_unknown` says whether the label has a word outside the vocabulary.
    """

    confidence: float
    errors: int
    words: int
    is_unknown: bool


class OperatingPoint(NamedTuple):
    """The outcome of one threshold. A share of no recordings is None.

    Attributes
    ----------
    threshold : float
    correct_kept, wrong_rejected, unknown_rejected : float or None
        Shares of the recordings that were heard rightly; wrongly; and that hold an unknown word.
    wer : float
        With every word of a rejected recording as an error.
    """

    threshold: float
    correct_kept: float | None
    wrong_rejected: float | None
    unknown_rejected: float | None
    wer: float


def trade_off(guesses: Sequence[Guess], thresholds: Sequence[float]) -> list[OperatingPoint]:
    """The outcome of each threshold."""
    confidences, errors, words, unknown = np.array(guesses, float).reshape(-1, 4).T
    is_right, is_unknown = errors == 0, (unknown > 0) & (errors > 0)

    def at(threshold: float) -> OperatingPoint:
        kept = confidences >= threshold
        n_errors = errors[kept].sum() + words[~kept].sum()
        return OperatingPoint(
            threshold,
            _share(kept[is_right]),
            _share(~kept[~is_right & ~is_unknown]),
            _share(~kept[is_unknown]),
            float(n_errors / max(words.sum(), 1)),
        )

    return list(map(at, thresholds))


def _share(flags: Bools) -> float | None:
    return float(flags.mean()) if len(flags) else None
