"""What a reader of tokens per second should know of the calls."""

from __future__ import annotations

import polars as pl

from puma_fast._app.study.study import Entry
from puma_fast._messages import counted

_NOTABLE_SHARE = 0.05


def fruitless_calls(system: str, rows: pl.DataFrame) -> list[Entry]:
    """One timeout can take longer than all other calls together."""
    if not {"tokens", "latency"} <= set(rows.columns):
        return []
    timed = rows.drop_nulls(["tokens", "latency"])
    empty = timed.filter(pl.col("tokens") == 0)["latency"]
    lost, total = float(empty.sum()), float(timed["latency"].sum())
    if lost <= _NOTABLE_SHARE * total:
        return []
    text = (
        f"{counted(len(empty), 'call')} with no output token took {lost / total:.0%} of the time, "
        "which lowers tokens/s by as much."
    )
    return [Entry("fruitless", system, len(empty), text)]
