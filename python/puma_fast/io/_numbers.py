"""Numbers as people write them: decimal points or commas, with or without thousands marks."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from puma_fast._messages import InputError, show

_ABSENT = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"])
_POINTED = re.compile(r"-?\d+\.\d+", re.ASCII)
SHORT_CELL = 40
"""A longer cell is not looked at for a file's decimal mark."""


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?P<mark>[{thousands} '’])\d{{3}}(?:(?P=mark)\d{{3}})*"
    fraction = rf"[{decimal}]\d"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:{fraction}*)?|{fraction}+)(?:e[+-]?\d+)?", re.ASCII)


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def readings(text: str) -> dict[str, float]:
    """The text's finite value under each decimal mark that makes it a number."""
    if not text.isascii():
        # NFKC undoes full-width digits and no-break spaces, but would also read 10² as 102.
        if any(unicodedata.category(character) == "No" for character in text):
            return {}
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    text = text.strip().lower()
    values = {
        mark: float(re.sub(rf"[^\de+{mark}-]", "", text).replace(",", "."))
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that a file's cells agree on. Failing that, the one that its separator implies."""
    marks: set[str] = set()
    for cell in cells:
        if len(cell) < SHORT_CELL and ("." in cell or "," in cell or not cell.isascii()):
            if "." in marks and _POINTED.fullmatch(cell):
                continue  # the common case, at a tenth of the cost of `readings`
            if len(values := readings(cell)) == 1:
                marks.update(values)
    if len(marks) == 1 and (separator != "," or marks == {"."}):
        return marks.pop()
    return "?" if separator == ";" else None


def shared_mark(marks: Iterable[str | None]) -> str | None:
    """What the `decimal_mark` of each of several files suggests for all of them."""
    distinct = set(marks)
    if len(distinct) == 1:
        return distinct.pop()
    return None if distinct == {None, "."} else "?"


def bearing(cell: str) -> str:
    """What a cell says of its column. `column_mark` needs only the first cell to say each thing."""
    values = readings(cell)
    if not values:
        return "nothing" if cell.strip().lower() in _ABSENT else "no number"
    if len(values) == 1:
        return next(iter(values))
    if values["."] == values[","]:
        return "nothing"
    return "ambiguous comma" if abs(values["."]) > abs(values[","]) else "ambiguous point"


def column_mark(
    cells: Sequence[str | None],
    where: Callable[[int], str],
    decimal: Callable[[], str | None],
    strict: bool,
) -> str:
    """A column's one decimal mark.

    Where its own cells do not show which, and it matters, `decimal` is asked: "." or ",", None to
    take 1.234 at face value, or "?" to doubt even that. If `strict`, text is an error.
    """
    first: dict[str, int] = {}
    for row, cell in enumerate(cells):
        first.setdefault(bearing(cell or ""), row)
    if strict and (wrong := first.get("no number")) is not None:
        raise InputError(
            f"{where(wrong)}: {show(cells[wrong])} is not a finite number; "
            "correct it or leave it empty."
        )
    proven = [mark for mark in first if mark in _GRAMMARS]
    if len(proven) == 2:
        earlier, later = (first[mark] for mark in proven)
        raise InputError(
            f"{where(later)}: {show(cells[later])} and the earlier {show(cells[earlier])} have "
            "different decimal marks; use one throughout the column."
        )
    ambiguous = [kind for kind in first if kind.startswith("ambiguous")]
    if proven or not ambiguous:
        return proven[0] if proven else "."
    if (mark := decimal()) in (".", ","):
        return str(mark)
    if doubted := [first[kind] for kind in ambiguous if mark or kind == "ambiguous comma"]:
        cell = cells[doubted[0]]
        low, high = sorted(readings(cell or "").values(), key=abs)
        raise InputError(
            f"{where(doubted[0])}: {show(cell)} could mean {low:g} or {high:.0f}. Save the "
            "column without thousands marks, or with more or fewer than three decimals."
        )
    return "."


def parse_numbers(
    cells: Sequence[str | None],
    where: Callable[[int], str],
    decimal: str | None = None,
    strict: bool = True,
) -> list[float | None]:
    """One column's numbers, with None for an empty cell, NA, NaN or null.

    Unless `strict`, a cell that is no number is None as well. See `column_mark` for `decimal`.
    """
    mark = column_mark(cells, where, lambda: decimal, strict)
    return [readings(cell or "").get(mark) for cell in cells]
