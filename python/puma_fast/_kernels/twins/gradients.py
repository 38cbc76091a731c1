"""The twin of gradients.rs."""

from __future__ import annotations

from typing import Any

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._kernels.threads import parallel_map
from puma_fast._kernels.twins.jit import inlined, jit, u64
from puma_fast._kernels.twins.reducers import AHEAD, Ranking, prefetch_cell, tree_layout, weight_of

Factors = tuple[float, float, float]


def _total_weight(row: Array, cells: int) -> float:
    return float(row.sum()) * (cells if len(row) == 1 else 1)


@jit
def curve_gradient(
    weights: Array, by: Ranking, marked: Array, share: bool, factors: Factors, out: Floats
) -> None:
    (order, opens), row, (of_marked, of_others, of_area) = by, weights[0], factors
    above = others = tied = tied_others = passed_others = passed_marked = 0.0
    end, by_mark = len(order), np.empty(2)
    for start in range(len(order) - 1, -1, -1):
        prefetch_cell(row, order, start - AHEAD)
        prefetch_cell(marked, order, start - AHEAD)
        prefetch_cell(out, order, start - AHEAD)
        cell = order[u64(start)]
        weight = np.float64(weight_of(row, cell))
        tied += weight * marked[cell]
        tied_others += weight - weight * marked[cell]
        if opens[u64(start)]:
            above, others = above + tied, others + tied_others
            if share:
                inverse = 1.0 / max(above + others, 2.2250738585072014e-308)
                part, step = above * inverse, tied * inverse
                by_mark[0], by_mark[1] = -passed_others, part - passed_marked
                passed_others -= step * part
                passed_marked += step * (1.0 - part)
            else:
                by_mark[0], by_mark[1] = above - 0.5 * tied, 0.5 * tied_others - others
            for place in range(u64(start), u64(end)):
                out[order[place]] = by_mark[marked[order[place]]]
            tied, tied_others, end = 0.0, 0.0, start
    whole = passed_marked if share else others
    for cell in range(len(out)):
        if marked[cell]:
            out[cell] = of_marked + of_area * (whole + out[cell])
        else:
            out[cell] = of_others + of_area * (passed_others + out[cell])


@jit
def _through_ranks(
    row: Array, total: float, own: Ranking, other: Ranking, factors: Floats, out: Floats
) -> None:
    (order, opens), of_products, of_squares = other, factors[0], factors[1]
    above, tied, end = 0.0, 0.0, len(out)
    for start in range(len(out) - 1, -1, -1):
        prefetch_cell(row, order, start - AHEAD)
        prefetch_cell(out, order, start - AHEAD)
        tied += weight_of(row, order[u64(start)])
        if opens[u64(start)]:
            for place in range(u64(start), u64(end)):
                out[order[place]] = above + above + tied - total
            above, tied, end = above + tied, 0.0, start
    order, opens = own
    above, ranks_above, ranks, end = 0.0, 0.0, 0.0, len(out)
    for start in range(len(out) - 1, -1, -1):
        prefetch_cell(row, order, start - AHEAD)
        prefetch_cell(out, order, start - AHEAD)
        cell = order[u64(start)]
        tied += weight_of(row, cell)
        ranks += weight_of(row, cell) * out[cell]
        if opens[u64(start)]:
            shared = of_squares * (total * total - tied * tied)
            shared -= of_products * (ranks_above + ranks_above + ranks)
            slope = 0.5 * of_products * (above + above + tied - total)
            for place in range(u64(start), u64(end)):
                out[order[place]] = shared + slope * out[order[place]]
            above, ranks_above = above + tied, ranks_above + ranks
            tied, ranks, end = 0.0, 0.0, start


def rank_products_gradient(
    weights: Array,
    x: Ranking,
    y: Ranking,
    factors: Factors,
    scratch: Floats,
    threads: int,
    out: Floats,
) -> None:
    total = _total_weight(weights[0], len(out))
    sides = [(x, y, np.take(factors, [0, 1]), out), (y, x, np.take(factors, [0, 2]), scratch)]
    threads = 1 if len(out) < 1 << 15 else threads
    parallel_map(lambda side: _through_ranks(weights[0], total, *side), sides, threads)
    out += scratch


@inlined
def _twice_rank(tree: Array, starts: Array, key: Any) -> float:
    following, found = key + u64(1), 0.0
    for start in starts:
        found += tree[start + key] + tree[start + following]
        key, following = key >> u64(4), following >> u64(4)
    return found


@jit
def _balances(keys: Array, weights: Array, opens: Array, distinct: int, factors: Factors) -> Floats:
    """The terms of the walk down x, but for that of the total weight. All are in x's order."""
    starts, depth, after = tree_layout(distinct, weights)
    tree, starts = np.zeros(np.int64(starts[depth]), weights.dtype), starts[:depth]
    out, inserted, tied, end = np.empty(len(keys)), 0.0, 0.0, len(keys)
    for start in range(len(keys) - 1, -1, -1):
        prefetch_cell(tree, keys, start - AHEAD // 4)
        out[u64(start)] = _twice_rank(tree, starts, u64(keys[u64(start)])) - inserted
        tied += weights[u64(start)]
        if opens[u64(start)]:
            for place in range(u64(start), u64(end)):
                key, weight = u64(keys[place]), weights[place]
                for level in starts:
                    node, digit = level + (key & ~u64(15)), key & u64(15)
                    for lane in range(16):
                        tree[node + u64(lane)] += weight * after[digit, lane]
                    key >>= u64(4)
            inserted += tied
            for place in range(u64(start), u64(end)):
                again = out[place]
                if end - start > 1:
                    again = _twice_rank(tree, starts, u64(keys[place])) - inserted
                out[place] = factors[0] * (out[place] + again) - factors[1] * tied
            tied, end = 0.0, start
    return out


@jit
def concordance_gradient(
    weights: Array, x: Ranking, y: Ranking, factors: Factors, groups: Array, out: Floats
) -> None:
    (order, opens), row, total = y, weights[0], 0.0
    for cell in range(len(out)):
        total += weight_of(row, cell)
    above, tied, end, distinct = 0.0, 0.0, len(out), 0
    for start in range(len(out) - 1, -1, -1):
        prefetch_cell(row, order, start - AHEAD)
        prefetch_cell(out, order, start - AHEAD)
        prefetch_cell(groups, order, start - AHEAD)
        tied += weight_of(row, order[u64(start)])
        if opens[u64(start)]:
            part = factors[2] * (total - tied) - factors[0] * (above + above + tied - total)
            for place in range(u64(start), u64(end)):
                groups[order[place]], out[order[place]] = distinct, part + factors[1] * total
            above, tied, end, distinct = above + tied, 0.0, start, distinct + 1
    order, opens = x
    keys, ordered = np.empty_like(groups), np.empty(len(out), weights.dtype)
    for place, cell in enumerate(order):
        keys[place], ordered[place] = groups[cell], weight_of(row, cell)
    for place, term in enumerate(_balances(keys, ordered, opens, distinct, factors)):
        out[order[place]] += term
