import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import resample_poly
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sounds import RATE, WHISTLES, babble, glide, whistle

from latens import HMM, FrontEnd, InputError, SequenceClassifier

SOUND = babble(RATE)


@pytest.fixture(scope="module")
def front_end():
    return FrontEnd("MFCC_0_D_A", sample_rate=RATE).fit(SOUND)


def test_a_grid_search_from_waveforms_to_labels():
    rng = np.random.default_rng(0)
    labels = list(WHISTLES) * 6
    waveforms = [whistle(word, rng, 0, 0) for word in labels]
    classifier = SequenceClassifier(HMM(n_states=3, topology="left-to-right"))
    pipeline = Pipeline([("features", FrontEnd(sample_rate=RATE)), ("words", classifier)])
    grid = {"features__kind": ["MFCC_D", "PLP_D"], "features__preset": ["htk", "robust"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(waveforms, labels)
    assert search.best_score_ == 1
    new = [whistle(word, rng, 0, 0) for word in WHISTLES]
    assert list(pickle.loads(pickle.dumps(search)).predict(new)) == list(WHISTLES)


def test_a_pickle_is_fitted_and_a_clone_is_not(front_end):
    restored = pickle.loads(pickle.dumps(front_end))
    assert_array_equal(restored.transform(SOUND), front_end.transform(SOUND))
    assert clone(front_end).get_params() == front_end.get_params()
    with pytest.raises(NotFittedError):
        clone(front_end).transform(SOUND)


def test_every_setting_can_be_given(front_end):
    settings = {
        name: getattr(front_end.settings_, name)
        for name in front_end.get_params().keys() - {"preset", "n_jobs"}
    }
    assert settings.keys() == front_end.settings_.__dataclass_fields__.keys()
    assert FrontEnd(preset="robust", **settings).fit(SOUND).settings_.n_features == 39


@pytest.mark.parametrize(
    "form",
    [list, pd.Series, lambda x: x[:, None], lambda x: x.astype(">f8"), lambda x: x.repeat(2)[::2]],
)
def test_forms_of_one_waveform(front_end, form):
    assert_array_equal(front_end.transform(form(SOUND)), front_end.transform(SOUND))


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pd.DataFrame])
def test_forms_of_a_batch(front_end, form):
    batch = [SOUND, SOUND[::-1], SOUND / 2]
    expected = [front_end.transform(one) for one in batch]
    assert_allclose(front_end.transform(form(batch)), expected, atol=1e-4)
    assert_allclose(clone(front_end).fit_transform(form(batch)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "zero", "scale"), [("i2", 0, 2**15), ("i4", 0, 2**31), ("u1", 128, 2**7)]
)
def test_integers_are_scaled_by_their_type(front_end, dtype, zero, scale):
    steps = np.round(SOUND.astype(float) * scale)
    frames = front_end.transform((steps + zero).astype(dtype))
    assert_allclose(frames, front_end.transform(steps / scale), atol=1e-4)


def test_the_waveform_is_left_untouched_and_may_be_read_only(front_end):
    frozen = SOUND.copy()
    frozen.flags.writeable = False
    front_end.transform(frozen)
    assert_array_equal(frozen, babble(RATE))


def test_another_rate_is_resampled():
    front_end = FrontEnd("FBANK", RATE, preset="robust").fit(glide((600, 1800)))
    frames = front_end.transform(resample_poly(glide((600, 1800)), 441, 80), sample_rate=44100)
    assert_allclose(frames, front_end.transform(glide((600, 1800))), atol=0.1)


def test_threads_give_the_result_of_one_job(front_end):
    batch = [np.tile(SOUND, count) for count in range(20, 32)]
    one, two = (clone(front_end).set_params(n_jobs=n).fit_transform(batch) for n in (1, 2))
    assert [len(frames) for frames in two] == [50 * count - 2 for count in range(20, 32)]
    assert_array_equal(np.vstack(one), np.vstack(two))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (iter([SOUND, SOUND]), "as a list"),
        ([], "at least one number"),
        ([SOUND, []], "at least one number"),
        (["call.wav"], "A waveform is"),
        (SOUND.astype(complex), "complex"),
        (np.column_stack([SOUND, SOUND]), "several channels"),
        ([np.column_stack([SOUND, SOUND])], "one channel"),
        (np.r_[SOUND, np.nan], "NaN"),
        ([SOUND, SOUND * 2**31], r"Scale it to \[-1, 1\]"),
    ],
)
def test_what_is_not_a_waveform_is_refused(front_end, X, message):
    for method in (clone(front_end).fit, front_end.transform):
        with pytest.raises(InputError, match=message):
            method(X)


@pytest.mark.parametrize("rate", [None, 0, 44.1, "8000"])
def test_the_rate_must_be_given_in_hertz(rate):
    with pytest.raises(InputError, match="Hz"):
        FrontEnd(sample_rate=rate).fit(SOUND)
