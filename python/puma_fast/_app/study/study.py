"""A study: every system's answers to the same items, and the calls that score them."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np
import polars as pl

import puma_fast as pf
from puma_fast._app.request import kinds_of, options_of, predicts
from puma_fast._app.study.call import Call
from puma_fast._app.study.runs import pair_runs, without_gaps
from puma_fast._app.study.samples import are_alike, compare_in_pairs, items_of, shared_items
from puma_fast._app.study.scored import by_item, with_tasks
from puma_fast._app.vocabulary import how_to_set
from puma_fast._inputs.multilabel import label_sets
from puma_fast._messages import InputError, Note, show_some
from puma_fast._metrics import find
from puma_fast._metrics.definition import keywords
from puma_fast._results.base import Result
from puma_fast._results.bootstrap import BootstrapResult

BLANK = "(blank)"
"""The group of the rows whose cell is empty."""


@dataclass(frozen=True)
class Entry(Result):
    """One line of the data audit."""

    kind: str
    """failed, absent, stray, normalised, duplicate, rejected, markup or note; and of raw replies,
    parse_failure, format_failure or implied. A report adds no_score, no_latency and no_tokens."""
    system: str | None
    count: int
    text: str

    def __str__(self) -> str:
        return self.text if self.system is None else f"{self.system}: {self.text}"


@dataclass(frozen=True)
class Study:
    """Each system has a frame, sorted by `item`, with at least one row for every item.

    A row is one answer: `pred`, which is null for a failure, and `absent`, which marks a failure
    that the input had no row for. `truth`, `cluster`, `weight` and the `by:` columns are the
    item's. `run`, `parsed`, `score`, `latency` and `tokens` are there if the input has them. A
    column such as `score:ece` takes the place of `score` for that metric.
    """

    answers: dict[str, pl.DataFrame]
    settings: Mapping[str, Any]
    """Keywords for `bootstrap` and `compare`."""
    options: Mapping[str, Any]
    """Keywords for whichever metrics take them."""
    audit: list[Entry] = field(default_factory=list)
    classes: Sequence[str] = ()
    """The true labels of the whole study, with which any part of it is scored."""
    places: Mapping[str, Callable[[int], str]] = field(default_factory=dict)
    """For each system, from its `row` column to the place in the input."""
    higher_is_better: bool | None = None
    average: str | None = None
    """These two are what a harness's logs say. Their frames also have each item's `task`."""
    own_samples: bool = False
    """If so, the systems were given different items, and each frame has only its own."""
    first_garbled: Mapping[str, str] = field(default_factory=dict)
    """For a system, its first cell that should have been a number, with the place."""
    score_classes: Sequence[str] = ()
    """The classes of the lists of scores, in order, if the input names them."""
    as_written: Study | None = None
    """If text was read as sets of labels, the study for the metrics that compare it as text."""
    parser: str | None = None
    """The program whose verdicts on the replies stand in for them, which a signature names."""

    @property
    def items(self) -> pl.DataFrame:
        return items_of(list(self.answers.values()), self.own_samples)

    @property
    def size(self) -> int:
        return len(self.items)

    def has(self, column: str) -> bool:
        return any(
            column in rows and rows[column].null_count() < len(rows)
            for rows in self.answers.values()
        )

    def where(self, condition: pl.Expr, system: str | None = None) -> Study:
        """Some of the items, or some of one system's answers."""
        systems = self.answers if system is None else [system]
        return self._subset({name: self.answers[name].filter(condition) for name in systems})

    def on_shared_items(self, systems: Sequence[str]) -> Study:
        """Of these systems alone, whose frames then hold the same items."""
        answers = {system: self.answers[system] for system in systems}
        if self.own_samples:
            shared = pl.col("item").is_in(shared_items(list(answers.values())).implode())
            answers = {system: rows.filter(shared) for system, rows in answers.items()}
        return replace(self, answers=answers, own_samples=False)

    def by_run(self, system: str) -> dict[str, Study]:
        """Each of the system's runs by itself, in the order of their names."""
        parts = self.answers[system].drop_nulls("run").partition_by("run", as_dict=True)
        return {run: self._subset({system: parts[run,]}) for (run,) in sorted(parts)}

    def _subset(self, answers: dict[str, pl.DataFrame]) -> Study:
        first = next(iter(answers.values()))
        if "cluster" in first and first["cluster"].n_unique() < 2:
            answers = {name: rows.drop("cluster") for name, rows in answers.items()}
        return replace(self, answers=answers)

    def scored_for(self, metric: str) -> Study:
        """With the scores in the place of the predictions, if the metric is of those."""
        first = next(iter(self.answers.values()))
        column = next((c for c in (f"score:{find(metric).name}", "score") if c in first), None)
        if column is None or not kinds_of(metric).of_scores:
            return self
        answers = {
            name: without_gaps(rows, column).with_columns(pred=column)
            for name, rows in self.answers.items()
        }
        return replace(self, answers=answers)

    def with_answers(self, system: str, rows: pl.DataFrame) -> Study:
        return replace(self, answers=self.answers | {system: rows})

    def options_for(self, metric: str) -> dict[str, Any]:
        return options_of(metric, self.options)

    def always(self, answer: Any) -> pl.DataFrame:
        """The answers of a system that always says the same."""
        return self.items.with_columns(pred=pl.lit(answer), absent=False)

    def score(self, metric: str, system: str) -> Any:
        call = self._call(metric, [system])
        call.options.pop("cluster", None)
        call.options.pop("strata", None)
        return call.make(pf.score)

    def bootstrap(self, metric: str, system: str, *, valid_only: bool = False) -> BootstrapResult:
        call = self._call(metric, [system], valid_only)
        result: BootstrapResult = call.make(pf.bootstrap, **self.settings)
        return result

    def breakdown(self, metric: str, system: str, column: str) -> dict[str, BootstrapResult]:
        """A result for each value of a `by:` column. A group within one cluster goes by items."""
        key, rows = f"by:{column}", self.answers[system]
        rows, lone = rows.drop_nulls(key), set()
        if "cluster" in rows:
            clusters = rows.group_by(key).agg(pl.col("cluster").n_unique())
            lone = set(clusters.filter(pl.col("cluster") == 1)[key])
        results = self._slices(metric, system, key) if len(lone) < rows[key].n_unique() else {}
        if lone:
            by_item = self._without("cluster")._slices(metric, system, key)
            note = Note("one_cluster", "It lies within one cluster, so its items were resampled.")
            results |= {v: replace(by_item[v], notes=[*by_item[v].notes, note]) for v in lone}
        return {value: results[value] for value in in_reading_order(results)}

    def _without(self, column: str) -> Study:
        return replace(self, answers={s: rows.drop(column) for s, rows in self.answers.items()})

    def _slices(self, metric: str, system: str, key: str) -> dict[str, BootstrapResult]:
        call = self._call(metric, [system], by=key.removeprefix("by:"))
        slices = call.make(pf.bootstrap, by=call.rows[key], **self.settings)
        return {value: result for value, result in slices.items() if value is not None}

    def compare(
        self, metric: str, systems: Sequence[str], by: str | None = None, **keywords: Any
    ) -> Any:
        if self.own_samples and by is None:
            frames = {system: self.answers[system] for system in systems}
            if not are_alike(list(frames.values())):
                call_of = partial(self._call, metric)
                return compare_in_pairs(frames, call_of, self.settings, **keywords)
        call = self._call(metric, systems, by=by)
        if by is not None:
            keywords["by"] = call.rows[f"by:{by}"].alias(by)
        return call.make(pf.compare, **{**self.settings, **keywords})

    def apply(self, function: Callable[..., Any], metric: str, systems: Sequence[str]) -> Any:
        """Call a function that takes the metric, data and options as the library's verbs do."""
        return self._call(metric, systems).make(function)

    def measure(self, metric: str, system: str, *columns: pl.Expr) -> BootstrapResult | None:
        """A metric of other columns, on the calls that have them. None if those are too few."""
        complete = self.where(pl.all_horizontal(c.is_not_null() for c in columns), system)
        return complete._of_columns(metric, system, *columns) if complete.size > 1 else None

    def spr(self, system: str, column: str = "parsed") -> BootstrapResult:
        """The share of usable answers: those marked in `column`, or else all that are there."""
        marked = column in self.answers[system]
        usable = pl.col(column).fill_null(False) if marked else pl.col("pred").is_not_null()
        return self._of_columns("mean", system, usable.cast(pl.Float64))

    def _of_columns(self, metric: str, system: str, *columns: pl.Expr) -> BootstrapResult:
        paired = pair_runs([self.answers[system]])
        (rows,) = paired.frames
        data = [rows.select(column).to_series() for column in columns]
        call = Call(metric, data, paired.design(), rows, system, self.places.get(system))
        result: BootstrapResult = call.make(pf.bootstrap, **self.settings)
        return result

    def _of_positive_class(self, metric: str, rows: pl.DataFrame) -> pl.DataFrame:
        """With one of each list's scores in its place."""
        check_positive_class(metric, self.options, self.classes)
        if not lists_scores(rows):
            return rows
        order = self.options.get("labels") or in_reading_order(self.score_classes or self.classes)
        table = np.array(_score_table(rows["pred"]), float)
        if table.shape[1] != len(order) or self.options["pos_label"] not in order:
            raise InputError(
                f"The lists have {table.shape[1]} scores, but the classes are {show_some(order)}; "
                "give one for each class, or only that of the positive class."
            )
        own = table[:, list(order).index(self.options["pos_label"])]
        return rows.with_columns(pred=pl.Series(own, nan_to_null=True))

    def _call(
        self, metric: str, systems: Sequence[str], valid_only: bool = False, by: str | None = None
    ) -> Call:
        """The call that scores one system's predictions, or compares several systems'."""
        kinds = kinds_of(metric)
        answers = self.on_shared_items(systems).scored_for(metric).answers
        frames, sampled = (
            [answers[system] for system in systems],
            find(metric).family.counts_samples,
        )
        of_items = sampled or find(metric).name == "mean" or "task" in frames[0]
        paired = by_item(frames, sampled) if of_items else pair_runs(frames)
        rows = paired.frames[0]
        tabled = kinds.of_scores and any(map(lists_scores, paired.frames))
        if tabled and not takes_every_class(metric):
            frames, tabled = [self._of_positive_class(metric, own) for own in paired.frames], False
            paired = paired._replace(frames=frames)
        options = metric_options(metric, self.options, valid_only) | with_tasks(
            paired, self.average, by
        )
        if sampled and "id" in rows:
            options["item"] = rows["id"]
        if tabled:
            options.pop("pos_label", None)
        elif kinds.truth == "label":
            check_positive_class(metric, self.options, self.classes)
        if kinds.of_scores and "pos_label" not in options:
            options = with_class_order(metric, options, self.score_classes or self.classes)
        # The classes are sorted as text, which is no order for a scale.
        declares = kinds.pred == "label" and not options.get("weights")
        if declares and len(class_sizes(rows["truth"])) < len(self.classes):
            options["labels"] = _labels(options, self.classes)
        if kinds.pred == "number" and options.get("pos_label") is not None:
            scored = reduce(and_, (frame["pred"].is_not_null() for frame in paired.frames))
            present = rows["truth"].filter(scored).unique().to_list()
            if negative := sole_negative(present, options["pos_label"]):
                rows = rows.with_columns(truth=pl.lit(negative))
        truth = [] if kinds.truth is None else [_values(rows["truth"], kinds.truth)]
        predictions = [_values(frame["pred"], kinds.pred) for frame in paired.frames]
        if tabled:
            predictions = [_score_table(frame["pred"]) for frame in paired.frames]
        elif predicts(metric, "any"):
            predictions = list(map(_with_empty_rows, predictions))
        if len(systems) > 1:
            data = [*truth, dict(zip(systems, predictions, strict=True))]
            if truth and not find(metric).family.truth:
                # The first column, such as a count of tokens, is each system's own too.
                firsts = (_values(frame["truth"], str(kinds.truth)) for frame in paired.frames)
                data = [dict(zip(systems, zip(firsts, predictions, strict=True), strict=True))]
            # Systems that are joined by id have their rows in different places.
            place = None if "id" in rows else self.places.get(systems[0])
            return Call(metric, data, options, rows, None, place, self.parser)
        (system,) = systems
        place = self.places.get(system)
        return Call(metric, truth + predictions, options, rows, system, place, self.parser)


