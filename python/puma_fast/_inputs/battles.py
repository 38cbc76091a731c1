"""Battles between two systems, with an outcome in any of its usual forms."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Bools, Ints
from puma_fast._inputs.arrays import check_lengths
from puma_fast._inputs.labels import Labels, as_labels, check_same_kind, labels_with_gaps
from puma_fast._messages import InputError, argument, row_at, show

FIRST_WON, SECOND_WON, TIED = range(3)
_UNKNOWN = -1
_MEANINGS = {
    **dict.fromkeys([1, "1", "1.0", "model_a", "left"], FIRST_WON),
    **dict.fromkeys([0, "0", "0.0", "model_b", "right"], SECOND_WON),
    **dict.fromkeys([0.5, "0.5", "tie"], TIED),
}
_SWAPPED = np.array([SECOND_WON, FIRST_WON, TIED])


class Battles(NamedTuple):
    """The sides are put in the order of their names, which halves the distinct rows."""

    first: Labels
    second: Labels
    results: Ints
    """`FIRST_WON`, `SECOND_WON` or `TIED`; anything where there is no outcome."""
    gaps: Bools | None
    like_names: Bools | int
    """The rows whose outcome is a number, and so a score, but also one of their systems."""


def as_battles(first: Any, second: Any, outcome: Any) -> Battles:
    sides = as_labels(first, "first"), as_labels(second, "second")
    outcomes = labels_with_gaps(outcome, "outcome")
    check_lengths({"first": sides[0], "second": sides[1], "outcome": outcomes})
    distinct = [side.distinct() for side in sides]
    check_same_kind(distinct[0][0][0], "first", distinct[1][0][0], "second")
    names = sorted({*distinct[0][0], *distinct[1][0]})
    code_of = {name: code for code, name in enumerate(names)}
    a, b = (np.array([code_of[name] for name in own])[places] for own, places in distinct)

    values, places = outcomes.distinct()
    meanings = [TIED if value is None else _MEANINGS.get(value, _UNKNOWN) for value in values]
    results, like_names = np.array(meanings)[places], 0
    if any(value in code_of for value in values):
        winner = np.array([code_of.get(value, _UNKNOWN) for value in values])[places]
        by_name = np.where(winner == a, FIRST_WON, np.where(winner == b, SECOND_WON, _UNKNOWN))
        if isinstance(names[0], int | float):
            like_names = by_name != _UNKNOWN
        else:
            unclear = (by_name != results) & (np.minimum(by_name, results) != _UNKNOWN) & (a != b)
            _refuse_two_meanings(outcomes, unclear)
            results = np.maximum(results, by_name)
    if (unknown := results == _UNKNOWN).any():
        row = unknown.argmax()
        raise _no_outcome(values[places[row]], (names[a[row]], names[b[row]]), unknown)
    results = np.where(a > b, _SWAPPED[results], results)
    low, high = Labels(np.minimum(a, b), names), Labels(np.maximum(a, b), names)
    return Battles(low, high, results, outcomes.gaps(), like_names)


def _refuse_two_meanings(outcomes: Labels, unclear: Bools) -> None:
    if unclear.any():
        row = unclear.argmax()
        raise InputError(
            f"{argument('outcome')} is {show(outcomes.label(outcomes.codes[row]))} at "
            f"{row_at(row)}, which is one result as an outcome and another as the winner's name; "
            "rename that system, or give the first's score as a number: 1, 0.5 or 0."
        )


def _no_outcome(value: Any, systems: tuple[Any, Any], unknown: Bools) -> InputError:
    by_name = f"the winner's name ({show(systems[0])} or {show(systems[1])}), "
    hint = ""
    if isinstance(systems[0], int | float):
        by_name, hint = "", " A number is never read as the winner's name."
    if isinstance(value, str) and ("tie" in value.lower() or "both" in value.lower()):
        hint = " If it is a tie, replace it with 'tie'."
    return InputError(
        f"{argument('outcome')} is {show(value)} at {row_at(unknown.argmax())} "
        f"({unknown.sum():,} unknown in all); it must be the first's score (1, 0.5 or 0), "
        f"{by_name}'model_a' or 'model_b', 'left' or 'right', or 'tie'.{hint}"
    )
