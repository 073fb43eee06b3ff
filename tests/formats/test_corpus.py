import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from latens.core.errors import BadFilesError, FileError, InputError
from latens.formats.audio import RawFormat
from latens.formats.corpus import Utterance, find_recordings, read_corpus


@pytest.fixture
def tree(tmp_path):
    """Makes empty files from names, and text files from a dict."""

    def make(*files):
        for entry in files:
            for name, text in (entry if isinstance(entry, dict) else {entry: ""}).items():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path

    return make


def labels(source, **options):
    return [(u.path.name, u.text, u.speaker) for u in read_corpus(source, **options)]


def problems(source, **options):
    with pytest.raises(BadFilesError) as error:
        read_corpus(source, **options)
    return [f"{Path(problem.path).name}: {problem.cause}" for problem in error.value.problems]


def assert_starts(messages, starts):
    assert [m[: len(start)] for m, start in zip(messages, starts, strict=True)] == starts


def test_list_with_synonyms_backslashes_and_stretches(tree):
    text = (
        "My list\nFile Name;Label;Speaker;Start;End\nb\\2.wav; ze\u0301ro;007;0,5;2\n1.wav;NA\0\n"
    )
    root, raw = tree({"l.csv": text}), RawFormat(8000)
    assert read_corpus(root / "l.csv", raw=raw) == [
        Utterance(root / "b" / "2.wav", "zéro", "007", 0.5, 2, raw),
        Utterance(root / "1.wav", "NA", raw=raw),
    ]


def test_every_bad_row_is_reported(tree):
    text = 'path,text,start,end\n,a\n1.wav,\n2.wav,a,2,1\n3.wav,"a\n4.wav,b"\n5.wav,stop\n'
    causes = ["2 has no path", "3 has no text", "4 runs from", "5 has a quotation mark"]
    assert_starts(problems(tree({"l.csv": text}) / "l.csv"), [f"l.csv: line {c}" for c in causes])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label,word\na.wav,1,one\n", "could be in 'label' or 'word'"),
        ("a.wav,one\nb.wav,two\n", "no column 'path'"),
        ("path\na.wav\n", "no column 'text'"),
        ("path,text\n", "lists no recordings"),
        ("path,text,start,duration\na.wav,one,1,2\n", "'start' and 'end', in seconds"),
        ("path,text,start_ms,end_ms\na.wav,one,1,2\n", "'start' and 'end', in seconds"),
    ],
)
def test_unusable_list(tree, text, message):
    with pytest.raises(FileError, match=message):
        read_corpus(tree({"l.csv": text}) / "l.csv")


def test_utterance_reads_its_stretch(tmp_path):
    ramp = np.arange(8000, dtype=np.float32) / 8000
    soundfile.write(tmp_path / "a.wav", ramp, 8000, subtype="FLOAT")
    audio = Utterance(tmp_path / "a.wav", start=0.25, end=0.5).read()
    np.testing.assert_array_equal(audio.samples, ramp[2000:4000])


def test_label_folders_ignore_litter_and_warn_once_of_the_rest(tree, caplog):
    litter = [".DS_Store", "no/._1.wav", "__MACOSX/no/1.wav", "no/Thumbs.db"]
    root = tree("si\u0301/2.WAV", "no/1.flac", "README.txt", "no/plot.png", *litter)
    assert labels(root) == [("1.flac", "no", None), ("2.WAV", "sí", None)]
    (warning,) = caplog.messages
    assert warning.endswith("2 files that are not audio: README.txt, no/plot.png")


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_links_are_followed_but_not_round_a_loop(tree):
    root = tree("corpus/no/1.wav", "elsewhere/2.wav")
    (root / "corpus/yes").symlink_to(root / "elsewhere")
    (root / "corpus/no/up").symlink_to(root / "corpus")
    assert labels(root / "corpus") == [("1.wav", "no", None), ("2.wav", "yes", None)]


def test_audio_outside_a_label_folder_is_reported(tree):
    found = problems(tree("0.wav", "no/1.wav", "no/old/2.wav"))
    assert_starts(found, ["0.wav: is not directly in", "2.wav: is not directly in"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("one_anna_1.flac", "--pattern '{text}_{speaker}_{take}.flac'"),
        ("anna/one/1.wav", "--pattern '{speaker}/{text}/{take}.wav'"),
        ("notes.txt", "no audio files"),
    ],
)
def test_folder_without_labels_shows_the_way(tree, name, message):
    with pytest.raises(FileError, match=message):
        read_corpus(tree(name))


