"""Kaldi data directories: wav.scp or feats.scp, text, utt2spk and segments."""

import contextlib
import os
import re
from collections.abc import Collection
from pathlib import Path

from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import RawFormat
from latens.formats.corpus.utterance import Utterance, clean_label, is_stretch
from latens.formats.frames import Stored
from latens.formats.text import read_text

_Stretch = tuple[str, float | None, float | None]  # Recording id, start, end
_COMMAND_OR_ARCHIVE = re.compile(r"\|.*|.*\||-|.*:\d+")
_Labels = dict[str, str | None]
_IN_ARCHIVE = re.compile(r"([^\0]+):([0-9]{1,18})(?:\[([0-9]{1,15}):([0-9]{1,15})\])?")
_PROBES = 20


def is_kaldi_directory(folder: Path) -> bool:
    """Whether a folder is laid out for Kaldi."""
    return any(os.path.lexists(folder / name) for name in ("wav.scp", "feats.scp"))


def read_kaldi(folder: Path, raw: RawFormat | None, *, need_text: bool) -> list[Utterance]:
    """The utterances of a data directory, in the order of `segments`, or else of `wav.scp`.

    Only a directory without that file is read by its `feats.scp`.
    """
    if not os.path.lexists(folder / "wav.scp"):
        return read_kaldi_features(folder / "feats.scp", need_text=need_text)
    problems: list[FileError] = []
    scp = index = folder / "wav.scp"
    files = _read_entries(scp, problems)
    if not files and not problems:
        raise FileError(scp, "lists no recordings. Add a line with an id and a path for each")
    remedy = "Give the path of an audio file"
    if os.path.lexists(folder / "feats.scp"):
        remedy += ", or give feats.scp as the corpus"
    for key, file in files.items():
        if not file:
            problems.append(FileError(scp, f"{key} has no path. Add it"))
        elif _COMMAND_OR_ARCHIVE.fullmatch(file):
            cause = f"{key} is a command or an archive ({file[:60]!r}), which latens never runs"
            problems.append(FileError(scp, f"{cause} or opens. {remedy}"))

    stretches: dict[str, _Stretch] = {key: (key, None, None) for key in files}
    if (folder / "segments").exists():
        index = folder / "segments"
        stretches = _read_segments(index, files, problems)

    texts, speakers = _read_labels(index, stretches, problems, need_text=need_text)
    files = {key: file.replace("\\", "/") for key, file in files.items()}
    root = find_root(folder, list(files.values()))
    return [
        Utterance(root / files[recording], texts.get(key), speakers.get(key), start, end, raw, key)
        for key, (recording, start, end) in stretches.items()
    ]


def is_feature_list(path: Path) -> bool:
    """Whether a `.scp` file is Kaldi's list of features, and not HTK's list of files."""
    words = read_text(path).lstrip().partition("\n")[0].split(maxsplit=1)
    is_entry = len(words) == 2 and (_IN_ARCHIVE.fullmatch(words[1].strip()) or "|" in words[1])
    return (path.name == "feats.scp" and len(words) == 2) or bool(is_entry)


def read_kaldi_features(scp: Path, *, need_text: bool) -> list[Utterance]:
    """The utterances of a list such as `feats.scp`, with the labels of its directory."""
    problems: list[FileError] = []
    places, shift = {}, _frame_shift(scp.with_name("frame_shift"))
    for key, rest in _read_entries(scp, problems).items():
        if "|" in rest or not (found := _IN_ARCHIVE.fullmatch(rest)):
            cause = f"{key} has {rest[:60]!r}. latens never runs a command, and reads whole rows"
            problems.append(FileError(scp, f"{cause}. Give a place such as feats.ark:12[0:99]"))
            continue
        first, stop = (int(found[3]), int(found[4]) + 1) if found[3] else (None, None)
        places[key] = found[1].replace("\\", "/"), Stored(int(found[2]), first, stop, shift)
    if not places and not problems:
        raise FileError(scp, "lists no features. Add a line with an id and a place for each")
    if problems:
        raise BadFilesError(problems)
    texts, speakers = _read_labels(scp, places, problems, need_text=need_text)
    root = find_root(scp.parent, [file for file, _ in places.values()])
    return [
        Utterance(root / file, texts.get(key), speakers.get(key), id=key, stored=stored)
        for key, (file, stored) in places.items()
    ]


def read_kaldi_archive(path: Path) -> list[Utterance]:
    """The entries of an archive that has no list. All of it is read to find them."""
    from latens.formats.kaldi_archives import scan_archive

    shift = _frame_shift(path.with_name("frame_shift"))
    found = [(key, Stored(offset, shift=shift)) for key, offset, _ in scan_archive(path)]
    if not found:
        raise FileError(path, "is empty. Give an archive of features")
    return [Utterance(path, id=key, stored=stored) for key, stored in found]


def _frame_shift(path: Path) -> float | None:
    if not os.path.lexists(path):
        return None
    with contextlib.suppress(ValueError):
        if 1e-7 <= (seconds := float(read_text(path))) <= 3600:
            return seconds
    raise FileError(path, "should hold one number of seconds, such as 0.01")


def _read_labels(
    index: Path, keys: Collection[str], problems: list[FileError], *, need_text: bool
) -> tuple[_Labels, _Labels]:
    """The texts and the speakers of the `keys` in an `index`. Raises all the problems so far."""

    def labels(name: str, *, required: bool) -> _Labels:
        path = index.with_name(name)
        if not (required or path.exists()):
            return {}
        found = {key: clean_label(label) for key, label in _read_entries(path, problems).items()}
        if need_text:
            absent = [f"has nothing for {key}. Add it" for key in keys if not found.get(key)]
            extra = [f"{key} is not in {index.name}. Add it" for key in found if key not in keys]
            problems.extend(FileError(path, cause) for cause in absent + extra)
        return found

    texts, speakers = labels("text", required=need_text), labels("utt2spk", required=False)
    if problems:
        raise BadFilesError(problems)
    return texts, speakers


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


def find_root(folder: Path, files: list[str]) -> Path:
    """The folder that relative paths start from. Kaldi's recipes run above their data."""
    probes = [file for file in files if not os.path.isabs(file)]  # noqa: PTH117
    probes = probes[:: len(probes) // _PROBES + 1]
    roots = [folder, *folder.resolve().parents, Path()]
    return max(roots, key=lambda root: sum(os.path.lexists(root / file) for file in probes))
