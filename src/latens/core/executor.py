"""The one place where work runs in parallel."""

import math
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial, reduce
from itertools import chain, islice
from numbers import Integral
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from latens.core.errors import InputError
from latens.core.progress import Progress
from latens.core.scratch import KeptShard, Scratch
from latens.core.shards import MemoryShard, Shard

Data = TypeVar("Data")
Result = TypeVar("Result")

# Results wait in memory until their turn, so only so many shards run ahead.
SHARDS_AHEAD_PER_WORKER = 8
# Results are added in runs, and so are the runs' sums, which lets a cluster share the adding.
_RUN_LENGTH, _LEVELS = 32, 2


class Executor(Protocol):
    """Applies a function to shards. No model knows which executor is running it."""

    def map(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> Iterator[Result]:
        """Yield ``function(shard.load())`` for each shard, in order."""

    def total(self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]) -> Result:
        """The sum of those results, added in an order that is the same on every executor."""

    def keep(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> list[Shard[Result]]:
        """Those results as shards, each computed when first wanted and left where it was made."""


# The cluster, if any, that `open_executor` gives in the place of threads.
current_cluster: ContextVar[Executor | None] = ContextVar("current_cluster", default=None)


class SerialExecutor:
    """Runs in the calling thread."""

    def __init__(self) -> None:
        self.scratch = Scratch()

    def __reduce__(self) -> tuple[Any, ...]:
        return SerialExecutor, ()

    def map(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> Iterator[Result]:
        """Yield ``function(shard.load())`` for each shard, in order."""
        return (function(shard.load()) for shard in shards)

    def total(self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]) -> Result:
        """The sum of those results."""
        return add_in_runs(self.map(function, shards), partial(reduce, operator.add))

    def keep(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> list[Shard[Result]]:
        """Those results as shards, in memory or on disk."""
        return [KeptShard(function, shard, self.scratch) for shard in shards]


class ThreadExecutor(SerialExecutor):
    """Runs in a pool of threads, which NumPy and the kernels keep busy without the GIL."""

    def __init__(self, pool: ThreadPoolExecutor, workers: int) -> None:
        super().__init__()
        self._pool = pool
        self._ahead = workers * SHARDS_AHEAD_PER_WORKER

    def map(
        self, function: Callable[[Data], Result], shards: Iterable[Shard[Data]]
    ) -> Iterator[Result]:
        """Yield ``function(shard.load())`` for each shard, in order."""
        pending: deque[Future[Result]] = deque()
        for shard in shards:
            pending.append(self._pool.submit(_apply, function, shard))
            if len(pending) >= self._ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _apply(function: Callable[[Data], Result], shard: Shard[Data]) -> Result:
    return function(shard.load())


@contextmanager
def open_executor(n_jobs: int | None, tasks: float = math.inf) -> Iterator[Executor]:
    """An executor with `n_jobs` threads: None or -1 is every core, and -2 all but one.

    One job starts no thread, nor does a caller with only one of its `tasks` at a time. Any other
    gets the current cluster, if there is one. BLAS has one thread either way, so results do not
    depend on `n_jobs`.
    """
    workers = _count_workers(n_jobs)
    with single_threaded_blas, ExitStack() as stack:
        if (cluster := current_cluster.get()) is not None and n_jobs != 1 and tasks > 1:
            yield cluster
            return
        executor = SerialExecutor()
        stack.callback(lambda: executor.scratch.close())
        if min(workers, tasks) != 1:
            pool = ThreadPoolExecutor(workers, thread_name_prefix="latens")
            stack.callback(pool.shutdown, cancel_futures=True)
            executor = ThreadExecutor(pool, workers)
        yield executor


def add_in_runs(items: Iterator[Result], add: Callable[[Iterator[Result]], Result]) -> Result:
    """The sum of one or more items, given how to `add` a run of them."""

    def runs(rest: Iterator[Result]) -> Iterator[Iterator[Result]]:
        return (chain([first], islice(rest, _RUN_LENGTH - 1)) for first in rest)

    for _ in range(_LEVELS):
        items = map(add, runs(items))
    return add(items)


def collect(
    function: Callable[[Data], Result], shards: Iterable[Shard[Data]], executor: Executor
) -> list[Result]:
    """The results of one or more shards. It is a `total`, so a checkpoint remembers it."""
    return executor.total(partial(_listed, function), shards)


def _listed(function: Callable[[Data], Result], data: Data) -> list[Result]:
    return [function(data)]


def map_with_progress(
    function: Callable[[Data], Result],
    items: Sequence[Data],
    executor: Executor,
    progress: Progress,
    stage: str,
) -> list[Result]:
    """The result for each item, with a report as each arrives."""
    results: list[Result] = []
    progress(stage, 0, len(items))
    for result in executor.map(function, map(MemoryShard, items)):
        results.append(result)
        progress(stage, len(results), len(items))
    return results


def _count_workers(n_jobs: int | None) -> int:
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"The number of jobs is {n_jobs!r}. Give 1 or more, or -1 for every core.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(n_jobs if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs))


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()  # Finding the libraries takes milliseconds.


class _SingleThreadedBlas:
    """The limit is process-wide, so of several overlapping jobs the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


single_threaded_blas = _SingleThreadedBlas()
