"""The task of finding which sentence of a language each recording holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from latens.core.arrays import Floats
from latens.models.gaussian.mixtures import Mixtures
from latens.search.beam import Beams
from latens.search.one_word import SCORE_INFLATION, shares_of
from latens.search.trace import Path, Trace
from latens.speech.background import Background
from latens.speech.confidence import is_steady, logistic, plausibility, shares_by_lead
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
        nothing = Recognition(self._file(place), "", 0.0, ())
        if heard.is_silent or is_steady(heard.levels):
            return Found(nothing)
        if rough:
            trace = self.decoder.search(heard.frames, emissions, _ROUGH_BEAMS, _ROUGH_STRIDE)
            return Found(nothing, trace.best.states if trace else None)
        beams = (
            _BEAMS._replace(rivals=_BEAMS.width)
            if self.n_best > 1 or self.models.rescorer
            else _BEAMS
        )
        if (trace := self.decoder.search(heard.frames, emissions, beams)) is None:
            return Found(nothing)
        if self.models.rescorer and (result := self._rescored(place, heard, trace, nothing)):
            return Found(result)
        words, (leads, least) = self._words(trace.best.words.tolist()), trace.margins()
        each = self._confidences(shares_by_lead(leads), leads, trace.best, heard, emissions)
        whole = float(min(each.prod(), logistic(least / SCORE_INFLATION)))
        timed = self._timed(place, heard, words, trace.best.word_frames, each)
        return Found(Recognition(nothing.path, " ".join(words), whole, timed, self._best(trace)))

    def _rescored(
        self, place: int, heard: Heard, trace: Trace, nothing: Recognition
    ) -> Recognition | None:
        """A word's lead is the share of the list's odds that the sentences with it have."""
        from latens.speech.rescoring import score_sentences, with_fits_of_all

        rescorer = self.models.rescorer
        assert rescorer is not None
        frames = heard.frames if heard.unprojected is None else heard.unprojected
        if not (
            found := score_sentences(self.decoder, frames, heard.frames, trace, self.n_best)
        ).words:
            return None
        totals = found.totals(rescorer.hmm_weight, rescorer.weight)
        order = np.argsort(-totals, kind="stable")
        words, shares = found.words[order[0]], shares_of(totals)
        path = with_fits_of_all(found.paths[order[0]], self.models, heard.frames)
        has = [[own.count(word) >= words.count(word) for own in found.words] for word in words]
        own = np.reshape(has, (len(words), len(shares))) @ shares
        leads = SCORE_INFLATION * np.log(own / (1 - own).clip(min=1e-6))
        each = self._confidences(own, leads, path, heard, self.models.emissions)
        texts, best = [" ".join(own) for own in found.words], order[: self.n_best]
        others = map(Alternative, (texts[i] for i in best), shares_of(totals[best]).tolist())
        return replace(
            nothing,
            text=texts[order[0]],
            confidence=float(min(each.prod(), shares[order[0]])),
            words=self._timed(place, heard, words, path.word_frames, each.clip(max=1)),
            alternatives=tuple(others),
        )

    def _confidences(
        self, shares: Floats, leads: Floats, path: Path, heard: Heard, emissions: Mixtures
    ) -> Floats:
        """For each word of a path, from its share of the odds and its lead in nats."""
        each = shares * plausibility(path, heard.levels)
        if self.spelling.kind != "phrases":
            return each
        background, states = Background(emissions, self.models.log_moves), path.states
        for place, span in enumerate(path.word_frames.tolist()):
            word = heard.frames[slice(*span)], states[slice(*span)]
            belief = background.belief(*word, background.standing(*word), leads[place])
            each[place] = min(each[place], belief)
        return each

    def _words(self, labels: Sequence[int]) -> list[str]:
        return [self.decoder.language.words[label] for label in labels]

    def _best(self, trace: Trace) -> tuple[Alternative, ...]:
        sentences = islice(trace.sentences(), self.n_best)
        best = {" ".join(self._words(labels)): score for labels, score in sentences}
        return tuple(map(Alternative, best, shares_of(np.array([*best.values()])).tolist()))
