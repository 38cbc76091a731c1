"""A model judge's mean score, corrected by a random sample of human labels: PPI++."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import Cells, bind, column
from puma_fast._engine.facts import Fact, added, range_of, widest
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import check_lengths, numbers_with_gaps
from puma_fast._messages import Note, counted, role
from puma_fast._metrics.definition import ANY, UNIT, Argument, Definition, Family, Rows
from puma_fast._metrics.statistic import Statistic, of_means
from puma_fast._metrics.unseen import WEIGHTS, Labelled, Unseen, effective_units
from puma_fast._metrics.values import scale_of

_JUDGE = bind(column, 1)
# A share or a variance that is this small beside its terms is a trace of rounding.
_TRACE = 1e-12


def _read(metrics: list[str], human: Any, judge: Any) -> Rows:
    labels, _ = numbers_with_gaps(human, "human")
    scores, gaps = numbers_with_gaps(judge, "judge")
    check_lengths({"human": labels, "judge": scores})
    return Rows((labels, scores), gaps)


def _is_labelled(cells: Cells) -> Ints:
    """1 or 0. A label with no weight counts for nothing."""
    labelled, weights = ~np.isnan(column(cells)), cells.design.sample_weight
    return (labelled if weights is None else labelled & (weights > 0)).astype(np.int64)


def _labels(cells: Cells) -> Floats:
    return column(cells)[~np.isnan(column(cells))]


def _range_of_labels(cells: Cells) -> tuple[float, float]:
    labels = cells.derive(_labels)
    return float(labels.min(initial=math.inf)), float(labels.max(initial=-math.inf))


def _are_verdicts(cells: Cells) -> bool:
    return bool(np.isin(cells.derive(_labels), (0, 0.5, 1)).all())


def _label_sums(cells: Cells) -> Floats:
    """The labelled rows, their weight, and the sum of their squared weights."""
    labelled = cells.derive(_is_labelled)
    return np.array([(labelled * cells.design.cell_weights(power)).sum() for power in range(3)])


def _origin(least: float, greatest: float) -> float:
    """Values far from zero are measured from the least, or their variance would be rounded off."""
    return least if greatest - least < abs(least) < math.inf else 0.0


def _columns(cells: Cells, human_origin: float, judge_origin: float) -> list[Floats]:
    labelled = ~np.isnan(column(cells))
    human, judge = np.where(labelled, column(cells) - human_origin, 0), _JUDGE(cells) - judge_origin
    return [labelled * 1.0, human, labelled * judge, human * judge, judge, judge * judge]


class _Fit(NamedTuple):
    """The estimate is the labels' mean, plus `slope` times what the judge says that they miss."""

    labelled: Floats
    """The labelled rows' share of the weight."""
    human: Floats
    slope: Floats
    judge: Floats
    """The judge's mean over the labelled rows."""
    overall: Floats
    """The same over all rows."""

    @classmethod
    def of(cls, means: Floats, n: int) -> _Fit:
        share, *of_labelled, overall, square = np.moveaxis(means, -1, 0)
        share = np.where(share > _TRACE, share, np.nan)
        human, judge, product = (mean / share for mean in of_labelled)
        variance = square - overall**2
        # As in ppi_py, the variance is the unbiased one and the covariance is not.
        slope = (product - human * judge) / variance * (1 - 1 / n)
        slope = np.where(variance > _TRACE * square, slope, 0)
        # PPI++'s weight of the judge, from 0 to 1, is the slope times the unlabelled share.
        slope = np.clip(slope, 0, 1 / np.maximum(1 - share, _TRACE))
        return cls(share, human, slope, judge, overall)

    @property
    def estimate(self) -> Floats:
        return self.human + self.slope * (self.overall - self.judge)

    @property
    def judge_weight(self) -> Floats:
        return self.slope * np.maximum(1 - self.labelled, 0)


