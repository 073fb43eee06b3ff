"""Audio as it is made: from a pipe, or from a microphone."""

import io
import logging
import queue
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import soundfile

from latens.core.errors import InputError, LatensError
from latens.formats.audio.raw import SUBTYPES, RawFormat
from latens.formats.audio.reading import Audio
from latens.formats.audio.stream import Samples

_MOST_BYTES = 2**16
_WAV_ENCODINGS = {1: "u8", 2: "s16le", 3: "s24le", 4: "s32le"}
_CONTAINERS = b"fLaC", b"OggS", b"FORM", b"NIST", b".snd", b"RF64", b"caff", b"\x1aE\xdf\xa3"
_CONVERT = "Convert it on the way, as with `ffmpeg -i FILE -f s16le -ac 1 -ar RATE -`."

# In seconds: a microphone's block, the most that may wait to be searched, and the longest lull.
_BLOCK, _BACKLOG, _PATIENCE = 0.05, 60, 5

_LOGGER = logging.getLogger(__name__)


def read_pipe(
    pipe: io.BufferedReader, raw: RawFormat, *, is_guess: bool = False
) -> Iterator[Audio]:
    """Whatever has arrived, without waiting for more. A WAV header overrules `raw`."""
    if not (head := pipe.peek(4)[:4]):
        raise InputError(
            "No audio came on standard input. Pipe some in, or give --device default for the "
            "microphone."
        )
    if head in _CONTAINERS or head.startswith(b"ID3"):
        raise InputError(f"The audio on standard input is neither PCM nor WAV. {_CONVERT}")
    if head == b"RIFF":
        raw = _read_header(pipe)
    elif is_guess:
        _LOGGER.info(
            "Taking standard input as %s at %d Hz. Give --rate if it is not.",
            *(raw.encoding, raw.sample_rate),
        )
    bits = int("".join(filter(str.isdigit, raw.encoding)) or 8)
    width, held = raw.channels * bits // 8, b""
    endian = "BIG" if raw.encoding.endswith("be") else "LITTLE"
    layout = raw.sample_rate, raw.channels, SUBTYPES[raw.encoding], endian, "RAW"
    while more := pipe.read1(_MOST_BYTES):
        held += more
        if whole := len(held) - len(held) % width:
            with soundfile.SoundFile(io.BytesIO(held[:whole]), "r", *layout) as sound:
                frames = sound.read(dtype="float32", always_2d=True)
            held = held[whole:]
            yield Audio(frames.mean(axis=1), raw.sample_rate)


def _read_header(pipe: io.BufferedReader) -> RawFormat:
    """It leaves the pipe at the first sample. A recorder cannot know the length that it states."""
    try:
        with wave.open(pipe) as header:
            encoding = _WAV_ENCODINGS[header.getsampwidth()]
            return RawFormat(header.getframerate(), encoding, header.getnchannels())
    except (wave.Error, EOFError, KeyError, RuntimeError) as error:
        raise InputError(
            f"The WAV on standard input is damaged, or is not integer PCM. {_CONVERT}"
        ) from error


@contextmanager
def open_microphone(
    device: str | None, rate: int | None, channels: int
) -> Iterator[tuple[str, Iterator[Audio]]]:
    """The name and the blocks of a `device`: its number, part of its name, or the default."""
    sounddevice = _import_sounddevice()
    chosen = None if device in (None, "default") else int(device) if device.isdecimal() else device
    waiting: queue.Queue[Samples] = queue.Queue(int(_BACKLOG / _BLOCK))
    n_lost = 0

    def receive(frames: Samples, count: int, time: Any, status: Any) -> None:
        nonlocal n_lost
        n_lost += status.input_overflow or waiting.full()
        if not waiting.full():
            waiting.put(np.mean(frames, axis=1))

    def blocks(rate: int) -> Iterator[Audio]:
        n_told = 0
        while True:
            try:
                samples = waiting.get(timeout=_PATIENCE)
            except queue.Empty:
                raise LatensError("The microphone has stopped. Check its cable.") from None
            if n_lost > n_told:
                n_told = n_lost
                _LOGGER.warning("Some audio was lost, because the machine is too busy.")
            yield Audio(samples, rate)

    try:
        facts = sounddevice.query_devices(chosen, "input")
        rate = int(facts["default_samplerate"]) if rate is None else RawFormat(rate).sample_rate
        with sounddevice.InputStream(
            samplerate=rate, blocksize=int(_BLOCK * rate), device=chosen, channels=channels,
            dtype="float32", callback=receive,
        ):  # fmt: skip
            _LOGGER.info("Listening to %s at %d Hz. Ctrl-C stops.", facts["name"], rate)
            yield facts["name"], blocks(rate)
    except InputError:
        raise
    except (sounddevice.PortAudioError, ValueError) as error:
        inputs = [one for one in sounddevice.query_devices() if one["max_input_channels"]]
        names = ", ".join(f"{one['index']} ({one['name']})" for one in inputs)
        remedy = f"Give --device as one of {names}" if names else "None was found. Connect one"
        raise InputError(
            f"The microphone cannot be opened ({error}). {remedy}, or pipe audio in."
        ) from error


def _import_sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError as error:
        raise LatensError(
            "A microphone needs the `microphone` extra: run `pip install sounddevice`. "
            "Or pipe audio in."
        ) from error
    except OSError as error:
        raise LatensError(
            "A microphone needs the PortAudio library: on Debian, run `apt install libportaudio2`. "
            "Or pipe audio in."
        ) from error
    return sounddevice
