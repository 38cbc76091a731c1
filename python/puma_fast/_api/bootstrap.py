"""`bootstrap`."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from puma_fast._api.arguments import One, Seed, Several, as_asked, request_of
from puma_fast._api.results import bootstrap_result
from puma_fast._api.score import scores_of
from puma_fast._api.slices import as_sliced, can_resample, for_each_slice, without_interval
from puma_fast._engine.slices import Key
from puma_fast._intervals.estimate import estimate_together
from puma_fast._intervals.score import Score
from puma_fast._intervals.settings import Settings
from puma_fast._kernels.threads import using_threads
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.slices import Slices


@overload
def bootstrap(
    metric: Several, *columns: Any, by: None = None, **options: Any
) -> dict[str, BootstrapResult]: ...
@overload
def bootstrap(metric: One, *columns: Any, by: None = None, **options: Any) -> BootstrapResult: ...
@overload
def bootstrap(metric: One | Several, *columns: Any, by: Any, **options: Any) -> Slices[Any]: ...
def bootstrap(
    metric: One | Several,
    *columns: Any,
    data: Any = None,
    by: Any = None,
    item: Any = None,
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
        metric: As for `score`. A function runs once per resample.
        *columns: The metric's data, truth first; or one system of `pf.io.read_evals`.
        data: As for `score`. A string also names a column in `strata` and `cluster`.
        by: As for `score`. A slice that is too small for an interval has NaN and a note.
        item: As for `score`. An item is resampled whole, and the result's `n` counts items.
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
    keywords = {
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
