"""One iteration of MixAR training, beside the same in plain vectorised NumPy, on one thread.

NumPy gets its lags ready-made and takes only the cheap bound step for the gates. latens gathers
its lags every time, and its time is the mean over a run, with all that its Newton steps cost.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from workloads import fsdd_waveforms, print_header, print_row

import latens
from latens.core.arrays import Floats
from latens.core.executor import SerialExecutor, open_executor
from latens.core.ragged import Ragged
from latens.models.mixar.lags import shard_series
from latens.models.mixar.model import MixARModel
from latens.models.mixar.starts import start_model
from latens.models.mixar.training import train

ITERATIONS = 8


def softmax(logs: Floats) -> tuple[Floats, float]:
    """The shares in each row, and the sum of the logarithms of the rows' totals."""
    peaks = logs.max(axis=1, keepdims=True)
    odds = np.exp(logs - peaks)
    totals = odds.sum(axis=1, keepdims=True)
    return odds / totals, (np.log(totals) + peaks).sum()


def plain_iteration(model: MixARModel, x: Floats, u: Floats, v: Floats) -> tuple[float, MixARModel]:
    """For (channels, time, 1) values, (channels, time, taps) lags and (time, inputs) of gates."""
    a, variances = model.coefficients, model.variances
    squares = (x - u @ a.transpose(1, 2, 0)) ** 2
    logits = v @ model.gates.T
    joint = logits - 0.5 * np.einsum("ctk,kc->tk", squares, 1 / variances)
    joint -= 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
    (gates, below), (shares, above) = softmax(logits), softmax(joint)
    a, variances = np.empty_like(a), np.empty_like(variances)
    for k, share in enumerate(shares.T):
        weighted = (u * share[:, None]).mT
        solved = np.linalg.solve(weighted @ u, weighted @ x)
        a[k], variances[k] = solved[..., 0], (x - u @ solved)[..., 0] ** 2 @ share / share.sum()
    gates = model.gates + 2 * np.linalg.solve(v.T @ v, v.T @ (shares - gates)).T
    total = above - below - len(v) * np.log(model.scale).sum()
    return total, MixARModel(model.centre, model.scale, a, variances, gates, model.regressors)


def cpu_seconds(job: Callable[[], object]) -> float:
    """The CPU time of one call."""
    started = time.process_time()
    job()
    return time.process_time() - started


def compare(name: str, frames: Floats, n_components: int, order: int) -> None:
    """Time both from the same half-trained model, once they agree on its likelihood."""
    data, executor = Ragged.of([frames]), SerialExecutor()
    model, floor = start_model(data, n_components, order, order, np.random.default_rng(0))
    shards = shard_series(data, order)
    model = train(model, shards, floor, executor, 5).model
    windows = sliding_window_view((frames - model.centre) / model.scale, order + 1, axis=0)
    x, lags = windows[..., -1:].transpose(1, 0, 2).copy(), windows[..., -2::-1]
    u = np.concatenate([np.ones_like(x), lags.transpose(1, 0, 2)], axis=2).copy(order="C")
    v = np.column_stack([np.ones(len(lags)), lags.mT.reshape(len(lags), -1)])
    ours, plain = (
        partial(train, model, shards, floor, executor, ITERATIONS),
        partial(plain_iteration, model, x, u, v),
    )
    assert abs(ours().history[0] - plain()[0]) < 1e-4 * len(v)
    rounds = range(3 if frames.size > 10**5 else 30)
    quick, slow = np.median([(cpu_seconds(ours), cpu_seconds(plain)) for _ in rounds], axis=0)
    quick /= ITERATIONS
    sizes = f"{name}, MixAR({n_components}, {order})", f"{len(frames):,}"
    print_row(*sizes, f"{quick * 1e3:.2f}", f"{slow * 1e3:.1f}", f"{slow / quick:.1f}x")


def main() -> None:
    """Print the table."""
    waveforms = fsdd_waveforms("train.csv")[::4]
    samples = np.concatenate(waveforms).astype(np.float64)[:, None]
    cepstra = np.concatenate(latens.FrontEnd("MFCC_0", sample_rate=8000).fit_transform(waveforms))
    print_header("Data", "Frames", "latens, ms", "NumPy, ms", "Ratio")
    with open_executor(1):
        for length in (2000, 20_000, 200_000, 1_000_000):
            compare("Waveform", samples[:length], 8, 10)
        for length, n_components in ((2000, 8), (len(cepstra), 32)):
            compare("13 cepstra", cepstra[:length].astype(np.float64), n_components, 1)


if __name__ == "__main__":
    main()
