"""Memory and time against the size of a corpus, and what an iteration costs on a Dask cluster.

A large corpus is a shared one listed many times, each time under other speakers' names.
"""

import argparse
import csv
import json
import math
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import latens
from latens.core import scratch
from latens.core.executor import SerialExecutor, open_executor
from latens.core.shards import MemoryShard
from latens.formats.audio import read_seconds
from latens.models.gaussian.aligned import AlignedMixtures

DATA = Path(os.environ["LATENS_SHARED"], "data")
CORPORA = {"words": DATA / "fsdd/train.csv", "sentences": DATA / "an4/train.csv"}
# Copies are made only of small corpora, and would make the two sizes do different work.
SETTINGS = {"words": {"perturb": False}, "sentences": {"lexicon": DATA / "an4/etc/an4.dic"}}

HOURS, WORKERS, BYTES_PER_SECOND = 1000, 100, 1.25e9


def write_list(recipe: str, hours: float, path: Path) -> float:
    """List the corpus as often as comes nearest to so many hours. Gives the hours."""
    corpus = latens.read_corpus(CORPORA[recipe])
    once = sum(read_seconds(one.path, None) for one in corpus) / 3600
    times = max(1, round(hours / once))
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "text", "speaker"])
        for turn in range(times):
            table.writerows((one.path, one.text, f"{one.speaker}{turn}") for one in corpus)
    return times * once


def train_alone(recipe: str, corpus: Path, budget: int | None) -> None:
    """Train in this process, on one thread, and print what that took."""
    if budget is not None:
        scratch.MEMORY_BUDGET = budget * 2**20
    model = latens.Recognizer.train(corpus, n_jobs=1, **SETTINGS[recipe])
    used = resource.getrusage(resource.RUSAGE_SELF)
    facts = model.trained_on.seconds / 3600, model.models.n_parameters
    print(json.dumps([*facts, used.ru_maxrss / 1024, used.ru_utime + used.ru_stime]))


def print_memory(recipe: str, sizes: list[float], budget: int | None) -> None:
    """A row for each size, from a process of its own. The peak is as Linux counts it."""
    print("| Hours | Parameters | Peak memory | CPU time | For each hour |\n" + "| --- " * 5 + "|")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_list(recipe, size, corpus := Path(folder, "corpus.csv"))
            command = [sys.executable, __file__, "alone", recipe, "--list", str(corpus)]
            command += [] if budget is None else ["--budget", str(budget)]
            hours, parameters, peak, cpu = json.loads(subprocess.check_output(command))
        cells = f"{hours:.1f}", f"{parameters:,}", f"{peak:.0f} MB", f"{cpu:.0f} s"
        print("| " + " | ".join([*cells, f"{cpu / hours:.1f} s"]) + " |", flush=True)


@contextmanager
def two_workers() -> Iterator[Any]:
    """The client of a cluster of two processes, with a thread each."""
    from distributed import Client, LocalCluster

    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_kwargs": no_dashboard, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        yield client


def print_same(recipe: str) -> None:
    """Whether a cluster trains the model that one thread does."""
    with tempfile.TemporaryDirectory() as folder:
        here, there = Path(folder, "here"), Path(folder, "there")
        latens.Recognizer.train(CORPORA[recipe], n_jobs=1, **SETTINGS[recipe]).save(here)
        with two_workers() as client, latens.cluster(client):
            latens.Recognizer.train(CORPORA[recipe], **SETTINGS[recipe]).save(there)
        print(f"The same bytes as on one thread: {here.read_bytes() == there.read_bytes()}")


class Training(NamedTuple):
    """A run on one thread, in CPU seconds, and its last EM iteration on aligned frames."""

    hours: float
    shared_seconds: float
    own_seconds: float
    n_sums: int
    step: bytes
    shards: list[MemoryShard]


def watch_training(recipe: str) -> Training:
    """What a cluster would share out is the time inside the executor."""
    total, sums, last, shared = SerialExecutor.total, [], [], []

    def summed(self: SerialExecutor, function: Callable, shards: Any) -> Any:
        sums.append(1)
        if not isinstance(getattr(function, "__self__", None), AlignedMixtures):
            return total(self, function, shards)
        step, shards = pickle.dumps(function), list(shards)
        result = total(self, function, shards)
        last[:] = step, [MemoryShard(shard.load()) for shard in shards]
        return result

    def mapped(self: SerialExecutor, function: Callable, shards: Any) -> Iterator[Any]:
        for shard in shards:
            started = time.process_time()
            result = function(shard.load())
            shared.append(time.process_time() - started)
            yield result

    latens.Recognizer.train(latens.read_corpus(CORPORA[recipe])[::20], **SETTINGS[recipe])
    started = time.process_time()
    with patch.multiple(SerialExecutor, total=summed, map=mapped):
        model = latens.Recognizer.train(CORPORA[recipe], n_jobs=1, **SETTINGS[recipe])
    own = time.process_time() - started - sum(shared)
    return Training(model.trained_on.seconds / 3600, sum(shared), own, len(sums), *last)


