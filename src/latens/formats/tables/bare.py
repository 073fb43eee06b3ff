"""Columns of numbers as scientific programs write them: no header, or only blanks between."""

import io
import re
from itertools import islice
from pathlib import Path

import numpy as np

from latens.core.errors import FileError
from latens.formats.tables.header import HEAD_ROWS, Row

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")
_COMMENT_MARKS = ("#", "%")
MOST_COLUMNS = 1000
_MOST_VALUES = 50_000_000


def bare_rows(text: str, path: Path) -> tuple[str, list[str], list[Row]] | None:
    """The separator, column names and rows of such text. None for an ordinary table."""
    above: list[str] = []
    for line in filter(str.strip, islice(io.StringIO(text), HEAD_ROWS)):
        separator = _separator_of(line)
        if all(_NUMBER.fullmatch(cell.strip() or "0") for cell in line.split(separator)):
            break
        above.append(line.strip())
    else:
        return None
    width, last = len(line.split(separator)), "".join(above[-1:])
    if not all(one.startswith(_COMMENT_MARKS) for one in above) and (
        width == 1
        or separator == ","
        or (separator or "\n") in last
        or _GROUPED.fullmatch(line.strip())
    ):
        return None
    if width == 1 and "," in line:
        raise FileError(
            path, f"has no column names, so {line.strip()!r} may be one number or two. Add them"
        )
    lines = [(number, line) for number, line in enumerate(io.StringIO(text), 1) if line.strip()]
    rows = [
        (number, line.rstrip("\n").split(separator))
        for number, line in lines[len(above) :]
        if not line.lstrip().startswith(_COMMENT_MARKS)
    ]
    if len(rows) == 1:  # A series, laid on its side.
        width, rows = 1, [(rows[0][0], [cell]) for cell in rows[0][1]]
    names = [name.strip() for name in last.lstrip("#% ").split(separator)]
    if len(names) != width or not all(names):
        names = [f"column {number}" for number in range(1, width + 1)]
    return separator or "\t", names, rows


def _separator_of(line: str) -> str | None:
    """None stands for blanks. Commas that could be decimal ones are not taken."""
    if mark := next((mark for mark in ";\t" if mark in line), None):
        return mark
    return "," if "," in line and not all(map(_NUMBER.fullmatch, line.split())) else None


def read_npy(path: Path) -> np.ndarray:
    """A NumPy file of real numbers, as an array of shape (rows, columns)."""
    try:
        values: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise FileError(path, f"cannot be read as an array ({error}). Save it again") from None
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.size:
        raise FileError(
            path, f"holds {values.dtype} of shape {values.shape}. Save real numbers, in columns"
        )
    values = values.reshape(-1, 1) if values.size == max(values.shape) else values
    if values.shape[1] > MOST_COLUMNS or values.size > _MOST_VALUES:
        raise FileError(
            path,
            f"has the shape {values.shape}, over the limit of {MOST_COLUMNS:,} columns or "
            f"{_MOST_VALUES:,} values. Put each series in a column, or save less",
        )
    return values
