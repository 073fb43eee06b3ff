"""Precomputed features in any format that can stand in for audio."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError

_HTK_SUFFIXES = frozenset({".htk", ".mfc", ".mfcc", ".plp", ".fbk", ".fbank", ".fea", ".lpc"})
FEATURE_SUFFIXES = _HTK_SUFFIXES | {".npy"}

# Squares are summed in float32.
_LARGEST_VALUE = 1e12


class Stored(NamedTuple):
    """Where in their file some features are.

    Attributes
    ----------
    offset : int, optional
        In bytes, if the file is a Kaldi archive.
    first, stop : int, optional
        The first frame and the one after the last.
    shift : float, optional
        Between frames, in seconds, if a list says so.
    """

    offset: int | None = None
    first: int | None = None
    stop: int | None = None
    shift: float | None = None


class Frames(NamedTuple):
    """Finite (time, features) float32 `values`, with their HTK `kind` and `shift` if known."""

    values: Floats
    kind: str | None = None
    shift: float | None = None


def holds_features(path: Path) -> bool:
    """Whether a file's name says so. HTK keeps waveforms in ``.htk`` files too."""
    name = str(path).lower()
    if name.endswith(".htk"):
        from latens.formats.htk.parameters import stored_kind

        return stored_kind(Path(path)) != "WAVEFORM"
    return name[name.rfind(".") :] in FEATURE_SUFFIXES


def read_frames(path: Path, stored: Stored) -> Frames:
    """Read a NumPy file, an HTK parameter file or an entry of a Kaldi archive."""
    from latens.formats.htk.parameters import read_parameters
    from latens.formats.kaldi_archives import read_matrix

    rows = slice(stored.first, stored.stop)
    if stored.offset is None and path.suffix.lower() != ".npy":
        frames = Frames(*read_parameters(path, rows))
    else:
        values = _read_numpy(path) if stored.offset is None else read_matrix(path, stored.offset)
        # Kaldi lets a range end three frames late, because segments' times are rounded.
        if (rows.start or 0) >= len(values) or (rows.stop or 0) > len(values) + 3:
            raise FileError(path, f"has only {len(values)} frames there. Correct the segment.")
        with np.errstate(all="ignore"):
            frames = Frames(np.array(values[rows], np.float32, order="C"), None, stored.shift)
    if complaint := why_unusable(frames.values):
        raise FileError(path, complaint)
    return frames


def why_unusable(values: Floats) -> str | None:
    """The complaint about frames that cannot be scored, if there is one."""
    if np.abs(values).max(initial=0) < _LARGEST_VALUE:
        return None
    return f"has values that are NaN, infinite or beyond {_LARGEST_VALUE:g}. Make it again."


def _read_numpy(path: Path) -> Floats:
    from tokenize import TokenError

    from latens.formats.matrices import DamageError, check_shape, opened

    with opened(path):
        try:
            with np.errstate(all="ignore"):
                array = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, SyntaxError, TokenError, OverflowError, TypeError):
            raise DamageError("is not a whole NumPy array of numbers. Save it again.") from None
        # An embedding model gives a batch of one.
        if array.dtype.kind not in "fiu" or array.ndim < 2 or math.prod(array.shape[:-2]) != 1:
            raise DamageError(
                f"holds {array.dtype.name} of shape {array.shape}. Save (time, features) numbers."
            )
        check_shape(*array.shape[-2:])
        return array.reshape(array.shape[-2:])
