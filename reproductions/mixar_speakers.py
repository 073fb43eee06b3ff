"""The report's speaker recognition: a MixAR(8, 10) of each voice's waveform, on AN4.

Prints points of the DET curve for each gate order, with raw scores as in the report and with
T-norm. The recordings are read from the folder that LATENS_SHARED names.
"""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np

import latens
from latens.core.arrays import Floats
from latens.metrics.detection import Trials

DATA = Path(os.environ["LATENS_SHARED"]) / "data" / "an4"
GATE_ORDERS = 0, 2, 10
FALSE_ALARMS = 0.01, 0.05, 0.1, 0.2, 0.4


def waveforms(part: str) -> dict[str, list[Floats]]:
    """Each speaker's recordings, scaled to the same power."""
    voices = defaultdict(list)
    for one in latens.read_speakers(DATA / f"speakers_{part}.csv"):
        samples = one.read().samples
        voices[one.speaker].append((samples - samples.mean()) / samples.std())
    return voices


def print_curve(title: str, scores: Floats, speaking: np.ndarray) -> None:
    """From (tests, speakers) scores."""
    tests, claimed = np.indices(scores.shape).reshape(2, -1)
    trials = Trials(scores.ravel(), claimed == speaking[tests], claimed, speaking[tests])
    rates, (low, high) = trials.rates(), trials.intervals()[0]
    misses = [rates.misses[np.argmax(rates.false_alarms <= rate)] for rate in FALSE_ALARMS]
    cells = [f"{rates.eer:.1%} ({low:.1%} to {high:.1%})", *(f"{miss:.0%}" for miss in misses)]
    print(f"| {title} | {np.mean(scores.argmax(axis=1) == speaking):.0%} | {' | '.join(cells)} |")


if __name__ == "__main__":
    enrolled, tests = waveforms("enrol"), waveforms("test")
    cohort = [own[::2] for own in waveforms("background").values()]
    speaking = np.array([list(enrolled).index(name) for name, own in tests.items() for _ in own])
    tried = [one for own in tests.values() for one in own]
    lengths = np.array(list(map(len, tried)))
    print("| Gate order | Identified | EER | Misses at false alarms of", *FALSE_ALARMS, "|")
    for gate_order in GATE_ORDERS:
        model = latens.MixAR(8, 10, gate_order, max_iter=15, tol=0, random_state=0)
        voices = (*enrolled.values(), *cohort)
        totals = np.column_stack([model.fit(own).score_sequences(tried) for own in voices])
        own, others = np.hsplit(totals / lengths[:, None], [len(enrolled)])
        print_curve(f"{gate_order}, raw", own, speaking)
        normalised = (own - others.mean(axis=1, keepdims=True)) / others.std(axis=1, keepdims=True)
        print_curve(f"{gate_order}, T-norm", normalised, speaking)
