"""Items that are already scored: one value for each, however many samples it has."""

from __future__ import annotations

from collections import Counter
from functools import reduce
from itertools import compress
from operator import and_
from typing import Any

import polars as pl

from puma_fast._api.logs import over_tasks
from puma_fast._app.study.runs import Paired


def by_item(frames: list[pl.DataFrame], as_lists: bool) -> Paired:
    """Each item's mean over the samples that have a score, or else the list of those."""
    scores = pl.col("pred").drop_nulls()
    value = pl.when(scores.len() > 0).then(scores) if as_lists else pl.col("pred").mean()

    def merged(rows: pl.DataFrame) -> pl.DataFrame:
        if not as_lists and rows["item"].n_unique() == len(rows):
            return rows
        items = rows.group_by("item", maintain_order=True)
        return items.agg(pl.exclude("pred").first(), pred=value)

    return Paired(list(map(merged, frames)), False, None)


def with_tasks(paired: Paired, average: str | None, by: str | None) -> dict[str, Any]:
    """The design, in which a log's tasks are strata, and count equally if so averaged."""
    design, rows = paired.design(), paired.frames[0]
    if "task" not in rows:
        return design
    cells = rows.select("task", *([] if by is None else [f"by:{by}"])).rows()
    scored = reduce(and_, (frame["pred"].is_not_null() for frame in paired.frames))
    return over_tasks(design, cells, Counter(compress(cells, scored)), average)
