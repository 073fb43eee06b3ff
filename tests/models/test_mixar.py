from dataclasses import fields, replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from latens.core.em import accumulate
from latens.core.executor import SerialExecutor
from latens.core.ragged import Ragged
from latens.models.mixar import lags
from latens.models.mixar.model import MixARModel
from latens.models.mixar.starts import start_model
from latens.models.mixar.training import train
from latens.models.mixar.update import update_model

SHAPES = [(3, 1, 4, 2), (2, 1, 1, 3), (4, 3, 2, 1), (5, 2, 0, 0), (1, 2, 3, 0), (2, 2, 0, 1)]


def example(k, channels, order, gate_order, lengths=(40, 2, 5, 90), seed=0):
    rng = np.random.default_rng(seed)
    model = MixARModel(
        rng.normal(size=channels),
        rng.uniform(1, 2, channels),
        rng.normal(0, 0.3, (k, channels, order + 1)),
        rng.uniform(0.5, 1, (k, channels)),
        rng.normal(0, 0.5, (k, 1 + gate_order * channels)),
        np.tile(np.eye(order + 1), (k, channels, 1, 1)),
    )
    return model, Ragged.of([rng.normal(size=(n, channels)) for n in lengths])


def naive(model, sequences):
    """Each frame's density, gates, responsibilities, regression inputs and gate inputs."""
    found = []
    for frames in sequences:
        z = (frames - model.centre) / model.scale
        for t in range(model.memory, len(z)):
            past = z[:t][::-1]
            u = np.vstack([np.ones(z.shape[1]), past[: model.order], z[t]]).T
            v = np.append(1, past[: model.gate_order])
            gates, means = softmax(model.gates @ v), (model.coefficients * u[:, :-1]).sum(axis=2)
            joint = gates * (norm.pdf(z[t], means, model.variances**0.5) / model.scale).prod(axis=1)
            found.append((joint.sum(), gates, joint / joint.sum(), u, v))
    return map(np.array, zip(*found, strict=True))


def fitted(model, data, iterations, floor=1e-6):
    shards, floor = lags.shard_series(data, model.memory), np.full(model.n_channels, floor)
    return train(model, shards, floor, SerialExecutor(), iterations)


@pytest.mark.parametrize("shape", SHAPES)
def test_densities_and_statistics_follow_the_formulas(shape, monkeypatch):
    monkeypatch.setattr(lags, "BLOCK_FRAMES", 37)
    model, data = example(*shape)
    densities, gates, shares, u, v = naive(model, data)
    found, statistics = model.log_densities(data), model.statistics(data)
    assert found.lengths.tolist() == [max(0, n - model.memory) for n in data.lengths]
    assert found.values == pytest.approx(np.log(densities), abs=1e-4)
    assert statistics.log_likelihood == pytest.approx(np.log(densities).sum(), abs=1e-3)
    assert statistics.moments == pytest.approx(
        np.einsum("tk,tci,tcj->kcij", shares, u, u), abs=1e-3
    )
    if model.has_gates:
        doubts = np.column_stack([gates * (1 - gates), np.ones(len(v))])
        assert statistics.gate_gradient == pytest.approx((shares - gates).T @ v, abs=1e-3)
        assert statistics.gate_moments == pytest.approx(
            np.einsum("tk,ti,tj->kij", doubts, v, v), abs=1e-3
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_the_statistics_of_shards_add_up_to_those_of_the_whole(shape, monkeypatch):
    monkeypatch.setattr(lags, "_SHARD_FRAMES", 19)
    model, data = example(*shape)
    parts = accumulate(model, lags.shard_series(data, model.memory), SerialExecutor())
    whole = model.statistics(data)
    for field in fields(whole):
        assert getattr(parts, field.name) == pytest.approx(getattr(whole, field.name), abs=1e-3)


def test_constant_weights_are_the_mean_responsibilities():
    model, data = example(3, 1, 2, 0)
    _, _, shares, _, _ = naive(model, data)
    updated = update_model(model, model.statistics(data), np.full(1, 1e-6)).model
    assert np.exp(updated.gates[:, 0]) == pytest.approx(shares.mean(axis=0), abs=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_the_likelihood_never_falls(seed):
    rng = np.random.default_rng(seed)
    k, channels, order, gate_order = rng.integers((1, 1, 0, 0), (6, 3, 5, 4))
    noise = rng.standard_t(3, (rng.integers(60, 1500), channels))
    tone = np.sin(0.1 * np.arange(len(noise)))[:, None]
    frames = [
        noise,
        noise.cumsum(0),
        noise.round(),
        tone + 1e-4 * noise,
        np.sign(tone) + noise / 1e3,
    ]
    data = Ragged.of([frames[seed % 5]])
    model, floor = start_model(data, k, order, gate_order, rng)
    fit = fitted(model, data, 40, floor)
    history = np.append(fit.history, fit.model.statistics(data).log_likelihood) / len(noise)
    assert np.diff(history).min() > -2e-5


def test_newton_steps_sharpen_the_gates_sooner_than_the_bound():
    x = np.random.default_rng(0).normal(0, 0.5, (2000, 1))
    for t in range(1, len(x)):
        x[t] += 0.8 * x[t - 1] - 1 if x[t - 1] > 0 else 1 - 0.5 * x[t - 1]
    data = Ragged.of([x])
    slow, floor = start_model(data, 2, 1, 1, np.random.default_rng(0))
    quick = fitted(slow, data, 30, floor).history[-1]
    for _ in range(150):
        slow = update_model(slow, slow.statistics(data), floor).model
    assert quick > slow.statistics(data).log_likelihood + 20


def test_a_starved_component_is_revived():
    model, data = example(3, 1, 1, 1, lengths=[900])
    model.coefficients[2, 0, 0] = 1e3
    fit = fitted(model, data, 4)
    assert fit.repairs.revived == 1
    assert fit.model.statistics(data).occupancy.min() > 50
    assert np.diff(fit.history).min() > 0


def test_arrays_give_the_model_back_unless_they_are_damaged():
    model, data = example(3, 2, 2, 1)
    again = MixARModel.from_arrays(model.to_arrays())
    assert np.array_equal(again.log_densities(data).values, model.log_densities(data).values)
    for damage in ({"gates": model.gates[:, 1:]}, {"variances": -model.variances}, {"scale": [1]}):
        with pytest.raises(ValueError, match="MixAR"):
            MixARModel.from_arrays(replace(model, **damage).to_arrays())
