from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.stats import binomtest

import latens
from latens.speech import takes
from latens.speech.reader import Files
from latens.studies.findings import Row, Study


@pytest.fixture
def hiss(tmp_path):
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(size=16_000) / 9, 8000)
    return tmp_path / "hiss.wav"


@pytest.fixture
def calls(monkeypatch):
    """The utterances of each training, adaptation and recognition, in order."""
    seen = []

    def spy(name):
        real = getattr(latens.Recognizer, name)

        def call(*arguments):
            seen.append((name, next(one for one in arguments if isinstance(one, list))))
            return real(*arguments)

        monkeypatch.setattr(latens.Recognizer, name, call)

    for name in ("by_recipe", "adapt_by", "recognize_by"):
        spy(name)
    return seen


def paths(utterances):
    return {one.path for one in utterances}


def test_no_speaker_is_both_trained_and_tested_on_and_sizes_are_nested(whistles, calls):
    result = latens.study(whistles, vary={"size": ["all", 3, 6]}, n_mixtures=1)
    assert [row.recordings for row in result.rows] == [12, 3, 6]
    runs = [[own for _, own in calls[i : i + 3]] for i in range(0, len(calls), 3)]
    for trained, sample, tested in runs:
        assert paths(sample) <= paths(trained)
        assert not {one.speaker for one in trained} & {one.speaker for one in tested}
        assert len({one.text for one in trained}) == 3
    assert paths(runs[0][0]) < paths(runs[3][0]) < paths(runs[6][0])
    assert sorted(one.path for run in runs[:3] for one in run[2]) == sorted(paths(whistles))


def test_a_speakers_adaptation_words_are_scored_under_no_setting(whistles, calls):
    result = latens.study(whistles, vary={"adaptation": [0, 3]}, n_mixtures=1)
    assert [len(row.tallies) for row in result.rows] == [9, 9]
    (_, trained), _, (_, plain), (name, examples), (_, tested) = calls[:5]
    assert (name, len(examples), plain) == ("adapt_by", 3, tested)
    assert {one.speaker for one in examples} == {one.speaker for one in tested}
    assert not paths(examples) & paths(tested + trained)


def test_tests_hear_another_half_of_the_noise_than_adaptation(whistles, hiss, calls):
    latens.study(whistles, vary={"snr": [5], "adaptation": [6]}, noise=hiss, n_mixtures=1)
    (_, trained), _, (_, examples), (_, tested) = calls[:4]
    assert paths(examples) <= paths(trained)
    halves = [own[0].noise.recordings[0].samples for own in (examples, tested)]
    assert np.array_equal(np.concatenate(halves), latens.Noise.read(hiss).recordings[0].samples)


def test_features_are_made_once(whistles, monkeypatch):
    batches, real = [], takes.hear_batch
    monkeypatch.setattr(takes, "hear_batch", lambda *given: batches.append(1) or real(*given))
    monkeypatch.setattr(Files, "map", lambda *_: pytest.fail("Audio was read again."))
    latens.study(whistles, vary={"states": [1, 3], "size": [6, "all"], "features": "mfcc,PLP"})
    assert len(batches) == 2


def test_an_interrupted_study_resumes_to_the_same_result(whistles, hiss, calls, user_cache):
    settings = {"vary": {"mixtures": [1, 2], "snr": ["clean", -15]}, "noise": hiss}
    expected = latens.study(whistles, **settings).to_list()

    def interrupt(stage, done, total):
        if done == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        latens.study(whistles, progress=interrupt, **settings)
    assert not any(b"rise" in file.read_bytes() for file in user_cache.rglob("*.json"))
    latens.study(whistles, vary={"snr": [0]}, noise=hiss)
    calls.clear()
    assert latens.study(whistles, **settings).to_list() == expected
    assert sum(name == "by_recipe" for name, _ in calls) == 2
    assert not list(user_cache.rglob("*.json"))


def test_a_journal_serves_later_studies_only_of_the_same_data(whistles, tmp_path, calls):
    def trainings(corpus, states, **settings):
        calls.clear()
        latens.study(corpus, vary={"states": states}, journal=tmp_path, n_mixtures=1, **settings)
        return sum(name == "by_recipe" for name, _ in calls)

    assert [trainings(whistles, states) for states in ([1], [1, 2], [2])] == [3, 3, 0]
    assert trainings(whistles, [1], perturb=False) == 3
    assert trainings([replace(whistles[0], text="hill"), *whistles[1:]], [1]) == 3


