"""Confidence intervals for error rates."""

import math
from statistics import NormalDist


def wilson_interval(errors: int, trials: int, level: float = 0.95) -> tuple[float, float]:
    """The Wilson score interval for a rate of `errors` in independent `trials`."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = (errors + z**2 / 2) / (trials + z**2)
    reach = z * math.sqrt(errors * (trials - errors) / trials + z**2 / 4) / (trials + z**2)
    return (centre - reach if errors else 0.0), (centre + reach if errors < trials else 1.0)
