"""What every result with rows can do, and every result with an interval."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from puma_fast._results.base import ConfidenceInterval
from puma_fast._results.rows import Row, columns_of
from puma_fast._results.tables import Page, page_of
from puma_fast._types import FloatOrArray

if TYPE_CHECKING:
    import pandas
    import polars


class Tabular:
    """A result that can be a frame or a table. It only has to give its rows."""

    def _rows(self) -> list[Row]:
        raise NotImplementedError

    def _page(self) -> Page:
        rows = self._rows()
        differences = [row for row in rows if "difference" in row.cells]
        return page_of([row for row in rows if "estimate" in row.cells], differences)

    def to_pandas(self) -> pandas.DataFrame:
        """A tidy pandas frame, with a row for each score or difference.

        Returns
        -------
        pandas.DataFrame
            Of these columns, those that apply: the `by` columns; `metric`; `system`, or `first`
            and `second`; `label`; `estimate` or `difference`; `low`, `high`, `pvalue`,
            `adjusted_pvalue`, `n`, `method` and `notes`.

        Examples
        --------
        >>> result = pf.bootstrap("accuracy", [1, 1, 0, 0], [1, 1, 0, 1])
        >>> result.to_pandas()[["metric", "estimate", "n"]]
             metric  estimate  n
        0  accuracy      0.75  4
        """
        from puma_fast._results.frames import pandas_frame

        return pandas_frame(columns_of(self._rows()))

    def to_polars(self) -> polars.DataFrame:
        """A tidy polars frame, with a row for each score or difference.

        Returns
        -------
        polars.DataFrame
            With the columns of `to_pandas`, and null in place of NaN.

        Examples
        --------
        >>> result = pf.bootstrap("accuracy", [1, 1, 0, 0], [1, 1, 0, 1])
        >>> result.to_polars().columns
        ['metric', 'estimate', 'low', 'high', 'n', 'method', 'notes']
        """
        from puma_fast._results.frames import polars_frame

        return polars_frame(columns_of(self._rows()))

    def __repr__(self) -> str:
        return self._page().to_text()

    def _repr_html_(self) -> str | None:
        return self._page().to_html()


class Estimated(Tabular):
    """A number with an interval, which can stand in for the number."""

    confidence_interval: ConfidenceInterval

    @property
    def _value(self) -> Any:
        raise NotImplementedError

    @property
    def low(self) -> FloatOrArray:
        """The interval's lower end."""
        return self.confidence_interval.low

    @property
    def high(self) -> FloatOrArray:
        """The interval's upper end."""
        return self.confidence_interval.high

    def __float__(self) -> float:
        if np.ndim(self._value):
            raise TypeError(
                f"This result has a number for each of {len(self._value):,} labels, so it is no "
                "float. Take them from its array, or from to_pandas() or to_polars()."
            )
        return float(self._value)

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        if np.ndim(self._value):
            return f"[{', '.join(format(value, spec) for value in self._value)}]"
        return format(self._value, spec)

    def __repr__(self) -> str:
        return super().__repr__() if np.ndim(self._value) else str(self)
