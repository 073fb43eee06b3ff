"""Run a task over many recordings: once or, to adapt to their speakers, twice."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.errors import FileError, InputError
from latens.core.executor import map_with_progress
from latens.core.ragged import Ragged
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.models.gaussian.mixtures import Mixtures
from latens.speech.acoustic import AcousticModel
from latens.speech.labels import Adapt, groups_to_adapt
from latens.speech.listening import Heard, projected
from latens.speech.reader import Hearing, Held, Reader
from latens.speech.results import Recognition
from latens.speech.tasks import OneWord, Task

Results = list[Recognition | FileError]
Speakers = Sequence[Sequence[int]]

CANNOT_ADAPT = "Segment models, ldms and mixars cannot be adapted. Use an hmm without rescoring."

_LOGGER = logging.getLogger(__name__)


def run_on(task: Task, utterances: list[Utterance], adapt: Adapt, reader: Reader) -> Results:
    """`run` on files."""
    hearing = reader.hearing(utterances, task.front_end, as_words=isinstance(task, OneWord))
    return run(task, hearing, adapt)


def run(task: Task, hearing: Hearing, adapt: Adapt) -> Results:
    """Each recording's result or the reason why it has none."""
    sources = [one or Utterance(Path()) for one in task.sources]
    if speakers := groups_to_adapt(sources, adapt, of_words=isinstance(task, OneWord)):
        refuse_adapting(task.models)
        held = hearing.holding(
            hearing.map(lambda _, heard: projected(task.models, heard), "Reading")
        )
        adaptation = _Adaptation(task, held, speakers, adapt != "environment")
        results = adaptation.of_words() if isinstance(task, OneWord) else adaptation.of_sentences()
        rates = [one.original_rate for one in held.heard if isinstance(one, Heard)]
    else:
        found = hearing.map(partial(_with_rates, task), "Searching")
        results = [one if isinstance(one, FileError) else one[0] for one in found]
        rates = [one[1] for one in found if not isinstance(one, FileError)]
    warn_of_narrow_audio(rates, task.front_end)
    return results


def _with_rates(
    task: Task, places: list[int], heard: list[Heard]
) -> list[tuple[Recognition | FileError, int]]:
    rates = [one.original_rate for one in heard]
    return [*zip(search_once(task, places, heard), rates, strict=True)]


def search_once(task: Task, places: list[int], heard: list[Heard]) -> Results:
    """The results of some recordings, without adapting."""
    heard[:] = projected(task.models, heard)  # In place, to free a long recording's frames.
    return task.results(places, heard, task.models.emissions)


def refuse_adapting(models: AcousticModel) -> None:
    """Raise `InputError` if they have segment or MixAR models."""
    if models.rescorer is not None or models.mixar is not None:
        raise InputError(CANNOT_ADAPT)


@dataclass(frozen=True, eq=False)
class _Adaptation:
    """Its modules are imported late, so that a plain search of single words starts sooner."""

    task: Task
    held: Held
    speakers: Speakers
    are_voices: bool

    def of_words(self) -> Results:
        """The Gaussians move to each speaker. They are large, so each set is used and dropped."""
        from latens.speech.word_adaptation import adapt_to_guess, guess_states

        task, heard, block = self.task, self.held.heard, self.task.front_end.n_statics
        assert isinstance(task, OneWord)

        are_voices = self.are_voices

        def search(good: dict[int, Heard]) -> tuple[dict[int, Recognition | FileError], bool]:
            sounds = [place for place, one in good.items() if not one.is_silent]
            emissions, guess = task.models.emissions, None
            if sounds:
                frames = Ragged.of([good[place].frames for place in sounds])
                if guess := guess_states(task.words, task.models, frames, block):
                    emissions = adapt_to_guess(
                        task.models, frames, guess, block, use_map=are_voices
                    )
            results = task.results([*good], [*good.values()], emissions) if good else []
            found = dict(zip(good, results, strict=True))
            if guess:
                plain = task.results(sounds, [good[p] for p in sounds], task.models.emissions)
                for place, first, before in zip(sounds, guess.first, plain, strict=True):
                    found[place] = _doubted(found[place], before, first, task.spelling.units)
            return found, guess is None

        voices = [
            {place: one for place in own if isinstance(one := heard[place], Heard)}
            for own in self.speakers
        ]
        each = map_with_progress(search, voices, self.held.executor, self.held.progress, "Adapting")
        self._warn_of_skipped(sum(is_skipped for _, is_skipped in each))
        found = {place: result for own, _ in each for place, result in own.items()}
        return [one if isinstance(one, FileError) else found[i] for i, one in enumerate(heard)]

    def of_sentences(self) -> Results:
        """The frames of each speaker move to the Gaussians."""
        from latens.models.transforms import transformed
        from latens.speech.adaptation import Adapter

        task, held = self.task, self.held
        adapter = Adapter((self.are_voices and task.models.adapted) or task.models.emissions)
        states = task.states(held, task.models.emissions)

        voices = [
            [
                (one.frames, own)
                for place in speaker
                if isinstance(one := held.heard[place], Heard)
                and (own := states[place]) is not None
            ]
            for speaker in self.speakers
        ]

        def fit(pairs: list[tuple[Floats, Ints]]) -> Floats | None:
            if not pairs:
                return None
            frames, path = map(np.concatenate, zip(*pairs, strict=True))
            return adapter.fit_if_enough(frames, path, task.models.n_pauses)

        def search(places: list[int], heard: list[Heard]) -> Results:
            (place,), (one,) = places, heard
            emissions: Mixtures = task.models.emissions
            if (transform := transform_of[place]) is not None:
                one = one._replace(frames=transformed(one.frames, transform))
                emissions = adapter.emissions
            return task.results(places, [one], emissions)

        transforms = map_with_progress(fit, voices, held.executor, held.progress, "Adapting")
        self._warn_of_skipped(sum(one is None for one in transforms))
        transform_of = {
            place: one for own, one in zip(self.speakers, transforms, strict=True) for place in own
        }
        return held.map(search, "Searching")

    def _warn_of_skipped(self, count: int) -> None:
        if count:
            _LOGGER.warning(
                "%d of %d speakers have too little speech, or too few different words, to adapt "
                "to. Give more recordings of each voice, joined by a list's speaker column.",
                *(count, len(self.speakers)),
            )


def _doubted(
    result: Recognition | FileError,
    before: Recognition | FileError,
    first: Floats,
    labels: Sequence[str],
) -> Recognition | FileError:
    """A model that has adapted to its own answers is sure of all, even of unknown words.

    So the result `before` adapting has a say, as have the `first` guess's shares of the odds.
    """
    assert isinstance(result, Recognition)
    assert isinstance(before, Recognition)
    halfway = float(1 + first[labels.index(result.text)]) / 2
    confidence = min(result.confidence, before.confidence, halfway)
    words = tuple(replace(word, confidence=confidence) for word in result.words)
    return replace(result, confidence=confidence, words=words)


def warn_of_narrow_audio(rates: Sequence[int], front_end: FeatureSettings) -> None:
    """Say so if recordings at these rates lack part of a model's band."""
    high = front_end.band[1]
    if narrow := [rate for rate in rates if rate / 2 < 0.9 * high]:
        _LOGGER.warning(
            "%d of %d recordings have a rate as low as %d Hz, which holds sound up to %d Hz. "
            "The model listens up to %.0f Hz, and would do better if trained at that rate.",
            *(len(narrow), len(rates), min(narrow), min(narrow) // 2, high),
        )
