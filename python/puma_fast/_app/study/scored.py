"""Items that are already scored: one value for each, however many samples it has."""

from __future__ import annotations

from typing import Any

import polars as pl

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
    if "task" not in rows or rows["task"].n_unique() < 2:
        return design
    scored = pl.DataFrame(
        {str(i): one["pred"].is_not_null() for i, one in enumerate(paired.frames)}
    )
    rows = rows.with_columns(scored=scored.select(pl.all_horizontal(pl.all())).to_series())
    cell = ["task"] if by is None else ["task", f"by:{by}"]
    sizes = rows.select(pl.col("scored").sum().over(cell)).to_series().to_numpy()
    # A stratum of one item would add nothing to the interval's width.
    if "cluster" not in design and sizes.min() > 1:
        design["strata"] = rows["task"]
    if average == "tasks" and sizes.min() < sizes.max():
        design["sample_weight"] = design.get("sample_weight", 1) / sizes.clip(1)
    return design
