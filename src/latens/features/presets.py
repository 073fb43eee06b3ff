"""Front ends that follow the audio they are meant for.

Both presets treat a short sound as speech played fast: the frames shrink, and the corner of the
mel scale rises, by the same factor. So nothing in them depends on the speech band.
"""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Literal, TypeVar, get_args

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.features.kind import FeatureKind
from latens.features.settings import (
    MAX_COEFFICIENTS,
    SPEECH_FRAME_RANGE,
    FeatureSettings,
    check_sample_rate,
)
from latens.features.survey import occupied_band, typical_duration

Item = TypeVar("Item")
Preset = Literal["htk", "robust"]

DEFAULT_KIND = "MFCC_0_D_A"

_SURVEY_SIZE = 96

_ROBUST = {
    "preemphasis": 0.0,
    "power_spectrum": True,
    "remove_dc": True,
    "lifter": 0,
    "normalisation": "recording",
    "delta_window": 4,
}

# Sounds shorter than these, in seconds, get shorter frames. HTK's suit any spoken word.
_SHORTEST_AT_SPEECH_PACE = {"htk": 0.04, "robust": 0.12}
_FRAMES_IN_A_SHORT_SOUND = 16
_MOST_FRAMES = 4000  # in the median recording
_FEWEST_FRAME_SAMPLES = 32

# Below this many cycles in a frame there is only hum and rumble.
_FEWEST_CYCLES = 2.5

# The distance between filters in ln(1 + f / corner): that of 23 filters over 4 kHz.
_FILTER_SPACING = 0.074

# Fine spectral detail tells voices apart more than words, but may be all that tells calls apart.
_CEPSTRA_PER_FILTER = 0.4
_CEPSTRA_PER_FILTER_IF_NOT_SPEECH = 0.75


def choose_settings(
    waveforms: Sequence[Floats], sample_rate: int, preset: Preset, /, **given: Any
) -> FeatureSettings:
    """Settings that suit some waveforms.

    Parameters
    ----------
    waveforms : sequence of (samples,)
    sample_rate : int
        Their rate in Hz.
    preset : {"htk", "robust"}
        "htk" gives HTK's usual features for speech. "robust" is the recognizer's front end: it
        ignores the level, masks faint noise, and fits its filters to the frequencies in use.
    **given
        Fields of `FeatureSettings` that are not to be chosen. None counts as not given.
    """
    _check_names(preset, given)
    check_sample_rate(sample_rate)
    waveforms = survey_sample(waveforms)

    # Each step adds what it chooses underneath what is settled already.
    chosen = {name: value for name, value in given.items() if value is not None}
    chosen["sample_rate"] = int(sample_rate)
    length = _frame_length(waveforms, sample_rate, preset)
    chosen = {"kind": DEFAULT_KIND, "frame_length": length, **chosen}
    kind = FeatureKind.parse(chosen["kind"])
    chosen = _pace(chosen["frame_length"], sample_rate, kind) | chosen
    if not kind.has_filters and chosen.keys() & {"low_frequency", "high_frequency"}:
        raise InputError(f"{kind} has no band to set. Lower the sample rate instead.")
    if preset == "robust":
        chosen = _ROBUST | chosen
        if kind.has_filters:
            chosen = _band(waveforms, chosen) | chosen
    chosen = _sizes(chosen, preset) | chosen
    chosen["kind"] = str(kind)
    return FeatureSettings(**chosen)


def survey_sample(items: Sequence[Item]) -> Sequence[Item]:
    """Enough evenly spaced items to choose the settings by."""
    return items[:: len(items) // (_SURVEY_SIZE + 1) + 1]


def _check_names(preset: str, given: dict[str, Any]) -> None:
    if preset not in get_args(Preset):
        raise InputError(f"The preset is {preset!r}. Give 'htk' or 'robust'.")
    known = [field.name for field in fields(FeatureSettings)]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{unknown[0]!r} is not a front-end setting. They are {', '.join(known)}.")


def _draft(chosen: dict[str, Any]) -> FeatureSettings:
    """The settings so far, checked, with filters enough for whatever else was given."""
    draft: dict[str, Any] = chosen | {"n_filters": MAX_COEFFICIENTS}
    return FeatureSettings(**draft)


def _frame_length(waveforms: Sequence[Floats], rate: int, preset: Preset) -> float:
    length = FeatureSettings.frame_length
    duration = typical_duration(waveforms, rate)
    if duration < _SHORTEST_AT_SPEECH_PACE[preset]:
        recording = sorted(map(len, waveforms))[len(waveforms) // 2] / rate
        shift = max(duration / _FRAMES_IN_A_SHORT_SOUND, recording / _MOST_FRAMES)
        length = min(length, float(f"{length * shift / FeatureSettings.frame_shift:.2g}"))
    return max(length, _FEWEST_FRAME_SAMPLES / rate)


def _pace(frame_length: float, rate: int, kind: FeatureKind) -> dict[str, float]:
    """The settings that scale with the frame length."""
    stretch = frame_length / FeatureSettings.frame_length
    # Speech in somewhat other frames is still speech, unless the rate is too low to hold any.
    too_low = rate * FeatureSettings.frame_length < _FEWEST_FRAME_SAMPLES
    corner = FeatureSettings.mel_corner
    if stretch > 0 and (too_low or frame_length < SPEECH_FRAME_RANGE[0]):
        corner /= stretch
    times = "frame_shift", *("embedding_delay", "theiler_window") * bool(kind.invariants)
    paced = {name: getattr(FeatureSettings, name) * stretch for name in times}
    return paced | {"mel_corner": corner}


def _band(waveforms: Sequence[Floats], chosen: dict[str, Any]) -> dict[str, float]:
    """The occupied band, unless it lies beyond an edge that was given."""
    draft = _draft(chosen)
    rate = draft.sample_rate
    low, high = occupied_band(waveforms, rate, draft.frame_samples, draft.dynamic_range)
    low = min(max(low, _FEWEST_CYCLES / draft.frame_length), high / 2)
    fits = chosen.get("low_frequency", low) < chosen.get("high_frequency", high)
    return {"low_frequency": low, "high_frequency": high} if fits else {}


def _sizes(chosen: dict[str, Any], preset: Preset) -> dict[str, int]:
    """The numbers of filters and cepstra, and for PLP the order."""
    draft = _draft(chosen)
    low, high = draft.band
    wanted, share = FeatureSettings.n_filters, 0.0
    if preset == "robust":
        width = math.log((high + draft.mel_corner) / (low + draft.mel_corner))
        wanted = max(wanted, round(width / _FILTER_SPACING) - 1)
        share = _CEPSTRA_PER_FILTER if draft.suits_speech else _CEPSTRA_PER_FILTER_IF_NOT_SPEECH
    bins = (high - low) * draft.fft_size / draft.sample_rate
    filters = chosen.get("n_filters", max(4, min(wanted, int(bins / 2))))
    cepstra = max(min(FeatureSettings.n_cepstra, filters - 1), round(share * filters))
    sizes = {"n_filters": filters, "n_cepstra": cepstra}
    return sizes | {"lpc_order": cepstra} if draft.parsed_kind.base == "PLP" else sizes
