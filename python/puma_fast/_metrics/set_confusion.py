"""Sets of labels reduced to three totals per label."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Reduction
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Sparse
from puma_fast._inputs.labels import near_duplicates
from puma_fast._messages import InputError, Note, argument, counted, keyword, show, show_some
from puma_fast._metrics.classes import declared_classes, small_class_note, stray_note
from puma_fast._metrics.f_scores import Counts
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS
from puma_fast._metrics.set_counts import (
    FALSE_ALARM,
    HIT,
    MISS,
    SetCounts,
    by_label,
    by_row,
    counts_of,
)
from puma_fast._metrics.unseen import Unseen, most_rows_unseen, unseen_among


def all_right(cells: Cells) -> Floats:
    """1 where the predicted set is the true one."""
    outcomes, absent = cells.derive(bind(by_row, None)), cells.columns[1].gaps()
    right = outcomes[MISS] + outcomes[FALSE_ALARM] == 0
    return np.asarray(right if absent is None else right & ~absent, np.float64)


def _counts(facts: Facts) -> SetCounts:
    return cast(SetCounts, facts.find(LABEL_PAIR_COUNTS))


class SetConfusion:
    """For multilabel data, what `Confusion` is for single labels. All its classes are scored."""

    def __init__(self, facts: Facts, labels: Any = None, name: str = "labels") -> None:
        """`name` is the option that `labels` came from."""
        self.found, found = _counts(facts), _counts(facts.overall)
        known = found.true_labels
        self.classes = (
            known if labels is None else declared_labels(labels, found.names, found.table, name)
        )
        if not self.classes:
            raise InputError(
                f"{argument('y_true')} has no label in any row; pass {keyword('labels')} to say "
                "which there are."
            )
        self.declared, classes = len(self.classes), tuple(self.classes)
        self.reduction = Reduction(Sparse, bind(by_label, classes))
        self.hits = all_right
        chosen = None if set(classes).issuperset(known) else classes
        self.by_row = bind(by_row, chosen)
        """Each cell's outcomes. Stray labels count, unless only some true ones were chosen."""
        self.notes = self._notes() if chosen is None else []

    @classmethod
    def of_one_label(cls, facts: Facts, labels: Any, pos_label: Any) -> SetConfusion:
        found = _counts(facts.overall)
        known = found.true_labels + (
            [] if labels is None else declared_labels(labels, found.names, found.table)
        )
        if pos_label is None:
            raise InputError(
                f"{argument('y_true')} is multilabel. Pass {keyword('pos_label')} to score one "
                "label, or use a metric such as f1_micro, f1_macro or f1_samples."
            )
        confusion = cls(facts, [pos_label], "pos_label")
        if known and confusion.classes[0] not in known:
            raise InputError(
                f"{argument('pos_label')} is {show(pos_label)}; it must be one of "
                f"{show_some(known)}."
            )
        return confusion

    def _notes(self) -> list[Note]:
        classes, found, notes = set(self.classes), self.found, []
        answers = {n: int(rows) for n, rows in zip(found.names, found.sums[3], strict=True) if rows}
        if strays := [answer for answer in answers if answer not in classes]:
            count = sum(answers[stray] for stray in strays)
            text = (
                f"{counted(count, 'predicted label')} outside the classes counted as wrong, though "
                f"against no class's own score: {show_some(strays)}."
            )
            notes.append(stray_note(text, count, self.classes, answers))
        if alike := near_duplicates(self.classes + strays):
            notes.append(Note("similar_labels", alike, UserWarning))
        return notes

    @cached_property
    def _sums(self) -> Floats:
        return self.found.of_labels(self.classes)

    @property
    def true_weights(self) -> Floats:
        weights: Floats = self._sums[1]
        return weights

    @property
    def labels_per_row(self) -> int:
        """How many labels an unseen row gets right or wrong: half of what a labelled row has.

        A row is seldom wrong in all of them. With all, a difference's interval is 1.14 times as
        wide as BCa's.
        """
        return max(round(self._sums[0].sum() / max(self.found.labelled, 1) / 2), 1)

    def counts(self, totals: Floats, classes: slice = slice(None)) -> Counts:
        return counts_of([run[..., classes] for run in np.split(totals, 3, axis=-1)])

    def unit_weight(self, facts: Facts) -> float:
        """The weight of one more unit: that of the typical row by weight, or of a few."""
        _, weights, squares, _ = self.found.sums.sum(axis=1)
        rows = min(facts.rows / facts.units, most_rows_unseen(facts))
        return float(rows * (squares / weights if weights else 1))

    def unseen(self, formula: Formula, classes: slice, facts: Facts, totals: Floats) -> Unseen:
        """One more row, with `labels_per_row` true labels or none, and any answer of that size."""
        if formula(totals).ndim > 1:
            # A label's score depends on its own counts alone, so one row serves all at once.
            kinds = np.array([[MISS, HIT], [FALSE_ALARM, -1]])[..., None] == np.arange(3)
            rows = kinds.repeat(self.declared, axis=-1).astype(np.float64)
        else:
            rows = self._rows(self.counts(totals[0]))
        note = small_class_note(self.classes, self._sums[0].astype(np.int64))
        return unseen_among(rows * self.unit_weight(facts), formula, totals, note)

    def _rows(self, counts: Counts) -> Floats:
        """(true sets, answers, totals), for the labels in which one row can do the most."""
        # Where the sample lacks some labels altogether, a whole row of those may be wrong.
        size, width = self.labels_per_row * (1 if counts.true.all() else 2), self.declared
        # The true sets must mean the same for every system, so they rest on y_true alone.
        by_truth, by_answers = (own.argsort(kind="stable") for own in counts[1:])
        truths = [by_truth[:size], by_truth[-size:], by_truth[:0]]
        rows = np.zeros((len(truths), 4, 3, width))
        for case, truth in zip(rows, truths, strict=True):
            others = (order[~np.isin(order, truth)][:size] for order in (by_truth, by_answers))
            case[0, HIT, truth] = case[1:, MISS, truth] = 1
            for row, wrong in zip(case[2:], others, strict=True):
                row[FALSE_ALARM, wrong] = 1
        return rows.reshape(len(truths), 4, -1)


def declared_labels(labels: Any, names: list[Any], table: bool, name: str = "labels") -> list[Any]:
    """`labels=` as a list. Sets may lack some of them, but a table's `names` are all there are."""
    classes = declared_classes(labels, next(iter(names), None), name)
    if table and (unknown := set(classes).difference(names)):
        raise InputError(
            f"{argument(name)} names {show(min(unknown))}, but the columns of "
            f"{argument('y_true')} are {show_some(names)}."
        )
    return classes
