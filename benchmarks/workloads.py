"""The data, models and stopwatch that the benchmarks share."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

import latens
from latens.core.arrays import Floats

FSDD_RATE = 8000


def data_folder() -> Path:
    """The folder that holds the public corpora."""
    if "LATENS_SHARED" not in os.environ:
        sys.exit("Set LATENS_SHARED to the reference data: see docs/development.md.")
    return Path(os.environ["LATENS_SHARED"]).resolve() / "data"


@cache
def fsdd_waveforms(name: str) -> list[Floats]:
    """The recordings of one of FSDD's lists."""
    return [one.read().samples for one in latens.read_corpus(data_folder() / "fsdd" / name)]


@cache
def fsdd_words() -> list[list[Floats]]:
    """For each word of FSDD's training list, its (time, 39) features."""
    labels = [one.text for one in latens.read_corpus(data_folder() / "fsdd/train.csv")]
    frames = latens.FrontEnd("MFCC_0_D_A", FSDD_RATE).fit_transform(fsdd_waveforms("train.csv"))
    return [[frames[i] for i in np.flatnonzero(np.array(labels) == w)] for w in sorted(set(labels))]


def word_hmm(sequences: list[Floats]) -> latens.HMM:
    """A partly trained HMM of the yardstick's size."""
    return latens.HMM(8, 8, topology="left-to-right", max_iter=2, tol=0, n_jobs=1).fit(sequences)


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The median wall time of `job`."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def in_turns(*jobs: Callable[[], object], rounds: int) -> list[float]:
    """The median wall time of each job. They take turns, so a slow spell falls on all alike."""
    return np.median([[seconds(job, 1) for job in jobs] for _ in range(rounds)], axis=0).tolist()


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    """Begin a Markdown table."""
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
