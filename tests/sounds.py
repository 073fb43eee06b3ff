"""Small synthetic recordings whose content, and place in the file, are known exactly."""

import numpy as np
import soundfile

from latens import Utterance

RATE = 8000

# Pitch contours in Hz. tests/speech/data/format1.latens was trained on these: leave them alone.
WHISTLES = {"fall": (1800, 600), "hill": (600, 1800, 600), "rise": (600, 1800)}


def glide(contour, seconds=0.3, rate=RATE):
    """A tone of amplitude 0.3 that passes through the frequencies of `contour`."""
    position = np.linspace(0, 1, round(seconds * rate))
    pitch = np.interp(position, np.linspace(0, 1, len(contour)), contour)
    fade = np.minimum(1, 20 * np.minimum(position, 1 - position))
    return 0.3 * fade * np.sin(2 * np.pi * np.cumsum(pitch) / rate)


def in_a_room(sound, rng, before=0.1, after=0.1, rate=RATE, noise=1e-3):
    """The sound between pauses, in white noise."""
    padded = np.pad(sound, (round(before * rate), round(after * rate)))
    return padded + noise * rng.standard_normal(len(padded))


def whistle(word, rng, before=0.1, after=0.1):
    """One take of a word of `WHISTLES`, with its own pitch and pace."""
    contour = np.multiply(WHISTLES[word], rng.uniform(0.95, 1.05))
    return in_a_room(glide(contour, rng.uniform(0.25, 0.35)), rng, before, after)


def record(folder, make=whistle, words=WHISTLES, takes=6, rate=RATE, seed=0):
    """Write label folders of ``make(word, rng)``. Three speakers take turns."""
    rng, corpus = np.random.default_rng(seed), []
    for word in words:
        (folder / word).mkdir(parents=True)
        for take in range(takes):
            path = folder / word / f"{take}.wav"
            soundfile.write(path, make(word, rng), rate)
            corpus.append(Utterance(path, word, f"speaker{take % 3}"))
    return corpus


def babble(rate, seconds=0.5, seed=0):
    """A swelling, broadband sound that leaves no filter empty, as float32."""
    rng, n = np.random.default_rng(seed), round(seconds * rate)
    voice = sum(glide((120 * k, 190 * k), seconds, rate) / k for k in range(1, 12))
    swell = 0.02 + np.hanning(n) ** 2
    return (0.5 * swell * (voice + 0.05 * rng.standard_normal(n)) + 0.002).astype(np.float32)
