"""Where computed shards wait: in memory up to a budget, and beyond it on disk."""

import io
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from latens.core.errors import FileError
from latens.core.shards import Shard

Data = TypeVar("Data")

MEMORY_BUDGET = 256 * 2**20

_PAGE_BYTES = 2**16
# Many systems hold /tmp in memory.
_FOR_LARGE_FILES = Path("/var/tmp")


class Scratch:
    """The shards of one job.

    Its one file has no name, so no other program can open it, and the system takes it back however
    the job ends. The pages of a shard that is no longer wanted are used again.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()  # The collector may free a shard at any moment.
        self._spare_bytes = MEMORY_BUDGET
        self._file: IO[bytes] | None = None
        self._free_pages: list[int] = []
        self._n_pages = 0

    def hold(self, data: Data) -> Callable[[], Data]:
        """What gives the data back. Its room is freed when that is dropped."""
        load: Callable[[], Data]
        if self._reserve(size := _count_bytes(data)):
            load = lambda: data  # noqa: E731
            weakref.finalize(load, self._reserve, -size)
        else:
            pages = self._write(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
            load = lambda: pickle.loads(self._read(pages))  # noqa: E731
            weakref.finalize(load, self._free_pages.extend, pages)
        return load

    def close(self) -> None:
        """Give up the file."""
        if self._file is not None:
            self._file.close()

    def _reserve(self, size: int) -> bool:
        with self._lock:
            if fits := size <= self._spare_bytes:
                self._spare_bytes -= size
            return fits

    def _write(self, content: bytes) -> list[int]:
        pages, whole = [], memoryview(content)
        try:
            with self._lock:
                self._file = self._file or tempfile.TemporaryFile(  # noqa: SIM115
                    buffering=0, prefix="latens-", dir=_folder()
                )
                for first in range(0, len(content), _PAGE_BYTES):
                    pages.append(self._free_pages.pop() if self._free_pages else self._n_pages)
                    self._n_pages = max(self._n_pages, pages[-1] + 1)
                    self._file.seek(pages[-1] * _PAGE_BYTES)
                    rest = whole[first : first + _PAGE_BYTES]
                    while rest:
                        rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise FileError(
                _folder(),
                f"cannot hold the features that do not fit in memory ({error.strerror}). "
                "Free some space there, or set TMPDIR to a folder on a larger disk.",
            ) from error
        return pages

    def _read(self, pages: list[int]) -> bytes:
        """The last page may end in leftovers, which unpickling ignores."""
        assert self._file is not None
        content = io.BytesIO()
        with self._lock:
            for page in pages:
                self._file.seek(page * _PAGE_BYTES)
                content.write(self._file.read(_PAGE_BYTES))
        return content.getvalue()


class KeptShard(Generic[Data]):
    """What a function makes of a shard. It is computed when first wanted, and only once."""

    def __init__(
        self, function: Callable[[Any], Data], source: Shard[Any], scratch: Scratch
    ) -> None:
        self._load: Callable[[], Data] = lambda: function(source.load())
        self._scratch: Scratch | None = scratch
        self._lock = threading.Lock()

    def load(self) -> Data:
        """Compute or fetch it."""
        with self._lock:
            if self._scratch is not None:
                data = self._load()
                self._load, self._scratch = self._scratch.hold(data), None
                return data
        return self._load()


def _folder() -> str:
    usual = _FOR_LARGE_FILES if os.access(_FOR_LARGE_FILES, os.W_OK) else tempfile.gettempdir()
    return os.environ.get("TMPDIR") or str(usual)


def _count_bytes(data: object) -> int:
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(data, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
    return len(rest) + sum(array.raw().nbytes for array in arrays)
