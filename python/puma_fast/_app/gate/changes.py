"""Which scored items got better and worse, in all and in each task."""

from __future__ import annotations

import polars as pl

from puma_fast._app.gate.calls import Calls
from puma_fast._app.gate.scale import Scale
from puma_fast._app.study.scored import by_item
from puma_fast._results.markup import Table

_ROUNDING = 1e-12
_MOST_TASKS = 15


def changes(calls: Calls, scale: Scale) -> Table:
    """An item that lost any of its samples has failed, whatever the others scored."""
    answers = calls.study.answers
    base, new = by_item([answers["base"], answers["new"]], False).frames
    failed = pl.col("item").is_in(answers["new"]["item"].gather(calls.lost).implode())
    items = base.with_columns(new=pl.when(~failed).then(new["pred"])).drop_nulls("pred")
    items = items.with_columns(gain=(pl.col("new") - pl.col("pred")) * scale.sign)
    header, whole = ["", "n", "Better", "Worse", "Failed"], _counts(items)
    if "task" not in items or items["task"].n_unique() < 2:
        return Table(header, [["all items", *whole]])
    # The scores on all items, with their weights and charges, stand in the table above.
    rows = [["all items", *whole, "", ""]]
    rows += [[name, *_counts(own), *_means(own)] for name, own in _worst_tasks_first(items)]
    return Table([*header, "base", "new"], rows)


def _worst_tasks_first(items: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """Of many tasks, those that did best share a line."""
    order = items.group_by("task").agg(failed=pl.col("gain").is_null().mean(), gain=pl.mean("gain"))
    tasks = order.sort("failed", "gain", "task", descending=[True, False, False])["task"].to_list()
    shown = tasks if len(tasks) <= _MOST_TASKS else tasks[: _MOST_TASKS - 1]
    parts = [(task, items.filter(task=task)) for task in shown]
    if others := len(tasks) - len(shown):
        parts.append((f"{others:,} other tasks", items.filter(~pl.col("task").is_in(shown))))
    return parts


def _counts(items: pl.DataFrame) -> list[str]:
    gain = items["gain"]
    counts = len(gain), (gain > _ROUNDING).sum(), (gain < -_ROUNDING).sum(), gain.null_count()
    return [f"{count:,}" for count in counts]


def _means(items: pl.DataFrame) -> list[str]:
    both = items.drop_nulls("new")
    return [f"{both[c].to_numpy().mean():.3f}" if len(both) else "-" for c in ("pred", "new")]
