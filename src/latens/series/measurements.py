"""From a user's table to a regular multichannel series."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError, LatensError
from latens.core.sequences import read_sequences
from latens.formats.tables import Table, read_table
from latens.formats.tables.cells import MISSING
from latens.formats.tables.header import name_key
from latens.formats.tables.numbers import is_number
from latens.series.columns import Columns
from latens.series.time_column import Timing, find_time, read_time, repeats_time
from latens.series.timeline import Timeline

_FLAGS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}


@dataclass(frozen=True, eq=False)
class Measurements:
    """Numeric columns on a regular grid of times.

    Attributes
    ----------
    source : str
        The file, or what else held the data, for messages.
    names : tuple of str
        The numeric columns, as the source spells them.
    values : array of shape (rows, columns)
        In float64, oldest first, with NaN in gaps. Row `i` is at position `i` of `timeline`.
    timeline : Timeline
        The grid.
    time_name : str or None
        The time column, or the chief one of several.
    ignored : dict
        Why each other column was left out.
    is_file : bool
        Whether `source` is a path.
    """

    source: str
    names: tuple[str, ...]
    values: Floats
    timeline: Timeline = field(default_factory=Timeline)
    time_name: str | None = None
    ignored: dict[str, str] = field(default_factory=dict)
    is_file: bool = False

    def has(self, name: str) -> bool:
        """Whether there is such a numeric column."""
        return name_key(name) in map(name_key, self.names)

    def find(self, name: str) -> str:
        """A numeric column's own spelling, regardless of case, spaces, hyphens and underscores."""
        if name in self.names:
            return name
        alike = [own for own in self.names if name_key(own) == name_key(name)]
        if len(alike) == 1:
            return alike[0]
        listed = ", ".join(map(repr, self.names))
        raise self.error(f"has no numeric column {name!r}. Its numeric columns are {listed}")

    def columns(self, names: Iterable[str]) -> Floats:
        """A copy of the named columns, of shape (rows, len(names))."""
        return self.values.take([self.names.index(self.find(name)) for name in names], axis=1)

    def rows(self, start: int | None, stop: int | None) -> Self:
        """The slice `start:stop` of the rows, with the timeline shifted to match."""
        first, last, _ = slice(start, stop).indices(len(self.values))
        return replace(self, values=self.values[first:last], timeline=self.timeline.shifted(first))

    def error(self, cause: str) -> LatensError:
        """An error to raise, which names the source."""
        if self.is_file:
            return FileError(self.source, cause)
        return InputError(f"{self.source}: {cause}")


def read_measurements(
    source: Any,
    *,
    needed: Collection[str] = (),
    time: str | None = None,
    only_needed: bool = False,
    wanted: Collection[str] = (),
) -> Measurements:
    """Put the numeric columns of a table on its grid of times.

    Parameters
    ----------
    source : path, Table, DataFrame, Series, dict of columns, array or Measurements
        The columns of an array are named y1, y2 and so on.
    needed : collection of str
        Columns that must be there and hold numbers. None of them is taken for the time.
    time : str, optional
        The time column. By default it is found, and without one the rows are counted.
    only_needed : bool
        Whether to leave all other columns unread.
    wanted : collection of str
        Columns that count as needed if they are there.

    Raises
    ------
    FileError, InputError
        For a file and for anything else, if a column, a cell or the times cannot be used.
    """
    if isinstance(source, Measurements):
        kept = {source.find(name) for name in (*needed, *filter(source.has, wanted))}
        names = tuple(name for name in source.names if name in kept)
        return replace(source, names=names, values=source.columns(names)) if only_needed else source
    if isinstance(source, str | PathLike | Table):
        expected = [*needed, time] if time else needed
        table = source if isinstance(source, Table) else read_table(source, expect=expected)
        name, table = (
            fspath(source.path if isinstance(source, Table) else source),
            table.without_units(),
        )
        found = _measure(table, [*needed, *filter(table.has, wanted)], time, only_needed, None)
        return replace(found, source=name, is_file=True)
    label = f"The {type(source).__name__ if hasattr(source, 'keys') else 'array'}"
    try:
        table, index = _as_table(source)
        needed = [*needed, *filter(table.has, wanted)]
        if not hasattr(source, "keys"):
            needed = [*needed, *(() if only_needed else set(table.names) - {time})]
        return replace(_measure(table, needed, time, only_needed, index), source=label)
    except FileError as error:
        raise InputError(f"{label}: {error.cause}") from None


def _as_table(source: Any) -> tuple[Table, str | None]:
    """Data in memory as a table, and the name of the column that was its pandas index."""
    if isinstance(source, Mapping):
        return Columns(source.items()), None
    if not hasattr(source, "iloc"):
        sequences = read_sequences(source)
        if sequences.is_batch:
            raise InputError("The data are several sequences. Give one (time, channels) array.")
        return Columns((f"y{i}", y) for i, y in enumerate(sequences.frames.values.T, 1)), None
    if source.ndim == 1:
        source = source.to_frame("y1" if source.name is None else source.name)
    index = source.index
    if index.names == [None] and np.array_equal(index, np.arange(len(index))):
        return Columns(source.items()), None
    levels = [(name or "index", index.get_level_values(i)) for i, name in enumerate(index.names)]
    levels = [(f"{name} (index)" if name in source else name, level) for name, level in levels]
    return Columns([*levels, *source.items()]), str(levels[0][0])


def _measure(
    table: Table, needed: Collection[str], time: str | None, only_needed: bool, index: str | None
) -> Measurements:
    needed = {table.find(name) for name in needed}
    if not len(table):
        raise FileError(table.path, "has no rows. Put the values below the column names")
    free = [name for name in table.names if name not in needed]
    time = find_time(table, free, index) if time is None else table.find(time)
    if time in needed:
        raise FileError(
            table.path, f"{time!r} cannot be both the time and a measurement. Choose one"
        )
    timing = read_time(table, time, free) if time else Timing(Timeline(), np.arange(len(table)), ())

    columns, ignored = {}, {}
    for name in table.names:
        if name in timing.names:
            continue
        if name in needed:
            columns[name] = _numbers_or_flags(table, name)
        elif only_needed:
            ignored[name] = "not needed"
        elif name == index or (time and repeats_time(table, name)):
            ignored[name] = "an index or a part of the date"
        elif (numbers := _numbers_unless_text(table, name)) is None:
            ignored[name] = "text"
        elif np.isnan(numbers).all():
            ignored[name] = "empty"
        else:
            columns[name] = numbers
    if not columns:
        listed = ", ".join(map(repr, table.names))
        raise FileError(table.path, f"has no column of measured numbers among {listed}. Add one")

    values = np.full((timing.positions.max() + 1, len(columns)), np.nan)
    values[timing.positions] = np.column_stack(list(columns.values()))
    return Measurements("", tuple(columns), values, timing.timeline, time, ignored)


def _numbers_or_flags(table: Table, name: str) -> NDArray[np.float64]:
    try:
        return table.numbers(name)
    except FileError:
        cells = [cell.lower() for cell in table.text(name)]
        if not set(cells) <= {*_FLAGS, *MISSING}:
            raise
        return np.array([_FLAGS.get(cell, np.nan) for cell in cells])


def _numbers_unless_text(table: Table, name: str) -> NDArray[np.float64] | None:
    """A column's numbers, or None if most of its cells are text. Stray text is an error."""
    try:
        return table.numbers(name)
    except FileError:
        cells = Counter(cell for cell in table.text(name) if cell.lower() not in MISSING)
        if 2 * sum(count for cell, count in cells.items() if is_number(cell)) >= cells.total():
            raise
        return None
