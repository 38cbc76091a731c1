"""From any source to a sample: the distinct rows while they are few, and otherwise their facts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from puma_fast._engine.facts import Reading, totals_of
from puma_fast._engine.parts.clusters import census_of
from puma_fast._engine.sample import Facts, Part, Question, Sample
from puma_fast._engine.shortcut import summary_of
from puma_fast._messages import InputError, argument, keyword, naming
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS, TRUE_LABELS
from puma_fast._sources.reader import Reader, no_rows_error, notes_on, place_of
from puma_fast._sources.source import Batch, Source
from puma_fast._sources.table import Table

T = TypeVar("T")

# Past this many distinct rows, adding up each batch's totals beats gathering the rows.
FEW_CELLS = 1 << 16
# Ranks, quantiles and clusters take several passes in parts, so so many times more are gathered.
_MORE_FOR_SEVERAL_PASSES = 64


def collect(
    source: Source,
    definitions: Sequence[Definition],
    options: Mapping[str, Any],
    leverage_limit: float | None = None,
) -> Sample:
    """The source's data, ready for these metrics, which are of one family.

    `leverage_limit` is that of the shortcut, if the caller may take it.
    """
    reader = _with_inferred_options(Reader.of(definitions, source.arity, options), source)
    collector = _Collector.of(reader, source, leverage_limit)
    found = source.reduce(collector.read, collector.merge)
    if found is None:
        raise InputError(f"{argument(reader.family.names[0])} is empty; pass at least one item.")
    readings = _described(found, reader, source)
    if found.table is not None:
        return Sample.of(found.table.part(), readings)
    if collector.needs_all_rows:
        raise InputError(
            f"{collector.needs_all_rows} needs the distinct rows on one machine, but there are "
            f"over {source.most_cells:,}; round the values, or compute the columns."
        )
    sizes = np.array([found.sizes.get(number, 0) for number in range(max(found.sizes) + 1)])
    rows_of_batch = found.sizes

    def on_parts(work: Callable[[Part], T]) -> Callable[[Batch], T | None]:
        def on_batch(batch: Batch) -> T | None:
            table = reader.read(batch)[1]
            if (0 if table is None else table.rows) != rows_of_batch.get(batch.number, 0):
                raise InputError("The rows changed between two passes; persist the columns first.")
            return None if table is None else work(table.part(batch.number))

        return on_batch

    sample = Sample(
        readings,
        sizes,
        weighted="sample_weight" in source.design,
        whole=None,
        each_part=lambda work, merge: source.reduce(on_parts(work), merge),
        most_values=source.most_cells,
        known=found.known,
        shuffle_parts=lambda split, *rest: source.shuffle(on_parts(split), *rest),
    )
    if "cluster" in source.design:
        sample.census = census_of(sample)
    collector.anticipate(sample)
    return sample


@dataclass(frozen=True)
class _Found:
    """What the first pass has found in some of the batches."""

    readings: list[Reading]
    sizes: dict[int, int]
    """The rows that are left in each batch that has any."""
    table: Table | None
    """Those rows, unless there are none or too many."""
    known: dict[Question, Any]
    """If there are too many, some of their facts."""


@dataclass(frozen=True)
class _Collector:
    """The two halves of the first pass."""

    reader: Reader
    most_kept: int | None
    """How many distinct rows are kept, if not all."""
    most_merged: int | None
    """Up to how many distinct rows a batch is merged. Rounded values then take little room."""
    most_in_batch: int | None
    """How many distinct rows of one batch are kept, if not all."""
    most_values: int | None
    needs_all_rows: str | None
    """The metric or keyword that cannot do without the rows in one place, if any."""
    leverage_limit: float | None

    @classmethod
    def of(cls, reader: Reader, source: Source, leverage_limit: float | None) -> _Collector:
        limit, others = source.most_cells, [d for d in reader.definitions if not d.additive]
        needs = [d.name for d in others if not (limit and d.in_parts)]
        needs += [keyword("strata")] if "strata" in source.design else []
        clustered = "cluster" in source.design
        needs += [keyword("cluster")] if clustered and not limit else []
        # Label pairs may have thousands of totals, which cost more to send than the pairs do.
        pairs = reader.family.discrete and "sample_weight" not in source.design
        most_kept = most_in_batch = limit
        if limit and not needs and (others or clustered):
            most_kept = min(limit, _MORE_FOR_SEVERAL_PASSES * FEW_CELLS)
            # Rows that are unlikely to fit together are not worth merging and sending.
            most_in_batch = min(max(FEW_CELLS, most_kept // source.batches), most_kept)
        elif source.batched and not needs and not pairs:
            most_kept = most_in_batch = FEW_CELLS
        most_merged = most_in_batch or (FEW_CELLS if source.batched else None)
        need = needs[0] if needs else None
        # Clusters are summarised once their sums have been brought together.
        leverage_limit = None if clustered else leverage_limit
        return cls(reader, most_kept, most_merged, most_in_batch, limit, need, leverage_limit)

    def read(self, batch: Batch) -> _Found:
        readings, table = self.reader.read(batch, self.most_merged)
        sizes = {} if table is None else {batch.number: table.rows}
        found = _Found(readings, sizes, table, {})
        return found if _fits(table, self.most_in_batch) else self._without_rows(found)

    def merge(self, parts: list[_Found]) -> _Found:
        readings = [Reading.merged(own) for own in zip(*(p.readings for p in parts), strict=True)]
        parts = [part for part in parts if part.sizes]
        sizes = {number: rows for part in parts for number, rows in part.sizes.items()}
        tables = [part.table for part in parts if part.table is not None]
        if len(tables) == len(parts):
            table = Table.joined(tables, self.reader.family.names) if tables else None
            found = _Found(readings, sizes, table, {})
            return found if _fits(table, self.most_kept) else self._without_rows(found)
        first, *others = (self._without_rows(part).known for part in parts)
        known = {
            key: key[1].merged([value, *(other[key] for other in others)], self.most_values)
            for key, value in first.items()
            if all(key in other for other in others)
        }
        return _Found(readings, sizes, None, known)

    def _without_rows(self, found: _Found) -> _Found:
        """Let go of the rows, after finding the facts that the metrics are likely to ask for.

        That only saves passes: any other fact is found when it is asked for.
        """
        if found.table is None or self.needs_all_rows:
            return replace(found, table=None)
        family, sample = self.reader.family, Sample.of(found.table.part(0), found.readings)
        if family.arguments[0].kind == "label":
            # These rows may lack a class, so no metric can be prepared on them alone.
            labels = LABEL_PAIR_COUNTS if family.discrete else TRUE_LABELS
            sample.find_all([(system, labels) for system in range(len(found.readings))])
        else:
            self.anticipate(sample)
        return replace(found, table=None, known=sample.known)

    def anticipate(self, sample: Sample) -> None:
        """Find every metric's totals and summary, or what leads to them, in one pass."""
        questions: list[Question] = []
        for definition in self.reader.definitions:
            statistics = [
                (system, definition.statistic(Facts(sample, system), self.reader.options))
                for system in range(len(sample.readings))
            ]
            reductions = tuple((system, statistic.reduction) for system, statistic in statistics)
            for system, reduction in reductions:
                form = reduction.in_parts
                facts = form.first_facts() if form else [totals_of(reduction)]
                questions += [(system, fact) for fact in facts]
            if self.leverage_limit is not None and definition.additive:
                questions.append((None, summary_of(reductions, self.leverage_limit)))
        sample.find_all(questions)


