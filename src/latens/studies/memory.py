"""What a study keeps: features, so that they are made once, and results, so that it can resume."""

import hashlib
import json
import logging
import os
import pickle
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import platformdirs

from latens.core.arrays import Ints
from latens.core.errors import FileError
from latens.core.version import __version__
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.formats.output import atomic_write, check_writable
from latens.speech.checkpoints import stamp
from latens.speech.listening import Heard
from latens.speech.reader import Hearing, Held, Reader
from latens.speech.recordings import Survey
from latens.speech.takes import Takes

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RememberingReader(Reader):
    """Serves any part of one `corpus`. The front end is chosen on all of it, without its labels."""

    corpus: list[Utterance]
    _surveys: dict[str, Survey] = field(default_factory=dict)
    _takes: dict[tuple[FeatureSettings, int], Takes] = field(default_factory=dict)
    _stored: dict[tuple[FeatureSettings, bool], Takes] = field(default_factory=dict)
    _heard: dict[FeatureSettings, dict[Utterance, Heard | FileError]] = field(default_factory=dict)

    def survey(self, utterances: Sequence[Utterance], front_end: dict[str, Any]) -> Survey:
        """That of the whole corpus, with the frames of this part."""
        if (key := repr(front_end)) not in self._surveys:
            self._surveys[key] = super().survey(self.corpus, front_end)
        whole = self._surveys[key]
        return whole._replace(n_frames=whole.n_frames * len(utterances) // len(self.corpus) + 1)

    def takes(
        self, utterances: Sequence[Utterance], settings: FeatureSettings, n_copies: int, seed: int
    ) -> Takes:
        """The first copies are the same however many are made."""
        known = self._takes.get((settings, seed))
        if known is None or known.copy_lengths.shape[1] < n_copies:
            known = super().takes(self.corpus, settings, n_copies, seed)
            self._takes[settings, seed] = self._stored[settings, True] = known
        return known[self._places(utterances)].with_copies(n_copies)

    def store(
        self, utterances: Sequence[Utterance], settings: FeatureSettings, *, as_words: bool
    ) -> Takes:
        """Those with noise are made anew."""
        if not self._has(utterances):
            return super().store(utterances, settings, as_words=as_words)
        if (key := (settings, as_words)) not in self._stored:
            self._stored[key] = super().store(self.corpus, settings, as_words=as_words)
        return self._stored[key][self._places(utterances)].with_copies(0)

    def hearing(
        self, utterances: Sequence[Utterance], settings: FeatureSettings, *, as_words: bool
    ) -> Hearing:
        """From those that were trained on, or else from memory, after reading any that are new."""
        if (stored := self._stored.get((settings, as_words))) and self._has(utterances):
            heard = stored.heard[self._places(utterances)].fetch(self.executor)
            return Held(self.executor, self.progress, as_words, heard)
        known = self._heard.setdefault(settings, {})
        if new := [one for one in utterances if one not in known]:
            made = super().hearing(new, settings, as_words=as_words).held().heard
            known.update(zip(new, made, strict=True))
        return Held(self.executor, self.progress, as_words, [known[one] for one in utterances])

    @cached_property
    def _place_of(self) -> dict[Utterance, int]:
        return {one: place for place, one in enumerate(self.corpus)}

    def _has(self, utterances: Sequence[Utterance]) -> bool:
        return all(one in self._place_of for one in utterances)

    def _places(self, utterances: Sequence[Utterance]) -> Ints:
        return np.array([self._place_of[one] for one in utterances], np.int64)


@dataclass(eq=False)
class Journal:
    """Counts of errors in a `folder`, a small file for each piece of work. They hold no text."""

    folder: Path
    is_temporary: bool
    found: int = 0

    @classmethod
    def of(
        cls, folder: str | os.PathLike[str] | None, corpus: list[Utterance], *facts: Any
    ) -> Self:
        """The one for these recordings and `facts`, inside a folder or else the user's cache."""
        files = [(one, stamp(one.path)) for one in corpus]
        name = _digest(repr((__version__, files)).encode() + pickle.dumps(facts))
        home = (
            platformdirs.user_cache_path("latens") / "studies" if folder is None else Path(folder)
        )
        if folder is not None:
            check_writable(home / name / "entry")
        return cls(home / name, is_temporary=folder is None)

    def read(self, *key: object) -> Any:
        """What was written under a key, or None."""
        try:
            entry = json.loads(self._path(key).read_bytes())
        except (OSError, ValueError):
            return None
        self.found += 1
        return entry

    def write(self, entry: Any, *key: object) -> None:
        """Keep an entry. A cache that cannot be written costs only the power to resume."""
        try:
            atomic_write(self._path(key), json.dumps(entry).encode(), durable=False)
        except FileError:
            if not self.is_temporary:
                raise
            _LOGGER.warning("No cache can be written, so give a journal if the study is to resume.")

    def close(self) -> None:
        """The study is complete."""
        if self.is_temporary:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, key: tuple[object, ...]) -> Path:
        return self.folder / f"{_digest(repr(key).encode())}.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
