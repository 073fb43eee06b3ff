"""Find the commands in recordings that are too long to be one word."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from latens.core.errors import FileError
from latens.core.executor import map_with_progress
from latens.features.precomputed import Precomputed
from latens.formats.audio import Audio, read_seconds
from latens.formats.corpus import Utterance
from latens.speech.confidence import check_threshold
from latens.speech.labels import Adapt
from latens.speech.passes import Results
from latens.speech.reader import Reader
from latens.speech.results import Commands, Recognition

if TYPE_CHECKING:
    from latens.speech.recognizer import Recognizer

# One label lasts at most these seconds, or so many times as long as the takes that it came from.
_LONGEST_SECONDS, _LONGEST_TAKES = 5.0, 3
# Reading a header costs a tenth of recognising a word, so a WAV file's size answers where it can.
_FEWEST_WAV_BYTES_A_SECOND = 4000

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Spotter:
    """A recognizer, with the `threshold` and `commands` of `Recognizer.recognize_each`."""

    recognizer: "Recognizer"
    threshold: float | None
    commands: bool | None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    @cached_property
    def longest(self) -> float:
        """In seconds: the longest recording that is searched as a whole."""
        model = self.recognizer
        if self.commands is not None:
            return 0 if self.commands else math.inf
        is_steady = model.models.tying.sizes.max() == 1  # Such a sound is its own background.
        if model.language is not None or isinstance(model.front_end, Precomputed) or is_steady:
            return math.inf
        take = model.trained_on.seconds / max(sum(model.trained_on.takes), 1)
        return max(_LONGEST_SECONDS, _LONGEST_TAKES * take)

    def find(self, blocks: Iterable[Audio], source: Utterance | None = None) -> Commands:
        """All that is said in the consecutive blocks of a recording."""
        path, offset = (source.path, source.start or 0.0) if source else (None, 0.0)
        heard = self.recognizer.stream(blocks, threshold=self.threshold, partials=False)
        found = tuple(replace(one.later_by(offset), path=path) for one in heard if one.text)
        return Commands(
            path,
            " ".join(one.text for one in found),
            min((one.confidence for one in found), default=0.0),
            tuple(word for one in found for word in one.words),
            commands=found,
        )

    def each(
        self, reader: Reader, utterances: list[Utterance], adapt: Adapt, n_best: int
    ) -> Results:
        """The commands of the long recordings, and what each of the others is as a whole."""

        def find(one: Utterance) -> Recognition | FileError:
            try:
                return self.find(one.read_blocks(), one)
            except FileError as problem:
                return problem

        are_long = list(map(self._is_long, utterances))
        long = [one for one, is_long in zip(utterances, are_long, strict=True) if is_long]
        short = [one for one, is_long in zip(utterances, are_long, strict=True) if not is_long]
        wholes = iter(self.recognizer.recognize_by(reader, short, adapt, n_best) if short else ())
        if long and (adapt or n_best):
            _LOGGER.warning("Commands in long recordings get no adaptation and no alternatives.")
        found = iter(
            map_with_progress(find, long, reader.executor, reader.progress, "Listening")
            if long
            else ()
        )
        return [next(found) if is_long else self.judged(next(wholes)) for is_long in are_long]

    def judged(self, result: Recognition | FileError) -> Recognition | FileError:
        """The result for a whole recording, which is rejected only if a threshold was given."""
        return result if isinstance(result, FileError) else result.unless_below(self.threshold or 0)

    def _is_long(self, one: Utterance) -> bool:
        if one.is_precomputed or self.longest == math.inf:
            return False
        try:
            is_wav = one.path.suffix.lower() == ".wav"
            if is_wav and one.path.stat().st_size < self.longest * _FEWEST_WAV_BYTES_A_SECOND:
                return False
            end = read_seconds(one.path, one.raw) if one.end is None else one.end
        except (OSError, ValueError, FileError):  # Reading it will say what is wrong.
            return False
        return end - (one.start or 0) > self.longest
