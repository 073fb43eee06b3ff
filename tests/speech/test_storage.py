from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sounds import WHISTLES, glide, in_a_room

import latens
from latens.formats.model_file import read_model, write_model

FORMAT_ONE = Path(__file__).parent / "data" / "format1.latens"


def test_a_saved_recognizer_is_the_same_recognizer(whistles, tmp_path):
    labels = {"fall": "صفر", "hill": "two words", "rise": "007"}
    corpus = [replace(one, text=labels[one.text]) for one in whistles]
    trained = latens.Recognizer.train(corpus, kind="PLP_E_D", n_filters=np.int64(20))
    trained.save(tmp_path / "a.latens")
    loaded = latens.load(tmp_path / "a.latens")
    assert (loaded.words, loaded.front_end) == (trained.words, trained.front_end)
    assert loaded.trained_on == trained.trained_on
    assert loaded.recognize_each(corpus) == trained.recognize_each(corpus)
    loaded.save(tmp_path / "b.latens")
    assert (tmp_path / "b.latens").read_bytes() == (tmp_path / "a.latens").read_bytes()


def test_a_model_names_no_file_and_no_speaker(whistle_model):
    assert not any(name in whistle_model.read_bytes() for name in (b".wav", b"speaker0"))


@pytest.mark.parametrize("rate", [8000, 44100])
def test_a_model_in_format_one_still_recognises(rate):
    """Users have such files. If this fails, mend the code: never write the file again."""
    recognizer, rng = latens.load(FORMAT_ONE), np.random.default_rng(0)
    assert recognizer.words == ("fall", "hill", "rise")
    assert recognizer.trained_on.takes == (6, 6, 6)
    for word, contour in WHISTLES.items():
        heard = recognizer.recognize(
            in_a_room(glide(contour, 0.3, rate), rng, 0.5, 0.5, rate), rate
        )
        assert heard.text == word
        assert heard.confidence > 0.9
        assert (heard.words[0].start, heard.words[0].end) == pytest.approx((0.5, 0.8), abs=0.08)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("words", lambda words: words[1:]),
        ("words", lambda words: None),
        ("front_end", lambda settings: settings | {"kind": "MFCC"}),
        ("front_end", lambda settings: settings | {"frame_shift": 0}),
        ("front_end", lambda settings: settings | {"dither": 1}),
        ("training", lambda summary: {}),
        ("word_states", lambda sizes: sizes + 1),
        ("word_states", lambda sizes: np.array([-1, 1, sizes.sum()])),
        ("state_components", lambda counts: counts * 2),
        ("moves", np.zeros_like),
        ("moves", lambda moves: moves * 2),
        ("weights", np.negative),
        ("weights", np.zeros_like),
        ("means", lambda means: means * np.nan),
        ("means", np.transpose),
        ("variances", np.zeros_like),
        ("variances", lambda variances: variances[:0]),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(tmp_path, name, change):
    record = read_model(FORMAT_ONE)
    parts = record.arrays if name in record.arrays else record.metadata
    parts[name] = change(parts[name])
    write_model(tmp_path / "odd.latens", record)
    with pytest.raises(latens.FileError, match=r"odd\.latens: is not a valid recognizer"):
        latens.load(tmp_path / "odd.latens")


def test_another_kind_of_model_is_refused(tmp_path):
    write_model(tmp_path / "odd.latens", replace(read_model(FORMAT_ONE), kind="oracle"))
    with pytest.raises(latens.FileError, match="unknown kind, 'oracle'"):
        latens.load(tmp_path / "odd.latens")
