"""Adapt to single words of a new voice or place, with no transcripts."""

import operator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import Ragged
from latens.models.gaussian.aligned import AlignedFrames
from latens.models.gaussian.mixtures import Mixtures
from latens.models.regression import RegressionTree, Residuals, merged
from latens.search.one_word import Hypothesis
from latens.speech.acoustic import AcousticModel
from latens.speech.recipe import DEFAULT_CLASSES
from latens.speech.word_list import WordList

_ROUNDS, _PARTS = 2, 3
_FIRST_STRIDE = 3
# With fewer recordings or fewer different words, nothing outweighs a word that is often misheard.
_FEWEST_RECORDINGS, _LEAST_SHARE, _ENOUGH_WORDS = 9, 0.6, 4
# In nats a frame and a channel. With less, there are many voices, or the model knows this one.
_LEAST_GAIN = 0.05


class Guess(NamedTuple):
    """Each recording's (time,) `states`, and the (words,) probabilities of the `first` guess."""

    states: list[Ints]
    first: list[Floats]


def adapt_to_guess(
    models: AcousticModel, frames: Ragged, guess: Guess, block: int, *, use_map: bool
) -> Mixtures:
    """The mixtures after MLLR, and any MAP."""
    data = AlignedFrames(frames.values, np.concatenate(guess.states))
    tree = RegressionTree(models.emissions, models.n_pauses, DEFAULT_CLASSES, block)
    return tree.adapted(Residuals.of(models.emissions, data), use_map=use_map)[0]


def guess_states(
    words: WordList, models: AcousticModel, frames: Ragged, block: int
) -> Guess | None:
    """Label some (time, features) recordings, unless they are too few or too alike to adapt to.

    The model itself makes the first guess. One voice needs no mixtures, so the later ones are made
    by single Gaussians, adapted on the other recordings alone: an error cannot confirm itself.
    """
    if len(frames) < _FEWEST_RECORDINGS:
        return None
    parts = [frames.take(np.arange(first, len(frames), _PARTS)) for first in range(_PARTS)]
    heard = first = [words.decode(models, part, _FIRST_STRIDE) for part in parts]
    shares = np.bincount([one.word for own in first for one in own]) / len(frames)
    if 1 / (shares**2).sum() < min(_LEAST_SHARE * len(words.word_graphs), _ENOUGH_WORDS):
        return None
    tree = RegressionTree(merged(models.emissions), models.n_pauses, 1, block)
    for _ in range(_ROUNDS):
        found = [
            Residuals.of(
                tree.emissions, AlignedFrames(part.values, np.concatenate([h.states for h in own]))
            )
            for part, own in zip(parts, heard, strict=True)
        ]
        others = (reduce(operator.add, found[:i] + found[i + 1 :]) for i in range(_PARTS))
        heard = [
            words.decode(replace(models, emissions=tree.adapted(residuals)[0]), part)
            for part, residuals in zip(parts, others, strict=True)
        ]
    if _total(heard) - _total(first) < _LEAST_GAIN * frames.values.size:
        heard = first
    places = [(place % _PARTS, place // _PARTS) for place in range(len(frames))]
    return Guess(
        [heard[part][row].states for part, row in places],
        [first[part][row].probabilities for part, row in places],
    )


def _total(heard: list[list[Hypothesis]]) -> float:
    return float(sum(one.word_scores[one.word] for own in heard for one in own))
