"""latens train."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import print_json, printable, progress_bars
from latens.cli.evaluate import print_evaluation
from latens.cli.info import describe, print_description
from latens.core.errors import InputError


def train(
    corpus: options.CorpusPath,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    lexicon: options.Lexicon = None,
    units: options.Units = None,
    lm: options.LanguageModel = None,
    grammar: options.Grammar = None,
    adapt: Annotated[bool, Option(help="For sentences, also train speaker-adaptively.")] = True,
    tier: options.Tiers = None,
    pattern: options.Pattern = None,
    mlf: options.Mlf = None,
    validate: Annotated[
        bool, Option("--validate", help="Also estimate the error rate by cross-validation.")
    ] = False,
    report: options.Report = None,
    family: options.Family = "hmm",
    states: options.States = None,
    mixtures: options.Mixtures = None,
    perturb: options.Perturb = True,
    noise: options.Noises = None,
    snr: Annotated[
        str | None, Option(metavar="DB", help="Of the copies with --noise. [default: 0-20]")
    ] = None,
    noise_part: options.NoisePart = None,
    mmi: options.Mmi = None,
    rescore: options.Rescore = False,
    order: options.StateSize = None,
    form: options.Form = None,
    kind: options.Kind = "MFCC_0_D_A",
    sample_rate: options.SampleRate = None,
    band: options.Band = None,
    frame_length: options.FrameLength = None,
    frame_shift: options.FrameShift = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    checkpoint: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep each step here. The same command then resumes."),
    ] = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Train a recognizer on labelled words or transcribed sentences."""
    from latens.formats.model_file import check_replaceable
    from latens.speech.recipe import TRAINING_SNR, Recipe
    from latens.studies.validation import assign_folds

    started = time.perf_counter()
    if snr and not noise:
        raise InputError("--snr needs --noise, a recording of the noise to train with.")
    if report and (not validate or report.resolve() == output.resolve()):
        raise InputError("--report needs --validate, and a file name other than the model's.")
    options.check_report(report)
    check_replaceable(output)
    raw = options.raw_format(raw_rate, raw_encoding)
    settings: dict[str, Any] = options.front_end_settings(
        sample_rate, band, frame_length, frame_shift
    ) | {
        "lexicon": lexicon,
        "family": family,
        "units": units,
        "lm": lm,
        "grammar": grammar,
        "kind": kind,
        "n_states": states,
        "n_mixtures": mixtures,
        "perturb": perturb,
        "noise": options.read_noise(noise, noise_part, raw),
        "snr": options.snr_range(snr) if snr else TRAINING_SNR,
        "mmi": mmi,
        "rescore": rescore,
        "order": order,
        "form": form,
        "random_state": seed,
    }
    recipe = Recipe.of(**settings)
    settings |= {"lexicon": recipe.lexicon, "lm": recipe.language, "grammar": None, "n_jobs": jobs}
    utterances = latens.read_corpus(corpus, pattern=pattern, raw=raw, tier=tier, mlf=mlf)
    if validate:
        # A corpus too small for it is refused before any work.
        assign_folds(utterances, seed, recipe.units_for(utterances))

    with progress_bars() as progress:
        recognizer = latens.Recognizer.train(
            utterances, adapt=adapt, checkpoint=checkpoint, progress=progress, **settings
        )
    recognizer.save(output)
    if not json:
        print_description(recognizer)
        print(f"Saved {printable(output)} after {time.perf_counter() - started:.1f} s")

    document = {"model": output, **describe(recognizer)}
    if validate:
        with progress_bars() as progress:
            validation = latens.cross_validate(utterances, progress=progress, **settings)
        document["validation"] = validation.to_dict()
        if report:
            latens.write_report(validation, report, title=f"Cross-validation on {corpus.name}")
        if not json:
            print(f"\n{validation.method}")
            print_evaluation(validation)
    if json:
        print_json(document)
