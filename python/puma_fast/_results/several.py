"""Dicts of results: by metric, for a list of metrics, and by system."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from puma_fast._messages import InputTypeError, show
from puma_fast._results.rows import Row, rows_by_label
from puma_fast._results.tables import Page, page_of
from puma_fast._results.tabular import Tabular

if TYPE_CHECKING:
    from typing_extensions import Self

Value = TypeVar("Value")


class _Results(Tabular, dict[str, Value]):
    """In every other way a dict, which its owner may also change."""

    _keyed_by: str

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # PyYAML goes by the exact type, and would refuse this subclass of dict.
        if yaml := sys.modules.get("yaml.representer"):
            for representer in (yaml.SafeRepresenter, yaml.Representer):
                representer.add_representer(cls, representer.represent_dict)
        return super().__new__(cls)

    def _rows(self) -> list[Row]:
        return [
            row.having(**{self._keyed_by: key})
            for key, value in self.items()
            for row in self._rows_of(key, value)
        ]

    def _rows_of(self, key: str, value: Any) -> list[Row]:
        if isinstance(value, Tabular):
            return value._rows()
        raise InputTypeError(f"{show(key)} holds {show(value)}, which is no result; remove it.")

    def _holds_results(self) -> bool:
        return bool(self) and all(isinstance(value, Tabular) for value in self.values())

    def __repr__(self) -> str:
        return super().__repr__() if self._holds_results() else dict.__repr__(self)

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self._holds_results() else None


class BySystem(_Results[Value]):
    """A dict of each system's result, with `to_pandas` and `to_polars`."""

    _keyed_by = "system"


class ByMetric(_Results[Value]):
    """A dict of each metric's score or result, with `to_pandas` and `to_polars`."""

    _keyed_by = "metric"
    _labels: Mapping[str, Sequence[Any] | None] = {}
    """By metric, those of a bare array of scores."""

    @classmethod
    def _of(
        cls, results: Mapping[str, Value], labels: Mapping[str, Sequence[Any] | None]
    ) -> ByMetric[Value]:
        made = cls(results)
        made._labels = labels
        return made

    def _rows_of(self, key: str, value: Any) -> list[Row]:
        if isinstance(value, numbers.Real | np.ndarray):
            return rows_by_label(self._labels.get(key), {"estimate": value})
        return super()._rows_of(key, value)

    def _page(self) -> Page:
        """For comparisons, with the systems' scores above the differences."""
        scores = ByMetric[Any]({key: getattr(one, "scores", None) for key, one in self.items()})
        if not scores._holds_results():
            return super()._page()
        return page_of(scores._rows(), self._rows())
