"""The frames of a recording of any length, made without holding all of its audio."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.ragged import Ragged
from latens.features.extraction import analyse, log_powers
from latens.features.settings import FeatureSettings
from latens.features.waveforms import is_silent, resample_blocks
from latens.formats.audio import Audio
from latens.speech.acoustic import AcousticModel
from latens.speech.recordings import Batch

# Pieces are analysed with a margin that covers the reach of the normalisation and the deltas.
_PIECE_FRAMES, _MARGIN_FRAMES = 12_000, 400

NO_AUDIO = 2**31 - 1
"""The `original_rate` of precomputed features."""


class Heard(NamedTuple):
    """A recording as a front end hears it.

    Attributes
    ----------
    frames : (time, features)
    levels : (time,)
        The logarithm of power.
    seconds : float
    original_rate : int
    is_silent : bool
        Whether every sample is the same.
    unprojected : (time, features), optional
        The front end's frames, if `frames` are a model's own.
    """

    frames: Floats
    levels: Floats
    seconds: float
    original_rate: int
    is_silent: bool
    unprojected: Floats | None = None


def hear(blocks: Iterable[Audio], settings: FeatureSettings) -> Heard:
    """Analyse the consecutive blocks of one recording."""
    _ = settings.parsed_kind  # Refuses precomputed features' settings before any resampling.
    blocks = iter(blocks)
    first = next(blocks)
    n_samples, is_silent = 0, True

    def samples() -> Iterator[Floats]:
        nonlocal n_samples, is_silent
        for block in chain([first], blocks):
            n_samples += len(block.samples)
            is_silent = is_silent and not (block.samples != first.samples[0]).any()
            yield block.samples

    parts = []
    resampled = resample_blocks(samples(), first.sample_rate, settings.sample_rate)
    for waveform, kept in _pieces(resampled, settings.shift_samples):
        frames, levels = analyse(Ragged(waveform, np.array([0, len(waveform)])), settings)
        parts.append((frames.values[kept], log_powers(levels.values[kept], settings)))
    all_frames, all_levels = map(np.concatenate, zip(*parts, strict=True))
    return Heard(
        all_frames, all_levels, n_samples / first.sample_rate, first.sample_rate, is_silent
    )


def hear_batch(batch: Batch, settings: FeatureSettings) -> tuple[list[Heard], Ragged]:
    """Analyse short recordings together. Gives their (time, bands) logarithmic levels too."""
    frames, levels = analyse(batch.waveforms, settings)
    loudness = levels.with_values(log_powers(levels.values, settings))
    seconds = (batch.waveforms.lengths / settings.sample_rate).tolist()
    silent = map(is_silent, batch.waveforms)
    return list(map(Heard, frames, loudness, seconds, batch.original_rates, silent)), levels


def projected(models: AcousticModel, heard: list[Heard]) -> list[Heard]:
    """With the frames as some models' mixtures take them."""
    if models.projection is None:
        return heard
    frames = (models.projection.of_one(one.frames) for one in heard)
    return [
        one._replace(frames=own, unprojected=one.frames if models.rescorer else None)
        for one, own in zip(heard, frames, strict=True)
    ]


def _pieces(blocks: Iterable[Floats], shift: int) -> Iterator[tuple[Floats, slice]]:
    """Overlapping waveforms, and which frames of each are its own."""
    held, first = np.empty(0, np.float32), 0
    for block in blocks:
        held = np.append(held, block)
        while len(held) >= 2 * _PIECE_FRAMES * shift:
            stop = first + _PIECE_FRAMES
            yield held[: (stop + _MARGIN_FRAMES) * shift], slice(first, stop)
            held, first = held[(stop - _MARGIN_FRAMES) * shift :], _MARGIN_FRAMES
    yield held if len(held) else np.zeros(1, np.float32), slice(first, None)
