"""Where recipes and searches get the features of recordings from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias, TypeVar

from latens.core.errors import FileError
from latens.core.executor import Executor, map_with_progress
from latens.core.progress import Progress
from latens.core.shards import MemoryShard
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.speech.listening import Heard, hear, hear_batch
from latens.speech.precomputed import guess_sounds, hear_features, survey_features
from latens.speech.recordings import Batch, Survey, map_recordings, require_all, survey_corpus
from latens.speech.takes import SILENT, Take, read_takes, too_long

Result = TypeVar("Result")

# From the places of some recordings and what was heard of each, to a result for each.
Work: TypeAlias = Callable[[list[int], list[Heard]], Sequence[Result | FileError]]

_BATCH_WORDS = 64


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
        batches = [MemoryShard(places[i : i + size]) for i in range(0, len(places), size)]
        found = chain.from_iterable(
            self.executor.map(lambda own: work(own, [good[place] for place in own]), batches)
        )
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
        settings, count = self.settings, len(self.utterances)

        def on_one(place: int) -> Result | FileError:
            one = self.utterances[place]
            try:
                if isinstance(settings, Precomputed) or one.is_precomputed:
                    heard = [hear_features(one, settings, as_word=self.as_words)]
                else:
                    heard = [hear(one.read_blocks(), settings)]
            except FileError as problem:
                return problem
            return work([place], heard)[0]

        def on_batch(batch: Batch) -> Sequence[Result | FileError]:
            return work(batch.indices, hear_batch(batch, settings)[0])

        is_stored = isinstance(settings, Precomputed) or any(
            u.is_precomputed for u in self.utterances
        )
        if is_stored or not self.as_words:
            return map_with_progress(on_one, range(count), self.executor, self.progress, stage)
        return map_recordings(
            on_batch,
            self.utterances,
            settings.sample_rate,
            self.executor,
            lambda done: self.progress(stage, done, count),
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
    ) -> list[Take]:
        """Single words to train on, each with so many perturbed copies."""
        if isinstance(settings, Precomputed):  # With no waveform there is nothing to perturb.
            heard = self.hear_all(utterances, settings, as_words=True)
            return [
                Take(*pair, []) for pair in zip(heard, guess_sounds(heard, settings), strict=True)
            ]
        return read_takes(utterances, settings, n_copies, seed, self.executor, self.progress)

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
