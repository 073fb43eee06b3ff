"""Lists of speaker trials: a table, or Kaldi's three words to a line."""

from pathlib import Path
from typing import NamedTuple

from latens.core.errors import FileError
from latens.formats.corpus.utterance import clean_label
from latens.formats.spreadsheet import as_typed
from latens.formats.tables import read_table
from latens.formats.text import decode, read_bytes

_TRUTHS = {
    **dict.fromkeys(("target", "yes", "true", "1"), True),
    **dict.fromkeys(("nontarget", "non-target", "impostor", "no", "false", "0"), False),
    "": None,
}


class Trial(NamedTuple):
    """A claim that a speaker made a recording, and whether it is true, if the list says."""

    line: int
    speaker: str
    recording: str
    is_target: bool | None


def read_trials(path: Path) -> list[Trial]:
    """From the columns `speaker`, `path` and optionally `target`, or from such lines unheaded."""
    rows = _kaldi_rows(path) or _table_rows(path)
    if not rows:
        raise FileError(path, "lists no trials. Add a row for each below the header")
    trials = []
    for line, speaker, recording, truth in rows:
        if not speaker or not recording or "\0" in recording:
            raise FileError(path, f"line {line} lacks a speaker or a recording. Fill it in")
        if truth.lower() not in _TRUTHS:
            raise FileError(path, f"line {line} has {truth[:60]!r}. Write target or nontarget")
        name = clean_label(as_typed(speaker)) or ""
        trials.append(Trial(line, name, recording.replace("\\", "/"), _TRUTHS[truth.lower()]))
    return trials


def _kaldi_rows(path: Path) -> list[tuple[int, str, str, str]]:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return []
    lines = enumerate(map(str.split, decode(read_bytes(path), path).split("\n")), start=1)
    rows = [(number, words) for number, words in lines if words]
    if not rows or rows[0][1][0].lower() in ("speaker", "path"):
        return []
    if len(rows[0][1]) != 3 or rows[0][1][2].lower() not in _TRUTHS:
        return []
    for number, words in rows:
        if len(words) != 3:
            raise FileError(path, f"line {number} is not 'speaker recording target'. Mend it")
    return [(number, speaker, name, truth) for number, (speaker, name, truth) in rows]


def _table_rows(path: Path) -> list[tuple[int, str, str, str]]:
    table = read_table(path, expect=["speaker", "path", "target"])
    speakers, recordings = table.text("speaker"), table.text("path")
    truths = table.text("target") if table.has("target") else [""] * len(table)
    return list(zip(table.lines, speakers, recordings, truths, strict=True))
