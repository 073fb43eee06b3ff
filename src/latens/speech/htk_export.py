"""A recognizer as HTK's files."""

import math
import re
from collections.abc import Container
from itertools import pairwise, product
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.errors import FileError, InputError
from latens.core.ragged import rows_of
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.htk.config import beyond_htk, config_text
from latens.formats.htk.model_set import Model, ModelSet, State, mmf_text
from latens.formats.htk.names import Dictionary, dictionary_text, model_list_text
from latens.formats.output import atomic_write, check_writable
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.tied_units import TiedUnits
from latens.models.tying import DIGIT, FIRST, LAST, SILENCE, Contexts
from latens.search.network import Sound
from latens.speech.forcing import LOG_PAUSE
from latens.speech.htk_spelling import HtkSpelling

if TYPE_CHECKING:
    from latens.speech.recognizer import Recognizer

_SILENCE, _PAUSE = "sil", (SILENCE, FIRST | LAST)
_PLACES = {0: "_I", FIRST: "_B", LAST: "_E", FIRST | LAST: "_S"}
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
    """The settings that tell HVite how to find the contexts."""
    spelling, is_across = recognizer.spelling, recognizer.models.tying.tree is not None
    if isinstance(spelling, HtkSpelling) and spelling.contexts[1]:
        is_across = spelling.cross_word is not None
    elif not is_across:
        return ""
    return f"FORCECXTEXP = T\nALLOWXWRDEXP = {'T' if is_across else 'F'}\n"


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
    """The same for a model of our own. A unit in each place in a word is a phone of its own."""
    spelling, models, tying = recognizer.spelling, recognizer.models, recognizer.models.tying
    symbols, words = {_PAUSE: _SILENCE}, {}
    taken, spelt = {_SILENCE}, set()
    for word in recognizer.words:
        own: dict[str, float] = {}
        for (parts, share), (sounds, _) in zip(
            spelling.ways(word), spelling.variants(word), strict=True
        ):
            sounds = tuple((unit, mark if tying.tree else _PAUSE[1]) for unit, mark in sounds)
            for part, sound in zip(parts, sounds, strict=True):
                if sound not in symbols:
                    symbols[sound] = _new_name(
                        part + _PLACES[sound[1] % DIGIT] * bool(tying.tree), taken
                    )
                    taken.add(symbols[sound])
            spelt.add(sounds)
            own.setdefault(way := " ".join(map(symbols.__getitem__, sounds)), share)
            if spelling.kind != "phrases":
                own.setdefault(f"{way} {_SILENCE}", share * math.exp(LOG_PAUSE))
        words[word] = own

    triples = _triphones(spelt) if tying.tree else [(_PAUSE, one, _PAUSE) for one in symbols][1:]
    triples.insert(0, (_PAUSE, _PAUSE, _PAUSE))
    lefts, _, units, marks, rights, _ = np.reshape(triples, (-1, 6)).T
    slots, offsets = rows_of(tying.offsets, units)
    around = (np.repeat(one, np.diff(offsets)) for one in (lefts, rights, marks))
    chains = np.split(tying.states(Contexts(slots, *around)), offsets[1:-1])
    logical: dict[str, str] = {}
    physical: dict[tuple[int, ...], str] = {}
    for triple, states in zip(triples, chains, strict=True):
        left, name, right = map(symbols.__getitem__, triple)
        name = f"{left}-{name}+{right}" if tying.tree and name != _SILENCE else name
        if (chain := tuple(states.tolist())) not in physical:
            found.matrices.append(_matrix(models.moves, states, skips=tying.skips))
            found.models[name], physical[chain] = Model(chain, len(found.matrices) - 1), name
        logical[name] = physical[chain]
    return logical, Dictionary(words, _ends(_SILENCE))


def _triphones(words: set[tuple[Sound, ...]]) -> list[tuple[Sound, Sound, Sound]]:
    """Every one that can occur when any word may follow any other."""
    firsts, lasts = ({_PAUSE, *(own[end] for own in words)} for end in (0, -1))
    inside = {t for own in words for t in zip((None, *own), own, (*own[1:], None), strict=False)}
    return sorted(
        {
            (before, sound, after)
            for left, sound, right in inside
            for before, after in product([left] if left else lasts, [right] if right else firsts)
        }
    )


def _ends(silence: str | None) -> dict[str, dict[str, float]]:
    return {word: {silence: 1.0} for word in _ENDS} if silence else {}


def _add(found: ModelSet, name: str, model: Model) -> str:
    name = name if name == _SILENCE and not found.models else _new_name(name, found.models)
    found.models[name] = model
    return name


def _new_name(name: str, taken: Container[str]) -> str:
    """One that HTK takes for neither a number, a pause nor a phone in context."""
    stem = name = re.sub(r"^(?=\d)|\W", "_", name)
    count = 1
    while name in taken or name.lower() in (_SILENCE, "silence", "sp"):
        name = f"{stem}_{(count := count + 1)}"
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
