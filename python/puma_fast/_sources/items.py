"""`item=`: from rows that are repeated samples to a sample in which each item counts once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import Column
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Repeats, Sample
from puma_fast._inputs.labels import Labels
from puma_fast._messages import InputError, Note, argument, keyword, show
from puma_fast._metrics.definition import Family
from puma_fast._sources.table import Table

# A plain function gets each resample as arrays, so this bounds their length.
_MOST_COPIED_ROWS = 10_000_000


class _Items:
    """The items of a table's rows."""

    def __init__(self, table: Table) -> None:
        labels = table.design["item"]
        assert isinstance(labels, Labels)
        self.labels = labels.in_order()
        self.of_rows = self.labels.distinct_codes()[1]
        self.counts = np.ones(len(table), np.int64) if table.counts is None else table.counts
        self.sizes = np.bincount(self.of_rows, self.counts).astype(np.int64)
        weights = table.design.get("sample_weight")
        self.weights: Floats | None = None if weights is None else np.asarray(weights)
        self.design = {
            name: self._shared(column, name) if isinstance(column, Labels) else self._mean(column)
            for name, column in table.design.items()
            if name != "item"
        }
        """As a table's, with an entry per item."""

    def _shared(self, column: Labels, name: str) -> Labels:
        codes = np.empty(len(self.sizes), np.int64)
        codes[self.of_rows] = column.codes
        if (split := codes[self.of_rows] != column.codes).any():
            row = int(split.argmax())
            item = self.labels.label(int(self.labels.codes[row]))
            both = column.codes[row], codes[self.of_rows[row]]
            first, second = (show(column.label(int(code))) for code in both)
            raise InputError(
                f"{argument('item')} {show(item)} has rows with {argument(name)} {first} and with "
                f"{second}, but an item is resampled whole. If those are two items, give each "
                "its own id."
            )
        return Labels(codes, column.names, column.kind)

    def _mean(self, values: Column) -> Floats:
        return self.total(values) / self.sizes

    def total(self, values: Column) -> Floats:
        return np.bincount(self.of_rows, self.counts * np.asarray(values)).astype(np.float64)

    def with_sparsest(self, samples: Column, reading: Reading) -> Reading:
        """It names the item with the fewest samples, in case those are too few for a metric."""
        totals = self.total(samples)
        row = int((self.of_rows == totals.argmin()).argmax())
        item = show(self.labels.label(int(self.labels.codes[row])))
        counts = reading.counts + Counter(items=len(totals))
        return replace(reading, counts=counts, objection=f"Item {item} has {totals.min():.0f}.")

    def sample_of(self, systems: Sequence[Sequence[Floats]], readings: Sequence[Reading]) -> Sample:
        """A sample with a row per item."""
        sample = Sample.of(Table(systems, self.design, None).merged().part(), readings)
        sample.repeats = self.repeats()
        return sample

    def sample_of_means(self, values: Sequence[Floats], readings: Sequence[Reading]) -> Sample:
        """The same, from each system's value for every row."""
        weights = np.ones(len(self.counts)) if self.weights is None else self.weights
        # An item with no weight has no say, but its mean must still lie within the metric's range.
        weights = np.where(self.total(weights)[self.of_rows] > 0, weights, 1)
        means = (self.total(own * weights) / self.total(weights) for own in values)
        clipped = (mean.clip(own.min(), own.max()) for mean, own in zip(means, values, strict=True))
        return self.sample_of([[mean] for mean in clipped], readings)

    def repeats(self) -> Repeats:
        given = frozenset(self.design)
        return Repeats(len(self.sizes), int(self.sizes.sum()), given, self.sample_of_means)


def sample_of_items(table: Table, readings: Sequence[Reading], family: Family) -> Sample:
    """Each item is a cluster, unless it lies in a larger one, and its rows share its weight."""
    items = _Items(table)
    fewest, most = int(items.sizes.min()), int(items.sizes.max())
    design = {name: column for name, column in table.design.items() if name != "item"}
    if family.counts_samples:
        readings = [
            items.with_sparsest(own[0], r) for own, r in zip(table.systems, readings, strict=True)
        ]
    if most == 1:
        return Sample.of(replace(table, design=design).merged().part(), readings)
    if fewest < most:
        text = f"The items have from {fewest:,} to {most:,} rows, and each counts once."
        if family.opaque:
            text += " For that, the function gets copies of their rows."
        note = Note("unequal_items", text, fewest=fewest, most=most)
        readings = [replace(reading, notes=[*reading.notes, note]) for reading in readings]
    if family.counts_samples:
        systems = [[items.total(column) for column in own] for own in table.systems]
        return items.sample_of(systems, readings)
    design.setdefault("cluster", items.labels)
    counts = table.counts
    if fewest < most and family.opaque:
        counts = items.counts * _copies(items.sizes)[items.of_rows]
    elif fewest < most:
        shares = 1 / items.sizes[items.of_rows]
        if items.weights is None:
            readings = [
                replace(r, counts=r.counts + Counter(weighted=table.rows)) for r in readings
            ]
        design["sample_weight"] = shares if items.weights is None else shares * items.weights
    sample = Sample.of(Table(table.systems, design, counts).part(), readings)
    sample.repeats = items.repeats()
    return sample


def _copies(sizes: Ints) -> Ints:
    """A plain function takes no weights, so rows are copied until every item has as many."""
    common = math.lcm(*np.unique(sizes).tolist())
    if common * len(sizes) > _MOST_COPIED_ROWS:
        raise InputError(
            f"With {keyword('item')}, a plain function gets copies of the rows, so that all items "
            f"have equally many. Here that takes over {_MOST_COPIED_ROWS:,} rows, which is the "
            "limit; use a pf.Metric, or keep the same number of samples of each item."
        )
    return common // sizes
