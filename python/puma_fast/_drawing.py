"""What the plots share: their colours, labels, axes and legends."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from puma_fast._messages import MissingExtraError, how_to_install
from puma_fast._results.markup import terminal_text, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
GUIDE: dict[str, Any] = {"color": "#777777", "linewidth": 0.8, "linestyle": "--", "zorder": 0}
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
_LABEL_WIDTH = 48
_LONGEST_NAME = 160
# A longer legend would hide the curves, and stands beside them.
_MOST_LEGEND_LINES = 3


def draw_intervals(ax: Axes, rows: list[tuple[Any, ...]], reference: float | None = None) -> Axes:
    """Each row is a name, an estimate and its two bounds."""
    values, lows, highs = np.array([row[1:] for row in rows], dtype=np.float64).T
    places = np.arange(len(rows))
    ax.plot(values, places, "o", color=COLOURS[0])
    if reference is not None:
        ax.axvline(reference, color="#444444", linewidth=0.8, linestyle="--", zorder=1)
    # An open end runs to the edge, where an arrowhead tells it from a bound.
    ends = np.stack([lows, highs])
    ax.update_datalim([(end, 0) for end in ends[np.isfinite(ends)]])
    ax.autoscale_view()
    limits = ax.get_xlim()
    ax.hlines(places, *np.clip(ends, *limits), color=COLOURS[0], linewidth=1.6)
    for side, edge, head in zip(np.isinf(ends), limits, "<>", strict=True):
        if side.any():
            edges = np.full(side.sum(), edge)
            ax.plot(edges, places[side], head, color=COLOURS[0], clip_on=False)
    ax.set(xlim=limits, ylim=(len(rows) - 0.5, -0.5))
    ax.set_yticks(places, [label_text(row[0]) for row in rows], **AS_TYPED)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="x", color="#e6e6e6")
    ax.set_axisbelow(True)
    return ax


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise MissingExtraError(f"Plots need matplotlib; {how_to_install('report')}") from error
        ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def with_names(ax: Axes, x: str, y: str) -> Axes:
    ax.set_xlabel(terminal_text(x), **AS_TYPED)
    ax.set_ylabel(terminal_text(y), **AS_TYPED)
    return ax


def label_text(label: object) -> str:
    """In as many lines as it needs. Only a name of a paragraph's length loses its middle."""
    half = _LONGEST_NAME // 2
    names = (
        name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
        for name in terminal_text(label).split(" − ", 1)
    )
    return "\n".join(wrapped(" − ".join(names), _LABEL_WIDTH))


def height_for(labels: Iterable[object], row: float) -> float:
    """In inches, of a row for each label: more than `row` where a label has several lines."""
    breaks = [label_text(label).count("\n") for label in labels]
    return len(breaks) * (row + 0.13 * max(breaks, default=0))


def draw_lines(
    ax: Axes, curves: Iterable[tuple[str, Any]], place: Any = "lower right"
) -> list[Any]:
    """Add curves to those that the axes hold, each in the next style, and name them all.

    Returns the new lines.
    """
    lines = [line for line in ax.lines if line.get_gid() == "system"]
    earlier = len(lines)
    for name, points in curves:
        colour, dashes = COLOURS[len(lines) % len(COLOURS)], _DASHES[len(lines) % len(_DASHES)]
        lines += ax.plot(*points, color=colour, linestyle=dashes, gid="system", label=name or "_")
    named = [line for line in lines if line.get_label() != "_"]
    if named:
        # The names are set afterwards, as a legend hides those that start with an underscore.
        crowded = sum(str(line.get_label()).count("\n") + 1 for line in named) > _MOST_LEGEND_LINES
        where = {"loc": "upper left", "bbox_to_anchor": (1.02, 1)} if crowded else {"loc": place}
        legend = ax.legend(named, ["x"] * len(named), fontsize=9, edgecolor="w", **where)
        for text, line in zip(legend.get_texts(), named, strict=True):
            text.set(text=line.get_label(), **AS_TYPED)
    return lines[earlier:]