def in_reading_order(names: Collection[str]) -> list[str]:
    """Cells are text here, but if all are numbers 2 precedes 10."""
    try:
        return sorted(names, key=lambda name: (name == BLANK, name == BLANK or float(name)))
    except ValueError:
        return sorted(names)


def class_sizes(truth: pl.Series) -> Counter[Any]:
    """The rows that have each label, which in multilabel data may be a column's number."""
    if not isinstance(truth.dtype, pl.List):
        return Counter(dict(truth.value_counts().rows()))
    sets = label_sets(truth, "y_true")
    return Counter(dict(zip(sets.names, sets.members.getnnz(axis=0).tolist(), strict=True)))


def check_positive_class(metric: str, options: Mapping[str, Any], classes: Sequence[str]) -> None:
    if classes and "pos_label" in find(metric).options and options.get("pos_label") is None:
        raise InputError(
            f"The labels are {show_some(classes)}, so the positive one is not evident. "
            f"Pass {how_to_set('pos_label')} for {metric} to score one class against the rest."
        )


def lists_scores(rows: pl.DataFrame, column: str = "pred") -> bool:
    """Whether a column of scores has a list in each cell, with a score for every class."""
    return rows[column].dtype == pl.String


def takes_every_class(metric: str) -> bool:
    """Whether a metric of scores can use one for each class."""
    return "labels" in keywords(find(metric).prepare)


