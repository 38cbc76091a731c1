"""R-squared and Pearson's correlation, from sums of powers that keep their digits.

A variance is the mean square less the squared mean, which cancels unless the values are measured
from somewhere among them. So each column is first taken from a value near its median. Unlike the
mean, that stays among the values of a resample that lacks an outlier.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Floats, cached_property
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.design import Design
from puma_fast._engine.facts import Fact, Items, Reduction
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Sums
from puma_fast._kernels.threads import parallel_map, slices
from puma_fast._messages import InputError, argument, role
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.regression import NUMBER_PAIRS, PIECE, correlation, fill_squares, squares_of
from puma_fast._metrics.statistic import Statistic
from puma_fast._results.base import CORRELATION

# So many rows, evenly spaced by weight, show where a column lies.
_POINTS = 1023
# Within this factor of 1, fourth powers stay far inside float64's range.
_PLAIN_SCALE = 1e25
# A variance under this share of the mean square is rounding: the values are all equal.
_RESOLVED = 1e-12
# A centre this many mean deviations from a column's own costs under two digits.
_NEAR = 8
# The shortcut begins to lose Pearson's spread where 1 - r^2 is about a quarter of this.
_NEARLY_A_LINE = 2e-5


class _Frame(NamedTuple):
    """What a column is measured from, and in what unit."""

    centre: float
    scale: float
    """A power of two, so that dividing by it is exact."""

    def place(self, values: Floats, out: Floats) -> None:
        if self.scale == 1:
            np.subtract(values, self.centre, out=out)
        else:
            np.subtract(values / self.scale, self.centre / self.scale, out=out)


class _Outline(NamedTuple):
    """Roughly where a column's values lie, and exactly where they end."""

    weight: float
    centre: float
    """One of the values, so that a constant column becomes exactly zero."""
    deviation: float
    least: float
    greatest: float

    @property
    def frame(self) -> _Frame:
        size = self.greatest / 2 - self.least / 2 or abs(self.centre) or 1.0
        plain = 1 / _PLAIN_SCALE < size < _PLAIN_SCALE
        return _Frame(self.centre, 1.0 if plain else math.ldexp(0.5, math.frexp(size)[1]))


