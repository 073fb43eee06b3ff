"""Kaldi data directories: wav.scp, text, utt2spk and segments."""

import os
import re
from pathlib import Path

from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import RawFormat
from latens.formats.corpus.utterance import Utterance, clean_label, is_stretch
from latens.formats.text import read_text

_Stretch = tuple[str, float | None, float | None]  # Recording id, start, end
_COMMAND_OR_ARCHIVE = re.compile(r"\|.*|.*\||-|.*:\d+")
_PROBES = 20


def is_kaldi_directory(folder: Path) -> bool:
    """Whether a folder is laid out for Kaldi."""
    return os.path.lexists(folder / "wav.scp")


def read_kaldi(folder: Path, raw: RawFormat | None, *, need_text: bool) -> list[Utterance]:
    """The utterances of a data directory, in the order of `segments`, or else of `wav.scp`."""
    problems: list[FileError] = []
    scp = index = folder / "wav.scp"
    files = _read_entries(scp, problems)
    if not files and not problems:
        raise FileError(scp, "lists no recordings. Add a line with an id and a path for each")
    for key, file in files.items():
        if not file:
            problems.append(FileError(scp, f"{key} has no path. Add it"))
        elif _COMMAND_OR_ARCHIVE.fullmatch(file):
            cause = f"{key} is a command or an archive ({file[:60]!r}), which latens never runs"
            problems.append(FileError(scp, f"{cause} or opens. Give the path of an audio file"))

    stretches: dict[str, _Stretch] = {key: (key, None, None) for key in files}
    if (folder / "segments").exists():
        index = folder / "segments"
        stretches = _read_segments(index, files, problems)

    def labels(name: str, *, required: bool) -> dict[str, str | None]:
        path = folder / name
        if not (required or path.exists()):
            return {}
        found = {key: clean_label(label) for key, label in _read_entries(path, problems).items()}
        if need_text:
            absent = [f"has nothing for {key}. Add it" for key in stretches if not found.get(key)]
            extra = [
                f"{key} is not in {index.name}. Add it" for key in found if key not in stretches
            ]
            problems.extend(FileError(path, cause) for cause in absent + extra)
        return found

    texts, speakers = labels("text", required=need_text), labels("utt2spk", required=False)
    if problems:
        raise BadFilesError(problems)
    files = {key: file.replace("\\", "/") for key, file in files.items()}
    root = _find_root(folder, list(files.values()))
    return [
        Utterance(root / files[recording], texts.get(key), speakers.get(key), start, end, raw, key)
        for key, (recording, start, end) in stretches.items()
    ]


def _read_entries(path: Path, problems: list[FileError]) -> dict[str, str]:
    """The rest of each line by its first word."""
    entries: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if words := line.split(maxsplit=1):
            if words[0] in entries:
                problems.append(FileError(path, f"line {number} repeats {words[0]}. Keep one"))
            entries[words[0]] = "".join(words[1:]).strip()
    return entries


def _read_segments(
    path: Path, files: dict[str, str], problems: list[FileError]
) -> dict[str, _Stretch]:
    stretches: dict[str, _Stretch] = {}
    for key, rest in _read_entries(path, problems).items():
        recording, *times = rest.split() or [""]
        try:
            start, stop = map(float, times)
        except ValueError:
            start = stop = float("nan")
        end = None if stop == -1 else stop  # Kaldi's way to say "to the end of the file"
        stretches[key] = (recording, start, end)
        if not is_stretch(start, end):
            cause = f"{key} has {rest!r}. Give a recording, a start and a later end, in seconds"
            problems.append(FileError(path, cause))
        elif recording not in files:
            problems.append(FileError(path, f"{key} needs {recording}. Add it to wav.scp"))
    used = {recording for recording, _, _ in stretches.values()}
    problems.extend(
        FileError(path, f"has nothing for {key}. Add a segment, or take it out of wav.scp")
        for key in files
        if key not in used
    )
    return stretches


def _find_root(folder: Path, files: list[str]) -> Path:
    """The folder that relative paths start from. Kaldi's recipes run above their data."""
    probes = [file for file in files if not os.path.isabs(file)]  # noqa: PTH117
    probes = probes[:: len(probes) // _PROBES + 1]
    roots = [folder, *folder.resolve().parents, Path()]
    return max(roots, key=lambda root: sum(os.path.lexists(root / file) for file in probes))
