"""Label pairs reduced to three totals per class, so that no K x K table is ever needed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.cells import Cells
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sums import Bins
from puma_fast._inputs.arrays import check_lengths
from puma_fast._inputs.labels import as_labels, check_same_kind, labels_with_gaps, near_duplicates
from puma_fast._messages import InputError, counted, show, show_some, warn
from puma_fast._metrics.classes import SMALL_CLASS, declared_classes
from puma_fast._metrics.definition import FEW_EVENTS, Doubt, Family, Rows, Widening


def _read(metrics: list[str], y_true: Any, y_pred: Any) -> Rows:
    truth, predicted = as_labels(y_true, "y_true"), labels_with_gaps(y_pred, "y_pred")
    check_lengths({"y_true": truth, "y_pred": predicted})
    if predicted.names:
        for code, label in enumerate(predicted.names if truth.names is None else ()):
            if isinstance(label, float) and not label.is_integer():
                raise InputError(
                    f"y_pred is {label} at row {(predicted.codes == code).argmax()}, but y_true "
                    "holds whole labels. Turn scores into labels, or use a metric such as roc_auc."
                )
    if predicted.names != []:
        check_same_kind(truth.label(0), "y_true", predicted.label(0), "y_pred")
    return Rows((truth, predicted), predicted.gaps())


LABEL_PAIRS = Family(("y_true", "y_pred"), _read)


class Counts(NamedTuple):
    """The weight per class, as (resamples, classes)."""

    hits: Floats
    true: Floats
    predicted: Floats


class Confusion:
    """Cells of label pairs, placed among `classes`. One last class takes every other label."""

    def __init__(self, cells: Cells, labels: Any = None, extra: Any = None) -> None:
        """The classes are `labels`, then y_true's other labels, then `extra` if it is new."""
        self.cells = cells
        true_labels, true_places = cells.columns[0].distinct()
        self._answers, self._answer_places = cells.columns[1].distinct()
        classes = sorted(true_labels)
        if labels is not None:
            classes = declared_classes(labels, true_labels[0])
        self.declared = len(classes)
        """How many leading classes are averaged over."""
        others = true_labels if extra is None else [*true_labels, extra]
        self.classes = list(dict.fromkeys([*classes, *others]))
        place, size = {label: k for k, label in enumerate(self.classes)}, len(self.classes)
        bins = np.empty((3, len(cells)), np.int64)
        self.true: Ints = np.array([place[label] for label in true_labels])[true_places]
        self.predicted: Ints = np.array([place.get(a, size) for a in self._answers])[
            self._answer_places
        ]
        bins[0] = np.where(self.true == self.predicted, self.true, 3 * size + 3)
        bins[1], bins[2] = self.true + (size + 1), self.predicted + (2 * size + 2)
        self.reducer = Bins(bins, 3 * size + 4)
        self.notes = self._notes([a for a in self._answers if a not in place and a is not None])

    def _notes(self, strays: list[Any]) -> list[str]:
        notes = []
        if strays:
            known = np.array([answer is not None for answer in self._answers])[self._answer_places]
            rows = self.cells.row_counts()[known & (self.predicted == len(self.classes))].sum()
            notes.append(
                f"{counted(rows, 'prediction')} outside the classes counted as wrong: "
                f"{show_some(strays)}."
            )
            if (self.predicted == len(self.classes)).all():
                warn(f"No prediction is among the classes {show_some(self.classes)}. {notes[0]}")
        if isinstance(self.classes[0], str) and (alike := near_duplicates(self.classes + strays)):
            warn(alike)
            notes.append(alike)
        return notes

    def counts(self, totals: Floats, classes: slice = slice(None)) -> Counts:
        step = len(self.classes) + 1
        start, stop, _ = classes.indices(step)
        return Counts(*(totals[..., k + start : k + stop] for k in (0, step, 2 * step)))

    def formula(self, of_counts: Callable[[Counts], Floats], classes: slice) -> Formula:
        return lambda totals: of_counts(self.counts(totals, classes))

    def hits(self) -> Floats:
        return np.asarray(self.true == self.predicted, np.float64)

    def widen(self, formula: Formula, classes: slice, doubt: Doubt) -> Widening | None:
        """Dirichlet weights plus half a hit, half a miss and half a false alarm per small class.

        No resample can hold an outcome that was never seen, so a small class needs a prior.
        """
        own, tails, rng, most_draws = doubt
        rows, step = self.cells.row_counts(), len(self.classes) + 1
        support: Array = np.bincount(self.true, rows, step)
        importance = self.cells.sample_weight
        if importance is not None:
            # Kish's effective number of rows.
            sums, squares = (np.bincount(self.true, rows * importance**p, step) for p in (1, 2))
            support = np.nan_to_num(sums**2 / squares).round()
        scored, errors = np.arange(step - 1)[classes], rows[self.true != self.predicted].sum()
        small = scored[support[scored] < SMALL_CLASS]
        only_few_errors = not len(small)
        if only_few_errors:
            if errors >= FEW_EVENTS:
                return None
            # For a mean, priors on many classes would add up to a bias.
            small = scored if formula(own).ndim > 1 else scored[support[scored].argsort()[:2]]
        one_row = self.cells.weights().sum() / rows.sum()
        draws = max(min(2**24 // (len(rows) + 3 * step), most_draws, 4000), 200)
        batches = []
        for _ in range(4):
            weights: Array = rng.standard_gamma(rows, (draws // 4, len(rows)))
            totals = self.reducer.totals(weights if importance is None else weights * importance)
            hit, miss, alarm = one_row * rng.standard_gamma(0.5, (3, draws // 4, len(small)))
            totals[:, small] += hit
            totals[:, step + small] += hit + miss
            totals[:, 2 * step + small] += hit + alarm
            # The stray class is the other side of these errors, which keeps the totals equal.
            totals[:, 2 * step - 1] += alarm.sum(axis=1)
            totals[:, 3 * step - 1] += miss.sum(axis=1)
            batches.append(formula(totals).reshape(len(totals), -1))
        bounds = np.quantile(np.concatenate(batches), tails, axis=0)
        if only_few_errors:
            note = (
                f"The data holds {counted(errors, 'wrong answer')}; the interval allows for more."
            )
            return Widening("Dirichlet", bounds, note)
        if bounds.shape[1] > 1:
            bounds[:, support[classes] >= SMALL_CLASS] = np.nan
        smallest = small[support[small].argmin()]
        note = (
            f"Class {show(self.classes[smallest])} has only "
            f"{counted(int(support[smallest]), 'true row')}, and one answer in it moves the score "
            f"by {self._swing(formula, own, smallest):.2g}; the interval allows for that."
        )
        if len(small) > 1:
            note += f" {len(small):,} classes have under {SMALL_CLASS} rows."
        return Widening("Dirichlet", bounds, note)

    def _swing(self, formula: Formula, own: Floats, k: int) -> float:
        """How far the score moves if one of class k's answers changes between right and wrong."""
        step, changed = len(self.classes) + 1, own.copy()
        rows = self.cells.row_counts()
        if not own[0, step + k]:
            changed[0, step + k] += self.cells.weights().sum() / rows.sum()
        else:
            one_row = own[0, step + k] / rows[self.true == k].sum()
            change = -min(one_row, own[0, k]) if own[0, k] else one_row
            changed[0, [k, 2 * step + k, 3 * step - 1]] += [change, change, -change]
        return float(np.nan_to_num(np.abs(formula(changed) - formula(own))).max())