def _outline(cells: Cells, place: int) -> _Outline:
    values, design = cells.columns[place], cells.design
    if design.all_ones:
        weight, points = float(design.rows), values[:: -(-len(values) // _POINTS)]
    else:
        running = design.cell_weights().cumsum()
        weight = float(running[-1])
        points = values[running.searchsorted((np.arange(_POINTS) + 0.5) / _POINTS * weight)]
    centre = float(np.partition(points, len(points) // 2)[len(points) // 2])
    deviation = float(np.abs(points - centre).mean())
    return _Outline(weight, centre, deviation, float(values.min()), float(values.max()))


def _merged(parts: list[_Outline]) -> _Outline:
    weights, centres, deviations, least, greatest = np.array(
        sorted(parts, key=lambda part: part.centre)
    ).T
    running = weights.cumsum()
    centre = centres[running.searchsorted(running[-1] / 2)]
    deviation = (weights / (running[-1] or 1) * (deviations + np.abs(centres - centre))).sum()
    return _Outline(*map(float, (running[-1], centre, deviation, least.min(), greatest.max())))


_TRUTH, _ESTIMATES = (Fact(bind(_outline, place), _merged) for place in (0, 1))


class _SumsOfPowers(Sums):
    """Sums of what `fill(*columns, out)` makes of some rows, in pieces that stay in the cache.

    A bare score adds up each piece at once, and so never holds the whole table.
    """

    def __init__(self, columns: Sequence[Floats], fill: Callable[..., None], powers: int) -> None:
        self._columns, self._fill, self.width = columns, fill, powers + 1
        self._pieces = slices(len(columns[0]), PIECE)

    def _filled(self, rows: slice, out: Floats) -> Floats:
        self._fill(*(column[rows] for column in self._columns), out)
        return out

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        table = np.empty((self.width - 1, len(self._columns[0])))
        parallel_map(lambda rows: self._filled(rows, table[:, rows]), self._pieces)
        return table

    def observed_totals(self, design: Design) -> Floats:
        weights = None if design.all_ones else design.cell_weights()

        def sums(rows: slice) -> Floats:
            table = self._filled(rows, np.empty((self.width - 1, rows.stop - rows.start)))
            if weights is not None:
                table *= weights[rows]
            return np.asarray(table.sum(axis=1))

        totals = np.sum(parallel_map(sums, self._pieces), axis=0)
        return np.append(totals, design.rows if weights is None else weights.sum())[None]


def _resolved(variance: Floats, mean_square: Floats) -> Floats:
    return np.where(variance > _RESOLVED * mean_square, variance, np.nan)


def _r2_sums(cells: Cells, frame: _Frame, squares: Items | None) -> Sums:
    """`squares` are given if some estimates are missing. Otherwise each piece finds its own."""

    def fill(truth: Floats, other: Floats, out: Floats) -> None:
        frame.place(truth, out[0])
        np.square(out[0], out=out[1])
        if squares is None:
            fill_squares(truth, other, frame.scale, out[2])
        else:
            out[2] = other

    truth, estimates = cells.columns
    return _SumsOfPowers((truth, estimates if squares is None else cells.derive(squares)), fill, 3)


def _r2_less_one(totals: Floats) -> Floats:
    mean, mean_square, error = (totals[..., k] / totals[..., -1] for k in range(3))
    return -error / _resolved(mean_square - mean * mean, mean_square)


def r2(facts: Facts, *, train: Any = None) -> Statistic:
    frame = facts.find(_TRUTH).frame
    squares = squares_of(facts, train, frame.scale)

    def refuse_overflow(totals: Floats, score: float) -> None:
        if np.isinf(totals[0, 2]) or np.isinf(score):
            raise InputError(
                f"The errors are so large beside the spread of {argument('y_true')} that r2 "
                f"overflows float64; check {argument('y_pred')} for a number that marks a gap."
            )

    return Statistic(
        Reduction(Sums, bind(_r2_sums, frame, squares if facts.incomplete else None)),
        _r2_less_one,
        undefined=f"{role('y_true')} is constant",
        caveat=refuse_overflow,
        items=squares,
        items_lower_it=True,
        # Two systems near 1 then differ in their first digits, not in their last.
        offset=1.0,
    )


class _Line(NamedTuple):
    """What is taken from the estimates, once both columns are in their frames."""

    slope: float = 0.0
    intercept: float = 0.0


def _fill_pearson(
    x: _Frame, y: _Frame, line: _Line, truth: Floats, estimates: Floats, out: Floats
) -> None:
    x.place(truth, out[0])
    y.place(estimates, out[1])
    if line.slope:
        out[1] -= line.slope * out[0] + line.intercept
    np.square(out[:2], out=out[2:4])
    np.multiply(out[0], out[1], out=out[4])


def _pearson_sums(cells: Cells, x: _Frame, y: _Frame, line: _Line) -> Sums:
    return _SumsOfPowers(cells.columns, partial(_fill_pearson, x, y, line), 5)


def _pearson(slope: float, totals: Floats) -> Floats:
    x, y, xx, yy, xy = (totals[..., k] / totals[..., -1] for k in range(5))
    of_x, of_y, shared = _resolved(xx - x * x, xx), yy - y * y, xy - x * y
    if slope:
        of_y, shared = of_y + slope * (2 * shared + slope * of_x), shared + slope * of_x
        yy = yy + slope**2 * xx
    return correlation(np.stack([shared, of_x, _resolved(of_y, yy)], axis=-1))


def _close_line(totals: Floats) -> _Line:
    """The line of least squares if the rows nearly lie on it, and otherwise none.

    The three products are then so alike that the shortcut could not tell how they differ.
    """
    if not 1 - _pearson(0, totals)[0] ** 2 < _NEARLY_A_LINE:
        return _Line()
    x, y, xx, _, xy = (totals[0, :-1] / totals[0, -1]).tolist()
    slope = (xy - x * y) / (xx - x * x)
    return _Line(slope, y - slope * x)


def pearson(facts: Facts) -> Statistic:
    # A permutation test adds one system's totals to another's, which takes one frame for both, and
    # no line. Where a system has its own, the settings say so, and thereby rule that test out.
    own, joint = facts.find(_ESTIMATES), facts.find_jointly(_ESTIMATES).frame
    near = abs(joint.centre - own.centre) <= _NEAR * own.deviation or own.least == own.greatest
    frame = joint if near and joint.scale <= _NEAR * own.frame.scale else own.frame
    settings = {} if frame == joint else frame._asdict()

    def reduction(line: _Line) -> Reduction:
        return Reduction(Sums, bind(_pearson_sums, facts.find(_TRUTH).frame, frame, line))

    line = _close_line(facts.totals(reduction(_Line())))
    if line.slope:
        settings |= line._asdict()
    return Statistic(
        reduction(line),
        partial(_pearson, line.slope),
        settings=settings,
        undefined=f"{role('y_true')} or {role('y_pred')} is constant",
        unbounded_items=True,
    )


DEFINITIONS = [
    Definition(
        "r2",
        NUMBER_PAIRS,
        r2,
        bounds=(-math.inf, 1.0),
        title="R²",
        help="The share of the truth's variance that the estimates account for.",
        formula="1 - sum((y_true - y_pred)^2) / sum((y_true - mean(y_true))^2)",
    ),
    Definition(
        "pearson",
        NUMBER_PAIRS,
        pearson,
        bounds=(-1.0, 1.0),
        magnitudes=CORRELATION,
        counts_missing=False,
        title="Pearson's r",
        help="How closely the estimates and the truth follow a straight line.",
        formula="cov(y_true, y_pred) / sqrt(var(y_true) * var(y_pred))",
    ),
]
