"""From any source to a sample: the distinct rows while they are few, and otherwise their facts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from puma_fast._engine.facts import Reading, totals_of
from puma_fast._engine.lockstep import in_lockstep
from puma_fast._engine.parts.clusters import census_of
from puma_fast._engine.sample import Facts, Question, Sample
from puma_fast._engine.shortcut import summary_of
from puma_fast._engine.slices import WHOLE, Key, Overall
from puma_fast._messages import InputError, about, argument, keyword, naming
from puma_fast._metrics.definition import Definition, Family
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS, TRUE_LABELS
from puma_fast._sources.groups import in_order
from puma_fast._sources.items import sample_of_items
from puma_fast._sources.passes import Passes, gathered_by_key
from puma_fast._sources.reader import Reader, no_rows_error, notes_on, place_of
from puma_fast._sources.source import Batch, Source
from puma_fast._sources.table import Table

# Past this many distinct rows, adding up each batch's totals beats gathering the rows.
FEW_CELLS = 1 << 16
# In parts, ranks, quantiles and clusters take several passes, so they gather this many times more.
_MORE_FOR_SEVERAL_PASSES = 64
_MOST_SETS = 1 << 20
# The distinct rows that all slices keep together, where the source has no limit of its own.
_MOST_IN_SLICES = 1 << 22
# A slice this small takes about as much room as its resamples will, and has no shortcut.
_ALWAYS_KEPT = 1 << 14


def collect(
    source: Source,
    definitions: Sequence[Definition],
    options: Mapping[str, Any],
    leverage_limit: float | None = None,
) -> dict[Key, Sample]:
    """The source's data, ready for these metrics, which are of one family: a sample per slice.

    `leverage_limit` is that of the shortcut, if the caller may take it.
    """
    reader = _with_inferred_options(Reader.of(definitions, source.arity, options), source)
    collector = _Collector.of(reader, source, leverage_limit)
    first_pass = source.reduce(collector.read, collector.merge)
    if first_pass is None:
        raise InputError(f"{argument(reader.family.names[0])} is empty; pass at least one item.")
    overall, slices = _described(first_pass, reader, source), first_pass.slices
    readings = {WHOLE: overall} if WHOLE in slices else _of_slices(slices, overall, reader.family)
    samples, in_parts = {}, []
    passes = Passes(source, reader, {key: found.sizes for key, found in slices.items()})
    for key, own in readings.items():
        if (table := slices[key].table) is not None and "item" in table.design:
            samples[key] = sample_of_items(table, own, reader.family)
        elif table is not None:
            samples[key] = Sample.of(table.part(), own)
        elif not slices[key].sizes:
            samples[key] = Sample.empty(own)
        elif collector.needs_all_rows:
            raise InputError(
                f"{collector.needs_all_rows} needs the distinct rows on one machine, but there are "
                f"over {source.most_cells:,}; round the values, or compute the columns."
            )
        else:
            samples[key] = _in_parts(passes, key, own, slices[key].known)
            in_parts.append(samples[key])
    if WHOLE not in samples:
        members = [sample for sample in samples.values() if sample.rows]
        shared = Overall(members, overall)
        for sample in members:
            sample.overall = shared

    def finish(sample: Sample) -> None:
        if "cluster" in source.design:
            sample.census = census_of(sample)
        collector.anticipate(sample)

    if in_parts:
        in_lockstep(finish, in_parts)
    return samples


def _in_parts(
    passes: Passes, key: Key, readings: list[Reading], known: dict[Question, Any]
) -> Sample:
    source, rows = passes.source, passes.sizes[key]
    return Sample(
        readings,
        np.array([rows.get(number, 0) for number in range(max(rows) + 1)]),
        weighted="sample_weight" in source.design,
        whole=None,
        each_part=partial(passes.reduce, key),
        most_values=source.most_cells,
        known=known,
        shuffle_parts=partial(passes.shuffle, key),
    )


@dataclass(frozen=True)
class _Found:
    """What the first pass has found of one slice, in some of the batches."""

    readings: list[Reading]
    sizes: dict[int, int]
    """The rows that are left in each batch that has any."""
    table: Table | None
    """Those rows, unless there are none or too many."""
    known: dict[Question, Any]
    """If there are too many, some of their facts."""


class _FirstPass(NamedTuple):
    readings: list[Reading]
    """Those of all slices together."""
    slices: dict[Key, _Found]


@dataclass(frozen=True)
class _Collector:
    """The first pass: `read` for each batch, and `merge` for what they found."""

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
    most_sets: int | None
    """How many distinct rows of multilabel data are kept. Unlike label pairs, they have no end."""

    @classmethod
    def of(cls, reader: Reader, source: Source, leverage_limit: float | None) -> _Collector:
        limit, others = source.most_cells, [d for d in reader.definitions if not d.additive]
        needs = [d.name for d in others if not (limit and d.in_parts)]
        needs += [keyword(name) for name in ("item", "strata") if name in source.design]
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
        sets = _MOST_SETS if source.batched and not needs else None
        return cls(reader, most_kept, most_merged, most_in_batch, limit, need, leverage_limit, sets)

    def read(self, batch: Batch) -> _FirstPass:
        readings, slices = self.reader.read(batch, self.most_merged)
        each = {
            key: _Found(own, {} if table is None else {batch.number: table.rows}, table, {})
            for key, (own, table) in slices.items()
        }
        return _FirstPass(readings, self._within(each, self.most_in_batch, readings))

    def merge(self, parts: list[_FirstPass]) -> _FirstPass:
        readings = _merged_readings(parts)
        each = gathered_by_key([part.slices for part in parts]).items()
        slices = {key: self._merged(own, readings) for key, own in each}
        return _FirstPass(readings, self._within(slices, self.most_kept, readings))

    def _within(
        self, slices: dict[Key, _Found], most: int | None, readings: list[Reading]
    ) -> dict[Key, _Found]:
        """With at most so many distinct rows in any slice, and a bounded number in all."""
        if self.most_sets and "multilabel" in readings[0].settings:
            most = min(most or self.most_sets, self.most_sets)
        if most is None:
            return slices
        lengths = {key: len(found.table) for key, found in slices.items() if found.table}
        excess = sum(lengths.values()) - max(most, self.most_values or _MOST_IN_SLICES)
        for key in sorted(lengths, key=lengths.__getitem__, reverse=True):
            if lengths[key] > most or (excess > 0 and lengths[key] > _ALWAYS_KEPT):
                slices[key] = self._without_rows(slices[key], readings)
                excess -= lengths[key]
        return slices

    def _merged(self, parts: list[_Found], overall: list[Reading]) -> _Found:
        """What several batches found of one slice."""
        if len(parts) == 1:
            return parts[0]
        readings = _merged_readings(parts)
        parts = [part for part in parts if part.sizes]
        sizes = {number: rows for part in parts for number, rows in part.sizes.items()}
        tables = [part.table for part in parts if part.table is not None]
        if len(tables) == len(parts):
            table = Table.joined(tables, self.reader.family.names) if tables else None
            return _Found(readings, sizes, table, {})
        first, *others = (self._without_rows(part, overall).known for part in parts)
        known = {
            key: key[1].merged([value, *(other[key] for other in others)], self.most_values)
            for key, value in first.items()
            if all(key in other for other in others)
        }
        return _Found(readings, sizes, None, known)

    def _without_rows(self, found: _Found, overall: list[Reading]) -> _Found:
        """Let go of the rows, after finding the facts that the metrics are likely to ask for.

        That only saves passes: any other fact is found when it is asked for.
        """
        if found.table is None or self.needs_all_rows:
            return replace(found, table=None)
        readings = list(map(_completed, found.readings, overall))
        family, sample = self.reader.family, Sample.of(found.table.part(0), readings)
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


def _merged_readings(parts: Sequence[_Found | _FirstPass]) -> list[Reading]:
    return [Reading.merged(own) for own in zip(*(part.readings for part in parts), strict=True)]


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

    values = source.reduce(shown, merge) or []
    values = list(map(inferred.settle, values)) if inferred.settle else values
    return replace(reader, inferred=[{inferred.option: value} for value in values])


def _described(found: _FirstPass, reader: Reader, source: Source) -> list[Reading]:
    """The readings with their notes. What is wrong only if true of every batch is refused here."""
    readings, empty = [], not any(own.sizes for own in found.slices.values())
    for system, reading in zip(source.systems, found.readings, strict=True):
        with naming(place_of(system)):
            described = replace(reading, notes=notes_on(reader.family, reading))
            readings.append(source.annotated(system, described))
            if empty and (reading.counts["drop"] or reading.counts["excluded"]):
                raise no_rows_error(reader.family, readings[-1])
    if "sample_weight" in source.design and not found.readings[0].counts["weighted"]:
        raise InputError(
            f"{argument('sample_weight')} is zero in every row that is scored; give one a "
            "positive weight."
        )
    return readings


def _completed(reading: Reading, overall: Reading) -> Reading:
    """A slice's counts, with the rest from all the data."""
    return replace(overall, counts=reading.counts, objection=None, notes=())


def _of_slices(
    slices: Mapping[Key, _Found], overall: list[Reading], family: Family
) -> dict[Key, list[Reading]]:
    """The slices' readings with their notes, in the order of their keys."""
    readings = {
        key: list(map(_completed, slices[key].readings, overall)) for key in in_order(slices)
    }
    for system, whole in enumerate(overall):
        for key, own in readings.items():
            own[system].notes = notes_on(family, own[system], described=bool(slices[key].sizes))
        # Some things, such as queries that were never judged, belong to no slice.
        told = {note.code for own in readings.values() for note in own[system].notes}
        rest = [about("In all the data", note) for note in whole.notes if note.code not in told]
        for own in readings.values():
            own[system].notes = [*own[system].notes, *rest]
    return readings
