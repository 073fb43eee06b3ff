"""Write results as CSV that a spreadsheet shows as it is."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from latens.formats.output import atomic_write, check_replaceable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_spreadsheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write the rows. Text that would be run as a formula gets an apostrophe before it."""
    atomic_write(path, _as_csv([header, *([_inert(cell) for cell in row] for row in rows)]))


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write plain CSV to an open file. Only the header may hold users' text."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(rows)


def check_spreadsheet(path: Path, header: Sequence[str]) -> None:
    """Refuse a path that cannot be written, or that holds anything but earlier results."""
    check_replaceable(path, _as_csv([header]), "a sheet of earlier results")


def as_typed(cell: str) -> str:
    """The text of a cell, without any apostrophe that only keeps it from being a formula."""
    return cell[1:] if cell.startswith("'") and _inert(cell[1:]) == cell else cell


def _as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # Unquoted text would be cut at semicolons where those are the separator.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")  # Excel needs the mark.


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
