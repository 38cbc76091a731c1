"""`score` and `bootstrap`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, overload

import numpy as np

from puma_fast._engine.reducer import Reducer
from puma_fast._engine.sums import Sums
from puma_fast._intervals.estimate import Estimate, own_score, resample_together
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._messages import warn
from puma_fast._metrics.custom import Metric, define_function
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._sources.data import as_asked, by_family, resolve
from puma_fast._sources.sources import gather, sample_of

One = str | Metric
Several = list[str] | list[One] | tuple[One, ...]
Seed = int | np.random.Generator | None


def score(metric: One | Several, *data: Any, **options: Any) -> Any:
    """A metric's value: a float, an array for a per-class metric, or a dict for a list of metrics.

    Args:
        metric: A name from `list_metrics()`, a `Metric`, or a list of those.
        *data: The metric's columns, truth first.
        **options: The metric's options, such as `labels=`. Every metric takes `sample_weight=`,
            and `missing=` ("raise", "drop" or "wrong") for absent predictions.

    An undefined score is NaN, with an `UndefinedMetricWarning`.

    >>> score("f1_macro", ["bug", "bug", "task"], ["bug", "bug", "task"])
    1.0
    """
    given, scores = gather(data, options), {}
    definitions = resolve(metric, given.arity, options, score)
    with np.errstate(all="ignore"):
        for group in by_family(definitions):
            sample = sample_of(group, given, options)
            # A bare number has no notes, so rows that were left out unasked need a warning.
            for rows in sample.rows:
                if rows.excluded is not None and rows.excluded is not rows.missing:
                    warn(" ".join(rows.notes))
            for definition in group:
                statistic = sample.prepare(definition)
                own = statistic.reducer.own_totals(sample.design)
                value = own_score(definition.name, statistic, own)[0]
                scores[definition.name] = value if value.ndim else float(value)
    return as_asked(metric, definitions, scores)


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
        strata: A label per row. Each stratum keeps its size in every resample.
        cluster: A label per row. Whole clusters are resampled, as for issues within projects.
        rng: A seed or a Generator. The signature gives the seed even if there is none.
        workers: How many threads to use; by default every usable CPU. Results never depend on it.
        progress: Whether to draw a bar; by default on long runs in a terminal or notebook.
        **options: As for `score`. A function gets them as keywords.

    >>> print(bootstrap("accuracy", [1] * 20, [1] * 20))
    accuracy = 1 [0.8389, 1] (95% Wilson interval, n = 20)
    """
    settings = Settings.checked(
        n_resamples, confidence_level, alternative, method, rng, workers, progress
    )
    given = gather(data, options, strata, cluster)
    if callable(metric):
        own = {name: value for name, value in options.items() if name != "missing"}
        definitions = [define_function(metric, given.arity, own)]
    else:
        definitions = resolve(metric, given.arity, options, bootstrap)
    with np.errstate(all="ignore"), using_threads(settings.workers):
        estimates = []
        for group in by_family(definitions):
            sample = sample_of(group, given, options)
            estimates += [Estimate(definition, sample, settings) for definition in group]
        settings.check_room(sum(len(estimate.estimate) for estimate in estimates))
        resample_each(estimates)
        results = {e.definition.name: e.result() for e in estimates}
    return as_asked(metric, definitions, results)


def resample_each(estimates: list[Estimate]) -> None:
    """Give each estimate its distribution, in one pass for those that share a reducer."""
    sharing: dict[Reducer, list[Estimate]] = {}
    for estimate in estimates:
        reducer = estimate.statistic.reducer
        if estimate.method == "studentized" and isinstance(reducer, Sums):
            estimate.distribution = estimate.pivots.scores[1:]
        else:
            sharing.setdefault(reducer, []).append(estimate)
    for group in sharing.values():
        resample_together(group)
