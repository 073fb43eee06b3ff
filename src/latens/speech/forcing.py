"""The path of a known transcript through a recording."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from latens.core.arrays import Floats
from latens.language.network import WordNetwork
from latens.models.tying import SILENCE, Tying
from latens.search.beam import Beams, BeamSearch
from latens.search.graph import StateGraph, shortest_ways
from latens.search.network import Network, spell
from latens.search.space import SearchSpace
from latens.search.trace import Path, Trace
from latens.speech.acoustic import AcousticModel
from latens.speech.spelling import Spelling

LOG_PAUSE = -3.0

MISMATCH = "does not match its transcript. Check that the text is this recording's, and all of it."

# In nats a frame, behind the best state. Speech of another kind than was trained on stays above it.
_WORST_FIT = -8.0
_STRAY_FIT, _STRAY_FRAMES = -4.0, 400

# What the width of the beam is multiplied by in turn, and the tokens that it may then have.
_WIDENINGS = (1, 0), (6, 3000), (36, 10_000)
_BLOCK_FRAMES = 1024
_BEAMS = Beams(150, 1000)


def transcript_network(words: Sequence[str], spelling: Spelling) -> Network:
    """The words in order, with their variants and optional pauses."""
    return spell(
        WordNetwork.sentence(words), [spelling.variants(word) for word in words], LOG_PAUSE
    )


def forced_path(
    graph: StateGraph, models: AcousticModel, frames: Floats, beams: Beams = _BEAMS
) -> Path | None:
    """The best way through a transcript's graph for (time, features) projected frames, if any."""
    selection = models.emissions.select(graph.used_states)
    score = partial(models.emissions.log_likelihoods, selection=selection)
    found = search(SearchSpace.of(graph, models.log_moves, graph.columns), frames, score, beams)
    return found.best if found else None


def why_too_short(
    words: Sequence[str], spelling: Spelling, tying: Tying, n_frames: int
) -> str | None:
    """The complaint about a recording with too few frames for its words, if it is one."""
    least = shortest_ways(tying).tolist()
    needed = sum(
        min(sum(least[unit] for unit, _ in one.sounds) for one in spelling.variants(word))
        for word in words
    )
    if max(needed, least[SILENCE] * (not words)) <= n_frames:
        return None
    return (
        f"is too short for its {len(words)} words, which need {needed} frames where it has "
        f"{n_frames}. Check that the audio is whole and the text is its own."
    )


def matches(path: Path, tying: Tying) -> bool:
    """Whether the words, and any sounds in the pauses, fit as those of a true transcript would."""
    sounding = (path.states >= tying.sizes[SILENCE]) | (path.fits < _WORST_FIT)
    return bool(path.fits[sounding].sum() >= _WORST_FIT * sounding.sum())


def strays(path: Path) -> bool:
    """Whether some seconds fit so badly that the true path may have left the beam there."""
    totals = np.cumsum(path.fits)
    return bool(
        (totals[_STRAY_FRAMES:] - totals[:-_STRAY_FRAMES] < _STRAY_FIT * _STRAY_FRAMES).any()
    )


def search(
    space: SearchSpace,
    frames: Floats,
    score: Callable[[Floats], Floats],
    beams: Beams,
    is_doubtful: Callable[[Path], bool] = lambda path: False,
) -> Trace | None:
    """Search (time, features) frames, more widely if no path finishes or the best is doubtful.

    They are scored a block at a time, so that the scores of a long recording take little memory.
    """
    best = None
    for wide, many in _WIDENINGS:
        wider = beams._replace(width=wide * beams.width, most_tokens=max(many, beams.most_tokens))
        run = BeamSearch(space, wider)
        for first in range(0, len(frames), _BLOCK_FRAMES):
            run.advance(score(frames[first : first + _BLOCK_FRAMES]))
        best = run.finish() or best
        if best is not None and not is_doubtful(best.best):
            break
    return best
