"""Errors that a user can put right. Each message gives the place, the cause and the remedy."""

from collections.abc import Iterable
from os import PathLike, fspath


class LatensError(Exception):
    """The root of every error that latens raises on purpose."""


class InputError(LatensError, ValueError):
    """An array or a setting cannot be used."""


class FileError(LatensError):
    """One file cannot be read or written."""

    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        super().__init__(fspath(path), cause)
        self.path = fspath(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class BadFilesError(LatensError):
    """Every unusable file of a job, so that all can be mended in one go."""

    def __init__(self, problems: Iterable[FileError], kind: str = "recording") -> None:
        self.problems, self.kind = tuple(problems), kind
        super().__init__(self.problems)

    @property
    def lines(self) -> list[str]:
        """A heading, and then a line for each problem."""
        count = len(self.problems)
        heading = f"{count} {self.kind}{'s' * (count != 1)} cannot be used:"
        return [heading, *(f"  {problem}" for problem in self.problems)]

    def __str__(self) -> str:
        return "\n".join(self.lines)
