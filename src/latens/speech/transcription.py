"""The task of finding which sentence of a language each recording holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from latens.models.gaussian.mixtures import Mixtures
from latens.search.beam import Beams
from latens.search.one_word import SCORE_INFLATION
from latens.search.trace import Trace
from latens.speech.confidence import confidences, is_steady
from latens.speech.decoder import Decoder
from latens.speech.listening import Heard
from latens.speech.results import Alternative, Recognition
from latens.speech.tasks import Found, Search

_ROUGH_BEAMS, _BEAMS = Beams(130, 2000), Beams(180, 6000, rivals=100)
# A first pass scores one frame in so many.
_ROUGH_STRIDE = 3


@dataclass(frozen=True, eq=False)
class Transcription(Search):
    """With up to `n_best` alternatives."""

    decoder: Decoder
    n_best: int

    def __call__(self, place: int, heard: Heard, emissions: Mixtures, *, rough: bool) -> Found:
        """Search one recording."""
        nothing = Recognition(self._begin(place, heard), "", 0.0, ())
        if heard.is_silent or is_steady(heard.levels):
            return Found(nothing)
        if rough:
            trace = self.decoder.search(heard.frames, emissions, _ROUGH_BEAMS, _ROUGH_STRIDE)
            return Found(nothing, trace.best.states if trace else None)
        beams = _BEAMS._replace(rivals=_BEAMS.width) if self.n_best > 1 else _BEAMS
        if (trace := self.decoder.search(heard.frames, emissions, beams)) is None:
            return Found(nothing)
        words, (each, whole) = (
            self._words(trace.best.words.tolist()),
            confidences(trace, heard.levels),
        )
        timed = self._timed(place, heard, words, trace.best.word_frames, each)
        return Found(Recognition(nothing.path, " ".join(words), whole, timed, self._best(trace)))

    def _words(self, labels: Sequence[int]) -> list[str]:
        return [self.decoder.language.words[label] for label in labels]

    def _best(self, trace: Trace) -> tuple[Alternative, ...]:
        sentences = islice(trace.sentences(), self.n_best)
        best = {" ".join(self._words(labels)): score for labels, score in sentences}
        odds = np.exp((np.array([*best.values()]) - trace.best.score) / SCORE_INFLATION)
        return tuple(map(Alternative, best, (odds / odds.sum()).tolist()))
