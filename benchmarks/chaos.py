"""Print the accuracy of the chaos invariants with default settings, and their speed."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from attractors import OTHERS, PERIODIC, TEXTBOOK
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits
from workloads import in_turns, print_header, print_row

import latens
from latens.core.arrays import Floats

# Exponents and dimensions are from Sprott (2004), and Hénon's K2 from Grassberger and Procaccia.
PUBLISHED = {
    "logistic": (np.log(2), 1, np.log(2)),
    "Hénon": (0.41922, 1.220, 0.325),
    "Lorenz": (0.9056, 2.068, np.nan),
    "Rössler": (0.0714, 1.991, np.nan),
}
MEASURES = latens.lyapunov_exponent, latens.correlation_dimension, latens.correlation_entropy
SEEDS = 5


def with_noise(x: Floats, share: float, seed: int) -> Floats:
    """With white observation noise, as a share of the standard deviation."""
    return x + share * x.std() * np.random.default_rng(seed).standard_normal(len(x))


def print_textbook() -> None:
    """The median over five paths, and the greatest error of any."""
    print_header("20,000 points", "Exponent", "Dimension", "K2", "Exponent, 1% noise")
    for name, system in TEXTBOOK.items():
        found = []
        for seed in range(SEEDS):
            x = system.run(20_000, seed)[0][:, 0]
            noisy = latens.lyapunov_exponent(with_noise(x, 0.01, seed), system.dt)
            found.append([*(measure(x, system.dt).value for measure in MEASURES), noisy.value])
        truths = (*PUBLISHED[name], PUBLISHED[name][0])
        print_row(name, *map(_beside, np.transpose(found), truths))


def _beside(values: Floats, truth: float) -> str:
    median, errors = np.median(values), values / truth - 1
    if np.isnan(truth):
        return f"{median:.3g}"
    return f"{median:.3g} ({median / truth - 1:+.0%}; worst {errors[abs(errors).argmax()]:+.0%})"


def print_others() -> None:
    """Against each system's own equations, at other lengths and rates."""
    dimensions = {name: system.correlation_dimension() for name, system in OTHERS.items()}
    print_header(
        f"{len(OTHERS)} other systems",
        "Called chaotic",
        *(f"{name}: median, worst error" for name in ("Exponent", "By divergence", "Dimension")),
    )
    for title, length, coarseness, noise in (
        ("20,000 points", 20_000, 1, 0),
        ("3,000 points", 3000, 1, 0),
        ("Flows sampled 3x as coarsely", 20_000, 3, 0),
        ("Flows sampled 4x as finely", 20_000, 0.25, 0),
        ("1% noise", 20_000, 1, 0.01),
        ("3% noise", 20_000, 1, 0.03),
    ):
        errors, chaotic = [], 0
        for name, system in OTHERS.items():
            if system.dt or coarseness == 1:
                dt = system.dt and coarseness * system.dt
                states, truth = system.run(length, seed=1, dt=dt)
                x = with_noise(states[:, 0], noise, 0)
                exponent = latens.lyapunov_exponent(x, dt)
                divergence = latens.lyapunov_exponent(x, dt, method="divergence")
                dimension = latens.correlation_dimension(x).value / dimensions[name]
                errors.append([exponent.value / truth, divergence.value / truth, dimension])
                chaotic += exponent.chaotic
        cells = map(_summary, np.abs(np.transpose(errors) - 1))
        print_row(title, f"{chaotic} of {len(errors)}", *cells)


def _summary(errors: Floats) -> str:
    missing = f" ({count} with no value)" if (count := np.isnan(errors).sum()) else ""
    return f"{np.nanmedian(errors):.0%}, {np.nanmax(errors):.0%}{missing}"


