"""Train segment models behind an HMM, and choose how much each is to count."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard
from latens.features.settings import FeatureSettings
from latens.language.lexicon import plain
from latens.metrics.edits import count_edits
from latens.models.segments.schedule import Guided, joined, train
from latens.models.segments.training import LARGEST_BLOCK, MAX_CHANNELS, Learner, Plan
from latens.search.beam import Beams
from latens.search.graph import expand_each
from latens.search.network import Network
from latens.search.one_word import shares_of
from latens.speech.acoustic import AcousticModel, Examples
from latens.speech.decoder import Decoder
from latens.speech.forcing import forced_path, matches
from latens.speech.recipe import Recipe
from latens.speech.rescoring import Rescorer, guided, score_sentences, score_words
from latens.speech.word_list import WordList

_ITERATIONS = 4
# A high floor carries over to new voices, as it does for the HMM.
_FLOOR, _SMOOTHING = 0.3, 100.0
# A larger state would need two vectors a row, and take three times as long.
_USUAL_ORDER = 16

# The HMM's weight and the segments': together, and for the segments alone against a language.
_BLENDS = np.column_stack([np.linspace(1, 0, 11), np.linspace(0, 1.3, 11)])
_ALONE = np.column_stack([np.zeros(7), np.geomspace(0.5, 4, 7)])
# In nats. Counting errors by a soft choice smooths their surface.
_SOFTNESS = 8.0
_BEAMS = Beams(200, 5000, rivals=150)


class SegmentRecipe:
    """What a `Recipe` means for the segments of one front end."""

    def __init__(self, recipe: Recipe, front_end: FeatureSettings, executor: Executor) -> None:
        n_statics, carries = front_end.n_statics, recipe.family != "ldm"
        order = recipe.order or min(n_statics, _USUAL_ORDER)
        form = recipe.form or (
            "canonical" if carries and order <= LARGEST_BLOCK * n_statics else "free"
        )
        self._plan = Plan(order, n_statics, form, carries, _FLOOR, _SMOOTHING)
        # The statics and any deltas.
        self._n_channels = min(sum(front_end.widths[:2]), MAX_CHANNELS)
        self.blends = recipe.rescore
        self._weights, self._executor = _BLENDS if recipe.rescore else _ALONE, executor

    def of_words(self, models: AcousticModel, examples: list[Examples]) -> AcousticModel:
        """The models, with segments that learned from some examples and alone decide."""

        def align(example: Examples) -> Guided:
            graph, frames = example
            nodes = models.best_nodes(graph, frames)
            return guided(
                graph, models.log_moves, frames, nodes, self._n_channels, self._plan.carries
            )

        aligned = list(self._executor.map(align, map(MemoryShard, examples)))
        return replace(models, rescorer=Rescorer(self._learn(models, aligned).segments, 0.0, 1.0))

    def word_errors(self, models: AcousticModel, frames: Ragged, said: Ints) -> Floats:
        """The expected errors under each blend, of held-back recordings of the words `said`."""
        words = WordList(models.tying)
        hmm, own, _ = score_words(words, models, words.stretch(frames))
        tried, is_wrong = hmm > -np.inf, np.arange(hmm.shape[1]) != said[:, None]
        parts = np.where(tried, [hmm, own], 0)
        totals = np.where(tried, np.tensordot(_BLENDS, parts, 1), -np.inf)
        return _expected(totals, is_wrong).sum(axis=1)

    def blended(self, models: AcousticModel, errors: list[Floats]) -> AcousticModel:
        """The models with the weights that had the fewest `errors`, or else the middle ones."""
        assert models.rescorer is not None
        totals = sum(errors, np.linspace(-1, 1, len(self._weights)) ** 2)
        weights = self._weights[np.argmin(totals)].round(3).tolist()
        return replace(models, rescorer=Rescorer(models.rescorer.segments, *weights))

    def of_sentences(
        self,
        models: AcousticModel,
        trial: Decoder,
        frames: Ragged,
        networks: Sequence[Network],
        transcripts: list[list[str]],
        held_back: Bools,
    ) -> AcousticModel:
        """The models with segments. The `trial`'s mixtures have not seen those `held_back`.

        Noisy copies of all the recordings may follow them in `frames`.
        """
        count, held_back = len(networks), np.resize(held_back, len(frames))

        def align(place: int) -> Guided | None:
            (graph,), own = (
                expand_each([networks[place % count]], models.tying),
                frames.take(np.array([place])),
            )
            path = forced_path(graph, models, models.project(own).values)
            if path is None or not matches(path, models.tying):
                return None
            return guided(
                graph, models.log_moves, own, path.nodes, self._n_channels, self._plan.carries
            )

        def errors_of(place: int) -> Floats:
            own, said = frames.take(np.array([place])), [*map(plain, transcripts[place % count])]
            projected = models.project(own).values
            trace = decoder.search(projected, decoder.models.emissions, _BEAMS)
            if (
                trace is None
                or not (found := score_sentences(decoder, own.values, projected, trace)).words
            ):
                return np.zeros(len(self._weights))
            errors = np.array([count_edits(said, [*map(plain, one)]) for one in found.words])
            return _expected(np.array([found.totals(*pair) for pair in self._weights]), errors)

        aligned = list(self._executor.map(align, map(MemoryShard, range(len(frames)))))
        everything = [one for one in aligned if one]
        learner = self._learn(
            models, [one for one in compress(aligned, ~held_back) if one] or everything
        )
        rescorer = Rescorer(learner.segments, 0.0, 1.0)
        decoder = replace(trial, models=replace(trial.models, rescorer=rescorer))
        _ = decoder.space  # Once, before the threads ask for it.
        places = map(MemoryShard, np.flatnonzero(held_back).tolist())
        errors = list(self._executor.map(errors_of, places))
        learner, _ = learner.improved(joined(everything), self._executor, 1)
        rescorer = replace(rescorer, segments=learner.segments)
        return self.blended(replace(models, rescorer=rescorer), errors)

    def _learn(self, models: AcousticModel, examples: list[Guided]) -> Learner:
        n_regimes = models.tying.n_states if self._plan.carries else len(models.tying.sizes)
        start = Learner.start(joined(examples), n_regimes, self._plan, self._executor)
        return train(start, examples, self._executor, _ITERATIONS)[0]


def _expected(totals: Floats, errors: Ints | Bools) -> Floats:
    """The errors of a soft choice along the last axis."""
    return (shares_of(totals, _SOFTNESS) * errors).sum(axis=-1)
