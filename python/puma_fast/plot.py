"""Figures for a paper. Each function draws on `ax`, or on new axes, and returns them.

Colours are Okabe and Ito's, which colour-blind readers can tell apart, and lines also differ in
their dashes. Labels are drawn as typed, never as mathematics. Needs the `report` extra.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from puma_fast._api.score import score
from puma_fast._drawing import (
    AS_TYPED,
    COLOURS,
    GUIDE,
    axes_for,
    draw_intervals,
    draw_lines,
    height_for,
    label_text,
    with_names,
)
from puma_fast._dropins.roc import roc_curve
from puma_fast._inputs.arrays import as_numbers, check_indexes, check_lengths, numbers_with_gaps
from puma_fast._inputs.labels import as_labels, check_same_kind, labels_with_gaps
from puma_fast._inputs.options import flag
from puma_fast._messages import InputError, InputTypeError, show
from puma_fast._metrics.classes import declared_classes
from puma_fast._results.base import ConfidenceInterval, with_interval
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast._results.comparison import Comparison
from puma_fast._results.curve import NAMES, Curve
from puma_fast._results.difference import Difference
from puma_fast._types import ColumnLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "bootstrap_distribution",
    "confusion_matrix",
    "curve",
    "forest",
    "latency",
    "leaderboard",
    "predicted_vs_actual",
    "qq",
    "roc",
]

_MOST_CLASSES = 60
# More points than this are drawn as one image, which keeps a PDF small.
_MOST_VECTOR_POINTS = 2000


def forest(
    results: BootstrapResult | Difference | Comparison | Mapping[Any, BootstrapResult | Difference],
    *,
    reference: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw estimates with their intervals, one a row, from the top down.

    Parameters
    ----------
    results
        A dict from names to bootstrap results or to differences, a comparison (for its scores), or
        one result, such as that of a per-class metric.
    reference
        Where to draw a vertical line, such as 0 for differences. By default there is none.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> comparison = pf.compare("mae", [1, 2, 3], {"old": [2, 4, 6], "new": [1, 2, 4]}, rng=0)
    >>> ax = pf.plot.forest({"new - old": comparison["new", "old"]}, reference=0)
    """
    named: Any = getattr(results, "scores", results)
    if not isinstance(named, Mapping):
        named = {getattr(named, "metric", ""): named}
    rows: list[tuple[Any, ...]] = []
    metrics = set()
    for name, result in named.items():
        if not hasattr(result, "confidence_interval"):
            raise InputTypeError(
                f"results holds {show(result)}; pass what bootstrap or compare returns."
            )
        value = result.difference if hasattr(result, "difference") else result.estimate
        metrics.add("Difference" if hasattr(result, "difference") else result.metric)
        names = [name]
        if np.ndim(value):
            labels = getattr(result, "labels", None) or range(len(value))
            names = [f"{name}: {label}" if len(named) > 1 else label for label in labels]
        rows += zip(names, *map(np.atleast_1d, (value, *result.confidence_interval)), strict=True)
    if not rows:
        raise InputError("results is empty; pass at least one result.")
    ax = draw_intervals(
        axes_for(ax, 5.5, 0.9 + height_for((row[0] for row in rows), 0.32)), rows, reference
    )
    return with_names(ax, metrics.pop() if len(metrics) == 1 else "Estimate", "")


def leaderboard(comparison: Comparison | BootstrapResult, *, ax: Axes | None = None) -> Axes:
    """Draw each system's score and interval, the best at the top, with its rank beside it.

    Parameters
    ----------
    comparison
        What `compare` returns, or the bootstrap result of "bradley_terry".
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> comparison = pf.compare("mae", [1, 2, 3], {"old": [2, 4, 6], "new": [1, 2, 4]}, rng=0)
    >>> ax = pf.plot.leaderboard(comparison)
    """
    if not (ranks := getattr(comparison, "ranks", None)):
        raise InputTypeError(
            f"comparison is a {type(comparison).__name__} with no ranks; pass what compare returns "
            "for one metric, or what bootstrap returns for bradley_terry."
        )
    scores = getattr(comparison, "scores", comparison)
    cells = {r.cells.get("system", r.cells.get("label")): r.cells for r in scores._rows()}
    rows = [(name, *(cells[name][key] for key in ("estimate", "low", "high"))) for name in ranks]
    longest = max(len(line) for name in ranks for line in label_text(name).split("\n"))
    ax = draw_intervals(axes_for(ax, 5 + 0.075 * longest, 1.1 + height_for(ranks, 0.26)), rows)
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(range(len(rows)), [str(rank) for rank in ranks.values()], **AS_TYPED)
    beside.tick_params(length=0)
    beside.spines["right"].set_visible(False)
    ax.annotate("Rank", (1, 1), (3.5, 3), "axes fraction", "offset points", fontweight="bold")
    level = f"{100 * comparison.confidence_level:g}%"
    return with_names(ax, f"{comparison.metric}, with {level} intervals", "")


