"""What a model file holds of a recognizer that came from HTK, beyond any other's parts."""

from dataclasses import replace
from typing import Any

import numpy as np

from latens.models.tied_units import TiedUnits
from latens.speech.htk_spelling import HtkSpelling
from latens.speech.spelling import Spelling
from latens.speech.storage import Arrays, _counts, _numbers

_ARRAYS = "sizes", "slot_states", "matrix_of", "transitions", "variance_floor"
_MOST_STATES = 1000


def to_record(spelling: Spelling, tying: TiedUnits) -> tuple[dict[str, Any], Arrays]:
    """More metadata and more arrays."""
    facts: dict[str, Any] = {"pauses_between": tying.pauses_between}
    if isinstance(spelling, HtkSpelling):
        facts |= {"logical": [*spelling.logical.items()], "silence": spelling.silence}
    return {"htk": facts}, {f"htk.{name}": getattr(tying, name) for name in _ARRAYS}


def from_record(
    spelling: Spelling, facts: dict[str, Any], arrays: Arrays
) -> tuple[Spelling, TiedUnits]:
    """The reverse. Raises ValueError if the parts do not fit together."""
    units = (1 + len(spelling.units),)
    sizes = _counts(arrays, "htk.sizes", units, 0, _MOST_STATES)
    n_slots = int(sizes.sum())
    tying = TiedUnits(
        sizes,
        slot_states=_counts(arrays, "htk.slot_states", (n_slots,), 0, n_slots),
        matrix_of=_counts(arrays, "htk.matrix_of", units, 0, len(sizes)),
        transitions=_numbers(arrays, "htk.transitions", (arrays["htk.transitions"].size,), 0, 1.1),
        pauses_between=bool(facts["pauses_between"]),
        variance_floor=_numbers(arrays, "htk.variance_floor", arrays["means"].shape[1:], 0),
    )
    if (
        not np.array_equal(tying.orders[tying.matrix_of], sizes + 2)
        or tying.cell_offsets[-1] != len(tying.transitions)
        or not (tying.orders.all() and tying.fewest_frames[1:].all())
    ):
        raise ValueError("its transitions do not fit its units")
    if "logical" not in facts:
        return spelling, tying
    logical = {str(name): unit for name, unit in facts["logical"]}
    if spelling.lexicon is None or not {*logical.values()} <= {*spelling.units}:
        raise ValueError("its logical names are not those of its units")
    matrices = tying.matrices()
    shares = (matrices[one][0, -1].item() for one in tying.matrix_of[1:])
    skips = {unit: share for unit, share in zip(spelling.units, shares, strict=True) if share}
    parts = spelling.kind, spelling.units, spelling.lexicon
    if (silence := facts["silence"]) is not None and silence not in logical:
        raise ValueError("its silence has no model")
    spelling = HtkSpelling(*parts, logical=logical, skips=skips, silence=silence)
    return spelling, replace(tying, cross_word=spelling.cross_word)
