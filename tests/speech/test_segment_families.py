from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import sounds
import tones

import latens
from latens.formats.model_file import write_model
from latens.speech import segment_recipe, storage
from latens.speech.recipe import Parts

KINDS = [{"family": "segment"}, {"family": "ldm"}, {"rescore": True}]


@pytest.fixture(scope="module")
def new_whistles(tmp_path_factory):
    return sounds.record(tmp_path_factory.mktemp("new"), takes=4, seed=7)


@pytest.fixture(scope="module")
def segment_model(whistles):
    return latens.Recognizer.train(whistles, family="segment", n_states=4)


@pytest.mark.parametrize("kind", [*KINDS, {"family": "segment", "order": 20, "form": "free"}])
def test_words_are_learned_alike_on_any_threads_and_saved_whole(
    kind, whistles, new_whistles, tmp_path
):
    for jobs in (1, 2):
        model = latens.Recognizer.train(whistles, n_jobs=jobs, **kind)
        model.save(tmp_path / f"{jobs}.latens")
    assert (tmp_path / "1.latens").read_bytes() == (tmp_path / "2.latens").read_bytes()
    assert model.evaluate(new_whistles).errors == 0
    loaded = latens.load(tmp_path / "1.latens")
    assert loaded.recognize_each(new_whistles, n_best=3) == model.recognize_each(
        new_whistles, n_best=3
    )
    assert (model.models.rescorer.hmm_weight > 0) == ("rescore" in kind)


def test_it_is_the_segments_that_decide(segment_model, new_whistles):
    rescorer = segment_model.models.rescorer
    swap = np.r_[0, 9:13, 5:9, 1:5]
    segments = replace(
        rescorer.segments,
        matrix=rescorer.segments.matrix[swap],
        noise=rescorer.segments.noise[swap],
    )
    models = replace(segment_model.models, rescorer=replace(rescorer, segments=segments))
    heard = [one.text for one in replace(segment_model, models=models).recognize_each(new_whistles)]
    assert heard == [one.text for one in new_whistles[::-1]]


@pytest.mark.parametrize("useless", ["hmm", "segments"])
def test_the_weights_go_to_the_model_that_is_right(useless, whistles, monkeypatch):
    real, rng = segment_recipe.score_words, np.random.default_rng(0)

    def spoilt(*arguments):
        scores = real(*arguments)
        return scores._replace(**{useless: 1e5 * rng.normal(size=scores.hmm.shape)})

    monkeypatch.setattr(segment_recipe, "score_words", spoilt)
    rescorer = latens.Recognizer.train(whistles, rescore=True).models.rescorer
    assert (rescorer.hmm_weight if useless == "hmm" else rescorer.weight) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_sentences(kind, sentences, tone_lexicon, tmp_path):
    latens.Recognizer.train(sentences, lexicon=tone_lexicon, **kind).save(tmp_path / "a.latens")
    model, tests = latens.load(tmp_path / "a.latens"), tones.record(tmp_path, 10, seed=3)
    assert model.evaluate(tests).wer < 0.06
    result = model.recognize(tests[0], n_best=3)
    assert [one.word for one in result.words] == result.alternatives[0].text.split()
    assert sum(one.probability for one in result.alternatives) == pytest.approx(1)
    assert 0 < result.confidence <= min(one.confidence for one in result.words) <= 1


def test_segments_choose_within_a_grammar_and_a_stray_word_is_doubted(tmp_path):
    def twin(word, rng):
        return sounds.whistle("fall" if word == "drop" else word, rng)

    corpus = sounds.record(tmp_path, twin, ["drop", "fall", "hill", "rise"])
    (tmp_path / "a.gram").write_text("#JSGF V1.0; grammar a; public <s> = drop | fall;")
    model = latens.Recognizer.train(
        corpus, family="segment", n_states=4, grammar=tmp_path / "a.gram"
    )
    assert model.recognize(corpus[-1]).confidence < 0.1
    rescorer = model.models.rescorer
    for spoilt, expected in ((slice(1, 5), "fall"), (slice(5, 9), "drop")):
        noise = rescorer.segments.noise.copy()
        noise[spoilt] *= 9
        own = replace(rescorer, segments=replace(rescorer.segments, noise=noise))
        assert (
            replace(model, models=replace(model.models, rescorer=own)).recognize(corpus[0]).text
            == expected
        )


