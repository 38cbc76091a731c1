"""Scores on parts of a study: groups, runs and perturbed inputs.

The whole study has been scored with the same options by then. So where the library refuses a
run or a perturbation, it is too small for the metric,
which leaves a gap in a table and stops nothing.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from puma_fast._api.slices import NO_INTERVAL
from puma_fast._app.study.labels import counts_of
from puma_fast._app.study.loaded import Loaded
from puma_fast._app.study.study import Entry, Study, in_reading_order
from puma_fast._app.vocabulary import how_to_set
from puma_fast._messages import InputError, UndefinedMetricWarning
from puma_fast._results.base import Result
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.difference import Difference

_MOST_GROUPS = 200


@dataclass(frozen=True)
class Group(Result):
    column: str
    value: str
    items: int
    scores: dict[str, BootstrapResult | None]
    """By system; None for a group too small to resample."""
    notes: list[str]
    """Why a score is absent, or undefined in whole or in part."""


@dataclass(frozen=True)
class Perturbation(Result):
    system: str
    perturbation: str
    items: int
    original: float
    perturbed: float
    change: Difference


def by_task(loaded: Loaded) -> Loaded:
    """With a breakdown by a harness's tasks, if there are several and a report can show them."""
    study, request = loaded.study, loaded.request
    if not study.has("task") or "task" in request.by:
        return loaded
    if (count := study.items["task"].n_unique()) > _MOST_GROUPS:
        text = f"The {count:,} tasks are too many for a breakdown; `puma-fast score` gives one."
        return replace(
            loaded, study=replace(study, audit=[*study.audit, Entry("note", None, 0, text)])
        )
    if count == 1:
        return loaded
    answers = {
        s: rows.with_columns(rows["task"].alias("by:task")) for s, rows in study.answers.items()
    }
    request = replace(request, by=("task", *request.by))
    return replace(loaded, study=replace(study, answers=answers), request=request)


def check_group_count(study: Study, column: str) -> None:
    if (count := study.items[f"by:{column}"].n_unique()) > _MOST_GROUPS:
        raise InputError(
            f"{how_to_set('by', column)} has {count:,} values, and a report shows at most "
            f"{_MOST_GROUPS}; choose a coarser column."
        )


def groups(study: Study, column: str, metric: str, systems: list[str]) -> list[Group]:
    each = {system: study.breakdown(metric, system, column) for system in systems}
    sizes, results = counts_of(study.items, f"by:{column}"), []
    # A system with a sample of its own may lack a group.
    for value in in_reading_order({value for own in each.values() for value in own}):
        found = {system: own.get(value) for system, own in each.items()}
        scores = {s: r if r and r.method != NO_INTERVAL else None for s, r in found.items()}
        noted = (note for score in scores.values() if score for note in score.notes)
        notes = [str(note) for note in noted if note.warning is UndefinedMetricWarning]
        if any(score is None for score in scores.values()):
            notes.append("Too few items can be scored for an interval.")
        results.append(Group(column, value, sizes[value], scores, list(dict.fromkeys(notes))))
    return results


def run_scores(study: Study, metric: str, system: str) -> dict[str, float]:
    """Each run's score, with NaN for one that has none. Empty unless there are several runs."""
    runs = study.by_run(system) if "run" in study.answers[system] else {}
    if len(runs) < 2:
        return {}
    scores = {}
    for run, part in runs.items():
        try:
            scores[run] = part.score(metric, system)
        except InputError:
            scores[run] = math.nan
    return scores


def perturbation(pair: Study, metric: str, system: str, name: str) -> Perturbation | None:
    """From a study of "perturbed" against "original". None if they share too few items."""
    if len(pair.answers) < 2 or pair.size < 2:
        return None
    try:
        both = pair.compare(metric, ["perturbed", "original"])
    except InputError:
        return None
    before, after = (both.scores[inputs].estimate for inputs in ("original", "perturbed"))
    return Perturbation(system, name, pair.size, before, after, both["perturbed", "original"])
