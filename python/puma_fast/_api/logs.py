"""What `pf.io.read_evals` gives, as the data of a verb: a row per item, which is the unit."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from puma_fast._engine.facts import Reading
from puma_fast._hypothesis.per_item import ITEM_TESTS
from puma_fast._inputs.arrays import objects
from puma_fast._inputs.options import missing_policy
from puma_fast._messages import (
    InputError,
    InputTypeError,
    Note,
    argument,
    counted,
    keyword,
    nearest,
    show,
    show_some,
)
from puma_fast._metrics.definition import Definition, Family
from puma_fast._sources.evals import Evals, Key, SystemEvals, item_id, shared_items, some_items
from puma_fast._sources.groups import by_names
from puma_fast._sources.source import Batch, InMemory

Systems = Mapping[Any, SystemEvals]


class _Own(NamedTuple):
    """What one system brings beside its items' scores."""

    keys: Sequence[Key]
    epochs: list[Sequence[float]]
    notes: list[Note]
    settings: Mapping[str, object]


@dataclass(slots=True)
class Logged(Batch):
    """Each system's column has its items' means over their epochs."""

    own: Mapping[Any, _Own] = field(default_factory=dict)
    higher_is_better: bool = True


class LoggedSource(InMemory):
    def __init__(self, logged: Logged, family: Family) -> None:
        self._own = logged.own
        if family.counts_samples:
            systems = {name: [objects(logged.own[name].epochs)] for name in logged.systems}
            ids = list(map(item_id, logged.own[next(iter(systems))].keys))
            logged = replace(logged, systems=systems, design={**logged.design, "item": ids})
        super().__init__(logged)

    def annotated(self, system: str | None, reading: Reading) -> Reading:
        *_, notes, settings = self._own[system]
        settings = {**reading.settings, **settings}
        return replace(reading, notes=[*notes, *reading.notes], settings=settings)


def logged_systems(columns: Sequence[Any], compared: bool) -> Systems | None:
    """The systems, if the positional data is of logs. A lone one has the name None."""
    data = columns[-1] if columns else None
    values = data.values() if compared and isinstance(data, dict) else [data]
    if not any(isinstance(value, Evals | SystemEvals) for value in (*columns, *values)):
        return None
    if len(columns) > 1:
        raise InputTypeError("Logs hold their scores already; pass them as the only data.")
    if not compared:
        return {None: _one_system(data)}
    if isinstance(data, SystemEvals):
        raise InputTypeError(
            f"The data is the one system {show(data.system)}; pass compare all that read_evals "
            "gave, or a dict of its systems."
        )
    assert isinstance(data, Mapping)
    return {str(name): _one_system(own) for name, own in data.items()}


def _one_system(data: Any) -> SystemEvals:
    if isinstance(data, Evals):
        if len(data) > 1:
            raise InputError(
                f"The logs hold {len(data):,} systems, {show_some(data)}; pass one, as in "
                f"evals[{next(iter(data))!r}], or pass them all to compare."
            )
        (data,) = data.values()
    if not isinstance(data, SystemEvals):
        raise InputTypeError(
            f"One system is {show(data)}, but others are from logs, whose items are paired by "
            "their ids; read them all with read_evals, or take the scores from .to_polars()."
        )
    return data


def batch_of_logs(
    systems: Systems,
    definitions: Sequence[Definition],
    missing: Any,
    *,
    paired: Any = True,
    test: Any = None,
    bare: bool = False,
    **names: Any,
) -> Logged:
    """`names` has the keywords that name a column. A `bare` result has no notes, and so warns."""
    names = {keyword: name for keyword, name in names.items() if name is not None}
    _check_call(systems, definitions, names)
    first, policy = next(iter(systems.values())), missing_policy(missing)
    by = names.pop("by", [])
    by = list(by) if isinstance(by, list | tuple) else [by]
    names |= dict(zip(by_names(len(by)), by, strict=True)) if by else {}
    # The tests on items take them to be independent, so tasks are then no strata.
    of_items = isinstance(test, str) and test.lower() in ITEM_TESTS
    columns, own, designs = {}, {}, {}
    for group in [systems] if paired else [{name: one} for name, one in systems.items()]:
        keys, notes = _scored_items(group, policy, bare)
        design = _design(list(group.values()), keys, names, stratified=not of_items)
        if "sample_weight" in design and "sample_weight" not in names:
            _check_weights(definitions, test if of_items else None)
        for name, system in group.items():
            own[name], designs[name] = _own(system, keys, policy, notes), design
            scores = ([s for s in epochs if not math.isnan(s)] for epochs in own[name].epochs)
            columns[name] = [np.fromiter(map(fmean, scores), np.float64)]
    return Logged(
        columns,
        design if paired else _by_system(designs, columns),
        by=by,
        own=own,
        higher_is_better=first.higher_is_better,
    )


