"""With `item=`, a mean over rows is the plain mean of the items' own means."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from puma_fast._base import Floats
from puma_fast._engine.cells import column
from puma_fast._engine.facts import is_binary
from puma_fast._engine.sample import Facts, Sample
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.statistic import Statistic, mean_of


def item_means(definition: Definition, rows: Sample, options: Mapping[str, Any]) -> Sample | None:
    """A sample with a row per item, if the rows repeat items and every system's score is a mean.

    It is the same object for each system, as the sample of a pair must be.
    """
    if rows.repeats is None or rows.whole is None or definition.family.counts_samples:
        return None
    made = rows.repeats.made
    if definition.name not in made:
        values = []
        for system, cells in enumerate(rows.whole.cells):
            statistic = definition.statistic(Facts(rows, system), options)
            if not (statistic.is_mean and statistic.items):
                return None
            values.append(cells.derive(statistic.items))
        sample = made[definition.name] = rows.repeats.sample_of_means(values, rows.readings)
        # A copy makes no cycle, which would keep the rows in memory.
        sample.overall, sample.of_rows = rows.overall, replace(rows, repeats=None)
    return made[definition.name]


def _trials(facts: Facts, totals: Floats) -> Floats | None:
    return totals[..., -1] if facts.find(is_binary(column)) else None


def on_item_means(statistic: Statistic) -> Statistic:
    names = ("labels", "settings", "bounds", "offset", "allowance_of")
    kept = {name: getattr(statistic, name) for name in names}
    return mean_of(column, **kept)._replace(trials=statistic.trials and _trials)
