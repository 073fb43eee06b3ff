"""How long jobs say where they are, without printing."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""Called with the name of a stage, the steps done, and the steps in all."""


def no_progress(stage: str, done: int, total: int) -> None:
    """Ignore a progress report."""
