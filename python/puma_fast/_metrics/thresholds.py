"""Metrics of one threshold on the scores, and the curves that all thresholds trace."""

from __future__ import annotations

from functools import partial
from typing import Any

from puma_fast._base import Floats
from puma_fast._engine.parts.thresholds import reduction_to
from puma_fast._engine.sample import Facts
from puma_fast._engine.thresholds import Points, Rule
from puma_fast._inputs.options import real_number
from puma_fast._messages import InputError, Note, keyword, role
from puma_fast._metrics.scores import class_sizes, curve_of, define_ranking, one_class
from puma_fast._metrics.statistic import Statistic
from puma_fast._metrics.threshold_bounds import few_rows_at_threshold, unseen_row

_GRID = tuple(step / 100 for step in range(101))


def _statistic(facts: Facts, pos_label: Any, points: Points, **details: Any) -> Statistic:
    classes, positive = one_class(facts, pos_label, "")
    curve, both = curve_of(positive), points.rule == Rule.TPR_AT_FPR
    alone = len(points.limits) == 1
    return Statistic(
        reduction_to(points, curve),
        (lambda totals: totals[..., 0]) if alone else (lambda totals: totals),
        classes if alone else list(points.limits),
        settings={"pos_label": positive},
        undefined=f"{role('y_true')} holds {'only one class' if both else 'no positive'}",
        unseen=partial(unseen_row, curve, points),
        group_sizes=partial(class_sizes, [positive], rest=both),
        allowance=partial(few_rows_at_threshold, curve, positive, points),
        **details,
    )


def _limit(value: Any, name: str, metric: str, example: str) -> tuple[float]:
    if value is None:
        raise InputError(f"{metric} needs {keyword(name)}, from 0 to 1: {example}.")
    return (real_number(value, name, 0, 1),)


def _tpr_at_fpr(facts: Facts, *, fpr: Any = None, pos_label: Any = None) -> Statistic:
    limit = _limit(fpr, "fpr", "tpr_at_fpr", "0.01 lets 1% of the negatives be flagged")
    return _statistic(facts, pos_label, Points(Rule.TPR_AT_FPR, limit))


def _recall_at_precision(
    facts: Facts, *, precision: Any = None, pos_label: Any = None
) -> Statistic:
    example = "0.9 asks that 90% of the flagged rows be positive"
    limit = _limit(precision, "precision", "recall_at_precision", example)

    def caveat(totals: Floats, recall: float) -> Note | None:
        text = f"No threshold has a precision of {limit[0]:g}, so the recall is 0."
        return Note("precision_unreached", text) if recall == 0 else None

    return _statistic(facts, pos_label, Points(Rule.RECALL_AT_PRECISION, limit), caveat=caveat)


def _curve(facts: Facts, points: Points, *, pos_label: Any = None) -> Statistic:
    return _statistic(facts, pos_label, points)


DEFINITIONS = [
    define_ranking(
        "recall_at_precision",
        prepare=_recall_at_precision,
        title="recall at a precision",
        help="The highest recall of any threshold that has at least the given precision.",
        formula="max of TP / (TP + FN) over the thresholds where TP / (TP + FP) >= precision",
    ),
    define_ranking(
        "tpr_at_fpr",
        prepare=_tpr_at_fpr,
        title="TPR at a false positive rate",
        help="The highest true positive rate of any threshold within a false positive rate.",
        formula="max of TP / (TP + FN) over the thresholds where FP / (FP + TN) <= fpr",
    ),
]
ROC = define_ranking(
    "roc",
    prepare=_curve,
    parameters=(Points(Rule.TPR_AT_FPR, _GRID, sloped=True),),
    per_label=True,
    title="ROC curve",
    help="The true positive rate at each false positive rate.",
)
PRECISION_RECALL = define_ranking(
    "pr",
    prepare=_curve,
    parameters=(Points(Rule.PRECISION_AT_RECALL, _GRID[1:]),),
    per_label=True,
    title="precision-recall curve",
    help="The precision of the highest threshold that reaches each recall.",
)
