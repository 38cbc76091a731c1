"""Metrics of the confusion matrix. Each formula takes `Counts` of a batch of resamples."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.sample import Facts
from puma_fast._inputs.options import real_number
from puma_fast._messages import (
    InputError,
    Note,
    UndefinedMetricWarning,
    argument,
    keyword,
    role,
    show,
    show_some,
)
from puma_fast._metrics.classes import declared_classes, positive_class
from puma_fast._metrics.confusion import LABEL_PAIRS, Confusion, Counts
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS
from puma_fast._metrics.statistic import Statistic

PRECISION, RECALL = 0.0, math.inf
"""The betas at which the F-score is precision and recall."""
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


def _accuracy(facts: Facts, *, labels: Any = None) -> Statistic:
    confusion = Confusion(facts, labels)
    return Statistic(
        confusion.reduction,
        confusion.formula(accuracy, slice(None)),
        confusion.classes,
        confusion.notes,
        trials=lambda facts, totals: confusion.counts(totals).true.sum(axis=-1),
        items=confusion.hits,
    )


def _beyond_chance(
    facts: Facts, of_counts: Callable[[Counts], Floats], *, labels: Any = None
) -> Statistic:
    confusion = Confusion(facts, labels)
    formula = confusion.formula(of_counts, slice(None))
    return Statistic(
        confusion.reduction,
        formula,
        confusion.classes,
        confusion.notes,
        undefined=f"{role('y_true')} or {role('y_pred')} holds a single class",
        unseen=partial(confusion.unseen, formula, slice(None)),
        items=confusion.hits,
    )


def _zero_division(value: Any) -> float | None:
    """None for the default, which warns."""
    if value is None or (isinstance(value, str) and value == "warn"):
        return None
    if value not in (0, 1) and value == value:
        raise InputError(
            f"{argument('zero_division')} is {show(value)}; it must be 0, 1, NaN or 'warn'."
        )
    return float(value)


def _averaged(
    facts: Facts, beta: float, average: str, *, labels: Any = None, zero_division: Any = None
) -> Statistic:
    confusion = Confusion(facts, labels)
    return _f_statistic(confusion, slice(confusion.declared), beta, average, zero_division)


def _binary(
    facts: Facts,
    beta: float,
    *,
    labels: Any = None,
    pos_label: Any = None,
    zero_division: Any = None,
) -> Statistic:
    known = facts.find(LABEL_PAIR_COUNTS).true_labels
    if labels is not None:
        known = list(dict.fromkeys([*declared_classes(labels, known[0]), *known]))
    positive = positive_class(pos_label, known, ", or use a metric such as f1_macro")
    confusion = Confusion(facts, labels, None if positive in known else positive)
    place = confusion.classes.index(positive)
    statistic = _f_statistic(confusion, slice(place, place + 1), beta, "binary", zero_division)
    return statistic._replace(labels=confusion.classes, settings={"pos_label": positive})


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
        kept = np.bincount(confusion.true, confusion.pairs.weights, classes.stop)[classes] == 0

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

    def caveat(totals: Floats, score: float) -> Note | None:
        counts = confusion.counts(totals[0], classes)
        if absent := [labels[k] for k in np.flatnonzero(counts.true == 0)]:
            text = (
                f"{role('y_true')} has no rows of {show_some(absent)}, so the mean leaves that "
                f"out. Pass {keyword('zero_division', 0)} to count it."
            )
            return Note("absent_class", text, UndefinedMetricWarning, classes=len(absent))
        unused = [labels[k] for k in np.flatnonzero(counts.predicted == 0)]
        if unused and (beta == PRECISION or average == "of_means"):
            text = (
                f"{role('y_pred')} never holds {show_some(unused)}, so its precision is "
                f"undefined and counts as 0. Pass {keyword('zero_division')} to choose."
            )
            return Note("unpredicted_class", text, UndefinedMetricWarning, classes=len(unused))
        return None

    def trials(facts: Facts, totals: Floats) -> Floats | None:
        counts = confusion.counts(totals, classes)
        if average == "micro":
            counts = pooled(counts)
            if (counts.true == counts.predicted).all():
                return counts.true
        return f_denominator(counts, beta) if beta in (PRECISION, RECALL) else None

    formula = confusion.formula(of_counts, classes)
    empty_class = (
        f"a class has no true or no predicted rows; pass {keyword('zero_division')} to give it "
        "a value"
    )
    return Statistic(
        confusion.reduction,
        formula,
        labels,
        confusion.notes,
        undefined=empty_class if chosen is None else None,
        caveat=caveat if in_a_mean and chosen is None else None,
        items=confusion.hits,
        trials=None if in_a_mean else trials,
        unseen=partial(confusion.unseen, formula, classes),
    )


def _averaged_fbeta(
    facts: Facts, average: str, *, beta: Any = None, labels: Any = None, zero_division: Any = None
) -> Statistic:
    return _averaged(facts, _beta(beta), average, labels=labels, zero_division=zero_division)


def _binary_fbeta(
    facts: Facts,
    *,
    beta: Any = None,
    labels: Any = None,
    pos_label: Any = None,
    zero_division: Any = None,
) -> Statistic:
    return _binary(
        facts, _beta(beta), labels=labels, pos_label=pos_label, zero_division=zero_division
    )


def _beta(beta: Any) -> float:
    if beta is None:
        raise InputError(
            f"fbeta needs {keyword('beta')}: 2 favours recall, 0.5 precision, and 1 gives f1."
        )
    return RECALL if beta == RECALL else real_number(beta, "beta", 0, 1e100)


# Each measure's title, beta (None if the caller gives it) and meaning for one class.
_MEASURES = {
    "precision": ("precision", PRECISION, "The share of a class's predictions that are right"),
    "recall": ("recall", RECALL, "The share of a class's true rows that are found"),
    "f1": ("F1", 1.0, "The harmonic mean of a class's precision and recall"),
    "fbeta": ("F-beta", None, "F1, with recall counting beta times as much as precision"),
}
# The start of each average's title, and how it treats the classes.
_AVERAGED = {
    "macro": ("macro-", "averaged over the classes"),
    "micro": ("micro-", "with the counts of all classes pooled"),
    "weighted": ("weighted ", "averaged over the classes by their true rows"),
    "per_class": ("per-class ", "for each class"),
}
_define = partial(Definition, family=LABEL_PAIRS)


def _of_positive_class(name: str) -> Definition:
    title, beta, meaning = _MEASURES[name]
    return _define(
        name,
        prepare=_binary_fbeta if beta is None else _binary,
        parameters=() if beta is None else (beta,),
        title=title,
        help=f"{meaning}, for the positive class.",
        lenient_to_missing=beta != RECALL,
    )


def _of_average(name: str, average: str) -> Definition:
    (title, beta, meaning), (prefix, treatment) = _MEASURES[name], _AVERAGED[average]
    return _define(
        f"{name}_{average}",
        prepare=_averaged_fbeta if beta is None else _averaged,
        parameters=(average,) if beta is None else (beta, average),
        title=prefix + title,
        help=f"{meaning}, {treatment}.",
        lenient_to_missing=beta != RECALL,
        per_label=average == "per_class",
    )


_FIXED_BETA = ("precision", "recall", "f1")
DEFINITIONS = [
    _define("accuracy", prepare=_accuracy, title="accuracy", help="The share of right answers."),
    _define(
        "balanced_accuracy",
        prepare=_averaged,
        parameters=(RECALL, "macro"),
        title="balanced accuracy",
        help="The mean over the classes of their recall.",
    ),
    _define(
        "mcc",
        prepare=_beyond_chance,
        parameters=(mcc,),
        bounds=(-1.0, 1.0),
        title="MCC",
        help="Matthews' correlation between the true and the predicted classes.",
    ),
    _define(
        "cohen_kappa",
        prepare=_beyond_chance,
        parameters=(cohen_kappa,),
        bounds=(-1.0, 1.0),
        title="Cohen's kappa",
        help="Agreement beyond chance, as a share of the most there could be.",
    ),
    *map(_of_positive_class, _FIXED_BETA),
    *(_of_average(name, average) for name in _FIXED_BETA for average in _AVERAGED),
    _of_positive_class("fbeta"),
    *(_of_average("fbeta", average) for average in _AVERAGED),
    _define(
        "f1_of_means",
        prepare=_averaged,
        parameters=(1.0, "of_means"),
        title="F1 of means",
        help="The harmonic mean of macro-precision and macro-recall.",
        lenient_to_missing=True,
    ),
]
