"""A table whose cells stay text until they are asked for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from latens.core.errors import FileError
from latens.formats.tables.cells import BadCellError
from latens.formats.tables.header import name_key
from latens.formats.tables.numbers import parse_numbers, parse_plain_numbers, shown_mark


class Table:
    """Named columns of equal length, from `read_table`.

    A column is found by its exact name, or else regardless of letter case, spaces, hyphens and
    underscores. An absent column or an unusable cell raises `FileError`.

    Attributes
    ----------
    path : Path
        The file.
    names : tuple of str
        The column names, as the file spells them. One that it leaves blank is ``column N``.
    lines : list of int
        The line of the file, from 1, on which each row starts.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[tuple[str, list[str]]],
        lines: list[int],
        separator: str | None,
    ) -> None:
        self.path = path
        self.names = tuple(name for name, _ in columns)
        self.lines = lines
        self._columns = [cells for _, cells in columns]
        self._separator = separator  # None for a spreadsheet

    def __len__(self) -> int:
        return len(self.lines)

    def has(self, name: str) -> bool:
        """Whether there is such a column."""
        return bool(self._positions(name))

    def text(self, name: str) -> list[str]:
        """The cells of a column as they are spelled, without padding."""
        positions = self._positions(name)
        if not positions:
            names = ", ".join(map(repr, self.names))
            raise FileError(self.path, f"has no column {name!r}. Its columns are {names}")
        if len(positions) > 1:
            raise FileError(self.path, f"has several columns named {name!r}. Rename all but one")
        return list(map(str.strip, self._columns[positions[0]]))

    def numbers(
        self, name: str, *, decimal: Literal[".", ","] | None = None
    ) -> NDArray[np.float64]:
        """A column as numbers of shape (rows,), with NaN for an empty cell, `NA` or `n/a`.

        The `decimal` mark is needed only if nothing in the table shows what `1,234` means.
        """
        cells = self.text(name)
        mark = decimal or self._decimal_mark(cells)
        if mark == "." and (numbers := parse_plain_numbers(cells)) is not None:
            return numbers
        with self._naming_the_line(name):
            return parse_numbers(cells, mark)

    def dates(self, name: str, *, day_first: bool | None = None) -> NDArray[np.datetime64]:
        """A column as `datetime64[us]` of shape (rows,), with NaT for an empty cell.

        `day_first` is needed only if nothing in the column shows what `01/02/2024` means.
        Times with an offset become UTC.
        """
        from latens.formats.tables.dates import parse_dates

        with self._naming_the_line(name):
            return parse_dates(self.text(name), day_first)

    def _positions(self, name: str) -> list[int]:
        exact = [i for i, own in enumerate(self.names) if own == name]
        return exact or [i for i, own in enumerate(self.names) if name_key(own) == name_key(name)]

    def _decimal_mark(self, cells: list[str]) -> str | None:
        """The mark that the column shows, or else the other columns, or else the kind of file."""
        characters = "".join(cells)
        if "," not in characters and "." not in characters:
            return "."
        if self._separator is None:  # A spreadsheet's own numbers arrive with points.
            return "." if "." in characters else shown_mark(cells)
        if mark := shown_mark(cells):
            return mark
        marks = {shown_mark(column) for column in self._columns} - {None}
        if len(marks) == 1:
            return marks.pop()
        return None if "," in characters or self._separator == ";" else "."

    @contextmanager
    def _naming_the_line(self, name: str) -> Iterator[None]:
        try:
            yield
        except BadCellError as bad:
            line = self.lines[self.text(name).index(bad.cell)]
            cause = f"line {line}, column {name!r}: {bad.cell[:60]!r} {bad.cause}"
            raise FileError(self.path, cause) from None
