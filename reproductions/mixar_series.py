"""MixAR on series: threshold autoregressions, convergence, the gate order, and IBM's share price.

The real series are read from the folder that LATENS_SHARED names.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.ar_model import AutoReg

import latens
from latens.core.arrays import Floats

# The intercept and slope after a value at or below zero, and after one above it.
SIGNALS = {"I": ((1.0, -0.5), (-1.0, 0.8)), "II": ((0.5, 0.7), (0.2, -0.9))}
NOISE, LENGTH = 0.5, 5000
DATA = Path(os.environ["LATENS_SHARED"]) / "data"


def threshold_signal(name: str, seed: int) -> Floats:
    """A draw from one of the two models."""
    x = NOISE * np.random.default_rng(seed).standard_normal(LENGTH)
    for t in range(1, LENGTH):
        intercept, slope = SIGNALS[name][int(x[t - 1] > 0)]
        x[t] += intercept + slope * x[t - 1]
    return x


def real_series(name: str) -> Floats:
    """The last column of a table."""
    return pd.read_csv(DATA / f"{name}.csv").iloc[:, -1].to_numpy(float)


def recover() -> None:
    """Fit each signal, and score new draws of both."""
    models = [latens.MixAR(2, 1, 1).fit(threshold_signal(name, 0)) for name in SIGNALS]
    print(f"Intercept, slope and noise of each regime, from {LENGTH} samples")
    for (name, regimes), model in zip(SIGNALS.items(), models, strict=True):
        slopes = model.gate_coefficients_.ravel()
        found = np.column_stack(
            [model.intercepts_, model.coefficients_[:, 0], np.sqrt(model.variances_)]
        )
        for truth, row in zip(regimes, found[np.argsort(slopes)], strict=True):
            print(f"  {name:2}  true {(*truth, NOISE)}  found {row.round(3)}")
        threshold = -np.diff(model.gate_intercepts_)[0] / np.diff(slopes)[0]
        print(f"      threshold 0, found {threshold:.3f}")
    print("Log likelihood per sample of a new draw, under models I and II")
    for truth, name in enumerate(SIGNALS):
        x = threshold_signal(name, 1)
        pieces = list(x.reshape(-1, 10))
        chosen = np.argmax([model.score_sequences(pieces) for model in models], axis=0)
        scores = "  ".join(f"{model.score(x):6.2f}" for model in models)
        print(f"  {name:2}  {scores}   pieces of 10 samples: {np.mean(chosen == truth):.1%} right")


def converge() -> None:
    """MixAR(8, 10) on one voice."""
    corpus = latens.read_corpus(DATA / "fsdd/train.csv")
    own = [one for one in corpus if one.speaker == corpus[0].speaker][::5]
    waveforms = [one.read().samples for one in own]
    history = latens.MixAR(max_iter=100, tol=0).fit(waveforms).history_
    history = history / sum(len(one) - 10 for one in waveforms)
    print("Log likelihood per sample of speech, going into each iteration")
    print(" ", *(f"{i}: {history[i - 1]:.3f} " for i in (1, 2, 3, 5, 10, 15, 30, 100)))
    print(f"  least gain {np.diff(history).min():.1e}")


def vary_gate_order() -> None:
    """Fit the first 70% and score the rest."""
    cases = {name: (threshold_signal(name, 0), 2, 1) for name in SIGNALS} | {
        "log lynx": (np.log10(real_series("series/lynx")), 2, 2),
        "sunspots": (real_series("series/sunspots"), 2, 3),
        "laser": (real_series("chaos/santa_fe_laser"), 8, 6),
    }
    print("Log likelihood per later sample: linear, and gates of order 0, 1, 2 and 4")
    for name, (x, n_components, order) in cases.items():
        cut, sizes = int(0.7 * len(x)), [(1, order, 0)]
        sizes += [(n_components, order, gate_order) for gate_order in (0, 1, 2, 4)]
        models = [latens.MixAR(*own, n_init=5).fit(x[:cut]) for own in sizes]
        print(f"  {name:9}", *(f"{model.score_samples(x)[cut:].mean():7.3f}" for model in models))


def ibm() -> None:
    """BIC on the same days, with the variances counted as parameters."""
    x, held = real_series("series/ibm_series_b"), 12
    linear = {
        (order, trend): AutoReg(x, order, trend=trend, hold_back=held).fit().bic
        for order in range(1, held + 1)
        for trend in "nc"
    }
    (order, trend), bic = min(linear.items(), key=lambda item: item[1])
    print(f"IBM: the best linear model is AR({order}) with trend {trend!r}, BIC {bic:.1f}")
    model = latens.MixAR("auto", range(held + 1), 0, n_init=5).fit(x)
    for (n_components, order, _), bic in list(model.bics_.items())[:3]:
        print(f"  MAR with {n_components} components of order {order}: BIC {bic:.1f}")


if __name__ == "__main__":
    recover()
    converge()
    vary_gate_order()
    ibm()
