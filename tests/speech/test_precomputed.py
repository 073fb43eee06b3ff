from dataclasses import replace

import numpy as np
import pytest

import latens
from latens import BadFilesError, FileError, InputError
from latens.formats.htk.parameters import write_parameters


def stand_ins(corpus, folder, format="npy", **front_end):
    files = latens.write_features(corpus, folder, format=format, **front_end)
    if format == "kaldi":
        return latens.read_corpus(folder)
    return [replace(one.utterance, path=one.output) for one in files]


@pytest.fixture(scope="module")
def corpus(whistles, tmp_path_factory):
    return stand_ins(whistles, tmp_path_factory.mktemp("features"))


@pytest.fixture(scope="module")
def model(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "a.latens"
    latens.Recognizer.train(corpus).save(path)
    return latens.load(path)


@pytest.mark.parametrize("format", ["npy", "htk", "kaldi"])
def test_words_from_each_format(whistles, tmp_path, format):
    corpus = stand_ins(whistles, tmp_path / "features", format)
    assert latens.read_corpus(tmp_path / "features")[0].is_precomputed
    model = latens.Recognizer.train(corpus[::2])
    assert model.evaluate(corpus[1::2]).wer == 0
    assert model.adapt(corpus[1::2]).evaluate(corpus, adapt=True).wer == 0
    files = latens.write_alignments(corpus, model.align(corpus), tmp_path / "aligned")
    assert sum(file.suffix == ".TextGrid" for file in files) == len(corpus)


def test_sentences_from_wide_embeddings_at_another_pace(
    sentences, tone_lexicon, tone_model, tmp_path
):
    """Only columns far from the first say anything, and the first are constant or noise."""
    corpus, rng = stand_ins(sentences, tmp_path, kind="MFCC_0"), np.random.default_rng(0)
    for one in corpus:
        frames = np.load(one.path)
        idle = np.ones((len(frames), 2)), rng.normal(size=(len(frames), 60))
        np.save(one.path, np.hstack([*idle, frames / 100])[None].astype(np.float16))
    model = latens.Recognizer.train(corpus[:65], lexicon=tone_lexicon, frame_shift=0.02, mmi=False)
    assert str(model.front_end) == "precomputed features (75 wide), every 20 ms"
    assert model.evaluate(corpus[65:]).wer < 0.05
    (ours,), (heard,) = model.align(corpus[70:71]), latens.load(tone_model).align(sentences[70:71])
    middles = [[(word.start + word.end) / 2 for word in one.words] for one in (ours, heard)]
    np.testing.assert_allclose(np.divide(middles[0], 2), middles[1], atol=0.06)
    assert model.adapt(corpus[65:]).evaluate(corpus[65:], adapt=True).wer < 0.05


def test_arrays_and_stretches(model, corpus, tmp_path):
    first, last = np.load(corpus[0].path), np.load(corpus[-1].path)
    assert model.recognize(first).text == corpus[0].text != corpus[-1].text
    np.save(tmp_path / "both.npy", np.vstack([first, last]))
    result = model.recognize(latens.Utterance(tmp_path / "both.npy", start=len(first) / 100))
    assert result.text == corpus[-1].text
    assert result.words[0].start >= len(first) / 100


def test_a_mismatch_is_explained(model, corpus, whistles, whistle_model, tmp_path):
    frames = np.load(corpus[0].path)
    np.save(tmp_path / "narrow.npy", frames[:, :13])
    np.save(tmp_path / "nan.npy", frames * np.nan)
    np.save(tmp_path / "flat.npy", frames[0])
    write_parameters(tmp_path / "slow.htk", frames, shift=0.02)
    for path, message in {
        whistles[0].path: "is audio, and the model takes precomputed features",
        tmp_path / "narrow.npy": r"has 13 features in a frame, .* \(39 wide\)",
        tmp_path / "nan.npy": "NaN",
        tmp_path / "flat.npy": r"shape \(39,\)",
        tmp_path / "slow.htk": "a frame every 20 ms",
        tmp_path / "missing.npy": "No such file",
    }.items():
        with pytest.raises(FileError, match=message):
            model.recognize(path)
    with pytest.raises(InputError, match=r"Give a \(time, 39\) array"):
        model.recognize(np.zeros(800), 8000)
    with pytest.raises(FileError, match="the model makes its own"):
        latens.load(whistle_model).recognize(corpus[0].path)
    with pytest.raises(BadFilesError, match=r"(?s)1 recording .*narrow\.npy"):
        latens.Recognizer.train([latens.Utterance(tmp_path / "narrow.npy", "a"), *corpus])


def test_options_that_need_waveforms_are_refused(model, corpus, whistles):
    with pytest.raises(FileError, match="needs the waveform"):
        latens.Recognizer.train(corpus, noise=whistles[0].path)
    with pytest.raises(InputError, match="sample_rate is for analysing audio"):
        latens.Recognizer.train(corpus, sample_rate=8000)
    with pytest.raises(InputError, match="precomputed"):
        list(model.stream([np.zeros(800)], 8000))


def test_written_features_replace_nothing_else(model, corpus, whistles, tmp_path):
    (tmp_path / "text").write_text("mine")
    with pytest.raises(FileError, match="left alone"):
        latens.write_features(whistles, tmp_path, format="kaldi")
    with pytest.raises(FileError, match="left alone"):
        latens.write_features(corpus, corpus[0].path.parents[1], model=model)
