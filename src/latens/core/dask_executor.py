"""The executor that runs on a Dask cluster.

Everything reaches the workers by `submit`, so the scheduler can rebuild what a lost worker held.
"""

import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache, cached_property, partial
from itertools import count
from typing import Any, Generic, TypeVar
from uuid import uuid4

from distributed import KilledWorker
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from latens.core import parcels
from latens.core.errors import LatensError
from latens.core.executor import SHARDS_AHEAD_PER_WORKER, SerialExecutor, add_in_runs
from latens.core.shards import LazyShard, Shard

Data = TypeVar("Data")
Result = TypeVar("Result")

_Future = Any


class DaskExecutor:
    """Runs on the workers of a `distributed.Client`. Inside a task it is a `SerialExecutor`."""

    def __init__(self, client: Any) -> None:
        self._client, self._packer = client, parcels.Packer()
        self._placed: dict[int, _Future] = {}
        self._numbers = count()

    def __reduce__(self) -> tuple[Any, ...]:
        return SerialExecutor, ()

    def map(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> Iterator[Result]:
        """Yield ``function(shard.load())`` for each shard, in order."""
        with _explained():
            threads = sum(self._client.nthreads().values())
        pending: deque[_Future] = deque()
        for future in self._started(function, shards):
            pending.append(future)
            if len(pending) > threads * SHARDS_AHEAD_PER_WORKER:
                yield self._fetch(pending.popleft())
        while pending:
            yield self._fetch(pending.popleft())

    def total(self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]) -> Result:
        """The sum of those results. The workers add them, and only the sum comes back."""
        group = _group("add")

        def add(run: Iterator[_Future]) -> _Future:
            first, *others = run
            return self._submit(group, parcels.add, first, *others) if others else first

        return self._fetch(add_in_runs(self._started(function, shards), add))

    def keep(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> list[Shard[Result]]:
        """Those results as shards that stay on the workers."""
        job, group = cache(partial(self._job, function)), _group("keep")

        def start(shard: Shard[Data]) -> _Future:
            return self._start(group, job(), shard)

        return [_RemoteShard(partial(start, shard), self._fetch) for shard in shards]

    def _started(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> Iterator[_Future]:
        """Shards that come in a list may come again, as in EM, so they are left on the workers."""
        job, group = self._job(function), _group("work")
        for shard in shards:
            if isinstance(shards, Sequence) and not isinstance(shard, LazyShard | _RemoteShard):
                yield self._submit(group, parcels.run, job, None, self._place(shard, group))
            else:
                yield self._start(group, job, shard)

    def _job(self, function: Callable[[Data], Result]) -> _Future:
        return self._submit(_group("job"), parcels.Job, self._packer.pack(function))

    def _start(self, group: str, job: _Future, shard: Shard[Any]) -> _Future:
        if not isinstance(shard, LazyShard):
            return self._submit(group, parcels.run, job, None, self._part(group, shard))
        parts = [self._part(group, part) for part in shard.parts]
        return self._submit(group, parcels.run, job, self._packer.pack(shard.loader), *parts)

    def _part(self, group: str, shard: Shard[Any]) -> _Future | bytes:
        """A lazy part is a task of its own, so that it is cut down before it travels."""
        if isinstance(shard, _RemoteShard):
            return shard.future
        if isinstance(shard, LazyShard):
            return self._start(f"part_{group}", None, shard)
        return self._packer.pack(shard.load())

    def _place(self, shard: Shard[Any], group: str) -> _Future:
        if id(shard) not in self._placed:
            parcel = self._packer.pack(shard.load())
            self._placed[id(shard)] = self._submit(f"place_{group}", bytes, parcel)
            weakref.finalize(shard, self._placed.pop, id(shard))
        return self._placed[id(shard)]

    def _submit(self, group: str, function: Callable[..., Any], *arguments: Any) -> _Future:
        with _explained(), warnings.catch_warnings():
            # Its advice is to scatter, but what is scattered cannot be rebuilt.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, key=(group, next(self._numbers)))

    def _fetch(self, future: _Future) -> Any:
        with _explained():
            return self._packer.unpack(future.result())


class _RemoteShard(Generic[Data]):
    def __init__(self, start: Callable[[], _Future], fetch: Callable[[_Future], Data]) -> None:
        self._start, self._fetch = start, fetch

    @cached_property
    def future(self) -> _Future:
        future = self._start()
        del self._start  # The workers may now drop what it is made from.
        return future

    def load(self) -> Data:
        return self._fetch(self.future)


def _group(name: str) -> str:
    """Dask spreads the tasks of one group over its workers."""
    return f"{name}-{uuid4().hex}"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise LatensError(
            "Several workers died on the same piece of work. Give them more memory or fewer "
            "threads, and see their logs."
        ) from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise LatensError(
            "The connection to the Dask scheduler was lost. Start it and run this again: "
            "training with a checkpoint goes on where it stopped."
        ) from error
