"""A source gives the data in batches. That is the only way in which sources differ."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from puma_fast._base import Ints
from puma_fast._engine.facts import Reading

T = TypeVar("T")
Piece = TypeVar("Piece")

_FAN_IN = 8


@dataclass(slots=True)
class Batch:
    """Some of a call's rows, or all, in the caller's own containers."""

    systems: Mapping[str | None, Sequence[Any]]
    """Each system's columns, under the name None if there is just one system."""
    design: Mapping[str, Any] = field(default_factory=dict)
    """Those of sample_weight, strata, cluster, item and the `by` columns that were given."""
    counts: Ints | None = None
    """How often each row occurs, if equal rows come merged."""
    place: str | None = None
    """How a message says where these rows are, unless they are simply the caller's."""
    number: int = 0
    """Its place among the source's batches."""
    by: Sequence[Any] = ()
    """What the caller calls each `by` column, or None."""

    @property
    def arity(self) -> int:
        return len(next(iter(self.systems.values())))


class Source(ABC):
    """Batches that can be read any number of times, and are the same each time."""

    systems: Sequence[str | None]
    arity: int
    """How many columns each system has."""
    design: Collection[str] = ()
    """The keys of each batch's `design`."""
    by: Sequence[Any] = ()
    """As in a batch."""
    batched: bool = True
    """Whether there may be more than one batch."""
    most_cells: int | None = None
    """How many distinct rows may be gathered in one place, if there is a limit.

    A source with a limit can `shuffle`.
    """
    batches: int = 1
    """How many there are, if it has a limit."""

    @abstractmethod
    def reduce(self, work: Callable[[Batch], T | None], merge: Callable[[list[T]], T]) -> T | None:
        """`work` on each batch that has rows, merged by `merge_in_order`."""

    def annotated(self, system: str | None, reading: Reading) -> Reading:
        """With the notes and settings that the source has of its own."""
        return reading

    def shuffle(
        self,
        split: Callable[[Batch], list[Piece] | None],
        tasks: int,
        work: Callable[[int, list[Piece]], T | None],
        merge: Callable[[list[T]], T],
    ) -> T | None:
        """`work` on each task's number and its piece of every batch, in order; merged likewise."""
        raise NotImplementedError


class InMemory(Source):
    """Arrays, or a tally's distinct rows, as one batch."""

    batched = False

    def __init__(self, batch: Batch) -> None:
        self.batch, self.systems = batch, list(batch.systems)
        self.arity, self.design = batch.arity, batch.design

    def reduce(self, work: Callable[[Batch], T | None], merge: Callable[[list[T]], T]) -> T | None:
        return work(self.batch)


def merge_in_order(
    results: Iterable[Any],
    merge: Callable[[list[T]], T],
    defer: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda function: function,
) -> Any:
    """All the results as one, leaving out each None; None if there is no other.

    They are merged in a tree whose shape depends on their number alone, so that no schedule can
    change a bit of the outcome, and only a few wait at any time. `defer` makes a task of a merge.
    """

    @defer
    def merged(*group: T | None) -> T | None:
        present = [result for result in group if result is not None]
        return merge(present) if len(present) > 1 else next(iter(present), None)

    levels: list[list[Any]] = []
    for result in results:
        for waiting in levels:
            waiting.append(result)
            if len(waiting) < _FAN_IN:
                break
            result = merged(*waiting)
            waiting.clear()
        else:
            levels.append([result])
    return merged(*(result for waiting in reversed(levels) for result in waiting))
