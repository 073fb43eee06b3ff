"""latens demo."""

import time

import latens
from latens.cli import options
from latens.cli.console import print_json, printable, progress_bars
from latens.cli.evaluate import print_evaluation
from latens.cli.info import describe, print_description
from latens.demo import TEST_LIST, TRAINING_LIST


def demo(
    report: options.Report = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Train and test on a small bundled corpus of synthetic voices."""
    options.check_report(report)
    if not json:
        print("Training on a bundled corpus. Its voices are synthetic.\n", flush=True)
    started = time.perf_counter()
    with progress_bars() as progress:
        recognizer = latens.Recognizer.train(
            TRAINING_LIST, n_jobs=jobs, random_state=seed, progress=progress
        )
        seconds = time.perf_counter() - started
        evaluation = recognizer.evaluate(TEST_LIST, n_jobs=jobs, progress=progress)
    if report:
        latens.write_report(evaluation, report, title="The demo, on synthetic voices")
    if json:
        print_json({"model": describe(recognizer), **evaluation.to_dict()})
        return
    print_description(recognizer)
    print(
        f"\nThat took {seconds:.1f} s. Now {len(evaluation.by_speaker)} voices it has not heard:\n"
    )
    print_evaluation(evaluation)
    print(
        "\nTo do the same, put your recordings in one folder for each word, as in\n"
        f"{printable(TRAINING_LIST.with_suffix(''))}, and run:\n\n"
        "  latens train FOLDER -o words.latens --validate\n"
        "  latens recognize words.latens RECORDING.wav"
    )
