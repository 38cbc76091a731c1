"""A large sample's stand-in: a few cells whose resampled totals have nearly the same law."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Fact, Reduction
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import Formula, unchanged
from puma_fast._engine.sample import Part, Sample
from puma_fast._engine.sampler import HEAVY
from puma_fast._engine.summary import Summary, merged, summarise
from puma_fast._engine.terms import Terms

# Resampling is exact under so many units, and where it costs no more than drawing so many.
FEWEST_UNITS = 10_000
# An approximation must be this many times cheaper to be worth having.
_LEAST_GAIN = 3
# Factoring the covariance of so many totals takes 0.2 s.
_MOST_TOTALS = 600

Reductions = tuple[tuple[int, Reduction], ...]
"""Each with the system that it is for."""


class StandIn(NamedTuple):
    sample: Sample
    """It has a system for each reduction, whose columns are to be summed."""
    to_totals: list[Formula]
    """For each reduction: from the `Sums` of those columns to its own totals."""


class Summarised(NamedTuple):
    summary: Summary | None
    widths: list[int]
    """How many of its columns belong to each reduction."""
    cost: int
    """That of one exact resample, in rows drawn."""


def cost(design: Design) -> int:
    if design.counts is None or design.cluster is not None:
        return design.units()
    return int(np.minimum(design.counts, HEAVY).sum())


def may_pay(sample: Sample, totals: int, limit: float) -> bool:
    """Whether a summary of so many totals is worth making."""
    # Leverages add up to the rank, so with fewer units than this nearly all are heavy.
    if sample.units < max(FEWEST_UNITS, totals / limit / 4) or totals > _MOST_TOTALS:
        return False
    return sample.whole is None or cost(sample.whole.design) >= max(
        FEWEST_UNITS, _LEAST_GAIN * 2 * totals * HEAVY
    )


def summarised(design: Design, reducers: Sequence[Reducer], limit: float) -> Summarised:
    """Of some additive reducers' totals, side by side."""
    tables = [reducer.terms(design) for reducer in reducers if reducer.width <= _MOST_TOTALS]
    present = [table for table in tables if table is not None]
    if len(present) < len(reducers):
        return Summarised(None, [], 0)
    counts = design.counts if design.cluster is None else None
    summary = summarise(Terms.side_by_side(present), counts, limit, design.strata)
    return Summarised(summary, [table.width for table in present], cost(design))


def _of_part(part: Any, reductions: Reductions, limit: float) -> Summarised:
    reducers = [reduction.on(part.cells[system]) for system, reduction in reductions]
    return summarised(part.design, reducers, limit)


def _merged(parts: list[Summarised]) -> Summarised:
    summary = merged([part.summary for part in parts])
    return Summarised(summary, parts[0].widths, sum(part.cost for part in parts))


def summary_of(reductions: Reductions, limit: float) -> Fact[Summarised]:
    """A fact of all systems together, for additive reductions."""
    return Fact(bind(_of_part, reductions, limit), _merged)


def stand_in(found: Summarised, totals: Sequence[int], rows: int) -> StandIn | None:
    """None if it would not pay. `totals` is the width of each reducer."""
    if found.summary is None:
        return None
    columns, design = found.summary.as_cells()
    if _LEAST_GAIN * cost(design) > found.cost:
        return None
    systems = np.split(columns, np.cumsum(found.widths[:-1]))
    sample = Sample.of(Part([Cells(list(own), design) for own in systems]), ())

    def totals_of(columns: int, width: int) -> Formula:
        """`Sums` ends with the number of draws. The reducer may end with the number of rows."""
        if columns == width:
            return lambda sums: sums[..., :-1]
        if design.rows == rows:
            return unchanged
        # With strata, the stand-in has more rows than the data.
        return lambda sums: np.concatenate([sums[..., :-1], np.full_like(sums[..., -1:], rows)], -1)

    return StandIn(sample, list(map(totals_of, found.widths, totals)))
