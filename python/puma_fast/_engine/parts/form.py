"""How a reducer that is not additive is scored and resampled on a sample in parts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.cells import Cells, Column, joined, merge_rows
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Fact, Reduction
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Part, Sample
from puma_fast._inputs.labels import Labels

Weigh = Callable[[Part], Array]
"""From a part to the (resamples, cells) weights of some resamples of the whole sample."""


class Coarsening(NamedTuple):
    """Columns with fewer distinct rows, which give a resample the same totals."""

    columns: Callable[[Cells], list[Floats]]
    reduction: Reduction
    """On cells of those columns."""
    holds: Callable[[Cells], bool] = lambda cells: True
    """From all those cells, whether that is true of every resample."""


class Approximation(NamedTuple):
    """An additive reduction, from whose totals a resample's own nearly follow."""

    reduction: Reduction
    totals: Formula
    exact_totals: Callable[[Weigh], Floats] | None = None
    """To check it against, unless its error is bounded whatever the data."""
    most_error: float | None = None
    """What that check allows, as a share of the standard error, if not the usual."""
    leverage_limit: float = 0.0
    """For a summary of its totals, where that is over the usual."""
    finer: Callable[[], Approximation] | None = None
    """What to try if the check refuses this one."""


class InParts(ABC):
    """Instances are equal if they mean the same, as they are part of a `Reduction`."""

    @abstractmethod
    def first_facts(self) -> list[Fact[Any]]:
        """Those that `totals` begins with. Finding them early saves a pass."""

    @abstractmethod
    def totals(self, sample: Sample, system: int) -> Floats:
        """The exact totals of the data itself, as one row."""

    @abstractmethod
    def coarsening(self, sample: Sample, system: int, attempt: int) -> Coarsening:
        """Later attempts are less coarse, and some attempt holds."""

    @abstractmethod
    def approximation(self, sample: Sample, system: int) -> Approximation: ...


class _Rows(NamedTuple):
    columns: list[Column]
    counts: Ints


def gathered(sample: Sample, coarsenings: Sequence[tuple[int, Coarsening]]) -> Sample | None:
    """The coarse rows in one part, with a system for each coarsening; None if they are too many."""
    most = sample.most_values
    assert most is not None
    # A part with more than this is taken as a sign that the whole will not fit.
    most_in_part = most // min(len(sample.sizes), 16)
    makers = [(system, coarsening.columns) for system, coarsening in coarsenings]

    def work(part: Part) -> tuple[list[int], _Rows | None]:
        systems, design = [make(part.cells[system]) for system, make in makers], part.design
        columns: list[Column] = [column for own in systems for column in own]
        if design.sample_weight is not None:
            columns.append(design.sample_weight)
        if part.clusters is not None:
            columns.append(Labels(part.clusters))
        columns, counts = merge_rows(columns, design.counts, limit=max(most_in_part, 1))
        return list(map(len, systems)), None if counts is None else _Rows(columns, counts)

    def merge(parts: list[tuple[list[int], _Rows | None]]) -> tuple[list[int], _Rows | None]:
        widths, each = parts[0][0], [rows for _, rows in parts if rows is not None]
        if len(each) < len(parts) or sum(len(rows.counts) for rows in each) > most:
            return widths, None
        columns = [joined(pieces, "") for pieces in zip(*(r.columns for r in each), strict=True)]
        columns, counts = merge_rows(columns, np.concatenate([rows.counts for rows in each]))
        assert counts is not None
        return widths, _Rows(columns, counts)

    widths, rows = sample.reduce(work, merge)
    if rows is None:
        return None
    columns: list[Any] = rows.columns
    design = Design(len(rows.counts), sample.rows, rows.counts)
    if sample.clustered:
        design.cluster = np.unique(columns.pop().codes, return_inverse=True)[1]
    if sample.weighted:
        design.sample_weight = columns.pop()
    ends = np.cumsum(widths)
    cells = [Cells(columns[end - own : end], design) for own, end in zip(widths, ends, strict=True)]
    return Sample.of(Part(cells), ())
