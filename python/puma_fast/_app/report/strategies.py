"""The effect of each strategy, in a study whose systems are a model with a strategy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import puma_fast as pf
from puma_fast._app.study.loaded import Loaded
from puma_fast._app.study.samples import can_pair
from puma_fast._hypothesis.corrections import adjust
from puma_fast._results.base import Result
from puma_fast._results.difference import Difference

Grid = dict[str, dict[str, str]]
"""The systems, by model and then by strategy."""

NO_STRATEGY = "(none)"
# Names of the plain way to ask, against which a reader expects the others to be measured.
_PLAIN = (NO_STRATEGY, "baseline", "base", "default", "none", "zero-shot", "zero_shot", "zeroshot")


@dataclass(frozen=True)
class Effect(Result):
    strategy: str
    reference: str
    models: list[str]
    """One, or all that ran both strategies, with their answers pooled."""
    change: Difference
    """Its p-value is adjusted among the pooled effects, or among those of single models."""


def grid_of(loaded: Loaded, systems: Sequence[str]) -> Grid:
    """Empty unless two columns name the systems, and some model has two strategies."""
    grid: Grid = {}
    for system in systems:
        if len(loaded.request.system) != 2 or len(parts := loaded.parts.get(system, ())) != 2:
            return {}
        grid.setdefault(parts[0], {})[parts[1] or NO_STRATEGY] = system
    return grid if any(len(own) > 1 for own in grid.values()) else {}


def strategies_of(grid: Grid, against: str | None) -> list[str]:
    """The reference comes first: that of `against`, or else the most used and then the plainest."""
    used = Counter(name for own in grid.values() if len(own) > 1 for name in own)
    names = sorted({name for own in grid.values() for name in own})
    chosen = {name for own in grid.values() for name, system in own.items() if system == against}
    first = max(used, key=lambda s: (s in chosen, used[s], s.lower() in _PLAIN, -names.index(s)))
    return [first, *(name for name in names if name != first)]


def effects(
    loaded: Loaded, metric: str, systems: Sequence[str], compared: Sequence[Difference]
) -> list[Effect]:
    """For each strategy, its effect on each model, and then on all of them together."""
    if not (grid := grid_of(loaded, systems)):
        return []
    # One pair must not have two intervals in a report, from two sets of resamples.
    known = {(d.first, d.second): d for d in compared}
    reference, *others = strategies_of(grid, loaded.request.against)
    single, pooled = [], []
    for strategy in others:
        pairs = {
            model: (own[strategy], own[reference])
            for model, own in grid.items()
            if strategy in own and reference in own
        }
        for model, (a, b) in pairs.items():
            change = known[b, a]._reversed() if (b, a) in known else known.get((a, b))
            change = change or loaded.study.compare(metric, [a, b])[a, b]
            single.append(Effect(strategy, reference, [model], change))
        members = [system for side in zip(*pairs.values(), strict=True) for system in side]
        if len(pairs) > 1 and can_pair([loaded.study.answers[system] for system in members]):
            pool = partial(_pooled, (strategy, reference), **loaded.study.settings)
            change = loaded.study.apply(pool, metric, members)
            pooled.append(Effect(strategy, reference, list(pairs), change))
    return sorted(_adjusted(single) + _adjusted(pooled), key=lambda one: others.index(one.strategy))


def broadest(found: Sequence[Effect]) -> list[Effect]:
    """Each strategy's pooled effect, or else those on single models."""
    pooled = {one.strategy for one in found if len(one.models) > 1}
    return [one for one in found if len(one.models) > 1 or one.strategy not in pooled]


def _adjusted(family: list[Effect]) -> list[Effect]:
    pvalues = adjust(np.array([one.change.pvalue for one in family]), "holm").tolist()
    return [
        replace(one, change=replace(one.change, adjusted_pvalue=pvalue))
        for one, pvalue in zip(family, pvalues, strict=True)
    ]


def _pooled(names: tuple[str, str], metric: str, *data: Any, **options: Any) -> Difference:
    """The first half of the systems against the second. An item keeps all models' answers."""
    *truth, answers = data
    columns, models = list(answers.values()), len(answers) // 2
    items = options.get("item")
    options.setdefault("cluster", np.arange(len(columns[0])) if items is None else items)
    if items is not None:
        # One model's samples of an item must not count as more samples of another's.
        codes = np.unique(items, return_inverse=True)[1]
        options["item"] = np.concatenate([codes * models + model for model in range(models)])
    for name in options.keys() & {"cluster", "strata", "sample_weight"}:
        options[name] = _stacked([options[name]] * models)
    sides = dict(zip(names, map(_stacked, (columns[:models], columns[models:])), strict=True))
    shared = [_stacked([column] * models) for column in truth]
    difference: Difference = pf.compare(metric, *shared, sides, **options)[names]
    return difference


def _stacked(columns: list[Any]) -> Any:
    if all(isinstance(column, pl.Series) for column in columns):
        return pl.concat([c.to_frame("all") for c in columns], how="vertical_relaxed")["all"]
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    return [cell for column in columns for cell in column]
