"""A recognizer as HTK's files."""

import math
import re
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.errors import FileError, InputError
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.htk.config import beyond_htk, config_text
from latens.formats.htk.model_set import Model, ModelSet, State, mmf_text
from latens.formats.htk.names import Dictionary, dictionary_text, model_list_text
from latens.formats.output import atomic_write, check_writable
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.tied_units import TiedUnits
from latens.models.tying import SILENCE, Contexts
from latens.speech.forcing import LOG_PAUSE
from latens.speech.htk_spelling import HtkSpelling

if TYPE_CHECKING:
    from latens.speech.recognizer import Recognizer

_SILENCE, _SHORT_PAUSE = "sil", "sp"
_ENDS = "SENT-START", "SENT-END"


class Exported(NamedTuple):
    """The `files` that were written, and `notes` on how HTK's results will differ."""

    files: list[Path]
    notes: list[str]


def export_htk(recognizer: "Recognizer", folder: str | PathLike[str]) -> Exported:
    """Write `models.mmf`, `hmmlist`, `dict` and `config`. No other content is replaced."""
    models = recognizer.models
    if models.rescorer is not None or models.mixar is not None:
        raise InputError("HTK has no segment models, ldms or mixars. Export an hmm or a gmm.")
    gaussians = models.emissions.gaussians
    assert isinstance(gaussians, DiagonalGaussians)
    front_end, notes = _front_end(recognizer, gaussians.means.shape[1])
    arrays = models.emissions.weights, gaussians.means, gaussians.variances
    states = [State(*(one[a:b] for one in arrays)) for a, b in pairwise(models.emissions.offsets)]
    found = ModelSet(front_end.kind.upper(), front_end.n_features, states)
    describe = _as_imported if isinstance(models.tying, TiedUnits) else _as_trained
    logical, dictionary = describe(recognizer, found)
    if models.tying.tree is not None:
        notes.append(
            "The states depend on the neighbouring words, which this dictionary cannot say. Each "
            "word is spelt as it is between pauses, so expect more errors in running speech."
        )
    if recognizer.language is not None:
        notes.append(
            "The language is not exported. Make a network for HVite with HParse or HBuild."
        )

    texts = {
        Path(folder, "models.mmf"): mmf_text(found),
        Path(folder, "hmmlist"): model_list_text(logical),
        Path(folder, "dict"): dictionary_text(dictionary),
        Path(folder, "config"): config_text(front_end) + _expansion(recognizer),
    }
    for path, text in texts.items():
        check_writable(path)
        if path.is_file() and path.read_bytes() != text.encode():
            raise FileError(path, "holds something else, and is left alone. Choose another folder.")
    for path, text in texts.items():
        atomic_write(path, text.encode())
    return Exported(list(texts), notes)


def exported_kind(recognizer: "Recognizer") -> str:
    """What HTK is to call the frames that the model's Gaussians describe."""
    return "USER" if _beyond_htk(recognizer) else recognizer.front_end.kind.upper()


def _beyond_htk(recognizer: "Recognizer") -> list[str]:
    learned = ["a learned projection"] * (recognizer.models.projection is not None)
    return beyond_htk(recognizer.front_end) + learned


def _front_end(recognizer: "Recognizer", width: int) -> tuple[FeatureSettings, list[str]]:
    settings = recognizer.front_end
    if not (extras := _beyond_htk(recognizer)):
        return settings, []
    note = (
        f"HCopy cannot make this model's features, which have {' and '.join(extras)}. So the "
        "models take the kind USER: give HTK the files of "
        "`latens features AUDIO --model MODEL --format htk -o DIR`."
    )
    return Precomputed(frame_shift=settings.shift_samples / settings.sample_rate, width=width), [
        note
    ]


def _expansion(recognizer: "Recognizer") -> str:
    spelling = recognizer.spelling
    in_context = isinstance(spelling, HtkSpelling) and spelling.contexts[1]
    return "FORCECXTEXP = T\nALLOWXWRDEXP = F\n" if in_context else ""


