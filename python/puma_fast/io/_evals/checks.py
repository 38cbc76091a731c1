"""A log's rows, held against what the log itself says of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean

from puma_fast._messages import Note, counted, keyword, show_some
from puma_fast._sources.evals import Id
from puma_fast.io._evals.log import Group, Measure, Task, agree
from puma_fast.io._evals.reducers import is_reducer, reduced

Scored = tuple[Task, Measure, str]
"""A task, with the measure and the reducer that were chosen."""


def item_scores(task: Task, measure: Measure, reducer: str) -> dict[Id, float]:
    """NaN for an item with no score."""
    epochs: dict[Id, list[float]] = {item: [] for item in task.items}
    for item, epoch in sorted(task.samples, key=lambda sample: sample[1]):
        if (item, epoch) not in task.errored:
            epochs[item].append(measure.scores.get(item, {}).get(epoch, math.nan))
    return {item: reduced(reducer, own) for item, own in epochs.items()}


def _present(task: Task, measure: Measure, reducer: str) -> list[float]:
    return [s for s in item_scores(task, measure, reducer).values() if not math.isnan(s)]


def _mean(scores: Sequence[float]) -> float:
    return fmean(scores) if scores else math.nan


def _matches(mean: float, reported: float) -> bool:
    """R's vitals reports in percent."""
    return agree(mean, reported) or (mean <= 1 < reported and agree(100 * mean, reported))


def reproduces(task: Task, measure: Measure, reducer: str) -> bool:
    if not is_reducer(reducer):
        return False
    return _matches(_mean(_present(task, measure, reducer)), measure.reported[reducer])


def _first_few(cases: list[str]) -> str:
    more = f"; and so in {counted(len(cases) - 3, 'more task')}" if len(cases) > 3 else ""
    return "; ".join(cases[:3]) + more


def notes_on_tasks(tasks: Sequence[Scored]) -> list[Note]:
    """For one system."""
    notes = [note for _, measure, _ in tasks for note in measure.notes]
    wrong, short, others = [], [], dict[str, None]()
    for task, measure, reducer in tasks:
        if reducer in measure.reported and not reproduces(task, measure, reducer):
            mean = _mean(_present(task, measure, reducer))
            wrong.append(f"{task.name} gives {mean:.4g}, not {measure.reported[reducer]:.4g}")
        if task.due is not None and task.due != len(task.samples):
            short.append(f"{task.name} has {len(task.samples):,}, not {task.due:,}")
        if reducer == "mean":
            others |= {f"{measure.name}/{r}": None for r in measure.reported if r != "mean"}
    if short:
        text = f"The samples are not as many as the log says were run: {_first_few(short)}."
        notes.append(Note("other_samples", text, UserWarning, tasks=len(short)))
    if wrong:
        text = f"The rows do not reproduce the log's own score: {_first_few(wrong)}."
        notes.append(Note("not_reproduced", text, UserWarning, tasks=len(wrong)))
    if others:
        text = (
            f"An item's score is the mean of its epochs. The log reports {show_some(others)}; "
            f"to read one of those, pass it as in {keyword('eval_metric', next(iter(others)))}."
        )
        unreported = any(m.reported and r not in m.reported for _, m, r in tasks)
        notes.append(Note("other_reducers", text, UserWarning if unreported else None))
    return notes + _notes_on_gaps(tasks)


def _notes_on_gaps(tasks: Sequence[Scored]) -> list[Note]:
    samples = sum(len(task.samples) for task, _, _ in tasks)
    errored = sum(len(task.errored) for task, _, _ in tasks)
    scores = (s for _, measure, _ in tasks for own in measure.scores.values() for s in own.values())
    unscored = samples - errored - sum(not math.isnan(score) for score in scores)
    notes = []
    if errored:
        text = f"{errored:,} of {counted(samples, 'sample')} ended in an error, with no score."
        notes.append(Note("errored_samples", text, rows=errored))
    if unscored:
        text = f"The harness left {unscored:,} of {counted(samples, 'sample')} unscored."
        notes.append(Note("unscored_samples", text, rows=unscored))
    return notes


def notes_on_group(group: Group, tasks: Sequence[Scored], average: str) -> list[Note]:
    """`group` is the log's own score over these tasks, and perhaps over more."""
    each = [scores for task in tasks if (scores := _present(*task))]
    means = {
        "items": _mean([score for scores in each for score in scores]),
        "tasks": _mean([fmean(scores) for scores in each]),
    }
    if agree(means[average], group.score):
        return []
    if group.average is not None and agree(means[group.average], group.score):
        text = (
            f"The average is over {average}; the log's own score for {group.name}, "
            f"{group.score:.4g}, is over {group.average}."
        )
        return [Note("other_average", text)]
    text = (
        f"The rows do not reproduce the log's own score for {group.name}: they give "
        f"{means[average]:.4g}, not {group.score:.4g}."
    )
    if len(tasks) < len(group.tasks):
        text += f" They are of {len(tasks):,} of its {len(group.tasks):,} tasks."
    return [Note("group_not_reproduced", text, UserWarning)]
