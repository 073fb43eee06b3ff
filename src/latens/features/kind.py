"""HTK's names for feature vectors, such as MFCC_0_D_A, and the invariants that may follow."""

from dataclasses import dataclass
from typing import Self

from latens.core.errors import InputError

BASES = ("MFCC", "FBANK", "PLP", "LPC", "LPCEPSTRA")
INVARIANTS = ("CD", "LE", "CE")
_QUALIFIERS = ("0", "E", "D", "A", "Z")
_DERIVATIVES = ("D", "A")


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
    invariants : tuple of (str, int)
        Each of `INVARIANTS` that is added, in that order, with its number of derivatives.
    """

    base: str
    qualifiers: frozenset[str]
    invariants: tuple[tuple[str, int], ...] = ()

    @classmethod
    def parse(cls, name: str) -> Self:
        """Read a name, in any letter case and with its qualifiers and invariants in any order."""
        (base, *qualifiers), *added = (
            part.strip().split("_") for part in str(name).upper().split("+")
        )
        if base not in BASES or not set(qualifiers) <= set(_QUALIFIERS):
            raise InputError(
                f"{name!r} is not a feature kind. Give one of {', '.join(BASES)}, followed by any "
                "of _0 _E _D _A _Z, and then any of +CD +LE +CE, as in MFCC_0_D_A or MFCC_0+CE."
            )
        if any("A" in own and "D" not in own for own in [qualifiers, *added]):
            raise InputError(f"{name} has accelerations (_A) without deltas. Add _D before each.")
        if "0" in qualifiers and base not in ("MFCC", "PLP"):
            raise InputError(f"{base} has no zeroth cepstrum (_0). Use _E for the energy.")
        return cls(base, frozenset(qualifiers), _read_invariants(name, added))

    @property
    def has_filters(self) -> bool:
        """Whether the features come from a filter bank, and so have a band."""
        return not self.base.startswith("LPC")

    @property
    def n_derivatives(self) -> int:
        """Those of the base kind: 1 with deltas, and 2 with accelerations too."""
        return len(self.qualifiers.intersection(_DERIVATIVES))

    def invariants_at(self, order: int) -> list[str]:
        """The invariants among the statics (0), the deltas (1) or the accelerations (2)."""
        return [name for name, n_derivatives in self.invariants if n_derivatives >= order]

    def __contains__(self, qualifier: str) -> bool:
        return qualifier in self.qualifiers

    def __str__(self) -> str:
        parts = [[self.base, *(name for name in _QUALIFIERS if name in self)]]
        parts += [[name, *_DERIVATIVES[:count]] for name, count in self.invariants]
        return "+".join(map("_".join, parts))


def _read_invariants(kind: str, parts: list[list[str]]) -> tuple[tuple[str, int], ...]:
    found: dict[str, int] = {}
    for name, *qualifiers in parts:
        if name not in INVARIANTS:
            raise InputError(
                f"{kind!r} adds {name!r}, which is not an invariant. After each +, give CD "
                "(correlation dimension), LE (Lyapunov exponent) or CE (correlation entropy)."
            )
        if not set(qualifiers) <= set(_DERIVATIVES):
            raise InputError(
                f"In {kind!r}, {name} can take only _D and _A. Put other qualifiers before the "
                f"first +, as in MFCC_0_Z+{name}_D."
            )
        if name in found:
            raise InputError(f"{kind!r} adds {name} twice. Give it once: {name}_D includes {name}.")
        found[name] = len(set(qualifiers))
    return tuple((name, found[name]) for name in INVARIANTS if name in found)
