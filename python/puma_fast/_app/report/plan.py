"""What a report will measure, and every refusal that needs no resampling."""

from __future__ import annotations

import polars as pl

from puma_fast._app.report import subsets
from puma_fast._app.request import TASKS, Kinds, Request, kinds_of
from puma_fast._app.study.loaded import Loaded
from puma_fast._app.study.logs import are_logs
from puma_fast._app.study.study import Study, class_sizes, lists_scores
from puma_fast._app.study.unanswered import unanswered
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._intervals.settings import MOST_VALUES
from puma_fast._messages import InputError, show, show_some
from puma_fast._metrics import find

SCORED_TASK = "scored"
"""The task of a study whose items need no true value."""
_MOST_CLASSES = 1000
# Near the largest float, matplotlib's axes overflow.
_LARGEST_DRAWN = 1e300


def scored_kinds(request: Request) -> Kinds | None:
    """How to read the cells, if the items are already scored or measured and so have no task."""
    first = (*request.metric, "mean")[0]
    if are_logs(request):
        return kinds_of(first)
    if request.task or request.qrels or not request.pred or find(first).family.truth:
        return None
    return kinds_of(first) if request.metric or not request.truth else None


def check_scores(loaded: Loaded) -> None:
    """Predictions with no truth are taken for scores, which may not be what was meant."""
    study, request = loaded.study, loaded.request
    if request.pred and not request.task and len(unanswered(study)) == len(study.answers):
        raise InputError(
            f"No cell of {show_some(request.pred)} is a score. If those are predictions, give "
            f"{how_to_set('truth')} and {how_to_set('task')}."
        )


def check(loaded: Loaded) -> None:
    study, request = loaded.study, loaded.request
    direction(loaded, metrics_of(loaded)[0])
    if request.against not in (None, *study.answers):
        listed = show_some(study.answers, 20)
        raise InputError(
            f"{setting('against')} is {show(request.against)}; the systems are {listed}."
        )
    for column in request.by:
        subsets.check_group_count(study, column)
    _check_drawable(study)
    # The largest calls compare all systems and a baseline, or score each class of one system.
    classes = len(class_sizes(study.items["truth"])) if request.task == "classification" else 0
    if (most := MOST_VALUES // max(len(study.answers) + 1, classes)) < request.resamples:
        raise InputError(
            f"{setting('resamples')} is {request.resamples:,}, which is too many to keep for so "
            f"many systems or classes; give {how_to_set('resamples', most)} or fewer."
        )


def metrics_of(loaded: Loaded) -> list[str]:
    """The first one ranks the systems."""
    request, task = loaded.request, loaded.request.task or SCORED_TASK
    own = TASKS.get(task) or request.metric[:1] or ("mean",)
    if request.counts_samples and task == SCORED_TASK:
        own = ("mean",)
    for metric in request.metric:
        if task == "classification" and kinds_of(metric).of_scores:
            if not (request.score or metric in loaded.score_metrics):
                raise InputError(f"{metric} needs scores; name them with {how_to_set('score')}.")
        elif kinds_of(metric) != kinds_of(own[0]) or find(metric).per_label:
            raise InputError(
                f"{how_to_set('metric', metric)} cannot rank the systems of a {task} task."
            )
    metrics = list(dict.fromkeys([*request.metric, *own]))
    if (
        task == "classification"
        and (classes := len(class_sizes(loaded.study.items["truth"]))) > _MOST_CLASSES
    ):
        raise InputError(
            f"Column {show(request.truth)} has {classes:,} classes, and a report shows at most "
            f"{_MOST_CLASSES:,}. Check {setting('truth')} and {setting('task')}, or use the "
            "score command."
        )
    if request.score:
        tabled = all(lists_scores(rows, "score") for rows in loaded.study.answers.values())
        if task != "classification" or not (tabled or "pos_label" in loaded.study.options):
            raise InputError(
                f"{setting('score')} is for classification, and needs {how_to_set('pos_label')}: "
                "whose score?"
            )
        metrics = list(dict.fromkeys([*metrics, "roc_auc_ovr" if tabled else "roc_auc"]))
    metrics = list(dict.fromkeys([*metrics, *loaded.score_metrics]))
    metrics += request.for_positive_class(task, metrics)
    request.check_options(metrics)
    return metrics


def direction(loaded: Loaded, metric: str) -> bool | None:
    """Whether higher is better, or None if nothing says."""
    study, better, definition = loaded.study, loaded.request.better, find(metric)
    if better is not None:
        if definition.higher_is_better not in (None, better == "higher"):
            raise InputError(
                f"{setting('better')} is {better}, but {metric} improves the other way; "
                "leave it out."
            )
        return better == "higher"
    if definition.higher_is_better is not None:
        return definition.higher_is_better
    if study.higher_is_better is not None or definition.name != "mean":
        return study.higher_is_better
    return all(rows["pred"].is_between(0, 1).all() for rows in study.answers.values()) or None


def _check_drawable(study: Study) -> None:
    for system, rows in study.answers.items():
        for column in ("truth", "pred", "latency"):
            if column not in rows or not rows[column].dtype.is_float():
                continue
            huge = rows.filter(pl.col(column).abs() > _LARGEST_DRAWN).drop_nulls("row")
            if len(huge):
                raise InputError(
                    f"{study.places[system](huge['row'][0])}: {huge[column][0]:g} is too large for "
                    "a report's figures. If it marks a gap, empty the cell."
                )
