"""scikit-learn's metrics of predicted labels. The classes are the labels of both columns."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import get_args, overload

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._dropins.label_sets import SetPairs
from puma_fast._dropins.scorer import Scorer, pairs_of
from puma_fast._inputs.arrays import as_column
from puma_fast._inputs.options import flag, one_of
from puma_fast._messages import InputError, show, show_some, warn
from puma_fast._metrics.f_scores import (
    PRECISION,
    RECALL,
    checked_beta,
)
from puma_fast._types import (
    Average,
    ColumnLike,
    FloatOrArray,
    Normalize,
    ZeroDivision,
)


def confusion_matrix(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    labels: ColumnLike | None = None,
    sample_weight: ColumnLike | None = None,
    normalize: Normalize | None = None,
) -> Array:
    """Count how often each true class got each prediction, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        The true and the predicted label of each item.
    labels
        The classes, in the order that the table should have. Items with any other label are not in
        it. The default is the sorted labels of both columns.
    sample_weight
        A weight for each item. By default all count equally.
    normalize
        Divides by the sums of the rows ("true"), of the columns ("pred") or of the whole table
        ("all"). The default, None, keeps the counts.

    Returns
    -------
    numpy.ndarray
        A row for each true class, and a column for each predicted one.

    Examples
    --------
    >>> pf.confusion_matrix(["bug", "bug", "task"], ["bug", "task", "task"]).tolist()
    [[1, 1], [0, 1]]
    """
    pairs = pairs_of(y_true, y_pred, sample_weight)
    if isinstance(pairs, SetPairs):
        raise InputError(
            "confusion_matrix needs one label per item, but y_true is multilabel. Pass one "
            "label's column at a time."
        )
    classes = pairs.classes(labels)
    if labels is not None and set(classes).isdisjoint(pairs.true_labels):
        raise InputError(
            f"labels lists {show_some(classes)}, none of them in y_true, "
            f"which holds {show_some(pairs.true_labels)}."
        )
    if labels is None and len(classes) == 1:
        warn(f"The only label is {show(classes[0])}; pass labels= to get a row for every class.")
    true, predicted = pairs.places(classes)
    step = len(classes) + 1
    table = np.bincount(true * step + predicted, pairs.weights, step * step)
    table = table.reshape(step, step)[:-1, :-1]
    if normalize is None:
        whole = (
            sample_weight is None or as_column(sample_weight, "sample_weight").dtype.kind in "biu"
        )
        return table.astype(np.int64 if whole else np.float64)
    axes = {"true": 1, "pred": 0, "all": None}
    sums = table.sum(axis=axes[one_of(normalize, "normalize", get_args(Normalize))], keepdims=True)
    shares: Floats = table / np.where(sums > 0, sums, 1)
    return shares


def accuracy_score(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    normalize: bool = True,
    sample_weight: ColumnLike | None = None,
) -> float:
    """Compute the share of right answers, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        The true and the predicted label of each item, or its set of labels. A set is right only if
        it is the whole true set.
    normalize
        Whether to give the share of right answers, as is the default, or their number.
    sample_weight
        A weight for each item. By default all count equally.

    Returns
    -------
    float
        The share, from 0 to 1, or the number.

    Examples
    --------
    >>> pf.accuracy_score([0, 1, 1, 1], [0, 1, 1, 0])
    0.75
    """
    right, every = pairs_of(y_true, y_pred, sample_weight).right()
    return float(right / every if flag(normalize, "normalize") else right)


# fmt: off
@overload
def precision_recall_fscore_support(
    y_true: ColumnLike, y_pred: ColumnLike, *, beta: float = 1.0, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ColumnLike | None = None, zero_division: ZeroDivision = "warn",
) -> tuple[Floats, Floats, Floats, Array]: ...
@overload
def precision_recall_fscore_support(
    y_true: ColumnLike, y_pred: ColumnLike, *, beta: float = 1.0, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: Average,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ColumnLike | None = None, zero_division: ZeroDivision = "warn",
) -> tuple[float, float, float, None]: ...
# fmt: on
def precision_recall_fscore_support(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    beta: float = 1.0,
    labels: ColumnLike | None = None,
    pos_label: Hashable = 1,
    average: Average | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[FloatOrArray, FloatOrArray, FloatOrArray, Array | None]:
    """Compute precision, recall and the F-score together, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        As for `precision_score`.
    beta
        How many times as much recall counts as precision in the F-score. The default is 1.
    labels, sample_weight
        As for `precision_score`.
    pos_label
        As for `precision_score`.
    average
        As for `precision_score`, but the default is None, which gives each class's own scores.
    warn_for
        Which of "precision", "recall" and "f-score" warn if they are undefined. By default all do.
    zero_division
        As for `precision_score`.

    Returns
    -------
    precision : float or numpy.ndarray
        Each class's precision, or their average.
    recall : float or numpy.ndarray
        The same for recall.
    fscore : float or numpy.ndarray
        The same for the F-score.
    support : numpy.ndarray or None
        The number of true items of each class, or None with an average.

    Examples
    --------
    >>> precision, recall, f1, support = pf.precision_recall_fscore_support([0, 0, 1], [0, 1, 1])
    >>> recall.tolist(), support.tolist()
    ([0.5, 1.0], [2, 1])
    """
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    precision, recall, f = (
        scorer.score(value, zero_division, name if name in warn_for else None)
        for name, value in [
            ("precision", PRECISION),
            ("recall", RECALL),
            ("f-score", checked_beta(beta)),
        ]
    )
    support = scorer.counts.true.astype(np.int64 if sample_weight is None else np.float64)
    return precision, recall, f, support if average is None else None


# fmt: off
@overload
def precision_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: Average = "binary", sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def precision_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: None, sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Floats: ...
# fmt: on
def precision_score(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    labels: ColumnLike | None = None,
    pos_label: Hashable = 1,
    average: Average | None = "binary",
    sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Floats:
    """Compute the share of a class's predictions that are right, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        The true and the predicted label of each item, or its set of labels.
    labels
        The classes to score, in order, unless `average` is "binary". The default is the sorted
        labels of both columns.
    pos_label
        The class to score if `average` is "binary". The default is 1.
    average
        "binary" (the default) scores `pos_label` alone, and needs at most two classes. "macro" is
        the plain mean over the classes, "weighted" weights them by their true items, and "micro"
        pools their counts. "samples" is the mean over the items of multilabel data. None gives each
        class's own score.
    sample_weight
        A weight for each item. By default all count equally.
    zero_division
        The score where there is nothing to divide by: 0, 1 or NaN. The default, "warn", gives 0
        with a warning.

    Returns
    -------
    float or numpy.ndarray
        The score, from 0 to 1. With `average=None` there is one for each class.

    Examples
    --------
    >>> pf.precision_score([0, 1, 1, 0], [1, 1, 0, 0])
    0.5
    >>> pf.precision_score(["bug", "bug", "task"], ["bug", "task", "task"], average=None).tolist()
    [1.0, 0.5]
    """
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(PRECISION, zero_division, "precision")


# fmt: off
@overload
def recall_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: Average = "binary", sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def recall_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: None, sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Floats: ...
# fmt: on
def recall_score(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    labels: ColumnLike | None = None,
    pos_label: Hashable = 1,
    average: Average | None = "binary",
    sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Floats:
    """Compute the share of a class's true items that are found, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        As for `precision_score`.
    labels, sample_weight
        As for `precision_score`.
    pos_label
        As for `precision_score`.
    average
        As for `precision_score`.
    zero_division
        As for `precision_score`.

    Returns
    -------
    float or numpy.ndarray
        The score, from 0 to 1. With `average=None` there is one for each class.

    Examples
    --------
    >>> pf.recall_score([1, 1, 1, 1, 0], [1, 1, 1, 0, 0])
    0.75
    """
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(RECALL, zero_division, "recall")


# fmt: off
@overload
def f1_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: Average = "binary", sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def f1_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: None, sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Floats: ...
# fmt: on
def f1_score(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    labels: ColumnLike | None = None,
    pos_label: Hashable = 1,
    average: Average | None = "binary",
    sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Floats:
    """Compute the harmonic mean of precision and recall, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        As for `precision_score`.
    labels, sample_weight
        As for `precision_score`.
    pos_label
        As for `precision_score`.
    average
        As for `precision_score`.
    zero_division
        As for `precision_score`.

    Returns
    -------
    float or numpy.ndarray
        The score, from 0 to 1. With `average=None` there is one for each class.

    Examples
    --------
    >>> pf.f1_score([1, 1, 1, 0], [1, 1, 0, 0])
    0.8
    """
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(1.0, zero_division, "f-score")


# fmt: off
@overload
def fbeta_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, beta: float, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: Average = "binary", sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def fbeta_score(
    y_true: ColumnLike, y_pred: ColumnLike, *, beta: float, labels: ColumnLike | None = None,
    pos_label: Hashable = 1, average: None, sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Floats: ...
# fmt: on
def fbeta_score(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    beta: float,
    labels: ColumnLike | None = None,
    pos_label: Hashable = 1,
    average: Average | None = "binary",
    sample_weight: ColumnLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Floats:
    """Compute the F-score with a chosen weight on recall, as scikit-learn does.

    Parameters
    ----------
    y_true, y_pred
        As for `precision_score`.
    beta
        How many times as much recall counts as precision. 1 gives `f1_score`.
    labels, sample_weight
        As for `precision_score`.
    pos_label
        As for `precision_score`.
    average
        As for `precision_score`.
    zero_division
        As for `precision_score`.

    Returns
    -------
    float or numpy.ndarray
        The score, from 0 to 1. With `average=None` there is one for each class.

    Examples
    --------
    >>> round(pf.fbeta_score([1, 1, 1, 0], [1, 1, 0, 0], beta=2), 3)
    0.714
    """
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(checked_beta(beta), zero_division, "f-score")
