"""HTK's models as a recognizer."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from latens.core.errors import FileError, InputError
from latens.core.ragged import offsets_of
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.htk.config import Config, read_config
from latens.formats.htk.mmf import read_mmf
from latens.formats.htk.model_set import ModelSet
from latens.formats.htk.names import Dictionary, read_dictionary, read_model_list
from latens.formats.htk.parameters import TICKS
from latens.language.lexicon import Lexicon, Pronunciations
from latens.language.network import WordNetwork
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.tied_units import CrossWord, TiedUnits
from latens.search.graph import MOVES
from latens.speech.acoustic import AcousticModel
from latens.speech.htk_spelling import MAX_SKIPPABLE, HtkSpelling
from latens.speech.labels import some_of
from latens.speech.languages import PHRASE_WEIGHTS, Weights
from latens.speech.recognizer import Recognizer
from latens.speech.results import TrainingSummary
from latens.speech.spelling import Spelling

_File = str | PathLike[str]

_SILENCES, _SHORT_PAUSE = ("sil", "silence"), "sp"
_OF_AUDIO = {"SOURCERATE", "WINDOWSIZE", "NUMCHANS", "NUMCEPS", "PREEMCOEF", "USEHAMMING"}


def import_htk(
    mmf: _File | Iterable[_File],
    *,
    config: _File | None = None,
    hmm_list: _File | None = None,
    dictionary: _File | None = None,
    sample_rate: int | None = None,
    frame_shift: float | None = None,
) -> Recognizer:
    """A recognizer with HTK's own states and transitions.

    If each word is one model, it tells single words apart. Otherwise it takes any of the words in
    any order, until `with_language` gives it a grammar or a language model.

    Parameters
    ----------
    mmf : path, or several
        Master macro files, text or binary.
    config : path, optional
        HCopy's. With it the recognizer takes audio too, and without it only parameter files.
    hmm_list : path, optional
        Needed if models have logical names.
    dictionary : path, optional
        Without one, each model is a word.
    sample_rate : int, optional
        Of the audio that the models were trained on, if the `config` has no SOURCERATE.
    frame_shift : float, optional
        In seconds, if there is no `config`. By default 0.01.
    """
    found = read_mmf(mmf)
    front_end = _front_end(found, config, sample_rate, frame_shift)
    logical = {name: name for name in found.models}
    if hmm_list is not None:
        logical = read_model_list(Path(hmm_list), found.models)
    skips = {name: found.matrices[one.matrix][0, -1].item() for name, one in found.models.items()}
    skips = {name: skips[name] for name in sorted({*logical.values()}) if skips[name]}
    listed = _each_a_word(logical) if dictionary is None else read_dictionary(Path(dictionary))
    silence = _silence(listed, logical, skips)
    words = {
        word: own
        for word, own in sorted(listed.words.items())
        if not all(logical.get(way) in (silence or "", *skips) for way in own)
    }
    if not words:
        raise InputError("The models are all silence. Give a dictionary or a list with words.")
    summary = TrainingSummary((), 0.0, 0, 0)
    if all(len(own) == 1 and next(iter(own)) in logical for own in words.values()):
        units = [logical[next(iter(own))] for own in words.values()]
        models = _models(found, silence, units, pauses_between=True)
        phrases = Spelling("phrases", tuple(words))
        return Recognizer(phrases, front_end, models, summary, None, PHRASE_WEIGHTS)

    units = sorted({*logical.values()})
    spelling = HtkSpelling("phones", tuple(units), Lexicon(words), logical=logical, skips=skips)
    lefts, _, rights = spelling.contexts
    quiet = (name for name, unit in logical.items() if unit == silence and name in lefts & rights)
    spelling = replace(spelling, silence=next(quiet, None))
    _check_spelling(spelling, words, dictionary or "")
    ends = {logical.get(spelling.in_context(way)[-1], "") for own in words.values() for way in own}
    models = _models(
        found,
        silence,
        units,
        pauses_between=not ends & {silence, *skips},
        cross_word=spelling.cross_word,
    )
    even = np.full(len(words), -np.log(len(words)))
    loop = WordNetwork.loop(list(words), np.arange(len(words)), even)
    return Recognizer(spelling, front_end, models, summary, loop, Weights())


def _front_end(
    found: ModelSet, path: _File | None, sample_rate: int | None, shift: float | None
) -> FeatureSettings:
    if not path:
        if sample_rate is not None:
            raise InputError("A sample rate needs --config, which says how audio is analysed.")
        return Precomputed(
            found.kind, frame_shift=0.01 if shift is None else shift, width=found.width
        )
    if shift is not None:
        raise InputError("The configuration has the frame shift. Leave out one of the two.")
    config = Config(Path(path))
    # Deltas and means are often left to the configuration of training.
    made, wanted = ({*kind.split("_")} for kind in (config.kind or found.kind, found.kind))
    if not made <= wanted or wanted - made - {*"DAZ"}:
        raise FileError(
            path, f"makes {config.kind}, and the models take {found.kind}. Give theirs."
        )
    if sample_rate is None and not _OF_AUDIO & config.texts.keys():
        return Precomputed(
            found.kind, frame_shift=config.get("TARGETRATE", 1e5) / TICKS, width=found.width,
            delta_window=config.get("DELTAWINDOW", 2),
            acceleration_window=config.get("ACCWINDOW", 2),
        )  # fmt: skip
    settings = replace(read_config(path, sample_rate), kind=found.kind)
    if settings.n_features != found.width:
        cause = f"makes {settings.n_features} features, and the models take {found.width}"
        raise FileError(path, f"{cause}. Give the configuration that they were trained with.")
    return settings


def _each_a_word(logical: dict[str, str]) -> Dictionary:
    if any("+" in name and "-" in name for name in logical):
        raise InputError("The models are triphones. Give their --dictionary and --hmm-list.")
    return Dictionary({name: {name: 1.0} for name in logical if name != _SHORT_PAUSE}, {})


def _silence(listed: Dictionary, logical: dict[str, str], skips: dict[str, float]) -> str | None:
    """The model that is named so, or else that of the first word with no output."""
    names = [name for name in logical if name.lower() in _SILENCES]
    names += [way for own in listed.silent.values() for way in own if way in logical]
    return next((logical[name] for name in names if logical[name] not in skips), None)


def _check_spelling(spelling: HtkSpelling, words: dict[str, Pronunciations], path: _File) -> None:
    names = {name for own in words.values() for way in own for name in spelling.in_context(way)}
    if missing := sorted(spelling.unlisted(names)):
        raise FileError(
            path,
            f"needs models that are not listed: {some_of(missing)}. Give --hmm-list, with their "
            "logical names.",
        )
    if unsaid := [word for word in words if not spelling.ways(word)]:
        cause = f"has over {MAX_SKIPPABLE} models that can be skipped in {some_of(unsaid)}"
        raise FileError(path, f"{cause}. Take some out.")


def _models(
    found: ModelSet,
    silence: str | None,
    names: list[str],
    *,
    pauses_between: bool,
    cross_word: CrossWord | None = None,
) -> AcousticModel:
    """States and matrices are numbered as they are first used, so those of silence come first."""
    matrices, units = [*found.matrices, np.eye(2, k=1)], [found.models[name] for name in names]
    states_of, matrix_of = zip(found.models[silence] if silence else ((), -1), *units, strict=True)
    used = {old: new for new, old in enumerate(dict.fromkeys(s for own in states_of for s in own))}
    kept = {old: new for new, old in enumerate(dict.fromkeys(matrix_of))}
    floor = found.variance_floor
    tying = TiedUnits(
        np.array([*map(len, states_of)]),
        slot_states=np.array([used[state] for own in states_of for state in own]),
        matrix_of=np.array([kept[old] for old in matrix_of]),
        transitions=np.concatenate([matrices[old].ravel() for old in kept]),
        pauses_between=pauses_between,
        variance_floor=np.zeros(found.width) if floor is None else floor.clip(0),
        cross_word=cross_word,
    )
    is_stuck = (tying.fewest_frames == 0) & (tying.sizes > 0)
    if stuck := [str(name) for name, one in zip([silence, *names], is_stuck, strict=True) if one]:
        raise InputError(f"No path leads through {some_of(stuck)}. Correct the transitions.")
    weights, means, variances = zip(*(found.states[old] for old in used), strict=True)
    shares = [own if abs(own.sum() - 1) < 1e-4 else own / own.sum() for own in weights]
    emissions = Mixtures(
        DiagonalGaussians(np.concatenate(means), np.concatenate(variances)),
        np.concatenate(shares),
        offsets_of([*map(len, weights)]),
    )
    return AcousticModel(tying, np.full((len(used), len(MOVES)), 1 / len(MOVES)), emissions)
