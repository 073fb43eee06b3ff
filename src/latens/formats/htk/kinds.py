"""The names and codes of HTK's parameter kinds."""

BASES = (
    *("WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC"),
    *("MFCC", "FBANK", "MELSPEC", "USER", "DISCRETE", "PLP"),
)
# In the order of their names, with their bits. The last two say only how a file is stored.
FLAGS = {
    "0": 0x2000, "E": 0x40, "N": 0x80, "D": 0x100, "A": 0x200, "T": 0x8000, "Z": 0x800,
    "V": 0x4000, "C": 0x400, "K": 0x1000,
}  # fmt: skip
BASE_BITS = 0x3F


def kind_code(name: str) -> int | None:
    """The code of a name such as MFCC_D_A_0, or None if HTK has no such kind."""
    base, *qualifiers = name.upper().split("_")
    if base not in BASES or not FLAGS.keys() >= {*qualifiers}:
        return None
    return BASES.index(base) + sum(FLAGS[one] for one in {*qualifiers})


def kind_name(code: int) -> str:
    """The standard name of a code, without _C and _K."""
    qualifiers = [name for name, bit in FLAGS.items() if code & bit and name not in "CK"]
    return "_".join([BASES[code & BASE_BITS], *qualifiers])
