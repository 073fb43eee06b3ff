"""Where recipes and searches get the features of recordings from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias, TypeVar

from latens.core.errors import FileError
from latens.core.executor import Executor
from latens.core.progress import Progress
from latens.core.shards import MemoryShard
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.speech.listening import Heard, hear, hear_batch
from latens.speech.precomputed import guess_sounds, hear_features, survey_features
from latens.speech.recordings import (
    SHARD_RECORDINGS,
    Batch,
    Survey,
    in_batches,
    require_all,
    spans_of,
    survey_corpus,
)
from latens.speech.takes import SILENT, Take, Takes, keep_takes, read_takes, too_long

Result = TypeVar("Result")

# From the places of some recordings and what was heard of each, to a result for each.
Work: TypeAlias = Callable[[list[int], list[Heard]], Sequence[Result | FileError]]

_BATCH_WORDS = 64
_BLOCK_SENTENCES = 16


@dataclass(frozen=True, eq=False)
class Hearing(ABC):
    """Recordings to work through: one at a time, or `as_words` in batches.

    Single words are so short that a call for each would take longer than its work.
    """

    executor: Executor
    progress: Progress
    as_words: bool

    @abstractmethod
    def map(self, work: Work[Result], stage: str) -> list[Result | FileError]:
        """Each recording's result, or the reason why it has none."""

    def held(self) -> "Held":
        """The same recordings, heard once and kept."""
        return self.holding(self.map(lambda places, heard: heard, "Reading"))

    def holding(self, heard: Sequence[Heard | FileError]) -> "Held":
        """Others, to work through in the same way."""
        return Held(self.executor, self.progress, self.as_words, heard)


@dataclass(frozen=True, eq=False)
class Held(Hearing):
    """Recordings that are in memory."""

    heard: Sequence[Heard | FileError]

    def map(self, work: Work[Result], stage: str) -> list[Result | FileError]:
        """Each recording's result, or the reason why it has none."""
        good = {place: one for place, one in enumerate(self.heard) if isinstance(one, Heard)}
        places, size = list(good), _BATCH_WORDS if self.as_words else 1
        batches = (places[i : i + size] for i in range(0, len(places), size))
        shards = (MemoryShard((own, [good[place] for place in own])) for own in batches)
        found = chain.from_iterable(self.executor.map(lambda batch: work(*batch), shards))
        results: list[Result | FileError] = []
        for one in self.heard:
            self.progress(stage, len(results), len(self.heard))
            results.append(one if isinstance(one, FileError) else next(found))
        self.progress(stage, len(results), len(self.heard))
        return results

    def held(self) -> "Held":
        """These."""
        return self


@dataclass(frozen=True, eq=False)
class Files(Hearing):
    """Recordings that are read when their turn comes, and then forgotten."""

    utterances: Sequence[Utterance]
    settings: FeatureSettings

    def map(self, work: Work[Result], stage: str) -> list[Result | FileError]:
        """Each recording's result, or the reason why it has none."""
        count, size = len(self.utterances), SHARD_RECORDINGS if self.as_words else 1
        results: list[Result | FileError] = []
        self.progress(stage, 0, count)
        for part in self.executor.map(self.on_span(work), spans_of(count, size)):
            results += part
            self.progress(stage, len(results), count)
        return results

    def on_span(self, work: Work[Result]) -> Callable[[range], list[Result | FileError]]:
        """What reads some of the recordings and works on them, on any machine."""
        utterances, settings, as_words = self.utterances, self.settings, self.as_words

        def on_one(place: int) -> Result | FileError:
            one = utterances[place]
            try:
                if isinstance(settings, Precomputed) or one.is_precomputed:
                    heard = [hear_features(one, settings, as_word=as_words)]
                else:
                    heard = [hear(one.read_blocks(), settings)]
            except FileError as problem:
                return problem
            return work([place], heard)[0]

        def on_batch(batch: Batch) -> Sequence[Result | FileError]:
            return work(batch.indices, hear_batch(batch, settings)[0])

        is_stored = isinstance(settings, Precomputed) or any(u.is_precomputed for u in utterances)
        if is_stored or not as_words:
            return lambda span: [*map(on_one, span)]
        return in_batches(
            on_batch,
            utterances,
            settings.sample_rate,
            complain=lambda waveform: too_long(len(waveform) / settings.sample_rate, settings),
        )


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads audio each time that it is asked. A study has one that remembers."""

    executor: Executor
    progress: Progress

    def survey(self, utterances: Sequence[Utterance], front_end: dict[str, Any]) -> Survey:
        """The front end that suits a corpus, around the settings that are given."""
        if any(one.is_precomputed for one in utterances):
            return survey_features(utterances, front_end)
        return survey_corpus(utterances, "robust", **front_end)

    def takes(
        self, utterances: Sequence[Utterance], settings: FeatureSettings, n_copies: int, seed: int
    ) -> Takes:
        """Single words to train on, each with so many perturbed copies."""
        if isinstance(settings, Precomputed):  # With no waveform there is nothing to perturb.
            return self.store(utterances, settings, as_words=True)
        return read_takes(utterances, settings, n_copies, seed, self.executor, self.progress)

    def store(
        self, utterances: Sequence[Utterance], settings: FeatureSettings, *, as_words: bool
    ) -> Takes:
        """Any number of recordings to train on, without copies. None may be unusable or silent."""

        def as_takes(places: list[int], heard: list[Heard]) -> list[Take | FileError]:
            sounds = [slice(0, len(one.frames)) for one in heard]
            if as_words and isinstance(settings, Precomputed):
                sounds = guess_sounds(heard, settings)
            return [
                FileError(utterances[place].name, SILENT) if one.is_silent else Take(one, sound, [])
                for place, one, sound in zip(places, heard, sounds, strict=True)
            ]

        make = Files(self.executor, self.progress, as_words, utterances, settings).on_span(as_takes)
        size = SHARD_RECORDINGS if as_words else _BLOCK_SENTENCES
        return keep_takes(make, len(utterances), size, self.executor, self.progress)

    def hearing(
        self, utterances: Sequence[Utterance], settings: FeatureSettings, *, as_words: bool
    ) -> Hearing:
        """Recordings to search."""
        return Files(self.executor, self.progress, as_words, utterances, settings)

    def hear_all(
        self, utterances: Sequence[Utterance], settings: FeatureSettings, *, as_words: bool
    ) -> list[Heard]:
        """Recordings to learn from. Raises `BadFilesError` with all that are unusable or silent."""
        heard = self.hearing(utterances, settings, as_words=as_words).held().heard
        return require_all(
            [
                FileError(said.name, SILENT) if isinstance(one, Heard) and one.is_silent else one
                for said, one in zip(utterances, heard, strict=True)
            ]
        )
