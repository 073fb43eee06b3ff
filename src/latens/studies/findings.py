"""The results of a study: each setting's errors, their comparisons, and what they recommend."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from latens.core.arrays import Ints
from latens.metrics.intervals import bootstrap_interval, wilson_interval
from latens.metrics.paired import Difference, paired_difference, sign_flip_test
from latens.studies.settings import Setting, Value, amount, described

_LEVEL = 0.05
_AMOUNTS = {"size": "training recordings", "adaptation": "recordings to adapt on"}
# A trend is judged against at most this share of the data, and a gain of this share would matter.
_SMALLER, _WORTH_HAVING = 0.6, 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Row:
    """One setting, over all the folds.

    Attributes
    ----------
    settings : dict
    recordings, parameters : int
        Of a fold's training set and of its model, on average.
    tallies, train_tallies : (recordings, 2)
        Errors and words: in each held-out recording, and in a sample of those trained on.
    """

    settings: Setting
    recordings: int
    parameters: int
    tallies: Ints
    train_tallies: Ints

    @property
    def wer(self) -> float:
        """The error rate on held-out recordings."""
        return _rate(self.tallies)

    @property
    def train_wer(self) -> float:
        """That on recordings that were trained on, with no noise and no adaptation."""
        return _rate(self.train_tallies)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `wer`."""
        return _interval(self.tallies)

    @cached_property
    def train_interval(self) -> tuple[float, float]:
        """The same for `train_wer`."""
        return _interval(self.train_tallies)

    def __repr__(self) -> str:
        return f"<{described(self.settings)}: {self.wer:.2%}>"


