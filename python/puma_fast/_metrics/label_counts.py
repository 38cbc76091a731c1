"""The fact that label metrics rest on: which labels occur together, and how often."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact
from puma_fast._inputs.label_sets import LabelSets
from puma_fast._inputs.labels import Labels, joined_labels
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count
from puma_fast._metrics.set_counts import SetCounts

Distinct = tuple[list[Any], Ints]
"""The labels that occur (None for absent), and each entry's place among them."""


def _distinct(cells: Cells, place: int) -> Distinct:
    labels: Labels = cells.columns[place]
    return labels.distinct()


def distinct_labels(cells: Cells, place: int) -> Distinct:
    return cells.derive(bind(_distinct, place))


def looked_up(distinct: Distinct, classes: Sequence[Any]) -> Ints:
    """Each entry's place among the classes. Any other label gets the place after the last."""
    labels, places = distinct
    place_of = {label: k for k, label in enumerate(classes)}
    found = [place_of.get(label, len(classes)) for label in labels]
    # A copy of a million places costs as much as counting them.
    in_place = found == list(range(len(found))) and places.dtype == np.int64
    return places if in_place else np.array(found, np.int64)[places]


def true_places(cells: Cells, classes: tuple[Any, ...]) -> Ints:
    """The place of each cell's true label among the classes."""
    return looked_up(distinct_labels(cells, 0), classes)


@dataclass(frozen=True)
class LabelCounts:
    """An entry for each combination of labels. A small table may list one more than once."""

    columns: list[Distinct]
    rows: Ints
    weights: Array
    """The sum of the sample weights."""
    squares: Array
    """The sum of their squares."""

    @property
    def true_labels(self) -> list[Any]:
        return sorted(self.columns[0][0])

    def grouped(self, single: bool = False) -> LabelCounts:
        """With each combination once, in the order of the labels. `single` entries are one row."""
        columns = [_sorted(column) for column in self.columns]
        shape = tuple(len(labels) for labels, _ in columns)
        keys = columns[0][1]
        for labels, places in columns[1:]:
            keys = keys * len(labels)
            keys += places
        if math.prod(shape) <= 4 * len(keys):
            entries = np.bincount(keys)
            occurs = entries > 0
            present, entries = np.flatnonzero(occurs), entries[occurs]
            groups = keys if occurs.all() else (occurs.cumsum() - 1)[keys]
        else:
            present, groups, entries = np.unique(keys, return_inverse=True, return_counts=True)
        rows = entries.astype(np.float64) if single else np.bincount(groups, self.rows)
        weights, squares = (
            rows if sums is self.rows else np.bincount(groups, sums)
            for sums in (self.weights, self.squares)
        )
        each = zip(columns, np.unravel_index(present, shape), strict=True)
        return LabelCounts(
            [(labels, places) for (labels, _), places in each],
            rows.astype(np.int64),
            weights,
            squares,
        )


def _sorted(distinct: Distinct) -> Distinct:
    labels = distinct[0]
    ordered = sorted(labels, key=lambda label: (label is not None, label))
    return distinct if ordered == labels else (ordered, looked_up(distinct, ordered))


def _code_counts(cells: Cells) -> tuple[Labels, Ints]:
    """The distinct true labels, with their codes as they are, and the cells that hold each."""
    labels: Labels = cells.columns[0]
    threads = thread_count() if len(cells) > 1 << 16 else 1
    found = kernels.distinct_rows([labels.codes], len(cells), threads)
    assert found is not None
    return Labels(found[0::2].copy(), labels.names, labels.kind), found[1::2].copy()


def is_class(cells: Cells, label: Any) -> Bools:
    """The cells whose true label is this one."""
    distinct = cells.derive(_code_counts)[0]
    for code in distinct.codes.tolist():
        if distinct.label(code) == label:
            return np.asarray(cells.columns[0].codes == code)
    return np.zeros(len(cells), bool)


def _true_counts(cells: Cells) -> LabelCounts:
    if not cells.design.all_ones:
        return _counted(cells, 1)
    labels, rows = cells.derive(_code_counts)
    return LabelCounts([labels.distinct()], rows, rows, rows).grouped()


def _counted(cells: Cells, width: int) -> LabelCounts:
    design, columns = cells.design, [distinct_labels(cells, place) for place in range(width)]
    single = design.counts is None
    rows = design.row_counts()
    if design.sample_weight is not None:
        weights = design.sample_weight if single else design.cell_weights()
        return LabelCounts(columns, rows, weights, design.cell_weights(2)).grouped(single)
    counts = LabelCounts(columns, rows, rows, rows)
    repeats = len(cells) > math.prod(len(labels) for labels, _ in columns)
    return counts.grouped(single) if repeats else counts


def _merged(parts: list[LabelCounts]) -> LabelCounts:
    columns = []
    for name, pieces in zip(
        ("y_true", "y_pred"), zip(*(part.columns for part in parts), strict=True), strict=False
    ):
        encoded = [Labels(places, labels) for labels, places in pieces]
        columns.append(joined_labels(encoded, name).distinct())
    return LabelCounts(
        columns,
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.squares for part in parts]),
    ).grouped()


def _pair_counts(cells: Cells) -> Any:
    return SetCounts.of(cells) if isinstance(cells.columns[0], LabelSets) else _counted(cells, 2)


def _merged_pairs(parts: list[Any]) -> Any:
    return SetCounts.merged(parts) if isinstance(parts[0], SetCounts) else _merged(parts)


TRUE_LABELS = Fact(_true_counts, _merged)
LABEL_PAIR_COUNTS: Fact[LabelCounts] = Fact(_pair_counts, _merged_pairs)
"""Of multilabel data it is a `SetCounts`, which has `true_labels` too."""
