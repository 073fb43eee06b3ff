"""Memory and time against the size of a corpus, and what an iteration costs on a Dask cluster.

A large corpus is a shared one listed many times, each time under other speakers' names.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import latens
from latens.core import scratch
from latens.formats.audio import read_seconds

DATA = Path(os.environ["LATENS_SHARED"], "data")
CORPORA = {"words": DATA / "fsdd/train.csv", "sentences": DATA / "an4/train.csv"}
# Copies are made only of small corpora, and would make the two sizes do different work.
SETTINGS = {"words": {"perturb": False}, "sentences": {"lexicon": DATA / "an4/etc/an4.dic"}}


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


def print_cluster(recipe: str) -> None:
    """Training on two worker processes, and then one of its iterations, taken apart."""
    from distributed import Client, LocalCluster

    from latens.core import parcels
    from latens.core.executor import SerialExecutor, open_executor
    from latens.core.shards import MemoryShard

    steps = []
    total = SerialExecutor.total

    def watched(self: SerialExecutor, function, shards):  # noqa: ANN001, ANN202
        """Notes the last iteration of EM on aligned frames, the commonest step."""
        if type(getattr(function, "__self__", None)).__name__ == "AlignedMixtures":
            shards = list(shards)
            steps[:] = [function, [MemoryShard(shard.load()) for shard in shards], self]
        counted.append(function)
        return total(self, function, shards)

    counted: list[object] = []
    SerialExecutor.total = watched
    started = time.process_time()
    model = latens.Recognizer.train(CORPORA[recipe], n_jobs=1, **SETTINGS[recipe])
    alone = time.process_time() - started
    SerialExecutor.total = total
    step, shards, _ = steps

    def timed(function, repeats: int = 9) -> tuple[float, float]:  # noqa: ANN001
        """The median wall time, and CPU time of this process, which holds the scheduler."""
        times = []
        for _ in range(repeats):
            wall, cpu = time.perf_counter(), time.process_time()
            function()
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        return median(wall for wall, _ in times), median(cpu for _, cpu in times)

    with open_executor(1) as executor:
        _, work = timed(lambda: executor.total(step, shards))
        sums = executor.total(step, shards)
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "scheduler_kwargs": no_dashboard, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as local, Client(local) as client:
        with latens.cluster(client), tempfile.TemporaryDirectory() as folder:
            far = latens.Recognizer.train(CORPORA[recipe], **SETTINGS[recipe])
            model.save(here := Path(folder, "here")), far.save(there := Path(folder, "there"))
            print(f"The same bytes as on one thread: {here.read_bytes() == there.read_bytes()}")

        def moved() -> int:
            sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
            return sum(sent.values())

        with latens.cluster(client), open_executor(None) as executor:
            executor.total(step, shards)
            before = moved()
            wall, cpu = timed(lambda: executor.total(step, shards))
            each = (moved() - before) / 9
            empty = [MemoryShard(0) for _ in range(200)]
            executor.total(abs, empty)
            _, per_task = timed(lambda: executor.total(abs, empty), 3)
            least, _ = timed(lambda: executor.total(abs, empty[:2]))

    size, packer = len(shards), parcels.Packer()
    out, back = len(packer.pack(step)), len(packer.pack(sums))
    hours, per_task = model.trained_on.seconds / 3600, per_task / 200
    print(f"Training on {hours:.2f} hours: {len(counted)} sums, {alone:.1f} CPU s on one thread")
    print(f"Shards: {size}, {sum(len(packer.pack(one.load())) for one in shards) / 1e6:.1f} MB")
    print(f"An iteration: model {out / 1e6:.2f} MB, statistics of a shard {back / 1e6:.2f} MB")
    print(f"  sent by the workers in all: {each / 1e6:.1f} MB")
    print(f"  {work * 1e3:.0f} ms on one thread; on the cluster {wall * 1e3:.0f} ms of wall time")
    print(f"  CPU time of the client and the scheduler: {cpu * 1e3:.0f} ms")
    print(f"Overhead: {per_task * 1e3:.1f} ms a task, and {least * 1e3:.0f} ms for an empty sum")

    # A word model has stopped growing. Sentence models, and their shards, grow with the root.
    times, workers, link = 1000 / hours, 100, 1.25e9
    growth = times**0.5 if recipe == "sentences" else 1
    frames = times * sum(len(one.load().states) for one in shards)
    count = frames**0.5 / 40 if recipe == "sentences" else times * size
    computing, scheduling = times * work / workers, count * per_task + least
    # The model goes through the scheduler, then doubles from worker to worker. A worker adds runs
    # of 32 statistics, and one of them the sums of those.
    network = growth * ((2 + 7) * out + (32 + min(count / 32, 32) + 2) * back) / link
    print(
        f"Estimate for 1,000 hours on {workers} one-thread workers with 10 Gbit/s, per iteration:"
    )
    print(f"  {count:,.0f} shards, model {growth * out / 1e6:.0f} MB")
    print(f"  computing {computing:.1f} s, scheduling {scheduling:.1f} s, network {network:.1f} s")
    print(f"  {times * work / (computing + scheduling + network):.0f} times as fast as one thread")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["memory", "cluster", "alone"])
    parser.add_argument("recipe", choices=list(CORPORA))
    parser.add_argument("--hours", type=float, nargs="+", default=[3, 30])
    parser.add_argument("--budget", type=int, help="MB of shards in memory, in place of the usual")
    parser.add_argument("--list", type=Path, help="the corpus of `alone`, which `memory` runs")
    given = parser.parse_args()
    if given.what == "memory":
        print_memory(given.recipe, given.hours, given.budget)
    elif given.what == "cluster":
        print_cluster(given.recipe)
    else:
        train_alone(given.recipe, given.list, given.budget)
