"""Functions, shards and results as the bytes that travel within a cluster.

Dask would otherwise search them for tasks of its own, and could only guess their sizes.
"""

import io
import operator
import pickle
from collections.abc import Callable
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import cloudpickle

from latens.core.executor import single_threaded_blas


class Packer:
    """A worker has another working folder, so paths go out absolute and come back as they were."""

    def __init__(self) -> None:
        self._given: dict[str, Path] = {}

    def pack(self, value: object) -> bytes:
        """For a worker."""
        return _pickled(value, lambda path: (Path, (self._absolute(path),)))

    def unpack(self, parcel: bytes) -> Any:
        """What a worker gave."""
        given = self._given

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                found = super().find_class(module, name)
                return (lambda text: given.get(text) or Path(text)) if found is _path else found

        return Unpickler(io.BytesIO(parcel)).load()

    def _absolute(self, path: Path) -> str:
        text = str(path.absolute())
        if not path.is_absolute():
            self._given[text] = path
        return text


class Job:
    """A function that reaches each worker once, and is unpacked there once."""

    def __init__(self, parcel: bytes) -> None:
        self._parcel = parcel

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self._parcel,)

    def __sizeof__(self) -> int:
        return len(self._parcel)

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        """Ready to call."""
        return pickle.loads(self._parcel)


def run(job: Job | None, loader: bytes | None, *parts: bytes) -> bytes:
    """On a worker: the job's result for what the loader makes of the parts, or for the one part."""
    with single_threaded_blas:
        values = [pickle.loads(part) for part in parts]
        data = values[0] if loader is None else pickle.loads(loader)(*values)
        return _returned(data if job is None else job.function(data))


def add(*parts: bytes) -> bytes:
    """On a worker: the sum, from left to right."""
    return _returned(reduce(operator.add, map(pickle.loads, parts)))


def _returned(value: object) -> bytes:
    return _pickled(value, lambda path: (_path, (str(path),)))


def _path(text: str) -> Path:
    return Path(text)


def _pickled(value: object, reduce_path: Callable[[Path], tuple[Any, ...]]) -> bytes:
    content = io.BytesIO()
    _Pickler(content, reduce_path).dump(value)
    return content.getvalue()


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, reduce_path: Callable[[Path], tuple[Any, ...]]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._reduce_path = reduce_path

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Path):
            return self._reduce_path(value)
        return super().reducer_override(value)
