"""Open a model file, whatever kind of model it holds."""

from importlib import import_module
from os import PathLike
from typing import Any, NamedTuple

from latens.core.errors import FileError
from latens.formats.model_file import read_model


class _Kind(NamedTuple):
    module: str
    name: str
    noun: str
    command: str


# Each is imported only when it is met, so that no command starts more slowly for the others.
_KINDS = {
    "word-recognizer": _Kind("speech.recognizer", "Recognizer", "recognizer", "train"),
    "sentence-recognizer": _Kind("speech.recognizer", "Recognizer", "recognizer", "train"),
    "state-space": _Kind(
        "series.linear_gaussian", "LinearGaussian", "state-space model", "identify"
    ),
    "speaker-verifier": _Kind(
        "speech.speakers.verifier", "Verifier", "speaker model", "speaker enrol"
    ),
    "forecaster": _Kind("series.forecaster", "Forecaster", "forecaster", "forecast -o"),
}


def load(path: str | PathLike[str], *expected: type) -> Any:
    """Read a saved `Recognizer`, `Verifier`, `LinearGaussian` or `Forecaster`, running no code.

    Raises
    ------
    FileError
        If the file is missing, damaged, not a model, from a newer latens, or not of a class that
        is `expected`, where any is given.
    """
    record = read_model(path)
    if record.kind not in _KINDS:
        raise FileError(path, f"holds a model of an unknown kind, {record.kind!r}. Upgrade latens.")
    kind = _KINDS[record.kind]
    wanted = [
        one
        for one in dict.fromkeys(_KINDS.values())
        if one.name in [given.__name__ for given in expected]
    ]
    if wanted and kind not in wanted:
        remedy = " or ".join(f"a {one.noun} from `latens {one.command}`" for one in wanted)
        raise FileError(path, f"holds a {kind.noun}. Give {remedy}.")
    try:
        return getattr(import_module(f"latens.{kind.module}"), kind.name).from_record(record)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise FileError(path, f"is not a valid {kind.noun} ({error}). Train it again.") from error
