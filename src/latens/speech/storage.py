"""A recognizer's parts as the arrays and metadata of a model file.

Kernels do not check their indices, so every size and every index is checked on the way in.
"""

from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from latens.core.ragged import offsets_of
from latens.features.precomputed import settings_from
from latens.features.settings import FeatureSettings
from latens.formats.model_file import ModelRecord
from latens.language.lexicon import Lexicon
from latens.language.network import WordNetwork
from latens.language.ngram import END, START, Level, NGram
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.projection import Projection
from latens.models.tied_units import TiedUnits
from latens.models.tying import LEAF, N_MARKS, Tree, Tying
from latens.search.graph import MOVES
from latens.speech.acoustic import AcousticModel
from latens.speech.languages import PHRASE_WEIGHTS, Language, Weights
from latens.speech.recipe import Parts
from latens.speech.results import AdaptationSummary, TrainingSummary
from latens.speech.spelling import Spelling, Units

if TYPE_CHECKING:
    from latens.speech.mixar_states import MixARStates
    from latens.speech.rescoring import Rescorer

OF_WORDS, OF_SENTENCES = "word-recognizer", "sentence-recognizer"

Arrays = dict[str, NDArray[Any]]

_TINY = float(np.finfo(float).tiny)
_SEGMENTS = "matrix", "noise", "initial_means", "initial_covariances"
_GRAMMAR = "sources", "targets", "labels", "log_weights", "log_final"


def to_record(parts: Parts) -> ModelRecord:
    """Everything that recognition needs."""
    spelling, front_end, models, summary, language, weights = parts
    unused = {f.name for f in fields(summary) if getattr(summary, f.name) == f.default}
    training = {name: value for name, value in asdict(summary).items() if name not in unused}
    metadata: dict[str, Any] = {"front_end": front_end.to_dict(), "training": training}
    arrays = {"moves": models.moves, **_of_mixtures(models.emissions, "")}
    for prefix, part in (("tree.", models.tying.tree), ("projection.", models.projection)):
        arrays |= {} if part is None else _named(prefix, part._asdict())
    if (rescorer := models.rescorer) is not None:
        metadata["segments"] = {
            "family": rescorer.family,
            "weights": [rescorer.hmm_weight, rescorer.weight],
        }
        arrays |= _named(
            "segments.", {name: getattr(rescorer.segments, name) for name in _SEGMENTS}
        )
    for state, model in enumerate(models.mixar.models if models.mixar else ()):
        arrays |= _named(f"mixar.{state}.", model.to_arrays())
    if isinstance(models.tying, TiedUnits):
        from latens.speech import htk_storage

        facts, more = htk_storage.to_record(spelling, models.tying)
        metadata, arrays = metadata | facts, arrays | more
    if language is None:
        arrays["word_states"] = models.tying.sizes[1:]
        return ModelRecord(OF_WORDS, metadata | {"words": spelling.units}, arrays)

    metadata |= {
        "unit_kind": spelling.kind,
        "units": spelling.units,
        # As lists, since the order of a word's pronunciations decides ties.
        "lexicon": spelling.lexicon
        and [[w, [*own.items()]] for w, own in spelling.lexicon.entries.items()],
        "words": language.words,
        "weights": weights._asdict(),
    }
    arrays["unit_states"] = models.tying.sizes
    if models.adapted is not None:
        arrays |= _of_mixtures(models.adapted, "adapted.")
    if isinstance(language, NGram):
        for length, level in enumerate(language.levels, 1):
            arrays |= _named(f"{length}-grams.", level._asdict())
    else:
        arrays |= _named("grammar.", {name: getattr(language, name) for name in _GRAMMAR})
    return ModelRecord(OF_SENTENCES, metadata, arrays)


