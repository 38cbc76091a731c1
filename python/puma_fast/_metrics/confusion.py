"""Label pairs reduced to three totals per class, so that no K x K table is ever needed."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from puma_fast._base import Floats, Ints, cached_property
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Reading, Reduction
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Bins
from puma_fast._inputs.arrays import check_lengths
from puma_fast._inputs.labels import (
    Labels,
    as_labels,
    check_same_kind,
    labels_with_gaps,
    near_duplicates,
)
from puma_fast._inputs.multilabel import is_nested, label_set_pairs, refuse_multilabel
from puma_fast._messages import InputError, Note, argument, counted, role, row_at, show, show_some
from puma_fast._metrics.classes import declared_classes, small_class_note, stray_note
from puma_fast._metrics.definition import Argument, Family, Rows
from puma_fast._metrics.f_scores import Counts
from puma_fast._metrics.label_counts import (
    LABEL_PAIR_COUNTS,
    LabelCounts,
    distinct_labels,
    looked_up,
    true_places,
)
from puma_fast._metrics.set_confusion import SetConfusion
from puma_fast._metrics.set_counts import SetCounts
from puma_fast._metrics.unseen import Unseen, most_rows_unseen, unseen_among

# With more clusters times classes than this, an unseen cluster is taken for one row.
_MOST_CLUSTER_COUNTS = 1 << 18
_SINGLE_LABEL = frozenset(["balanced_accuracy", "cohen_kappa", "mcc", "specificity"])
# How JSON and Python write a list.
_WRITTEN_LIST = re.compile(r"""\[(?:["'\d].*)?\]""")


def _read(metrics: list[str], y_true: Any, y_pred: Any) -> Rows:
    if is_nested(y_true) and (sets := label_set_pairs(y_true, y_pred)):
        refuse_multilabel([name for name in metrics if name in _SINGLE_LABEL], sets[0])
        columns = tuple(sets[0].names) if sets[0].table else None
        form = {"multilabel": "sets" if columns is None else f"table({len(columns)})"}
        return Rows(sets, sets[1].gaps(), names=(columns, None), settings=form)
    truth, predicted = as_labels(y_true, "y_true"), labels_with_gaps(y_pred, "y_pred")
    check_lengths({"y_true": truth, "y_pred": predicted})
    if predicted.names != []:
        check_same_kind(truth.label(0), "y_true", predicted.label(0), "y_pred")
    if truth.names is not None:
        return Rows((truth, predicted), predicted.gaps(), counts={"not_whole": 1})
    return Rows((truth, predicted), predicted.gaps(), objection=_scores_as_labels(predicted))


def _scores_as_labels(predicted: Labels) -> str | None:
    for code, label in enumerate(predicted.names or ()):
        if isinstance(label, float) and not label.is_integer():
            return (
                f"{argument('y_pred')} is {label} at {row_at((predicted.codes == code).argmax())}, "
                f"but {argument('y_true')} holds whole labels. Turn scores into labels, or use a "
                "metric such as roc_auc."
            )
    return None


def _describe(reading: Reading) -> list[Note]:
    if reading.objection and not reading.counts["not_whole"]:
        raise InputError(reading.objection)
    return []


LABEL_PAIRS = Family(
    (Argument("y_true", "label"), Argument("y_pred", "label")), _read, describe=_describe
)


def _bins(true: Ints, predicted: Ints, classes: int) -> Bins:
    """Three runs of totals: hits, true and predicted. One more at the end takes the misses."""
    step = classes + 1
    bins = np.empty((3, len(true)), np.int64)
    # np.where is three times slower when hits and misses are mixed at random.
    np.multiply(true != predicted, 3 * step, out=bins[0])
    np.maximum(bins[0], true, out=bins[0])
    np.add(true, step, out=bins[1])
    np.add(predicted, 2 * step, out=bins[2])
    return Bins(bins, 3 * step + 1)


def places_of(cells: Cells, classes: tuple[Any, ...]) -> tuple[Ints, Ints]:
    true, predicted = (looked_up(distinct_labels(cells, side), classes) for side in (0, 1))
    return true, predicted


def _reducer(cells: Cells, classes: tuple[Any, ...]) -> Bins:
    return _bins(*places_of(cells, classes), len(classes))


def _hits(cells: Cells, classes: tuple[Any, ...]) -> Floats:
    return np.asarray(np.equal(*places_of(cells, classes)), np.float64)


def confusion_of(facts: Facts, labels: Any = None) -> Confusion | SetConfusion:
    found: Any = facts.find(LABEL_PAIR_COUNTS)
    if isinstance(found, SetCounts):
        return SetConfusion(facts, labels)
    return Confusion(facts, labels, pairs=found)


class Confusion:
    """The data's label pairs, placed among `classes`. One last class takes every other label."""

    def __init__(
        self, facts: Facts, labels: Any = None, extra: Any = None, pairs: LabelCounts | None = None
    ) -> None:
        """The classes are `labels`, then y_true's other labels, then `extra` if it is new."""
        self.pairs = pairs or facts.find(LABEL_PAIR_COUNTS)
        true_labels = classes = facts.overall.find(LABEL_PAIR_COUNTS).true_labels
        if labels is not None:
            classes = declared_classes(labels, true_labels[0])
        self.declared = len(classes)
        """How many leading classes are averaged over."""
        others = true_labels if extra is None else [*true_labels, extra]
        self.classes = list(dict.fromkeys([*classes, *others]))
        self.reduction = Reduction(Bins, bind(_reducer, tuple(self.classes)))
        self.hits = bind(_hits, tuple(self.classes))
        self.notes = self._notes()

    @cached_property
    def true(self) -> Ints:
        """Each pair's true class."""
        return looked_up(self.pairs.columns[0], self.classes)

    @property
    def true_weights(self) -> Floats:
        return np.asarray(np.bincount(self.true, self.pairs.weights, len(self.classes)))

    def _notes(self) -> list[Note]:
        (answers, places), classes = self.pairs.columns[1], set(self.classes)
        is_stray = [answer is not None and answer not in classes for answer in answers]
        strays = [answer for answer, stray in zip(answers, is_stray, strict=True) if stray]
        notes = []
        if strays:
            rows = int(self.pairs.rows[np.array(is_stray)[places]].sum())
            text = (
                f"{counted(rows, 'prediction')} outside the classes counted as wrong: "
                f"{show_some(strays)}."
            )
            notes.append(stray_note(text, rows, self.classes, answers))
        if not isinstance(first := self.classes[0], str):
            return notes
        if alike := near_duplicates(self.classes + strays):
            notes.append(Note("similar_labels", alike, UserWarning))
        if first.startswith("[") and all(map(_WRITTEN_LIST.fullmatch, self.classes)):
            text = (
                f"The labels of {role('y_true')}, such as {show(first)}, are text, so each counts "
                "as one class. If they are sets of labels, store them as lists."
            )
            notes.append(Note("lists_as_text", text, UserWarning))
        return notes

    def counts(self, totals: Floats, classes: slice = slice(None)) -> Counts:
        step = len(self.classes) + 1
        start, stop, _ = classes.indices(step)
        return Counts(*(totals[..., k + start : k + stop] for k in (0, step, 2 * step)))

    def unseen(self, formula: Formula, classes: slice, facts: Facts, totals: Floats) -> Unseen:
        """One more row, with any true class and any answer."""
        weights, per_class = self.unit_weights(facts), formula(totals).ndim > 1
        rows = self._per_class_rows(weights) if per_class else self._rows(weights, totals, classes)
        support = np.bincount(self.true, self.pairs.rows, len(self.classes)).astype(np.int64)
        note = small_class_note(self.classes[classes], support[classes])
        return unseen_among(rows, formula, totals, note)

    def unit_weights(self, facts: Facts) -> Floats:
        """For each true class, the weight of one more unit: that of the typical one by weight."""
        pairs, step = self.pairs, len(self.classes) + 1
        sums, squares = (np.bincount(self.true, w, step) for w in (pairs.weights, pairs.squares))
        weights = np.where(sums > 0, squares / sums, squares.sum() / sums.sum())
        if facts.units == facts.rows or facts.units * step > _MOST_CLUSTER_COUNTS:
            return weights
        table = facts.rows_by_cluster(bind(true_places, tuple(self.classes)), step)
        rows, squares = table.sum(axis=0), (table * table).sum(axis=0)
        weights *= np.clip(squares / np.maximum(rows, 1), 1, most_rows_unseen(facts))
        return weights

    def _rows(self, weights: Floats, totals: Floats, classes: slice) -> Floats:
        """(true classes, answers, totals), for the classes in which one row can do the most."""
        step, counts = len(self.classes) + 1, self.counts(totals[0])
        scored = np.arange(step - 1)[classes]
        few = max(1, min(8, 2000 // step))

        def extremes(sizes: Floats, least: int) -> Ints:
            ordered = scored[sizes[scored].argsort(kind="stable")]
            return np.concatenate([ordered[:least], ordered[-1:]])

        truths = np.unique([*extremes(counts.true / weights, few), step - 1])
        answers = np.unique([*truths, *extremes(counts.predicted, few // 2)])
        true, predicted = (side.ravel() for side in np.meshgrid(truths, answers, indexing="ij"))
        bins = _bins(true, predicted, step - 1).bins
        rows = np.zeros((len(true), 3 * step + 1))
        rows[np.arange(len(true)), bins] = weights[true]
        return rows.reshape(len(truths), len(answers), -1)

    def _per_class_rows(self, weights: Floats) -> Floats:
        """A class's score depends on its own counts alone, so one row serves all classes at once.

        It is of the class and missed or hit, or else of another, and a false alarm or not.
        """
        outcomes = np.array([[(0, 1, 0), (1, 1, 1)], [(0, 0, 1), (0, 0, 0)]])
        each = np.stack([weights, np.full_like(weights, weights[-1])])
        rows = outcomes[..., None] * each[:, None, None]
        return np.pad(rows.reshape(2, 2, -1), [(0, 0), (0, 0), (0, 1)])
