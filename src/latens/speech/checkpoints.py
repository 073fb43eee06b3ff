"""Training that can be stopped and resumed.

Training is a fixed series of sums over the corpus, with quick steps between them. A checkpoint
keeps each sum. A later run takes the same steps, and reads the sums instead of computing them. An
alignment that only those sums needed is never made, since a kept shard waits until it is wanted.
"""

import hashlib
import logging
import os
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import MethodType
from typing import Any, TypeVar

import llvmlite.binding
import numba
import numpy as np

from latens.core.errors import FileError
from latens.core.executor import Executor, SerialExecutor
from latens.core.shards import Shard
from latens.core.version import __version__
from latens.formats.corpus import Utterance
from latens.formats.model_file import ModelRecord, read_model, write_model
from latens.formats.output import check_writable
from latens.formats.records import Arrays, flattened, rebuilt
from latens.speech.recipe import Recipe

Data = TypeVar("Data")
Result = TypeVar("Result")

_PREFIX, _SUFFIX = "training-", ".step"

_LOGGER = logging.getLogger(__name__)


class Checkpointed:
    """An executor whose totals are kept in a folder, under the name of a corpus and a recipe."""

    def __init__(
        self,
        executor: Executor,
        folder: str | os.PathLike[str],
        recipe: Recipe,
        utterances: Sequence[Utterance],
    ) -> None:
        # Other libraries or another processor would round otherwise, and the steps would not fit.
        machine = np.__version__, numba.__version__, llvmlite.binding.get_host_cpu_name()
        files = (repr((one, stamp(one.path))) for one in utterances)
        self._key = _digest((__version__, platform.system(), machine, recipe, files))
        self._executor, self._folder = executor, Path(folder, _PREFIX + self._key)
        check_writable(self._folder / self._key)
        if done := [*self._folder.glob(f"*{_SUFFIX}")]:
            _LOGGER.info("Resuming after %d steps, from %s", len(done), folder)
        elif any(Path(folder).glob(f"{_PREFIX}*")):
            _LOGGER.warning(
                "The checkpoint in %s is of other recordings, settings, versions or hardware. "
                "It is left alone, and training starts from the beginning.",
                folder,
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return SerialExecutor, ()

    def map(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> Iterator[Result]:
        """As without a checkpoint."""
        return self._executor.map(function, shards)

    def keep(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> list[Shard[Result]]:
        """As without a checkpoint."""
        return self._executor.keep(function, shards)

    def total(self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]) -> Result:
        """The sum that was kept for this model after these earlier steps, or else a new one."""
        self._key = _digest((self._key, function))
        path = self._folder / f"{self._key}{_SUFFIX}"
        with suppress(FileError, LookupError, TypeError):  # Missing or damaged.
            record = read_model(path)
            if record.kind == self._key:
                return rebuilt(record.metadata["total"], record.arrays)
        result = self._executor.total(function, shards)
        arrays: Arrays = {}
        write_model(path, ModelRecord(self._key, {"total": flattened(result, arrays)}, arrays))
        return result


def stamp(path: Path) -> tuple[str, int, int] | None:
    """What changes when a file does."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return os.path.realpath(path), status.st_size, status.st_mtime_ns


def _digest(value: object) -> str:
    hashed = hashlib.sha256()
    for part in _contents(value):
        hashed.update(part)
    return hashed.hexdigest()[:24]


def _contents(value: Any) -> Iterator[bytes]:
    """All that a value holds, in the same bytes on every run. A function gives its name."""
    parts: Iterable[Any] = ()
    if isinstance(value, np.ndarray):
        yield value.tobytes()
        parts = value.shape, value.dtype.str
    elif isinstance(value, MethodType):
        parts = value.__self__, value.__func__
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name) for field in fields(value) if field.init]
    elif isinstance(value, Mapping):
        parts = value.items()
    elif isinstance(value, list | tuple | Iterator):
        parts = value
    else:
        yield (getattr(value, "__qualname__", None) or repr(value)).encode(errors="replace")
    for part in parts:
        yield from _contents(part)
    yield b";"
