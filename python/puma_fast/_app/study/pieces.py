"""Wide files in pieces, each of which is decoded and counted by itself, here or on a worker."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from puma_fast._app.study.cells import as_labels, as_text, trimmed
from puma_fast._app.study.label_lists import in_form
from puma_fast._app.study.labels import counts_of, is_multilabel
from puma_fast._app.study.study import BLANK
from puma_fast._messages import show
from puma_fast.io import _parts
from puma_fast.io._number_columns import as_numbers, as_written
from puma_fast.io._numbers import Notation
from puma_fast.io._scan import TableScan, as_type

TRUTH = "truth"
COUNT = "count"
WEIGHT = "weight"


class Column(NamedTuple):
    name: str
    """As the files have it."""
    notation: Notation | None
    """None for labels."""
    role: Literal["truth", "pred", "weight", "by"] = "pred"


@dataclass
class Census:
    """All that the audit needs of some rows, by the key of the column."""

    pairs: dict[str, Counter[tuple[Any, Any]]] = field(default_factory=dict)
    """The rows with each true label and prediction. A number or list is True, and a gap is None."""
    garbled: dict[str, Counter[str]] = field(default_factory=dict)
    """The cells that should have been numbers."""
    listed: dict[str, Counter[str]] = field(default_factory=dict)
    """For a column of lists, the labels in them."""

    def add(self, other: Census) -> None:
        for key, pairs in other.pairs.items():
            self.pairs.setdefault(key, Counter()).update(pairs)
        for key, cells in other.garbled.items():
            self.garbled.setdefault(key, Counter()).update(cells)
        for key, labels in other.listed.items():
            self.listed.setdefault(key, Counter()).update(labels)


class Survey(NamedTuple):
    census: Census
    length: int
    """How many rows the batches have in all."""
    held: pl.DataFrame | None
    """Those rows, if there was room for them."""


@dataclass(frozen=True)
class Piece:
    """One file, or several short ones.

    Its batches have the keys of `columns` for names. If all are labels, equal rows come merged,
    with a COUNT.
    """

    scan: TableScan
    columns: Mapping[str, Column]
    """The predictions, and TRUTH, WEIGHT and the groups if there are any."""
    lists: pl.DataType | None
    """The type of multilabel data."""

    @property
    def merges(self) -> bool:
        return all(column.notation is None for column in self.columns.values())

    def batches(self) -> Iterator[pl.DataFrame]:
        return _recut(rows for _, rows in self._decoded())

    def survey(self, room: float) -> Survey:
        """One pass. The rows are held if they fit into `room` bytes."""
        census, length = Census(), 0
        room -= 0 if self.merges else 8 * len(self.columns) * self.scan.rows
        # Filled in place, a column is never in memory twice, and the library takes it as it is.
        keys = [key for key, column in self.columns.items() if column.notation and room >= 0]
        numbers = {key: np.empty(self.scan.rows) for key in keys}
        labels: list[pl.DataFrame] = []
        for stored, rows in self._decoded():
            census.add(self._census(stored, rows))
            room -= rows.estimated_size() if self.merges or census.listed else 0
            if room >= 0:
                for key, values in numbers.items():
                    values[length : length + len(rows)] = rows[key].to_numpy()
                labels.append(rows.drop(keys))
            length += len(rows)
        if room < 0 or not length:
            return Survey(census, length, None)
        columns = [*pl.concat(labels), *map(pl.Series, numbers, numbers.values())]
        return Survey(census, length, pl.DataFrame(columns))

    def truths(self) -> Iterator[pl.Series]:
        """Every row's true value, in order."""
        truth = self.columns[TRUTH]
        for part in self.scan.parts:
            for stored in part.batches([truth.name]):
                yield self._cells(stored, truth)

    def _decoded(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Some rows at a time, as stored and as decoded."""
        for part in self.scan.parts:
            unmerged = ((stored, None) for stored in part.batches())
            for stored, counts in part.distinct() if self.merges else unmerged:
                rows = {key: self._cells(stored, column) for key, column in self.columns.items()}
                yield stored, pl.DataFrame(rows if counts is None else rows | {COUNT: counts})

    def _cells(self, stored: pl.DataFrame, column: Column) -> pl.Series:
        cells = _parts.cells_in(stored, column.name)
        if column.notation is not None:
            return as_numbers(cells, column.notation)
        labels = as_type(cells, self.scan.schema[column.name])
        if column.role == "by":
            labels = trimmed(as_text(labels, self.scan.name)).fill_null(BLANK)
        elif self.lists is None and not self.merges and (few := _small_codes(labels)) is not None:
            return few
        else:
            where = f"{self.scan.name}: column {show(column.name)}"
            labels = in_form(as_labels(labels, self.scan.name), self.lists, lambda row: where)
        # A category takes 4 bytes, and a string 16.
        return labels if self.merges or is_multilabel(labels) else labels.cast(pl.Categorical)

    def _census(self, stored: pl.DataFrame, rows: pl.DataFrame) -> Census:
        census = Census()
        for key, column in self.columns.items():
            if column.role == "pred":
                census.pairs[key] = self._pairs(rows, key)
            if is_multilabel(rows[key]):
                census.listed[key] = counts_of(rows, key, COUNT if self.merges else None)
            cells = _parts.cells_in(stored, column.name)
            if column.notation is not None and rows[key].null_count() > cells.null_count():
                cells = as_type(cells.filter(rows[key].is_null()), self.scan.schema[column.name])
                texts = as_written(cells).drop_nulls().alias(key)
                census.garbled[key] = Counter(dict(texts.value_counts().rows()))
        return census

    def _pairs(self, rows: pl.DataFrame, key: str) -> Counter[tuple[Any, Any]]:
        sides = []
        for own in (TRUTH, key):
            if own in rows and self.columns[own].notation is None and not is_multilabel(rows[own]):
                sides.append(pl.col(own))
            elif own in rows and rows[own].has_nulls():
                sides.append(pl.when(pl.col(own).is_not_null()).then(True).alias(own))
        size = (pl.col(COUNT).sum() if self.merges else pl.len()).alias(COUNT)
        groups = rows.group_by(sides).agg(size).to_dicts() if sides else [{COUNT: len(rows)}]
        return Counter({(g.get(TRUTH, True), g.get(key, True)): g[COUNT] for g in groups})


def _small_codes(labels: pl.Series) -> pl.Series | None:
    """Whole numbers from 0 to 255 as categories, without making a text of each."""
    if not labels.dtype.is_integer():
        return None
    if (codes := labels.cast(pl.UInt8, strict=False)).null_count() > labels.null_count():
        return None
    names = pl.int_range(256, eager=True).cast(pl.String).cast(pl.Categorical)
    return names.gather(codes).alias(labels.name)


def _recut(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows in batches of one length: random draws follow the cuts."""
    waiting: pl.DataFrame | None = None
    for rows in frames:
        waiting = rows if waiting is None or waiting.is_empty() else pl.concat([waiting, rows])
        while len(waiting) >= _parts.BATCH_ROWS:
            yield waiting[: _parts.BATCH_ROWS].rechunk()
            waiting = waiting[_parts.BATCH_ROWS :]
    if waiting is not None and len(waiting):
        yield waiting.rechunk()
