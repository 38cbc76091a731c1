"""Which kind of input a request names, and the flags that it has a use for."""

from __future__ import annotations

from dataclasses import fields, replace
from enum import Enum

from puma_fast._app.request import Request
from puma_fast._app.study.logs import READING_FLAGS, are_logs
from puma_fast._app.study.puma.database import is_puma
from puma_fast._app.vocabulary import setting, warn_of_no_effect
from puma_fast._messages import InputError


class Input(Enum):
    """With its name in a message."""

    TABLE = "a table"
    PUMA = "PUMA's database"
    TREC = "a TREC run"
    LOGS = "a harness's logs"


_FOR_ANY = {
    *("files", "frame", "evals", "metric", "against", "better", "emissions", "options"),
    *("seed", "resamples", "confidence", "exact"),
}
_GROUPING = {"by", "cluster", "weight"}
_OF_ANSWERS = {
    *("task", "truth", "pred", "response", "key", "id", "system", "run", "score", "pos_label"),
    *("latency", "latency_unit", "tokens", "skip_unlabelled", "case_sensitive"),
}
_OF_LOGS = set(READING_FLAGS)
_TAKES = {
    Input.TABLE: {field.name for field in fields(Request)} - _OF_LOGS - {"dataset"},
    Input.PUMA: _GROUPING | _OF_ANSWERS | {"dataset"},
    # A query with no judgements is always left out, and each file is always a system.
    Input.TREC: {"task", "qrels", "per_file", "skip_unlabelled"},
    Input.LOGS: _GROUPING | _OF_LOGS,
}

# Flags that only say something about another one, or about any of several.
_NEEDS = {
    "key": ("response",),
    "latency_unit": ("latency",),
    "tokens": ("latency",),
    "skip_unlabelled": ("truth", "truth_file", "qrels"),
}
# The first release let these pass where they had no effect, and scripts may still give them.
_TOLERATED = {
    Input.TABLE: {"truth", *_NEEDS},
    Input.TREC: {
        *("truth", "key", "id", "system", "run", "cluster", "pos_label", "table"),
        *("latency", "latency_unit", "tokens"),
    },
}


def without_idle_flags(request: Request) -> Request:
    """A flag that would do nothing is refused or, if it is tolerated, dropped with a warning."""
    kind = input_of(request)
    idle = _idle_flags(request, kind)
    for name, reason in idle.items():
        if name not in _TOLERATED.get(kind, ()):
            raise InputError(f"{setting(name)} {reason}; leave it out.")
        warn_of_no_effect(setting(name), f"it {reason}")
    if request.skip_unlabelled and request.partly_labelled:
        raise InputError(
            f"judged_mean uses the unlabelled items; leave {setting('skip_unlabelled')} out."
        )
    return replace(request, **{name: getattr(Request, name) for name in idle})


def _idle_flags(request: Request, kind: Input) -> dict[str, str]:
    """Each with the reason, as the rest of a sentence about it."""
    given = {field.name for field in fields(Request) if _is_given(getattr(request, field.name))}
    idle = {}
    for name in sorted(given - _FOR_ANY - _TAKES[kind]):
        home = next(other for other, taken in _TAKES.items() if name in taken)
        idle[name] = f"is for {home.value}, not for {kind.value}"
    if {"truth", "qrels"} <= given:
        idle.setdefault("truth", f"is not read, as {setting('qrels')} is the truth")
    if kind is Input.PUMA:
        given |= {"truth", "latency"}
    elif kind is Input.TABLE and not given & {"pred", "response"}:
        given |= {"truth"}  # The layout names it, or else is refused.
    for name, needed in _NEEDS.items():
        if name in given and not given & {*needed}:
            what = "answers to take from " * (name == "key") + setting(needed[0])
            idle.setdefault(name, f"does nothing without {what}")
    return idle


def _is_given(value: object) -> bool:
    return not (value is None or value is False or (isinstance(value, tuple) and not value))


def check_scheduler(kind: Input, scheduler: str | None) -> None:
    if scheduler is not None and kind is not Input.TABLE:
        raise InputError(f"--scheduler is for tables, not for {kind.value}; leave it out.")


def input_of(request: Request) -> Input:
    if are_logs(request):
        return Input.LOGS
    if is_puma(request):
        return Input.PUMA
    columns = request.pred or request.response or request.frame is not None
    return Input.TABLE if columns or request.qrels is None else Input.TREC
