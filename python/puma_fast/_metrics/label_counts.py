"""The fact that label metrics rest on: which labels occur together, and how often."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Array, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact
from puma_fast._inputs.labels import Labels, joined_labels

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
    return np.array([place_of.get(label, len(classes)) for label in labels], np.int64)[places]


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

    def grouped(self) -> LabelCounts:
        """With each combination once, in the order of the labels."""
        columns = [_sorted(column) for column in self.columns]
        shape = tuple(len(labels) for labels, _ in columns)
        keys = columns[0][1]
        for labels, places in columns[1:]:
            keys = keys * len(labels) + places
        if math.prod(shape) <= 4 * len(keys):
            occurs = np.bincount(keys) > 0
            present = np.flatnonzero(occurs)
            groups = keys if occurs.all() else (occurs.cumsum() - 1)[keys]
        else:
            present, groups = np.unique(keys, return_inverse=True)
        rows = np.bincount(groups, self.rows)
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


def _counted(cells: Cells, width: int) -> LabelCounts:
    design, columns = cells.design, [distinct_labels(cells, place) for place in range(width)]
    if design.sample_weight is not None:
        weights, squares = design.cell_weights(), design.cell_weights(2)
        return LabelCounts(columns, design.row_counts(), weights, squares).grouped()
    rows = design.row_counts()
    counts = LabelCounts(columns, rows, rows, rows)
    repeats = len(cells) > math.prod(len(labels) for labels, _ in columns)
    return counts.grouped() if repeats else counts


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


TRUE_LABELS = Fact(bind(_counted, 1), _merged)
LABEL_PAIR_COUNTS = Fact(bind(_counted, 2), _merged)
