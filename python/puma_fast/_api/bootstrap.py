"""`bootstrap`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

import numpy as np

from puma_fast._api.arguments import (
    FOR_EVERY_METRIC,
    One,
    Seed,
    Several,
    as_asked,
    data_of,
    metrics_of,
    options_of,
)
from puma_fast._api.results import bootstrap_result
from puma_fast._api.score import scores_of
from puma_fast._intervals.estimate import estimate_together
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._metrics.custom import define_function, takes_keyword
from puma_fast._results.bootstrap import BootstrapResult


@overload
def bootstrap(metric: Several, *data: Any, **options: Any) -> dict[str, BootstrapResult]: ...
@overload
def bootstrap(metric: One | Callable[..., Any], *data: Any, **options: Any) -> BootstrapResult: ...
def bootstrap(
    metric: One | Several | Callable[..., Any],
    *data: Any,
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
    """A metric's value with a confidence interval; a dict of results for a list of metrics.

    Args:
        metric: As for `score`, or any function of the data, which runs once per resample.
        *data: The metric's columns, truth first.
        n_resamples: How many resamples to draw.
        confidence_level: The share of such intervals that should hold the true value.
        alternative: "two-sided", "less" (an upper bound) or "greater" (a lower bound).
        method: "auto" picks what covers best, and the result names it. Otherwise "percentile",
            "basic", "BCa", "normal" or, for sum metrics, "studentized".
        exact: Whether every resample must draw every row. By default, and under "auto" only,
            10,000 rows or clusters or more may take a shortcut that is far faster. It is taken only
            if a bound, or for ranks a check, puts its error within 0.05 standard errors. False
            allows it under any method. The result's `exact` says which.
        strata: A label per row. Each stratum keeps its size in every resample.
        cluster: A label per row. Whole clusters are resampled, as for issues within projects.
        rng: A seed or a Generator. The signature gives the seed even if there is none.
        workers: How many threads to use; by default every usable CPU. Results never depend on it.
        progress: Whether to draw a bar; by default on long runs in a terminal or notebook.
        **options: As for `score`. A function gets them as keywords.

    >>> print(bootstrap("accuracy", [1] * 20, [1] * 20))
    accuracy = 1 [0.8389, 1] (95% Wilson interval, n = 20)
    """
    weights = options.get("sample_weight")
    given = data_of(data, sample_weight=weights, strata=strata, cluster=cluster)
    if exact is not None and callable(metric) and takes_keyword(metric, "exact", given.arity):
        options["exact"], exact = exact, None
    settings = Settings.checked(
        n_resamples, confidence_level, alternative, method, rng, workers, progress, exact
    )
    if callable(metric):
        definitions = [define_function(metric, given.arity, options)]
        options = {name: options[name] for name in FOR_EVERY_METRIC.intersection(options)}
    else:
        definitions = metrics_of(metric, given.arity, options, bootstrap)
    options, results = options_of(options), {}
    with np.errstate(all="ignore"), using_threads(settings.workers):
        scores = scores_of(definitions, given, options, settings.leverage_limit)
        settings.check_room(sum(len(score.value) for score in scores))
        for group in _by_reduction(scores):
            for estimate in estimate_together(group, settings):
                result = bootstrap_result(estimate, options)
                results[result.metric] = result
    return as_asked(metric, definitions, results)


def _by_reduction(scores: list[Score]) -> list[list[Score]]:
    """Scores with the same totals are resampled together, and others each in their fastest way."""
    groups: dict[object, list[Score]] = {}
    for score in scores:
        groups.setdefault((score.sample, score.reduction), []).append(score)
    return list(groups.values())
