import io
import json
import queue
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from sounds import RATE, WHISTLES, glide, in_a_room

from latens.formats.audio import live

SAID = ["rise", "fall", "hill"]


def room(rate=RATE):
    rng = np.random.default_rng(0)
    parts = [in_a_room(glide(WHISTLES[word], 0.3, rate), rng, 1, 1, rate) for word in SAID]
    return np.concatenate(parts).astype(np.float32)


def encoded(samples, rate=RATE, **form):
    soundfile.write(
        file := io.BytesIO(), samples, rate, **({"format": "RAW", "subtype": "PCM_16"} | form)
    )
    return file.getvalue()


class Trickle(io.RawIOBase):
    """A pipe that cuts samples in two."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:1001])


@pytest.fixture
def pipe(run, monkeypatch):
    def pipe(data, options=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Trickle(data))))
        return run(f"listen words.latens {options}")

    return pipe


def words(outcome):
    assert outcome.status == 0, outcome.err
    return [line.split("\t")[2] for line in outcome.out.splitlines()]


@pytest.mark.parametrize(
    ("rate", "channels", "form", "options"),
    [
        (RATE, 1, {}, ""),
        (
            22050,
            2,
            {"subtype": "PCM_24", "endian": "BIG"},
            "--rate 22050 --encoding s24be --channels 2",
        ),
        (RATE, 1, {"subtype": "ULAW"}, "--raw-encoding ulaw"),
        (44100, 2, {"format": "WAV"}, ""),
    ],
)
def test_piped_audio_gives_a_line_for_each_word(pipe, rate, channels, form, options):
    assert words(pipe(encoded(np.tile(room(rate), (channels, 1)).T, rate, **form), options)) == SAID


def test_json_lines_have_the_keys_of_recognize(pipe, run):
    lines = [
        *map(json.loads, pipe(encoded(room()), "--json --partial --threshold 0").out.splitlines())
    ]
    assert [line["text"] for line in lines if line["final"]] == SAID
    assert lines[-1].keys() >= run("recognize words.latens words/rise --json").json[0].keys()
    assert lines[-1]["words"][0]["start"] == pytest.approx(5.6, abs=0.08)


def test_unknown_sounds_are_listed_only_on_request(pipe):
    rng = np.random.default_rng(0)
    burst = encoded(rng.normal(size=3 * RATE) * np.repeat([0.001, 0.2, 0.001], RATE))
    assert (words(pipe(burst)), words(pipe(burst, "--unknown"))) == ([], [""])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", "", "No audio came"),
        (b"fLaC" + bytes(99), "", "neither PCM nor WAV"),
        (b"RIFF" + bytes(99), "", "is damaged"),
        (bytes(99), "--encoding mp3", "unknown raw encoding"),
        (b"\xff" * 96, "--encoding f32le", "NaN"),
    ],
)
def test_bad_input_is_explained(pipe, data, options, message):
    outcome = pipe(data, options)
    assert outcome.status == 1
    assert message in outcome.err


class PortAudioError(Exception):
    pass


@pytest.fixture
def microphone(monkeypatch):
    """A device that gives the room at its own rate, and then nothing."""
    device = {"index": 3, "name": "USB", "default_samplerate": 48000.0, "max_input_channels": 1}
    card = SimpleNamespace(PortAudioError=PortAudioError, devices=[device], closed=False)

    def query_devices(chosen=None, kind=None):
        if kind and not card.devices:
            raise PortAudioError("Error querying device -1")
        if chosen not in (None, 3, "USB"):
            raise ValueError(f"No input device matching {chosen!r}")
        return device if kind else card.devices

    @contextmanager
    def input_stream(samplerate, blocksize, callback, **_):
        samples = room(samplerate)[:, None]
        for first in range(0, len(samples), blocksize):
            block = samples[first : first + blocksize]
            callback(block, len(block), None, SimpleNamespace(input_overflow=not first))
        try:
            yield
        finally:
            card.closed = True

    card.query_devices, card.InputStream = query_devices, input_stream
    monkeypatch.setitem(sys.modules, "sounddevice", card)
    monkeypatch.setattr(live, "_PATIENCE", 0.01)
    return card


@pytest.mark.parametrize("device", ["default", "3", "USB"])
def test_a_microphone_is_heard_until_ctrl_c(run, microphone, monkeypatch, device):
    class Interrupted(queue.Queue):
        def get(self, timeout):
            if self.empty():
                raise KeyboardInterrupt
            return super().get()

    monkeypatch.setattr(live, "queue", SimpleNamespace(Queue=Interrupted, Empty=queue.Empty))
    outcome = run(f"listen words.latens --device {device}")
    assert words(outcome) == SAID
    assert "USB at 48000 Hz" in outcome.err
    assert "Some audio was lost" in outcome.err
    assert microphone.closed


def test_troubles_with_the_microphone_are_explained(run, microphone, monkeypatch, tmp_path):
    def complaint(device="default"):
        outcome = run(f"listen words.latens --device {device}")
        assert outcome.status == 1
        return outcome.err

    assert "has stopped" in complaint()
    assert "one of 3 (USB)" in complaint("other")
    microphone.devices = []
    assert "None was found" in complaint()
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    assert "pip install sounddevice" in complaint()
    monkeypatch.delitem(sys.modules, "sounddevice")
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.syspath_prepend(tmp_path)
    assert "libportaudio2" in complaint()


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("ending", ["interrupt", "closed pipe"])
def test_a_result_comes_while_the_pipe_is_open_and_the_end_is_quiet(whistle_model, ending):
    command = [sys.executable, "-m", "latens", "listen", whistle_model, "--rate", str(RATE)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    word = encoded(room()[: 2 * RATE])

    def heed_interrupts():  # A shell's background job ignores them, and so would its child.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, bufsize=0, preexec_fn=heed_interrupts, **pipes) as process:
        process.stdin.write(word)
        assert b"\trise\t" in process.stdout.readline()
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(word)
        assert process.wait(60) == (ending != "interrupt")
        assert process.stderr.read() == b""


def test_recognize_lists_the_commands_of_a_long_recording(run):
    soundfile.write("long.wav", room(), RATE)
    whole, *rows = run("recognize words.latens long.wav --csv found.csv").out.splitlines()
    assert whole.split("\t")[1].split() == [row.split("\t")[3] for row in rows] == SAID
    assert len(Path("found.csv").read_text().splitlines()) == 1 + len(SAID)
    (result,) = run("recognize words.latens long.wav --json").json
    assert [one["text"] for one in result["commands"]] == SAID


def test_evaluate_counts_a_rejected_word_as_an_error(run):
    rng = np.random.default_rng(0)
    soundfile.write("words/rise/noise.wav", 0.1 * rng.normal(size=RATE), RATE)
    figures = run("evaluate words.latens words --threshold 0.45 --json").json
    assert (figures["errors"], figures["rejected"], figures["worst"][0]["heard"]) == (1, 1, "")
    assert 0.45 in [point["threshold"] for point in figures["trade_off"]]
    outcome = run("evaluate words.latens words --threshold 0.45 --report page.html")
    assert "1 rejected under 0.45" in outcome.out
    assert "correct kept" in outcome.out
    assert "<td>0.45</td>" in Path("page.html").read_text()
