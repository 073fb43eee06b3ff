"""What scores are worth, found by rehearsing trials among speakers whom the system has not learned.

A system's own speakers are told apart too easily: at their threshold for 1%, several times as many
strangers pass.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Bools, Floats
from latens.core.errors import InputError
from latens.core.executor import Executor
from latens.core.settings import check_number
from latens.core.shards import MemoryShard
from latens.metrics.detection import calibrate
from latens.models.voices.prints import Evidence
from latens.speech.speakers.sounds import VERSIONS, Sound
from latens.speech.speakers.systems import System, Voice

FEWEST_SPEAKERS = 10
MOST_SOUNDS_TRIED = 24 * VERSIONS  # of each speaker
_MOST_SPEAKERS_TRIED = 80
_ENOUGH_PAIRS = 100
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
                f"The false-alarm rate is {false_alarm:g}, and the speakers are too few "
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


class Rehearsal(NamedTuple):
    """Scored trials, among some pairs of speakers.

    Attributes
    ----------
    scores : (trials, systems)
    is_target, is_copy : (trials,)
    """

    scores: Floats
    is_target: Bools
    is_copy: Bools
    n_pairs: int


def for_trial(voices: Mapping[str, Sequence[Sound]]) -> list[str]:
    """The speakers to try: not too many, each with a sound to enrol and another to test."""
    names = [name for name, sounds in voices.items() if len(sounds) > 1]
    return names[:: len(names) // (_MOST_SPEAKERS_TRIED + 1) + 1]


def rehearse(systems: Sequence[System], speakers: Sequence[Sequence[Evidence]]) -> Rehearsal:
    """Try each speaker, of whom there is `Evidence` in each system, against all of them.

    A true trial is against the print of the other half of the speaker's sounds.
    """
    columns, count = [], len(speakers)
    for system, evidence in zip(systems, zip(*speakers, strict=True), strict=True):
        sides = [np.arange(len(own.counts)) // VERSIONS % 2 for own in evidence]
        prints = [
            system.channels.voiceprint(own.of(np.flatnonzero(side != left_out)), VERSIONS)
            for left_out in (0, 1, None)
            for own, side in zip(evidence, sides, strict=True)
        ]
        gallery, found = system.gallery(np.array(prints)), []
        for speaker, (own, side) in enumerate(zip(evidence, sides, strict=True)):
            scores = system.scores(gallery, own).reshape(len(side), 3, count)
            scores[:, 2, speaker] = scores[np.arange(len(side)), side, speaker]
            found.append(scores[:, 2])
        columns.append(np.concatenate(found))
    sounds, claims = np.indices(columns[0].shape).reshape(2, -1)
    speaking = np.arange(count).repeat([len(own[0].counts) for own in speakers])[sounds]
    flat = np.stack(columns, axis=2).reshape(-1, len(systems))
    return Rehearsal(flat, claims == speaking, sounds % VERSIONS > 0, count * (count - 1))


def rehearse_in_folds(
    train: Callable[[Sequence[Voice]], Sequence[System]],
    teachers: Sequence[Voice],
    enrolled: Sequence[Voice] | None,
    executor: Executor,
) -> list[Rehearsal]:
    """Where too few are enrolled, some `teachers` at a time are left out and tried beside them.

    None for `enrolled` means that they are the teachers, and that there is no cohort.
    """
    fit = [place for place, voice in enumerate(teachers) if len(voice) > VERSIONS]
    if len(fit) < FEWEST_SPEAKERS:
        return []
    # A system with a much smaller cohort would score quite differently.
    size = min(len(fit) // (2 if enrolled is None else 5), _MOST_SPEAKERS_TRIED // 2)
    n_folds, found = len(fit) // size, list[Rehearsal]()
    while len(found) < n_folds and sum(one.n_pairs for one in found) < _ENOUGH_PAIRS:
        left_out = fit[len(found) :: n_folds][:size]
        systems = train([voice for place, voice in enumerate(teachers) if place not in left_out])
        tried = [*(teachers[place] for place in left_out), *(enrolled or ())]
        shards = [MemoryShard(voice[:MOST_SOUNDS_TRIED]) for voice in tried]
        by_system = [list(executor.map(system.evidence, shards)) for system in systems]
        found.append(rehearse(systems, list(zip(*by_system, strict=True))))
    return found


def calibration_of(rehearsals: Sequence[Rehearsal]) -> Calibration | None:
    """None if there were no trials, or if they could not be told apart at all."""
    if not rehearsals:
        return None
    *arrays, pairs = zip(*rehearsals, strict=True)
    scores, is_target, is_copy = map(np.concatenate, arrays)
    weights, offset = calibrate(scores, is_target)
    if not weights.any():
        return None
    ratios, ranks = scores @ weights + offset, np.linspace(0, 1, _QUANTILES)
    # Impostors in quiet mostly score higher than in noise. The threshold must hold for either.
    quiet, noisy = (np.quantile(ratios[~is_target & own], ranks) for own in (~is_copy, is_copy))
    targets = np.quantile(ratios[is_target & ~is_copy], ranks)
    return Calibration(weights, offset, np.maximum(quiet, noisy), targets, sum(pairs))
