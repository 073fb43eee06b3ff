"""Adapt to single words of a new voice or place, with no transcripts."""

import operator
from dataclasses import replace
from functools import reduce

import numpy as np

from latens.core.arrays import Ints
from latens.core.ragged import Ragged
from latens.features.settings import FeatureSettings
from latens.models.gaussian.aligned import AlignedFrames
from latens.models.gaussian.mixtures import Mixtures
from latens.models.regression import DEFAULT_CLASSES, RegressionTree, Residuals, merged
from latens.search.one_word import Hypothesis
from latens.speech.acoustic import AcousticModel
from latens.speech.word_list import WordList

_ROUNDS, _PARTS = 2, 3
_FIRST_STRIDE = 3
# In nats a frame and a channel. With less, there are many voices, or the model knows this one.
_LEAST_GAIN = 0.05


def adapt_to_words(
    words: WordList, models: AcousticModel, frames: Ragged, front_end: FeatureSettings
) -> Mixtures | None:
    """The mixtures after MLLR and MAP on unlabelled recordings, unless those are too few."""
    states = np.concatenate(guess_states(words, models, frames, front_end.n_statics))
    tree = RegressionTree(models.emissions, models.n_pauses, DEFAULT_CLASSES, front_end.n_statics)
    emissions, steps = tree.adapted(
        Residuals.of(models.emissions, AlignedFrames(frames.values, states))
    )
    return emissions if steps else None


def guess_states(words: WordList, models: AcousticModel, frames: Ragged, block: int) -> list[Ints]:
    """The (time,) states of each recording's (time, features) frames.

    The model itself makes the first guess. One voice needs no mixtures, so the later ones are made
    by single Gaussians, adapted on the other recordings alone: an error cannot confirm itself.
    """
    count = min(_PARTS, len(frames))
    parts = [frames.take(np.arange(first, len(frames), count)) for first in range(count)]
    heard = first = [words.decode(models, part, _FIRST_STRIDE) for part in parts]
    tree = RegressionTree(merged(models.emissions), models.n_pauses, 1, block)
    for _ in range(_ROUNDS if count > 1 else 0):
        found = [
            Residuals.of(
                tree.emissions, AlignedFrames(part.values, np.concatenate([h.states for h in own]))
            )
            for part, own in zip(parts, heard, strict=True)
        ]
        others = (reduce(operator.add, found[:i] + found[i + 1 :]) for i in range(count))
        heard = [
            words.decode(replace(models, emissions=tree.adapted(residuals)[0]), part)
            for part, residuals in zip(parts, others, strict=True)
        ]
    if _total(heard) - _total(first) < _LEAST_GAIN * frames.values.size:
        heard = first
    return [heard[place % count][place // count].states for place in range(len(frames))]


def _total(heard: list[list[Hypothesis]]) -> float:
    return float(sum(one.word_scores[one.word] for own in heard for one in own))
