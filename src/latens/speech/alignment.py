"""The task of finding where the words of each recording's transcript lie."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError
from latens.formats.corpus import Utterance
from latens.models.gaussian.mixtures import Mixtures
from latens.search.beam import Beams
from latens.search.graph import expand_each
from latens.search.space import SearchSpace
from latens.search.trace import Path
from latens.speech import forcing
from latens.speech.confidence import plausibility
from latens.speech.listening import Heard
from latens.speech.results import Recognition, TimedPhone
from latens.speech.takes import SILENT
from latens.speech.tasks import Found, Search

_BEAMS = Beams(600, 1000)
# The most nats that a frame costs: in a pause, which may hold words that the text lacks, and in a
# word, which may not have been said.
_STRAY_SOUND, _ABSENT_SOUND = 9.0, 15.0


@dataclass(frozen=True, eq=False)
class Alignment(Search):
    """With the words of each recording."""

    sources: Sequence[Utterance]
    transcripts: Sequence[list[str]]

    def __call__(self, place: int, heard: Heard, emissions: Mixtures, *, rough: bool) -> Found:
        """Search one recording."""
        file, words, tying = self._file(place), self.transcripts[place], self.models.tying
        failure = partial(FileError, self.sources[place].name)
        if heard.is_silent:
            return Found(failure(SILENT))
        if cause := forcing.why_too_short(words, self.spelling, tying, len(heard.frames)):
            return Found(failure(cause))
        (graph,) = expand_each([forcing.transcript_network(words, self.spelling)], tying)
        space = SearchSpace.of(graph, self.models.log_moves, graph.states)
        score = partial(self._score, emissions)
        trace = forcing.search(space, heard.frames, score, _BEAMS, forcing.strays)
        if trace is None or not forcing.matches(path := trace.best, tying):
            return Found(failure(forcing.MISMATCH))
        each = plausibility(path, heard.levels)
        timed = self._timed(place, heard, words, path.word_frames, each)
        phones = tuple(self._phones(place, heard, path)) if self.spelling.has_parts else ()
        whole = float(each.mean()) if words else 1.0
        return Found(Recognition(file, " ".join(words), whole, timed, (), phones), path.states)

    def _score(self, emissions: Mixtures, frames: Floats) -> Floats:
        scores = emissions.log_likelihoods(frames)
        best, pauses = scores.max(axis=1, keepdims=True), scores[:, : self.models.n_pauses]
        np.maximum(pauses, best - _STRAY_SOUND, out=pauses)
        return np.maximum(scores, best - _ABSENT_SOUND, out=scores)

    def _phones(self, place: int, heard: Heard, path: Path) -> Iterator[TimedPhone]:
        """Named as in the variant that was taken, so that they keep any digit."""
        sounds = list(zip(*(one.tolist() for one in path.sounds), strict=True))
        times = [
            self._time(place, heard, frame) for frame in (*path.starts.tolist(), len(path.nodes))
        ]
        for word, (first, stop) in zip(
            self.transcripts[place], path.word_spans.tolist(), strict=True
        ):
            variants = [variant.sounds for variant in self.spelling.variants(word)]
            names, _ = self.spelling.ways(word)[variants.index(tuple(sounds[first:stop]))]
            yield from map(TimedPhone, names, times[first:stop], times[first + 1 : stop + 1])
