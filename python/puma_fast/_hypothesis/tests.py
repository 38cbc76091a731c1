"""The tests that `compare` runs, and the corrections for running several."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._hypothesis.means import Summary, pooled_deviation
from puma_fast._hypothesis.wilcoxon import sided, signed_rank, unreachable
from puma_fast._intervals.differences import Contrast
from puma_fast._intervals.estimate import Estimate
from puma_fast._intervals.formulas import normal_quantiles
from puma_fast._intervals.settings import SWAPS
from puma_fast._messages import InputError
from puma_fast._metrics import find
from puma_fast._metrics.confusion import LABEL_PAIRS
from puma_fast._progress import progress_bar
from puma_fast._results.base import COHENS_D, COHENS_G, WILCOXON_R

TESTS = ("auto", "permutation", "bootstrap", "t", "wilcoxon", "mcnemar", "wilcoxon_per_class")
_ON_ITEMS = ("t", "wilcoxon", "mcnemar")
CORRECTIONS = ("holm", "bh", "none")


@dataclass
class Effect:
    name: str
    size: Floats
    words: Mapping[str, float]


@dataclass
class Outcome:
    test: str
    pvalue: Floats
    effect: Effect
    notes: Sequence[str] = ()


def run_tests(test: str, contrasts: list[Contrast]) -> list[Outcome]:
    first = contrasts[0]
    # Totals can be swapped between systems only if they add up, and mean the same in both.
    swappable = first.paired and all(
        c.a.statistic.reducer.additive and c.a.statistic.settings == c.b.statistic.settings
        for c in contrasts
    )
    if test == "auto":
        test = "permutation" if swappable else "bootstrap"
    if not first.paired and test not in ("bootstrap", "t"):
        raise InputError(
            f"test is {test!r}, which needs pairs; with paired=False use 'auto' or 't'."
        )
    if test != "permutation":
        outcomes = [_TESTS[test](contrast) for contrast in contrasts]
        if test in _ON_ITEMS and not _is_mean(first.a):
            name = first.a.definition.name
            items = "right answers" if first.a.definition.family is LABEL_PAIRS else "values"
            for outcome in outcomes:
                outcome.notes = [
                    *outcome.notes,
                    f"The p-value and effect size are about the items' own {items}, of which "
                    f'{name} is not the mean; test="auto" tests {name} itself.',
                ]
        return outcomes
    if not swappable:
        raise InputError(
            f"test is 'permutation', but {first.a.definition.name} is no sum over rows here, and "
            "swapping rejects far too often for quantiles and ranks; use 'auto' or 'bootstrap'."
        )
    return _permutation(contrasts)


def _permutation(contrasts: list[Contrast]) -> list[Outcome]:
    """Each unit's two answers trade places on a coin toss. All pairs share the tosses."""
    systems = list(dict.fromkeys(system for c in contrasts for system in (c.a, c.b)))
    first, settings = systems[0], contrasts[0].settings

    def differences(kept: list[Floats], swapped: list[Floats]) -> list[Floats]:
        formula, pairs = (
            first.task[1],
            [(systems.index(c.a), systems.index(c.b)) for c in contrasts],
        )
        return [formula(kept[a] + swapped[b]) - formula(kept[b] + swapped[a]) for a, b in pairs]

    reducers = [system.statistic.reducer for system in systems]
    with progress_bar(f"{first.definition.name} p-values", settings.progress) as bar:
        nulls = first.sample.swap(
            reducers, differences, settings.n_resamples, settings.key(SWAPS), bar
        )
    exact = first.sample.enumerable(settings.n_resamples)
    unit = "row" if first.design.cluster is None else "cluster"
    notes = unreachable(first.design.draws(), unit, settings.alternative)
    outcomes = []
    for contrast, null in zip(contrasts, nulls, strict=True):
        turn = {"less": np.negative, "greater": np.positive}.get(settings.alternative, np.abs)
        extreme = (turn(null) >= turn(contrast.estimate) - contrast.tolerance()).sum(axis=0)
        # A random sample of the swaps may lack the observed one, so that is added.
        pvalue = (extreme + (not exact)) / ((~np.isnan(null)).sum(axis=0) + (not exact))
        name = "exact permutation" if exact else "permutation"
        outcomes.append(Outcome(name, pvalue, _standardized(contrast), notes))
    return outcomes


