"""Metrics of the confusion matrix. Each formula takes `Counts` of a batch of resamples."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.sample import Facts
from puma_fast._messages import (
    role,
)
from puma_fast._metrics.class_rates import (
    averaged,
    averaged_fbeta,
    binary,
    binary_fbeta,
    specificity,
)
from puma_fast._metrics.confusion import LABEL_PAIRS, Confusion, confusion_of
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.f_scores import (
    PRECISION,
    RECALL,
    Counts,
)
from puma_fast._metrics.multilabel import hamming_loss
from puma_fast._metrics.ordinal import weighted_kappa
from puma_fast._metrics.set_confusion import SetConfusion
from puma_fast._metrics.statistic import Statistic, mean_of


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
    confusion = confusion_of(facts, labels)
    if isinstance(confusion, SetConfusion):
        classes, notes = confusion.classes, confusion.notes
        return mean_of(confusion.hits, proportion=True, labels=classes, notes=notes)
    return Statistic(
        confusion.reduction,
        lambda totals: accuracy(confusion.counts(totals)),
        confusion.classes,
        confusion.notes,
        trials=lambda facts, totals: confusion.counts(totals).true.sum(axis=-1),
        items=confusion.hits,
        is_mean=True,
    )


def _beyond_chance(
    facts: Facts, of_counts: Callable[[Counts], Floats], *, labels: Any = None
) -> Statistic:
    confusion = Confusion(facts, labels)

    def formula(totals: Floats) -> Floats:
        return of_counts(confusion.counts(totals))

    return Statistic(
        confusion.reduction,
        formula,
        confusion.classes,
        confusion.notes,
        undefined=f"{role('y_true')} or {role('y_pred')} holds a single class",
        unseen=partial(confusion.unseen, formula, slice(None)),
        items=confusion.hits,
    )


def _kappa(facts: Facts, *, labels: Any = None, weights: Any = None) -> Statistic:
    if weights is None:
        return _beyond_chance(facts, cohen_kappa, labels=labels)
    return weighted_kappa(facts, weights, labels)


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
    "samples": ("per-item ", "taken over each item's labels and averaged over the items"),
}
# Each measure's formula, and what each average makes of it.
_FORMULAS = {
    "precision": "TP / (TP + FP)",
    "recall": "TP / (TP + FN)",
    "f1": "2 TP / (2 TP + FP + FN)",
    "fbeta": "(1 + beta^2) TP / ((1 + beta^2) TP + beta^2 FN + FP)",
    "macro": "mean over classes of {}",
    "micro": "{}, with each count summed over classes",
    "weighted": "mean over classes of {}, weighted by TP + FN",
    "per_class": "{}, for each class",
    "samples": "mean over rows of {}, counting a row's labels",
}
_one_label = partial(Definition, family=LABEL_PAIRS)
_define = partial(_one_label, multilabel=True)


def _of_positive_class(name: str) -> Definition:
    title, beta, meaning = _MEASURES[name]
    return _define(
        name,
        prepare=binary_fbeta if beta is None else binary,
        parameters=() if beta is None else (beta,),
        title=title,
        help=f"{meaning}, for the positive class.",
        formula=f"{_FORMULAS[name]}, for pos_label against the rest",
        lenient_to_missing=beta != RECALL,
    )


def _of_average(name: str, average: str) -> Definition:
    (title, beta, meaning), (prefix, treatment) = _MEASURES[name], _AVERAGED[average]
    return _define(
        f"{name}_{average}",
        prepare=averaged_fbeta if beta is None else averaged,
        parameters=(average,) if beta is None else (beta, average),
        title=prefix + title,
        help=f"{meaning}, {treatment}.",
        formula=_FORMULAS[average].format(_FORMULAS[name]),
        lenient_to_missing=beta != RECALL and average != "samples",
        per_label=average == "per_class",
    )


_FIXED_BETA = ("precision", "recall", "f1")
DEFINITIONS = [
    _define(
        "accuracy",
        prepare=_accuracy,
        title="accuracy",
        help="The share of right answers.",
        formula="mean(y_pred == y_true); for multilabel data the whole sets must be equal",
    ),
    _one_label(
        "balanced_accuracy",
        prepare=averaged,
        parameters=(RECALL, "macro"),
        title="balanced accuracy",
        help="The mean over the classes of their recall.",
        formula="mean over classes of TP / (TP + FN)",
    ),
    _one_label(
        "mcc",
        prepare=_beyond_chance,
        parameters=(mcc,),
        bounds=(-1.0, 1.0),
        title="MCC",
        help="Matthews' correlation between the true and the predicted classes.",
        formula="cov(y_true, y_pred) / sqrt(var(y_true) * var(y_pred)), of one-hot labels",
    ),
    _one_label(
        "cohen_kappa",
        prepare=_kappa,
        bounds=(-1.0, 1.0),
        title="Cohen's kappa",
        help="Agreement beyond chance, as a share of the most there could be.",
        formula="1 - mean(cost) / its mean by chance. A miss costs 1, or with weights the number "
        "of steps by which it misses, or its square",
    ),
    *map(_of_positive_class, _FIXED_BETA),
    *(_of_average(name, average) for name in _FIXED_BETA for average in _AVERAGED),
    _of_positive_class("fbeta"),
    *(_of_average("fbeta", average) for average in _AVERAGED),
    _define(
        "f1_of_means",
        prepare=averaged,
        parameters=(1.0, "of_means"),
        title="F1 of means",
        help="The harmonic mean of macro-precision and macro-recall.",
        formula="2 P R / (P + R), with P = precision_macro and R = recall_macro",
        lenient_to_missing=True,
    ),
    _one_label(
        "specificity",
        prepare=specificity,
        title="specificity",
        help="The share of the rows outside the positive class that are rightly kept out of it.",
        formula="TN / (TN + FP), for pos_label against the rest",
    ),
    _define(
        "hamming_loss",
        prepare=hamming_loss,
        higher_is_better=False,
        title="Hamming loss",
        help="The share of labels that are wrongly given or wrongly withheld.",
        formula="mean((FP + FN) / labels) over rows; for single labels, 1 - accuracy",
    ),
]