@pytest.mark.parametrize(
    ("pattern", "name", "text"),
    [
        ("{text}_{speaker}_{take}.wav", "day1/on_anna_1.WAV", "on"),
        ("{speaker}/{text}/*.wav", "anna/turn_on/1.wav", "turn_on"),
        ("{speaker}\\{text}_{take:d}.wav", "anna/turn_on_1.wav", "turn_on"),
        ("{speaker}/{speaker} ({text}).take", "anna/anna (on).take", "on"),
    ],
)
def test_patterns(tree, pattern, name, text):
    assert labels(tree(name), pattern=pattern) == [(Path(name).name, text, "anna")]


def test_names_that_fit_a_pattern_twice_or_not_at_all_are_reported(tree):
    found = problems(
        tree("a.wav", "on_1.flac", "on_1.wav", "turn_on_1.wav"), pattern="{text}_*.wav"
    )
    twice = "turn_on_1.wav: can be read as 'turn_on' or 'turn'"
    assert_starts(found, ["a.wav: does not match", "on_1.flac: does not match", twice])


@pytest.mark.parametrize("pattern", ["{label}.wav", "{text}_{}.wav", "{text}_{take.wav"])
def test_bad_pattern(tree, pattern):
    with pytest.raises(InputError, match=r"needs \{text\}"):
        read_corpus(tree("a.wav"), pattern=pattern)


def test_transcripts(tree, caplog):
    root = tree("a.wav", "x/b.flac", {"a.txt": "\ufeff1 2\r\n3\r\n", "x/b.LAB": " ноль "})
    assert labels(root) == [("a.wav", "1 2 3", None), ("b.flac", "ноль", None)]
    assert not caplog.messages
    tree("c.wav", "d.wav", "d.txt", "e.wav", {"e.lab": "0 1200000 sil\n", "a.lab": "4"})
    expected = ["a.lab: differs", "c.wav: has no transcript", "d.txt: is empty", "e.lab: starts"]
    assert_starts(problems(root), expected)


def test_kaldi_segments_and_paths_from_the_recipe_folder(tree):
    files = {
        "data/train/wav.scp": "r audio/a b.wav\n",
        "data/train/segments": "u r 0 1.5\nv r 1.5 -1\n",
        "data/train/text": "v\ttwo words\n\nu one\n",
        "data/train/utt2spk": "u anna\nv ben\n",
    }
    root = tree("audio/a b.wav", files).resolve()
    assert read_corpus(root / "data/train") == [
        Utterance(root / "audio/a b.wav", "one", "anna", 0, 1.5),
        Utterance(root / "audio/a b.wav", "two words", "ben", 1.5, None),
    ]


def test_kaldi_problems_are_reported_together_and_no_command_runs(tree, tmp_path):
    files = {
        "wav.scp": f"r touch {tmp_path}/ran |\ns a.wav\ns b.wav\n",
        "segments": "u r 2 1\nv q 0 1\n",
        "text": "u one\nw two\n",
    }
    expected = [
        *("wav.scp: line 3 repeats s", "wav.scp: r is a command"),
        *("segments: u has 'r 2 1'", "segments: v needs q", "segments: has nothing for s"),
        *("text: has nothing for v", "text: w is not in segments"),
    ]
    assert_starts(problems(tree(files)), expected)
    assert not (tmp_path / "ran").exists()


def test_find_recordings_needs_no_labels(tree):
    root = tree("f/x/2.wav", "f/1.wav", "k/4.wav", {"l.csv": "file\n3.wav", "k/wav.scp": "r 4.wav"})
    found = find_recordings(root / name for name in ["absent.bin", "f", "l.csv", "k"])
    names = ["absent.bin", "f/1.wav", "f/x/2.wav", "3.wav", "k/4.wav"]
    assert found == [Utterance(root / name) for name in names]
    with pytest.raises(BadFilesError, match=r"(?s)a\.csv.*b\.csv"):
        find_recordings([root / "a.csv", root / "b.csv"])


def test_reading_a_list_imports_nothing_heavy(tree):
    script = (
        "import sys; from latens.formats.corpus import read_corpus; read_corpus(sys.argv[1]);"
        "assert not {'pandas', 'scipy', 'python_calamine'} & set(sys.modules)"
    )
    path = tree({"l.csv": "path,text\na.wav,one\n"}) / "l.csv"
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_real_folder_and_kaldi_directory_agree_with_their_lists(shared):
    data = shared / "data"
    named = read_corpus(data / "fsdd/recordings", pattern="{text}_{speaker}_{take}.wav")
    listed = {(u.path, u.speaker) for u in read_corpus(data / "fsdd/all.csv")}
    assert {(u.path, u.speaker) for u in named} == listed

    texts = {u.path: u.text.upper() for u in read_corpus(data / "an4/test.csv")}
    kaldi = read_corpus(data / "formats/kaldi/an4")
    assert len(kaldi) == 26
    assert all(texts[u.path] == u.text for u in kaldi)
    assert len(problems(data / "formats/kaldi/mini_librispeech")) == 3
