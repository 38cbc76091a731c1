"""A quantile of a sample in parts. No rows move: sketches narrow down on it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.cells import Cells, bind, column
from puma_fast._engine.facts import WEIGHT_SUMS, Fact, Items, Reduction, added
from puma_fast._engine.order import Quantile, between
from puma_fast._engine.parts.clusters import sample_of_clusters
from puma_fast._engine.parts.form import Approximation, Coarsening, InParts
from puma_fast._engine.parts.sketch import Sketch, sketch_of
from puma_fast._engine.sample import Part, Sample
from puma_fast._engine.shortcut import FEWEST_UNITS
from puma_fast._engine.sums import Bins, Sums

# A resample leaves a window that holds with a probability under exp(-25), or 1e-11.
_LOG_ODDS = 25
# An approximation's bins reach so many standard errors to either side.
_REACH = 5
# Few clusters may be far from Gaussian, and can afford finer bins.
_BINS, _BINS_FOR_FEW = 32, 512


def _weights(cells: Cells) -> Floats | None:
    return None if cells.design.all_ones else cells.design.cell_weights()


def _reducer(cells: Cells, items: Items, q: float, method: str) -> Quantile:
    return Quantile(cells.derive(items), q, method, cells.design.sample_weight is not None)


def _excess(cells: Cells, items: Items, value: float, q: float) -> Sums:
    return Sums(np.where(cells.derive(items) <= value, 1 - q, -q)[None])


def _binned(cells: Cells, items: Items, edges: tuple[float, ...]) -> Bins:
    return Bins(np.searchsorted(edges, cells.derive(items))[None], len(edges) + 1)


@dataclass(frozen=True)
class QuantileInParts(InParts):
    items: Items
    q: float
    method: str

    def first_facts(self) -> list[Fact[Any]]:
        return [self._sketch()]

    def _sketch(self, *ends: float) -> Fact[Sketch]:
        return sketch_of(self.items, _weights, *ends)

    def totals(self, sample: Sample, system: int) -> Floats:
        whole = sample.find(system, self._sketch())
        reducer = Quantile(whole.values, self.q, self.method, sample.weighted)
        targets, fraction = reducer.targets(np.array([whole.total]))
        # Each of the two order statistics has its own range, as a gap may lie between them.
        pairs = [(whole, target) for target in targets[0].tolist()]
        while True:
            ranges = [sketch.bracket(target, target) for sketch, target in pairs]
            if all(low == high for low, high in ranges):
                low, high = np.array(ranges)[:, :1]
                return between(low, high, fraction)[:, None]
            facts = [self._sketch(*ends) for ends in ranges]
            sample.find_all([(system, fact) for fact in facts])
            pairs = [(sample.find(system, f), t) for f, (_, t) in zip(facts, pairs, strict=True)]

    def coarsening(self, sample: Sample, system: int, attempt: int) -> Coarsening:
        """All that matters of a value outside a window is on which side it lies."""
        whole, q = sample.find(system, self._sketch()), self.q
        deviation = math.sqrt(q * (1 - q) / sample.rows)
        reach = 4**attempt * (8 * deviation + _LOG_ODDS / sample.rows) * whole.total
        low, high = whole.bracket(q * whole.total - reach, q * whole.total + reach)
        under, over = np.nextafter([low, high], [-np.inf, np.inf]).tolist()
        items = self.items

        def holds(cells: Cells) -> bool:
            values = column(cells)
            below, above = values < low, values > high
            return _stays_under(cells, below, q) and _stays_under(cells, above, 1 - q)

        return Coarsening(
            lambda cells: [cells.derive(items).clip(under, over)],
            Reduction(Quantile, bind(_reducer, column, q, self.method)),
            holds,
        )

    def approximation(self, sample: Sample, system: int) -> Approximation:
        """A resample's weight in each of some narrow bins tells exactly which holds its quantile.

        Within that bin its weight is taken to be spread as the data's is.
        """
        whole, q = sample.find(system, self._sketch()), self.q
        reach = _REACH * self._deviation(sample, system, whole)
        least, most = max(q * whole.total - reach, 0), min(q * whole.total + reach, whole.total)
        near = sample.find(system, self._sketch(*whole.bracket(least, most)))
        bins = _BINS if sample.units >= FEWEST_UNITS else _BINS_FOR_FEW
        edges = np.unique(near.at(np.linspace(least, most, bins + 1)))
        ends = near.below + np.append(0, near.weights.cumsum())
        ends = np.concatenate([[0], ends[near.values.searchsorted(edges, "right")], [whole.total]])

        def totals(sums: Floats) -> Floats:
            rows, cumulative = np.arange(len(sums)), sums.cumsum(axis=1)
            target = np.clip(q, 1e-13, 1 - 1e-13) * cumulative[:, -1]
            found = (cumulative > target[:, None]).argmax(axis=1)
            beyond = (cumulative[rows, found] - target) / sums[rows, found]
            weights = ends[found + 1] - beyond.clip(1e-9, 1) * np.diff(ends)[found]
            inside = (weights >= near.below) & (weights <= near.below + near.total)
            values = np.where(inside, near.at(weights), whole.at(weights))
            return np.where(target > 0, values, np.nan)[:, None]

        reduction = Reduction(Bins, bind(_binned, self.items, tuple(edges.tolist())))
        return Approximation(reduction, totals)

    def _deviation(self, sample: Sample, system: int, whole: Sketch) -> float:
        """About the standard error of the weight below the quantile, and not less than a row's."""
        q, (total, squares) = self.q, sample.find(system, WEIGHT_SUMS)
        variance = q * (1 - q) * squares + (squares / total) ** 2
        if sample.clustered:
            value = float(whole.at(np.array(q * total)))
            excess = Reduction(Sums, bind(_excess, self.items, value, q))
            clusters = sample_of_clusters(sample, [(system, excess)], 2)
            variance = max(variance, clusters.reduce(_sum_of_squares, added))
        return math.sqrt(variance)


def _sum_of_squares(part: Part) -> float:
    return float(np.square(column(part.cells[0])).sum())


def _stays_under(cells: Cells, outside: Array, share: float) -> bool:
    """Whether these cells hold under this share of any resample's weight, by Bernstein's bound."""
    design = cells.design
    if not outside.any() or not design.cell_weights()[outside].any():
        return True
    excess, counts = design.fold(outside[None] - share)[0], design.unit_counts()
    # Unweighted methods look up to two rows further.
    margin = -(excess * counts).sum() - (2 if design.sample_weight is None else 0)
    spread = math.sqrt(2 * _LOG_ODDS * (excess**2 * counts).sum())
    return bool(margin > spread + 2 / 3 * _LOG_ODDS * np.ptp(excess))


def quantile_reduction(items: Items, q: float, method: str) -> Reduction:
    return Reduction(Quantile, bind(_reducer, items, q, method), QuantileInParts(items, q, method))
