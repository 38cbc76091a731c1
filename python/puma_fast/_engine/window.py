"""Quantiles of large samples, resampled in a window of the rows that are near enough to be them.

Of the other rows only the weight below the window matters. If every row counts once, that is the
count of a few merged cells. With sample weights or clusters it is a sum over units.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._engine.cells import Cells
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Reduction
from puma_fast._engine.order import Quantile, between
from puma_fast._engine.ranks import rank
from puma_fast._engine.reducer import Reducer
from puma_fast._engine.resampling import (
    Formula,
    chunk_length,
    fitting_weights,
    in_chunks,
    stream_key,
)
from puma_fast._engine.sample import Part, Plan, Sample
from puma_fast._engine.sampler import Sampler
from puma_fast._engine.shortcut import FEWEST_UNITS, cost, may_pay
from puma_fast._engine.summary import summarise
from puma_fast._engine.terms import Terms
from puma_fast._kernels import kernels
from puma_fast._progress import OnProgress

# A band's number must fit in a byte, and ties can treble the bands.
_MOST_BANDS = 64
# Drawing the count of one more cell costs as much as drawing so many rows of a band.
_ROWS_PER_CELL = 6

Draw = Callable[[slice], list[Floats]]
"""From some resamples to each quantile's totals."""


def resample_in_windows(
    sample: Sample, plan: Plan, formulas: Sequence[Formula], count: int, key: int, bar: OnProgress
) -> list[Floats] | None:
    """As `Sample.resample`, and as exact. None unless these are quantiles, and a window pays."""
    found = _quantiles(sample, plan)
    if found is None:
        return None
    design, quantiles = found
    distinct = list(dict.fromkeys(quantiles))
    # One quantile of a plain design is drawn straight from its distribution.
    if design.plain and len(distinct) == 1:
        return None
    route = _by_rows if _counts_rows(design) else _by_units
    prepared = route(design, distinct, _rarity(count), key)
    if prepared is None:
        return None
    draw, drawn_design = prepared

    def work(chunk: slice) -> list[Floats]:
        totals = dict(zip(distinct, draw(chunk), strict=True))
        return [formula(totals[own]) for own, formula in zip(quantiles, formulas, strict=True)]

    step = chunk_length(count, fitting_weights(drawn_design, distinct))
    return in_chunks(work, count, step, on_progress=bar)


def _quantiles(sample: Sample, plan: Plan) -> tuple[Design, list[Quantile]] | None:
    # The kernels take counts of 32 bits.
    if sample.whole is None or not FEWEST_UNITS <= sample.rows < 2**31:
        return None
    design, reducers = plan(sample.whole)
    quantiles = [reducer for reducer in reducers if isinstance(reducer, Quantile)]
    return (design, quantiles) if len(quantiles) == len(reducers) else None


def _counts_rows(design: Design) -> bool:
    return design.sample_weight is None and design.cluster is None


def _rarity(resamples: int) -> float:
    """Minus the log of the greatest chance that a resample leaves its window at one end."""
    return math.log(max(resamples, 1000)) + 3


def _reach(variance: float, jump: float, rarity: float) -> float:
    """Bernstein's bound on how far a sum strays, if no term exceeds its mean by over `jump`."""
    linear = rarity * jump / 3
    return linear + math.sqrt(linear * linear + 2 * rarity * variance)


# Rows that count once: cells are drawn first, and then only the rows of the band that matters.


class _Cut(NamedTuple):
    """One quantile's window, cut into bands. The first and the last band lie outside it."""

    band: Array
    """The band of each of the data's cells."""
    cells: Array
    """The window's cells, by rising value."""
    values: Floats
    """Each band's only value. It is NaN outside the window, and unused where `varied`."""
    varied: Array
    """Whether a band is in the window, and has several values."""


