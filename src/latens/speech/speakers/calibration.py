"""What scores are worth, found by rehearsing enrolment and trials among the background speakers.

Each half of them is tried under a system that learned only from the other half. A system's own
speakers would be told apart too easily, and set too low a threshold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from latens.core.arrays import Bools, Floats
from latens.core.errors import InputError
from latens.core.executor import Executor
from latens.core.settings import check_number
from latens.core.shards import MemoryShard
from latens.metrics.detection import calibrate
from latens.speech.speakers.sounds import VERSIONS
from latens.speech.speakers.systems import System, Voice

FEWEST_SPEAKERS = 10
_MOST_SPEAKERS_TRIED = 60  # in each half
_MOST_SOUNDS_TRIED = 24  # of each
_QUANTILES = 2000
# Below this share of one pair of speakers, a rate of false alarms would be a guess.
_FEWEST_PAIRS = 0.25
_TAIL = 0.02


@dataclass(frozen=True, eq=False)
class Calibration:
    """From the systems' scores to log-likelihood ratios, and from a rate to a threshold.

    Attributes
    ----------
    weights : (systems,)
    offset : float
    impostors, targets : (quantiles,)
        The ratios of each kind of trial, ascending, at evenly spaced ranks. The targets are those
        without added noise.
    n_pairs : int
        How many pairs of an enrolled speaker and an impostor were tried.
    """

    weights: Floats
    offset: float
    impostors: Floats
    targets: Floats
    n_pairs: int

    @property
    def lowest_rate(self) -> float:
        """The least rate of false alarms that so many speakers can vouch for, rounded up."""
        scale = 10 ** math.floor(math.log10(rate := max(_FEWEST_PAIRS / self.n_pairs, 1e-4)))
        return float(f"{math.ceil(rate / scale - 1e-9) * scale:.1g}")

    def check_rate(self, false_alarm: float) -> None:
        """Refuse a rate for which no honest threshold can be set."""
        check_number("The false-alarm rate", false_alarm, 0, 0.5)
        if false_alarm < self.lowest_rate:
            raise InputError(
                f"The false-alarm rate is {false_alarm:g}, and the background speakers are too few "
                f"to vouch for less than {self.lowest_rate:g}. Allow more, or enrol with more."
            )

    def threshold(self, false_alarm: float) -> float:
        """The ratio that this share of impostors reach. Rare ones follow an exponential tail."""
        start = float(np.quantile(self.impostors, 1 - max(false_alarm, _TAIL)))
        excess = (self.impostors[self.impostors >= start] - start).mean()
        return start + float(excess) * math.log(max(_TAIL / false_alarm, 1))

    def miss_rate(self, threshold: float) -> float:
        """The share of the rehearsal's true speakers that a threshold turns away."""
        return float((self.targets < threshold).mean())


def rehearse(
    families: Sequence[str],
    voices: Sequence[Voice],
    executor: Executor,
    rng: np.random.Generator,
    *,
    has_cohort: bool,
) -> Calibration | None:
    """None if fewer than `FEWEST_SPEAKERS` have a sound to enrol and another to try."""
    voices = sorted(voices, key=lambda voice: len(voice) == VERSIONS)
    if sum(len(voice) > VERSIONS for voice in voices) < FEWEST_SPEAKERS:
        return None
    scores, truths, n_pairs = [], [], 0
    for half in range(2):
        tried = [
            voice[: _MOST_SOUNDS_TRIED * VERSIONS]
            for voice in voices[half::2][:_MOST_SPEAKERS_TRIED]
            if len(voice) > VERSIONS
        ]
        others = voices[1 - half :: 2]
        found = [
            _try(System.train(one, others, executor, rng, has_cohort=has_cohort), tried, executor)
            for one in families
        ]
        scores.append(np.column_stack([own for own, _ in found]))
        truths.append(found[0][1])
        n_pairs += len(tried) * (len(tried) - 1)
    all_scores, (is_target, is_copy) = np.concatenate(scores), np.concatenate(truths, axis=1)
    weights, offset = calibrate(all_scores, is_target)
    if not weights.any():  # The voices cannot be told apart at all.
        return None
    ratios, ranks = all_scores @ weights + offset, np.linspace(0, 1, _QUANTILES)
    # Impostors in quiet mostly score higher than in noise. The threshold must hold for either.
    impostors = np.maximum(
        *(np.quantile(ratios[~is_target & own], ranks) for own in (is_copy, ~is_copy))
    )
    targets = np.quantile(ratios[is_target & ~is_copy], ranks)
    return Calibration(weights, offset, impostors, targets, n_pairs)


def _try(system: System, voices: Sequence[Voice], executor: Executor) -> tuple[Floats, Bools]:
    """Enrol every other sound of each voice and try the rest, and then the other way round.

    Gives the (trials,) scores, and (2, trials) whether each is of the true speaker, and of a copy.
    """
    speakers = list(executor.map(system.evidence, map(MemoryShard, voices)))
    scores, truths = [], []
    for turn in range(2):
        sides = [np.arange(len(voice)) // VERSIONS % 2 == turn for voice in voices]
        prints = [
            system.channels.voiceprint(own.of(np.flatnonzero(side)), VERSIONS)
            for own, side in zip(speakers, sides, strict=True)
        ]
        gallery = system.gallery(np.array(prints))
        for speaker, (own, side) in enumerate(zip(speakers, sides, strict=True)):
            found = system.scores(gallery, own.of(np.flatnonzero(~side)))
            scores.append(found.ravel())
            sounds, claims = np.indices(found.shape).reshape(2, -1)
            truths.append([claims == speaker, sounds % VERSIONS > 0])
    return np.concatenate(scores), np.concatenate(truths, axis=1)
