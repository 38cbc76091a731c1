"""Metrics of the confusion matrix. Each formula takes `Counts` of a batch of resamples."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells
from puma_fast._inputs.options import real_number
from puma_fast._messages import InputError, show, show_some
from puma_fast._metrics.classes import declared_classes, positive_class
from puma_fast._metrics.confusion import LABEL_PAIRS, Confusion, Counts
from puma_fast._metrics.definition import Definition, Statistic

PRECISION, RECALL = 0.0, math.inf
"""The betas at which the F-score is precision and recall."""
_EMPTY_CLASS = "a class has no true or no predicted rows; pass zero_division= to give it a value"
AVERAGES = ("binary", "macro", "micro", "weighted", "per_class")


def f_denominator(counts: Counts, beta: float) -> Floats:
    """F-beta is hits over this: a mean of the true and predicted weights."""
    if beta in (PRECISION, RECALL):
        return counts.predicted if beta == PRECISION else counts.true
    return (counts.predicted + beta * beta * counts.true) / (1 + beta * beta)


def f_score(counts: Counts, beta: float, zero_division: float) -> Floats:
    """Per class, (1 + b^2) TP / ((1 + b^2) TP + b^2 FN + FP)."""
    denominator = f_denominator(counts, beta)
    scores = counts.hits / denominator
    if not denominator.all():
        scores[denominator == 0] = zero_division
    return scores


def class_mean(scores: Floats, weights: Floats) -> Floats:
    """The weighted mean over the classes whose score is defined."""
    undefined = np.isnan(scores)
    if undefined.any():
        scores, weights = np.where(undefined, 0.0, scores), np.where(undefined, 0.0, weights)
    mean: Floats = (scores * weights).sum(axis=-1) / weights.sum(axis=-1)
    return mean


def pooled(counts: Counts) -> Counts:
    """All classes as one, for micro averages."""
    return Counts(*(column.sum(axis=-1, keepdims=True) for column in counts))


def accuracy(counts: Counts) -> Floats:
    """The share of right answers."""
    share: Floats = counts.hits.sum(axis=-1) / counts.true.sum(axis=-1)
    return share


def _chance_terms(counts: Counts) -> tuple[Floats, Floats, Floats]:
    """Agreement beyond chance, and each class's true and predicted share."""
    true = counts.true / counts.true.sum(axis=-1, keepdims=True)
    predicted = counts.predicted / counts.predicted.sum(axis=-1, keepdims=True)
    return accuracy(counts) - (true * predicted).sum(axis=-1), true, predicted


def mcc(counts: Counts) -> Floats:
    """Matthews' correlation, in Gorodkin's form for any number of classes."""
    excess, true, predicted = _chance_terms(counts)
    spread = (true * (1 - true)).sum(axis=-1) * (predicted * (1 - predicted)).sum(axis=-1)
    return np.where(spread > 0, np.clip(excess / np.sqrt(spread), -1, 1), np.nan)


def cohen_kappa(counts: Counts) -> Floats:
    """Agreement beyond chance, as a share of the most there could be."""
    excess, true, predicted = _chance_terms(counts)
    kappa: Floats = excess / (true * (1 - predicted)).sum(axis=-1)
    return kappa.clip(-1, 1)


def _confusion(cells: Cells, labels: Any, extra: Any = None) -> Confusion:
    return cells.once(("confusion", id(labels), extra), lambda: Confusion(cells, labels, extra))


def _of_all_classes(
    cells: Cells, of_counts: Callable[[Counts], Floats], *, labels: Any = None
) -> Statistic:
    confusion = _confusion(cells, labels)
    formula = confusion.formula(of_counts, slice(None))
    statistic = Statistic(confusion.reducer, formula, confusion.classes, confusion.notes)
    statistic.items = confusion.hits
    statistic.undefined = "y_true or y_pred holds a single class"
    if of_counts is accuracy:
        statistic.trials = lambda totals: confusion.counts(totals).true.sum(axis=-1)
    else:
        statistic.widen = partial(confusion.widen, formula, slice(None))
    return statistic


def _zero_division(value: Any) -> float | None:
    """None for the default, which warns."""
    if value is None or (isinstance(value, str) and value == "warn"):
        return None
    if value not in (0, 1) and value == value:
        raise InputError(f"zero_division is {show(value)}; it must be 0, 1, NaN or 'warn'.")
    return float(value)


def _averaged(
    cells: Cells, beta: float, average: str, *, labels: Any = None, zero_division: Any = None
) -> Statistic:
    confusion = _confusion(cells, labels)
    return _f_statistic(confusion, slice(confusion.declared), beta, average, zero_division)


def _binary(
    cells: Cells,
    beta: float,
    *,
    labels: Any = None,
    pos_label: Any = None,
    zero_division: Any = None,
) -> Statistic:
    known = sorted(cells.columns[0].distinct()[0])
    if labels is not None:
        known = list(dict.fromkeys([*declared_classes(labels, known[0]), *known]))
    positive = positive_class(pos_label, known, ", or use a metric such as f1_macro")
    confusion = _confusion(cells, labels, None if positive in known else positive)
    place = confusion.classes.index(positive)
    statistic = _f_statistic(confusion, slice(place, place + 1), beta, "binary", zero_division)
    statistic.labels, statistic.settings = confusion.classes, {"pos_label": positive}
    return statistic


