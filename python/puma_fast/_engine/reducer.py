"""What all reducers share."""

from __future__ import annotations

from abc import ABC, abstractmethod

from puma_fast._base import Array, Floats
from puma_fast._engine.design import Design


class Reducer(ABC):
    """Per-cell data, prepared once, that reduces to a few totals under any weights."""

    width: int
    """The number of totals."""
    additive = False
    """Whether the totals of two sets of rows add up to those of their union."""
    threaded = True
    """Whether several threads may reduce at once."""

    @abstractmethod
    def totals(self, weights: Array) -> Floats:
        """(resamples, cells) weights to (resamples, width) totals."""

    def own_totals(self, design: Design) -> Floats:
        """The totals of the data itself, as one row."""
        return self.totals(design.own_weights())

    def compact(self, design: Design) -> tuple[Reducer, Design]:
        """An equivalent that is faster to resample alone, for a plain design."""
        return self, design
