"""Error rates of a verifier on recordings whose speakers are known."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from latens.core.arrays import Bools, Ints
from latens.core.errors import FileError, InputError
from latens.core.progress import Progress
from latens.formats.corpus import Utterance
from latens.formats.trials import read_trials
from latens.metrics.detection import ErrorRates, Trials, log_ratio_cost
from latens.metrics.intervals import bootstrap_interval
from latens.speech.labels import Corpus, some_of
from latens.speech.recordings import require_all
from latens.speech.speakers.corpora import read_speakers
from latens.speech.speakers.results import Scores

if TYPE_CHECKING:
    from latens.speech.speakers.verifier import Verifier

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SpeakerEvaluation:
    """How a verifier did. Rates are fractions, and intervals are of 95%, by resampling speakers.

    A recording about which nothing can be decided is rejected in all its trials.

    Attributes
    ----------
    trials : Trials
    speakers : tuple of str
        The enrolled ones and then the others, as `trials` numbers them.
    recordings : (trials,)
        The place of each trial's recording among the `names`.
    identified : (speakers, 2)
        For each enrolled speaker, the recordings that were taken for another's, and all of them.
    undecided : dict of str to str
        Why nothing could be decided about some recordings.
    false_alarm, threshold : float or None
        The rate that was asked for, and its threshold, if the model has one.
    """

    trials: Trials
    speakers: tuple[str, ...]
    names: tuple[str, ...]
    recordings: Ints
    identified: Ints
    undecided: dict[str, str]
    false_alarm: float
    threshold: float | None

    @cached_property
    def rates(self) -> ErrorRates:
        """The DET curve."""
        return self.trials.rates()

    @property
    def eer(self) -> float:
        """The equal error rate."""
        return self.rates.eer

    @property
    def min_dcf(self) -> float:
        """The least cost, where 1% of trials are true and a miss costs ten false alarms."""
        return self.rates.min_dcf

    @cached_property
    def intervals(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """Those of `eer` and `min_dcf`."""
        return self.trials.intervals()

    @property
    def identification_accuracy(self) -> float:
        """Among the recordings of enrolled speakers."""
        wrong, count = self.identified.sum(axis=0).tolist()
        return 1 - wrong / count

    @property
    def summary(self) -> dict[str, str]:
        """The figures in words."""
        said = self.to_dict()

        def spanned(name: str, interval: str, form: str) -> str:
            return "{0:{3}} ({1:{3}} to {2:{3}})".format(said[name], *said[interval], form)

        lines = {
            "Equal error rate": spanned("eer", "eer_interval", ".2%"),
            "Least cost (minDCF)": spanned("min_dcf", "min_dcf_interval", ".3f"),
            "Identified": spanned("identification_accuracy", "identification_interval", ".1%"),
            "Trials": f"{said['target_trials']:,} true, {said['impostor_trials']:,} of impostors",
        }
        if at := said["at_threshold"]:
            lines[f"At the threshold for {100 * self.false_alarm:g}%"] = (
                f"{at['false_alarm_rate']:.2%} of impostors accepted, "
                f"{at['miss_rate']:.1%} of true speakers missed"
            )
            lines["Cost of the ratios (Cllr)"] = f"{at['cllr']:.3f} bits"
        if self.undecided:
            lines["Could not be decided"] = f"{len(self.undecided):,}, counted as rejected"
        return lines

    def to_dict(self) -> dict[str, Any]:
        """For JSON."""
        scores, is_target = self.trials.scores, self.trials.is_target
        least, most = bootstrap_interval(self.identified[self.identified[:, 1] > 0].tolist())
        decided = np.isfinite(scores)
        at_threshold = self.threshold is not None and {
            "threshold": self.threshold,
            "stated_false_alarm_rate": self.false_alarm,
            "false_alarm_rate": float((scores[~is_target] >= self.threshold).mean()),
            "miss_rate": float((scores[is_target] < self.threshold).mean()),
            "cllr": log_ratio_cost(np.where(decided, scores, 0), is_target),
        }
        return {
            "eer": self.eer,
            "eer_interval": self.intervals[0],
            "min_dcf": self.min_dcf,
            "min_dcf_interval": self.intervals[1],
            "identification_accuracy": self.identification_accuracy,
            "identification_interval": (1 - most, 1 - least),
            "target_trials": int(is_target.sum()),
            "impostor_trials": int((~is_target).sum()),
            "undecided": self.undecided,
            "at_threshold": at_threshold or None,
        }


def evaluate(
    verifier: "Verifier",
    corpus: Corpus,
    trials: str | PathLike[str] | None,
    false_alarm: float,
    n_jobs: int | None,
    progress: Progress,
) -> SpeakerEvaluation:
    """See `Verifier.evaluate`."""
    utterances, n_enrolled = read_speakers(corpus), len(verifier.speakers)
    threshold = None if verifier.calibration is None else verifier.threshold(false_alarm)
    if trials is None:
        recordings, claimed = np.indices((len(utterances), n_enrolled)).reshape(2, -1)
    else:
        listed, claimed = _listed(verifier, utterances, Path(trials))
        used, recordings = np.unique(listed, return_inverse=True)
        utterances = [utterances[place] for place in used]
    speakers = list(dict.fromkeys([*verifier.speakers, *(str(one.speaker) for one in utterances)]))
    numbers = {name: number for number, name in enumerate(speakers)}
    speaking = np.array([numbers[str(one.speaker)] for one in utterances])
    is_target = claimed == speaking[recordings]
    _refuse_one_sided(is_target, speakers[n_enrolled:], verifier.speakers)

    found = require_all(verifier.score_each(utterances, n_jobs=n_jobs, progress=progress))
    _warn_of_enrolled(verifier, utterances, found)
    scores, known = np.array([one.values for one in found]), speaking < n_enrolled
    wrong = (scores.argmax(axis=1) != speaking) | np.isinf(scores[:, 0])
    identified = [
        np.bincount(speaking[own], minlength=n_enrolled) for own in (wrong & known, known)
    ]
    return SpeakerEvaluation(
        Trials(scores[recordings, claimed], is_target, claimed, speaking[recordings]),
        tuple(speakers),
        tuple(one.name for one in utterances),
        recordings,
        np.column_stack(identified),
        {said.name: one.reason for said, one in zip(utterances, found, strict=True) if one.reason},
        false_alarm,
        threshold,
    )


def _listed(verifier: "Verifier", utterances: Sequence[Utterance], path: Path) -> Ints:
    """The (2, trials) places of the recordings and the claimed speakers."""
    names: dict[str | Path, list[int]] = {}
    for place, one in enumerate(utterances):
        spellings: set[str | Path] = {one.name, one.path.name, one.path.stem, one.path.resolve()}
        for name in spellings:
            names.setdefault(name, []).append(place)
    pairs, known = dict[tuple[int, int], None](), dict[str, list[int]]()
    for line, speaker, name, is_target in read_trials(path):
        if name not in known:
            known[name] = names.get(name) or names.get((path.parent / name).resolve(), [])
        if len(places := known[name]) != 1:
            count = "several recordings" if places else "no recording"
            raise FileError(
                path, f"line {line}: {name!r} names {count} of the corpus. Give its path"
            )
        try:
            pairs[places[0], verifier.place_of(speaker)] = None
        except InputError as error:
            raise FileError(path, f"line {line}: {error}") from None
        if is_target not in (None, (truth := utterances[places[0]].speaker) == speaker):
            raise FileError(
                path, f"line {line} disagrees with the corpus, where {truth!r} speaks. Mend one"
            )
    return np.array(list(pairs)).T


def _refuse_one_sided(is_target: Bools, strangers: list[str], enrolled: list[str]) -> None:
    if not is_target.any():
        raise InputError(
            f"No trial is of a true speaker: enrolled are {some_of(enrolled)}, and others in the "
            f"corpus {some_of(strangers) or 'none'}. Give recordings of those enrolled, so named."
        )
    if is_target.all():
        raise InputError("No trial is of an impostor. Add recordings of other speakers.")


def _warn_of_enrolled(
    verifier: "Verifier", utterances: Sequence[Utterance], found: Sequence[Scores]
) -> None:
    marks = {name: set(one.marks) for name, one in verifier.enrolled.items()}
    pairs = zip(utterances, found, strict=True)
    if count := sum(bool(marks.get(str(u.speaker), set()) & set(one.marks)) for u, one in pairs):
        logger.warning("%d of these recordings were enrolled, so the rates are too good.", count)
