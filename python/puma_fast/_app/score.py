"""The `score` command: each system's metrics, with their intervals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._app.report.prose import remarks
from puma_fast._app.request import Request, kinds_of, predicts
from puma_fast._app.study import streaming
from puma_fast._app.study.layouts import load
from puma_fast._app.study.study import Entry, Study, metric_options
from puma_fast._app.study.unanswered import (
    NO_SCORE,
    check_some_answer,
    no_score,
    nothing_to_score,
    unanswered,
)
from puma_fast._app.study.workers import workers_at
from puma_fast._messages import InputError
from puma_fast._metrics import find
from puma_fast._results.base import APPROXIMATE, number
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.markup import Table, terminal_text


@dataclass(frozen=True)
class Score:
    system: str
    result: BootstrapResult
    items: int
    audit: list[Entry]

    def to_dict(self) -> dict[str, Any]:
        own = [entry.to_dict() for entry in self.audit]
        return {"system": self.system, **self.result.to_dict(), "n": self.items, "audit": own}


def score(request: Request, scheduler: str | None = None) -> list[Score]:
    metrics = list(request.metric)
    kinds = kinds_of(metrics[0])
    for metric in metrics:
        if kinds_of(metric) != kinds:
            raise InputError(
                f"{metrics[0]} and {metric} take different data; score each by itself."
            )
    request.check_options(metrics)
    if streaming.is_chosen(request, kinds, on_workers=scheduler is not None):
        try:
            with workers_at(scheduler) as mapper:
                stream = streaming.Stream(request, kinds, mapper)
                return list(_streamed_scores(stream, request))
        except streaming.ListsOfScores:
            if scheduler is not None:
                raise
    studies = load(request, kinds)
    if not _counts_failures(metrics):
        check_some_answer([one.study for one in studies])
    return [
        found
        for one in studies
        for found in _scores(one.study, metrics, f"{one.name}: " * (len(studies) > 1))
    ]


def _counts_failures(metrics: list[str]) -> bool:
    """A metric of raw replies is there to count failures, even if there is nothing else."""
    return all(predicts(metric, "reply") for metric in metrics)


def _no_scores(name: str, metrics: list[str], level: float, audit: list[Entry]) -> Iterator[Score]:
    audit = [*audit, Entry("note", name, 0, NO_SCORE)]
    return (Score(name, no_score(metric, level), 0, audit) for metric in metrics)


def _streamed_scores(stream: streaming.Stream, request: Request) -> Iterator[Score]:
    metrics, silent = list(request.metric), stream.unanswered()
    if len(silent) == len(request.pred):
        raise nothing_to_score(silent)
    for system in request.pred:
        audit = _about(system, stream.audit)
        if system in silent:
            yield from _no_scores(system, metrics, request.confidence, audit)
        else:
            yield from (Score(system, r, r.n, audit) for r in stream.bootstrap(metrics, system))


def _scores(study: Study, metrics: list[str], prefix: str = "") -> Iterator[Score]:
    silent = [] if _counts_failures(metrics) else unanswered(study)
    for system, rows in study.answers.items():
        if system in silent:
            level = study.settings["confidence_level"]
            yield from _no_scores(prefix + system, metrics, level, _about(system, study.audit))
            continue
        for metric in metrics:
            result, items = study.bootstrap(metric, system), study.size
            # Repeated runs are not more items.
            if len(rows) <= items:
                items = result.n
            elif metric_options(metric, {}, False)["missing"] == "drop":
                items = rows.drop_nulls("pred")["item"].n_unique()
            yield Score(prefix + system, result, items, _about(system, study.audit))


def _about(system: str, audit: list[Entry]) -> list[Entry]:
    return [entry for entry in audit if entry.system in (None, system)]


def _on_different_items(scores: list[Score]) -> bool:
    leaving = [one for one in scores if one.items and not find(one.result.metric).counts_missing]
    failures = any(entry.kind in ("failed", "absent") for one in leaving for entry in one.audit)
    uneven = len({one.items for one in leaving}) > 1
    return len({one.system for one in leaving}) > 1 and (failures or uneven)


def to_text(scores: list[Score], confidence: float) -> str:
    rows = []
    notes: list[str] = []
    for one in scores:
        result = one.result
        names = [f"{result.metric} {label}" for label in result.labels or ()]
        names = names if np.ndim(result.estimate) else [result.metric]
        columns = (result.estimate, *result.confidence_interval, result.standard_error)
        method = result.method if result.exact else f"{result.method}, {APPROXIMATE}"
        for name, *values, error in zip(names, *map(np.atleast_1d, columns), strict=True):
            estimate, low, high = (number(value, error) for value in values)
            cells = [estimate, f"[{low}, {high}]"] if result.n else ["-", "-"]
            rows.append([one.system, name, *cells, f"{one.items:,}", method])
        notes += map(str, one.audit)
        siblings = [other.result.notes for other in scores if other.system == one.system]
        for note in remarks(result.notes):
            shared = all(note in remarks(theirs) for theirs in siblings)
            notes.append(f"{one.system}{'' if shared else f' ({result.metric})'}: {note}")
    if _on_different_items(scores):
        notes.append(
            "Each score leaves out its own system's failures, so the scores may rest on different "
            "items. The report compares systems on the items that they share."
        )
    header = ["System", "Metric", "Estimate", f"{100 * confidence:g}% interval", "n", "Method"]
    below = "\n".join(map(terminal_text, dict.fromkeys(notes)))
    return "\n\n".join(filter(None, [Table(header, rows, 2).to_text(), below]))
