"""`score`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, overload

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
from puma_fast._api.slices import Wanted, as_sliced, labels_of, score_slices, warn_once
from puma_fast._base import Floats
from puma_fast._engine.slices import Key
from puma_fast._intervals.score import Score
from puma_fast._messages import warn
from puma_fast._metrics.definition import Definition
from puma_fast._results.several import ByMetric
from puma_fast._results.slices import Slices
from puma_fast._sources.collect import collect
from puma_fast._sources.source import Batch, Source
from puma_fast._types import (
    ColumnLike,
    FloatOrArray,
    FrameLike,
    MissingPolicy,
    PerLabelMetric,
    ScalarMetric,
)


# fmt: off
@overload
def score(
    metric: ScalarMetric, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> float: ...
@overload
def score(
    metric: PerLabelMetric, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> Floats: ...
@overload
def score(
    metric: MetricLike, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> FloatOrArray: ...
@overload
def score(
    metric: MetricList, *columns: Data, data: FrameLike | None = None, by: None = None,
    item: ColumnLike | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> ByMetric[FloatOrArray]: ...
@overload
def score(
    metric: MetricLike, *columns: Data, data: FrameLike | None = None, by: ColumnLike,
    item: ColumnLike | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> Slices[FloatOrArray]: ...
@overload
def score(
    metric: MetricList, *columns: Data, data: FrameLike | None = None, by: ColumnLike,
    item: ColumnLike | None = None, sample_weight: ColumnLike | None = None,
    missing: MissingPolicy = ..., **options: Any,
) -> Slices[ByMetric[FloatOrArray]]: ...
# fmt: on
def score(
    metric: MetricLike | MetricList,
    *columns: Data,
    data: FrameLike | None = None,
    by: ColumnLike | None = None,
    item: ColumnLike | None = None,
    **options: Any,
) -> FloatOrArray | ByMetric[FloatOrArray] | Slices[Any]:
    """Compute a metric's value, with no interval.

    Parameters
    ----------
    metric
        A name from `list_metrics()`, such as "accuracy"; a `Metric`; a function of the data; or a
        list of those.
    *columns
        The metric's data, with the truth first: lists, arrays, or pandas, polars, Arrow or Dask
        columns. `describe` says which columns a metric takes. A `Tally`, or one system of
        `io.read_evals`, stands for all of them.
    data
        A pandas, polars, Arrow or Dask frame, or a dict of columns. A string then names one of its
        columns, wherever a column goes. A list of names gives a table, such as that of the scores
        of several classes.
    by
        A column to slice the rows by, or a list of them. Each slice is scored by itself, with the
        classes of all the rows.
    item
        A label for each row, if the rows are repeated samples of items. Each item then counts once,
        whatever its number of rows.
    **options
        The metric's own options, such as `labels=`, which `describe` lists. Every metric also takes
        `sample_weight=`, a weight for each row, and `missing=`, which says what becomes of an
        absent prediction: "raise" (for most metrics the default) makes it an error, "drop" leaves
        its row out, and "wrong" counts it as a wrong answer. A function gets the other options as
        keywords, and also `data`, `by` and `item` if it has a place for them.

    Returns
    -------
    float or numpy.ndarray or dict or Slices
        The score, which is an array for a per-class metric. A list of metrics gives a dict by their
        names, and `by` gives a `Slices` with one such result for each slice. An undefined score is
        NaN, and comes with an `UndefinedMetricWarning`.

    Examples
    --------
    >>> pf.score("accuracy", ["bug", "bug", "task", "task"], ["bug", "bug", "task", "bug"])
    0.75
    >>> frame = {"points": [3, 5, 8], "guess": [3, 8, 5], "team": ["web", "web", "api"]}
    >>> dict(pf.score("mae", "points", "guess", data=frame, by="team"))
    {'api': 3.0, 'web': 1.5}
    """
    definitions, given, options, _ = request_of(
        score, metric, columns, options, data=data, by=by, item=item
    )
    with np.errstate(all="ignore"):
        scores = scores_of(definitions, given, options)
    # A bare number has no notes, so rows that were left out unasked need a warning.
    scored = (s.facts.overall.reading for own in scores.values() for s in own if s.sample.rows)
    for reading in {id(reading): reading for reading in scored}.values():
        if reading.counts["excluded"]:
            warn(" ".join(note for note in reading.notes if not note.warning))
    results = {}
    for key, own in scores.items():
        values = {s.definition.name: s.shaped(s.value) for s in own}
        results[key] = as_asked(metric, definitions, values, labels_of(own))
    return as_sliced(results, scores, definitions, given.by, bare=True)


def scores_of(
    definitions: Sequence[Definition],
    data: Batch | Source,
    options: Mapping[str, Any],
    leverage_limit: float | None = None,
) -> dict[Key, list[Score]]:
    """For each slice, one system's score on each metric. Each family reads the data once."""
    wanted = []
    for group in by_family(definitions):
        samples = collect(source_of(data, group[0].family), group, options, leverage_limit)
        wanted += [Wanted(definition, samples) for definition in group]
    scores = score_slices(wanted, options)
    warn_once(scores)
    return scores
