"""Multilabel data under scikit-learn's conventions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._dropins.arguments import row_weights
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.design import Design
from puma_fast._inputs.label_sets import LabelSets, shared_names
from puma_fast._inputs.labels import near_duplicates
from puma_fast._messages import InputError, warn
from puma_fast._metrics.f_scores import Counts
from puma_fast._metrics.set_confusion import all_right, declared_labels
from puma_fast._metrics.set_counts import by_label, by_row, counts_of


class SetPairs:
    """Pairs of a true and a predicted set. A table's labels are the numbers of its columns."""

    def __init__(self, truth: LabelSets, predicted: LabelSets, sample_weight: Any) -> None:
        rows, self._table = len(truth), truth.table
        columns = [truth, predicted]
        if truth.table:
            columns = [replace(side, names=list(range(len(side.names)))) for side in columns]
        self.labels = shared_names(columns, "y_pred")
        if alike := near_duplicates(self.labels):
            warn(alike)
        self._cells = Cells(columns, Design(rows, rows, None, row_weights(sample_weight, truth)))
        self.weights = self._cells.design.cell_weights()

    def classes(self, labels: Any) -> list[Any]:
        if labels is not None:
            return declared_labels(labels, self.labels, self._table)
        if not self.labels:
            raise InputError("No row of y_true or y_pred has a label; pass labels= to list them.")
        return self.labels

    def counts(self, classes: list[Any]) -> Counts:
        reducer = self._cells.derive(bind(by_label, tuple(classes)))
        return counts_of(reducer.observed_totals(self._cells.design).reshape(3, -1))

    def counts_by_row(self, classes: list[Any]) -> Counts:
        return counts_of(by_row(self._cells, classes))

    def right(self) -> Floats:
        """The weight of the rows whose sets are equal, and that of all."""
        return np.array([(self.weights * all_right(self._cells)).sum(), self.weights.sum()])
