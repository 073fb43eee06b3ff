"""Print the streaming table of docs/listening.md.

With no argument it holds back five takes of FSDD's training list: choose settings on those figures.
With --test it scores the test list, which is for settings that are frozen.
"""

import argparse
import time
import tracemalloc
from collections.abc import Iterator
from itertools import count

import numpy as np
from accuracy import corpus, take
from rejection import matched, mixed, noises, trained, under_grammar
from workloads import FSDD_RATE, print_header, print_row

import latens
from latens.core.arrays import Floats
from latens.formats.corpus import Utterance

CHUNK = FSDD_RATE // 50


def chunked(samples: Floats, size: int) -> Iterator[Floats]:
    """In chunks of one size."""
    return (samples[first : first + size] for first in range(0, len(samples), size))


def joined(words: list[Utterance], hiss: float) -> tuple[Floats, Floats]:
    """The words at their own levels with a second between them, and their (words, 2) times."""
    gap, waveforms = np.zeros(FSDD_RATE, np.float32), [u.read().samples for u in words]
    samples = np.concatenate([gap, *(part for one in waveforms for part in (one, gap))])
    lengths = np.array([len(one) for one in waveforms])
    stops = np.cumsum(lengths + len(gap))
    noise = hiss * np.random.default_rng(0).standard_normal(len(samples), np.float32)
    return samples + noise, np.column_stack([stops - lengths, stops]) / FSDD_RATE


def print_accuracy(model: latens.Recognizer, tests: list[Utterance]) -> None:
    """A word counts if it is found in its place, and a command between words counts against."""
    print_row("Accuracy, each file as a whole", f"{1 - model.evaluate(tests, n_jobs=1).wer:.1%}")

    def of_files(threshold: float | None) -> float:
        streams = (model.stream(u.read(), threshold=threshold, partials=False) for u in tests)
        texts = [" ".join(one.text for one in own if one.text) for own in streams]
        return np.mean([text == u.text for text, u in zip(texts, tests, strict=True)])

    print_row("Each file as a stream", f"{of_files(0):.1%}, and {of_files(None):.1%} at 0.5")
    for name, hiss in (("digital silence", 0), ("hiss at -70 dB", 10 ** (-70 / 20))):
        samples, spans = joined(tests, hiss)
        found = list(model.stream(samples, FSDD_RATE, threshold=0, partials=False))
        sure = [one for one in found if one.confidence >= 0.5]
        shares = [np.subtract(*matched(own, tests, spans)) / len(tests) for own in (found, sure)]
        print_row(f"One stream, with {name}", "{:.1%}, and {:.1%} at 0.5".format(*shares))


def print_chunking(model: latens.Recognizer, samples: Floats) -> None:
    """Words, times and confidences are compared exactly."""
    cuts = np.sort(np.random.default_rng(0).integers(len(samples), size=200))
    ways = [[samples], np.split(samples, cuts), *(chunked(samples, n) for n in (1, 37, 160, 4096))]
    first, *others = ([r for r in model.stream(way, FSDD_RATE) if r.final] for way in ways)
    same = 1 + sum(one == first for one in others)
    print_row(f"Chunkings that give the same {len(first)} results", f"{same} of {len(ways)}")


def print_delays(name: str, model: latens.Recognizer, samples: Floats, spans: Floats) -> None:
    """From the end of each word's recording: the audio that had come, and the time to search."""
    fed, fed_at, delays = 0, 0.0, []

    def live() -> Iterator[Floats]:
        nonlocal fed, fed_at
        for chunk in chunked(samples, CHUNK):
            fed, fed_at = fed + len(chunk), time.process_time()
            yield chunk

    for one in model.stream(live(), FSDD_RATE):
        if one.final and one.text:
            place = np.searchsorted(spans[:, 0], one.words[-1].end) - 1
            delays.append(fed / FSDD_RATE - spans[place, 1] + time.process_time() - fed_at)
    figures = 1000 * np.quantile(delays, [0.5, 0.99, 1])
    print_row(f"Delay, {name}", "median {:.0f} ms, 99% {:.0f} ms, most {:.0f} ms".format(*figures))


def print_hour(model: latens.Recognizer, samples: Floats) -> None:
    """The samples over and over, in chunks of 100 ms."""
    peaks = []

    def hour() -> Iterator[Floats]:
        chunks = (chunk for _ in count() for chunk in chunked(samples, FSDD_RATE // 10))
        for tenth, chunk in zip(range(1, 36_001), chunks, strict=False):
            yield chunk
            if tenth % 6000 == 0 and tracemalloc.is_tracing():
                peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
                tracemalloc.reset_peak()

    for partials in (False, True):
        started = time.process_time()
        n_found = sum(
            r.final and r.text != "" for r in model.stream(hour(), FSDD_RATE, partials=partials)
        )
        speed = 3600 / (time.process_time() - started)
        name = f"An hour with {n_found:,} commands" + ", and partial results" * partials
        print_row(name, f"{speed:.0f}x real time")
    tracemalloc.start()
    sum(1 for _ in model.stream(hour(), FSDD_RATE, partials=False))
    tracemalloc.stop()
    print_row("Peak allocation in each ten minutes", ", ".join(f"{p:.1f}" for p in peaks) + " MB")


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true", help="score the test list")
    training = corpus("fsdd/train.csv")
    if parser.parse_args().test:
        tests = corpus("fsdd/test.csv")
    else:
        training, tests = (
            [u for u in training if (take(u) < 10) == held] for held in (False, True)
        )
    model, noise = trained((*training,)), noises(0.5)["factory1"]
    print_header("Measure", "Result")
    print_accuracy(model, tests)
    print_chunking(model, mixed(tests[::15], noise)[0])
    quiet, noisy = joined(tests, 10 ** (-70 / 20)), mixed(tests, noise)
    print_delays("in quiet", model, *quiet)
    print_delays("in factory noise at 10 dB", model, *noisy)
    print_delays("under a grammar", under_grammar(model, f"({' | '.join(model.words)})+"), *quiet)
    print_hour(model, noisy[0])


if __name__ == "__main__":
    main()