def _student_tails(t: Floats | float, freedom: float) -> tuple[Floats, Floats]:
    """NaN, from 0 / 0, is no evidence either way."""
    from scipy.special import stdtr

    return np.nan_to_num(stdtr(freedom, t), nan=1), np.nan_to_num(stdtr(freedom, -t), nan=1)


def _bootstrap(contrast: Contrast) -> Outcome:
    """The level at which `auto`'s interval of the difference reaches zero."""
    near, alternative = contrast.tolerance(), contrast.settings.alternative
    effect = _standardized(contrast)
    if contrast.few_clusters:
        t = np.where(np.abs(contrast.estimate) > near, contrast.estimate, 0) / contrast.errors()
        pvalue = sided(*_student_tails(t, contrast.freedom), alternative)
        notes = []
        if contrast.freedom < 5:
            notes.append(
                "With five clusters or fewer, a p-value under 0.05 rests on normality alone."
            )
        return Outcome("cluster jackknife t", pvalue, effect, notes)
    values, tails = contrast.distribution, []
    for beyond in (values >= -near, values <= near):
        share = (beyond.sum(axis=0) + 1) / ((~np.isnan(values)).sum(axis=0) + 1)
        expanded = _student_tails(normal_quantiles(share) / contrast.inflation, contrast.freedom)[0]
        tails.append(np.maximum(share, expanded))
    name = "paired bootstrap" if contrast.paired else "bootstrap"
    return Outcome(name, sided(tails[0], tails[1], alternative), effect)


def _items(system: Estimate, test: str) -> tuple[Floats, Ints | None]:
    if not system.design.plain:
        raise InputError(
            f"test is {test!r}, which treats all rows as equal and independent; with cluster=, "
            "strata= or sample_weight= use 'auto'."
        )
    if system.statistic.items is None:
        raise InputError(
            f"test is {test!r}, which needs a score per item, and {system.definition.name} has "
            "none here; use 'auto'."
        )
    return system.statistic.items(), system.design.counts


def _cohens_d(contrast: Contrast, test: str) -> tuple[Effect, float, float]:
    """Of the per-item scores; also t and its degrees of freedom, which are Welch's if unpaired."""
    (x, counts), (y, other_counts) = _items(contrast.a, test), _items(contrast.b, test)
    if contrast.paired:
        n, difference, deviation = Summary.of_differences(x, y, counts)
        error, freedom = np.float64(deviation / math.sqrt(n)), n - 1
    else:
        a, b = Summary.of(x, counts), Summary.of(y, other_counts)
        difference, deviation = a.mean - b.mean, pooled_deviation(a, b)
        errors = np.array([s.deviation / math.sqrt(s.n) for s in (a, b)])
        error = np.hypot(*errors)
        freedom = 1 / ((errors / error) ** 4 / [a.n - 1, b.n - 1]).sum() if error else 1
    d = difference / deviation if deviation else math.nan if difference else 0.0
    name = f"Cohen's d ({'paired' if contrast.paired else 'pooled'})"
    return Effect(name, np.array([d]), COHENS_D), difference / error, freedom


def _is_mean(system: Estimate) -> bool:
    if not (system.scalar and system.design.plain and system.statistic.items):
        return False
    mean = np.average(system.statistic.items(), weights=system.design.counts)
    return (
        math.isclose(mean, system.estimate[0], rel_tol=1e-12) and system.statistic.reducer.additive
    )


def _standardized(contrast: Contrast) -> Effect:
    """Cohen's d for a mean. For other metrics, the same ratio from the standard error."""
    a, b = contrast.a, contrast.b
    if _is_mean(a) and _is_mean(b):
        return _cohens_d(contrast, "t")[0]
    size = a.design.rows if contrast.paired else 1 / (1 / a.design.rows + 1 / b.design.rows)
    deviation = np.where(contrast.errors() > 0, contrast.errors() * math.sqrt(size), np.nan)
    d = np.where(
        np.abs(contrast.estimate) <= contrast.tolerance(), 0, contrast.estimate / deviation
    )
    return Effect("standardized difference", d, COHENS_D)


