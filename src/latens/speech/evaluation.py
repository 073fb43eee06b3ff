"""How a recognizer did on labelled recordings."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from latens.formats.corpus import Utterance
from latens.metrics.intervals import wilson_interval
from latens.speech.results import Recognition


class Trial(NamedTuple):
    """A labelled recording, and what it was taken for."""

    utterance: Utterance
    recognition: Recognition

    @property
    def is_error(self) -> bool:
        """Whether the text differs from the label."""
        return self.recognition.text != self.utterance.text


class Confusion(NamedTuple):
    """How often one word was taken for another."""

    said: str
    heard: str
    times: int


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The trials of a test. A label counts as one word, even if it has spaces.

    Attributes
    ----------
    trials : tuple of Trial
    method : str
        How the recordings were kept apart from training, if latens arranged that.
    """

    trials: tuple[Trial, ...]
    method: str = ""

    @property
    def errors(self) -> int:
        """The number of wrong words."""
        return sum(trial.is_error for trial in self.trials)

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction."""
        return self.errors / len(self.trials)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of the error rate."""
        return wilson_interval(self.errors, len(self.trials))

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
        """The errors, the most confident first: those are often wrong labels."""
        errors = [trial for trial in self.trials if trial.is_error]
        return sorted(errors, key=lambda trial: -trial.recognition.confidence)

    @property
    def confusions(self) -> list[Confusion]:
        """The kinds of error, the commonest first."""
        pairs = Counter((said.text or "", heard.text) for said, heard in self.worst)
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
            }
            for said, heard in self.worst
        ]
        return {
            **self._totals(),
            **({"method": self.method} if self.method else {}),
            "speakers": {name: part._totals() for name, part in self.by_speaker.items()},
            "confusions": [confusion._asdict() for confusion in self.confusions],
            "worst": worst,
        }

    def __str__(self) -> str:
        low, high = self.interval
        return (
            f"Word error rate {self.wer:.2%}: {self.errors} wrong in {len(self.trials)} "
            f"(95% interval {low:.2%} to {high:.2%})"
        )

    def __repr__(self) -> str:
        return f"<{self}>"

    def _totals(self) -> dict[str, Any]:
        return {
            "utterances": len(self.trials),
            "words": len(self.trials),
            "errors": self.errors,
            "wer": self.wer,
            "interval": list(self.interval),
        }

    def _grouped(self, keys: list[str]) -> dict[str, "Evaluation"]:
        groups = defaultdict(list)
        for key, trial in zip(keys, self.trials, strict=True):
            groups[key].append(trial)
        return {key: Evaluation(tuple(groups[key])) for key in sorted(groups)}
