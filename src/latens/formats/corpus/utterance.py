"""One entry of a corpus."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from latens.core.errors import FileError
from latens.formats.audio import Audio, RawFormat, read_audio, read_blocks
from latens.formats.frames import Stored, holds_features


@dataclass(frozen=True, slots=True)
class Utterance:
    """A recording, or a stretch of one, and what is known of it.

    Attributes
    ----------
    path : Path
        The file of audio or of precomputed features, which has not been checked to exist.
    text, speaker : str or None
        What is said, and by whom.
    start, end : float or None
        The stretch, in seconds. None is the beginning or the end of the file.
    raw : RawFormat or None
        How to read the file if it has no header.
    id : str or None
        Its name in a Kaldi directory or an HTK script file.
    annotation : Path or None
        The TextGrid, ELAN or Audacity file that it comes from.
    tier : str or None
        The name of its tier there.
    stored : Stored or None
        Where in the file its features are, if a list says so.
    """

    path: Path
    text: str | None = None
    speaker: str | None = None
    start: float | None = None
    end: float | None = None
    raw: RawFormat | None = None
    id: str | None = field(default=None, compare=False)
    annotation: Path | None = field(default=None, compare=False)
    tier: str | None = field(default=None, compare=False)
    stored: Stored | None = None

    @property
    def is_precomputed(self) -> bool:
        """Whether the file holds features in the place of audio."""
        return self.stored is not None or holds_features(self.path)

    @property
    def recording(self) -> Path:
        """What outputs are named after: its file, unless that holds the features of many."""
        if self.stored is None or self.id is None:
            return self.path
        name = self.id.removeprefix(f"{self.path.parent}{os.sep}")
        return self.path.parent / (name if self.stored.offset is None else f"{name}.ark")

    @property
    def name(self) -> str:
        """For showing to people: the id, or else the path and any stretch."""
        if self.id is not None:
            return self.id
        if self.start is None and self.end is None:
            return str(self.path)
        end = "" if self.end is None else f"{self.end:.10g}"
        return f"{self.path} [{self.start or 0:.10g}-{end} s]"

    def read(self) -> Audio:
        """Read the audio, or raise `FileError`."""
        self.require_audio()
        return read_audio(self.path, start=self.start, end=self.end, raw=self.raw)

    def read_blocks(self) -> Iterator[Audio]:
        """The same in consecutive blocks, for a recording of any length."""
        self.require_audio()
        return read_blocks(self.path, start=self.start, end=self.end, raw=self.raw)

    def require_audio(self) -> None:
        """Raise `FileError` if it is precomputed."""
        if self.is_precomputed:
            cause = "holds precomputed features, and this needs the waveform. Give the audio."
            raise FileError(self.name, cause)


def clean_label(label: str) -> str | None:
    """A label without padding and with its accents composed, or None if it is blank."""
    return unicodedata.normalize("NFC", label.rstrip("\0").strip()) or None


def clean_transcript(text: str) -> str | None:
    """A clean label whose lines are joined with spaces, or None if it is blank."""
    return clean_label(re.sub(r"\s*\n\s*", " ", text))


def is_stretch(start: float | None, end: float | None) -> bool:
    """Whether these times, in seconds, can bound a part of a recording."""
    return 0 <= (start or 0) < (float("inf") if end is None else end)
