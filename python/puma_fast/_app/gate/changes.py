"""Which scored items got better and worse, in all and in each task."""

from __future__ import annotations

from puma_fast._app.gate.scale import Scale
from puma_fast._app.study.scored import by_item
from puma_fast._app.study.study import Study
from puma_fast._results.markup import Table

_ROUNDING = 1e-12


def changes(study: Study, scale: Scale) -> Table:
    base, new = by_item([study.answers["base"], study.answers["new"]], False).frames
    items = base.with_columns(new=new["pred"]).drop_nulls("pred")
    parts = [("all items", items)]
    if "task" in items and items["task"].n_unique() > 1:
        parts += [(task, items.filter(task=task)) for task in sorted(set(items["task"]))]
    rows: list[list[str]] = []
    for name, own in parts:
        gain, both = (own["new"] - own["pred"]) * scale.sign, own.drop_nulls("new")
        counts = len(own), (gain > _ROUNDING).sum(), (gain < -_ROUNDING).sum(), gain.null_count()
        means = [f"{both[c].to_numpy().mean():.3f}" if len(both) else "-" for c in ("pred", "new")]
        # The scores on all items, with their weights and charges, stand in the table above.
        rows.append([name, *(f"{count:,}" for count in counts), *(means if rows else ["", ""])])
    header = ["", "n", "Better", "Worse", "Unanswered", *["base", "new"] * (len(parts) > 1)]
    return Table(header, [row[: len(header)] for row in rows])
