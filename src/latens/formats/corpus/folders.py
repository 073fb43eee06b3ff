"""Corpora given as a folder: labelled by sub-folder, by file name, or by a file beside each."""

import logging
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import AUDIO_SUFFIXES, RawFormat
from latens.formats.corpus.pattern import NamePattern
from latens.formats.corpus.utterance import Utterance, clean_label, clean_transcript
from latens.formats.frames import FEATURE_SUFFIXES
from latens.formats.text import read_text

logger = logging.getLogger(__name__)

_LITTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "icon\r", "$recycle.bin"})
_TRANSCRIPT_SUFFIXES = (".txt", ".lab")
ANNOTATION_SUFFIXES = (".eaf", ".textgrid")
# The first line of a TIMIT, HTK or Audacity label file, but not of "1 2 3"
_TIMED_LABEL = re.compile(r"((0|\d{5,})\s+\d{4,}|\d+[.,]\d+\s+\d+[.,]\d+)[ \t]+\S")
_SECONDS = r" *-?\d+([.,]\d+)?([eE][-+]?\d+)? *"
_AUDACITY_LINE = re.compile(rf"^(?=.*\d[.,]\d){_SECONDS}\t{_SECONDS}(\t|$)", re.M)
# Such a line after a spreadsheet has saved it
_TIMED_ROW = re.compile(r'^("?\d+[.,]\d+"?[\t;,]){2}[^\d\s]', re.M)

# Gives the text and the speaker of a file, named relative to the folder, or raises FileError.
_Labeller = Callable[[str], tuple[str, str | None]]
# The files that go with each recording, all named relative to the folder.
_Pairs = dict[str, list[str]]


def find_audio(folder: Path, raw: RawFormat | None) -> list[Utterance]:
    """Every recording in or below a folder, unlabelled, in order of path."""
    audio, others = _scan(folder)
    _warn_of_unused(folder, others)
    return [Utterance(folder / name, raw=raw) for name in audio]


def read_folder(
    folder: Path, pattern: str | None, tiers: Sequence[str], raw: RawFormat | None
) -> list[Utterance]:
    """Every recording in or below a folder, with its label, in order of path."""
    labeller: _Labeller
    if pattern is not None:
        labeller = partial(NamePattern(pattern).labels, folder)
        suffix = _split_suffix(pattern)[1]
        audio, others = _scan(folder, also=[suffix] if suffix[1:].isalnum() else [])
    else:
        audio, others = _scan(folder)
        transcripts = _pair(audio, others, _TRANSCRIPT_SUFFIXES)
        annotations = _pair(audio, others, ANNOTATION_SUFFIXES)
        if tiers or _is_annotated(folder, audio, transcripts, annotations):
            annotations = _with_audacity(folder, audio, transcripts, annotations)
            used = {name for names in annotations.values() for name in names}
            _warn_of_unused(folder, [name for name in others if name not in used])
            return _read_annotated(folder, folder, annotations, tiers, raw)
        if transcripts:
            labeller = partial(_read_transcript, folder, transcripts)
            used = {name for names in transcripts.values() for name in names}
            others = [name for name in others if name not in used]
        else:
            _require_label_folders(folder, audio)
            _warn_of_empty_folders(folder, audio)
            if annotations:
                logger.warning(
                    "%s: the labels are the folders' names. To read the annotations, give --tier",
                    folder,
                )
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


def read_recording(path: Path, tiers: Sequence[str], raw: RawFormat | None) -> list[Utterance]:
    """One recording, labelled by the transcript or the annotation beside it."""
    folder, audio, others = path.parent, [path.name], _neighbours(path)
    transcripts = _pair(audio, others, _TRANSCRIPT_SUFFIXES)
    annotations = _pair(audio, others, ANNOTATION_SUFFIXES)
    if tiers or _is_annotated(folder, audio, transcripts, annotations):
        annotations = _with_audacity(folder, audio, transcripts, annotations)
        return _read_annotated(path, folder, annotations, tiers, raw)
    if not transcripts:
        raise FileError(
            path,
            "is one recording, with no transcript or annotation beside it. Add one of the same "
            "name, or give a folder or a list of labelled recordings",
        )
    return [Utterance(path, *_read_transcript(folder, transcripts, path.name), raw=raw)]


