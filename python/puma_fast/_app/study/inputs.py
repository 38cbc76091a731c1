"""Which kind of input a request names, and the flags that it has a use for."""

from __future__ import annotations

from dataclasses import fields
from enum import Enum

from puma_fast._app.request import Request
from puma_fast._app.study.logs import are_logs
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
_OF_LOGS = {"eval_metric", "filter", "average"}
_TAKES = {
    Input.TABLE: {field.name for field in fields(Request)} - _OF_LOGS - {"dataset"},
    Input.PUMA: _GROUPING | _OF_ANSWERS | {"dataset"},
    # A query with no judgements is always left out, and each file is always a system.
    Input.TREC: {"task", "qrels", "per_file", "skip_unlabelled"},
    Input.LOGS: _GROUPING | _OF_LOGS,
}


def input_of(request: Request) -> Input:
    """A flag that would do nothing on this input is refused."""
    found = _kind(request)
    for field in fields(Request):
        name = field.name
        if name not in _FOR_ANY | _TAKES[found] and getattr(request, name) not in (None, (), False):
            home = next(kind for kind, taken in _TAKES.items() if name in taken)
            raise InputError(
                f"{setting(name)} is for {home.value}, not for {found.value}; leave it out."
            )
    return found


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
