"""lm-evaluation-harness: a file of results, and one of samples for each task, joined by a time."""

from __future__ import annotations

import math
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from puma_fast._messages import InputError, Note, counted, show, show_some
from puma_fast._sources.evals import Id, Identity
from puma_fast.io._evals.log import (
    MOST_FIELDS,
    Group,
    Layout,
    Log,
    Measure,
    Task,
    agree,
    as_count,
    as_dict,
    as_figure,
    as_id,
    as_list,
    as_score,
    as_text,
    digest,
    metadata_of,
)
from puma_fast.io._evals.stream import json_file, json_lines, start_of

_TIME = r"(?P<time>\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(\.\d+)?)"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_TIME}\.jsonl(\.gz)?", re.I)
_RESULTS = re.compile(rf".*_{_TIME}\.json(\.gz)?", re.I)
# Older rows do not list their metrics, which are then all their other keys.
_NO_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
_NO_METRICS |= {"metrics", "doc_hash", "prompt_hash", "target_hash"}
# Their rows are single numbers, whose mean is not the score. The other such metrics hold pairs.
_NO_MEANS = ("perplexity", "median", "bypass")


def _claims(path: Path) -> bool:
    if _SAMPLES.fullmatch(path.name):
        return True
    if _RESULTS.fullmatch(path.name):
        return path.name.lower().startswith("results_") or '"results"' in start_of(path)[:100]
    return bool(re.match(r'\{\s*"doc_id"\s*:[^,]*,\s*"doc"\s*:', start_of(path)))


def _beside(folder: Path, pattern: re.Pattern[str], time: str) -> list[Path]:
    matches = ((path, pattern.fullmatch(path.name)) for path in sorted(folder.iterdir()))
    return [path for path, match in matches if match and match["time"] == time and path.is_file()]


def _read(paths: Sequence[Path]) -> Iterator[Log]:
    """A results file brings in all of its samples, and a file of samples only its results."""
    runs: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        if match := _SAMPLES.fullmatch(path.name) or _RESULTS.fullmatch(path.name):
            runs.setdefault((path.parent, match["time"]), []).append(path)
        else:
            # Nothing in a row names its task or its model.
            yield _log(path, path.name.removesuffix(".gz").removesuffix(".jsonl"), "", {}, [path])
    for (folder, time), given in runs.items():
        whole = any(_RESULTS.fullmatch(path.name) for path in given)
        samples = _beside(folder, _SAMPLES, time) if whole else given
        path, results = given[0], {}
        for path in _beside(folder, _RESULTS, time)[:1]:
            with json_file(path) as cursor:
                results = as_dict(cursor.value())
        model = as_text(results.get("model_name")) or folder.resolve().name
        log = _log(path, model, time, results, samples)
        read = {task.name for task in log.tasks}
        if whole and (absent := [t for t in as_dict(results.get("configs")) if t not in read]):
            text = (
                f"{counted(len(absent), 'task')} of the results left out for lack of samples: "
                f"{show_some(absent, 3)}."
            )
            log.notes.append(Note("tasks_without_samples", text, UserWarning, tasks=len(absent)))
        yield log


def _log(path: Path, model: str, time: str, results: dict[str, Any], samples: list[Path]) -> Log:
    log = Log(path, model, time.partition(".")[0], run=str(path))
    for file in samples:
        match = _SAMPLES.fullmatch(file.name)
        name = as_text(match["task"]) if match else "unnamed"
        if any(task.name == name for task in log.tasks):
            raise InputError(f"{file} is a second file of the task {show(name)}; keep one.")
        log.tasks.append(_task(file, name, results))
    if not samples:
        log.unusable = f"{path} has no samples beside it; run lm-eval with --log_samples."
    elif not results:
        text = (
            "There are no results beside the samples, so the system is named by their path, and "
            "neither its score nor its direction is checked."
        )
        log.notes.append(Note("no_results", text))
    log.groups = list(_groups(results))
    return log


def _size(results: dict[str, Any], task: str) -> int | None:
    return as_count(as_dict(as_dict(results.get("n-samples")).get(task)).get("effective"))


def _figures(results: dict[str, Any], name: str) -> dict[str, Any]:
    """A task's or a group's, keyed by "metric,filter"."""
    return as_dict(as_dict(results.get("results")).get(name))


def _filters(results: dict[str, Any], task: str) -> list[str]:
    """In the order in which their rows are written."""
    config = as_dict(as_dict(results.get("configs")).get(task))
    names = [as_text(as_dict(one).get("name")) for one in as_list(config.get("filter_list"))]
    keys = (key.partition(",")[2] for key in _figures(results, task))
    return [name for name in dict.fromkeys([*names, *keys]) if name]


def _hash(value: Any) -> str | None:
    """The systems then share one copy of it."""
    if not (isinstance(value, str) and value):
        return None
    return sys.intern(value if len(value) <= 64 else digest(value))


