"""Columns of dates and times."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache

import numpy as np
from numpy.typing import NDArray

from latens.formats.tables.cells import MISSING, BadCellError

_ISO = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?)?|")
_DAY_AND_TIME = re.compile(r"(.*?)(?:(?<![T\s,])[T\s,]+(\d{1,2}:\d\d.*))?", re.DOTALL)
# A decimal year or a spreadsheet's serial number, but not 2024 or 20240131
_NUMBER = re.compile(r"(?!\d{4}$|\d{8}$)-?\d+([.,]\d*)?")
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})\W*(?P<unit>[QM])(?P<count>\d\d?)", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(?P<unit>Q)(?P<count>\d)\W+(?P<year>\d{4})", re.IGNORECASE)
_ZONE = re.compile(r"(?<=:\d\d)([.,]\d+|)(\s*[AP]M|)\s*(Z|UTC|[-+]\d\d:?\d\d)$", re.IGNORECASE)

# Formats of a day whose punctuation has been turned into spaces.
_CLEAR = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%Y", "%Y%m%d", "%b %Y", "%B %Y", "%d %b %y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %y", "%B %y", "%Y %b", "%Y %B"),
)
_BY_DAY_FIRST = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
_TIMES = [
    f"{hour}:%M{seconds}{half}{zone}"
    for zone in ("", "%z")
    for hour, half in (("%H", ""), ("%I", "%p"))
    for seconds in ("", ":%S", ":%S.%f")
]
_NOT_A_DATE = "is not a date. Write it like 2024-01-31 or 2024-01-31 15:30"


def parse_dates(cells: list[str], day_first: bool | None) -> NDArray[np.datetime64]:
    """Convert stripped cells. Times with an offset become UTC."""
    if all(map(_ISO.fullmatch, cells)):
        with suppress(ValueError):  # The slow way names the cell.
            return np.array(cells, dtype="datetime64[us]")

    parts = {
        cell: match.groups("0:00")
        for cell in dict.fromkeys(cells)
        if cell.lower() not in MISSING and (match := _DAY_AND_TIME.fullmatch(cell))
    }
    days = _read_days({day: cell for cell, (day, _) in parts.items()}, day_first)
    read_time = cache(_read_time)
    moments = {}
    zoned = set()
    for cell, (day, time) in parts.items():
        clock = read_time(time)
        if clock is None:
            raise BadCellError(cell, _NOT_A_DATE)
        zoned.add(clock.tzinfo is not None)
        if len(zoned) > 1:
            raise BadCellError(cell, "mixes times with and without a zone. Give one to all or none")
        offset = clock.utcoffset() or timedelta()
        moments[cell] = datetime.combine(days[day], clock.time()) - offset
    return np.array([moments.get(cell) for cell in cells], dtype="datetime64[us]")


def parse_times(cells: list[str]) -> NDArray[np.float64]:
    """Convert stripped times of day to seconds from midnight."""
    seconds = dict.fromkeys(cells, np.nan)
    for cell in seconds:
        if clock := _read_time(cell):
            since_midnight = clock - clock.replace(hour=0, minute=0, second=0, microsecond=0)
            seconds[cell] = (since_midnight - (clock.utcoffset() or timedelta())).total_seconds()
        elif cell.lower() not in MISSING:
            raise BadCellError(cell, "is not a time of day. Write it like 15:30 or 15:30:05")
    return np.array([seconds[cell] for cell in cells])


def is_date(cell: str) -> bool:
    """Whether a stripped cell is spelled like a date, be it an ambiguous one."""
    try:
        parse_dates([cell], None)
    except BadCellError as bad:
        return bad.cause != _NOT_A_DATE
    return cell.lower() not in MISSING


def without_zone(cell: str) -> str:
    """A date and time as the local clock showed it."""
    return cell[: zone.end(2)] if (zone := _ZONE.search(cell)) else cell


def _read_days(cell_of: dict[str, str], day_first: bool | None) -> dict[str, datetime]:
    """Read each day in the one order that suits them all. `cell_of` gives a cell to blame."""
    orders = list(_BY_DAY_FIRST) if day_first is None else [day_first]
    readings: dict[bool, dict[str, datetime]] = {order: {} for order in orders}
    for day, cell in cell_of.items():
        for order in list(readings):
            if moment := _read_day(day, order, cell):
                readings[order][day] = moment
            else:
                del readings[order]
        if not readings:
            other_order = any(_read_day(day, order, cell) for order in _BY_DAY_FIRST)
            mixed = "has day and month in another order than the column. Write it like 2024-01-31"
            raise BadCellError(cell, mixed if other_order else _NOT_A_DATE)

    first, *others = readings.values()
    for day in first:
        # Dates with points, as in 01.02.2024, are written day first.
        if others and first[day] != others[0][day] and "." not in day:
            raise BadCellError(
                cell_of[day],
                "could have the day or the month first. Write dates like 2024-01-31 "
                "(in Python, pass day_first=True or day_first=False)",
            )
    return first


def _read_day(day: str, day_first: bool, cell: str) -> datetime | None:
    if _NUMBER.fullmatch(day):
        return None
    if period := _YEAR_FIRST.fullmatch(day) or _YEAR_LAST.fullmatch(day):
        count = int(period["count"])
        day = f"{period['year']} {3 * count - 2 if period['unit'] in 'Qq' else count:+}"
        return _first_fit(day, ["%Y +%m"])
    moment = _first_fit(re.sub(r"[-/.,\s]+", " ", day).strip(), _BY_DAY_FIRST[day_first] + _CLEAR)
    # Spreadsheets and C disagree on the century of these two-digit years.
    if moment and 2030 <= moment.year <= 2068 and str(moment.year) not in day:
        raise BadCellError(cell, "could be in either century. Write the year in four digits")
    return moment


def _read_time(time: str) -> datetime | None:
    return _first_fit("".join(time.split()).replace(",", ".").replace("UTC", "Z"), _TIMES)


def _first_fit(text: str, formats: Iterable[str]) -> datetime | None:
    for spelling in formats:
        with suppress(ValueError):
            return datetime.strptime(text, spelling)
    return None