class _Candidate(NamedTuple):
    """A setting without its noise, and its (recordings,) errors added over all levels of that."""

    settings: Setting
    recordings: int
    parameters: int
    errors: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `study` found.

    Attributes
    ----------
    rows : tuple of Row
    axes : dict
        The values of each name that was varied.
    method : str
    folds, speakers : (recordings,)
        Numbers, for the recordings that were scored. The speakers are None if not all are named.
    """

    rows: tuple[Row, ...]
    axes: dict[str, list[Value]]
    method: str
    folds: Ints
    speakers: Ints | None

    def compare(self, row: Row, other: Row) -> Difference:
        """The paired difference of the first one's error rate from the other's."""
        return paired_difference(row.tallies[:, 0], other.tallies[:, 0], row.tallies[:, 1])

    def p_value_by_speaker(self, row: Row, other: Row) -> float | None:
        """The same test with each speaker as one case, which is what speaks for other voices."""
        if self.speakers is None:
            return None
        differences = np.bincount(self.speakers, row.tallies[:, 0] - other.tallies[:, 0])
        return sign_flip_test(differences.astype(np.int64))

    def best_beside(self, row: Row) -> Row:
        """The row with the fewest errors in the same noise."""
        rivals = (one for one in self.rows if one.settings.get("snr") == row.settings.get("snr"))
        return min(rivals, key=lambda one: (one.wer, one.parameters))

    @cached_property
    def recommended(self) -> Setting:
        """With all the data, the smallest model within a standard error of the fewest errors."""
        return self._choose(np.ones(len(self.folds), bool)).settings

    @property
    def recommended_wer(self) -> float:
        """That setting's error rate, over all the levels of noise."""
        return float(np.mean([row.wer for row in self.rows if self.is_recommended(row)]))

    @cached_property
    def wer_of_choosing(self) -> float:
        """The error rate if each fold gets the setting that the other folds recommend."""
        errors = sum(
            self._choose(self.folds != fold).errors[self.folds == fold].sum()
            for fold in np.unique(self.folds)
        )
        return float(errors / max(self._words.sum(), 1))

    @property
    def advice(self) -> list[str]:
        """The recommendation, and whether more data would help, as sentences."""
        lines = []
        if len(self._fullest) > 1:
            lines.append(
                f"Recommended: {described(self.recommended)}. It is the smallest model within a "
                "standard error of the best. Chosen for each fold on the other folds, that rule "
                f"gives {self.wer_of_choosing:.2%}{self._over_noises}."
            )
        return lines + [trend for name in _AMOUNTS if (trend := self._trend(name))]

    def is_recommended(self, row: Row) -> bool:
        """Whether a row has the recommended setting, in whatever noise."""
        return self.recommended.items() <= row.settings.items()

    def to_list(self) -> list[dict[str, Any]]:
        """The rows, as JSON can hold them."""
        return list(map(self._as_dict, self.rows))

    def __repr__(self) -> str:
        return f"<Study of {len(self.rows)} settings. Recommended: {described(self.recommended)}>"

    def _as_dict(self, row: Row) -> dict[str, Any]:
        best, (errors, words) = self.best_beside(row), row.tallies.sum(axis=0).tolist()
        figures = "recordings", "parameters", "train_wer", "train_interval", "wer", "interval"
        return {
            "settings": row.settings,
            **{name: getattr(row, name) for name in figures},
            "errors": errors,
            "words": words,
            "by_fold": [_rate(row.tallies[self.folds == fold]) for fold in np.unique(self.folds)],
            "against_best": self.compare(row, best)._asdict()
            | {"settings": best.settings, "p_value_by_speaker": self.p_value_by_speaker(row, best)},
            "recommended": self.is_recommended(row),
        }

    @property
    def _over_noises(self) -> str:
        return " over all the levels of noise" * (len(self.axes.get("snr", ())) > 1)

    @property
    def _words(self) -> Ints:
        return self.rows[0].tallies[:, 1] * len(self.axes.get("snr", [None]))

    @cached_property
    def _candidates(self) -> list[_Candidate]:
        groups: dict[tuple[tuple[str, Value], ...], list[Row]] = {}
        for row in self.rows:
            key = tuple(item for item in row.settings.items() if item[0] != "snr")
            groups.setdefault(key, []).append(row)
        return [
            _Candidate(
                dict(key),
                own[0].recordings,
                own[0].parameters,
                np.sum([r.tallies[:, 0] for r in own], axis=0),
            )
            for key, own in groups.items()
        ]

    @cached_property
    def _fullest(self) -> list[_Candidate]:
        most = {"size": max(self.axes["size"], key=amount)} if "size" in self.axes else {}
        return [one for one in self._candidates if most.items() <= one.settings.items()]

    def _choose(self, seen: Any) -> _Candidate:
        """By the (recordings,) that may be `seen`."""
        best = min(self._fullest, key=lambda one: one.errors[seen].sum())

        def is_near(one: _Candidate) -> bool:
            excess = (one.errors - best.errors)[seen]
            return bool(excess.sum() <= excess.std() * np.sqrt(len(excess)))

        near = filter(is_near, self._fullest)
        return min(near, key=lambda one: (one.parameters, one.errors[seen].sum()))

    def _trend(self, name: str) -> str | None:
        """What the last large step up in an amount did for the recommended model."""
        line = {
            one.recordings if name == "size" else amount(step): one
            for step in self.axes.get(name, ())
            for one in self._candidates
            if one.settings == self.recommended | {name: step}
        }
        if not (smaller := [count for count in line if count < _SMALLER * max(line)]):
            return None
        before, after = line[max(smaller)], line[max(line)]
        change = paired_difference(after.errors, before.errors, self._words)
        rates = [one.errors.sum() / max(self._words.sum(), 1) for one in (before, after)]
        if change.p_value < _LEVEL:
            verdict = "more should help" if change.difference < 0 else "more did harm"
        elif change.interval[0] < -_WORTH_HAVING * rates[0]:
            verdict = "there are too few errors to tell whether more would help"
        else:
            verdict = "no clear gain, so more of the same may not help"
        steps, what = (before.settings[name], after.settings[name]), _AMOUNTS[name]
        return (
            f"From {steps[0]} to {steps[1]} {what}, the error rate{self._over_noises} went from "
            f"{rates[0]:.2%} to {rates[1]:.2%} (p {chance(change.p_value, '= ')}): {verdict}."
        )


def chance(p_value: float | None, before: str = "") -> str:
    """A p-value for people."""
    if p_value is None:
        return ""
    return "< 0.001" if p_value < 0.001 else f"{before}{p_value:.2g}"


def _rate(tallies: Ints) -> float:
    errors, words = tallies.sum(axis=0).tolist()
    return float(errors / max(words, 1))


def _interval(tallies: Ints) -> tuple[float, float]:
    if (tallies[:, 1] == 1).all() and tallies[:, 0].max() <= 1:
        return wilson_interval(*tallies.sum(axis=0).tolist())
    return bootstrap_interval(tallies.tolist())
