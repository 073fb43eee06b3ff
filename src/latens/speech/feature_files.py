"""Write the features of recordings as NumPy, HTK or Kaldi files."""

import logging
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from latens.core.errors import FileError, InputError
from latens.core.executor import open_executor
from latens.core.progress import Progress, no_progress
from latens.features.extraction import analyse
from latens.features.presets import Preset
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.formats.feature_folders import (
    Format,
    KaldiDirectory,
    SeparateFiles,
    Written,
    feature_folder,
)
from latens.formats.frames import Frames
from latens.formats.htk.config import beyond_htk
from latens.speech.listening import Heard, projected
from latens.speech.reader import Reader
from latens.speech.recordings import Batch, map_recordings, survey_corpus

if TYPE_CHECKING:
    from latens.speech.recognizer import Recognizer


class FeatureFile(NamedTuple):
    """A recording, the file that holds its features, their number of frames and their settings."""

    utterance: Utterance
    output: Path
    frames: int
    settings: FeatureSettings
    offset: int | None = None  # In a Kaldi archive.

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
    format: Format = "npy",
    model: "Recognizer | None" = None,
    preset: Preset = "htk",
    n_jobs: int | None = None,
    progress: Progress = no_progress,
    **front_end: Any,
) -> list[FeatureFile | FileError]:
    """Write each utterance's (time, features) float32 frames inside `folder`.

    The `format` is "npy" or "htk", a file for each, or "kaldi", a data directory. With a `model`
    they are the features that it scores.

    Otherwise `front_end` holds fields of `FeatureSettings`; `preset` and the audio decide the
    others. Files of one rate share them, and `sample_rate` brings all to one rate. Gives each
    utterance's file, or why it has none.
    """
    paths = [Path(utterance.path) for utterance in utterances]
    target = feature_folder(Path(folder), utterances, format)
    if model is not None:
        if preset != "htk" or any(value is not None for value in front_end.values()):
            raise InputError("The model has a front end of its own. Leave out the other settings.")
        with open_executor(n_jobs) as executor:
            return _write_as_heard(model, utterances, target, Reader(executor, progress))

    forced_rate = front_end.pop("sample_rate", None)
    results: dict[int, FeatureFile | FileError] = {}

    def write_batch(settings: FeatureSettings, places: list[int], batch: Batch) -> list[_Outcome]:
        frames, kind = (
            analyse(batch.waveforms, settings).frames,
            "USER" if beyond_htk(settings) else settings.kind,
        )
        own = [places[index] for index in batch.indices]
        ready = {
            place: Frames(values, kind, settings.shift_samples / settings.sample_rate)
            for place, rate, values in zip(own, batch.original_rates, frames, strict=True)
            if forced_rate is not None or rate == settings.sample_rate
        }
        files = target.write(ready)
        return [
            FeatureFile(
                utterances[place],
                files[place].path,
                len(ready[place].values),
                settings,
                files[place].offset,
            )
            if place in ready
            else rate
            for place, rate in zip(own, batch.original_rates, strict=True)
        ]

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
    return _finished(target, [results[place] for place in range(len(utterances))])


def _write_as_heard(
    model: "Recognizer",
    utterances: Sequence[Utterance],
    target: SeparateFiles | KaldiDirectory,
    reader: Reader,
) -> list[FeatureFile | FileError]:
    """The frames that a model's Gaussians describe, which its exported form needs."""
    from latens.speech.htk_export import exported_kind

    settings = model.front_end if model.language is None else model._hearing
    kind, shift = exported_kind(model), settings.shift_samples / settings.sample_rate

    def write(places: list[int], heard: list[Heard]) -> list[FeatureFile]:
        pairs = list(zip(places, projected(model.models, heard), strict=True))
        files = target.write({place: Frames(one.frames, kind, shift) for place, one in pairs})
        return [
            FeatureFile(utterances[i], files[i].path, len(one.frames), settings, files[i].offset)
            for i, one in pairs
        ]

    results = reader.hearing(utterances, settings, as_words=model.language is None).map(
        write, "Analysing"
    )
    return _finished(target, results)


def _finished(
    target: SeparateFiles | KaldiDirectory, results: list[FeatureFile | FileError]
) -> list[FeatureFile | FileError]:
    """The lists are written here, since the frames may have been written on other machines."""
    files = {place: one for place, one in enumerate(results) if isinstance(one, FeatureFile)}
    target.finish(
        {
            place: Written(
                one.output, one.offset, one.settings.shift_samples / one.settings.sample_rate
            )
            for place, one in files.items()
        }
    )
    return results
