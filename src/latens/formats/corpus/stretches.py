"""The start and end times in a list. Missing them would put whole files in the place of words."""

import math
import re

from latens.core.errors import FileError
from latens.formats.corpus.utterance import Utterance
from latens.formats.tables import Table
from latens.formats.tables.header import is_value

_IN_SECONDS = "(time)?(in)?(s|secs?|seconds)?"
_START = re.compile(f"(start|begin|onset|tmin|xmin){_IN_SECONDS}")
_END = re.compile(f"(end|stop|tmax|xmax){_IN_SECONDS}")
# These mean times only as pairs.
_PAIRS = [("onset", "offset"), ("from", "to"), ("t0", "t1")]
_ANY_TIME = re.compile("(start|begin|onset|end|stop|offset)(?!.*date)")
_LENGTH = re.compile("dur|length")

_REMEDY = "Give stretches as columns named 'start' and 'end', in seconds"

Times = list[float | None]


def read_stretches(table: Table) -> tuple[Times, Times]:
    """The start and the end of each row, in seconds."""
    start, end = _time_columns(table)
    starts, ends = _seconds(table, start), _seconds(table, end)
    if start is None or end is None:
        for name in table.names:
            is_time = _ANY_TIME.match(_key(name)) or (any(starts) and _LENGTH.match(_key(name)))
            if is_time and name not in (start, end) and _holds_numbers(table, name):
                raise FileError(table.path, f"has a column {name!r}. {_REMEDY}")
    return starts, ends


def refuse_unknown_stretches(table: Table, utterances: list[Utterance]) -> None:
    """Rows that tell parts of one file apart must have times, under names that were not seen."""
    if None not in _time_columns(table):
        return
    firsts: dict[object, int] = {}
    for row, utterance in enumerate(utterances):
        first = firsts.setdefault(utterance.path, row)
        if first != row and _meaning(utterances[first]) != _meaning(utterance):
            raise FileError(
                table.path,
                f"lines {table.lines[first]} and {table.lines[row]} say different things of "
                f"{utterance.path.name}. Are they parts of it? {_REMEDY}",
            )


def _meaning(utterance: Utterance) -> tuple[str | None, float | None, float | None]:
    return utterance.text, utterance.start, utterance.end


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _holds_numbers(table: Table, name: str) -> bool:
    return any(is_value(cell) and cell.strip("0.,") for cell in table.text(name))


def _time_columns(table: Table) -> tuple[str | None, str | None]:
    start, end = _column(table, _START, "start"), _column(table, _END, "end")
    for pair in _PAIRS if end is None else ():
        first, second = (_column(table, re.compile(word + _IN_SECONDS), word) for word in pair)
        if first and second and start in (None, first) and _holds_numbers(table, second):
            return first, second
    return start, end


def _column(table: Table, pattern: re.Pattern[str], usual: str) -> str | None:
    names = [name for name in table.names if pattern.fullmatch(_key(name))]
    names = [name for name in names if _key(name) == usual] or names
    if len(names) > 1:
        choice = " or ".join(map(repr, names))
        raise FileError(table.path, f"the {usual} could be in {choice}. Name one column {usual!r}")
    return names[0] if names else None


def _seconds(table: Table, name: str | None) -> Times:
    if name is None:
        return [None] * len(table)
    if clock := next((cell for cell in table.text(name) if ":" in cell), None):
        cause = f"has the time {clock[:30]!r} in {name!r}. Give seconds, as in 62.5 for 1:02.5"
        raise FileError(table.path, cause)
    return [None if math.isnan(time) else time for time in table.numbers(name).tolist()]
