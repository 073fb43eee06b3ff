"""Folders of features to fill: a NumPy or HTK file for each recording, or a Kaldi directory."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from latens.core.errors import FileError
from latens.core.settings import check_choice
from latens.formats.corpus import Utterance
from latens.formats.frames import Frames, holds_features
from latens.formats.htk.parameters import stored_kind, write_parameters
from latens.formats.kaldi_archives import write_archive
from latens.formats.output import atomic_write, check_writable, output_names

Format = Literal["npy", "htk", "kaldi"]

_KALDI_FILES = "feats.scp", "text", "utt2spk", "frame_shift"


class Written(NamedTuple):
    """A file, any offset in it, and the shift in seconds of the frames there."""

    path: Path
    offset: int | None
    shift: float | None


def feature_folder(
    folder: Path, utterances: Sequence[Utterance], format: Format
) -> "SeparateFiles | KaldiDirectory":
    """Refuses, before any work, a folder in which other data would be replaced."""
    check_choice("format", format, get_args(Format))
    if format == "kaldi":
        return KaldiDirectory(folder, utterances)
    return SeparateFiles(folder, utterances, f".{format}")


class SeparateFiles:
    """One for each utterance, named after its recording."""

    def __init__(self, folder: Path, utterances: Sequence[Utterance], suffix: str) -> None:
        names = output_names([Path(one.recording) for one in utterances], suffix)
        self._outputs = [folder / name for name in names]
        inputs = {os.path.realpath(one.path) for one in utterances if one.is_precomputed}
        for output in self._outputs[:1]:
            check_writable(output)
        for output in filter(os.path.isfile, self._outputs):
            if os.path.realpath(output) in inputs or not _is_like_ours(output):
                cause = "holds other data, so it is left alone. Choose another folder."
                raise FileError(output, cause)

    def write(self, batch: Mapping[int, Frames]) -> dict[int, Written]:
        """Write the frames of the utterances at some places, and give their files."""
        for place, (values, kind, shift) in batch.items():
            if (output := self._outputs[place]).suffix == ".htk":
                assert kind is not None
                assert shift is not None
                write_parameters(output, values, kind, shift)
            else:
                np.save(content := io.BytesIO(), values)
                atomic_write(output, content.getvalue(), durable=False)
        return {i: Written(self._outputs[i], None, one.shift) for i, one in batch.items()}

    def finish(self, written: Mapping[int, Written]) -> None:
        """There is no list."""


class KaldiDirectory:
    """An archive for each batch, `feats.scp`, and such labels as the utterances have."""

    def __init__(self, folder: Path, utterances: Sequence[Utterance]) -> None:
        check_writable(folder / "feats.scp")
        for path in [*(folder / name for name in _KALDI_FILES), *folder.glob("feats.*.ark")]:
            if os.path.lexists(path):
                raise FileError(path, "is there already, and is left alone. Choose another folder.")
        names = output_names([Path(one.recording) for one in utterances], ".key")
        keys = (
            one.id or name.with_suffix("").as_posix()
            for one, name in zip(utterances, names, strict=True)
        )
        # Spaces and folders cannot be in a key, so keys may clash, and are numbered as files are.
        flat = [Path(re.sub(r"[\0-\x20\s/\\]", "_", key) + ".key") for key in keys]
        self._keys = [name.stem for name in output_names(flat, ".key")]
        self._folder, self._utterances = folder.resolve(), utterances

    def write(self, batch: Mapping[int, Frames]) -> dict[int, Written]:
        """Write the frames of the utterances at some places, and give their file."""
        if not batch:
            return {}
        path = self._folder / f"feats.{min(batch) + 1}.ark"
        offsets = write_archive(path, {self._keys[i]: one.values for i, one in batch.items()})
        return {i: Written(path, offsets[self._keys[i]], one.shift) for i, one in batch.items()}

    def finish(self, written: Mapping[int, Written]) -> None:
        """Write the lists, sorted as Kaldi needs."""
        if not (places := sorted(written, key=self._keys.__getitem__)):
            return
        said = [self._utterances[place] for place in places]
        keys = [self._keys[place] for place in places]
        columns = {
            "text": [" ".join((one.text or "").split()) for one in said],
            "utt2spk": ["_".join((one.speaker or "").split()) for one in said],
            "feats.scp": [f"{written[place].path}:{written[place].offset}" for place in places],
        }
        atomic_write(self._folder / "frame_shift", f"{written[places[0]].shift:.9g}\n".encode())
        for name, column in columns.items():
            if all(column):
                text = "".join(f"{key} {value}\n" for key, value in zip(keys, column, strict=True))
                atomic_write(self._folder / name, text.encode(errors="replace"))


def _is_like_ours(path: Path) -> bool:
    if path.suffix == ".htk":
        return holds_features(path) and stored_kind(path) is not None
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError):
        return False
    return array.ndim == 2 and array.dtype == np.float32