def test_noise_reaches_the_segments(whistles, sentences, tone_lexicon, tmp_path):
    soundfile.write(
        hiss := tmp_path / "hiss.wav", np.random.default_rng(0).normal(size=9000) / 9, 8000
    )
    words = latens.Recognizer.train(whistles, rescore=True, noise=hiss)
    assert words.evaluate(latens.add_noise(whistles, hiss, 0, random_state=5)).errors == 0
    tests = latens.add_noise(sentences[:10], hiss, 5, random_state=5)
    model = latens.Recognizer.train(sentences, lexicon=tone_lexicon, family="segment", noise=hiss)
    assert model.evaluate(tests).wer < 0.06


def test_word_segments_join_under_a_language(segment_model):
    rng, said = np.random.default_rng(0), ["rise", "fall", "hill", "rise"]
    model = segment_model.with_language(lm=latens.estimate_ngram([said[:3], said[::-1]], order=1))
    samples = np.concatenate([sounds.whistle(word, rng) for word in said])
    assert model.recognize(samples, sounds.RATE).text.split() == said


@pytest.mark.parametrize("kind", KINDS)
def test_one_take_and_fewer_frames_than_segments(kind, whistles, tmp_path):
    soundfile.write(tmp_path / "click.wav", sounds.glide([3000], 0.03), sounds.RATE)
    corpus = [*whistles, latens.Utterance(tmp_path / "click.wav", "click")]
    results = latens.Recognizer.train(corpus, n_states=9, **kind).recognize_each(corpus)
    assert [one.text for one in results] == [one.text for one in corpus]
    assert all(0 <= one.confidence <= 1 for one in results)


def test_what_does_not_go_together_is_refused(segment_model, whistles):
    for call, cause in (
        (lambda: segment_model.adapt(whistles), "cannot be adapted"),
        (lambda: segment_model.evaluate(whistles, adapt=True), "cannot be adapted"),
        (
            lambda: latens.study(whistles, vary={"family": "hmm,ldm"}, adapt=True),
            "cannot be adapted",
        ),
        (
            lambda: latens.Recognizer.train(whistles, family="segment", order=64, form="canonical"),
            "up to 52 states",
        ),
        (lambda: latens.Recognizer.train(whistles, order=4), "for the families ldm and segment"),
        (lambda: latens.Recognizer.train(whistles, family="ldm", rescore=True), "Rescoring adds"),
        (lambda: latens.Recognizer.train(whistles, family="ldm", order=99), "limit of 64"),
    ):
        with pytest.raises(latens.InputError, match=cause):
            call()


@pytest.mark.parametrize("name", ["matrix", "noise", "initial_means", "initial_covariances"])
def test_a_file_whose_segments_do_not_fit_is_refused(segment_model, name, tmp_path):
    record = storage.to_record(Parts._make(getattr(segment_model, one) for one in Parts._fields))
    whole = record.arrays[f"segments.{name}"]
    record.arrays[f"segments.{name}"] = -whole if name == "noise" else whole[..., 1:].copy()
    write_model(tmp_path / "a.latens", record)
    with pytest.raises(latens.FileError):
        latens.load(tmp_path / "a.latens")


def test_a_segment_model_of_the_first_release_that_made_them_still_opens(new_whistles):
    saved = latens.load(Path(__file__).parent / "data/segments.latens")
    assert saved.models.rescorer.family == "segment"
    assert saved.evaluate(new_whistles).errors == 0


def test_on_static_features_of_new_speakers_segments_beat_their_hmm(shared):
    corpus = latens.read_corpus(shared / "data/fsdd/train.csv")[::3]
    vary = {"family": ["hmm", "segment"]}
    hmm, segment = latens.study(corpus, vary=vary, n_folds=3, kind="MFCC_0", n_mixtures=1).rows
    assert segment.wer < 0.95 * hmm.wer
