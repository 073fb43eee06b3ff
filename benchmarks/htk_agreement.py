"""How closely imported models repeat HVite and HERest. Needs LATENS_SHARED.

python benchmarks/htk_agreement.py
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import latens
from latens import Recognizer
from latens.core.ragged import Ragged
from latens.formats.htk.labels import read_mlf
from latens.formats.htk.parameters import read_parameters
from latens.language.network import WordNetwork
from latens.search import trace
from latens.search.beam import Beams
from latens.speech.decoder import Decoder
from latens.speech.word_list import WordList


def digits(folder: Path, mmf: str = "digits.mmf") -> Recognizer:
    """The word models, for audio at 8 kHz too."""
    return latens.import_htk(
        folder / mmf, config=folder / "hcopy.config", hmm_list=folder / "hmmlist",
        dictionary=folder / "dict", sample_rate=8000,
    )  # fmt: skip


def triphones(folder: Path) -> Recognizer:
    """The tied triphones under a word loop, as with HVite's -p -40 -s 0."""
    model = latens.import_htk(
        folder / "tied.mmf", config=folder / "hcopy.config", hmm_list=folder / "tiedlist",
        dictionary=folder / "dict", sample_rate=16000,
    )  # fmt: skip
    count = len(model.words)
    loop = WordNetwork.loop(model.words, np.arange(count), np.zeros(count))
    return model.with_language(grammar=loop, insertion_penalty=40)


def word_agreement(model: Recognizer, script: Path, mlf: Path) -> tuple[int, int, float]:
    """Recordings, those with other words than HVite's, and the largest error of a score."""
    utterances, theirs = latens.find_recordings([script]), read_mlf(mlf)
    labels = [theirs.find(str(one.path))[0] for one in utterances]
    frames = Ragged.of([read_parameters(one.path).frames for one in utterances])
    scores = [
        one.word_scores.max() for one in WordList(model.models.tying).decode(model.models, frames)
    ]
    results = model.recognize_each(utterances, n_jobs=1)
    differing = sum(one.text != label.name for one, label in zip(results, labels, strict=True))
    return len(labels), differing, np.abs(np.subtract(scores, [one.score for one in labels])).max()


def sentence_agreement(model: Recognizer, script: Path, mlf: Path) -> tuple[int, int, float]:
    """The same, for the score of each word. Other times count as other words."""
    utterances, theirs = latens.find_recordings([script]), read_mlf(mlf)
    decoder = Decoder(model.models, model.spelling, model.language, model.weights)
    differing, errors = 0, []
    for one, result in zip(utterances, model.recognize_each(utterances, n_jobs=1), strict=True):
        labels, frames = theirs.find(str(one.path)), read_parameters(one.path).frames
        path = decoder.search(frames, model.models.emissions, Beams(400, 20_000)).best
        frame_words = [[round(100 * label.start), round(100 * label.end)] for label in labels]
        if (
            result.text.split() != [label.name for label in labels]
            or frame_words != path.word_frames.tolist()
        ):
            differing += 1
            continue
        scores = _word_scores(model, path, frames)
        errors += [abs(score - label.score) for score, label in zip(scores, labels, strict=True)]
    return len(utterances), differing, max(errors)


def _word_scores(model: Recognizer, path: trace.Path, frames: np.ndarray) -> list[float]:
    """The search's total, cut as HVite cuts it: a word has its exit, and not the next entry."""
    graph, tying = path.graph, model.models.tying
    weights = dict(
        zip(zip(graph.sources, graph.targets, strict=True), graph.log_weights, strict=True)
    )
    n_nodes = len(graph.states)
    junctions = range(n_nodes, graph.targets.max() + 1)

    def step(a: int, b: int) -> float:
        ways = [weights.get((a, j), -np.inf) + weights.get((j, b), -np.inf) for j in junctions]
        return max([weights.get((a, b), -np.inf), *ways])

    emitted = model.models.emissions.log_likelihoods(frames)[np.arange(len(frames)), path.states]
    steps = [graph.log_initial[path.nodes[0]], *map(step, path.nodes[:-1], path.nodes[1:])]
    totals = np.append(0, np.cumsum(emitted + steps))
    assert abs(totals[-1] + graph.log_final[path.nodes[-1]] - path.score) < 1e-3
    with np.errstate(divide="ignore"):
        totals[1:] += np.log(tying.transitions[graph.exit_cells[path.nodes]])
    return [totals[stop] - totals[first] for first, stop in path.word_frames]


def differences(model: Recognizer, other: Recognizer) -> dict[str, float]:
    """The largest of each kind of parameter. That of the variances is relative."""
    a, b = model.models, other.models
    ours, theirs = a.emissions.gaussians, b.emissions.gaussians
    return {
        "means": np.abs(ours.means - theirs.means).max(),
        "variances": np.abs(ours.variances / theirs.variances - 1).max(),
        "weights": np.abs(a.emissions.weights - b.emissions.weights).max(),
        "transitions": np.abs(a.tying.transitions - b.tying.transitions).max(),
    }


def reestimation(folder: Path) -> tuple[float, dict[str, float]]:
    """The log likelihood of a frame, and the `differences` from HERest's models."""
    found = latens.reestimate_htk(digits(folder), folder / "train200.scp", n_jobs=1)
    return found.log_likelihood, differences(found.recognizer, digits(folder, "onepass/digits.mmf"))


def survives_export(model: Recognizer, folder: Path) -> bool:
    """Whether export and import give the same model file. The language is not exported."""
    latens.export_htk(model, folder)
    back = latens.import_htk(
        folder / "models.mmf", config=folder / "config", hmm_list=folder / "hmmlist",
        dictionary=folder / "dict",
    )  # fmt: skip
    model.save(folder / "before.latens")
    replace(back, language=model.language, weights=model.weights).save(folder / "after.latens")
    return (folder / "before.latens").read_bytes() == (folder / "after.latens").read_bytes()


def main() -> None:
    """Print the figures."""
    words, phones = (
        Path(os.environ["LATENS_SHARED"], "htk", name) for name in ("digits", "an4_tied")
    )
    lists = words / "test20.scp", words / "test20.rec.mlf"
    for name, figures in {
        "Word models, text": word_agreement(digits(words), *lists),
        "Word models, binary": word_agreement(digits(words, "digits.bin.mmf"), *lists),
        "Tied triphones": sentence_agreement(
            triphones(phones), phones / "test5.scp", phones / "test5.rec.mlf"
        ),
    }.items():
        print(
            "{}: of {} recordings {} differ from HVite's; scores within {:.1e}".format(
                name, *figures
            )
        )
    log_likelihood, errors = reestimation(words)
    print(f"One pass: {log_likelihood:.5f} a frame, against HERest's -67.01910")
    print("  " + ", ".join(f"{name} within {error:.1e}" for name, error in errors.items()))
    for name, model in (("Word models", digits(words)), ("Tied triphones", triphones(phones))):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}, out and in again: same file is {survives_export(model, Path(folder))}")


if __name__ == "__main__":
    main()
