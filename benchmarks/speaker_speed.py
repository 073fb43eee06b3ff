"""Print the CPU time of a background model's iteration, and of the whole AN4 protocol."""

import copy
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from peers import compare_word_models
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
from workloads import data_folder, in_turns, print_header, print_row

import latens
from latens.core.arrays import Floats

ITERATIONS, COMPONENTS = 10, 64


def compare_iterations(frames: Floats) -> None:
    """Both go on from a start of their own, so that no clustering is timed."""
    shared = {"tol": 0, "warm_start": True, "max_iter": 1, "random_state": 0}
    starts = (
        latens.GaussianMixture(COMPONENTS, n_jobs=1, **shared).fit(frames),
        GaussianMixture(COMPONENTS, covariance_type="diag", reg_covar=1e-4, **shared).fit(frames),
    )
    jobs = [
        lambda s=s: copy.deepcopy(s).set_params(max_iter=ITERATIONS).fit(frames) for s in starts
    ]
    ours, theirs = np.array(in_turns(*jobs, rounds=3)) / [ITERATIONS, ITERATIONS + 1]
    size = f"{len(frames):,} x {frames.shape[1]}, {frames.dtype}"
    print_row(size, f"{1000 * ours:.1f} ms", f"{1000 * theirs:.0f} ms", f"{theirs / ours:.1f}x")


def command_seconds(*arguments: object) -> float:
    """The CPU time of a command on one thread, start-up included."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "latens", "speaker", *map(str, arguments), "--jobs", "1"]
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def time_protocol(lists: dict[str, Path], yardstick: float) -> None:
    """The median of three runs."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "an4.latens"
        one = latens.read_speakers(lists["test"])[0].path
        commands = {
            "enrol": ("enrol", lists["enrol"], "--background", lists["background"], "-o", model),
            "evaluate": ("evaluate", model, lists["test"]),
            "identify, one file": ("identify", model, one),
        }
        runs = [[command_seconds(*own) for own in commands.values()] for _ in range(3)]
    times = dict(zip(commands, np.median(runs, axis=0), strict=True))
    times["enrol and evaluate"] = times["enrol"] + times["evaluate"]
    print_header("latens speaker", "CPU", f"Y = {yardstick:.1f} s")
    for name, seconds in times.items():
        print_row(name, f"{seconds:.1f} s", f"{seconds / yardstick:.2f} Y")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = "background", "enrol", "test"
    lists = {part: data_folder() / "an4" / f"speakers_{part}.csv" for part in parts}
    with threadpool_limits(1):
        waveforms = [one.read().samples for one in latens.read_speakers(lists["background"])]
        front_end = latens.FrontEnd("MFCC_0_D", 16000, n_cepstra=19, n_filters=30)
        frames = np.vstack(front_end.fit_transform(waveforms))
        # scikit-learn ends a fit with one more E-step, which counts as an iteration here.
        print_header(f"An iteration, {COMPONENTS} Gaussians", "latens", "scikit-learn", "Ratio")
        for some in (frames, frames[::10]):
            for dtype in (np.float64, np.float32):
                compare_iterations(some.astype(dtype))
        print()
        time_protocol(lists, compare_word_models())
