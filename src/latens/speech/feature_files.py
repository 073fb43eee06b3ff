"""Write the features of recordings as NumPy files."""

import io
import logging
import os
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latens.core.errors import FileError, InputError
from latens.core.executor import open_executor
from latens.core.progress import Progress, no_progress
from latens.features.extraction import analyse
from latens.features.presets import Preset
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.formats.output import atomic_write, check_writable, output_names
from latens.speech.recordings import Batch, map_recordings, survey_corpus


class FeatureFile(NamedTuple):
    """A recording, the file that holds its features, their number of frames and their settings."""

    utterance: Utterance
    output: Path
    frames: int
    settings: FeatureSettings

    def to_dict(self) -> dict[str, Any]:
        """The same, as JSON can hold it."""
        names = {"name": self.utterance.name, "path": str(self.utterance.path)}
        return {
            **names,
            "output": str(self.output),
            "frames": self.frames,
            "front_end": self.settings.to_dict(),
        }


# A file that was written, or the rate of a recording that has to wait.
_Outcome = FeatureFile | int

_LOGGER = logging.getLogger(__name__)


def write_features(
    utterances: Sequence[Utterance],
    folder: str | PathLike[str],
    *,
    preset: Preset = "htk",
    n_jobs: int | None = None,
    progress: Progress = no_progress,
    **front_end: Any,
) -> list[FeatureFile | FileError]:
    """Write a (time, features) float32 ``.npy`` file for each utterance, inside `folder`.

    `front_end` holds fields of `FeatureSettings`; `preset` and the audio decide the others.
    Files of one rate share them, and `sample_rate` brings all to one rate. Gives each utterance's
    file, or why it has none.
    """
    paths = [Path(utterance.path) for utterance in utterances]
    outputs = [Path(folder, name) for name in output_names(paths, ".npy")]
    for output in outputs[:1]:
        check_writable(output)
    for output in filter(os.path.isfile, outputs):
        if not _holds_features(output):
            raise FileError(output, "holds other data, so it is left alone. Choose another folder.")

    forced_rate = front_end.pop("sample_rate", None)
    results: dict[int, FeatureFile | FileError] = {}

    def write_batch(settings: FeatureSettings, places: list[int], batch: Batch) -> list[_Outcome]:
        outcomes: list[_Outcome] = []
        frames = analyse(batch.waveforms, settings).frames
        for index, rate, own in zip(batch.indices, batch.original_rates, frames, strict=True):
            if forced_rate is None and rate != settings.sample_rate:
                outcomes.append(rate)
                continue
            content, place = io.BytesIO(), places[index]
            np.save(content, own)
            atomic_write(outputs[place], content.getvalue(), durable=False)
            outcomes.append(FeatureFile(utterances[place], outputs[place], len(own), settings))
        return outcomes

    def on_done(count: int) -> None:
        progress("Analysing", count, len(places))

    # The first round is at the usual rate. Files found to have another wait for a round at theirs.
    rounds = {forced_rate: list(range(len(utterances)))}
    with open_executor(n_jobs) as executor:
        while rounds:
            rate, places = rounds.popitem()
            part = [utterances[place] for place in places]
            try:
                settings = survey_corpus(part, preset, sample_rate=rate, **front_end).settings
            except InputError as error:
                if not results:
                    raise
                results |= {place: FileError(paths[place], str(error)) for place in places}
                continue
            write = partial(write_batch, settings, places)
            outcomes = map_recordings(write, part, settings.sample_rate, executor, on_done)
            for place, outcome in zip(places, outcomes, strict=True):
                if isinstance(outcome, int):
                    rounds.setdefault(outcome, []).append(place)
                else:
                    results[place] = outcome
    if len({one.settings for one in results.values() if isinstance(one, FeatureFile)}) > 1:
        _LOGGER.warning(
            "The recordings differ in rate, and each was analysed at its own. "
            "For features that compare, set one sample rate."
        )
    return [results[place] for place in range(len(utterances))]


def _holds_features(path: Path) -> bool:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError):
        return False
    return array.ndim == 2 and array.dtype == np.float32
