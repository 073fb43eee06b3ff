"""latens align."""

from pathlib import Path
from typing import Annotated

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import fail_on_problems, print_json, printable, progress_bars
from latens.cli.recognize import as_document, successes


def align(
    model: options.ModelPath,
    corpus: options.CorpusPath,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    tier: options.Tiers = None,
    lexicon: options.MoreWords = None,
    adapt: options.Adapt = False,
    pattern: options.Pattern = None,
    mlf: options.Mlf = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    json: options.Json = False,
) -> None:
    """Find the times of a transcript's words and phones, as TextGrid, CTM and MLF files."""
    from latens.speech.alignment_files import check_alignment_folder

    recognizer = latens.load(model, latens.Recognizer).with_language(lexicon=lexicon)
    raw = options.raw_format(raw_rate, raw_encoding)
    utterances = latens.read_corpus(corpus, pattern=pattern, raw=raw, tier=tier, mlf=mlf)
    check_alignment_folder(utterances, output)
    with progress_bars() as progress:
        results = recognizer.align(utterances, adapt=adapt, n_jobs=jobs, progress=progress)
    if aligned := successes(utterances, results):
        latens.write_alignments(utterances, results, output)
    if json:
        print_json(as_document(aligned))
    elif aligned:
        print(f"Aligned {len(aligned)} of {len(results)} transcripts, into {printable(output)}")
    fail_on_problems(results)
