"""Two threads beside two independent processes, which show what the machine can give."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from workloads import data_folder, fsdd_words, print_row, seconds, word_hmm

import latens
from latens.core.arrays import Floats

_ROUNDS = 11


def fit_hmm(n_jobs: int, sequences: list[Floats], start: latens.HMM) -> Floats:
    """Run EM on all of FSDD's training list."""
    return latens.HMM(init=start.model_, max_iter=30, tol=0, n_jobs=n_jobs).fit(sequences).means_


def train_recognizer(n_jobs: int) -> Floats:
    """Read FSDD's training list and train on it."""
    recognizer = latens.Recognizer.train(data_folder() / "fsdd/train.csv", n_jobs=n_jobs)
    return recognizer.models.emissions.gaussians.means


def compare_threads() -> None:
    """Print the speed-ups for EM alone and for the whole recipe."""
    sequences = [one for word in fsdd_words() for one in word]
    _compare("`HMM.fit`", partial(fit_hmm, sequences=sequences, start=word_hmm(sequences)))
    _compare("`Recognizer.train`", train_recognizer)


def _compare(name: str, job: Callable[[int], Floats]) -> None:
    identical = np.array_equal(job(1), job(2))
    once = partial(seconds, partial(job, 1), 1)
    rounds = []
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        # The three take turns, so that a slow spell of the machine falls on all alike.
        for _ in range(1 + _ROUNDS):
            pair = [pool.submit(once) for _ in range(2)]
            together = np.mean([future.result() for future in pair])
            rounds.append([once(), seconds(partial(job, 2), 1), together])
    alone, threaded, together = np.median(rounds[1:], axis=0)
    threads, processes = alone / threaded, 2 * alone / together
    print_row(name, f"{threads:.2f}x", f"{processes:.2f}x", f"{threads / processes:.0%}", identical)
