"""What is kept of a speaker, and what is found and decided about a recording."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.speech.speakers.sounds import Speech


class Enrolment(NamedTuple):
    """A speaker's print in each system, the seconds of speech behind them, and its checksums."""

    prints: tuple[Floats, ...]
    seconds: float
    marks: tuple[int, ...]


class Scores(NamedTuple):
    """One recording against every speaker.

    Attributes
    ----------
    values : (speakers,)
        As `Decision.score`, or minus infinity if there is a `reason` not to decide.
    marks : tuple of int
        The checksums of its sounds.
    """

    values: Floats
    seconds: float
    reason: str | None
    marks: tuple[int, ...]

    @classmethod
    def of(cls, speech: Speech, rows: Sequence[Floats], n_speakers: int) -> "Scores":
        """The mean of the (speakers,) scores of each sound, by its length."""
        if not rows:
            return cls(np.full(n_speakers, -np.inf), 0.0, speech.reason, ())
        seconds = [sound.seconds for sound in speech.sounds]
        marks = tuple(sound.mark for sound in speech.sounds)
        return cls(np.average(rows, axis=0, weights=seconds), round(sum(seconds), 2), None, marks)


@dataclass(frozen=True)
class Decision:
    """Whether a recording is of a speaker. It is true only if `accepted`.

    Attributes
    ----------
    speaker : str or None
        The one who was claimed, or else the likeliest. None if there was no speech to identify.
    accepted : bool
        Whether the score reaches the threshold. Never where either is None.
    score : float or None
        A natural log-likelihood ratio, if the model is calibrated. None if there was no speech.
    threshold : float or None
        None if the model is not calibrated.
    reason : str or None
        Why nothing could be decided.
    seconds : float
        Of speech.
    """

    speaker: str | None
    accepted: bool
    score: float | None
    threshold: float | None
    reason: str | None
    seconds: float

    @property
    def outcome(self) -> str:
        """One of accepted, rejected, cannot decide, and without a threshold, nearest."""
        if self.reason:
            return "cannot decide"
        return "nearest" if self.threshold is None else "accepted" if self.accepted else "rejected"

    def to_dict(self) -> dict[str, Any]:
        """For JSON."""
        return {"outcome": self.outcome, **asdict(self)}

    def __bool__(self) -> bool:
        return self.accepted
