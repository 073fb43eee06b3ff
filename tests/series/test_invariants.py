"""The invariants against published values, and what is said of series that have none."""

import json

import numpy as np
import pandas as pd
import pytest
from orbits import STEPS, noise, observed, orbit
from scipy.spatial.distance import cdist

import latens

MEASURES = latens.lyapunov_exponent, latens.correlation_dimension, latens.correlation_entropy
EXPONENTS = {"logistic": np.log(2), "henon": 0.41922, "lorenz": 0.9056, "rossler": 0.0714}
NOISES = "white", "red", "resonant", "smooth", "bent"


@pytest.mark.parametrize(
    ("name", "slack", "dimension"),
    [("logistic", 0.05, 1), ("henon", 0.05, 1.22), ("lorenz", 0.1, 2.068), ("rossler", 0.2, 1.991)],
)
def test_textbook_systems_by_default(name, slack, dimension):
    x, dt = orbit(name), STEPS[name]
    exponent = latens.lyapunov_exponent(x, dt)
    assert exponent.value == pytest.approx(EXPONENTS[name], rel=slack)
    assert exponent.chaotic
    assert latens.correlation_dimension(x, dt).value == pytest.approx(dimension, rel=0.12)
    noisy = latens.lyapunov_exponent(observed(x, 0.01), dt)
    assert noisy.value == pytest.approx(EXPONENTS[name], rel=0.2)


@pytest.mark.parametrize(("name", "entropy"), [("logistic", np.log(2)), ("henon", 0.325)])
def test_entropy_of_maps(name, entropy):
    assert latens.correlation_entropy(orbit(name)).value == pytest.approx(entropy, rel=0.15)


def test_lorenz_comes_with_units_embedding_curve_and_range():
    exponent, dimension, entropy = (measure(orbit("lorenz"), 0.01) for measure in MEASURES)
    assert dimension.value == pytest.approx(2.05, abs=0.1)
    assert (exponent.units, dimension.units) == ("nats per time unit", "")
    assert 0.7 < entropy.value < 1.3
    for result, scale in ((exponent, np.array), (dimension, np.log), (entropy, np.array)):
        assert result.has_scaling_region
        assert 0 < result.uncertainty < 0.2 * result.value
        assert result.embedding.dimension >= 3
        x, y = scale(result.curve.x[result.curve.is_fitted]), result.curve.y[result.curve.is_fitted]
        assert np.polyfit(x, y, 1)[0] == pytest.approx(result.value, rel=0.05)
        assert json.loads(json.dumps(result.to_dict()))["value"] == float(result)


@pytest.mark.parametrize("dt", [0.003, 0.05, 0.1])
def test_other_sampling_rates(dt):
    found = latens.lyapunov_exponent(orbit("lorenz", 60_000 if dt < 0.01 else 5000, dt), dt)
    assert found.value == pytest.approx(0.9056, rel=0.15)


@pytest.mark.parametrize("embedding", ["delay", "svd"])
@pytest.mark.parametrize("method", ["jacobian", "divergence"])
def test_each_method_and_embedding(method, embedding):
    found = latens.lyapunov_exponent(orbit("lorenz"), 0.01, method=method, embedding=embedding)
    assert (found.method, found.embedding.kind) == (method, embedding)
    assert found.value == pytest.approx(0.9056, rel=0.2)


def test_dimension_in_principal_components():
    found = latens.correlation_dimension(orbit("lorenz"), embedding="svd")
    assert found.value == pytest.approx(2.05, rel=0.1)
    assert np.isnan(latens.correlation_dimension(noise("smooth"), embedding="svd").value)


def test_spectra():
    np.testing.assert_allclose(latens.lyapunov_spectrum(orbit("logistic")).values, [0.693], 0.02)
    np.testing.assert_allclose(
        latens.lyapunov_spectrum(orbit("henon")).values, [0.419, -1.623], 0.1
    )
    first, second, third = latens.lyapunov_spectrum(orbit("lorenz"), 0.01).values[:3]
    assert (first, second) == pytest.approx((0.906, 0), abs=0.12)
    assert third < -5


