"""Corpora given as a table with one row for each utterance."""

import math
import re
from pathlib import Path
from typing import NoReturn

from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import AUDIO_SUFFIXES, RawFormat
from latens.formats.corpus.utterance import Utterance, clean_label, is_stretch
from latens.formats.tables import Table, read_table


def _time_names(*words: str) -> list[str]:
    units = ("", " s", " (s)", " [s]", " sec", " (sec)", " seconds", " (seconds)")
    return [f"{word}{time}{unit}" for word in words for time in ("", " time") for unit in units]


_SYNONYMS = {
    "path": ("file", "filename", "filepath", "audio", "audio_file", "audio_path", "wav"),
    "text": ("label", "word", "words", "transcript", "transcription", "sentence", "class"),
    "speaker": ("speaker_id", "speaker_name", "spk", "talker"),
    "start": (*_time_names("start", "begin"), "onset", "from", "tmin", "xmin"),
    "end": (*_time_names("end", "stop"), "to", "tmax", "xmax"),
}
_HEADER_NAMES = [name for role, synonyms in _SYNONYMS.items() for name in (role, *synonyms)]
_OTHER_UNITS = re.compile(
    r"(start|begin|end|stop)[\W_]*(time)?[\W_]*(ms|samples?|frames?)\W*", re.IGNORECASE
)


def read_list(path: Path, raw: RawFormat | None, *, need_text: bool) -> list[Utterance]:
    """The rows of a list, in its order. No audio file is touched."""
    table = read_table(path, expect=_HEADER_NAMES)
    files = table.text(_column(table, "path") or _refuse_missing(table, "path"))
    if need_text and not _column(table, "text"):
        _refuse_missing(table, "text")
    if not files:
        raise FileError(path, "lists no recordings. Add a row for each below the header")
    texts, speakers = _labels(table, "text"), _labels(table, "speaker")

    folder = path.parent
    utterances, problems = [], []
    for line, file, text, speaker, start, end in zip(
        table.lines, files, texts, speakers, *_stretches(table), strict=True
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
    if not (_column(table, "start") and _column(table, "end")):
        _refuse_unknown_stretches(table, utterances)
    return utterances


def _refuse_unknown_stretches(table: Table, utterances: list[Utterance]) -> None:
    """Rows that tell parts of one file apart must have times, under names that were not seen."""
    firsts: dict[Path, tuple[int, Utterance]] = {}
    for line, utterance in zip(table.lines, utterances, strict=True):
        first_line, first = firsts.setdefault(utterance.path, (line, utterance))
        if (first.text, first.start, first.end) != (utterance.text, utterance.start, utterance.end):
            raise FileError(
                table.path,
                f"lines {first_line} and {line} say different things of {utterance.path.name}. "
                "If they are parts of it, give columns named 'start' and 'end', in seconds",
            )


def _names_audio(text: str) -> bool:
    return any(suffix in text.lower() for suffix in AUDIO_SUFFIXES)


def _column(table: Table, role: str) -> str | None:
    """The name of the column that plays `role`, if there is one."""
    if table.has(role):
        return role
    if role == "end" and table.has("onset") and table.has("offset"):
        return "offset"  # Alone, it would mean the start.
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
    return list(map(clean_label, table.text(name))) if name else [None] * len(table)


def _stretches(table: Table) -> tuple[list[float | None], list[float | None]]:
    """The start and the end of each row, in seconds."""
    starts, ends = (_seconds(table, _column(table, role)) for role in ("start", "end"))
    if _column(table, "end"):
        return starts, ends
    # Ignoring these columns would put whole files in the place of stretches.
    for name in table.names:
        if _OTHER_UNITS.fullmatch(name) or (name.lower() == "duration" and any(starts)):
            cause = f"has a column {name!r}. Give stretches as 'start' and 'end', in seconds"
            raise FileError(table.path, cause)
    return starts, ends


def _seconds(table: Table, name: str | None) -> list[float | None]:
    if name is None:
        return [None] * len(table)
    if clock := next((cell for cell in table.text(name) if ":" in cell), None):
        cause = f"has the time {clock[:30]!r} in {name!r}. Give seconds, as in 62.5 for 1:02.5"
        raise FileError(table.path, cause)
    return [None if math.isnan(time) else time for time in table.numbers(name).tolist()]