def _check_call(
    systems: Systems, definitions: Sequence[Definition], names: Mapping[str, Any]
) -> None:
    for name in ("data", "item"):
        if name in names:
            raise InputError(f"Logs have their own items and columns; leave out {keyword(name)}.")
    for definition in definitions:
        family = definition.family
        numbers = [own.kind for own in family.arguments] == ["number"]
        if not (numbers or family.counts_samples or family.custom or family.opaque):
            raise InputError(
                f"{definition.name} takes the data ({', '.join(family.names)}), but logs hold "
                "items that the harness has scored; use 'mean', which gives its score."
            )
    if len({system.higher_is_better for system in systems.values()}) > 1:
        raise InputError("Higher is better in some of these logs and lower in others.")
    if len({system.average for system in systems.values() if system._has_tasks}) > 1:
        raise InputError(
            "Some of these logs are averaged over items and others over tasks; read them all "
            f"with one {keyword('average')}."
        )


def _check_weights(definitions: Sequence[Definition], test: str | None) -> None:
    functions = [f"The function {d.name}" for d in definitions if d.family.opaque]
    for unable in (*functions, *([keyword("test", test)] if test else [])):
        raise InputError(
            f"{unable} takes all items to count equally, but these logs are averaged over tasks; "
            f"read them with {keyword('average', 'items')}."
        )


def _scored_items(systems: Systems, policy: str, bare: bool) -> tuple[list[Key], list[Note]]:
    """The items that all were given. Unless a missing score counts as 0, all must have one."""
    keys, notes = shared_items(systems)
    if not keys:
        raise InputError(
            f"The systems have no item in common. {' '.join(notes)} Read logs of the same "
            f"tasks, or pass {keyword('paired', False)}."
        )
    if policy != "drop":
        return keys, notes
    lost = {key: None for own in systems.values() for key in keys if own._items[key].lost}
    remedy = f"{keyword('missing', 'wrong')} counts a sample with no score as 0"
    if len(lost) == len(keys):
        raise InputError(
            f"No item has a score{' from every system' * (len(systems) > 1)}; {remedy}."
        )
    if lost:
        lacking = [name for name, own in systems.items() if any(own._items[k].lost for k in lost)]
        whose = (
            f" from {show_some(lacking, 3)} left out for all" if len(systems) > 1 else " left out"
        )
        text = f"{some_items(list(lost))} with no score{whose}; {remedy}."
        notes.append(Note("lost_items", text, UserWarning if bare else None, items=len(lost)))
    return [key for key in keys if key not in lost], notes


def _own(system: SystemEvals, keys: Sequence[Key], policy: str, shared: list[Note]) -> _Own:
    epochs: list[Sequence[float]] = [system._items[key].scores for key in keys]
    # These warned when the logs were read.
    notes = [Note(note.code, str(note), None, **note.counts) for note in system.notes] + shared
    gappy = [key for key, own in zip(keys, epochs, strict=True) if any(map(math.isnan, own))]
    if gappy and policy == "raise":
        raise InputError(
            f"{show(system.system)} has samples with no score in {some_items(gappy)[:-1]}; pass "
            f"{keyword('missing', 'drop')} or {keyword('missing', 'wrong')}."
        )
    if gappy and policy == "wrong":
        scores = np.concatenate(epochs)
        if not system.higher_is_better or ((scores < 0) | (scores > 1)).any():
            raise InputError(
                f"{keyword('missing', 'wrong')} counts a missing score as 0, which suits only "
                f"scores from 0 to 1 where higher is better; pass {keyword('missing', 'drop')}."
            )
        gaps = int(np.isnan(scores).sum())
        text = f"{counted(gaps, 'sample')} with no score counted as wrong."
        notes.append(Note("missing_wrong", text, rows=gaps))
        epochs = [[0.0 if math.isnan(score) else score for score in own] for own in epochs]
    average = system.average if system._has_tasks else None
    settings = {"eval_metric": system.metric, "filter": system.filter, "average": average}
    return _Own(keys, epochs, notes, settings)


