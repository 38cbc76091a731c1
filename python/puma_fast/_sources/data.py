"""From a call's arguments to cells and a design, the same way for every function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats, Ints
from puma_fast._engine.cells import Cells, Column, merge_rows
from puma_fast._engine.design import Design
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import OnHalves, Task, halve, resample, resample_alone
from puma_fast._inputs.arrays import as_array, as_weights, check_indexes, check_lengths, refuse_gaps
from puma_fast._inputs.labels import Labels, as_labels
from puma_fast._inputs.options import missing_note, missing_policy
from puma_fast._messages import InputError, InputTypeError, counted, nearest, show
from puma_fast._metrics import find
from puma_fast._metrics.custom import Metric, define_sum
from puma_fast._metrics.definition import Definition, Family, Rows, Statistic, keywords
from puma_fast._progress import OnProgress

_FOR_EVERY_METRIC = frozenset(["missing", "sample_weight"])
_HINTS = {
    **dict.fromkeys(["seed", "random_state"], " The seed is rng=."),
    **dict.fromkeys(["y_true", "y_pred", "y_score"], " Data is passed by position."),
    "average": " The average is part of the name, as in f1_macro.",
}
_UNNAMED = nullcontext()


def resolve(
    metric: Any, arity: int, options: Mapping[str, Any], own_keywords: Callable[..., Any]
) -> list[Definition]:
    """The metrics asked for, once it is clear that they take the options."""
    listed = metric if isinstance(metric, list | tuple) else [metric]
    definitions = []
    for one in listed:
        if not isinstance(one, str | Metric):
            raise InputTypeError(
                f"metric is {show(one)}; pass a name, a pf.Metric or a list of those "
                "(bootstrap also takes one plain function)."
            )
        definitions.append(find(one) if isinstance(one, str) else define_sum(one, arity))
    if len(definitions) != 1 and len({d.name for d in definitions}) < max(len(definitions), 1):
        raise InputError(f"metric is {show(metric)}; list at least one metric, and each only once.")
    for name in options:
        if name not in _FOR_EVERY_METRIC and all(name not in d.options for d in definitions):
            taken = sorted(_FOR_EVERY_METRIC.union(*(d.options for d in definitions)))
            raise InputError(
                f"{name}= is not an option of {', '.join(d.name for d in definitions)}."
                f"{_HINTS.get(name) or nearest(name, [*taken, *keywords(own_keywords)])} "
                f"The options are {', '.join(taken)}."
            )
    return definitions


def as_asked(metric: Any, definitions: list[Definition], results: dict[str, Any]) -> Any:
    """One metric's result, or for a list a dict in the list's order."""
    if isinstance(metric, list | tuple):
        return {definition.name: results[definition.name] for definition in definitions}
    return results[definitions[0].name]


def by_family(definitions: list[Definition]) -> list[list[Definition]]:
    groups: dict[Family, list[Definition]] = {}
    for definition in definitions:
        groups.setdefault(definition.family, []).append(definition)
    return list(groups.values())


def _taken_by(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in keywords(function)}


class NoRowsError(InputError):
    """Every row was left out."""


@dataclass(slots=True)
class Given:
    """A call's data: each system's columns, under the name None if there is just one system."""

    systems: Mapping[str | None, Sequence[Any]]
    extras: Mapping[str, Any]
    """Those of sample_weight, strata and cluster that were given."""
    counts: Ints | None = None
    """How often each row occurs, if the rows are a tally's."""
    partition: bool = False
    """Whether these are only some of the rows."""

    @property
    def arity(self) -> int:
        return len(next(iter(self.systems.values())))


