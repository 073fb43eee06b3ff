"""Train segments on labelled frames, from a start that the data decides.

One system is first fitted to what is left when each regime's mean is taken away. Every regime
starts as that system about its own mean, and stays drawn to it where its frames are few.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self, get_args

import numpy as np

from latens.core.arrays import Floats
from latens.core.em import Fit, accumulate, run_em
from latens.core.errors import InputError
from latens.core.executor import Executor
from latens.core.settings import check_amount, check_choice, check_count, check_number
from latens.models.linear.algebra import at_least
from latens.models.linear.canonical import canonical_design, to_canonical
from latens.models.linear.pattern import Freedom, Pattern
from latens.models.linear.records import Records
from latens.models.linear.system import System
from latens.models.segments.model import Prior, Segments

Form = Literal["canonical", "free"]

MAX_ORDER, MAX_CHANNELS = 64, 128
# A channel that heads more states makes those of the canonical form nearly collinear.
LARGEST_BLOCK = 4
# The numbers that the smoother may hold for one sequence, and that all the systems may have.
_MOST_DOUBLES, _MOST_PARAMETERS = 2**28, 2**26

_COMMON_ITERATIONS, _COMMON_ROWS = 5, 20_000
# The first guess: the state has this share of the variance, with poles between these.
_STATE_SHARE, _ONLY_POLE, _SLOWEST_POLE, _FASTEST_POLE = 0.7, 0.85, 0.97, 0.6
_STATE_FLOOR = 1e-4


@dataclass(frozen=True)
class Plan:
    """The kind of segments to train.

    Attributes
    ----------
    order : int
    n_leading : int
        The first channels, among which the states are shared out. The others follow from those.
    form : {"canonical", "free"}
    carries : bool
        Whether the state goes on across regimes. If not, the systems are kept stable.
    floor : float
        The least output noise, as a share of the variance within regimes.
    smoothing : float
        In frames, what the common system weighs in each regime.
    """

    order: int
    n_leading: int
    form: Form
    carries: bool
    floor: float
    smoothing: float

    def __post_init__(self) -> None:
        check_count("The order", self.order, highest=MAX_ORDER)
        check_choice("form", self.form, get_args(Form))
        check_number("variance_floor", self.floor, above=0, below=10)
        check_amount("smoothing", self.smoothing)
        if self.form == "canonical" and self.order > (most := LARGEST_BLOCK * self.n_leading):
            raise InputError(
                f"The order is {self.order}, and the canonical form holds up to {most} states for "
                "these channels. Use the free form, or a lower order."
            )

    def blocks(self, n_channels: int) -> list[int]:
        """How many states each channel heads."""
        channels = np.arange(self.order) % min(self.n_leading, n_channels)
        return list(np.bincount(channels, minlength=n_channels))


@dataclass(frozen=True, eq=False)
class Learner:
    """Segments in training, for outputs and inputs less `centre` and over `scale`."""

    standard: Segments
    centre: Floats
    scale: Floats
    pattern: Pattern
    prior: Prior

    @classmethod
    def start(
        cls,
        records: Records,
        n_regimes: int,
        plan: Plan,
        executor: Executor,
        rng: np.random.Generator | None = None,
    ) -> Self:
        """From records with their regimes. With `rng` the noises are random, as in the thesis."""
        n, m = plan.order, records.outputs.shape[1]
        _check_sizes(records, n_regimes, plan)
        counts, sums = np.bincount(records.regimes, minlength=n_regimes), np.zeros((n_regimes, m))
        centre = np.concatenate([records.outputs.mean(axis=0), records.inputs.mean(axis=0)])
        np.add.at(sums, records.regimes, records.outputs - centre[:m])
        means = sums / counts.clip(1)[:, None]
        within = records.outputs - centre[:m] - means[records.regimes]
        # With a frame or two in each regime, nothing varies within them.
        spread = np.sqrt(within.var(axis=0) + 1e-4 * records.outputs.var(axis=0))
        scale = np.concatenate([spread, records.inputs.std(axis=0)])
        scale = np.where(scale > 1e-14 * np.abs(centre), scale, np.abs(centre) + (centre == 0))

        left = Records.of(
            within / scale[:m], (records.inputs - centre[m:]) / scale[m:], offsets=records.offsets
        )
        sample = left.cut(left.bounds[:: len(within) // _COMMON_ROWS + 1])
        common = _first_system(sample, plan, rng)
        sources: Floats = np.eye(common.matrix.shape[2])
        if rng is None:
            common, sources = _fitted(common, sample, plan, executor)
        segments = Segments.of(common, n_regimes, carries=plan.carries)
        segments.matrix[:, n:, -1] = means / scale[:m]
        prior = Prior.around(common, sources, plan.smoothing)
        return cls(segments, centre, scale, _pattern(common, plan, offsets=True), prior)

    def improved(
        self,
        records: Records,
        executor: Executor,
        max_iter: int,
        tol: float = 0.0,
    ) -> tuple[Self, Fit[Segments]]:
        """After EM on records with fixed regimes. The history is in the records' own units."""
        m, (centre, scale) = records.outputs.shape[1], (self.centre, self.scale)
        standard = records.with_values(
            (records.outputs - centre[:m]) / scale[:m], (records.inputs - centre[m:]) / scale[m:]
        )
        maximise = partial(Segments.updated, pattern=self.pattern, prior=self.prior)
        fit = run_em(
            self.standard, standard.shards, maximise,
            executor=executor, max_iter=max_iter, tol=tol,
        )  # fmt: skip
        jacobian = len(records.outputs) * float(np.log(scale[:m]).sum())
        history = tuple(one - jacobian for one in fit.history)
        return replace(self, standard=fit.model), replace(fit, history=history)

    @property
    def segments(self) -> Segments:
        """The model in the data's own units. The state's are unchanged."""
        system = self.standard.system.in_units(self.centre, self.scale)
        return replace(self.standard, matrix=system.matrix, noise=system.noise)


