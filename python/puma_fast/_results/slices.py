"""What the verbs return with `by=`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from puma_fast._messages import Note, show, show_some
from puma_fast._results.base import plain
from puma_fast._results.rows import Row, by_columns, with_notes_on_the_whole
from puma_fast._results.several import ByMetric
from puma_fast._results.tabular import Tabular

T = TypeVar("T")


class Slices(Tabular, Mapping[Any, T]):
    """A mapping from each slice's key to what the call returns on that slice's rows.

    Keys are sorted. With several `by` columns a key is a tuple, and a missing value is None.
    It prints as a table, and `to_pandas` and `to_polars` give it as a tidy frame.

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
        self._results: dict[Any, T] = dict(results)
        self.by, self.metrics = tuple(by), tuple(metrics)
        self.labels = dict(labels or {})
        self.sizes = dict(sizes or {})
        self.notes = dict(notes or {})

    def __getitem__(self, key: Any) -> T:
        if key not in self._results:
            raise KeyError(f"There is no slice {show(key)}; the keys are {show_some(self)}.")
        return self._results[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def _parts(self, key: Any) -> tuple[Any, ...]:
        """A key's value in each `by` column. With only one, a tuple may be the value itself."""
        return tuple(key) if len(self.by) > 1 else (key,)

    def _rows(self) -> list[Row]:
        columns, rows = by_columns(self.by), []
        for key, result in self.items():
            by = dict(zip(columns, self._parts(key), strict=True))
            size = {"n": self.sizes[key]} if key in self.sizes else {}
            own = [Row(by, {**size, **row.cells}) for row in self._labelled(result)._rows()]
            rows += with_notes_on_the_whole(own, self.notes.get(key, ()))
        return rows

    def _labelled(self, result: Any) -> Tabular:
        """A bare score does not know its metric or its labels."""
        if isinstance(result, Mapping):
            return ByMetric._of(result, self.labels)
        if isinstance(result, Tabular):
            return result
        return ByMetric._of({next(iter(self.metrics), "score"): result}, self.labels)

    def to_dict(self) -> dict[str, Any]:
        """The slices in plain JSON types, with None for NaN and infinity.

        Returns
        -------
        dict
            `by` names the columns as a frame does, and `metrics` and `labels` are the attributes.
            `slices` is a list with each one's `key` (a dict by column), `n`, `notes` and `result`.

        Examples
        --------
        >>> slices = pf.score("mean", [1, 3, 8], by=["web", "web", "api"])
        >>> slices.to_dict()["slices"][0]
        {'key': {'slice': 'api'}, 'n': 1, 'notes': [], 'result': 8.0}
        """
        columns = by_columns(self.by)
        slices = [
            {
                "key": dict(zip(columns, map(_storable, self._parts(key)), strict=True)),
                "n": self.sizes.get(key),
                "notes": self.notes.get(key, []),
                "result": result,
            }
            for key, result in self.items()
        ]
        whole = {"by": columns, "metrics": self.metrics, "labels": self.labels, "slices": slices}
        stored: dict[str, Any] = plain(whole)
        return stored


def _storable(key: Any) -> Any:
    """`plain` would give a time in nanoseconds as an int, and infinity as the missing key."""
    infinite = isinstance(key, float | np.floating) and np.isinf(key)
    return str(key) if infinite or isinstance(key, np.datetime64 | np.timedelta64) else key
