"""The layout of cells in blocks, from which the kernels draw exact multinomial resamples."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Array, Floats, Ints
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import slices

BLOCK = 1024
# A binomial draw costs about as much as drawing this many rows one by one.
HEAVY = 48
MOST_FUSED_COLUMNS = 8
_CACHE_LINE = 64


def count_type(rows: int) -> type:
    """Counts are 32-bit while twice their total fits, as the rank kernels need."""
    return np.uint32 if rows < 2**31 else np.float64


def narrowed(keys: Ints) -> Array:
    """In the least type that holds them: NumPy sorts 16 bits by radix, ten times faster."""
    return keys.astype(np.min_scalar_type(keys.max()))


def fused_tables(columns: Floats, rows: Array | None) -> list[Floats]:
    """`columns[:, rows].T`, cut and padded with zeros to the widths that the kernels take."""
    if len(columns) == 1:
        return [np.ascontiguousarray(columns[0] if rows is None else columns[0][rows])[:, None]]
    length, tables = columns.shape[1] if rows is None else len(rows), []
    for part in slices(len(columns), MOST_FUSED_COLUMNS):
        used = part.stop - part.start
        # Rows that straddle cache lines are slower to load, so three columns cost more than four.
        width = 1 << (used - 1).bit_length()
        room = np.zeros(length * width + _CACHE_LINE // 8)
        start = -room.ctypes.data % _CACHE_LINE // 8
        tables.append(room[start : start + length * width].reshape(length, width))
        tables[-1][:, :used] = (columns[part] if rows is None else columns[part].take(rows, 1)).T
    return tables


class Sampler:
    """Draws as many rows as each stratum has, uniformly and with replacement.

    Resample i depends on `key` and i alone. `strata` numbers the strata from 0, with none empty.
    So does `groups`, which leaves the distribution as it is, and lets `sums` total each apart.
    """

    def __init__(
        self,
        cells: int,
        counts: Ints | None = None,
        strata: Ints | None = None,
        groups: Ints | None = None,
    ) -> None:
        self.cells = cells
        if counts is None and strata is None and groups is None:
            self.slots = np.empty(0, np.uint32)
            runs = np.array([cells]), np.array([0]), np.array([False])
        else:
            keys = [narrowed(key) for key in (groups, strata) if key is not None]
            order = np.lexsort(keys if counts is None else [counts < HEAVY, *keys])
            counts = np.ones(cells, np.int64) if counts is None else counts[order]
            heavy = counts >= HEAVY
            self.slots = np.repeat(order.astype(np.uint32), np.where(heavy, 1, counts))
            # A run is one heavy cell, or all the light cells of a group in a stratum.
            opens = np.append(True, heavy[:-1])
            for key in (key[order] for key in keys):
                opens[1:] |= key[1:] != key[:-1]
            starts = np.flatnonzero(opens)
            of_runs = np.zeros_like(starts) if strata is None else strata[order[starts]]
            runs = np.add.reduceat(counts, starts), of_runs, heavy[starts]
        self.blocks, self.draws = _cut_into_blocks(*runs)
        self.groups = np.zeros(len(self.blocks), np.int64)
        """The group of each block."""
        if groups is not None:
            self.groups = groups[self.slots[self.blocks[:, 0]]]
        self._group_count = int(self.groups.max()) + 1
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

    def lay_out(self, columns: Floats) -> list[Floats]:
        """`columns`, each with an entry per cell, in the form that `sums` reads."""
        return fused_tables(columns, self.slots if len(self.slots) else None)

    def sums(
        self, tables: list[Floats], key: int, resamples: slice, draws: Ints | None = None
    ) -> Floats:
        """(columns, groups, resamples) totals over the resamples that `counts` would give.

        Columns of zeros may follow those that were laid out.
        """
        count, sums = resamples.stop - resamples.start, []
        draws = self.draws if draws is None else draws
        for table in tables:
            out = np.empty((count, self._group_count * table.shape[1]))
            kernels.draw_sums(self.blocks, draws, self.groups, table, key, resamples.start, out)
            sums.append(out.reshape(count, self._group_count, -1).T)
        return sums[0] if len(sums) == 1 else np.concatenate(sums)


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
