"""The series in a user's files: the columns of tables, and recordings."""

import os
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import AUDIO_SUFFIXES, RawFormat
from latens.formats.corpus import Utterance, find_recordings
from latens.formats.tables import TABLE_SUFFIXES, Table, read_table
from latens.formats.tables.bare import MOST_COLUMNS, read_npy
from latens.series.columns import Columns
from latens.series.measurements import Measurements, read_measurements

_TABLE_SUFFIXES = TABLE_SUFFIXES | {".dat", ".asc", ".npy"}
_UNITS = {"year": 365.2425 * 86400, "day": 86400, "hour": 3600, "second": 1}

Source = Path | Utterance | FileError


class Observation(NamedTuple):
    """A series of shape (samples,), and the time between its samples if the file tells it."""

    path: str
    column: str | None
    values: Floats
    dt: float | None
    unit: str


def find_sources(
    inputs: Iterable[str | PathLike[str]], raw: RawFormat | None, has_columns: bool
) -> list[Source]:
    """The tables and recordings that some files, folders and lists of recordings stand for."""
    sources: list[Source] = []
    for path in map(Path, inputs):
        try:
            sources += _sources_of(path, raw, has_columns)
        except FileError as problem:
            sources.append(problem)
        except BadFilesError as error:
            sources += error.problems
    return sources


def read_source(source: Source, columns: Sequence[str], time: str | None) -> list[Observation]:
    """A recording's samples, or the `columns` of a table: by default all that are measured."""
    if isinstance(source, FileError):
        raise source
    if isinstance(source, Utterance):
        audio = source.read()
        return [Observation(source.name, None, audio.samples, 1 / audio.sample_rate, "second")]
    table, names = _read_columns(source, columns, time)
    if len(names) > MOST_COLUMNS:
        raise FileError(
            source, f"is over the limit of {MOST_COLUMNS:,} columns. Put each series in a column"
        )
    dt, unit = _step_of(table)
    return [
        Observation(str(source), name, _without_empty_ends(table.columns([name])[:, 0]), dt, unit)
        for name in names
    ]


def _sources_of(path: Path, raw: RawFormat | None, has_columns: bool) -> Sequence[Source]:
    suffix = path.suffix.lower()
    is_table = suffix not in AUDIO_SUFFIXES and (raw is None or suffix in TABLE_SUFFIXES)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
        files = [one for one in sorted(path.rglob("*")) if not one.name.startswith((".", "~$"))]
        tables = [one for one in files if one.suffix.lower() in _TABLE_SUFFIXES]
        has_audio = any(one.suffix.lower() in AUDIO_SUFFIXES for one in files)
        if tables and (has_columns or not has_audio):
            return tables
    elif is_table and (has_columns or not _is_list(path)):
        return [path]
    return find_recordings([path], raw=raw)


def _is_list(path: Path) -> bool:
    """Whether a table lists recordings. A large one is not read twice to find out."""
    try:
        is_small = path.suffix.lower() in TABLE_SUFFIXES and path.stat().st_size < 2**23
        return is_small and read_table(path, expect=["path"]).has("path")
    except (OSError, FileError):
        return False


def _read_columns(
    path: Path, columns: Sequence[str], time: str | None
) -> tuple[Measurements, list[str]]:
    table: Table
    if path.suffix.lower() == ".npy":
        table = Columns((f"column {n}", one) for n, one in enumerate(read_npy(path).T, start=1))
        table.path = path
    else:
        expected = [one for one in (*columns, time) if one and not one.isdecimal()]
        table = read_table(path, expect=expected, bare=True)
    numbered = {str(n): name for n, name in enumerate(table.names, 1) if not table.has(str(n))}
    wanted = [numbered.get(name, name) for name in columns]
    time = numbered.get(time or "", time)
    found = read_measurements(table, needed=wanted, time=time, only_needed=bool(wanted))
    if found.time_name is None:
        _refuse_empty_rows(table)
    return found, list(dict.fromkeys(map(found.find, wanted))) or list(found.names)


def _refuse_empty_rows(table: Table) -> None:
    """A few do no harm. With no time column to tell, more may be gaps, which must not close."""
    steps = np.diff(table.lines)
    skips = np.flatnonzero(steps > np.median(steps)) if steps.size else steps
    if len(skips) > max(5, len(steps) // 500):
        raise FileError(
            table.path,
            f"has empty rows in {len(skips):,} places, first after {table.place(skips[0])}. "
            "Delete them if no samples are missing there, or else give a stretch without any",
        )


def _step_of(table: Measurements) -> tuple[float | None, str]:
    line = table.timeline
    if line.kind == "rows":
        return None, ""
    if (seconds := line.seconds) is None:
        return line.step, "year" if line.in_years else f"unit of {table.time_name}"
    unit = next((unit for unit, size in _UNITS.items() if seconds > size / 15), "second")
    return seconds / _UNITS[unit], unit


def _without_empty_ends(values: Floats) -> Floats:
    """Columns of one table may start and stop at different rows."""
    present = np.flatnonzero(~np.isnan(values))
    return values[present[0] : present[-1] + 1] if present.size else values[:0]
