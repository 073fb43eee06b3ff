"""The commands adapt, mix and study, and training with noise."""

from pathlib import Path

import numpy as np
import pytest
import soundfile


@pytest.fixture(autouse=True)
def noises(run):
    for seed, name in enumerate(["a.wav", "b.wav"]):
        soundfile.write(name, np.random.default_rng(seed).normal(size=9000) / 9, 8000)


def test_mix_then_adapt_then_evaluate(run):
    mixed = run("mix words.csv --noise a.wav b.wav --snr -3 --noise-part 0-.5 -o noisy --json").json
    assert {one["snr"] for one in mixed} == {-3}
    assert "18 labelled recordings" in run("adapt words.latens noisy/corpus.csv -o new.latens").out
    assert run("evaluate new.latens noisy/corpus.csv --json").json["errors"] == 0
    line = "adapt new.latens words.csv --speaker SPEAKER1 -o newer.latens --json"
    assert [one["recordings"] for one in run(line).json["training"]["adaptations"]] == [18, 6]
    assert run("info newer.latens").out.count("Adapted") == 2
    assert run("evaluate words.latens words.csv --environment --json").json["errors"] == 0


def test_train_takes_several_noises_after_one_option(run):
    run("train words.csv --noise a.wav b.wav --snr 5-15 --no-mmi -o one.latens")
    run("train words.csv --noise a.wav --noise b.wav --snr 5-15 --no-mmi -o two.latens")
    run("train words.csv --noise a.wav --snr 5-15 --no-mmi -o three.latens")
    one, two, three = (Path(f"{name}.latens").read_bytes() for name in ("one", "two", "three"))
    assert one == two != three


def test_study_gives_a_table_a_list_and_a_page(run):
    line = "study words.csv --folds speaker --vary family=hmm,gmm --vary snr=clean,0 --noise a.wav"
    rows = run(f"{line} --states 4 --mixtures 1 --json --report study.html").json
    assert [row["settings"] for row in rows][:2] == [
        {"family": "hmm", "snr": "clean"},
        {"family": "hmm", "snr": 0},
    ]
    assert all(row["interval"][0] <= row["wer"] <= row["interval"][1] for row in rows)
    assert (rows[0]["train_wer"], rows[0]["parameters"] > 3 * rows[2]["parameters"]) == (0, True)
    assert Path("study.html").read_text("utf-8").count("<svg") == 2
    assert "Recommended: family=" in run(f"{line} --mixtures 1 --adapt").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("adapt words.latens words.csv -o words.latens", "would be lost"),
        ("adapt words.latens words.csv -o words.csv", "left alone"),
        ("adapt words.latens words.csv -o a.latens --speaker you", "no speaker 'you'"),
        ("mix words.csv --noise a.wav --snr loud -o out", "Give decibels"),
        ("mix words.csv --noise a.wav --snr 7,5 -o out", "Give decibels"),
        ("mix words.csv --noise none.wav --snr 5 -o out", "none.wav"),
        ("mix words.csv --noise a.wav --snr 5 --noise-part 0-10 -o out", "shares of its length"),
        ("mix words.csv --noise a.wav --snr 5 -o words", "recordings to mix"),
        ("mix words --noise a.wav --snr 5 -o words/noisy", "inside the corpus"),
        ("train words.csv --snr 5 -o a.latens", "--snr needs --noise"),
        ("study words.csv --vary states", "name and values"),
        ("study words.csv --folds word", "'speaker', 'random'"),
    ],
)
def test_mistakes(run, line, cause):
    status, out, err = run(line)
    assert (status, out) == (1, "")
    assert cause in err


def test_a_stray_argument_is_not_taken_for_noise(run):
    assert run("train words.csv a.wav --noise b.wav -o a.latens").status == 2
    assert run("mix --noise a.wav b.wav words.csv --snr 5 -o first").status == 0
    assert run("mix words.csv --noise a.wav b.wav --snr 5 -o second").status == 0
    assert Path("first/rise/0.wav").read_bytes() == Path("second/rise/0.wav").read_bytes()
