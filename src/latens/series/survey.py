"""The invariants of every series in some files, under settings of its own or shared ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError
from latens.core.executor import Executor, map_with_progress, open_executor
from latens.core.progress import Progress, no_progress
from latens.core.settings import check_count, check_number, make_rng
from latens.formats.audio import RawFormat
from latens.models.chaos.entropy import within_bound
from latens.models.chaos.results import Clock, Exponent, Invariant, Spectrum
from latens.models.chaos.settings import Settings
from latens.models.chaos.surrogates import SurrogateTest
from latens.series.invariants import Observed, check_surrogates
from latens.series.observations import Observation, Source, find_sources, read_source
from latens.series.roles import as_names

_FILES_THAT_CHOOSE = 15
_DRAWN_POINTS = 4000


@dataclass(frozen=True, eq=False)
class Invariants:
    """All that was measured of one series.

    Attributes
    ----------
    path : str
    column : str or None
        None for a recording.
    samples : int
    clock : Clock
    lyapunov, correlation_dimension, correlation_entropy
    spectrum, surrogates
        None unless they were asked for.
    attractor : (points, 2)
        Part of the series, in standard deviations, beside itself `attractor_lag` samples later.
    """

    path: str
    column: str | None
    samples: int
    clock: Clock
    lyapunov: Exponent
    correlation_dimension: Invariant
    correlation_entropy: Invariant
    spectrum: Spectrum | None
    surrogates: SurrogateTest | None
    attractor: Floats
    attractor_lag: int

    @property
    def name(self) -> str:
        """The file and any column."""
        return self.path if self.column is None else f"{self.path}, {self.column}"

    @property
    def measures(self) -> dict[str, Invariant]:
        """The three invariants, by their names as attributes."""
        names = "lyapunov", "correlation_dimension", "correlation_entropy"
        return {name: getattr(self, name) for name in names}

    @property
    def verdict(self) -> str:
        """What the exponent and the dimension say together, in a few words."""
        exponent, scales = self.lyapunov, self.correlation_dimension.has_scaling_region
        if exponent.chaotic:
            return "chaotic" if scales else "perhaps chaotic"
        if exponent.problem:
            return "undecided" if scales else "no sign of chaos"
        is_sure = exponent.uncertainty < exponent.resolution or (
            self.correlation_entropy.value < exponent.resolution
        )
        return "regular" if exponent.value < exponent.resolution and is_sure else "undecided"

    def to_dict(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "path": self.path,
            "column": self.column,
            "samples": self.samples,
            "dt": self.clock.step,
            "verdict": self.verdict,
            **{name: one.to_dict() for name, one in self.measures.items()},
            "spectrum": self.spectrum and [one.to_dict() for one in self.spectrum.exponents],
            "surrogates": self.surrogates and self.surrogates.to_dict(),
        }


@dataclass(frozen=True)
class Survey:
    """A row for each series that could be measured, and an error for each that could not."""

    rows: tuple[Invariants, ...]
    problems: tuple[FileError, ...]
    is_shared: bool


class _Plan(NamedTuple):
    """The settings of each invariant. If they are shared, `clock` is that of their samples."""

    exponent: Settings
    dimension: Settings
    entropy: Settings
    clock: Clock | None = None

    def on(self, clock: Clock) -> "_Plan":
        """The same spans of time at another rate."""
        if self.clock is None or self.clock.unit != clock.unit:
            return self
        ratio = self.clock.step / clock.step

        def scaled(own: Settings) -> Settings:
            delay, theiler = (ratio * (count or 0) for count in (own.delay, own.theiler))
            return replace(own, delay=max(round(delay), 1), theiler=round(theiler))

        return _Plan(scaled(self.exponent), scaled(self.dimension), scaled(self.entropy), clock)


@dataclass(frozen=True)
class _Job:
    columns: tuple[str, ...]
    time: str | None
    dt: float | None
    samples: slice
    seed: int
    given: Settings
    spectrum: bool = False
    surrogates: int = 0
    n_jobs: int | None = 1

    def run(self, plan: _Plan, source: Source) -> list[Invariants | FileError]:
        """A result or an error for each series of a file."""
        try:
            observations = read_source(source, self.columns, self.time)
        except FileError as problem:
            return [problem]
        results: list[Invariants | FileError] = []
        for one in observations:
            try:
                results.append(self._measure(plan, one))
            except InputError as error:
                place = "" if one.column is None else f"column {one.column!r}: "
                results.append(FileError(one.path, place + str(error)))
        return results

    def _measure(self, plan: _Plan, one: Observation) -> Invariants:
        dt, unit = (one.dt, one.unit) if self.dt is None else (self.dt, "")
        first = self.samples.indices(len(one.values))[0]
        observed = Observed.of(one.values[self.samples], dt, self.seed, unit, first)
        plan = plan.on(observed.clock)
        exponent = observed.exponent(plan.exponent)
        dimension = observed.dimension(plan.dimension)
        entropy = within_bound(observed.entropy(plan.entropy, dimension), dimension, exponent)
        delay = exponent.embedding.delay
        drawn = observed.series[: delay * _DRAWN_POINTS]
        lag = delay * min(delay, 2)
        general = replace(plan.exponent, dimension=self.given.dimension)
        return Invariants(
            one.path,
            one.column,
            len(observed.series),
            observed.clock,
            # A shared range is not the user's own, so it gives no value where nothing scales.
            replace(exponent, is_range_given=bool(self.given.fit_range)),
            replace(dimension, is_range_given=bool(self.given.radii)),
            replace(entropy, is_range_given=bool(self.given.radii)),
            observed.spectrum(general) if self.spectrum else None,
            observed.test(general, self.surrogates, self.n_jobs) if self.surrogates else None,
            np.column_stack([drawn[:-lag], drawn[lag:]])[:: -(-delay // 8)][:_DRAWN_POINTS],
            lag,
        )


def invariants(
    files: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    columns: str | Sequence[str] | None = None,
    time: str | None = None,
    dt: float | None = None,
    samples: slice = slice(None),
    shared: bool = False,
    spectrum: bool = False,
    surrogates: int = 0,
    raw: RawFormat | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: Progress = no_progress,
    **settings: Any,
) -> Survey:
    """Measure the exponent, dimension and entropy of each series in some files.

    Parameters
    ----------
    files : paths
        Tables, NumPy files, recordings, lists of recordings, or folders.
    columns : str or list of str, optional
        Names, or numbers from 1. By default, every measured column of a table.
    time : str, optional
        The time column. By default it is found.
    dt : float, optional
        The time between samples. By default that of the time column or the recording.
    samples : slice
        The part of each series to use.
    shared : bool
        Whether to measure all under the medians of the settings that up to 15 files choose.
    spectrum : bool
        Whether to add all Lyapunov exponents.
    surrogates : int
        How many to test each series against. 0 is no test.
    raw : RawFormat, optional
        How to read audio that has no header.
    **settings
        Any of those of `lyapunov_exponent` and `correlation_dimension`.

    Returns
    -------
    Survey
        A file or column that cannot be measured is among its `problems`, and stops no other.
    """
    given = Settings(**settings)
    if not isinstance(samples, slice) or samples.step not in (None, 1):
        raise InputError(f"samples is {samples!r}. Give a slice with no step: slice(1000, 5000).")
    if dt is not None:
        check_number("dt", dt, 1e-30, 1e30)
    check_count("The number of surrogates", surrogates, 0)
    if surrogates:
        check_surrogates(surrogates)
    seed = int(make_rng(random_state).integers(2**31))
    job = _Job(as_names(columns), time, dt, samples, seed, given)
    paths = [files] if isinstance(files, str | PathLike) else files
    sources = find_sources(paths, raw, bool(job.columns))
    plan = _Plan(given, given, given)
    with open_executor(n_jobs, len(sources)) as executor:
        if shared:
            plan = _shared_plan(job, sources, executor, progress)
        threads = n_jobs if len(sources) == 1 else 1
        job = replace(job, spectrum=spectrum, surrogates=surrogates, n_jobs=threads)
        rows, problems = _run(job, plan, sources, executor, progress, "Measuring")
    return Survey(tuple(rows), tuple(problems), shared)


def _run(
    job: _Job,
    plan: _Plan,
    sources: Sequence[Source],
    executor: Executor,
    progress: Progress,
    stage: str,
) -> tuple[list[Invariants], list[FileError]]:
    found = map_with_progress(partial(job.run, plan), sources, executor, progress, stage)
    results = [one for own in found for one in own]
    return (
        [one for one in results if isinstance(one, Invariants)],
        [one for one in results if isinstance(one, FileError)],
    )


def _shared_plan(
    job: _Job, sources: Sequence[Source], executor: Executor, progress: Progress
) -> _Plan:
    """The medians of what some files choose for themselves, at the commonest rate."""
    given, rows = job.given, list[Invariants]()
    stride = -(-len(sources) // _FILES_THAT_CHOOSE)
    for first in range(stride):  # More than once only if all that were tried are bad.
        some = sources[first::stride]
        if rows := _run(job, _Plan(given, given, given), some, executor, progress, "Choosing")[0]:
            break
    else:
        return _Plan(given, given, given)
    clock = Counter(row.clock for row in rows).most_common(1)[0][0]
    exponents, dimensions, entropies = zip(
        *(row.measures.values() for row in rows if row.clock == clock), strict=True
    )

    def middle(results: Sequence[Invariant], **more: Any) -> Settings:
        fields = {
            name: median_low(getattr(one.embedding, name) for one in results)
            for name in ("delay", "dimension", "theiler")
        }
        return replace(given, **fields | more)

    def middle_range(results: Sequence[Invariant]) -> tuple[float, float]:
        ranges = [one.curve.fit_range for one in results if np.isfinite(one.slope)]
        low, high = np.median(ranges or [(0.25, 1.0)], axis=0)
        return float(low), float(high)

    radii = given.radii or middle_range(dimensions)
    exponent = middle(exponents, neighbours=median_low(one.neighbours for one in exponents))
    if exponents[0].method == "divergence":
        exponent = replace(exponent, fit_range=middle_range(exponents), neighbours=given.neighbours)
    entropy = middle(entropies, radii=given.radii or (radii[1] / 2, radii[1]))
    if not given.dimension:  # The middle of the dimensions that were fitted.
        entropy = replace(entropy, dimension=max(3 * (entropy.dimension or 0) // 4, 2))
    return _Plan(exponent, middle(dimensions, radii=radii), entropy, clock)
