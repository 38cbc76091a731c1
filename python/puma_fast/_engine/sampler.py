"""The layout of cells in blocks, from which the kernels draw exact multinomial resamples."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._kernels import kernels

BLOCK = 1024
# A binomial draw costs about as much as drawing this many rows one by one.
HEAVY = 48
MOST_FUSED_COLUMNS = 5


def count_type(rows: int) -> type:
    """Counts are 32-bit while twice their total fits, as the rank kernels need."""
    return np.uint32 if rows < 2**31 else np.float64


class Sampler:
    """Draws as many rows as each stratum has, uniformly and with replacement.

    Resample i depends on `key` and i alone. `strata` numbers the strata from 0, with none empty.
    """

    def __init__(self, cells: int, counts: Ints | None = None, strata: Ints | None = None) -> None:
        self.cells = cells
        if counts is None and strata is None:
            self.slots = np.empty(0, np.uint32)
            runs = np.array([cells]), np.array([0]), np.array([False])
        else:
            counts = np.ones(cells, np.int64) if counts is None else counts
            strata = np.zeros(cells, np.int64) if strata is None else strata
            order = np.lexsort((counts < HEAVY, strata))
            counts, strata, heavy = counts[order], strata[order], counts[order] >= HEAVY
            self.slots = np.repeat(order.astype(np.uint32), np.where(heavy, 1, counts))
            # A run is one heavy cell, or all the light cells of a stratum.
            starts = np.flatnonzero(np.append(True, heavy[:-1] | (strata[1:] != strata[:-1])))
            runs = np.add.reduceat(counts, starts), strata[starts], heavy[starts]
        self.blocks, self.draws = _cut_into_blocks(*runs)
        self._count_type = count_type(int(self.draws.sum()))

    @property
    def cost(self) -> int:
        """The work of one resample, in rows drawn."""
        return (len(self.slots) or self.cells) + HEAVY * len(self.blocks)

    def counts(self, key: int, resamples: slice, draws: Ints | None = None) -> Array:
        """How often each resample holds each cell. `draws` overrides its rows per stratum."""
        draws = self.draws if draws is None else draws
        out: Array = np.empty((resamples.stop - resamples.start, self.cells), self._count_type)
        kernels.draw_counts(self.blocks, draws, self.slots, key, resamples.start, out)
        return out

    def lay_out(self, values: Floats) -> Floats:
        """`values`, which has a column per cell, in the form that `sums` reads."""
        return np.ascontiguousarray(values.T[self.slots] if len(self.slots) else values.T)

    def sums(
        self, laid_out: Floats, key: int, resamples: slice, draws: Ints | None = None
    ) -> Floats:
        """Totals over the resamples that `counts` would give."""
        out = np.empty((resamples.stop - resamples.start, laid_out.shape[1]))
        draws = self.draws if draws is None else draws
        kernels.draw_sums(self.blocks, draws, laid_out, key, resamples.start, out)
        return out


def _cut_into_blocks(rows: Array, strata: Array, heavy: Array) -> tuple[Ints, Ints]:
    """The kernels' table of blocks, and the rows per stratum."""
    pieces = np.where(heavy, 1, -(-rows // BLOCK))
    piece = np.arange(pieces.sum()) - np.repeat(pieces.cumsum() - pieces, pieces)
    totals = np.add.reduceat(rows, np.flatnonzero(np.diff(strata, prepend=-1)))
    rows, strata, heavy = (np.repeat(column, pieces) for column in (rows, strata, heavy))
    size = np.where(heavy, rows, np.minimum(BLOCK, rows - piece * BLOCK))
    slots = np.where(heavy, 1, size)
    rest = totals.cumsum()[strata] - (size.cumsum() - size)
    opens = np.where(rest == totals[strata], strata, -1)
    blocks = np.stack([slots.cumsum() - slots, size, rest, opens, heavy], axis=1)
    return blocks.astype(np.int64), totals.astype(np.int64)[None]
