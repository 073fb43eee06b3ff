"""latens adapt."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import print_json, printable, progress_bars
from latens.cli.info import adaptation_line, describe
from latens.core.errors import FileError, InputError


def adapt(
    model: options.ModelPath,
    corpus: options.CorpusPath,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    unsupervised: Annotated[
        bool, Option("--unsupervised", help="Use no labels. CORPUS may be a folder of audio.")
    ] = False,
    speaker: Annotated[
        str | None, Option(metavar="NAME", help="Use only this speaker's recordings.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="STEPS", help="fmllr, mllr, map, or some joined by +. [default: all that help]"
        ),
    ] = None,
    classes: Annotated[int, Option(metavar="N", help="Leaves of the regression tree.")] = 4,
    lm: options.LanguageModel = None,
    grammar: options.Grammar = None,
    lexicon: options.MoreWords = None,
    tier: options.Tiers = None,
    pattern: options.Pattern = None,
    mlf: options.Mlf = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Make a model for one voice or one place, from recordings of it."""
    from latens.formats.model_file import check_replaceable
    from latens.speech.labels import some_of

    check_replaceable(output)
    recognizer = latens.load(model, latens.Recognizer)
    if output.exists() and os.path.samefile(model, output):  # noqa: PTH121
        raise FileError(output, "is the model to adapt, which would be lost. Choose another name.")
    recognizer = recognizer.with_language(lm=lm, grammar=grammar, lexicon=lexicon)
    raw = options.raw_format(raw_rate, raw_encoding)
    if unsupervised and not (pattern or tier):
        utterances = latens.find_recordings([corpus], raw=raw)
    else:
        utterances = latens.read_corpus(corpus, pattern=pattern, raw=raw, tier=tier, mlf=mlf)
    if speaker is not None:
        names = sorted({one.speaker for one in utterances if one.speaker})
        wanted = {speaker} & {*names} or {n for n in names if n.casefold() == speaker.casefold()}
        if not (utterances := [one for one in utterances if one.speaker in wanted]):
            raise InputError(
                f"The corpus has no speaker {speaker!r}. It names {some_of(names) or 'none'}."
            )
    with progress_bars() as progress:
        adapted = recognizer.adapt(
            utterances, unsupervised=unsupervised, method=method, n_classes=classes,
            n_jobs=jobs, progress=progress,
        )  # fmt: skip
    adapted.save(output)
    if json:
        print_json({"model": output, **describe(adapted)})
    else:
        print(adaptation_line(adapted.trained_on.adaptations[-1]))
        print(f"Saved {printable(output)}")