def _as_imported(recognizer: "Recognizer", found: ModelSet) -> tuple[dict[str, str], Dictionary]:
    """Fill `found`, and give the list of models and the dictionary."""
    spelling, tying = recognizer.spelling, recognizer.models.tying
    assert isinstance(tying, TiedUnits)
    found.matrices = tying.matrices()
    found.variance_floor = tying.variance_floor if tying.variance_floor.any() else None
    chains = np.split(tying.slot_states, tying.offsets[1:-1])
    pause, *units = (
        Model(tuple(own.tolist()), matrix)
        for own, matrix in zip(chains, tying.matrix_of.tolist(), strict=True)
    )
    if isinstance(spelling, HtkSpelling):
        assert spelling.lexicon is not None
        found.models = dict(zip(spelling.units, units, strict=True))
        same = (name for name, unit in spelling.logical.items() if found.models[unit] == pause)
        return spelling.logical, Dictionary(spelling.lexicon.entries, _ends(next(same, None)))
    silence = _add(found, _SILENCE, pause) if pause.states else None
    pairs = zip(spelling.units, units, strict=True)
    words = {word: {_add(found, word, unit): 1.0} for word, unit in pairs}
    return {name: name for name in found.models}, Dictionary(words, _ends(silence))


def _as_trained(recognizer: "Recognizer", found: ModelSet) -> tuple[dict[str, str], Dictionary]:
    """The same for a model of our own. Each distinct chain of states becomes a model."""
    spelling, models, tying = recognizer.spelling, recognizer.models, recognizer.models.tying
    names: dict[tuple[int, ...], str] = {}

    def model(
        name: str, unit: int, left: int = SILENCE, right: int = SILENCE, mark: int = 3
    ) -> str:
        slots = np.arange(*tying.offsets[unit : unit + 2])
        states = tying.states(
            Contexts(slots, *(np.full_like(slots, x) for x in (left, right, mark)))
        )
        if (chain := tuple(states.tolist())) not in names:
            found.matrices.append(_matrix(models.moves, states, skips=tying.skips))
            names[chain] = _add(found, name, Model(chain, len(found.matrices) - 1))
        return names[chain]

    silence, ending = model(_SILENCE, SILENCE), []
    if spelling.kind != "phrases":
        skippable = found.matrices[0].copy()
        skippable[0, [1, -1]] = math.exp(LOG_PAUSE), 1 - math.exp(LOG_PAUSE)
        found.matrices.append(skippable)
        ending.append(_add(found, _SHORT_PAUSE, found.models[silence]._replace(matrix=1)))
    dictionary = Dictionary({}, _ends(silence))
    for word in recognizer.words:
        own = dictionary.words[word] = {}
        for (parts, share), (sounds, _) in zip(
            spelling.ways(word), spelling.variants(word), strict=True
        ):
            around = [SILENCE, *(unit for unit, _ in sounds), SILENCE]
            spelt = [
                model(part, unit, around[place], around[place + 2], mark)
                for place, (part, (unit, mark)) in enumerate(zip(parts, sounds, strict=True))
            ]
            own.setdefault(" ".join(spelt + ending), share)
    return {name: name for name in found.models}, dictionary


def _ends(silence: str | None) -> dict[str, dict[str, float]]:
    return {word: {silence: 1.0} for word in _ENDS} if silence else {}


def _add(found: ModelSet, name: str, model: Model) -> str:
    """Under a new name that HTK takes for neither a number nor a phone in context."""
    stem = name = re.sub(r"^(?=\d)|\W", "_", name)
    count = 1
    while name in found.models or (name.lower() in (_SILENCE, "silence") and found.models):
        name = f"{stem}_{(count := count + 1)}"
    found.models[name] = model
    return name


def _matrix(moves: Floats, states: Ints, *, skips: bool) -> Floats:
    """HTK needs rows that add up to 1, so the share of a move that cannot be made is spread."""
    size = len(states)
    matrix, rows = np.zeros((size + 2, size + 2)), np.arange(1, size + 1)
    matrix[0, 1] = 1
    matrix[rows, rows], matrix[rows, rows + 1] = moves[states, :2].T
    if skips:
        matrix[rows[:-2], rows[2:]] = moves[states[:-2], 2]
    matrix[rows] /= matrix[rows].sum(axis=1, keepdims=True)
    return matrix