@dataclass(slots=True)
class Sample:
    """One family's data for one or more systems, on the same cells."""

    design: Design
    cells: list[Cells]
    rows: list[Rows]
    """What reading each system's data had to say."""
    options: Mapping[str, Any]

    def prepare(self, definition: Definition, system: int = 0) -> Statistic:
        options = _taken_by(definition.prepare, self.options) if self.options else {}
        statistic = definition.prepare(self.cells[system], *definition.parameters, **options)
        rows = self.rows[system]
        if rows.notes:
            statistic.notes = [*rows.notes, *statistic.notes]
        if rows.settings:
            statistic.settings = {**rows.settings, **(statistic.settings or {})}
        return statistic

    def resample(
        self, tasks: Sequence[Task], count: int, key: int, bar: OnProgress
    ) -> list[Floats]:
        """Each task's formula on the same `count` resamples."""
        alone = len({reducer for reducer, _ in tasks}) == 1
        return (resample_alone if alone else resample)(self.design, tasks, count, key, bar)

    def enumerable(self, count: int) -> bool:
        """Whether `swap` tries every split, because there are no more than `count`."""
        return self.design.draws() < count.bit_length()

    def swap(
        self, reducers: Sequence[Reducer], work: OnHalves, count: int, key: int, bar: OnProgress
    ) -> list[Floats]:
        """`work` on each reducer's totals over random halves of the units."""
        return halve(self.design, reducers, work, count, key, self.enumerable(count), bar)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say which system or partition an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if len(error.args) == 1:
            error.args = (f"In {place}: {error.args[0]}",)
        raise


def _count(mask: Bools, counts: Ints | None) -> int:
    return int(mask.sum() if counts is None else counts[mask].sum())


def _read(
    definitions: list[Definition],
    data: Sequence[Any],
    options: Mapping[str, Any],
    counts: Ints | None,
) -> Rows:
    """One system's rows, with its missing predictions allowed by the options."""
    family = definitions[0].family
    if len(data) != len(arguments := family.names(len(data))):
        raise InputTypeError(
            f"{definitions[0].name} takes the data ({', '.join(arguments)}), but got "
            f"{counted(len(data), 'argument')}. Options are passed by keyword."
        )
    rows = family.read([d.name for d in definitions], *data, **_taken_by(family.read, options))
    if counts is not None and rows.notes:
        rows.notes = [f"Counting equal rows once: {note}" for note in rows.notes]
        if rows.excluded is not None:
            rows.notes.append(f"In all, {counted(_count(rows.excluded, counts), 'row')} left out.")
    policy = "raise"
    if "missing" in options:
        policy = missing_policy(options["missing"])
    if rows.missing is None:
        return rows
    unable = [d.name for d in definitions if not d.counts_missing]
    if policy == "raise" or (policy == "wrong" and unable):
        remedy = 'pass missing="drop" to leave such rows out'
        if not unable:
            remedy += ', or missing="wrong" to count them as wrong'
        elif policy == "wrong":
            remedy = f"{unable[0]} has no way to count it as wrong, so {remedy}"
        refuse_gaps(rows.missing, arguments[-1], remedy)
    rows.notes = [*rows.notes, missing_note(_count(rows.missing, counts), policy)]
    if policy == "drop":
        if rows.missing.all():
            raise NoRowsError(f"{arguments[-1]} is missing in every row, so none is left to score.")
        rows.excluded = rows.missing if rows.excluded is None else rows.excluded | rows.missing
    return rows


def _check_row_by_row(definition: Definition, data: Sequence[Any], rows: Rows) -> None:
    """Tallies and partitions never show a user's function the whole data."""
    half = len(rows.columns[0]) // 2
    if half and (rows.missing is None or not rows.missing[:half].all()):
        again = definition.family.read([], *(as_array(column, "data")[:half] for column in data))
        if not np.allclose(np.array(again.columns), np.array(rows.columns)[:, :half], 1e-9, 0):
            raise InputError(
                f"rows of {definition.name!r} gives a row numbers that depend on other rows, which "
                "a tally or a partition cannot provide; move that into formula, or pass arrays."
            )


