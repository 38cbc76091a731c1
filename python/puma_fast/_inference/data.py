"""From a call's arguments to cells and a design, the same way for every function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Bools, Ints, counted, nearest, show
from puma_fast._engine.cells import Cells, Column, merge_rows
from puma_fast._engine.design import Design
from puma_fast._inputs.arrays import as_weights, check_indexes, check_lengths, refuse_gaps
from puma_fast._inputs.labels import Labels, as_labels
from puma_fast._inputs.options import one_of
from puma_fast._metrics import find
from puma_fast._metrics.custom import Metric, define_sum
from puma_fast._metrics.definition import Definition, Family, Rows, Statistic, keywords

_FOR_EVERY_METRIC = frozenset(["missing", "sample_weight"])


def resolve(
    metric: Any, arity: int, options: Mapping[str, Any], own_keywords: Callable[..., Any]
) -> list[Definition]:
    """The metrics asked for, once it is clear that they take the options."""
    listed = metric if isinstance(metric, list | tuple) else [metric]
    definitions = []
    for one in listed:
        if not isinstance(one, str | Metric):
            raise TypeError(
                f"metric is {show(one)}; pass a name, a pf.Metric or a list of those "
                "(bootstrap also takes one plain function)."
            )
        definitions.append(find(one) if isinstance(one, str) else define_sum(one, arity))
    if len(definitions) != 1 and len({d.name for d in definitions}) < max(len(definitions), 1):
        raise ValueError(f"metric is {show(metric)}; list at least one metric, and each only once.")
    for name in options:
        if name not in _FOR_EVERY_METRIC and all(name not in d.options for d in definitions):
            taken = sorted(_FOR_EVERY_METRIC.union(*(d.options for d in definitions)))
            raise ValueError(
                f"{name}= is not an option of {', '.join(d.name for d in definitions)}."
                f"{nearest(name, [*taken, *keywords(own_keywords)])} "
                f"The options are {', '.join(taken)}."
            )
    return definitions


def by_family(definitions: list[Definition]) -> list[list[Definition]]:
    groups: dict[Family, list[Definition]] = {}
    for definition in definitions:
        groups.setdefault(definition.family, []).append(definition)
    return list(groups.values())


def _taken_by(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in keywords(function)}


@dataclass(slots=True)
class Sample:
    """One family's data for one or more systems, on the same cells."""

    design: Design
    cells: list[Cells]
    rows: list[Rows]
    """What reading each system's data had to say."""
    options: Mapping[str, Any]

    def prepare(self, definition: Definition, system: int = 0) -> Statistic:
        options = _taken_by(definition.prepare, self.options)
        statistic = definition.prepare(self.cells[system], *definition.parameters, **options)
        rows = self.rows[system]
        if rows.notes:
            statistic.notes = [*rows.notes, *statistic.notes]
        if rows.settings:
            statistic.settings = {**rows.settings, **(statistic.settings or {})}
        return statistic


@contextmanager
def naming(system: str | None) -> Iterator[None]:
    """Say which system an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if system is not None and len(error.args) == 1:
            error.args = (f"In system {show(system)}: {error.args[0]}",)
        raise


def read(definitions: list[Definition], data: Sequence[Any], options: Mapping[str, Any]) -> Rows:
    """One system's rows, with its missing predictions allowed by the options."""
    family = definitions[0].family
    if len(data) != len(arguments := family.names(len(data))):
        raise TypeError(
            f"{definitions[0].name} takes the data ({', '.join(arguments)}), but got "
            f"{counted(len(data), 'argument')}. Options are passed by keyword."
        )
    rows = family.read([d.name for d in definitions], *data, **_taken_by(family.read, options))
    policy = "raise"
    if "missing" in options:
        policy = one_of(options["missing"], "missing", ("raise", "drop", "wrong"))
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
    fate = "dropped" if policy == "drop" else "counted as wrong"
    rows.notes = [*rows.notes, f"{counted(int(rows.missing.sum()), 'missing prediction')} {fate}."]
    if policy == "drop":
        if rows.missing.all():
            raise ValueError(f"{arguments[-1]} is missing in every row, so none is left to score.")
        rows.excluded = rows.missing if rows.excluded is None else rows.excluded | rows.missing
    return rows


def load(
    definitions: list[Definition],
    systems: Mapping[str | None, Sequence[Any]],
    options: Mapping[str, Any],
    strata: Any = None,
    cluster: Any = None,
) -> Sample:
    """Read each system's data, and merge the rows that are equal in all of them."""
    arguments = definitions[0].family.names(max(map(len, systems.values())))
    given = {"sample_weight": options.get("sample_weight"), "strata": strata, "cluster": cluster}
    given = {name: data for name, data in given.items() if data is not None}
    named = [pair for data in systems.values() for pair in zip(arguments, data, strict=False)]
    check_indexes([*named, *given.items()])
    read_rows = []
    for system, data in systems.items():
        if system is None:
            read_rows.append(read(definitions, data, options))
            continue
        with naming(system):
            read_rows.append(read(definitions, data, options))
    extras: dict[str, Column] = {
        name: as_weights(data) if name == "sample_weight" else as_labels(data, name)
        for name, data in given.items()
    }
    if extras or len(systems) > 1:
        names = (arguments[-1] if name is None else f"system {show(name)}" for name in systems)
        check_lengths(
            {n: rows.columns[0] for n, rows in zip(names, read_rows, strict=True)} | extras
        )
    return _merge(read_rows, extras, options)


def _merge(
    systems: list[Rows],
    extras: dict[str, Column],
    options: Mapping[str, Any],
    counts: Ints | None = None,
) -> Sample:
    columns: list[Column] = list(systems[0].columns)
    places = [list(range(len(columns)))]
    for rows in systems[1:]:
        shared = _same(rows.columns[0], columns[0])
        places.append([0] * shared + [len(columns) + i for i in range(len(rows.columns) - shared)])
        columns += rows.columns[shared:]
    columns += extras.values()
    if (kept := _kept(systems)) is not None:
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
    if isinstance(a, Labels) or isinstance(b, Labels):
        both = isinstance(a, Labels) and isinstance(b, Labels)
        return both and a.names == b.names and np.array_equal(a.codes, b.codes)  # type: ignore[union-attr]
    return np.array_equal(a, b)


def _kept(systems: list[Rows]) -> Bools | None:
    """The rows that no system leaves out; None if that is all of them."""
    excluded = [rows.excluded for rows in systems if rows.excluded is not None]
    if not excluded:
        return None
    kept: Bools = ~np.logical_or.reduce(excluded)
    if not kept.any():
        reasons = " ".join(note for rows in systems for note in rows.notes)
        raise ValueError(f"No rows are left to score. {reasons}")
    for rows in systems:
        if others := int((~kept if rows.excluded is None else ~kept & ~rows.excluded).sum()):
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
                raise ValueError(
                    f"cluster {show(names[design.cluster[split.argmax()]])} has rows in several "
                    "strata; each cluster must lie within one stratum."
                )
