from dataclasses import replace
from pathlib import Path

import pytest
import sounds

import latens
from latens.cli.info import describe
from latens.formats.model_file import write_model
from latens.speech import storage
from latens.speech.mixar_states import MixARStates
from latens.speech.recipe import Parts


@pytest.fixture(scope="module")
def new_whistles(tmp_path_factory):
    return sounds.record(tmp_path_factory.mktemp("new"), takes=4, seed=7)


@pytest.fixture(scope="module")
def model(whistles):
    return latens.Recognizer.train(whistles, family="mixar", n_states=3, n_mixtures=2, order=2)


def test_words_are_learned_alike_on_any_threads_and_saved_whole(whistles, new_whistles, tmp_path):
    for jobs in (1, 2):
        model = latens.Recognizer.train(whistles, family="mixar", n_jobs=jobs)
        model.save(tmp_path / f"{jobs}.latens")
    assert (tmp_path / "1.latens").read_bytes() == (tmp_path / "2.latens").read_bytes()
    assert model.evaluate(new_whistles).errors == 0
    loaded = latens.load(tmp_path / "1.latens")
    assert loaded.recognize_each(new_whistles) == model.recognize_each(new_whistles)


def test_the_autoregressions_decide_and_have_the_sizes_given(model, new_whistles):
    assert describe(model)["mixar"].items() >= {"components": 20, "order": 2}.items()
    silence, *states = model.models.mixar.models
    rotated = MixARStates((silence, *states[3:], *states[:3]))
    confused = replace(model, models=replace(model.models, mixar=rotated))
    assert confused.evaluate(new_whistles).errors == len(new_whistles)


@pytest.mark.parametrize(
    "option",
    [{"mmi": True}, {"rescore": True}, {"form": "free"}, {"units": "letters"}, {"order": 99}],
)
def test_options_of_other_families_are_refused(option, whistles):
    with pytest.raises(latens.InputError):
        latens.Recognizer.train(whistles, family="mixar", **option)


def test_adaptation_and_sentences_are_refused(model, new_whistles):
    with pytest.raises(latens.InputError, match="cannot be adapted"):
        model.adapt(new_whistles)
    with pytest.raises(latens.InputError, match="single labels"):
        model.with_language(lm=latens.estimate_ngram([list(model.words)]))


def test_a_study_gives_the_order_only_to_the_family_that_has_one(whistles):
    vary = {"family": ["hmm", "mixar"]}
    rows = latens.study(whistles, vary=vary, n_folds=2, family="mixar", order=2).rows
    assert [row.wer < 0.2 for row in rows] == [True, True]


@pytest.mark.parametrize("name", ["coefficients", "gates", "scale"])
def test_a_damaged_file_is_refused(name, model, tmp_path):
    record = storage.to_record(Parts._make(getattr(model, field) for field in Parts._fields))
    record.arrays[f"mixar.1.{name}"] = record.arrays[f"mixar.1.{name}"][1:].copy()
    write_model(tmp_path / "a.latens", record)
    with pytest.raises(latens.FileError):
        latens.load(tmp_path / "a.latens")


def test_a_mixar_model_of_the_first_release_that_made_them_still_opens(new_whistles):
    saved = latens.load(Path(__file__).parent / "data/mixar.latens")
    assert len(saved.models.mixar.models) == 10
    assert saved.evaluate(new_whistles).errors == 0
