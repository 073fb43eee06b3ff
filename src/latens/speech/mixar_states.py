"""Words whose states are MixAR models, which predict each frame from those before it."""

from dataclasses import dataclass, replace

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.executor import Executor, SerialExecutor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard
from latens.models.mixar.lags import shard_series
from latens.models.mixar.model import MixARModel
from latens.models.mixar.starts import start_model, with_floor
from latens.models.mixar.training import train
from latens.search.one_word import Hypothesis, decode
from latens.speech.acoustic import AcousticModel, Examples
from latens.speech.recipe import Recipe
from latens.speech.word_list import WordList

# Gates that see the last frame were slower on held-back speakers, and no more accurate.
_ORDER, _GATE_ORDER, _ITERATIONS = 1, 0, 6
_FRAMES_PER_COMPONENT, _MOST_COMPONENTS = 200, 8
# Over the variance within the HMM's states. A high floor carries over to new voices.
_FLOOR = 0.25
# For each coefficient of a channel. A state with fewer borrows its neighbours' frames.
_FEWEST_FRAMES = 8


@dataclass(frozen=True, eq=False)
class MixARStates:
    """A model of the front end's frames for each state of the HMMs, all with the same orders."""

    models: tuple[MixARModel, ...]

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(model.n_parameters for model in self.models)

    def decode(self, words: WordList, log_moves: Floats, frames: Ragged) -> list[Hypothesis]:
        """The best word for each sequence of (time, features) frames."""
        stretched = words.stretch(frames)
        padded = _padded(stretched, self.models[0].memory)
        columns = [self.models[s].log_densities(padded).values for s in words.graph.used_states]
        found = decode(words.graph, log_moves, stretched.with_values(np.column_stack(columns)))
        repeats = (stretched.lengths // frames.lengths).tolist()
        return [one._replace(states=one.states[::n]) for one, n in zip(found, repeats, strict=True)]


def with_mixar_states(
    guide: AcousticModel, examples: list[Examples], recipe: Recipe, executor: Executor
) -> AcousticModel:
    """The `guide`, with a MixAR model of the frames that it aligns to each state."""
    order = _ORDER if recipe.order is None else recipe.order
    memory = max(order, _GATE_ORDER)

    def align(example: Examples) -> Ints:
        return example.graph.states[guide.best_nodes(*example)]

    states = np.concatenate(list(executor.map(align, map(MemoryShard, examples))))
    frames = Ragged.of([one for example in examples for one in example.frames])
    padded = _padded(frames, memory).values
    firsts = np.arange(len(states)) + memory * np.repeat(np.arange(len(frames)), frames.lengths)
    floor = _FLOOR * np.median(np.einsum("gcc->gc", guide.emissions.gaussians.covariances), axis=0)

    def learn(state: int) -> MixARModel:
        distances = np.abs(states - state)
        fewest = min(_FEWEST_FRAMES * (order + 1), len(states) - 1)
        own = firsts[distances <= np.partition(distances, fewest)[fewest]]
        rows = (own[:, None] + np.arange(memory + 1)).ravel()
        data = Ragged(padded[rows], np.arange(len(own) + 1) * (memory + 1))
        size = recipe.n_mixtures or min(len(own) // _FRAMES_PER_COMPONENT + 1, _MOST_COMPONENTS)
        rng = np.random.default_rng([recipe.seed, state])
        model, lowest = with_floor(start_model(data, size, order, _GATE_ORDER, rng), floor)
        return train(model, shard_series(data, memory), lowest, SerialExecutor(), _ITERATIONS).model

    models = executor.map(learn, map(MemoryShard, range(guide.tying.n_states)))
    return replace(guide, mixar=MixARStates(tuple(models)))


def _padded(frames: Ragged, memory: int) -> Ragged:
    """With the first frame of each sequence as its own past, so that every frame is scored."""
    return Ragged.of([np.concatenate([*[one[:1]] * memory, one]) for one in frames])
