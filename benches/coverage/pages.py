"""Writes every cell to benches/coverage.md, and a summary with a plot to docs/coverage.md."""

import re
from pathlib import Path

import numpy as np

from benches.coverage import figures, targets
from benches.coverage.outcome import HEADER, judged, row
from benches.coverage.trials import RESAMPLES

ROOT = Path(__file__).parents[2]
WORST = ["Case", "Figure", "Target", "Worst", "Worst cell", "Cells that miss"]
SIZES = {"under 50": (0, 50), "50 to 199": (50, 200), "200 or more": (200, np.inf)}
CLAIMS = {"score": "A score's interval holds", "difference": "A difference's interval holds"}


def _table(header, rows):
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *rows])


def _worst(target, results):
    found = [
        (value, miss, cell, own)
        for cell, outcome in results
        for own, value, miss in judged(cell, outcome)
        if own.about == target.about and value == value
    ]
    if not found:
        return [target.about, target.label, str(target), "unavailable", "", ""]
    value, _, cell, own = min(found, key=lambda one: target.sign * one[0])
    where = f"{cell.title} {cell.kind}: {cell.scenario}, n = {cell.n:,}"
    if own.limit != target.limit:
        where += f"; its own target is {own}"
    missed = "" if target.limit is None else f"{sum(one[1] for one in found)} of {len(found)}"
    return [target.about, target.label, str(target), target.form.format(value), where, missed]


def _values(results, figure):
    """Each cell that has this figure, with its value and whether that misses its target."""
    return [
        (cell, value, miss)
        for cell, outcome in results
        for target, value, miss in judged(cell, outcome)
        if target.figure is figure and (figure is not figures.rejects or target.sign < 0)
    ]


def _summary(results):
    def line(claim, size, values, worst):
        shares = (f"{value:.1f}%" for value in (np.median(values), worst(values)))
        return [claim, size, str(len(values)), *shares]

    covered, lines = _values(results, figures.coverage), []
    for kind, claim in CLAIMS.items():
        for size, (least, past) in SIZES.items():
            own = [v for cell, v, _ in covered if cell.kind == kind and least <= cell.n < past]
            lines.append(line(claim, size, own, min))
    ranks = [value for cell, value, _ in covered if "ranks" in cell.kind]
    lines.append(line("All ranks hold at once", "any", ranks, min))
    alarms = [value for _, value, _ in _values(results, figures.rejects)]
    lines.append(line("Equal systems are called different", "any", alarms, max))
    return _table(["How often", "Rows", "Cases", "Median case", "Worst case"], lines)


def _listed(found, heading, form):
    lines = [
        [f"`{cell.title}` {cell.kind}", cell.scenario, f"{cell.n:,}", form.format(value)]
        for cell, value, _ in found
    ]
    return _table(["Case", "Population", "Rows", heading], lines)


def _plot(results, path):
    import matplotlib as mpl
    from matplotlib.figure import Figure

    covered, rng = _values(results, figures.coverage), np.random.default_rng(0)
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for real, label, colour in ((True, "real data", "#0072B2"), (False, "synthetic", "#E69F00")):
        rows, values = np.array([(c.n, v) for c, v, _ in covered if c.population.real == real]).T
        # Many cells have one size, so they are spread a little sideways.
        rows = rows * rng.uniform(0.92, 1.08, len(rows))
        axes.plot(rows, values, ".", color=colour, label=label, alpha=0.6, markersize=5)
    axes.axhline(95, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Rows, items or clusters", ylabel="Held the truth (%)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    with mpl.rc_context({"svg.hashsalt": "coverage", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _fill(path, **blocks):
    """Each block replaces what stands between the two comments of its name."""
    text = path.read_text(encoding="utf-8")
    for name, block in blocks.items():
        before, after = re.split(f"(?s)<!-- {name} -->.*<!-- /{name} -->", text)
        text = f"{before}<!-- {name} -->\n\n{block}\n<!-- /{name} -->{after}"
    path.write_text(text, encoding="utf-8")


def write(parts, sets):
    """`parts` has a list of cells and their outcomes under each heading."""
    results = [result for part in parts.values() for result in part]
    sections = [
        f"Most cells have {sets:,} data sets, and each data set gets {RESAMPLES} resamples.\n",
        "## The worst cell for each target\n",
        _table(WORST, [_worst(target, results) for target in targets.ALL]),
    ]
    for heading, own in parts.items():
        sections += [f"## {heading}\n", _table(HEADER, [row(*result) for result in own])]
    _fill(ROOT / "benches/coverage.md", cells="\n".join(sections))

    low = [one for one in _values(results, figures.coverage) if one[1] < 90]
    wide = [one for one in _values(results, figures.width_ratio) if one[2]]
    _fill(
        ROOT / "docs/coverage.md",
        summary=_summary(results),
        losses=_listed(sorted(low, key=lambda one: one[1]), "Covers", "{:.1f}%"),
        widths=_listed(sorted(wide, key=lambda one: -one[1]), "Width over BCa's", "{:.2f}x"),
    )
    _plot(results, ROOT / "docs/coverage.svg")
