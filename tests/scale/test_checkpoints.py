"""Training that is stopped and resumed."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

import latens
from latens.cli.main import main
from latens.core.executor import SerialExecutor
from latens.formats.records import rebuilt
from latens.speech import unit_training

# The command, in a process that dies without warning when it has saved so many steps.
DOOMED = """
import itertools, os, sys
from latens.cli.main import main
from latens.speech import checkpoints

write, steps = checkpoints.write_model, itertools.count()
checkpoints.write_model = lambda *step: write(*step) if next(steps) < 30 else os._exit(9)
main(sys.argv[1:])
"""


@pytest.fixture
def sums(monkeypatch):
    """Grows with every sum that is computed."""
    seen, total = [], SerialExecutor.total
    monkeypatch.setattr(SerialExecutor, "total", lambda *given: seen.append(1) or total(*given))
    return seen


def steps(folder):
    return sorted(folder.glob("*/*.step"))


def test_a_killed_command_resumes_to_the_same_model(sentences, tone_lexicon, tmp_path, sums, saved):
    corpus, folder = sentences[0].path.parent, tmp_path / "steps"
    arguments = ["train", corpus, "--lexicon", tone_lexicon, "-o", tmp_path / "m.latens"]
    arguments = [*map(str, arguments), "--checkpoint", str(folder)]
    assert subprocess.run([sys.executable, "-c", DOOMED, *arguments], timeout=300).returncode == 9
    assert len(steps(folder)) == 30

    with pytest.raises(SystemExit, match="0"):
        main(arguments)
    n_resumed = len(sums)
    whole = latens.Recognizer.train(corpus, lexicon=tone_lexicon)
    assert (tmp_path / "m.latens").read_bytes() == saved(whole)
    assert len(sums) - n_resumed == n_resumed + 30


def test_finished_alignments_are_not_made_again(
    sentences, tone_lexicon, tone_model, tmp_path, monkeypatch, saved
):
    latens.Recognizer.train(sentences, lexicon=tone_lexicon, checkpoint=tmp_path)
    monkeypatch.setattr(unit_training, "forced_path", None)
    monkeypatch.setattr(unit_training, "find_contests", None)
    again = latens.Recognizer.train(sentences, lexicon=tone_lexicon, checkpoint=tmp_path)
    assert saved(again) == tone_model.read_bytes()


@pytest.mark.parametrize("family", ["hmm", "segment"])
def test_damaged_steps_are_done_again(whistles, family, tmp_path, sums, saved):
    plain = saved(latens.Recognizer.train(whistles, family=family))
    assert saved(latens.Recognizer.train(whistles, family=family, checkpoint=tmp_path)) == plain
    cut, flipped, swapped, other, *_ = steps(tmp_path)
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"?")
    shutil.copy(other, swapped)
    sums.clear()
    assert saved(latens.Recognizer.train(whistles, family=family, checkpoint=tmp_path)) == plain
    assert len(sums) == 3


@pytest.mark.parametrize("change", ["settings", "label", "audio"])
def test_a_checkpoint_of_something_else_is_ignored(whistle_folder, change, tmp_path, caplog, saved):
    corpus = latens.read_corpus(shutil.copytree(whistle_folder, tmp_path / "corpus"))
    latens.Recognizer.train(corpus, checkpoint=tmp_path / "steps")
    before, settings = steps(tmp_path / "steps"), {"random_state": int(change == "settings")}
    if change == "label":
        corpus[0] = latens.Utterance(corpus[0].path, corpus[-1].text)
    if change == "audio":
        corpus[0].path.write_bytes(corpus[1].path.read_bytes())
    found = latens.Recognizer.train(corpus, checkpoint=tmp_path / "steps", **settings)
    assert "starts from the beginning" in caplog.text
    assert saved(found) == saved(latens.Recognizer.train(corpus, **settings))
    assert all(step.exists() for step in before)


def test_a_full_disk_keeps_the_earlier_steps(whistles, whistle_model, tmp_path, monkeypatch, saved):
    def sync(descriptor):
        if len(steps(tmp_path)) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(latens.FileError, match="the disk is full"):
            latens.Recognizer.train(whistles, checkpoint=tmp_path)
    assert len([*tmp_path.glob("*/*")]) == 4
    assert (
        saved(latens.Recognizer.train(whistles, checkpoint=tmp_path)) == whistle_model.read_bytes()
    )


def test_a_checkpoint_cannot_be_a_file(whistles, whistle_model):
    with pytest.raises(latens.FileError, match="not a folder"):
        latens.Recognizer.train(whistles, checkpoint=whistle_model)


@pytest.mark.parametrize("name", ["builtins:dict", "latens.speech.checkpoints:Path"])
def test_a_step_can_name_only_records(name):
    with pytest.raises(TypeError, match="not a record"):
        rebuilt([name], {})
