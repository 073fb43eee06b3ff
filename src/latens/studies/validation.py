"""An error rate for someone who has no test set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from latens.core.arrays import Ints
from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.progress import Progress, no_progress
from latens.core.settings import check_choice, check_count
from latens.core.splits import folds_by_group, folds_by_label
from latens.formats.corpus import Utterance
from latens.speech.evaluation import Evaluation, Trial
from latens.speech.labels import Corpus, labelled, some_of, standard_order
from latens.speech.reader import Reader
from latens.speech.recipe import Recipe
from latens.speech.recognizer import Recognizer
from latens.speech.spelling import Units

FoldKind = Literal["speaker", "random"]

MAX_FOLDS = 1000

_MOST_SPEAKER_FOLDS = 10
_RANDOM_FOLDS = 5
_NOISE = "noise", "snr", "seed"


def cross_validate(
    corpus: Corpus,
    *,
    n_jobs: int | None = None,
    progress: Progress = no_progress,
    **training: Any,
) -> Evaluation:
    """Recognise every recording with a model that was trained without it.

    Whole speakers are held out if every word has at least two, and otherwise recordings at
    random. The result's `method` says which. The other arguments are those of `Recognizer.train`.
    Nothing is adapted.
    """
    utterances, recipe = distinct(labelled(corpus)), Recipe.of(**training)
    recipe = replace(recipe, units=(units := recipe.units_for(utterances)), adapt=False)
    folds, method = assign_folds(utterances, recipe.seed, units)
    n_folds = int(folds.max()) + 1
    trials: dict[int, Trial] = {}
    for fold in range(n_folds):
        progress("Validating", fold, n_folds)
        kept = [utterances[index] for index in np.flatnonzero(folds != fold)]
        held_out = np.flatnonzero(folds == fold).tolist()
        with open_executor(n_jobs) as executor:
            recognizer = Recognizer.by_recipe(recipe, kept, Reader(executor, no_progress))
        result = recognizer.evaluate([utterances[index] for index in held_out], n_jobs=n_jobs)
        trials.update(zip(held_out, result.trials, strict=True))
    progress("Validating", n_folds, n_folds)
    return Evaluation(
        tuple(trials[index] for index in range(len(utterances))), method, result.of_sentences
    )


def distinct(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Without repeats, which would be tested on a model that was trained on them."""
    kept = {(one.path, one.stored, one.start, one.end): one for one in utterances}
    if len(
        {
            (u.path, u.stored, u.start, u.end, *(getattr(u, n, None) for n in _NOISE))
            for u in utterances
        }
    ) > len(kept):
        raise InputError(
            "A recording is listed with and without noise, or with several. Give it once."
        )
    return list(kept.values())


def assign_folds(
    utterances: Sequence[Utterance],
    seed: int,
    units: Units,
    kind: FoldKind | None = None,
    n_folds: int | None = None,
) -> tuple[Ints, str]:
    """Each utterance's fold, and a description of the method."""
    if kind is not None:
        check_choice("folds", kind, get_args(FoldKind))
    if n_folds is not None:
        check_count("n_folds", n_folds, lowest=2, highest=MAX_FOLDS)
    # A speaker under two spellings would otherwise be both trained and tested on.
    speakers = [(utterance.speaker or "").casefold() for utterance in utterances]
    # Sentences share their words, so they count as one label.
    texts = [str(one.text) if units == "phrases" else "" for one in utterances]
    speakers_of = defaultdict(list)
    for text, speaker in zip(texts, speakers, strict=True):
        speakers_of[text].append(speaker)
    if sum(len(own) > 1 for own in speakers_of.values()) < 1 + (units == "phrases"):
        raise InputError("Validation needs two recordings each of two words. Record more takes.")
    obstacle = _why_not_by_speaker(speakers, speakers_of)
    if kind == "speaker" and obstacle:
        raise InputError(f"Folds by speaker need {obstacle}, or use random folds.")
    if kind != "random" and not obstacle:
        usual = _MOST_SPEAKER_FOLDS if units == "phrases" else _RANDOM_FOLDS
        n_folds = min(len(set(speakers)), n_folds or usual)
        method = f"Cross-validated in {n_folds} folds by speaker: the figure for new voices"
        return folds_by_group(speakers, n_folds), method
    n_folds = min(len(utterances), n_folds or _RANDOM_FOLDS)
    order = sorted(range(len(utterances)), key=lambda index: standard_order(utterances[index]))
    texts = [texts[index] for index in order]
    method = f"Cross-validated in {n_folds} random folds: the figure for these same voices"
    return folds_by_label(texts, n_folds, np.random.default_rng(seed))[np.argsort(order)], method


def _why_not_by_speaker(speakers: list[str], speakers_of: dict[str, list[str]]) -> str | None:
    if not all(speakers):
        return "every recording's speaker. Give the list a speaker column"
    if len(set(speakers)) == 1:
        return "two or more speakers, and the corpus has one. Record others"
    if lonely := [text for text, own in speakers_of.items() if len(set(own)) == 1 < len(own)]:
        return f"two speakers of each word, and {some_of(lonely)} had one. Record others"
    return None