def load(definitions: list[Definition], given: Given, options: Mapping[str, Any]) -> Sample:
    """Read each system's data, and merge the rows that are equal in all of them."""
    systems, arguments = given.systems, definitions[0].family.names(given.arity)
    named = [pair for data in systems.values() for pair in zip(arguments, data, strict=False)]
    check_indexes([*named, *given.extras.items()])
    read_rows = []
    for system, data in systems.items():
        places = [] if system is None else [f"system {show(system)}"]
        places += [] if given.counts is None else ["the tally's distinct rows"]
        with naming(" of ".join(places)) if places else _UNNAMED:
            read_rows.append(_read(definitions, data, options, given.counts))
            if definitions[0].family.users and (given.partition or given.counts is not None):
                _check_row_by_row(definitions[0], data, read_rows[-1])
    extras: dict[str, Column] = {
        name: as_weights(data, may_be_zero=given.partition)
        if name == "sample_weight"
        else as_labels(data, name)
        for name, data in given.extras.items()
    }
    if extras or len(systems) > 1:
        names = (arguments[-1] if name is None else f"system {show(name)}" for name in systems)
        lengths = {name: rows.columns[0] for name, rows in zip(names, read_rows, strict=True)}
        check_lengths(lengths | extras)
    sample = _merge(read_rows, extras, options, given.counts)
    for cells in sample.cells:
        cells.metrics = [definition.name for definition in definitions]
    return sample


def _merge(
    systems: list[Rows],
    extras: dict[str, Column],
    options: Mapping[str, Any],
    counts: Ints | None,
) -> Sample:
    columns: list[Column] = list(systems[0].columns)
    places = [list(range(len(columns)))]
    for rows in systems[1:]:
        shared = _same(rows.columns[0], columns[0])
        places.append([0] * shared + [len(columns) + i for i in range(len(rows.columns) - shared)])
        columns += rows.columns[shared:]
    columns += extras.values()
    if (kept := _kept(systems, counts)) is not None:
        columns = [column[kept] for column in columns]
        counts = None if counts is None else counts[kept]
    total = len(columns[0]) if counts is None else int(counts.sum())
    columns, counts = merge_rows(columns, counts)
    design = Design(len(columns[0]), total, counts)
    if extras:
        _add_extras(design, dict(zip(extras, columns[-len(extras) :], strict=True)))
    cells = [Cells(tuple(columns[i] for i in own), counts, design.sample_weight) for own in places]
    return Sample(design, cells, systems, options)


def _same(a: Column, b: Column) -> bool:
    if isinstance(a, Labels) and isinstance(b, Labels):
        return (a.names, a.kind) == (b.names, b.kind) and np.array_equal(a.codes, b.codes)
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.array_equal(a, b)


def _kept(systems: list[Rows], counts: Ints | None) -> Bools | None:
    """The rows that no system leaves out; None if that is all of them."""
    excluded = [rows.excluded for rows in systems if rows.excluded is not None]
    if not excluded:
        return None
    kept: Bools = ~np.logical_or.reduce(excluded)
    if not kept.any():
        reasons = " ".join(note for rows in systems for note in rows.notes)
        raise NoRowsError(f"No rows are left to score. {reasons}")
    for rows in systems:
        if others := _count(~kept if rows.excluded is None else ~kept & ~rows.excluded, counts):
            rows.notes = [*rows.notes, f"{counted(others, 'row')} dropped with another system's."]
    return kept


def _add_extras(design: Design, extras: dict[str, Any]) -> None:
    design.sample_weight = extras.get("sample_weight")
    if "strata" in extras:
        design.strata = extras["strata"].in_order().distinct()[1]
    if "cluster" in extras:
        names, design.cluster = extras["cluster"].in_order().distinct()
        if design.strata is not None:
            of_cells, design.strata = design.strata, np.empty(len(names), np.int64)
            design.strata[design.cluster] = of_cells
            if (split := design.strata[design.cluster] != of_cells).any():
                raise InputError(
                    f"cluster {show(names[design.cluster[split.argmax()]])} has rows in several "
                    "strata; each cluster must lie within one stratum."
                )
