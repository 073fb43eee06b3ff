"""latens speaker enrol, add, remove, identify, verify and evaluate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import latens
from latens.cli import options
from latens.cli.console import fail_on_problems, print_json, print_table, printable, progress_bars
from latens.core.errors import FileError

if TYPE_CHECKING:
    from latens.formats.corpus import Utterance
    from latens.speech.speakers.verifier import Verifier

NOT_ACCEPTED = 3
_NAMES_SHOWN = 30

app = typer.Typer(help="Enrol speakers, and identify or verify them.", no_args_is_help=True)

Model = Annotated[Path, Argument(metavar="MODEL", help="A file from `latens speaker enrol`.")]
Corpus = Annotated[
    Path,
    Argument(
        metavar="CORPUS",
        help="A list with path and speaker columns, a folder of speakers' folders, a folder with "
        "--pattern, or a Kaldi data directory.",
    ),
]
Pattern = Annotated[
    str | None, Option(help="Where file names hold the speaker, as in '{speaker}_*.wav'.")
]
Changed = Annotated[
    Path | None, Option("--output", "-o", metavar="MODEL", help="[default: the same file]")
]
FalseAlarm = Annotated[
    float, Option(metavar="RATE", help="The share of impostors that may be accepted.")
]


@app.command()
def enrol(
    corpus: Corpus,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    background: Annotated[
        Path | None, Option(metavar="CORPUS", help="Ten or more other people, to compare with.")
    ] = None,
    family: Annotated[
        str, Option(metavar="NAME", help="gmm, mixar, ldm, waveform, some joined by +, or fusion.")
    ] = "gmm",
    pattern: Pattern = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Make a model of the speakers in a corpus."""
    from latens.formats.model_file import check_replaceable

    check_replaceable(output)
    raw = options.raw_format(raw_rate, raw_encoding)
    # The pattern is for whichever of the two is a folder.
    own, *others = (
        latens.read_speakers(one, pattern=pattern if one.is_dir() else None, raw=raw)
        for one in (corpus, background)
        if one is not None
    )
    with progress_bars() as progress:
        verifier = latens.Verifier.enrol(
            own, *others, family=family, n_jobs=jobs, random_state=seed, progress=progress
        )
    _save(verifier, output, json)