def print_cluster(recipe: str) -> None:
    """The bytes and CPU time of an iteration on two workers, and an estimate from them."""
    run = watch_training(recipe)
    with open_executor(1) as executor:
        started = time.process_time()
        back = len(pickle.dumps(executor.total(pickle.loads(run.step), run.shards)))
        alone = time.process_time() - started

    def used(dask_worker: Any) -> tuple[float, int]:
        return time.process_time(), dask_worker.transfer_outgoing_bytes_total

    with two_workers() as client, latens.cluster(client), open_executor(None) as executor:

        def spent() -> np.ndarray:
            """CPU seconds here, where the scheduler is; the workers'; and the bytes they sent."""
            return np.array([time.process_time(), *np.sum([*client.run(used).values()], axis=0)])

        def cost(function: Callable, shards: list[MemoryShard]) -> np.ndarray:
            for _ in range(3):
                executor.total(function, shards)
            before = spent()
            for _ in range(5):
                executor.total(function, shards)
            return (spent() - before) / 5

        here, there, sent = cost(pickle.loads(run.step), run.shards)
        per_task = cost(abs, [MemoryShard(0) for _ in range(100)])[0] / 100

    out, held = len(run.step), len(pickle.dumps(run.shards))
    print(f"{run.hours:.2f} hours: {run.n_sums} sums")
    print(f"  CPU time: {run.shared_seconds:.1f} s to share out, {run.own_seconds:.1f} s not")
    print(f"An iteration on {len(run.shards)} shards of {held / 1e6:.0f} MB in all")
    print(f"  model {out / 1e6:.1f} MB, statistics of a shard {back / 1e6:.1f} MB")
    print(f"  sent by the workers {sent / 1e6:.0f} MB")
    print(f"  CPU time: one thread {alone * 1e3:.0f} ms, workers {there * 1e3:.0f} ms")
    print(f"  client and scheduler {here * 1e3:.0f} ms, and {per_task * 1e3:.1f} ms an empty task")

    # A word model has stopped growing. Sentence models, and their shards, grow with the root.
    times = HOURS / run.hours
    frames = times * sum(len(shard.load().states) for shard in run.shards)
    growth = times**0.5 if recipe == "sentences" else 1
    count = frames**0.5 / 40 if recipe == "sentences" else times * len(run.shards)
    # The model passes the scheduler, and then its holders double. Statistics are added in runs of
    # 32, on as many levels as it takes, and the sum passes the scheduler.
    hops = (2 + math.log2(WORKERS)) * out + (32 * math.log(count, 32) + 2) * back
    network, scheduling = growth * hops / BYTES_PER_SECOND, count * per_task
    computing = times * there / WORKERS
    shared = times * run.shared_seconds
    parallel, overhead = shared / WORKERS * there / alone, run.n_sums * (network + scheduling)
    own = run.own_seconds * growth
    print(f"Estimate for {HOURS:,} hours on {WORKERS} one-thread workers at 10 Gbit/s")
    print(f"  {count:,.0f} shards, model {growth * out / 1e6:.0f} MB")
    print(f"  computing {computing:.1f} s, scheduling {scheduling:.1f} s, network {network:.1f} s")
    print(f"  whole training: computing {parallel / 60:.0f} min, overhead {overhead / 60:.0f} min,")
    print(f"  and on the client {own / 60:.0f} min")
    print(f"  against {(shared + own) / 3600:.1f} hours on one thread")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["memory", "same", "cluster", "alone"])
    parser.add_argument("recipe", choices=list(CORPORA))
    parser.add_argument("--hours", type=float, nargs="+", default=[3, 30])
    parser.add_argument("--budget", type=int, help="MB of shards in memory, in place of the usual")
    parser.add_argument("--list", type=Path, help="the corpus of `alone`, which `memory` runs")
    given = parser.parse_args()
    if given.what == "memory":
        print_memory(given.recipe, given.hours, given.budget)
    elif given.what == "same":
        print_same(given.recipe)
    elif given.what == "cluster":
        print_cluster(given.recipe)
    else:
        train_alone(given.recipe, given.list, given.budget)
