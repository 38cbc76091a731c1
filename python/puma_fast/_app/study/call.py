"""One call of the library on a study's rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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
    parser: str | None = None
    """As `Study.parser`."""

    def make(self, function: Callable[..., Any], **settings: Any) -> Any:
        """`function` is `score`, `bootstrap` or `compare`."""
        result = worded(
            lambda: function(self.metric, *self.data, **self.options, **settings),
            self.system,
            self._place,
        )
        if self.parser is not None:
            _sign(result, self.parser)
        return result

    def _place(self, index: int) -> str:
        row = self.rows.row(index, named=True)
        if self.place is not None and row["row"] is not None:
            return self.place(row["row"])
        return f"id {show(row['id'])}" if "id" in row else "one of the rows"


def restated(signature: str, **changes: object) -> str:
    fields = (field.partition("=") for field in signature.split("|"))
    return "|".join(f"{name}{sign}{changes.get(name, value)}" for name, sign, value in fields)


def _sign(result: Any, parser: str) -> None:
    """In place, as the result is new: its own signature, and those of its slices or systems."""
    if hasattr(result, "signature"):
        object.__setattr__(result, "signature", restated(result.signature, format=parser))
    for part in (result if isinstance(result, Mapping) else getattr(result, "scores", {})).values():
        _sign(part, parser)
