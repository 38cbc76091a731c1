"""From an estimate to its interval, by the estimate's method."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._intervals import formulas
from puma_fast._intervals.adjusted import spanning
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.settings import NOISE
from puma_fast._messages import Note, counted, keyword
from puma_fast._metrics.statistic import Observed

# An unseen unit gets a note if it moves the estimate by more than so many standard errors.
_NOTICED = 0.7


class Interval(NamedTuple):
    bounds: Floats
    """(2, scores)."""
    standard_error: Floats
    method: str
    """The one that was really used."""
    notes: list[Note]


# Each method gives the bounds of score k from its defined resamples, or None where the data varies
# too little for it.


def _percentile(estimate: Estimate, k: int, values: Floats, tails: Floats) -> Floats:
    return formulas.percentile(values, tails)


def _basic(estimate: Estimate, k: int, values: Floats, tails: Floats) -> Floats:
    return formulas.basic(estimate.value[k], values, tails)


def _normal(estimate: Estimate, k: int, values: Floats, tails: Floats) -> Floats:
    error = estimate.bootstrap_error[k] if len(values) > 1 else 0.0
    return float(estimate.value[k]) + float(error) * formulas.normal_quantiles(tails)


def _bca(estimate: Estimate, k: int, values: Floats, tails: Floats) -> Floats | None:
    assert estimate.jackknife
    acceleration = estimate.jackknife.acceleration[k]
    return formulas.bca(estimate.value[k], values, acceleration, tails)


def _studentized(estimate: Estimate, k: int, values: Floats, tails: Floats) -> Floats | None:
    assert estimate.pivots
    scores, errors = estimate.pivots
    return formulas.studentized(estimate.value[k], scores[:, k], errors[:, k], tails)


_METHODS: dict[str, Callable[[Estimate, int, Floats, Floats], Floats | None]] = {
    "percentile": _percentile,
    "basic": _basic,
    "normal": _normal,
    "BCa": _bca,
    "studentized": _studentized,
}


def interval(estimate: Estimate) -> Interval:
    settings, value = estimate.settings, estimate.value + estimate.offset
    error = estimate.bootstrap_error
    if settings.auto:
        bounds, method, notes = _of_auto(estimate)
        bounds = np.where(np.isnan(bounds), np.array(estimate.limits)[:, None], bounds)
        bounds = np.clip(spanning(bounds, np.stack([value, value])), *estimate.limits)
        error = estimate.unbiased_error if estimate.few_clusters else error
    else:
        bounds, method, notes = _from_resamples(estimate)
    notes += _oddities(estimate, bounds)
    for side in {0, 1}.difference(settings.sides):
        bounds[side] = (estimate.limits if settings.auto else (-math.inf, math.inf))[side]
    return Interval(np.where(np.isnan(value), np.nan, bounds), error, method, notes)


def _of_auto(estimate: Estimate) -> tuple[Floats, str, list[Note]]:
    score, settings, method = estimate.scores[0], estimate.settings, estimate.method
    if method == "Wilson" and (trials := score.trials) is not None:
        each = zip(score.value, trials, strict=True)
        return np.array([formulas.wilson(*pair, settings.tails()) for pair in each]).T, method, []
    bounds, notes = estimate.adjusted.bounds + estimate.offset, _unseen_notes(estimate)
    if not estimate.sides and score.statistic.allowance and not np.isnan(score.value).all():
        rng = np.random.default_rng(settings.key(NOISE))
        observed = Observed(score.facts, score.totals, settings.tails(), rng)
        if allowance := score.statistic.allowance(observed):
            bounds, method = spanning(bounds, allowance.bounds), f"{method}+{allowance.method}"
            notes.append(allowance.note)
    return bounds, method, notes


def _unseen_notes(estimate: Estimate) -> list[Note]:
    if np.isnan(estimate.value).all():
        return []
    draws, tail = estimate.adjusted, estimate.settings.tails()[0]
    notes = [estimate.unseen.note] if estimate.unseen.note else []
    unit = "cluster" if estimate.scores[0].sample.clustered else "row"
    reach = np.abs(draws.reach).max(axis=0)
    if (matters := reach > _NOTICED * estimate.bootstrap_error).any():
        text = (
            f"One more {unit} could move the {'difference' if estimate.sides else 'score'} by "
            f"{reach[matters].max():.2g}; the interval allows for that."
        )
        notes.append(Note("unseen_unit", text))
    if (unbounded := draws.unbounded[estimate.settings.sides].max()) > tail:
        units = min(score.sample.units for score in estimate.scores)
        needed = math.ceil(units * math.log(tail) / math.log(unbounded) - 1e-6)
        if estimate.scores[0].statistic.group_sizes:
            text = (
                "The smaller class has too few rows to bound the difference; "
                f"it takes {math.ceil(-math.log2(tail))}."
            )
            notes.append(Note("unbounded_ranking", text))
        else:
            text = (
                "The quantile may lie beyond all the values seen, so the interval is open at that "
                f"end; it takes {counted(needed, unit)} to bound it."
            )
            notes.append(Note("unbounded_quantile", text, needed=needed))
    return notes


def _from_resamples(estimate: Estimate) -> tuple[Floats, str, list[Note]]:
    """The bounds, with the percentile interval's for each score that the method fails on."""
    method, tails = estimate.method, estimate.settings.tails()
    bounds, failed = np.full((2, len(estimate.value)), np.nan), 0
    for k, (value, column) in enumerate(zip(estimate.value, estimate.distribution.T, strict=True)):
        values = formulas.defined(column)
        if len(values) and not math.isnan(value):
            found = _METHODS[method](estimate, k, values, tails)
            failed += found is None
            bounds[:, k] = _percentile(estimate, k, values, tails) if found is None else found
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


def _oddities(estimate: Estimate, bounds: Floats) -> list[Note]:
    notes, resamples, undefined = [], estimate.settings.n_resamples, estimate.undefined_resamples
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
