"""What a user has decided about training, and the kind of unit that suits a corpus."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args

import numpy as np

from latens.core.errors import InputError
from latens.core.executor import Executor
from latens.core.settings import check_choice, check_count
from latens.features.settings import FeatureSettings
from latens.formats.corpus import Utterance
from latens.language.lexicon import Lexicon, plain, words_of
from latens.speech.acoustic import AcousticModel
from latens.speech.languages import (
    GrammarLike,
    Language,
    LexiconLike,
    ModelLike,
    Weights,
    as_language,
    as_lexicon,
)
from latens.speech.results import TrainingSummary
from latens.speech.spelling import Spelling, Units

if TYPE_CHECKING:
    from latens.models.segments.training import Form
    from latens.speech.noise import Noise, NoiseLike
    from latens.speech.segment_recipe import SegmentRecipe

Family = Literal["hmm", "gmm", "ldm", "segment", "mixar"]

TRAINING_SNR = (0.0, 20.0)
DEFAULT_CLASSES = 4
MAX_STATES = 200
MAX_MIXTURES = 512
MAX_LAGS = 8

# With more, the search for rivals can take several times as long as the rest of training.
_MOST_WORDS_FOR_MMI = 500

# Labels are sentences if this share of them is several words said once, with so many in all.
_NOVEL_SHARE, _NOVEL_WORDS = 0.25, 100
# Words are modelled whole if this share of the text is words that are said so often.
_FAMILIAR_SHARE, _FAMILIAR_COUNT = 0.9, 10

_LOGGER = logging.getLogger(__name__)


class Parts(NamedTuple):
    """The fields of a `Recognizer`."""

    spelling: Spelling
    front_end: FeatureSettings
    models: AcousticModel
    trained_on: TrainingSummary
    language: Language | None
    weights: Weights


@dataclass(frozen=True)
class Recipe:
    """`Recognizer.train` describes the fields."""

    front_end: dict[str, Any]
    n_states: int | None = None
    n_mixtures: int | None = None
    perturb: bool = True
    seed: int = 0
    units: Units | None = None
    lexicon: Lexicon | None = None
    language: Language | None = None
    adapt: bool = True
    noise: "Noise | None" = None
    snr: tuple[float, float] = TRAINING_SNR
    mmi: bool | None = None
    family: Family = "hmm"
    rescore: bool = False
    order: int | None = None
    form: "Form | None" = None

    @classmethod
    def of(
        cls,
        *,
        family: Family = "hmm",
        lexicon: LexiconLike = None,
        units: Units | None = None,
        lm: ModelLike = None,
        grammar: GrammarLike = None,
        adapt: bool = True,
        n_states: int | None = None,
        n_mixtures: int | None = None,
        perturb: bool = True,
        noise: "NoiseLike | None" = None,
        snr: float | Sequence[float] = TRAINING_SNR,
        mmi: bool | None = None,
        rescore: bool = False,
        order: int | None = None,
        form: "Form | None" = None,
        random_state: int = 0,
        **front_end: Any,
    ) -> Self:
        """From the arguments of `Recognizer.train`, whose files are read."""
        check_choice("family", family, get_args(Family))
        if family == "gmm":
            if n_states not in (None, 1):
                raise InputError("A gmm has one state. Leave out the states, or use an hmm.")
            if lexicon is not None or units not in (None, "phrases"):
                raise InputError("A gmm models whole labels. Leave out the lexicon and the units.")
            n_states, units = 1, "phrases"
        if family == "mixar":
            if units not in (None, "phrases") or any(x is not None for x in (lexicon, lm, grammar)):
                raise InputError(
                    "A mixar models whole labels. Leave out any lexicon, units, lm and grammar."
                )
            if mmi or form is not None:
                raise InputError("A mixar has neither MMI nor a form. Leave those out.")
            units, mmi = "phrases", False
        if family == "ldm":
            if None not in (n_states, order) and n_states != order:
                raise InputError("An ldm's states are its order. Give only one of the two.")
            order, n_states = order or n_states, None
        recipe = cls(
            front_end, n_states, n_mixtures, perturb, random_state,
            units, as_lexicon(lexicon), as_language(lm, grammar), adapt, mmi=mmi,
            family=family, rescore=rescore, order=order, form=form,
        )  # fmt: skip
        if noise is None:
            if snr != TRAINING_SNR:
                raise InputError("An snr needs a noise to train with. Give a recording of one.")
            return recipe
        from latens.speech.noise import Noise, snr_range

        return replace(recipe, noise=Noise.read(noise), snr=snr_range(snr))

    def __post_init__(self) -> None:
        sizes = ("states", self.n_states, MAX_STATES), ("mixtures", self.n_mixtures, MAX_MIXTURES)
        for name, size, limit in sizes:
            if size is not None and not (isinstance(size, Integral) and 1 <= size <= limit):
                raise InputError(f"The number of {name} is {size!r}. Give 1 to {limit}, or none.")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"The seed is {self.seed!r}. Give a whole number, 0 or more.")
        if self.rescore and self.family != "hmm":
            raise InputError(f"Rescoring adds segments to an hmm, not to the family {self.family}.")
        if self.has_segments:
            from latens.models.segments.training import MAX_ORDER, Plan

            order = 1 if self.order is None else self.order
            Plan(order, MAX_ORDER, self.form or "free", carries=True, floor=1, smoothing=0)
        elif self.family == "mixar":
            check_count("The order", self.order or 0, lowest=0, highest=MAX_LAGS)
        elif (self.order, self.form) != (None, None):
            raise InputError(
                "An order or a form is for the families ldm and segment, or rescoring. "
                "Only the order goes with a mixar."
            )
        if self.units is not None:
            check_choice("units", self.units, get_args(Units))
            if self.lexicon is None and self.units == "phones":
                raise InputError("Phones need a lexicon. Give one, or use letters.")
            if self.lexicon is not None and self.units != "phones":
                raise InputError(
                    f"With a lexicon the units are phones, not {self.units}. Give one or the other."
                )

    @property
    def has_segments(self) -> bool:
        """Whether the model is to have linear dynamic systems."""
        return self.rescore or self.family in ("ldm", "segment")

    def for_segments(
        self, front_end: FeatureSettings, executor: Executor
    ) -> "SegmentRecipe | None":
        """How to train them, if it has any. Settings that do not fit the front end are refused."""
        if not self.has_segments:
            return None
        from latens.speech.segment_recipe import SegmentRecipe

        return SegmentRecipe(self, front_end, executor)

    def uses_mmi(self, n_words: int, *, helps: bool) -> bool:
        """As was asked, or else where it `helps` and is quick."""
        return helps and n_words <= _MOST_WORDS_FOR_MMI if self.mmi is None else self.mmi

    def noisy_copies(
        self, utterances: Sequence[Utterance], count: int
    ) -> list[Sequence[Utterance]]:
        """So many versions of a corpus with the recipe's noise, if it has any."""
        if self.noise is None:
            return []
        from latens.speech.noise import add_noise

        seeds = np.random.SeedSequence(self.seed).generate_state(count).tolist()
        return [add_noise(utterances, self.noise, self.snr, random_state=seed) for seed in seeds]

    def units_for(self, utterances: Sequence[Utterance]) -> Units:
        """The kind that was asked for, or else the one that suits the labels."""
        if self.lexicon is not None:
            return "phones"
        labels = Counter(str(one.text) for one in utterances)
        sentences = {label: words for label in labels if len(words := words_of(label)) > 1}
        if self.units is not None:
            return "phrases" if self.units == "words" and not sentences else self.units
        novel = [len(words) for label, words in sentences.items() if labels[label] == 1]
        if len(novel) < _NOVEL_SHARE * len(utterances) or sum(novel) < _NOVEL_WORDS:
            return "phrases"
        counts = Counter(plain(word) for one in utterances for word in words_of(str(one.text)))
        familiar = sum(count for count in counts.values() if count >= _FAMILIAR_COUNT)
        return "words" if familiar >= _FAMILIAR_SHARE * counts.total() else "letters"


def warn_of_mixed_rates(rates: list[int], settings: FeatureSettings) -> None:
    """Say which rate the recordings were brought to, if theirs differ."""
    if min(rates) < 0.9 * max(rates):
        _LOGGER.warning(
            "The recordings have rates from %d to %d Hz, and all were resampled to %d Hz. "
            "Set the sample rate to choose another.",
            *(min(rates), max(rates), settings.sample_rate),
        )