def from_record(record: ModelRecord) -> Parts:
    """The reverse of `to_record`. Raises ValueError if the parts do not fit together."""
    metadata, arrays = record.metadata, record.arrays
    words = tuple(map(str, metadata["words"]))
    front_end = settings_from(metadata["front_end"])
    summary = TrainingSummary(**_with_tuples(metadata["training"]))
    adaptations: Any = summary.adaptations
    summary = replace(
        summary, adaptations=tuple(AdaptationSummary(**_with_tuples(one)) for one in adaptations)
    )
    if record.kind == OF_WORDS:
        spelling, language, weights = Spelling("phrases", words), None, PHRASE_WEIGHTS
        tying = Tying(np.append(1, _counts(arrays, "word_states", (len(words),), 1)), skips=True)
    else:
        spelling, language = _spelling(metadata), _language(words, arrays)
        weights = Weights(**metadata["weights"])
    if "htk" in metadata:
        from latens.speech import htk_storage

        spelling, tying = htk_storage.from_record(spelling, metadata["htk"], arrays)
    elif language is not None:
        tying = _tying(spelling, arrays)

    projection, n_features = None, front_end.n_features
    if "projection.weights" in arrays:
        n_features, length, channels = shape = arrays["projection.weights"].shape
        if channels > front_end.n_features or not length % 2:
            raise ValueError("the projection does not fit the front end")
        projection = Projection(
            _numbers(arrays, "projection.weights", shape),
            _numbers(arrays, "projection.offsets", shape[:1]),
        )
    moves = _numbers(arrays, "moves", (tying.n_states, len(MOVES)), _TINY)
    _require_shares(moves.sum(axis=1))
    emissions, adapted = (
        _mixtures(arrays, prefix, tying.n_states, n_features)
        if f"{prefix}means" in arrays
        else None
        for prefix in ("", "adapted.")
    )
    if emissions is None:
        raise ValueError("it has no means")
    models = AcousticModel(tying, moves, emissions, projection, adapted)
    if "segments" in metadata:
        models = replace(models, rescorer=_rescorer(metadata["segments"], arrays, tying, front_end))
    if any(name.startswith("mixar.") for name in arrays):
        models = replace(models, mixar=_mixar(arrays, tying.n_states, front_end))
    return Parts(spelling, front_end, models, summary, language, weights)


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(one) if isinstance(one, list) else one for name, one in record.items()}


