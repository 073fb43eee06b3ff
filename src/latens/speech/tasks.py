"""What a recognizer looks for in some recordings. The simplest task is one word in each."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.errors import FileError
from latens.core.ragged import Ragged
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.models.gaussian.mixtures import Mixtures
from latens.search.one_word import Hypothesis
from latens.speech.acoustic import AcousticModel
from latens.speech.background import Background
from latens.speech.edges import tightened
from latens.speech.listening import NO_AUDIO, Heard
from latens.speech.reader import Held
from latens.speech.recordings import require_all
from latens.speech.results import Alternative, Recognition, TimedWord
from latens.speech.spelling import Spelling
from latens.speech.word_list import WordList

_CHECKED = 32


class Found(NamedTuple):
    """A recording's result, and the (time,) states of its path if it has one."""

    result: Recognition | FileError
    states: Ints | None = None


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """Recordings, or None for a waveform, and the parts of a recognizer."""

    sources: Sequence[Utterance | None]
    front_end: FeatureSettings
    models: AcousticModel
    spelling: Spelling

    @abstractmethod
    def results(
        self, places: list[int], heard: list[Heard], emissions: Mixtures
    ) -> list[Recognition | FileError]:
        """Search some recordings' projected frames."""

    @abstractmethod
    def states(self, held: Held, emissions: Mixtures) -> list[Ints | None]:
        """For adapting: the (time,) states of each recording that has a path."""

    @property
    def n_rounds(self) -> int:
        """How often to find the `states` and adapt to them."""
        return 2

    def _file(self, place: int) -> Path | None:
        source = self.sources[place]
        return source.path if source else None

    def _timed(
        self, place: int, heard: Heard, words: Sequence[str], spans: Ints, confidences: Floats
    ) -> tuple[TimedWord, ...]:
        """The words, with their (words, 2) first and after-last frames as times."""
        if self.spelling.kind == "phrases" and heard.original_rate != NO_AUDIO:
            spans = tightened(spans, heard.levels)
        return tuple(
            TimedWord(word, self._time(place, heard, first), self._time(place, heard, stop), sure)
            for word, (first, stop), sure in zip(
                words, spans.tolist(), confidences.tolist(), strict=True
            )
        )

    def _time(self, place: int, heard: Heard, frame: int) -> float:
        """When in its file a frame begins. It stands for one shift of time around its centre."""
        shift, source = self.front_end.shift_samples, self.sources[place]
        lead = max(self.front_end.frame_samples - shift, 0) // 2 if frame else 0
        elapsed = min((frame * shift + lead) / self.front_end.sample_rate, heard.seconds)
        return round(elapsed + (source.start or 0.0 if source else 0.0), 6)


@dataclass(frozen=True, eq=False)
class Search(Task):
    """A task that takes one recording at a time."""

    @abstractmethod
    def __call__(self, place: int, heard: Heard, emissions: Mixtures, *, rough: bool) -> Found:
        """Search one recording. Of a `rough` pass only the states are used."""

    def results(
        self, places: list[int], heard: list[Heard], emissions: Mixtures
    ) -> list[Recognition | FileError]:
        """Search some recordings' projected frames."""
        pairs = zip(places, heard, strict=True)
        return [self(place, one, emissions, rough=False).result for place, one in pairs]

    def states(self, held: Held, emissions: Mixtures) -> list[Ints | None]:
        """Those of a rough search."""
        found = held.map(
            lambda places, heard: [self(places[0], heard[0], emissions, rough=True)], "First pass"
        )
        return [one.states if isinstance(one, Found) else None for one in found]


@dataclass(frozen=True, eq=False)
class OneWord(Task):
    """Which one of the labels each recording holds, with up to `n_best` alternatives.

    For adapting, `said` may give the (recordings,) labels.
    """

    words: WordList
    n_best: int
    said: Ints | None = None

    def results(
        self, places: list[int], heard: list[Heard], emissions: Mixtures
    ) -> list[Recognition | FileError]:
        """Search some recordings' projected frames."""
        frames = Ragged.of([one.frames for one in heard])
        if self.models.mixar is not None:
            found = self.models.mixar.decode(self.words, self.models.log_moves, frames)
        elif self.models.rescorer is None:
            found = self.words.decode(replace(self.models, emissions=emissions), frames)
        else:
            from latens.speech.rescoring import rescore_words

            found = rescore_words(self.words, self.models, frames)
        background = Background(emissions, self.models.log_moves)
        return list(map(partial(self._result, background), places, heard, found))

    def states(self, held: Held, emissions: Mixtures) -> list[Ints | None]:
        """Those of what was said, or of a guess at it. No recording may be unusable."""
        from latens.speech.word_adaptation import guess_states

        frames = Ragged.of([one.frames for one in require_all(held.heard)])
        models = replace(self.models, emissions=emissions)
        if self.said is None:
            guess = guess_states(self.words, models, frames, self.front_end.n_statics)
            return [*guess.states] if guess else [None] * len(frames)
        return [*self.words.align(models, frames, self.said)]

    def count_misheard(self, heard: list[Heard]) -> tuple[int, int]:
        """How many of a sample of the recordings are not taken for what was `said`, of how many."""
        assert self.said is not None
        some = slice(None, None, len(heard) // _CHECKED + 1)
        found = self.words.decode(self.models, Ragged.of([one.frames for one in heard[some]]), 3)
        return int(np.not_equal([one.word for one in found], self.said[some]).sum()), len(found)

    @property
    def n_rounds(self) -> int:
        """A guess has rounds of its own."""
        return 1 if self.said is None else 3

    def _result(
        self, background: Background, place: int, heard: Heard, hypothesis: Hypothesis
    ) -> Recognition:
        file = self._file(place)
        if heard.is_silent:
            return Recognition(file, "", 0.0, ())
        labels, shares = self.spelling.units, hypothesis.probabilities
        spoken = np.flatnonzero(hypothesis.states >= self.models.n_pauses)
        spans = np.array([[spoken[0], spoken[-1] + 1]] if len(spoken) else [[0, len(heard.frames)]])
        own, standing = slice(*spans[0]), hypothesis.standing
        frames, states = heard.frames[own], hypothesis.states[own]
        # A MixAR's densities are on another scale, and a stretched recording has more frames.
        if standing and not self.models.mixar and len(standing.ranks) == len(heard.frames):
            standing = standing.part(own)
        else:
            standing = background.standing(frames, states)
        belief = background.belief(frames, states, standing, hypothesis.lead)
        word, confidence = labels[hypothesis.word], shares[[hypothesis.word]].clip(max=belief)
        timed = self._timed(place, heard, [word], spans, confidence)
        best = np.argsort(-shares, kind="stable")[: self.n_best] if self.n_best else ()
        is_tried = hypothesis.word_scores > -np.inf
        others = tuple(
            Alternative(labels[one], float(shares[one])) for one in best if is_tried[one]
        )
        return Recognition(file, word, confidence.item(), timed, others)
