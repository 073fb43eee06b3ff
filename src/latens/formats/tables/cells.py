"""What the parsers of numbers and dates share."""

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "null"})
"""Spellings of an absent number or date, in lower case."""


class BadCellError(Exception):
    """A cell cannot be converted. The table that holds it adds the line and the column."""

    def __init__(self, cell: str, cause: str) -> None:
        super().__init__(cell, cause)
        self.cell = cell
        self.cause = cause
