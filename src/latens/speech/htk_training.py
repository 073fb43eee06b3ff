"""One pass of embedded Baum-Welch over imported models, as HERest makes it."""

import operator
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from latens.core.errors import FileError, InputError
from latens.core.executor import open_executor
from latens.core.progress import Progress, no_progress
from latens.core.ragged import Ragged, even_spans
from latens.core.shards import MemoryShard
from latens.models.gaussian.update import update_mixtures
from latens.models.hmm.trellis import forward_backward
from latens.models.tied_units import TiedUnits
from latens.search.network import Network
from latens.search.tied_graph import expand_tied
from latens.speech import forcing, labels
from latens.speech.acoustic import AcousticModel, AcousticStatistics
from latens.speech.listening import Heard, projected
from latens.speech.reader import Reader
from latens.speech.recognizer import Recognizer
from latens.speech.recordings import require_all

_SHARD_FRAMES = 8192
_MOST_CELLS = 30_000_000  # frames times units, all of which are kept
_FEWEST_FRAMES = 3
# For models that came without a floor, as a share of the variance of the frames.
_LAST_FLOOR = 1e-4

_Example = tuple[str, Network, Heard]


class Reestimated(NamedTuple):
    """The new `recognizer`, and the `log_likelihood` of a frame under the old one."""

    recognizer: Recognizer
    log_likelihood: float


def reestimate_htk(
    recognizer: Recognizer,
    corpus: labels.Corpus,
    *,
    n_jobs: int | None = None,
    progress: Progress = no_progress,
) -> Reestimated:
    """New weights, means, variances and transitions, but for those out of each model's entry."""
    models, spelling, tying = recognizer.models, recognizer.spelling, recognizer.models.tying
    if not isinstance(tying, TiedUnits):
        raise InputError("The model did not come from HTK. Use its adapt, or train again.")
    utterances = sorted(labels.labelled(corpus), key=labels.standard_order)
    transcripts = [spelling.split(str(one.text)) for one in utterances]
    labels.refuse_unknown_words(chain(*transcripts), spelling, "the transcripts")
    with open_executor(n_jobs) as executor:
        reader = Reader(executor, progress)
        heard = projected(models, reader.hear_all(utterances, recognizer.front_end, as_words=False))
        examples = [
            (one.name, forcing.transcript_network(words, spelling), own)
            for one, words, own in zip(utterances, transcripts, heard, strict=True)
        ]
        spans = even_spans([len(one.frames) for one in heard], _SHARD_FRAMES)
        shards = [MemoryShard(examples[span]) for span in spans]
        parts = executor.map(partial(_shard_statistics, models), shards)
        total = reduce(operator.add, require_all(list(chain(*parts))))

    transitions = tying.transitions.copy()
    for matrix, counts in zip(
        tying.matrices(transitions), tying.matrices(total.move_counts), strict=True
    ):
        seen = np.flatnonzero(counts.sum(axis=1) >= _FEWEST_FRAMES)
        matrix[seen] = counts[seen] / counts[seen].sum(axis=1, keepdims=True)
    least = _LAST_FLOOR * np.concatenate([one.frames for one in heard[:100]]).var(axis=0) + 1e-30
    floor = tying.variance_floor if tying.variance_floor.all() else least
    emissions = update_mixtures(models.emissions, total.moments, floor).model
    models = replace(models, tying=replace(tying, transitions=transitions), emissions=emissions)
    return Reestimated(replace(recognizer, models=models), total.log_likelihood / total.n_frames)


def _shard_statistics(
    models: AcousticModel, examples: list[_Example]
) -> list[AcousticStatistics | FileError]:
    """Their sum, and the problems. Its move counts are the (cells,) of the transitions."""
    tying, emissions = models.tying, models.emissions
    assert isinstance(tying, TiedUnits)
    counts, log_likelihood = np.zeros(len(tying.transitions)), 0.0
    moments = np.zeros((len(emissions.weights), 2 * examples[0][2].frames.shape[1] + 1))
    problems = []
    for name, network, heard in examples:
        if len(heard.frames) * len(network.units) > _MOST_CELLS:
            problems.append(FileError(name, "is too long to re-estimate on. Cut it to sentences."))
            continue
        graph = expand_tied(network, tying, junctions=False)
        scores = emissions.score(heard.frames, emissions.select(graph.used_states))
        found = forward_backward(graph.arcs(models.log_moves), Ragged.of([scores.log_likelihoods]))
        if found.log_likelihoods[0] == -np.inf:
            problems.append(FileError(name, forcing.MISMATCH))
        log_likelihood += found.log_likelihoods.item()
        np.add.at(counts, graph.cells, found.arc_counts)
        np.add.at(counts, graph.exit_cells, found.final_counts)
        moments[scores.selection.rows] += emissions.moments(scores, found.columns)
    n_frames = sum(len(heard.frames) for _, _, heard in examples)
    return [AcousticStatistics(log_likelihood, n_frames, counts, moments), *problems]
