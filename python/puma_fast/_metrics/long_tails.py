"""An allowance for mean squares whose errors have a long tail.

Squaring makes a long tail far longer, and a sample that lacks its few largest errors looks both
better and surer than it is. What gives it away is that the squares which it does hold are skewed.
The constants are from the coverage study.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, Items
from puma_fast._messages import Note
from puma_fast._metrics.statistic import Allowance, Observed

# The squares of normal errors have a skewness of 2.8, and of over 3.5 in one sample in ten.
_SKEWNESS = (3.5, 6.0)
# At most, the unseen square has so many times the greatest influence seen.
_BEYOND = 8
# It fades between these numbers of rows.
_ROWS = (200, 10_000)


def _influence(cells: Cells, squares: Items, mean: float) -> Floats:
    """The sums of the rows' influence squared and cubed, and then the greatest, in means."""
    design, influence = cells.design, cells.derive(squares) / mean - 1
    if design.sample_weight is not None:
        influence *= design.sample_weight
    counts = design.row_counts()
    return np.array([(counts * influence**2).sum(), (counts * influence**3).sum(), influence.max()])


def _merged(parts: list[Floats]) -> Floats:
    table = np.array(parts)
    return np.append(table[:, :2].sum(axis=0), table[:, 2].max())


def long_tail(
    squares: Items, score: Callable[[float], float], observed: Observed
) -> Allowance | None:
    """For the `score` of the mean of `squares`, whose totals are their sum and their weight."""
    rows, (total, weight) = observed.facts.rows, observed.totals[0]
    fading = np.interp(rows**-0.5, [_ROWS[1] ** -0.5, _ROWS[0] ** -0.5], [0, 1])
    if not (fading and total):
        return None
    mean = float(total / weight)
    second, third, greatest = observed.facts.find(Fact(bind(_influence, squares, mean), _merged))
    strength = np.interp(third / second**1.5 * math.sqrt(rows), _SKEWNESS, [0, 1])
    if not strength > 0:
        return None
    from statistics import NormalDist

    # The unseen square's share grows with the level as the spread's does.
    z = NormalDist().inv_cdf(min(observed.tails[1], 1 - 1e-12))
    reach = z * (math.sqrt(second) + _BEYOND / 2 * strength * fading * greatest) / weight
    text = "A few large errors make much of this score, so the upper bound allows for larger ones."
    bounds = np.array([[np.nan], [score(mean * (1 + max(reach, 0)))]])
    in_words = "with the upper end extended for a long tail of errors"
    return Allowance("tail", in_words, bounds, Note("long_tail", text))
