"""Enrolled speakers, and the decisions that they allow."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError
from latens.core.executor import Executor, map_with_progress, open_executor
from latens.core.progress import Progress, no_progress
from latens.core.settings import check_number, make_rng
from latens.features.degradation import Degrader
from latens.features.settings import check_sample_rate
from latens.features.waveforms import as_waveform, resample
from latens.formats.audio import Audio
from latens.formats.corpus import Utterance
from latens.formats.corpus.utterance import clean_label
from latens.formats.model_file import ModelRecord, write_model
from latens.models.voices.prints import Evidence, Gallery
from latens.speech.labels import Corpus, some_of
from latens.speech.recordings import Batch, map_recordings
from latens.speech.speakers.calibration import (
    FEWEST_SPEAKERS,
    MOST_SOUNDS_TRIED,
    Calibration,
    calibration_of,
    for_trial,
    rehearse,
    rehearse_in_folds,
)
from latens.speech.speakers.corpora import common_rate, read_speakers, read_voices
from latens.speech.speakers.evaluation import SpeakerEvaluation, evaluate
from latens.speech.speakers.results import Decision, Enrolment, Scores
from latens.speech.speakers.sounds import VERSIONS, Sound, find_speech
from latens.speech.speakers.systems import System, Voice, families_in

logger = logging.getLogger(__name__)

FALSE_ALARM = 0.01
_MOST_BACKGROUND_SPEAKERS, _MOST_BACKGROUND_SOUNDS = 400, 2400
_SOUNDS_AT_ONCE = 64
_SHORT_ENROLMENT = 3.0  # seconds of speech

Recording = str | PathLike[str] | Utterance


@dataclass(frozen=True, eq=False, repr=False)
class Verifier:
    """Identifies and verifies speakers. Get one from `enrol` or `latens.load`.

    It does not detect replayed or synthetic voices.

    Attributes
    ----------
    systems : tuple of System
        One for each family.
    degrader : Degrader
    calibration : Calibration or None
        None if there were too few speakers for one.
    n_background : int
        The background speakers. 0 if the enrolled ones stood in for them.
    enrolled : dict of str to Enrolment
    """

    systems: tuple[System, ...]
    degrader: Degrader
    calibration: Calibration | None
    n_background: int
    enrolled: Mapping[str, Enrolment]

    @classmethod
    def enrol(
        cls,
        corpus: Corpus,
        background: Corpus | None = None,
        *,
        family: str = "gmm",
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: Progress = no_progress,
    ) -> Self:
        """Learn what voices are like, and enrol the speakers of a corpus.

        Parameters
        ----------
        corpus, background : path or list of Utterance
            As for `read_speakers`. The background is of other people. Without it, the enrolled
            speakers stand in, and scores are not normalised by a cohort.
        family : str
            "gmm", "mixar", "ldm" or "waveform"; several joined by "+"; or "fusion" for all.
        """
        families, rng = families_in(family), make_rng(random_state)
        corpora = [read_speakers(one) for one in (corpus, background) if one is not None]
        rate, has_cohort = common_rate(corpora), background is not None
        with open_executor(n_jobs) as executor:
            own, *rest = (
                read_voices(one, rate, executor, progress, keep_samples="waveform" in families)
                for one in corpora
            )
            if rest:
                _refuse_shared(own, rest[0])
            teachers = _some_voices(rest[0] if rest else own, rng)
            degrader = Degrader.of(rate, [one.powers for voice in teachers for one in voice], rng)
            copying = partial(_with_copies, degrader)
            voices = map_with_progress(copying, teachers, executor, progress, "Copying")

            def train(some: Sequence[Voice]) -> tuple[System, ...]:
                return tuple(
                    System.train(one, some, executor, rng, has_cohort=has_cohort)
                    for one in families
                )

            progress("Training", 0, 1)
            empty = cls(train(voices), degrader, None, len(teachers) * has_cohort, {})
            progress("Training", 1, 1)
            tried = for_trial(own) if has_cohort else []
            verifier, evidence = empty._with_voices(own, tried, executor, progress)
            if len(tried) >= FEWEST_SPEAKERS:
                rehearsals = [rehearse(verifier.systems, evidence)]
            else:
                few = [copying(own[name][:MOST_SOUNDS_TRIED]) for name in tried]
                rehearsals = rehearse_in_folds(train, voices, few if has_cohort else None, executor)
            return replace(verifier, calibration=calibration_of(rehearsals))

    @property
    def speakers(self) -> list[str]:
        """The names of those enrolled, in order."""
        return list(self.enrolled)

    @property
    def family(self) -> str:
        """As `enrol` takes it."""
        return "+".join(system.family for system in self.systems)

    @property
    def sample_rate(self) -> int:
        """In Hz. Other audio is resampled to it."""
        return self.degrader.rate

    def add(
        self, corpus: Corpus, *, n_jobs: int | None = None, progress: Progress = no_progress
    ) -> Self:
        """A verifier with more speakers. No score of the others changes."""
        utterances = read_speakers(corpus)
        if known := sorted({str(one.speaker) for one in utterances} & self.enrolled.keys()):
            raise InputError(
                f"Already enrolled: {some_of(known)}. To enrol them afresh, remove them first."
            )
        with open_executor(n_jobs) as executor:
            voices = read_voices(utterances, self.sample_rate, executor, progress, **self._keeping)
            return self._with_voices(voices, [], executor, progress)[0]

    def remove(self, speakers: str | Iterable[str]) -> Self:
        """A verifier without some speakers. No score of the others changes."""
        gone = {self.speakers[self.place_of(name)] for name in _as_list(speakers, str)}
        return replace(self, enrolled={n: one for n, one in self.enrolled.items() if n not in gone})

    def identify(
        self, audio: Any, sample_rate: int | None = None, *, false_alarm: float = FALSE_ALARM
    ) -> Decision:
        """The likeliest speaker of one recording.

        Parameters
        ----------
        audio : path, Utterance, Audio, or (samples,) array
        sample_rate : int
            In Hz. An array needs it, and a file has its own.
        false_alarm : float
            The chance that an unenrolled voice is `accepted` as any of the speakers.
        """
        return self.decide(self._scores_of(audio, sample_rate), None, false_alarm)

    def verify(
        self,
        audio: Any,
        speaker: str,
        sample_rate: int | None = None,
        *,
        false_alarm: float = FALSE_ALARM,
    ) -> Decision:
        """Whether a recording is of `speaker`. Impostors pass at about the rate `false_alarm`.

        Raises
        ------
        InputError
            If the speaker is not enrolled, or there were too few to set an honest threshold.
        """
        return self.decide(self._scores_of(audio, sample_rate), speaker, false_alarm)

    def score_each(
        self,
        recordings: Recording | Iterable[Recording],
        *,
        n_jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> list[Scores | FileError]:
        """Each recording's scores against every speaker, or why it cannot be read."""
        files = _as_list(recordings, str | PathLike | Utterance)
        utterances = [one if isinstance(one, Utterance) else Utterance(Path(one)) for one in files]

        def score(batch: Batch) -> list[Scores]:
            self._warn_of_rate(min(batch.original_rates))
            return self._score(list(batch.waveforms))

        def on_done(count: int) -> None:
            progress("Scoring", count, len(utterances))

        self._galleries  # noqa: B018 (once, before the threads start)
        with open_executor(n_jobs) as executor:
            return map_recordings(score, utterances, self.sample_rate, executor, on_done)

    def decide(self, scores: Scores, speaker: str | None, false_alarm: float) -> Decision:
        """Verify the `speaker` by some scores or, if that is None, identify one."""
        if speaker is not None:
            threshold: float | None = self.threshold(false_alarm)
            place = self.place_of(speaker)
        else:
            check_number("The false-alarm rate", false_alarm, 0, 0.5)
            each = false_alarm / len(self.enrolled)  # An impostor has a chance with every speaker.
            threshold = None if self.calibration is None else self.calibration.threshold(each)
            place = int(scores.values.argmax())
        if scores.reason:
            named = speaker and self.speakers[place]
            return Decision(named, False, None, threshold, scores.reason, 0.0)
        score = float(scores.values[place])
        accepted = threshold is not None and score >= threshold
        return Decision(self.speakers[place], accepted, score, threshold, None, scores.seconds)

    def threshold(self, false_alarm: float = FALSE_ALARM) -> float:
        """The log-likelihood ratio that this share of impostors is expected to reach."""
        if self.calibration is None:
            raise InputError(
                "The model has too few speakers to set an honest threshold, so it can only "
                f"identify. Enrol again with a --background of {FEWEST_SPEAKERS} or more other "
                "people, each with two or more recordings."
            )
        self.calibration.check_rate(false_alarm)
        return self.calibration.threshold(false_alarm)

    def place_of(self, speaker: str) -> int:
        """Where a speaker stands among `speakers`."""
        if (place := self._places.get(clean_label(str(speaker)) or "")) is None:
            raise InputError(f"{speaker!r} is not enrolled. Give one of {some_of(self.speakers)}.")
        return place

    def evaluate(
        self,
        corpus: Corpus,
        trials: str | PathLike[str] | None = None,
        *,
        false_alarm: float = FALSE_ALARM,
        n_jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> SpeakerEvaluation:
        """Try every recording against every speaker, or only the pairs in a file of `trials`."""
        return evaluate(self, corpus, trials, false_alarm, n_jobs, progress)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, atomically. `latens.load` reads it."""
        from latens.speech.speakers.storage import to_record

        write_model(path, to_record(self))

    @classmethod
    def from_record(cls, record: ModelRecord) -> "Verifier":
        """From the content of a model file."""
        from latens.speech.speakers.storage import from_record

        return from_record(record)

    def __repr__(self) -> str:
        return f"<Verifier of {len(self.enrolled)} speakers, family {self.family}>"

    @property
    def _keeping(self) -> dict[str, bool]:
        return {"keep_samples": "waveform" in self.family}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.enrolled)}

    @cached_property
    def _galleries(self) -> list[Gallery]:
        if not self.enrolled:
            raise InputError("No speaker is enrolled. Add one.")
        by_system = zip(*(one.prints for one in self.enrolled.values()), strict=True)
        return [
            one.gallery(np.array(own)) for one, own in zip(self.systems, by_system, strict=True)
        ]

    def _with_voices(
        self,
        voices: Mapping[str, Sequence[Sound]],
        tried: Sequence[str],
        executor: Executor,
        progress: Progress,
    ) -> tuple[Self, list[list[Evidence]]]:
        """With them enrolled, and the evidence in each system of those who are to be `tried`."""

        def enrol(name: str) -> tuple[Enrolment, list[Evidence]]:
            sounds, prints, kept = voices[name], [], []
            voice = _with_copies(self.degrader, sounds)
            for system in self.systems:
                evidence = system.evidence(voice)
                prints.append(system.channels.voiceprint(evidence, VERSIONS))
                if name in tried:
                    kept.append(evidence.of(np.arange(min(len(voice), MOST_SOUNDS_TRIED))))
            seconds = round(sum(sound.seconds for sound in sounds), 2)
            return Enrolment(tuple(prints), seconds, tuple(one.mark for one in sounds)), kept

        found = map_with_progress(enrol, list(voices), executor, progress, "Enrolling")
        added = {name: one for name, (one, _) in zip(voices, found, strict=True)}
        if short := [name for name, one in added.items() if one.seconds < _SHORT_ENROLMENT]:
            logger.warning(
                "Under %g s of speech, so they will often be missed: %s",
                _SHORT_ENROLMENT, some_of(short),
            )  # fmt: skip
        enrolled = dict(sorted({**self.enrolled, **added}.items()))
        return replace(self, enrolled=enrolled), [kept for _, kept in found if kept]

    def _scores_of(self, audio: Any, sample_rate: int | None) -> Scores:
        if isinstance(audio, str | PathLike | Utterance):
            (result,) = self.score_each(audio, n_jobs=1)
            if isinstance(result, FileError):
                raise result
            return result
        if isinstance(audio, Audio):
            audio, sample_rate = audio.samples, audio.sample_rate
        if sample_rate is None:
            raise InputError("A waveform does not say its rate. Give sample_rate, in Hz.")
        check_sample_rate(sample_rate)
        self._warn_of_rate(sample_rate)
        with open_executor(1):
            return self._score([resample(as_waveform(audio), sample_rate, self.sample_rate)])[0]

    def _warn_of_rate(self, rate: int) -> None:
        if rate < self.sample_rate:
            logger.warning(
                "Audio at %d Hz lacks the high frequencies of a model at %d Hz, so true speakers "
                "are missed more often. Enrol from audio like it.", rate, self.sample_rate,
            )  # fmt: skip

    def _score(self, waveforms: Sequence[Floats]) -> list[Scores]:
        heard = find_speech(waveforms, self.sample_rate, **self._keeping)
        sounds = [sound for speech in heard for sound in speech.sounds]
        blocks = [sounds[i : i + _SOUNDS_AT_ONCE] for i in range(0, len(sounds), _SOUNDS_AT_ONCE)]
        rows = (row for block in blocks for row in self._fused(block))
        return [
            Scores.of(speech, [next(rows) for _ in speech.sounds], len(self.enrolled))
            for speech in heard
        ]

    def _fused(self, sounds: Sequence[Sound]) -> Floats:
        """The (sounds, speakers) scores of all systems together."""
        scores = np.stack(
            [
                system.scores(gallery, system.evidence(sounds))
                for system, gallery in zip(self.systems, self._galleries, strict=True)
            ],
            axis=2,
        )
        if self.calibration is None:
            return scores.mean(axis=2)
        return scores @ self.calibration.weights + self.calibration.offset


def _as_list(items: Any, single: Any) -> list[Any]:
    return [items] if isinstance(items, single) else list(items)


def _with_copies(degrader: Degrader, sounds: Sequence[Sound]) -> Voice:
    return [version for sound in sounds for version in sound.versions(degrader)]


def _some_voices(voices: Mapping[str, list[Sound]], rng: np.random.Generator) -> list[list[Sound]]:
    """As many as add anything to a background model, so that its cost has a bound."""
    everyone = list(voices.values())
    chosen = np.sort(rng.permutation(len(everyone))[:_MOST_BACKGROUND_SPEAKERS])
    return [everyone[place][: _MOST_BACKGROUND_SOUNDS // len(chosen)] for place in chosen]


def _refuse_shared(enrolled: Mapping[str, list[Sound]], others: Mapping[str, list[Sound]]) -> None:
    marks = {sound.mark for voice in others.values() for sound in voice}
    # Checksums of unlike sounds can agree, but hardly those of most of a voice.
    shared = [
        name
        for name, voice in enrolled.items()
        if name in others or 2 * sum(sound.mark in marks for sound in voice) > len(voice)
    ]
    if shared:
        raise InputError(
            f"The background also has the name or the recordings of {some_of(shared)}. It must be "
            "of other people: take them out, or rename those who only share a name."
        )
