"""HTK configuration files as front ends, and the reverse."""

import math
import re
from os import PathLike
from pathlib import Path
from typing import Any

from latens.core.errors import FileError, InputError
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.htk.kinds import kind_code, kind_name
from latens.formats.htk.parameters import TICKS
from latens.formats.text import read_text

Value = str | bool | float

# Each setting's field, and HTK's default for it.
_FIELDS: dict[str, tuple[str, Value]] = {
    "NUMCHANS": ("n_filters", 20),
    "NUMCEPS": ("n_cepstra", 12),
    "LPCORDER": ("lpc_order", 12),
    "CEPLIFTER": ("lifter", 22),
    "PREEMCOEF": ("preemphasis", 0.97),
    "USEPOWER": ("power_spectrum", False),
    "ZMEANSOURCE": ("remove_dc", False),
    "RAWENERGY": ("raw_energy", True),
    "ENORMALISE": ("normalise_energy", True),
    "DELTAWINDOW": ("delta_window", 2),
    "ACCWINDOW": ("acceleration_window", 2),
}
# Settings that change the features, with the one value that is matched.
_FIXED: dict[str, Value] = {
    "USEHAMMING": True, "ADDDITHER": 0.0, "DOUBLEFFT": False, "WARPFREQ": 1.0, "CEPSCALE": 1.0,
    "SIMPLEDIFFS": False, "V1COMPAT": False, "USESILDET": False, "STEREOMODE": "",
    "CMEANDIR": "", "VARSCALEDIR": "", "VARSCALEFN": "", "MATTRANFN": "", "VQTABLE": "",
}  # fmt: skip
_FIXED_FOR_ENERGY: dict[str, Value] = {"ESCALE": 0.1, "SILFLOOR": 50.0}
_FIXED_FOR_PLP: dict[str, Value] = {"COMPRESSFACT": 0.33, "USEPOWER": True}
_LINE = re.compile(r"(?:(\w+)\s*:\s*)?(\w+)\s*=\s*(\S.*)")
_TRUTHS = {"T": True, "TRUE": True, "F": False, "FALSE": False}
_DEFAULT_WINDOW = 256_000.0


def read_config(path: str | PathLike[str], sample_rate: int | None = None) -> FeatureSettings:
    """The front end that HCopy would have. `sample_rate` is needed if there is no SOURCERATE.

    Raises
    ------
    FileError
        With the name of every setting that cannot be matched.
    """
    config = Config(Path(path))
    if (kind := config.kind) is None or not config.get("TARGETRATE", 0.0):
        raise FileError(path, "has no TARGETKIND or TARGETRATE. Give the configuration of HCopy.")
    values = {name: config.get(name, default) for name, (_, default) in _FIELDS.items()}
    fixed = _FIXED | (_FIXED_FOR_PLP if kind.startswith("PLP") else {})
    fixed |= _FIXED_FOR_ENERGY if "_E" in kind and values["ENORMALISE"] else {}
    unmatched = [
        f"{name} (only {_spelt(wanted)})" if wanted != "" else name
        for name, wanted in fixed.items()
        if (values[name] if name in values else config.get(name, wanted)) != wanted
    ]
    if unmatched:
        raise FileError(
            path,
            f"asks for what latens cannot match: {', '.join(unmatched)}. Make the features with "
            "HCopy, and leave this file out.",
        )
    if sample_rate is None and (period := config.get("SOURCERATE", 0.0)) < 1:
        raise FileError(path, "has no SOURCERATE. Give the audio's rate with --sample-rate.")
    low, high = config.get("LOFREQ", -1.0), config.get("HIFREQ", -1.0)
    try:
        return FeatureSettings(
            kind,
            round(TICKS / period) if sample_rate is None else sample_rate,
            frame_length=config.get("WINDOWSIZE", _DEFAULT_WINDOW) / TICKS,
            frame_shift=config.get("TARGETRATE", 0.0) / TICKS,
            low_frequency=max(low, 0.0),
            high_frequency=None if high < 0 else high,
            **{_FIELDS[name][0]: value for name, value in values.items()},
        )
    except InputError as error:
        raise FileError(path, f"cannot be matched (TARGETKIND = {kind}). {error}") from None


class Config:
    """The settings of a file that the module HParm sees."""

    def __init__(self, path: Path) -> None:
        self.path = path
        general: dict[str, str] = {}
        own: dict[str, str] = {}
        for number, line in enumerate(read_text(path).upper().split("\n"), 1):
            if line.lstrip().startswith("#INCLUDE"):
                raise FileError(path, f"line {number} is an #include. Paste that file in.")
            if not (line := line.partition("#")[0].strip()):
                continue
            if not (found := _LINE.fullmatch(line)):
                raise FileError(path, f"line {number} is not of the form NAME = VALUE. Correct it.")
            if found[1] in (None, "HPARM", "HWAVE"):
                (own if found[1] else general)[found[2]] = found[3].strip("\"'")
        self.texts = general | own

    @property
    def kind(self) -> str | None:
        """The standard name of its TARGETKIND, if it has one."""
        if (name := self.texts.get("TARGETKIND")) is None:
            return None
        if (code := kind_code(name)) is None:
            raise FileError(self.path, f"has the unknown TARGETKIND {name[:40]!r}. Correct it.")
        return kind_name(code)

    def get(self, name: str, default: Value) -> Any:
        """A value of the type of its default."""
        if (text := self.texts.get(name)) is None or isinstance(default, str):
            return text or default
        try:
            value = _TRUTHS[text] if isinstance(default, bool) else float(text)
            if math.isfinite(value) and type(default)(value) == value:
                return type(default)(value)
        except (KeyError, ValueError):
            pass
        raise FileError(
            self.path, f"{name} is {text[:40]!r}. Give a value such as {_spelt(default)}."
        )


def beyond_htk(settings: FeatureSettings) -> list[str]:
    """What a front end does that HCopy cannot."""
    if isinstance(settings, Precomputed):
        return []
    differences = {
        "level normalisation": settings.normalisation != "none",
        "another mel scale": settings.mel_corner != FeatureSettings.mel_corner,
        "invariants": bool(settings.parsed_kind.invariants),
    }
    return [name for name, differs in differences.items() if differs]


def config_text(settings: FeatureSettings) -> str:
    """The configuration for a front end that has nothing `beyond_htk`."""
    values: dict[str, Value] = {"TARGETKIND": settings.kind.upper()}
    values["TARGETRATE"] = settings.frame_shift * TICKS
    if isinstance(settings, Precomputed):
        values |= {"DELTAWINDOW": settings.delta_window, "ACCWINDOW": settings.acceleration_window}
    else:
        values |= {"SOURCEFORMAT": "WAV", "SOURCERATE": TICKS / settings.sample_rate}
        values |= {"WINDOWSIZE": settings.frame_length * TICKS, "USEHAMMING": True}
        values |= {name: getattr(settings, field) for name, (field, _) in _FIELDS.items()}
        values |= _FIXED_FOR_PLP if settings.parsed_kind.base == "PLP" else {}
        edges = {"LOFREQ": settings.low_frequency, "HIFREQ": settings.high_frequency}
        values |= {name: edge for name, edge in edges.items() if edge}
    return "".join(f"{name} = {_spelt(value)}\n" for name, value in values.items())


def _spelt(value: Value) -> str:
    if isinstance(value, bool):
        return "T" if value else "F"
    return value if isinstance(value, str) else f"{value:.12g}"
