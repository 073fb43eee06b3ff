"""Training on more than fits in memory."""

import errno
import io
import tempfile
import tracemalloc

import pytest

import latens
from latens.cli.main import main
from latens.core import scratch


@pytest.fixture
def on_disk(monkeypatch, tmp_path):
    """Every shard goes to disk, in the folder that this gives."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(scratch, "MEMORY_BUDGET", 0)
    return folder


def test_words_give_the_same_model(whistles, whistle_model, on_disk, saved):
    assert saved(latens.Recognizer.train(whistles)) == whistle_model.read_bytes()
    assert not [*on_disk.iterdir()]


def test_sentences_give_the_same_model(sentences, tone_lexicon, tone_model, on_disk, saved):
    model = latens.Recognizer.train(sentences, lexicon=tone_lexicon)
    assert saved(model) == tone_model.read_bytes()


def test_memory_grows_far_less_than_the_features(whistles, on_disk, monkeypatch):
    monkeypatch.setattr("latens.speech.word_training._FIRST_FRAMES", 2000)

    def peak(times):
        tracemalloc.start()
        model = latens.Recognizer.train(whistles * times, perturb=False, n_mixtures=2, n_jobs=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most, model.trained_on.seconds * 100 * model.front_end.n_features * 4

    peak(1)
    (small, few), (large, many) = peak(20), peak(80)
    assert large - small < 0.25 * (many - few)


def test_a_full_disk_is_explained_and_loses_nothing(
    whistle_folder, whistle_model, on_disk, tmp_path, monkeypatch, capsys
):
    class Small(io.BytesIO):
        def write(self, content):
            if self.tell() > 200_000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content)

    files = []
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: files.append(Small()) or files[-1])
    (earlier := tmp_path / "earlier.latens").write_bytes(whistle_model.read_bytes())
    with pytest.raises(SystemExit) as stop:
        main(["train", str(whistle_folder), "-o", str(earlier)])
    (message,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 1
    assert all(part in message for part in (str(on_disk), "No space left", "set TMPDIR"))
    assert earlier.read_bytes() == whistle_model.read_bytes()
    assert all(file.closed for file in files)


def test_a_missing_scratch_folder_is_named(whistles, on_disk):
    on_disk.rmdir()
    with pytest.raises(latens.FileError, match="set TMPDIR") as error:
        latens.Recognizer.train(whistles)
    assert error.value.path == str(on_disk)
