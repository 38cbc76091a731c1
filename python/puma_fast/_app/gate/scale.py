"""What a metric declares about itself on this data: its range, direction and form."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from puma_fast._api.arguments import data_of, options_of, source_of
from puma_fast._app.study.study import Study
from puma_fast._intervals.score import Score
from puma_fast._messages import InputError
from puma_fast._metrics import find
from puma_fast._metrics.definition import UNIT
from puma_fast._sources.collect import collect


class Scale(NamedTuple):
    bounds: tuple[float, float]
    higher_is_better: bool
    of_items: bool
    """Whether each item has a score of its own, whatever the others' answers."""

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.bounds[1] - self.bounds[0])

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def worst(self) -> float:
        return self.bounds[0 if self.higher_is_better else 1]


def check_direction(metric: str, better: str | None, use: str = "gate") -> None:
    definition = find(metric)
    if definition.per_label:
        raise InputError(f"A {use} needs one number, and {metric} has one for each class.")
    if better is not None and definition.higher_is_better not in (None, better == "higher"):
        raise InputError(
            f"--better is {better}, but {metric} improves the other way; leave it out."
        )


def scale_of(study: Study, metric: str, better: str | None) -> Scale:
    """Both systems must have an answer."""
    if find(metric).family.counts_samples:
        # Until its failures are charged, an item may have too few samples to be scored.
        return Scale(UNIT, True, True)
    scores = [study.apply(_prepared, metric, [system]) for system in study.answers]
    bounds = min(score.bounds[0] for score in scores), max(score.bounds[1] for score in scores)
    higher = find(metric).higher_is_better if better is None else better == "higher"
    higher = study.higher_is_better if higher is None else higher
    if higher is None and bounds != UNIT:
        raise InputError(
            f"Say which way {metric} improves, with --better higher or --better lower."
        )
    return Scale(bounds, higher is not False, all(score.statistic.items for score in scores))


def _prepared(metric: str, *data: Any, **given: Any) -> Score:
    definition = find(metric)
    design = {name: given.pop(name, None) for name in ("cluster", "strata", "sample_weight")}
    source = source_of(data_of(data, sample_weight=design["sample_weight"]), definition.family)
    options = options_of(given)
    (sample,) = collect(source, [definition], options).values()
    return Score.of(definition, sample, options)