def not_chaotic(length: int, seed: int) -> dict[str, Floats]:
    """Noises and cycles, by name."""
    rng = np.random.default_rng(seed)
    white, phases = rng.standard_normal(length), rng.uniform(0.05, 1.5) * np.arange(length)
    smooth = np.convolve(white, np.hanning(rng.integers(10, 60)), "same")
    cycles = {"sine": np.sin(phases), "torus": np.sin(phases) + np.sin(0.618034 * phases)}
    cycles |= {name: system.run(length, seed)[0][:, 0] for name, system in PERIODIC.items()}
    return {
        "white": white,
        "red": lfilter([1], [1, -rng.uniform(0.8, 0.995)], white),
        "pink": np.fft.irfft(np.fft.rfft(white) / np.sqrt(1 + np.arange(length // 2 + 1))),
        "narrow-band": lfilter([1], [1, -1.9, 0.99], white),
        "smooth": smooth,
        "smooth and bent": np.exp(smooth / smooth.std()),
        **cycles,
        **{f"noisy {name}": with_noise(x, 0.02, seed) for name, x in cycles.items()},
    }


def print_false_alarms() -> None:
    """How often noise or a cycle is called chaotic, and noise is given a dimension."""
    print_header(
        "Not chaotic", "Series", "Called chaotic", "By divergence", "Noise with a dimension"
    )
    for length in (500, 3000, 20_000):
        cases = [one for seed in range(10, 10 + SEEDS) for one in not_chaotic(length, seed).items()]
        noises = [case for place, case in enumerate(cases) if place % (len(cases) // SEEDS) < 6]
        wrong = [
            [name for name, x in cases if latens.lyapunov_exponent(x, method=method).chaotic]
            for method in ("jacobian", "divergence")
        ]
        wrong.append([name for name, x in noises if not latens.correlation_dimension(x).problem])
        print_row(f"{length:,} points", len(cases), *(", ".join(one) or "none" for one in wrong))


def print_speed() -> None:
    """Beside nolds, on 5,000 points of the Lorenz system."""
    import nolds

    x = TEXTBOOK["Lorenz"].run(5000, dt=0.03)[0][:, 0]
    x = (x - x.mean()) / x.std()
    radii, same = np.geomspace(0.1, 0.5, 10), {"dimension": 5, "delay": 4}
    jobs = {
        "Exponent, same settings": (
            lambda: latens.lyapunov_exponent(x, theiler=40, fit_range=(0, 19), **same),
            lambda: nolds.lyap_r(x, 5, 4, 40, trajectory_len=20, fit="poly"),
        ),
        "Dimension, same settings": (
            lambda: latens.correlation_dimension(x, theiler=0, radii=(0.1, 0.5), **same),
            lambda: nolds.corr_dim(x, 5, 4, radii, nolds.measures.rowwise_chebyshev, "poly"),
        ),
        "Entropy, same settings": (
            lambda: latens.correlation_entropy(x, 0.25, theiler=0, radii=(0.19, 0.21), **same),
            lambda: nolds.sampen(x, 5, 0.2, 4),
        ),
        "Exponent, defaults": (lambda: latens.lyapunov_exponent(x), lambda: nolds.lyap_r(x)),
        "Spectrum, defaults": (
            lambda: latens.lyapunov_spectrum(x).values[0],
            lambda: nolds.lyap_e(x)[0],
        ),
        "Dimension, defaults": (
            lambda: latens.correlation_dimension(x),
            lambda: nolds.corr_dim(x, 5),
        ),
        "Entropy, defaults": (lambda: latens.correlation_entropy(x), lambda: nolds.sampen(x)),
    }
    print_header("5,000 points", "latens", "nolds", "Ratio", "Values")
    for title, pair in jobs.items():
        values = ", ".join(f"{float(job()):.4f}" for job in pair)
        ours, theirs = in_turns(*pair, rounds=3)
        print_row(
            title, f"{1000 * ours:.0f} ms", f"{theirs:.2f} s", f"{theirs / ours:.0f}x", values
        )


def print_commands() -> None:
    """The whole command, start-up included. The larger input comes last, for its peak memory."""
    print_header("latens invariants", "CPU", "Wall", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        for length in (5000, 1_000_000):
            path = Path(folder) / "lorenz.csv"
            np.savetxt(path, TEXTBOOK["Lorenz"].run(length)[0][:, 0], header="x", comments="")
            before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            command = [sys.executable, "-m", "latens", "invariants", path, "--dt", "0.01"]
            subprocess.run(command, check=True, capture_output=True)
            wall, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = sum(used[:2]) - sum(before[:2])
            print_row(f"{length:,} rows", f"{cpu:.1f} s", f"{wall:.1f} s", f"{used[2] >> 10} MB")


if __name__ == "__main__":
    parts = {
        "textbook": print_textbook,
        "others": print_others,
        "noise": print_false_alarms,
        "commands": print_commands,
        "speed": print_speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in parser.parse_args().parts or parts:
            parts[part]()
