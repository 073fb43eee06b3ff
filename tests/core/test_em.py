from dataclasses import dataclass

import pytest

from latens.core.em import Repairs, Update, accumulate, run_em
from latens.core.executor import SerialExecutor
from latens.core.shards import MemoryShard


@dataclass(frozen=True)
class Totals:
    log_likelihood: float
    n_frames: int

    def __add__(self, other):
        return Totals(self.log_likelihood + other.log_likelihood, self.n_frames + other.n_frames)


@dataclass(frozen=True)
class Scripted:
    """A model that scores the given amounts per frame, one for each iteration."""

    scores: tuple

    def statistics(self, n_frames):
        return Totals(self.scores[0] * n_frames, n_frames)


SHARDS = [MemoryShard(4), MemoryShard(6)]


def advance(model, statistics):
    return Update(Scripted(model.scores[1:]), Repairs(floored=len(model.scores)))


def run(scores, maximise=advance, **options):
    return run_em(Scripted(scores), SHARDS, maximise, executor=SerialExecutor(), **options)


def test_every_shard_counts():
    assert accumulate(Scripted((-2,)), SHARDS, SerialExecutor()) == Totals(-20, 10)


def test_it_stops_when_the_gain_per_frame_is_small():
    fit = run((-9, -5, -4.5, -4.25, -4.2), max_iter=5, tol=0.3)
    assert fit.history == (-90, -50, -45, -42.5)
    assert fit.converged
    assert fit.repairs == Repairs(floored=2)


@pytest.mark.parametrize(
    ("scores", "tol"),
    [((-9, -7, -5), 0.1), ((-5, -6, -7), 0.1), ((-5, -5, -5), 0)],
    ids=["the cap", "a fall", "no tolerance"],
)
def test_what_is_not_convergence(scores, tol):
    fit = run(scores, max_iter=3, tol=tol)
    assert len(fit.history) == 3
    assert not fit.converged


def test_the_callback_sees_each_iteration():
    seen = []
    fit = run((-3, -2, -1), max_iter=3, callback=seen.append)
    assert [len(step.history) for step in seen] == [1, 2, 3]
    assert seen[-1] == fit


@pytest.mark.parametrize(("revived_score", "last", "revived"), [(-4, -40, 1), (-6, -30, 0)])
def test_a_revival_is_kept_only_if_the_likelihood_does_not_fall(revived_score, last, revived):
    def maximise(model, statistics):
        revival = Update(Scripted((revived_score,)), Repairs(revived=1))
        return Update(Scripted((-3,)), revival=revival)

    fit = run((-5,), maximise, max_iter=2)
    assert fit.history == (-50, last)
    assert fit.repairs.revived == revived
