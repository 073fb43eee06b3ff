"""latens recognize."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import fail_on_problems, print_json, printable, progress_bars
from latens.core.errors import FileError

if TYPE_CHECKING:
    from latens import Recognition, Utterance
    from latens.speech.results import Detection

Results = list[tuple["Utterance", "Recognition"]]

Threshold = Annotated[
    float | None,
    Option(
        metavar="P",
        min=0,
        max=1,
        help="Reject what is less confident. [default: 0.5 in a stream or a long recording]",
    ),
]


def recognize(
    model: options.ModelPath,
    inputs: options.Inputs,
    lm: options.LanguageModel = None,
    grammar: options.Grammar = None,
    lexicon: options.MoreWords = None,
    adapt: options.Adapt = False,
    environment: options.Environment = False,
    lm_weight: options.LmWeight = None,
    insertion_penalty: options.Penalty = None,
    n_best: Annotated[int, Option(metavar="N", help="List up to N texts for each recording.")] = 0,
    threshold: Threshold = None,
    commands: Annotated[
        bool | None,
        Option(help="Search each sound by itself. [default: for single words, in long recordings]"),
    ] = None,
    csv: options.Sheet = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Say what each recording holds, and with what confidence."""
    from latens.formats.spreadsheet import check_spreadsheet, write_spreadsheet

    header = ("recording", "recognized", "confidence", "word_start", "word_end")
    if csv:
        check_spreadsheet(csv, header)
    recognizer = latens.load(model, latens.Recognizer).with_language(
        lm=lm,
        grammar=grammar,
        lexicon=lexicon,
        lm_weight=lm_weight,
        insertion_penalty=insertion_penalty,
    )
    utterances = latens.find_recordings(inputs, raw=options.raw_format(raw_rate, raw_encoding))
    with progress_bars() as progress:
        results = recognizer.recognize_each(
            utterances,
            adapt=options.adapting(adapt, environment),
            n_best=n_best,
            threshold=threshold,
            commands=commands,
            n_jobs=jobs,
            progress=progress,
        )
    heard = successes(utterances, results)
    if csv:  # Before printing, which a closed pipe can cut short.
        rows = [
            (utterance.name, one.text, round(one.confidence, 4))
            + ((one.words[0].start, one.words[-1].end) if one.words else ("", ""))
            for utterance, result in heard
            for one in list["Recognition"](_commands_of(result)) or [result]
        ]
        write_spreadsheet(csv, header, rows)
    if json:
        print_json(as_document(heard))
    else:
        for utterance, result in heard:
            print(
                *map(printable, (utterance.name, result.text)), f"{result.confidence:.2f}", sep="\t"
            )
            for other in result.alternatives:
                print("", printable(other.text), f"{other.probability:.2f}", sep="\t")
            for one in _commands_of(result):
                print("", as_line(one), sep="\t")
    fail_on_problems(results)


def _commands_of(result: "Recognition") -> Sequence["Detection"]:
    return getattr(result, "commands", ())


def as_line(result: "Detection") -> str:
    """Its start, end, text and confidence, between tabs. Dots follow a partial text."""
    first, last = (result.words[0], result.words[-1]) if result.words else (result, result)
    text = printable(result.text) + "..." * (not result.final)
    return f"{first.start:.2f}\t{last.end:.2f}\t{text}\t{result.confidence:.2f}"


def successes(
    utterances: Sequence["Utterance"], results: Sequence["Recognition | FileError"]
) -> Results:
    """The utterances that have a result, each with it."""
    pairs = zip(utterances, results, strict=True)
    return [(one, result) for one, result in pairs if not isinstance(result, FileError)]


def as_document(results: Results) -> list[dict[str, Any]]:
    """The results as JSON can hold them."""
    return [{"name": utterance.name} | as_record(result) for utterance, result in results]


def as_record(result: "Recognition") -> dict[str, Any]:
    """With `alternatives`, `phones`, `rejected` and `commands` only where there are any."""
    record = {
        key: value
        for key, value in asdict(result).items()
        if value not in ((), "") or key in ("text", "words")
    }
    commands = _commands_of(result)
    return record | ({"commands": [*map(as_record, commands)]} if commands else {})
