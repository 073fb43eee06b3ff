"""An acoustic model bound to a language: the search for what was said."""

import logging
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from latens.core.arrays import Floats
from latens.language.network import WordNetwork
from latens.language.ngram import MARKERS, NGram
from latens.models.gaussian.mixtures import Mixtures
from latens.search.beam import Beams
from latens.search.graph import expand
from latens.search.network import spell
from latens.search.space import SearchSpace
from latens.search.trace import Trace
from latens.speech.acoustic import AcousticModel
from latens.speech.forcing import LOG_PAUSE, search
from latens.speech.labels import refuse_unusable, some_of, warn_of_untrained
from latens.speech.languages import Language, Weights
from latens.speech.spelling import Spelling

# ARPA files write -99 for a word that is never to be predicted.
_IMPOSSIBLE = -98 * np.log(10)

_LOGGER = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Decoder:
    """Searches recordings for sentences of a `language`."""

    models: AcousticModel
    spelling: Spelling
    language: Language
    weights: Weights

    @cached_property
    def network(self) -> WordNetwork:
        """The grammar, or a loop over those of a model's words that can be said."""
        language = self.language
        refuse_unusable(language, self.spelling)
        if isinstance(language, WordNetwork):
            return language
        unigrams = language.levels[0].log_probabilities
        places = [
            place
            for place, word in enumerate(language.words)
            if word not in MARKERS and unigrams[place] > _IMPOSSIBLE
        ]
        known = np.array(
            [place for place in places if self.spelling.ways(language.words[place])], int
        )
        if missing := [language.words[place] for place in np.setdiff1d(places, known)]:
            _LOGGER.warning(
                "%d of the language model's %d words have no pronunciation, and are left out: %s.",
                *(len(missing), len(places), some_of(missing)),
            )
        return WordNetwork.loop(language.words, known, unigrams[known])

    @cached_property
    def space(self) -> SearchSpace:
        """The graph, which holds the vocabulary once whatever the order of the model."""
        network, (scale, penalty) = self.network, self.weights
        used = {network.words[label] for label in network.labels.tolist()}
        warn_of_untrained(used, self.spelling)
        variants = [self.spelling.variants(word) if word in used else [] for word in network.words]
        graph = expand(
            spell(network.weighted(scale, penalty), variants, LOG_PAUSE), self.models.tying
        )
        model = self.language if isinstance(self.language, NGram) else None
        return SearchSpace.of(graph, self.models.log_moves, graph.states, model, scale)

    def search(
        self, frames: Floats, emissions: Mixtures, beams: Beams, stride: int = 1
    ) -> Trace | None:
        """The paths through (time, features) projected frames, or None if no sentence fits.

        With a `stride`, one frame in so many is scored, and stands for its neighbours.
        """
        return search(self.space, frames, partial(emissions.sampled, stride=stride), beams)
