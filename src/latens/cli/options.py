"""Arguments and options that mean the same in every command."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import latens
from latens.core.errors import InputError

if TYPE_CHECKING:
    from latens.formats.audio import RawFormat
    from latens.speech.labels import Adapt as Adapting
    from latens.speech.noise import Noise

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file written by `latens train`.")]
CorpusPath = Annotated[
    Path,
    Argument(
        metavar="CORPUS",
        help="A list with path and text columns, a folder of label folders, audio beside "
        "transcripts or annotations, a folder with --pattern, a Kaldi data directory, or an "
        "HTK script file. Precomputed features may stand in for the audio.",
    ),
]
Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Audio files, folders or lists.")]

SystemPath = Annotated[Path, Argument(metavar="MODEL", help="A file written by `latens identify`.")]
TablePath = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV or spreadsheet file.")]

Time = Annotated[str | None, Option(metavar="NAME", help="The time column. [default: found]")]
KnownInputs = Annotated[
    str | None, Option("--inputs", metavar="C,D", help="Columns that are known in advance.")
]
Order = Annotated[int | None, Option(metavar="N", help="Hidden states. [default: chosen]")]
Period = Annotated[float | None, Option(metavar="ROWS", help="Another cycle to try.")]
Regimes = Annotated[
    str | None, Option(metavar="NAME", help="Dynamics by month, hour or none. [default: chosen]")
]
Level = Annotated[float, Option(metavar="SHARE", help="What the intervals should hold.")]

Pattern = Annotated[
    str | None,
    Option(help="Where file names hold the labels, as in '{text}_{speaker}_{take}.wav'."),
]
Mlf = Annotated[
    Path | None,
    Option(metavar="FILE", help="The labels of an HTK script file. [default: beside it]"),
]
Tiers = Annotated[
    list[str] | None,
    Option("--tier", metavar="NAME", help="The annotation tier with the text. Repeat for more."),
]
LanguageModel = Annotated[Path | None, Option("--lm", metavar="ARPA", help="An n-gram model.")]
Grammar = Annotated[Path | None, Option(metavar="JSGF", help="The sentences that may be said.")]
MoreWords = Annotated[
    Path | None, Option("--lexicon", metavar="FILE", help="Pronunciations to add to the model's.")
]
LmWeight = Annotated[float | None, Option(metavar="X", help="[default: the model's]")]
Penalty = Annotated[
    float | None, Option(metavar="NATS", help="The cost of each word. [default: the model's]")
]
Adapt = Annotated[bool, Option("--adapt", help="Search twice, adapting to each speaker.")]
Environment = Annotated[
    bool, Option("--environment", help="Adapt to all the recordings together, whoever speaks.")
]

Lexicon = Annotated[
    Path | None, Option(metavar="FILE", help="CMU, HTK or Kaldi pronunciations, for phones.")
]
Units = Annotated[
    str | None,
    Option(metavar="KIND", help="phrases, words, letters or phones. [default: suits the labels]"),
]
Family = Annotated[
    str, Option(metavar="NAME", help="hmm, gmm (no order of frames), ldm, segment or mixar.")
]
States = Annotated[
    int | None, Option(metavar="N", help="In each word or phone. [default: follows its length]")
]
Mixtures = Annotated[
    int | None, Option(metavar="N", help="Gaussians in each state. [default: follows the data]")
]
Perturb = Annotated[
    bool, Option(help="Also learn phrases from copies with another speed, colour and noise.")
]
Mmi = Annotated[
    bool | None, Option(help="End with discriminative training. [default: where it helps]")
]

Rescore = Annotated[bool, Option("--rescore", help="Let segment models decide with the hmm.")]
StateSize = Annotated[
    int | None,
    Option("--order", metavar="N", help="The state's size in an ldm or a segment; a mixar's lags."),
]
Form = Annotated[
    str | None,
    Option(metavar="KIND", help="canonical or free. [default: free for an ldm or a high order]"),
]

Noises = Annotated[
    list[Path] | None, Option("--noise", metavar="FILE...", help="Recordings or folders of noise.")
]
NoisePart = Annotated[
    str | None, Option(metavar="FROM-TO", help="Shares of each noise's length, as in 0-0.5.")
]
RawRate = Annotated[int | None, Option(metavar="HZ", help="The rate of audio with no header.")]
RawEncoding = Annotated[
    str, Option(metavar="NAME", help="Its samples: s16le, s16be, s24le, f32le, u8, ulaw, alaw...")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Threads. [default: one for each core]")]
Seed = Annotated[int, Option(metavar="N", help="Seeds everything that is random.")]
IdleSeed = Annotated[int, Option("--seed", metavar="N", help="Changes nothing: no step is random.")]
Sheet = Annotated[
    Path | None,
    Option("--csv", metavar="FILE.csv", help="Also write the results as a spreadsheet."),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with figures.")]

Kind = Annotated[
    str,
    Option(
        "--features",
        metavar="KIND",
        help="MFCC, FBANK, PLP, LPC or LPCEPSTRA, and _0 _E _D _A _Z. Then any of the invariants "
        "+CD +LE +CE, each with its own _D and _A.",
    ),
]
_FOLLOWS = "[default: follows the audio]"
SampleRate = Annotated[int | None, Option(metavar="HZ", help=f"Work at this rate. {_FOLLOWS}")]
Band = Annotated[str | None, Option(metavar="LOW-HIGH", help=f"In Hz, as in 300-3400. {_FOLLOWS}")]
FrameLength = Annotated[float | None, Option(metavar="MS", help=f"In milliseconds. {_FOLLOWS}")]
FrameShift = Annotated[float | None, Option(metavar="MS", help="[default: 0.4 of the length]")]


def names(listed: str | None) -> list[str] | None:
    """Column names, separated by commas. One that holds a comma goes in double quotes."""
    if listed is None:
        return None
    return [
        name.strip()
        for name in next(csv.reader([" ".join(listed.splitlines())], skipinitialspace=True))
        if name.strip()
    ]


def raw_format(rate: int | None, encoding: str) -> "RawFormat | None":
    """What --raw-rate and --raw-encoding say."""
    return None if rate is None else latens.RawFormat(rate, encoding)


def front_end_settings(
    sample_rate: int | None, band: str | None, frame_length: float | None, frame_shift: float | None
) -> dict[str, Any]:
    """The front-end options as fields of `FeatureSettings`, in Hz and seconds."""
    edges = _two_numbers(band or "")
    if band is not None and edges is None:
        raise InputError(f"--band is {band!r}. Give two frequencies in Hz, as in 300-3400.")
    return {
        "sample_rate": sample_rate,
        "low_frequency": edges and edges[0],
        "high_frequency": edges and edges[1],
        "frame_length": None if frame_length is None else frame_length / 1000,
        "frame_shift": None if frame_shift is None else frame_shift / 1000,
    }


def adapting(adapt: bool, environment: bool) -> "Adapting":
    """What --adapt and --environment say."""
    return "environment" if environment else adapt


def read_noise(
    files: list[Path] | None, part: str | None, raw: "RawFormat | None"
) -> "Noise | None":
    """What --noise and --noise-part say."""
    shares = _two_numbers(part or "0-1")
    if shares is None or (part and not files):
        raise InputError("--noise-part needs --noise, and two shares of its length, as in 0-0.5.")
    return latens.Noise.read(files, raw).part(*shares) if files else None


def snr_range(snr: str) -> tuple[float, float]:
    """What --snr says."""
    text = snr.lower().replace("db", "")
    # A comma may be a decimal one.
    if "," in text or (ends := _two_numbers(text) or _two_numbers(f"{text}:{text}")) is None:
        raise InputError(f"--snr is {snr!r}. Give decibels, as in 7.5, or a range, as in 0-20.")
    return ends


def number_range(option: str, text: str | None, example: str) -> tuple[float, float] | None:
    """What an option of two numbers says."""
    ends = _two_numbers(text or "")
    if text is not None and ends is None:
        raise InputError(f"{option} is {text!r}. Give two numbers, as in {example}.")
    return ends


def _two_numbers(text: str) -> tuple[float, float] | None:
    number = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)\s*"
    found = re.fullmatch(f"{number}[-:,]{number}", text)
    return None if found is None else (float(found[1]), float(found[2]))


def check_report(report: Path | None, model: Path | None = None) -> None:
    """Refuse, before any work is done, a page that cannot be written or would replace data."""
    from latens.formats.output import check_replaceable

    if report is not None:
        if model is not None and report.resolve() == model.resolve():
            raise InputError(
                "The report would replace the other output. Give them different names."
            )
        check_replaceable(report, b'<meta name="generator" content="latens">', "a latens report")
