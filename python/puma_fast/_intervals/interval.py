"""From an estimate to its interval, by the estimate's method."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._intervals import auto, formulas
from puma_fast._intervals.estimate import Estimate
from puma_fast._messages import Note, counted, keyword


class Interval(NamedTuple):
    bounds: Floats
    """(2, scores)."""
    standard_error: Floats
    method: str
    """The one that was really used."""
    notes: list[Note]


# Each method gives the bounds of score k, or None where the data varies too little for it.


def _percentile(estimate: Estimate, k: int, tails: Floats) -> Floats:
    return formulas.percentile(estimate.ordered[k], tails)


def expanded_tails(estimate: Estimate, tails: Floats) -> Floats:
    """For percentiles as far out as a t interval's ends would be."""
    ends = formulas.student_quantiles(tails, estimate.degrees_of_freedom) * estimate.inflation
    return np.array([formulas.normal_cdf(end) for end in ends])


def _expanded_percentile(estimate: Estimate, k: int, tails: Floats) -> Floats:
    return _percentile(estimate, k, expanded_tails(estimate, tails))


def _basic(estimate: Estimate, k: int, tails: Floats) -> Floats:
    return formulas.basic(estimate.value[k], estimate.ordered[k], tails)


def _normal(estimate: Estimate, k: int, tails: Floats) -> Floats:
    error = estimate.bootstrap_error[k] if len(estimate.ordered[k]) > 1 else 0.0
    return float(estimate.value[k]) + float(error) * formulas.normal_quantiles(tails)


def _bca(estimate: Estimate, k: int, tails: Floats) -> Floats | None:
    assert estimate.jackknife
    acceleration = estimate.jackknife.acceleration[k]
    return formulas.bca(estimate.value[k], estimate.ordered[k], acceleration, tails)


def _studentized(estimate: Estimate, k: int, tails: Floats) -> Floats | None:
    assert estimate.pivots
    scores, errors = estimate.pivots
    return formulas.studentized(estimate.value[k], scores[:, k], errors[:, k], tails)


def _jackknife_t(estimate: Estimate, k: int, tails: Floats) -> Floats:
    quantiles = formulas.student_quantiles(tails, estimate.degrees_of_freedom)
    return float(estimate.value[k]) + float(estimate.unbiased_error[k]) * quantiles


_METHODS: dict[str, Callable[[Estimate, int, Floats], Floats | None]] = {
    "percentile": _percentile,
    "expanded percentile": _expanded_percentile,
    "basic": _basic,
    "normal": _normal,
    "BCa": _bca,
    "studentized": _studentized,
    "jackknife": _jackknife_t,
}


def interval(estimate: Estimate) -> Interval:
    score, settings = estimate.scores[0], estimate.settings
    error = estimate.unbiased_error if estimate.method == "jackknife" else estimate.bootstrap_error
    if estimate.method == "Wilson" and (trials := auto.trials(score)) is not None:
        bounds, method, notes = (
            auto.wilson_bounds(score, trials, settings.tails()),
            "Wilson",
            list[Note](),
        )
    else:
        bounds, method, notes = _from_resamples(estimate)
        single = len(estimate.scores) == 1
        if settings.auto and single and (allowance := auto.allowance(score, settings)):
            bounds = _spanning(bounds, allowance.bounds)
            method += f"+{allowance.method}"
            notes.append(allowance.note)
    value = estimate.value + estimate.offset
    if settings.auto:
        bounds = np.where(np.isnan(bounds), np.array(estimate.limits)[:, None], bounds)
        bounds = np.clip(_spanning(bounds, np.stack([value, value])), *estimate.limits)
    notes += _oddities(estimate, bounds)
    for side in {0, 1}.difference(settings.sides):
        bounds[side] = (estimate.limits if settings.auto else (-math.inf, math.inf))[side]
    return Interval(np.where(np.isnan(value), np.nan, bounds), error, method, notes)


def _from_resamples(estimate: Estimate) -> tuple[Floats, str, list[Note]]:
    """The bounds, with the percentile interval's for each score that the method fails on."""
    method, tails = estimate.method, estimate.settings.tails()
    bounds, failed = np.full((2, len(estimate.value)), np.nan), 0
    for k, value in enumerate(estimate.value):
        if len(estimate.ordered[k]) and not math.isnan(value):
            found = _METHODS[method](estimate, k, tails)
            failed += found is None
            bounds[:, k] = _percentile(estimate, k, tails) if found is None else found
    bounds += estimate.offset
    if not failed:
        return bounds, method, []
    which = "" if estimate.scores[0].scalar else f" for {counted(failed, 'score')}"
    text = (
        f"The {method} interval is undefined{which} on this data, which varies too little; "
        "the percentile interval is the fallback."
    )
    used = "percentile" if failed == len(estimate.value) else method
    return bounds, used, [Note("fallback", text, scores=failed)]


def _spanning(first: Floats, second: Floats) -> Floats:
    """The least intervals that hold both. A NaN holds nothing."""
    return np.stack([np.fmin(first, second)[0], np.fmax(first, second)[1]])


def _oddities(estimate: Estimate, bounds: Floats) -> list[Note]:
    notes, resamples = [], len(estimate.distribution)
    undefined = max(resamples - len(ordered) for ordered in estimate.ordered)
    if undefined and not np.isnan(estimate.value).all():
        text = (
            f"{'' if estimate.scores[0].scalar else 'Up to '}{undefined:,} of {resamples:,} "
            "resamples were undefined, and are left out."
        )
        notes.append(Note("undefined_resamples", text, resamples=undefined))
    if (bounds[1] - bounds[0] <= 1e-14 * np.abs(estimate.value)).any():
        text = (
            "The interval has zero width: the resamples hardly vary, which does not prove that "
            "new data would not."
        )
        notes.append(Note("zero_width", text))
    error = estimate.bootstrap_error
    if len(estimate.scores) > 1 and ((error > 0) & (error < 10 * estimate.tolerance)).any():
        text = (
            f"The scores are so large that rounding hides differences under "
            f"{estimate.tolerance.max():.1g}; subtract a constant from the data."
        )
        notes.append(Note("lost_to_rounding", text))
    used, (least, greatest) = bounds[estimate.settings.sides], estimate.limits
    if ((used < least) | (used > greatest)).any():
        text = (
            f"A bound is outside the possible range; {keyword('method', 'auto')} stays within it."
        )
        notes.append(Note("out_of_range", text))
    return notes
