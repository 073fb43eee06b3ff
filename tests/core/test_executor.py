import itertools
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.shards import LazyShard, MemoryShard


def test_results_keep_their_order_when_later_shards_finish_first():
    second_is_done = threading.Event()

    def work(index):
        if index == 0:
            assert second_is_done.wait(30)
        second_is_done.set()
        return index

    with open_executor(2) as executor:
        assert list(executor.map(work, map(MemoryShard, range(50)))) == list(range(50))


def test_one_job_starts_no_thread():
    before = threading.enumerate()
    with open_executor(1) as executor:
        assert list(executor.map(lambda _: threading.enumerate(), [MemoryShard(0)])) == [before]


def test_workers_load_their_own_shards():
    with open_executor(2) as executor:
        (loader,) = executor.map(lambda thread: thread, [LazyShard(threading.current_thread)])
    assert loader is not threading.current_thread()
    assert not loader.is_alive()


def test_shards_are_drawn_only_a_little_ahead():
    counter = itertools.count()
    with open_executor(2) as executor:
        next(executor.map(abs, map(MemoryShard, itertools.islice(counter, 1000))))
    assert next(counter) < 100


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_error_reaches_the_caller(n_jobs):
    with pytest.raises(ZeroDivisionError), open_executor(n_jobs) as executor:
        list(executor.map(lambda value: 1 / value, map(MemoryShard, [2, 1, 0, 3])))


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_a_senseless_number_of_jobs_is_refused(n_jobs):
    with pytest.raises(InputError, match="number of jobs"), open_executor(n_jobs):
        pass


def test_blas_has_one_thread_until_the_last_job_ends():
    def most_and_fewest():
        counts = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return max(counts, default=0), min(counts, default=0)

    with threadpool_limits(2, user_api="blas"):
        before = most_and_fewest()
        with open_executor(1):
            with open_executor(1):
                pass
            assert most_and_fewest()[0] <= 1
        assert most_and_fewest() == before
