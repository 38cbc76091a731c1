"""The flags as each data set takes them. One that no data set takes is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from puma_fast._app.request import TASKS, Request, kinds_of, options_of
from puma_fast._app.study.labels import Classes
from puma_fast._app.study.puma.columns import is_of_calls, is_of_scores
from puma_fast._app.study.puma.database import DataSet, described
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._messages import InputError, show, show_some
from puma_fast._metrics import find

# What the database settles, with the only value that a flag may repeat.
_FIXED: dict[str, Any] = {
    "id": "instance_id",
    "system": ("model", "strategy"),
    "run": "run_id",
    "truth": "gold_label",
}


def with_columns(request: Request) -> Request:
    """With the database's own columns, where the request names no others."""
    for name, value in _FIXED.items():
        if getattr(request, name) not in (None, (), value):
            own = " and ".join([value] if isinstance(value, str) else value)
            raise InputError(
                f"In PUMA's database, {setting(name)} is always {own}; leave it out, or read one "
                f"table as it stands with {how_to_set('table', 'predictions')}."
            )
    for name in ("pred", "response", "score", "latency", "tokens"):
        if len(getattr(request, name)) > 1:
            raise InputError(
                f"PUMA's database has a row for each answer; give {setting(name)} once."
            )
    if [name.lower() for name in request.score] == ["confidence"]:
        raise InputError(
            f"{setting('score')} needs one class's score, and 'confidence' is that of whichever "
            "class was predicted. Leave it out, and the scores come from the log-probabilities."
        )
    if request.latency in ((), ("latency_ms",)) and request.latency_unit not in (None, "ms"):
        raise InputError(
            f"{setting('latency_unit')} is {show(request.latency_unit)}, but PUMA's latencies are "
            "in ms; leave it out."
        )
    return replace(
        request,
        id="instance_id",
        system=("model", "strategy"),
        run="run",
        truth="gold_label",
        pred=request.pred or (() if request.response else ("parsed_label",)),
        score=() if request.score == ("logprobs_json",) else request.score,
        latency=request.latency or ("latency_ms",),
        tokens=request.tokens or ("tokens_out",),
    )


def for_each(request: Request, found: Sequence[DataSet], report: bool) -> list[Request]:
    """Each data set's task, and those of the metrics, options and names that concern it."""
    own = [_metrics(request, data, report) for data in found]
    for metric in request.metric:
        if not any(metric in metrics for metrics in own):
            raise _unfit(metric, found, report)
    used = [
        [*m, *also_reported(request, d)] if report else m for m, d in zip(own, found, strict=True)
    ]
    in_use = list(dict.fromkeys(metric for metrics in used for metric in metrics))
    if request.pos_label is not None and not any("pos_label" in find(m).options for m in in_use):
        raise InputError(
            f"{setting('pos_label')} means nothing to {', '.join(in_use)}; leave it out, or "
            "choose a metric of one class, such as f1."
        )
    request.check_options(in_use)
    for name in ("score", "case_sensitive"):
        if getattr(request, name) and all(data.task != "classification" for data in found):
            raise InputError(f"{setting(name)} is for classification, not for {described(found)}.")
    # However it was given, the positive class goes only to the data sets that have it.
    options = {name: value for name, value in request.options.items() if name != "pos_label"}
    request = replace(request, pos_label=request.positive, options=options)
    positives = _taking(request, "pos_label", [_classes(data, request) for data in found])
    rivals = _taking(request, "against", [data.systems for data in found])
    return [
        replace(
            request,
            task=data.task,
            metric=tuple(metrics),
            options={k: v for m in all_used for k, v in options_of(m, request.options).items()},
            score=request.score if data.task == "classification" else (),
            case_sensitive=request.case_sensitive and data.task == "classification",
            pos_label=positive,
            against=rival,
        )
        for data, metrics, all_used, positive, rival in zip(
            found, own, used, positives, rivals, strict=True
        )
    ]


def also_reported(request: Request, data: DataSet) -> list[str]:
    """The metrics that a report has without being asked."""
    metrics = list(TASKS[data.task])
    if data.task == "classification" and (request.score or data.has("logprobs_json")):
        metrics.append("roc_auc")
    if not request.score and _has_scores_for("ece", data, request):
        metrics.append("ece")
    return [*metrics, *request.for_positive_class(data.task, [*request.metric, *metrics])]


def _metrics(request: Request, data: DataSet, report: bool) -> list[str]:
    def fits(metric: str) -> bool:
        if is_of_calls(metric):
            return not report
        if is_of_scores(metric):
            named = request.score if report else request.pred
            return _has_scores_for(metric, data, request) or (
                bool(named) and data.task == "classification"
            )
        return kinds_of(metric) == kinds_of(TASKS[data.task][0])

    if not (request.metric or report):
        return [TASKS[data.task][0]]
    return list(filter(fits, request.metric))


def _has_scores_for(metric: str, data: DataSet, request: Request) -> bool:
    of_answers = metric == "ece" and request.positive is None
    columns = ["logprobs_json", *(["confidence"] if of_answers else [])]
    return data.task == "classification" and any(map(data.has, columns))


def _unfit(metric: str, found: Sequence[DataSet], report: bool) -> InputError:
    asked = how_to_set("metric", metric)
    if is_of_scores(metric):
        return InputError(
            f"{asked} needs the log-probabilities of classes, and there are none for "
            f"{described(found)}; run PUMA with logprobs: true."
        )
    verb = "cannot rank the systems of" if report else "fits none of the data sets:"
    return InputError(f"{asked} {verb} {described(found)}; choose another metric.")


def _classes(data: DataSet, request: Request) -> list[str]:
    labels = data.source.frame["gold_label"].drop_nulls() if data.task == "classification" else ()
    return Classes(Counter(labels), (), request.case_sensitive).names


def _taking(request: Request, name: str, choices: list[list[str]]) -> list[Any]:
    """The setting's value for each data set that has it among its choices, and else None."""
    if (value := getattr(request, name)) is None:
        return [None] * len(choices)
    if name == "pos_label":
        each = (Classes(Counter(own), (), request.case_sensitive) for own in choices)
        has = [classes.find(value) is not None for classes in each]
    else:
        has = [value in own for own in choices]
    if not any(has):
        listed = show_some(sorted({one for own in choices for one in own}), 20)
        remedy = f"it must be one of {listed}" if any(choices) else "nothing here has classes"
        raise InputError(f"{setting(name)} is {show(value)}; {remedy}.")
    return [value if own else None for own in has]
