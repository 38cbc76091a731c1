"""Metrics on Dask columns. Sums over distinct values are resampled in each partition, and added.

A resample's rows are split across the partitions by conditional binomials, exactly as they are
across the blocks of one array, so nothing is approximated and no rows travel.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import OnHalves, Task, halve, in_chunks, stream_key
from puma_fast._engine.sampler import MOST_FUSED_COLUMNS
from puma_fast._engine.sums import Bins, Sums
from puma_fast._inputs.options import missing_note
from puma_fast._kernels.threads import slices
from puma_fast._messages import InputError, counted
from puma_fast._metrics.baselines import Pool
from puma_fast._metrics.definition import Definition, Statistic
from puma_fast._metrics.regression import NUMBER_PAIRS, TRUTH_POOL
from puma_fast._progress import OnProgress
from puma_fast._sources.data import Given, NoRowsError, Sample, load
from puma_fast._sources.partitions import Partitions, TooManyRowsError, tree

# A tally of this many rows takes about 100 MB for two columns.
MOST_DISTINCT = 4_000_000
# Past this many, resampling in the partitions beats gathering a tally.
_FEW_DISTINCT = 1 << 16
# Rows are dealt into groups at random, and BCa's jackknife leaves out one group at a time.
_GROUPS = 512
_EXAMPLE_ROWS = 1000


def load_partitions(
    definitions: list[Definition], given: Given, options: Mapping[str, Any]
) -> Sample:
    if "cluster" in given.extras:
        raise InputError(
            "cluster= cannot be used with Dask columns, because a cluster may span partitions and "
            "must be drawn whole; compute the columns, or reduce each cluster to one row."
        )
    partitions = Partitions.of(given, definitions[0].family.names(given.arity))
    options = {name: value for name, value in options.items() if name != "sample_weight"}
    separable = all(d.separable for d in definitions) and "strata" not in given.extras
    try:
        tally = partitions.tally(_FEW_DISTINCT if separable else MOST_DISTINCT)
    except TypeError:
        # Dates and lists cannot be tallied, but their sums need no tally.
        if not separable:
            raise
    except TooManyRowsError:
        if not separable:
            names = [d.name for d in definitions if not d.separable] or ["strata="]
            raise InputError(
                f"{names[0]} needs the distinct rows on one machine, but there are over "
                f"{MOST_DISTINCT:,}; round the values, or compute the columns."
            ) from None
    else:
        return load(definitions, tally, options)
    return _Spread.of(_Job(definitions, partitions.without_data(), options), partitions)


class _Job:
    """What each task needs in order to prepare its partition."""

    def __init__(
        self, definitions: list[Definition], layout: Partitions, options: Mapping[str, Any]
    ) -> None:
        self.definitions, self.layout, self.options = definitions, layout, options
        self.pool: Pool | None = None

    def sample(self, named: Mapping[str, Any]) -> Sample:
        sample = load(
            self.definitions,
            replace(self.layout.given(list(named.values())), partition=True),
            self.options,
        )
        for cells in sample.cells if self.pool else ():
            cells.once(TRUTH_POOL, lambda: self.pool)
        return sample

    def statistics(self, sample: Sample) -> dict[tuple[str, int], Statistic]:
        """For each metric and system, in a form whose totals mean the same in every partition."""
        keys = [(d, system) for d in self.definitions for system in range(len(sample.cells))]
        prepared = {(d.name, system): Sample.prepare(sample, d, system) for d, system in keys}
        return {
            k: replace(s.linear(), notes=s.notes) if s.linear else s for k, s in prepared.items()
        }

    def reducers(self, sample: Sample, keys: Sequence[tuple[str, int]]) -> list[Sums | Bins]:
        statistics = self.statistics(sample)
        reducers = [statistics[key].reducer for key in keys]
        return [reducer for reducer in reducers if isinstance(reducer, Sums | Bins)]


class _Survey:
    """What the first pass learns: of one partition, or added over several."""

    def __init__(self, named: Mapping[str, Any], job: _Job, index: int) -> None:
        self.sizes, self.read = {index: 0}, len(next(iter(named.values())))
        self.groups: dict[tuple[str, int], Floats] = {}
        self.settings: dict[tuple[str, int], object] = {}
        self.example: dict[str, Any] = {}
        self.labels: set[Any] = set()
        self.missing = np.zeros(len(job.layout.systems), np.int64)
        try:
            sample = job.sample(named)
        except NoRowsError:
            return
        design, statistics = sample.design, job.statistics(sample)
        self.sizes[index] = design.rows
        self.missing += [0 if rows.missing is None else rows.missing.sum() for rows in sample.rows]
        cells = np.repeat(np.arange(design.cells), design.unit_counts())
        groups = np.random.default_rng(index).integers(_GROUPS, size=design.rows)
        for (key, statistic), reducer in zip(
            statistics.items(), job.reducers(sample, list(statistics)), strict=True
        ):
            values = reducer.per_unit(design)
            self.groups[key] = np.stack(
                [np.bincount(groups, row[cells], _GROUPS) for row in values]
            )
            self.settings[key] = statistic.settings
            self.labels.update(statistic.labels or ())
        excluded = [rows.excluded for rows in sample.rows if rows.excluded is not None]
        kept = np.flatnonzero(~np.logical_or.reduce(excluded)) if excluded else np.arange(self.read)
        self.example = {n: getattr(c, "iloc", c)[kept[:_EXAMPLE_ROWS]] for n, c in named.items()}


def _added(*surveys: _Survey | None) -> _Survey | None:
    found = sorted(filter(None, surveys), key=lambda survey: not survey.groups)
    if not found:
        return None
    total = copy(found[0])
    for part in found[1:]:
        if part.groups:
            _check_settings(total.settings, part.settings)
            total.groups = {key: sums + part.groups[key] for key, sums in total.groups.items()}
        total.sizes, total.read = total.sizes | part.sizes, total.read + part.read
        total.missing, total.labels = total.missing + part.missing, total.labels | part.labels
    return total


def _check_settings(first: Mapping[Any, object], second: Mapping[Any, object]) -> None:
    for key, settings in first.items():
        if settings != second[key]:
            raise InputError(
                f"The partitions prepare {key[0]} differently, with {settings} and {second[key]}, "
                "so their totals cannot be added; rescale the data, or compute the columns."
            )


class _GroupTotals(Reducer):
    """One metric and system's totals in each random group of rows."""

    additive = True

    def __init__(self, key: tuple[str, int], groups: Floats) -> None:
        self.key, self.groups, self.width = key, groups, len(groups)

    def totals(self, weights: Array) -> Floats:
        totals: Floats = np.einsum("rg,tg->rt", weights, self.groups)
        return totals


