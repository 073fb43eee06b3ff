"""What every decoder offers, and how it complains."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float32]


class Stream(NamedTuple):
    """An open recording. A frame is one sample of every channel."""

    sample_rate: int
    n_channels: int
    n_frames: float  # as the file states it, or infinity
    blocks: Callable[[int, int], Iterable[Samples]]  # (frames, channels), from first to last frame
    slack: float = 0  # by how many frames an undamaged file may differ from n_frames


class UnreadableError(Exception):
    """A cause and a remedy, to which `read_audio` adds the path."""


def damaged(detail: str) -> UnreadableError:
    """The complaint about a file that has lost part of its content."""
    return UnreadableError(f"is truncated or damaged: {detail}. Copy or export it again.")
