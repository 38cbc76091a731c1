"""From an estimate to its interval, by the estimate's method."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._intervals import formulas
from puma_fast._intervals.adjusted import spanning
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.settings import NOISE
from puma_fast._messages import Note, counted, keyword
from puma_fast._metrics.statistic import Observed

# An unseen unit gets a note if it moves the estimate by more than so many standard errors.
_NOTICED = 0.7
_ZERO_WIDTH = Note(
    "zero_width",
    "The interval has zero width: the resamples hardly vary, which does not prove that new data "
    "would not.",
)


class Interval(NamedTuple):
    bounds: Floats
    """(2, scores)."""
    standard_error: Floats
    method: str
    """The one that was really used."""
    in_words: str
    """That method, as a paper would name it."""
    notes: list[Note]


class _Remark(NamedTuple):
    """A note for each member of an estimate that has any of the scores concerned."""

    concerned: Bools
    note: Note | Callable[[slice], Note]
    """The note, or how to word it for the member with these scores."""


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
    (only,) = intervals(estimate)
    return only


def intervals(estimate: Estimate) -> list[Interval]:
    """One for each of the estimate's members."""
    settings, value = estimate.settings, estimate.value + estimate.offset
    error, places = estimate.bootstrap_error, estimate.places()
    if settings.auto:
        bounds, method, in_words, remarks = _of_auto(estimate)
        bounds = np.where(np.isnan(bounds), np.array(estimate.limits)[:, None], bounds)
        bounds = np.clip(spanning(bounds, np.stack([value, value])), *estimate.limits)
        error = estimate.unbiased_error if estimate.few_clusters else error
        methods = [(method, in_words)] * len(places)
    else:
        bounds, failed = _from_resamples(estimate)
        used = ("percentile" if failed[own].all() else estimate.method for own in places)
        methods = [(method, _in_words(method)) for method in used]
        remarks = [_Remark(failed, lambda own: _fallback_note(estimate, int(failed[own].sum())))]
    notes: list[list[Note]] = [[] for _ in places]
    for concerned, note in [*remarks, *_oddities(estimate, bounds)]:
        if concerned.any():
            for member in np.flatnonzero(concerned.reshape(len(places), -1).any(axis=1)):
                notes[member].append(note if isinstance(note, Note) else note(places[member]))
    for side in {0, 1}.difference(settings.sides):
        bounds[side] = (estimate.limits if settings.auto else (-math.inf, math.inf))[side]
    bounds = np.where(np.isnan(value), np.nan, bounds)
    return [
        Interval(bounds[:, own], error[own], *named, own_notes)
        for own, named, own_notes in zip(places, methods, notes, strict=True)
    ]


def _in_words(method: str) -> str:
    return "Wilson's score interval" if method == "Wilson" else f"the {method} bootstrap"


def _of_auto(estimate: Estimate) -> tuple[Floats, str, str, list[_Remark]]:
    score, settings, method = estimate.scores[0], estimate.settings, estimate.method
    in_words = _in_words(method)
    if method == "Wilson" and (trials := score.trials) is not None:
        each = zip(score.value, trials, strict=True)
        bounds = np.array([formulas.wilson(*pair, settings.tails()) for pair in each]).T
        return bounds, method, in_words, []
    bounds, remarks = estimate.adjusted.bounds + estimate.offset, _on_unseen_units(estimate)
    if not estimate.sides and (farthest := estimate.unseen.farthest):
        bounds = np.where(np.isinf(bounds), bounds, bounds.clip(*farthest(settings.tails()[0])))
    if not estimate.sides and score.statistic.allowance and not np.isnan(score.value).all():
        rng = np.random.default_rng(settings.key(NOISE))
        observed = Observed(score.facts, score.totals, settings.tails(), rng)
        if allowance := score.statistic.allowance(observed):
            bounds, method = spanning(bounds, allowance.bounds), f"{method}+{allowance.method}"
            in_words = f"{in_words}, {allowance.in_words}"
            remarks.append(_Remark(~np.isnan(score.value), allowance.note))
    return bounds, method, in_words, remarks


