"""The page for a study: its table, and a curve for each thing that was varied."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from latens.reports.drawing import COLOURS, svg
from latens.studies.findings import Row, Study, chance
from latens.studies.settings import Value, described, shown

_AXIS_LABELS = {
    "size": "training recordings",
    "adaptation": "recordings adapted on",
    "snr": "signal-to-noise ratio of the tests, dB",
    "mixtures": "Gaussians in each state",
}
# Training error does not depend on these.
_OF_TESTS = "snr", "adaptation", "adapt"


def study_page(study: Study) -> dict[str, Any]:
    """What its template shows."""
    varied = [name for name, values in study.axes.items() if len(values) > 1]
    return {
        "study": study,
        "rows": study.to_list(),
        "shown": shown,
        "chance": chance,
        "curves": [_curves(study, name, [one for one in varied if one != name]) for name in varied],
    }


def _curves(study: Study, name: str, others: list[str]) -> dict[str, Any]:
    """Along one name, a line for each value of the next. The rest stay as recommended."""
    fixed = {other: study.recommended.get(other, study.axes[other][0]) for other in others[1:]}
    choices = [{others[0]: value} for value in study.axes[others[0]]] if others else [{}]
    values = study.axes[name]
    if name != "features":  # Numbers in order, with "all", "auto" or "clean" after them.
        values = sorted(values, key=lambda value: (isinstance(value, str), value))
    lines = [
        [
            next(
                row
                for row in study.rows
                if (fixed | own | {name: value}).items() <= row.settings.items()
            )
            for value in values
        ]
        for own in choices[: len(COLOURS)]
    ]
    return {
        "name": name,
        "svg": svg(_draw, name, values, lines, height=2.9),
        "key": [(described(own), c) for own, c in zip(choices, COLOURS, strict=False) if own],
        "remark": f"with {described(fixed)}" if fixed else "",
        "has_training": name not in _OF_TESTS,
        "left_out": max(len(choices) - len(COLOURS), 0),
    }


def _draw(axes: Axes, name: str, values: list[Value], lines: list[list[Row]]) -> None:
    places = np.arange(len(values))
    for turn, (rows, colour) in enumerate(zip(lines, COLOURS, strict=False)):
        x = places + 0.012 * len(values) / 2 * (turn - (len(lines) - 1) / 2)
        axes.vlines(x, *np.array([row.interval for row in rows]).T, color=colour, alpha=0.5)
        axes.plot(x, [row.wer for row in rows], "o-", color=colour, markersize=4)
        if name not in _OF_TESTS:
            axes.plot(x, [row.train_wer for row in rows], "--", color=colour, linewidth=1)
    step = -(-len(values) // 16)
    axes.set_xticks(places[::step], list(map(shown, values[::step])))
    axes.set_xlabel(_AXIS_LABELS.get(name, name))
    axes.set_ylim(bottom=-0.03 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