def _check_sizes(records: Records, n_regimes: int, plan: Plan) -> None:
    n, m = plan.order, records.outputs.shape[1] + records.inputs.shape[1]
    if m > MAX_CHANNELS:
        raise InputError(f"There are {m} channels and inputs, over the limit of {MAX_CHANNELS}.")
    if n_regimes * (n + m) ** 2 > _MOST_PARAMETERS or n_regimes >= 2**15:
        raise InputError(
            f"{n_regimes:,} systems of {n} states and {m} channels are too many or too large. "
            "Give fewer segments, states or channels."
        )
    if records.longest > (most := _MOST_DOUBLES // (4 * (n + 1) * (n + 15))):
        raise InputError(
            f"A sequence has {records.longest:,} frames, and with {n} states the limit is "
            f"{most:,}. Cut it."
        )


def _first_system(left: Records, plan: Plan, rng: np.random.Generator | None) -> System:
    """Each channel is the sum of its states, which decay at rates of their own, and noise."""
    n, (m, n_inputs) = plan.order, (left.outputs.shape[1], left.inputs.shape[1])
    blocks = np.array(plan.blocks(m))
    channels = np.repeat(np.arange(m), blocks)
    ranks, sizes = np.arange(n) - np.searchsorted(channels, channels), blocks[channels]
    poles = _SLOWEST_POLE + (_FASTEST_POLE - _SLOWEST_POLE) * ranks / (sizes - 1).clip(1)
    poles[sizes == 1] = _ONLY_POLE
    matrix, noise = np.zeros((n + m, n + n_inputs + 1)), np.zeros((n + m, n + m))
    matrix[:n, :n], matrix[n + channels, np.arange(n)] = np.diag(poles), 1
    products = (left.outputs.T @ left.outputs / len(left.outputs))[channels[:, None], channels]
    spread = products * (ranks[:, None] == ranks) * _STATE_SHARE / np.sqrt(np.outer(sizes, sizes))
    spread = at_least(spread, np.full(n, 0.01))
    noise[:n, :n] = spread * np.sqrt(np.outer(1 - poles**2, 1 - poles**2))
    noise[n:, n:] = np.diag(np.maximum(1 - _STATE_SHARE * (blocks > 0), plan.floor))
    if rng is not None:
        for part in (noise[:n, :n], noise[n:, n:]):
            root = rng.normal(size=part.shape) * 10 ** rng.uniform(-1, 0.5) / np.sqrt(len(part))
            part[:] = root @ root.T + plan.floor * np.eye(len(part))
    system = System(matrix[None], noise[None], np.zeros(n), spread)
    if plan.form == "canonical":
        canonical = to_canonical(system, blocks.tolist())
        assert canonical is not None  # Its few poles are distinct.
        system = canonical
    system.noise[0, :n, :n] = at_least(system.noise[0, :n, :n], np.full(n, _STATE_FLOOR))
    return system


def _fitted(system: System, left: Records, plan: Plan, executor: Executor) -> tuple[System, Floats]:
    """The common system, and the mean products of its source."""
    alone, pattern = Segments.of(system, 1, carries=True), _pattern(system, plan, offsets=False)
    prior = Prior.around(system, np.eye(system.matrix.shape[2]), 1.0)
    maximise = partial(Segments.updated, pattern=pattern, prior=prior)
    fit = run_em(alone, left.shards, maximise, executor=executor, max_iter=_COMMON_ITERATIONS)
    products, m = accumulate(fit.model, left.shards, executor).of_outputs[0], system.n_outputs
    return fit.model.system, products[m:, m:] / len(left.outputs)


def _pattern(system: System, plan: Plan, *, offsets: bool) -> Pattern:
    n, m = system.order, system.n_outputs
    matrix, noise = np.ones(system.matrix.shape[1:], bool), np.zeros((n + m, n + m), bool)
    if plan.form == "canonical":
        free_rows = canonical_design(plan.blocks(m))[1]
        matrix[:, :n], matrix[:n, -1] = free_rows[:, None], free_rows[:n]
    matrix[:, -1] &= offsets
    noise[:n, :n] = noise[n:, n:] = True
    floors = np.repeat([_STATE_FLOOR, plan.floor], [n, m])
    initial = Freedom(np.full((n, 1), offsets), np.ones((n, n), bool), floors[:n])
    return Pattern(Freedom(matrix, noise, floors), initial, stable=not plan.carries)
