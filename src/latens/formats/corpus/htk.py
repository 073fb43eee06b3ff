"""Corpora given as an HTK script file, with a master label file."""

import os
from pathlib import Path

from latens.core.errors import BadFilesError, FileError
from latens.formats.audio import AUDIO_SUFFIXES, RawFormat, read_blocks
from latens.formats.corpus.kaldi import find_root
from latens.formats.corpus.utterance import Utterance, clean_label
from latens.formats.frames import Stored
from latens.formats.htk.labels import Label, read_mlf
from latens.formats.htk.parameters import stored_kind
from latens.formats.htk.scripts import Entry, read_script

_NOT_WORDS = frozenset(
    {"sil", "sp", "<s>", "</s>", "!enter", "!exit", "!null", "sent-start", "sent-end"}
    | {"!sent_start", "!sent_end"}
)


def read_script_corpus(
    path: Path, mlf: Path | None, raw: RawFormat | None, *, need_text: bool
) -> list[Utterance]:
    """The files of a list, in its order. Only audio that is cut into segments is opened."""
    entries = [one._replace(file=one.file.replace("\\", "/")) for one in read_script(path)]
    root = find_root(path.parent, [one.file for one in entries])
    mlf = mlf or (_labels_beside(path) if need_text else None)
    labels = read_mlf(mlf) if mlf else None
    utterances, problems = [], []
    for entry in entries:
        text = _text(labels.find(entry.name) or []) if labels else None
        try:
            if mlf and text is None:
                raise FileError(mlf, f"has no words for {entry.name}. Add them")
            utterances.append(_utterance(root / entry.file, entry, text, raw))
        except FileError as problem:
            problems.append(problem)
    if problems:
        raise BadFilesError(problems)
    return utterances


def _labels_beside(script: Path) -> Path:
    for path in (script.with_suffix(".mlf"), script.with_name("words.mlf")):
        if os.path.lexists(path):
            return path
    cause = f"has no labels. Give --mlf, or put {script.stem}.mlf or words.mlf beside it"
    raise FileError(script, cause)


def _text(labels: list[Label]) -> str | None:
    """The highest level of an alignment is that of the words."""
    depth = max((len(one.above) for one in labels), default=0)
    names = [(one.name, *one.above)[-1] for one in labels if len(one.above) == depth]
    return clean_label(" ".join(name for name in names if name.lower() not in _NOT_WORDS))


def _utterance(file: Path, entry: Entry, text: str | None, raw: RawFormat | None) -> Utterance:
    name = None if entry.name.replace("\\", "/") == entry.file else entry.name
    stop = None if entry.last is None else entry.last + 1
    suffix = file.suffix.lower()
    if suffix not in AUDIO_SUFFIXES and (suffix != ".htk" or stored_kind(file) != "WAVEFORM"):
        if name is None and stop is not None:
            name = f"{file}[{entry.first},{entry.last}]"
        return Utterance(file, text, id=name, stored=Stored(None, entry.first, stop))
    if entry.first is None or stop is None:
        return Utterance(file, text, raw=raw, id=name)
    rate = next(read_blocks(file, end=0.01, raw=raw)).sample_rate
    return Utterance(file, text, None, entry.first / rate, stop / rate, raw, name)