def _by_rows(
    design: Design, quantiles: list[Quantile], rarity: float, key: int
) -> tuple[Draw, Design] | None:
    if cost(design) < FEWEST_UNITS:
        return None
    strata = 1 if design.strata is None else int(design.strata.max()) + 1
    patterns = strata << min(len(quantiles) - 1, 20)
    cuts = [_cut(quantile, design, rarity, patterns) for quantile in quantiles]
    if (found := _merged(design, cuts)) is None:
        return None
    cell_of, merged, typical = found
    bands = [
        _bands(cut, quantile.values, design, cell_of, typical)
        for cut, quantile in zip(cuts, quantiles, strict=True)
    ]
    targets = [quantile.targets(np.array([float(design.rows)])) for quantile in quantiles]
    sampler, within = merged.sampler(), stream_key(key, 0)

    def draw(chunk: slice) -> list[Floats]:
        counts, totals = sampler.counts(key, chunk), []
        places, escaped = np.empty((len(counts), 2), np.int64), np.zeros(len(counts), bool)
        for (by, values), (ranks, fraction) in zip(bands, targets, strict=True):
            ranks = np.minimum(ranks[0], design.rows - 1).astype(np.int64)
            kernels.draw_ranks(counts, by, ranks, within, chunk.start, places)
            low, high = values[places].T
            escaped |= np.isnan(low) | np.isnan(high)
            totals.append(between(low, high, fraction)[:, None])
        # The cells' counts alone decide an escape, and are kept, so to draw again has no bias.
        for i in np.flatnonzero(escaped).tolist():
            every = Sampler(design.cells, design.counts, cell_of)
            own = slice(chunk.start + i, chunk.start + i + 1)
            weights = every.counts(stream_key(key, 1), own, counts[i : i + 1].astype(np.int64))
            for quantile, its in zip(quantiles, totals, strict=True):
                its[i] = quantile.totals(weights)[0]
        return totals

    return draw, merged


def _cut(quantile: Quantile, design: Design, rarity: float, patterns: int) -> _Cut:
    """`patterns` is about how many cells each band will have."""
    q, rows = quantile.q, design.rows
    reach = _reach(rows * q * (1 - q), 2, rarity) + 2
    first, last = max(q * rows - reach, 0), min(q * rows + reach, rows - 1)
    count = int(np.clip(math.sqrt((last - first) / (_ROWS_PER_CELL * patterns)), 1, _MOST_BANDS))
    stretch = quantile.stretch(design, first, last)
    edges = stretch.at(np.linspace(first, last, count + 1))
    starts, stops = stretch.span(edges, edges)
    # Ties that outnumber a band get one of their own, whose rows need never be drawn.
    if stretch.ends is None:
        ties = stops - starts
    else:
        ties = stretch.ends[stops - 1] - np.append(stretch.below, stretch.ends)[starts]
    tied = ties > (last - first) / count / 2
    bounds = np.unique(np.concatenate([starts[:-1], stops[-1:], starts[tied], stops[tied]]))
    cells = stretch.cells[bounds[0] : bounds[-1]]
    band = (quantile.values > edges[-1]).view(np.uint8) * np.uint8(len(bounds))
    band[cells] = np.repeat(np.arange(1, len(bounds), dtype=np.uint8), np.diff(bounds))
    lowest, highest = stretch.values[bounds[:-1]], stretch.values[bounds[1:] - 1]
    values = np.pad(lowest, 1, constant_values=np.nan)
    return _Cut(band, cells, values, np.pad(lowest < highest, 1))


def _merged(design: Design, cuts: list[_Cut]) -> tuple[Ints, Design, Ints] | None:
    """Cells merged where they share a stratum and every band; None if too few do.

    Gives each cell's merged cell, the design of those, and one cell of each.
    """
    code = np.zeros(design.cells, np.int64) if design.strata is None else design.strata.copy()
    size = int(code.max()) + 1

    def renumber() -> int:
        used = np.zeros(size, bool)
        used[code] = True
        present = np.flatnonzero(used)
        numbers = np.empty(size, np.int64)
        numbers[present] = np.arange(len(present))
        numbers.take(code, out=code, mode="clip")
        return len(present)

    for cut, following in zip(cuts, [*cuts[1:], None], strict=True):
        code *= len(cut.values)
        code += cut.band
        size *= len(cut.values)
        if following is None or size * len(following.values) > design.cells:
            size = renumber()
            if 2 * size > design.rows:
                return None
    typical = np.empty(size, np.int64)
    typical[code] = np.arange(design.cells)
    counts = np.bincount(code, design.counts).astype(np.int64)
    strata = None if design.strata is None else design.strata[typical]
    return code, Design(size, design.rows, counts, strata=strata), typical


