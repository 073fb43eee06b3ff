"""Columns of numbers as scientific programs write them: no header, or only blanks between."""

import io
import re
from itertools import islice
from pathlib import Path

import numpy as np

from latens.core.errors import FileError
from latens.formats.tables.header import HEAD_ROWS, Row

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan?", re.IGNORECASE)
_COMMENT_MARKS = ("#", "%")


def bare_rows(text: str, path: Path) -> tuple[str, list[str], list[Row]] | None:
    """The separator, column names and rows of such text. None for an ordinary table."""
    above: list[str] = []
    for line in filter(None, map(str.strip, islice(io.StringIO(text), HEAD_ROWS))):
        separator = (
            ";" if ";" in line else "," if re.search(r"[.].*,|,.*[.,]|,[- ]", line) else None
        )
        if separator == "," and all(map(_NUMBER.fullmatch, line.split())):
            separator = None
        if all(_NUMBER.fullmatch(cell.strip()) for cell in line.split(separator)):
            break
        above.append(line)
    else:
        return None
    width = len(line.split(separator))
    names = "".join(above[-1:]).lstrip("#% ").split(separator)
    is_spaced = separator is None and width > 1 and "\t" not in line and len(names) == width
    if not is_spaced and not all(one.startswith(_COMMENT_MARKS) for one in above):
        return None
    if width == 1 and "," in line:
        raise FileError(
            path, f"has no column names, so {line[:30]!r} may be one number or two. Add them"
        )
    if len(names) != width or not above:
        names = [f"column {number}" for number in range(1, width + 1)]
    lines = [(number, line.strip()) for number, line in enumerate(io.StringIO(text), 1)]
    rows = [(number, line) for number, line in lines if line][len(above) :]
    return (
        separator or "\t",
        [name.strip() for name in names],
        [(n, line.split(separator)) for n, line in rows if not line.startswith(_COMMENT_MARKS)],
    )


def read_npy(path: Path) -> np.ndarray:
    """A NumPy file of real numbers, as an array of shape (rows, columns)."""
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise FileError(path, f"cannot be read as an array ({error}). Save it again") from None
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.size:
        raise FileError(
            path, f"holds {values.dtype} of shape {values.shape}. Save real numbers, in columns"
        )
    return values.reshape(-1, 1) if values.size == max(values.shape) else values
