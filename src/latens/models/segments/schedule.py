"""EM on an HMM's alignments, and then on those that the segments find for themselves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Ints
from latens.core.em import Fit
from latens.core.executor import Executor
from latens.core.ragged import offsets_of
from latens.core.shards import MemoryShard
from latens.models.hmm.trellis import Arcs
from latens.models.linear.records import Records
from latens.models.segments.model import Segments
from latens.models.segments.search import Pruning, best_paths
from latens.models.segments.training import Learner

_ITERATIONS_ON_ONE_PATH = 2


class Guided(NamedTuple):
    """Records, their graph, whose columns are regimes, and the (rows,) `nodes` of their paths."""

    arcs: Arcs
    records: Records
    nodes: Ints


def joined(examples: Sequence[Guided]) -> Records:
    """All their records, with the regimes of their paths."""
    return Records.of(
        np.concatenate([one.records.outputs for one in examples]),
        np.concatenate([one.records.inputs for one in examples]),
        regimes=np.concatenate([one.arcs.columns[one.nodes] for one in examples]),
        offsets=offsets_of(np.concatenate([np.diff(one.records.offsets) for one in examples])),
    )


def resegmented(segments: Segments, examples: Sequence[Guided], executor: Executor) -> list[Guided]:
    """With paths that score no lower under the segments."""

    def search(example: Guided) -> Guided:
        return example._replace(nodes=best_paths(segments, *example, Pruning())[1])

    return list(executor.map(search, map(MemoryShard, examples)))


def train(
    learner: Learner,
    examples: Sequence[Guided],
    executor: Executor,
    max_iter: int,
    tol: float = 0.0,
    *,
    resegment: bool = True,
) -> tuple[Learner, Fit[Segments]]:
    """So many iterations in all. A state that does not carry has no use for other paths."""
    if not (resegment and learner.standard.carries):
        return learner.improved(joined(examples), executor, max_iter, tol)
    history: tuple[float, ...] = ()
    while True:
        steps = min(_ITERATIONS_ON_ONE_PATH, max_iter - len(history))
        learner, fit = learner.improved(records := joined(examples), executor, steps)
        # A round's gain includes that of its search, so the first round cannot be the last.
        gain = abs(fit.history[-1] - history[-1]) / len(records.outputs) if history else np.inf
        history, has_settled = history + fit.history, bool(gain < tol * steps)
        if has_settled or len(history) == max_iter:
            return learner, replace(fit, history=history, converged=has_settled)
        examples = resegmented(learner.segments, examples, executor)
