"""Olympic judging: a committee's score where there is no gold data, and its agreement."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.cells import column
from puma_fast._engine.facts import Reading, range_of
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import as_array, is_absent, numbers_with_gaps
from puma_fast._inputs.options import flag, one_of, whole_number
from puma_fast._messages import (
    InputError,
    Note,
    UndefinedMetricWarning,
    argument,
    counted,
    keyword,
    row_at,
    vocabulary,
    warn_of,
)
from puma_fast._metrics.definition import (
    ANY,
    UNIT,
    Argument,
    Definition,
    Family,
    Inferred,
    Rows,
    if_any,
)
from puma_fast._metrics.statistic import Statistic, mean_of
from puma_fast._results.base import Result, number
from puma_fast._types import (
    ColumnLike,
    MeasurementLevel,
)

_VOTES = {"yes": True, "no": False, "": None}


def _vote(mark: Any) -> Any:
    return _VOTES.get(mark.strip().lower(), mark) if isinstance(mark, str) else mark


def _as_marks(marks: Any) -> tuple[Floats, bool | None]:
    """The table of marks, with NaN for none; and if there are any, whether they are yes and no."""
    # As objects, True beside NaN stays a vote and does not become the number 1.
    table: Array = np.array(marks, object) if isinstance(marks, list) else marks
    table = as_array(table, "marks")
    if table.ndim != 2:
        raise InputError(
            f"{argument('marks')} must be a table with a row per item and a column per judge; "
            f"give every row the same length, with {vocabulary().null()} where a judge gave "
            "no mark."
        )
    votes = table.dtype.kind == "b"
    if table.dtype.kind in "OU":
        table = np.frompyfunc(_vote, 1, 1)(table)
        votes = all(isinstance(mark, bool | np.bool_) or is_absent(mark) for mark in table.flat)
    values = numbers_with_gaps(table, "marks", table=True)[0]
    return values, None if np.isnan(values).all() else votes


def _are_votes(marks: Any) -> bool | None:
    return _as_marks(marks)[1]


def _all_votes(batches: list[bool | None]) -> bool | None:
    return False if False in batches else True if True in batches else None


def _majority(marks: Floats) -> Floats:
    if (odd := (marks != 0) & (marks != 1) & ~np.isnan(marks)).any():
        row, judge = np.argwhere(odd)[0]
        raise InputError(
            f"{argument('marks')} has {marks[row, judge]:g} at {row_at(row)}, but a majority vote "
            "takes only yes or no (1 or 0); first compare grades with a pass mark."
        )
    yes, no = (marks == 1).sum(axis=1), (marks == 0).sum(axis=1)
    return np.where(yes + no > 0, (np.sign(yes - no) + 1) / 2, np.nan)


def _trimmed(marks: Floats, trim: int) -> Floats:
    judges, given = marks.shape[1], (~np.isnan(marks)).sum(axis=1)
    if judges <= 2 * trim:
        raise InputError(
            f"{keyword('trim', trim)} drops {2 * trim} marks an item, but {argument('marks')} "
            f"has only {counted(judges, 'judge')} (columns); "
            f"pass {keyword('trim', (judges - 1) // 2)}."
        )
    cut = np.clip((given - 1) // 2, 0, trim)[:, None]
    kept = (np.arange(judges) >= cut) & (np.arange(judges) < given[:, None] - cut)
    scores: Floats = np.where(kept, np.sort(marks, axis=1), 0).sum(axis=1) / kept.sum(axis=1)
    return scores


def _verdicts(table: Floats, votes: bool | None, trim: Any, majority: Any) -> Rows:
    """Each item's score, which is NaN if it has no mark."""
    trim = whole_number(trim, "trim", 0, 10**6)
    majority = votes is not False if majority is None else flag(majority, "majority")
    with np.errstate(invalid="ignore"):
        scores = _majority(table) if majority else _trimmed(table, trim)
    gaps = np.isnan(table).sum(axis=1)
    given = table.shape[1] - gaps
    counts = {"marks": given, "gaps": gaps}
    if majority:
        counts["tied_votes"] = scores == 0.5
    else:
        counts["few_marks"] = (given > 0) & (given <= 2 * trim)
    settings = {"majority": majority, "trim": None if majority else trim}
    return Rows((scores,), if_any(given == 0), counts=counts, settings=settings)


def _describe(reading: Reading) -> list[Note]:
    notes, marks = [], reading.counts["marks"]
    if not marks:
        raise InputError(
            f"{argument('marks')} holds no mark at all; every entry is "
            f"{vocabulary().null()} or NaN."
        )
    if gaps := reading.counts["gaps"]:
        text = f"Marks not given: {gaps:,} of {marks + gaps:,}."
        notes.append(Note("marks_not_given", text, marks=gaps))
    if rows := reading.counts["tied_votes"]:
        text = f"{counted(rows, 'tied vote')} counted as half."
        notes.append(Note("tied_votes", text, rows=rows))
    if rows := reading.counts["few_marks"]:
        text = f"{counted(rows, 'item')} with too few marks to trim got the median mark."
        notes.append(Note("few_marks", text, rows=rows))
    return notes


def _squared_spread(values: Floats) -> Floats:
    """For each row, the sum of squared differences over ordered pairs of its marks."""
    deviations = values - np.nanmean(values, axis=1, keepdims=True)
    spread: Floats = 2 * (~np.isnan(values)).sum(axis=1) * np.nansum(deviations**2, axis=1)
    return spread


