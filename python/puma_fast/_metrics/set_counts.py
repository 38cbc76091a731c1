"""What multilabel metrics rest on: each label's rows, and each row's hits and errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._engine.cells import Cells
from puma_fast._engine.sums import Sparse
from puma_fast._inputs.label_sets import LabelSets, shared_names, sparse_rows, starts_of
from puma_fast._inputs.labels import Labels, check_one_kind
from puma_fast._metrics.f_scores import Counts

MISS, FALSE_ALARM, HIT = range(3)
"""What can become of a label in a row that has it, is given it, or both."""


def counts_of(outcomes: Floats | Sequence[Floats]) -> Counts:
    """From the three kinds of outcome, on the first axis."""
    hits = outcomes[HIT]
    return Counts(hits, hits + outcomes[MISS], hits + outcomes[FALSE_ALARM])


class Outcomes(NamedTuple):
    """An entry for each label that a cell has or is given. Cell i's begin at `starts[i]`."""

    names: list[Any]
    starts: Array
    labels: Array
    """Places among the names."""
    kinds: Array
    absent: Bools | None


def _as_sets(column: Labels | LabelSets) -> LabelSets:
    if isinstance(column, LabelSets):
        return column
    labels, places = column.distinct()
    names = sorted(label for label in labels if label is not None)
    place_of = {name: place for place, name in enumerate(names)}
    places = np.array([place_of.get(label, -1) for label in labels])[places]
    given = places >= 0
    return LabelSets(sparse_rows(starts_of(given), places[given], len(names)), names, False, ~given)


def outcomes_of(cells: Cells) -> Outcomes:
    """Single labels count as sets of one."""
    sides = [_as_sets(column) for column in cells.columns]
    names = shared_names(sides, "y_pred")
    truth, predicted = (side.among(names).members for side in sides)
    true, given = (
        sparse_rows(side.indptr, side.indices, len(names), np.full(side.nnz, mark, np.int8))
        for side, mark in ((truth, 1 + MISS), (predicted, 1 + FALSE_ALARM))
    )
    both = true + given
    return Outcomes(names, both.indptr, both.indices, both.data - 1, sides[1].gaps())


def by_label(cells: Cells, classes: Sequence[Any] | None = None) -> Sparse:
    """Three runs of totals, one for each kind of outcome, with a total for each of the classes."""
    names, starts, labels, kinds, _ = cells.derive(outcomes_of)
    width = len(names if classes is None else classes)
    if classes is not None and list(classes) != names:
        place_of = {label: place for place, label in enumerate(classes)}
        labels = np.array([place_of.get(name, -1) for name in names], np.int32)[labels]
        kept = labels >= 0
        starts, labels, kinds = starts_of(kept)[starts], labels[kept], kinds[kept]
    columns = np.multiply(kinds, width, dtype=np.int32)
    columns += labels
    return Sparse(sparse_rows(starts, columns, 3 * width, np.ones(len(columns))))


def by_row(cells: Cells, classes: Sequence[Any] | None = None) -> Floats:
    """(3, cells): how many labels have each kind of outcome, of the classes or else of all."""
    names, starts, labels, kinds, _ = cells.derive(outcomes_of)
    counts = np.ones(len(kinds))
    if classes is not None:
        chosen = set(classes)
        counts = np.array([name in chosen for name in names], np.float64)[labels]
    return np.asarray(sparse_rows(starts, kinds, 3, counts).toarray(order="F").T)


@dataclass(frozen=True)
class SetCounts:
    """For multilabel data, what `LabelCounts` is for single labels."""

    names: list[Any]
    sums: Floats
    """(4, names): the true rows, their weights and squared weights, and the predicted rows."""
    table: bool
    labelled: int
    """The rows with some true label."""

    @classmethod
    def of(cls, cells: Cells) -> SetCounts:
        design, names = cells.design, shared_names(cells.columns, "y_pred")
        truth, predicted = (side.among(names).members for side in cells.columns)
        rows = design.row_counts()
        sums = [truth.T @ rows] * 3
        if design.sample_weight is not None:
            sums[1:] = (truth.T @ design.cell_weights(power) for power in (1, 2))
        labelled = int(rows.sum(where=np.diff(truth.indptr) > 0))
        every = np.array([*sums, predicted.T @ rows], np.float64)
        return cls(names, every, cells.columns[0].table, labelled)

    @classmethod
    def merged(cls, parts: Sequence[SetCounts]) -> SetCounts:
        names = list(dict.fromkeys(name for part in parts for name in part.names))
        check_one_kind(names, "y_true")
        names = names if parts[0].table else sorted(names)
        sums = np.sum([part.of_labels(names) for part in parts], axis=0)
        return cls(names, sums, parts[0].table, sum(part.labelled for part in parts))

    def of_labels(self, labels: Sequence[Any]) -> Floats:
        """`sums` for these labels, which the data may lack."""
        place_of = {name: place for place, name in enumerate(self.names)}
        padded = np.hstack([self.sums, np.zeros((4, 1))])
        return padded[:, [place_of.get(label, -1) for label in labels]]

    @property
    def true_labels(self) -> list[Any]:
        """Every column of a table, or the labels that some row has."""
        pairs = zip(self.names, self.sums[0].tolist(), strict=True)
        return [name for name, rows in pairs if rows or self.table]
