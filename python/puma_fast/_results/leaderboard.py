"""A comparison of many systems as one table, with a line for each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from puma_fast._messages import counted
from puma_fast._results.markup import Table
from puma_fast._results.rows import with_notes_on_the_whole
from puma_fast._results.tables import ADJUSTED, Page, p_text, remarks_on, value_text

if TYPE_CHECKING:
    from puma_fast._results.bootstrap import BootstrapResult
    from puma_fast._results.comparison import Comparison
    from puma_fast._results.difference import Difference

RANKS_HOLD = "The intervals of the ranks hold for all systems at once."


def in_order(comparison: Comparison) -> list[str]:
    """The systems, the best first, or the greatest if the metric has no direction."""
    sign = 1 if comparison.higher_is_better is False else -1

    def place(name: str) -> tuple[bool, float]:
        estimate = comparison.scores[name].estimate
        return (True, 0) if math.isnan(estimate) else (False, sign * estimate)

    return sorted(comparison.scores, key=place)


def gaps_from_leader(comparison: Comparison) -> tuple[str, dict[str, Difference]]:
    """The baseline if there is one, or else the leader; and each other system less that one."""
    leader = in_order(comparison)[0] if comparison._against is None else comparison._against
    gaps = {d.first: d for d in comparison if d.second == leader}
    return leader, gaps | {d.second: d._reversed() for d in comparison if d.first == leader}


def leaderboard(comparison: Comparison) -> Page:
    """For a metric that is one number."""
    (leader, gaps), ranks = gaps_from_leader(comparison), comparison._ranks
    level = f"[{100 * comparison.confidence_level:g}% CI]"
    names, tested = in_order(comparison), ADJUSTED.get(comparison.correction, "p")
    metric = comparison.scores[leader]._with_unit(comparison.metric)
    columns = {
        "Rank": [str(ranks[name]) if ranks else "" for name in names],
        "System": names,
        f"{metric} {level}": _aligned([comparison.scores[name] for name in names]),
        "n": [f"{comparison.scores[name].n:,}" for name in names],
        f"Difference {level}": _aligned([gaps.get(name) for name in names]),
        tested: [p_text(gaps[name].adjusted_pvalue) if name in gaps else "" for name in names],
    }
    if not ranks:
        del columns["Rank"]
    table = Table(list(columns), list(zip(*columns.values(), strict=True)), 2 if ranks else 1)
    rows = [row for name in names if name in gaps for row in comparison._rows_of(gaps[name])]
    # Notes on pairs that are not shown are left to the frames.
    on_pairs = {note.code for difference in comparison for note in difference.notes}
    rows = with_notes_on_the_whole(rows, [n for n in comparison.notes if n.code not in on_pairs])
    remarks = [_on_the_pairs(comparison, leader), *([RANKS_HOLD] if ranks else [])]
    return Page([table], [" ".join(remarks), *remarks_on(rows)])


def _aligned(results: Sequence[BootstrapResult | Difference | None]) -> list[str]:
    """With as many decimals in each as give the usual standard error two digits."""
    errors = sorted(r.standard_error for r in results if r and 0 < r.standard_error < math.inf)
    decimals = 1 - math.floor(math.log10(errors[len(errors) // 2])) if errors else 4

    def text(result: BootstrapResult | Difference) -> str:
        if not (abs(float(result)) < 1e12 and decimals <= 9):
            return value_text(result._rows()[0])
        value, low, high = (f"{x:,.{max(decimals, 0)}f}" for x in (result, result.low, result.high))
        return f"{value} [{low}, {high}]"

    return [text(result) if result else "" for result in results]


def _on_the_pairs(comparison: Comparison, leader: str) -> str:
    level = 1 - comparison.confidence_level
    significant = sum(difference.adjusted_pvalue <= level for difference in comparison)
    return (
        f"Each difference is from {leader}. Of {counted(len(comparison.differences), 'pair')}, "
        f"{significant:,} {'differs' if significant == 1 else 'differ'} significantly."
    )
