"""What a measurement of an attractor returns."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from latens.core.arrays import Floats
from latens.models.chaos.embedding import Embedding


@dataclass(frozen=True, eq=False)
class Curve:
    """Evidence whose slope, over a range, is an invariant.

    Attributes
    ----------
    x, y : (points,)
        A time and a natural logarithm. For the correlation dimension, a radius in standard
        deviations and the logarithm of its correlation sum.
    fit_range : (float, float)
        The least and greatest `x` that were fitted. NaN if nothing could be.
    """

    x: Floats
    y: Floats
    fit_range: tuple[float, float]

    @property
    def is_fitted(self) -> Any:
        """Which points lie in the range, of shape (points,)."""
        return (self.x >= self.fit_range[0]) & (self.x <= self.fit_range[1])


@dataclass(frozen=True, eq=False)
class Invariant:
    """A measured invariant, with the evidence for it.

    Attributes
    ----------
    slope : float
        What the fit gave. Without a scaling region it is no invariant, but it still tells series
        apart that were measured under the same settings.
    uncertainty : float
        About one standard error, with the disagreement between neighbouring settings.
    units : str
    problem : str or None
        Why there is no scaling region.
    embedding : Embedding
    curve : Curve
    is_range_given : bool
    """

    slope: float
    uncertainty: float
    units: str
    problem: str | None
    embedding: Embedding
    curve: Curve
    is_range_given: bool

    @property
    def value(self) -> float:
        """The slope, or NaN if there is no scaling region and the range to fit was not given."""
        return self.slope if self.has_scaling_region or self.is_range_given else math.nan

    @property
    def has_scaling_region(self) -> bool:
        """Whether the curve behaves as that of a low-dimensional deterministic system does."""
        return self.problem is None

    @property
    def brief(self) -> str:
        """For a table: the value, or in brackets the slope if there is no scaling region."""
        if self.has_scaling_region:
            return _with_uncertainty(self.value, self.uncertainty)
        return "none" if math.isnan(self.slope) else f"({self.slope:.3g})"

    @property
    def settings(self) -> str:
        """The embedding and the fitted range, in words."""
        low, high = self.curve.fit_range
        what = "times" if self.units else "radii"
        return f"{self.embedding}" + f", {what} {low:.3g} to {high:.3g}" * math.isfinite(low)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curve, for JSON: None stands for NaN."""
        numbers = {"value": self.value, "uncertainty": self.uncertainty, "slope": self.slope}
        return {
            **{name: _plain(number) for name, number in numbers.items()},
            "units": self.units,
            "has_scaling_region": self.has_scaling_region,
            "problem": self.problem,
            "embedding": asdict(self.embedding),
            "fit_range": list(map(_plain, self.curve.fit_range)),
        }

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if math.isnan(self.value):
            return f"no scaling region: {self.problem}"
        doubt = f"; no scaling region: {self.problem}" if self.problem else ""
        return f"{_with_uncertainty(self.value, self.uncertainty)} {self.units}".strip() + doubt

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self} ({self.settings})>"


@dataclass(frozen=True, eq=False, repr=False)
class Exponent(Invariant):
    """A Lyapunov exponent.

    Attributes
    ----------
    resolution : float
        The least exponent that can be told from 0.
    method : {"jacobian", "divergence"}
    neighbours : int
        How many were used for each point.
    """

    resolution: float
    method: str
    neighbours: int

    @property
    def chaotic(self) -> bool:
        """Whether there is a scaling region, and the exponent is clearly above 0."""
        return self.has_scaling_region and self.slope > max(3 * self.uncertainty, self.resolution)

    @property
    def settings(self) -> str:
        """The embedding and the method, in words."""
        if self.method == "jacobian":
            return f"{self.embedding}, Jacobians of {self.neighbours} neighbours"
        return super().settings

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curve, for JSON: None stands for NaN."""
        more = {"chaotic": self.chaotic, "method": self.method, "neighbours": self.neighbours}
        return super().to_dict() | more


@dataclass(frozen=True)
class Spectrum:
    """An exponent for each dimension of the embedding, largest first."""

    exponents: tuple[Exponent, ...]

    @property
    def values(self) -> Floats:
        """Of shape (dimension,)."""
        return np.array([exponent.value for exponent in self.exponents])

    @property
    def uncertainties(self) -> Floats:
        """Of shape (dimension,)."""
        return np.array([exponent.uncertainty for exponent in self.exponents])


@dataclass(frozen=True)
class Clock:
    """The time from one sample to the next, and the name of its unit."""

    step: float = 1.0
    unit: str = "sample"

    @property
    def plain_unit(self) -> str:
        """The unit without the name of a user's column."""
        return "unit" if "unit" in self.unit else self.unit

    @property
    def rate_units(self) -> str:
        """Those of an exponent or an entropy."""
        return f"nats per {self.unit}"


def _with_uncertainty(value: float, uncertainty: float) -> str:
    """Both, to two figures of the uncertainty and at most four of the value."""
    scale = max(np.nan_to_num(uncertainty), abs(value) / 100)
    if not 1e-4 < scale < 1e6:
        return f"{value:.3g} ± {uncertainty:.2g}"
    decimals = max(1 - math.floor(math.log10(scale)), 0)
    return f"{value:.{decimals}f} ± {uncertainty:.{decimals}f}"


def _plain(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