def _f_statistic(
    confusion: Confusion, classes: slice, beta: float, average: str, zero_division: Any
) -> Statistic:
    chosen, labels = _zero_division(zero_division), confusion.classes[classes]
    in_a_mean = average in ("macro", "weighted", "of_means")
    fill = chosen if chosen is not None else 0.0 if in_a_mean else math.nan
    # A class with no true rows is left out of a mean. Given zero_division, one that has none in
    # the data itself stays in, as in scikit-learn.
    kept = None
    if chosen is not None:
        kept = np.bincount(confusion.true, confusion.cells.weights(), classes.stop)[classes] == 0

    def macro(counts: Counts, beta: float) -> Floats:
        present = counts.true > 0 if kept is None else (counts.true > 0) | kept
        return class_mean(f_score(counts, beta, fill), present.astype(np.float64))

    def of_counts(counts: Counts) -> Floats:
        if average == "macro":
            return macro(counts, beta)
        if average == "weighted":
            return class_mean(f_score(counts, beta, fill), counts.true)
        if average == "of_means":
            precision, recall = macro(counts, PRECISION), macro(counts, RECALL)
            return np.where(
                precision + recall == 0, 0, 2 * precision * recall / (precision + recall)
            )
        scores = f_score(pooled(counts) if average == "micro" else counts, beta, fill)
        return scores if average == "per_class" else scores[..., 0]

    def caveat(totals: Floats) -> str | None:
        counts = confusion.counts(totals[0], classes)
        if not counts.true.all():
            absent = [labels[k] for k in np.flatnonzero(counts.true == 0)]
            return (
                f"y_true has no rows of {show_some(absent)}, so the mean leaves that out. "
                "Pass zero_division=0 to count it."
            )
        if (beta == PRECISION or average == "of_means") and not counts.predicted.all():
            unused = [labels[k] for k in np.flatnonzero(counts.predicted == 0)]
            return (
                f"y_pred never holds {show_some(unused)}, so its precision is undefined and "
                "counts as 0. Pass zero_division= to choose."
            )
        return None

    def trials(totals: Floats) -> Floats | None:
        counts = confusion.counts(totals, classes)
        if average == "micro":
            counts = pooled(counts)
            if (counts.true == counts.predicted).all():
                return counts.true
        return f_denominator(counts, beta) if beta in (PRECISION, RECALL) else None

    formula = confusion.formula(of_counts, classes)
    return Statistic(
        confusion.reducer,
        formula,
        labels,
        confusion.notes,
        undefined=_EMPTY_CLASS if chosen is None else None,
        caveat=caveat if in_a_mean and chosen is None else None,
        items=confusion.hits,
        trials=None if in_a_mean else trials,
        widen=None if average == "micro" else partial(confusion.widen, formula, classes),
    )


def _averaged_fbeta(
    cells: Cells, average: str, *, beta: Any = None, labels: Any = None, zero_division: Any = None
) -> Statistic:
    return _averaged(cells, _beta(beta), average, labels=labels, zero_division=zero_division)


def _binary_fbeta(
    cells: Cells,
    *,
    beta: Any = None,
    labels: Any = None,
    pos_label: Any = None,
    zero_division: Any = None,
) -> Statistic:
    return _binary(
        cells, _beta(beta), labels=labels, pos_label=pos_label, zero_division=zero_division
    )


def _beta(beta: Any) -> float:
    if beta is None:
        raise InputError("fbeta needs beta=: 2 favours recall, 0.5 precision, and 1 gives f1.")
    return RECALL if beta == RECALL else real_number(beta, "beta", 0, 1e100)


def _define(
    name: str, prepare: Callable[..., Statistic], *parameters: Any, low: float = 0.0
) -> Definition:
    return Definition(
        name, LABEL_PAIRS, prepare, bounds=(low, 1.0), parameters=parameters, separable=False
    )


_BETAS = {"precision": PRECISION, "recall": RECALL, "f1": 1.0}
DEFINITIONS = [
    _define("accuracy", _of_all_classes, accuracy),
    _define("balanced_accuracy", _averaged, RECALL, "macro"),
    _define("mcc", _of_all_classes, mcc, low=-1.0),
    _define("cohen_kappa", _of_all_classes, cohen_kappa, low=-1.0),
    *(_define(name, _binary, beta) for name, beta in _BETAS.items()),
    *(_define(f"{n}_{a}", _averaged, beta, a) for n, beta in _BETAS.items() for a in AVERAGES[1:]),
    _define("fbeta", _binary_fbeta),
    *(_define(f"fbeta_{average}", _averaged_fbeta, average) for average in AVERAGES[1:]),
    _define("f1_of_means", _averaged, 1.0, "of_means"),
]