def _bands(
    cut: _Cut, values: Floats, design: Design, cell_of: Ints, typical: Ints
) -> tuple[tuple[Ints, Array, Ints, Array], Floats]:
    """The kernels' bands of the merged cells, and the value at each place.

    Outside the varied bands a cell's rows are all alike, so one place stands for them.
    """
    band = cut.band[typical]
    rows = cut.cells[cut.varied[cut.band[cut.cells]]]
    if design.counts is not None:
        rows = rows.repeat(design.counts[rows])
    alike = np.flatnonzero(~cut.varied[band])
    owner = np.concatenate([cell_of[rows], alike])
    by_place = band[owner].argsort(kind="stable")
    ordered = np.concatenate([values[rows], cut.values[band[alike]]])[by_place]
    owner, row = owner[by_place], np.concatenate([rows, alike])[by_place]
    # Every quantile lists a cell's rows in the data's order, so all of them see the same draws.
    places = np.lexsort((row, owner, band[owner])).astype(np.uint32)
    cells = band.argsort(kind="stable").astype(np.uint32)
    starts = np.append(0, np.bincount(band, minlength=len(cut.values)).cumsum())
    firsts = np.append(0, np.bincount(owner)[cells].cumsum())
    return (starts, cells, firsts, places), ordered


# Sample weights and clusters: units are drawn, and the weight below the window is a sum over them.


@dataclass(eq=False)
class Window(Reducer):
    """A quantile from the counts of units. An entry is some of one unit's weight at one value."""

    width = 1
    smooth = False

    quantile: Quantile
    sums: Floats
    """(2, units): each unit's weight below the entries, and its whole weight."""
    units: Array
    weights: Floats
    values: Floats
    """What a quantile below the entries gives; their own values; and what one above them gives."""

    def totals(self, weights: Array) -> Floats:
        sums = np.empty((len(weights), 2))
        kernels.weighted_sums(weights, self.sums, sums)
        # A summary's units hold fractions of rows.
        below, total = (sums if self.quantile.weighted else np.rint(sums)).T
        targets, fraction = self.quantile.targets(total)
        # No value follows the greatest.
        targets[:, 1] = np.where(targets[:, 1] < total, targets[:, 1], targets[:, 0])
        targets -= below[:, None]
        places = np.empty((len(weights), 2), np.int64)
        kernels.select_entries(weights, self.units, self.weights, targets, places)
        low, high = self.values[np.where(targets < 0, 0, places + 1)].T
        # Interpolation would hide a second value that is unknown.
        known = (total > 0) & ~np.isnan(high)
        return np.where(known, between(low, high, fraction), np.nan)[:, None]


def _the_window(cells: Cells) -> Window:
    window: Window = cells.columns[0]
    return window


WINDOW = Reduction(Window, _the_window)
"""The reduction of each system of a stand-in."""


class _Units:
    """Sums over a design's units."""

    def __init__(self, design: Design) -> None:
        self.design, self.count = design, design.units()
        self.repeats = design.counts if design.cluster is None else None
        self.totals = design.fold(np.ones((1, design.cells)))[0]
        self.total = self.sum(self.totals)

    def sum(self, per_unit: Floats) -> float:
        return float((per_unit if self.repeats is None else per_unit * self.repeats).sum())

    def weight_in(self, chosen: Array) -> Floats:
        """Each unit's weight in the chosen cells."""
        weights: Floats = self.design.fold(chosen[None])[0]
        return weights

    def entries(self, cells: Array) -> tuple[Array, Floats]:
        """These cells' units, and their weights for each draw of those."""
        design = self.design
        weights = (
            np.ones(len(cells)) if design.sample_weight is None else design.sample_weight[cells]
        )
        if design.cluster is None:
            return cells, weights
        if design.counts is not None:
            weights = weights * design.counts[cells]
        return design.cluster[cells], weights

    def ends(self, quantile: Quantile, rarity: float) -> tuple[float, float] | None:
        """Two values that a resample's quantile rarely falls outside. None if sums overflow."""
        q, squares = quantile.q, self.sum(self.totals * self.totals)
        if not (1e-200 < squares < 1e200):
            return None
        # A guess, which is right for single rows whose weights say nothing of their values.
        if self.design.cluster is not None:
            squares = float(self.design.cell_weights(2).sum())
        reach = 1.05 * _reach(q * (1 - q) * squares, 4 * squares / self.total, rarity)
        quantile.stretch(self.design, q * self.total - reach, q * self.total + reach)
        return self._end(quantile, -1, reach, rarity), self._end(quantile, 1, reach, rarity)

    def _end(self, quantile: Quantile, side: int, reach: float, rarity: float) -> float:
        """The quantile passes a value if the weight up to it, less q of all, changes its sign."""
        # The methods of unweighted quantiles differ by up to two rows.
        q, slack = quantile.q, 0 if quantile.weighted else 2
        while True:
            level = q * self.total + side * reach
            value = float(quantile.at(np.array([np.clip(level, 0, self.total)]), self.design)[0])
            if not 0 < level < self.total:
                return value
            lower = quantile.values < value if side < 0 else quantile.values <= value
            excess = self.weight_in(lower)
            excess -= q * self.totals
            gap = side * self.sum(excess)
            least, most = sorted([-side * excess.min(), -side * excess.max()])
            # A stratum's mean may be as low as its least term.
            jump = most - (-gap / self.count if self.design.strata is None else least)
            variance = max(self.sum(np.square(excess, out=excess)) - gap * gap / self.count, 0)
            needed = _reach(variance, max(jump, 0), rarity) + slack
            if gap > needed:
                return value
            reach = max(1.05 * needed, 1.2 * reach)


