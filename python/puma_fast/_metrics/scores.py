"""Metrics of scores and probabilities against true labels."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Floats, Ints
from puma_fast._engine.cells import Cells
from puma_fast._engine.ranks import Curves, Ranking, rank_each
from puma_fast._engine.sums import Bins
from puma_fast._inputs.arrays import check_lengths, numbers_with_gaps
from puma_fast._inputs.labels import as_labels
from puma_fast._inputs.options import whole_number
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast._metrics.classes import SMALL_CLASS, declared_classes, positive_class
from puma_fast._metrics.classification import class_mean
from puma_fast._metrics.definition import (
    UNIT,
    Definition,
    Doubt,
    Family,
    Rows,
    Statistic,
    Widening,
    mean_of,
)


def _read(metrics: list[str], y_true: Any, y_score: Any, *, labels: Any = None) -> Rows:
    truth = as_labels(y_true, "y_true")
    scores, gaps = numbers_with_gaps(y_score, "y_score", table=True)
    check_lengths({"y_true": truth, "y_score": scores})
    names = (
        list(getattr(y_score, "column_names", getattr(y_score, "columns", ())))
        if scores.ndim == 2 and labels is None
        else []
    )
    if (
        len(names) > 1
        and (classes := sorted(truth.distinct()[0])) != names
        and set(classes) == set(names)
    ):
        raise InputError(
            f"y_score's columns are {show_some(names)}, but are read in sorted order; "
            "pass labels=list(y_score.columns)."
        )
    if {"brier", "ece"} & set(metrics) and (outside := (scores < 0) | (scores > 1)).any():
        place = tuple(np.argwhere(outside)[0])
        raise InputError(
            f"y_score is {scores[place]} at row {place[0]}; brier and ece need probabilities, "
            "from 0 to 1."
        )
    return Rows((truth, *np.ascontiguousarray(scores.reshape(len(scores), -1).T)), gaps)


SCORED_LABELS = Family(("y_true", "y_score"), _read)


def _positives(cells: Cells, pos_label: Any) -> tuple[list[Any], Any, Bools]:
    """For one column of scores: the classes, the positive one, and its cells."""
    if len(cells.columns) > 2:
        raise InputError(
            f"y_score has {len(cells.columns) - 1} columns; pass the positive class's column "
            "alone, or use roc_auc_ovr."
        )
    known, places = cells.columns[0].distinct()
    positive = positive_class(pos_label, sorted(known), ", or use roc_auc_ovr")
    return sorted(known), positive, places == (known.index(positive) if positive in known else -1)


def _true_columns(cells: Cells, labels: Any) -> tuple[list[Any], Ints]:
    """For a column of scores per class: the classes, and the column of each cell's true one."""
    known, places = cells.columns[0].distinct()
    classes = sorted(known) if labels is None else declared_classes(labels, known[0])
    if len(classes) != len(cells.columns) - 1:
        raise InputError(
            f"y_score has {counted(len(cells.columns) - 1, 'column')}, but the classes are "
            f"{show_some(classes)}. Pass a column per class, and labels= to name the columns."
        )
    column = {label: k for k, label in enumerate(classes)}
    if unlisted := [label for label in known if label not in column]:
        raise InputError(f"y_true holds {show_some(unlisted)}, which labels lacks; add it.")
    return classes, np.array([column[label] for label in known])[places]


def rankings(cells: Cells) -> list[Ranking]:
    """Each column of scores, sorted."""
    return cells.once("rankings", lambda: rank_each(cells.columns[1:]))


def areas(totals: Floats) -> Floats:
    """The ROC AUC of each curve."""
    return totals[..., 2::3] / (totals[..., 0::3] * totals[..., 1::3])


def roc_auc(cells: Cells, *, pos_label: Any = None) -> Statistic:
    """The chance that a positive outscores a negative, ties counting half."""
    classes, positive, marked = _positives(cells, pos_label)
    return Statistic(
        Curves(rankings(cells), [marked]),
        lambda totals: areas(totals)[..., 0],
        classes,
        settings={"pos_label": positive},
        undefined="y_true holds only one class",
        widen=partial(_widen_auc, cells, [positive], [marked]),
    )


def roc_auc_ovr(cells: Cells, *, labels: Any = None) -> Statistic:
    """The mean over the classes of each one's AUC against the rest."""
    classes, columns = _true_columns(cells, labels)
    marked = [columns == k for k in range(len(classes))]
    # A class that only a resample lacks is left out of its mean; one that the data lacks is not.
    complete = np.bincount(columns, cells.weights(), len(classes)).all()

    def formula(totals: Floats) -> Floats:
        each = areas(totals)
        return class_mean(each, np.full(each.shape, 1.0 if complete else np.nan))

    return Statistic(
        Curves(rankings(cells), marked),
        formula,
        classes,
        undefined="y_true lacks one of the classes",
        widen=partial(_widen_auc, cells, classes, marked),
    )


