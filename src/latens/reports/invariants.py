"""The page for chaos invariants: a table, and each series' attractor and fitted curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from latens.core.arrays import Floats
from latens.models.chaos.results import Invariant
from latens.reports.drawing import BLUE, INK, ORANGE, SHADE, curve, svg
from latens.series.survey import Invariants, Survey

_MOST_DRAWN = 12
_PANEL = {"share": 0.5, "height": 2.9}


def invariants_page(survey: Survey) -> dict[str, Any]:
    """What its template shows."""
    return {"survey": survey, "drawn": [(row, _panels(row)) for row in survey.rows[:_MOST_DRAWN]]}


def _panels(row: Invariants) -> list[tuple[str, Invariant | None, str]]:
    time = "samples" if row.clock.unit == "sample" else f"time ({row.clock.plain_unit}s)"
    is_stretching = row.lyapunov.method == "jacobian"
    growth = "ln growth of a displacement" if is_stretching else "mean ln distance of neighbours"
    curves = (
        ("Lyapunov exponent", row.lyapunov, time, growth),
        ("Correlation dimension", row.correlation_dimension, "", "ln C"),
        ("Correlation entropy", row.correlation_entropy, f"span of the embedding, {time}", "-ln C"),
    )
    return [
        ("Attractor", None, svg(_draw_attractor, row.attractor, row.attractor_lag, **_PANEL)),
        *((name, one, svg(_draw_fit, one, x, y, **_PANEL)) for name, one, x, y in curves),
    ]


def _draw_attractor(axes: Axes, points: Floats, lag: int) -> None:
    if lag > 2:
        axes.plot(*points.T, color=BLUE, linewidth=0.3)
    else:  # A map jumps. Strokes of no length take a third of the bytes of markers.
        dots = [np.outer(own, [1, 1, np.nan]).ravel() for own in points.T]
        axes.plot(*dots, color=BLUE, linewidth=1.2)
    axes.set(xlabel="x(t), in standard deviations", ylabel=f"x(t + {lag})")


def _draw_fit(axes: Axes, one: Invariant, x_label: str, y_label: str) -> None:
    """Without an `x_label`, the axis is of radii."""
    x, y, fitted = one.curve.x, one.curve.y, one.curve.is_fitted
    axes.set(xlabel=x_label or "radius, in standard deviations", ylabel=y_label)
    if len(x) < 100:
        axes.plot(x, y, "o", color=INK, markersize=2.5)
    else:
        curve(axes, x, y, INK)
    if not x_label and len(x):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.locator_params("x", numticks=5)
        axes.minorticks_off()
    if fitted.any() and np.isfinite(one.slope):
        along = x[fitted] if x_label else np.log(x[fitted])
        line = y[fitted].mean() + one.slope * (along[[0, -1]] - along.mean())
        axes.plot(x[fitted][[0, -1]], line, "-" if one.has_scaling_region else ":", color=ORANGE)
        if not fitted.all():
            axes.axvspan(*one.curve.fit_range, color=SHADE, zorder=0)