def test_surplus_dimensions_invent_no_exponent():
    found = latens.lyapunov_exponent(orbit("logistic"), dimension=4)
    assert found.value == pytest.approx(np.log(2), rel=0.05)


def test_divergence_equals_brute_force():
    x = orbit("henon")[:800]
    found = latens.lyapunov_exponent(x, 0.5, delay=1, dimension=2, theiler=5, fit_range=(0.5, 3))
    points, times = latens.embed(x / x.std(), 2, 1), np.arange(799 - 6)
    distances = cdist(points[times], points[times])
    partners = np.where(abs(times - times[:, None]) > 5, distances, np.inf).argmin(axis=1)
    logs = [
        np.log(np.linalg.norm(points[times + k] - points[partners + k], axis=1)).mean()
        for k in range(7)
    ]
    np.testing.assert_allclose(found.curve.y, logs, atol=2e-3)
    assert found.value == pytest.approx(np.polyfit(np.arange(1, 7) / 2, logs[1:], 1)[0], rel=1e-3)


def test_given_settings_are_used_as_they_are():
    x, settings = orbit("henon")[:3000], {"delay": 1, "theiler": 3}
    radii = np.geomspace(0.05, 0.2, 9)
    sums = latens.correlation_sums(x, radii, dimension=5, **settings).sums
    dimension = latens.correlation_dimension(x, dimension=3, radii=(0.05, 0.2), **settings)
    assert str(dimension.embedding) == "delay 1, dimension 3, Theiler 3"
    assert dimension.value == pytest.approx(np.polyfit(np.log(radii), np.log(sums[2]), 1)[0])
    entropy = latens.correlation_entropy(x, 2, dimension=4, radii=(0.05, 0.2), **settings)
    assert entropy.value == pytest.approx(np.log(sums[3] / sums[4]).mean() / 2)


@pytest.mark.parametrize("kind", NOISES)
def test_noise_has_no_scaling_region(kind):
    x = noise(kind)
    results = [measure(x) for measure in MEASURES]
    results.append(latens.lyapunov_exponent(x, method="divergence"))
    for result in results:
        assert np.isnan(result.value)
        assert str(result).startswith("no scaling region: ")
        assert result.to_dict()["value"] is None
    assert not results[0].chaotic
    assert not results[-1].chaotic


@pytest.mark.parametrize("share", [0, 0.03])
@pytest.mark.parametrize("period", [3, 20, 61.7])
@pytest.mark.parametrize("method", ["jacobian", "divergence"])
def test_a_cycle_is_not_chaotic(period, share, method):
    phases = 2 * np.pi * np.arange(4000) / period + 0.3
    x = observed(np.sin(phases) + 0.5 * np.tanh(4 * np.sin(2 * phases)), share)
    found = latens.lyapunov_exponent(x, method=method)
    assert not found.chaotic
    assert share or abs(found.value) * period < 0.05


def test_a_sine_has_one_dimension_and_no_entropy():
    x = np.sin(0.1 * np.arange(5000))
    assert latens.correlation_dimension(x).value == pytest.approx(1, abs=0.1)
    assert abs(latens.correlation_entropy(x).value) < 1e-3


def test_fading_chaos_is_not_one_attractor():
    x = orbit("rossler")[:8000] * np.geomspace(1, 0.05, 8000)
    assert not latens.lyapunov_exponent(x).chaotic


@pytest.mark.parametrize("step", [0.6180339887, 261.63 / 16000])
def test_a_cycle_with_a_jump_is_not_chaotic(step):
    assert not latens.lyapunov_exponent(step * np.arange(4000) % 1).chaotic


def test_random_whole_numbers_are_no_exact_cycle():
    dice = np.random.default_rng(0).integers(1, 7, 4000)
    assert all(np.isnan(measure(dice).value) for measure in MEASURES)
    assert latens.lyapunov_exponent(np.tile(dice[:7], 300)).value == 0


def test_silence_and_an_outlier_change_little():
    x = orbit("henon")[:4000]
    for spoilt in (
        np.r_[np.zeros(6000), x],
        np.r_[x, np.zeros(400)],
        np.r_[x[:2000], -99, x[2001:]],
    ):
        assert latens.lyapunov_exponent(spoilt).value == pytest.approx(0.419, rel=0.1)
        assert latens.correlation_dimension(spoilt).value == pytest.approx(1.22, rel=0.1)


