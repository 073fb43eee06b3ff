"""A corpus's labels and speakers, and what is said of those that cannot be used."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from latens.core.arrays import Ints
from latens.core.errors import BadFilesError, FileError, InputError
from latens.core.settings import check_choice
from latens.formats.corpus import Utterance, read_corpus
from latens.language.lexicon import plain, words_of
from latens.language.network import WordNetwork
from latens.language.ngram import MARKERS, NGram
from latens.speech.results import Recognition
from latens.speech.spelling import Spelling

Corpus: TypeAlias = Iterable[Utterance] | str | PathLike[str]
Adapt: TypeAlias = bool | Literal["speaker", "environment"]

MAX_WORDS = 5000

_NAMED_IN_A_WARNING = 8
_DOUBTFUL_RUN = 4
_LOGGER = logging.getLogger(__name__)


def listed(corpus: Corpus) -> list[Utterance]:
    """The utterances of a corpus or of its path. There is at least one."""
    utterances = read_corpus(corpus) if isinstance(corpus, str | PathLike) else list(corpus)
    if not utterances or not all(isinstance(one, Utterance) for one in utterances):
        raise InputError("A corpus is a path, or a list of at least one Utterance.")
    return utterances


def labelled(corpus: Corpus) -> list[Utterance]:
    """The same, and each has a text."""
    utterances = listed(corpus)
    cause = "has no label. Give its text, as a string."
    if unlabelled := [one for one in utterances if not (isinstance(one.text, str) and one.text)]:
        raise BadFilesError(FileError(one.recording, cause) for one in unlabelled)
    return utterances


def standard_order(utterance: Utterance) -> tuple[str, str, str, float, float]:
    """A sort key that makes a result independent of how the corpus was listed."""
    path = Path(utterance.recording)
    return str(utterance.text), path.name, str(path), utterance.start or 0.0, utterance.end or 0.0


def by_speaker(utterances: Sequence[Utterance]) -> list[list[int]]:
    """The places of each speaker's utterances. Without a name, each file and tier is a speaker."""
    groups: dict[Hashable, list[int]] = {}
    for place, one in enumerate(utterances):
        groups.setdefault(one.speaker or (one.recording, one.tier), []).append(place)
    return list(groups.values())


def groups_to_adapt(
    utterances: Sequence[Utterance], adapt: Adapt, *, of_words: bool
) -> list[list[int]]:
    """The places of the utterances that are adapted to together. None if `adapt` is false.

    A single word is too little to adapt to, so those with no speaker's name go together.
    """
    if isinstance(adapt, str):
        check_choice("adapt", adapt, ("speaker", "environment"))
    if adapt == "environment":
        return [list(range(len(utterances)))]
    if adapt and of_words:
        utterances = [one if one.speaker else Utterance(Path()) for one in utterances]
    return by_speaker(utterances) if adapt else []


def sentences_of(utterances: Sequence[Utterance]) -> list[list[str]]:
    """The words of each transcript. Some transcript has one."""
    said = [words_of(str(one.text)) for one in utterances]
    if not any(said):
        raise InputError("The transcripts hold no word. Check that the right column has them.")
    return said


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
            "recordings of it work much better. If the labels are sentences, set the units.",
            some_of(lonely),
        )
    elif len(words) >= 20 and sum(len(word.split()) for word in words) > 4 * len(words):
        _LOGGER.warning("Each label is learned whole. To recognise new sentences, set the units.")
    spellings = Counter(word.casefold() for word in words)
    if twins := [word for word in words if spellings[word.casefold()] > 1]:
        _LOGGER.warning("Labels that differ only in case are separate words: %s.", some_of(twins))


def warn_of_unknown(
    utterances: Sequence[Utterance], words: Sequence[str], *, of_sentences: bool
) -> None:
    """Say which labels or words a model with these `words` can never get right."""
    unknown = {str(one.text) for one in utterances} - set(words)
    if of_sentences:
        said = {word for words in sentences_of(utterances) for word in words}
        known = {plain(part) for word in words for part in words_of(word)}
        unknown = {word for word in said if plain(word) not in known}
    if unknown:
        _LOGGER.warning(
            "The model does not know %s, so these count as errors. It knows %s.",
            some_of(sorted(unknown)),
            some_of(words),
        )


def refuse_unknown_words(words: Iterable[str], spelling: Spelling, place: str) -> None:
    """List all the words of some `place` that cannot be made of a model's units."""
    if unknown := sorted(word for word in set(words) if not spelling.ways(word)):
        owner, remedy = "model", "Correct them, or train on letters or phones"
        if spelling.lexicon is not None:
            owner, remedy = "lexicon", "Correct them, or add them to the lexicon"
        count = f"{len(unknown)} word{'s' * (len(unknown) > 1)}"
        raise InputError(f"The {owner} lacks {count} of {place}. {remedy}: {' '.join(unknown)}")


def numbered(utterances: Sequence[Utterance], spelling: Spelling) -> Ints:
    """Each label's place among a word model's. Refuses, with them all, labels that it lacks."""
    if unknown := sorted({str(one.text) for one in utterances if not spelling.ways(str(one.text))}):
        raise InputError(
            f"The model does not know {some_of(unknown)}, and adapting cannot add a word. It knows "
            f"{some_of(spelling.units)}. Correct or remove those labels, or train again."
        )
    return np.array([spelling.variants(str(one.text))[0].sounds[0][0] - 1 for one in utterances])


def warn_of_untrained(words: Iterable[str], spelling: Spelling) -> None:
    """Say which letters or phones of some words were not in the training data."""
    if untrained := spelling.untrained(words):
        _LOGGER.warning(
            "Training saw none of the %s %s, so a model of any speech stands in for them.",
            *(spelling.kind, some_of(untrained)),
        )


def refuse_unusable(language: NGram | WordNetwork, spelling: Spelling) -> None:
    """Refuse a grammar with any word that cannot be said, or a model with none that can."""
    if isinstance(language, WordNetwork):
        refuse_unknown_words(language.words, spelling, "the grammar")
    elif not any(spelling.ways(word) for word in language.words if word not in MARKERS):
        raise InputError(
            "No word of the language model can be pronounced. Give a lexicon that has them."
        )


def warn_of_doubtful(utterances: Sequence[Utterance], results: Sequence[object]) -> None:
    """Say where aligned words, several in a row or a whole short text, fit their sound poorly."""
    places = []
    for utterance, result in zip(utterances, results, strict=True):
        words = result.words if isinstance(result, Recognition) else ()
        for is_poor, run in groupby(words, key=lambda word: word.confidence < 0.5):
            if is_poor and len(own := list(run)) >= min(_DOUBTFUL_RUN, len(words)):
                places.append(f"{utterance.recording} at {own[0].start:.1f}-{own[-1].end:.1f} s")
    if places:
        _LOGGER.warning("The text fits poorly in places. Check %s.", some_of(places))


def some_of(words: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    others = len(words) - _NAMED_IN_A_WARNING
    return ", ".join(map(repr, words[:_NAMED_IN_A_WARNING])) + (
        f" and {others} more" if others > 0 else ""
    )
