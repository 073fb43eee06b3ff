"""The rows of a spreadsheet."""

import io
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from latens.core.errors import FileError
from latens.formats.tables.header import HEAD_ROWS, Row, find_header

MAX_UNPACKED_BYTES = 2**30


def sheet_rows(data: bytes, expect: Collection[str], path: Path) -> Iterator[Row]:
    """Every row of the one visible sheet that holds the table. `data` is the content of `path`."""
    try:
        _check_unpacked_size(data, path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    except (CalamineError, zipfile.BadZipFile) as error:
        cause = f"cannot be read as a spreadsheet ({error}). Save it again as xlsx or CSV"
        raise FileError(path, cause) from error

    def fit(sheet: CalamineSheet) -> tuple[int, ...]:
        header = find_header(list(islice(_rows(sheet), HEAD_ROWS)), expect)
        return (header.expected_names, header.matching_rows > 1) if header else ()

    fits = {sheet: fit(sheet) for sheet in sheets if sheet.height}
    best = [sheet for sheet in fits if fits[sheet] == max(fits.values())]
    if len(best) > 1:
        names = ", ".join(repr(sheet.name) for sheet in best)
        raise FileError(path, f"the sheets {names} could each be the table. Hide all but one")
    return _rows(best[0]) if best else iter(())


def _check_unpacked_size(data: bytes, path: Path) -> None:
    if data.startswith(b"PK"):
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if size > MAX_UNPACKED_BYTES:
            limit = f"{MAX_UNPACKED_BYTES >> 20} MB"
            raise FileError(path, f"unpacks to over the limit of {limit}. Save it as CSV")


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for line, cells in enumerate(rows, start=1):
        yield line, [_spelling(cell) for cell in cells]


def _spelling(cell: object) -> str:
    """A cell as a spreadsheet shows it by default."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.value if isinstance(cell, CellError) else str(cell)
