"""A slice is a sample of its own. All of a call's slices together give the facts they share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from puma_fast._engine.facts import Reading
from puma_fast._engine.lockstep import in_lockstep
from puma_fast._engine.sample import Question, Sample
from puma_fast._kernels.threads import parallel_map, thread_count
from puma_fast._messages import speaking, vocabulary
from puma_fast._progress import OnProgress

Item = TypeVar("Item")
T = TypeVar("T")

Key = tuple[Any, ...]
"""A slice's value in each `by` column."""
WHOLE: Key = ()
"""Without `by`, all the rows are one slice."""


class Overall(Sample):
    """The rows of all slices. It only finds facts, by merging those of the slices."""

    def __init__(self, members: Sequence[Sample], readings: Sequence[Reading]) -> None:
        first, sizes = members[0], np.array([member.rows for member in members])
        most_values = max(member.most_values or 0 for member in members) or None
        super().__init__(readings, sizes, first.weighted, None, most_values=most_values)
        # Copies share what is known, and make no cycle, which would keep the rows in memory.
        self._members = [replace(member) for member in members]
        self._lock = Lock()

    def find_all(self, questions: Sequence[Question]) -> None:
        with self._lock:
            if not (new := [question for question in questions if question not in self.known]):
                return
            in_parts = [member for member in self._members if not member.whole]
            in_lockstep(lambda member: member.find_all(new), in_parts)
            for system, fact in new:
                values = [member.find(system, fact) for member in self._members]
                self.known[system, fact] = fact.merged(values, self.most_values)


def map_slices(
    work: Callable[[Item], T],
    items: Sequence[Item],
    samples: Sequence[Sequence[Sample]],
    threaded: bool = True,
    bar: OnProgress = None,
) -> list[T]:
    """`work` on each item, which uses the samples at the same place.

    Slices in parts share their passes. The others have a thread each, unless one is so large that
    the rest would be done long before it: that one has all the threads to itself.
    """
    words, rows = vocabulary(), [own[0].rows for own in samples]
    total, large = sum(rows), sum(rows) / (4 * thread_count()) if threaded else -1
    results: dict[int, T] = {}
    done = 0

    def run(place: int) -> None:
        nonlocal done
        with speaking(words):
            results[place] = work(items[place])
        done += rows[place]

    def report(_: float = 0) -> None:
        if bar:
            bar(done / total)

    in_parts = {place for place, own in enumerate(samples) if any(s.each_part for s in own)}
    in_lockstep(run, sorted(in_parts))
    in_memory = [place for place in range(len(items)) if place not in in_parts]
    for place in (place for place in in_memory if rows[place] > large):
        run(place)
        report()
    parallel_map(run, [place for place in in_memory if rows[place] <= large], None, report)
    return [results[place] for place in range(len(items))]
