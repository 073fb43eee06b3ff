"""Read a corpus's audio in parallel batches, and choose a front end that suits it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, takewhile
from statistics import median_high
from typing import Any, NamedTuple, TypeAlias, TypeVar

from latens.core.arrays import Floats
from latens.core.errors import BadFilesError, FileError, InputError
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard
from latens.features.presets import Preset, choose_settings, survey_sample
from latens.features.settings import FeatureSettings, check_sample_rate
from latens.features.survey import may_be_steady
from latens.features.waveforms import resample
from latens.formats.audio import Audio
from latens.formats.corpus import Utterance

Result = TypeVar("Result")

# Says what is wrong with a waveform, if anything.
Complain: TypeAlias = Callable[[Floats], str | None]

# A shard's audio is handed on in batches of about this many samples, to bound the memory.
SHARD_RECORDINGS = 64
_BATCH_SAMPLES = 2**21

_QUICK_READS = threading.Lock()
_QUICK_SAMPLES = 2**16


class Batch(NamedTuple):
    """Some recordings at one rate.

    Attributes
    ----------
    indices : list of int
        Their places in the corpus.
    waveforms : Ragged of (samples,) float32
    original_rates : list of int
    """

    indices: list[int]
    waveforms: Ragged
    original_rates: list[int]


class Survey(NamedTuple):
    """A corpus's front end, about how many frames it will give, and whether it may be steady."""

    settings: FeatureSettings
    n_frames: int
    may_be_steady: bool


class _Rejected(NamedTuple):
    place: int
    problem: FileError


def map_recordings(
    function: Callable[[Batch], Sequence[Result]],
    utterances: Sequence[Utterance],
    sample_rate: int,
    executor: Executor,
    on_done: Callable[[int], None],
    complain: Complain = lambda waveform: None,
) -> list[Result | FileError]:
    """Each utterance's result, or the reason why it cannot be used.

    `function` gives one result for each recording of a batch, and `on_done` hears the count so far.
    """
    results: list[Result | FileError] = []
    on_done(0)
    work = in_batches(function, utterances, sample_rate, complain)
    for part in executor.map(work, spans_of(len(utterances))):
        results += part
        on_done(len(results))
    return results


def in_batches(
    function: Callable[[Batch], Sequence[Result]],
    utterances: Sequence[Utterance],
    sample_rate: int,
    complain: Complain,
) -> Callable[[range], list[Result | FileError]]:
    """What gives the results of `map_recordings` for a span of the utterances."""
    return lambda span: _apply(function, _read_batches(utterances, span, sample_rate, complain))


def spans_of(count: int, size: int = SHARD_RECORDINGS) -> Iterator[MemoryShard[range]]:
    """The places of so many recordings, a few to a shard."""
    return (MemoryShard(range(first, min(first + size, count))) for first in range(0, count, size))


def require_all(results: Sequence[Result | FileError]) -> list[Result]:
    """The results, unless any is a problem: then all the problems are raised together."""
    if problems := [result for result in results if isinstance(result, FileError)]:
        raise BadFilesError(problems)
    return [result for result in results if not isinstance(result, FileError)]


def survey_corpus(utterances: Sequence[Utterance], preset: Preset, /, **given: Any) -> Survey:
    """Choose the front end from a sample of a corpus. `given` settings are kept."""
    if not utterances:
        raise InputError("There are no recordings. Give at least one.")
    sample = _readable(survey_sample(utterances)) or survey_sample(_readable(utterances))
    if not sample:
        require_all([_read(utterance) for utterance in utterances])
    rate = _choose_rate([audio.sample_rate for audio in sample], given.pop("sample_rate", None))
    waveforms = [resample(audio.samples, audio.sample_rate, rate) for audio in sample]
    settings = choose_settings(waveforms, rate, preset, **given)
    n_samples = sum(map(len, waveforms)) * len(utterances) // len(waveforms)
    return Survey(settings, n_samples // settings.shift_samples + 1, may_be_steady(waveforms))


def _choose_rate(rates: list[int], given: int | None) -> int:
    usual = median_high(rates)
    if given is None:
        return usual
    check_sample_rate(given)
    if given * 100 < usual:
        raise InputError(f"A rate of {given} Hz keeps nothing of audio at {usual} Hz. Give Hz.")
    return given


def _readable(utterances: Sequence[Utterance]) -> list[Audio]:
    return [audio for audio in map(_read, utterances) if isinstance(audio, Audio)]


def _read(utterance: Utterance) -> Audio | FileError:
    try:
        return utterance.read()
    except FileError as problem:
        return problem


def _read_each(utterances: list[Utterance]) -> Iterator[Audio | FileError]:
    """Short WAV files are read by one thread at a time, and all else in parallel.

    Reading one is a dozen brief calls into C. Two threads would spend longer handing each other
    the interpreter than reading.
    """
    quick: list[Audio | FileError] = []
    with _QUICK_READS:
        for utterance in takewhile(lambda one: str(one.path).lower().endswith(".wav"), utterances):
            quick.append(audio := _read(utterance))
            if isinstance(audio, Audio) and len(audio.samples) > _QUICK_SAMPLES:
                break
    return chain(quick, map(_read, utterances[len(quick) :]))


def _read_batches(
    utterances: Sequence[Utterance], indices: range, sample_rate: int, complain: Complain
) -> Iterator[Batch | _Rejected]:
    held: list[tuple[int, Floats, int]] = []
    n_samples = 0
    for index, audio in zip(indices, _read_each([utterances[i] for i in indices]), strict=True):
        if isinstance(audio, FileError):
            yield _Rejected(index, audio)
        else:
            waveform = resample(audio.samples, audio.sample_rate, sample_rate)
            if complaint := complain(waveform):
                yield _Rejected(index, FileError(utterances[index].path, complaint))
            else:
                held.append((index, waveform, audio.sample_rate))
                n_samples += len(waveform)
        if held and (n_samples >= _BATCH_SAMPLES or index == indices[-1]):
            places, waveforms, rates = zip(*held, strict=True)
            yield Batch(list(places), Ragged.of(waveforms), list(rates))
            held, n_samples = [], 0


def _apply(
    function: Callable[[Batch], Sequence[Result]], items: Iterator[Batch | _Rejected]
) -> list[Result | FileError]:
    results: dict[int, Result | FileError] = {}
    for item in items:
        if isinstance(item, Batch):
            results.update(zip(item.indices, function(item), strict=True))
        else:
            results[item.place] = item.problem
    return [results[index] for index in sorted(results)]
