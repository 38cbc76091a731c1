"""Bradley-Terry ratings of systems, from battles between two of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Reading, Reduction
from puma_fast._engine.sample import Facts
from puma_fast._engine.strengths import Meetings
from puma_fast._engine.sums import Bins
from puma_fast._inputs.battles import TIED, as_battles
from puma_fast._inputs.labels import Labels, near_duplicates
from puma_fast._messages import (
    Note,
    UndefinedMetricWarning,
    counted,
    role,
    show_some,
)
from puma_fast._metrics.definition import ANY, Argument, Definition, Family, Rows, if_any
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS, distinct_labels, looked_up
from puma_fast._metrics.statistic import Allowance, Observed, Repairs, Statistic
from puma_fast._metrics.unseen import WEIGHTS, Unseen, effective_units

_MEAN = 1000
_POINTS = 400 / math.log(10)
"""Rating points for each unit of log strength."""
# The first wins, the second wins, or they tie.
_RESULTS = 3
# Subtraction leaves traces under this share of one battle in totals that should be zero.
_TRACE = 1e-7


def _read(metrics: list[str], first: Any, second: Any, outcome: Any) -> Rows:
    battles = as_battles(first, second, outcome)
    counts = {"battles": np.ones(len(battles.results), bool), "like_names": battles.like_names}
    against_itself = if_any(battles.first.codes == battles.second.codes)
    columns = battles.first, battles.second, Labels(battles.results)
    return Rows(columns, battles.gaps, against_itself, counts=counts)


def _describe(reading: Reading) -> list[Note]:
    notes = []
    if rows := reading.counts["excluded"]:
        text = f"{counted(rows, 'battle')} of a system against itself left out."
        notes.append(Note("self_battles", text, rows=rows))
    if reading.counts["like_names"] == reading.counts["battles"]:
        text = (
            f"{role('outcome')} is read as the first's score, though in every row it is also one "
            f"of the two systems. If it names the winner, pass whether it equals {role('first')}."
        )
        notes.append(Note("outcome_like_names", text, UserWarning))
    return notes


def _keys(first: Ints, second: Ints, systems: int) -> Ints:
    """In their order, neighbouring pairs seldom share a system, so the solver's adds overlap."""
    return (second - first) * systems + first


def _bins(cells: Cells, rated: tuple[Any, ...], keys: bytes) -> Bins:
    """A total for each result of each pair. A cell of no such pair has no weight, and adds none."""
    known = np.frombuffer(keys, np.int64)
    first, second = (looked_up(distinct_labels(cells, side), rated) for side in range(2))
    pair = np.minimum(known.searchsorted(_keys(first, second, len(rated))), len(known) - 1)
    return Bins((cells.columns[2].codes * len(known) + pair)[None], _RESULTS * len(known))


def _wins(totals: Floats) -> Floats:
    """(2, pairs, resamples). A tie is half a win for each side."""
    results = totals.T.reshape(_RESULTS, -1, len(totals))
    return np.asarray(results[:TIED] + 0.5 * results[TIED])