def _fits(table: Table | None, most: int | None) -> bool:
    return table is None or most is None or len(table) <= most


def _with_inferred_options(reader: Reader, source: Source) -> Reader:
    """One batch shows these options by itself. Several must agree, which takes a pass."""
    inferred = reader.family.inferred
    if not (source.batched and inferred) or reader.options.get(inferred.option) is not None:
        return reader

    def shown(batch: Batch) -> list[Any]:
        with naming(batch.place):
            return [inferred.find(*data) for data in batch.systems.values()]

    def merge(batches: list[list[Any]]) -> list[Any]:
        return [inferred.merge(list(values)) for values in zip(*batches, strict=True)]

    values = source.reduce(shown, merge) or ()
    return replace(reader, inferred=[{inferred.option: value} for value in values])


def _described(found: _Found, reader: Reader, source: Source) -> list[Reading]:
    """The readings with their notes. What is wrong only if true of every batch is refused here."""
    readings = []
    for system, reading in zip(source.systems, found.readings, strict=True):
        with naming(place_of(system)):
            readings.append(replace(reading, notes=notes_on(reader.family, reading)))
            if not found.sizes and (reading.counts["drop"] or reading.counts["excluded"]):
                raise no_rows_error(reader.family, readings[-1])
    if "sample_weight" in source.design and not found.readings[0].counts["weighted"]:
        raise InputError(
            f"{argument('sample_weight')} is zero in every row; give some row a positive weight."
        )
    return readings
