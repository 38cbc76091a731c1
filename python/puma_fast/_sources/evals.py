"""The scored items of a harness's logs, as `pf.io.read_evals` gives them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from puma_fast._messages import (
    Note,
    counted,
    gathered,
    nearest,
    show,
    show_some,
)
from puma_fast._results.frames import polars_frame

if TYPE_CHECKING:
    import polars

Id = int | str
Key = tuple[str, Id]
"""An item's task and its id there."""
LEFT_OUT = "A comparison leaves those out."


class Identity(NamedTuple):
    """What tells one item from another under the same id, where the log has it."""

    content: str | None
    """A digest of the question."""
    prompt: str | None
    """One of what may differ for the same question: its prompt, or its target."""
    metadata: Mapping[str, Any]


class ScoredItem(NamedTuple):
    epochs: tuple[int, ...]
    scores: tuple[float, ...]
    """NaN for a sample that errored or was not scored."""
    identity: Identity
    reduced: tuple[float, ...] = ()
    """The epochs' own scores, if a reducer has made one of them."""

    @property
    def lost(self) -> bool:
        return all(map(math.isnan, self.scores))


@dataclass(frozen=True, eq=False, repr=False)
class SystemEvals:
    """One system's scored items. It stands in for the data in `score` and `bootstrap`.

    Attributes
    ----------
    system
        The system's name.
    metric
        The harness's metric or scorer that was read.
    filter
        lm-eval's filter that was read, or None if the logs have no filters.
    average
        What counts equally in a score over several tasks: "items" or "tasks".
    higher_is_better
        Which way the scores improve.
    notes
        Sentences on what was left out, or did not agree with the log.
    """

    system: str
    metric: str
    filter: str | None
    average: str
    higher_is_better: bool
    notes: Sequence[Note]
    _items: Mapping[Key, ScoredItem]
    _scoring: Mapping[str, tuple[str, str | None]]
    """Each task's metric and filter."""

    def to_polars(self) -> polars.DataFrame:
        """Give the samples' scores as a polars frame.

        Returns
        -------
        polars.DataFrame
            A row for each sample, with its `system`, `task`, `item`, `epoch` and `score`, which is
            null if there is none.

        Examples
        --------
        >>> evals = pf.io.read_evals("examples/synthetic_logs")
        >>> evals["large"].to_polars().shape
        (4, 5)
        """
        return _frame([self])

    @property
    def _has_tasks(self) -> bool:
        return len({task for task, _ in self._items}) > 1

    def _contents(self) -> str:
        tasks = {task for task, _ in self._items}
        samples = sum(len(item.scores) for item in self._items.values())
        text = counted(len(self._items), "item")
        if samples > len(self._items):
            text += f" ({samples:,} samples)"
        where = f"{len(tasks):,} tasks" if len(tasks) > 1 else tasks.pop()
        return f"{text} in {where}"

    def _choices(self) -> str:
        parts = [self.metric]
        if self.filter not in (None, "none"):
            parts.append(f"filter {self.filter}")
        if self._has_tasks:
            parts.append(f"averaged over {self.average}")
        if not self.higher_is_better:
            parts.append("lower is better")
        return ", ".join(parts)

    def __repr__(self) -> str:
        head = f"{self.system}: {self._contents()}; {self._choices()}"
        return "\n".join([head, *(f"Note: {note}" for note in self.notes)])


class Evals(Mapping[str, SystemEvals]):
    """Each system's scored items, by its name. It stands in for the data in `compare`."""

    def __init__(self, systems: Sequence[SystemEvals], notes: Sequence[Note]) -> None:
        """`notes` are those that concern no one system."""
        self._systems = {s.system: replace(s, notes=[*notes, *s.notes]) for s in systems}
        own = gathered({name: system.notes for name, system in self._systems.items()})
        self._notes = [*own, *shared_items(self._systems)[1]]

    @property
    def notes(self) -> list[Note]:
        """What was left out, or did not agree with the log or between the systems."""
        return list(self._notes)

    def __getitem__(self, system: str) -> SystemEvals:
        if system not in self._systems:
            raise KeyError(
                f"There is no system {show(system)}, only {show_some(self._systems)}."
                f"{nearest(str(system), self._systems)}"
            )
        return self._systems[system]

    def __iter__(self) -> Iterator[str]:
        return iter(self._systems)

    def __len__(self) -> int:
        return len(self._systems)

    def to_polars(self) -> polars.DataFrame:
        """Give the samples' scores as a polars frame.

        Returns
        -------
        polars.DataFrame
            A row for each sample, with its `system`, `task`, `item`, `epoch` and `score`, which is
            null if there is none.

        Examples
        --------
        >>> evals = pf.io.read_evals("examples/synthetic_logs")
        >>> evals.to_polars().shape
        (8, 5)
        """
        return _frame(list(self.values()))

    def __repr__(self) -> str:
        choices = "; ".join(dict.fromkeys(system._choices() for system in self.values()))
        width = max(map(len, self))
        lines = [f"  {name:<{width}}  {system._contents()}" for name, system in self.items()]
        notes = [f"Note: {note}" for note in self._notes]
        return "\n".join([f"Evals of {counted(len(self), 'system')}: {choices}", *lines, *notes])


def _frame(systems: Sequence[SystemEvals]) -> polars.DataFrame:
    rows = (
        (system.system, *key, epoch, score)
        for system in systems
        for key, item in system._items.items()
        for epoch, score in zip(item.epochs, item.scores, strict=True)
    )
    names = ("system", "task", "item", "epoch", "score")
    return polars_frame(dict(zip(names, zip(*rows, strict=True), strict=True)))


def item_id(key: Key) -> str:
    return f"{key[0]}/{key[1]}"


def some_items(keys: Sequence[Key]) -> str:
    """For a message, with a comma at the end."""
    return f"{counted(len(keys), 'item')}, such as {show(keys[0][1])} of {keys[0][0]},"


def shared_items(systems: Mapping[str, SystemEvals]) -> tuple[list[Key], list[Note]]:
    """The items that every system was given, by id and by content, and notes on the others."""
    each = [system._items for system in systems.values()]
    if len(each) == 1:
        return list(each[0]), []
    shared, partial, changed, reworded = [], [], [], []
    for key in dict.fromkeys(key for items in each for key in items):
        identities = [items[key].identity for items in each if key in items]
        if len(identities) < len(each):
            partial.append(key)
        elif len({own.content for own in identities} - {None}) > 1:
            changed.append(key)
        else:
            shared.append(key)
            if len({own.prompt for own in identities} - {None}) > 1:
                reworded.append(key)
    notes = []
    if partial:
        lacking = [name for name, own in systems.items() if partial - own._items.keys()]
        text = (
            f"The runs differ in their items: {some_items(partial)} cannot be found in some "
            f"({show_some(lacking, 3)}). {LEFT_OUT}"
        )
        notes.append(Note("items_not_shared", text, UserWarning, items=len(partial)))
    if changed:
        text = (
            f"The runs differ in the content of {some_items(changed)} as their hashes show: the "
            f"data set was changed or shuffled. {LEFT_OUT}"
        )
        notes.append(Note("items_differ", text, UserWarning, items=len(changed)))
    if reworded:
        text = f"The prompt or target of {some_items(reworded)} differs between the runs."
        notes.append(Note("prompts_differ", text, items=len(reworded)))
    return shared, notes
