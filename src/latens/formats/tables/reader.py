"""From a file to named columns."""

from collections.abc import Collection, Iterable
from itertools import chain, islice
from os import PathLike
from pathlib import Path

from latens.core.errors import FileError
from latens.formats.tables.bare import bare_rows
from latens.formats.tables.delimited import find_separator, split_rows
from latens.formats.tables.header import HEAD_ROWS, Row, find_header, is_value, name_key
from latens.formats.tables.table import Table
from latens.formats.text import decode, read_bytes

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"})
MAX_CELLS = 50_000_000

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SUMMARY_WORDS = frozenset({"total", "totals", "grandtotal", "sum", "mean", "average"})


def read_table(
    path: str | PathLike[str], *, expect: Collection[str] = (), bare: bool = False
) -> Table:
    """Read a CSV, TSV or spreadsheet file, by its content.

    Rows above the header, blank rows and blank columns without a name are passed over.

    Parameters
    ----------
    path : path
        A file of at most 256 MB and 50 million cells.
    expect : collection of str
        Names that the header may hold. They help to find it, and none is required.
    bare : bool
        Whether to accept numbers with no header, or with only blanks between them.

    Raises
    ------
    FileError
        If the file holds no table, or a row does not fit the header.
    """
    path = Path(path)
    data = read_bytes(path)
    if data.startswith(_WORKBOOK_SIGNATURES):
        from latens.formats.tables.workbook import sheet_rows

        separator, rows = None, sheet_rows(data, expect, path)
    else:
        text = decode(data, path)
        if bare and (found := bare_rows(text, path)):
            separator, names, body = found
            lines, columns = _gather(body, names, path)
            return Table(path, list(zip(names, columns, strict=True)), lines, separator)
        separator = find_separator(text, expect)
        rows = split_rows(text, separator, path)

    head = list(islice(rows, HEAD_ROWS))
    header = find_header(head, expect)
    if header is None:
        raise FileError(path, "has no row of column names. Put one above the values")
    names = [name.strip() for name in head[header.position][1]]
    while not names[-1]:
        names.pop()
    lines, columns = _gather(chain(head[header.position + 1 :], rows), names, path)
    kept = [
        (name or f"column {number}", cells)
        for number, (name, cells) in enumerate(zip(names, columns, strict=True), start=1)
        if name or "".join(cells).strip()
    ]
    _refuse_totals(kept[0][1], lines, path)
    return Table(path, kept, lines, separator)


def _gather(rows: Iterable[Row], names: list[str], path: Path) -> tuple[list[int], list[list[str]]]:
    """The line numbers and the columns of the rows that are not blank."""
    width = len(names)
    max_rows = MAX_CELLS // width
    lines: list[int] = []
    flat: list[str] = []  # A list for each row would keep the garbage collector busy.
    for line, cells in rows:
        if not "".join(cells).strip():
            continue
        if len(cells) != width:
            if extra := " ".join(cells[width:]).strip():
                raise FileError(
                    path,
                    f"line {line} has {extra[:60]!r} beyond the last column, {names[-1]!r}. "
                    "Name that column, or put quotes around a cell that holds the separator",
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if len(lines) == max_rows:
            raise FileError(path, f"is over the limit of {MAX_CELLS:,} cells. Split it")
        lines.append(line)
        flat += cells
    return lines, [flat[column::width] for column in range(width)]


def _refuse_totals(first_column: list[str], lines: list[int], path: Path) -> None:
    """A row of totals would pass for one more measurement."""
    before, last = ["", "", *first_column[-2:]][-2:]
    if is_value(before) and name_key(last).rstrip(":") in _SUMMARY_WORDS:
        raise FileError(path, f"line {lines[-1]} ({last!r}) sums up the rows above. Delete it")
