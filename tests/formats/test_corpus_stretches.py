"""A list that labels parts of one recording is never read as labelling the whole of it."""

import pytest

from latens import FileError, read_corpus


def write_list(folder, times):
    path = folder / "list.csv"
    path.write_text(f"file,label,{times}\na.wav,yes,0.5,1.5\na.wav,no,2,3\n")
    return path


@pytest.mark.parametrize(
    "times", ["Begin Time (s),End Time (s)", "Start (sec),End (sec)", "From,To", "onset,offset"]
)
def test_other_names_for_the_times(tmp_path, times):
    corpus = read_corpus(write_list(tmp_path, times))
    assert [(one.start, one.end) for one in corpus] == [(0.5, 1.5), (2, 3)]


@pytest.mark.parametrize("times", ["debut,fin", "start,finish"])
def test_unknown_names_are_refused(tmp_path, times):
    with pytest.raises(FileError, match=r"lines 2 and 3 .* 'start' and 'end'"):
        read_corpus(write_list(tmp_path, times))


@pytest.mark.parametrize(
    "times", ["start (msec),end (msec)", "offset,duration", "start (s),length", "start,offset"]
)
def test_other_ways_to_give_times_are_refused_even_for_one_row(tmp_path, times):
    (tmp_path / "list.csv").write_text(f"path,text,{times}\na.wav,yes,1,2\n")
    with pytest.raises(FileError, match="has a column"):
        read_corpus(tmp_path / "list.csv")


def test_columns_that_only_sound_like_times_are_ignored(tmp_path):
    header = "path,text,from,to,duration,start date"
    (tmp_path / "list.csv").write_text(f"{header}\na.wav,yes,Oslo,Rome,1.5,2024-01-31\n")
    assert [(one.start, one.end) for one in read_corpus(tmp_path / "list.csv")] == [(None, None)]


def test_clock_times_are_refused_with_the_unit(tmp_path):
    (tmp_path / "list.csv").write_text("path,text,start,end\na.wav,yes,0:01.5,0:02\n")
    with pytest.raises(FileError, match="Give seconds"):
        read_corpus(tmp_path / "list.csv")


def test_kaldi_ids_name_the_utterances_and_wav_scp_stands_for_its_folder(tmp_path):
    (tmp_path / "wav.scp").write_text("first a.wav\n")
    (tmp_path / "text").write_text("first yes\n")
    assert [one.name for one in read_corpus(tmp_path / "wav.scp")] == ["first"]


def test_an_empty_label_folder_is_named(tmp_path, caplog):
    for label in ("yes", "no"):
        (tmp_path / label).mkdir()
    (tmp_path / "yes/1.wav").touch()
    assert len(read_corpus(tmp_path)) == 1
    assert "no label, in no" in caplog.text
