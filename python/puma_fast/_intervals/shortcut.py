"""Scores on a large sample, replaced for resampling by scores on its stand-in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine import apart, window
from puma_fast._engine.cells import column
from puma_fast._engine.order import Quantile
from puma_fast._engine.resampling import Formula, composed, fitting_weights
from puma_fast._engine.sample import Facts, plan_of
from puma_fast._engine.shortcut import (
    Reductions,
    StandIn,
    may_pay,
    stand_in,
    summarised,
    summary_of,
)
from puma_fast._engine.sums import Sums
from puma_fast._intervals.formulas import spread
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import CHECK, Settings
from puma_fast._kernels.threads import parallel_map
from puma_fast._metrics.statistic import Statistic, all_columns, sums_of

# A first-order form is used only if, on so many exact resamples, its errors have a root mean square
# under this share of the standard error. The error at an interval's end can be twice that.
CHECKS = 8
_MOST_ERROR = 0.02
# Fewer resamples settle it if their errors are this small, as they are on a million rows. They let
# a true error of 0.05 through once in a hundred, and all the checks once in 250.
_FIRST_CHECKS = 2
_CLEARLY_SMALL = 0.005
# But an error may come from one unit, which both of those resamples could hold just once. So the
# early verdict needs every unit to have at most this leverage.
_MOST_LEVERAGE = 0.02


def stand_ins(scores: Sequence[Score], settings: Settings) -> list[Score] | None:
    """For scores on one sample, others that are far cheaper to resample; None if there are none."""
    limit = settings.leverage_limit
    if limit is None:
        return None
    if all(score.reduction.kind is apart.Apart for score in scores):
        return _label_by_label(scores, limit) or of_sums(scores, limit)
    if all(score.reduction.kind.additive for score in scores):
        return of_sums(scores, limit)
    if all(score.reduction.kind is Quantile for score in scores):
        return _of_quantiles(scores, limit, settings)
    # Only sums can be studentized, however large the sample.
    return None if settings.method == "studentized" else _of_ranks(scores, limit, settings)


def of_sums(scores: Sequence[Score], limit: float) -> list[Score] | None:
    """As `stand_ins`, for additive reductions and any limit on the leverage."""
    sample = scores[0].sample
    statistics = [score.statistic.linear or score.statistic for score in scores]
    own = [(score.system, s.reduction) for score, s in zip(scores, statistics, strict=True)]
    reductions: Reductions = tuple(dict.fromkeys(own))
    if not may_pay(sample, 1, limit):
        return None
    widths = [Facts(sample, system).totals(reduction).shape[1] for system, reduction in reductions]
    if not may_pay(sample, sum(widths), limit):
        return None
    found = stand_in(sample.find(None, summary_of(reductions, limit)), widths, sample.rows)
    if found is None:
        return None
    return [
        _on_stand_in(score, found, reductions.index(reduction), statistic.formula)
        for score, statistic, reduction in zip(scores, statistics, own, strict=True)
    ]


def _label_by_label(scores: Sequence[Score], limit: float) -> list[Score] | None:
    own = [(score.system, score.reduction) for score in scores]
    reductions, sample = list(dict.fromkeys(own)), scores[0].sample
    found = apart.stand_in(sample, reductions) if may_pay(sample, 1, limit) else None
    if found is None:
        return None
    return [
        replace(
            score,
            sample=found[0],
            system=reductions.index(reduction),
            statistic=Statistic(found[1], score.formula),
        )
        for score, reduction in zip(scores, own, strict=True)
    ]


def _on_stand_in(score: Score, found: StandIn, system: int, formula: Formula) -> Score:
    """`formula` is of the totals that the stand-in's system is for."""
    to_totals = found.to_totals[system]

    def of_stand_in(sums: Floats) -> Floats:
        return formula(to_totals(sums)).reshape(len(sums), -1)

    statistic = Statistic(sums_of(all_columns), of_stand_in, offset=score.statistic.offset)
    if score.statistic.of_items and score.sample.plain:
        # Its one column has the mean and variance of the items, which is all that Cohen's d needs.
        statistic = statistic._replace(items=column, of_items=sums_of)
    totals = Facts(found.sample, system).totals(statistic.reduction)
    return replace(
        score,
        sample=found.sample,
        system=system,
        statistic=statistic,
        formula=of_stand_in,
        totals=totals,
    )


def _of_quantiles(scores: Sequence[Score], limit: float, settings: Settings) -> list[Score] | None:
    # These methods leave units out, and a quantile's jumps do not survive their being summarised.
    if settings.method in ("BCa", "studentized"):
        return None
    plan = plan_of([(score.system, score.reduction) for score in scores])
    sample = window.stand_in(scores[0].sample, plan, limit, settings.n_resamples)
    if sample is None:
        return None
    return [
        replace(
            score,
            sample=sample,
            system=system,
            statistic=Statistic(window.WINDOW, score.formula, offset=score.statistic.offset),
        )
        for system, score in enumerate(scores)
    ]


