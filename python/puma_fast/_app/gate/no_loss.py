"""The rule that a run in which no item got worse passes."""

from __future__ import annotations

import math

import polars as pl

from puma_fast._app.gate.scale import Scale
from puma_fast._app.study.labels import is_multilabel
from puma_fast._app.study.study import Study
from puma_fast._messages import InputError
from puma_fast._metrics import find

# Each changed item is scored. With more of them, the bounds have enough to go by.
_MOST_CHANGED = 1000
_ROUNDING = 1e-12


def as_compared(study: Study, metric: str) -> Study:
    """Without the items that the metric leaves out for both systems when one has no answer."""
    if find(metric).counts_missing:
        return study
    base, new = (rows.drop_nulls("pred")["item"].implode() for rows in study.answers.values())
    return study.where(pl.col("item").is_in(base) & pl.col("item").is_in(new))


def changed_items(study: Study) -> list[int]:
    """Those whose answers differ, in whatever order and number the runs gave them."""
    text = pl.col("pred").cast(pl.String)
    if is_multilabel(study.answers["base"]["pred"]):
        text = pl.col("pred").cast(pl.List(pl.String))
    base, new = (
        study.answers[system]
        .group_by("item", "pred")
        .len()
        .select("item", text, pl.col("len") / pl.sum("len").over("item"))
        for system in ("base", "new")
    )
    unmatched = base.join(new, on=base.columns, how="anti", nulls_equal=True)
    return unmatched["item"].unique().sort().to_list()


def none_got_worse(study: Study, metric: str, scale: Scale, changed: list[int]) -> bool:
    """An item got worse if its own score did, or the base's would with that one new answer."""
    if len(changed) > _MOST_CHANGED:
        return False
    base, new = study.answers["base"], study.answers["new"]

    def merit(rows: pl.DataFrame) -> float:
        try:
            return scale.sign * float(study.with_answers("base", rows).score(metric, "base"))
        except InputError:
            return math.nan  # One item is too few for a rank.

    whole = merit(base)
    for item in changed:
        own = pl.col("item") == item
        before, after = base.filter(own), new.filter(own)
        swapped = pl.concat([base.filter(~own), after], how="diagonal_relaxed").sort("item")
        if is_below(merit(after), merit(before)) or is_below(merit(swapped), whole):
            return False
    return True


def is_below(score: float, other: float) -> bool:
    return score < other - _ROUNDING * abs(other)
