"""Which kind of input a request names, and the flags that it has a use for."""

from __future__ import annotations

from dataclasses import fields
from enum import Enum

from puma_fast._app.request import Request
from puma_fast._app.study.logs import READING_FLAGS, are_logs
from puma_fast._app.study.puma.database import is_puma
from puma_fast._app.vocabulary import setting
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


def input_of(request: Request) -> Input:
    """A flag that would do nothing on this input is refused."""
    found = _kind(request)
    given = {field.name for field in fields(Request) if _is_given(getattr(request, field.name))}
    for name in sorted(given - _FOR_ANY - _TAKES[found]):
        home = next(kind for kind, taken in _TAKES.items() if name in taken)
        raise InputError(
            f"{setting(name)} is for {home.value}, not for {found.value}; leave it out."
        )
    if found is Input.PUMA:
        given |= {"truth", "latency"}
    elif found is Input.TABLE and not given & {"pred", "response"}:
        given |= {"truth"}  # The layout names it, or else is refused.
    for name, needed in _NEEDS.items():
        if name in given and not given & {*needed}:
            raise InputError(
                f"{setting(name)} does nothing without {setting(needed[0])}; give that too, or "
                "leave it out."
            )
    if {"truth", "qrels"} <= given:
        raise InputError(f"{setting('qrels')} is the truth; leave {setting('truth')} out.")
    if request.skip_unlabelled and request.partly_labelled:
        raise InputError(
            f"judged_mean uses the unlabelled items; leave {setting('skip_unlabelled')} out."
        )
    return found


def _is_given(value: object) -> bool:
    return not (value is None or value is False or (isinstance(value, tuple) and not value))


def check_scheduler(kind: Input, scheduler: str | None) -> None:
    if scheduler is not None and kind is not Input.TABLE:
        raise InputError(f"--scheduler is for tables, not for {kind.value}; leave it out.")


def _kind(request: Request) -> Input:
    if are_logs(request):
        return Input.LOGS
    if is_puma(request):
        return Input.PUMA
    columns = request.pred or request.response or request.frame is not None
    return Input.TABLE if columns or request.qrels is None else Input.TREC
