"""Corpora given as a table with one row for each utterance."""

from pathlib import Path
from typing import NoReturn

from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import AUDIO_SUFFIXES, RawFormat
from latens.formats.corpus.stretches import read_stretches, refuse_unknown_stretches
from latens.formats.corpus.utterance import Utterance, clean_label, is_stretch
from latens.formats.spreadsheet import as_typed
from latens.formats.tables import Table, read_table

_SYNONYMS = {
    "path": ("file", "filename", "filepath", "audio", "audio_file", "audio_path", "wav"),
    "text": ("label", "word", "words", "transcript", "transcription", "sentence", "class"),
    "speaker": ("speaker_id", "speaker_name", "spk", "talker"),
}
_HEADER_NAMES = [name for role, synonyms in _SYNONYMS.items() for name in (role, *synonyms)]


def read_list(path: Path, raw: RawFormat | None, *, need_text: bool) -> list[Utterance]:
    """The rows of a list, in its order. No audio file is touched."""
    table = read_table(path, expect=[*_HEADER_NAMES, "start", "end"])
    files = table.text(_column(table, "path") or _refuse_missing(table, "path"))
    if need_text and not _column(table, "text"):
        _refuse_missing(table, "text")
    if not files:
        raise FileError(path, "lists no recordings. Add a row for each below the header")
    texts, speakers = _labels(table, "text"), _labels(table, "speaker")

    folder = path.parent
    utterances, problems = [], []
    for line, file, text, speaker, start, end in zip(
        table.lines, files, texts, speakers, *read_stretches(table), strict=True
    ):
        if not file:
            cause = "has no path. Fill it in"
        elif "\0" in file or "\n" in file:
            cause = f"has a line break or a NUL in the path {file[:60]!r}. Retype it"
        elif need_text and text is None:
            cause = f"has no text for {file}. Fill it in"
        elif text and "\n" in text and _names_audio(text.partition("\n")[2]):
            cause = "has a quotation mark that takes in the rows below. Close or remove it"
        elif not is_stretch(start, end):
            cause = f"runs from {start or 0} to {end} s. Make 0 <= start < end"
        else:
            audio = folder / file.replace("\\", "/")
            utterances.append(Utterance(audio, text, speaker, start, end, raw))
            continue
        problems.append(FileError(path, f"line {line} {cause}"))
    if problems:
        raise BadFilesError(problems)
    refuse_unknown_stretches(table, utterances)
    return utterances


def _names_audio(text: str) -> bool:
    return any(suffix in text.lower() for suffix in AUDIO_SUFFIXES)


def _column(table: Table, role: str) -> str | None:
    """The name of the column that plays `role`, if there is one."""
    if table.has(role):
        return role
    names = [name for name in _SYNONYMS[role] if table.has(name)]
    if len(names) > 1:
        choice = " or ".join(map(repr, names))
        raise FileError(table.path, f"the {role} could be in {choice}. Name one column {role!r}")
    return names[0] if names else None


def _refuse_missing(table: Table, role: str) -> NoReturn:
    names = ", ".join(repr(name[:60]) for name in table.names)
    raise FileError(
        table.path,
        f"has no column {role!r}, only {names}. Start the list with a row such as path,text",
    )


def _labels(table: Table, role: str) -> list[str | None]:
    name = _column(table, role)
    return (
        [clean_label(as_typed(cell)) for cell in table.text(name)] if name else [None] * len(table)
    )
