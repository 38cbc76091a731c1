"""A study: every system's answers to the same items, and the calls that score them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_
from typing import Any

import polars as pl

import puma_fast as pf
from puma_fast._app.request import kinds_of, options_of
from puma_fast._app.study.runs import pair_runs
from puma_fast._metrics import find
from puma_fast._results.base import Result
from puma_fast._results.bootstrap import BootstrapResult


@dataclass(frozen=True)
class Entry(Result):
    """One line of the data audit."""

    kind: str
    """failed, absent, stray, normalised, duplicate, rejected or note."""
    system: str | None
    count: int
    text: str

    def __str__(self) -> str:
        return self.text if self.system is None else f"{self.system}: {self.text}"


@dataclass(frozen=True)
class Study:
    """Each system has a frame, sorted by `item`, with at least one row for every item.

    A row is one answer: `pred`, which is null for a failure, and `absent`, which marks a failure
    that the input had no row for. `truth`, `cluster` and the `by:` columns are the item's. `run`,
    `parsed`, `score`, `latency` and `tokens` are there if the input has them. With a `count`
    column, a row stands for that many equal items.
    """

    answers: dict[str, pl.DataFrame]
    settings: Mapping[str, Any]
    """Keywords for `bootstrap` and `compare`."""
    options: Mapping[str, Any]
    """Keywords for whichever metrics take them."""
    audit: list[Entry] = field(default_factory=list)
    classes: Sequence[str] = ()
    """The true labels of the whole study, with which any part of it is scored."""

    @property
    def items(self) -> pl.DataFrame:
        first = next(iter(self.answers.values()))
        return first.filter(pl.col("item").is_first_distinct())

    @property
    def size(self) -> int:
        return total(self.items)

    def has(self, column: str) -> bool:
        return any(
            column in rows and rows[column].null_count() < len(rows)
            for rows in self.answers.values()
        )

    def where(self, condition: pl.Expr, system: str | None = None) -> Study:
        """Some of the items, or some of one system's answers."""
        systems = self.answers if system is None else [system]
        return self._subset({name: self.answers[name].filter(condition) for name in systems})

    def by_run(self, system: str) -> dict[str, Study]:
        """Each of the system's runs by itself, in the order of their names."""
        parts = self.answers[system].drop_nulls("run").partition_by("run", as_dict=True)
        return {run: self._subset({system: parts[run,]}) for (run,) in sorted(parts)}

    def _subset(self, answers: dict[str, pl.DataFrame]) -> Study:
        first = next(iter(answers.values()))
        if "cluster" in first and first["cluster"].n_unique() < 2:
            answers = {name: rows.drop("cluster") for name, rows in answers.items()}
        return replace(self, answers=answers)

    def scoring(self, column: str) -> Study:
        """With another column in the place of the predictions."""
        answers = {name: rows.with_columns(pred=column) for name, rows in self.answers.items()}
        return replace(self, answers=answers)

    def options_for(self, metric: str) -> dict[str, Any]:
        return options_of(metric, self.options)

    def always(self, answer: Any) -> pl.DataFrame:
        """The answers of a system that always says the same."""
        return self.items.with_columns(pred=pl.lit(answer), absent=False)

    def bootstrap(self, metric: str, system: str, *, valid_only: bool = False) -> BootstrapResult:
        data, options = self._arguments(metric, [system], valid_only, one=True)
        return pf.bootstrap(metric, *data, **options, **self.settings)

    def measure(
        self, metric: str, system: str, truth: pl.Expr, pred: pl.Expr
    ) -> BootstrapResult | None:
        """A metric of other columns, on the calls that have them. None if those are too few."""
        calls = self.answers[system].with_columns(truth=truth, pred=pred)
        own = replace(self, answers={system: calls})
        own = own.where(pl.col("truth").is_not_null() & pl.col("pred").is_not_null())
        return own.bootstrap(metric, system) if own.size > 1 else None

    def spr(self, system: str, column: str = "parsed") -> BootstrapResult:
        """The share of usable answers. As an accuracy, it gets Wilson's interval."""
        rows = self.answers[system]
        usable = pl.col(column).fill_null(False) if column in rows else pl.col("pred").is_not_null()
        answers = {system: rows.with_columns(truth=True, pred=usable)}
        own = replace(self, answers=answers, options={}, classes=())
        result = own.bootstrap("accuracy", system)
        return replace(result, notes=[])  # They would speak of classes and wrong answers.

    def score(self, metric: str, system: str) -> Any:
        data, options = self._arguments(metric, [system], False, one=True)
        options.pop("cluster", None)
        return pf.score(metric, *data, **options)

    def compare(self, metric: str, systems: Sequence[str], **keywords: Any) -> Any:
        data, options = self._arguments(metric, systems, False, one=False)
        return pf.compare(metric, *data, **options, **{**self.settings, **keywords})

    def _arguments(
        self, metric: str, systems: Sequence[str], valid_only: bool, one: bool
    ) -> tuple[list[Any], dict[str, Any]]:
        frames, repeated, weights = pair_runs([self.answers[system] for system in systems])
        options, first = metric_options(metric, self.options, valid_only), frames[0]
        if "cluster" in first:
            options["cluster"] = first["cluster"]
        elif repeated:
            options["cluster"] = first["item"]
        if weights is not None:
            options["sample_weight"] = weights
        kinds = kinds_of(metric)
        if kinds.pred == "label" and first["truth"].n_unique() < len(self.classes):
            options["labels"] = _labels(options, self.classes)
        if kinds.pred == "number" and options.get("pos_label") is not None:
            first = _negatives_merged(frames, options["pos_label"])
        columns = [_values(rows["pred"], kinds.pred) for rows in frames]
        truth = [] if kinds.truth is None else [_values(first["truth"], kinds.truth)]
        data = [*truth, columns[0] if one else dict(zip(systems, columns, strict=True))]
        if "count" in first:
            tally = pf.Tally()
            tally.update(*data, counts=first["count"].to_numpy())
            data = [tally]
        return data, options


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


def _negatives_merged(frames: list[pl.DataFrame], positive: str) -> pl.DataFrame:
    """The first frame, with the negative classes as one if no positive row has every score.

    Metrics of one score know only the classes of the rows that they keep, and take a positive
    class that is not among several for a misspelling.
    """
    first = frames[0]
    scored = reduce(and_, (rows["pred"].is_not_null() for rows in frames))
    kept = first["truth"].filter(scored)
    if kept.is_empty() or (kept == positive).any():
        return first
    return first.with_columns(truth=pl.lit(kept[0]))


def _values(column: pl.Series, kind: str) -> Any:
    if kind in ("ids", "json"):
        return [cell and json.loads(cell) for cell in column]
    return column.to_list() if column.dtype.is_nested() else column


def total(rows: pl.DataFrame) -> int:
    """How many rows of the input these stand for."""
    return int(rows["count"].sum()) if "count" in rows else len(rows)
