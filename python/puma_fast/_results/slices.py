"""What the verbs return with `by=`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from puma_fast._messages import Note, show, show_some

T = TypeVar("T")


class Slices(Mapping[Any, T]):
    """A mapping from each slice's key to what the call returns on that slice's rows.

    Keys are sorted. With several `by` columns a key is a tuple, and a missing value is None.

    Attributes
    ----------
    by : tuple
        The name of each `by` column, or None for one that has no name.
    metrics : tuple of str
        The names of the metrics. A result of `score` is a bare number, which does not know it.
    labels : dict
        For each metric whose result is an array, what its entries stand for.
    sizes : dict
        The rows that were scored in each slice.
    notes : dict
        Each slice's notes. A result of `score` is a bare number, which has none of its own.
    """

    def __init__(
        self,
        results: Mapping[Any, T],
        by: Sequence[Any],
        metrics: Sequence[str] = (),
        labels: Mapping[str, Sequence[Any]] | None = None,
        sizes: Mapping[Any, int] | None = None,
        notes: Mapping[Any, Sequence[Note]] | None = None,
    ) -> None:
        self._results, self.by, self.metrics = dict(results), tuple(by), tuple(metrics)
        self.labels, self.sizes, self.notes = (
            dict(labels or {}),
            dict(sizes or {}),
            dict(notes or {}),
        )

    def __getitem__(self, key: Any) -> T:
        if key not in self._results:
            raise KeyError(f"There is no slice {show(key)}; the keys are {show_some(self)}.")
        return self._results[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return "\n".join(f"{show(key)}: {result}" for key, result in self.items())
