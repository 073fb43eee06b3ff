"""Results go to standard output; progress, notices and errors to standard error."""

import json
import logging
import math
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from latens.core.errors import BadFilesError, FileError, LatensError
from latens.core.progress import Progress, no_progress

# With Unicode's line breaks, and the marks that reverse the rest of a line.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """A user's label or file name on one line, with nothing that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], str(text))


def print_json(document: Any) -> None:
    """Print one JSON document. Paths become strings."""
    print(json.dumps(document, indent=2, default=str))


def print_table(title: str, rows: Sequence[Sequence[object]]) -> None:
    """Print aligned rows under a title, or nothing if there are none."""
    if not rows:
        return
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"\n{title}")
    for row in cells:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def shown(value: float, scale: float) -> str:
    """A number with the decimals that show three figures of a `scale`, such as its uncertainty."""
    decimals = 2 - math.floor(math.log10(scale)) if scale > 0 else 99
    return f"{value:.{max(decimals, 0)}f}" if decimals < 7 and abs(value) < 1e15 else f"{value:.6g}"


def complain(error: LatensError) -> None:
    """Tell the user what went wrong."""
    lines = error.lines if isinstance(error, BadFilesError) else [str(error)]
    print("Error: " + "\n".join(map(printable, lines)), file=sys.stderr)


def fail_on_problems(results: Sequence[object], kind: str = "recording") -> None:
    """After the good results are out, list the files that gave none and exit with 1."""
    if problems := [result for result in results if isinstance(result, FileError)]:
        sys.stdout.flush()
        complain(BadFilesError(problems, kind))
        raise typer.Exit(1)


class NoticeHandler(logging.Handler):
    """Prints each distinct notice once, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self._given: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        """Print the record unless it has been printed already."""
        message = printable(record.getMessage())
        if message not in self._given:
            self._given.add(message)
            print("Warning: " * (record.levelno >= logging.WARNING) + message, file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, where there is a terminal to draw on."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description:<11}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    terminal = console.Console(stderr=True, highlight=False)
    with progress.Progress(*columns, console=terminal, transient=True) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
