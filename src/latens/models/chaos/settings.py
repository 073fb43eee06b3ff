"""What a user may set in measuring an attractor. Whatever is None is chosen from the data."""

from dataclasses import dataclass
from typing import Any

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.core.settings import check_choice, check_count, read_array
from latens.models.chaos.embedding import KINDS, Embedding, choose_delay, choose_theiler

METHODS = ("jacobian", "divergence")
MOST_DIMENSIONS = 50
MOST_NEIGHBOURS = 1000


@dataclass(frozen=True)
class Settings:
    """See `latens.lyapunov_exponent` and `latens.correlation_dimension` for the fields."""

    delay: int | None = None
    dimension: int | None = None
    theiler: int | None = None
    embedding: str = "delay"
    method: str | None = None
    neighbours: int | None = None
    fit_range: tuple[float, float] | None = None
    radii: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        limits = {"dimension": MOST_DIMENSIONS, "neighbours": MOST_NEIGHBOURS}
        for name in ("delay", "dimension", "theiler", "neighbours"):
            if (count := getattr(self, name)) is not None:
                check_count(name, count, int(name != "theiler"), limits.get(name, 10**9))
        check_choice("embedding", self.embedding, KINDS)
        check_choice("method", "jacobian" if self.method is None else self.method, METHODS)
        if self.method == "jacobian" and self.fit_range is not None:
            raise InputError("Only the method 'divergence' has a range to fit. Leave one out.")
        if self.follows_pairs and self.neighbours is not None:
            raise InputError("Only the method 'jacobian' takes neighbours. Leave them out.")
        object.__setattr__(self, "fit_range", _read_range("fit_range", self.fit_range, 0, 1e300))
        object.__setattr__(self, "radii", _read_range("radii", self.radii, 1e-9, 100))

    @property
    def follows_pairs(self) -> bool:
        """Whether the exponent comes from the divergence of neighbours."""
        return self.method == "divergence" or self.fit_range is not None

    def embedding_of(self, series: Floats) -> Embedding:
        """The delay embedding of a standardised series, in one dimension if none was set."""
        delay = self.delay or choose_delay(series)
        theiler = choose_theiler(delay, len(series)) if self.theiler is None else self.theiler
        return Embedding(int(delay), int(self.dimension or 1), int(theiler))


def _read_range(name: str, ends: Any, least: float, most: float) -> tuple[float, float] | None:
    if ends is None:
        return None
    values = read_array(name, ends)
    if values.shape != (2,) or not least <= values[0] < values[1] <= most:
        raise InputError(
            f"{name} is {ends!r}. Give a lower and a higher number, neither under {least:g}"
            + (f" nor over {most:g}." if most < 1e300 else ".")
        )
    return float(values[0]), float(values[1])