def _oriented(contrast: Contrast) -> float:
    """-1 where a larger item score, such as an error under SA, lowers the metric."""
    return -1.0 if contrast.a.statistic.items_lower_it else 1.0


def _t(contrast: Contrast) -> Outcome:
    effect, t, freedom = _cohens_d(contrast, "t")
    effect.size *= _oriented(contrast)
    pvalue = sided(*_student_tails(t * _oriented(contrast), freedom), contrast.settings.alternative)
    return Outcome("paired t" if contrast.paired else "Welch's t", np.array([pvalue]), effect)


def _signed_rank(
    contrast: Contrast, name: str, x: Floats, y: Floats, counts: Ints | None
) -> Outcome:
    result = signed_rank(x, y, counts, contrast.settings.alternative)
    effect = Effect(f"r (N = {result.n:,})", np.array([result.effect_size]), WILCOXON_R)
    return Outcome(f"{name} ({result.method})", np.array([result.pvalue]), effect, result.notes)


def _wilcoxon(contrast: Contrast) -> Outcome:
    (x, counts), (y, _), sign = (
        _items(contrast.a, "wilcoxon"),
        _items(contrast.b, "wilcoxon"),
        _oriented(contrast),
    )
    return _signed_rank(contrast, "Wilcoxon", sign * x, sign * y, counts)


def _wilcoxon_per_class(contrast: Contrast) -> Outcome:
    a, b = contrast.a, contrast.b
    if a.definition.family is not LABEL_PAIRS:
        raise InputError(
            f"test is 'wilcoxon_per_class', but {a.definition.name} has no classes; use 'wilcoxon'."
        )
    statistics = [s.sample.prepare(find("f1_per_class"), s.system) for s in (a, b)]
    x, y = (s.formula(s.reducer.own_totals(a.design))[0] for s in statistics)
    defined = ~np.isnan(x + y)
    outcome = _signed_rank(contrast, "Wilcoxon on per-class F1", x[defined], y[defined], None)
    outcome.notes = [
        *outcome.notes,
        "This test treats the classes as the sample and ignores how many rows each has; "
        "with few classes it has little power, and its normal approximation rejects too often.",
    ]
    return outcome


def _mcnemar(contrast: Contrast) -> Outcome:
    """The exact binomial test on the items that only one system gets right."""
    from scipy.special import betainc

    (x, counts), (y, _) = _items(contrast.a, "mcnemar"), _items(contrast.b, "mcnemar")
    if not np.isin([x, y], (0, 1)).all():
        raise InputError(
            f"test is 'mcnemar', which needs right-or-wrong items, but those of "
            f"{contrast.a.definition.name} are not all 0 or 1; use 'wilcoxon' or 'auto'."
        )
    lead = (x - y) * _oriented(contrast)
    wins, losses = (
        int(np.sum(mask if counts is None else counts[mask])) for mask in (lead > 0, lead < 0)
    )
    less, greater = (
        betainc(m, n + 1, 0.5) if m else 1.0 for m, n in ((losses, wins), (wins, losses))
    )
    alternative = contrast.settings.alternative
    effect = Effect("Cohen's g", np.array([(wins - losses) / max(wins + losses, 1) / 2]), COHENS_G)
    notes = unreachable(wins + losses, "discordant pair", alternative)
    return Outcome("McNemar (exact)", np.array([sided(less, greater, alternative)]), effect, notes)


_TESTS: dict[str, Callable[[Contrast], Outcome]] = {
    "bootstrap": _bootstrap,
    "t": _t,
    "wilcoxon": _wilcoxon,
    "mcnemar": _mcnemar,
    "wilcoxon_per_class": _wilcoxon_per_class,
}


def adjust(pvalues: Floats, correction: str) -> Floats:
    """Holm's or Benjamini and Hochberg's adjusted p-values. NaN is no test, and is not counted."""
    flat = pvalues.ravel().copy()
    order = flat.argsort()[: np.count_nonzero(~np.isnan(flat))]
    rising, ranks = flat[order], np.arange(1, len(order) + 1)
    if correction == "holm":
        flat[order] = np.maximum.accumulate(rising * ranks[::-1])
    elif correction == "bh":
        flat[order] = np.minimum.accumulate((rising * len(order) / ranks)[::-1])[::-1]
    return np.minimum(flat, 1).reshape(pvalues.shape)
