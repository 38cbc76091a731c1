"""Twins of sums.rs, ranks.rs and concordance.rs."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._kernels.twins.jit import count_ones, inlined, jit, prefetch, u64

Ranking = tuple[Array, Array]
AHEAD = 64


@partial(jit, fastmath={"reassoc"})
def _dot(weights: Array, values: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * values[i]
    return total


def weighted_sums(weights: Array, values: Floats, out: Floats) -> None:
    tiled = len(weights) >= 16 and len(values) >= 3
    (_tiled_product if tiled else _dots)(weights, values, out)


@partial(jit, fastmath={"reassoc"})
def _tiled_product(weights: Array, values: Floats, out: Floats) -> None:
    """Four resamples by two columns at a time. At the edges, the last ones are repeated."""
    panel, last = np.empty((4, 512)), len(values) - 1
    out.fill(0.0)
    for start in range(0, values.shape[1], 512):
        depth = min(512, values.shape[1] - start)
        for top in range(0, len(weights), 4):
            for row in range(4):
                source = min(top + row, len(weights) - 1)
                for k in range(depth):
                    panel[row, k] = weights[source, u64(start + k)]
            for j in range(0, len(values), 2):
                a = b = c = d = e = f = g = h = 0.0
                following = min(j + 1, last)
                for k in range(depth):
                    x, y = values[j, u64(start + k)], values[following, u64(start + k)]
                    a, b = a + panel[0, k] * x, b + panel[0, k] * y
                    c, d = c + panel[1, k] * x, d + panel[1, k] * y
                    e, f = e + panel[2, k] * x, f + panel[2, k] * y
                    g, h = g + panel[3, k] * x, h + panel[3, k] * y
                tile = (a, b), (c, d), (e, f), (g, h)
                for row in range(min(4, len(weights) - top)):
                    out[top + row, j] += tile[row][0]
                    if j < last:
                        out[top + row, j + 1] += tile[row][1]


@jit
def _dots(weights: Array, values: Floats, out: Floats) -> None:
    for i in range(len(weights)):
        for j in range(len(values)):
            out[i, j] = 0.0
            for start in range(0, values.shape[1], 4096):
                out[i, j] += _dot(weights[i, start : start + 4096], values[j, start : start + 4096])


@jit
def binned_sums(weights: Array, bins: Ints, values: Floats, out: Floats) -> None:
    out.fill(0.0)
    for start in range(0, len(weights), 64):
        stop = min(start + 64, len(weights))
        for row in range(len(bins)):
            for cell in range(bins.shape[1]):
                target, value = u64(bins[row, cell]), values[row, cell] if len(values) else 1.0
                for i in range(u64(start), u64(stop)):
                    out[target, i] += weights[i, cell] * value


@jit
def select(weights: Array, order: Array, targets: Floats, out: Ints) -> None:
    for i, row in enumerate(weights):
        position, running = 0, 0.0
        for j, target in enumerate(targets[i]):
            while position < len(order) and running <= target:
                running += row[order[position]]
                position += 1
            found = max(position - 1, 0)
            while found > 0 and row[order[found]] == 0:
                found -= 1
            out[i, j] = order[found]


@inlined
def _pair(row: Array, units: Array, weights: Floats, place: int) -> Any:
    a, b = u64(place), u64(place + 1)
    return row[units[a]] * weights[a] + row[units[b]] * weights[b]


@jit
def select_entries(
    counts: Array, units: Array, weights: Floats, targets: Floats, out: Ints
) -> None:
    for i, row in enumerate(counts):
        place, running = 0, 0.0
        for j, target in enumerate(targets[i]):
            while place + 8 <= len(units):
                low = _pair(row, units, weights, place) + _pair(row, units, weights, place + 2)
                high = _pair(row, units, weights, place + 4) + _pair(row, units, weights, place + 6)
                if running + (low + high) > target:
                    break
                place, running = place + 8, running + (low + high)
            while place < len(units):
                following = running + row[units[place]] * weights[place]
                if following > target:
                    break
                place, running = place + 1, following
            out[i, j] = place


@inlined
def weight_of(row: Array, cell: Any) -> Any:
    return row[min(u64(cell), u64(len(row) - 1))]


@inlined
def prefetch_cell(items: Array, order: Array, place: Any) -> None:
    """The item of the cell at a place in `order`. The place may be past either end."""
    cell = order[min(u64(place), u64(len(order) - 1))]
    prefetch(items, min(u64(cell), u64(len(items) - 1)))


@jit
def curve_sums(weights: Array, by: Ranking, marked: Array, share: bool, out: Floats) -> None:
    order, opens = by
    for i, row in enumerate(weights):
        above = others = area = tied = tied_others = 0.0
        for step in range(len(opens)):
            position = u64(len(opens) - 1 - step)
            cell = u64(order[position]) if len(order) else position
            if len(order):
                prefetch_cell(row, order, position - u64(AHEAD))
                prefetch_cell(marked, order, position - u64(AHEAD))
            weight = np.float64(weight_of(row, cell))
            own = weight * marked[cell]
            tied += own
            tied_others += weight - own
            if opens[position]:
                if not share:
                    area += tied_others * (above + 0.5 * tied)
                above += tied
                others += tied_others
                if share:
                    area += tied * (above / max(above + others, 2.2250738585072014e-308))
                tied = tied_others = 0.0
        out[i, 0], out[i, 1], out[i, 2] = above, others, area


@jit
def rank_products(weights: Array, x: Ranking, y: Ranking, scratch: Array, out: Floats) -> None:
    cells = len(scratch)
    gathered = np.empty((512, 2), weights.dtype)
    for i, row in enumerate(weights):
        order, opens = x
        total = tied = 0.0
        end, sums = cells, scratch.reshape(-1)
        for position in range(len(order) - 1, -1, -1):
            prefetch_cell(row, order, position - AHEAD)
            prefetch(sums, u64(2) * u64(order[u64(max(position - AHEAD, 0))]))
            tied += weight_of(row, order[u64(position)])
            if opens[u64(position)]:
                for member in range(u64(position), u64(end)):
                    scratch[order[member], 0] = weight_of(row, order[member])
                    scratch[order[member], 1] = total + total + tied
                total, tied, end = total + tied, 0.0, position
        order, opens = y
        above = ranks = out[i] = 0.0
        for end in range(cells, 0, -512):
            length, xy, xx, yy = min(end, 512), 0.0, 0.0, 0.0
            for step in range(length):
                cell = order[u64(end - 1 - step)]
                gathered[step, 0], gathered[step, 1] = scratch[cell, 0], scratch[cell, 1]
            for step in range(length):
                weight, rank = np.float64(gathered[step, 0]), gathered[step, 1] - total
                tied += weight
                ranks += weight * rank
                xx += weight * rank * rank
                if opens[u64(end - 1 - step)]:
                    xy += ranks * (above + above + tied - total)
                    yy += tied * above * (above + tied)
                    above, tied, ranks = above + tied, 0.0, 0.0
            out[i, 0] += xy
            out[i, 1] += xx
            out[i, 2] += yy


@jit
def rank_products_abreast(counts: Array, y: Ranking, scratch: Array, out: Floats) -> None:
    (order, opens), cells, sums = y, counts.shape[1], scratch.reshape(-1)
    gathered, state = np.empty((512, 8), np.int32), np.empty((4, 3))
    out[:] = 0.0
    for first in range(0, len(counts), 4):
        last = len(counts) - 1
        rows = counts[first], counts[min(first + 1, last)]
        more = counts[min(first + 2, last)], counts[min(first + 3, last)]
        a = b = c = d = 0
        scratch[cells] = 0
        for step in range(cells):
            cell = u64(cells - 1 - step)
            a, b = a + rows[0][cell], b + rows[1][cell]
            c, d = c + more[0][cell], d + more[1][cell]
            scratch[cell, 0], scratch[cell, 1], scratch[cell, 2], scratch[cell, 3] = a, b, c, d
        state[:] = 0.0
        for end in range(cells, 0, -512):
            length = min(end, 512)
            for step in range(length):
                start = u64(4) * u64(order[u64(end - 1 - step)])
                prefetch(sums, u64(4) * u64(order[u64(max(end - 1 - step - AHEAD, 0))]))
                for entry in range(8):
                    gathered[step, entry] = sums[start + u64(entry)]
            for lane in range(min(4, len(counts) - first)):
                (above, tied, ranks), total = state[lane], np.float64(scratch[0, lane])
                xy = xx = yy = 0.0
                for step in range(length):
                    with_it, over = np.int64(gathered[step, lane]), gathered[step, lane + 4]
                    count, rank = np.float64(with_it - over), (with_it + over) - total
                    tied += count
                    ranks += count * rank
                    xx += count * rank * rank
                    if opens[u64(end - 1 - step)]:
                        xy += ranks * (above + above + tied - total)
                        yy += tied * above * (above + tied)
                        above, tied, ranks = above + tied, 0.0, 0.0
                state[lane, 0], state[lane, 1], state[lane, 2] = above, tied, ranks
                for place, part in enumerate((xy, xx, yy)):
                    out[first + lane, place] += part


@jit
def tree_layout(distinct: int, weights: Array) -> tuple[Array, int, Array]:
    """Of a 16-way tree of sums: where each level starts, its depth, and each digit's mask."""
    starts, depth, last = np.zeros(18, np.uint64), 0, distinct
    while last > 0:
        last //= 16
        starts[depth + 1] = starts[depth] + u64(16 * (last + 1))
        depth += 1
    after = np.zeros((16, 16), weights.dtype)
    for digit in range(16):
        after[digit, digit + 1 :] = 1
    return starts, depth, after


