"""Precision, recall and F as formulas of counts per class, and their options."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._inputs.options import real_number
from puma_fast._messages import InputError, argument, keyword, show

PRECISION, RECALL = 0.0, math.inf
"""The betas at which the F-score is precision and recall."""


class Counts(NamedTuple):
    """The weight per class, as (resamples, classes)."""

    hits: Floats
    true: Floats
    predicted: Floats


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


def checked_zero_division(value: Any) -> float | None:
    """None for the default, which warns."""
    if value is None or (isinstance(value, str) and value == "warn"):
        return None
    if value not in (0, 1) and value == value:
        raise InputError(
            f"{argument('zero_division')} is {show(value)}; it must be 0, 1, NaN or 'warn'."
        )
    return float(value)


def checked_beta(beta: Any) -> float:
    if beta is None:
        raise InputError(
            f"fbeta needs {keyword('beta')}: 2 favours recall, 0.5 precision, and 1 gives f1."
        )
    return RECALL if beta == RECALL else real_number(beta, "beta", 0, 1e100)


def lacking(beta: float) -> str:
    """The labels without which the score is undefined."""
    return {PRECISION: "predicted", RECALL: "true"}.get(beta, "true or predicted")
