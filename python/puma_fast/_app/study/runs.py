"""Repeated runs: pairing the systems' rows so that each item counts once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from puma_fast._base import Floats, Ints

# Rows are repeated, not weighted, while that makes at most this many of each.
_MOST_COPIES = 4
_FEW_ROWS = 10_000


class Paired(NamedTuple):
    frames: list[pl.DataFrame]
    """Of equal length, with the same item in each row."""
    repeated: bool
    """Whether an item may have several rows, which must be resampled together."""
    weights: Floats | None

    def design(self) -> dict[str, Any]:
        """The keywords that make each item count once, or by its weight, and resample it whole."""
        keywords: dict[str, Any] = {}
        if "cluster" in self.frames[0]:
            keywords["cluster"] = self.frames[0]["cluster"]
        elif self.repeated:
            keywords["cluster"] = self.frames[0]["item"]
        weights = self.weights
        if "weight" in self.frames[0]:
            weights = self.frames[0]["weight"].to_numpy() * (1 if weights is None else weights)
        if weights is not None:
            keywords["sample_weight"] = weights
        return keywords


def pair_runs(frames: list[pl.DataFrame]) -> Paired:
    """Pair frames that hold the same items in order, each in any number of runs.

    Think of an item as the span from 0 to 1, which every system shares out evenly among its
    runs. A paired row is a piece of that span in which no system changes its run, and its weight
    is the piece's length. So there are no more paired rows than rows in all the frames.
    """
    runs = [rows["item"].rle().struct.field("len").to_numpy().astype(np.int64) for rows in frames]
    most = max(int(counts.max(initial=1)) for counts in runs)
    if most == 1:
        return Paired(frames, False, None)
    # Without weights, every quantile method applies.
    divisible = not any((most % counts).any() for counts in runs)
    if divisible and most * len(runs[0]) <= max(_MOST_COPIES * max(map(len, frames)), _FEW_ROWS):
        places, weights = [_equal_pieces(counts, most) for counts in runs], None
    else:
        places, weights = _unequal_pieces(runs)
    return Paired([rows[at] for rows, at in zip(frames, places, strict=True)], True, weights)


def without_gaps(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Without the runs that lack a value, so that an item's others share all of its weight."""
    given = pl.col(column).is_not_null()
    return rows.filter(given | (~given.any().over("item") & pl.col("item").is_first_distinct()))


def _equal_pieces(counts: Ints, pieces: int) -> Ints:
    """One system's row for each piece, when every item is cut into as many equal pieces."""
    return np.repeat(np.arange(counts.sum()), np.repeat(pieces // counts, counts))


def _unequal_pieces(runs: list[Ints]) -> tuple[list[Ints], Floats]:
    """Each system's row for each piece, and the pieces' lengths."""
    starts = [_starts(counts) for counts in runs]
    pieces = np.unique(np.concatenate(starts))
    places = [system.searchsorted(pieces, side="right") - 1 for system in starts]
    ends = np.append(pieces.imag[1:], 0)
    return places, np.where(ends == 0, 1, ends) - pieces.imag


def _starts(counts: Ints) -> np.typing.NDArray[np.complex128]:
    """Each row's item and the start of its share, as one complex number: those sort as pairs.

    Division rounds correctly, so 1/3 and 2/6 are the same start.
    """
    item = np.repeat(np.arange(len(counts)), counts)
    run = np.arange(len(item)) - (counts.cumsum() - counts)[item]
    starts = item.astype(np.complex128)
    starts.imag = run / counts[item]
    return starts
