"""Labels taken from file names by a pattern such as `{text}_{speaker}_{take}.wav`."""

import re
import unicodedata
from pathlib import Path

from latens.core.errors import FileError, InputError
from latens.formats.corpus.utterance import clean_label

_FIELD = re.compile(r"(\{[^\W\d]\w*(?::d)?\}|\*)")


class NamePattern:
    """A pattern for the last parts of a path. `{name}` and `*` stand for text within one part."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/").removeprefix("./")
        self._depth = pattern.count("/") + 1
        self._longest = _compile(pattern, lazy="")
        self._shortest = _compile(pattern, lazy="?")
        if "text" not in self._longest.groupindex or re.search("[{}]", _FIELD.sub("", pattern)):
            raise InputError(
                f"the pattern {self._pattern!r} needs {{text}} for the label, and a name in each "
                "pair of braces, as in '{text}_{speaker}_{take}.wav'"
            )

    def labels(self, folder: Path, name: str) -> tuple[str, str | None]:
        """The text and the speaker of the file `name`, a path within `folder`."""
        tail = unicodedata.normalize("NFC", "/".join(name.split("/")[-self._depth :]))
        text, speaker = _labels(self._longest.fullmatch(tail))
        if text is None:
            cause = f"does not match {self._pattern!r}. Rename it, or change the pattern"
            raise FileError(folder / name, cause)
        if (other := _labels(self._shortest.fullmatch(tail))) != (text, speaker):
            readings = f"{text!r} or {other[0]!r}" if text != other[0] else "two speakers' names"
            raise FileError(
                folder / name,
                f"can be read as {readings} by {self._pattern!r}. Rename it, or mark a field "
                "of digits as in {take:d}",
            )
        return text, speaker


def _compile(pattern: str, *, lazy: str) -> re.Pattern[str]:
    seen = set()
    pieces = []
    for piece in _FIELD.split(pattern):
        name, _, digits = piece[1:-1].partition(":")
        if not _FIELD.fullmatch(piece):
            pieces.append(re.escape(piece))
        elif piece == "*":
            pieces.append(f"[^/]*{lazy}")
        elif name in seen:
            pieces.append(f"(?P={name})")
        else:
            seen.add(name)
            pieces.append(f"(?P<{name}>{'[0-9]' if digits else '[^/]'}+{lazy})")
    return re.compile("".join(pieces), re.IGNORECASE)


def _labels(match: re.Match[str] | None) -> tuple[str | None, str | None]:
    fields = match.groupdict() if match else {}
    return clean_label(fields.get("text", "")), clean_label(fields.get("speaker", ""))
