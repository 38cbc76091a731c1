"""A study written up as a results chapter. Only this module imports without the extra."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from puma_fast._app.extras import require
from puma_fast._app.vocabulary import Keywords
from puma_fast._messages import speaking

if TYPE_CHECKING:
    from puma_fast._app.report.document import Report

Path = str | os.PathLike[str]
Columns = str | Sequence[str] | None


def report(
    files: Path | Sequence[Path] | Any,
    *,
    out: Path | None = None,
    task: str | None = None,
    truth: str | None = None,
    pred: Columns = None,
    response: Columns = None,
    key: str | None = None,
    id: str | None = None,
    system: Columns = None,
    run: str | None = None,
    by: Columns = None,
    cluster: str | None = None,
    weight: str | None = None,
    score: Columns = None,
    pos_label: Any = None,
    latency: Columns = None,
    latency_unit: str | None = None,
    tokens: Columns = None,
    emissions: Path | None = None,
    qrels: Path | None = None,
    table: str | None = None,
    dataset: str | None = None,
    per_file: bool = False,
    skip_unlabelled: bool = False,
    metric: Columns = None,
    against: str | None = None,
    better: str | None = None,
    eval_metric: Columns = None,
    filter: Columns = None,
    average: str | None = None,
    seed: int = 0,
    resamples: int = 9999,
    confidence: float = 0.95,
    exact: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Report:
    """Write up a file of predictions, as `puma-fast report` does. Needs the `report` extra.

    `files` may also be a pandas, polars, Arrow or Dask frame, a dict of columns, or what
    `pf.io.read_evals` gives. Without `task` and `truth`, the items are already scored.
    Each keyword is the flag of that name (docs/command-line.md), with a list for a flag that
    repeats; `options` holds the pairs of `--option`. With `out`, the report is written to that
    folder. The result prints as a summary, shows as a page in a notebook, and has `to_dict()`
    and `write(folder)`.
    """
    given = {name: value for name, value in locals().items() if name != "out"}
    require("report", "polars", "matplotlib")
    from puma_fast._app.report.document import Report
    from puma_fast._app.request import Request

    with speaking(Keywords(given)):
        result = Report(Request.of(**given))
    if out is not None:
        result.write(out)
    return result