@dataclass(slots=True)
class _Spread(Sample):
    """A sample whose rows stay in their partitions. Its cells are the random groups."""

    job: _Job
    partitions: Partitions
    sizes: Ints
    statistics: dict[tuple[str, int], Statistic]

    @classmethod
    def of(cls, job: _Job, partitions: Partitions) -> _Spread:
        job.pool = _truth_pool(job, partitions)
        tasks = partitions.each(lambda named, index: _Survey(named, job, index))
        survey = tree(_added, tasks).compute()
        if survey is None or not survey.groups:
            raise InputError(f"{partitions.names[0]} has no rows to score; pass at least one item.")
        sizes = np.array([survey.sizes.get(index, 0) for index in range(len(tasks))])
        # A few rows are enough to make the formulas.
        example = job.sample(survey.example)
        for rows, missing in zip(example.rows, survey.missing.tolist(), strict=True):
            wrong = missing and job.options["missing"].lower() == "wrong"
            rows.notes = [missing_note(missing, "wrong")] if wrong else []
            if left_out := survey.read - int(sizes.sum()):
                rows.notes = [*rows.notes, f"In all, {counted(left_out, 'row')} left out."]
        statistics = job.statistics(example)
        _check_settings({key: s.settings for key, s in statistics.items()}, survey.settings)
        for key, statistic in statistics.items():
            statistic.reducer = _GroupTotals(key, survey.groups[key])
            statistic.items = statistic.trials = statistic.widen = None
            if statistic.labels and set(statistic.labels) != survey.labels:
                statistic.labels = sorted(survey.labels)
        design = Design(_GROUPS, int(sizes.sum()))
        return cls(design, [], [], job.options, job, partitions, sizes, statistics)

    def prepare(self, definition: Definition, system: int = 0) -> Statistic:
        return self.statistics[definition.name, system]

    def _totals(self, work: Any, reducers: Sequence[Reducer], count: int, key: int) -> list[Floats]:
        """The sum over the partitions of what `work` gives for these reducers."""
        keys = [reducer.key for reducer in reducers if isinstance(reducer, _GroupTotals)]
        job, sizes = self.job, self.sizes

        def run(named: Mapping[str, Any], index: int) -> Any:
            sample = job.sample(named)
            if sample.design.rows != sizes[index]:
                raise InputError("The rows changed between two passes; persist the columns first.")
            return work(sample, job.reducers(sample, keys), count, key, index, sizes)

        tasks = [task for task, size in zip(self.partitions.each(run), sizes, strict=True) if size]
        return list(tree(lambda *parts: list(map(sum, zip(*parts, strict=True))), tasks).compute())

    def resample(
        self, tasks: Sequence[Task], count: int, key: int, bar: OnProgress
    ) -> list[Floats]:
        totals = self._totals(_resampled, [reducer for reducer, _ in tasks], count, key)
        return [formula(own) for (_, formula), own in zip(tasks, totals, strict=True)]

    def enumerable(self, count: int) -> bool:
        return False

    def swap(
        self, reducers: Sequence[Reducer], work: OnHalves, count: int, key: int, bar: OnProgress
    ) -> list[Floats]:
        totals = self._totals(_halved, reducers, count, key)
        return work(totals[: len(reducers)], totals[len(reducers) :])


