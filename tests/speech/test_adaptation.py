from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import sounds
import tones
from numpy.testing import assert_array_equal

import latens
from latens import Utterance


def high_whistle(word, rng):
    contour = np.multiply(sounds.WHISTLES[word], rng.uniform(1.55, 1.65))
    return sounds.in_a_room(sounds.glide(contour, rng.uniform(0.25, 0.35)), rng)


@pytest.fixture(scope="module")
def high(tmp_path_factory):
    """Recordings to adapt on and to test on, of a voice that the model gets wrong."""
    corpus = sounds.record(tmp_path_factory.mktemp("high"), high_whistle, takes=12)
    corpus = [replace(one, speaker="high") for one in corpus]
    return corpus[::2], corpus[1::2]


@pytest.fixture(scope="module")
def model(whistle_model):
    return latens.load(whistle_model)


def means(model):
    return model.models.emissions.gaussians.means


@pytest.mark.parametrize("method", [None, "mllr", "map", "fmllr", "fMLLR + MLLR + MAP"])
def test_each_method_learns_a_new_voice_and_is_saved_whole(model, high, method, tmp_path):
    before = means(model).copy()
    adapted = model.adapt(high[0], method=method)
    assert adapted.evaluate(high[1]).errors < model.evaluate(high[1]).errors / 2
    assert_array_equal(means(model), before)
    (summary,) = adapted.trained_on.adaptations
    assert (summary.recordings, summary.supervised, summary.gain > 0) == (18, True, True)
    named = {step.split()[-1].lower() for step in summary.steps}
    assert named == {step.strip() for step in (method or "mllr+map").lower().split("+")}
    adapted.save(tmp_path / "a.latens")
    loaded = latens.load(tmp_path / "a.latens")
    assert loaded.recognize_each(high[1]) == adapted.recognize_each(high[1])
    assert loaded.trained_on == adapted.trained_on
    audio = high[1][0].read()
    assert loaded.recognize(audio).confidence == pytest.approx(
        loaded.recognize(high[1][0]).confidence
    )


def test_an_adapted_model_of_the_first_release_that_made_them_still_opens(high):
    saved = latens.load(Path(__file__).parent / "data/adapted.latens")
    assert saved.trained_on.adaptations[0].steps[0] == "fMLLR"
    assert saved.evaluate(high[1]).errors == 0


def test_the_result_depends_on_neither_order_nor_jobs_nor_unsupervised_labels(model, whistles):
    wrong = [replace(one, text=f"word {i % 5}") for i, one in enumerate(whistles)]
    expected = means(model.adapt(whistles, unsupervised=True, n_jobs=1))
    assert_array_equal(means(model.adapt(wrong[::-1], unsupervised=True, n_jobs=2)), expected)


def test_words_with_no_speaker_are_adapted_to_together(model, whistles):
    def odds(corpus, adapt):
        return [one.alternatives for one in model.recognize_each(corpus, adapt=adapt, n_best=2)]

    unnamed = [one.path for one in whistles]
    assert odds(unnamed, True) == odds([replace(one, speaker="me") for one in whistles], True)
    assert odds(unnamed, "environment") == odds(whistles, "environment") != odds(whistles, False)
    assert odds(whistles, True) == odds(unnamed, False) != odds(unnamed, True)  # Six are too few.
    with pytest.raises(latens.InputError, match="'speaker', 'environment'"):
        model.recognize_each(whistles, adapt="room")


def test_bad_and_silent_files_do_not_stop_the_others(model, whistles, tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(800), 8000)
    odd = [Utterance(tmp_path / name, "rise", name) for name in ("missing.wav", "silent.wav")]
    missing, silent, *others = model.recognize_each([*odd, *whistles], adapt=True)
    assert isinstance(missing, latens.FileError)
    assert [one.text for one in (silent, *others)] == ["", *(one.text for one in whistles)]
    with pytest.raises(latens.BadFilesError, match=r"(?s)missing\.wav.*digital silence"):
        model.adapt([*odd, *whistles])


def test_unknown_words_are_listed_before_any_audio_is_read(model, tone_model, whistles):
    corpus = [Utterance(Path("none.wav"), text) for text in ("RISE", "up", "down")]
    with pytest.raises(latens.InputError, match="does not know 'down', 'up', and adapting"):
        model.adapt(corpus)
    with pytest.raises(latens.InputError, match="lacks 3 words"):
        latens.load(tone_model).adapt(corpus)
    with pytest.raises(latens.InputError, match="The method is 'best'"):
        model.adapt(whistles, method="best")


