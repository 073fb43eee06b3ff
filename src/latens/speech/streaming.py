"""Recognise audio as it comes: each sound that stands out is searched as a recording of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError
from latens.core.executor import single_threaded_blas
from latens.core.settings import check_number
from latens.features.settings import check_sample_rate
from latens.features.stretches import Endpointer, Stretch
from latens.features.waveforms import as_waveform
from latens.formats.audio import Audio
from latens.language.ngram import NGram
from latens.speech.confidence import DEFAULT_THRESHOLD, check_threshold, isolation
from latens.speech.languages import Language
from latens.speech.listening import hear
from latens.speech.passes import search_once, warn_of_narrow_audio
from latens.speech.results import Detection
from latens.speech.tasks import Task

# In frames, for a label and for a sentence: the pause that ends it, and the most that it may last.
_OF_WORDS, _OF_SENTENCES = (28, 1000), (40, 3000)
_LONGEST_PAUSE_SECONDS = 10
# A partial result searches the sound from its start, so it waits for this much more of it.
_PARTIAL_FRAMES, _PARTIAL_SHARE = 30, 0.2
_PIECE_SAMPLES = 2**14


@dataclass(frozen=True, eq=False)
class Listener:
    """The `task` of a waveform under a `language`, with the settings of `Recognizer.stream`."""

    task: Task
    language: Language | None
    threshold: float | None = None
    pause: float | None = None
    partials: bool = False

    def __post_init__(self) -> None:
        _ = self.task.front_end.parsed_kind  # Refuses a model of precomputed features.
        check_threshold(self.threshold)
        if self.pause is not None:
            check_number("pause", self.pause, above=0, below=_LONGEST_PAUSE_SECONDS)

    def follow(self, chunks: Iterable[Any], rate: int | None) -> Iterator[Detection]:
        """The results, each as soon as the chunks allow."""
        if isinstance(chunks, str | PathLike):
            raise InputError("A stream takes chunks of samples. For a file, use recognize.")
        is_whole = isinstance(chunks, Audio) or (isinstance(chunks, np.ndarray) and chunks.ndim < 2)
        endpointer, guessed = None, 0
        for chunk in [chunks] if is_whole else chunks:
            samples, rate = _unpacked(chunk, rate)
            endpointer = endpointer or self._endpointer(rate)
            for first in range(0, len(samples), _PIECE_SAMPLES):
                for stretch in endpointer.feed(samples[first : first + _PIECE_SAMPLES]):
                    yield self._judge(stretch, rate, final=True)
            if self.partials and (so_far := endpointer.sounding()):
                known, length = max(guessed - so_far.start, 0), len(so_far.samples)
                if length - known >= max(
                    _PARTIAL_FRAMES * self._shift * rate, _PARTIAL_SHARE * known
                ):
                    guessed = so_far.start + length
                    yield self._judge(so_far, rate, final=False)
        if endpointer and rate:
            for stretch in endpointer.finish():
                yield self._judge(stretch, rate, final=True)

    @property
    def _shift(self) -> float:
        return self.task.front_end.frame_shift

    def _endpointer(self, rate: int) -> Endpointer:
        warn_of_narrow_audio([rate], self.task.front_end)
        pause, longest = _OF_WORDS if self.language is None else _OF_SENTENCES
        pause = pause if self.pause is None else max(round(self.pause / self._shift), 1)
        return Endpointer(self.task.front_end, rate, pause, longest + pause)

    def _judge(self, stretch: Stretch, rate: int, *, final: bool) -> Detection:
        with single_threaded_blas:
            heard = hear([Audio(stretch.samples, rate)], self.task.front_end)
            (found,) = search_once(self.task, [0], [heard])
        assert not isinstance(found, FileError)
        times = np.reshape([(one.start, one.end) for one in found.words], (-1, 2))
        alone = isolation(stretch.rise, heard.levels, (times / self._shift).astype(int))
        words = tuple(replace(one, confidence=one.confidence * alone) for one in found.words)
        result = Detection(
            None, found.text, found.confidence * alone, words,
            start=0, end=heard.seconds, final=final,
        ).later_by(stretch.start / rate)  # fmt: skip
        if self.threshold is not None:
            return result.unless_below(self.threshold)
        # Few long sentences are right in every word, so dictation needs only one sure word.
        is_speech = any(one.confidence >= DEFAULT_THRESHOLD for one in words)
        is_dictated = is_speech and isinstance(self.language, NGram)
        return result if is_dictated else result.unless_below(DEFAULT_THRESHOLD)


def _unpacked(chunk: Any, rate: int | None) -> tuple[Floats, int]:
    if isinstance(chunk, Audio):
        if rate not in (None, chunk.sample_rate):
            raise InputError(
                f"A chunk at {chunk.sample_rate} Hz came in a stream at {rate} Hz. Use one rate."
            )
        chunk, rate = chunk.samples, chunk.sample_rate
    if rate is None:
        raise InputError("A waveform does not say its rate. Give sample_rate, in Hz.")
    check_sample_rate(rate)
    if isinstance(chunk, bytes | bytearray):
        raise InputError("Bytes do not say their encoding. Give np.frombuffer(chunk, np.int16).")
    is_empty = hasattr(chunk, "__len__") and not len(chunk)
    return np.empty(0, np.float32) if is_empty else as_waveform(chunk), rate
