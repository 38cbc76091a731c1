"""`score`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from puma_fast._api.arguments import (
    One,
    Several,
    as_asked,
    by_family,
    data_of,
    metrics_of,
    options_of,
    source_of,
)
from puma_fast._intervals.score import Score
from puma_fast._messages import warn, warn_of
from puma_fast._metrics.definition import Definition
from puma_fast._sources.collect import collect
from puma_fast._sources.source import Batch, Source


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
    given = data_of(data, sample_weight=options.get("sample_weight"))
    definitions = metrics_of(metric, given.arity, options, score)
    with np.errstate(all="ignore"):
        scores = scores_of(definitions, given, options_of(options))
    # A bare number has no notes, so rows that were left out unasked need a warning.
    for reading in {id(s.sample): s.facts.reading for s in scores}.values():
        if reading.counts["excluded"]:
            warn(" ".join(note for note in reading.notes if not note.warning))
    values = {s.definition.name: s.shaped(s.value) for s in scores}
    labels = {s.definition.name: s.statistic.labels for s in scores if not s.scalar}
    return as_asked(metric, definitions, values, labels)


def scores_of(
    definitions: Sequence[Definition],
    data: Batch | Source,
    options: Mapping[str, Any],
    leverage_limit: float | None = None,
) -> list[Score]:
    """One system's score on each metric. Each family reads the data once."""
    scores = []
    for group in by_family(definitions):
        sample = collect(source_of(data, group[0].family), group, options, leverage_limit)
        scores += [Score.of(definition, sample, options) for definition in group]
    warn_of(note for found in scores for note in found.notes)
    return scores
