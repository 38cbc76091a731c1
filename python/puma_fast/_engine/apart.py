"""A stand-in for scores that each rest on one label's totals: every label is a stratum.

A label's totals have exactly the law that resampling the rows gives them, in all systems jointly,
at the cost of a few binomial draws. Only the dependence between labels is lost.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from puma_fast._base import Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Fact, Reduction
from puma_fast._engine.sample import Facts, Part, Sample
from puma_fast._engine.shortcut import Reductions
from puma_fast._engine.sums import Bins, Sparse
from puma_fast._inputs.label_sets import sparse_rows
from puma_fast._inputs.labels import Labels

# Up to so many labels, the usual shortcut is about as fast, and keeps their dependence.
_FEW_LABELS = 16
# Each system takes two bits of a key.
_MOST_SYSTEMS = 18


class Apart(Sparse):
    """The kind of a reduction whose labels are scored apart.

    Its totals are three runs, with one for each label. A row adds 1 to at most one of a label's.
    """


def _counted(keys: Ints, counts: Any) -> tuple[Ints, Ints]:
    distinct, places = Labels(keys).distinct_codes() if len(keys) else (keys, keys)
    return distinct, np.bincount(places, counts).astype(np.int64)


def _outcomes(part: Any, reductions: Reductions, labels: int) -> tuple[Ints, Ints]:
    """A key for each label and what became of it in every system, and the rows with each."""
    joint = None
    for place, (system, reduction) in enumerate(reductions):
        table = reduction.on(part.cells[system]).table  # type: ignore[attr-defined]
        runs, columns = np.divmod(table.indices, labels)
        own = sparse_rows(table.indptr, columns, labels, runs.astype(np.int64) + 1 << 2 * place)
        joint = own if joint is None else joint + own
    assert joint is not None
    counts = part.design.counts
    rows = None if counts is None else counts.repeat(np.diff(joint.indptr))
    return _counted(joint.data * labels + joint.indices, rows)


def _merged(parts: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    keys, counts = (np.concatenate(own) for own in zip(*parts, strict=True))
    return _counted(keys, counts)


def _reducer(cells: Cells, labels: int) -> Bins:
    label, run = cells.columns
    return Bins((np.maximum(run, 0) * labels + label)[None], 3 * labels, 1.0 * (run >= 0)[None])


def stand_in(
    sample: Sample, reductions: Sequence[tuple[int, Reduction]]
) -> tuple[Sample, Reduction] | None:
    """A sample with a system for each reduction, and what gives their totals there."""
    system, reduction = reductions[0]
    labels = Facts(sample, system).totals(reduction).shape[1] // 3
    if not sample.plain or labels <= _FEW_LABELS or len(reductions) > _MOST_SYSTEMS:
        return None
    keys, counts = sample.find(None, Fact(bind(_outcomes, tuple(reductions), labels), _merged))
    # The other rows neither have the label nor are given it.
    others = sample.rows - np.bincount(keys % labels, counts, labels).astype(np.int64)
    keys, counts = np.append(keys, np.flatnonzero(others)), np.append(counts, others[others > 0])
    outcomes, label = np.divmod(keys, labels)
    design = Design(len(keys), int(counts.sum()), counts, strata=label)
    runs = ((outcomes >> 2 * place & 3) - 1 for place in range(len(reductions)))
    part = Part([Cells((label, run), design) for run in runs])
    return Sample.of(part, ()), Reduction(Bins, bind(_reducer, labels))
