"""One call of the library on a study's rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from puma_fast._app.vocabulary import worded
from puma_fast._messages import show


@dataclass(frozen=True)
class Call:
    metric: str
    data: list[Any]
    options: dict[str, Any]
    rows: pl.DataFrame
    """The rows that `data` was taken from."""
    system: str | None
    """None in a comparison."""
    place: Callable[[int], str] | None
    """From the `row` column to the place in the input."""

    def make(self, function: Callable[..., Any], **settings: Any) -> Any:
        """`function` is `score`, `bootstrap` or `compare`."""
        return worded(
            lambda: function(self.metric, *self.data, **self.options, **settings),
            self.system,
            self._place,
        )

    def _place(self, index: int) -> str:
        row = self.rows.row(index, named=True)
        if self.place is not None and row["row"] is not None:
            return self.place(row["row"])
        return f"id {show(row['id'])}" if "id" in row else "one of the rows"
