"""Writes every cell to benches/coverage.md, and each target's worst to docs/coverage.md."""

from pathlib import Path

from benches.coverage import targets
from benches.coverage.outcome import HEADER, judged, row
from benches.coverage.trials import RESAMPLES

ROOT = Path(__file__).parents[2]
MARK = "<!-- The rest is generated. -->"
SUMMARY = ["Case", "Figure", "Target", "Worst", "Worst cell", "Cells that miss"]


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


def write(parts, sets):
    """`parts` has a list of cells and their outcomes under each heading."""
    method = f"Most cells have {sets:,} data sets, and each data set gets {RESAMPLES} resamples."
    sections = [
        f"## {heading}\n\n{_table(HEADER, [row(*result) for result in results])}"
        for heading, results in parts.items()
    ]
    opening = (
        "# Every cell of the coverage study\n\n`python -m benches.coverage --docs` generates this "
        f"page, and [Coverage](../docs/coverage.md) explains it and credits the data.\n{method}\n"
    )
    (ROOT / "benches/coverage.md").write_text("\n".join([opening, *sections]), encoding="utf-8")

    results = [result for part in parts.values() for result in part]
    summary = _table(SUMMARY, [_worst(target, results) for target in targets.ALL])
    page = ROOT / "docs/coverage.md"
    introduction = page.read_text(encoding="utf-8").partition(MARK)[0]
    page.write_text(f"{introduction}{MARK}\n\n{method}\n\n{summary}", encoding="utf-8")
