"""What a recognizer says about a recording, and about its own training."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TimedWord:
    """A word and where it lies, in seconds from the start of the file."""

    word: str
    start: float
    end: float


@dataclass(frozen=True)
class Recognition:
    """The result for one recording.

    Attributes
    ----------
    path : Path or None
        None for a waveform.
    text : str
        Empty for digital silence.
    confidence : float
        From 0 to 1: how far the word is ahead of the others in the vocabulary.
    words : tuple of TimedWord
    """

    path: Path | None
    text: str
    confidence: float
    words: tuple[TimedWord, ...]


@dataclass(frozen=True)
class TrainingSummary:
    """What a recognizer was trained on. It names no file and no speaker.

    Attributes
    ----------
    takes : tuple of int
        The recordings of each word.
    seconds : float
    speakers : int
        0 if the corpus did not say.
    copies : int
        The perturbed copies made of each recording.
    """

    takes: tuple[int, ...]
    seconds: float
    speakers: int
    copies: int
