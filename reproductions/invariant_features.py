"""The report's experiments with chaos invariants as speech features, on AN4.

Without --test it keeps to the training list. With it, it gives only the word error rates, on the
official split.
"""

import argparse
import logging
import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from training_studies import DATA, header, line

import latens
from latens.metrics.intervals import resampled_rates
from latens.metrics.paired import paired_difference

CLASSES = {
    "Affricates": "CH JH",
    "Stops": "B D G K P T",
    "Fricatives": "F S TH V Z",
    "Nasals": "M N",
    "Glides": "HH L R W Y",
    "Vowels": "AA AH AO AW AY EH ER EY IH IY OW UW",  # Too few speakers say AE.
}
PHONES = " ".join(CLASSES.values()).split()
INVARIANTS = "CD", "LE", "CE"
ALL, ALL_WITH_DELTAS = "+CD+LE+CE", "+CD_D_A+LE_D_A+CE_D_A"
NOISES, SNR = ("babble", "volvo", "restaurant", "street", "train", "factory1"), (5, 15)
LEXICON = DATA / "an4/etc/an4.dic"
N_STATICS, MIXTURES, FOLDS, BINS = 13, 16, 4, 30

Corpus = list[latens.Utterance]


class Frames(NamedTuple):
    """The cepstra and invariants of the frames within phones, with each one's phone and speaker."""

    values: np.ndarray
    phones: np.ndarray
    speakers: np.ndarray

    def of_class(self, name: str) -> np.ndarray:
        """Which of them belong to a broad class."""
        return np.isin(self.phones, [PHONES.index(phone) for phone in CLASSES[name].split()])


def label_frames(corpus: Corpus) -> Frames:
    """A frame takes the phone in which our own alignment puts its middle."""
    aligned = latens.Recognizer.train(corpus, lexicon=LEXICON).align(corpus)
    front_end = latens.FrontEnd("MFCC_0" + ALL, 16_000)
    features = front_end.fit_transform([one.read().samples for one in corpus])
    speakers, parts = sorted({one.speaker for one in corpus}), []
    for said, result, frames in zip(corpus, aligned, features, strict=True):
        middles = 0.0125 + 0.01 * np.arange(len(frames))
        for one in (one for one in getattr(result, "phones", ()) if one.phone in PHONES):
            own = frames[(one.start <= middles) & (middles < one.end)]
            labels = PHONES.index(one.phone), speakers.index(said.speaker)
            parts.append([own, *(np.full(len(own), label) for label in labels)])
    return Frames(*map(np.concatenate, zip(*parts, strict=True)))


def classify(values: np.ndarray, phones: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """The likeliest phone of each test frame, with all phones equally likely beforehand."""
    mixture = latens.GaussianMixture(MIXTURES, max_iter=20, random_state=0)
    scores = [mixture.fit(values[phones == p]).score_samples(tests) for p in range(len(PHONES))]
    return np.argmax(scores, axis=0)


def right_frames(frames: Frames, invariants: list[int], closed: bool) -> np.ndarray:
    """Which are classified rightly: by models of all the speakers if `closed`, or of others."""
    values = frames.values[:, [*range(N_STATICS), *(N_STATICS + one for one in invariants)]]
    if closed:
        return classify(values, frames.phones, values) == frames.phones
    guesses = np.empty_like(frames.phones)
    for fold in range(FOLDS):
        held = frames.speakers % FOLDS == fold
        guesses[held] = classify(values[~held], frames.phones[~held], values[held])
    return guesses == frames.phones


def classification(frames: Frames, closed: bool) -> None:
    """Table 1: the relative gain in accuracy, with its interval over speakers."""
    plain, *others = (right_frames(frames, own, closed) for own in ([], [0], [1], [2], [0, 1, 2]))
    title = "Closed loop" if closed else "Held-out speakers"
    header(title, "Frames", "MFCCs", *(f"+{name}" for name in INVARIANTS), "All three")
    groups = {name: frames.of_class(name) for name in CLASSES} | {"All": frames.phones >= 0}
    for name, members in groups.items():
        before, *afters = (
            np.bincount(frames.speakers, members & one).astype(int) for one in (plain, *others)
        )
        cells = []
        for after in afters:
            gains = resampled_rates(np.column_stack([after - before, before]))
            cells.append(change(after.sum() / before.sum() - 1, np.quantile(gains, [0.025, 0.975])))
        line(name, f"{members.sum():,}", f"{100 * plain[members].mean():.1f}", *cells)


def change(value: float, interval: tuple[float, float]) -> str:
    """In percent."""
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * one for one in (value, *interval)))