def _named(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _of_mixtures(mixtures: Mixtures, prefix: str) -> Arrays:
    assert isinstance(mixtures.gaussians, DiagonalGaussians)
    means, variances = mixtures.gaussians.means, mixtures.gaussians.variances
    arrays = {"weights": mixtures.weights, "means": means, "variances": variances}
    return _named(prefix, arrays | {"state_components": np.diff(mixtures.offsets)})


def _mixtures(arrays: Arrays, prefix: str, n_states: int, n_features: int) -> Mixtures:
    components = _counts(arrays, f"{prefix}state_components", (n_states,), 1)
    shape, offsets = (sum(components.tolist()), n_features), offsets_of(components)
    weights = _numbers(arrays, f"{prefix}weights", shape[:1], 0)
    means, variances = (
        _numbers(arrays, f"{prefix}means", shape),
        _numbers(arrays, f"{prefix}variances", shape, _TINY),
    )
    _require_shares(np.add.reduceat(weights, offsets[:-1]))
    return Mixtures(DiagonalGaussians(means, variances), weights, offsets)


def _rescorer(
    facts: dict[str, Any], arrays: Arrays, tying: Tying, front_end: FeatureSettings
) -> "Rescorer":
    from latens.models.segments.model import Segments
    from latens.speech.rescoring import Rescorer

    carries = {"segment": True, "ldm": False}[facts["family"]]
    regimes = tying.n_states if carries else len(tying.sizes)
    (_, joint, source), starts = arrays["segments.matrix"].shape, 1 if carries else regimes
    if not 0 < (n := source - 1) < joint <= n + front_end.n_features:
        raise ValueError("the segments do not fit the front end")
    shapes = (regimes, joint, source), (regimes, joint, joint), (starts, n), (starts, n, n)
    matrix, noise, means, covariances = (
        _numbers(arrays, f"segments.{name}", shape)
        for name, shape in zip(_SEGMENTS, shapes, strict=True)
    )
    for covariance in (noise, covariances):
        np.linalg.cholesky(covariance)  # Its error is a ValueError.
    hmm_weight, weight = _numbers(
        {"weights": np.array(facts["weights"])}, "weights", (2,), 0
    ).tolist()
    return Rescorer(Segments(matrix, noise, means, covariances, carries), hmm_weight, weight)


def _mixar(arrays: Arrays, n_states: int, front_end: FeatureSettings) -> "MixARStates":
    from latens.models.mixar.model import MixARModel
    from latens.speech.mixar_states import MixARStates

    names = [field.name for field in fields(MixARModel)]
    models = tuple(
        MixARModel.from_arrays({name: arrays[f"mixar.{state}.{name}"] for name in names})
        for state in range(n_states)
    )
    if {(one.n_channels, one.memory) for one in models} != {
        (front_end.n_features, models[0].memory)
    }:
        raise ValueError("the MixAR models do not fit the front end")
    return MixARStates(models)


def _spelling(metadata: dict[str, Any]) -> Spelling:
    kind, entries = metadata["unit_kind"], metadata["lexicon"]
    if kind not in get_args(Units) or (kind == "phones") != (entries is not None):
        raise ValueError("its units are of no known kind")
    lexicon = entries and Lexicon({word: dict(own) for word, own in entries})
    return Spelling(kind, tuple(map(str, metadata["units"])), lexicon)


def _tying(spelling: Spelling, arrays: Arrays) -> Tying:
    sizes = _counts(arrays, "unit_states", (1 + len(spelling.units) + spelling.has_parts,), 1)
    if "tree.subjects" not in arrays:
        return Tying(sizes, skips=spelling.kind == "phrases")
    nodes = np.arange(len(arrays["tree.subjects"]))
    subjects, children = (
        _counts(arrays, "tree.subjects", nodes.shape, LEAF, 3),
        _counts(arrays, "tree.children", nodes.shape, 0, len(nodes)),
    )
    members = _counts(arrays, "tree.members", (len(nodes), max(len(sizes), N_MARKS)), 0, 2).astype(
        bool
    )
    is_leaf = subjects == LEAF
    is_sound = np.where(
        is_leaf, children < is_leaf.sum(), (nodes < children) & (children < len(nodes) - 1)
    )
    if not is_sound.all() or sum(sizes.tolist()) > len(nodes):
        raise ValueError("its trees are not trees")
    return Tying(sizes, Tree(subjects, members, children))


def _language(words: tuple[str, ...], arrays: Arrays) -> Language:
    if "grammar.labels" in arrays:
        arcs, log_final = (len(arrays["grammar.labels"]),), arrays["grammar.log_final"].ravel()
        sources, targets = (
            _counts(arrays, f"grammar.{name}", arcs, 0, len(log_final)) for name in _GRAMMAR[:2]
        )
        labels = _counts(arrays, "grammar.labels", arcs, 0, len(words))
        return WordNetwork(
            words,
            sources,
            targets,
            labels,
            _numbers(arrays, "grammar.log_weights", arcs),
            log_final,
        )
    levels: list[Level] = []
    while (prefix := f"{len(levels) + 1}-grams.") + "grams" in arrays:
        shape = len(arrays[f"{prefix}grams"]), len(levels) + 1
        grams = _counts(arrays, f"{prefix}grams", shape, 0, len(words)).astype(np.int32)
        levels.append(
            Level(
                grams, *(_numbers(arrays, prefix + name, shape[:1]) for name in Level._fields[1:])
            )
        )
    if not {START, END} <= {*words} or not np.array_equal(levels[0].grams[:, 0], range(len(words))):
        raise ValueError("its unigrams are not its words")
    return NGram(words, tuple(levels))


def _numbers(
    arrays: Arrays,
    name: str,
    shape: tuple[int, ...],
    lowest: float = -np.inf,
    limit: float = np.inf,
) -> NDArray[Any]:
    values = arrays[name]
    if values.shape != shape:
        raise ValueError(f"{name} has shape {values.shape}, not {shape}")
    if not (np.isfinite(values) & (values >= lowest) & (values < limit)).all():
        raise ValueError(f"{name} is out of range")
    return values.astype(np.float64, copy=False)


def _counts(
    arrays: Arrays, name: str, shape: tuple[int, ...], lowest: int, limit: int = 2**31
) -> NDArray[np.int64]:
    return _numbers(arrays, name, shape, lowest, limit).astype(np.int64)


def _require_shares(totals: NDArray[Any]) -> None:
    if not np.allclose(totals, 1, atol=1e-3):
        raise ValueError("a state's moves or weights do not add up to 1")