def _widen_auc(
    cells: Cells, classes: list[Any], marked: list[Bools], doubt: Doubt
) -> Widening | None:
    """Newcombe's score interval, whose variance comes from the class sizes alone."""
    from statistics import NormalDist

    own, tails, rows = doubt.totals, doubt.tails, cells.row_counts()
    positives = np.array([rows[mask].sum() for mask in marked], dtype=np.float64)
    negatives = rows.sum() - positives
    smaller = np.minimum(positives, negatives)
    each = areas(own)[0]
    if smaller.min() >= SMALL_CLASS and 0 < each.mean() < 1:
        return None
    bounds = np.empty((2, 1))
    for side, tail in enumerate(tails):
        inner, outer = each.mean(), float(side)
        z = NormalDist().inv_cdf(min(max(tail, 1e-300), 1 - 1e-16))
        for _ in range(50):
            a = (inner + outer) / 2
            spread = 1 + ((positives + negatives) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
            variance = (a * (1 - a) * spread / (positives * negatives)).sum() / len(each) ** 2
            inside = (a - each.mean()) ** 2 <= z * z * variance
            inner, outer = (a, outer) if inside else (inner, a)
        bounds[side] = inner
    k = smaller.argmin()
    side_name = f"Class {show(classes[k])}"
    if negatives[k] < positives[k]:
        side_name = f"The rest beside class {show(classes[k])}"
    note = (
        f"{side_name} has {counted(int(smaller[k]), 'true row')}, and one score in it moves the "
        f"AUC by up to {1 / smaller[k] / len(each):.2g}; the interval allows for that."
    )
    return Widening("Newcombe", bounds, note)


def average_precision(cells: Cells, *, pos_label: Any = None) -> Statistic:
    """The mean, over the positives, of the precision at their score."""
    classes, positive, marked = _positives(cells, pos_label)
    return Statistic(
        Curves(rankings(cells), [marked], share=True),
        lambda totals: totals[..., 2] / totals[..., 0],
        classes,
        settings={"pos_label": positive},
        undefined="y_true holds no positive",
    )


def brier(cells: Cells, *, pos_label: Any = None, labels: Any = None) -> Statistic:
    """The mean squared error of the probabilities: summed over the columns, halved for two."""
    if len(cells.columns) == 2:
        classes, _, marked = _positives(cells, pos_label)
        return mean_of((cells.columns[1] - marked) ** 2, labels=classes, bounds=UNIT)
    classes, columns = _true_columns(cells, labels)
    squares = sum((scores - (columns == k)) ** 2 for k, scores in enumerate(cells.columns[1:]))
    return mean_of(np.asarray(squares) / (2 if len(classes) == 2 else 1), labels=classes)


def ece(cells: Cells, *, pos_label: Any = None, labels: Any = None, n_bins: Any = 10) -> Statistic:
    """Expected calibration error: the mean gap between probability and frequency, over bins.

    One column is the positive class's probability; of several, each row's highest counts.
    """
    n_bins = whole_number(n_bins, "n_bins", 1, 10_000)
    if len(cells.columns) == 2:
        (classes, _, right), confidence = _positives(cells, pos_label), cells.columns[1]
    else:
        classes, columns = _true_columns(cells, labels)
        table = np.array(cells.columns[1:])
        right, confidence = table.argmax(axis=0) == columns, table.max(axis=0)
    # Bins are closed on the right, as in scikit-learn's calibration_curve.
    bins = (np.arange(1, n_bins) / n_bins).searchsorted(confidence)
    gaps = right - confidence
    reducer = Bins(
        np.stack([bins, np.full_like(bins, n_bins)]).astype(np.int64),
        n_bins + 1,
        np.stack([gaps, np.ones(len(bins))]),
    )
    return Statistic(
        reducer,
        lambda totals: np.abs(totals[..., :-1]).sum(axis=-1) / totals[..., -1],
        classes,
        settings={"n_bins": n_bins},
        widen=partial(_widen_ece, cells, bins, gaps),
    )


def _widen_ece(cells: Cells, bins: Array, gaps: Floats, doubt: Doubt) -> Widening | None:
    """Noise adds to the gap of every bin whose true gap is near zero, so the bound goes lower."""
    importance = 1 if cells.sample_weight is None else cells.sample_weight
    sums, total = doubt.totals[0, :-1], doubt.totals[0, -1]
    spread = np.sqrt(np.bincount(bins, cells.weights() * importance * gaps**2, len(sums)))
    unclear = (np.abs(sums) < 3 * spread)[spread > 0]
    if not unclear.any():
        return None
    noise = doubt.rng.normal(size=(1000, len(unclear))) * spread[spread > 0]
    excess = np.quantile(np.where(unclear, np.abs(noise), noise).sum(axis=1), 1 - doubt.tails[0])
    note = "Sampling noise inflates ECE, so the lower bound allows for a better calibrated model."
    return Widening("bias", np.array([[(np.abs(sums).sum() - excess) / total], [np.nan]]), note)


_define = partial(Definition, family=SCORED_LABELS, counts_missing=False)
DEFINITIONS = [
    _define("roc_auc", prepare=roc_auc, separable=False),
    _define("roc_auc_ovr", prepare=roc_auc_ovr, separable=False),
    _define("average_precision", prepare=average_precision, separable=False),
    _define("brier", prepare=brier, higher_is_better=False, bounds=(0.0, 2.0)),
    _define("ece", prepare=ece, higher_is_better=False),
]
