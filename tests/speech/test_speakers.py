"""Enrolling, identifying and verifying the demo's synthetic voices, and real ones."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import latens
from latens.cli.main import main
from latens.demo import TEST_LIST, TRAINING_LIST
from latens.formats.model_file import read_model, write_model

OTHERS, PEOPLE = latens.read_speakers(TRAINING_LIST), latens.read_speakers(TEST_LIST)
ENROLLED, TESTS = PEOPLE[::2], PEOPLE[1::2]
RATE = TESTS[0].read().sample_rate
RELEASED = Path(__file__).parent / "data" / "speakers.latens"


@pytest.fixture(scope="module")
def verifier():
    return latens.Verifier.enrol(ENROLLED, OTHERS)


@pytest.fixture
def run(verifier, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    verifier.save("m.latens")
    rows = [f"{one.path},{one.speaker}\n" for one in TESTS]
    Path("tests.csv").write_text("path,speaker\n" + "".join(rows))

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["speaker", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def scores(verifier, utterances=TESTS[::5]):
    return np.array([one.values for one in verifier.score_each(utterances)])


def said_by(speaker, utterances=TESTS):
    return np.concatenate([one.read().samples for one in utterances if one.speaker == speaker])


def test_true_speakers_pass_and_strangers_do_not_at_any_length(verifier):
    fewer, voice = verifier.remove("voice14"), said_by("voice13")
    assert fewer.verify(voice, "voice13", RATE)
    assert not fewer.verify(voice, "voice15", RATE)
    for stranger in (said_by("voice14")[:RATE], said_by("voice14"), np.tile(said_by("voice14"), 9)):
        assert fewer.verify(stranger, "voice13", RATE).outcome == "rejected"
        assert not fewer.identify(stranger, RATE).accepted


def test_the_level_changes_nothing_and_silence_around_little(verifier):
    voice = said_by("voice14")[: 3 * RATE]
    quiet, loud = (verifier.identify(gain * voice, RATE) for gain in (1e-4, 1))
    assert (quiet.speaker, quiet.score) == ("voice14", pytest.approx(loud.score, abs=0.01))
    assert verifier.verify(np.pad(voice, 20 * RATE), "voice14", RATE)


def _not_speech():
    rng, times = np.random.default_rng(0), np.arange(3 * RATE) / RATE
    hiss, gate = rng.normal(0, 0.05, len(times)), np.sin(9 * times) > 0
    return {
        "digital silence": 0 * times + 0.1,
        "steady noise": hiss,
        "silence": hiss / 1e4,
        "tone": np.sin(2000 * times) * np.sin(9 * times) ** 2,
        "voiced": hiss * gate,
        "too short": said_by("voice13")[RATE // 5 :][: RATE // 10],
        "short": np.zeros(1),
    }


@pytest.mark.parametrize("reason", _not_speech())
def test_what_is_not_speech_is_never_accepted(verifier, reason):
    sound = _not_speech()[reason]
    for decision in (
        verifier.verify(sound, "voice13", RATE, false_alarm=0.49),
        verifier.identify(sound, RATE),
    ):
        assert (decision.outcome, decision.score, bool(decision)) == ("cannot decide", None, False)
        assert reason in decision.reason


def test_adding_and_removing_leave_the_others_as_they_are(verifier):
    fewer = verifier.remove(["voice13", "voice15"])
    np.testing.assert_allclose(scores(fewer), scores(verifier)[:, 1::2], atol=1e-3)
    again = fewer.add([one for one in ENROLLED[::-1] if one.speaker in ("voice13", "voice15")])
    np.testing.assert_allclose(scores(again), scores(verifier), atol=1e-3)
    with pytest.raises(latens.InputError, match="Already enrolled: 'voice13'"):
        verifier.add(ENROLLED)
    with pytest.raises(latens.InputError, match="No speaker is enrolled"):
        verifier.remove(verifier.speakers).identify(TESTS[0])


def test_threads_and_the_order_of_a_list_change_nothing(verifier, tmp_path):
    latens.Verifier.enrol(ENROLLED[::-1], OTHERS[::-1], n_jobs=1).save(tmp_path / "one")
    verifier.save(tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


@pytest.mark.parametrize("family", ["gmm", "mixar", "ldm", "waveform", "GMM + mixar"])
def test_each_family_identifies_without_a_background_and_is_saved_whole(family, tmp_path):
    verifier = latens.Verifier.enrol(ENROLLED, family=family)
    assert verifier.evaluate(TESTS).identification_accuracy > 0.6  # Chance is 0.25.
    verifier.save(tmp_path / "m")
    np.testing.assert_array_equal(scores(latens.load(tmp_path / "m")), scores(verifier))
    assert verifier.identify(TESTS[0]).outcome == "nearest"
    with pytest.raises(latens.InputError, match=r"too few speakers.*--background"):
        verifier.verify(TESTS[0], "voice13")


def test_enough_enrolled_speakers_can_set_a_threshold_without_a_cohort():
    verifier = latens.Verifier.enrol(OTHERS[::3])
    assert not len(verifier.systems[0].cohort)
    assert verifier.verify(said_by("voice13"), "voice01", RATE).outcome == "rejected"
    assert (
        verifier.evaluate(OTHERS[1::9] + TESTS).to_dict()["at_threshold"]["false_alarm_rate"] < 0.03
    )


def test_the_threshold_follows_the_rate_as_far_as_it_can_be_vouched_for(verifier):
    thresholds = [verifier.threshold(rate) for rate in (0.3, 0.05, 0.02, 0.01, 0.005)]
    assert (np.diff(thresholds) > 0).all()
    with pytest.raises(latens.InputError, match=r"too few to vouch for less than 0\.003"):
        verifier.threshold(1e-3)


def test_the_background_must_be_of_other_people():
    renamed = [replace(one, speaker=f"x{one.speaker}") for one in ENROLLED]
    for background in (TESTS, renamed):
        with pytest.raises(latens.InputError, match="must be of other people"):
            latens.Verifier.enrol(ENROLLED, background)


def test_a_speaker_with_no_speech_is_not_enrolled(verifier, tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(RATE), RATE)
    with pytest.raises(latens.InputError, match=r"No speech was found for 'mute'.*digital silence"):
        verifier.add([latens.Utterance(tmp_path / "a.wav", speaker="mute")])


def test_speakers_come_from_folders_or_a_pattern(tmp_path):
    (tmp_path / "Zoë" / "monday").mkdir(parents=True)
    shutil.copy(TESTS[0].path, tmp_path / "Zoë" / "monday" / "li_1.flac")
    assert latens.read_speakers(tmp_path)[0].speaker == "Zoë"
    assert latens.read_speakers(tmp_path, pattern="{speaker}_*.flac")[0].speaker == "li"
    with pytest.raises(latens.InputError, match="names no speaker"):
        latens.read_speakers(tmp_path / "Zoë" / "monday")


def test_a_released_model_decides_as_it_did():
    expected = json.loads(RELEASED.with_suffix(".json").read_text())
    np.testing.assert_allclose(scores(latens.load(RELEASED), TESTS[::10]), expected, atol=0.02)


@pytest.mark.parametrize("name", ["babble", "gmm.background.means", "gmm.channels", "gmm.prints"])
def test_parts_that_do_not_fit_are_refused(run, name):
    record = read_model("m.latens")
    record.arrays[name] = record.arrays[name][:, 1:]
    write_model("m.latens", record)
    with pytest.raises(latens.FileError, match="not a valid speaker model"):
        latens.load("m.latens")


def test_verify_tells_the_outcome_by_its_exit_status(run):
    soundfile.write("a.wav", said_by("voice13"), RATE)
    soundfile.write("b.wav", np.zeros(RATE), RATE)
    verify = "verify", "m.latens", "a.wav"
    assert run(*verify, "--speaker", "voice13")[0] == 0
    assert run(*verify, "--speaker", "voice14")[0] == 3
    assert run(*verify, "--speaker", "nobody")[0] == run(*verify)[0] == 1
    assert run(*verify, "c.wav", "--speaker", "voice13")[0] == 1
    status, out, _ = run(*verify, "b.wav", "--speaker", "voice13", "--json")
    assert (status, [one["outcome"] for one in json.loads(out)]) == (
        3,
        ["accepted", "cannot decide"],
    )


def test_commands_change_a_model_and_spare_other_files(run):
    assert json.loads(run("remove", "m.latens", "voice13", "--json")[1])["speakers"][0] == "voice14"
    Path("new/<b>").mkdir(parents=True)
    soundfile.write("new/<b>/a.wav", said_by("voice13", ENROLLED), RATE)
    assert run("add", "m.latens", "new", "-o", "tests.csv")[0] == 1
    assert run("add", "m.latens", "new")[0] == 0
    assert run("identify", "m.latens", "new")[1].split("\t")[1] == "<b>"
    assert run("evaluate", "m.latens", "tests.csv", "--report", "r.html")[0] == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert (page.count("<svg"), "<bdi><b>" in page, "&lt;b&gt;" in page) == (2, False, True)


def test_evaluation_counts_every_pair_or_those_of_a_trial_list(run, verifier):
    found, matrix = (
        json.loads(run("evaluate", "m.latens", "tests.csv", "--json")[1]),
        scores(verifier, TESTS),
    )
    is_target = np.array([one.speaker for one in TESTS])[:, None] == verifier.speakers
    assert (found["target_trials"], found["impostor_trials"]) == (40, 120)
    assert found["identification_accuracy"] == is_target[range(40), matrix.argmax(axis=1)].mean()
    assert found["at_threshold"]["miss_rate"] == (matrix[is_target] < verifier.threshold()).mean()

    path = TESTS[0].path
    Path("a.csv").write_text(f"Path;Speaker\n{path};voice13\n{path};voice14\n{path};voice15\n")
    Path("b").write_text(
        f"voice13 {path} target\nvoice14 {path} nontarget\nvoice15 {path} nontarget"
    )
    one, other = (
        run("evaluate", "m.latens", "tests.csv", "--trials", n, "--json") for n in ("a.csv", "b")
    )
    assert one == other
    assert json.loads(one[1])["impostor_trials"] == 2
    for line, cause in (
        (f"voice14 {path} target", "disagrees with the corpus"),
        (f"voice13 {path.stem} target", "several recordings"),
        (f"nobody {path} nontarget", "not enrolled"),
        (f"voice13 {path} target", "No trial is of an impostor"),
    ):
        Path("b").write_text(line)
        assert cause in run("evaluate", "m.latens", "tests.csv", "--trials", "b")[2]


def test_real_voices_among_the_background_speakers_of_an4(shared):
    corpus = latens.read_speakers(shared / "data/an4/speakers_background.csv")
    names = sorted({one.speaker for one in corpus})[::3]
    own = [one for one in corpus if one.speaker in names]
    verifier = latens.Verifier.enrol(own[::2], [one for one in corpus if one not in own])
    found = verifier.evaluate(own[1::2]).to_dict()
    assert found["eer"] < 0.05
    assert found["at_threshold"]["false_alarm_rate"] < 0.02
    assert found["at_threshold"]["cllr"] < 0.3
    assert (
        verifier.evaluate(latens.add_noise(own[1::2], shared / "data/noise/white.flac", 10)).eer
        < 0.12
    )