def _truth_pool(job: _Job, partitions: Partitions) -> Pool | None:
    """The values of y_true, if SA's baseline or the cost of a missing estimate needs them."""
    options = job.options
    guessed = str(options.get("missing")).lower() == "wrong" or (
        isinstance(options.get("baseline", ""), str)
        and any(d.name == "sa" for d in job.definitions)
    )
    if (
        job.definitions[0].family is not NUMBER_PAIRS
        or options.get("train") is not None
        or not guessed
    ):
        return None
    reason = None
    if partitions.extras or str(job.options.get("missing")).lower() == "drop":
        reason = 'that cannot be combined with sample_weight or missing="drop" in partitions'
    else:
        try:
            tally = partitions.only(0).tally(_FEW_DISTINCT)
            values = np.asarray(tally.systems[None][0], np.float64)
            if not np.isnan(values).any():
                return Pool.of(values, np.asarray(tally.counts, np.float64))
            raise InputError(
                "y_true has a missing value (None or NaN); fill it in or remove the row."
            )
        except TooManyRowsError:
            reason = f"it has over {_FEW_DISTINCT:,} distinct values"
    raise InputError(
        f"Random guessing needs all of y_true's values on one machine, but {reason}. "
        "Filter or round the rows first, pass train=, or compute the columns."
    )


def _draws(sizes: Ints, index: int, count: int, key: int) -> Ints:
    """How many rows each resample takes from one partition, by halving the list of partitions.

    Every partition repeats the draws on its own way down, so none has to be stored or sent.
    """
    draws, node = np.full(count, sizes.sum()), 1
    while len(sizes) > 1:
        middle = len(sizes) // 2
        left = np.random.default_rng([key, node]).binomial(
            draws, sizes[:middle].sum() / sizes.sum()
        )
        if index < middle:
            draws, sizes, node = left, sizes[:middle], 2 * node
        else:
            draws, sizes, node, index = draws - left, sizes[middle:], 2 * node + 1, index - middle
    return draws


def _resampled(
    sample: Sample, reducers: list[Sums | Bins], count: int, key: int, index: int, sizes: Ints
) -> list[Floats]:
    design, sampler = sample.design, sample.design.sampler()
    draws, own_key = _draws(sizes, index, count, key), stream_key(key, index)
    # An unweighted row adds one to the last total, which is therefore just the draws.
    unweighted = design.sample_weight is None
    totals: list[Array] = []
    for reducer in reducers:
        values = reducer.per_unit(design)
        values = values[:-1] if unweighted else values
        tables = [sampler.lay_out(values[part]) for part in slices(len(values), MOST_FUSED_COLUMNS)]

        def work(chunk: slice, tables: list[Floats] = tables) -> list[Floats]:
            return [sampler.sums(table, own_key, chunk, draws[chunk, None]) for table in tables]

        totals.append(np.column_stack(in_chunks(work, count, 64) + [draws] * unweighted))
    return totals


def _halved(
    sample: Sample, reducers: list[Sums | Bins], count: int, key: int, index: int, sizes: Ints
) -> list[Floats]:
    return halve(sample.design, reducers, list.__add__, count, stream_key(key, index), every=False)
