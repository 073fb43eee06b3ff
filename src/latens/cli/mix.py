"""latens mix."""

from pathlib import Path
from typing import Annotated

from typer import Option

import latens
from latens.cli import options
from latens.cli.console import fail_on_problems, print_json, printable, progress_bars
from latens.core.errors import FileError


def mix(
    corpus: options.CorpusPath,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    noise: Annotated[list[Path], Option(metavar="FILE...", help="Recordings or folders of noise.")],
    snr: Annotated[str, Option(metavar="DB", help="The ratio of powers, or a range such as 0-20.")],
    noise_part: options.NoisePart = None,
    tier: options.Tiers = None,
    pattern: options.Pattern = None,
    raw_rate: options.RawRate = None,
    raw_encoding: options.RawEncoding = "s16le",
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Write a copy of a corpus with noise added, and its list DIR/corpus.csv."""
    from latens.speech.noisy_files import LIST_NAME, refuse_inside

    refuse_inside(corpus, output)
    raw = options.raw_format(raw_rate, raw_encoding)
    ratios, sound = options.snr_range(snr), options.read_noise(noise, noise_part, raw)
    assert sound is not None
    utterances = latens.read_corpus(corpus, pattern=pattern, raw=raw, tier=tier)
    with progress_bars() as progress:
        results = latens.mix(
            utterances, output, noise=sound, snr=ratios,
            random_state=seed, n_jobs=jobs, progress=progress,
        )  # fmt: skip
    files = [result for result in results if not isinstance(result, FileError)]
    if json:
        print_json(
            [
                {"name": said.name, "path": said.path, "output": path, "snr": ratio, "gain": gain}
                for said, path, ratio, gain in files
            ]
        )
    elif files:
        print(f"Mixed {len(files)} of {len(results)} recordings: {printable(output / LIST_NAME)}")
        if quieter := sum(one.gain < 1 for one in files):
            print(f"{quieter} were turned down, so that they do not clip.")
    fail_on_problems(results)
