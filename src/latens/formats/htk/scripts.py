"""Script files: HTK's lists of data files."""

import re
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from latens.core.errors import FileError
from latens.formats.text import read_text

_ENTRY = re.compile(r"(?:([^=]+)=)?([^\[]+|.*[^\]])(?:\[ *([0-9]{1,15}) *, *([0-9]{1,15}) *\])?")
_NAME = re.compile(r""""([^"]*)"|'([^']*)'(?!\S)|((?:\[[ 0-9,]{1,40}\]|\S)+)""")


class Entry(NamedTuple):
    """A `file`, the `name` that its labels go by, and any `first` and `last` frame or sample."""

    file: str
    name: str
    first: int | None = None
    last: int | None = None


def read_script(path: str | PathLike[str]) -> list[Entry]:
    """Read lines of ``[name=]file[[first,last]]``."""
    entries = []
    for number, line in enumerate(read_text(Path(path)).split("\n"), 1):
        if not (names := ["".join(groups) for groups in _NAME.findall(line)]):
            continue
        found = _ENTRY.fullmatch(names[0])
        if len(names) > 1 or not found or "\0" in line:
            raise FileError(
                path,
                f"line {number} is {line[:80]!r}. Give one file on each line, as in a.mfc or "
                "name.mfc=a.mfc[0,99], with quotes around any spaces.",
            )
        first, last = (int(one) if one else None for one in found.group(3, 4))
        if (first or 0) > (last or 0):
            raise FileError(path, f"line {number} has a segment that ends before it starts.")
        entries.append(Entry(found[2], found[1] or found[2], first, last))
    if not entries:
        raise FileError(path, "lists no files. Put one on each line.")
    return entries
