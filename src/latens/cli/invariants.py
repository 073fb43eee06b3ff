"""latens invariants."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import latens
from latens.cli import options
from latens.cli.console import fail_on_problems, print_json, print_table, printable, progress_bars

if TYPE_CHECKING:
    from latens.series.survey import Invariants

_CHOSEN = "[default: chosen]"
_TITLES = "Lyapunov exponent", "Correlation dimension", "Correlation entropy"
_SHEET = (
    *("path", "column", "samples", "verdict", "units"),
    *(
        name + part
        for name in ("lyapunov", "correlation_dimension", "correlation_entropy")
        for part in ("", "_uncertainty", "_slope")
    ),
    *("delay", "dimension", "theiler", "p_value"),
)


def invariants(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Tables, recordings, or folders of them.")
    ],
    column: Annotated[
        str | None, Option(metavar="A,B", help="Names or numbers. [default: all that are measured]")
    ] = None,
    dt: Annotated[
        float | None, Option(metavar="STEP", help="Time between samples. [default: the file's]")
    ] = None,
    time: options.Time = None,
    samples: Annotated[
        str | None, Option(metavar="FROM:TO", help="Use only these, as in 1000:5000 or 1000:.")
    ] = None,
    shared: Annotated[
        bool, Option("--shared", help="Use the same settings for all, so that they compare.")
    ] = False,
    spectrum: Annotated[bool, Option("--spectrum", help="Add all Lyapunov exponents.")] = False,
    surrogates: Annotated[
        int, Option(metavar="N", help="Test against N surrogates of linear noise, such as 39.")
    ] = 0,
    delay: Annotated[int | None, Option(metavar="SAMPLES", help=_CHOSEN)] = None,
    dimension: Annotated[int | None, Option(metavar="N", help=_CHOSEN)] = None,
    theiler: Annotated[int | None, Option(metavar="SAMPLES", help=_CHOSEN)] = None,
    embedding: Annotated[str, Option(metavar="KIND", help="delay or svd.")] = "delay",
    method: Annotated[
        str | None, Option(metavar="NAME", help="For the exponent: jacobian or divergence.")
    ] = None,
    neighbours: Annotated[int | None, Option(metavar="N", help=_CHOSEN)] = None,
    fit_range: Annotated[
        str | None, Option(metavar="FROM-TO", help="The times of divergence to fit.")
    ] = None,
    radii: Annotated[
        str | None, Option(metavar="FROM-TO", help="The radii to fit, in standard deviations.")
    ] = None,
    csv: options.Sheet = None,
    report: options.Report = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Measure chaos: the Lyapunov exponent, correlation dimension and entropy of each series."""
    from latens.formats.spreadsheet import check_spreadsheet, write_spreadsheet

    options.check_report(report, csv)
    if csv:
        check_spreadsheet(csv, _SHEET)
    with progress_bars() as progress:
        survey = latens.invariants(
            files,
            columns=options.names(column),
            time=time,
            dt=dt,
            samples=_as_slice(samples),
            shared=shared,
            spectrum=spectrum,
            surrogates=surrogates,
            raw=options.raw_format(raw_rate, raw_encoding),
            n_jobs=jobs,
            random_state=seed,
            progress=progress,
            delay=delay,
            dimension=dimension,
            theiler=theiler,
            embedding=embedding,
            method=method,
            neighbours=neighbours,
            fit_range=options.number_range("--fit-range", fit_range, "0.5-2"),
            radii=options.number_range("--radii", radii, "0.05-0.2"),
        )
    if csv and survey.rows:
        write_spreadsheet(csv, _SHEET, map(_sheet_row, survey.rows))
    if report and survey.rows:
        latens.write_report(survey, report)
    if json:
        print_json([row.to_dict() for row in survey.rows])
    elif len(survey.rows) == 1:
        _print_one(survey.rows[0])
    elif survey.rows:
        _print_many(survey.rows, shared)
    fail_on_problems(survey.problems, "input")


def _as_slice(text: str | None) -> slice:
    found = re.fullmatch(r"\s*(\d{0,15})\s*[:-]\s*(\d{0,15})\s*", text or ":")
    if found is None:
        raise latens.InputError(f"--samples is {text!r}. Give two counts from 0, as in 1000:5000.")
    return slice(*(int(end) if end else None for end in found.groups()))


def _print_one(row: "Invariants") -> None:
    lines: list[tuple[str, object]] = [("Verdict", row.verdict)]
    for title, one in zip(_TITLES, row.measures.values(), strict=True):
        lines += [(title, one), ("", one.settings)]
    if row.spectrum:
        lines.append(("Spectrum", ", ".join(one.brief for one in row.spectrum.exponents)))
    if row.surrogates:
        lines.append(("Surrogate test", row.surrogates))
    step = "" if row.clock.unit == "sample" else f", dt = {row.clock.step:.6g}"
    print_table(printable(f"{row.name}: {row.samples:,} samples{step}"), lines)


def _print_many(rows: "tuple[Invariants, ...]", shared: bool) -> None:
    columns: dict[str, list[Any]] = {
        "file": [row.path for row in rows],
        "column": [row.column or "" for row in rows],
        "exponent": [row.lyapunov.brief for row in rows],
        "dimension": [row.correlation_dimension.brief for row in rows],
        "entropy": [row.correlation_entropy.brief for row in rows],
        "per": [row.clock.unit for row in rows],
        "verdict": [row.verdict for row in rows],
        "p": [row.surrogates and f"{row.surrogates.p_value:.3g}" for row in rows],
        "spectrum": [
            row.spectrum and ", ".join(one.brief for one in row.spectrum.exponents) for row in rows
        ],
    }
    table = [[name, *cells] for name, cells in columns.items() if any(cells)]
    print_table("Invariants", list(zip(*table, strict=True)))
    if not all(one.has_scaling_region for row in rows for one in row.measures.values()):
        remedy = "" if shared else " only under --shared"
        print(
            f"\nIn brackets: no scaling region. Such a slope is no invariant, and compares{remedy}."
        )
    if shared:
        settings = [one.settings for one in rows[0].measures.values()]
        print_table("Shared settings", list(zip(_TITLES, settings, strict=True)))


def _sheet_row(row: "Invariants") -> list[object]:
    numbers = [n for one in row.measures.values() for n in (one.value, one.uncertainty, one.slope)]
    embedding = row.lyapunov.embedding
    return [
        *(row.path, row.column or "", row.samples, row.verdict, row.lyapunov.units),
        *("" if math.isnan(number) else float(f"{number:.5g}") for number in numbers),
        *(embedding.delay, embedding.dimension, embedding.theiler),
        row.surrogates.p_value if row.surrogates else "",
    ]