def _labelled(facts: Facts) -> Labelled:
    rows, weight, squares = facts.find(Fact(_label_sums, added))
    units = rows
    if facts.units < facts.rows:
        units = np.count_nonzero(facts.rows_by_cluster(_is_labelled, 2)[:, 1])
    return Labelled(int(units), int(rows), weight * (weight / squares) if rows else 0.0)


def _no_spread(facts: Facts, totals: Floats) -> Unseen:
    unit = "cluster" if facts.units < facts.rows else "row"
    text = f"Only one {unit} has a human label, which bounds nothing; label more."
    return Unseen(np.zeros((2, 1, len(WEIGHTS), 1)), np.ones(2), Note("one_label", text))


def _unseen_verdict(
    labelled: Labelled, origins: tuple[float, float], facts: Facts, totals: Floats
) -> Unseen:
    """One more label: 0 where the judge's score is highest, or 1 where it is lowest."""
    fit = _Fit.of(totals[0, :-1] / totals[0, -1], facts.n)
    judge = np.array(facts.find(range_of(_JUDGE)))[::-1] - origins[1]
    gaps = np.arange(2) - origins[0] - fit.human - fit.judge_weight * (judge - fit.judge)
    shifts = gaps[:, None] * WEIGHTS / (effective_units(labelled) + WEIGHTS)
    return Unseen(shifts[:, None, :, None])


def _on_labels(labels: int, rows: int, n: int, totals: Floats, _: Any) -> Note:
    text = "Every row has a human label, so the judge is not used."
    if labels < rows:
        weight = _Fit.of(totals[0, :-1] / totals[0, -1], n).judge_weight
        text = (
            f"Human labels: {labels:,} of {counted(rows, 'row')}, taken for a random sample. "
            f"The judge's weight is {weight + 0:.2f}, from 0 (no help) to 1."
        )
    return Note("human_labels", text, rows=labels)


def _judged_mean(facts: Facts, *, bounds: Any = None) -> Statistic:
    """`bounds` is the scale of the human labels, as for `mean`."""
    least, greatest = facts.overall.find_jointly(Fact(_range_of_labels, widest))
    scale = scale_of(least, greatest, bounds)
    origins = _origin(least, greatest), _origin(*facts.find_jointly(range_of(_JUDGE)))
    n, labelled = facts.n, _labelled(facts)

    def formula(means: Floats) -> Floats:
        return np.clip(origins[0] + _Fit.of(means, n).estimate, *(scale or ANY))

    unseen = None
    if labelled.units < 2:
        unseen = _no_spread
    elif scale == UNIT and facts.overall.find_jointly(Fact(_are_verdicts, all)):
        unseen = partial(_unseen_verdict, labelled, origins)
    notes = []
    if facts.shared_by_systems(0):
        text = (
            f"The systems have the same {role('human')} labels, so they estimate one mean, and "
            "differ only in their judges. To compare systems, give each its own labels."
        )
        notes.append(Note("shared_labels", text))
    return of_means(
        bind(_columns, *origins),
        formula,
        notes=notes,
        undefined=f"{role('human')} has no label; label a random sample of the rows",
        caveat=partial(_on_labels, labelled.rows, facts.rows, n),
        bounds=scale,
        unseen=unseen,
        labelled=labelled,
    )


_JUDGED = Family((Argument("human", "number"), Argument("judge", "number")), _read, truth=0)
DEFINITIONS = [
    Definition(
        "judged_mean",
        _JUDGED,
        _judged_mean,
        bounds=ANY,
        higher_is_better=None,
        counts_missing=False,
        title="judged mean",
        help="The mean that people would give, from a judge's scores and a few human labels.",
        formula=(
            "mean(human) + w (mean(judge, unlabelled) - mean(judge, labelled)), where w = "
            "cov(human, judge) / ((1 + labelled / unlabelled) var(judge)), kept within 0 to 1"
        ),
    )
]