def divergences(frames: Frames) -> None:
    """Half the sum of both KL divergences, in nats, between histograms of equally filled bins."""
    shares = {name: [] for name in CLASSES}
    for values in frames.values[:, N_STATICS:].T:
        bins = np.digitize(values, np.quantile(values, np.arange(1, BINS) / BINS))
        for name, own in shares.items():
            counts = np.bincount(bins[frames.of_class(name)], minlength=BINS) + 0.5
            own.append(counts / counts.sum())
    cells = {}
    for first, second in combinations(CLASSES, 2):
        p, q = np.array(shares[first]), np.array(shares[second])
        each = ((p - q) * np.log(p / q)).sum(axis=1) / 2
        cells[first, second] = ", ".join(f"{one:.2f}" for one in each)
    names = list(CLASSES)
    header("KL of " + ", ".join(INVARIANTS), *names[1:])
    for first in names[:-1]:
        line(first, *(cells.get((first, second), "") for second in names[1:]))


def speaker_tallies(model: latens.Recognizer, corpus: Corpus) -> np.ndarray:
    """The (speakers, 2) errors and words."""
    speakers = np.unique([one.speaker for one in corpus], return_inverse=True)[1]
    tallies = np.zeros((speakers.max() + 1, 2), np.int64)
    np.add.at(tallies, speakers, model.evaluate(corpus).tallies)
    return tallies


def recognition(training: Corpus, tests: Corpus) -> None:
    """Tables 2 and 3: trained on clean speech, with the corpus's flat language model."""
    versions = [tests, *(latens.add_noise(tests, DATA / f"noise/{n}.flac", SNR) for n in NOISES)]
    flat, plain = latens.read_arpa(DATA / "an4/etc/an4.lm"), None
    header("WER", "Clean", "Change", *NOISES, "Change in noise")
    for added in ("", *(f"+{name}" for name in INVARIANTS), ALL, ALL_WITH_DELTAS):
        model = latens.Recognizer.train(training, lexicon=LEXICON, kind="MFCC_0_D_A" + added)
        model = model.with_language(lm=flat)
        tallies = np.array([speaker_tallies(model, version) for version in versions])
        plain = tallies if plain is None else plain
        changes = []
        for part in (slice(1), slice(1, None)):
            (errors, words), (others, _) = (one[part].sum(axis=0).T for one in (tallies, plain))
            changes.append(change(*paired_difference(errors, others, words)[:2]) if added else "")
        rates = [f"{100 * errors / words:.1f}" for errors, words in tallies.sum(axis=1)]
        line(f"`{added or 'MFCC_0_D_A'}`", rates[0], changes[0], *rates[1:], changes[1])
    print(f"\n{plain[0, :, 1].sum():,} words by {plain.shape[1]} speakers")


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", action="store_true")
    test = parser.parse_args().test
    logging.getLogger("latens").setLevel(logging.ERROR)  # A fold lacks some words.
    warnings.simplefilter("ignore", ConvergenceWarning)  # The mixtures stop early on purpose.
    corpus = latens.read_corpus(DATA / "an4/train.csv")
    if test:
        recognition(corpus, latens.read_corpus(DATA / "an4/test.csv"))
        return
    frames = label_frames(corpus)
    classification(frames, closed=False)
    classification(frames, closed=True)
    divergences(frames)
    # The delay was chosen on the second and third quarters of the speakers.
    held = sorted({one.speaker for one in corpus})[::FOLDS]
    recognition(*([u for u in corpus if (u.speaker in held) == side] for side in (False, True)))


if __name__ == "__main__":
    main()