def _on_unseen_units(estimate: Estimate) -> list[_Remark]:
    draws, tail = estimate.adjusted, estimate.settings.tails()[0]
    unit = estimate.scores[0].sample.unit
    defined, reach = ~np.isnan(estimate.value), np.abs(draws.reach).max(axis=0)
    matters = defined & (reach > _NOTICED * estimate.bootstrap_error)

    def on_reach(own: slice) -> Note:
        most = float(f"{reach[own][matters[own]].max():.2g}")
        text = (
            f"One more {unit} could move the {'difference' if estimate.sides else 'score'} by "
            f"{most:g}; the interval allows for that."
        )
        return Note("unseen_unit", text)

    remarks = [_Remark(defined, estimate.unseen.note)] if estimate.unseen.note else []
    remarks.append(_Remark(matters, on_reach))
    # If no number of such units would bound it, the metric's own note has said why.
    if tail < (unbounded := draws.unbounded[estimate.settings.sides].max()) < 1:
        remarks.append(_Remark(defined, _open_end_note(estimate, unbounded, tail, unit)))
    return remarks


def _open_end_note(estimate: Estimate, unbounded: float, tail: float, unit: str) -> Note:
    if estimate.scores[0].statistic.group_sizes:
        text = (
            "The smaller class has too few rows to bound the difference; "
            f"it takes {math.ceil(-math.log2(tail))}."
        )
        return Note("unbounded_ranking", text)
    units = min(score.sample.units for score in estimate.scores)
    needed = math.ceil(units * math.log(tail) / math.log(unbounded) - 1e-6)
    text = (
        "The quantile may lie beyond all the values seen, so the interval is open at that "
        f"end; it takes {counted(needed, unit)} to bound it."
    )
    return Note("unbounded_quantile", text, needed=needed)


def _from_resamples(estimate: Estimate) -> tuple[Floats, Bools]:
    """The bounds, and the scores that the method fails on, which get the percentile interval's."""
    method, tails = _METHODS[estimate.method], estimate.settings.tails()
    bounds, failed = np.full((2, len(estimate.value)), np.nan), np.zeros(len(estimate.value), bool)
    for k, (value, column) in enumerate(zip(estimate.value, estimate.distribution.T, strict=True)):
        values = formulas.defined(column)
        if len(values) and not math.isnan(value):
            found = method(estimate, k, values, tails)
            failed[k] = found is None
            bounds[:, k] = _percentile(estimate, k, values, tails) if found is None else found
    return bounds + estimate.offset, failed


def _fallback_note(estimate: Estimate, failed: int) -> Note:
    which = "" if estimate.scores[0].scalar else f" for {counted(failed, 'score')}"
    text = (
        f"The {estimate.method} interval is undefined{which} on this data, which varies too "
        "little; the percentile interval is the fallback."
    )
    return Note("fallback", text, scores=failed)


def _oddities(estimate: Estimate, bounds: Floats) -> list[_Remark]:
    # A score that is undefined itself has a note that says so.
    defined, error = ~np.isnan(estimate.value), estimate.bootstrap_error
    undefined = estimate.undefined_resamples * defined

    def on_undefined(own: slice) -> Note:
        most = int(undefined[own].max())
        text = (
            f"{'' if estimate.scores[0].scalar else 'Up to '}{most:,} of "
            f"{estimate.settings.n_resamples:,} resamples were undefined, and are left out."
        )
        return Note("undefined_resamples", text, resamples=most)

    def on_rounding(own: slice) -> Note:
        text = (
            f"The scores are so large that rounding hides differences under "
            f"{estimate.tolerance[own].max():.1g}; subtract a constant from the data."
        )
        return Note("lost_to_rounding", text)

    def on_range(_: slice) -> Note:
        remedy = f"{keyword('method', 'auto')} stays within it"
        return Note("out_of_range", f"A bound is outside the possible range; {remedy}.")

    remarks = [
        _Remark(undefined > 0, on_undefined),
        _Remark(bounds[1] - bounds[0] <= 1e-14 * np.abs(estimate.value), _ZERO_WIDTH),
    ]
    if estimate.repaired and (repairs := estimate.scores[0].statistic.repairs):
        note = repairs.note(estimate.repaired, estimate.settings.n_resamples)
        remarks.append(_Remark(defined, note))
    if estimate.sides:
        # Of small scores, such a spread is only the rounding of a constant difference.
        hidden = (error > 0) & (error < 10 * estimate.tolerance) & (estimate.tolerance > 1e-12)
        remarks.append(_Remark(hidden, on_rounding))
    used, (least, greatest) = bounds[estimate.settings.sides], estimate.limits
    outside = np.logical_or.reduce((used < least) | (used > greatest))
    return [*remarks, _Remark(outside, on_range)]
