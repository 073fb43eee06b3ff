from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from sounds import RATE, WHISTLES, glide, in_a_room

import latens
from latens.formats.corpus import Utterance
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.speech.background import Background
from latens.speech.evaluation import Trial


def test_the_evidence_matches_a_sum_by_hand():
    means, frames = np.array([[-2.0], [0.0], [2.0]]), np.array([[0.0], [1.5], [2.0]], np.float32)
    emissions = Mixtures(DiagonalGaussians(means, np.ones((3, 1))), np.ones(3), np.arange(4))
    background = Background(emissions, np.log(np.tile([0.5, 0.4, 0.1], (3, 1))))
    states = np.array([1, 1, 2])
    gain = norm.logpdf(frames, means[states]) - norm.logpdf(frames, 0, np.sqrt(1 + 8 / 3))
    found = background.evidence(frames, states, background.standing(frames, states), 30.0)
    expected = [np.log(2), 39 * gain.mean(), np.log(2) / 4, np.log([0.5, 0.4, 0.4]).mean(), 0, 1]
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("is_released", [False, True])
def test_noise_is_doubted_and_a_word_is_not(whistle_model, is_released):
    rng = np.random.default_rng(0)
    released = sorted((Path(__file__).parent / "data").glob("*.latens"))
    models = [latens.load(path) for path in (released if is_released else [whistle_model])]
    model = next(one for one in models if set(one.words) == set(WHISTLES))
    word, noise = in_a_room(glide(WHISTLES["hill"]), rng, 0.2, 0.2), 0.1 * rng.normal(size=RATE)
    assert model.recognize(word, RATE, threshold=0.5).text == "hill"
    guess, rejected = (model.recognize(noise, RATE, threshold=p) for p in (None, 0.5))
    assert (rejected.text, rejected.words, rejected.rejected) == ("", (), guess.text)
    assert guess.text in WHISTLES


def test_the_trade_off_counts_every_rejected_word_as_an_error():
    rows = [("a", "a", 0.95), ("b", "b", 0.4), ("a", "b", 0.2), ("x", "a", 0.6), ("x", "b", 0.05)]
    trials = tuple(
        Trial(Utterance(Path(), said), latens.Recognition(None, heard, confidence, ()))
        for said, heard, confidence in rows
    )
    plain = latens.Evaluation(trials, vocabulary=("a", "b"))
    strict = plain.at(0.5)
    assert (plain.errors, strict.errors, strict.rejected) == (3, 4, 3)
    assert strict.trade_off == plain.trade_off
    points = {point.threshold: point[1:] for point in plain.trade_off}
    assert points[0] == (1, 0, 0, 0.6)
    assert points[0.5] == (0.5, 1, 0.5, strict.wer)


def test_a_rejected_sentence_loses_all_its_words():
    trial = Trial(Utterance(Path(), "Go, left now"), latens.Recognition(None, "go left", 0.4, ()))
    evaluation = latens.Evaluation((trial,), of_sentences=True, vocabulary=("go", "left", "now"))
    assert (evaluation.errors, evaluation.at(0.45).errors) == (1, 3)
    assert (0.45, None, 1, None, 1) in evaluation.at(0.45).trade_off


def test_digits_outside_the_vocabulary_are_rejected(shared):
    corpus = latens.read_corpus(shared / "data/fsdd/train.csv")
    takes = [(one, int(one.path.stem.rpartition("_")[2])) for one in corpus]
    training = [one for one, take in takes if take >= 35 and one.text not in ("two", "three")]
    recognizer, tests = latens.Recognizer.train(training), [u for u, n in takes if 30 <= n < 35]
    for adapt in (False, True):
        points = recognizer.evaluate(tests, adapt=adapt).trade_off
        point = next(point for point in points if point.threshold == 0.7)
        assert point.correct_kept > 0.95
        assert point.unknown_rejected > 0.7
