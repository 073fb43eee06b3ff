"""Given the same parameters, the results are those of hmmlearn and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

from latens.estimators.hmm import HMM
from latens.estimators.mixture import GaussianMixture

hmmlearn = pytest.importorskip("hmmlearn.hmm")
pytestmark = [
    pytest.mark.parametrize("covariance", ["diag", "full"]),
    pytest.mark.usefixtures("one_openmp_thread"),
]
LENGTHS = [300, 1, 2500, 40]
FRAMES = 2 * np.random.default_rng(1).normal(size=(sum(LENGTHS), 3))


def random_gaussians(rng, layout, covariance):
    roots = rng.normal(size=(*layout, 3, 6))
    matrices = roots @ roots.mT / 3
    spread = matrices if covariance == "full" else np.einsum("...cc->...c", matrices)
    return {"means": rng.normal(size=(*layout, 3)), "covariances": spread}


def twins(covariance, n_states, n_mixtures):
    rng = np.random.default_rng(0)
    layout = (n_states, n_mixtures) if n_mixtures > 1 else (n_states,)
    gaussians = random_gaussians(rng, layout, covariance)
    ours = HMM.from_parameters(
        start_probabilities=rng.dirichlet(np.ones(n_states)),
        transitions=rng.dirichlet(np.ones(n_states), n_states),
        weights=rng.dirichlet(np.full(n_mixtures, 5), n_states),
        **gaussians,
    )
    options = {"covariance_type": covariance, "init_params": "", "n_iter": 1}
    if n_mixtures > 1:
        peer = hmmlearn.GMMHMM(n_states, n_mixtures, **options)
        peer.weights_ = ours.weights_.copy()
    else:
        peer = hmmlearn.GaussianHMM(n_states, covars_prior=0, **options)
    peer.n_features = 3
    peer.startprob_, peer.transmat_ = ours.start_probabilities_.copy(), ours.transitions_.copy()
    peer.means_, peer.covars_ = gaussians["means"], gaussians["covariances"]
    return ours, peer


shapes = pytest.mark.parametrize(("n_states", "n_mixtures"), [(3, 1), (14, 1), (3, 2)])


@shapes
def test_hmm_inference(covariance, n_states, n_mixtures):
    ours, peer = twins(covariance, n_states, n_mixtures)
    criteria = ["bic", "aic"] if n_mixtures == 1 else []  # GMMHMM counts one state's weights only.
    for method in "predict", "predict_proba", *criteria:
        expected = getattr(peer, method)(FRAMES, LENGTHS)
        assert_allclose(getattr(ours, method)(FRAMES, LENGTHS), expected, rtol=1e-10, atol=1e-9)
    assert_allclose(ours.log_likelihood(FRAMES, LENGTHS), peer.score(FRAMES, LENGTHS), rtol=1e-12)
    assert_allclose(ours.decode(FRAMES, LENGTHS)[0], peer.decode(FRAMES, LENGTHS)[0], rtol=1e-12)


@shapes
def test_one_step_of_baum_welch(covariance, n_states, n_mixtures):
    ours, peer = twins(covariance, n_states, n_mixtures)
    old_means = ours.means_
    ours.set_params(max_iter=1, tol=0).fit(FRAMES, LENGTHS)
    peer.fit(FRAMES, LENGTHS)
    assert_allclose(ours.history_, peer.monitor_.history)
    assert_allclose(ours.start_probabilities_, peer.startprob_, atol=1e-8)
    assert_allclose(ours.transitions_, peer.transmat_, atol=1e-8)
    assert_allclose(ours.means_, peer.means_, atol=1e-8)
    expected = peer.covars_
    if n_mixtures > 1:
        assert_allclose(ours.weights_, peer.weights_, atol=1e-8)
        # GMMHMM takes the spread about the old means, where the maximum is about the new.
        shift = peer.means_ - old_means
        full = covariance == "full"
        expected = expected - (shift[..., None] * shift[..., None, :] if full else shift**2)
    elif covariance == "diag":
        expected = np.einsum("gcc->gc", expected)
    assert_allclose(ours.covariances_, expected, atol=1e-7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_gaussian_mixture(covariance):
    start = random_gaussians(np.random.default_rng(0), (4,), covariance)
    weights, spread = [0.1, 0.2, 0.3, 0.4], start["covariances"]
    ours = GaussianMixture.from_parameters(weights=weights, **start)
    ours.set_params(max_iter=3, tol=0).fit(FRAMES)
    peer = mixture.GaussianMixture(
        4,
        covariance_type=covariance,
        weights_init=weights,
        means_init=start["means"],
        precisions_init=np.linalg.inv(spread) if covariance == "full" else 1 / spread,
        reg_covar=0,
        max_iter=3,
        tol=0,
    ).fit(FRAMES)
    for name in "weights_", "means_", "covariances_":
        assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-9)
    for method in "score", "score_samples", "predict_proba", "bic", "aic":
        assert_allclose(getattr(ours, method)(FRAMES), getattr(peer, method)(FRAMES), atol=1e-8)
    assert_array_equal(ours.predict(FRAMES), peer.predict(FRAMES))