def read_annotation(path: Path, tiers: Sequence[str], raw: RawFormat | None) -> list[Utterance]:
    """The intervals of one annotation file, in the recording beside it."""
    audio = [name for name in _neighbours(path) if _split_suffix(name)[1] in AUDIO_SUFFIXES]
    if not (annotations := _pair(audio, [path.name], [path.suffix.lower()])):
        raise FileError(path, f"has no recording beside it. Add one, such as {path.stem}.wav")
    return _read_annotated(path, path.parent, annotations, tiers, raw)


def is_audacity(path: Path) -> bool:
    """Whether a file holds Audacity's labels, and not a transcript or a list."""
    try:
        return path.suffix.lower() == ".txt" and bool(_AUDACITY_LINE.match(read_text(path).strip()))
    except FileError:
        return False  # Whatever reads it next says why.


def _neighbours(path: Path) -> list[str]:
    """The names in the folder of a file, which must exist."""
    try:
        path.stat()
        return sorted(entry.name for entry in path.parent.iterdir())
    except OSError as error:
        raise FileError(path, f"cannot be opened ({error.strerror}). Check the path") from error


def _is_annotated(folder: Path, audio: list[str], transcripts: _Pairs, annotations: _Pairs) -> bool:
    """Whether annotations give the labels. Transcripts and label folders come before them."""
    if transcripts:
        return any(is_audacity(folder / name) for name in next(iter(transcripts.values())))
    in_label_folder = [name.count("/") == 1 for name in audio]
    if len(annotations) == len(audio):
        return not all(in_label_folder)
    return bool(annotations) and not any(in_label_folder)


def _with_audacity(
    folder: Path, audio: list[str], transcripts: _Pairs, annotations: _Pairs
) -> _Pairs:
    """All the annotations of each recording. ELAN's come first, because they name speakers."""
    return {
        name: sorted(annotations.get(name, []), key=str.lower)
        + [other for other in transcripts.get(name, []) if is_audacity(folder / other)]
        for name in audio
    }


def _read_annotated(
    source: Path, folder: Path, annotations: _Pairs, tiers: Sequence[str], raw: RawFormat | None
) -> list[Utterance]:
    from latens.formats.corpus.annotated import read_annotated

    files = {folder / audio: [folder / n for n in names] for audio, names in annotations.items()}
    return read_annotated(source, files, tiers, raw)


def _scan(folder: Path, also: Collection[str] = ()) -> tuple[list[str], list[str]]:
    """The audio files and the other files. Those with a suffix in `also` count as audio.

    Files of features stand in for audio if there is none, or if `also` asks for them.
    """
    names = sorted(_walk(folder, "", ()))
    suffixes = {*also} if FEATURE_SUFFIXES.intersection(also) else {*AUDIO_SUFFIXES, *also}
    if not any(_split_suffix(name)[1] in suffixes for name in names):
        suffixes = {*FEATURE_SUFFIXES}
    audio: list[str] = []
    others: list[str] = []
    for name in names:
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


def _pair(audio: list[str], others: list[str], suffixes: Collection[str]) -> _Pairs:
    """The companions of each recording that has any: `a.txt` or `a.wav.txt` for `a.wav`."""
    by_stem: dict[str, list[str]] = {}
    for name in others:
        stem, suffix = _split_suffix(name)
        if suffix in suffixes:
            by_stem.setdefault(stem, []).append(name)
    return {
        name: found
        for name in audio
        if (found := by_stem.get(_split_suffix(name)[0]) or by_stem.get(name))
    }


def _read_transcript(folder: Path, transcripts: _Pairs, name: str) -> tuple[str, None]:
    if name not in transcripts:
        example = next(iter(transcripts.values()))[0]
        cause = f"has no transcript, though others such as {example} are here. Add its .txt"
        raise FileError(folder / name, cause)
    paths = [folder / transcript for transcript in transcripts[name]]
    contents = [read_text(path) for path in paths]
    text, *others = map(clean_transcript, contents)
    if any(other != text for other in others):
        raise FileError(paths[0], f"differs from {paths[1].name}. Keep one of them")
    if text is None:
        raise FileError(paths[0], "is empty. Write what the recording says")
    if _TIMED_LABEL.match(text):
        raise FileError(paths[0], f"starts with times ({text[:30]!r}). Leave only the words")
    if _AUDACITY_LINE.search(contents[0]) or _TIMED_ROW.search(contents[0]):
        cause = f"has lines with times, and starts {text[:30]!r}. Leave only the words"
        raise FileError(paths[0], f"{cause}, or give every line a start, end and label with tabs")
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
