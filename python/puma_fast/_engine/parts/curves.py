"""The areas under curves, for a sample in parts. The rows are shuffled into ranges of scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Bools, Floats, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, Items, Reduction, added, totals_of
from puma_fast._engine.parts.form import Approximation, Coarsening, InParts, Weigh
from puma_fast._engine.parts.sketch import Sketch, levels, sketch_of
from puma_fast._engine.ranks import Curves, Ranking, rank
from puma_fast._engine.sample import Part, Sample
from puma_fast._engine.shortcut import FEWEST_UNITS
from puma_fast._engine.sums import Bins, Sums

# The rows in one range of scores. With the weights of 8 resamples they take about 100 MB.
RANGE_ROWS = 1 << 19
# So many quantiles of each kind of row bound the bins of a table of influence values.
_QUANTILES = 1 << 14


class Curve(NamedTuple):
    scores: Items
    marks: Callable[[Cells], Bools]

    def ranking(self, cells: Cells) -> Ranking:
        """One sort serves every metric of these scores."""
        return cells.derive(bind(_ranking, self.scores))

    def sketches(self) -> list[Fact[Sketch]]:
        """Of the marked rows' scores, and of the others', without their sample weights."""
        return [sketch_of(bind(_scores, self, kind), bind(_rows, self, kind)) for kind in (1, 0)]


def _ranking(cells: Cells, scores: Items) -> Ranking:
    return rank(cells.derive(scores))


def _scores(cells: Cells, curve: Curve, kind: int) -> Floats:
    return cells.derive(curve.scores).compress(cells.derive(curve.marks) == kind)


def _rows(cells: Cells, curve: Curve, kind: int) -> Ints | None:
    counts = cells.design.counts
    return None if counts is None else counts[cells.derive(curve.marks) == kind]


@dataclass(frozen=True)
class CurvesInParts(InParts):
    curves: tuple[Curve, ...]
    share: bool

    def first_facts(self) -> list[Fact[Any]]:
        return [fact for curve in self.curves for fact in curve.sketches()]

    def _sketches(self, sample: Sample, system: int) -> list[list[Sketch]]:
        sample.find_all([(system, fact) for fact in self.first_facts()])
        return [[sample.find(system, fact) for fact in curve.sketches()] for curve in self.curves]

    def totals(self, sample: Sample, system: int) -> Floats:
        return self._totals_under(sample, system, lambda part: part.design.observed_weights())

    def _totals_under(self, sample: Sample, system: int, weigh: Weigh) -> Floats:
        count, share = len(self.curves), self.share

        def work(curve: int, pieces: list[Piece]) -> Floats:
            own = _totals_of_range(pieces, share)
            totals = np.zeros((len(own), count, 3))
            totals[:, curve] = own
            return totals.reshape(len(own), -1)

        return self.by_ranges(sample, system, weigh, work, added)

    def by_ranges(
        self,
        sample: Sample,
        system: int,
        weigh: Weigh,
        work: Callable[[int, list[Piece]], Floats],
        merge: Callable[[list[Floats]], Floats],
    ) -> Floats:
        """`work` on each curve's number and the pieces of each range, merged from the lowest up."""
        curves, ranges = self.curves, -(-sample.rows // RANGE_ROWS)
        steps = np.arange(1, ranges) * (sample.rows / ranges)
        edges = [Sketch.merged(kinds).at(steps) for kinds in self._sketches(sample, system)]

        def split(part: Part) -> list[Piece]:
            cells, weights = part.cells[system], weigh(part)
            return [
                piece
                for (scores, marks), own in zip(curves, edges, strict=True)
                for piece in _pieces(cells.derive(scores), cells.derive(marks), weights, own)
            ]

        def on_range(number: int, pieces: list[Piece]) -> Floats | None:
            filled = any(len(piece.scores) for piece in pieces)
            return work(number // ranges, pieces) if filled else None

        return sample.shuffle(split, len(curves) * ranges, on_range, merge)

    def coarsening(self, sample: Sample, system: int, attempt: int) -> Coarsening:
        """If one kind has few scores, all that matters of the other's is between which they lie."""
        curves, anchors = self.curves, list[Floats | None]()
        for kinds in self._sketches(sample, system):
            # Precision changes from one marked row to the next, so those never merge.
            few = [sketch.values for sketch in kinds[: 1 if self.share else 2] if not sketch.error]
            anchors.append(min(few, key=len, default=None))

        def columns(cells: Cells) -> list[Floats]:
            found = []
            for curve, own in zip(curves, anchors, strict=True):
                scores = cells.derive(curve.scores)
                if own is not None:
                    scores = own.searchsorted(scores) / 2 + own.searchsorted(scores, "right") / 2
                found += [scores, cells.derive(curve.marks).astype(np.float64)]
            return found

        return Coarsening(columns, Reduction(Curves, bind(_of_columns, self.share)))

    def approximation(self, sample: Sample, system: int) -> Approximation:
        """Influence values from a table; or, as few clusters are too far from linear, bins."""
        linear, share = sample.units >= FEWEST_UNITS, self.share
        # Otherwise a resample costs the clusters times the bins.
        shares = levels(_QUANTILES if linear else min(max((1 << 17) // sample.units, 128), 2048))
        edges = [
            np.unique(np.concatenate([s.at(s.total * shares) for s in kinds if s.total]))
            for kinds in self._sketches(sample, system)
        ]
        binning = _Binning(self.curves, edges)
        binned = Reduction(Bins, bind(_binned, binning))
        observed = sample.find(system, totals_of(binned))
        if linear:
            table = [_influence(a, b, share) for a, b in binning.by_curve(observed[0])]
            reduction = Reduction(Sums, bind(_looked_up, binning, _Table(table)))
            rough = _of_bins(binning, share, observed)
            of_sums = partial(_of_influence, rough[0], share)
        else:
            reduction, of_sums = binned, partial(_of_bins, binning, share)
            rough = of_sums(observed)
        # Rows in one bin count as tied. What that changes in the data is taken out of a resample.
        gap = _areas(sample.totals_in_parts(system, self), share) - _areas(rough, share)

        def totals(sums: Floats) -> Floats:
            found = of_sums(sums)
            most = _denominators(found, share)
            found[:, 2::3] = np.clip(found[:, 2::3] + np.nan_to_num(gap) * most, 0, most)
            return found

        return Approximation(reduction, totals, partial(self._totals_under, sample, system))


def _denominators(totals: Floats, share: bool) -> Floats:
    return totals[:, 0::3] * (1 if share else totals[:, 1::3])


def _areas(totals: Floats, share: bool) -> Floats:
    return totals[:, 2::3] / _denominators(totals, share)


def _of_columns(cells: Cells, share: bool) -> Curves:
    scores, marks = cells.columns[0::2], cells.columns[1::2]
    return Curves([rank(own) for own in scores], [own > 0 for own in marks], share)


class Piece(NamedTuple):
    """One part's cells in one range of scores."""

    scores: Floats
    marks: Bools
    weights: Array
    above: Floats
    """(resamples, 2): the part's marked weight in higher ranges, and its other weight there."""
    whole: Floats
    """The same for all of its ranges."""


def _pieces(scores: Floats, marks: Bools, weights: Array, edges: Floats) -> list[Piece]:
    order, opens = rank(scores)
    scores, marks, weights = scores[order], marks[order], weights.take(order, axis=1)
    if not opens.all():
        # No range can split a tie, so ties are merged before they travel.
        starts = np.flatnonzero(opens | np.append(True, marks[1:] != marks[:-1]))
        if len(starts) > 2 * np.count_nonzero(opens):
            order = np.lexsort((marks, scores))
            marks, weights = marks[order], weights.take(order, axis=1)
            starts = np.flatnonzero(opens | np.append(True, marks[1:] != marks[:-1]))
        scores, marks = scores[starts], marks[starts]
        weights = np.add.reduceat(weights, starts, axis=1)
    if weights.dtype.kind == "u":
        weights = weights.astype(np.min_scalar_type(weights.max()))
    cuts = [0, *scores.searchsorted(edges).tolist(), len(scores)]
    pieces, above = [], np.zeros((len(weights), 2))
    for start, stop in reversed(list(pairwise(cuts))):
        marked, own = marks[start:stop], weights[:, start:stop]
        pieces.append((scores[start:stop], marked, own, above))
        above = above + np.column_stack([(own * kind).sum(axis=1) for kind in (marked, ~marked)])
    return [Piece(*piece, whole=above) for piece in reversed(pieces)]


def joined_range(pieces: list[Piece]) -> tuple[Ranking, Bools, Array, Floats]:
    """The ranking, marks and weights of one range's cells; and the weight above the range."""
    above, scores = added([p.above for p in pieces]), np.concatenate([p.scores for p in pieces])
    # Two cells on top stand for the higher ranges. The marked one is the lower, so it wins no pair.
    order, opens = rank(scores)
    top = np.arange(len(scores), len(scores) + 2, dtype=order.dtype)
    ranking = Ranking(np.append(order, top), np.append(opens, np.ones(2, opens.dtype)))
    marks = np.concatenate([*(piece.marks for piece in pieces), [True, False]])
    weights = np.ascontiguousarray(np.hstack([*(piece.weights for piece in pieces), above]))
    return ranking, marks, weights, above


def _totals_of_range(pieces: list[Piece], share: bool) -> Floats:
    """What the cells of one range add to a curve's totals."""
    ranking, marks, weights, above = joined_range(pieces)
    totals = Curves([ranking], [marks], share).totals(weights)
    totals[:, :2] -= above
    if share:
        totals[:, 2] -= above[:, 0] * _ratio(above[:, 0], above.sum(axis=1))
    return totals


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, 1)


@dataclass(frozen=True, eq=False)
class _Binning:
    """For each curve, bins of the marked rows and then of the others, each ending at an edge."""

    curves: tuple[Curve, ...]
    edges: list[Floats]

    def bins(self, cells: Cells) -> list[Ints]:
        return [
            _places(edges, cells.derive(curve.scores)) + len(edges) * ~cells.derive(curve.marks)
            for curve, edges in zip(self.curves, self.edges, strict=True)
        ]

    @property
    def ends(self) -> Ints:
        return np.cumsum([0, *(2 * len(edges) for edges in self.edges)])

    def by_curve(self, totals: Floats) -> list[list[Floats]]:
        return [np.split(totals[..., start:stop], 2, -1) for start, stop in pairwise(self.ends)]


def _places(edges: Floats, scores: Floats) -> Ints:
    """A search for scores in order is enough faster to pay for sorting them."""
    order, places = rank(scores).order, np.empty(len(scores), np.int64)
    ends = scores[order].searchsorted(edges[:-1], "right")
    places[order] = np.repeat(np.arange(len(edges)), np.diff(ends, prepend=0, append=len(scores)))
    return places


@dataclass(frozen=True, eq=False)
class _Table:
    """For each curve, a value for each bin. It is hashable, as an argument of `bind` must be."""

    values: list[Floats]


def _binned(cells: Cells, binning: _Binning) -> Bins:
    return Bins(np.array(binning.bins(cells)) + binning.ends[:-1, None], int(binning.ends[-1]))


def _from_top(weights: Floats) -> Floats:
    return weights[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _of_bins(binning: _Binning, share: bool, sums: Floats) -> Floats:
    """The curves' totals, if the rows in a bin are tied."""
    totals = []
    for marked, others in binning.by_curve(sums):
        if share:
            values = _ratio(_from_top(marked), _from_top(marked + others))
        else:
            values = others.cumsum(axis=1) - others / 2
        totals += [marked.sum(axis=1), others.sum(axis=1), (marked * values).sum(axis=1)]
    return np.column_stack(totals)


def _influence(marked: Floats, others: Floats, share: bool) -> Floats:
    """The derivative of the area by the weight in each bin."""
    if not share:
        return np.append(others.cumsum() - others / 2, _from_top(marked) - marked / 2)
    above = _from_top(marked + others)
    precision, steps = _ratio(_from_top(marked), above), _ratio(marked, above)
    return np.append(precision + (steps * (1 - precision)).cumsum(), -(steps * precision).cumsum())


def _looked_up(cells: Cells, binning: _Binning, table: _Table) -> Sums:
    columns = []
    for curve, bins, values in zip(binning.curves, binning.bins(cells), table.values, strict=True):
        marks, influence = cells.derive(curve.marks), values[bins]
        columns += [marks, influence * marks, influence * ~marks]
    return Sums(np.array(columns))


def _of_influence(observed: Floats, share: bool, sums: Floats) -> Floats:
    """The curves' totals, from the sums of `_looked_up`."""
    marked, of_marked, of_others = (sums[:, first:-1:3] for first in range(3))
    others = sums[:, -1:] - marked
    area = of_marked + of_others
    if not share:
        # The count of pairs is linear in the weights of either kind, though not in both at once.
        more_marked, more_others = marked / observed[0::3], others / observed[1::3]
        area = of_marked * more_others + of_others * more_marked
        area -= observed[2::3] * more_marked * more_others
    return np.stack([marked, others, area], axis=2).reshape(len(sums), -1)
