"""HTK's names for feature vectors, such as MFCC_0_D_A."""

from dataclasses import dataclass
from typing import Self

from latens.core.errors import InputError

BASES = ("MFCC", "FBANK", "PLP", "LPC", "LPCEPSTRA")
_QUALIFIERS = ("0", "E", "D", "A", "Z")


@dataclass(frozen=True)
class FeatureKind:
    """A base kind and its qualifiers.

    Attributes
    ----------
    base : str
        One of `BASES`.
    qualifiers : frozenset of str
        0 adds the zeroth cepstrum, E the log energy, D deltas and A accelerations.
        Z removes the recording's mean from every static column but the energy.
    """

    base: str
    qualifiers: frozenset[str]

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read a name, in any letter case and with its qualifiers in any order."""
        base, *qualifiers = str(name).strip().upper().split("_")
        if base not in BASES or not set(qualifiers) <= set(_QUALIFIERS):
            raise InputError(
                f"{name!r} is not a feature kind. Give one of {', '.join(BASES)}, followed by any "
                "of _0 _E _D _A _Z, as in MFCC_0_D_A."
            )
        if "A" in qualifiers and "D" not in qualifiers:
            raise InputError(f"{name} has accelerations (_A) without deltas. Add _D.")
        if "0" in qualifiers and base not in ("MFCC", "PLP"):
            raise InputError(f"{base} has no zeroth cepstrum (_0). Use _E for the energy.")
        return cls(base, frozenset(qualifiers))

    @property
    def has_filters(self) -> bool:
        """Whether the features come from a filter bank, and so have a band."""
        return not self.base.startswith("LPC")

    def __contains__(self, qualifier: str) -> bool:
        return qualifier in self.qualifiers

    def __str__(self) -> str:
        return "_".join([self.base, *(name for name in _QUALIFIERS if name in self)])
