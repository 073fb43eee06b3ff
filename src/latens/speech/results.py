"""What a recognizer says about a recording, and about its own training."""

from dataclasses import dataclass
from pathlib import Path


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
        Empty for digital silence.
    confidence : float
        From 0 to 1: how likely the text is to be right. For an alignment, the mean of its words'.
    words : tuple of TimedWord
    alternatives : tuple of Alternative
        The best texts, if they were asked for.
    phones : tuple of TimedPhone
        For an alignment by phones or letters.
    """

    path: Path | None
    text: str
    confidence: float
    words: tuple[TimedWord, ...]
    alternatives: tuple[Alternative, ...] = ()
    phones: tuple[TimedPhone, ...] = ()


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
