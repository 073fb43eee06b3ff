"""What a recognizer says about a recording, and about its own training."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self


@dataclass(frozen=True)
class TimedWord:
    """A word, where it lies in seconds from the start of the file, and how sure that is."""

    word: str
    start: float
    end: float
    confidence: float = 1.0


@dataclass(frozen=True)
class TimedPhone:
    """The same for a phone or a letter."""

    phone: str
    start: float
    end: float


@dataclass(frozen=True)
class Alternative:
    """An entry of an N-best list, and its share of the odds."""

    text: str
    probability: float


@dataclass(frozen=True)
class Recognition:
    """The result for one recording.

    Attributes
    ----------
    path : Path or None
        None for a waveform.
    text : str
        Empty for digital silence, and for a sound that was rejected as unknown.
    confidence : float
        From 0 to 1: how likely the text is to be right. For an alignment, the mean of its words'.
    words : tuple of TimedWord
    alternatives : tuple of Alternative
        The best texts, if they were asked for.
    phones : tuple of TimedPhone
        For an alignment by phones or letters.
    rejected : str
        The best text, if a threshold took it away.
    """

    path: Path | None
    text: str
    confidence: float
    words: tuple[TimedWord, ...]
    alternatives: tuple[Alternative, ...] = ()
    phones: tuple[TimedPhone, ...] = ()
    rejected: str = ""

    def unless_below(self, threshold: float) -> Self:
        """The result, with no text and no words if its confidence is under the `threshold`."""
        if self.confidence >= threshold:
            return self
        return replace(self, text="", words=(), rejected=self.text or self.rejected)


@dataclass(frozen=True)
class Detection(Recognition):
    """The result for one sound in a stream. Times are in seconds from the start of the stream.

    Attributes
    ----------
    start, end : float
        Of the stretch that was searched. The `words` have their own.
    final : bool
        Otherwise the sound goes on, and a later result replaces this one.
    """

    start: float = field(kw_only=True)
    end: float = field(kw_only=True)
    final: bool = field(kw_only=True)

    def later_by(self, seconds: float) -> Self:
        """The same, in a stream that began so much earlier."""

        def times(one: "Detection | TimedWord") -> dict[str, Any]:
            return {"start": round(one.start + seconds, 6), "end": round(one.end + seconds, 6)}

        words = tuple(replace(one, **times(one)) for one in self.words)
        return replace(self, words=words, **times(self))


@dataclass(frozen=True)
class Commands(Recognition):
    """The result for a long recording: all that was found in it, and the lowest confidence.

    Attributes
    ----------
    commands : tuple of Detection
    """

    commands: tuple[Detection, ...] = ()


@dataclass(frozen=True)
class AdaptationSummary:
    """What a recognizer was adapted to, and how.

    Attributes
    ----------
    recordings : int
    seconds : float
    supervised : bool
    steps : tuple of str
        "fMLLR", each regression class's form of MLLR, and "MAP". None if there was too little.
    gain : float
        In log likelihood, in nats a frame.
    """

    recordings: int
    seconds: float
    supervised: bool
    steps: tuple[str, ...]
    gain: float


@dataclass(frozen=True)
class TrainingSummary:
    """What a recognizer was trained on. It names no file and no speaker.

    Attributes
    ----------
    takes : tuple of int
        The recordings of each word, or for sentences the one number of them all.
    seconds : float
    speakers : int
        0 if the corpus did not say.
    copies : int
        The perturbed copies made of each recording.
    noisy_copies : int
        Those with recorded noise.
    mmi : tuple of float
        The objective of discriminative training, at its start and after each step.
    adaptations : tuple of AdaptationSummary
    with_segments : bool
    """

    takes: tuple[int, ...]
    seconds: float
    speakers: int
    copies: int
    noisy_copies: int = 0
    mmi: tuple[float, ...] = ()
    adaptations: tuple[AdaptationSummary, ...] = ()
    with_segments: bool = False