class _Ratings:
    """The fit to the data, from which that to each resample starts."""

    def __init__(self, labels: list[Any], rated: Ints, pairs: Ints, totals: Floats, rows: int):
        """`rated` are the places among the labels of the systems that had a battle."""
        self.labels, self.rated, self.wins = labels, rated, _wins(totals)
        self.battle = float(totals.sum()) / rows
        """The mean weight of one."""
        least = min(_TRACE * self.battle, totals[totals > 0].min() / 4)
        self.meetings = Meetings(pairs, len(rated), least)
        self.repairs = Repairs(_on_repairs)
        self.logs = np.zeros(len(rated))
        self.fitted_wins, logs = self._fit(self.wins)
        self.logs = logs[0]
        self.is_open = np.zeros((2, len(rated)), bool)
        if self.repairs.taken():
            self.is_open = self.meetings.unbounded(self.wins)

    def _fit(self, wins: Floats) -> tuple[Floats, Floats]:
        """The wins with any ties that a finite fit needs, and the log strengths."""
        logs = self.meetings.fit(wins, self.logs)
        if (failed := np.isnan(logs[:, 0])).any():
            self.repairs.add(int(failed.sum()))
            wins, some = wins.copy(), wins[..., failed]
            some += self.battle / 2 * self.meetings.ties_between_groups(some)
            wins[..., failed], logs[failed] = some, self.meetings.fit(some, self.logs)
        return wins, logs

    def of(self, totals: Floats) -> Floats:
        return self._by_label(_MEAN + _POINTS * self._fit(_wins(totals))[1])

    def _by_label(self, values: Floats) -> Floats:
        full = np.full((*values.shape[:-1], len(self.labels)), np.nan)
        full[..., self.rated] = values
        return full

    def _by_system(self, firsts: Floats, seconds: Floats) -> Floats:
        """The sums of what each pair gives its first system, and its second."""
        sums = np.bincount(self.meetings.pairs.T.ravel(), np.append(firsts, seconds))
        return np.asarray(sums, np.float64)

    def _record(self, wins: Floats) -> Floats:
        """(2, systems): each one's wins and losses."""
        return np.array([self._by_system(*wins), self._by_system(*wins[::-1])])

    def unseen(self, facts: Facts, totals: Floats) -> Unseen:
        """One more loss, or win, against a system's usual opponent. It is exact for two systems."""
        first, second = self.logs[self.meetings.pairs.T]
        curvature = self.fitted_wins.sum(axis=0)[:, 0] / (2 * np.cosh((first - second) / 2)) ** 2
        information, record = self._by_system(curvature, curvature), self._record(self.fitted_wins)
        surprise = record / record.sum(axis=0) / information
        # A system is in only its own share of an unseen cluster's battles.
        share = np.clip(record.sum(axis=0) / totals.sum(), facts.units / facts.rows, 1)
        unit = np.maximum(share * totals.sum() / effective_units(facts), self.battle)
        shifts = self._in_points(np.log1p((surprise * unit)[:, None] * WEIGHTS[:, None]))
        return Unseen(np.nan_to_num(self._by_label(shifts))[:, None] * [[[[-1]]], [[[1]]]])

    def _in_points(self, shifts: Floats) -> Floats:
        """For a change in one system's log strength, of which the mean takes a share."""
        return _POINTS * (1 - 1 / len(self.rated)) * shifts

    def allowance(self, observed: Observed) -> Allowance | None:
        """Where resamples often lack all of a system's wins or losses, Poisson's bound on those."""
        record, tail = self._record(self.wins) / self.battle, observed.tails[0]
        few = self.is_open | (record < -math.log(tail))
        if not (concerned := few[0] | few[1]).any():
            return None
        from scipy.special import gammaincinv

        reach = np.where(self.is_open, np.inf, np.log(record / gammaincinv(record, tail)))
        reach = np.where(few, self._in_points(reach), np.nan) * [[-1], [1]]
        text = (
            "The interval allows for the few wins or few losses of these systems: "
            f"{self._named(concerned)}."
        )
        bounds = self._by_label(_MEAN + _POINTS * self.logs + reach)
        return Allowance(
            "poisson",
            "extended for systems with few wins or losses",
            bounds,
            Note("few_wins", text, systems=int(concerned.sum())),
        )

    def _named(self, systems: Bools) -> str:
        return show_some([self.labels[place] for place in self.rated[systems]])

    def notes(self) -> list[Note]:
        notes = []
        if absent := [self.labels[i] for i in np.setdiff1d(range(len(self.labels)), self.rated)]:
            text = f"There is no battle of {show_some(absent)}, and so no rating."
            notes.append(Note("no_battles", text, UndefinedMetricWarning, systems=len(absent)))
        for is_open, (code, side, verb) in zip(self.is_open, _OPEN_ENDS, strict=True):
            if is_open.any():
                text = (
                    f"No battle bounds the rating of {self._named(is_open)} from {side}, as the "
                    f"others never {verb} {'it' if is_open.sum() == 1 else 'them'} or tied. One "
                    "virtual tie keeps the ratings finite; collect more battles."
                )
                notes.append(Note(code, text, UndefinedMetricWarning, systems=int(is_open.sum())))
        return notes


