"""latens import-htk and latens export-htk."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import latens
from latens.cli import options
from latens.cli.console import print_json, printable
from latens.cli.info import describe, print_description


def import_htk(
    mmf: Annotated[list[Path], Argument(metavar="MMF...", help="Text or binary, macros first.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    config: Annotated[
        Path | None, Option(metavar="FILE", help="HCopy's. Without it the model takes no audio.")
    ] = None,
    hmm_list: Annotated[Path | None, Option(metavar="FILE", help="With any logical names.")] = None,
    dictionary: Annotated[
        Path | None, Option(metavar="FILE", help="[default: each model is a word]")
    ] = None,
    sample_rate: Annotated[
        int | None, Option(metavar="HZ", help="Of the training audio. [default: SOURCERATE]")
    ] = None,
    frame_shift: Annotated[
        float | None, Option(metavar="MS", help="Without --config. [default: 10]")
    ] = None,
    lm: options.LanguageModel = None,
    grammar: options.Grammar = None,
    lm_weight: Annotated[float | None, Option(metavar="X", help="HVite's -s.")] = None,
    insertion_penalty: Annotated[
        float | None, Option(metavar="NATS", help="HVite's -p, with the other sign.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Make a recognizer of HTK's word or phone models."""
    from latens.formats.model_file import check_replaceable

    check_replaceable(output)
    recognizer = latens.import_htk(
        mmf,
        config=config,
        hmm_list=hmm_list,
        dictionary=dictionary,
        sample_rate=sample_rate,
        frame_shift=None if frame_shift is None else frame_shift / 1000,
    ).with_language(
        lm=lm, grammar=grammar, lm_weight=lm_weight, insertion_penalty=insertion_penalty
    )
    description = describe(recognizer)  # It refuses a language that cannot be said.
    recognizer.save(output)
    if json:
        print_json({"model": output, **description})
    else:
        print_description(recognizer)
        print(f"Saved {printable(output)}")


def export_htk(
    model: options.ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    json: options.Json = False,
) -> None:
    """Write a recognizer as HTK's models, list, dictionary and configuration."""
    exported = latens.export_htk(latens.load(model, latens.Recognizer), output)
    for note in exported.notes:
        logging.getLogger(__name__).warning("%s", note)
    if json:
        print_json(exported._asdict())
    else:
        print(f"Wrote {', '.join(file.name for file in exported.files)} to {printable(output)}")
