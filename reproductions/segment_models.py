"""The report's experiments with linear dynamic models, and the thesis's figures 4.8 and 4.9."""

from collections import defaultdict

import numpy as np
from training_studies import DATA, header, line

import latens

# F, H, the noises of the output and of the state, and the initial mean and variance.
TWO_CLASSES = (0.3, 0.7, 0.07, 0.06, 5, 0.2), (0.7, 0.3, 0.03, 0.02, 7, 0.1)
PUBLISHED_SCORES = (-0.25, -1.40), (-6.32, 0.35)
ITERATIONS = 1, 2, 3, 5, 10, 20
PLAIN_EM = {"smoothing": 0, "variance_floor": 1e-4, "tol": 0}
# AN4 has no SH and few speakers say AE, so CH and IY stand in.
PHONES = "AA", "IY", "EH", "M", "N", "F", "CH", "Z"
ORDERS, DRAWS = (1, 2, 4, 7, 10, 13, 20), 8


def two_classes() -> None:
    """One signal of 100 steps for each class, and 50 iterations."""
    systems = [
        latens.LinearGaussian(f, h, q, r, initial_mean=mean, initial_covariance=variance)
        for f, h, r, q, mean, variance in TWO_CLASSES
    ]
    rng = np.random.default_rng(0)
    signals = [[one.sample(100, random_state=rng)[0] for one in systems] for _ in range(501)]
    model = latens.LDMClassifier(1, max_iter=50, **PLAIN_EM).fit(signals[0], [0, 1])
    header("Log likelihood of a step", "Signal 1", "Signal 2", "Published")
    for number, scores in enumerate(model.score_classes(signals[0]).T / 100):
        line(f"Model {number + 1}", *scores, "{}, {}".format(*PUBLISHED_SCORES[number]))
    fresh = [one for pair in signals[1:] for one in pair]
    print(f"\nOn {len(fresh):,} new signals: {model.score(fresh, [0, 1] * 500):.1%}")


def by_iteration() -> None:
    """Six segments on 13 static features, aligned by an HMM. The thesis's starts are random."""
    lists = [latens.read_corpus(DATA / f"fsdd/{name}.csv") for name in ("train", "test")]
    front_end = latens.FrontEnd("MFCC_0", 8000)
    training, tests = (
        (front_end.fit_transform([one.read().samples for one in own]), [one.text for one in own])
        for own in lists
    )
    starts = {
        f"Random start {n}": PLAIN_EM | {"init": "random", "random_state": n} for n in (1, 2, 3)
    }
    starts |= {"Our start": PLAIN_EM, "Our defaults": {"tol": 0}}
    accuracies, likelihoods = defaultdict(list), defaultdict(list)
    for name, settings in starts.items():
        model = latens.SegmentClassifier(6, segmentation="hmm", warm_start=True, **settings)
        for steps in np.diff(ITERATIONS, prepend=0).tolist():
            model.set_params(max_iter=steps).fit(*training)
            accuracies[name].append(f"{100 * model.score(*tests):.1f}")
            likelihoods[name].append(model.history_[-1] / sum(map(len, training[0])))
    for title, table in (("Accuracy after", accuracies), ("Nats a frame going into", likelihoods)):
        header(f"{title} iteration", *ITERATIONS)
        for name, values in table.items():
            line(name, *values)


def cut_phones() -> dict[str, list[tuple[np.ndarray, str]]]:
    """Each AN4 training speaker's phones, as 13 static features cut at our own alignments."""
    corpus = latens.read_corpus(DATA / "an4/train.csv")
    aligned = latens.Recognizer.train(corpus, lexicon=DATA / "an4/etc/an4.dic").align(corpus)
    features = latens.FrontEnd("MFCC_0", 16_000).fit_transform([u.read().samples for u in corpus])
    phones = defaultdict(list)
    for said, result, frames in zip(corpus, aligned, features, strict=True):
        for one in getattr(result, "phones", ()):
            if one.phone in PHONES:
                own = frames[int(100 * one.start) : int(100 * one.end)]
                phones[said.speaker] += [(own, one.phone)] * (len(own) > 0)
    return phones


def eight_phones() -> None:
    """The mean over some draws of speakers, of the accuracy with all phones counted alike."""
    phones = cut_phones()
    complete = sorted(
        name for name, own in phones.items() if len({p for _, p in own}) == len(PHONES)
    )

    def accuracy(n_speakers: int, order: int, on_training: bool = False) -> str:
        scores = []
        for seed in range(DRAWS):
            chosen = np.random.default_rng(seed).permutation(complete)[:n_speakers]
            others = chosen[:1] if on_training else sorted(set(phones) - set(chosen))[::4]
            (x, y), (tests, truth) = (
                zip(*(one for name in names for one in phones[name]), strict=True)
                for names in (chosen, others)
            )
            model = latens.LDMClassifier(order, max_iter=15).fit(list(x), y)
            is_right = model.classes_[model.score_classes(list(tests)).argmax(axis=1)] == truth
            scores.append(np.mean([is_right[np.equal(truth, p)].mean() for p in set(truth)]))
        return f"{100 * np.mean(scores):.1f} ± {100 * np.std(scores):.1f}"

    header("Eight phones, 20 states", "Published", "Accuracy")
    line("One speaker, tested on others", 37.5, accuracy(1, 20))
    line("Five speakers, tested on others", 50.0, accuracy(5, 20))
    line("Five speakers, tested on one's training data", 87.5, accuracy(5, 20, on_training=True))
    header("States", *ORDERS)
    line("Five speakers, tested on others", *(accuracy(5, order) for order in ORDERS))


if __name__ == "__main__":
    two_classes()
    by_iteration()
    eight_phones()