def _design(
    systems: Sequence[SystemEvals], keys: Sequence[Key], names: Mapping[str, Any], stratified: bool
) -> dict[str, Any]:
    design = {k: column_of_logs(systems, keys, name, k) for k, name in names.items()}
    slices = (column for keyword, column in design.items() if keyword.startswith("by"))
    cells = list(zip((task for task, _ in keys), *slices, strict=True))
    return over_tasks(design, cells, Counter(cells), systems[0].average, stratified)


def over_tasks(
    design: Mapping[str, Any],
    cells: Sequence[tuple[Any, ...]],
    sizes: Mapping[tuple[Any, ...], int],
    average: str | None,
    stratified: bool = True,
) -> dict[str, Any]:
    """Tasks are strata, and if the average is over them, each has the same weight in its slice.

    `cells` has each item's task and then its slice, and `sizes` the items with a score in each.
    """
    design = dict(design)
    if len(sizes) == len({cell[1:] for cell in sizes}):
        return design
    # A stratum of one item would add nothing to the interval's width.
    if stratified and not design.keys() & {"cluster", "strata"} and min(sizes.values()) > 1:
        design["strata"] = [cell[0] for cell in cells]
    if average == "tasks" and len(set(sizes.values())) > 1:
        shares = 1 / np.array([sizes.get(cell, 1) for cell in cells])
        design["sample_weight"] = shares * design.get("sample_weight", 1)
    return design


def column_of_logs(
    systems: Sequence[SystemEvals], keys: Sequence[Key], name: Any, use: str
) -> list[Any]:
    """The items' tasks or ids, or a key of their metadata, as the first system to have it says."""
    if not isinstance(name, str):
        raise InputTypeError(
            f"{argument(use)} is {show(name)}; with logs, pass a name: 'task', or a key of the "
            "samples' metadata."
        )
    if name in ("task", "item"):
        return [task if name == "task" else str(item) for task, item in keys]
    each = [[system._items[key].identity.metadata for system in systems] for key in keys]
    for key in (name, name.removeprefix("metadata.").removeprefix("doc.")):
        values = [next((own[key] for own in found if key in own), None) for found in each]
        absent = [item for item, value in zip(keys, values, strict=True) if value is None]
        if len(absent) == len(keys):
            continue
        if absent and not use.startswith("by"):
            raise InputError(
                f"{argument(use)} is {show(name)}, which {some_items(absent)} cannot give; name a "
                "key that all samples have."
            )
        texts = any(isinstance(value, str) for value in values)
        if texts and use == "sample_weight":
            raise InputError(f"{argument(use)} is {show(name)}, which holds text; name a number.")
        return [str(value) if texts and value is not None else value for value in values]
    known = list(dict.fromkeys(["task", *(key for found in each for key in found[0])]))
    raise InputError(
        f"{argument(use)} is {show(name)}, but the samples have only {show_some(known, 20)}."
        f"{nearest(name, known)}"
    )


def _by_system(designs: Mapping[Any, Mapping[str, Any]], columns: Mapping[Any, Any]) -> Any:
    """As `paired=False` takes them. A system of one task has one stratum, and equal weights."""
    keywords = dict.fromkeys(keyword for design in designs.values() for keyword in design)
    return {
        keyword: {
            name: design.get(keyword, np.ones(len(columns[name][0])))
            for name, design in designs.items()
        }
        for keyword in keywords
    }
