"""scikit-learn's metrics of predicted labels. The classes are the labels of both columns."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._dropins.arguments import distinct_labels, row_weights
from puma_fast._dropins.label_sets import SetPairs
from puma_fast._dropins.undefined import warn_undefined
from puma_fast._inputs.arrays import as_column, check_indexes, refuse_gaps
from puma_fast._inputs.label_sets import LabelSets
from puma_fast._inputs.labels import Labels, near_duplicates
from puma_fast._inputs.options import flag, one_of
from puma_fast._messages import InputError, counted, show, show_some, warn
from puma_fast._metrics.classes import declared_classes
from puma_fast._metrics.confusion import LABEL_PAIRS
from puma_fast._metrics.f_scores import (
    PRECISION,
    RECALL,
    Counts,
    checked_beta,
    checked_zero_division,
    class_mean,
    f_denominator,
    f_score,
    lacking,
    pooled,
)

_AVERAGES = ("macro", "binary", "micro", "weighted", "samples")


def pairs_of(y_true: Any, y_pred: Any, sample_weight: Any) -> LabelPairs | SetPairs:
    check_indexes([("y_true", y_true), ("y_pred", y_pred), ("sample_weight", sample_weight)])
    rows = LABEL_PAIRS.read([], y_true, y_pred)
    if rows.objection:
        raise InputError(rows.objection)
    refuse_gaps(rows.missing, "y_pred", "fill it in, or use pf.score with missing='wrong'")
    truth: Any
    predicted: Any
    truth, predicted = rows.columns
    return (SetPairs if isinstance(truth, LabelSets) else LabelPairs)(
        truth, predicted, sample_weight
    )


class LabelPairs:
    """Pairs of a true and a predicted label, with their weights."""

    def __init__(self, truth: Labels, predicted: Labels, sample_weight: Any) -> None:
        columns = [truth, predicted]
        self.weights: Array | None = row_weights(sample_weight, columns[0])
        if self.weights is None:
            columns, self.weights = distinct_labels(*columns)
        self._true, self._predicted = columns[0].distinct(), columns[1].distinct()
        self.true_labels = self._true[0]
        self.labels = sorted({*self.true_labels, *self._predicted[0]})
        if isinstance(self.labels[0], str) and (alike := near_duplicates(self.labels)):
            warn(alike)

    def classes(self, labels: Any) -> list[Any]:
        return self.labels if labels is None else declared_classes(labels, self.labels[0])

    def places(self, classes: list[Any]) -> list[Array]:
        """Each pair's true and predicted class. Other labels come after the last class."""
        place, other = {label: k for k, label in enumerate(classes)}, len(classes)
        return [
            np.array([place.get(label, other) for label in labels])[places]
            for labels, places in (self._true, self._predicted)
        ]

    def counts(self, classes: list[Any]) -> Counts:
        true, predicted = self.places(classes)
        size = len(classes)
        hits = np.where(true == predicted, true, size)
        return Counts._make(
            np.bincount(k, self.weights, size)[:size] for k in (hits, true, predicted)
        )

    def right(self) -> Floats:
        """The weight of the right answers, and that of all."""
        counts = self.counts(self.labels)
        return np.array([counts.hits.sum(), counts.true.sum()])


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: Any = None,
) -> Array:
    """The table of true classes (rows) against predicted ones (columns).

    Items with a label outside `labels` are not in it. `normalize` divides by the sums of the
    rows ("true"), of the columns ("pred") or of the table ("all").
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
    sums = table.sum(axis=axes[one_of(normalize, "normalize", axes)], keepdims=True)
    shares: Floats = table / np.where(sums > 0, sums, 1)
    return shares


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of right answers, or their number if `normalize` is False.

    A multilabel answer is right only if it is the whole true set.
    """
    right, every = pairs_of(y_true, y_pred, sample_weight).right()
    return float(right / every if flag(normalize, "normalize") else right)


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Array | None]:
    """Precision, recall, F-beta and true rows: per class, or averaged with None for the last."""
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


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """TP / (TP + FP).

    `average` is "binary", "micro", "macro", "weighted", None (per class), or for multilabel data
    "samples" (the mean over the items).
    """
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(PRECISION, zero_division, "precision")


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """TP / (TP + FN), with the options of `precision_score`."""
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(RECALL, zero_division, "recall")


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """2 TP / (2 TP + FP + FN), with the options of `precision_score`."""
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(1.0, zero_division, "f-score")


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The F-score in which recall counts `beta` times as much as precision."""
    scorer = Scorer(pairs_of(y_true, y_pred, sample_weight), labels, pos_label, average)
    return scorer.score(checked_beta(beta), zero_division, "f-score")


class Scorer:
    """The F-scores of one choice of classes, under one kind of average."""

    def __init__(
        self, pairs: LabelPairs | SetPairs, labels: Any, pos_label: Any, average: Any
    ) -> None:
        if average is not None:
            average = one_of(average, "average", _AVERAGES)
        if average == "binary" and isinstance(pairs, SetPairs):
            raise InputError(
                "average is 'binary', but y_true is multilabel. "
                "Pass average='macro', 'micro', 'weighted', 'samples' or None."
            )
        if average == "binary":
            self.classes = [_positive(pairs.labels, pos_label)]
        else:
            self.classes = pairs.classes(labels)
            if pos_label not in (None, 1):
                warn(
                    f"pos_label={show(pos_label)} has no effect with average={average!r}; "
                    "to score that class alone, pass it in labels=."
                )
        self.average, self._row_weights = average, None
        if average != "samples":
            self.counts = pairs.counts(self.classes)
        elif isinstance(pairs, SetPairs):
            self.counts, self._row_weights = pairs.counts_by_row(self.classes), pairs.weights
        else:
            raise InputError(
                "average is 'samples', which is for multilabel data. With one label per item, "
                "use 'micro'."
            )

    def score(self, beta: float, zero_division: Any, name: str | None) -> Any:
        """A float, or an array per class. If `name` is None, an undefined score does not warn."""
        counts = pooled(self.counts) if self.average == "micro" else self.counts
        fill = checked_zero_division(zero_division)
        with np.errstate(invalid="ignore"):
            scores = f_score(counts, beta, np.nan if fill is None else fill)
            if fill is None and (undefined := np.isnan(scores)).any():
                scores[undefined] = 0
                if name:
                    self._warn(beta, name)
            if self.average is None:
                return scores
            if self._row_weights is not None:
                return float(class_mean(scores, self._row_weights))
            # Where no class with a score has true rows, scikit-learn takes the plain mean.
            weighted = self.average == "weighted" and counts.true[~np.isnan(scores)].any()
            return float(class_mean(scores, counts.true if weighted else np.ones(len(scores))))

    def _warn(self, beta: float, name: str) -> None:
        empty = np.flatnonzero(f_denominator(self.counts, beta) == 0)
        if self.average == "samples":
            cause = f"There are no {lacking(beta)} labels in {counted(len(empty), 'row')}"
        else:
            classes = show_some([self.classes[k] for k in empty])
            cause = f"There are no {lacking(beta)} rows of {classes}"
        warn_undefined(
            f"{cause}, so the {name} is undefined and counts as 0. Pass zero_division= to choose."
        )


def _positive(known: list[Any], pos_label: Any) -> Any:
    if len(known) > 2:
        raise InputError(
            f"average is 'binary', but the labels are {show_some(known)}. "
            "Pass average='macro', 'micro', 'weighted' or None."
        )
    if pos_label in known or (len(known) == 1 and pos_label is not None):
        return pos_label
    raise InputError(f"pos_label is {show(pos_label)}; it must be one of {show_some(known)}.")
