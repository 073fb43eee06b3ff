"""From transcribed sentences to the parts of a recognizer."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from latens.core.arrays import Bools, Ints
from latens.core.ragged import Ragged, offsets_of
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.language.estimation import estimate_ngram
from latens.language.lexicon import spelt_alike
from latens.language.network import WordNetwork
from latens.search.network import spell
from latens.speech.decoder import Decoder
from latens.speech.forcing import LOG_PAUSE, MISMATCH, transcript_network, why_too_short
from latens.speech.labels import by_speaker, refuse_unknown_words, refuse_unusable, sentences_of
from latens.speech.languages import Weights
from latens.speech.reader import Reader
from latens.speech.recipe import Parts, Recipe, warn_of_mixed_rates
from latens.speech.results import TrainingSummary
from latens.speech.spelling import Spelling, Units
from latens.speech.unit_training import N_STAGES, Rivals, Sentences, UnitTraining
from latens.speech.weighting import choose_weights

_SILENCE_STATES = _PART_STATES = 3
_NOISY_COPIES = 1
_MOST_SPLICED_CHANNELS = 40
_RIVAL_WEIGHTS = Weights(8.0, 0.0)
_HELD_BACK_SHARE, _MOST_HELD_BACK_FRAMES = 0.1, 30_000

_LOGGER = logging.getLogger(__name__)


def follow_sentence_recipe(
    recipe: Recipe, units: Units, utterances: list[Utterance], reader: Reader
) -> Iterator[tuple[str, Parts]]:
    """Read the corpus and train on it. Yields each stage's name and result, the best last."""
    executor, progress, speakers = reader.executor, reader.progress, by_speaker(utterances)
    utterances = [utterances[place] for own in speakers for place in own]
    said = sentences_of(utterances)
    spelling = Spelling.of(units, chain(*said), recipe.lexicon)
    refuse_unknown_words(chain(*said), spelling, "the transcripts")
    transcripts = spelt_alike(said, spelling.ways)
    language = recipe.language or estimate_ngram(transcripts)
    refuse_unusable(language, spelling)

    front_end = reader.survey(utterances, _sliding(recipe)).settings
    segments = recipe.for_segments(front_end, executor)
    heard = reader.hear_all(utterances, front_end, as_words=False)
    warn_of_mixed_rates([one.original_rate for one in heard], front_end)
    noisy = [
        reader.hear_all(version, front_end, as_words=False)
        for version in recipe.noisy_copies(utterances, _NOISY_COPIES)
    ]
    data = Sentences(
        Ragged.of([one.frames for one in chain(heard, *noisy)]),
        np.concatenate([one.levels for one in heard]),
        [transcript_network(words, spelling) for words in transcripts],
        offsets_of(list(map(len, speakers)) * (1 + len(noisy))),
        front_end.n_statics
        if isinstance(front_end, Precomputed)
        else min(front_end.n_statics, _MOST_SPLICED_CHANNELS),
    )
    n_speakers = len({one.speaker for one in utterances} - {None})
    seconds = sum(one.seconds for one in heard)
    summary = TrainingSummary((len(heard),), seconds, n_speakers, 0, len(noisy))
    del heard, noisy

    training = UnitTraining(data, spelling.has_parts, recipe.n_states, recipe.n_mixtures, executor)
    held_back, weights = _hold_back(data), Weights()
    by_mmi = recipe.uses_mmi(len({*chain(*transcripts)}), helps=True)
    rivals = _rivals(transcripts, spelling) if by_mmi else None
    stages = training.stages(
        _first_sizes(spelling), held_back, rivals, adapt=recipe.adapt and not recipe.has_segments
    )
    progress("Training", 0, N_STAGES)
    for done, (name, models) in enumerate(stages, 1):
        if name == "held back":
            kept = compress(transcripts, ~held_back)
            trial = recipe.language or estimate_ngram(kept, vocabulary=language.words)
            frames = models.project(data.frames.take(np.flatnonzero(held_back)))
            sentences = list(zip(frames, compress(transcripts, held_back), strict=True))
            decoder = Decoder(models, spelling, trial, weights)
            weights = choose_weights(decoder, sentences, executor)
        else:
            summary = replace(summary, mmi=tuple(training.objectives))
            yield name, Parts(spelling, front_end, models, summary, language, weights)
        progress("Training", done, N_STAGES)
    progress("Training", N_STAGES, N_STAGES)
    if segments is not None:
        progress("Segments", 0, 1)
        models = segments.of_sentences(
            models,
            replace(decoder, weights=weights),
            data.frames,
            data.networks,
            transcripts,
            held_back,
        )
        progress("Segments", 1, 1)
        summary = replace(summary, with_segments=True)
        yield "segments", Parts(spelling, front_end, models, summary, language, weights)
    for place in training.unaligned:
        cause = why_too_short(said[place], spelling, models.tying, data.frames.lengths[place])
        _LOGGER.warning("Left out of training: %s %s", utterances[place].name, cause or MISMATCH)


def _sliding(recipe: Recipe) -> dict[str, object]:
    """Sentences are speech, whatever their loud stretches suggest, and may be of any length."""
    given = {name: value for name, value in recipe.front_end.items() if value is not None}
    return {"normalisation": "sliding", "frame_length": FeatureSettings.frame_length} | given


def _rivals(transcripts: list[list[str]], spelling: Spelling) -> Rivals:
    """Any words in any order. So weak a language leaves the sounds to tell them apart."""
    counts = Counter(chain(*transcripts))
    words, shares = list(counts), np.array([*counts.values()]) / counts.total()
    loop = WordNetwork.loop(words, np.arange(len(words)), np.log(shares)).weighted(*_RIVAL_WEIGHTS)
    costs = dict(zip(words, loop.log_weights.tolist(), strict=True))
    network = spell(loop, [spelling.variants(word) for word in words], LOG_PAUSE)
    return Rivals(network, [sum(map(costs.__getitem__, own)) for own in transcripts])


def _first_sizes(spelling: Spelling) -> Ints:
    """Until an alignment shows how long units last, a word's letters are the best guess."""
    if spelling.has_parts:
        return np.array([_SILENCE_STATES, *[_PART_STATES] * len(spelling.units), 1])
    return np.array([_SILENCE_STATES, *(min(6 + len(word), 20) for word in spelling.units)])


def _hold_back(data: Sentences) -> Bools:
    """Some of the recordings: whole speakers if there are enough, spread over the corpus."""
    count = len(data.networks)
    speakers = data.speakers[data.speakers <= count]
    total, n_speakers = data.frames.offsets[count], len(speakers) - 1
    stride = round(total / min(_HELD_BACK_SHARE * total, _MOST_HELD_BACK_FRAMES))
    groups = np.arange(count)
    if n_speakers >= stride:
        groups = np.repeat(np.arange(n_speakers), np.diff(speakers))
    return groups % stride == stride // 2
