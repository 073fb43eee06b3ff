"""The first models of units, from transcripts with no time marks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.em import run_em
from latens.core.errors import InputError
from latens.core.executor import Executor
from latens.core.ragged import Ragged, even_spans
from latens.core.shards import MemoryShard
from latens.models.gaussian.update import split_mixtures
from latens.models.tying import Tying
from latens.search.graph import expand_each
from latens.search.network import Network
from latens.speech.acoustic import AcousticModel, Examples

# The sums over all alignments cost frames times units, so they are taken on a sample of short ones.
_SAMPLE_FRAMES = 40_000
_FRAMES_PER_STATE = 150
_SHARD_FRAMES = 4096
# Of a corpus with more than the first figure, some recordings of up to the second are looked at.
_SEEN_FRAMES, _SHORT_FRAMES = 300_000, 6000
_MOST_CELLS = 3_000_000

# Gaussians in each state, and iterations with them.
_SCHEDULE = (1, 8), (2, 3)
_VARIANCE_FLOOR = 0.1
# The quantiles of loudness below which frames start as silence, and above which as speech.
_QUIET, _LOUD = 0.15, 0.4


def sample_to_start(lengths: Ints, tying: Tying) -> Ints:
    """Which of some recordings to give `flat_start`, so that its memory is bounded."""
    places, most = np.arange(len(lengths)), max(_SEEN_FRAMES, _FRAMES_PER_STATE * tying.n_states)
    if lengths.sum() > most:
        places = places[lengths <= max(_SHORT_FRAMES, np.quantile(lengths, 0.1))]
    return places[:: -(-lengths[places].sum() // most)]


def flat_start(
    frames: Ragged, levels: Floats, networks: Sequence[Network], tying: Tying, executor: Executor
) -> AcousticModel:
    """Baum-Welch on whole transcripts, from states that are all alike but for silence."""
    cells = frames.lengths * [len(network.units) for network in networks]
    if not len(short := np.flatnonzero(cells <= _MOST_CELLS)):
        raise InputError(
            "Training must start from sentences, and every recording lasts minutes. Cut some to "
            "under a minute, or mark sentences in a TextGrid or with start and end columns."
        )
    wanted = max(_SAMPLE_FRAMES, _FRAMES_PER_STATE * tying.n_states)
    chosen = short[:: max(1, round(frames.lengths[short].sum() / wanted))]
    sample, graphs = frames.take(chosen), expand_each([networks[one] for one in chosen], tying)
    examples = [Examples(graph, sample.part(slice(i, i + 1))) for i, graph in enumerate(graphs)]
    shards = [MemoryShard(examples[span]) for span in even_spans(sample.lengths, _SHARD_FRAMES)]

    quiet, loud = np.quantile(levels, [_QUIET, _LOUD])
    means = np.tile(frames.values[levels >= loud].mean(axis=0, dtype=float), (tying.n_states, 1))
    means[: tying.sizes[0]] = frames.values[levels <= quiet].mean(axis=0, dtype=float)
    spread = sample.values.var(axis=0, dtype=float)
    spread = np.maximum(spread, 1e-6 * spread.max() or 1)
    model = AcousticModel.of_gaussians(tying, means, spread)
    maximise = partial(AcousticModel.updated, floor=_VARIANCE_FLOOR * spread)
    for size, iterations in _SCHEDULE:
        emissions = split_mixtures(model.emissions, np.full(tying.n_states, size))
        model = replace(model, emissions=emissions)
        model = run_em(model, shards, maximise, executor=executor, max_iter=iterations).model
    return model
