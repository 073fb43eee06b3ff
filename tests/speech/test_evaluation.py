from dataclasses import replace

import pytest

import latens


@pytest.fixture(scope="module")
def evaluation(whistles, whistle_model):
    """The model hears every whistle rightly, so the errors are these three wrong labels."""
    wrong = {0: "rise", 3: "rise", 7: "fall"}
    corpus = [replace(one, text=wrong.get(n, one.text)) for n, one in enumerate(whistles)]
    return latens.load(whistle_model).evaluate(corpus)


def test_totals(evaluation):
    assert (evaluation.errors, evaluation.wer) == (3, 3 / 18)
    assert str(evaluation) == "Word error rate 16.67%: 3 wrong in 18 (95% interval 5.84% to 39.22%)"


def test_errors_are_traced_to_speakers_words_and_files(evaluation, whistles):
    def counts(parts):
        return {name: (part.errors, len(part.trials)) for name, part in parts.items()}

    speakers = {"speaker0": (2, 6), "speaker1": (1, 6), "speaker2": (0, 6)}
    assert counts(evaluation.by_speaker) == speakers
    assert counts(evaluation.by_word) == {"fall": (1, 5), "hill": (0, 5), "rise": (2, 8)}
    assert evaluation.confusions == [("rise", "fall", 2), ("fall", "hill", 1)]
    assert {said.path for said, _ in evaluation.worst} == {whistles[n].path for n in (0, 3, 7)}


def test_the_most_confident_error_is_the_worst(evaluation):
    trials = [
        trial._replace(recognition=replace(trial.recognition, confidence=n / 18))
        for n, trial in enumerate(evaluation.trials)
    ]
    assert latens.Evaluation(tuple(trials)).worst == [trials[n] for n in (7, 3, 0)]


def test_an_unknown_label_is_an_error_with_a_warning(whistles, whistle_model, caplog):
    corpus = [replace(whistles[0], text="Fall", speaker=None)]
    evaluation = latens.load(whistle_model).evaluate(corpus)
    assert (evaluation.wer, evaluation.by_speaker) == (1, {})
    assert "does not know 'Fall'" in caplog.text


def test_an_unreadable_file_is_never_skipped(whistles, whistle_model, tmp_path):
    with pytest.raises(latens.BadFilesError, match=r"absent\.wav"):
        latens.load(whistle_model).evaluate(
            [*whistles, latens.Utterance(tmp_path / "absent.wav", "rise")]
        )
