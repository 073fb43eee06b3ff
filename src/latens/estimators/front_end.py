"""Waveforms to features, as a scikit-learn transformer."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.ragged import Ragged, even_spans
from latens.core.shards import MemoryShard
from latens.features.extraction import analyse
from latens.features.presets import DEFAULT_KIND, Preset, choose_settings, survey_sample
from latens.features.settings import check_sample_rate
from latens.features.waveforms import as_samples, as_waveform, check_amplitude, resample

_SHARD_SAMPLES = 2**19


class FrontEnd(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns a waveform, or a list of them, into (time, features) float32 frames.

    Waveforms are 1-D floats in [-1, 1]. Settings that are left as None come from the preset or
    follow the audio given to `fit`. `FeatureSettings` describes each of them.

    Parameters
    ----------
    kind : str
        MFCC, FBANK, PLP, LPC or LPCEPSTRA, followed by any of _0 _E _D _A _Z, and then any of the
        invariants +CD +LE +CE, each with its own _D and _A.
    sample_rate : int
        The rate of the waveforms, in Hz.
    preset : "htk" or "robust"
        HTK's features, or the recognizer's, which ignore the level and mask faint noise.
    n_jobs : int, optional
        Threads; by default one for each core.

    Attributes
    ----------
    settings_ : FeatureSettings
        Everything that was given or chosen.
    """

    def __init__(
        self,
        kind: str = DEFAULT_KIND,
        sample_rate: int | None = None,
        *,
        preset: Preset = "htk",
        frame_length: float | None = None,
        frame_shift: float | None = None,
        low_frequency: float | None = None,
        high_frequency: float | None = None,
        mel_corner: float | None = None,
        n_filters: int | None = None,
        n_cepstra: int | None = None,
        lpc_order: int | None = None,
        lifter: int | None = None,
        preemphasis: float | None = None,
        power_spectrum: bool | None = None,
        remove_dc: bool | None = None,
        raw_energy: bool | None = None,
        normalise_energy: bool | None = None,
        normalisation: str | None = None,
        dynamic_range: float | None = None,
        tilt_removal: float | None = None,
        delta_window: int | None = None,
        acceleration_window: int | None = None,
        embedding_dimension: int | None = None,
        embedding_delay: float | None = None,
        theiler_window: float | None = None,
        svd_components: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kind = kind
        self.sample_rate = sample_rate
        self.preset = preset
        self.frame_length = frame_length
        self.frame_shift = frame_shift
        self.low_frequency = low_frequency
        self.high_frequency = high_frequency
        self.mel_corner = mel_corner
        self.n_filters = n_filters
        self.n_cepstra = n_cepstra
        self.lpc_order = lpc_order
        self.lifter = lifter
        self.preemphasis = preemphasis
        self.power_spectrum = power_spectrum
        self.remove_dc = remove_dc
        self.raw_energy = raw_energy
        self.normalise_energy = normalise_energy
        self.normalisation = normalisation
        self.dynamic_range = dynamic_range
        self.tilt_removal = tilt_removal
        self.delta_window = delta_window
        self.acceleration_window = acceleration_window
        self.embedding_dimension = embedding_dimension
        self.embedding_delay = embedding_delay
        self.theiler_window = theiler_window
        self.svd_components = svd_components
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the settings that were not given."""
        if self.sample_rate is None:
            raise InputError("Waveforms do not say their rate. Give FrontEnd a sample_rate, in Hz.")
        given = self.get_params()
        for name in ("sample_rate", "preset", "n_jobs"):
            del given[name]
        sample = [as_waveform(one) for one in survey_sample(_listed(X))]
        self.settings_ = choose_settings(sample, self.sample_rate, self.preset, **given)
        return self

    def transform(self, X: Any, sample_rate: int | None = None) -> Any:
        """The frames of each waveform. Give `sample_rate` if it differs from that in `fit`."""
        check_is_fitted(self)
        settings = self.settings_
        rate = settings.sample_rate if sample_rate is None else sample_rate
        check_sample_rate(rate)
        waveforms = [as_samples(one) for one in _listed(X)]

        def transform_shard(shard: list[Floats]) -> Ragged:
            joined = Ragged.of([resample(one, rate, settings.sample_rate) for one in shard])
            check_amplitude(joined.values)
            return analyse(joined, settings).frames

        spans = even_spans([len(one) for one in waveforms], _SHARD_SAMPLES)
        with open_executor(self.n_jobs if len(spans) > 1 else 1) as executor:
            parts = executor.map(transform_shard, (MemoryShard(waveforms[span]) for span in spans))
            frames = [one for part in parts for one in part]
        return frames if _is_batch(X) else frames[0]


def _is_batch(X: Any) -> bool:
    """Whether `X` holds waveforms rather than samples. The rows of a matrix are waveforms."""
    if getattr(X, "ndim", 1) == 2:
        return X.shape[1] > 1
    return np.iterable(X) and np.ndim(next(iter(X), 0)) > 0


def _listed(X: Any) -> list[Any]:
    if isinstance(X, Iterator):
        raise InputError("X can be read only once. Give the waveforms as a list.")
    if not _is_batch(X):
        return [X]
    if getattr(X, "ndim", 1) != 2:
        return list(X)
    if X.shape[1] <= 8 and X.shape[0] > X.shape[1]:
        raise InputError(
            f"X has shape {X.shape}, which looks like one recording with several channels. "
            "Give one channel, or a list of recordings."
        )
    return list(np.asarray(X))
