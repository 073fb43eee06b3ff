"""Telling the forms of a corpus apart."""

import os
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path

from latens.core.errors import BadFilesError, FileError, InputError
from latens.formats.audio import AUDIO_SUFFIXES, RawFormat
from latens.formats.corpus.folders import (
    ANNOTATION_SUFFIXES,
    find_audio,
    is_audacity,
    read_annotation,
    read_folder,
    read_recording,
)
from latens.formats.corpus.kaldi import (
    is_feature_list,
    is_kaldi_directory,
    read_kaldi,
    read_kaldi_archive,
    read_kaldi_features,
)
from latens.formats.corpus.lists import read_list
from latens.formats.corpus.utterance import Utterance
from latens.formats.frames import FEATURE_SUFFIXES
from latens.formats.tables import TABLE_SUFFIXES


def read_corpus(
    source: str | PathLike[str],
    *,
    pattern: str | None = None,
    raw: RawFormat | None = None,
    tier: str | Sequence[str] | None = None,
    mlf: str | PathLike[str] | None = None,
) -> list[Utterance]:
    """List labelled recordings, without opening them.

    Parameters
    ----------
    source : path
        A table with the columns `path` and `text`, and optionally `speaker`, `start` and `end`;
        a folder of label folders; a folder of audio beside `.txt` or `.lab` transcripts, or
        beside TextGrid, ELAN or Audacity annotations; one such recording or annotation; a
        folder to read by `pattern`; a Kaldi data directory or its `feats.scp`; or an HTK
        script file, ending in `.scp`. Files of precomputed features may stand in for the audio.
    pattern : str, optional
        Where the labels stand in the files' names, as in ``{text}_{speaker}_{take}.flac`` or
        ``{speaker}/{text}/{take}.wav``.
    raw : RawFormat, optional
        How to read audio that has no header.
    tier : str or sequence of str, optional
        The tier of the annotations whose intervals are the utterances, or one for each speaker.
        By default, the only one that has text.
    mlf : path, optional
        The labels of a script file. By default, the `.mlf` of its name or else `words.mlf`.

    Returns
    -------
    list of Utterance
        Each with its text, in the order of the list, or else of the paths and the times.

    Raises
    ------
    FileError
        If the source as a whole cannot be used.
    BadFilesError
        With every entry that lacks a label or is otherwise unusable.
    """
    path = _source(source)
    tiers = [tier] if isinstance(tier, str) else list(dict.fromkeys(tier or ()))
    if tiers and pattern is not None:
        raise InputError("the labels come from a pattern or from a tier. Give only one of them")
    if mlf is not None or path.suffix.lower() == ".scp":
        if tiers or pattern is not None:
            raise InputError("a script file has neither a pattern nor tiers. Leave them out")
        return _read_script(path, None if mlf is None else Path(mlf), raw, need_text=True)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
        if pattern is None and not tiers and is_kaldi_directory(path):
            return read_kaldi(path, raw, need_text=True)
        return read_folder(path, pattern, tiers, raw)
    if pattern is not None:
        raise InputError(f"a pattern applies to a folder, and {fspath(source)} is not one")
    if path.suffix.lower() in AUDIO_SUFFIXES | FEATURE_SUFFIXES:
        return read_recording(path, tiers, raw)
    if path.suffix.lower() in ANNOTATION_SUFFIXES or is_audacity(path):
        return read_annotation(path, tiers, raw)
    if tiers:
        raise FileError(path, "is not a folder, a recording or an annotation, so it has no tiers")
    return read_list(path, raw, need_text=True)


def find_recordings(
    inputs: Iterable[str | PathLike[str]], *, raw: RawFormat | None = None
) -> list[Utterance]:
    """List recordings, labelled or not, without opening them.

    Parameters
    ----------
    inputs : iterable of paths
        Audio files, folders to search with their sub-folders, tables with a `path` column, Kaldi
        data directories, `.scp` lists and `.ark` archives.
        A file is a table if its suffix is in `TABLE_SUFFIXES`.
    raw : RawFormat, optional
        How to read audio that has no header.

    Returns
    -------
    list of Utterance
        In the order of `inputs`, with such labels as a table or a Kaldi directory gives.

    Raises
    ------
    BadFilesError
        With the problems of all the inputs.
    """
    utterances: list[Utterance] = []
    problems: list[FileError] = []
    for path in map(_source, [inputs] if isinstance(inputs, str | PathLike) else inputs):
        try:
            utterances += _recordings_of(path, raw)
        except FileError as problem:
            problems.append(problem)
        except BadFilesError as error:
            problems += error.problems
    if problems:
        raise BadFilesError(problems)
    return utterances


def _source(name: str | PathLike[str]) -> Path:
    """A Kaldi directory may be given by its `wav.scp`."""
    path = Path(name)
    return path.parent if path.name == "wav.scp" else path


def _recordings_of(path: Path, raw: RawFormat | None) -> list[Utterance]:
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
        if is_kaldi_directory(path):
            return read_kaldi(path, raw, need_text=False)
        return find_audio(path, raw)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_list(path, raw, need_text=False)
    if path.suffix.lower() == ".scp":
        return _read_script(path, None, raw, need_text=False)
    if path.suffix.lower() == ".ark":
        return read_kaldi_archive(path)
    return [Utterance(path, raw=raw)]


def _read_script(
    path: Path, mlf: Path | None, raw: RawFormat | None, *, need_text: bool
) -> list[Utterance]:
    from latens.formats.corpus.htk import read_script_corpus

    if mlf is None and is_feature_list(path):
        return read_kaldi_features(path, need_text=need_text)
    return read_script_corpus(path, mlf, raw, need_text=need_text)
