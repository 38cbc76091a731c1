"""scikit-learn's ROC curve and the area under it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from itertools import combinations
from typing import Any, get_args, overload

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._dropins.arguments import distinct_labels, row_weights
from puma_fast._dropins.undefined import warn_undefined
from puma_fast._engine.design import Design
from puma_fast._engine.ranks import Curves, rank, rank_each
from puma_fast._inputs.arrays import (
    as_column,
    as_numbers,
    check_indexes,
    check_lengths,
    refuse_gaps,
)
from puma_fast._inputs.labels import Labels, as_labels
from puma_fast._inputs.multilabel import is_multilabel, label_sets, refuse_multilabel
from puma_fast._inputs.options import flag, one_of, probability
from puma_fast._messages import InputError, show_some
from puma_fast._metrics.classes import declared_classes, positive_class
from puma_fast._metrics.label_counts import looked_up
from puma_fast._metrics.scores import areas, column_classes
from puma_fast._types import (
    AucAverage,
    ColumnLike,
    FloatOrArray,
    MultiClass,
)

_UNDEFINED = "ROC AUC is undefined for a class that has all the rows of y_true, or none."


class _NoSuchScoreError(InputError, NotImplementedError):
    """Where scikit-learn's callers expect a NotImplementedError."""


def roc_curve(
    y_true: ColumnLike,
    y_score: ColumnLike,
    *,
    pos_label: Hashable = None,
    sample_weight: ColumnLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """Compute the points of a ROC curve, as scikit-learn does. `curve` adds a confidence band.

    Parameters
    ----------
    y_true
        The true label of each item.
    y_score
        A score for each item, which is higher where the positive class is more likely.
    pos_label
        The positive class. It may be left out if the labels are 0 and 1, -1 and 1, or bools.
    sample_weight
        A weight for each item. By default all count equally.
    drop_intermediate
        Whether to leave out the points that lie midway between their neighbours, as is the default.

    Returns
    -------
    fpr : numpy.ndarray
        The false positive rate at each threshold.
    tpr : numpy.ndarray
        The true positive rate at each threshold.
    thresholds : numpy.ndarray
        The least score that counts as positive, falling from infinity.

    Examples
    --------
    >>> fpr, tpr, thresholds = pf.roc_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> fpr.tolist(), tpr.tolist()
    ([0.0, 0.0, 0.5, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0, 1.0])
    """
    refuse_multilabel(["roc_curve"], y_true)
    truth, scores, weights = _read(y_true, y_score, sample_weight)
    codes = _codes(truth)
    positive = positive_class(pos_label, sorted(codes))
    marked = truth.codes == codes[positive] if positive in codes else np.zeros(len(truth), bool)
    points = _points(marked, as_column(scores, "y_score"), weights)
    if flag(drop_intermediate, "drop_intermediate"):
        # The origin, the first threshold and the last always stay.
        keep = np.ones(points.shape[1], bool)
        keep[2:-1] = np.diff(points[:2, 1:], 2).any(axis=0)
        points = points[:, keep]
    for side, name in enumerate(["negative", "positive"]):
        if not points[side, -1]:
            rate = ["false", "true"][side]
            message = f"y_true has no {name} rows, so the {rate} positive rate is undefined."
            warn_undefined(message)
    with np.errstate(invalid="ignore"):
        return points[0] / points[0, -1], points[1] / points[1, -1], points[2].copy()


# fmt: off
@overload
def roc_auc_score(
    y_true: ColumnLike, y_score: ColumnLike, *, average: AucAverage = "macro",
    sample_weight: ColumnLike | None = None, max_fpr: float | None = None,
    multi_class: MultiClass = "raise", labels: ColumnLike | None = None,
) -> float: ...
@overload
def roc_auc_score(
    y_true: ColumnLike, y_score: ColumnLike, *, average: None,
    sample_weight: ColumnLike | None = None, max_fpr: float | None = None,
    multi_class: MultiClass = "raise", labels: ColumnLike | None = None,
) -> FloatOrArray: ...
# fmt: on
def roc_auc_score(
    y_true: ColumnLike,
    y_score: ColumnLike,
    *,
    average: AucAverage | None = "macro",
    sample_weight: ColumnLike | None = None,
    max_fpr: float | None = None,
    multi_class: MultiClass = "raise",
    labels: ColumnLike | None = None,
) -> float | Floats:
    """Compute the area under the ROC curve, as scikit-learn does.

    Parameters
    ----------
    y_true
        The true label of each item, or its set of labels.
    y_score
        With two classes, each item's score for the greater label. More classes need a column of
        probabilities each, and multilabel data a column of scores for each label.
    average
        How to combine the areas of several classes: "macro" (the default), "weighted", "micro",
        "samples" or None, as for `precision_score`.
    sample_weight
        A weight for each item. By default all count equally.
    max_fpr
        With two classes, a false positive rate at which to stop. The area up to it is standardized,
        so that chance gives 0.5. By default the whole curve counts.
    multi_class
        With more than two classes, "ovr" sets each against the rest, and "ovo" against each other
        one. The default, "raise", makes such data an error.
    labels
        The class of each column of `y_score`. The default is the sorted labels of `y_true`.

    Returns
    -------
    float or numpy.ndarray
        The area, from 0 to 1. With `average=None` and a table of scores there is one for each
        class.

    Examples
    --------
    >>> pf.roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    if average is not None:
        average = one_of(average, "average", get_args(AucAverage))
    multi_class = one_of(multi_class, "multi_class", get_args(MultiClass))
    max_fpr = None if max_fpr in (None, 1) else probability(max_fpr, "max_fpr")
    if is_multilabel(y_true):
        with np.errstate(invalid="ignore"):
            return _multilabel(y_true, y_score, sample_weight, labels, average, max_fpr)
    truth, scores, weights = _read(y_true, y_score, sample_weight)
    codes = _codes(truth)
    with np.errstate(invalid="ignore"):
        if len(codes) <= 2 and (scores.ndim == 1 or scores.shape[1] <= 2):
            marked = truth.codes == codes[max(codes)]
            return _binary(marked, scores, weights, max_fpr)
        if max_fpr is not None:
            raise InputError(f"max_fpr is {max_fpr}, but it needs two classes; leave it out.")
        return _multiclass(truth, scores, weights, labels, multi_class, average)


def _read(y_true: Any, y_score: Any, sample_weight: Any) -> tuple[Labels, Floats, Floats | None]:
    check_indexes([("y_true", y_true), ("y_score", y_score), ("sample_weight", sample_weight)])
    truth, scores = as_labels(y_true, "y_true"), as_numbers(y_score, "y_score", table=True)
    check_lengths({"y_true": truth, "y_score": scores})
    return truth, scores, row_weights(sample_weight, truth)


def _codes(truth: Labels) -> dict[Any, int]:
    """The code of each label that occurs."""
    (merged,), _ = distinct_labels(truth)
    return {truth.label(code): code for code in merged.codes.tolist()}


def _points(marked: Bools, scores: Floats, weights: Floats | None) -> Floats:
    """Three rows: the negative and the positive weight at or above a threshold, and that one."""
    if weights is not None and not weights.all():
        kept = weights > 0
        marked, scores, weights = marked[kept], scores[kept], weights[kept]
    order, opens = (column[::-1] for column in rank(scores))
    ends, marked = np.flatnonzero(opens), marked[order]
    points = np.empty((3, len(ends) + 1))
    points[:, 0], points[2, 1:] = (0, 0, np.inf), scores[order[ends]]
    for side, mask in enumerate([~marked, marked]):
        points[side, 1:] = (mask if weights is None else mask * weights[order]).cumsum()[ends]
    return points


def _areas(marked: list[Bools], columns: list[Floats], weights: Floats | None) -> Floats:
    rows = len(marked[0])
    totals = Curves(rank_each(columns), marked).observed_totals(Design(rows, rows, None, weights))
    each = areas(totals[0])
    if np.isnan(each).any():
        warn_undefined(_UNDEFINED)
    return each


def _binary(marked: Bools, scores: Floats, weights: Floats | None, max_fpr: float | None) -> float:
    if scores.size > len(scores):
        raise InputError("y_score has 2 columns; pass the greater label's alone, y_score[:, 1].")
    if max_fpr is None:
        return float(_areas([marked], [scores.ravel()], weights)[0])
    fpr, tpr = (side / side[-1] for side in _points(marked, scores.ravel(), weights)[:2])
    if np.isnan(fpr[0] + tpr[0]):
        warn_undefined(_UNDEFINED)
        return math.nan
    # The trapezoids of the curve, cut off at max_fpr.
    cut = np.minimum(fpr, max_fpr)
    heights = np.where(fpr > max_fpr, np.interp(max_fpr, fpr, tpr), tpr)
    area = (np.diff(cut) * (heights[1:] + heights[:-1])).sum() / 2
    # McClish's correction maps chance to 0.5 and a perfect curve to 1.
    chance = max_fpr**2 / 2
    return float(0.5 + 0.5 * (area - chance) / (max_fpr - chance))


def _indicators(y_true: Any, labels: Any) -> Bools:
    """With a column for each label: those of a table, or else `labels`, or else all in order."""
    truth = label_sets(y_true, "y_true")
    refuse_gaps(truth.gaps(), "y_true")
    if truth.table or labels is None:
        return np.asarray(truth.members.toarray())
    classes = declared_classes(labels, next(iter(truth.names), None))
    if unknown := sorted(set(truth.names).difference(classes)):
        raise InputError(f"y_true holds {show_some(unknown)}; list every label in labels=.")
    return np.asarray(truth.among(classes).members.toarray())


def _multilabel(
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    labels: Any,
    average: str | None,
    max_fpr: float | None,
) -> float | Floats:
    check_indexes([("y_true", y_true), ("y_score", y_score), ("sample_weight", sample_weight)])
    marked, scores = _indicators(y_true, labels), as_numbers(y_score, "y_score", table=True)
    if marked.shape != scores.shape:
        raise InputError(
            f"y_true has {len(marked):,} rows and {marked.shape[1]:,} labels, but y_score has "
            f"shape {scores.shape}; it needs a column for each label."
        )
    weights = row_weights(sample_weight, marked)
    if average == "micro":
        repeated = None if weights is None else weights.repeat(marked.shape[1])
        return _binary(marked.ravel(), scores.ravel(), repeated, max_fpr)
    sizes = np.ones(len(marked)) if weights is None else weights
    if average == "samples":
        each = _row_areas(marked, scores, max_fpr)
    else:
        columns = zip(np.ascontiguousarray(marked.T), np.ascontiguousarray(scores.T), strict=True)
        each = np.array([_binary(own, column, weights, max_fpr) for own, column in columns])
        if average is None:
            return each
        sizes = np.einsum("i,ij", sizes, marked) if average == "weighted" else np.ones(len(each))
    # As in scikit-learn, what has no weight may be undefined, and no weight at all gives 0.
    return float((each * sizes)[sizes > 0].sum() / sizes.sum()) if sizes.any() else 0.0


def _row_areas(marked: Bools, scores: Floats, max_fpr: float | None) -> Floats:
    """Each row's area, over its labels."""
    if max_fpr is not None:
        return np.array([_binary(*row, None, max_fpr) for row in zip(marked, scores, strict=True)])
    from scipy.stats import rankdata

    positives = marked.sum(axis=1)
    above = (rankdata(scores, axis=1) * marked).sum(axis=1) - positives * (positives + 1) / 2
    each: Floats = above / (positives * (marked.shape[1] - positives))
    if np.isnan(each).any():
        warn_undefined("ROC AUC is undefined for a row that has every label, or none.")
    return each


def _multiclass(
    truth: Labels,
    scores: Floats,
    weights: Floats | None,
    labels: Any,
    multi_class: str,
    average: str | None,
) -> float | Floats:
    if multi_class == "raise":
        raise InputError("There are more than two classes; pass multi_class='ovr' or 'ovo'.")
    allowed = ["macro", "weighted", *(["micro", None] if multi_class == "ovr" else [])]
    if average not in allowed:
        raise (InputError if average else _NoSuchScoreError)(
            f"average is {average!r}; with multi_class={multi_class!r} it must be one of "
            f"{show_some(allowed)}."
        )
    columns = list(np.ascontiguousarray(scores.reshape(len(scores), -1).T))
    distinct = truth.distinct()
    classes = column_classes(sorted(distinct[0]), [None] * len(columns), labels)
    true = looked_up(distinct, classes)
    if not (whole := np.isclose(1, sums := scores.sum(axis=1))).all():
        raise InputError(
            f"y_score sums to {sums[whole.argmin()]:g} at row {whole.argmin()}; pass "
            "probabilities, or use pf.score('roc_auc_ovr', ...), which takes any scores."
        )
    if multi_class == "ovo":
        if weights is not None:
            raise InputError("sample_weight has no meaning with multi_class='ovo'; use 'ovr'.")
        each, sizes = _one_against_one(true, columns)
    elif average == "micro":
        marked = true[:, None] == np.arange(len(classes))
        repeated = None if weights is None else weights.repeat(len(classes))
        return float(_areas([marked.ravel()], [scores.ravel()], repeated)[0])
    else:
        each = _areas([true == k for k in range(len(classes))], columns, weights)
        sizes = np.bincount(true, weights, len(classes))
    if average is None:
        return each
    if average == "weighted":
        return float((each * sizes)[sizes > 0].sum() / sizes.sum())
    return float(each.sum() / len(each))


def _one_against_one(true: Array, columns: list[Floats]) -> tuple[Floats, Array]:
    """Hand and Till's area for each pair of classes that occur, and the rows of the pair."""
    each, sizes = [], []
    if true.min() == true.max():
        raise InputError("y_true holds one class, but multi_class='ovo' needs a pair of them.")
    for pair in combinations(np.unique(true), 2):
        rows = np.flatnonzero((true == pair[0]) | (true == pair[1]))
        both = _areas([true[rows] == k for k in pair], [columns[k][rows] for k in pair], None)
        each.append(both.mean())
        sizes.append(len(rows))
    return np.array(each), np.array(sizes)
