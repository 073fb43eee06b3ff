"""Write the features of recordings as NumPy files."""

import io
import os
from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from latens.core.errors import FileError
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

    path: Path
    output: Path
    frames: int
    settings: FeatureSettings

    def to_dict(self) -> dict[str, Any]:
        """The same, as JSON can hold it."""
        names = {"path": str(self.path), "output": str(self.output)}
        return {**names, "frames": self.frames, "front_end": asdict(self.settings)}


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
    All files share them, so that they compare. Gives each utterance's file, or why it has none.
    """
    paths = [Path(utterance.path) for utterance in utterances]
    outputs = [Path(folder, name) for name in output_names(paths, ".npy")]
    for output in outputs[:1]:
        check_writable(output)
    for output in filter(os.path.isfile, outputs):
        if not _holds_features(output):
            raise FileError(output, "holds other data, so it is left alone. Choose another folder.")

    def write_batch(batch: Batch) -> list[FeatureFile]:
        files = []
        frames = analyse(batch.waveforms, settings).frames
        for index, own in zip(batch.indices, frames, strict=True):
            content = io.BytesIO()
            np.save(content, own)
            atomic_write(outputs[index], content.getvalue(), durable=False)
            files.append(FeatureFile(paths[index], outputs[index], len(own), settings))
        return files

    def on_done(count: int) -> None:
        progress("Analysing", count, len(utterances))

    with open_executor(n_jobs) as executor:
        settings, _ = survey_corpus(utterances, preset, **front_end)
        return map_recordings(write_batch, utterances, settings.sample_rate, executor, on_done)


def _holds_features(path: Path) -> bool:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError):
        return False
    return array.ndim == 2 and array.dtype == np.float32
