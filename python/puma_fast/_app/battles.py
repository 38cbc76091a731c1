"""The `compare` command on battles: a row for each, with its two systems and its outcome."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import puma_fast as pf
from puma_fast._app.request import Request
from puma_fast._app.study import cells
from puma_fast._app.study.answers import check_has_rows, open_sources
from puma_fast._app.study.study import BLANK
from puma_fast._app.vocabulary import setting, worded
from puma_fast._messages import InputError
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.markup import terminal_text
from puma_fast._results.slices import Slices

_TAKEN = {"files", "metric", "system", "pred", "cluster", "weight", "by", "table"}
_TAKEN |= {"seed", "resamples", "confidence", "exact", "options"}


@dataclass(frozen=True)
class Ratings:
    result: BootstrapResult
    breakdowns: dict[str, Slices[BootstrapResult]]
    notes: list[str]
    """On how the file was read."""

    def to_dict(self) -> dict[str, Any]:
        found = self.result.to_dict()
        found["notes"] = [*self.notes, *found["notes"]]
        if self.breakdowns:
            found["by"] = {column: own.to_dict() for column, own in self.breakdowns.items()}
        return found

    def to_text(self) -> str:
        parts = [str(self.result), "\n".join(map(terminal_text, self.notes))]
        for column, slices in self.breakdowns.items():
            parts += [f"{terminal_text(f'{column}: {key}')}\n{own}" for key, own in slices.items()]
        return "\n\n".join(filter(None, parts))


def ratings(request: Request, scheduler: str | None) -> Ratings:
    (metric,) = request.metric
    unused = [f.name for f in fields(request) if f.name not in _TAKEN and getattr(request, f.name)]
    for name in unused + ["scheduler"] * (scheduler is not None):
        raise InputError(f"{setting(name)} has no meaning for battles; leave it out.")
    if (len(request.system), len(request.pred)) != (2, 1):
        raise InputError(
            f"{metric} takes a row for each battle. Name the columns of its two systems and of "
            "its outcome, as in --system model_a --system model_b --pred winner."
        )
    (source,) = open_sources(request, list(request.files), None)[0].values()
    check_has_rows(source.name, len(source.frame))
    data = [cells.names(source, column, "system") for column in request.system]
    data.append(cells.names(source, request.pred[0], "pred", "").replace("", None))
    keywords = {**request.settings, **request.options, "missing": "drop"}
    if request.cluster is not None:
        keywords["cluster"] = cells.names(source, request.cluster, "cluster")
    if request.weight is not None:
        keywords["sample_weight"] = source.numbers(request.weight)

    def rated(by: Any = None) -> Any:
        return worded(lambda: pf.bootstrap(metric, *data, by=by, **keywords), None, source.place)

    groups = {
        column: cells.names(source, column, "by", BLANK).alias(column) for column in request.by
    }
    return Ratings(
        rated(), {column: rated(by) for column, by in groups.items()}, list(source.notes)
    )
