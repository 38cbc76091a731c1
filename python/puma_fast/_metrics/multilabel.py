"""Metrics that need only each row's hits, misses and false alarms, and no label's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, added
from puma_fast._engine.sample import Facts
from puma_fast._messages import Note, UndefinedMetricWarning, counted, keyword
from puma_fast._metrics.confusion import Confusion, confusion_of
from puma_fast._metrics.f_scores import (
    checked_zero_division,
    f_denominator,
    f_score,
    lacking,
)
from puma_fast._metrics.set_confusion import SetConfusion
from puma_fast._metrics.set_counts import FALSE_ALARM, HIT, MISS, by_row, counts_of
from puma_fast._metrics.statistic import Statistic, mean_of, of_means, sums_of
from puma_fast._metrics.unseen import Unseen, unseen_among

ByRow = Callable[[Cells], Floats]


def micro_average(confusion: SetConfusion, beta: float, zero_division: Any) -> Statistic:
    chosen = checked_zero_division(zero_division)

    def formula(totals: Floats) -> Floats:
        return f_score(counts_of(totals.T), beta, np.nan if chosen is None else chosen)

    def unseen(facts: Facts, totals: Floats) -> Unseen:
        # A row with labels is all wrong or all right. One without gets false alarms, or none.
        rows = np.zeros((2, 2, 4))
        rows[0, 0, [MISS, FALSE_ALARM]] = rows[0, 1, HIT] = rows[1, 0, FALSE_ALARM] = 1
        size = confusion.labels_per_row * confusion.unit_weight(facts)
        return unseen_among(size * rows, formula, totals)

    empty = (
        f"no row has a {lacking(beta)} label; pass {keyword('zero_division')} to give it a value"
    )
    return Statistic(
        sums_of(confusion.by_row),
        formula,
        confusion.classes,
        confusion.notes,
        undefined=empty if chosen is None else None,
        unseen=unseen,
        items=confusion.hits,
    )


def row_scores(cells: Cells, outcomes: ByRow, beta: float, fill: float | None) -> Floats:
    """`fill` is the score of a row with no denominator.

    None stands for NaN, which is unequal to itself and so cannot be an argument of `bind`.
    """
    scores = f_score(counts_of(cells.derive(outcomes)), beta, np.nan if fill is None else fill)
    if (absent := cells.columns[1].gaps()) is not None:
        scores[absent] = 0
    return scores


def _defined_scores(cells: Cells, outcomes: ByRow, beta: float) -> list[Floats]:
    scores = row_scores(cells, outcomes, beta, None)
    return [np.nan_to_num(scores), 1.0 - np.isnan(scores)]


def _undefined_rows(cells: Cells, outcomes: ByRow, beta: float) -> int:
    undefined = f_denominator(counts_of(cells.derive(outcomes)), beta) == 0
    if (absent := cells.columns[1].gaps()) is not None:
        undefined &= ~absent
    return int(cells.design.row_counts()[undefined].sum())


def samples_average(
    facts: Facts, beta: float, *, labels: Any = None, zero_division: Any = None
) -> Statistic:
    confusion, chosen = confusion_of(facts, labels), checked_zero_division(zero_division)
    classes, notes = confusion.classes[: confusion.declared], list(confusion.notes)
    if isinstance(confusion, SetConfusion):
        outcomes = confusion.by_row
    else:
        outcomes = bind(by_row, None if classes == confusion.classes else tuple(classes))
    if chosen is not None and np.isnan(chosen):
        return of_means(
            bind(_defined_scores, outcomes, beta),
            lambda means: means[..., 0] / means[..., 1],
            labels=classes,
            notes=notes,
            undefined=None,
        )
    if chosen is None and (rows := facts.find(Fact(bind(_undefined_rows, outcomes, beta), added))):
        text = (
            f"{counted(rows, 'row')} with no {lacking(beta)} label counted as 0. "
            f"Pass {keyword('zero_division')} to choose."
        )
        notes.append(Note("undefined_rows", text, UndefinedMetricWarning, rows=rows))
    items = bind(row_scores, outcomes, beta, chosen or 0.0)
    return mean_of(items, proportion=True, labels=classes, notes=notes)


def _misses(cells: Cells, hits: ByRow) -> Floats:
    return 1 - cells.derive(hits)


def wrong_share(cells: Cells, outcomes: ByRow, labels: int) -> Floats:
    """No answer is wrong about every label, and no number of stray labels is worse than that."""
    misses, false_alarms, _ = cells.derive(outcomes)
    shares: Floats = np.minimum((misses + false_alarms) / labels, 1)
    if (absent := cells.columns[1].gaps()) is not None:
        shares[absent] = 1
    return shares


def hamming_loss(facts: Facts, *, labels: Any = None) -> Statistic:
    confusion = confusion_of(facts, labels)
    details: dict[str, Any] = {"labels": confusion.classes, "notes": confusion.notes}
    if isinstance(confusion, Confusion):
        return mean_of(bind(_misses, confusion.hits), proportion=True, **details)
    return mean_of(bind(wrong_share, confusion.by_row, confusion.declared), **details)
