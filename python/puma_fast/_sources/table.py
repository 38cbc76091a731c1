"""The rows that were read, for all systems side by side, on their way to becoming cells."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from puma_fast._base import Bools, Ints
from puma_fast._engine.cells import Cells, Column, joined, merge_rows
from puma_fast._engine.design import Design
from puma_fast._engine.parts.clusters import keys_of
from puma_fast._engine.sample import Part
from puma_fast._inputs.labels import Labels
from puma_fast._messages import InputError, argument, show

# Rows of different clusters never merge, so with many clusters the search is given up early.
_MOST_CLUSTERED_CELLS = 1 << 15
_FEW_LABELS = 64


@dataclass(frozen=True)
class Table:
    systems: Sequence[Sequence[Column]]
    design: Mapping[str, Column]
    """Those of sample_weight, strata, cluster and item that were given."""
    counts: Ints | None
    """How often each row occurs; None if that is once, and equal rows are not merged."""

    def __len__(self) -> int:
        return len(self.systems[0][0])

    @property
    def rows(self) -> int:
        return len(self) if self.counts is None else int(self.counts.sum())

    def _distinct_columns(self) -> tuple[list[Column], list[list[int]]]:
        """The columns, with a first one that systems share only once; and each system's places."""
        columns = list(self.systems[0])
        places = [list(range(len(columns)))]
        for own in self.systems[1:]:
            shared = [0] if _equal(own[0], columns[0]) else []
            added = own[len(shared) :]
            places.append([*shared, *range(len(columns), len(columns) + len(added))])
            columns += added
        return [*columns, *self.design.values()], places

    def merged(self, kept: Bools | None = None, limit: int | None = None) -> Table:
        """The rows that are kept, with equal ones merged as far as `merge_rows` does that."""
        (columns, places), counts = self._distinct_columns(), self.counts
        if kept is not None:
            columns = [column[kept] for column in columns]
            counts = None if counts is None else counts[kept]
        if limit is None and self.design.keys() & {"cluster", "item"}:
            limit = min(len(columns[0]) // 4, _MOST_CLUSTERED_CELLS)
        return self._like(places, *merge_rows(columns, counts, limit=limit))

    def split(self, rows: Ints, ends: Sequence[int]) -> Iterator[Table | None]:
        """These rows, cut at `ends`. A piece that has none is None."""
        columns, places = self._distinct_columns()
        columns = [column[rows] for column in columns]
        counts = None if self.counts is None else self.counts[rows]
        for start, stop in pairwise([0, *ends]):
            if start == stop:
                yield None
                continue
            own = [_trimmed(column[start:stop]) for column in columns]
            yield self._like(places, own, None if counts is None else counts[start:stop])

    def _like(self, places: list[list[int]], columns: list[Column], counts: Ints | None) -> Table:
        """Other rows, from columns as `_distinct_columns` gives them."""
        design = dict(zip(self.design, columns[len(columns) - len(self.design) :], strict=True))
        return Table([[columns[place] for place in own] for own in places], design, counts)

    @classmethod
    def joined(cls, tables: Sequence[Table], names: Sequence[str]) -> Table:
        """The tables end to end. `names` are what messages call a system's leading columns."""
        systems = [
            [
                joined(pieces, names[min(place, len(names) - 1)])
                for place, pieces in enumerate(zip(*own, strict=True))
            ]
            for own in zip(*(table.systems for table in tables), strict=True)
        ]
        design = {name: joined([t.design[name] for t in tables], name) for name in tables[0].design}
        counts = [np.ones(len(t), np.int64) if t.counts is None else t.counts for t in tables]
        if all(table.counts is not None for table in tables):
            return cls(systems, design, np.concatenate(counts)).merged()
        # Some batch was too varied to merge, so sorting all the rows would merge next to none.
        repeated = any(table.rows > len(table) for table in tables)
        return cls(systems, design, np.concatenate(counts) if repeated else None)

    def part(self, number: int | None = None) -> Part:
        """As the whole of a sample, or with a `number` as one of its parts."""
        columns: Mapping[str, Any] = self.design
        design = Design(len(self), self.rows, self.counts, columns.get("sample_weight"))
        cells = [Cells(own, design) for own in self.systems]
        if number is not None:
            return Part(
                cells, number, keys_of(columns["cluster"]) if "cluster" in columns else None
            )
        if "strata" in columns:
            design.strata = columns["strata"].in_order().distinct()[1]
        if "cluster" in columns:
            clusters = columns["cluster"].in_order()
            design.cluster = clusters.distinct_codes()[1]
            if design.strata is not None:
                design.strata = _strata_of_clusters(design.strata, design.cluster, clusters)
        return Part(cells)


def _trimmed(column: Column) -> Column:
    """Without the labels of other slices, if there are so many that sorting them would show."""
    if not isinstance(column, Labels) or len(column.names or ()) <= _FEW_LABELS:
        return column
    present, places = column.distinct_codes()
    absent = int(present[0] < 0)
    return Labels(places - absent, [column.label(code) for code in present[absent:].tolist()])


def _equal(a: Column, b: Column) -> bool:
    if isinstance(a, Labels) and isinstance(b, Labels):
        return (a.names, a.kind) == (b.names, b.kind) and np.array_equal(a.codes, b.codes)
    return a is b or (
        isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.array_equal(a, b)
    )


def _strata_of_clusters(strata: Ints, cluster: Ints, labels: Labels) -> Ints:
    of_clusters = np.empty(cluster.max() + 1, np.int64)
    of_clusters[cluster] = strata
    if (split := of_clusters[cluster] != strata).any():
        name = labels.label(int(labels.codes[split.argmax()]))
        raise InputError(
            f"{argument('cluster')} {show(name)} has rows in several strata; each cluster must lie "
            "within one stratum."
        )
    return of_clusters