@pytest.mark.parametrize("unsupervised", [False, True])
def test_a_model_of_phones_moves_to_a_new_voice(tone_model, tmp_path, unsupervised):
    model, corpus = latens.load(tone_model), tones.record(tmp_path, 24, pitches=[1.13], seed=5)
    model.adapt(corpus[:12], unsupervised=unsupervised).save(tmp_path / "a.latens")
    adapted = latens.load(tmp_path / "a.latens")
    before, after = (one.evaluate(corpus[12:]) for one in (model, adapted))
    sure = [np.mean([t.recognition.confidence for t in one.trials]) for one in (before, after)]
    assert after.errors <= before.errors
    assert sure[1] > sure[0] + 0.1
    assert {"fMLLR", "MAP"} < {*adapted.trained_on.adaptations[0].steps}


@pytest.fixture(scope="module")
def digits(shared):
    return latens.read_corpus(shared / "data/fsdd/train.csv")


@pytest.fixture(scope="module")
def digit_model(digits):
    return latens.Recognizer.train([one for one in digits[::3] if one.speaker != "nicolas"])


@pytest.fixture(scope="module")
def own(digits):
    return [one for one in digits if one.speaker == "nicolas"]


def test_a_new_speaker_needs_no_labels(digit_model, own):
    assert digit_model.evaluate(own, adapt=True).errors < digit_model.evaluate(own).errors / 2


@pytest.mark.parametrize("method", [None, "fmllr"])
@pytest.mark.parametrize("count", [1, 45, 135])
def test_a_few_words_do_the_others_no_harm(digit_model, own, count, method):
    adapted = digit_model.adapt(own[:count], method=method)
    assert bool(adapted.trained_on.adaptations[0].steps) == (count == 135 and method is None)
    assert adapted.evaluate(own[135:]).wer <= digit_model.evaluate(own[135:]).wer + 0.01


def test_unlabelled_takes_of_two_words_are_not_adapted_to(digit_model, own, caplog):
    assert digit_model.recognize_each(own[45:135], adapt=True) == digit_model.recognize_each(
        own[45:135]
    )
    assert "too few different words" in caplog.text
    assert digit_model.adapt(own[45:135], unsupervised=True).models is digit_model.models


def test_answers_that_adaptation_changed_are_not_called_certain(digit_model, own):
    pairs = zip(*(digit_model.recognize_each(own, adapt=on) for on in (False, True)), strict=True)
    changed = [after.confidence for before, after in pairs if before.text != after.text]
    assert len(changed) > 10
    assert np.median(changed) < 0.8


def test_labels_that_look_wrong_are_pointed_out(digit_model, own, caplog):
    digit_model.adapt(own[::5])
    assert not caplog.text
    digit_model.adapt([replace(a, text=b.text) for a, b in zip(own[::5], own[45::5], strict=False)])
    assert "check that they are right" in caplog.text


def test_sentences_of_many_voices_change_the_model_only_in_a_new_place(shared):
    corpus = latens.read_corpus(shared / "data/an4/train.csv")
    model = latens.Recognizer.train(corpus[::3], lexicon=shared / "data/an4/etc/an4.dic")
    examples, tests = corpus[1::12], corpus[2::15]
    assert model.adapt(examples).models is model.models
    assert model.evaluate(tests, adapt="environment").wer < model.evaluate(tests).wer + 0.015
    examples, tests = (
        latens.add_noise(own, shared / "data/noise/factory1.flac", 10) for own in (examples, tests)
    )
    assert model.adapt(examples).evaluate(tests).errors < 0.7 * model.evaluate(tests).errors


def test_a_factory_floor(digit_model, digits, shared):
    noise = latens.Noise.read(shared / "data/noise/factory1.flac")
    examples = latens.add_noise(digits[1::9], noise.part(0, 0.5), 5)
    tests = latens.add_noise(digits[2::9], noise.part(0.5, 1), 5)
    assert (
        digit_model.adapt(examples).evaluate(tests).errors
        < 0.6 * digit_model.evaluate(tests).errors
    )
