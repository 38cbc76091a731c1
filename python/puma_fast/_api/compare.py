"""`compare`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, get_args, overload

import numpy as np

from puma_fast._api.arguments import (
    Data,
    MetricLike,
    MetricList,
    as_asked,
    by_family,
    request_of,
    source_of,
)
from puma_fast._api.comparisons import Question, comparisons
from puma_fast._api.logs import Logged
from puma_fast._api.slices import Wanted, as_sliced, score_slices, warn_once
from puma_fast._engine.slices import WHOLE
from puma_fast._inputs.arrays import as_array, is_partitioned
from puma_fast._inputs.multilabel import is_sparse
from puma_fast._inputs.options import flag, one_of
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._messages import InputError, argument, nearest, show, show_some
from puma_fast._metrics import find
from puma_fast._metrics.definition import UNIT, Definition, Family
from puma_fast._metrics.values import VALUES
from puma_fast._results.comparison import Comparison
from puma_fast._results.several import ByMetric
from puma_fast._results.slices import Slices
from puma_fast._sources.collect import collect
from puma_fast._sources.groups import in_order
from puma_fast._sources.source import Batch, Source
from puma_fast._types import (
    Alternative,
    ColumnLike,
    ComparisonTest,
    Correction,
    CorrectionName,
    FrameLike,
    IntervalMethod,
    MissingPolicy,
    Seed,
)

_SPELLINGS = {"None": "none", "fdr_bh": "bh", "benjamini-hochberg": "bh"}


# fmt: off
@overload
def compare(
    metric: MetricLike, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, against: str | None = None, paired: bool = True,
    test: ComparisonTest = "auto", correction: Correction | None = "holm",
    higher_is_better: bool | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> Comparison: ...
@overload
def compare(
    metric: MetricList, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, against: str | None = None, paired: bool = True,
    test: ComparisonTest = "auto", correction: Correction | None = "holm",
    higher_is_better: bool | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> ByMetric[Comparison]: ...
@overload
def compare(
    metric: MetricLike, *columns: Data, data: FrameLike | None = None, by: ColumnLike,
    item: ColumnLike | None = None, against: str | None = None, paired: bool = True,
    test: ComparisonTest = "auto", correction: Correction | None = "holm",
    higher_is_better: bool | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> Slices[Comparison]: ...
@overload
def compare(
    metric: MetricList, *columns: Data, data: FrameLike | None = None, by: ColumnLike,
    item: ColumnLike | None = None, against: str | None = None, paired: bool = True,
    test: ComparisonTest = "auto", correction: Correction | None = "holm",
    higher_is_better: bool | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> Slices[ByMetric[Comparison]]: ...
# fmt: on
def compare(
    metric: MetricLike | MetricList,
    *columns: Data,
    data: FrameLike | None = None,
    by: ColumnLike | None = None,
    item: ColumnLike | None = None,
    against: str | None = None,
    paired: bool = True,
    test: ComparisonTest = "auto",
    correction: Correction | None = "holm",
    higher_is_better: bool | None = None,
    n_resamples: int = 9999,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
    method: IntervalMethod = "auto",
    exact: bool | None = None,
    strata: ColumnLike | None = None,
    cluster: ColumnLike | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Comparison | ByMetric[Comparison] | Slices[Any]:
    """Score two systems or more, and test the differences between them.

    Parameters
    ----------
    metric
        As for `score`.
    *columns
        The data that the systems share, such as the truth, and then a dict from each system's name
        to its own column, or to a tuple of them. With `data`, a list of column names may stand for
        the dict. A `Tally` of systems, or what `io.read_evals` gives, stands for all of it.
    data
        As for `bootstrap`.
    by, item
        As for `bootstrap`. With `by`, the correction is over all slices and pairs together.
    against
        The name of a baseline, with which every other system is compared. By default all pairs are
        compared.
    paired
        Whether the systems answered the same items, row for row, as is the default. If not, `by`,
        `item`, `strata`, `cluster` and `sample_weight` are dicts by system.
    test
        Where the p-values come from. "auto" (the default) gives the level at which the interval of
        `method="auto"` reaches zero, so that the two agree. "permutation" swaps the systems'
        answers, and "bootstrap" uses the plain resamples. "t", "wilcoxon" and "mcnemar" test the
        items' own scores, and "wilcoxon_per_class" the F1 of each class.
    correction
        How the p-values allow for the number of this metric's pairs: "holm" (the default), "bh" for
        Benjamini and Hochberg's method, or "none".
    higher_is_better
        Which way the metric improves, if it does not say so itself. A mean of values from 0 to 1
        counts as higher is better, and a harness's scores go as its log says.
    n_resamples
        As for `bootstrap`.
    confidence_level
        As for `bootstrap`.
    alternative
        "two-sided" (the default) looks for any difference. "greater" and "less" test, and bound,
        the first system's score minus the second's on one side.
    method
        As for `bootstrap`.
    exact, progress
        As for `bootstrap`.
    strata, cluster
        As for `bootstrap`.
    rng
        As for `bootstrap`.
    workers
        As for `bootstrap`.
    **options
        As for `score`: `sample_weight=`, `missing=`, and the metric's own options.

    Returns
    -------
    Comparison or dict or Slices
        Each system's score, and for each pair a `Difference` with its interval, p-value and effect
        size. A list of metrics gives a dict of comparisons by their names, and `by` gives a
        `Slices` with one such comparison or dict for each slice.

    Examples
    --------
    >>> guesses = {"old": [2, 4, 6], "new": [1, 2, 3]}
    >>> comparison = pf.compare("mae", [1, 2, 3], guesses, test="permutation")
    >>> comparison["old", "new"].difference, comparison["old", "new"].pvalue
    (2.0, 0.25)
    """
    _refuse_rankings(metric)
    keywords = {
        "data": data,
        "by": by,
        "item": item,
        "strata": strata,
        "cluster": cluster,
        "exact": exact,
    }
    request = request_of(compare, metric, columns, options, True, paired, test, **keywords)
    definitions, given, options, exact = request
    settings = Settings.checked(
        n_resamples, confidence_level, alternative, method, rng, workers, progress, exact
    )
    test, paired = one_of(test, "test", get_args(ComparisonTest)), flag(paired, "paired")
    spelled = _SPELLINGS.get(str(correction), correction)
    corrected: str = one_of(spelled, "correction", get_args(CorrectionName))
    names = list(map(str, given.systems))
    pairs, each = _pairs(names, against), {}
    with np.errstate(all="ignore"), using_threads(settings.workers):
        wanted = [
            one
            for group in by_family(definitions)
            for one in _wanted(group, given, options, paired, settings.leverage_limit)
        ]
        keys = {key for one in wanted for key in one.samples}
        scores = score_slices(wanted, options, [WHOLE] if WHOLE in keys else in_order(keys))
        warn_once(scores)
        settings.check_room(sum(len(s.value) for own in scores.values() for s in own))
        for start in range(0, len(wanted), len(names)):
            of_metric = {key: own[start : start + len(names)] for key, own in scores.items()}
            direction = _direction(next(iter(of_metric.values())), higher_is_better, given)
            question = Question(names, pairs, against, paired, test, corrected, direction, options)
            each[wanted[start].definition.name] = comparisons(question, of_metric, settings)
    results = {
        key: as_asked(metric, definitions, {name: found[key] for name, found in each.items()})
        for key in scores
    }
    return as_sliced(results, scores, definitions, given.by)


def _refuse_rankings(metric: Any) -> None:
    for name in metric if isinstance(metric, list | tuple) else [metric]:
        if isinstance(name, str) and (definition := find(name)).ranked:
            raise InputError(
                f"{name} already compares the systems in its data, so compare has no use for it. "
                f"Call bootstrap({name!r}, {', '.join(definition.family.names)}), and read .ranks."
            )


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


def _direction(scores: Sequence[Score], given: Any, data: Batch | Source) -> bool | None:
    declared, name = scores[0].definition.higher_is_better, scores[0].definition.name
    if given is None:
        if isinstance(data, Logged) and scores[0].definition.family is VALUES:
            return data.higher_is_better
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
    if is_sparse(a) or is_sparse(b):
        return is_sparse(a) and is_sparse(b) and a.shape == b.shape and not (a != b).nnz
    return np.array_equal(as_array(a, name), as_array(b, name))


def _wanted(
    definitions: list[Definition],
    given: Batch | Source,
    options: Mapping[str, Any],
    paired: bool,
    leverage_limit: float | None,
) -> list[Wanted]:
    """For each metric of one family in turn, every system's score."""
    family = definitions[0].family

    def samples_of(data: Batch | Source) -> Any:
        return collect(source_of(data, family), definitions, options, leverage_limit)

    if paired:
        if isinstance(given, Batch):
            _check_one_truth(family, given)
        samples = samples_of(given)
        systems = [(samples, system) for system in range(len(given.systems))]
    else:
        assert isinstance(given, Batch)
        systems = [(samples_of(_alone(given, name)), 0) for name in given.systems]
    return [Wanted(definition, *system) for definition in definitions for system in systems]


def _alone(given: Batch, system: str | None) -> Batch:
    design = {}
    for name, column in given.design.items():
        if isinstance(column, Mapping) and system not in column:
            raise InputError(f"{name} has no entry for system {show(system)}; add one.")
        design[name] = column[system] if isinstance(column, Mapping) else column
    return replace(given, systems={system: given.systems[system]}, design=design)
