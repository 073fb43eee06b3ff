"""Discriminative training, against a full search of each word."""

from dataclasses import replace

import numpy as np
import pytest
import sounds
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import latens
from latens.core.executor import SerialExecutor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.tying import Tying
from latens.search.beam import Beams
from latens.speech.acoustic import AcousticModel
from latens.speech.mmi import Discrimination, MmiSettings, find_contests
from latens.speech.word_list import WordList

SETTINGS = MmiSettings(Beams(rivals=np.inf), 1, 0.2, 0.0, 5, 8)


@pytest.fixture(scope="module")
def problem():
    rng, tying = np.random.default_rng(0), Tying(np.array([1, 3, 2, 3]), skips=True)
    models = AcousticModel.of_gaussians(tying, rng.normal(size=(9, 4)), np.ones(4))
    frames = Ragged.of([rng.normal(size=(rng.integers(5, 12), 4)) for _ in range(12)])
    words, said = WordList(tying), rng.integers(3, size=12)
    rivals, *spaces = words.spaces(models)
    truths = [(spaces[word], 0.0) for word in said]
    contests = find_contests(rivals, truths, models.emissions, frames, SETTINGS)
    return models, frames, said, contests


def test_the_objective_is_the_log_posterior_of_the_true_words(problem):
    models, frames, said, contests = problem
    scores = np.array([one.word_scores for one in WordList(models.tying).decode(models, frames)])
    expected = log_softmax(SETTINGS.scale * scores, axis=1)[np.arange(len(said)), said].sum()
    found = Discrimination(models.emissions, SETTINGS).statistics((frames, contests))
    assert found.log_likelihood == pytest.approx(expected)


def test_the_statistics_are_the_gradient_of_the_objective(problem):
    models, frames, _, contests = problem
    bank, settings = models.emissions.gaussians, SETTINGS._replace(boost=0.1)

    def statistics(means):
        emissions = replace(models.emissions, gaussians=DiagonalGaussians(means, bank.variances))
        return Discrimination(emissions, settings).statistics((frames, contests))

    found = statistics(bank.means)
    _, sums, _ = bank.about_means(found.wanted - found.unwanted)
    steps = 1e-5 * np.eye(bank.means.size).reshape(-1, *bank.means.shape)
    slopes = [
        (statistics(bank.means + s).log_likelihood - found.log_likelihood) / 1e-5 for s in steps
    ]
    assert_allclose(settings.scale * sums.ravel(), slopes, atol=1e-3)


@pytest.mark.parametrize("smoothing", [5, 0.01])
def test_each_step_raises_it_and_the_history_is_true(problem, smoothing):
    models, frames, _, contests = problem
    start = Discrimination(models.emissions, SETTINGS._replace(smoothing=smoothing))
    emissions, history = start.trained([MemoryShard((frames, contests))], SerialExecutor())
    assert len(history) == 9
    assert (np.diff(history) > 0).all()
    found = replace(start, emissions=emissions).statistics((frames, contests))
    assert found.log_likelihood == history[-1]


def test_a_weak_model_grows_surer_of_the_true_words(tmp_path):
    def tone(word, rng):
        pitches = 1000 * np.exp(0.04 * int(word) + 0.03 * rng.normal(size=2))
        return sounds.in_a_room(sounds.glide(pitches), rng, noise=0.02)

    corpus = sounds.record(tmp_path, tone, "012", takes=25)
    settings = {"n_states": 1, "n_mixtures": 1, "perturb": False, "frame_length": 0.025}
    likeliest, sharp = (latens.Recognizer.train(corpus, mmi=on, **settings) for on in (False, True))
    assert likeliest.trained_on.mmi == ()
    assert (np.diff(sharp.trained_on.mmi) > 0).all()

    def log_posterior(model):
        results = model.recognize_each(corpus, n_best=3)
        return sum(
            np.log(other.probability)
            for said, one in zip(corpus, results, strict=True)
            for other in one.alternatives
            if other.text == said.text
        )

    assert log_posterior(sharp) > log_posterior(likeliest)


def test_sentences_get_it_by_default_and_on_any_number_of_threads(shared):
    corpus = latens.read_corpus(shared / "data/an4/train.csv")[:120]
    lexicon = shared / "data/an4/etc/an4.dic"
    one, two = (latens.Recognizer.train(corpus, lexicon=lexicon, n_jobs=jobs) for jobs in (1, 2))
    assert one.trained_on.mmi == two.trained_on.mmi
    assert len(one.trained_on.mmi) == 5
    assert (np.diff(one.trained_on.mmi) > 0).all()
