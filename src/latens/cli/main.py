"""The entry point: the list of commands, and the one place where errors become messages."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

import latens
from latens.cli import (
    adapt,
    align,
    backtest,
    demo,
    evaluate,
    features,
    forecast,
    htk,
    identify,
    info,
    invariants,
    listen,
    lm,
    mix,
    recognize,
    simulate,
    smooth,
    speaker,
    study,
    train,
)
from latens.cli.clusters import with_scheduler
from latens.cli.console import NoticeHandler, complain
from latens.cli.parsing import Command
from latens.core.errors import LatensError

app = typer.Typer(
    name="latens",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    with_scheduler(train.train),
    with_scheduler(recognize.recognize),
    listen.listen,
    with_scheduler(evaluate.evaluate),
    with_scheduler(align.align),
    with_scheduler(adapt.adapt),
    mix.mix,
    with_scheduler(study.study),
    lm.lm,
    with_scheduler(features.features),
    htk.import_htk,
    htk.export_htk,
    identify.identify,
    simulate.simulate,
    smooth.smooth,
    forecast.forecast,
    backtest.backtest,
    invariants.invariants,
    info.info,
):
    app.command(cls=Command)(command)
app.add_typer(speaker.app, name="speaker")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"latens {latens.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Recognise and align speech, identify plants, forecast, measure chaos. Try `latens demo`."""


def run() -> None:
    """The console script."""
    # Numba's start-up makes very many lasting objects, which the collector would keep revisiting.
    gc.set_threshold(200_000)
    # The executor holds BLAS to one thread, so a pool of them would only spin while it starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with 1 on a mistake that the user can put right."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal has every script.
    logger, handler = logging.getLogger("latens"), NoticeHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        app(arguments, prog_name="latens")
    except LatensError as error:
        complain(error)
        sys.exit(1)
    except MemoryError:
        complain(LatensError("There is not enough memory. Use fewer --jobs, or less data at once."))
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
