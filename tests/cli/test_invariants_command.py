"""latens invariants, on tables and recordings."""

import csv
import json

import numpy as np
import pytest
import soundfile
from orbits import noise, orbit

import latens

X = orbit("henon")[:1500].round(8)
TIMES = np.arange(len(X)) / 4


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, header, separator=",", columns=(TIMES, X), comments=""):
    np.savetxt(name, np.transpose(columns), "%.8f", separator, header=header, comments=comments)
    return name


def exponents(*files, **options):
    survey = latens.invariants(files, **options)
    assert not survey.problems
    return [row.lyapunov.value for row in survey.rows]


def test_json_has_each_invariant_in_the_units_of_the_time_column(run):
    (row,) = json.loads(run("invariants", save("a.csv", "time,x"), "--json").out)
    assert (row["path"], row["column"], row["dt"], row["verdict"]) == (
        "a.csv",
        "x",
        0.25,
        "chaotic",
    )
    assert row["lyapunov"]["value"] == pytest.approx(4 * 0.419, rel=0.1)
    assert row["correlation_dimension"]["value"] == pytest.approx(1.22, rel=0.1)
    assert row["correlation_entropy"]["value"] == pytest.approx(4 * 0.35, rel=0.2)
    (row,) = json.loads(run("invariants", "a.csv", "--column", "X", "--dt", "1", "--json").out)
    assert row["lyapunov"]["value"] == pytest.approx(0.419, rel=0.1)


@pytest.mark.parametrize(
    ("header", "separator", "comments"),
    [
        ("", ",", ""),
        ("", "   ", ""),
        ("", "\t", ""),
        ("", ";", ""),
        ("t x", " ", ""),
        ("made by hand\nt x", " ", "# "),
        ("t,x", ",", "# "),
        ("Run 3 of the laser", " ", ""),
        ("A title\n\nT;X", ";", ""),
    ],
)
def test_numbers_as_programs_write_them(header, separator, comments):
    name = save("b.dat", header, separator, comments=comments)
    assert exponents(name) == exponents(name, columns="2") == exponents(save("a.csv", "t,x"))


def test_one_bare_column_and_numpy_files():
    np.save("a.npy", X)
    np.save("b.npy", np.c_[X[::-1], X])
    np.save("c.npy", np.c_[TIMES, X])
    assert exponents("c.npy") == exponents(save("c.csv", "t,x"))
    expected = exponents(save("a.txt", "", columns=[X]))
    assert exponents("a.npy") == exponents("b.npy", columns="2") == expected


def test_an_empty_cell_keeps_its_column_and_a_row_may_be_the_series(tmp_path):
    rows = [f"{a if n < 900 else ''}\t{b}" for n, (a, b) in enumerate(zip(X, -X, strict=True))]
    (tmp_path / "a.txt").write_text("\n".join(rows))
    (tmp_path / "b.txt").write_text(",".join(map(str, X)) + ",")
    assert [row.samples for row in latens.invariants(["a.txt", "b.txt"]).rows] == [900, 1500, 1500]


def test_scattered_empty_rows_are_gaps_but_double_spacing_is_not(tmp_path):
    cells = [str(x) if n % 10 else "" for n, x in enumerate(X, 1)]
    (tmp_path / "a.csv").write_text("\n".join(["x", *cells]))
    (tmp_path / "b.csv").write_text("\n\n".join(["x", *map(str, X)]))
    survey = latens.invariants(["a.csv", "b.csv"])
    assert [row.path for row in survey.rows] == ["b.csv"]
    assert "empty rows in 149 places" in str(survey.problems[0])


def test_commas_without_a_header_are_ambiguous(tmp_path):
    (tmp_path / "a.txt").write_text("1,5\n2,7\n" * 100)
    assert "one number or two" in str(latens.invariants("a.txt").problems[0])


def test_recordings_are_measured_per_second_and_folders_searched(tmp_path):
    (tmp_path / "sounds").mkdir()
    soundfile.write("sounds/a.wav", X / 2, 8000)
    (tmp_path / "list.csv").write_text("path\nsounds/a.wav\n")
    assert exponents("sounds", "list.csv") == pytest.approx([8000 * 0.419] * 2, rel=0.1)


def test_bad_files_and_columns_stop_no_others(run, tmp_path):
    gappy = np.where(np.arange(len(X)) == 300, np.nan, X)
    save("a.csv", "good,flat,gappy", columns=(X, X * 0, gappy))
    (tmp_path / "b.wav").write_bytes(b"no audio")
    result = run("invariants", "a.csv", "b.wav", "c.csv", "--json")
    assert [row["column"] for row in json.loads(result.out)] == ["good"]
    assert result.status == 1
    for cause in ("4 inputs", "'flat': The series is constant", "301:1500", "b.wav", "c.csv"):
        assert cause in result.err
    assert "301:1500" in run("invariants", "a.csv", "--samples", "100:").err
    assert run("invariants", "a.csv", "--column", "gappy", "--samples", "301:1500").status == 0


def test_shared_settings_span_the_same_time_at_every_rate():
    for name, x, rate in (("a", 0.02, 1000), ("b", 0.024, 1000), ("c", 0.01, 2000)):
        soundfile.write(f"{name}.wav", orbit("lorenz", 4000, x) / 30, rate)
    soundfile.write("d.wav", noise("white") / 5, 1000)
    a, b, c, d = latens.invariants([f"{name}.wav" for name in "abcd"], shared=True).rows
    for name, own in a.measures.items():
        assert own.embedding == b.measures[name].embedding == d.measures[name].embedding
        assert c.measures[name].embedding.delay == 2 * own.embedding.delay
    assert a.correlation_dimension.curve.fit_range == b.correlation_dimension.curve.fit_range
    assert np.isnan(d.lyapunov.value)
    assert np.isfinite(d.lyapunov.slope)


def test_sheet_and_page_keep_names_as_text(run, tmp_path):
    save("a.csv", "=1+1,<i>hiss", columns=(X, noise("white", len(X))))
    more = "--csv", "out.csv", "--report", "out.html", "--spectrum", "--surrogates", "19"
    result = run("invariants", "a.csv", *more)
    assert "no sign of chaos" in result.out
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        chaos, hiss = csv.DictReader(file)
    assert (chaos["column"], chaos["p_value"], hiss["lyapunov"]) == ("'=1+1", "0.05", "")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;hiss" in page
    assert page.count("<svg") == 8


def test_an_input_is_never_replaced(run, tmp_path):
    before = (tmp_path / save("a.csv", "t,x")).read_bytes()
    assert run("invariants", "a.csv", "--csv", "a.csv").status == 1
    assert (tmp_path / "a.csv").read_bytes() == before


@pytest.mark.parametrize(
    "option", [("--dt", "0"), ("--radii", "1"), ("--method", "wolf"), ("--surrogates", "5")]
)
def test_a_bad_option_is_refused_once(run, option):
    result = run("invariants", save("a.csv", "t,x"), "a.csv", *option)
    assert (result.status, result.err.count("Give")) == (1, 1)
