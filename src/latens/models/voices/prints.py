"""Voiceprints: how far a speaker moves a background model's parameters.

Every family gives the same kind of evidence, so one MAP estimate, one model of the channel and one
score serve them all. In units that make a frame's Fisher information the identity, a sound moves
the parameters by ``print + loadings @ z``, where z is standard normal and drawn anew for each
sound. That is the eigenchannel model of Kenny and others (2007).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints

# In frames, what the background weighs in each component.
RELEVANCE = 3.0
_RANK = 40
_SOUNDS_FOR_EACH_DIRECTION = 4
_SPARE_DIRECTIONS = 10


class Evidence(NamedTuple):
    """What a background model makes of some sounds, in float32.

    Attributes
    ----------
    counts : (sounds, components)
        In frames.
    gradients : (sounds, components, parameters)
        Of the log likelihood.
    """

    counts: Floats
    gradients: Floats

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """That of all their sounds."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def of(self, sounds: Ints | slice) -> "Evidence":
        """That of some."""
        return Evidence(self.counts[sounds], self.gradients[sounds])

    @property
    def flat(self) -> Floats:
        """The gradients, as (sounds, components * parameters)."""
        return self.gradients.reshape(len(self.counts), -1)


@dataclass(frozen=True, eq=False)
class Channels:
    """The (components, parameters, rank) directions in which one speaker's sounds differ."""

    loadings: Floats

    @classmethod
    def learn(cls, speakers: Sequence[Evidence], rng: np.random.Generator) -> "Channels":
        """Principal components of what is left beside each speaker's mean, and one EM step."""
        counts, left = Evidence.joined(speakers)
        ends = np.cumsum([len(own.counts) for own in speakers])[:-1]
        for own, part in zip(speakers, np.split(left, ends), strict=True):
            part -= own.counts[..., None] * _adapted(own.counts.sum(0), own.gradients.sum(0))
        evidence = Evidence(counts, left)
        (n_sounds, n_components, size), weights = left.shape, np.sqrt(counts.mean(axis=0) + 1e-6)
        rank = max(min(_RANK, n_sounds // _SOUNDS_FOR_EACH_DIRECTION, left[0].size // 4), 1)

        shifts = (left * (weights / (counts + RELEVANCE))[..., None]).reshape(n_sounds, -1)
        sketch = rng.standard_normal(
            (n_sounds, min(rank + _SPARE_DIRECTIONS, n_sounds)), np.float32
        )
        for _ in range(2):
            sketch = np.linalg.qr(shifts @ (shifts.T @ sketch))[0]
        spans = shifts.T @ sketch
        axes = spans @ np.linalg.eigh(spans.T @ spans)[1][:, -rank:] / float(np.sqrt(n_sounds))
        start = cls(axes.reshape(n_components, size, rank) / weights[:, None, None])

        spreads = start._spreads(counts)
        factors = (spreads @ (evidence.flat @ start._flat)[..., None])[..., 0]
        moments = (spreads + factors[:, :, None] * factors[:, None]).reshape(n_sounds, -1)
        scatters = (counts.T @ moments).reshape(-1, rank, rank) + np.eye(
            rank, dtype=np.float32
        ) / 1000
        crosses = (evidence.flat.T @ factors).reshape(n_components, size, rank)
        return cls(crosses @ np.linalg.inv(scatters))

    def voiceprint(self, evidence: Evidence, versions: int) -> Floats:
        """The (components, parameters) print of sounds of which each comes in so many versions."""
        factors = (self._spreads(evidence.counts) @ (evidence.flat @ self._flat)[..., None])[..., 0]
        explained = (self.loadings @ (evidence.counts.T @ factors)[..., None])[..., 0]
        left = evidence.gradients.sum(axis=0) - explained
        return _adapted(evidence.counts.sum(axis=0) / versions, left / versions)

    @property
    def _flat(self) -> Floats:
        return self.loadings.reshape(-1, self.loadings.shape[2])

    @cached_property
    def _products(self) -> Floats:
        return (self.loadings.mT @ self.loadings).reshape(len(self.loadings), -1)

    def _spreads(self, counts: Floats) -> Floats:
        """The (sounds, rank, rank) covariances of the factors, once the sounds are heard."""
        rank = self.loadings.shape[2]
        precisions = (counts @ self._products).reshape(-1, rank, rank)
        return np.linalg.inv(precisions + np.eye(rank, dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Gallery:
    """Some (speakers, components, parameters) `prints`, ready to be compared with sounds."""

    channels: Channels
    prints: Floats

    def log_ratios(self, evidence: Evidence) -> tuple[Floats, Floats]:
        """The (sounds, speakers) a and b of the log-likelihood ratio ``a - b / 2``.

        The channel is integrated out, and the background's alignment kept.
        """
        sizes, overlaps = self._terms
        counts, channels = evidence.counts, self.channels
        shared = (counts @ overlaps).reshape(len(counts), len(self.prints), -1)
        explained = shared @ channels._spreads(counts)
        linear = evidence.flat @ self.prints.reshape(len(self.prints), -1).T
        linear -= (explained @ (evidence.flat @ channels._flat)[..., None])[..., 0]
        return linear, counts @ sizes - np.einsum("nsr,nsr->ns", explained, shared)

    def scores(self, evidence: Evidence) -> Floats:
        """The (sounds, speakers) ratio for each frame, plus the same for a print of unit size.

        Noise shrinks the evidence, and then its direction alone tells more.
        """
        linear, square = self.log_ratios(evidence)
        frames = evidence.counts.sum(axis=1, keepdims=True) + 1e-6
        return (linear - square / 2) / frames + linear / np.sqrt(abs(square) * frames + 1e-12)

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        by_component = self.prints.transpose(1, 0, 2)
        overlaps = (by_component @ self.channels.loadings).reshape(len(by_component), -1)
        return (by_component**2).sum(axis=2), overlaps


def _adapted(counts: Floats, gradients: Floats) -> Floats:
    return gradients / (counts + RELEVANCE)[:, None]
