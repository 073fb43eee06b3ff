"""Another microphone, level and room for test recordings, made unlike those of training."""

import numpy as np
from scipy import signal

from latens.core.arrays import Floats


def through_channel(waveform: Floats, rate: int, rng: np.random.Generator) -> Floats:
    """Band-pass, three resonances of up to 6 dB, a tilt, a room, its hum, and a gain.

    The hum, 25 to 35 dB down, hides the background by which a verifier could know the first room.
    """
    edges = rng.uniform(60, 300), min(rng.uniform(3400, 7500), 0.47 * rate)
    sections = [*signal.butter(2, edges, "bandpass", fs=rate, output="sos")]
    sections.append([1, rng.uniform(-0.6, 0.6), 0, 1, 0, 0])
    for centre in np.exp(rng.uniform(np.log(300), np.log(0.4 * rate), 3)):
        gain, turn = 10 ** (rng.uniform(-6, 6) / 40), 2 * np.pi * centre / rate
        width, middle = np.sin(turn) / 3, -2 * np.cos(turn)
        peak = [
            1 + width * gain,
            middle,
            1 - width * gain,
            1 + width / gain,
            middle,
            1 - width / gain,
        ]
        sections.append(np.array(peak) / peak[3])
    decay = rng.uniform(0.2, 0.6)  # seconds to fall by 60 dB
    times = np.arange(int(decay * rate)) / rate
    room = rng.standard_normal(len(times)) * 10 ** (-3 * times / decay) * (times > 0.004)
    room *= 10 ** (-rng.uniform(3, 12) / 20) / np.linalg.norm(room)  # under the direct sound
    room[0] = 1
    heard = signal.fftconvolve(signal.sosfilt(sections, waveform), room)[: len(waveform)]
    hum = signal.lfilter([1], [1, -rng.uniform(0.3, 0.98)], rng.standard_normal(len(heard)))
    heard += hum * heard.std() / hum.std() * 10 ** (-rng.uniform(25, 35) / 20)
    return (heard * 10 ** (rng.uniform(-30, -1) / 20) / np.abs(heard).max()).astype(np.float32)