def test_a_journal_tells_one_noise_from_another(whistles, tmp_path, calls):
    for seed in range(2):
        samples = np.pad(np.random.default_rng(seed).normal(size=9000) / 9, 9)
        soundfile.write(tmp_path / "noise.wav", samples, 8000)
        noisy = latens.add_noise(whistles, tmp_path / "noise.wav", 0)
        latens.study(noisy, journal=tmp_path, n_mixtures=1)
    assert sum(name == "by_recipe" for name, _ in calls) == 6
    with pytest.raises(latens.InputError, match="with and without noise"):
        latens.study([*whistles, *noisy])


def test_sentences(sentences, tone_lexicon):
    result = latens.study(sentences, vary={"adapt": [False, True]}, lexicon=tone_lexicon)
    assert [row["words"] for row in result.to_list()] == [
        sum(len(one.text.split()) for one in sentences)
    ] * 2
    assert result.rows[1].wer < 0.1


def made_up(axes, *rows):
    """A study of 400 words, from each row's settings, parameters and wrong places."""

    def row(settings, parameters, wrong):
        tallies = np.column_stack([np.isin(np.arange(400), wrong), np.ones(400, int)])
        size = 500 if settings == ["all"] else 50
        return Row(dict(zip(axes, settings, strict=True)), size, parameters, tallies, tallies)

    places = np.arange(400)
    return Study(tuple(row(*one) for one in rows), axes, "", places % 4, places // 200)


def test_the_smallest_model_near_the_best_is_recommended():
    study = made_up(
        {"mixtures": [1, 4, 16]},
        ([1], 10, range(60)),
        ([4], 40, range(22)),
        ([16], 160, range(4, 24)),
    )
    assert study.recommended == {"mixtures": 4}
    first = study.to_list()[0]["against_best"]
    assert (first["settings"], first["difference"]) == ({"mixtures": 16}, 0.1)
    assert first["p_value"] == pytest.approx(binomtest(40, 40).pvalue, abs=1e-12)
    assert first["p_value_by_speaker"] == 1


def test_a_choice_made_on_luck_is_not_credited_with_it():
    lucky = [([n], 1, [i for i in range(160) if i % 4 != n]) for n in range(4)]
    study = made_up({"states": list(range(4))}, *lucky)
    assert (study.rows[0].wer, study.wer_of_choosing) == (0.3, 0.4)


@pytest.mark.parametrize(
    ("wrong", "verdict"), [(10, "more should help"), (38, "no clear gain"), (35, "too few")]
)
def test_it_says_whether_more_data_would_help(wrong, verdict):
    study = made_up({"size": ["all", 50]}, (["all"], 1, range(wrong)), ([50], 1, range(40)))
    assert study.advice[0].startswith("From 50 to all")
    assert verdict in study.advice[0]


def test_one_speaker_gets_random_folds_or_a_plain_refusal(whistles):
    alone = [replace(one, speaker="me") for one in whistles]
    assert "these same voices" in latens.study(alone, n_mixtures=1).method
    with pytest.raises(latens.InputError, match="two or more speakers, and the corpus has one"):
        latens.study(alone, folds="speaker")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"vary": {"colour": [1]}}, "cannot be varied"),
        ({"vary": {"states": []}}, "No value"),
        ({"vary": {"states": [0]}}, "whole number from 1 or auto"),
        ({"vary": {"mixtures": [1, 9999]}}, "1 to 512"),
        ({"vary": {"size": [13]}}, "Give 3 to 12, or all"),
        ({"vary": {"snr": [5]}}, "needs a recording of noise"),
        ({"vary": {"adaptation": [6]}}, "leaves none to test"),
        ({"vary": {"adaptation": [1]}, "folds": "random"}, "needs folds by speaker"),
        ({"vary": {"states": range(1, 99), "mixtures": range(1, 99)}}, "limit is 1,000"),
        ({"noise": "noise.wav"}, "would not be used"),
    ],
)
def test_mistakes_are_named_before_any_training(whistles, calls, settings, cause):
    with pytest.raises(latens.InputError, match=cause):
        latens.study(whistles, **settings)
    assert not calls
