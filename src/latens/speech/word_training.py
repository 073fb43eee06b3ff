"""From takes of words to word models.

Single Gaussians are trained on the recordings alone. Then the perturbed copies join them, and the
mixtures double until each state has as many components as its frames can support.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count, groupby
from operator import attrgetter, itemgetter
from typing import Any, TypeAlias

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.em import Fit, accumulate, run_em
from latens.core.executor import Executor
from latens.core.progress import Progress
from latens.core.ragged import Ragged, even_spans
from latens.core.shards import SHARD_FRAMES, MemoryShard, Shard, itself, zipped
from latens.core.stock import Stock
from latens.models.gaussian.aligned import AlignedMixtures
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.update import split_mixtures
from latens.models.tying import Tying
from latens.speech.acoustic import AcousticModel, Examples
from latens.speech.first_models import count_states, first_models
from latens.speech.takes import Take, Takes
from latens.speech.word_list import WordList

# One iteration follows each doubling, and one more the last.
_FIRST_ITERATIONS = 3
_SOFT_DOUBLINGS = 2

_FRAMES_PER_COMPONENT = 20
_MOST_COMPONENTS = 24

# As a share of the variance within states. So high a floor is what carries over to new voices,
# and it rises further, by the second figure over the number of takes, when a word has few.
_VARIANCE_FLOOR = 0.6
_FLOOR_FOR_FEW_TAKES = 3.0

# Copies are left out if this much more of them than of the recordings is taken for another word.
_MOST_HARM = 0.25
_TAKES_CHECKED = 128

# The first models come from about so many frames, and at least so many takes of a word.
_FIRST_FRAMES, _FIRST_TAKES = 300_000, 10

_Improve: TypeAlias = Callable[..., Fit[Any]]

_LOGGER = logging.getLogger(__name__)


@dataclass(eq=False)
class WordTraining:
    """One run of training, on `takes` in the order of their words.

    Attributes
    ----------
    said : (takes,)
        The word of each.
    n_states, n_mixtures : int or None
        None follows the data.
    n_copies : int
        How many perturbed copies of each take the models learned from.
    """

    takes: Takes
    said: Ints
    n_states: int | None
    n_mixtures: int | None
    executor: Executor
    progress: Progress
    n_copies: int = 0
    _shards: list[Shard[list[Examples]]] = field(default_factory=list)

    def likeliest(self, noisy: Sequence[Takes] = ()) -> AcousticModel:
        """Train by maximum likelihood, also on some `noisy` versions of the takes."""
        takes, executor = self.takes, self.executor
        by_word = np.split(np.arange(len(takes)), np.cumsum(np.bincount(self.said))[:-1])
        doublings = max(
            _SOFT_DOUBLINGS, (int(self.n_mixtures or _MOST_COMPONENTS) - 1).bit_length()
        )
        n_iterations = _FIRST_ITERATIONS + doublings + 1
        done = count()

        def tick(*_: object) -> None:
            self.progress("Training", next(done), n_iterations)

        improve = partial(run_em, executor=executor, callback=tick, max_iter=1)
        share = min(1.0, _VARIANCE_FLOOR + _FLOOR_FOR_FEW_TAKES / np.median([*map(len, by_word)]))
        tick()

        sizes = [1, *(self.n_states or count_states(takes.sound_lengths[own]) for own in by_word)]
        words = WordList(Tying(np.array(sizes), skips=True))
        models, spread = first_models(self._first_takes(by_word), words.tying)
        self._shards = shards = self._originals(takes, words)
        maximise = partial(AcousticModel.updated, floor=share * spread)
        models = improve(models, shards, maximise, max_iter=_FIRST_ITERATIONS).model
        occupancy, spread = _measure_states(models, shards, spread, executor)

        self.n_copies = _usable_copies(words, models, takes, self.said, executor)
        if self.n_copies:
            shards += self._cut(takes.stock.viewed(attrgetter("copies")), takes.copy_lengths, words)
        for version in noisy:
            shards += self._originals(version, words)
        wanted = _count_components(occupancy * (1 + self.n_copies + len(noisy)), self.n_mixtures)
        return self._grown(models, wanted, doublings, share * spread, improve)

    def _first_takes(self, by_word: Sequence[Ints]) -> list[list[Take]]:
        stride = -(-self.takes.lengths.sum() // _FIRST_FRAMES)
        chosen = [own[:: np.clip(len(own) // _FIRST_TAKES, 1, stride)] for own in by_word]
        sample = iter(self.takes.with_copies(0).stock[np.concatenate(chosen)].fetch(self.executor))
        return [[next(sample) for _ in own] for own in chosen]

    def _originals(self, takes: Takes, words: WordList) -> list[Shard[list[Examples]]]:
        return self._cut(takes.frames.viewed(lambda one: [one]), takes.lengths[:, None], words)

    def _cut(
        self, frames: Stock[list[Floats]], lengths: Ints, words: WordList
    ) -> list[Shard[list[Examples]]]:
        """Shards of each take's sequences, given their (takes, sequences) `lengths`."""
        each, said = lengths.shape[1], self.said.repeat(lengths.shape[1])

        def examples(shard: tuple[list[list[Floats]], tuple[int, Ints]]) -> list[Examples]:
            own, (first, labels) = shard
            items = zip(labels.tolist(), [*chain(*own)][first:], strict=False)
            return [
                Examples(words.word_graphs[word], words.stretch(Ragged.of([one for _, one in run])))
                for word, run in groupby(items, key=itemgetter(0))
            ]

        # Every shard costs a full set of statistics, so a large model gets few and large shards.
        size = max(SHARD_FRAMES, min(100 * words.tying.n_states, lengths.sum() // 8 + 1))
        spans = even_spans(lengths.ravel(), size)
        sources = [frames[span.start // each : -(-span.stop // each)].shard() for span in spans]
        labels = [MemoryShard((span.start % each, said[span])) for span in spans]
        return self.executor.keep(examples, zipped(sources, labels))

    def _grown(
        self, models: AcousticModel, wanted: Ints, doublings: int, floor: Floats, improve: _Improve
    ) -> AcousticModel:
        """With the (states,) numbers of Gaussians that are `wanted`.

        Small mixtures have settled the alignments, so in the large ones a frame need meet only its
        own state's Gaussians.
        """
        for doubling in range(1, _SOFT_DOUBLINGS + 1):
            emissions = split_mixtures(models.emissions, np.minimum(wanted, 2**doubling))
            maximise = partial(AcousticModel.updated, floor=floor)
            models = improve(replace(models, emissions=emissions), self._shards, maximise).model
        shards = self.executor.keep(models.aligned, self._shards)
        aligned = AlignedMixtures(models.emissions)
        for doubling in range(_SOFT_DOUBLINGS + 1, doublings + 2):
            aligned = AlignedMixtures(
                split_mixtures(aligned.emissions, np.minimum(wanted, 2**doubling))
            )
            aligned = improve(aligned, shards, partial(AlignedMixtures.updated, floor=floor)).model
        return replace(models, emissions=aligned.emissions)

    @property
    def examples(self) -> list[Examples]:
        """All that the `likeliest` models learned from, in memory."""
        return [*chain(*self.executor.map(itself, self._shards))]

    def discriminative(self, models: AcousticModel) -> tuple[AcousticModel, list[float]]:
        """The `likeliest` models after MMI on the same frames, and its objective at each step."""
        from latens.speech.mmi import FOR_WORDS, Contests, Discrimination, find_contests

        rivals, *spaces = WordList(models.tying).spaces(models)

        def contest(shard: list[Examples]) -> tuple[Ragged, Contests | None]:
            frames = Ragged.of([one for _, own in shard for one in own])
            truths = [(spaces[graph.network.words.max()], 0.0) for graph, own in shard for _ in own]
            return frames, find_contests(rivals, truths, models.emissions, frames, FOR_WORDS)

        self.progress("MMI", 0, 1)
        shards = self.executor.keep(contest, self._shards)
        start = Discrimination(models.emissions, FOR_WORDS)
        emissions, history = start.trained(shards, self.executor)
        self.progress("MMI", 1, 1)
        return replace(models, emissions=emissions), history


def _measure_states(
    models: AcousticModel, shards: list[Shard[list[Examples]]], guess: Floats, executor: Executor
) -> tuple[Floats, Floats]:
    """The frames in each state of single Gaussians, and the variance within the words' states."""
    moments = accumulate(models, shards, executor).moments
    occupancy = models.emissions.gaussians.occupancy(moments)
    unfloored, _ = models.emissions.gaussians.updated(moments, occupancy > 0, 0.1 * guess)
    assert isinstance(unfloored, DiagonalGaussians)
    spoken = slice(models.tying.sizes[0], None)
    return occupancy, np.average(unfloored.variances[spoken], axis=0, weights=occupancy[spoken])


def _usable_copies(
    words: WordList, models: AcousticModel, takes: Takes, labels: Ints, executor: Executor
) -> int:
    """All of them or none. Where pitch is the label, a faster copy is another word."""
    if not takes.copy_lengths.size:
        return 0
    some = slice(None, None, len(takes) // _TAKES_CHECKED + 1)
    said, sample = labels[some], takes.stock[some].fetch(executor)

    def error_rate(frames: list[Floats]) -> float:
        heard = [hypothesis.word for hypothesis in words.decode(models, Ragged.of(frames))]
        return float(np.not_equal(heard, said).mean())

    copies, originals = [take.copies[0] for take in sample], [take.frames for take in sample]
    with_copies, without = executor.map(error_rate, [MemoryShard(copies), MemoryShard(originals)])
    harm = with_copies - without
    _LOGGER.debug("Perturbation raises the error rate of the first models by %.3f", harm)
    return len(sample[0].copies) if harm <= _MOST_HARM else 0


def _count_components(occupancy: Floats, n_mixtures: int | None) -> Ints:
    if n_mixtures is not None:
        return np.full(len(occupancy), n_mixtures)
    return np.clip(occupancy // _FRAMES_PER_COMPONENT, 1, _MOST_COMPONENTS).astype(np.int64)
