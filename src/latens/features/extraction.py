"""From waveforms to feature frames."""

from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import Ragged
from latens.features import prediction
from latens.features.deltas import with_derivatives
from latens.features.filterbank import cosine_basis, filter_outputs
from latens.features.framing import Framing, place_frames
from latens.features.normalisation import normalise_autocorrelations, normalise_filter_outputs
from latens.features.settings import FeatureSettings

# HTK's figures for normalised energy.
_ENERGY_RANGE = 5 * np.log(10)
_ENERGY_SCALE = 0.1

# Far below one 16-bit step. HTK gives digital silence a log energy of -1e10 instead.
_LOWEST_ENERGY = 1e-6


class Analysis(NamedTuple):
    """The features of some waveforms.

    Attributes
    ----------
    frames : Ragged of (time, features) float32
    levels : Ragged of (time, bands)
        Logarithmic, for telling a sound from its background. The LPC kinds have one band.
    """

    frames: Ragged
    levels: Ragged


class _Statics(NamedTuple):
    columns: Floats  # (frames, columns), with the zeroth cepstrum but without the energy
    levels: Floats


def analyse(waveforms: Ragged, settings: FeatureSettings) -> Analysis:
    """Analyse waveforms in [-1, 1] that are at the settings' rate. None may be empty."""
    kind = settings.parsed_kind
    framing = place_frames(waveforms, settings)
    energies = np.empty(len(framing.starts))
    base = _from_filters if kind.has_filters else _from_autocorrelations
    columns, levels = base(framing, settings, energies)
    statics = Ragged(columns, framing.offsets)
    if "Z" in kind:
        statics = _without_means(statics)
    if "E" in kind:
        energy = _log_energy(statics.with_values(energies), settings)
        statics = statics.with_values(np.column_stack([statics.values, energy]))
    windows = [settings.delta_window, settings.acceleration_window]
    frames = with_derivatives(statics, windows[: kind.n_derivatives])
    if kind.invariants:
        frames = _with_invariants(frames, framing, settings, windows)
    return Analysis(frames, statics.with_values(levels))


def log_powers(levels: Floats, settings: FeatureSettings) -> Floats:
    """The (time,) logarithms of power, from the (time, bands) levels of an `Analysis`."""
    exponent = 1 if settings.filters_power or not settings.parsed_kind.has_filters else 2
    return exponent * np.log(np.exp(levels).sum(axis=1))


def _with_invariants(
    frames: Ragged, framing: Framing, settings: FeatureSettings, windows: list[int]
) -> Ragged:
    """Statics still come first, and then deltas: projections and segments take leading columns."""
    from latens.features.invariants import frame_invariants

    kind = settings.parsed_kind
    invariants = with_derivatives(frames.with_values(frame_invariants(framing, settings)), windows)
    others, columns = np.hsplit(frames.values, 1 + kind.n_derivatives), []
    for order, own in enumerate(np.hsplit(invariants.values, 1 + len(windows))):
        wanted = [count >= order for _, count in kind.invariants]
        columns += [*others[order : order + 1], own[:, wanted]]
    return frames.with_values(np.ascontiguousarray(np.hstack(columns)))


def _from_filters(framing: Framing, settings: FeatureSettings, energies: Floats) -> _Statics:
    kind = settings.parsed_kind
    outputs = filter_outputs(framing, settings, energies)
    if settings.normalisation == "none":
        np.maximum(outputs, 1, out=outputs)
    else:
        outputs = normalise_filter_outputs(Ragged(outputs, framing.offsets), settings)
    logs = np.log(outputs)
    if kind.base == "FBANK":
        return _Statics(logs, logs)
    orders = np.array([*range(1, settings.n_cepstra + 1), *[0] * ("0" in kind)])
    if kind.base == "MFCC":
        transform = cosine_basis(settings.n_filters, orders) * _lifter(orders, settings)
        return _Statics(logs @ transform.astype(np.float32), logs)
    predictor, error = prediction.levinson(prediction.auditory_autocorrelations(outputs, settings))
    cepstra = prediction.predictor_cepstra(predictor, settings.n_cepstra)
    columns = np.column_stack([cepstra, np.log(error)])[:, : len(orders)]
    return _Statics(columns * _lifter(orders, settings), logs)


def _from_autocorrelations(
    framing: Framing, settings: FeatureSettings, energies: Floats
) -> _Statics:
    correlations = prediction.autocorrelations(framing, settings, energies)
    if settings.normalisation != "none":
        correlations = normalise_autocorrelations(Ragged(correlations, framing.offsets), settings)
    columns, _ = prediction.levinson(correlations)
    if settings.parsed_kind.base == "LPCEPSTRA":
        columns = prediction.predictor_cepstra(columns, settings.n_cepstra)
        columns *= _lifter(np.arange(1, settings.n_cepstra + 1), settings)
    return _Statics(columns, np.log1p(correlations[:, :1]))


def _lifter(orders: Ints, settings: FeatureSettings) -> Floats:
    return 1 + settings.lifter / 2 * np.sin(np.pi * orders / max(settings.lifter, 1))


def _without_means(statics: Ragged) -> Ragged:
    totals = np.add.reduceat(statics.values, statics.offsets[:-1], dtype=np.float64)
    means = (totals / statics.lengths[:, None]).astype(np.float32)
    return statics.with_values(statics.values - np.repeat(means, statics.lengths, axis=0))


def _log_energy(energies: Ragged, settings: FeatureSettings) -> Floats:
    logs = np.log(np.maximum(energies.values, _LOWEST_ENERGY))
    if not settings.normalise_energy:
        return logs
    peaks = np.repeat(np.maximum.reduceat(logs, energies.offsets[:-1]), energies.lengths)
    return 1 - _ENERGY_SCALE * np.minimum(peaks - logs, _ENERGY_RANGE)
