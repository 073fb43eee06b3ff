"""The model file: arrays and JSON metadata in one safetensors file. Loading runs no code.

The safetensors metadata has the single entry ``latens``, a JSON object with the keys
``checksum``, ``format_version``, ``kind``, ``latens_version`` and ``metadata``. The checksum is
the SHA-256 of the whole file with 64 zeros in the checksum's own place.
"""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from latens.core.errors import FileError
from latens.core.version import __version__
from latens.formats import output

FORMAT_VERSION = 1

_ENTRY = "latens"
_BLANK_CHECKSUM = "0" * 64
_LENGTH_BYTES = 8  # a safetensors file opens with the length of its JSON header
_OPENING = b'{"__metadata__":{"latens":'
_RESTORE = "Restore it from a copy or train the model again."
_GIVE_MODEL = "Give a file written by `latens train` or by a model's save method."
_FOREIGN_SIGNATURES = {
    (b"RIFF", b"fLaC", b"OggS", b"ID3", b"NIST_1A"): "an audio file",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle",
    (b"PK\x03\x04",): "a zip archive",
}


@dataclass(frozen=True)
class ModelRecord:
    """What a model file holds.

    Attributes
    ----------
    kind : str
        Which type of model this is.
    metadata : dict
        Anything that JSON can hold. Keys come back sorted, and tuples come back as lists.
    arrays : dict of str to ndarray
        Floating-point, integer or Boolean arrays of any shape.
    """

    kind: str
    metadata: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def write_model(path: str | os.PathLike[str], record: ModelRecord) -> None:
    """Write a model file atomically. Equal records give equal bytes."""
    document = {
        "checksum": _BLANK_CHECKSUM,
        "format_version": FORMAT_VERSION,
        "kind": record.kind,
        "latens_version": __version__,
        "metadata": record.metadata,
    }
    # safetensors copies an array's memory as it lies, whatever the strides say.
    arrays = {name: np.asarray(array, order="C") for name, array in record.arrays.items()}
    # One entry only, because safetensors writes several in a random order.
    entries = {_ENTRY: json.dumps(document, sort_keys=True, default=_from_numpy)}
    data = safetensors.numpy.save(arrays, entries)
    checksum = hashlib.sha256(data).hexdigest()
    output.atomic_write(path, data.replace(_BLANK_CHECKSUM.encode(), checksum.encode(), 1))


def check_replaceable(path: Path) -> None:
    """Refuse a path that cannot be written, or that holds something other than a model."""
    if path.suffix == ".latens":  # Even a damaged model may be replaced.
        output.check_writable(path)
    else:
        output.check_replaceable(path, _OPENING, "a latens model")


def read_model(path: str | os.PathLike[str]) -> ModelRecord:
    """Read a model file.

    Raises
    ------
    FileError
        If the file is missing, truncated, damaged, not a latens model, or in a newer format.
    """
    try:
        with Path(path).open("rb") as file:
            data = _read_if_model(path, file)
    except FileNotFoundError as error:
        raise FileError(path, "no such model file. Check the path.") from error
    except OSError as error:
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
            raise FileError(path, f"is a folder, not a model. {_GIVE_MODEL}") from error
        cause = f"cannot be read ({error.strerror}). Check the path and its permissions."
        raise FileError(path, cause) from error
    try:
        return _parse(path, data)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        safetensors.SafetensorError,
    ) as error:
        raise FileError(path, f"is damaged: its header cannot be read. {_RESTORE}") from error


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"model metadata cannot hold a {type(value).__name__}")


def _read_if_model(path: str | os.PathLike[str], file: BinaryIO) -> bytes:
    """Read the whole file, unless its first bytes show it to be something else."""
    head = file.read(_LENGTH_BYTES + len(_OPENING))
    opening = head[_LENGTH_BYTES:]
    if not head:
        raise FileError(path, f"is empty (0 bytes). {_RESTORE}")
    # A file cut within these first bytes counts as a model, and is then reported as truncated.
    if _OPENING.startswith(opening):
        return head + file.read()
    if opening.startswith(b'{"'):
        cause = f"is another program's safetensors file, or its start is damaged. {_GIVE_MODEL}"
        raise FileError(path, cause)
    for signatures, name in _FOREIGN_SIGNATURES.items():
        if head.startswith(signatures):
            raise FileError(path, f"is {name}, not a latens model. {_GIVE_MODEL}")
    raise FileError(path, f"is not a latens model, or its start is damaged. {_GIVE_MODEL}")


def _parse(path: str | os.PathLike[str], data: bytes) -> ModelRecord:
    header_end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    if header_end > len(data):
        raise FileError(path, f"is truncated: it ends inside its header. {_RESTORE}")
    header = json.loads(data[_LENGTH_BYTES:header_end])
    document = json.loads(header.pop("__metadata__")[_ENTRY])
    # The version comes first: a later format may compute its checksum differently.
    if document["format_version"] > FORMAT_VERSION:
        raise FileError(
            path,
            f"was written by a newer latens ({document['latens_version']}, model format "
            f"{document['format_version']}); this is latens {__version__}, which reads "
            f"formats up to {FORMAT_VERSION}. Upgrade latens.",
        )
    size = header_end + max((entry["data_offsets"][1] for entry in header.values()), default=0)
    if size > len(data):
        raise FileError(path, f"is truncated: it has {len(data):,} of {size:,} bytes. {_RESTORE}")
    checksum = str(document["checksum"])
    blanked = data.replace(checksum.encode(), _BLANK_CHECKSUM.encode(), 1)
    if hashlib.sha256(blanked).hexdigest() != checksum:
        raise FileError(path, f"is damaged: its checksum does not match. {_RESTORE}")
    arrays = dict(sorted(safetensors.numpy.load(data).items()))
    return ModelRecord(document["kind"], document["metadata"], arrays)
