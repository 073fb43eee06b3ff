"""A verifier as the arrays and metadata of a model file. docs/model-file.md lists them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from latens.features.degradation import NOISE_FRAMES, Degrader
from latens.features.voices import HIGHEST_RATE, LOWEST_RATE, voice_settings
from latens.formats.model_file import ModelRecord
from latens.models.voices.prints import Channels
from latens.speech.speakers.calibration import Calibration
from latens.speech.speakers.results import Enrolment
from latens.speech.speakers.sounds import Sound
from latens.speech.speakers.systems import FAMILIES, System
from latens.speech.speakers.verifier import Verifier

KIND = "speaker-verifier"
_OF_CALIBRATION = "weights", "impostors", "targets"


def to_record(verifier: Verifier) -> ModelRecord:
    """Everything that decides a score."""
    arrays, calibration = {"babble": verifier.degrader.babble}, None
    for place, system in enumerate(verifier.systems):
        own = {f"background.{name}": one for name, one in system.background.to_arrays().items()}
        prints = np.array([one.prints[place] for one in verifier.enrolled.values()], np.float32)
        own |= {"channels": system.channels.loadings, "cohort": system.cohort}
        own["prints"] = prints.reshape(-1, *system.cohort.shape[1:])
        arrays |= {f"{system.family}.{name}": one for name, one in own.items()}
    if verifier.calibration:
        calibration = asdict(verifier.calibration)
        arrays |= {f"calibration.{name}": calibration.pop(name) for name in _OF_CALIBRATION}
    metadata = {
        "families": [system.family for system in verifier.systems],
        "sample_rate": verifier.sample_rate,
        "background_speakers": verifier.n_background,
        "calibration": calibration,
        "speakers": [
            {"name": name, "seconds": one.seconds, "marks": one.marks}
            for name, one in verifier.enrolled.items()
        ],
    }
    return ModelRecord(KIND, metadata, arrays)


def from_record(record: ModelRecord) -> Verifier:
    """The reverse. Raises ValueError, LookupError or TypeError if the parts do not fit."""
    metadata, rate = record.metadata, record.metadata["sample_rate"]
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise ValueError(f"its rate is {rate} Hz")
    degrader = Degrader(rate, record.arrays["babble"])
    if degrader.babble.shape != (NOISE_FRAMES, voice_settings(rate).n_filters):
        raise ValueError("its babble does not fit its rate")
    probe = Sound(degrader.babble[:9], np.sin(np.arange(rate // 10, dtype=np.float32)), rate, 0, 0)
    systems, prints = [], []
    for family in metadata["families"]:
        own = _below(record.arrays, family)
        background = FAMILIES[family].background.from_arrays(_below(own, "background"))
        if background.n_channels != getattr(probe, FAMILIES[family].view).shape[1]:
            raise ValueError("its background does not fit its rate")
        systems.append(System(family, background, Channels(own["channels"]), own["cohort"]))
        prints.append(own["prints"])
        shapes = {own["channels"].shape[:2], own["cohort"].shape[1:], own["prints"].shape[1:]}
        if shapes != {systems[-1].evidence([probe]).gradients.shape[1:]}:
            raise ValueError("its voiceprints do not fit its background")
    enrolled = {
        one["name"]: Enrolment(tuple(own), one["seconds"], tuple(one["marks"]))
        for one, *own in zip(metadata["speakers"], *prints, strict=True)
    }
    scalars = metadata["calibration"]
    calibration = scalars and Calibration(**scalars, **_below(record.arrays, "calibration"))
    return Verifier(
        tuple(systems), degrader, calibration, metadata["background_speakers"], enrolled
    )


def _below(arrays: dict[str, Any], prefix: str) -> dict[str, Any]:
    start = prefix + "."
    return {name.removeprefix(start): one for name, one in arrays.items() if name.startswith(start)}
