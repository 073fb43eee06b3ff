"""Master label files."""

import math
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from latens.core.errors import FileError
from latens.formats.htk.parameters import TICKS
from latens.formats.htk.strings import STRING, quoted, unquoted
from latens.formats.output import atomic_write
from latens.formats.text import read_text

MARK = "#!MLF!#"

_WILD = re.compile(r"[*?%]")
_TIME = re.compile(r"[0-9]{1,18}(\.[0-9]*)?")
_SCORE = re.compile(r"[-+]?[0-9]{1,30}(\.[0-9]*)?([eE][-+]?[0-9]{1,2})?")


class Label(NamedTuple):
    """A `name`, with any times in seconds, its score, and the names at the levels `above` it."""

    name: str
    start: float | None = None
    end: float | None = None
    score: float | None = None
    above: tuple[str, ...] = ()


class MasterLabels:
    """The `entries` of a file, each a pattern and its labels. The first that matches counts."""

    def __init__(self, entries: list[tuple[str, list[Label]]]) -> None:
        self.entries = entries
        self._by_name: dict[str, list[int]] = {}
        for place, (pattern, _) in enumerate(entries):
            name = _stem(pattern).rpartition("/")[2]
            self._by_name.setdefault("*" if _WILD.search(name) else name, []).append(place)

    def find(self, file: str) -> list[Label] | None:
        """The labels of a data file, whatever the extensions of its name and of the pattern."""
        stem = _stem(file.replace("\\", "/"))
        name = stem.rpartition("/")[2]
        for place in sorted([*self._by_name.get(name, ()), *self._by_name.get("*", ())]):
            pattern, labels = self.entries[place]
            pattern = _stem(pattern).replace("[", "[[]").replace("%", "?")
            if pattern in (name, f"*/{name}") or any(
                fnmatchcase(one, pattern) for one in (stem, f"/{stem}")
            ):
                return labels
        return None


def read_mlf(path: str | PathLike[str]) -> MasterLabels:
    """Read the labels that the file holds itself. Of several alternatives, the first is kept."""
    lines = [
        (number, text)
        for number, line in enumerate(read_text(Path(path)).split("\n"), 1)
        if (text := line.strip())
    ]
    if not lines or lines[0][1] != MARK:
        raise FileError(path, f"does not begin with {MARK}. Give a master label file.")
    entries: list[tuple[str, list[Label]]] = []
    labels: list[Label] | None = None
    for number, line in lines[1:]:
        fields = re.findall(STRING, line)
        if labels is None and line != MARK:
            if len(fields) > 1 and fields[1] in ("->", "=>"):
                raise FileError(path, f"line {number} points to a folder. Put its labels in here.")
            if len(fields) > 1:
                raise FileError(path, f'line {number} should name a file, as in "*/a.lab".')
            entries.append((unquoted(fields[0]), labels := []))
        elif line in (".", "///"):
            labels = None if line == "." else []
        elif re.fullmatch(r'".*\.(lab|rec)"', line):
            raise FileError(path, f"line {number} begins another file. Put a full stop before it.")
        elif labels is not None:
            labels.append(_label(fields))
    if labels is not None:
        raise FileError(path, "ends without a full stop, so it may be cut short. Complete it.")
    return MasterLabels(entries)


def write_mlf(path: str | PathLike[str], entries: Mapping[str, Sequence[Label | str]]) -> None:
    """Write labels under their patterns, such as ``*/a.lab``."""
    lines = [MARK]
    for pattern, labels in entries.items():
        own = (Label(one) if isinstance(one, str) else one for one in labels)
        lines += [quoted(pattern, always=True), *map(_line, own), "."]
    atomic_write(path, "\n".join([*lines, ""]).encode())


def _stem(name: str) -> str:
    return re.sub(r"\.[^./]*$", "", name)


def _label(fields: list[str]) -> Label:
    """From ``[start [end]] name [score] {name [score]}``. A number alone is a name."""
    times: list[float | None] = []
    while len(times) < 2 and len(fields) > 1 and _TIME.fullmatch(fields[0]):
        times.append(float(fields.pop(0)) / TICKS)
    name, *rest = fields
    score = float(rest[0]) if rest and _SCORE.fullmatch(rest[0]) else None
    above = tuple(unquoted(one) for one in rest if not _SCORE.fullmatch(one))
    start, end, *_ = *times, None, None
    return Label(unquoted(name), start, end, score, above)


def _line(label: Label) -> str:
    times = [str(round(time * TICKS)) for time in (label.start, label.end) if time is not None]
    score = [f"{label.score:f}"] if label.score is not None and math.isfinite(label.score) else []
    return " ".join([*times, quoted(label.name), *score, *map(quoted, label.above)])
