"""Corpora given as a folder: labelled by sub-folder, by file name or by transcript."""

import logging
import os
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import AUDIO_SUFFIXES, RawFormat
from latens.formats.corpus.pattern import NamePattern
from latens.formats.corpus.utterance import Utterance, clean_label
from latens.formats.text import read_text

logger = logging.getLogger(__name__)

_LITTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "icon\r", "$recycle.bin"})
_TRANSCRIPT_SUFFIXES = (".txt", ".lab")
# The first line of a TIMIT, HTK or Audacity label file, but not of "1 2 3"
_TIMED_LABEL = re.compile(r"((0|\d{5,})\s+\d{4,}|\d+[.,]\d+\s+\d+[.,]\d+)[ \t]+\S")

# Gives the text and the speaker of a file, named relative to the folder, or raises FileError.
_Labeller = Callable[[str], tuple[str, str | None]]


def find_audio(folder: Path, raw: RawFormat | None) -> list[Utterance]:
    """Every recording in or below a folder, unlabelled, in order of path."""
    audio, others = _scan(folder)
    _warn_of_unused(folder, others)
    return [Utterance(folder / name, raw=raw) for name in audio]


def read_folder(folder: Path, pattern: str | None, raw: RawFormat | None) -> list[Utterance]:
    """Every recording in or below a folder, with its label, in order of path."""
    labeller: _Labeller
    if pattern is not None:
        labeller = partial(NamePattern(pattern).labels, folder)
        suffix = _split_suffix(pattern)[1]
        audio, others = _scan(folder, also=[suffix] if suffix[1:].isalnum() else [])
    else:
        audio, others = _scan(folder)
        if transcripts := _pair_transcripts(audio, others):
            labeller = partial(_read_transcript, folder, transcripts)
            used = {name for names in transcripts.values() for name in names}
            others = [name for name in others if name not in used]
        else:
            _require_label_folders(folder, audio)
            _warn_of_empty_folders(folder, audio)
            labeller = partial(_folder_label, folder)
    _warn_of_unused(folder, others)

    utterances, problems = [], []
    for name in audio:
        try:
            utterances.append(Utterance(folder / name, *labeller(name), raw=raw))
        except FileError as problem:
            problems.append(problem)
    if problems:
        raise BadFilesError(problems)
    return utterances


def _scan(folder: Path, also: Collection[str] = ()) -> tuple[list[str], list[str]]:
    """The audio files and the other files. Those with a suffix in `also` count as audio."""
    suffixes = {*AUDIO_SUFFIXES, *also}
    audio: list[str] = []
    others: list[str] = []
    for name in sorted(_walk(folder, "", ())):
        (audio if _split_suffix(name)[1] in suffixes else others).append(name)
    if not audio:
        raise FileError(folder, "holds no audio files, such as .wav or .flac. Check the path")
    return audio, others


def _walk(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
    """The paths of the files below a folder. Links are followed, but not round a loop."""
    real = folder.resolve()
    if real in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = [(entry.name, entry.is_dir()) for entry in listing]
    except OSError as error:
        raise FileError(folder, f"cannot be listed ({error.strerror}). Check it") from error
    for name, is_folder in entries:
        if _is_litter(name):
            continue
        if is_folder:
            yield from _walk(folder / name, f"{prefix}{name}/", (*above, real))
        else:
            yield prefix + name


def _split_suffix(name: str) -> tuple[str, str]:
    stem, suffix = os.path.splitext(name)  # noqa: PTH122 (several times faster than a Path)
    return stem, suffix.lower()


def _warn_of_unused(folder: Path, names: list[str]) -> None:
    if names:
        count = "1 file that is" if len(names) == 1 else f"{len(names)} files that are"
        examples = ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
        logger.warning("%s: passed over %s not audio: %s", folder, count, examples)


def _warn_of_empty_folders(folder: Path, audio: list[str]) -> None:
    used = {name.partition("/")[0] for name in audio}
    folders = (path.name for path in sorted(folder.iterdir()) if path.is_dir())
    if empty := [name for name in folders if name not in used and not _is_litter(name)]:
        logger.warning("%s: no recordings, and so no label, in %s", folder, ", ".join(empty))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def _pair_transcripts(audio: list[str], others: list[str]) -> dict[str, list[str]]:
    """The transcripts of each recording that has any: `a.txt` or `a.wav.txt` for `a.wav`."""
    by_stem: dict[str, list[str]] = {}
    for name in others:
        stem, suffix = _split_suffix(name)
        if suffix in _TRANSCRIPT_SUFFIXES:
            by_stem.setdefault(stem, []).append(name)
    return {
        name: found
        for name in audio
        if (found := by_stem.get(_split_suffix(name)[0]) or by_stem.get(name))
    }


def _read_transcript(
    folder: Path, transcripts: dict[str, list[str]], name: str
) -> tuple[str, None]:
    if name not in transcripts:
        example = next(iter(transcripts.values()))[0]
        cause = f"has no transcript, though others such as {example} are here. Add its .txt"
        raise FileError(folder / name, cause)
    paths = [folder / transcript for transcript in transcripts[name]]
    text, *others = (clean_label(re.sub(r"\s*\n\s*", " ", read_text(path))) for path in paths)
    if any(other != text for other in others):
        raise FileError(paths[0], f"differs from {paths[1].name}. Keep one of them")
    if text is None:
        raise FileError(paths[0], "is empty. Write what the recording says")
    if _TIMED_LABEL.match(text):
        raise FileError(paths[0], f"starts with times ({text[:30]!r}). Leave only the words")
    return text, None


def _require_label_folders(folder: Path, audio: list[str]) -> None:
    """Explain once, not for each file, a folder in which no recording is at the right depth."""
    if any(name.count("/") == 1 for name in audio):
        return
    example = audio[0]
    fields = "{speaker}/{text}/{take}" if "/" in example else "{text}_{speaker}_{take}"
    raise FileError(
        folder,
        f"the label of a recording such as {example} is not clear. Say where it stands in the "
        f"name, as in --pattern '{fields}{_split_suffix(example)[1]}'; or keep one folder for "
        "each label; or give a list with the columns path and text",
    )


def _folder_label(folder: Path, name: str) -> tuple[str, None]:
    *folders, _ = name.split("/")
    if len(folders) == 1 and (text := clean_label(folders[0])):
        return text, None
    cause = "is not directly in a label folder. Move it into one, or use a pattern"
    raise FileError(folder / name, cause)