def _window(quantile: Quantile, units: _Units, low: float, high: float, closed: bool) -> Window:
    """If it is not `closed`, ties at the ends need no entries, but an escape gives that end."""
    values = quantile.values
    lower = values < low if closed else values <= low
    inside = np.flatnonzero((values > low) & (values < high))
    inside = inside[rank(values[inside]).order]
    parts = [(*units.entries(inside), values[inside])]
    if closed:
        for place, end in [(0, low), (2, high)][: 1 + (low < high)]:
            # However many rows tie there, a unit needs one entry.
            tied = units.weight_in(values == end)
            holders = np.flatnonzero(tied)
            parts.insert(place, (holders, tied[holders], np.full(len(holders), end)))
    owners, weights, ordered = (np.concatenate(column) for column in zip(*parts, strict=True))
    ends = (np.nan, np.nan) if closed else (low, high)
    return Window(
        quantile,
        np.stack([units.weight_in(lower), units.totals]),
        owners.astype(np.uint32),
        weights,
        np.concatenate([ends[:1], ordered, ends[1:]]),
    )


def _windows(
    design: Design, quantiles: list[Quantile], rarity: float, closed: bool
) -> list[Window] | None:
    units, windows = _Units(design), []
    for quantile in quantiles:
        if (ends := units.ends(quantile, rarity)) is None:
            return None
        windows.append(_window(quantile, units, *ends, closed))
    return windows


def _by_units(
    design: Design, quantiles: list[Quantile], rarity: float, key: int
) -> tuple[Draw, Design] | None:
    """The same resamples as without a window, so one that escapes is simply reduced in full."""
    if design.cells < FEWEST_UNITS:
        return None
    if (windows := _windows(design, quantiles, rarity, closed=True)) is None:
        return None
    sampler = design.sampler()

    def draw(chunk: slice) -> list[Floats]:
        counts = sampler.counts(key, chunk)
        totals = [window.totals(counts) for window in windows]
        for quantile, its in zip(quantiles, totals, strict=True):
            for i in np.flatnonzero(np.isnan(its)).tolist():
                its[i] = quantile.totals(design.weights(counts[i : i + 1]))[0]
        return totals

    return draw, Design(sampler.cells, sampler.cells)


def stand_in(sample: Sample, plan: Plan, limit: float, resamples: int) -> Sample | None:
    """For quantiles with weights or clusters: the units in any window, and a summary of the rest.

    It has a system for each reducer, to be reduced by `WINDOW`. None if it would not pay.
    """
    found = _quantiles(sample, plan)
    if found is None or _counts_rows(found[0]) or not may_pay(sample, len(found[1]) + 1, limit):
        return None
    design, quantiles = found
    if (windows := _windows(design, quantiles, _rarity(resamples), closed=False)) is None:
        return None
    touched = np.unique(np.concatenate([window.units for window in windows]))
    rest = design.unit_counts().copy()
    repeats, rest[touched] = rest[touched], 0
    if 2 * len(touched) > cost(design):
        return None
    terms = Terms.dense([windows[0].sums[1], *(window.sums[0] for window in windows)])
    if (summary := summarise(terms, rest, limit, design.strata)) is None:
        return None
    strata = summary.strata
    if design.strata is not None and strata is not None:
        strata = np.append(design.strata[touched], strata)
    heavy = np.hstack([terms.take(touched), summary.heavy])
    counts = np.append(repeats, summary.counts)
    columns, small = replace(summary, heavy=heavy, counts=counts, strata=strata).as_cells()
    if 2 * cost(small) > cost(design):
        return None
    systems = [
        replace(
            window,
            sums=columns[[1 + system, 0]],
            units=touched.searchsorted(window.units).astype(np.uint32),
        )
        for system, window in enumerate(windows)
    ]
    return Sample.of(Part([Cells([window], small) for window in systems]), ())
