"""The later passes over a source, for samples in parts. One pass serves any of its slices."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from puma_fast._engine.lockstep import in_shared_pass
from puma_fast._engine.sample import Part
from puma_fast._engine.slices import Key
from puma_fast._messages import InputError
from puma_fast._sources.reader import Reader
from puma_fast._sources.source import Batch, Source

ByKey = dict[Key, Any]


@dataclass(frozen=True, eq=False)
class Passes:
    """What a task gets refers to neither this nor the source, as it may be sent elsewhere."""

    source: Source
    reader: Reader
    sizes: Mapping[Key, Mapping[int, int]]
    """The rows that the first pass found, by slice and then by batch."""

    def reduce(self, key: Key, *job: Any) -> Any:
        """`Sample.reduce` for one slice."""
        return in_shared_pass(self._reduce_each, key, job)

    def shuffle(self, key: Key, *job: Any) -> Any:
        """`Sample.shuffle` for one slice."""
        return in_shared_pass(self._shuffle_each, key, job)

    def _reduce_each(self, jobs: ByKey) -> ByKey:
        on_batch = self._on_parts({key: work for key, (work, _) in jobs.items()})
        merge = _by_key({key: merge for key, (_, merge) in jobs.items()})
        return dict.fromkeys(jobs) | (self.source.reduce(on_batch, merge) or {})

    def _shuffle_each(self, jobs: ByKey) -> ByKey:
        """Each slice keeps its own tasks, which are sized for it."""
        tasks = [(key, number) for key, (_, count, _, _) in jobs.items() for number in range(count)]
        on_batch = self._on_parts({key: split for key, (split, _, _, _) in jobs.items()})

        def split(batch: Batch) -> list[Any]:
            pieces = on_batch(batch) or {}
            return [pieces[key][number] if key in pieces else None for key, number in tasks]

        def work(task: int, pieces: list[Any]) -> ByKey | None:
            key, number = tasks[task]
            result = jobs[key][2](number, pieces)
            return None if result is None else {key: result}

        merge = _by_key({key: merge for key, (_, _, _, merge) in jobs.items()})
        return dict.fromkeys(jobs) | (self.source.shuffle(split, len(tasks), work, merge) or {})

    def _on_parts(
        self, works: Mapping[Key, Callable[[Part], Any]]
    ) -> Callable[[Batch], ByKey | None]:
        reader, sizes = self.reader, {key: self.sizes[key] for key in works}

        def on_batch(batch: Batch) -> ByKey | None:
            slices, results = reader.read(batch, wanted=works.keys()).slices, {}
            for key, work in works.items():
                table = slices[key].table if key in slices else None
                if (0 if table is None else table.rows) != sizes[key].get(batch.number, 0):
                    raise InputError(
                        "The rows changed between two passes; persist the columns first."
                    )
                if table is not None and (result := work(table.part(batch.number))) is not None:
                    results[key] = result
            return results or None

        return on_batch


def _by_key(merges: Mapping[Key, Callable[[list[Any]], Any]]) -> Callable[[list[ByKey]], ByKey]:
    def merge(parts: list[ByKey]) -> ByKey:
        each = gathered_by_key(parts).items()
        return {key: merges[key](own) if len(own) > 1 else own[0] for key, own in each}

    return merge


def gathered_by_key(parts: list[ByKey]) -> dict[Key, list[Any]]:
    """For each key, its values in those parts that have one."""
    values: dict[Key, list[Any]] = {}
    for part in parts:
        for key, value in part.items():
            values.setdefault(key, []).append(value)
    return values