_OPEN_ENDS = ("winless", "below", "lost to"), ("unbeaten", "above", "beat")


def _on_repairs(repaired: int, resamples: int) -> Note:
    text = (
        f"In {repaired:,} of {resamples:,} resamples some system or group had no win or no loss "
        "against the rest. They are kept, with one virtual tie for it."
    )
    return Note("virtual_ties", text, resamples=repaired)


def _why_apart(meetings: Meetings, names: list[Any]) -> str:
    """The reason for no ratings at all."""
    groups = meetings.groups(np.full((2, len(meetings.pairs), 1), np.inf))[0]
    sizes = np.bincount(groups)
    if len(sizes) == 1:
        return "the strengths or the weights span too wide a range to be fitted"
    smallest = [name for name, own in zip(names, groups, strict=True) if own == sizes.argmin()]
    return (
        f"the systems fall into {len(sizes):,} sets that never met, the smallest being "
        f"{show_some(smallest)}; add battles between the sets, or rate each by itself"
    )


def _no_ratings(reduction: Reduction, labels: list[Any], why: str) -> Statistic:
    def formula(totals: Floats) -> Floats:
        return np.full((len(totals), len(labels)), np.nan)

    return Statistic(reduction, formula, labels, _on_spelling(labels), undefined=why)


def _on_spelling(labels: list[Any]) -> list[Note]:
    return [Note("look_alikes", text, UserWarning)] if (text := near_duplicates(labels)) else []


def _bradley_terry(facts: Facts) -> Statistic:
    everywhere, own = facts.overall.find(LABEL_PAIR_COUNTS), facts.find(LABEL_PAIR_COUNTS)
    labels = sorted({name for names, _ in everywhere.columns for name in names})
    sides = np.array([looked_up(side, labels)[own.weights > 0] for side in own.columns])
    rated = np.flatnonzero(np.bincount(sides.ravel()))
    names = [labels[place] for place in rated]
    first, second = rated.searchsorted(sides)
    keys = np.unique(_keys(first, second, len(rated)))
    gap, first = np.divmod(keys, len(rated))
    reduction = Reduction(Bins, bind(_bins, tuple(names), keys.tobytes()))
    pairs = np.column_stack([first, first + gap])
    ratings = _Ratings(labels, rated, pairs, facts.totals(reduction), facts.rows)
    if np.isnan(ratings.logs).any():
        return _no_ratings(reduction, labels, _why_apart(ratings.meetings, names))
    return Statistic(
        reduction,
        ratings.of,
        labels,
        [*_on_spelling(labels), *ratings.notes()],
        undefined=None,
        unseen=ratings.unseen,
        allowance=ratings.allowance,
        repairs=ratings.repairs,
    )


_BATTLES = Family(
    tuple(Argument(name, "label") for name in ("first", "second", "outcome")),
    _read,
    truth=2,
    describe=_describe,
)
DEFINITIONS = [
    Definition(
        "bradley_terry",
        _BATTLES,
        _bradley_terry,
        bounds=ANY,
        per_label=True,
        ranked=True,
        counts_missing=False,
        title="Bradley-Terry rating",
        help="Each system's strength in battles between two, on the Elo scale.",
        formula=(
            "400 log10(s), shifted to a mean of 1000, for the most likely strengths s under "
            "P(first beats second) = s[first] / (s[first] + s[second]); a tie is half a win"
        ),
    )
]