def concordance(
    weights: Array, x: Ranking, y: Ranking, groups: Array, threads: int, out: Floats
) -> None:
    plain = weights.shape == (1, 1) and weights[0, 0] == 1
    if plain and len(groups) >= 1 << 16 and x[1].all() and y[1].all():
        pairs = len(groups) * (len(groups) - 1) // 2
        out[0] = 2 * _concordant(x[0], y[0], groups) - pairs, pairs, pairs
    else:
        _weighted_concordance(weights, x, y, groups, out)


@jit
def _concordant(x: Array, y: Array, ranks: Array) -> int:
    """With no weights and no ties, where a bit can stand for each cell."""
    for rank, cell in enumerate(y):
        prefetch_cell(ranks, y, rank + AHEAD)
        ranks[cell] = rank
    seen = np.zeros(len(x) // 64 + 1, np.uint64)
    starts, depth, after = tree_layout(len(seen), ranks)
    tree, concordant = np.zeros(np.int64(starts[depth]), ranks.dtype), u64(0)
    for position, cell in enumerate(x):
        prefetch_cell(ranks, x, position + AHEAD)
        key, bit = u64(ranks[cell]) >> u64(6), u64(1) << (u64(ranks[cell]) & u64(63))
        concordant += count_ones(seen[key] & (bit - u64(1)))
        seen[key] |= bit
        for level in range(depth):
            concordant += tree[starts[level] + key]
            node, digit = starts[level] + (key & ~u64(15)), key & u64(15)
            for lane in range(16):
                tree[node + u64(lane)] += after[digit, lane]
            key >>= u64(4)
    return int(concordant)


@jit
def _weighted_concordance(
    weights: Array, x: Ranking, y: Ranking, groups: Array, out: Floats
) -> None:
    order, opens = x
    starts, depth, after = tree_layout(int(np.count_nonzero(y[1])), weights)
    keys, ordered = np.empty_like(groups), np.empty(len(order), weights.dtype)
    for i, row in enumerate(weights):
        tree = np.zeros(np.int64(starts[depth]), weights.dtype)
        seen = lower = untied_y = inserted = balance = untied_x = 0.0
        distinct = 0
        for position, cell in enumerate(y[0]):
            prefetch_cell(row, y[0], position + AHEAD)
            prefetch_cell(groups, y[0], position + AHEAD)
            lower = seen if y[1][position] else lower
            distinct += y[1][position]
            groups[cell] = distinct - 1
            untied_y += lower * weight_of(row, cell)
            seen += weight_of(row, cell)
        for position, cell in enumerate(order):
            prefetch_cell(row, order, position + AHEAD)
            prefetch_cell(groups, order, position + AHEAD)
            keys[position], ordered[position] = groups[cell], weight_of(row, cell)
        start = 0
        for position in range(len(order)):
            prefetch_cell(tree, keys, position + AHEAD // 4)
            if opens[position]:
                for earlier in range(u64(start), u64(position)):
                    key, weight = u64(keys[earlier]), ordered[earlier]
                    for level in range(depth):
                        node, digit = starts[level] + (key & ~u64(15)), key & u64(15)
                        for lane in range(16):
                            tree[node + u64(lane)] += weight * after[digit, lane]
                        key >>= u64(4)
                    inserted += weight
                start = position
            key, following, twice_rank = u64(keys[position]), u64(keys[position]) + u64(1), 0.0
            for level in range(depth):
                twice_rank += tree[starts[level] + key] + tree[starts[level] + following]
                key, following = key >> u64(4), following >> u64(4)
            balance += (twice_rank - inserted) * ordered[position]
            untied_x += inserted * ordered[position]
        out[i, 0], out[i, 1], out[i, 2] = balance, untied_x, untied_y
