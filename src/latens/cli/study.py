"""latens study."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import print_json, print_table, progress_bars
from latens.core.errors import InputError

if TYPE_CHECKING:
    from latens.studies.findings import Study

_LOGGER = logging.getLogger(__name__)


def study(
    corpus: options.CorpusPath,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=A,B",
            help="Values of size, features, states, mixtures, family, order, form, rescore, "
            "perturb, mmi, noisy, snr, adaptation or adapt. Repeat it to try every combination.",
        ),
    ] = None,
    folds: Annotated[
        str | None,
        Option(metavar="KIND", help="speaker or random. [default: speaker, if possible]"),
    ] = None,
    n_folds: Annotated[int | None, Option(metavar="N", help="[default: 5, or up to 10]")] = None,
    adapt: options.Adapt = False,
    noise: options.Noises = None,
    journal: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the results here, for later studies too.")
    ] = None,
    report: options.Report = None,
    lexicon: options.Lexicon = None,
    units: options.Units = None,
    lm: options.LanguageModel = None,
    grammar: options.Grammar = None,
    family: options.Family = "hmm",
    states: options.States = None,
    mixtures: options.Mixtures = None,
    perturb: options.Perturb = True,
    mmi: options.Mmi = None,
    rescore: options.Rescore = False,
    order: options.StateSize = None,
    form: options.Form = None,
    kind: options.Kind = "MFCC_0_D_A",
    sample_rate: options.SampleRate = None,
    band: options.Band = None,
    frame_length: options.FrameLength = None,
    frame_shift: options.FrameShift = None,
    tier: options.Tiers = None,
    pattern: options.Pattern = None,
    mlf: options.Mlf = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Find out by cross-validation whether more data or another model would help."""
    options.check_report(report)
    axes: dict[str, list[str]] = {}
    for entry in vary or []:
        name, equals, values = entry.partition("=")
        if not equals:
            raise InputError(f"--vary is {entry!r}. Give a name and values, as in mixtures=1,4,16.")
        axes.setdefault(name, []).extend(values.split(","))
    chosen: Any = {"folds": folds, "family": family, "units": units, "form": form}
    raw = options.raw_format(raw_rate, raw_encoding)
    noises = options.read_noise(noise, None, raw)
    utterances = latens.read_corpus(corpus, pattern=pattern, raw=raw, tier=tier, mlf=mlf)
    with progress_bars() as progress:
        result = latens.study(
            utterances, vary=axes, n_folds=n_folds, adapt=adapt, noise=noises, journal=journal,
            lexicon=lexicon, lm=lm, grammar=grammar, n_states=states, n_mixtures=mixtures,
            perturb=perturb, mmi=mmi, kind=kind, n_jobs=jobs, random_state=seed, progress=progress,
            rescore=rescore, order=order, **chosen,
            **options.front_end_settings(sample_rate, band, frame_length, frame_shift),
        )  # fmt: skip
    if report:
        latens.write_report(result, report, title=f"Study of {corpus.name}" + ", adapted" * adapt)
    if json:
        for line in (result.method, *result.advice):
            _LOGGER.info("%s", line)
        print_json(result.to_list())
    else:
        _print_study(result)


def _print_study(result: "Study") -> None:
    from latens.studies.findings import chance
    from latens.studies.settings import shown

    def rate(value: float, interval: tuple[float, float]) -> str:
        return f"{value:6.2%} ({100 * interval[0]:.1f}-{100 * interval[1]:.1f})"

    def against_best(row: dict[str, Any]) -> tuple[str, ...]:
        test = row["against_best"]
        if test["settings"] == row["settings"]:
            return "best", "", ""
        chances = map(chance, (test["p_value"], test["p_value_by_speaker"]))
        return f"{100 * test['difference']:+.2f}", *chances

    is_compared = len(result.rows) > len(result.axes.get("snr", [None]))
    header = *result.axes, "parameters", "training", "held out"
    cells = [
        (
            *map(shown, row["settings"].values()),
            f"{row['parameters']:,}",
            rate(row["train_wer"], row["train_interval"]),
            rate(row["wer"], row["interval"]),
            *against_best(row) * is_compared,
        )
        for row in result.to_list()
    ]
    print(result.method)
    header += ("over the best", "p", "p by speaker") * is_compared
    print_table("Word error rates, with 95% intervals", [header, *cells])
    for line in result.advice:
        print(f"\n{line}")
