"""Print the CPU time of the three per-frame invariants beside nolds', on the same frames."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import nolds
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits
from workloads import data_folder, print_header, print_row

import latens
from latens.core.arrays import Floats
from latens.core.ragged import Ragged
from latens.features.embedding import FOLLOWED_DELAYS, Embedding
from latens.features.framing import place_frames
from latens.features.invariants import RADII, frame_invariants

SECONDS, ROUNDS = 2, 3


def by_nolds(frames: Floats, embedding: Embedding) -> Floats:
    """With the same settings where it has them, its quicker fit, and the entropy at one radius."""
    _, _, dimension, delay, window = embedding
    steps, rows = FOLLOWED_DELAYS * delay + 1, []
    for frame in frames:
        x = (frame - frame.mean()) / frame.std()
        slope = nolds.corr_dim(x, dimension, delay, RADII, nolds.measures.rowwise_chebyshev, "poly")
        exponent = nolds.lyap_r(x, dimension, delay, window, trajectory_len=steps, fit="poly")
        rows.append([slope, exponent * delay, nolds.sampen(x, dimension, RADII[1], delay)])
    return np.array(rows)


def timed(job: Callable[[], Floats]) -> tuple[float, Floats]:
    """Its CPU seconds, and its result."""
    started = time.process_time()
    result = job()
    return time.process_time() - started, result


def compare(name: str) -> None:
    """Print the row of a corpus, from the first seconds of its training list."""
    audio = [one.read() for one in latens.read_corpus(data_folder() / name / "train.csv")[:20]]
    settings = latens.FeatureSettings("MFCC+CD+LE+CE", audio[0].sample_rate)
    waveform = np.concatenate([one.samples for one in audio])[: SECONDS * settings.sample_rate]
    frames = sliding_window_view(waveform, settings.frame_samples)[:: settings.shift_samples]

    def by_latens(settings: latens.FeatureSettings) -> Floats:
        return frame_invariants(place_frames(Ragged.of([waveform]), settings), settings)

    by_latens(settings)
    jobs = (
        partial(by_latens, settings),
        partial(by_latens, replace(settings, svd_components=8)),
        partial(by_nolds, frames, settings.embedding),
    )
    rounds = [[timed(job) for job in jobs] for _ in range(ROUNDS)]
    ours, smoothed, theirs = np.median([[one[0] for one in own] for own in rounds], axis=0)
    (_, found), _, (_, expected) = rounds[0]
    agreement = [np.corrcoef(*pair)[0, 1] for pair in zip(found.T, expected.T, strict=True)]
    print_row(
        f"{len(frames)} of {name.upper()}, {settings.frame_samples} samples",
        *(f"{1e6 * seconds / len(frames):,.0f} µs" for seconds in (ours, smoothed, theirs)),
        f"{theirs / ours:,.0f}x",
        ", ".join(f"{one:.2f}" for one in agreement),
    )


if __name__ == "__main__":
    print_header("Frames", "latens", "With SVD", "nolds", "Ratio", "Correlation of CD, LE, CE")
    with threadpool_limits(1):
        compare("an4")
        compare("fsdd")
