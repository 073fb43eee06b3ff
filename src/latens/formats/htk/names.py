"""HTK's lists of models, and its dictionaries, which spell words with them."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from latens.core.errors import FileError
from latens.formats.htk.strings import quoted, split_names
from latens.formats.text import read_text
from latens.language.lexicon import Pronunciations


class Dictionary(NamedTuple):
    """The pronunciations of the `words` that are put out, and of those that are `silent`."""

    words: dict[str, Pronunciations]
    silent: dict[str, Pronunciations]


def read_model_list(path: Path, physical: Collection[str]) -> dict[str, str]:
    """The `physical` name for each logical one."""
    names: dict[str, str] = {}
    for number, fields in _lines(path):
        if len(fields) > 2 or names.setdefault(fields[0], fields[-1]) != fields[-1]:
            cause = "should be a new model's name, and perhaps that of the one it stands for"
            raise FileError(path, f"line {number} {cause}. Correct it.")
        if fields[-1] not in physical:
            cause = f"names {fields[-1][:60]!r}, which the models lack. Give their own list."
            raise FileError(path, f"line {number} {cause}")
    if not names:
        raise FileError(path, "lists no models. Put one on each line.")
    return names


def model_list_text(names: Mapping[str, str]) -> str:
    """The reverse of `read_model_list`."""
    rows = (dict.fromkeys(map(quoted, pair)) for pair in names.items())
    return "".join(" ".join(row) + "\n" for row in rows)


def read_dictionary(path: Path) -> Dictionary:
    """Read lines of ``WORD [OUTPUT] PROBABILITY MODEL...``, where the middle two are optional.

    Unlike `read_lexicon`, it keeps the models of pauses and the probabilities as they are.
    """
    found = Dictionary({}, {})
    for number, (word, *rest) in _lines(path):
        output = rest.pop(0) if rest and rest[0][:1] == "[" and rest[0][-1] == "]" else None
        share = _number(rest[0]) if len(rest) > 1 else None
        rest = rest if share is None else rest[1:]
        if output == "[]" and not rest:
            continue
        if not rest or not (share is None or 0 < share <= 1):
            cause = "should be a word, any probability up to 1, and its models"
            raise FileError(path, f"line {number} {cause}. Correct it.")
        own = found.silent if output == "[]" else found.words
        own.setdefault(unicodedata.normalize("NFC", word), {})[" ".join(rest)] = share or 1.0
    if not found.words:
        raise FileError(path, "has no words. Each line should be a word and its models.")
    return found


def dictionary_text(dictionary: Dictionary) -> str:
    """The reverse of `read_dictionary`, sorted as HDMan needs."""
    entries: list[tuple[str, list[str], Pronunciations]] = [
        (word, [], own) for word, own in dictionary.words.items()
    ]
    entries += [(word, ["[]"], own) for word, own in dictionary.silent.items()]
    rows = (
        [quoted(word), *output, *[repr(share)] * (share != 1), *map(quoted, way.split())]
        for word, output, own in sorted(entries, key=lambda entry: entry[0])
        for way, share in own.items()
    )
    return "".join(" ".join(row) + "\n" for row in rows)


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := split_names(line):
            yield number, fields


def _number(text: str) -> float | None:
    try:
        return float(text) if text[:1] in "0123456789." else None
    except ValueError:
        return None
