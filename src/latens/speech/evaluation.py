"""How a recognizer did on labelled recordings."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from latens.formats.corpus import Utterance
from latens.language.lexicon import plain, words_of
from latens.metrics.intervals import bootstrap_interval, wilson_interval
from latens.speech.confidence import check_threshold
from latens.speech.results import Recognition
from latens.speech.trade_off import THRESHOLDS, Guess, OperatingPoint, trade_off


class Trial(NamedTuple):
    """A labelled recording, and what it was taken for."""

    utterance: Utterance
    recognition: Recognition

    @property
    def is_error(self) -> bool:
        """Whether the text differs from the label."""
        return self.recognition.text != self.utterance.text


class Pair(NamedTuple):
    """A word that was said, opposite the one that was heard. Either may be empty."""

    said: str
    heard: str
    kind: Literal["correct", "substitution", "deletion", "insertion"]


class Confusion(NamedTuple):
    """How often one word was taken for another. An empty one was not said, or not heard."""

    said: str
    heard: str
    times: int


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The trials of a test.

    Attributes
    ----------
    trials : tuple of Trial
    method : str
        How the recordings were kept apart from training, if latens arranged that.
    of_sentences : bool
        Whether texts are compared word by word, whatever their case and punctuation. Otherwise a
        label counts as one word, even if it has spaces.
    vocabulary : tuple of str
        What could have been recognised, if that is known.
    threshold : float
        Less confident results have been rejected, and their words count as errors.
    """

    trials: tuple[Trial, ...]
    method: str = ""
    of_sentences: bool = False
    vocabulary: tuple[str, ...] = ()
    threshold: float = 0.0

    def at(self, threshold: float) -> "Evaluation":
        """The same test, with the results under a `threshold` rejected too."""
        check_threshold(threshold)
        trials = tuple(Trial(said, heard.unless_below(threshold)) for said, heard in self.trials)
        return replace(self, trials=trials, threshold=max(threshold, self.threshold))

    @cached_property
    def trade_off(self) -> list[OperatingPoint]:
        """What some thresholds, and the one in use, would keep and reject."""
        split = (lambda text: map(plain, words_of(text))) if self.of_sentences else lambda t: [t]
        known = {word for text in self.vocabulary for word in split(text)}
        trials = tuple(
            Trial(said, replace(heard, text=heard.rejected) if heard.rejected else heard)
            for said, heard in self.trials
        )
        guesses = [
            Guess(heard.confidence, *tally, bool(known and {*split(said.text or "")} - known))
            for (said, heard), tally in zip(
                trials,
                (replace(self, trials=trials) if self.threshold else self).tallies,
                strict=True,
            )
        ]
        return trade_off(guesses, sorted({*THRESHOLDS, self.threshold}))

    @property
    def rejected(self) -> int:
        """The number of recordings that the threshold rejected."""
        return sum(bool(heard.rejected) for _, heard in self.trials)

    @cached_property
    def aligned(self) -> list[list[Pair]]:
        """Each trial's words, paired with the fewest errors."""
        align = _align_sentence if self.of_sentences else _align_label
        return [align(said.text or "", heard.text) for said, heard in self.trials]

    @cached_property
    def tallies(self) -> list[tuple[int, int]]:
        """Each trial's errors and words."""
        return [
            (
                sum(pair.kind != "correct" for pair in own),
                sum(pair.kind != "insertion" for pair in own),
            )
            for own in self.aligned
        ]

    @property
    def words(self) -> int:
        """The number of words that were said."""
        return sum(words for _, words in self.tallies)

    @property
    def errors(self) -> int:
        """The number of wrong, missing and added words."""
        return sum(errors for errors, _ in self.tallies)

    @property
    def edits(self) -> dict[str, int]:
        """The errors as `substitutions`, `deletions` and `insertions`."""
        counts = Counter[str](pair.kind for own in self.aligned for pair in own)
        return {f"{kind}s": counts[kind] for kind in ("substitution", "deletion", "insertion")}

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction."""
        return self.errors / max(self.words, 1)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the error rate: Wilson's, or a bootstrap over the sentences."""
        if self.of_sentences:
            return bootstrap_interval(self.tallies)
        return wilson_interval(self.errors, self.words)

    @property
    def by_speaker(self) -> dict[str, "Evaluation"]:
        """The trials of each speaker. Empty if the corpus names none."""
        if not any(trial.utterance.speaker for trial in self.trials):
            return {}
        return self._grouped([trial.utterance.speaker or "(unnamed)" for trial in self.trials])

    @property
    def by_word(self) -> dict[str, "Evaluation"]:
        """The trials of each label."""
        return self._grouped([trial.utterance.text or "" for trial in self.trials])

    @property
    def worst(self) -> list[Trial]:
        """The trials with most errors, and of equals the most confident: often a wrong label."""
        return [trial for trial, _ in self.mistakes]

    @property
    def mistakes(self) -> list[tuple[Trial, list[Pair]]]:
        """The `worst` trials, each with its aligned words."""
        places = [place for place, (errors, _) in enumerate(self.tallies) if errors]
        places.sort(key=lambda i: (-self.tallies[i][0], -self.trials[i].recognition.confidence))
        return [(self.trials[place], self.aligned[place]) for place in places]

    @property
    def confusions(self) -> list[Confusion]:
        """The kinds of error, the commonest first."""
        pairs = Counter(p[:2] for _, own in self.mistakes for p in own if p.kind != "correct")
        return [Confusion(*pair, times) for pair, times in pairs.most_common()]

    def to_dict(self) -> dict[str, Any]:
        """The figures, as JSON can hold them."""
        worst = [
            {
                "path": str(said.path),
                "start": said.start,
                "end": said.end,
                "said": said.text,
                "heard": heard.text,
                "confidence": heard.confidence,
                **({"aligned": [pair._asdict() for pair in pairs]} if self.of_sentences else {}),
            }
            for (said, heard), pairs in self.mistakes
        ]
        return {
            **self._totals(),
            **({"method": self.method} if self.method else {}),
            **({"threshold": self.threshold, "rejected": self.rejected} if self.threshold else {}),
            "trade_off": [point._asdict() for point in self.trade_off],
            "speakers": {name: part._totals() for name, part in self.by_speaker.items()},
            "confusions": [confusion._asdict() for confusion in self.confusions],
            "worst": worst,
        }

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"Word error rate {self.wer:.2%}: {self.errors} wrong in {self.words} "
            f"(95% interval {low:.2%} to {high:.2%})"
        )

    def __repr__(self) -> str:
        return f"<{self}>"

    def _totals(self) -> dict[str, Any]:
        return {
            "utterances": len(self.trials),
            "words": self.words,
            "errors": self.errors,
            **(self.edits if self.of_sentences else {}),
            "wer": self.wer,
            "interval": list(self.interval),
        }

    def _grouped(self, keys: list[str]) -> dict[str, "Evaluation"]:
        groups = defaultdict(list)
        for key, trial in zip(keys, self.trials, strict=True):
            groups[key].append(trial)
        return {key: replace(self, trials=tuple(groups[key]), method="") for key in sorted(groups)}


def _align_label(said: str, heard: str) -> list[Pair]:
    return [
        Pair(said, heard, "correct" if said == heard else "substitution" if heard else "deletion")
    ]


def _align_sentence(reference: str, text: str) -> list[Pair]:
    from latens.metrics.edits import pair_words  # Single words need not wait for its library.

    said, heard, pairs = words_of(reference), words_of(text), []
    for first, second in pair_words([*map(plain, said)], [*map(plain, heard)]):
        one, other = "" if first is None else said[first], "" if second is None else heard[second]
        if one and other:
            pairs.append(
                Pair(one, other, "correct" if plain(one) == plain(other) else "substitution")
            )
        else:
            pairs.append(Pair(one, other, "deletion" if one else "insertion"))
    return pairs
