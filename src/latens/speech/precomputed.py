"""Features that were made elsewhere, heard as if they came from audio."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError
from latens.core.ragged import Ragged
from latens.features.deltas import with_derivatives
from latens.features.endpoints import find_sounds
from latens.features.precomputed import UNKNOWN_KIND, Precomputed, activity
from latens.features.presets import DEFAULT_KIND, survey_sample
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.formats.frames import Frames, Stored, read_frames, why_unusable
from latens.speech.listening import NO_AUDIO, Heard
from latens.speech.recordings import Survey, require_all
from latens.speech.takes import too_long

# What recipes ask for by themselves, and so does not show that a user wants audio analysed.
_UNASKED = {"kind": DEFAULT_KIND, "normalisation": "sliding", "frame_length": 0.025}
# In nepers. The order of the frames' activity is spread over a range of power like that of speech.
_LEVEL_RANGE = 7.0
_OVERSHOOT_SECONDS = 0.1


def survey_features(utterances: Sequence[Utterance], given: dict[str, Any]) -> Survey:
    """The front end that most of a sample of the files agree on."""
    shift = given.get("frame_shift")
    asked = [name for name, value in given.items() if value not in (None, _UNASKED.get(name))]
    if asked := [name for name in asked if name != "frame_shift"]:
        raise InputError(
            f"The setting {asked[0]} is for analysing audio, and the corpus holds precomputed "
            "features. Leave it out: only the frame shift can be given."
        )
    usual = Precomputed(width=1, frame_shift=0.01 if shift is None else shift).frame_shift
    found: list[tuple[Precomputed, int]] = []
    problems: list[FileError] = []
    for one in survey_sample([one for one in utterances if one.is_precomputed]):
        try:
            frames = _read(one, usual)
        except FileError as problem:
            problems.append(problem)
            continue
        kind, (length, width) = frames.kind or UNKNOWN_KIND, frames.values.shape
        found.append(
            (Precomputed(kind, frame_shift=shift or frames.shift or usual, width=width), length)
        )
    if not found:
        require_all(problems)
    forms, lengths = zip(*found, strict=True)
    return Survey(max(forms, key=forms.count), sum(lengths) * len(utterances) // len(found), False)


def hear_features(
    utterance: Utterance, settings: FeatureSettings, *, as_word: bool = False
) -> Heard:
    """Read the frames of an utterance, or raise `FileError` if they do not suit the settings."""
    if not utterance.is_precomputed:
        assert isinstance(settings, Precomputed)
        raise FileError(utterance.name, settings.refusal_of_audio)
    shift = settings.shift_samples / settings.sample_rate
    frames = _converted(_read(utterance, shift), settings)
    is_long = as_word and too_long(len(frames.values) * shift, settings)
    if complaint := _mismatch(frames, settings) or is_long:
        raise FileError(utterance.name, complaint)
    return _heard(frames.values, settings)


def hear_array(array: Any, settings: Precomputed) -> Heard:
    """The same for (time, features) frames in memory."""
    values = np.asarray(array)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiu":
        raise InputError(f"The model takes {settings}. Give a (time, {settings.width}) array.")
    if complaint := why_unusable(values) or _mismatch(Frames(values), settings):
        raise InputError(f"The array {complaint}")
    return _heard(np.ascontiguousarray(values, np.float32), settings)


def guess_sounds(heard: Sequence[Heard], settings: FeatureSettings) -> list[slice]:
    """A first guess at which frames of each recording are its word."""
    return find_sounds(Ragged.of([activity(one.frames, settings)[:, None] for one in heard]))


def _read(utterance: Utterance, shift: float) -> Frames:
    """Its stretch, which is in seconds. `shift` counts if the file has none of its own."""
    frames = read_frames(utterance.path, utterance.stored or Stored())
    shift, length = frames.shift or shift, len(frames.values)
    start, end = utterance.start or 0, length * shift if utterance.end is None else utterance.end
    is_inside = 0 <= start < end <= length * shift + _OVERSHOOT_SECONDS + shift
    if not is_inside or not len(values := frames.values[round(start / shift) : round(end / shift)]):
        raise FileError(
            utterance.name,
            f"holds no frames, or lies outside features that last {length * shift:.2f} s. "
            "Correct the times or the frame shift.",
        )
    return frames._replace(values=values if len(values) == length else values.copy())


def _converted(frames: Frames, settings: FeatureSettings) -> Frames:
    """As HTK does on loading, give a file of statics the _Z, _D and _A that the model has."""
    has, wanted = ({*(kind or "").split("_")} for kind in (frames.kind, settings.kind))
    if not has < wanted or "D" in has or wanted - has - {*"ZDA"}:
        return frames
    values = frames.values.copy()
    if "Z" in wanted - has:
        cepstra = values[:, : values.shape[1] - ("E" in has)]
        cepstra -= cepstra.mean(axis=0)
    windows = [settings.delta_window, settings.acceleration_window][: len(wanted & {*"DA"})]
    values = with_derivatives(Ragged.of([values]), windows).values
    return Frames(values, settings.kind, frames.shift)


def _mismatch(frames: Frames, settings: FeatureSettings) -> str | None:
    kind, width = frames.kind or UNKNOWN_KIND, frames.values.shape[1]
    is_named = UNKNOWN_KIND not in (kind, settings.kind)
    if not isinstance(settings, Precomputed):
        from latens.formats.htk.config import beyond_htk

        if not is_named or beyond_htk(settings):
            return "holds precomputed features, and the model makes its own. Give the audio."
    shift = settings.shift_samples / settings.sample_rate
    if width != settings.n_features:
        fault = f"has {width} features in a frame"
    elif is_named and {*kind.split("_")} != {*settings.kind.upper().split("_")}:
        fault = f"is of the kind {kind}"
    elif frames.shift and not math.isclose(frames.shift, shift, rel_tol=0.01):
        fault = f"has a frame every {1000 * frames.shift:g} ms"
    else:
        return None
    return f"{fault}, and the model takes {settings}. Make all the features in the same way."


def _heard(values: Floats, settings: FeatureSettings) -> Heard:
    ranks = activity(values, settings).argsort(kind="stable").argsort()
    levels = (_LEVEL_RANGE * ranks / len(ranks)).astype(np.float32)
    seconds = len(values) * settings.shift_samples / settings.sample_rate
    is_silent = len(values) > 1 and not (values != values[0]).any()
    return Heard(values, levels, seconds, NO_AUDIO, is_silent)
