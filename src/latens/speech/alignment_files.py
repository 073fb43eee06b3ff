"""A folder of alignments: a TextGrid for each recording, and CTM and MLF files of them all."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from latens.core.errors import FileError
from latens.formats.annotations import (
    Interval,
    Tier,
    ctm_text,
    mlf_text,
    read_annotations,
    textgrid_text,
)
from latens.formats.audio import read_seconds
from latens.formats.corpus import Utterance
from latens.formats.output import atomic_write, check_writable, output_names
from latens.speech.results import Recognition

_SUFFIX = ".TextGrid"
_WORDS, _PHONES, _LABELS = "words.ctm", "phones.ctm", "alignments.mlf"
# Alignments get corrected by hand. This lists the digests of those that were not, and may go.
_WRITTEN = ".latens-alignments.json"

_Aligned = list[tuple[Utterance, Recognition]]


def check_alignment_folder(utterances: Sequence[Utterance], folder: str | PathLike[str]) -> None:
    """Refuse to replace any file but an earlier alignment that is still as it was written."""
    folder = Path(folder)
    written = _read_digests(folder)
    for name in [*_names(utterances).values(), *map(Path, (_WORDS, _PHONES, _LABELS))]:
        check_writable(path := folder / name)
        if path.is_file() and _digest(path.read_bytes()) not in written.get(name.as_posix(), ()):
            cause = "was not written by latens, or has been edited since, so it is left alone."
            raise FileError(path, f"{cause} Choose another folder, or move it.")


def write_alignments(
    utterances: Sequence[Utterance],
    results: Sequence[Recognition | FileError],
    folder: str | PathLike[str],
) -> list[Path]:
    """Write the results of `Recognizer.align`, in each recording's own time. Gives the paths.

    A recording's TextGrid keeps the tiers of the annotations that its utterances came from.
    """
    folder = Path(folder)
    check_alignment_folder(utterances, folder)
    by_recording: dict[Path, _Aligned] = defaultdict(list)
    for utterance, result in zip(utterances, results, strict=True):
        if isinstance(result, Recognition):
            by_recording[utterance.recording].append((utterance, result))
    names = _names(utterances)
    named = {names[path].with_suffix("").as_posix(): own for path, own in by_recording.items()}

    texts = {name + _SUFFIX: _textgrid(own) for name, own in named.items()}
    results_of = [(name, result) for name, own in named.items() for _, result in own]
    texts[_WORDS] = ctm_text(
        (name, Interval(one.start, one.end, one.word), one.confidence)
        for name, result in results_of
        for one in result.words
    )
    if any(result.phones for _, result in results_of) or (folder / _PHONES).is_file():
        texts[_PHONES] = ctm_text(
            (name, one, None) for name, result in results_of for one in _phones(result)
        )
    texts[_LABELS] = mlf_text((name, list(_labels(own))) for name, own in named.items())

    # Old and new digests are both listed first, so that a run that is cut short can be repeated.
    contents = {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    written = _read_digests(folder)
    written |= {
        name: [*written.get(name, ())[-1:], _digest(data)] for name, data in contents.items()
    }
    atomic_write(folder / _WRITTEN, json.dumps(written).encode())
    for name, data in contents.items():
        atomic_write(folder / name, data, durable=False)
    return [folder / name for name in contents]


def _names(utterances: Sequence[Utterance]) -> dict[Path, Path]:
    paths = list(dict.fromkeys(one.recording for one in utterances))
    return dict(zip(paths, output_names(paths, _SUFFIX), strict=True))


def _read_digests(folder: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / _WRITTEN).read_bytes()))
    return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _words(result: Recognition) -> list[Interval]:
    return [Interval(one.start, one.end, one.word) for one in result.words]


def _phones(result: Recognition) -> list[Interval]:
    return [Interval(one.start, one.end, one.phone) for one in result.phones]


def _textgrid(aligned: _Aligned) -> str:
    """The old tiers, and then those of words and of phones: a pair for each of several speakers."""
    files = dict.fromkeys(one.annotation for one, _ in aligned if one.annotation)
    tiers = [tier for file in files for tier in read_annotations(file)]
    by_voice = defaultdict(list)
    for utterance, result in aligned:
        by_voice[utterance.tier or utterance.speaker].append(result)
    for voice, results in by_voice.items():
        prefix = f"{voice} - " if voice and len(by_voice) > 1 else ""
        for name, intervals in (("words", _words), ("phones", _phones)):
            if (
                found := sorted(one for result in results for one in intervals(result))
            ) or name == "words":
                tiers.append(Tier(prefix + name, tuple(found)))
    first = aligned[0][0]
    if first.is_precomputed:
        return textgrid_text(
            tiers, max((one.end for _, own in aligned for one in own.words), default=1)
        )
    return textgrid_text(tiers, read_seconds(first.path, first.raw))


def _labels(aligned: _Aligned) -> Iterator[tuple[Interval, str | None]]:
    """The smallest units in order, each with the word that it begins, and the pauses between."""
    for utterance, result in sorted(aligned, key=lambda item: item[0].start or 0):
        begins = {one.start: one.word for one in result.words if result.phones}
        reached = utterance.start or 0.0
        for interval in _phones(result) or _words(result):
            if interval.start > reached:
                yield Interval(reached, interval.start, "sil"), None
            yield interval, begins.get(interval.start)
            reached = interval.end
