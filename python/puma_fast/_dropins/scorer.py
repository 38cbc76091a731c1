"""What scikit-learn's metrics of predicted labels share: the pairs, and their F-scores."""

from __future__ import annotations

from typing import Any, get_args

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._dropins.arguments import distinct_labels, row_weights
from puma_fast._dropins.label_sets import SetPairs
from puma_fast._dropins.undefined import warn_undefined
from puma_fast._inputs.arrays import check_indexes, refuse_gaps, rereadable
from puma_fast._inputs.label_sets import LabelSets
from puma_fast._inputs.labels import Labels, near_duplicates
from puma_fast._inputs.options import one_of
from puma_fast._messages import InputError, counted, show, show_some, warn
from puma_fast._metrics.classes import declared_classes
from puma_fast._metrics.confusion import LABEL_PAIRS
from puma_fast._metrics.f_scores import (
    Counts,
    checked_zero_division,
    class_mean,
    f_denominator,
    f_score,
    lacking,
    pooled,
)
from puma_fast._types import (
    Average,
)


def pairs_of(y_true: Any, y_pred: Any, sample_weight: Any) -> LabelPairs | SetPairs:
    check_indexes([("y_true", y_true), ("y_pred", y_pred), ("sample_weight", sample_weight)])
    rows = LABEL_PAIRS.read([], *rereadable([y_true, y_pred]))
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


class Scorer:
    """The F-scores of one choice of classes, under one kind of average."""

    def __init__(
        self, pairs: LabelPairs | SetPairs, labels: Any, pos_label: Any, average: Any
    ) -> None:
        if average is not None:
            average = one_of(average, "average", get_args(Average))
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

    def score(self, beta: float, zero_division: Any, name: str | None) -> float | Floats:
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
