"""What the verbs share: from their arguments to metrics, options and a source."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from puma_fast._inputs.arrays import is_partitioned, rereadable
from puma_fast._inputs.options import missing_policy
from puma_fast._messages import InputError, InputTypeError, argument, keyword, nearest, show
from puma_fast._metrics import find
from puma_fast._metrics.custom import Metric, define_sum
from puma_fast._metrics.definition import Definition, Family, keywords
from puma_fast._results.several import ByMetric
from puma_fast._sources.source import Batch, InMemory, Source
from puma_fast._sources.tally import Tally, split_systems

One = str | Metric
Several = list[str] | list[One] | tuple[One, ...]
Seed = int | np.random.Generator | None

FOR_EVERY_METRIC = frozenset(["missing", "sample_weight"])
_HINTS = {
    **dict.fromkeys(["seed", "random_state"], " The seed is rng=."),
    **dict.fromkeys(["y_true", "y_pred", "y_score"], " Data is passed by position."),
    "average": " The average is part of the name, as in f1_macro.",
}


def metrics_of(
    metric: Any, arity: int, options: Mapping[str, Any], verb: Callable[..., Any]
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
    names = [definition.name for definition in definitions]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"{argument('metric')} is {show(metric)}; list at least one metric, and each only once."
        )
    taken = FOR_EVERY_METRIC.union(*(definition.options for definition in definitions))
    for name in options:
        if name not in taken:
            hint = _HINTS.get(name) or nearest(name, [*taken, *keywords(verb)])
            raise InputError(
                f"{keyword(name)} is not an option of {', '.join(names)}.{hint} "
                f"The options are {', '.join(sorted(taken))}."
            )
    return definitions


def options_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """The metrics' options, in a form that can be read any number of times."""
    names = [name for name in given if name != "sample_weight"]
    options = dict(zip(names, rereadable(given[name] for name in names), strict=True))
    if "missing" in options:
        options["missing"] = missing_policy(options["missing"])
    return options


def by_family(definitions: Sequence[Definition]) -> list[list[Definition]]:
    groups: dict[Family, list[Definition]] = {}
    for definition in definitions:
        groups.setdefault(definition.family, []).append(definition)
    return list(groups.values())


def as_asked(
    metric: Any,
    definitions: Sequence[Definition],
    results: Mapping[str, Any],
    labels: Mapping[str, Any] | None = None,
) -> Any:
    """One metric's result, or for a list a dict in the list's order.

    `labels` has, by metric, what the entries of a bare array stand for.
    """
    if isinstance(metric, list | tuple):
        return ByMetric._of({one.name: results[one.name] for one in definitions}, labels or {})
    return results[definitions[0].name]


def data_of(data: Sequence[Any], compared: bool = False, **design: Any) -> Batch | Source:
    """The data of `score` or `bootstrap`, or if `compared` that of `compare`.

    `design` is sample_weight, strata and cluster, each None if it was not given.
    """
    design = {name: column for name, column in design.items() if column is not None}
    if len(data) == 1 and isinstance(data[0], Source):
        assert not design
        return data[0]
    if len(data) == 1 and isinstance(data[0], Tally):
        return _of_tally(data[0], compared, list(design))
    if compared and not (data and isinstance(data[-1], Mapping)):
        raise InputTypeError(
            "compare's last data argument must be a dict from each system's name to its columns, "
            'as in compare("mae", y_true, {"a": pred_a, "b": pred_b}).'
        )
    systems = split_systems(data) if compared else {None: data}
    # With paired=False a design column is a dict by system.
    seen: dict[int, list[Any]] = {}
    for name, column in design.items():
        if isinstance(column, dict):
            design[name] = dict(zip(column, rereadable(column.values(), seen), strict=True))
    return Batch(
        {name: rereadable(columns, seen) for name, columns in systems.items()},
        dict(zip(design, rereadable(design.values(), seen), strict=True)),
    )


def _of_tally(tally: Tally, compared: bool, design: Sequence[str]) -> Batch:
    if design:
        raise InputError(f"{design[0]}= needs the rows, which a Tally does not keep; pass arrays.")
    batch = tally._batch()
    if compared and None in batch.systems:
        raise InputError(
            "The tally holds one system; give update a dict of systems to compare them."
        )
    if not compared and None not in batch.systems:
        raise InputError(
            "The tally holds a dict of systems; pass it to compare, whose .scores has each one's "
            "result."
        )
    return batch


def source_of(data: Batch | Source, family: Family) -> Source:
    if isinstance(data, Source):
        return data
    columns = [column for own in (*data.systems.values(), data.design.values()) for column in own]
    if not any(map(is_partitioned, columns)):
        return InMemory(data)
    from puma_fast._sources.partitions import Partitions

    return Partitions(data, family.taking(data.arity).names)
