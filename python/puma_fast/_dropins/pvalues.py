"""How rank correlations are distributed when every pairing of the values is equally likely."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.ranks import Ranking

# 9 values have 362,880 pairings, which take some tens of milliseconds.
MOST_PERMUTED = 9

Ties = tuple[int, ...]
"""How many rows share each distinct value, from the lowest."""


class Tails(NamedTuple):
    """The chance of a statistic at most, and at least, the one observed."""

    less: float
    greater: float

    def pvalue(self, alternative: str) -> float:
        if alternative == "two-sided":
            return min(1.0, 2 * min(self))
        return min(1.0, self.less if alternative == "less" else self.greater)


def student(rho: float, rows: int) -> Tails:
    """The t approximation for Spearman's rho."""
    from scipy.special import stdtr

    spread = (1 + rho) * (1 - rho)
    t = rho * math.sqrt((rows - 2) / spread) if spread else math.copysign(math.inf, rho)
    return Tails(float(stdtr(rows - 2, t)), float(stdtr(rows - 2, -t)))


def kendall_normal(excess: float, x: Ranking, y: Ranking) -> Tails:
    """The normal approximation for concordant less discordant pairs, with ties.

    The variance is Daniels' for a sum of products of antisymmetric scores. Unlike the usual
    form it subtracts no large numbers where nearly all values are tied.
    """
    n = len(x.order)
    (pairs_x, triples_x), (pairs_y, triples_y) = _sign_sums(x), _sign_sums(y)
    variance = pairs_x * pairs_y / (2 * n * (n - 1))
    if n > 2:
        variance += triples_x * triples_y / (n * (n - 1) * (n - 2))
    z = excess / math.sqrt(2 * variance)
    return Tails(math.erfc(-z) / 2, math.erfc(z) / 2)


def _sign_sums(ranking: Ranking) -> tuple[float, float]:
    """With s the sign of a difference: the sums of s(i,j)^2, and of s(i,j) s(i,k) for j != k."""
    n = len(ranking.order)
    if ranking.opens.all():
        return n * (n - 1.0), n * (n - 1.0) * (n - 2) / 3
    sizes = ranking.tie_sizes().astype(np.float64)
    pairs = float((sizes * (n - sizes)).sum())
    return pairs, float((sizes * _centred_ranks(sizes) ** 2).sum()) - pairs


def _centred_ranks(sizes: Array) -> Array:
    """For each group of ties, the rows below it less those above: twice its centred mid-rank."""
    ranks: Array = 2 * sizes.cumsum() - sizes - sizes.sum()
    return ranks


def inversions(discordant: int, rows: int) -> Tails:
    """The exact tails of Kendall's tau without ties. The smaller one is summed directly."""
    concordant = rows * (rows - 1) // 2 - discordant
    # The chance of each number of inversions. The k-th row adds from 0 to k - 1, evenly.
    chances = np.zeros(min(discordant, concordant) + 1)
    chances[0] = 1
    for k in range(2, rows + 1):
        sums = chances.cumsum()
        if not sums[-1]:
            break
        sums[k:] -= sums[:-k]
        chances = sums / k
    near, far = float(chances.sum()), float(1 - chances[:-1].sum())
    return Tails(far, near) if discordant <= concordant else Tails(near, far)


def permuted(
    null: Callable[[Ties, Ties], Floats], observed: float, x: Ranking, y: Ranking
) -> Tails:
    """The exact tails, from the correlation under every pairing."""
    values, chances = _distribution(null, *(tuple(side.tie_sizes().tolist()) for side in (x, y)))
    # Distinct correlations of so few rows differ by far more than this.
    less, greater = values <= observed + 1e-9, values >= observed - 1e-9
    return Tails(float(chances[less].sum()), float(chances[greater].sum()))


@lru_cache(256)
def _distribution(null: Callable[[Ties, Ties], Floats], x: Ties, y: Ties) -> tuple[Floats, Floats]:
    values, counts = np.unique(null(x, y), return_counts=True)
    return values, counts / counts.sum()


def spearman_null(x: Ties, y: Ties) -> Floats:
    first, second = (_centred_ranks(np.array(ties)).repeat(ties) for ties in (x, y))
    products = sum(rank * second[row] for rank, row in zip(first, _orders(len(first)), strict=True))
    return np.asarray(products / np.sqrt((first @ first) * (second @ second)))


def kendall_null(x: Ties, y: Ties) -> Floats:
    first, second = (np.arange(len(ties), dtype=np.int8).repeat(ties) for ties in (x, y))
    shuffled = second[_orders(len(first))]
    untied = [(i, j) for i, j in combinations(range(len(first)), 2) if first[i] < first[j]]
    excess = sum(np.sign(shuffled[j] - shuffled[i]) for i, j in untied)
    return np.asarray(excess / np.sqrt(len(untied) * (second[:, None] < second).sum()), np.float64)


@cache
def _orders(rows: int) -> Array:
    """Every permutation, one in each column."""
    if rows == 1:
        return np.zeros((1, 1), np.int8)
    shorter = _orders(rows - 1)
    return np.hstack([np.insert(shorter, place, rows - 1, axis=0) for place in range(rows)])
