"""What the verbs share: from their arguments to metrics, options and a source."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from puma_fast._api.frames import Frame, column_names, is_names, names_in
from puma_fast._api.logs import Logged, LoggedSource, batch_of_logs, logged_systems
from puma_fast._inputs.arrays import from_arrow, is_arrow_only, is_partitioned, rereadable
from puma_fast._inputs.options import missing_policy
from puma_fast._messages import InputError, InputTypeError, argument, keyword, nearest, show
from puma_fast._metrics import find
from puma_fast._metrics.custom import Metric, define_function, define_sum, takes_keyword
from puma_fast._metrics.definition import Definition, Family, keywords
from puma_fast._results.several import ByMetric
from puma_fast._sources.evals import SystemEvals
from puma_fast._sources.groups import by_names
from puma_fast._sources.source import Batch, InMemory, Source
from puma_fast._sources.tally import Tally, split_systems
from puma_fast._types import ColumnLike

MetricLike = str | Metric | Callable[..., Any]
# To a type checker a list[str] is no list[MetricLike], and names mixed with functions are objects.
MetricList = list[Any] | tuple[MetricLike, ...]
Data = ColumnLike | Tally | SystemEvals

FOR_EVERY_METRIC = frozenset(["missing", "sample_weight"])
# A user's function that has a parameter of one of these names gets it, in place of the verb.
_ALSO_FOR_FUNCTIONS = ("data", "by", "item", "exact")
_HINTS = {
    **dict.fromkeys(["seed", "random_state"], " The seed is rng=."),
    **dict.fromkeys(["y_true", "y_pred", "y_score"], " Data is passed by position."),
    "average": " The average is part of the name, as in f1_macro.",
}


class Request(NamedTuple):
    """A verb's arguments, checked."""

    definitions: list[Definition]
    data: Batch | Source
    options: dict[str, Any]
    """The metrics' own."""
    exact: Any


def request_of(
    verb: Callable[..., Any],
    metric: Any,
    columns: Sequence[Any],
    options: Mapping[str, Any],
    compared: bool = False,
    paired: Any = True,
    test: Any = None,
    **keywords: Any,
) -> Request:
    """`keywords` are `exact` and those of `data_of`, each None if it was not given.

    `paired` and `test` decide which items of a harness's logs are used, and in what design.
    """
    listed = metric if isinstance(metric, list | tuple) else [metric]
    options = dict(options)
    if listed and all(map(callable, listed)):
        arity = _arity(columns, compared)
        for name in _ALSO_FOR_FUNCTIONS:
            takers = (takes_keyword(function, name, arity) for function in listed)
            if keywords.get(name) is not None and all(takers):
                options[name] = keywords.pop(name)
    exact = keywords.pop("exact", None)
    keywords["sample_weight"] = options.get("sample_weight")
    if (systems := logged_systems(columns, compared)) is None:
        data = data_of(columns, compared, **keywords)
        definitions = metrics_of(metric, data.arity, options, verb)
    else:
        definitions = metrics_of(metric, 1, options, verb)
        # The harnesses too leave out a sample that has no score.
        missing, bare = options.setdefault("missing", "drop"), verb.__name__ == "score"
        data = batch_of_logs(
            systems, definitions, missing, paired=paired, test=test, bare=bare, **keywords
        )
    taken = FOR_EVERY_METRIC.union(*(definition.options for definition in definitions))
    return Request(
        definitions, data, options_of({n: v for n, v in options.items() if n in taken}), exact
    )


def _arity(columns: Sequence[Any], compared: bool) -> int:
    """How many arguments a function would get, before any name is looked up."""
    if len(columns) == 1 and isinstance(columns[0], Tally | Source):
        return data_of(columns, compared).arity
    if not (compared and columns and isinstance(columns[-1], Mapping)):
        return len(columns)
    own = next(iter(columns[-1].values()), None)
    several = isinstance(own, tuple) and all(isinstance(column, Iterable) for column in own)
    return len(columns) - 1 + (len(own) if several else 1)  # type: ignore[arg-type]


def metrics_of(
    metric: Any, arity: int, options: Mapping[str, Any], verb: Callable[..., Any]
) -> list[Definition]:
    """The metrics asked for, once it is clear that they take the options.

    A plain function gets every option, and in a list those that it has parameters for.
    """
    if callable(metric):
        return [define_function(metric, arity, options)]
    definitions, taken = [], set(FOR_EVERY_METRIC)
    for one in metric if isinstance(metric, list | tuple) else [metric]:
        if isinstance(one, str | Metric):
            definitions.append(find(one) if isinstance(one, str) else define_sum(one, arity))
            taken.update(definitions[-1].options)
        elif isinstance(one, Definition):
            definitions.append(one)
            taken.update(one.options)
        elif callable(one):
            own = [n for n in options if n in FOR_EVERY_METRIC or takes_keyword(one, n, arity)]
            definitions.append(define_function(one, arity, {name: options[name] for name in own}))
            taken.update(own)
        else:
            raise InputTypeError(
                f"metric is {show(one)}; pass a name, a pf.Metric, a function or a list of those."
            )
    names = [definition.name for definition in definitions]
    if not names or len(set(names)) < len(names):
        functions = any(definition.family.opaque for definition in definitions)
        raise InputError(
            f"{argument('metric')} is {show(names if functions else metric)}; list at least one "
            f"metric, and each only once.{' A function goes by its __name__.' * functions}"
        )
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


