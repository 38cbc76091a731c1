"""`score`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from puma_fast._api.arguments import One, Several, as_asked, by_family, request_of, source_of
from puma_fast._api.slices import Wanted, as_sliced, labels_of, score_slices, warn_once
from puma_fast._engine.slices import Key
from puma_fast._intervals.score import Score
from puma_fast._messages import warn
from puma_fast._metrics.definition import Definition
from puma_fast._sources.collect import collect
from puma_fast._sources.source import Batch, Source


def score(
    metric: One | Several,
    *columns: Any,
    data: Any = None,
    by: Any = None,
    item: Any = None,
    **options: Any,
) -> Any:
    """A metric's value: a float, an array for a per-class metric, or a dict for a list of metrics.

    Args:
        metric: A name from `list_metrics()`, a `Metric`, a function of the data, or a list of
            those.
        *columns: The metric's data, truth first; or one system of `pf.io.read_evals`.
        data: A pandas, polars, Arrow or Dask frame, or a dict of columns. A string then names one
            of its columns, wherever a column goes. A list of names gives a table, such as that of
            the scores of several classes.
        by: A column, or a list of them. The result is then a `Slices`: for each of their values,
            what the call gives on those rows, with the classes of all the rows.
        item: A label per row, if rows are repeated samples of items. Each item then counts once,
            whatever its number of rows.
        **options: The metric's options, such as `labels=`. Every metric takes `sample_weight=`,
            and `missing=` ("raise", "drop" or "wrong") for absent predictions. A function gets the
            others as keywords, and also `data`, `by` and `item` if it has a place for them.

    An undefined score is NaN, with an `UndefinedMetricWarning`.

    >>> score("f1_macro", ["bug", "bug", "task"], ["bug", "bug", "task"])
    1.0
    >>> frame = {"points": [3, 5, 8], "guess": [3, 8, 5], "team": ["web", "web", "api"]}
    >>> dict(score("mae", "points", "guess", data=frame, by="team"))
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
