"""The `score` command: each system's metrics, with their intervals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from puma_fast._api.slices import NO_INTERVAL
from puma_fast._app.report.prose import remarks
from puma_fast._app.request import Request, kinds_of, predicts
from puma_fast._app.study import streaming
from puma_fast._app.study.inputs import Input, check_scheduler, input_of
from puma_fast._app.study.label_lists import compares_as_written
from puma_fast._app.study.labels import counts_of
from puma_fast._app.study.layouts import load
from puma_fast._app.study.loaded import Faults
from puma_fast._app.study.logs import each_alone
from puma_fast._app.study.puma import studies as puma
from puma_fast._app.study.study import Entry, Study, metric_options
from puma_fast._app.study.unanswered import (
    NO_SCORE,
    check_some_answer,
    no_score,
    nothing_to_score,
    unanswered,
)
from puma_fast._app.study.workers import workers_at
from puma_fast._messages import InputError, Note, counted, show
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
    by: str | None = None
    """The column, if this is the score of one of its groups."""
    slice: str | None = None
    dataset: str | None = None
    """If the input has several."""

    def to_dict(self) -> dict[str, Any]:
        own = [entry.to_dict() for entry in self.audit]
        system = self.system if self.dataset is None else f"{self.dataset}: {self.system}"
        whose = {"system": system, "by": self.by, "slice": self.slice}
        return {**whose, **self.result.to_dict(), "n": self.items, "audit": own}


def score(request: Request, scheduler: str | None = None) -> list[Score]:
    kind = input_of(request)
    check_scheduler(kind, scheduler)
    if kind is Input.PUMA:
        return _of_database(request)
    metrics = list(request.metric)
    kinds = kinds_of(metrics[0])
    for metric in metrics:
        if kinds_of(metric) != kinds:
            raise InputError(
                f"{metrics[0]} and {metric} take different data; score each by itself."
            )
    request.check_options(metrics)
    if kind is Input.LOGS:
        alone = each_alone(request, kinds)
        check_some_answer(alone)
        return [found for study in alone for found in _scores(study, request)]
    if kind is Input.TABLE and streaming.is_chosen(request, kinds, scheduler is not None):
        try:
            with workers_at(scheduler) as mapper:
                stream = streaming.Stream(request, kinds, mapper)
                return list(_streamed_scores(stream, request))
        except streaming.NeedsStudy:
            if scheduler is not None:
                raise
    study = load(request, kinds).study
    if not _counts_failures(metrics):
        check_some_answer([study])
    return list(_scores(study, request))


def _of_database(request: Request) -> list[Score]:
    """A system's name starts with its data set, if there are several."""
    faults, scores = Faults(), []
    studies = puma.to_score(request, faults)
    several = len({one.name for one in studies}) > 1
    for one in studies:
        with faults.of(one.name):
            if not _counts_failures(list(one.request.metric)):
                check_some_answer([one.study])
            found = list(_scores(one.study, one.request))
            scores += [replace(own, dataset=one.name if several else None) for own in found]
    faults.check_some_left(scores)
    failed = [Entry("note", None, 0, text) for text in faults.sentences()]
    scores.sort(key=lambda one: (one.dataset or "", one.system))
    return [replace(one, audit=[*one.audit, *failed]) if one.by is None else one for one in scores]


def _counts_failures(metrics: list[str]) -> bool:
    """A metric of raw replies is there to count failures, even if there is nothing else."""
    return all(predicts(metric, "reply") for metric in metrics)


def _no_scores(name: str, metrics: list[str], level: float, audit: list[Entry]) -> Iterator[Score]:
    audit = [*audit, Entry("note", name, 0, NO_SCORE)]
    return (Score(name, no_score(metric, level), 0, audit) for metric in metrics)


def _streamed_scores(stream: streaming.Stream, request: Request) -> Iterator[Score]:
    metrics, silent = list(request.metric), stream.unanswered()
    if len(silent) == len(request.pred):
        raise nothing_to_score(silent, stream.audit, stream.first_garbled)
    for system in request.pred:
        audit = _about(system, stream.audit)
        if system in silent:
            yield from _no_scores(system, metrics, request.confidence, audit)
            continue
        yield from (Score(system, r, r.n, audit) for r in stream.bootstrap(metrics, system))
        for column in request.by:
            for value, results in stream.breakdown(metrics, system, column).items():
                yield from (Score(system, r, r.n, [], column, value) for r in results)


