"""Finding the row of column names among the first rows of a file."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import NamedTuple

Row = tuple[int, list[str]]
"""A line number, from 1, and the cells that start on that line."""

HEAD_ROWS = 200
"""How many rows are searched for the header."""

_VALUE = re.compile(r"[-+.,]?\d[-+.,:/\d\sTZeE]*")


class Header(NamedTuple):
    """Where the column names are. Of two readings of a file, the greater is the likelier."""

    expected_names: int
    matching_rows: int
    position: int


def name_key(name: str) -> str:
    """What the spellings of one column name, such as `File Name` and `file_name`, share."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return _VALUE.fullmatch(cell.strip()) is not None


def find_header(head: Sequence[Row], expect: Collection[str]) -> Header | None:
    """The row with most expected names, or else the fullest row of words above the values."""
    rows = [cells for _, cells in head]
    filled = [[cell for cell in cells if cell.strip()] for cells in rows]
    keys = {name_key(name) for name in expect}
    hits = [len(keys.intersection(map(name_key, cells))) for cells in filled]
    widths = sorted(len(cells) for cells in filled if cells)
    if not widths:
        return None
    usual_width = widths[len(widths) * 3 // 4]

    candidates = []
    for position, cells in enumerate(filled):
        if hits[position] or (cells and not any(map(is_value, cells))):
            candidates.append(position)
        elif len(cells) >= usual_width and not any(hits[position:]):
            break
    if not candidates:
        return None
    best = max(candidates, key=lambda row: (hits[row], min(len(filled[row]), usual_width)))
    matching = sum(len(cells) == len(rows[best]) > 1 for cells in rows[best:])
    return Header(hits[best], matching, best)
