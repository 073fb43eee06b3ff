"""Training recordings as features, with their perturbed copies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.executor import Executor
from latens.core.progress import Progress
from latens.features.endpoints import find_sounds
from latens.features.extraction import analyse
from latens.features.perturbation import perturb
from latens.features.settings import FeatureSettings
from latens.features.waveforms import is_silent
from latens.formats.corpus import Utterance
from latens.speech.listening import Heard, hear_batch
from latens.speech.recordings import Batch, map_recordings, require_all

# One word is searched for in at most this many frames: over 16 minutes at the pace of speech.
MAX_FRAMES = 100_000

SILENT = "holds only digital silence. Record it again."

_COPIED_FRAMES = 150_000
_MOST_COPIES = 4
_AMPLE_FRAMES = 2_000_000


class Take(NamedTuple):
    """One recording of a word.

    Attributes
    ----------
    heard : Heard
    sound : slice
        A first guess at which frames are the word.
    copies : list of (time, features)
        The frames of its perturbed copies.
    """

    heard: Heard
    sound: slice
    copies: list[Floats]

    @property
    def frames(self) -> Floats:
        """Its (time, features)."""
        return self.heard.frames


def read_takes(
    utterances: Sequence[Utterance],
    settings: FeatureSettings,
    n_copies: int,
    seed: int,
    executor: Executor,
    progress: Progress,
) -> list[Take]:
    """Read and analyse every utterance, or raise `BadFilesError` with all that cannot be used."""

    def analyse_batch(batch: Batch) -> list[Take]:
        rng = np.random.default_rng([seed, batch.indices[0]])
        heard, levels = hear_batch(batch, settings)
        copies = [
            analyse(perturb(batch.waveforms, settings, rng), settings).frames
            for _ in range(n_copies)
        ]
        return [
            Take(own, sound, others)
            for own, sound, *others in zip(heard, find_sounds(levels), *copies, strict=True)
        ]

    def complain(waveform: Floats) -> str | None:
        if is_silent(waveform):
            return SILENT
        return too_long(len(waveform) / settings.sample_rate, settings)

    def on_done(count: int) -> None:
        progress("Reading", count, len(utterances))

    rate = settings.sample_rate
    return require_all(map_recordings(analyse_batch, utterances, rate, executor, on_done, complain))


def count_copies(n_frames: int) -> int:
    """How many perturbed copies to make of each recording: the less data, the more."""
    return min(round(_COPIED_FRAMES / n_frames) or int(n_frames < _AMPLE_FRAMES), _MOST_COPIES)


def too_long(seconds: float, settings: FeatureSettings) -> str | None:
    """The complaint about a recording that is past the limit for one word, if it is."""
    limit = MAX_FRAMES * settings.shift_samples / settings.sample_rate
    if seconds <= limit:
        return None
    return (
        f"lasts {seconds:.0f} s, and the limit for one word is {limit:.0f} s. "
        "Cut it, or list its words with start and end times."
    )
