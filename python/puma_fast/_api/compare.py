"""`compare`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, overload

import numpy as np

from puma_fast._api.arguments import (
    One,
    Seed,
    Several,
    as_asked,
    by_family,
    data_of,
    metrics_of,
    options_of,
    source_of,
)
from puma_fast._api.results import bootstrap_result, difference_results, gathered, stated_options
from puma_fast._engine.sample import Sample
from puma_fast._hypothesis.choice import TESTS, run_tests
from puma_fast._hypothesis.corrections import CORRECTIONS, adjust
from puma_fast._inputs.arrays import as_array, is_partitioned
from puma_fast._inputs.options import flag, one_of
from puma_fast._intervals.estimate import Estimate, estimate_together
from puma_fast._intervals.pairs import differences_of
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._messages import InputError, argument, keyword, nearest, show, show_some, warn_of
from puma_fast._metrics.definition import UNIT, Definition, Family
from puma_fast._results.comparison import Comparison
from puma_fast._results.several import BySystem
from puma_fast._sources.collect import collect
from puma_fast._sources.source import Batch, Source

_SPELLINGS = {"None": "none", "fdr_bh": "bh", "benjamini-hochberg": "bh"}


@overload
def compare(metric: Several, *data: Any, **options: Any) -> dict[str, Comparison]: ...
@overload
def compare(metric: One, *data: Any, **options: Any) -> Comparison: ...
def compare(
    metric: One | Several,
    *data: Any,
    against: str | None = None,
    paired: bool = True,
    test: str = "auto",
    correction: str | None = "holm",
    higher_is_better: bool | None = None,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    method: str = "auto",
    exact: bool | None = None,
    strata: Any = None,
    cluster: Any = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Each system's score, and their differences with intervals, p-values and effect sizes.

    Args:
        metric: As for `score`. A list gives a dict of comparisons.
        *data: The shared columns, then a dict from each system's name to its own column, or to
            a tuple of them.
        against: Compare every other system with this one, instead of all pairs.
        paired: Whether the systems answered the same items. If not, `strata`, `cluster` and
            `sample_weight` are dicts by system.
        test: "auto" gives the level at which `method="auto"`'s interval reaches zero, so that the
            two agree. "permutation" swaps the systems' answers, and "bootstrap" uses the plain
            resamples. "t", "wilcoxon" and "mcnemar" test the per-item scores, and
            "wilcoxon_per_class" the per-class F1.
        correction: "holm", "bh" (Benjamini-Hochberg) or "none", over this metric's pairs.
        higher_is_better: The direction, for a metric that has none. A mean of values from 0 to 1
            counts as higher is better.
        alternative: "greater" or "less" tests, and bounds, first minus second on one side.

    The other keywords are those of `bootstrap`.

    >>> c = compare("mae", [1, 2, 3], {"old": [2, 4, 6], "new": [1, 2, 3]}, test="permutation")
    >>> c["old", "new"].difference, c["old", "new"].pvalue
    (2.0, 0.25)
    """
    settings = Settings.checked(
        n_resamples, confidence_level, alternative, method, rng, workers, progress, exact
    )
    test, paired = one_of(test, "test", TESTS), flag(paired, "paired")
    correction = one_of(_SPELLINGS.get(str(correction), correction), "correction", CORRECTIONS)
    weights = options.get("sample_weight")
    given = data_of(data, compared=True, sample_weight=weights, strata=strata, cluster=cluster)
    definitions = metrics_of(metric, given.arity, options, compare)
    options, names = options_of(options), list(map(str, given.systems))
    pairs, results = _pairs(names, against), {}
    with np.errstate(all="ignore"), using_threads(settings.workers):
        scores = []
        for group in by_family(definitions):
            samples = _samples(group, given, options, paired, settings.leverage_limit)
            scores += [
                [Score.of(definition, sample, options, system) for sample, system in samples]
                for definition in group
            ]
        warn_of(note for systems in scores for score in systems for note in score.notes)
        values = max(len(systems[0].value) for systems in scores) * len(scores)
        settings.check_room(len(names) * values)
        for systems in scores:
            estimates = dict(zip(names, _estimates(systems, settings, paired), strict=True))
            direction = _direction(systems, higher_is_better)
            comparison = _comparison(estimates, pairs, test, correction, direction, options)
            results[comparison.metric] = comparison
    return as_asked(metric, definitions, results)


def _pairs(names: list[str], against: str | None) -> list[tuple[str, str]]:
    if len(names) < 2:
        raise InputError(
            f"The dict holds only {show(names[0])}; compare needs two systems or more."
        )
    if against is None:
        return list(combinations(names, 2))
    if against not in names:
        raise InputError(
            f"{argument('against')} is {show(against)}; it must be one of {show_some(names)}."
            f"{nearest(str(against), names)}"
        )
    return [(name, against) for name in names if name != against]


