"""Scores on a large sample, replaced for resampling by scores on its stand-in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import column
from puma_fast._engine.resampling import Formula, fitting_weights, in_chunks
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
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import CHECK, Settings
from puma_fast._metrics.statistic import Statistic, all_columns, sums_of

# A first-order form is used only if, on so many exact resamples, its errors have a root mean square
# under this share of the standard error. The error at an interval's end can be twice that.
_CHECKS = 8
_MOST_ERROR = 0.02


def stand_ins(scores: Sequence[Score], settings: Settings) -> list[Score] | None:
    """For scores on one sample, others that are far cheaper to resample; None if there are none."""
    limit = settings.leverage_limit
    if limit is None:
        return None
    if all(score.reduction.kind.additive for score in scores):
        return _of_sums(scores, limit)
    # Only sums can be studentized, however large the sample.
    return None if settings.method == "studentized" else _of_ranks(scores, limit, settings)


def _of_sums(scores: Sequence[Score], limit: float) -> list[Score] | None:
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


def _on_stand_in(score: Score, found: StandIn, system: int, formula: Formula) -> Score:
    """`formula` is of the totals that the stand-in's system is for."""
    to_totals = found.to_totals[system]

    def of_sums(sums: Floats) -> Floats:
        return formula(to_totals(sums)).reshape(len(sums), -1)

    statistic = Statistic(sums_of(all_columns), of_sums, offset=score.statistic.offset)
    if score.statistic.of_items and score.sample.plain:
        # Its one column has the mean and variance of the items, which is all that Cohen's d needs.
        statistic = statistic._replace(items=column, of_items=sums_of)
    totals = Facts(found.sample, system).totals(statistic.reduction)
    return replace(
        score,
        sample=found.sample,
        system=system,
        statistic=statistic,
        formula=of_sums,
        totals=totals,
    )


def _of_ranks(scores: Sequence[Score], limit: float, settings: Settings) -> list[Score] | None:
    sample = scores[0].sample
    if sample.whole is None or not may_pay(sample, len(scores), limit):
        return None
    design, cells = sample.whole.design, sample.whole.cells
    reducers = [score.reduction.on(cells[score.system]) for score in scores]
    forms = [form for reducer in reducers if (form := reducer.linearised(design))]
    if len(forms) < len(scores):
        return None
    sums = [Sums(np.asarray(form.columns)) for form in forms]
    found = stand_in(summarised(design, sums, limit), [s.width for s in sums], sample.rows)
    if found is None:
        return None
    formulas = [_composed(s.formula, form.totals) for s, form in zip(scores, forms, strict=True)]
    replaced = [
        _on_stand_in(score, found, system, formula)
        for system, (score, formula) in enumerate(zip(scores, formulas, strict=True))
    ]
    sampler, key = design.sampler(), settings.key(CHECK)

    def errors(resamples: slice) -> list[Floats]:
        """Both forms get the same weights, so what differs is the error itself, with no noise."""
        weights = design.weights(sampler.counts(key, resamples))
        return [
            formula(linear.totals(weights)) - score.formula(reducer.totals(weights))
            for score, reducer, formula, linear in zip(
                scores, reducers, formulas, sums, strict=True
            )
        ]

    step = min(fitting_weights(design, reducers), _CHECKS)
    return replaced if _are_small(in_chunks(errors, _CHECKS, step), replaced, key) else None


def _composed(formula: Formula, totals: Formula) -> Formula:
    return lambda sums: formula(totals(sums))


def _are_small(errors: list[Floats], scores: Sequence[Score], key: int) -> bool:
    """Beside the standard error of each score, and of each difference between two."""
    plan = plan_of([(score.system, score.reduction) for score in scores])
    drawn = scores[0].sample.resample(plan, [score.formula for score in scores], 256, key, None)
    cases = list(zip(errors, drawn, strict=True))
    cases += [(a[0] - b[0], a[1] - b[1]) for a, b in combinations(cases, 2)]
    return all(
        (np.sqrt(np.mean(error**2, axis=0)) <= _MOST_ERROR * values.std(axis=0) + 1e-13).all()
        for error, values in cases
    )
