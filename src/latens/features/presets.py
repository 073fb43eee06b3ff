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
from latens.features.settings import MAX_COEFFICIENTS, FeatureSettings, check_sample_rate
from latens.features.survey import occupied_band, typical_duration

Preset = Literal["htk", "robust"]

DEFAULT_KIND = "MFCC_0_D_A"

Item = TypeVar("Item")

_SURVEY_SIZE = 96

# Sounds shorter than these, in seconds, get shorter frames. HTK's suit any spoken word.
_SHORTEST_AT_SPEECH_PACE = {"htk": 0.04, "robust": 0.12}
_FRAMES_IN_A_SHORT_SOUND = 16

_FEWEST_FRAME_SAMPLES = 32
_MOST_FRAMES = 4000  # in the median recording
_SHIFTS_PER_FRAME = FeatureSettings.frame_length / FeatureSettings.frame_shift

# The distance between filters in ln(1 + f / corner): HTK's 23 over 8 kHz, and over 4 kHz.
_FILTER_SPACING = {"htk": 0.105, "robust": 0.074}
_CEPSTRA_PER_FILTER = 0.4

_ROBUST = {
    "preemphasis": 0.0,
    "power_spectrum": True,
    "remove_dc": True,
    "lifter": 0,
    "normalisation": "recording",
    "delta_window": 4,
}
# Below this many cycles in a frame there is only hum and rumble.
_FEWEST_CYCLES = 2.5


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
        "htk" gives HTK's features for speech at up to 16 kHz. "robust" is the recognizer's front
        end: it ignores the level, masks faint noise and leaves out empty frequencies.
    **given
        Fields of `FeatureSettings` that are not to be chosen. None counts as not given.
    """
    _check_names(preset, given)
    check_sample_rate(sample_rate)
    chosen: dict[str, Any] = {"kind": DEFAULT_KIND, **(_ROBUST if preset == "robust" else {})}
    chosen |= {name: value for name, value in given.items() if value is not None}
    chosen["sample_rate"] = int(sample_rate)
    waveforms = survey_sample(waveforms)

    if "frame_length" not in chosen:
        chosen["frame_length"] = _frame_length(waveforms, sample_rate, preset)
    chosen = _pace(chosen["frame_length"], sample_rate) | chosen
    draft = _draft(chosen)
    if not draft.parsed_kind.has_filters:
        if chosen.keys() & {"low_frequency", "high_frequency"}:
            raise InputError(f"{draft.kind} has no band to set. Lower the sample rate instead.")
    elif preset == "robust":
        chosen = _band(waveforms, draft, chosen) | chosen
        draft = _draft(chosen)
    n_filters = chosen.setdefault("n_filters", _count_filters(draft, preset))
    usual = min(FeatureSettings.n_cepstra, n_filters - 1)
    chosen.setdefault("n_cepstra", max(usual, round(_CEPSTRA_PER_FILTER * n_filters)))
    if draft.parsed_kind.base == "PLP":
        chosen.setdefault("lpc_order", min(chosen["n_cepstra"], n_filters))
    chosen["kind"] = str(draft.parsed_kind)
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


def _frame_length(waveforms: Sequence[Floats], rate: int, preset: Preset) -> float:
    length = FeatureSettings.frame_length
    duration = typical_duration(waveforms, rate)
    if duration < _SHORTEST_AT_SPEECH_PACE[preset]:
        recording = sorted(map(len, waveforms))[len(waveforms) // 2] / rate
        shift = max(duration / _FRAMES_IN_A_SHORT_SOUND, recording / _MOST_FRAMES)
        length = min(length, float(f"{shift * _SHIFTS_PER_FRAME:.2g}"))
    return max(length, _FEWEST_FRAME_SAMPLES / rate)


def _pace(frame_length: float, rate: int) -> dict[str, float]:
    """The settings that scale with the frame length."""
    stretch = frame_length / FeatureSettings.frame_length
    # Speech in longer frames is still speech. Only a rate too low for it means a slower sound.
    too_low = rate * FeatureSettings.frame_length < _FEWEST_FRAME_SAMPLES
    corner = FeatureSettings.mel_corner
    if stretch > 0 and (too_low or stretch < 0.5):
        corner /= stretch
    return {"frame_shift": FeatureSettings.frame_shift * stretch, "mel_corner": corner}


def _draft(chosen: dict[str, Any]) -> FeatureSettings:
    """The settings so far, checked, with filters enough for whatever else was given."""
    draft: dict[str, Any] = chosen | {"n_filters": MAX_COEFFICIENTS}
    return FeatureSettings(**draft)


def _band(
    waveforms: Sequence[Floats], draft: FeatureSettings, given: dict[str, Any]
) -> dict[str, float]:
    """The occupied band, but only the edges that agree with an edge that was given."""
    low, high = occupied_band(
        waveforms, draft.sample_rate, draft.frame_samples, draft.dynamic_range
    )
    low = min(max(low, _FEWEST_CYCLES / draft.frame_length), high / 2)
    fits = given.get("low_frequency", low) < given.get("high_frequency", high)
    return {"low_frequency": low, "high_frequency": high} if fits else {}


def _count_filters(settings: FeatureSettings, preset: Preset) -> int:
    low, high = settings.band
    width = math.log((high + settings.mel_corner) / (low + settings.mel_corner))
    wanted = max(FeatureSettings.n_filters, round(width / _FILTER_SPACING[preset]) - 1)
    bins = (high - low) * settings.fft_size / settings.sample_rate
    return max(4, min(wanted, int(bins / 2)))