def _direction(scores: list[Score], given: Any) -> bool | None:
    declared, name = scores[0].definition.higher_is_better, scores[0].definition.name
    if given is None:
        share = all(score.statistic.bounds == UNIT for score in scores)
        return True if declared is None and share else declared
    if declared not in (None, flag(given, "higher_is_better")):
        raise InputError(
            f"{argument('higher_is_better')} is {given}, but {name} improves the other way; "
            "leave it out."
        )
    return bool(given)


def _check_one_truth(family: Family, given: Batch) -> None:
    first, *others = given.systems.values()
    for place, name in enumerate(family.names[: min(family.truth, given.arity)]):
        for own in (columns[place] for columns in others if columns[place] is not first[place]):
            if not _same_column(own, first[place], name):
                raise InputError(
                    f"The systems have different {name}, so their rows are no pairs. Pass {name} "
                    "once, before the dict, or pass paired=False."
                )


def _same_column(a: Any, b: Any, name: str) -> bool:
    if is_partitioned(a) or is_partitioned(b):
        from dask.base import tokenize

        return tokenize(a) == tokenize(b)
    if isinstance(a, Mapping) or isinstance(b, Mapping):
        return (
            isinstance(a, Mapping) and isinstance(b, Mapping) and list(a.items()) == list(b.items())
        )
    return np.array_equal(as_array(a, name), as_array(b, name))


def _samples(
    definitions: list[Definition],
    given: Batch | Source,
    options: Mapping[str, Any],
    paired: bool,
    leverage_limit: float | None,
) -> list[tuple[Sample, int]]:
    """Each system's sample, and its place there."""
    family = definitions[0].family

    def sample_of(data: Batch | Source) -> Sample:
        return collect(source_of(data, family), definitions, options, leverage_limit)

    if not paired:
        assert isinstance(given, Batch)
        return [(sample_of(_alone(given, name)), 0) for name in given.systems]
    if isinstance(given, Batch):
        _check_one_truth(family, given)
    sample = sample_of(given)
    return [(sample, system) for system in range(len(given.systems))]


def _alone(given: Batch, system: str | None) -> Batch:
    design = {}
    for name, column in given.design.items():
        if isinstance(column, Mapping) and system not in column:
            raise InputError(f"{name} has no entry for system {show(system)}; add one.")
        design[name] = column[system] if isinstance(column, Mapping) else column
    return replace(given, systems={system: given.systems[system]}, design=design)


def _estimates(scores: list[Score], settings: Settings, paired: bool) -> list[Estimate]:
    if paired:
        return estimate_together(scores, settings, compared=True)
    classes = scores[0].statistic.labels
    for other in scores:
        if other.statistic.labels != classes:
            raise InputError(
                f"The systems' classes differ: {show_some(classes or ())} and "
                f"{show_some(other.statistic.labels or ())}. Pass {keyword('labels')} to fix them."
            )
    return [
        estimate_together([score], replace(settings, stream=stream), compared=True)[0]
        for stream, score in enumerate(scores)
    ]


def _comparison(
    estimates: dict[str, Estimate],
    pairs: list[tuple[str, str]],
    test: str,
    correction: str,
    higher_is_better: bool | None,
    options: Mapping[str, Any],
) -> Comparison:
    batches = differences_of([(estimates[a], estimates[b]) for a, b in pairs])
    first, paired, settings = batches[0].scores[0], batches[0].paired, batches[0].settings
    outcomes = run_tests(test, batches, options)
    adjusted = adjust(np.array([outcome.pvalue for outcome in outcomes]), correction)
    tests = 1 if correction == "none" else adjusted.size
    differences = difference_results(pairs, batches, outcomes, adjusted, tests, higher_is_better)
    # `alternative` is about the differences, so each system's own interval has both bounds.
    scores = {
        name: bootstrap_result(
            replace(estimate, settings=replace(estimate.settings, alternative="two-sided")), options
        )
        for name, estimate in estimates.items()
    }
    exact = all(score.exact for score in scores.values())
    details = {
        "metric": first.definition.name,
        "n": first.sample.rows if paired else [score.n for score in scores.values()],
        "paired": paired,
        "test": differences[0].test,
        "correction": correction,
        "method": settings.method,
        "exact": exact,
        **stated_options(first, options),
    }
    notes = gathered({name: score.notes for name, score in scores.items()})
    notes += gathered({f"{d.first} - {d.second}": d.notes for d in differences})
    return Comparison(
        first.definition.name,
        BySystem(scores),
        differences,
        higher_is_better,
        paired,
        settings.confidence_level,
        settings.alternative,
        correction,
        list(dict.fromkeys(notes)),
        settings.signature(details),
        exact,
    )
