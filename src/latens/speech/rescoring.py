"""Score an HMM's hypotheses again with segment models, whose scores depend on the whole path."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.ragged import Ragged
from latens.language.ngram import NGram
from latens.models.linear.records import Records
from latens.models.segments.model import Segments
from latens.models.segments.schedule import Guided
from latens.models.segments.search import GUIDE_ONLY, Pruning, best_paths
from latens.search.beam import Beams
from latens.search.graph import StateGraph, expand_each
from latens.search.one_word import Hypothesis
from latens.search.trace import Path, Trace
from latens.speech.acoustic import AcousticModel
from latens.speech.forcing import forced_path, transcript_network
from latens.speech.word_list import WordList

if TYPE_CHECKING:
    from latens.speech.decoder import Decoder

# So many of the HMM's best are scored along its paths, and the best few of those along their own.
_WORDS, _SENTENCES, _SEARCHED = 10, 20, 3
# Wider than the search that found a sentence, so as to find at least that path again.
_WIDE_BEAMS = Beams(600, 2000)
_BLOCK_FRAMES = 1024


@dataclass(frozen=True, eq=False)
class Rescorer:
    """A hypothesis scores `hmm_weight` times the HMM's score plus `weight` times the segments'.

    If the state carries, there is a regime for each state of the HMM, and otherwise for each unit.
    They describe the first features of the front end.
    """

    segments: Segments
    hmm_weight: float
    weight: float

    @property
    def family(self) -> str:
        """Of the segments."""
        return "segment" if self.segments.carries else "ldm"

    @property
    def n_searched(self) -> int:
        """How many hypotheses get a path of their own. A state that does not carry needs none."""
        return _SEARCHED if self.segments.carries else 0

    def scores(self, example: Guided, *, search: bool) -> Floats:
        """The segments' (records,) own, along the example's paths or the best that they find."""
        pruning = Pruning() if search else GUIDE_ONLY
        return best_paths(self.segments, *example, pruning)[0]


def guided(
    graph: StateGraph,
    log_moves: Floats,
    frames: Ragged,
    nodes: Ints,
    n_channels: int,
    carries: bool,
) -> Guided:
    """Some front-end frames and their path through a graph, as segments take them."""
    regimes = graph.states if carries else graph.network.units[graph.places]
    records = Records.of(frames.values[:, :n_channels], offsets=frames.offsets)
    return Guided(replace(graph.arcs(log_moves), columns=regimes), records, nodes)


def _example(models: AcousticModel, graph: StateGraph, frames: Ragged, nodes: Ints) -> Guided:
    assert models.rescorer is not None
    segments = models.rescorer.segments
    return guided(
        graph, models.log_moves, frames, nodes, segments.system.n_outputs, segments.carries
    )


class WordScores(NamedTuple):
    """The (recordings, words) scores of both models, and each pair's (time,) states.

    A word that was not tried has minus infinity for both.
    """

    hmm: Floats
    segments: Floats
    states: dict[tuple[int, int], Ints]


def score_words(words: WordList, models: AcousticModel, frames: Ragged) -> WordScores:
    """Of (time, features) recordings that are long enough for every word."""
    assert models.rescorer is not None
    hmm = np.array([one.word_scores for one in words.decode(models, frames)])
    tried, own = _best(hmm, _WORDS), np.full(hmm.shape, -np.inf)
    paths: dict[tuple[int, int], Ints] = {}
    for search in (False, True):
        chosen = _best(own, models.rescorer.n_searched) & tried if search else tried
        for word in np.flatnonzero(chosen.any(axis=0)).tolist():
            graph, places = words.word_graphs[word], np.flatnonzero(chosen[:, word]).tolist()
            some = frames.take(np.array(places))
            if not search:
                nodes = np.split(models.best_nodes(graph, some), some.offsets[1:-1])
                paths |= {(place, word): one for place, one in zip(places, nodes, strict=True)}
            guides = np.concatenate([paths[place, word] for place in places])
            own[places, word] = models.rescorer.scores(
                _example(models, graph, some, guides), search=search
            )
    states = {key: words.word_graphs[key[1]].states[nodes] for key, nodes in paths.items()}
    return WordScores(np.where(tried, hmm, -np.inf), own, states)


def rescore_words(words: WordList, models: AcousticModel, frames: Ragged) -> list[Hypothesis]:
    """The best word for each recording, by both models."""
    rescorer = models.rescorer
    assert rescorer is not None
    stretched = words.stretch(frames)
    hmm, own, states = score_words(words, models, stretched)
    with np.errstate(invalid="ignore"):
        totals = np.where(hmm > -np.inf, rescorer.hmm_weight * hmm + rescorer.weight * own, -np.inf)
    repeats = (stretched.lengths // frames.lengths).tolist()
    return [
        Hypothesis(word, states[place, word][:: repeats[place]], totals[place])
        for place, word in enumerate(totals.argmax(axis=1).tolist())
    ]


class SentenceScores(NamedTuple):
    """An N-best list: each sentence's words and path, and the (sentences,) parts of its score."""

    words: list[list[str]]
    paths: list[Path]
    language: Floats
    hmm: Floats
    segments: Floats

    def totals(self, hmm_weight: float, weight: float) -> Floats:
        """The parts, weighed."""
        return self.language + hmm_weight * self.hmm + weight * self.segments


def score_sentences(
    decoder: "Decoder", frames: Floats, projected: Floats, trace: Trace, count: int = 0
) -> SentenceScores:
    """Those of a search of one recording's (time, features): at least `count` if it has them."""
    models, names = decoder.models, decoder.language.words
    assert models.rescorer is not None
    listed = list(islice(trace.sentences(), max(count, _SENTENCES)))
    texts = [[names[label] for label in labels] for labels, _ in listed]
    graphs = expand_each([transcript_network(own, decoder.spelling) for own in texts], models.tying)
    found = [
        (words, path, score)
        for words, graph, (_, score) in zip(texts, graphs, listed, strict=True)
        if (path := forced_path(graph, models, projected, _WIDE_BEAMS))
    ]
    whole = Ragged.of([frames])
    examples = [_example(models, path.graph, whole, path.nodes) for _, path, _ in found]
    own = np.array([models.rescorer.scores(one, search=False)[0] for one in examples])
    for place in np.argsort(-own)[: models.rescorer.n_searched]:
        own[place] = models.rescorer.scores(examples[place], search=True)[0]
    hmm, scores = np.array([[path.score, score] for _, path, score in found]).reshape(-1, 2).T
    texts, language = [one[0] for one in found], scores - hmm
    if isinstance(decoder.language, NGram):  # The two searches need not have found the same path.
        scale, penalty = decoder.weights
        language = np.array(
            [scale * decoder.language.log_probability(w) - penalty * len(w) for w in texts]
        )
    return SentenceScores(texts, [one[1] for one in found], language, hmm, own)


def with_fits_of_all(path: Path, models: AcousticModel, projected: Floats) -> Path:
    """A forced path's fits are against its own states, and confidence needs them against all."""
    fits, states = np.empty(len(projected)), path.states
    for first in range(0, len(projected), _BLOCK_FRAMES):
        block = slice(first, first + _BLOCK_FRAMES)
        scores = models.emissions.log_likelihoods(projected[block])
        fits[block] = scores[np.arange(len(scores)), states[block]] - scores.max(axis=1)
    return path._replace(fits=fits)


def _best(scores: Floats, count: int) -> Bools:
    """Which of each row's scores are among its highest."""
    return np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1) < count
