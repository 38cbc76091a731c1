"""`bootstrap`."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from puma_fast._api.arguments import Data, MetricLike, MetricList, as_asked, request_of
from puma_fast._api.results import bootstrap_result
from puma_fast._api.score import scores_of
from puma_fast._api.slices import as_sliced, can_resample, for_each_slice, without_interval
from puma_fast._engine.slices import Key
from puma_fast._intervals.estimate import estimate_together
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.several import ByMetric
from puma_fast._results.slices import Slices
from puma_fast._types import Alternative, ColumnLike, FrameLike, IntervalMethod, MissingPolicy, Seed


# Every overload spells out the keywords: editors do not complete those of an unpacked TypedDict,
# and mypy lets it have no others, such as a metric's options.
# fmt: off
@overload
def bootstrap(
    metric: MetricLike, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> BootstrapResult: ...
@overload
def bootstrap(
    metric: MetricList, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> ByMetric[BootstrapResult]: ...
@overload
def bootstrap(
    metric: MetricLike, *columns: Data, data: FrameLike | None = None, by: ColumnLike,
    item: ColumnLike | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> Slices[BootstrapResult]: ...
@overload
def bootstrap(
    metric: MetricList, *columns: Data, data: FrameLike | None = None, by: ColumnLike,
    item: ColumnLike | None = None, n_resamples: int = 9999, confidence_level: float = 0.95,
    alternative: Alternative = "two-sided", method: IntervalMethod = "auto",
    exact: bool | None = None, strata: ColumnLike | None = None, cluster: ColumnLike | None = None,
    rng: Seed = None, workers: int | None = None, progress: bool | None = None,
    sample_weight: ColumnLike | None = None, missing: MissingPolicy = ..., **options: Any,
) -> Slices[ByMetric[BootstrapResult]]: ...
# fmt: on
def bootstrap(
    metric: MetricLike | MetricList,
    *columns: Data,
    data: FrameLike | None = None,
    by: ColumnLike | None = None,
    item: ColumnLike | None = None,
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
) -> BootstrapResult | ByMetric[BootstrapResult] | Slices[Any]:
    """Compute a metric's value with a confidence interval.

    Parameters
    ----------
    metric
        A name from `list_metrics()`, such as "accuracy"; a `Metric`; a function of the data, which
        is called once for each resample; or a list of those.
    *columns
        The metric's data, with the truth first, in any form that `score` takes.
    data
        A frame, as for `score`. A string also names one of its columns in `strata` and `cluster`.
    by
        A column to slice the rows by, or a list of them. A slice that is too small for an interval
        has NaN for its ends, and a note.
    item
        A label for each row, if the rows are repeated samples of items. An item is resampled whole,
        and the result's `n` counts items.
    n_resamples
        How many resamples to draw. The default is 9,999.
    confidence_level
        The share of such intervals that should hold the true value. The default is 0.95.
    alternative
        "two-sided" (the default) gives both bounds, "less" only an upper bound, and "greater" only
        a lower one.
    method
        "auto" (the default) picks the interval that covers best, and the result names it. The
        textbook ones are "percentile", "basic", "BCa", "normal" and, for a metric that is a formula
        of sums, "studentized".
    exact
        Whether every resample must draw every row. By default, and under "auto" only, 10,000 rows
        or clusters or more may take a shortcut that is far faster. It is taken only if a bound, or
        for ranks a check, puts its error within 0.05 standard errors. False allows it under any
        method. The result's `exact` says what was done.
    strata
        A label for each row, if the sample was drawn in groups of fixed size. Each stratum then
        keeps its size in every resample.
    cluster
        A label for each row, if rows come in related groups, such as issues within projects. Whole
        clusters are then resampled.
    rng
        A seed or a NumPy `Generator`. By default a new seed is drawn, which the result's
        `signature` states.
    workers
        How many threads to use. The default is one for every usable CPU. Results never depend on
        it.
    progress
        Whether to draw a progress bar. By default it appears on long runs in a terminal or a
        notebook.
    **options
        As for `score`: `sample_weight=`, `missing=`, and the metric's own options.

    Returns
    -------
    BootstrapResult or dict or Slices
        The `estimate`, with its interval from `low` to `high`. A list of metrics gives a dict of
        results by their names, and `by` gives a `Slices` with one such result or dict for each
        slice.

    Examples
    --------
    >>> truth, answers = ["bug"] * 10 + ["task"] * 10, ["bug"] * 12 + ["task"] * 8
    >>> result = pf.bootstrap("accuracy", truth, answers)
    >>> result
    accuracy = 0.9 [0.699, 0.9721] (95% Wilson interval, n = 20)
    >>> round(result.low, 2)
    0.7
    """
    keywords: dict[str, Any] = {
        "data": data,
        "by": by,
        "item": item,
        "strata": strata,
        "cluster": cluster,
        "exact": exact,
    }
    definitions, given, options, exact = request_of(bootstrap, metric, columns, options, **keywords)
    settings = Settings.checked(
        n_resamples, confidence_level, alternative, method, rng, workers, progress, exact
    )

    def of_slice(key: Key, settings: Settings) -> Any:
        results: list[BootstrapResult] = []
        for group in _by_reduction(scores[key]):
            if can_resample(group[0]):
                results += (
                    bootstrap_result(e, options) for e in estimate_together(group, settings)
                )
            else:
                results += (without_interval(score, settings, options) for score in group)
        return as_asked(metric, definitions, {result.metric: result for result in results})

    with np.errstate(all="ignore"), using_threads(settings.workers):
        scores = scores_of(definitions, given, options, settings.leverage_limit)
        settings.check_room(sum(len(s.value) for own in scores.values() for s in own))
        return as_sliced(for_each_slice(of_slice, scores, settings), scores, definitions, given.by)


def _by_reduction(scores: list[Score]) -> list[list[Score]]:
    """Scores with the same totals are resampled together, and others each in their fastest way."""
    groups: dict[object, list[Score]] = {}
    for score in scores:
        groups.setdefault((score.sample, score.reduction), []).append(score)
    return list(groups.values())