def data_of(
    columns: Sequence[Any], compared: bool = False, data: Any = None, by: Any = None, **design: Any
) -> Batch | Source:
    """The positional data of a verb, which if `compared` ends with the systems.

    `design` has the other columns, such as sample_weight and cluster; None if one was not given.
    With `data`, a string in any of these places names one of its columns.
    """
    design = {name: column for name, column in design.items() if column is not None}
    if len(columns) == 1 and isinstance(columns[0], Source):
        assert not design
        return columns[0]
    if len(columns) == 1 and isinstance(columns[0], Tally):
        unusable = [name for name, given in (("data", data), ("by", by)) if given is not None]
        return _of_tally(columns[0], compared, [*design, *unusable])
    frame = None if data is None else Frame(data, names_in([columns, by, design]))
    if frame is not None:
        columns = _looked_up(columns, frame, compared)
        design = {name: _of_systems(frame.column, own, name) for name, own in design.items()}
    else:
        _refuse_names({"by": by, **design})
    if compared and not (columns and isinstance(columns[-1], Mapping)):
        raise InputTypeError(
            "compare's last data argument must be a dict from each system's name to its columns, "
            'as in compare("mae", y_true, {"a": pred_a, "b": pred_b}); or with data= a list of '
            "names."
        )
    systems = split_systems(columns) if compared else {None: columns}
    names, by_columns = _by_columns(by, frame, compared)
    design |= by_columns
    # With paired=False a design column is a dict by system.
    seen: dict[int, Any] = {}
    for name, column in design.items():
        if isinstance(column, dict):
            design[name] = dict(zip(column, rereadable(column.values(), seen), strict=True))
    return Batch(
        {name: rereadable(own, seen) for name, own in systems.items()},
        dict(zip(design, rereadable(design.values(), seen), strict=True)),
        by=names,
    )


def _refuse_names(given: Mapping[str, Any]) -> None:
    for name, column in given.items():
        if isinstance(column, str):
            raise InputTypeError(
                f"{argument(name)} is the str {show(column)}; pass one value per item, or pass "
                "data= for it to name a column."
            )


def _of_systems(look_up: Callable[[Any, str], Any], given: Any, name: str) -> Any:
    if isinstance(given, dict):
        return {system: look_up(own, name) for system, own in given.items()}
    return look_up(given, name)


def _looked_up(columns: Sequence[Any], frame: Frame, compared: bool) -> list[Any]:
    found = [
        frame.table(column, f"Data argument {place}")
        for place, column in enumerate(columns[:-1] if compared else columns, 1)
    ]
    if not (compared and columns):
        return found
    systems = columns[-1]
    if isinstance(systems, tuple) and is_names(list(systems)):
        systems = list(systems)
    if is_names(systems):
        if len(set(systems)) < len(systems):
            raise InputError(f"The systems are {show(systems)}; name each once.")
        return [*found, {name: frame.column(name, "The list of systems") for name in systems}]
    if not isinstance(systems, Mapping):
        return [*found, systems]

    def own_columns(own: Any, name: str) -> Any:
        if isinstance(own, tuple):
            return tuple(frame.table(column, name) for column in own)
        return frame.table(own, name)

    return [
        *found,
        {name: own_columns(own, f"System {show(name)}") for name, own in systems.items()},
    ]


def _by_columns(by: Any, frame: Frame | None, compared: bool) -> tuple[list[Any], dict[str, Any]]:
    """The columns' own names, and the columns by their names in a batch's design."""
    if by is None:
        return [], {}
    if compared and isinstance(by, dict) and by:
        each = {system: _by_columns(own, frame, False) for system, own in by.items()}
        (names, first), *others = each.values()
        if not first or any(own.keys() != first.keys() for _, own in others):
            raise InputError("by must have equally many columns for every system.")
        return names, {
            key: {system: own[key] for system, (_, own) in each.items()} for key in first
        }
    by = from_arrow(by) if is_arrow_only(by) else by
    if not isinstance(by, Mapping) and (held := column_names(by)):
        by, frame = held, Frame(by, iter(held))
    given = by if isinstance(by, list | tuple) and by and _are_columns(by, frame) else [by]
    names = [one if isinstance(one, str) else _name_of(one) for one in given]
    if len(set(named := [name for name in names if name is not None])) < len(named):
        if all(isinstance(one, str) for one in given):
            raise InputError(f"by is {show(by)}; name each column once.")
        names = [None] * len(names)
    columns = [frame.column(one, "by") if frame else one for one in given]
    return names, dict(zip(by_names(len(columns)), columns, strict=True))


def _are_columns(values: Sequence[Any], frame: Frame | None) -> bool:
    """Whether a list holds columns or their names, and is not itself one."""

    def is_column(value: Any) -> bool:
        if isinstance(value, str | bytes):
            return frame is not None
        return isinstance(value, Iterable) or is_partitioned(value)

    return all(map(is_column, values))


def _name_of(column: Any) -> Any:
    """A Dask array's name is only its key in a graph."""
    name = None if hasattr(column, "chunks") else getattr(column, "name", None)
    return None if name == "" else name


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
    if isinstance(data, Logged):
        return LoggedSource(data, family)
    columns = [column for own in (*data.systems.values(), data.design.values()) for column in own]
    if not any(map(is_partitioned, columns)):
        return InMemory(data)
    from puma_fast._sources.partitions import Partitions

    return Partitions(data, family.taking(data.arity).names)
