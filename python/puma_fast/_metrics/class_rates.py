"""Precision, recall, F and specificity: of one class against the rest, or averaged over all."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.apart import Apart
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.sample import Facts
from puma_fast._messages import (
    Note,
    UndefinedMetricWarning,
    keyword,
    role,
    show_some,
)
from puma_fast._metrics.classes import declared_classes, positive_class
from puma_fast._metrics.confusion import Confusion, confusion_of, places_of
from puma_fast._metrics.f_scores import (
    PRECISION,
    RECALL,
    Counts,
    checked_beta,
    checked_zero_division,
    class_mean,
    f_denominator,
    f_score,
    pooled,
)
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS
from puma_fast._metrics.multilabel import micro_average, samples_average
from puma_fast._metrics.set_confusion import SetConfusion
from puma_fast._metrics.set_counts import SetCounts
from puma_fast._metrics.set_shortcut import Mean, first_order
from puma_fast._metrics.statistic import Statistic, sums_of
from puma_fast._metrics.unseen import Unseen, unseen_among


def averaged(
    facts: Facts, beta: float, average: str, *, labels: Any = None, zero_division: Any = None
) -> Statistic:
    if average == "samples":
        return samples_average(facts, beta, labels=labels, zero_division=zero_division)
    confusion = confusion_of(facts, labels)
    if isinstance(confusion, SetConfusion) and average == "micro":
        return micro_average(confusion, beta, zero_division)
    statistic = _f_statistic(confusion, slice(confusion.declared), beta, average, zero_division)
    if isinstance(confusion, Confusion):
        return statistic
    if average == "per_class":
        return statistic._replace(reduction=confusion.reduction._replace(kind=Apart))
    mean = Mean(statistic.formula, average, beta, checked_zero_division(zero_division))
    return statistic._replace(
        linear=first_order(facts, confusion.reduction, confusion.classes, mean)
    )


def _against_the_rest(
    facts: Facts, labels: Any, pos_label: Any, remedy: str = ""
) -> tuple[Confusion | SetConfusion, int]:
    """With the positive class's place."""
    found: Any = facts.find(LABEL_PAIR_COUNTS)
    if isinstance(found, SetCounts):
        return SetConfusion.of_one_label(facts, labels, pos_label), 0
    known = facts.overall.find(LABEL_PAIR_COUNTS).true_labels
    if labels is not None:
        known = list(dict.fromkeys([*declared_classes(labels, known[0]), *known]))
    positive = positive_class(pos_label, known, remedy)
    confusion = Confusion(facts, labels, None if positive in known else positive, found)
    return confusion, confusion.classes.index(positive)


def binary(
    facts: Facts,
    beta: float,
    *,
    labels: Any = None,
    pos_label: Any = None,
    zero_division: Any = None,
) -> Statistic:
    remedy = ", or use a metric such as f1_macro"
    confusion, place = _against_the_rest(facts, labels, pos_label, remedy)
    statistic = _f_statistic(confusion, slice(place, place + 1), beta, "binary", zero_division)
    classes = confusion.classes
    return statistic._replace(labels=classes, settings={"pos_label": classes[place]})


def _negatives(cells: Cells, classes: tuple[Any, ...], positive: int) -> list[Floats]:
    """The true negatives, and all negatives. A stray or absent answer is wrong here too."""
    true, predicted = places_of(cells, classes)
    negative = true != positive
    rejected = (predicted != positive) & (predicted < len(classes))
    return [(negative & rejected).astype(np.float64), negative.astype(np.float64)]


def specificity(
    facts: Facts, *, labels: Any = None, pos_label: Any = None, zero_division: Any = None
) -> Statistic:
    confusion, place = _against_the_rest(facts, labels, pos_label)
    assert isinstance(confusion, Confusion)
    classes, chosen = confusion.classes, checked_zero_division(zero_division)

    def formula(totals: Floats) -> Floats:
        right, negatives = totals[..., 0], totals[..., 1]
        return np.where(negatives > 0, right / negatives, np.nan if chosen is None else chosen)

    def unseen(facts: Facts, totals: Floats) -> Unseen:
        weight = np.delete(confusion.unit_weights(facts), place)[:-1].max(initial=0)
        return unseen_among(weight * np.array([[[0, 1, 1], [1, 1, 1]]]), formula, totals)

    return Statistic(
        sums_of(bind(_negatives, tuple(classes), place)),
        formula,
        classes,
        confusion.notes,
        {"pos_label": classes[place]},
        undefined=f"{role('y_true')} has no negative rows" if chosen is None else None,
        trials=lambda facts, totals: totals[..., 1],
        unseen=unseen,
        items=confusion.hits,
    )


def _f_statistic(
    confusion: Confusion | SetConfusion,
    classes: slice,
    beta: float,
    average: str,
    zero_division: Any,
) -> Statistic:
    chosen, labels = checked_zero_division(zero_division), confusion.classes[classes]
    in_a_mean = average in ("macro", "weighted", "of_means")
    fill = chosen if chosen is not None else 0.0 if in_a_mean else math.nan
    # A class with no true rows is left out of a mean. Given zero_division, one that has none in
    # the data itself stays in, as in scikit-learn.
    kept = None
    if chosen is not None:
        kept = confusion.true_weights[classes] == 0

    def macro(counts: Counts, beta: float) -> Floats:
        present = counts.true > 0 if kept is None else (counts.true > 0) | kept
        return class_mean(f_score(counts, beta, fill), present.astype(np.float64))

    def formula(totals: Floats) -> Floats:
        counts = confusion.counts(totals, classes)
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


def averaged_fbeta(
    facts: Facts, average: str, *, beta: Any = None, labels: Any = None, zero_division: Any = None
) -> Statistic:
    return averaged(facts, checked_beta(beta), average, labels=labels, zero_division=zero_division)


def binary_fbeta(
    facts: Facts,
    *,
    beta: Any = None,
    labels: Any = None,
    pos_label: Any = None,
    zero_division: Any = None,
) -> Statistic:
    return binary(
        facts, checked_beta(beta), labels=labels, pos_label=pos_label, zero_division=zero_division
    )
