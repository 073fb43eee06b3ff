import re
import subprocess
import sys
from pathlib import Path

import pytest

import latens
from latens.speech.evaluation import Trial


def trial(said, heard, speaker=None, confidence=1.0, name="a.wav"):
    utterance = latens.Utterance(Path(name), said, speaker)
    return Trial(utterance, latens.Recognition(utterance.path, heard, confidence, ()))


@pytest.fixture
def report(page_of):
    return lambda trials, **options: page_of(latens.Evaluation(tuple(trials)), **options)


def test_the_page_shows_the_figures(report):
    trials = [trial("no", "no", "ann")] * 5 + [trial("yes", "yes", "bob", 0.95)] * 3
    page = report([*trials, trial("yes", "", "bob", 0, "b.wav"), trial("yes", "no", "bob", 0.6)])
    speakers, words, confidences, matrix, worst, _ = page.tables
    assert "20.00%" in page.texts
    assert "5.67% to 50.98%" in "".join(page.texts)
    assert [row[:3] for row in speakers[1:]] == [
        ["bob", "2 in 5", "40.00%"],
        ["ann", "0 in 5", "0.00%"],
    ]
    assert [row[:2] for row in words[1:]] == [["yes", "2 in 5"], ["no", "0 in 5"]]
    assert [row[1] for row in confidences[1:]] == ["1 in 1", "1 in 1", "0 in 3", "0 in 5"]
    assert matrix == [["", "no", "yes", "nothing"], ["no", "5", "", ""], ["yes", "1", "3", "1"]]
    assert worst[1:] == [["a.wav", "yes", "no", "0.60"], ["b.wav", "yes", "nothing", "0.00"]]


@pytest.mark.parametrize(
    "text", ["<script>alert(1)<script>", '"><img src=x onerror=f()>', "{{ 7 * 7 }}", "&lt;", "صفر"]
)
def test_labels_speakers_names_and_titles_stay_text(report, text):
    def page_of(text):
        return report([trial(text, "b", text, name=text), trial("b", text)], title=text)

    page, plain = page_of(text), page_of("plain")
    assert (page.tags, page.attributes) == (plain.tags, plain.attributes)
    assert page.texts.count(text) == plain.texts.count("plain") > 5


def test_the_page_fetches_and_runs_nothing(report):
    page = report([trial("a", "b")])
    assert page.tags.isdisjoint({"script", "link", "iframe"})
    assert page.attributes.isdisjoint({"src", "href"})
    assert not re.search(r"url\(|@import", "".join(page.texts))


def test_a_large_evaluation_says_what_it_leaves_out(report):
    page = report([trial(f"word{n}", "word0", f"speaker{n}") for n in range(500)])
    assert max(map(len, page.tables)) < 200
    assert re.search(r"of 500 are shown.*words of 500.*of 499 are shown", "".join(page.texts), re.S)


def test_a_file_name_that_is_not_unicode(report):
    assert report([trial("a", "b", name="caf\udce9.wav")]).tables[-2][1][0] == r"caf\udce9.wav"


def test_the_keyword_works_without_matplotlib(tmp_path):
    program = """
import sys, latens
from latens.speech.evaluation import Trial
trial = Trial(latens.Utterance("a.wav", "a"), latens.Recognition("a.wav", "a", 1.0, ()))
latens.write_report(evaluation=latens.Evaluation((trial,)), path=sys.argv[1])
sys.exit("matplotlib" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "page.html"], check=True)
    assert "<h1>Evaluation</h1>" in (tmp_path / "page.html").read_text(encoding="utf-8")