@app.command()
def add(
    model: Model,
    corpus: Corpus,
    output: Changed = None,
    pattern: Pattern = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Enrol more speakers, leaving the others as they are."""
    raw, verifier = options.raw_format(raw_rate, raw_encoding), latens.load(model, latens.Verifier)
    utterances = latens.read_speakers(corpus, pattern=pattern, raw=raw)
    with progress_bars() as progress:
        _save(verifier.add(utterances, n_jobs=jobs, progress=progress), output or model, json)


@app.command()
def remove(
    model: Model,
    speakers: Annotated[list[str], Argument(metavar="SPEAKER...")],
    output: Changed = None,
    json: options.Json = False,
) -> None:
    """Take speakers out, leaving the others as they are."""
    _save(latens.load(model, latens.Verifier).remove(speakers), output or model, json)


@app.command()
def identify(
    model: Model,
    inputs: options.Inputs,
    false_alarm: FalseAlarm = 0.01,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Say which enrolled speaker is likeliest in each recording."""
    verifier = latens.load(model, latens.Verifier)
    utterances = latens.find_recordings(inputs, raw=options.raw_format(raw_rate, raw_encoding))
    _decide(verifier, utterances, [None] * len(utterances), false_alarm, jobs, json)


@app.command()
def verify(
    model: Model,
    inputs: options.Inputs,
    speaker: Annotated[
        str | None, Option(metavar="NAME", help="Who is claimed. [default: as a list says]")
    ] = None,
    false_alarm: FalseAlarm = 0.01,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Accept or reject each recording as a speaker's. The exit status is 3 unless all pass.

    This does not detect replayed or synthetic voices.
    """
    verifier = latens.load(model, latens.Verifier)
    verifier.threshold(false_alarm)
    utterances = latens.find_recordings(inputs, raw=options.raw_format(raw_rate, raw_encoding))
    claims = [one.speaker if speaker is None else speaker for one in utterances]
    for claim in dict.fromkeys(claims):
        if claim is None:
            raise latens.InputError("Nobody is claimed. Give --speaker, or a list with speakers.")
        verifier.place_of(claim)
    if not _decide(verifier, utterances, claims, false_alarm, jobs, json):
        raise typer.Exit(NOT_ACCEPTED)


@app.command()
def evaluate(
    model: Model,
    corpus: Corpus,
    trials: Annotated[
        Path | None, Option(metavar="FILE", help="Pairs of speaker and path. [default: all]")
    ] = None,
    false_alarm: FalseAlarm = 0.01,
    pattern: Pattern = None,
    report: options.Report = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Measure the error rates on recordings whose speakers are known."""
    options.check_report(report, model)
    raw, verifier = options.raw_format(raw_rate, raw_encoding), latens.load(model, latens.Verifier)
    utterances = latens.read_speakers(corpus, pattern=pattern, raw=raw)
    with progress_bars() as progress:
        found = verifier.evaluate(
            utterances, trials, false_alarm=false_alarm, n_jobs=jobs, progress=progress
        )
    if report is not None:
        latens.write_report(found, report, title=f"{model.name} on {corpus.name}")
    if json:
        print_json(found.to_dict())
    else:
        print_table("With 95% intervals, by resampling speakers", list(found.summary.items()))


def describe(verifier: "Verifier") -> dict[str, Any]:
    """What `latens info` says of a speaker model."""
    calibration = verifier.calibration
    threshold = None if calibration is None else verifier.threshold()
    return {
        "family": verifier.family,
        "sample_rate": verifier.sample_rate,
        "speakers": verifier.speakers,
        "seconds_of_speech": [one.seconds for one in verifier.enrolled.values()],
        "background_speakers": verifier.n_background,
        "threshold": threshold,
        "expected_miss_rate": calibration and calibration.miss_rate(verifier.threshold()),
        "lowest_false_alarm_rate": calibration and calibration.lowest_rate,
    }


def print_description(verifier: "Verifier") -> None:
    """The same for people."""
    said, names = describe(verifier), verifier.speakers
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    rows = [
        ("Speakers", ", ".join(names[:_NAMES_SHOWN]) + more or "none"),
        ("Background", f"{verifier.n_background or 'no'} speakers"),
        ("Family", f"{verifier.family}, at {verifier.sample_rate} Hz"),
    ]
    if verifier.calibration is None:
        rows.append(("Threshold", "none: too few speakers, so it identifies but cannot verify"))
    else:
        rows += [
            ("Threshold", f"{said['threshold']:.2f}, for 1% false alarms"),
            ("", f"it missed {said['expected_miss_rate']:.0%} of true speakers in rehearsal"),
            ("Lowest rate", f"{100 * said['lowest_false_alarm_rate']:g}% false alarms"),
        ]
    print_table("Speaker model", rows)


def _save(verifier: "Verifier", path: Path, json: bool) -> None:
    from latens.formats.model_file import check_replaceable

    check_replaceable(path)
    verifier.save(path)
    if json:
        print_json(describe(verifier))
    else:
        print_description(verifier)
        print(f"\nSaved {printable(path)}")


def _decide(
    verifier: "Verifier",
    utterances: "list[Utterance]",
    claims: list[str | None],
    false_alarm: float,
    jobs: int | None,
    json: bool,
) -> bool:
    """Print each decision, and say whether all were acceptances."""
    with progress_bars() as progress:
        results = verifier.score_each(utterances, n_jobs=jobs, progress=progress)
    decided = [
        (said, verifier.decide(one, claim, false_alarm))
        for said, one, claim in zip(utterances, results, claims, strict=True)
        if not isinstance(one, FileError)
    ]
    if json:
        print_json([{"path": said.name, **one.to_dict()} for said, one in decided])
    else:
        for said, one in decided:
            if one.reason:
                cells = [f"cannot decide: {one.reason}"]
            else:
                doubt = "" if one.outcome != "rejected" else "may be nobody enrolled"
                cells = [str(one.speaker), f"{one.score:.2f}", one.outcome if claims[0] else doubt]
            print("\t".join(map(printable, [said.name, *cells])).rstrip())
    fail_on_problems(results)
    return all(one.accepted for _, one in decided)
