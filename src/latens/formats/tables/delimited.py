"""The rows of CSV and TSV text."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

from latens.core.errors import FileError
from latens.formats.tables.header import HEAD_ROWS, Row, find_header

# Commas come last, and so lose ties, because they also stand in numbers and prose.
_SEPARATORS = "\t;|,"
_HEAD_CHARACTERS = 2**18
_DECLARATION = re.compile(r'"?sep=([^"\n])', re.IGNORECASE)


def find_separator(text: str, expect: Collection[str]) -> str:
    """The separator that a `sep=` line declares, or else the one that gives the best header."""
    if declared := _DECLARATION.match(text):
        return declared[1]
    start = text[:_HEAD_CHARACTERS]

    def fit(separator: str) -> tuple[int, ...]:
        reader = csv.reader(io.StringIO(start), delimiter=separator, skipinitialspace=True)
        try:
            header = find_header(list(enumerate(islice(reader, HEAD_ROWS))), expect)
        except csv.Error:
            return ()
        return header[:2] if header else ()

    return max(_SEPARATORS, key=fit)


def split_rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    """Every row of `text`, the content of `path`."""
    if '"' in text:
        text = re.sub(rf'(?<!")" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL
    if separator == "\t" and '"' in text and _has_literal_quotes(text):
        quoting = csv.QUOTE_NONE
    # Unless it is strict, the parser lets one stray quote swallow the rest of the file.
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if line > 1 or not _DECLARATION.match(text):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        start = text.split("\n", line)[line - 1][:60]
        raise FileError(
            path,
            f"line {line} ({start!r}) has a stray quotation mark or an overlong cell ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as ""',
        ) from error


def _has_literal_quotes(text: str) -> bool:
    """Whether tab-separated text was written without quoting, as scripts often write it."""
    try:
        for _ in csv.reader(io.StringIO(text), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return True
    return False
