"""What a report of many systems leads with: their ranks, in a table and in words."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from puma_fast._app.report.analysis import Analysis
from puma_fast._app.report.numbers import pvalue, tabulated
from puma_fast._app.report.prose import level, some, uneven_metrics, which_way
from puma_fast._app.report.render import Captioned
from puma_fast._app.study.loaded import Loaded
from puma_fast._messages import counted
from puma_fast._results.comparison import Comparison
from puma_fast._results.leaderboard import RANKS_HOLD, gaps_from_leader


def caption(analysis: Analysis, loaded: Loaded) -> str:
    text = f"The systems by {analysis.title()}, with {level(loaded)} intervals."
    text += f"{which_way(analysis)} {RANKS_HOLD}"
    if analysis.ranked_on_fewer:
        return f"{text} All are scored here on the items that every system answered."
    return f"{text} {uneven_metrics(analysis, analysis.metrics[:1], loaded)}".rstrip()


def table(analysis: Analysis, loaded: Loaded, board: Comparison) -> Captioned:
    leader, gaps = gaps_from_leader(board)
    rows = [
        [
            str(rank),
            system,
            board.scores[system],
            gaps.get(system),
            pvalue(gaps[system].adjusted_pvalue) if system in gaps else "-",
        ]
        for system, rank in board.ranks.items()
    ]
    header = ["Rank", "System", analysis.title(), "Difference", "p (Holm)"]
    text = (
        f"{caption(analysis, loaded)} Each difference is from {leader}; its p-value is "
        f"adjusted over {counted(len(board.differences), 'pair')}, and its interval is not."
    )
    return Captioned(text, tabulated(header, rows, 2), "leaderboard", analysis.metrics[:1])


def summary(loaded: Loaded, board: Comparison) -> str:
    return " ".join(_sentences(loaded, board))


def _sentences(loaded: Loaded, board: Comparison) -> Iterator[str]:
    ranks = {system: rank for system, rank in board.ranks.items() if rank.rank is not None}
    first = [system for system, rank in ranks.items() if rank.low == 1]
    last = [system for system, rank in ranks.items() if rank.high == len(board.ranks)]
    if len(first) == len(last) == len(ranks):
        yield "The data rules out neither first nor last place for any system."
    else:
        yield from (_place(*one, len(ranks)) for one in (("first", first), ("last", last)))
    alpha = 1 - loaded.request.confidence
    clear = {frozenset((d.first, d.second)) for d in board if d.adjusted_pvalue < alpha}
    pairs, against = len(board.differences), loaded.request.against
    which = "pairs" if against is None else f"pairs with {against}"
    verb = "differs" if len(clear) == 1 else "differ"
    sentence = f"Of the {pairs:,} {which}, {f'{len(clear):,}' if clear else 'none'} {verb} clearly"
    if against is not None or not clear:
        yield f"{sentence}."
        return
    order = list(ranks)
    steps = [pair for pair in pairwise(order) if frozenset(pair) in clear]
    if not steps:
        yield f"{sentence}, but no system differs clearly from the next one in the table."
    elif len(steps) == len(order) - 1:
        yield f"{sentence}, and each system differs clearly from the next one in the table."
    else:
        yield (
            f"{sentence}. Between neighbours in the table, the data can tell a gap only below "
            f"{some([upper for upper, _ in steps])}."
        )


def _place(place: str, systems: list[str], among: int) -> str:
    if len(systems) == 1:
        return f"Only {systems[0]} could be {place}."
    if len(systems) in (0, among):
        return f"{'Any' if systems else 'No'} system with a score could be {place}."
    if len(systems) == 2:
        return f"Either {' or '.join(systems)} could be {place}."
    if len(systems) > 4:
        return f"Any of {len(systems):,} systems could be {place}."
    return f"Any of {some(systems)} could be {place}."
