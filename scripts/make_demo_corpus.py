"""Make the synthetic corpus that `latens demo` uses. Needs the espeak-ng program.

Usage: python scripts/make_demo_corpus.py [FOLDER]
"""

import argparse
import csv
import io
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import soundfile
import soxr

WORDS = ("yes", "no", "up", "down", "left", "right", "start", "stop", "open", "close")
# An espeak-ng voice is an accent and a variant. The variants of the two lists are all different.
VOICES = {
    "train": (
        "en-us+m1",
        "en-us+f2",
        "en-us+Andy",
        "en-us+linda",
        "en+m2",
        "en+f1",
        "en-gb-x-rp+m7",
        "en-gb-x-rp+Annie",
        "en-gb-scotland+m4",
        "en-gb-x-gbclan+f5",
        "en-gb-x-gbcwmd+m6",
        "en-029+belinda",
    ),
    "test": ("en-us+f4", "en+m3", "en-gb-x-rp+f3", "en-us-nyc+m5"),
}
N_TAKES = {"train": 3, "test": 2}
SAMPLE_RATE = 8000
FULL_SCALE = 128  # 8-bit samples keep the corpus small enough to ship
DEFAULT_FOLDER = Path(__file__).resolve().parents[1] / "src/latens/demo/recordings"


def speak(word: str, voice: str, words_per_minute: int, pitch: int) -> np.ndarray:
    """Synthesise one word, trimmed of silence and with a peak of 1."""
    options = ["-v", voice, "-s", str(words_per_minute), "-p", str(pitch), "-a", "60", "-z"]
    wav = subprocess.run(["espeak-ng", *options, "--stdout", word], capture_output=True, check=True)
    samples, rate = soundfile.read(io.BytesIO(wav.stdout))
    samples = soxr.resample(samples, rate, SAMPLE_RATE)
    samples /= np.abs(samples).max()
    audible = np.flatnonzero(np.abs(samples) > 1 / FULL_SCALE)
    return samples[audible[0] : audible[-1] + 1]


def record(word: str, voice: str, take: int) -> np.ndarray:
    """One take as int16, with its own speed, pitch, level, pauses and noise."""
    random = np.random.default_rng(zlib.crc32(f"{word} {voice} {take}".encode()))
    speech = speak(word, voice, random.integers(135, 200), random.integers(35, 66))
    pauses = np.round(random.uniform(0.05, 0.25, size=2) * SAMPLE_RATE).astype(int)
    samples = np.pad(speech, pauses) * random.uniform(0.35, 0.9) * FULL_SCALE
    samples += random.normal(scale=random.uniform(0.4, 0.8), size=len(samples))
    return np.round(samples).astype(np.int16) * 256


def write_list(folder: Path, name: str) -> None:
    """Write one list, and its recordings in a folder for each word."""
    rows = [("path", "text", "speaker")]
    for voice in VOICES[name]:
        speaker = f"voice{[*VOICES['train'], *VOICES['test']].index(voice) + 1:02}"
        for word in WORDS:
            (folder / name / word).mkdir(parents=True, exist_ok=True)
            for take in range(1, N_TAKES[name] + 1):
                path = f"{name}/{word}/{speaker}_{take}.flac"
                soundfile.write(folder / path, record(word, voice, take), SAMPLE_RATE, "PCM_S8")
                rows.append((path, word, speaker))
    with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main() -> None:
    """Write both lists."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    folder = parser.parse_args().folder
    if shutil.which("espeak-ng") is None:
        parser.error("espeak-ng is not installed. On Debian: apt install espeak-ng")
    for name in VOICES:
        write_list(folder, name)


if __name__ == "__main__":
    main()
