"""What each command prints and writes when all is well."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from sounds import RATE, WHISTLES

import latens

EVALUATION_KEYS = {"utterances", "words", "errors", "wer", "interval"}


def test_demo(run):
    outcome = run("demo --report demo.html")
    assert outcome.status == 0
    assert "synthetic" in outcome.out
    assert "Word error rate" in outcome.out
    assert "synthetic" in Path("demo.html").read_text()


def test_the_demo_tests_on_voices_that_it_did_not_train_on(run):
    document = run("demo --json").json
    trained = {one.speaker for one in latens.read_corpus(latens.demo.TRAINING_LIST)}
    assert document.keys() >= EVALUATION_KEYS
    assert document["wer"] < 0.1
    assert len(document["speakers"]) > 1
    assert trained.isdisjoint(document["speakers"])


def test_train_prints_its_front_end_and_writes_the_model_of_the_library(run):
    outcome = run("train words.csv -o new/model.latens")
    assert outcome.status == 0
    assert all(part in outcome.out for part in ("fall, hill, rise", "8000 Hz", "band", " ms"))
    assert Path("new/model.latens").read_bytes() == Path("words.latens").read_bytes()


def test_train_passes_its_options_on(run):
    document = run(
        "train words -o m --json --features plp_d --states 4 --mixtures 2 --no-perturb --jobs 1 "
        "--sample-rate 6000 --band 300-2500 --frame-length 20 --frame-shift 5 --pattern {text}/*"
    ).json
    assert document == {"model": "m", **run("info m --json").json}
    assert (document["states"], document["gaussians"]) == ([4, 4, 4], 26)
    assert document["training"]["copies"] == 0
    front_end = {"kind": "PLP_D", "sample_rate": 6000, "frame_length": 0.02, "frame_shift": 0.005}
    front_end |= {"low_frequency": 300, "high_frequency": 2500}
    assert document["front_end"].items() >= front_end.items()
    assert run("train words -o m --json --family gmm").json["states"] == [1, 1, 1]


def test_train_validates(run):
    validation = run("train words.csv -o m --validate --json --report v.html").json["validation"]
    assert validation.keys() >= EVALUATION_KEYS
    assert (validation["utterances"], validation["errors"]) == (18, 0)
    assert "by speaker" in Path("v.html").read_text()
    assert "random folds" in run("train words -o m --validate").out


def test_recognize(run):
    outcome = run("recognize words.latens words/rise/0.wav words/fall words.csv")
    lines = [line.split("\t") for line in outcome.out.splitlines()]
    assert (outcome.status, outcome.err, len(lines)) == (0, "", 1 + 6 + 18)
    assert all(Path(path).parent.name == text for path, text, _ in lines)

    (result,) = run("recognize words.latens words/rise/0.wav --json").json
    assert result.keys() >= {"path", "text", "confidence", "words"}
    assert (Path(result["path"]), result["text"]) == (Path("words/rise/0.wav"), "rise")
    assert 0.5 < result["confidence"] <= 1
    times = {"start": pytest.approx(0.1, abs=0.1), "end": pytest.approx(0.4, abs=0.1)}
    assert result["words"] == [{"word": "rise", **times, "confidence": result["confidence"]}]


def test_recognize_writes_a_spreadsheet_and_may_write_it_again(run):
    soundfile.write("silent.wav", np.zeros(800), RATE)
    assert run("recognize words.latens words --csv out.csv").status == 0
    assert run("recognize words.latens words/hill/0.wav silent.wav --csv out.csv").status == 0
    heard, silent = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (heard["recognized"], silent["recognized"], silent["word_end"]) == ("hill", "", "")


def test_evaluate(run):
    Path("words.csv").write_text(Path("words.csv").read_text().replace("1.wav,hill", "1.wav,rise"))
    document = run("evaluate words.latens words.csv --json --report page.html").json
    assert [document[key] for key in ("utterances", "words", "errors")] == [18, 18, 1]
    assert document["wer"] == 1 / 18
    assert document["interval"] == pytest.approx([0.00988, 0.25757], abs=1e-5)
    assert "5.56%" in Path("page.html").read_text()

    outcome = run("evaluate words.latens words.csv")
    assert outcome.status == 0
    for part in ("1 wrong in 18", "speaker1   16.67%", "rise  heard as hill", "1.wav"):
        assert part in outcome.out


@pytest.mark.parametrize("preset", ["htk", "robust"])
def test_features_are_those_of_the_front_end(run, preset):
    assert "Wrote 18 of 18" in run("features words -o out").out
    files = run(f"features words -o out --features FBANK_D --preset {preset} --json").json
    waveforms = [latens.read_audio(file["path"]).samples for file in files]
    expected = latens.FrontEnd("FBANK_D", RATE, preset=preset).fit_transform(waveforms)
    assert sorted(path.name for path in Path("out").iterdir()) == list(WHISTLES)
    for file, frames in zip(files, expected, strict=True):
        assert file["frames"] == len(frames)
        np.testing.assert_allclose(np.load(file["output"]), frames, atol=1e-4)


def test_info(run):
    assert "18 recordings by 3 speakers" in run("info words.latens").out
    assert run("info words.latens --json").json["words"] == list(WHISTLES)


def test_raw_audio_given_its_rate(run):
    for path in list(Path("words").glob("*/*.wav")):
        soundfile.write(path.with_suffix(".raw"), soundfile.read(path)[0], RATE, "ULAW")
        path.unlink()
    assert "--raw-rate" in run("train words -o m").err
    raw = "--raw-rate 8000 --raw-encoding ulaw --json"
    assert run(f"train words -o m {raw}").status == 0
    assert run(f"evaluate words.latens words {raw}").json["errors"] == 0
    assert run(f"recognize m words/rise/0.raw {raw}").json[0]["text"] == "rise"
    assert len(run(f"features words -o out {raw}").json) == 18


def test_audio_is_read_by_content_at_any_rate(run):
    samples = np.repeat(soundfile.read("words/hill/0.wav")[0], 6)
    soundfile.write("wrong.mp3", np.column_stack([samples, -samples]), 48000, format="WAVEX")
    streamed = bytearray(Path("words/hill/0.wav").read_bytes())
    streamed[4:8] = streamed[40:44] = b"\xff" * 4
    Path("streamed.wav").write_bytes(streamed)
    results = run("recognize words.latens wrong.mp3 streamed.wav --json").json
    assert [result["text"] for result in results] == ["hill", "hill"]


def test_progress_bars_are_drawn_on_a_terminal_and_spare_the_results(run, monkeypatch):
    assert run("train words -o m --json").err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    outcome = run("train words -o m --json")
    assert "Training" in outcome.err
    assert outcome.json["model"] == "m"


def test_help_and_version(run):
    assert run("--version") == (0, f"latens {latens.__version__}\n", "")
    for command in ("demo", "train", "recognize", "evaluate", "features", "info"):
        assert command in run("--help").out
        assert "--json" in run(f"{command} -h").out


def test_the_dynamic_families(run):
    facts = run("train words.csv --family ldm --states 5 -o ldm.latens --json").json["segments"]
    assert (facts["family"], facts["order"], facts["systems"]) == ("ldm", 5, 4)
    assert (
        "19 systems (segment)" in run("train words.csv --family segment --states 6 -o a.latens").out
    )
    assert run("evaluate a.latens words.csv --json").json["errors"] == 0
    assert "cannot be adapted" in run("evaluate ldm.latens words.csv --adapt").err
