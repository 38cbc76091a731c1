"""What one unit that the sample lacks could do to a score. No resample can show that."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.facts import WEIGHT_SUMS
from puma_fast._engine.resampling import Formula
from puma_fast._engine.sample import Facts
from puma_fast._messages import Note

WEIGHTS = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 9, 14])
"""The unseen unit's weights, in units, at which its effect is tabulated."""
ONE_UNIT = 3
"""The place of the weight 1 among them."""


class Unseen(NamedTuple):
    shifts: Floats
    """(2, cases, weights, scores): how far it could lower each score, and raise it.

    A case is a true value that it could have, and so means the same for every system.
    """
    unbounded: Floats = np.zeros(2)
    """The probability that the truth lies below all that the data can show, and above it."""
    note: Note | None = None
    """Why it matters on this data, if the metric can tell."""
    farthest: Callable[[float], Floats] | None = None
    """From a tail probability to cautious bounds, past which no finite end lies."""


def unseen_among(
    rows: Floats, formula: Formula, totals: Floats, note: Note | None = None
) -> Unseen:
    """`rows` is what one more unit would add to the totals: (cases, answers, totals).

    If the formula gives several scores, each case has two answers: the worst, then the best.
    """
    observed = formula(totals)

    def shifts(more: Floats) -> Floats:
        moved = formula((totals[0] + more).reshape(-1, totals.shape[1])) - observed
        return np.nan_to_num(moved).reshape(*more.shape[:-1], -1)

    if observed.ndim > 1:
        chosen = rows.swapaxes(0, 1)
    else:
        one, cases = shifts(rows)[..., 0], np.arange(len(rows))
        chosen = np.stack([rows[cases, one.argmin(axis=1)], rows[cases, one.argmax(axis=1)]])
    return Unseen(shifts(chosen[:, :, None] * WEIGHTS[:, None]), note=note)


class Labelled(NamedTuple):
    """The part of a sample that has a true value, where the rest has none."""

    units: int
    rows: int
    effective_rows: float
    """Kish's effective sample size."""


def most_rows_unseen(facts: Facts | Labelled) -> float:
    """An unseen cluster goes all one way only if it is small beside the number of clusters."""
    return max(facts.units / 4, 1)


def effective_units(facts: Facts | Labelled) -> float:
    """The whole sample's weight, over that of one unseen unit."""
    rows = float(facts.rows)
    if isinstance(facts, Labelled):
        rows = facts.effective_rows
    elif facts.weighted:
        # Kish's effective sample size.
        weight, squares = facts.find(WEIGHT_SUMS)
        rows = weight * (weight / squares)
    return rows / min(facts.rows / facts.units, most_rows_unseen(facts))