def _scores(study: Study, request: Request) -> Iterator[Score]:
    metrics = list(request.metric)
    silent = [] if _counts_failures(metrics) else unanswered(study)

    def read_for(metric: str) -> Study:
        return (compares_as_written(metric) and study.as_written) or study

    for system, rows in study.answers.items():
        if system in silent:
            level = study.settings["confidence_level"]
            yield from _no_scores(system, metrics, level, _about(system, study.audit))
            continue
        # Repeated runs are not more items.
        repeated = rows["item"].is_duplicated().any()
        for metric in metrics:
            result = read_for(metric).bootstrap(metric, system)
            if "cluster" not in rows:
                # The clusters are the items with their runs, which `n` already counts.
                result = replace(result, notes=[n for n in result.notes if n.code != "clusters"])
            items = len(_scored_items(rows, metric)) if repeated else result.n
            yield Score(system, result, items, _about(system, read_for(metric).audit))
        for column in request.by:
            each = {m: read_for(m).breakdown(m, system, column) for m in metrics}
            sizes = {m: counts_of(_scored_items(rows, m), f"by:{column}") for m in metrics}
            for value, metric in product(each[metrics[0]], metrics):
                result = each[metric][value]
                items = sizes[metric][value] if repeated else result.n
                yield Score(system, result, items, [], column, value)


def _scored_items(rows: pl.DataFrame, metric: str) -> pl.DataFrame:
    """One row for each."""
    dropped = metric_options(metric, {}, False)["missing"] == "drop"
    return (rows.drop_nulls("pred") if dropped else rows).unique("item")


def _about(system: str, audit: list[Entry]) -> list[Entry]:
    return [entry for entry in audit if entry.system in (None, system)]


def _on_different_items(scores: list[Score]) -> bool:
    for metric in {one.result.metric for one in scores}:
        own = [one for one in scores if one.items and one.result.metric == metric]
        failures = any(entry.kind in ("failed", "absent") for one in own for entry in one.audit)
        uneven = failures or len({one.items for one in own}) > 1
        if len(own) > 1 and uneven and not find(metric).counts_missing:
            return True
    return False


def to_text(scores: list[Score], confidence: float) -> str:
    parts = []
    for name in dict.fromkeys(one.dataset for one in scores):
        parts += [] if name is None else [f"== {terminal_text(name)} =="]
        parts.append(_of_data_set([one for one in scores if one.dataset == name], confidence))
    return "\n\n".join(parts)


def _of_data_set(scores: list[Score], confidence: float) -> str:
    """The scores on all items, and then each breakdown."""
    overall, parts = [one for one in scores if one.by is None], []
    for column in dict.fromkeys(one.by for one in scores):
        own = [one for one in scores if one.by == column]
        notes = _notes(own) if column is None else _notes_on_groups(own, overall)
        parts.append(_table(own, column, confidence).to_text())
        parts.append("\n".join(map(terminal_text, dict.fromkeys(notes))))
    return "\n\n".join(filter(None, parts))


def _table(scores: list[Score], column: str | None, confidence: float) -> Table:
    # A group's systems stand together.
    places = {value: place for place, value in enumerate(dict.fromkeys(s.slice for s in scores))}
    rows = []
    for one in sorted(scores, key=lambda one: places[one.slice]):
        result, whose = one.result, [one.system] if one.slice is None else [one.slice, one.system]
        names = [f"{result.metric} {label}" for label in result.labels or ()]
        names = names if np.ndim(result.estimate) else [result._with_unit(result.metric)]
        columns = (result.estimate, *result.confidence_interval, result.standard_error)
        method = result.method if result.exact else f"{result.method}, {APPROXIMATE}"
        for name, *values, error in zip(names, *map(np.atleast_1d, columns), strict=True):
            estimate, low, high = (number(value, error) for value in values)
            interval = "-" if result.method == NO_INTERVAL else f"[{low}, {high}]"
            cells = [estimate if result.n else "-", interval, f"{one.items:,}", method]
            rows.append([*whose, name, *cells])
    names = [*([] if column is None else [column]), "System", "Metric"]
    figures = ["Estimate", f"{100 * confidence:g}% interval", "n", "Method"]
    return Table([*names, *figures], rows, len(names))


def _notes(scores: list[Score]) -> Iterator[str]:
    for one in scores:
        yield from map(str, one.audit)
        siblings = [other.result.notes for other in scores if other.system == one.system]
        for note in remarks(one.result.notes):
            shared = all(note in remarks(theirs) for theirs in siblings)
            yield f"{one.system}{'' if shared else f' ({one.result.metric})'}: {note}"
    if _on_different_items(scores):
        yield (
            "Each score leaves out its own system's failures, so the scores may rest on different "
            "items. `puma-fast compare` uses the items that the systems share."
        )


def _notes_on_groups(scores: list[Score], overall: list[Score]) -> Iterator[str]:
    """The first note of each kind. One that the scores on all items have too is left out."""
    told = {note for one in overall for note in one.result.notes}
    kinds: dict[str, list[tuple[Score, Note]]] = {}
    for one in scores:
        for note in remarks(one.result.notes):
            if note not in told:
                kinds.setdefault(note.code, []).append((one, note))
    for (one, note), *others in kinds.values():
        more = f" --json has {counted(len(others), 'more such note')}." if others else ""
        whose = f"{one.system} ({one.result.metric}), where {one.by} is {show(one.slice)}"
        yield f"{whose}: {note}{more}"
    yield "The groups' intervals are not adjusted for their number; treat a gap as a lead."
