"""A recognizer's parts as the arrays and metadata of a model file."""

from dataclasses import asdict

import numpy as np

from latens.core.ragged import offsets_of
from latens.features.settings import FeatureSettings
from latens.formats.model_file import ModelRecord
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.search.graph import MOVES
from latens.speech.results import TrainingSummary
from latens.speech.word_models import SILENCE, WordLayout, WordModels

KIND = "word-recognizer"


def to_record(
    words: tuple[str, ...], front_end: FeatureSettings, models: WordModels, summary: TrainingSummary
) -> ModelRecord:
    """Everything that recognition needs."""
    gaussians = models.emissions.gaussians
    assert isinstance(gaussians, DiagonalGaussians)
    metadata = {"words": words, "front_end": asdict(front_end), "training": asdict(summary)}
    arrays = {
        "word_states": models.layout.sizes,
        "state_components": np.diff(models.emissions.offsets),
        "moves": models.moves,
        "weights": models.emissions.weights,
        "means": gaussians.means,
        "variances": gaussians.variances,
    }
    return ModelRecord(KIND, metadata, arrays)


def from_record(
    record: ModelRecord,
) -> tuple[tuple[str, ...], FeatureSettings, WordModels, TrainingSummary]:
    """The reverse of `to_record`. Raises ValueError if the parts do not fit together."""
    words = tuple(map(str, record.metadata["words"]))
    front_end = FeatureSettings(**record.metadata["front_end"])
    training = record.metadata["training"]
    summary = TrainingSummary(**{**training, "takes": tuple(training["takes"])})

    # Kernels do not check their indices, so every size is checked here.
    arrays = record.arrays
    sizes = arrays["word_states"].astype(np.int64)
    components = arrays["state_components"].astype(np.int64)
    n_states, n_gaussians = sum(sizes.tolist()) + len(SILENCE), sum(components.tolist())
    shapes = {
        "word_states": (len(words),),
        "state_components": (n_states,),
        "moves": (n_states, len(MOVES)),
        "weights": (n_gaussians,),
        "means": (n_gaussians, front_end.n_features),
        "variances": (n_gaussians, front_end.n_features),
    }
    lowest = {"word_states": 1, "state_components": 1, "weights": 0, "means": -np.inf}
    for name, shape in shapes.items():
        values = arrays[name]
        if values.shape != shape:
            raise ValueError(f"{name} has shape {values.shape}, not {shape}")
        if not np.isfinite(values).all() or values.min() < lowest.get(name, np.finfo(float).tiny):
            raise ValueError(f"{name} is out of range")
    offsets = offsets_of(components)
    totals = [arrays["moves"].sum(axis=1), np.add.reduceat(arrays["weights"], offsets[:-1])]
    if not np.allclose(totals, 1, atol=1e-3):
        raise ValueError("a state's moves or weights do not add up to 1")

    gaussians = DiagonalGaussians(arrays["means"], arrays["variances"])
    emissions = Mixtures(gaussians, arrays["weights"], offsets)
    return words, front_end, WordModels(WordLayout(sizes), arrays["moves"], emissions), summary
