"""Check a corpus's labels before any audio is read."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from latens.core.errors import BadFilesError, FileError, InputError
from latens.formats.corpus import Utterance, read_corpus

Corpus: TypeAlias = Iterable[Utterance] | str | PathLike[str]

MAX_WORDS = 5000

_NAMED_IN_A_WARNING = 8
_LOGGER = logging.getLogger(__name__)


def labelled(corpus: Corpus) -> list[Utterance]:
    """The utterances of a corpus or of its path. There is at least one, and each has a text."""
    utterances = read_corpus(corpus) if isinstance(corpus, str | PathLike) else list(corpus)
    if not utterances or not all(isinstance(one, Utterance) for one in utterances):
        raise InputError("A corpus is a path, or a list of at least one Utterance.")
    cause = "has no label. Give its text, as a string."
    if unlabelled := [one for one in utterances if not (isinstance(one.text, str) and one.text)]:
        raise BadFilesError(FileError(one.path, cause) for one in unlabelled)
    return utterances


def standard_order(utterance: Utterance) -> tuple[str, str, str, float, float]:
    """A sort key that makes a result independent of how the corpus was listed."""
    path = Path(utterance.path)
    return str(utterance.text), path.name, str(path), utterance.start or 0.0, utterance.end or 0.0


def vocabulary_of(utterances: Sequence[Utterance]) -> tuple[str, ...]:
    """The distinct labels in order."""
    words = tuple(sorted({str(one.text) for one in utterances}))
    if len(words) == 1:
        raise InputError(
            f"Every recording is labelled {words[0]!r}, so there is nothing to tell apart. "
            "Give recordings of at least two words."
        )
    if len(words) > MAX_WORDS:
        raise InputError(
            f"The corpus has {len(words):,} different labels, and the limit is {MAX_WORDS:,}. "
            "A label is one word or fixed phrase: check that the right column holds them."
        )
    return words


def warn_of_odd_labels(utterances: Sequence[Utterance]) -> None:
    """Say which labels look like a mistake."""
    counts = Counter(str(one.text) for one in utterances)
    words = sorted(counts)
    if lonely := [word for word in words if counts[word] == 1]:
        _LOGGER.warning(
            "Only one recording for %s. Each label is learned whole, and five or more "
            "recordings of it work much better.",
            _some_of(lonely),
        )
    spellings = Counter(word.casefold() for word in words)
    if twins := [word for word in words if spellings[word.casefold()] > 1]:
        _LOGGER.warning("Labels that differ only in case are separate words: %s.", _some_of(twins))


def warn_of_unknown(utterances: Sequence[Utterance], words: Sequence[str]) -> None:
    """Say which labels a model with these `words` can never get right."""
    if unknown := sorted({str(one.text) for one in utterances} - set(words)):
        _LOGGER.warning(
            "The model does not know %s, so these count as errors. It knows %s.",
            _some_of(unknown),
            _some_of(words),
        )


def _some_of(words: Sequence[str]) -> str:
    others = len(words) - _NAMED_IN_A_WARNING
    return ", ".join(map(repr, words[:_NAMED_IN_A_WARNING])) + (
        f" and {others} more" if others > 0 else ""
    )