def confusion_matrix(
    y_true: ColumnLike,
    y_pred: ColumnLike,
    *,
    labels: ColumnLike | None = None,
    normalize: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw true classes in rows and predictions in columns, shaded by their share of the row.

    Parameters
    ----------
    y_true, y_pred
        The true and the predicted label of each item. Predictions outside the classes get a column
        "(other)", and missing ones "(failed)".
    labels
        The classes to show first, in this order. The others of `y_true` follow, sorted.
    normalize
        Whether to print shares of the row. The default is counts.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> ax = pf.plot.confusion_matrix(["bug", "bug", "task"], ["bug", None, "task"])
    """
    check_indexes([("y_true", y_true), ("y_pred", y_pred)])
    truth, predicted = as_labels(y_true, "y_true"), labels_with_gaps(y_pred, "y_pred")
    check_lengths({"y_true": truth, "y_pred": predicted})
    (known, true_places), (answers, answer_places) = truth.distinct(), predicted.distinct()
    if answers[-1] is not None:
        check_same_kind(known[0], "y_true", answers[-1], "y_pred")
    declared = [] if labels is None else declared_classes(labels, known[0])
    place = {label: k for k, label in enumerate(dict.fromkeys([*declared, *sorted(known)]))}
    size = len(place)
    if size > _MOST_CLASSES:
        raise InputError(
            f"There are {size:,} classes, and a figure shows at most {_MOST_CLASSES}; "
            "merge the rare ones."
        )
    rows = np.array([place[label] for label in known])[true_places]
    columns = np.array([place.get(a, size + (a is None)) for a in answers])[answer_places]
    counts = np.zeros((size, size + 2), np.int64)
    np.add.at(counts, (rows, columns), 1)
    names = [*map(label_text, place), "(other)", "(failed)"]
    shown = [k for k in range(size + 2) if k < size or counts[:, k].any()]
    counts = counts[:, shown]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = axes_for(ax, 2 + 0.55 * len(shown), 1.5 + 0.5 * size)
    ax.pcolormesh(np.arange(len(shown) + 1) - 0.5, np.arange(size + 1) - 0.5, shares,
                  cmap="Blues", vmin=0, vmax=1)  # fmt: skip
    as_shares = flag(normalize, "normalize")
    for row, column in np.ndindex(counts.shape) if size <= 12 else np.argwhere(counts):
        share = shares[row, column]
        text = f"{share:.0%}" if as_shares else f"{counts[row, column]:,}"
        colour = "white" if share > 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    slanted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(shown)), [names[k] for k in shown], **slanted, **AS_TYPED)
    ax.set_yticks(range(size), names[:size], **AS_TYPED)
    ax.set_ylim(size - 0.5, -0.5)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return with_names(ax, "Predicted", "True")


def roc(
    y_true: ColumnLike,
    y_score: ColumnLike | Mapping[Any, ColumnLike],
    *,
    pos_label: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve, with its area in the legend.

    Parameters
    ----------
    y_true
        The true label of each item.
    y_score
        Each item's score for the positive class, or a dict from systems to their scores.
    pos_label
        The positive class. It may be left out if the labels are 0 and 1, -1 and 1, or bools.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> ax = pf.plot.roc([0, 0, 1, 1], {"old": [0.1, 0.6, 0.4, 0.8], "new": [0.1, 0.3, 0.7, 0.8]})
    """
    ax, curves = axes_for(ax, 4.2, 4), {}
    for name, scores in _systems(y_score).items():
        area = score("roc_auc", y_true, scores, pos_label=pos_label)
        curves[f"{label_text(name)} (AUC {area:.3f})" if name else f"AUC {area:.3f}"] = roc_curve(
            y_true, scores, pos_label=pos_label
        )[:2]
    ax.axline((0, 0), (1, 1), **GUIDE)
    draw_lines(ax, curves.items())
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    return with_names(ax, "False positive rate", "True positive rate")


def curve(curve: Curve | Mapping[Any, Curve], *, ax: Axes | None = None) -> Axes:
    """Draw a ROC, precision-recall or calibration curve, with its confidence band.

    Parameters
    ----------
    curve
        What `puma_fast.curve` returns, or a dict from names to curves of one kind.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> ax = pf.plot.curve(pf.curve("pr", [0, 1, 0, 1], [0.1, 0.4, 0.5, 0.9], rng=0))
    """
    curves = list(_systems(curve).items())
    for _, own in curves:
        if not isinstance(own, Curve):
            raise InputTypeError(f"curve holds {show(own)}; pass what pf.curve returns.")
    if len(kinds := sorted({own.kind for _, own in curves})) > 1:
        raise InputError(f"The curves are {' and '.join(kinds)}; draw each kind on its own axes.")
    ax, (kind,) = axes_for(ax, 4.2, 4), kinds
    if kind != "pr":
        ax.axline((0, 0), (1, 1), **GUIDE)
    # A ROC curve rises from the origin to its first point.
    start = [0.0] if kind == "roc" else []
    points = (
        (label_text(name), (np.append(start, own.x), np.append(start, own.y)))
        for name, own in curves
    )
    place = {"roc": "lower right", "pr": "lower left", "calibration": "upper left"}[kind]
    if kind == "pr" and np.mean(curves[0][1].y) < 0.5:
        place = "upper right"
    for line, (_, own) in zip(draw_lines(ax, points, place), curves, strict=True):
        colour, opacity = line.get_color(), 0.22 / len(curves) ** 0.5
        ax.fill_between(own.x, own.low, own.high, color=colour, alpha=opacity, linewidth=0)
        if kind == "calibration":
            # Its points are few, and a single one would have no line and no band.
            ax.plot(own.x, own.y, "o", color=colour, markersize=3.5)
            ax.vlines(own.x, own.low, own.high, color=colour, alpha=2 * opacity, linewidth=0.8)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), aspect="equal")
    bands = {f"{100 * own.confidence_level:g}% {own.band}" for _, own in curves}
    if len(bands) == 1:
        ax.set_title(f"{bands.pop()} band", loc="right", fontsize=9, color="#555555")
    return with_names(ax, *NAMES[kind][1:])


