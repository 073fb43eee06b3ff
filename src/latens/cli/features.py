"""latens features."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import fail_on_problems, print_json, printable, progress_bars
from latens.core.errors import FileError

_USUAL_KIND = "MFCC_0_D_A"


class Preset(StrEnum):
    """The front ends to start from."""

    HTK = "htk"
    ROBUST = "robust"


class Format(StrEnum):
    """The kinds of output."""

    NPY = "npy"
    HTK = "htk"
    KALDI = "kaldi"


def features(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    format: Annotated[Format, Option(help="A file for each, or a Kaldi directory.")] = Format.NPY,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="Write the features that it scores.")
    ] = None,
    kind: options.Kind = _USUAL_KIND,
    preset: Annotated[Preset, Option(help="HTK's front end, or the recognizer's.")] = Preset.HTK,
    sample_rate: options.SampleRate = None,
    band: options.Band = None,
    frame_length: options.FrameLength = None,
    frame_shift: options.FrameShift = None,
    filters: Annotated[int | None, Option(metavar="N", help="[default: by preset]")] = None,
    cepstra: Annotated[int | None, Option(metavar="N", help="[default: by preset]")] = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Write each recording's features for NumPy, HTK or Kaldi."""
    given = options.front_end_settings(sample_rate, band, frame_length, frame_shift)
    given |= {"n_filters": filters, "n_cepstra": cepstra}
    utterances = latens.find_recordings(inputs, raw=options.raw_format(raw_rate, raw_encoding))
    with progress_bars() as progress:
        results = latens.write_features(
            utterances,
            output,
            format=format.value,
            model=None if model is None else latens.load(model, latens.Recognizer),
            preset=preset.value,
            n_jobs=jobs,
            progress=progress,
            kind=None if kind == _USUAL_KIND else kind,
            **given,
        )
    files = [result for result in results if not isinstance(result, FileError)]
    if json:
        print_json([file.to_dict() for file in files])
    else:
        for settings in dict.fromkeys(file.settings for file in files):
            print(f"Front end   {settings}")
        print(f"Wrote {len(files)} of {len(results)} files to {printable(output)}")
    fail_on_problems(results)
