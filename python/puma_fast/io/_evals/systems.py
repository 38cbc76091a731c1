"""From logs to named systems."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from puma_fast._messages import InputError, Note, counted, keyword, show, show_some
from puma_fast._sources.evals import ScoredItem, SystemEvals
from puma_fast.io._evals.checks import Scored, item_scores, notes_on_group, notes_on_tasks
from puma_fast.io._evals.choice import Choice
from puma_fast.io._evals.log import Group, Log


def _overlap(first: Sequence[Log], second: Sequence[Log]) -> bool:
    names = {task.name for log in first for task in log.tasks}
    return any(task.name in names for log in second for task in log.tasks)


def _join(groups: list[list[Log]], logs: list[Log]) -> None:
    """Add the logs to the first group that has none of their tasks, or else as a new one."""
    home = next((group for group in groups if not _overlap(group, logs)), None)
    if home is None:
        groups.append(logs)
    else:
        home += logs


def named_systems(logs: Sequence[Log]) -> dict[str, list[Log]]:
    """One model's logs are one system, until a task comes a second time."""
    runs: dict[tuple[str, str], list[list[Log]]] = {}
    for log in sorted(logs, key=lambda log: log.time):
        _join(runs.setdefault((log.model, log.run), []), [log])
    models: dict[str, list[list[Log]]] = {log.model: [] for log in logs}
    for (model, _), groups in runs.items():
        for group in groups:
            _join(models[model], group)
    systems: dict[str, list[Log]] = {}
    for model, groups in models.items():
        times = Counter(group[0].time for group in groups)
        for group in groups:
            first = group[0]
            mark = first.time if first.time and times[first.time] == 1 else str(first.path)
            systems[model if len(groups) == 1 else f"{model} ({mark})"] = group
    return systems


def _scored(logs: Sequence[Log], choices: Mapping[str, Choice]) -> list[Scored]:
    tasks = sorted((task for log in logs for task in log.tasks), key=lambda task: task.name)
    return [
        (task, measure, choice.reducer or "mean")
        for task in tasks
        if (choice := choices.get(task.name)) and (measure := choice.within(task))
    ]


def _group_of(logs: Sequence[Log], tasks: Sequence[Scored]) -> Group | None:
    """The smallest of the logs' groups that has all of these tasks, if they are several."""
    names = {task.name for task, _, _ in tasks}
    measures = {(measure.name, measure.filter) for _, measure, _ in tasks}
    fitting = (
        group
        for log in logs
        for group in log.groups
        if len(names) > 1 and names <= group.tasks and measures == {(group.metric, group.filter)}
    )
    return min(fitting, key=lambda group: len(group.tasks), default=None)


def evals_of(
    systems: Mapping[str, list[Log]], choices: Mapping[str, Choice], average: str | None
) -> tuple[list[SystemEvals], list[Note]]:
    """Each system that has the chosen scores, and notes on them all."""
    scored = {name: own for name, logs in systems.items() if (own := _scored(logs, choices))}
    groups = {name: _group_of(systems[name], tasks) for name, tasks in scored.items()}
    notes = []
    if lacking := [name for name in systems if name not in scored]:
        text = f"Left out, with no such metric or filter: {show_some(lacking)}."
        notes.append(Note("systems_left_out", text, UserWarning, systems=len(lacking)))
    if average is None:
        own_averages = {group.average for group in groups.values() if group and group.average}
        average = own_averages.pop() if len(own_averages) == 1 else "items"
    return [
        _system(name, systems[name], tasks, groups[name], choices, average)
        for name, tasks in scored.items()
    ], notes


def _system(
    name: str,
    logs: Sequence[Log],
    tasks: Sequence[Scored],
    group: Group | None,
    choices: Mapping[str, Choice],
    average: str,
) -> SystemEvals:
    notes = [note for log in logs for note in log.notes] + notes_on_tasks(tasks)
    if group is not None:
        notes += notes_on_group(group, tasks, average)
    if (runs := len({log.run for log in logs})) > 1:
        notes.append(Note("joined_runs", f"The tasks are from {counted(runs, 'run')}.", runs=runs))
    items = {}
    for task, measure, reducer in tasks:
        epochs: dict[int | str, dict[int, float]] = {item: {} for item in task.items}
        for item, epoch in sorted(task.samples, key=lambda sample: sample[1]):
            epochs[item][epoch] = measure.scores.get(item, {}).get(epoch, math.nan)
        reduced = {} if reducer == "mean" else item_scores(task, measure, reducer)
        for item in sorted(epochs, key=lambda item: (isinstance(item, str), item)):
            scores, identity = tuple(epochs[item].values()), task.items[item]
            items[task.name, item] = (
                ScoredItem((1,), (reduced[item],), identity, scores)
                if reduced
                else ScoredItem(tuple(epochs[item]), scores, identity)
            )
    chosen = [choices[task.name] for task, _, _ in tasks]
    if chosen[0].reducer and all(item.lost for item in items.values()):
        raise InputError(
            f"{keyword('eval_metric', chosen[0].name)} gives no item of {show(name)} a score; it "
            "needs more epochs than the log has, or a majority among them."
        )
    return SystemEvals(
        name,
        ", ".join(dict.fromkeys(choice.name for choice in chosen)),
        ", ".join(dict.fromkeys(choice.filter for choice in chosen if choice.filter)) or None,
        average,
        tasks[0][1].higher_is_better,
        notes,
        items,
        {task.name: (choices[task.name].name, choices[task.name].filter) for task, _, _ in tasks},
    )
