"""Open a model file, whatever kind of model it holds."""

from os import PathLike

from latens.core.errors import FileError
from latens.formats.model_file import read_model
from latens.speech import storage
from latens.speech.recognizer import Recognizer


def load(path: str | PathLike[str]) -> Recognizer:
    """Read a saved model. No code in the file is run.

    Raises
    ------
    FileError
        If the file is missing, damaged, not a model, or from a newer latens.
    """
    record = read_model(path)
    if record.kind != storage.KIND:
        raise FileError(path, f"holds a model of an unknown kind, {record.kind!r}. Upgrade latens.")
    try:
        return Recognizer(*storage.from_record(record))
    except (LookupError, TypeError, ValueError) as error:
        raise FileError(path, f"is not a valid recognizer ({error}). Train it again.") from error
