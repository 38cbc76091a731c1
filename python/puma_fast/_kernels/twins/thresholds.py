"""The twin of thresholds.rs."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._kernels.twins.jit import jit, u64
from puma_fast._kernels.twins.reducers import AHEAD, Ranking, prefetch_cell, weight_of

SLACK = 1e-12


@jit
def _steps(row: Array, by: Ranking, marked: Array, hits: Floats, others: Floats) -> None:
    """The running weights of the marked cells and of the others, after each group from the top."""
    order, opens = by
    group, own, other = 1, 0.0, 0.0
    for step in range(len(opens)):
        place = u64(len(opens) - 1 - step)
        cell = u64(order[place]) if len(order) else place
        if len(order):
            prefetch_cell(row, order, place - u64(AHEAD))
        weight = np.float64(weight_of(row, cell))
        own += weight * marked[cell]
        other += weight - weight * marked[cell]
        hits[u64(group)], others[u64(group)] = own, other
        group += opens[place]


@jit
def _points(
    hits: Floats, others: Floats, slopes: Array, rule: int, limits: Floats, out: Floats
) -> None:
    last, group = len(hits) - 1, 0
    if not (hits[last] > 0 and (rule != 0 or others[last] > 0)):
        out[:] = np.nan
        return
    # The point lies between the ends of `group` and of the next, a share `taken` of the way.
    for j, limit in enumerate(limits):
        if rule == 0:
            while group < last and others[u64(group + 1)] <= limit * others[last] * (1 + SLACK):
                group += 1
            before, taken = others[group] - limit * others[last], 0.0
            after = others[min(group + 1, last)] - limit * others[last]
        elif rule == 1:
            least = max(limit * hits[last] * (1 - SLACK), 2.2250738585072014e-308)
            while hits[u64(group + 1)] < least:
                group += 1
            before, taken = hits[group] - limit * hits[last], 1.0
            after = hits[group + 1] - limit * hits[last]
        else:
            group, least = last, limit * (1 - SLACK)
            while hits[u64(group)] < least * (hits[u64(group)] + others[u64(group)]):
                group -= 1
            below = min(group + 1, last)
            before, taken = least * (hits[group] + others[group]) - hits[group], 0.0
            after = least * (hits[below] + others[below]) - hits[below]
        below = min(group + 1, last)
        if group < last and slopes[group]:
            taken = min(max(before / (before - after), SLACK * (rule == 1)), 1.0)
        hit = hits[group] + taken * (hits[below] - hits[group])
        other = others[group] + taken * (others[below] - others[group])
        out[j] = hit / (hit + other if rule == 1 else hits[last])


@jit
def operating_points(
    weights: Array,
    by: Ranking,
    marked: Array,
    sloped: Array,
    rule: int,
    limits: Floats,
    out: Floats,
) -> None:
    slopes, groups = np.empty_like(sloped), 0
    for place in range(len(sloped) - 1, -1, -1):
        slopes[groups] = sloped[place]
        groups += by[1][place]
    hits, others = np.zeros(groups + 1), np.zeros(groups + 1)
    for i, row in enumerate(weights):
        _steps(row, by, marked, hits, others)
        _points(hits, others, slopes, rule, limits, out[i])
