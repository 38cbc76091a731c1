"""Comparing systems that were given different samples of items: each pair as well as it can be."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
import polars as pl

import puma_fast as pf
from puma_fast._app.study.call import Call, restated
from puma_fast._hypothesis.corrections import adjust
from puma_fast._messages import Note, counted, gathered
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.comparison import Comparison
from puma_fast._results.difference import Difference
from puma_fast._results.rank import Rank, best_first
from puma_fast._results.several import BySystem

_DESIGN = ("cluster", "strata", "sample_weight")


def items_of(frames: Sequence[pl.DataFrame], own_samples: bool) -> pl.DataFrame:
    """One row for each item, from the first system that has it."""
    if not own_samples:
        return frames[0].filter(pl.col("item").is_first_distinct())
    rows = pl.concat(frames, how="diagonal_relaxed")
    return rows.filter(pl.col("item").is_first_distinct()).sort("item")


def shared_items(frames: Sequence[pl.DataFrame]) -> pl.Series:
    items = frames[0]["item"].unique()
    for rows in frames[1:]:
        items = items.filter(items.is_in(rows["item"].implode()))
    return items


def are_alike(frames: Sequence[pl.DataFrame]) -> bool:
    return len(shared_items(frames)) == max(rows["item"].n_unique() for rows in frames)


def can_pair(frames: Sequence[pl.DataFrame]) -> bool:
    """Pairing on a few shared items would waste more than it gains."""
    shared = len(shared_items(frames))
    return shared > 1 and 2 * shared >= min(rows["item"].n_unique() for rows in frames)


def compare_in_pairs(
    frames: Mapping[str, pl.DataFrame],
    call_of: Callable[[Sequence[str]], Call],
    settings: Mapping[str, Any],
    against: str | None = None,
    correction: str = "holm",
    **keywords: Any,
) -> Comparison:
    """Each score is on the system's own items. `call_of` pairs systems on those that they share."""
    samples: dict[tuple[int, ...], list[str]] = {}
    for name, rows in frames.items():
        samples.setdefault(tuple(rows["item"].unique(maintain_order=True)), []).append(name)
    # Systems with one sample are resampled together, which spares a call for each pair.
    tested, of_pair = [], {}
    for ours, theirs in combinations_with_replacement(samples.values(), 2):
        own = {name: rows for name, rows in frames.items() if name in ours or name in theirs}
        if len(own) > 1:
            tested.append(_compare(own, call_of, {**settings, **keywords}))
            for d in tested[-1]:
                if ours is theirs or (d.first in ours) != (d.second in ours):
                    of_pair[d.first, d.second] = d
    first = tested[0]
    scores = {name: call_of([name]).make(pf.bootstrap, **settings) for name in frames}
    every = [of_pair[pair] for pair in combinations(frames, 2)]
    shown = [d for d in every if against in (None, d.first, d.second)]
    shown = _adjusted([d._reversed() if d.first == against else d for d in shown], correction)
    notes = gathered({name: score.notes for name, score in scores.items()})
    notes += gathered({f"{d.first} - {d.second}": d.notes for d in shown})
    sizes = [score.n for score in scores.values()]
    return replace(
        first,
        scores=BySystem(scores),
        differences=shown,
        paired=all(one.paired for one in tested),
        correction=correction,
        notes=list(dict.fromkeys(notes)),
        signature=restated(first.signature, n=sizes, paired="by pair", correction=correction),
        exact=all(one.exact for one in (*tested, *scores.values())),
        _ranks=_ranks(scores, _adjusted(every, "holm"), first),
    )


def _compare(
    systems: dict[str, pl.DataFrame],
    call_of: Callable[[Sequence[str]], Call],
    keywords: dict[str, Any],
) -> Comparison:
    """Of the systems that have one of two samples."""
    frames = list(systems.values())
    sizes, shared = [rows["item"].n_unique() for rows in frames], len(shared_items(frames))
    if can_pair(frames):
        found: Comparison = call_of(list(systems)).make(pf.compare, **keywords)
        text = f"They were compared on the {counted(shared, 'item')} that both were given."
        note = Note("shared_items", text, items=shared) if shared < max(sizes) else None
        changes = {}
    else:
        test = keywords.pop("test", "auto")
        found = _unpaired({name: call_of([name]) for name in systems}).make(pf.compare, **keywords)
        text = f"They share {counted(shared, 'item')}, so they were compared unpaired."
        note = Note("unpaired", text, items=shared)
        # Wilcoxon's tests need pairs.
        changes = {} if test == "auto" else _untested(test)
    differences = [replace(d, notes=[*d.notes, *filter(None, [note])], **changes) for d in found]
    return replace(found, differences=differences)


def _untested(test: str) -> dict[str, Any]:
    return {"test": test, "pvalue": math.nan, "effect_size": math.nan, "magnitude": None}


def _unpaired(calls: dict[str, Call]) -> Call:
    options = {name: value for call in calls.values() for name, value in call.options.items()}
    for name in options.keys() & _DESIGN:
        options[name] = {system: call.options.get(name) for system, call in calls.items()}
    data = {system: tuple(call.data) for system, call in calls.items()}
    first = next(iter(calls.values()))
    rows = pl.DataFrame({"row": [None] * max(len(call.rows) for call in calls.values())})
    return Call(first.metric, [data], options | {"paired": False}, rows, None, None)


def _adjusted(differences: list[Difference], correction: str) -> list[Difference]:
    pvalues = adjust(np.array([d.pvalue for d in differences]), correction).tolist()
    return [replace(d, adjusted_pvalue=p) for d, p in zip(differences, pvalues, strict=True)]


def _ranks(
    scores: dict[str, BootstrapResult], differences: list[Difference], like: Comparison
) -> dict[str, Rank] | None:
    """By the scores, with intervals from the pairs that differ significantly."""
    if like.higher_is_better is None:
        return None
    sign = 1 if like.higher_is_better else -1
    wins = [
        (d.first, d.second) if sign * d.difference > 0 else (d.second, d.first)
        for d in differences
        if d.adjusted_pvalue <= 1 - like.confidence_level
    ]
    ranks = {}
    for name, score in scores.items():
        low = 1 + sum(loser == name for _, loser in wins)
        high = len(scores) - sum(winner == name for winner, _ in wins)
        rank = 1 + sum(sign * other.estimate > sign * score.estimate for other in scores.values())
        undefined = math.isnan(score.estimate)
        ranks[name] = (
            Rank(None, low, high) if undefined else Rank(rank, min(low, rank), max(high, rank))
        )
    return best_first(ranks)