def _task(path: Path, name: str, results: dict[str, Any]) -> Task:
    task, filters = Task(name, due=_size(results, name)), _filters(results, name)
    measures: dict[tuple[str, str], Measure] = {}
    occurrences, repeats = Counter[Id](), Counter[tuple[str, str]]()
    for place, row in json_lines(path):
        item = as_id(row.get("doc_id"), "doc_id", place)
        if item not in task.items:
            hashes = _hash(row.get("doc_hash")), _hash(row.get("prompt_hash"))
            task.items[item] = Identity(*hashes, metadata_of(row.get("doc")))
        if not (filter := as_text(row.get("filter"))):
            # Older logs give all rows of one filter, then all of the next, and name none.
            number = occurrences[item]
            occurrences[item] += 1
            filter = filters[number] if number < len(filters) else f"filter {number + 1}"
        for metric in as_list(row.get("metrics")) or [k for k in row if k not in _NO_METRICS]:
            if not isinstance(metric, str) or metric not in row:
                raise InputError(f"{place} lists the metric {show(metric)}, but has no such key.")
            if (key := (metric, filter)) not in measures:
                if len(measures) == MOST_FIELDS**2:
                    raise InputError(
                        f"{place}: the limit is {len(measures):,} metrics and filters."
                    )
                measures[key] = _measure(as_text(metric), filter, name, results)
            if _add(measures[key], item, row[metric], place):
                repeats[key] += 1
    if not measures:
        raise InputError(f"{path} holds no scored sample; check the run that wrote it.")
    for key, rows in repeats.items():
        text = f"{counted(rows, 'repeated row')} of {name} counted once."
        measures[key].notes.append(Note("repeated_rows", text, rows=rows))
    task.measures, task.samples = list(measures.values()), [(item, 1) for item in task.items]
    return task


def _add(measure: Measure, item: Id, value: Any, place: str) -> bool:
    """Whether the row repeats an earlier one, as it does if a file was written twice."""
    score = as_score(value)
    if score is None:
        if measure.refusal is None:
            measure.refusal = f"its rows hold values such as {show(value)}, at {place}"
        return False
    if item not in measure.scores:
        measure.scores[item] = {1: score}
        return False
    earlier = measure.scores[item][1]
    if earlier != score and not (math.isnan(earlier) and math.isnan(score)):
        raise InputError(
            f"{place} gives doc_id {show(item)} a second {show(measure.name)}, {score:g} after "
            f"{earlier:g}, under the filter {show(measure.filter)}; keep one run's rows in a file."
        )
    return True


def _measure(metric: str, filter: str, task: str, results: dict[str, Any]) -> Measure:
    listed = as_list(as_dict(as_dict(results.get("configs")).get(task)).get("metric_list"))
    config = next((own for own in map(as_dict, listed) if own.get("metric") == metric), {})
    directions = as_dict(as_dict(results.get("higher_is_better")).get(task))
    direction = directions.get(metric, config.get("higher_is_better"))
    measure = Measure(metric, metric, filter, higher_is_better=direction is not False)
    if (figure := as_figure(_figures(results, task).get(f"{metric},{filter}"))) is not None:
        measure.reported["mean"] = figure
    aggregation = as_text(config.get("aggregation")) or (metric if metric in _NO_MEANS else "mean")
    if aggregation in _NO_MEANS:
        measure.refusal = f"the harness aggregates it by {aggregation}"
    elif aggregation not in ("mean", "nanmean"):
        # A task's own function is logged as its source.
        measure.aggregation = aggregation.removeprefix("def ").partition("(")[0]
    return measure


def _leaves(group: str, members: dict[str, Any]) -> frozenset[str]:
    seen, waiting = {group}, [group]
    while waiting:
        new = set(map(as_text, as_list(members.get(waiting.pop())))) - seen
        seen |= new
        waiting += new
    return frozenset(name for name in seen - {group} if not members.get(name))


def _groups(results: dict[str, Any]) -> Iterator[Group]:
    members = as_dict(results.get("group_subtasks"))
    for name in members:
        figures = _figures(results, name)
        tasks = _leaves(name, members) if figures else frozenset()
        for key, value in figures.items() if tasks else ():
            metric, _, filter = key.partition(",")
            if filter and (score := as_figure(value)) is not None:
                yield Group(
                    name, tasks, metric, filter, score, _average(results, tasks, key, score)
                )


def _average(results: dict[str, Any], tasks: frozenset[str], key: str, score: float) -> str | None:
    """Told from the log's own figures, which hold even if its samples were cut."""
    own = (
        (as_figure(_figures(results, t).get(key)), _size(results, t) or 1) for t in sorted(tasks)
    )
    known = [(mean, size) for mean, size in own if mean is not None]
    if not known:
        return None
    if agree(sum(mean * size for mean, size in known) / sum(size for _, size in known), score):
        return "items"
    return "tasks" if agree(sum(mean for mean, _ in known) / len(known), score) else None


LAYOUT = Layout("lm-eval", _claims, _read)
