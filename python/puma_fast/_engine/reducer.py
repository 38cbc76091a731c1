"""What all reducers share, and what each can say about itself."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from puma_fast._base import Array, Floats
from puma_fast._engine.design import Design
from puma_fast._engine.terms import Terms


class Linearised(NamedTuple):
    """A reducer that is not additive, to first order in the weights, as one that is."""

    columns: Floats
    """What a row of weight one adds to each of a few sums: (sums, cells)."""
    totals: Callable[[Floats], Floats]
    """From those sums, and then the total weight, to totals that its formulas can take."""
    most_error: float = math.inf
    """A bound on the root mean square error of a resample's score, where one is known."""


class Reducer(ABC):
    """Per-cell data, prepared once, that reduces to a few totals under any weights."""

    width: int
    """The number of totals."""
    additive: ClassVar[bool] = False
    """Whether the totals of two sets of rows add up to those of their union."""
    dense: ClassVar[bool] = False
    """Whether it is additive, and stores what every cell adds to every total."""
    smooth: ClassVar[bool] = True
    """Whether a small change of the weights changes the totals a little, and not in a jump."""
    threaded: ClassVar[bool] = True
    """Whether several threads may reduce at once."""
    abreast: ClassVar[int] = 1
    """How many resamples it reduces for the price of one."""

    @abstractmethod
    def totals(self, weights: Array) -> Floats:
        """(resamples, cells) weights to (resamples, width) totals."""

    def observed_totals(self, design: Design) -> Floats:
        """The totals of the data itself, as one row."""
        return self.totals(design.observed_weights())

    def per_unit(self, design: Design) -> Floats:
        """What one unit adds to each total of an additive reducer: (width, units)."""
        raise NotImplementedError

    def terms(self, design: Design) -> Terms | None:
        """As `per_unit`, but sparse where it can be, and without a last total that counts rows.

        None if the table would be too large.
        """
        raise NotImplementedError

    def linearised(self, design: Design) -> Linearised | None:
        """About the design's observed weights, where it is exact. None if there is no such form."""
        return None

    # Two ways to resample faster than by weights. A reducer need offer none.

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """An equivalent with fewer or better ordered cells, for a plain design."""
        return self, design

    def draw(self, design: Design, key: int, resamples: int) -> Floats | None:
        """Totals drawn straight from their distribution, for a plain design."""
        return None
