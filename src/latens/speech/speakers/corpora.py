"""Who speaks in each recording of a corpus, and the speech that each speaker has given."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from statistics import median_low
from typing import Any

from latens.core.errors import FileError, InputError
from latens.core.executor import Executor
from latens.core.progress import Progress
from latens.features.presets import survey_sample
from latens.features.voices import HIGHEST_RATE, LOWEST_RATE
from latens.formats.audio import RawFormat
from latens.formats.corpus import Utterance, find_recordings, read_corpus
from latens.formats.corpus.utterance import clean_label
from latens.speech.labels import Corpus, some_of, standard_order
from latens.speech.recordings import Batch, map_recordings, require_all
from latens.speech.speakers.sounds import Sound, Speech, find_speech

logger = logging.getLogger(__name__)


def read_speakers(
    corpus: Corpus, *, pattern: str | None = None, raw: RawFormat | None = None
) -> list[Utterance]:
    """List a corpus in which every recording has a speaker. None needs a text.

    Parameters
    ----------
    corpus : path or list of Utterance
        A table with `path` and `speaker`, a Kaldi data directory, or a folder with a folder for
        each speaker.
    pattern : str, optional
        Where the names of a folder's files hold the speaker, as in ``"{speaker}_*.wav"``.
    raw : RawFormat, optional
        How to read audio that has no header.
    """
    if not isinstance(corpus, str | PathLike):
        utterances, place = list(corpus), "The corpus"
        if not all(isinstance(one, Utterance) for one in utterances):
            raise InputError("A corpus is a path or a list of Utterance. Give one of those.")
    elif pattern is None:
        utterances, place = find_recordings([corpus], raw=raw), str(corpus)
        if Path(corpus).is_dir() and not any(one.speaker for one in utterances):
            utterances = [_in_folder(one, Path(corpus)) for one in utterances]
    elif "{speaker" not in pattern:
        raise InputError(f"The pattern {pattern!r} needs {{speaker}}, as in '{{speaker}}_*.wav'.")
    elif "{text" in pattern:
        utterances, place = read_corpus(corpus, pattern=pattern, raw=raw), str(corpus)
    else:
        found = read_corpus(corpus, pattern=pattern.replace("{speaker", "{text"), raw=raw)
        utterances, place = [replace(one, text=None, speaker=one.text) for one in found], ""
    if not utterances:
        raise InputError("There are no recordings. Give at least one.")
    if nameless := [one.name for one in utterances if not one.speaker]:
        raise InputError(
            f"{place} names no speaker for {some_of(nameless)}. Give a list with a speaker column, "
            "a folder for each speaker, or a pattern such as '{speaker}_*.wav'."
        )
    return utterances


def _in_folder(utterance: Utterance, root: Path) -> Utterance:
    folders = utterance.path.parent.parts[len(root.parts) :]
    return replace(utterance, speaker=clean_label(folders[0]) if folders else None)


def common_rate(corpora: Sequence[Sequence[Utterance]]) -> int:
    """The highest rate, in Hz, that most recordings of each corpus reach."""
    rate = HIGHEST_RATE
    for corpus in corpora:
        found = [_rate_of(one) for one in survey_sample(corpus)[::6]]
        rate = min(rate, median_low([own for own in found if own] or [rate]))
    if rate < LOWEST_RATE:
        raise InputError(f"The audio is at {rate} Hz. Voices need at least {LOWEST_RATE} Hz.")
    return rate


def _rate_of(utterance: Utterance) -> int | None:
    try:
        return next(utterance.read_blocks()).sample_rate
    except FileError:  # It is reported with all the others.
        return None


def read_voices(
    utterances: Sequence[Utterance], rate: int, executor: Executor, progress: Progress, **how: Any
) -> dict[str, list[Sound]]:
    """Each speaker's distinct sounds, in an order that does not depend on that of the list."""

    def hear(batch: Batch) -> list[Speech]:
        return find_speech(list(batch.waveforms), rate, **how)

    utterances = sorted(utterances, key=standard_order)
    heard = require_all(
        map_recordings(
            hear, utterances, rate, executor, lambda n: progress("Reading", n, len(utterances))
        )
    )
    voices: dict[str, dict[int, Sound]] = defaultdict(dict)
    for utterance, speech in zip(utterances, heard, strict=True):
        voices[str(utterance.speaker)] |= {sound.mark: sound for sound in speech.sounds}
    empty = [(said, one.reason) for said, one in zip(utterances, heard, strict=True) if one.reason]
    if silent := [name for name, own in voices.items() if not own]:
        said, reason = next(one for one in empty if one[0].speaker == silent[0])
        raise InputError(
            f"No speech was found for {some_of(silent)}. Of {said.name}: {reason}. "
            "Give recordings in which they speak, or leave them out."
        )
    if empty:
        names = some_of([said.name for said, _ in empty])
        logger.warning("Left out, since no speech was found in them: %s", names)
    return {name: [own[mark] for mark in sorted(own)] for name, own in sorted(voices.items())}
