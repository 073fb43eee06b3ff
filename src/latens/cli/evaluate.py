"""latens evaluate."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import print_json, print_table, printable, progress_bars

if TYPE_CHECKING:
    from latens.speech.evaluation import Evaluation

_ROWS_SHOWN = 10
_SPEAKERS_SHOWN = _WORDS_SHOWN = 20


def evaluate(
    model: options.ModelPath,
    corpus: options.CorpusPath,
    lm: options.LanguageModel = None,
    grammar: options.Grammar = None,
    lexicon: options.MoreWords = None,
    adapt: options.Adapt = False,
    environment: options.Environment = False,
    lm_weight: options.LmWeight = None,
    insertion_penalty: options.Penalty = None,
    threshold: Annotated[
        float,
        Option(metavar="P", min=0, max=1, help="Reject less confident results, as errors."),
    ] = 0,
    tier: options.Tiers = None,
    pattern: options.Pattern = None,
    mlf: options.Mlf = None,
    report: options.Report = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Measure the error rate on labelled recordings."""
    options.check_report(report)
    recognizer = latens.load(model, latens.Recognizer).with_language(
        lm=lm,
        grammar=grammar,
        lexicon=lexicon,
        lm_weight=lm_weight,
        insertion_penalty=insertion_penalty,
    )
    raw = options.raw_format(raw_rate, raw_encoding)
    utterances = latens.read_corpus(corpus, pattern=pattern, raw=raw, tier=tier, mlf=mlf)
    with progress_bars() as progress:
        evaluation = recognizer.evaluate(
            utterances, adapt=options.adapting(adapt, environment), n_jobs=jobs, progress=progress
        ).at(threshold)
    if report:  # Before printing, which a closed pipe can cut short.
        how = "".join(f", with {one.name}" for one in (lm, grammar) if one) + ", adapted" * (
            adapt or environment
        )
        latens.write_report(evaluation, report, title=f"{model.name} on {corpus.name}{how}")
    if json:
        print_json(evaluation.to_dict())
    else:
        print_evaluation(evaluation)
        _print_trade_off(evaluation)


def print_evaluation(evaluation: "Evaluation") -> None:
    """The error rate, and where the errors are."""
    print(evaluation)
    if evaluation.threshold:
        print(
            f"{evaluation.rejected} rejected under {evaluation.threshold:g}, and counted as wrong"
        )
    if evaluation.of_sentences:
        print(", ".join(f"{count} {kind}" for kind, count in evaluation.edits.items()))
    speakers = sorted(evaluation.by_speaker.items(), key=lambda item: -item[1].wer)
    rows = [(name, f"{part.wer:7.2%}", f"{part.errors} in {part.words}") for name, part in speakers]
    _print_first("By speaker", rows, _SPEAKERS_SHOWN)
    rows = [
        (f"{n:3}", said or "nothing", f"heard as {heard or 'nothing'}")
        for said, heard, n in evaluation.confusions
    ]
    _print_first("Confusions", rows, _ROWS_SHOWN)
    if evaluation.of_sentences:
        _print_sentences(evaluation)
        return
    rows = [
        (said.name, f"{said.text} heard as {heard.text or 'nothing'}", f"{heard.confidence:.2f}")
        for said, heard in evaluation.worst
    ]
    _print_first("Worst files, by confidence in the wrong word", rows, _ROWS_SHOWN)


def _print_trade_off(evaluation: "Evaluation") -> None:
    header = "threshold", "correct kept", "wrong rejected", "unknown rejected", "word error rate"
    rows = [
        (f"{threshold:g}", *("-" if share is None else f"{share:.1%}" for share in shares))
        for threshold, *shares in evaluation.trade_off
    ]
    print_table("Rejection", [header, *rows])


def _print_sentences(evaluation: "Evaluation") -> None:
    if mistakes := evaluation.mistakes:
        print(f"\nWorst sentences ({min(len(mistakes), _ROWS_SHOWN)} of {len(mistakes)})")
    for (utterance, _), pairs in mistakes[:_ROWS_SHOWN]:
        first = max(0, next(i for i, pair in enumerate(pairs) if pair.kind != "correct") - 5)
        shown = pairs[first if len(pairs) > _WORDS_SHOWN else 0 :][:_WORDS_SHOWN]
        rows = [
            ["said", *(pair.said or "*" for pair in shown)],
            ["heard", *(pair.heard or "*" for pair in shown)],
            ["", *("" if pair.kind == "correct" else pair.kind[0].upper() for pair in shown)],
        ]
        print_table(printable(utterance.name) + " (in part)" * (len(shown) < len(pairs)), rows)


def _print_first(title: str, rows: list[tuple[str, str, str]], count: int) -> None:
    print_table(f"{title} ({count} of {len(rows)})" if len(rows) > count else title, rows[:count])
