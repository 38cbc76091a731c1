"""Metrics of scores against true labels: the areas under the ROC and precision-recall curves."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells, bind, column
from puma_fast._engine.facts import Reduction
from puma_fast._engine.parts.curves import Curve, CurvesInParts
from puma_fast._engine.ranks import Curves
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import check_lengths, numbers_with_gaps
from puma_fast._inputs.labels import as_labels
from puma_fast._inputs.multilabel import refuse_multilabel
from puma_fast._messages import InputError, argument, counted, keyword, role, show_some
from puma_fast._metrics.classes import declared_classes, positive_class
from puma_fast._metrics.definition import Argument, Definition, Family, Rows
from puma_fast._metrics.f_scores import class_mean
from puma_fast._metrics.label_counts import TRUE_LABELS, is_class, looked_up
from puma_fast._metrics.statistic import Statistic


def read_scores(metrics: list[str], y_true: Any, y_score: Any, *, labels: Any = None) -> Rows:
    """The true labels, and then each column of scores."""
    refuse_multilabel(metrics, y_true)
    truth = as_labels(y_true, "y_true")
    scores, gaps = numbers_with_gaps(y_score, "y_score", table=True)
    check_lengths({"y_true": truth, "y_score": scores})
    columns = np.ascontiguousarray(scores.reshape(len(scores), -1).T)
    names = list(getattr(y_score, "column_names", getattr(y_score, "columns", ())))
    return Rows((truth, *columns), gaps, names=(None, *names) if len(names) > 1 else None)


SCORED_LABELS = Family(
    (Argument("y_true", "label"), Argument("y_score", "score", table=True)), read_scores
)


def score_columns(facts: Facts) -> tuple[Any, ...]:
    """For each column of scores, its name or None."""
    return facts.reading.columns[1:]


def one_class(
    facts: Facts, pos_label: Any, remedy: str = ", or use roc_auc_ovr"
) -> tuple[list[Any], Any]:
    """For one column of scores: the classes, and the positive one."""
    if (width := len(score_columns(facts))) > 1:
        raise InputError(
            f"{argument('y_score')} has {width} columns; pass the positive class's column "
            f"alone{remedy}."
        )
    known = facts.overall.find(TRUE_LABELS).true_labels
    return known, positive_class(pos_label, known, remedy)


def column_classes(known: list[Any], names: Sequence[Any], labels: Any) -> list[Any]:
    """The class of each column of scores, given the sorted true labels and the columns' names."""
    classes = known if labels is None else declared_classes(labels, known[0])
    if labels is None and list(names) != known and set(names) == set(known):
        raise InputError(
            f"{argument('y_score')}'s columns are {show_some(names)}, but are read in sorted "
            "order; pass labels=list(y_score.columns)."
        )
    if len(classes) != len(names):
        raise InputError(
            f"{argument('y_score')} has {counted(len(names), 'column')}, but the classes are "
            f"{show_some(classes)}. Pass a column per class, and {keyword('labels')} to name the "
            "columns."
        )
    if unlisted := sorted(set(known).difference(classes)):
        raise InputError(
            f"{argument('y_true')} holds {show_some(unlisted)}, which {argument('labels')} lacks; "
            "add it."
        )
    return classes


def every_class(facts: Facts, labels: Any) -> list[Any]:
    """For a column of scores per class: the classes, in the columns' order."""
    return column_classes(facts.overall.find(TRUE_LABELS).true_labels, score_columns(facts), labels)


def curve_of(label: Any, place: int = 1) -> Curve:
    """That of one class against the rest, by the scores in one column."""
    return Curve(bind(column, place), bind(is_class, label))


def _curves(cells: Cells, curves: tuple[Curve, ...], share: bool) -> Curves:
    marks = [cells.derive(curve.marks) for curve in curves]
    return Curves([curve.ranking(cells) for curve in curves], marks, share)


def _curves_of(classes: list[Any], share: bool = False) -> Reduction:
    curves = tuple(curve_of(label, place) for place, label in enumerate(classes, 1))
    return Reduction(Curves, bind(_curves, curves, share), CurvesInParts(curves, share))


def areas(totals: Floats) -> Floats:
    """The ROC AUC of each curve."""
    return totals[..., 2::3] / (totals[..., 0::3] * totals[..., 1::3])


def _roc_auc(facts: Facts, *, pos_label: Any = None) -> Statistic:
    classes, positive = one_class(facts, pos_label)
    return Statistic(
        _curves_of([positive]),
        lambda totals: areas(totals)[..., 0],
        classes,
        settings={"pos_label": positive},
        undefined=f"{role('y_true')} holds only one class",
        group_sizes=partial(class_sizes, [positive], rest=True),
    )


def _roc_auc_ovr(facts: Facts, *, labels: Any = None) -> Statistic:
    classes, counts = every_class(facts, labels), facts.find(TRUE_LABELS)
    # A class that only a resample lacks is left out of its mean; one that the data lacks is not.
    complete = np.bincount(
        looked_up(counts.columns[0], classes), counts.weights, len(classes)
    ).all()

    def formula(totals: Floats) -> Floats:
        each = areas(totals)
        return class_mean(each, np.full(each.shape, 1.0 if complete else np.nan))

    return Statistic(
        _curves_of(classes),
        formula,
        classes,
        undefined=f"{role('y_true')} lacks one of the classes",
        group_sizes=partial(class_sizes, classes, rest=False),
    )


def class_sizes(classes: list[Any], facts: Facts, rest: bool) -> Floats:
    """Kish's effective rows of these classes, and with `rest` of all others together."""
    counts = facts.find(TRUE_LABELS)
    places = looked_up(counts.columns[0], classes)
    sums, squares = (
        np.bincount(places, w, len(classes) + 1) for w in (counts.weights, counts.squares)
    )
    return np.nan_to_num(sums * (sums / squares))[: len(classes) + rest]


def _average_precision(facts: Facts, *, pos_label: Any = None) -> Statistic:
    classes, positive = one_class(facts, pos_label)
    return Statistic(
        _curves_of([positive], share=True),
        lambda totals: totals[..., 2] / totals[..., 0],
        classes,
        settings={"pos_label": positive},
        undefined=f"{role('y_true')} holds no positive",
        group_sizes=partial(class_sizes, [positive], rest=False),
    )


define_ranking = partial(
    Definition, family=SCORED_LABELS, counts_missing=False, additive=False, in_parts=True
)
DEFINITIONS = [
    define_ranking(
        "roc_auc",
        prepare=_roc_auc,
        title="ROC AUC",
        help="The chance that a positive outscores a negative, ties counting half.",
        formula="P(positive's score > negative's score) + P(the two are equal) / 2",
    ),
    define_ranking(
        "roc_auc_ovr",
        prepare=_roc_auc_ovr,
        title="one-vs-rest ROC AUC",
        help="The mean over the classes of each one's ROC AUC against the rest.",
        formula="mean over the classes k of roc_auc(y_true == k, y_score[:, k])",
    ),
    define_ranking(
        "average_precision",
        prepare=_average_precision,
        title="average precision",
        help="The mean, over the positives, of the precision at their score.",
        formula="sum over the thresholds, from the top, of the gain in recall * the precision",
    ),
]