def _of_ranks(scores: Sequence[Score], limit: float, settings: Settings) -> list[Score] | None:
    sample = scores[0].sample
    if sample.whole is None or not may_pay(sample, len(scores), limit):
        return None
    design, cells = sample.whole.design, sample.whole.cells
    reducers = [score.reduction.on(cells[score.system]) for score in scores]
    forms = [form for reducer in reducers if (form := reducer.linearised(design))]
    if len(forms) < len(scores):
        return None
    sums = [Sums(form.columns) for form in forms]
    summarised_sums = summarised(design, sums, limit)
    found = stand_in(summarised_sums, [s.width for s in sums], sample.rows)
    if found is None or summarised_sums.summary is None:
        return None
    formulas = [composed(s.formula, form.totals) for s, form in zip(scores, forms, strict=True)]
    replaced = [
        _on_stand_in(score, found, system, formula)
        for system, (score, formula) in enumerate(zip(scores, formulas, strict=True))
    ]
    key = settings.key(CHECK)
    drawn = _trial_resamples(replaced, key)
    if any(map(_often_zero, drawn[len(scores) :])):
        return None
    standard_errors = [values.std(axis=0) for values in drawn]
    if _are_small(_bounds([form.most_error for form in forms]), standard_errors, _MOST_ERROR):
        return replaced
    sampler = design.sampler()

    def errors(resamples: slice) -> list[Floats]:
        """Both forms get the same weights, so what differs is the error itself, with no noise."""
        weights = design.weights(sampler.counts(key, resamples))
        return [
            formula(linear.totals(weights)) - score.formula(reducer.totals(weights))
            for score, reducer, formula, linear in zip(
                scores, reducers, formulas, sums, strict=True
            )
        ]

    def checked(first: int, stop: int) -> Floats:
        """(systems, resamples, scores)."""
        step = fitting_weights(design, reducers)
        parts = [slice(start, min(start + step, stop)) for start in range(first, stop, step)]
        return np.concatenate(parallel_map(errors, parts), axis=1)

    first = checked(0, _FIRST_CHECKS)
    even = summarised_sums.summary.most_leverage() <= _MOST_LEVERAGE
    if even and _are_small(_root_mean_squares(first), standard_errors, _CLEARLY_SMALL):
        return replaced
    every = np.concatenate([first, checked(_FIRST_CHECKS, CHECKS)], axis=1)
    return replaced if _are_small(_root_mean_squares(every), standard_errors, _MOST_ERROR) else None


def are_negligible(
    errors: Floats, stand_ins: Sequence[Score], key: int, share: float | None
) -> bool:
    """`errors` is (systems, resamples, scores): those of the stand-ins on some exact resamples."""
    drawn = _trial_resamples(stand_ins, key)
    # Systems that rank all rows alike differ by rounding alone, which tests take for a tie.
    if any(_often_zero(own) for own in drawn[len(stand_ins) :] if np.abs(own).max() > 5e-15):
        return False
    # With a few clusters, some resamples may lack a class.
    spreads = [spread(values.T) for values in drawn]
    return _are_small(_root_mean_squares(errors), spreads, share or _MOST_ERROR)


def _with_differences(systems: Sequence[Floats]) -> list[Floats]:
    return [*systems, *(a - b for a, b in combinations(systems, 2))]


def _trial_resamples(scores: Sequence[Score], key: int) -> list[Floats]:
    """A few: of each score, and then of each difference between two."""
    plan = plan_of([(score.system, score.reduction) for score in scores])
    count = 256 if len(scores) == 1 else 2048
    drawn = scores[0].sample.resample(plan, [score.formula for score in scores], count, key, None)
    return _with_differences(drawn)


def _often_zero(differences: Floats) -> bool:
    """Whether resamples pile up at zero, as those do that lack every row where two systems differ.

    Exactly they are ties, but the least error gives them a sign, which halves the p-value.
    """
    distance = np.abs(differences) / (_MOST_ERROR * differences.std(axis=0))
    near, beside = (distance < 1).sum(axis=0), ((distance >= 1) & (distance < 3)).sum(axis=0)
    return bool((near > 3 + 2 * beside).any())


def _root_mean_squares(errors: Floats) -> list[Floats]:
    return [np.sqrt(np.mean(error**2, axis=0)) for error in _with_differences(list(errors))]


def _bounds(errors: list[float]) -> list[float]:
    """From bounds on the scores' errors, those and bounds on their differences' errors."""
    return [*errors, *(a + b for a, b in combinations(errors, 2))]


def _are_small(
    errors: Sequence[Floats | float], standard_errors: list[Floats], share: float
) -> bool:
    pairs = zip(errors, standard_errors, strict=True)
    return all((error <= share * standard_error + 1e-13).all() for error, standard_error in pairs)