def with_class_order(
    metric: str, options: dict[str, Any], classes: Sequence[str]
) -> dict[str, Any]:
    """With `labels=` in the order of a list of scores."""
    if "labels" not in find(metric).options or options.get("labels") is not None:
        return options
    return options | {"labels": in_reading_order(classes)}


def metric_options(metric: str, given: Mapping[str, Any], valid_only: bool) -> dict[str, Any]:
    """The options that the metric takes. A failure counts as wrong wherever that has a meaning."""
    counts = find(metric).counts_missing and not valid_only
    return options_of(metric, given) | {"missing": "wrong" if counts else "drop"}


def _labels(options: Mapping[str, Any], classes: Sequence[str]) -> Any:
    """`labels=` for rows that lack a class. The user's own list decides what is averaged."""
    labels, positive = options.get("labels"), options.get("pos_label")
    if labels is None:
        return list(classes)
    if isinstance(labels, list) and positive is not None and positive not in labels:
        return [*labels, positive]
    return labels


def sole_negative(scored: Collection[str], positive: str) -> str | None:
    """The class that stands for all, if the positive one is not among the scored rows' classes.

    Metrics of one score know only the classes of the rows that they keep, and take a positive
    class that is not among several for a misspelling.
    """
    return None if positive in scored else min(scored, default=None)


def _with_empty_rows(table: list[Any]) -> list[Any]:
    """In a table, a failure is a row of gaps."""
    width = max((len(row) for row in table if row is not None), default=1)
    return [[None] * width if row is None else row for row in table]


def _score_table(column: pl.Series) -> Any:
    if column.dtype != pl.String:
        return column
    return _with_empty_rows([row or None for row in _values(column, "json")])


def _values(column: pl.Series, kind: str) -> Any:
    if kind in ("ids", "json"):
        return [cell and json.loads(cell) for cell in column]
    return column.to_list() if column.dtype.is_nested() and kind != "label" else column
