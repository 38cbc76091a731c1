"""Which of the harness's metrics, filters and reducers is read. None is ever picked by a guess."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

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
from puma_fast.io._evals.checks import reproduces
from puma_fast.io._evals.log import Log, Measure, Task
from puma_fast.io._evals.reducers import NAMES, is_reducer

_MOST_LISTED = 20


class Choice(NamedTuple):
    """For one task, in every log."""

    metric: str
    filter: str | None
    reducer: str | None

    def within(self, task: Task) -> Measure | None:
        return next((m for m in task.measures if (m.name, m.filter) == self[:2]), None)

    @property
    def name(self) -> str:
        return self.metric if self.reducer is None else f"{self.metric}/{self.reducer}"


Offers = dict[str, list[Measure]]
"""By task, the measures that all logs have for it."""


def names_in(value: Any, name: str) -> list[str]:
    """The names that a caller gave, in their order of preference."""
    names = [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
    if not all(isinstance(one, str) for one in names):
        raise InputTypeError(f"{argument(name)} is {show(value)}; pass a name, or a list of names.")
    return names


def choose(
    logs: Sequence[Log], metrics: list[str], filters: list[str]
) -> tuple[dict[str, Choice], list[Note]]:
    """The choice for each task that has one, and notes on what that leaves out."""
    offers: Offers = {}
    for task in (task for log in logs for task in log.tasks):
        offers.setdefault(task.name, []).extend(task.measures)
        for measure in task.measures:
            _vet(task, measure, named=measure.name in metrics and measure.filter is None)
    notes: list[Note] = []
    reducers: dict[str, str | None] = {}
    if metrics:
        chosen, reducers = _named_metrics(offers, metrics)
    else:
        chosen = _only_metric(offers, notes)
    chosen = _filtered(chosen, filters)
    for measure in (measure for own in chosen.values() for measure in own):
        if measure.refusal:
            raise _refused([measure], offers)
    if left_out := [task for task in offers if task not in chosen]:
        text = (
            f"{counted(len(left_out), 'task')} with no such metric or filter left out: "
            f"{show_some(left_out, 3)}."
        )
        notes.append(Note("tasks_left_out", text, UserWarning, tasks=len(left_out)))
    if len(names := _distinct(chosen, lambda measure: measure.name)) > 1:
        notes.append(Note("several_metrics", f"The tasks are scored by {show_some(names)}."))
    if len(_distinct(chosen, lambda measure: str(measure.higher_is_better))) > 1:
        raise InputError(
            f"The logs differ on whether higher is better for {show_some(names)}, so the scores "
            "cannot be averaged or compared; read those tasks or runs apart."
        )
    return {
        task: Choice(own[0].name, own[0].filter, reducers.get(task)) for task, own in chosen.items()
    }, notes


def _vet(task: Task, measure: Measure, named: bool) -> None:
    """An unknown aggregation passes for a mean only if the mean gives the log's score.

    An Inspect scorer that was asked for by name stands for its values, whatever its metrics are.
    """
    if measure.aggregation is None or measure.refusal:
        return
    if not (measure.reported and all(reproduces(task, measure, r) for r in measure.reported)):
        reason = f"the harness aggregates it by {show(measure.aggregation)}"
        if named:
            text = f"In {task.name} {reason}, which is no mean; these are the scorer's own values."
            measure.notes.append(Note("no_mean", text, UserWarning))
            measure.reported = {}
        elif measure.filter is None:
            measure.refusal = f"{reason}; {keyword('eval_metric', measure.name)} reads its values"
        else:
            measure.refusal = reason


def _distinct(offers: Offers, key: Callable[[Measure], str | None]) -> list[str]:
    keys = (key(measure) for own in offers.values() for measure in own)
    return [found for found in dict.fromkeys(keys) if found is not None]


def _kept(offers: Offers, keep: Callable[[Measure], bool]) -> Offers:
    return {task: kept for task, own in offers.items() if (kept := list(filter(keep, own)))}


def _usable(offers: Offers) -> list[str]:
    return _distinct(offers, lambda measure: None if measure.refusal else measure.name)


def _refused(measures: Iterable[Measure], offers: Offers) -> InputError:
    reasons = {measure.name: measure.refusal for measure in measures}
    text = " ".join(
        f"The metric {show(name)} is no mean of the rows, and cannot be read: {reason}."
        for name, reason in list(reasons.items())[:5]
    )
    if others := [name for name in _usable(offers) if name not in reasons]:
        return InputError(f"{text} Pass {keyword('eval_metric')} one of {show_some(others)}.")
    return InputError(f"{text} Score the answers themselves, with a metric made for them.")


def _must_choose(
    name: str, noun: str, offers: Offers, key: Callable[[Measure], str | None]
) -> InputError:
    names = _distinct(offers, key)
    text = (
        f"The logs have {len(names)} {noun}s, which are never pooled: "
        f"{show_some(names, _MOST_LISTED)}. Pass one, as in {keyword(name, names[0])}."
    )
    if len({frozenset(map(key, own)) for own in offers.values()}) > 1:
        text += " Not every task has each; given several, a task takes the first that it has."
    return InputError(text)


def _only_metric(offers: Offers, notes: list[Note]) -> Offers:
    refused = {m.name: m for own in offers.values() for m in own if m.refusal}
    usable = _kept(offers, lambda measure: measure.name not in refused)
    if not usable:
        raise _refused(refused.values(), offers)
    several = any(len({measure.name for measure in own}) > 1 for own in usable.values())
    kinds, names = (_distinct(usable, key) for key in (lambda m: m.kind, lambda m: m.name))
    if several or min(len(kinds), len(names)) > 1:
        raise _must_choose("eval_metric", "metric", usable, lambda measure: measure.name)
    if refused:
        text = f"The metric is {show_some(names)}; no mean of the rows gives {show_some(refused)}."
        notes.append(Note("only_mean", text))
    return usable


def _matching(measures: list[Measure], name: str) -> list[Measure]:
    """By its whole name, or else by a scorer's or its key's alone, or else by what it reports."""
    for keys in (lambda m: [m.name], lambda m: m.name.split("/"), lambda m: [m.kind]):
        if found := [measure for measure in measures if name in keys(measure)]:
            return found
    return []


def _named_metrics(offers: Offers, names: list[str]) -> tuple[Offers, dict[str, str | None]]:
    chosen: Offers = {}
    reducers: dict[str, str | None] = {}
    for given in names:
        name, reducer = given, None
        if not any(_matching(own, given) for own in offers.values()) and "/" in given:
            name, _, reducer = given.rpartition("/")
        found = {task: own for task in offers if (own := _matching(offers[task], name))}
        if not found:
            known = _usable(offers) or _distinct(offers, lambda measure: measure.name)
            raise InputError(
                f"{argument('eval_metric')} is {show(given)}, but the logs have "
                f"{show_some(known, _MOST_LISTED)}.{nearest(given, known)}"
            )
        if reducer is not None and not is_reducer(reducer):
            raise InputError(
                f"{argument('eval_metric')} is {show(given)}, but {show(reducer)} is none of the "
                f"reducers that can be applied: {', '.join(NAMES)}."
            )
        if any(len({measure.name for measure in own}) > 1 for own in found.values()):
            raise _must_choose("eval_metric", "metric", found, lambda measure: measure.name)
        for task in found.keys() - chosen.keys():
            chosen[task], reducers[task] = found[task], None if reducer == "mean" else reducer
    return {task: chosen[task] for task in offers if task in chosen}, reducers


def _filtered(offers: Offers, names: list[str]) -> Offers:
    known = _distinct(offers, lambda measure: measure.filter)
    if not names:
        if len(known) > 1:
            raise _must_choose("filter", "filter", offers, lambda measure: measure.filter)
        return offers
    chosen: Offers = {}
    for name in names:
        if name not in known:
            there = show_some(known, _MOST_LISTED) if known else "no filters"
            raise InputError(
                f"{argument('filter')} is {show(name)}, but the logs have {there}."
                f"{nearest(name, known)}"
            )
        chosen = _kept(offers, lambda measure: measure.filter == name) | chosen  # noqa: B023
    return chosen
