"""Training recordings as features, with their perturbed copies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple, Self, cast

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.errors import FileError
from latens.core.executor import Executor
from latens.core.progress import Progress
from latens.core.stock import Stock
from latens.features.endpoints import find_sounds
from latens.features.extraction import analyse
from latens.features.perturbation import perturb
from latens.features.settings import FeatureSettings
from latens.features.waveforms import is_silent
from latens.formats.corpus import Utterance
from latens.speech.listening import Heard, hear_batch
from latens.speech.recordings import SHARD_RECORDINGS, Batch, in_batches, require_all, spans_of

# One word is searched for in at most this many frames: over 16 minutes at the pace of speech.
MAX_FRAMES = 100_000

SILENT = "holds only digital silence. Record it again."

_COPIED_FRAMES = 150_000
_MOST_COPIES = 4
_AMPLE_FRAMES = 2_000_000


class Take(NamedTuple):
    """One recording to train on.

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


@dataclass(frozen=True, eq=False)
class Takes:
    """Takes that an executor keeps, and the little that is known of them without loading any.

    Attributes
    ----------
    stock : Stock of Take
    seconds, original_rates, lengths, sound_lengths : (takes,)
    copy_lengths : (takes, copies)
    """

    stock: Stock[Take]
    seconds: Floats
    original_rates: Ints
    lengths: Ints
    sound_lengths: Ints
    copy_lengths: Ints

    def __len__(self) -> int:
        return len(self.stock)

    def __getitem__(self, chosen: slice | Ints | Bools) -> Self:
        return type(self)(*(field[chosen] for field in vars(self).values()))

    def with_copies(self, count: int) -> Self:
        """With at most so many copies of each."""
        stock = self.stock.viewed(lambda take: take._replace(copies=take.copies[:count]))
        return replace(self, stock=stock, copy_lengths=self.copy_lengths[:, :count])

    @property
    def heard(self) -> Stock[Heard]:
        """The recordings."""
        return self.stock.viewed(attrgetter("heard"))

    @property
    def frames(self) -> Stock[Floats]:
        """Their (time, features)."""
        return self.stock.viewed(attrgetter("frames"))

    @property
    def rates(self) -> list[int]:
        """The distinct sample rates of their files."""
        return np.unique(self.original_rates).tolist()

    @property
    def total_seconds(self) -> float:
        """Of them all."""
        return sum(self.seconds.tolist())


def keep_takes(
    make: Callable[[range], Sequence[Take | FileError]],
    count: int,
    block_size: int,
    executor: Executor,
    progress: Progress,
) -> Takes:
    """So many takes, made a block at a time. Raises `BadFilesError` with all that are unusable."""
    blocks = executor.keep(make, spans_of(count, block_size))
    notes, problems, done = [], [], 0
    progress("Reading", 0, count)
    for own, unusable in executor.map(_noted, blocks):
        notes.append(own)
        problems += unusable
        progress("Reading", done := done + len(own) + len(unusable), count)
    require_all(problems)
    table = np.concatenate(notes)
    rates, lengths, sounds = table[:, 1:4].T.astype(np.int64)
    stock = cast(Stock[Take], Stock.of(blocks, [*map(len, notes)]))
    return Takes(stock, table[:, 0], rates, lengths, sounds, table[:, 4:].astype(np.int64))


def _noted(block: Sequence[Take | FileError]) -> tuple[Floats, list[FileError]]:
    rows = [
        (
            heard.seconds,
            heard.original_rate,
            len(heard.frames),
            sound.stop - sound.start,
            *map(len, copies),
        )
        for heard, sound, copies in (one for one in block if isinstance(one, Take))
    ]
    return np.array(rows), [one for one in block if isinstance(one, FileError)]


def read_takes(
    utterances: Sequence[Utterance],
    settings: FeatureSettings,
    n_copies: int,
    seed: int,
    executor: Executor,
    progress: Progress,
) -> Takes:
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

    make = in_batches(analyse_batch, utterances, settings.sample_rate, complain)
    return keep_takes(make, len(utterances), SHARD_RECORDINGS, executor, progress)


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
