"""Top-k accuracy: whether the true class is among those with the highest scores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from puma_fast._base import Array, Bools, Floats
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Fact, added, range_of
from puma_fast._engine.sample import Facts
from puma_fast._inputs.options import whole_number
from puma_fast._messages import InputError, Note, UndefinedMetricWarning, argument, counted, keyword
from puma_fast._metrics.definition import Definition
from puma_fast._metrics.label_counts import TRUE_LABELS, is_class, true_places
from puma_fast._metrics.probabilities import of_true_class, rows_where
from puma_fast._metrics.scores import SCORED_LABELS, column_classes, every_class, score_columns
from puma_fast._metrics.statistic import Statistic, mean_of

_Judge = Callable[[Cells], tuple[Bools, Bools]]
"""The cells that are hits, and those where the order of equal scores decided."""


def _by_rank(cells: Cells, classes: tuple[Any, ...], k: int) -> tuple[Bools, Bools]:
    own, columns = of_true_class(cells, classes), cells.columns[1:]
    higher, lower = np.zeros((2, len(cells)), np.min_scalar_type(len(classes)))
    failed = np.zeros(len(cells), bool)
    for scores in columns:
        higher += scores > own
        lower += scores < own
        failed |= np.isnan(scores)
    hits: Bools = (higher < k) & ~failed
    tied: Bools = hits & (lower < len(classes) - k)
    # Among equal scores the later column ranks first, as in scikit-learn.
    rows = np.flatnonzero(tied)
    places, level = cells.derive(bind(true_places, classes))[rows], own[rows]
    ahead: Array = higher[rows]
    for place, scores in enumerate(columns):
        ahead += (scores[rows] == level) & (place > places)
    hits[rows] = ahead < k
    return hits, tied


def _by_threshold(cells: Cells, second: Any, k: int, threshold: float) -> tuple[Bools, Bools]:
    scores = cells.columns[1]
    hits = ((scores > threshold) == is_class(cells, second)) | (k > 1)
    return hits & ~np.isnan(scores), (scores == threshold) & (k == 1)


def _hits(cells: Cells, judge: _Judge) -> Floats:
    return cells.derive(judge)[0].astype(np.float64)


def _tied_rows(cells: Cells, judge: _Judge) -> int:
    return rows_where(cells, cells.derive(judge)[1])


def _known_scores(cells: Cells) -> Floats:
    scores: Floats = np.nan_to_num(cells.columns[1])
    return scores


def top_k_accuracy(facts: Facts, *, k: Any = 2, labels: Any = None) -> Statistic:
    """One column is the score of the second of two classes, as in scikit-learn."""
    k, known = whole_number(k, "k", 1, 10**9), facts.overall.find(TRUE_LABELS).true_labels
    settings: dict[str, object] = {"k": k}
    if len(score_columns(facts)) == 1:
        if (count := len(known) if labels is None else np.size(labels)) != 2:
            raise InputError(
                f"{argument('y_score')} has one column, which suits two classes, not {count}. "
                f"Pass a column per class, and {keyword('labels')} if a class has no rows."
            )
        classes = column_classes(known, (None, None), labels)
        least, greatest = facts.overall.find(range_of(_known_scores))
        settings["threshold"] = threshold = 0.5 if least >= 0 and greatest <= 1 else 0.0
        judge, rule = bind(_by_threshold, classes[1], k, threshold), "first class wins"
    else:
        classes = every_class(facts, labels)
        judge, rule = bind(_by_rank, tuple(classes), k), "later column ranks first"
    notes = []
    if k >= len(classes):
        text = (
            f"{argument('k')} is {k} and there are only {len(classes)} classes, so every answer "
            f"is a hit; pass {keyword('k', len(classes) - 1)} or less."
        )
        notes.append(Note("all_in_top_k", text, UndefinedMetricWarning))
    elif rows := facts.find(Fact(bind(_tied_rows, judge), added)):
        text = f"A tie decides {counted(rows, 'row')}; the {rule}."
        notes.append(Note("tied_at_k", text, rows=rows))
    hits = bind(_hits, judge)
    return mean_of(hits, proportion=True, labels=classes, notes=notes, settings=settings)


DEFINITIONS = [
    Definition(
        "top_k_accuracy",
        SCORED_LABELS,
        top_k_accuracy,
        title="top-k accuracy",
        help="The share of rows whose true class is among the k with the highest scores.",
        formula="mean(rank of the true class in its row of y_score <= k)",
    )
]
