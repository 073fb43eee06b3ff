"""The page for a speaker evaluation: the DET curve, the scores, and the worst trials."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from latens.reports.drawing import BLUE, INK, ORANGE, svg
from latens.speech.speakers.evaluation import SpeakerEvaluation

_TICKS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6])
_LIMITS = 0.0005, 0.7
_MOST_POINTS, _WORST = 800, 10


def speakers_page(found: SpeakerEvaluation) -> dict[str, Any]:
    """What its template shows."""
    trials, order = found.trials, np.argsort(found.trials.scores, kind="stable")
    order = order[np.isfinite(trials.scores[order])]

    def rows(places: Any) -> list[tuple[str, str, str, float]]:
        return [
            (
                found.names[found.recordings[place]],
                found.speakers[trials.speaking[place]],
                found.speakers[trials.claimed[place]],
                trials.scores[place],
            )
            for place in places[:_WORST]
        ]

    return {
        "found": found,
        "det": svg(_draw_det, found, share=0.5, height=4.4),
        "scores": svg(_draw_scores, found, share=0.5, height=4.4),
        "key": [("true speakers", BLUE), ("impostors", ORANGE)],
        "worst": {
            "True speakers with the lowest scores": rows(order[trials.is_target[order]]),
            "Impostors with the highest scores": rows(order[~trials.is_target[order]][::-1]),
        },
    }


def _draw_det(axes: Axes, found: SpeakerEvaluation) -> None:
    _, misses, false_alarms = found.rates
    points = ndtri(np.clip([false_alarms, misses], _LIMITS[0] / 2, 0.9))
    # Points are kept by distance along the curve, since few of them lie in its tails.
    lengths = np.abs(np.diff(points, prepend=points[:, :1])).sum(axis=0).cumsum()
    kept = np.unique(np.round(lengths / (lengths[-1] or 1) * _MOST_POINTS), return_index=True)[1]
    ends, labels = ndtri(_LIMITS), [f"{100 * tick:g}" for tick in _TICKS]
    axes.plot(ends, ends, ":", color=INK, linewidth=0.7)
    axes.plot(*points[:, kept], color=BLUE)
    if found.threshold is not None:
        place = np.searchsorted(found.rates.thresholds, found.threshold)
        axes.plot(*points[:, place].clip(*ends), "o", color=ORANGE, clip_on=False)
    axes.set_xticks(ndtri(_TICKS), labels)
    axes.set_yticks(ndtri(_TICKS), labels)
    axes.set(xlim=ends, ylim=ends, xlabel="impostors accepted, %", ylabel="true speakers missed, %")


def _draw_scores(axes: Axes, found: SpeakerEvaluation) -> None:
    scores, is_target = found.trials.scores, found.trials.is_target
    edges = np.histogram_bin_edges(scores[np.isfinite(scores)], 50)
    for kind, colour in ((is_target, BLUE), (~is_target, ORANGE)):
        axes.stairs(100 * np.histogram(scores[kind], edges)[0] / kind.sum(), edges, color=colour)
    if found.threshold is not None:
        axes.axvline(found.threshold, color=INK, linestyle=":")
    name = "score" if found.threshold is None else "log-likelihood ratio"
    axes.set(xlabel=name, ylabel="trials, %")
