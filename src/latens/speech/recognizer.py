"""The recognizer, of words and of sentences."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from latens.core.errors import FileError, InputError
from latens.core.executor import open_executor
from latens.core.progress import Progress, no_progress
from latens.core.settings import check_count, check_number
from latens.features.precomputed import Precomputed
from latens.features.presets import DEFAULT_KIND
from latens.features.settings import FeatureSettings, check_sample_rate
from latens.features.waveforms import as_waveform
from latens.formats.audio import Audio
from latens.formats.corpus import Utterance, find_recordings
from latens.formats.model_file import ModelRecord, write_model
from latens.speech import labels, storage, tasks
from latens.speech.acoustic import AcousticModel
from latens.speech.commands import Spotter
from latens.speech.evaluation import Evaluation, Trial
from latens.speech.languages import (
    GrammarLike,
    Language,
    LexiconLike,
    ModelLike,
    Weights,
    as_language,
    as_lexicon,
)
from latens.speech.listening import hear
from latens.speech.passes import Results, refuse_adapting, run, run_on
from latens.speech.precomputed import hear_array
from latens.speech.reader import Held, Reader
from latens.speech.recipe import DEFAULT_CLASSES, TRAINING_SNR, Family, Parts, Recipe
from latens.speech.recordings import require_all
from latens.speech.results import Detection, Recognition, TrainingSummary
from latens.speech.spelling import Spelling, Units
from latens.speech.streaming import Listener
from latens.speech.takes import too_long
from latens.speech.word_list import WordList
from latens.speech.word_recipe import follow_word_recipe

# What only sentences need is imported where it is used, so that single words start sooner.
if TYPE_CHECKING:
    from latens.models.segments.training import Form
    from latens.speech.decoder import Decoder
    from latens.speech.noise import NoiseLike

MOST_ALTERNATIVES = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Recognizer:
    """Says what a recording holds, and where. Get one from `train` or `load`.

    Attributes
    ----------
    spelling : Spelling
    front_end : FeatureSettings
    models : AcousticModel
    trained_on : TrainingSummary
    language : NGram, WordNetwork or None
        Which sentences to expect. With none, a recording holds one of the labels.
    weights : Weights
    """

    spelling: Spelling
    front_end: FeatureSettings
    models: AcousticModel
    trained_on: TrainingSummary
    language: Language | None
    weights: Weights

    @classmethod
    def train(
        cls,
        corpus: labels.Corpus,
        *,
        family: Family = "hmm",
        lexicon: LexiconLike = None,
        units: Units | None = None,
        lm: ModelLike = None,
        grammar: GrammarLike = None,
        adapt: bool = True,
        kind: str = DEFAULT_KIND,
        n_states: int | None = None,
        n_mixtures: int | None = None,
        perturb: bool = True,
        noise: "NoiseLike | None" = None,
        snr: float | Sequence[float] = TRAINING_SNR,
        mmi: bool | None = None,
        rescore: bool = False,
        order: int | None = None,
        form: "Form | None" = None,
        checkpoint: str | PathLike[str] | None = None,
        n_jobs: int | None = None,
        random_state: int = 0,
        progress: Progress = no_progress,
        **front_end: Any,
    ) -> Self:
        """Learn from labelled words, or from transcribed sentences.

        Parameters
        ----------
        corpus : list of Utterance, or a path for `read_corpus`
        family : {"hmm", "gmm", "ldm", "segment", "mixar"}
            A gmm ignores the order of the frames. An ldm is one linear system for each unit, and a
            segment model a chain of `n_states` of them. A mixar's states predict each frame of a
            whole label from the `order` frames before it.
        lexicon : path or Lexicon, optional
            With one, the units are phones.
        units : {"phrases", "words", "letters", "phones"}, optional
            What gets a model: by default, what suits the labels. Phrases are whole labels.
        lm, grammar : path, NGram or WordNetwork, optional
            The language to keep in the model. For sentences, by default a trigram of their text.
        adapt : bool
            For sentences by several speakers, also train the models that adaptation does best with.
        kind : str
            Of features, by its HTK name.
        n_states, n_mixtures : int, optional
            States in each unit and Gaussians in each state. By default they follow the data.
        perturb : bool
            Train phrases also on copies with another speed, colour and noise, unless that makes
            one sound like another.
        noise : path, list of paths, or Noise, optional
            Train also on copies with this noise, at ratios in dB within the range `snr`.
        mmi : bool, optional
            End with discriminative training. By default, where it has been found to help.
        rescore : bool
            Give an hmm segment models too, and let both decide.
        order : int, optional
        form : {"canonical", "free"}, optional
            The size of the linear systems' state, and their form.
        checkpoint : path, optional
            A folder that keeps each step, so that the same call goes on from where it was stopped.
        n_jobs : int, optional
            Threads; by default one for each core. The model does not depend on it.
        random_state : int
            Seeds the perturbations and the noise.
        progress : callable
            Called with a stage's name, the steps done and the steps in all.
        **front_end
            Fields of `FeatureSettings`, such as `sample_rate`, `low_frequency`, `high_frequency`
            and `frame_length`. Those not given follow the audio.

        Raises
        ------
        BadFilesError, InputError
            Before training starts, with every recording that cannot be used, or every word that
            the lexicon lacks.
        """
        recipe = Recipe.of(
            family=family, lexicon=lexicon, units=units, lm=lm, grammar=grammar, adapt=adapt,
            n_states=n_states, n_mixtures=n_mixtures, perturb=perturb, noise=noise, snr=snr,
            mmi=mmi, rescore=rescore, order=order, form=form,
            random_state=random_state, kind=kind, **front_end,
        )  # fmt: skip
        utterances = labels.labelled(corpus)
        if recipe.units_for(utterances) == "phrases":
            labels.warn_of_odd_labels(utterances)
        with open_executor(n_jobs) as executor:
            if checkpoint is not None:
                from latens.speech.checkpoints import Checkpointed

                executor = Checkpointed(executor, checkpoint, recipe, utterances)
            return cls.by_recipe(recipe, utterances, Reader(executor, progress))

    @classmethod
    def by_recipe(cls, recipe: Recipe, utterances: list[Utterance], reader: Reader) -> Self:
        """`train`, for settings that have been read and checked."""
        # In a standard order, so that the model does not depend on how the corpus was listed.
        utterances = sorted(utterances, key=labels.standard_order)
        if (units := recipe.units_for(utterances)) == "phrases":
            return cls(*follow_word_recipe(recipe, utterances, reader))
        from latens.speech.sentence_recipe import follow_sentence_recipe

        stages = follow_sentence_recipe(recipe, units, utterances, reader)
        return cls(*deque(stages, maxlen=1)[0][1])

    @property
    def words(self) -> tuple[str, ...]:
        """All that can be recognised."""
        if self.language is None:
            return self.spelling.units
        network = self._decoder.network
        return tuple(sorted({network.words[label] for label in network.labels.tolist()}))

    def with_language(
        self,
        *,
        lm: ModelLike = None,
        grammar: GrammarLike = None,
        lexicon: LexiconLike = None,
        lm_weight: float | None = None,
        insertion_penalty: float | None = None,
    ) -> Self:
        """The same acoustic model, for other sentences. What is not given stays as it is.

        Parameters
        ----------
        lm : path of an ARPA file, or NGram
        grammar : path of a JSGF file, or WordNetwork
        lexicon : path or Lexicon
            Its entries join the model's, and replace those of the same word. A word is recognised
            only if the language has it too.
        lm_weight, insertion_penalty : float
            What the language's log probabilities are multiplied by, and each word's cost in nats.
        """
        spelling, (scale, penalty) = self.spelling, self.weights
        if (more := as_lexicon(lexicon)) is not None:
            spelling = spelling.with_lexicon(more)
        scale = scale if lm_weight is None else lm_weight
        penalty = penalty if insertion_penalty is None else insertion_penalty
        check_number("lm_weight", scale, above=0, below=1e4)
        check_number("insertion_penalty", penalty, above=-1e4, below=1e4)
        language = as_language(lm, grammar) or self.language
        if language is not None and self.models.mixar is not None:
            raise InputError("A mixar tells single labels apart. For sentences, train an hmm.")
        if language is None and (scale, penalty) != self.weights:
            raise InputError("Single words have no language to weigh. Give a grammar or an lm too.")
        return replace(self, spelling=spelling, language=language, weights=Weights(scale, penalty))

    def recognize(
        self, audio: Any, sample_rate: int | None = None, *, adapt: bool = False, n_best: int = 0,
        threshold: float | None = None, commands: bool | None = None,
    ) -> Recognition:  # fmt: skip
        """Recognise one recording, resampling it if need be.

        Parameters
        ----------
        audio : path, Utterance, Audio, or (samples,) array
            For a model of precomputed features, an array is (time, features).
        sample_rate : int
            In Hz. An array needs it, and a file has its own.
        adapt, n_best, threshold, commands
            As for `recognize_each`.
        """
        spotter = Spotter(self, threshold, commands)
        if isinstance(audio, str | PathLike | Utterance):
            source = audio if isinstance(audio, Utterance) else Utterance(Path(audio))
            with open_executor(1) as executor:
                (result,) = spotter.each(Reader(executor, no_progress), [source], adapt, n_best)
        elif isinstance(self.front_end, Precomputed):
            with open_executor(1) as executor:
                held = Held(executor, no_progress, False, [hear_array(audio, self.front_end)])
                (result,) = run(self._task([None], n_best), held, adapt)
        else:
            if isinstance(audio, Audio):
                audio, sample_rate = audio.samples, audio.sample_rate
            waveform = as_waveform(audio)
            if sample_rate is None:
                raise InputError("A waveform does not say its rate. Give sample_rate, in Hz.")
            check_sample_rate(sample_rate)
            if (seconds := len(waveform) / sample_rate) > spotter.longest:
                return spotter.find([Audio(waveform, sample_rate)])
            if self.language is None and (complaint := too_long(seconds, self.front_end)):
                raise InputError(f"The waveform {complaint}")
            task = self._task([None], n_best)
            with open_executor(1) as executor:
                heard = hear([Audio(waveform, sample_rate)], task.front_end)
                (result,) = run(task, Held(executor, no_progress, False, [heard]), adapt)
        if isinstance(result, FileError):
            raise result
        return result.unless_below(threshold or 0)

    def recognize_each(
        self,
        recordings: Iterable[Utterance | str | PathLike[str]],
        *,
        adapt: labels.Adapt = False,
        n_best: int = 0,
        threshold: float | None = None,
        commands: bool | None = None,
        n_jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> Results:
        """Recognise many files in parallel. One that cannot be read gives its error instead.

        Parameters
        ----------
        adapt : bool or "environment"
            Adapt to each speaker, or to all the recordings together, and search again. A sentence
            with no speaker's name is a speaker of its own, and such single words go together.
        n_best : int
            How many `alternatives` to give at most, the best included.
        threshold : float, optional
            Less confident results get no text. By default only `commands` do, as in `stream`.
        commands : bool, optional
            Search each sound in a recording by itself. By default, if it is too long for one label.
        """
        if isinstance(recordings, str | PathLike):
            raise InputError("Give a list of recordings. find_recordings makes one from a folder.")
        utterances = [u if isinstance(u, Utterance) else Utterance(Path(u)) for u in recordings]
        with open_executor(n_jobs, tasks=len(utterances)) as executor:
            spotter = Spotter(self, threshold, commands)
            return spotter.each(Reader(executor, progress), utterances, adapt, n_best)

    def stream(
        self, chunks: Iterable[Any], sample_rate: int | None = None, *,
        threshold: float | None = None, pause: float | None = None, partials: bool = True,
    ) -> Iterator[Detection]:  # fmt: skip
        """Yield results for the sounds in (samples,) arrays or `Audio` of any sizes, as they come.

        A sound ends with a `pause` of so many seconds. Its text is empty under the `threshold`.
        """
        listener = Listener(self._task([None], 0), self.language, threshold, pause, partials)
        return listener.follow(chunks, sample_rate)

    def recognize_by(
        self, reader: Reader, utterances: list[Utterance], adapt: labels.Adapt, n_best: int = 0
    ) -> Results:
        """`recognize_each`, with the features from a `reader`."""
        return run_on(self._task(utterances, n_best), utterances, adapt, reader)

    def evaluate(
        self,
        corpus: labels.Corpus,
        *,
        adapt: labels.Adapt = False,
        n_jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> Evaluation:
        """Measure the error rate on a corpus. Raises `BadFilesError` rather than skip a file."""
        utterances, of_sentences = labels.labelled(corpus), self.language is not None
        labels.warn_of_unknown(utterances, self.words, of_sentences=of_sentences)
        with open_executor(n_jobs, tasks=len(utterances)) as executor:
            results = self.recognize_by(Reader(executor, progress), utterances, adapt)
        pairs = zip(utterances, require_all(results), strict=True)
        return Evaluation(tuple(map(Trial._make, pairs)), "", of_sentences, self.words)

    def align(
        self,
        corpus: labels.Corpus,
        *,
        adapt: labels.Adapt = False,
        n_jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> Results:
        """Find the times of each transcript's words and phones, or the reason why it has none.

        Raises `InputError` before any work, with every word that cannot be pronounced.
        """
        utterances = labels.labelled(corpus)
        task = self._alignment(utterances)
        with open_executor(n_jobs, tasks=len(utterances)) as executor:
            results = run_on(task, utterances, adapt, Reader(executor, progress))
        labels.warn_of_doubtful(utterances, results)
        return results

    def adapt(
        self,
        corpus: labels.Corpus,
        *,
        unsupervised: bool = False,
        method: str | None = None,
        n_classes: int = DEFAULT_CLASSES,
        n_jobs: int | None = None,
        progress: Progress = no_progress,
    ) -> Self:
        """A new recognizer for the voice or the place of some recordings. This one is unchanged.

        Parameters
        ----------
        corpus : list of Utterance, or a path
        unsupervised : bool
            Go by what is recognised in them, and not by any labels.
        method : str, optional
            "fmllr", "mllr" or "map", or some joined by "+". By default, those that suit the data.
        n_classes : int
            The leaves of MLLR's regression tree.

        Raises
        ------
        BadFilesError, InputError
            With every recording that cannot be used, or every word that the model lacks.
        """
        if unsupervised and isinstance(corpus, str | PathLike):
            corpus = find_recordings([corpus])
        utterances = labels.listed(corpus) if unsupervised else labels.labelled(corpus)
        with open_executor(n_jobs) as executor:
            reader = Reader(executor, progress)
            return self.adapt_by(reader, utterances, not unsupervised, method, n_classes)

    def adapt_by(
        self,
        reader: Reader,
        utterances: list[Utterance],
        supervised: bool,
        method: str | None = None,
        n_classes: int = DEFAULT_CLASSES,
    ) -> Self:
        """`adapt`, with the features from a `reader`."""
        from latens.speech.model_adaptation import Method, adapt_models

        refuse_adapting(self.models)
        steps = Method.named(method, n_classes)
        utterances = sorted(utterances, key=lambda one: labels.standard_order(one)[1:])
        task = self._task(utterances, 0)
        if supervised and isinstance(task, tasks.OneWord):
            task = replace(task, said=labels.numbered(utterances, self.spelling))
        elif supervised:
            task = self._alignment(utterances)
        models, summary = adapt_models(task, utterances, reader, steps, supervised=supervised)
        adaptations = (*self.trained_on.adaptations, summary)
        return replace(
            self, models=models, trained_on=replace(self.trained_on, adaptations=adaptations)
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. If that fails or is interrupted, an earlier file stays intact."""
        parts = Parts._make(getattr(self, name) for name in Parts._fields)
        write_model(path, storage.to_record(parts))

    @classmethod
    def from_record(cls, record: ModelRecord) -> Self:
        """The model that `save` wrote."""
        return cls(*storage.from_record(record))

    def __repr__(self) -> str:
        return f"<Recognizer of {len(self.words)} words: {self.front_end}>"

    @cached_property
    def _decoder(self) -> "Decoder":
        from latens.speech.decoder import Decoder

        assert self.language is not None
        return Decoder(self.models, self.spelling, self.language, self.weights)

    @cached_property
    def _word_list(self) -> WordList:
        return WordList(self.models.tying)

    @property
    def _hearing(self) -> FeatureSettings:
        """The front end for running speech, whose level may change."""
        is_whole = self.front_end.normalisation == "recording"
        return replace(self.front_end, normalisation="sliding") if is_whole else self.front_end

    def _alignment(self, utterances: list[Utterance]) -> tasks.Task:
        from latens.speech.alignment import Alignment

        transcripts = [self.spelling.split(str(one.text)) for one in utterances]
        labels.refuse_unknown_words(chain(*transcripts), self.spelling, "the transcripts")
        labels.warn_of_untrained(set(chain(*transcripts)), self.spelling)
        return Alignment(utterances, self._hearing, self.models, self.spelling, transcripts)

    def _task(self, sources: Sequence[Utterance | None], n_best: int) -> tasks.Task:
        check_count("n_best", n_best, lowest=0, highest=MOST_ALTERNATIVES)
        parts = self.models, self.spelling
        if self.language is None:
            return tasks.OneWord(sources, self.front_end, *parts, self._word_list, n_best)
        from latens.speech.transcription import Transcription

        _ = self._decoder.space  # Once, before the threads ask for it.
        return Transcription(sources, self._hearing, *parts, self._decoder, n_best)
