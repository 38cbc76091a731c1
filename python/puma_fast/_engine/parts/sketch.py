"""A quantile sketch that merges, draws nothing at random, and knows its own error."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, Items
from puma_fast._engine.ranks import rank

# A megabyte. Each merge adds an error of up to 1.6 / POINTS of the weight.
POINTS = 1 << 16

Weights = Callable[[Cells], Array | None]
"""A weight for each cell, or None if all are one."""


@dataclass(frozen=True)
class Sketch:
    """Some distinct values in order, each with its own weight and that of those left out before it.

    The least and the greatest value are always kept.
    """

    values: Floats
    weights: Floats
    error: float
    """The most by which the weight up to any value is understated. 0 if no value is left out."""
    below: float
    """The weight of the values under the range that was sketched."""

    @classmethod
    def of(cls, values: Floats, weights: Array | None, error: float, below: float) -> Sketch:
        if not len(values):
            return cls(values, np.empty(0), error, below)
        if weights is None:
            values = np.sort(values)
        else:
            order = rank(values).order
            values, weights = values[order], weights[order].astype(np.float64)
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        if weights is None:
            weights = np.diff(starts, append=len(values)).astype(np.float64)
        elif len(starts) < len(values):
            weights = np.add.reduceat(weights, starts)
        if len(starts) <= POINTS:
            return cls(values[starts], weights, error, below)
        # Leaving the ends out of the steps makes a range narrow even if they hold most weight.
        inner = weights[1:-1].cumsum()
        kept = np.zeros(len(starts), bool)
        kept[[0, -1]] = kept[1 + inner.searchsorted(inner[-1] * levels(POINTS - 2))] = True
        firsts = np.append(0, np.flatnonzero(kept)[:-1] + 1)
        error += float(np.add.reduceat(np.where(kept, 0, weights), firsts).max())
        return cls(values[starts[kept]], np.add.reduceat(weights, firsts), error, below)

    @classmethod
    def merged(cls, parts: list[Sketch]) -> Sketch:
        return cls.of(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.weights for part in parts]),
            sum(part.error for part in parts),
            sum(part.below for part in parts),
        )

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    def at(self, weights: Array) -> Floats:
        """The first values up to which there is more than each of these weights."""
        places = self.weights.cumsum().searchsorted(weights - self.below, side="right")
        return self.values.take(places, mode="clip")

    def bracket(self, least: float, most: float) -> tuple[float, float]:
        """Values between which `at` would be for these weights, if no value were left out."""
        low, high = self.at(np.array([least - self.error, most])).tolist()
        return low, high


def levels(count: int) -> Floats:
    """From 0 to 1, and closer together in the tails."""
    return np.sin(np.linspace(0, np.pi / 2, count)) ** 2


def _sketch(cells: Cells, items: Items, weights_of: Weights, low: float, high: float) -> Sketch:
    values, weights = cells.derive(items), cells.derive(weights_of)
    under = values < low
    inside = ~under & (values <= high)
    if weights is None:
        return Sketch.of(values[inside], None, 0, int(np.count_nonzero(under)))
    inside &= weights > 0
    return Sketch.of(values[inside], weights[inside], 0, float(weights[under].sum()))


def sketch_of(
    items: Items, weights: Weights, low: float = -math.inf, high: float = math.inf
) -> Fact[Sketch]:
    """Of the items from `low` to `high` that have any weight."""
    return Fact(bind(_sketch, items, weights, low, high), Sketch.merged)
