"""What `curve` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._messages import Note, show
from puma_fast._results.base import APPROXIMATE, Result, number
from puma_fast._results.frames import pandas_frame, polars_frame
from puma_fast._results.markup import Table
from puma_fast._results.rows import by_columns
from puma_fast._results.slices import Slices
from puma_fast._results.tables import Page

if TYPE_CHECKING:
    import pandas
    import polars

NAMES = {
    "roc": ("ROC curve", "False positive rate", "True positive rate"),
    "pr": ("Precision-recall curve", "Recall", "Precision"),
    "calibration": ("Calibration curve", "Predicted probability", "Observed frequency"),
}
"""For each kind of curve: its title, and what x and y are."""
_MOST_PRINTED = 11
_MOST_SLICES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Result):
    """A ROC, precision-recall or calibration curve with a confidence band, as `curve` returns it.

    Attributes
    ----------
    kind
        "roc", "pr" or "calibration".
    x
        The points' false positive rates, recalls or predicted probabilities, in rising order.
    y
        The true positive rate, precision or observed frequency at each `x`.
    low
        The band's lower bound on `y` at each `x`.
    high
        Its upper bound.
    band
        Whether the confidence level holds at each point by itself ("pointwise"), or at all of them
        at once ("simultaneous").
    confidence_level
        The level of the band.
    n
        The number of rows that were scored.
    method
        The kind of interval that was really used.
    notes
        Sentences on anything unusual, such as rows that were left out. Each also has a `code`.
    signature
        The version, settings and seed, which say how to get the same numbers again.
    exact
        False if the resamples took the shortcut for large samples. `x` and `y` are always exact.
    """

    kind: str
    x: Floats
    y: Floats
    low: Floats
    high: Floats
    band: str
    confidence_level: float
    n: int
    method: str
    notes: list[Note]
    signature: str
    exact: bool

    def _columns(self) -> dict[str, Any]:
        return {"x": self.x, "y": self.y, "low": self.low, "high": self.high}

    def to_pandas(self) -> pandas.DataFrame:
        """Give the curve as a pandas frame.

        Returns
        -------
        pandas.DataFrame
            A row for each point, with its bounds.

        Examples
        --------
        >>> found = pf.curve("roc", [0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6], n_resamples=99)
        >>> list(found.to_pandas())
        ['x', 'y', 'low', 'high']
        """
        return pandas_frame(self._columns())

    def to_polars(self) -> polars.DataFrame:
        """Give the curve as a polars frame.

        Returns
        -------
        polars.DataFrame
            A row for each point, with its bounds.

        Examples
        --------
        >>> found = pf.curve("roc", [0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6], n_resamples=99)
        >>> found.to_polars().columns
        ['x', 'y', 'low', 'high']
        """
        return polars_frame(self._columns())

    def _page(self) -> Page:
        title, *axes = NAMES[self.kind]
        how = f"{100 * self.confidence_level:g}% {self.band} {self.method} band, n = {self.n:,}"
        if not self.exact:
            how += f", {APPROXIMATE}"
        points = np.column_stack(list(self._columns().values()))
        shown = points[::-1][:: max(-(-(len(points) - 1) // (_MOST_PRINTED - 1)), 1)][::-1]
        table = Table([*axes, "Low", "High"], [list(map(number, row)) for row in shown.tolist()], 0)
        remarks = [f"{title} ({how})."]
        if len(shown) < len(points):
            remarks.append(f"These are {len(shown)} of its {len(points):,} points.")
        return Page([table], [*remarks, *(f"Note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return self._page().to_text()

    def _repr_html_(self) -> str:
        return self._page().to_html()


class CurvesBySlice(Slices[Curve]):
    """Curves have columns of their own, and are too long to print side by side."""

    def _columns(self) -> dict[str, list[Any]]:
        by = by_columns(f"by_{name}" if name in ("x", "y") else name for name in self.by)
        columns: dict[str, list[Any]] = {}
        for key, curve in self.items():
            keys = {
                name: [own] * len(curve.x) for name, own in zip(by, self._parts(key), strict=True)
            }
            for name, values in (keys | curve._columns()).items():
                columns.setdefault(name, []).extend(values)
        return columns

    def to_pandas(self) -> pandas.DataFrame:
        """A pandas frame with a row a point: the `by` columns, `x`, `y`, `low` and `high`."""
        return pandas_frame(self._columns())

    def to_polars(self) -> polars.DataFrame:
        """The same as a polars frame."""
        return polars_frame(self._columns())

    def _page(self) -> Page:
        shown, by = list(self.items())[:_MOST_SLICES], by_columns(self.by)
        rows = [
            [
                *map(str, self._parts(key)),
                f"{own.n:,}",
                str(len(own.x)),
                number(float(np.mean(own.high - own.low))),
            ]
            for key, own in shown
        ]
        first = shown[0][1]
        level = f"{100 * first.confidence_level:g}% {first.band}"
        remarks = [f"{NAMES[first.kind][0]}s with {level} bands; to_pandas() has their points."]
        if len(shown) < len(self):
            remarks.append(f"These are {len(shown)} of {len(self):,} slices.")
        if not all(curve.exact for curve in self.values()):
            remarks.append(f"Some are from {APPROXIMATE}.")
        remarks += [f"{show(key)}: {note}" for key, curve in shown for note in curve.notes]
        return Page([Table([*by, "n", "Points", "Mean width"], rows, len(by))], remarks)
