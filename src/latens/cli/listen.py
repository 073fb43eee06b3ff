"""latens listen."""

import sys
from contextlib import ExitStack, suppress
from io import BufferedReader
from json import dumps
from typing import Annotated, cast

from typer import Option

import latens
from latens.cli import options
from latens.cli.recognize import Threshold, as_line, as_record


def listen(
    model: options.ModelPath,
    lm: options.LanguageModel = None,
    grammar: options.Grammar = None,
    lexicon: options.MoreWords = None,
    device: Annotated[
        str | None,
        Option(metavar="NAME", help="A microphone's number, part of its name, or 'default'."),
    ] = None,
    rate: Annotated[
        int | None,
        Option(
            "--raw-rate", "--rate", metavar="HZ", help="[default: the model's, or the device's]"
        ),
    ] = None,
    encoding: Annotated[
        str,
        Option("--raw-encoding", "--encoding", metavar="NAME", help="s16le, f32le, u8, ulaw..."),
    ] = "s16le",
    channels: Annotated[int, Option(metavar="N", min=1, max=64, help="They are averaged.")] = 1,
    threshold: Threshold = None,
    pause: Annotated[
        float | None, Option(metavar="SECONDS", help="Ends a command. [default: 0.28, or 0.4]")
    ] = None,
    partial: Annotated[bool, Option("--partial", help="Also guess while a sound lasts.")] = False,
    unknown: Annotated[bool, Option("--unknown", help="Also list rejected sounds.")] = False,
    json: Annotated[bool, Option("--json", help="Print one JSON object on each line.")] = False,
) -> None:
    """Print commands as they are said into a microphone, or piped in as PCM or WAV."""
    from latens.formats.audio.live import open_microphone, read_pipe

    recognizer = latens.load(model, latens.Recognizer)
    recognizer = recognizer.with_language(lm=lm, grammar=grammar, lexicon=lexicon)
    recognizer.stream([], threshold=threshold, pause=pause)  # Any refusal comes before the audio.
    usual = recognizer.front_end.sample_rate
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if device is None and sys.stdin and not sys.stdin.isatty():
            raw = latens.RawFormat(usual if rate is None else rate, encoding, channels)
            name, chunks = (
                "-",
                read_pipe(cast(BufferedReader, sys.stdin.buffer), raw, is_guess=rate is None),
            )
        else:
            _warm_up(recognizer)
            name, chunks = stack.enter_context(open_microphone(device, rate, channels))
        for one in recognizer.stream(chunks, threshold=threshold, pause=pause, partials=partial):
            if one.text or (unknown and one.final):
                print(dumps({"name": name} | as_record(one)) if json else as_line(one), flush=True)


def _warm_up(recognizer: "latens.Recognizer") -> None:
    """Load the kernels now, so that the first command is answered as promptly as the rest."""
    import numpy as np

    rate = recognizer.front_end.sample_rate
    burst = np.random.default_rng(0).normal(size=rate) * np.repeat(
        [1e-3, 0.1], [rate // 2, -(-rate // 2)]
    )
    list(recognizer.stream(burst, rate))