def bootstrap_distribution(result: BootstrapResult | Difference, *, ax: Axes | None = None) -> Axes:
    """Draw a histogram of a result's resamples, with its estimate and interval.

    Parameters
    ----------
    result
        What `bootstrap` returns for a metric that is one number, or one difference of a
        comparison, such as `comparison["new", "old"]`.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> ax = pf.plot.bootstrap_distribution(pf.bootstrap("mean", [1, 2, 3, 5, 8], rng=0))
    """
    if not hasattr(result, "bootstrap_distribution"):
        raise InputTypeError(f"result is {show(result)}; pass what bootstrap returns.")
    name, value, level = _described(result)
    if np.ndim(value):
        raise InputError(f"{name} has a score per class; draw it with plot.forest.")
    values = result.bootstrap_distribution
    values = values[np.isfinite(values)]
    ax = axes_for(ax, 5, 3)
    distinct, counts = np.unique(values.round(12), return_counts=True)
    if len(distinct) <= 100:
        # Bins would hold uneven numbers of the few possible values, and draw a false comb.
        ax.vlines(distinct, 0, counts, color=COLOURS[5], linewidth=3)
        ax.set_ylim(bottom=0)
    else:
        ax.hist(values, bins=40, color=COLOURS[5])
    # A score that is 0 but for rounding would be printed with all its error's digits.
    noise = 1e-12 * np.abs(values).max(initial=0)
    estimate, *ends = (0.0 if abs(x) < noise else x for x in (value, *result.confidence_interval))
    ax.axvline(estimate, color="black")
    for end in ends:
        if np.isfinite(end):
            ax.axvline(end, color="black", linestyle="--", linewidth=0.9)
    interval = with_interval(estimate, ConfidenceInterval(*ends), result.standard_error)
    return with_names(ax, f"{name} = {interval}, {level}interval", "Resamples")


def _described(result: BootstrapResult | Difference) -> tuple[str, Any, str]:
    """Its name, its value and its level. A difference outside a comparison knows no level."""
    if not isinstance(result, Difference):
        level = f"{100 * result.confidence_level:g}% "
        return result._with_unit(result.metric), result.estimate, level
    pair, context = f"{result.first} − {result.second}", result._context
    if context is None:
        return pair, result.difference, ""
    return f"{context.metric}: {pair}", result.difference, f"{100 * context.confidence_level:g}% "