def krippendorff_alpha(marks: Floats, level: str) -> float:
    """1 - the disagreement within items / that between any two marks, without forming pairs."""
    marks = marks[(~np.isnan(marks)).sum(axis=1) > 1]
    given = ~np.isnan(marks)
    sizes = given.sum(axis=1)
    distinct, codes, counts = np.unique(marks[given], return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return math.nan
    if level == "nominal":
        rows = np.nonzero(given)[0]
        cells, alike = np.unique(rows * len(distinct) + codes, return_counts=True)
        within = sizes**2 - np.bincount(cells // len(distinct), alike**2)
        overall = float(len(codes)) ** 2 - np.square(counts, dtype=np.float64).sum()
    else:
        # The ordinal distance is the interval distance of mid-ranks.
        places = counts.cumsum() - counts / 2 if level == "ordinal" else distinct - distinct[0]
        marks[given] = (places / places[-1])[codes]
        within, overall = _squared_spread(marks), _squared_spread(marks[given][None])[0]
    return float(1 - (len(codes) - 1) * (within / (sizes - 1)).sum() / overall)


@dataclass(frozen=True, eq=False)
class Judgement(Result):
    """A committee's scores and its agreement, as `judge` returns them.

    Attributes
    ----------
    score
        The mean of `scores`.
    scores
        Each item's score, or NaN for an item with no mark.
    alpha
        Krippendorff's alpha, for which 1 is full agreement and 0 is chance.
    level
        The level of measurement that alpha assumed: "interval", "ordinal" or "nominal".
    majority
        Whether the items were decided by a majority vote.
    trim
        How many marks were dropped at each end, or None for a vote.
    n
        The number of items with at least one mark.
    notes
        Sentences on anything unusual, such as tied votes.
    """

    score: float
    scores: Floats
    alpha: float
    level: str
    majority: bool
    trim: int | None
    n: int
    notes: list[str]

    def __str__(self) -> str:
        rule = "majority vote" if self.majority else f"trim = {self.trim}"
        head = (
            f"olympic = {number(self.score)} ({rule}, n = {self.n:,}), "
            f"Krippendorff's alpha = {number(self.alpha)} ({self.level})"
        )
        return "\n".join([head, *(f"  Note: {note}" for note in self.notes)])

    __repr__ = __str__


def judge(
    marks: ColumnLike,
    *,
    trim: int = 1,
    majority: bool | None = None,
    level: MeasurementLevel | None = None,
) -> Judgement:
    """Combine several judges' marks into a score for each item, and measure their agreement.

    Parameters
    ----------
    marks
        A table with a row for each item and a column for each judge, with None where a judge gave
        no mark.
    trim
        How many of an item's highest marks to drop before taking their mean, and as many of its
        lowest. The default is 1.
    majority
        Whether to take a majority vote instead. By default that is done if the marks are True and
        False, or "yes" and "no".
    level
        How Krippendorff's alpha measures a disagreement: by its size ("interval"), by rank
        ("ordinal"), or all alike ("nominal"). The default is "nominal" for a vote, and otherwise
        "interval".

    Returns
    -------
    Judgement
        The items' `scores`, their mean `score`, and the agreement `alpha`.

    Examples
    --------
    >>> pf.judge([[9, 8, 7, 1], [4, 5, 6, None]]).scores.tolist()
    [7.5, 5.0]
    """
    table, votes = _as_marks(marks)
    rows = _verdicts(table, votes, trim, majority)
    notes, scores = _describe(rows.reading()), np.asarray(rows.columns[0])
    voted = bool(rows.settings["majority"])
    level = ("nominal" if voted else "interval") if level is None else level
    level = one_of(level, "level", get_args(MeasurementLevel))
    marked = scores[~np.isnan(scores)]
    if unmarked := len(scores) - len(marked):
        text = f"{counted(unmarked, 'item')} with no mark left out."
        notes.append(Note("unmarked", text, rows=unmarked))
    if math.isnan(alpha := krippendorff_alpha(table, level)):
        text = "alpha is undefined: the items with several marks hold no two that differ."
        notes.append(Note("undefined", text, UndefinedMetricWarning))
    warn_of(notes)
    trimmed = None if voted else int(trim)
    return Judgement(
        float(marked.mean()), scores, alpha, level, voted, trimmed, len(marked), [*notes]
    )


def _read(metrics: list[str], marks: Any, *, trim: Any = 1, majority: Any = None) -> Rows:
    return _verdicts(*_as_marks(marks), trim, majority)


def _olympic(facts: Facts) -> Statistic:
    least, greatest = facts.overall.find_jointly(range_of(column))
    return mean_of(column, proportion=True, bounds=UNIT if least >= 0 and greatest <= 1 else None)


_MARKS = Family(
    (Argument("marks", "any", table=True),),
    _read,
    truth=0,
    describe=_describe,
    inferred=Inferred("majority", _are_votes, _all_votes),
)
DEFINITIONS = [
    Definition(
        "olympic",
        _MARKS,
        _olympic,
        bounds=ANY,
        counts_missing=False,
        title="Olympic score",
        help="The mean of the items' trimmed mean marks, or of their majority votes.",
        formula="mean over items of mean(marks without the trim highest and the trim lowest)",
    )
]
