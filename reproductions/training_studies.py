"""The four experiments of the paper on training size, model size and MLLR, on FSDD.

Its baseline is three states of one Gaussian, on twelve static cepstra with no normalisation. The
errors are those of ten random folds of all 3,000 recordings.
"""

import os
from pathlib import Path

import latens
from latens.studies.findings import Row

DATA = Path(os.environ["LATENS_SHARED"]) / "data"
BASELINE = {
    "kind": "MFCC",
    "n_states": 3,
    "n_mixtures": 1,
    "normalisation": "none",
    "perturb": False,
}
SIZES = 100, 500, 1000, 1500, 2000, 2500, 2700
ADAPTATION = 50, 150, 350, 650, 1250, 2500

# Training and test error in percent. Its largest size is 3,000, where a fold has 2,700.
TABLE_1 = (0.33, 1.07, 1.37, 1.92, 2.00, 2.05, 2.10), (5.33, 4.82, 3.71, 2.32, 2.11, 2.07, 2.01)
TABLE_3 = (2.05, 1.84, 1.10, 1.02), (2.07, 2.01, 1.12, 1.20)
TABLE_4 = (2.05, 1.47, 1.20, 0.86, 0.66, 0.44), (2.07, 1.62, 1.52, 1.44, 1.47, 1.73)
TABLE_5 = (0.00, 0.07, 0.10, 0.38, 0.47, 0.49, 0.50), (6.00, 3.09, 1.80, 0.71, 0.50, 0.42, 0.41)
# By SNR: with no adaptation, and then with each amount.
TABLES_6_AND_7 = {
    20: (10.66, 13.39, 11.79, 9.87, 9.25, 8.05, 7.87),
    15: (19.52, 13.28, 12.00, 11.52, 10.93, 9.33, 9.17),
    10: (23.28, 14.61, 13.12, 13.25, 13.05, 12.28, 10.93),
    5: (27.57, 18.80, 18.52, 18.19, 17.21, 17.10, 16.69),
}


def line(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells) + " |")


def header(*cells: object) -> None:
    """Begin a table."""
    print()
    line(*cells)
    line(*["---"] * len(cells))


def with_interval(row: Row) -> str:
    """The held-out error, and half the width of its interval."""
    return f"{100 * row.wer:.2f} ± {50 * (row.interval[1] - row.interval[0]):.1f}"


def sweep(title: str, name: str, values: tuple, published: tuple, **settings: object) -> None:
    """One of the tables of training and test error."""
    vary = {"size": [2500]} | {name: values}
    study = latens.study(
        DATA / "fsdd/all.csv", vary=vary, folds="random", n_folds=10, **BASELINE | settings
    )
    header(title, *values)
    line("Training, published", *published[0])
    line("Training", *(100 * row.train_wer for row in study.rows))
    line("Test, published", *published[1])
    line("Test", *map(with_interval, study.rows))
    if name != "size":
        line("Parameters", *(f"{row.parameters:,}" for row in study.rows))
    print("", *study.advice, sep="\n")


def adaptation() -> None:
    """MLLR alone, of means and variances with four classes, in the noise that is then tested."""
    study = latens.study(
        DATA / "fsdd/all.csv",
        vary={"size": [2500], "snr": [*TABLES_6_AND_7], "adaptation": [0, *ADAPTATION]},
        noise=DATA / "noise/factory1.flac", adaptation_method="mllr", folds="random", n_folds=10,
        **BASELINE,
    )  # fmt: skip
    header("Tables 6 and 7: words adapted on", "None", *ADAPTATION)
    for snr, published in TABLES_6_AND_7.items():
        line(f"{snr} dB, published", *published)
        line(f"{snr} dB", *(100 * row.wer for row in study.rows if row.settings["snr"] == snr))


if __name__ == "__main__":
    sweep("Table 1: recordings", "size", SIZES, TABLE_1)
    sweep("Table 3: features", "features", ("MFCC", "MFCC_0", "MFCC_0_D", "MFCC_0_D_A"), TABLE_3)
    sweep("Table 4: Gaussians", "mixtures", (1, 4, 8, 16, 32, 64), TABLE_4)
    sweep("Table 5: recordings", "size", SIZES, TABLE_5, kind="MFCC_0_D", n_mixtures=16)
    adaptation()
