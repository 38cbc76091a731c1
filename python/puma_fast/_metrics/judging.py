"""Olympic judging: a committee's score where there is no gold data, and its agreement."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Array, Floats
from puma_fast._engine.cells import Cells
from puma_fast._inputs.arrays import as_array, is_absent, numbers_with_gaps
from puma_fast._inputs.options import flag, one_of, whole_number
from puma_fast._messages import InputError, UndefinedMetricWarning, counted, warn
from puma_fast._metrics.definition import ANY, Definition, Family, Rows, Statistic, mean_of
from puma_fast._results.base import Result, number

_VOTES = {"yes": True, "no": False, "": None}


class _Verdicts(NamedTuple):
    marks: Floats
    """Items by judges, with NaN where a judge gave no mark."""
    scores: Floats
    """NaN for an item with no mark."""
    majority: bool
    trim: int | None
    notes: list[str]


def _vote(mark: Any) -> Any:
    return _VOTES.get(mark.strip().lower(), mark) if isinstance(mark, str) else mark


def _as_marks(marks: Any) -> tuple[Floats, bool]:
    """The table of marks, and whether they came as yes and no."""
    # As objects, True beside NaN stays a vote and does not become the number 1.
    table: Array = np.array(marks, object) if isinstance(marks, list) else marks
    table = as_array(table, "marks")
    if table.ndim != 2:
        raise InputError(
            "marks must be a table with a row per item and a column per judge; "
            "give every row the same length, with None where a judge gave no mark."
        )
    votes = table.dtype.kind == "b"
    if table.dtype.kind in "OU":
        table = np.frompyfunc(_vote, 1, 1)(table)
        votes = all(isinstance(mark, bool | np.bool_) or is_absent(mark) for mark in table.flat)
    values = numbers_with_gaps(table, "marks", table=True)[0]
    if np.isnan(values).all():
        raise InputError("marks holds no mark at all; every entry is None or NaN.")
    return values, votes


def _majority(marks: Floats) -> tuple[Floats, list[str]]:
    if (odd := (marks != 0) & (marks != 1) & ~np.isnan(marks)).any():
        row, column = np.argwhere(odd)[0]
        raise InputError(
            f"marks has {marks[row, column]:g} at row {row}, but a majority vote takes only "
            "yes or no (1 or 0); for grades pass a comparison such as marks >= 3."
        )
    yes, no = (marks == 1).sum(axis=1), (marks == 0).sum(axis=1)
    scores = np.where(yes + no > 0, (np.sign(yes - no) + 1) / 2, np.nan)
    ties = int((scores == 0.5).sum())
    return scores, [f"{counted(ties, 'tied vote')} counted as half."] if ties else []


def _trimmed(marks: Floats, trim: int) -> tuple[Floats, list[str]]:
    judges, given = marks.shape[1], (~np.isnan(marks)).sum(axis=1)
    if judges <= 2 * trim:
        raise InputError(
            f"trim={trim} drops {2 * trim} marks an item, but marks has only "
            f"{counted(judges, 'judge')} (columns); pass trim={(judges - 1) // 2}."
        )
    cut = np.clip((given - 1) // 2, 0, trim)[:, None]
    kept = (np.arange(judges) >= cut) & (np.arange(judges) < given[:, None] - cut)
    scores = np.where(kept, np.sort(marks, axis=1), 0).sum(axis=1) / kept.sum(axis=1)
    few = int(((given > 0) & (given <= 2 * trim)).sum())
    note = f"{counted(few, 'item')} with too few marks to trim got the median mark."
    return scores, [note] if few else []


def _verdicts(marks: Any, trim: Any, majority: Any) -> _Verdicts:
    table, votes = _as_marks(marks)
    trim = whole_number(trim, "trim", 0, 10**6)
    majority = votes if majority is None else flag(majority, "majority")
    with np.errstate(invalid="ignore"):
        scores, notes = _majority(table) if majority else _trimmed(table, trim)
    if gaps := int(np.isnan(table).sum()):
        notes.insert(0, f"Marks not given: {gaps:,} of {table.size:,}.")
    return _Verdicts(table, scores, majority, None if majority else trim, notes)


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
    """What `judge` returns."""

    score: float
    """The mean of `scores`."""
    scores: Floats
    """Each item's score; NaN for an item with no mark."""
    alpha: float
    """Krippendorff's alpha: 1 is full agreement, 0 is chance."""
    level: str
    majority: bool
    trim: int | None
    n: int
    """The items with at least one mark."""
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
    marks: Any, *, trim: int = 1, majority: bool | None = None, level: str | None = None
) -> Judgement:
    """A committee's score for each item and overall, with the judges' agreement.

    Args:
        marks: A row per item and a column per judge, with None where a judge gave no mark.
        trim: How many of an item's highest marks to drop, and as many of its lowest.
        majority: Whether to take a majority vote instead; by default if the marks are
            True and False, or "yes" and "no".
        level: For alpha, "interval", "ordinal" or "nominal"; by default nominal for a vote
            and otherwise interval.

    >>> judge([[9, 8, 7, 1], [4, 5, 6, None]]).scores.tolist()
    [7.5, 5.0]
    """
    table, scores, voted, trimmed, notes = _verdicts(marks, trim, majority)
    level = ("nominal" if voted else "interval") if level is None else level
    level = one_of(level, "level", ("interval", "ordinal", "nominal"))
    marked = scores[~np.isnan(scores)]
    if unmarked := len(scores) - len(marked):
        notes.append(f"{counted(unmarked, 'item')} with no mark left out.")
    if math.isnan(alpha := krippendorff_alpha(table, level)):
        notes.append("alpha is undefined: the items with several marks hold no two that differ.")
        warn(notes[-1], UndefinedMetricWarning)
    return Judgement(float(marked.mean()), scores, alpha, level, voted, trimmed, len(marked), notes)


def _read(metrics: list[str], marks: Any, *, trim: Any = 1, majority: Any = None) -> Rows:
    verdicts = _verdicts(marks, trim, majority)
    unmarked = np.isnan(verdicts.scores)
    return Rows(
        (verdicts.scores,),
        unmarked if unmarked.any() else None,
        notes=verdicts.notes,
        settings={"majority": verdicts.majority, "trim": verdicts.trim},
    )


def _olympic(cells: Cells) -> Statistic:
    return mean_of(cells.columns[0], proportion=True)


DEFINITIONS = [
    Definition(
        "olympic", Family(("marks",), _read, truth=0), _olympic, bounds=ANY, counts_missing=False
    )
]
