"""From transcribed sentences to the parts of a recognizer."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, compress

import numpy as np

from latens.core.arrays import Bools, Ints
from latens.core.executor import Executor
from latens.core.ragged import Ragged, even_spans, offsets_of
from latens.core.shards import SHARD_FRAMES, MemoryShard
from latens.features.precomputed import Precomputed
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.language.estimation import estimate_ngram
from latens.language.lexicon import spelt_alike
from latens.language.network import WordNetwork
from latens.models.tying import Tying
from latens.search.network import Network, spell
from latens.speech.acoustic import AcousticModel
from latens.speech.decoder import Decoder
from latens.speech.flat_start import flat_start, sample_to_start
from latens.speech.forcing import LOG_PAUSE, MISMATCH, transcript_network, why_too_short
from latens.speech.labels import by_speaker, refuse_unknown_words, refuse_unusable, sentences_of
from latens.speech.languages import Weights
from latens.speech.reader import Reader
from latens.speech.recipe import Parts, Recipe, warn_of_mixed_rates
from latens.speech.results import TrainingSummary
from latens.speech.spelling import Spelling, Units
from latens.speech.takes import Takes
from latens.speech.unit_training import N_STAGES, Rivals, Sentences, UnitTraining
from latens.speech.weighting import choose_weights

_SILENCE_STATES = _PART_STATES = 3
_NOISY_COPIES = 1
# Each piece costs a full set of statistics, and a model grows with the root of its frames.
_PIECE_FRAMES, _PIECE_FRAMES_PER_ROOT = 2 * SHARD_FRAMES, 16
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
    heard = reader.store(utterances, front_end, as_words=False)
    warn_of_mixed_rates(heard.rates, front_end)
    noisy = [
        reader.store(version, front_end, as_words=False)
        for version in recipe.noisy_copies(utterances, _NOISY_COPIES)
    ]
    n_speakers = len({one.speaker for one in utterances} - {None})
    summary = TrainingSummary((len(heard),), heard.total_seconds, n_speakers, 0, len(noisy))
    progress("Training", 0, N_STAGES)
    first = _first_model(heard, transcripts, spelling, executor)
    held_back, weights = _hold_back(heard.lengths, [*map(len, speakers)]), Weights()
    held_frames = heard.frames[held_back].fetch(executor)
    n_statics = front_end.n_statics
    if not isinstance(front_end, Precomputed):
        n_statics = min(n_statics, _MOST_SPLICED_CHANNELS)
    data = _in_pieces([heard, *noisy], transcripts, spelling, speakers, n_statics, executor)
    del heard, noisy

    training = UnitTraining(data, spelling.has_parts, recipe.n_states, recipe.n_mixtures, executor)
    by_mmi = recipe.uses_mmi(len({*chain(*transcripts)}), helps=True)
    rivals = _rivals(transcripts, spelling) if by_mmi else None
    stages = training.stages(
        first, held_back, rivals, adapt=recipe.adapt and not recipe.has_segments
    )
    for done, (name, models) in enumerate(stages, 1):
        if name == "held back":
            kept = compress(transcripts, ~held_back)
            trial = recipe.language or estimate_ngram(kept, vocabulary=language.words)
            frames = [*models.project(Ragged.of(held_frames))] if held_frames else []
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
            Ragged.of([*chain(*executor.map(list, data.frames))]),
            _networks(spelling, transcripts),
            transcripts,
            held_back,
        )
        progress("Segments", 1, 1)
        summary = replace(summary, with_segments=True)
        yield "segments", Parts(spelling, front_end, models, summary, language, weights)
    for place in training.unaligned:
        cause = why_too_short(said[place], spelling, models.tying, data.lengths[place])
        _LOGGER.warning("Left out of training: %s %s", utterances[place].name, cause or MISMATCH)


def _first_model(
    heard: Takes, transcripts: list[list[str]], spelling: Spelling, executor: Executor
) -> AcousticModel:
    tying = Tying(_first_sizes(spelling))
    chosen = sample_to_start(heard.lengths, tying)
    sample = heard.heard[chosen].fetch(executor)
    frames = Ragged.of([one.frames for one in sample])
    levels = np.concatenate([one.levels for one in sample])
    networks = _networks(spelling, [transcripts[place] for place in chosen])
    return flat_start(frames, levels, networks, tying, executor)


def _in_pieces(
    versions: list[Takes],
    transcripts: list[list[str]],
    spelling: Spelling,
    speakers: list[list[int]],
    n_statics: int,
    executor: Executor,
) -> Sentences:
    lengths, count = versions[0].lengths, len(versions)
    size = max(_PIECE_FRAMES, _PIECE_FRAMES_PER_ROOT * math.isqrt(lengths.sum()))
    spans = even_spans(lengths, size)
    return Sentences(
        executor.keep(Ragged.of, (own.frames[span].shard() for own in versions for span in spans)),
        executor.keep(partial(_networks, spelling), (MemoryShard(transcripts[s]) for s in spans)),
        np.tile(lengths, count),
        offsets_of([span.stop - span.start for span in spans] * count),
        offsets_of([*map(len, speakers)] * count),
        n_statics,
    )


def _networks(spelling: Spelling, transcripts: list[list[str]]) -> list[Network]:
    return [transcript_network(words, spelling) for words in transcripts]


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


def _hold_back(lengths: Ints, takes_of_each: list[int]) -> Bools:
    """Some of the recordings: whole speakers if there are enough, spread over the corpus."""
    total = lengths.sum()
    stride = round(total / min(_HELD_BACK_SHARE * total, _MOST_HELD_BACK_FRAMES))
    groups = np.arange(len(lengths))
    if len(takes_of_each) >= stride:
        groups = np.repeat(np.arange(len(takes_of_each)), takes_of_each)
    return groups % stride == stride // 2