def test_an_entropy_far_above_the_exponent_is_not_given():
    spikes = np.exp(orbit("rossler") / 1.2)
    found = latens.correlation_entropy(spikes, 0.1)
    assert not found.value > 3 * EXPONENTS["rossler"]


def test_rounding_to_eight_bits_is_not_taken_for_structure():
    x = np.round(90 * orbit("henon"))
    assert latens.lyapunov_exponent(x).value == pytest.approx(0.419, rel=0.1)
    assert latens.correlation_dimension(x).value == pytest.approx(1.22, rel=0.1)


@pytest.mark.parametrize("measure", MEASURES)
def test_units_offset_and_container_change_nothing(measure):
    x = orbit("henon")[:2000]
    expected = measure(x).value
    for same in (1e-200 * x, 1e200 * x, 1e4 - x[:, None] * -3, x.tolist(), pd.Series(x)):
        assert measure(same).value == pytest.approx(expected, rel=1e-4)


def test_surrogates_tell_chaos_from_coloured_noise():
    for name in ("henon", "lorenz"):
        found = latens.surrogate_test(observed(orbit(name)[:2500], 0.1), 19)
        assert (found.nonlinear, found.p_value) == (True, 0.05)
    cases = [noise(kind, 600, seed) for kind in NOISES for seed in range(4)]
    assert sum(latens.surrogate_test(x, 19).nonlinear for x in cases) <= 3


def test_surrogates_do_not_depend_on_threads():
    one, two = (latens.surrogate_test(noise("red", 500), 19, n_jobs=jobs) for jobs in (1, 2))
    np.testing.assert_array_equal(one.surrogate_errors, two.surrogate_errors)


@pytest.mark.parametrize("measure", [*MEASURES, latens.lyapunov_spectrum, latens.surrogate_test])
@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        (np.arange(50.0) % 7, {}, "has 50 samples. Give at least 100"),
        (np.full(500, 0.1), {}, "constant"),
        (np.r_[noise("red", 100), np.nan, noise("red", 300)], {}, "The longest is 101:401"),
        (np.ma.masked_greater(noise("red"), 2), {}, "missing"),
        (np.arange(1000.0), {}, "Remove the trend.*set the delay"),
        (noise("red", 300), {"delay": 50, "dimension": 8}, r"need [\d,]+\. Give a longer series"),
        (noise("white", 200).repeat(10), {}, "each value for about 10 samples"),
        (np.ones((200, 2)), {}, "Give one column"),
        (["a"] * 200, {}, "not an array of numbers"),
        (noise("red"), {"delay": 0}, "delay is 0"),
        (noise("red"), {"dimension": 500}, "over the limit of 50"),
    ],
)
def test_bad_input_gets_a_remedy(measure, x, settings, message):
    with pytest.raises(latens.InputError, match=message):
        measure(x, **settings)


@pytest.mark.parametrize("seed", range(25))
def test_short_series_give_a_result_or_a_message(seed):
    rng = np.random.default_rng(seed)
    length = rng.integers(100, 400)
    x = (orbit("lorenz")[:length], noise("red", length, seed), rng.random(length) < 0.05)[seed % 3]
    choices = {"delay": (1, 2, 9), "dimension": (1, 3, 15), "theiler": (0, 5, 40)}
    settings = {name: rng.choice(own) for name, own in choices.items() if rng.random() < 0.4}
    for measure in (
        *MEASURES,
        lambda x, **own: latens.lyapunov_exponent(x, method="divergence", **own),
    ):
        try:
            found = measure(x, **settings)
        except latens.InputError as error:
            message = str(error)
        else:
            message = None
            assert np.isfinite(found.value) == found.has_scaling_region
        assert message is None or "Give a longer series" in message or "set the delay" in message


def test_the_santa_fe_laser_is_chaotic_in_about_two_dimensions(shared):
    (row,) = latens.invariants(shared / "data/chaos/santa_fe_laser.csv").rows
    assert row.verdict == "chaotic"
    assert 1.9 < row.correlation_dimension.value < 2.4  # Hübner and others (1989): 2.0 to 2.3.