def qq(values: ColumnLike, *, ax: Axes | None = None) -> Axes:
    """Draw sorted values against normal quantiles. Normal data follows the dashed line.

    Parameters
    ----------
    values
        A column of three numbers or more.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> ax = pf.plot.qq([1, 2, 3, 5, 8, 13, 40])
    """
    from puma_fast._hypothesis.normality import normality

    numbers = as_numbers(values, "values")
    expected, observed = normality(numbers).qq
    ax = axes_for(ax, 4.2, 3.6)
    ax.scatter(expected, observed, s=12, color=COLOURS[0], rasterized=_many(observed))
    ax.axline((0, numbers.mean()), slope=numbers.std(ddof=1), **GUIDE)
    return with_names(ax, "Normal quantile", "Observed value")


def predicted_vs_actual(y_true: ColumnLike, y_pred: ColumnLike, *, ax: Axes | None = None) -> Axes:
    """Draw estimates against true values.

    Equal pairs share a dot, whose area grows with their count.

    Parameters
    ----------
    y_true, y_pred
        The true and the estimated number for each item. Missing estimates are counted in the label
        of the axis.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> ax = pf.plot.predicted_vs_actual([1, 2, 3, 5, 8], [1, 3, 3, 8, None])
    """
    check_indexes([("y_true", y_true), ("y_pred", y_pred)])
    truth, predicted = as_numbers(y_true, "y_true"), numbers_with_gaps(y_pred, "y_pred")[0]
    check_lengths({"y_true": truth, "y_pred": predicted})
    valid = ~np.isnan(predicted)
    pairs = Counter(zip(truth[valid].tolist(), predicted[valid].tolist(), strict=True))
    x, y = np.reshape(list(pairs), (-1, 2)).T
    counts = np.array(list(pairs.values()))
    areas = np.maximum(counts * min(16, 320 / counts.max(initial=1)), 5)
    ax = axes_for(ax, 4.2, 4)
    ax.scatter(x, y, s=areas, color=COLOURS[0], alpha=0.6, linewidths=0, rasterized=_many(x))
    ends = (min(truth.min(), y.min(initial=np.inf)), max(truth.max(), y.max(initial=-np.inf)))
    ax.plot(ends, ends, **GUIDE)
    ax.set_aspect("equal")
    missing = "" if valid.all() else f" ({(~valid).sum():,} missing)"
    return with_names(ax, "Actual", "Predicted" + missing)


def latency(
    values: ColumnLike | Mapping[Any, ColumnLike], *, unit: str = "ms", ax: Axes | None = None
) -> Axes:
    """Draw the share of the calls that were done within each time.

    Parameters
    ----------
    values
        The time of each call, or a dict from systems to their times.
    unit
        What the axis calls the times' unit. The default is "ms". Nothing is converted.
    ax
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on, whose `figure` can be saved.

    Examples
    --------
    >>> ax = pf.plot.latency({"small": [310, 280, 450], "large": [900, 870, 2400]})
    """
    # Finer steps would not show, and the tail gets its own so that the slowest calls do.
    shares = np.union1d(np.linspace(0, 1, 501), 1 - np.geomspace(1e-6, 0.01, 50))
    curves = {
        label_text(name): (
            np.quantile(as_numbers(times, "values"), shares, method="inverted_cdf"),
            100 * shares,
        )
        for name, times in _systems(values).items()
    }
    ax = axes_for(ax, 5.5, 3.4)
    for percent in (50, 95):
        ax.axhline(percent, **GUIDE)
    draw_lines(ax, curves.items())
    times = np.concatenate([curve[0] for curve in curves.values()])
    if times.max() > 30 * times.min() > 0:
        from matplotlib import ticker

        ax.set_xscale("log")
        steps = (1, 2, 5) if times.max() < 300 * times.min() else (1,)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    ax.set(ylim=(0, 102), yticks=[0, 25, 50, 75, 95])
    return with_names(ax, f"Latency ({unit})", "Calls finished (%)")


def _many(points: Any) -> bool:
    return len(points) > _MOST_VECTOR_POINTS


def _systems(data: Any) -> Mapping[Any, Any]:
    if isinstance(data, Mapping) and not data:
        raise InputError("The dict of systems is empty; pass at least one.")
    return data if isinstance(data, Mapping) else {"": data}
