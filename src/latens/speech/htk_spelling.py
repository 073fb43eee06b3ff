"""From words to HTK's models: contexts, logical names, and skippable pauses."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

from latens.language.lexicon import Lexicon
from latens.models.tied_units import CrossWord
from latens.speech.spelling import Spelling

MAX_SKIPPABLE = 6  # in a pronunciation, each doubling its variants

_IN_CONTEXT = re.compile(r"(?:([^-+]+)-)?([^-+]+)(?:\+([^-+]+))?")


@dataclass(frozen=True, eq=False, kw_only=True)
class HtkSpelling(Spelling):
    """Its units are physical models.

    Attributes
    ----------
    logical : dict
        The unit that each listed name stands for.
    skips : dict
        For each unit that can be passed without a frame, the probability of that.
    silence : str, optional
        Its name, if it is a context. Contexts then cross words, and are left to the search.
    """

    logical: dict[str, str]
    skips: dict[str, float]
    silence: str | None = None

    @cached_property
    def cross_word(self) -> CrossWord | None:
        """What the search needs of such models."""
        if self.silence is None:
            return None
        lefts, dependent, rights = self.contexts
        plain = {name for name in self.logical if not {*name} & {*"-+"}}
        phones = self.silence, *sorted(dependent | plain)
        return CrossWord(phones, lefts | rights, dependent, self._units)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        if self.cross_word is None:
            return self._units
        return {name: number for number, name in enumerate(self.cross_word.phones[1:], 1)}

    @cached_property
    def _units(self) -> dict[str, int]:
        numbers = {name: number for number, name in enumerate(self.units, 1)}
        return {name: numbers[unit] for name, unit in self.logical.items()}

    @cached_property
    def contexts(self) -> tuple[set[str], set[str], set[str]]:
        """The phones that are listed on the left, between neighbours, and on the right."""
        parts = [one.groups() for name in self.logical if (one := _IN_CONTEXT.fullmatch(name))]
        lefts, rights = ({own[side] for own in parts if own[side]} for side in (0, 2))
        return lefts, {phone for left, phone, right in parts if left or right}, rights

    def in_context(self, way: str) -> list[str]:
        """The logical names of a pronunciation. A phone that is no one's context is passed over."""
        if self.cross_word is not None:
            return way.split()
        phones, (lefts, dependent, rights) = way.split(), self.contexts
        counted = [i for i, one in enumerate(phones) if one in lefts or one in rights]
        names = []
        for place, phone in enumerate(phones):
            low, high = bisect_left(counted, place), bisect_right(counted, place)
            before = [f"{phones[counted[low - 1]]}-"] if lefts and low else []
            after = [f"+{phones[counted[high]]}"] if rights and high < len(counted) else []
            names.append("".join([*before, phone, *after]) if phone in dependent else phone)
        return names

    def unlisted(self, names: Iterable[str]) -> set[str]:
        """Those of some results of `in_context` that have no model."""
        return {name for name in names if name not in self._numbers}

    def untrained(self, words: Iterable[str]) -> list[str]:
        """None, since a word with a phone that has no model has no `ways`."""
        return []

    def ways(self, word: str) -> list[tuple[Sequence[str], float]]:
        """Each pronunciation that the models cover, with and without what can be skipped."""
        assert self.lexicon is not None
        ways: list[tuple[Sequence[str], float]] = []
        for way, share in self.lexicon.find(word).items():
            names = self.in_context(way)
            skips = [self.skips.get(self.logical.get(name, ""), 0.0) for name in names]
            if self.unlisted(names) or sum(map(bool, skips)) > MAX_SKIPPABLE:
                continue
            # Entering is paid for in the graph, and so only skipping is paid for here.
            for shares in product(*([None, skip] if skip else [None] for skip in skips)):
                kept = [name for name, skip in zip(names, shares, strict=True) if skip is None]
                if kept and (weight := share * math.prod(filter(None, shares))):
                    ways.append((kept, weight))
        return ways

    def with_lexicon(self, lexicon: Lexicon) -> Self:
        """With more words, which end in the model's short pause if it has one."""
        pause = next((name for name in self.skips if name.lower() == "sp"), None)

        def ended(way: str) -> str:
            return way if pause is None or pause in way.split()[-1:] else f"{way} {pause}"

        entries = lexicon.entries.items()
        return super().with_lexicon(
            Lexicon({word: {ended(way): p for way, p in own.items()} for word, own in entries})
        )
