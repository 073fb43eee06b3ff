"""Voiceprints and evidence against Gaussian algebra and numerical derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

from latens.core.executor import SerialExecutor
from latens.core.ragged import Ragged
from latens.models.voices.backgrounds import GaussianBackground
from latens.models.voices.dynamics import LinearBackground, MixARBackground, _records
from latens.models.voices.prints import Channels, Evidence, Gallery


def sounds(rng, count, voice, loadings):
    counts = rng.uniform(5, 40, (count, len(voice)))
    shifts = voice + (loadings @ rng.standard_normal((loadings.shape[2], count))).transpose(2, 0, 1)
    noise = np.sqrt(counts)[..., None] * rng.standard_normal(shifts.shape)
    return Evidence(np.float32(counts), np.float32(counts[..., None] * shifts + noise))


def test_the_ratio_is_that_of_two_gaussians_with_the_channel_integrated_out():
    rng = np.random.default_rng(0)
    loadings, prints = rng.normal(0, 0.5, (4, 3, 2)), rng.normal(0, 0.4, (5, 4, 3))
    evidence = sounds(rng, 3, prints[0], loadings)
    linear, square = Gallery(Channels(loadings), prints).log_ratios(evidence)
    flat = loadings.reshape(12, 2)
    for counts, gradients, found in zip(*evidence, linear - square / 2, strict=True):
        spread = multivariate_normal(cov=np.diag(1 / counts.repeat(3)) + flat @ flat.T)
        mean = (gradients / counts[:, None]).ravel()
        expected = spread.logpdf(mean - prints.reshape(5, 12)) - spread.logpdf(mean)
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_channels_are_learned_and_kept_out_of_a_print():
    rng = np.random.default_rng(0)
    loadings, voices = rng.normal(0, 0.6, (8, 6, 2)), rng.normal(0, 0.4, (30, 8, 6))
    channels = Channels.learn([sounds(rng, 12, voice, loadings) for voice in voices], rng)
    widest = np.linalg.svd(channels.loadings.reshape(48, -1))[0][:, :2]
    assert subspace_angles(widest, loadings.reshape(48, 2)).max() < 0.15
    errors = []
    for voice in voices:
        one = sounds(rng, 1, voice, loadings)
        found = channels.voiceprint(one, 1), one.gradients[0] / one.counts[0][:, None]
        errors.append([np.mean((own - voice) ** 2) for own in found])
    ours, plain = np.mean(errors, axis=0)
    assert ours < plain / 4


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    levels = rng.normal(0, 3, (40, 3)).repeat(30, axis=0)
    return (levels + rng.standard_normal(levels.shape)).astype(np.float32)


def trained(kind, frames):
    background = kind.train(
        Ragged.of(np.split(frames, 6)), SerialExecutor(), np.random.default_rng(0)
    )
    return kind.from_arrays(background.to_arrays())


def test_gaussian_evidence_uses_softened_posteriors(frames):
    model, x = trained(GaussianBackground, frames), frames[:100, None].astype(float)
    deviations = np.sqrt(model.variances)
    joint = norm.logpdf(x, model.means, deviations).sum(axis=2) + np.log(model.weights)
    shares = softmax(0.5 * joint, axis=1)
    counts, gradients = model.evidence(frames[:100])
    np.testing.assert_allclose(counts, shares.sum(axis=0), atol=1e-2)
    expected = (shares[..., None] * (x - model.means) / deviations).sum(axis=0)
    np.testing.assert_allclose(gradients, expected, atol=1e-2)


def test_mixar_evidence_is_the_gradient_of_the_likelihood(frames):
    background, data = trained(MixARBackground, frames), Ragged.of([frames[:200]])
    model = background.model
    direction = np.random.default_rng(1).standard_normal(model.coefficients.shape)
    step = (
        1e-2
        * (background._whitening.mT @ direction[..., None])[..., 0]
        * model.variances[..., None]
    )
    up, down = (
        replace(model, coefficients=model.coefficients + one).log_densities(data).values.sum()
        for one in (step, -step)
    )
    slope = background.evidence(frames[:200])[1].ravel() @ direction.ravel()
    assert (up - down) / 2e-2 == pytest.approx(slope, rel=0.02)


def test_linear_evidence_is_the_gradient_of_the_likelihood(frames):
    background = trained(LinearBackground, frames)
    segments, records = background.segments, _records(background.sounds, Ragged.of([frames[:200]]))
    direction = np.random.default_rng(1).standard_normal(segments.matrix.shape)
    of_noise, of_sources = background._whitening
    step = 1e-4 * segments.noise @ of_noise.mT @ direction @ of_sources
    up, down = (
        replace(segments, matrix=segments.matrix + one).statistics(records).log_likelihood
        for one in (step, -step)
    )
    slope = background.evidence(frames[:200])[1].ravel() @ direction.ravel()
    assert (up - down) / 2e-4 == pytest.approx(slope, rel=0.01)
