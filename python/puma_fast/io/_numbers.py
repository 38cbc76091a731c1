"""Numbers as people write them: decimal points or commas, with or without thousands marks."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from puma_fast._messages import InputError, show

ABSENT = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"])
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "np.true_": 1.0, "np.false_": 0.0}
CONSTRUCTOR = r"(?:[a-z]+\.)*(?:tensor|array|decimal|(?:float|u?int|bool|str)_?[0-9]*|c)\("
"""How NumPy, PyTorch, TensorFlow, Python and R start to print a value."""
_PLAIN = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?"
WRAPPED = (
    rf"(?i)^ *(?:(?:(?:[\[{{'\"]|{CONSTRUCTOR}) *){{1,6}}({_PLAIN}|true|false|nan|none|null)"
    rf"(?: *[\]}})'\"]){{0,6}}(?:[\]}})'\"]|, [a-z_]+=[^\n]{{1,80}}\)\]*)|\(({_PLAIN}),\)) *$"
)
"""One value as a program prints it, such as [1.5] or tensor(1.5), for `re` and for polars.

Accountants write (1.5) for a negative number, so that is none.
"""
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


class Notation(NamedTuple):
    """How a column writes its numbers."""

    mark: str = "."
    booleans: bool = False
    """Whether true and yes are 1, and false and no 0. Among other quantities they are no number."""


def unwrapped(cell: str) -> str | None:
    """The value in a `WRAPPED` cell."""
    match = re.fullmatch(WRAPPED, cell)
    return match and (match[1] or match[2])


def value_of(cell: str, notation: Notation) -> float | None:
    """A wrapped number has a decimal point, whatever the column's mark."""
    inner = unwrapped(cell)
    if (truth := BOOLEANS.get((inner or cell).strip().lower())) is not None:
        return truth if notation.booleans else None
    return readings(cell).get(notation.mark) if inner is None else readings(inner).get(".")


def is_quantity(cell: str) -> bool:
    """Whether it is a number outside 0 to 1 under any decimal mark."""
    values = readings(unwrapped(cell) or cell).values()
    return bool(values) and not any(0 <= value <= 1 for value in values)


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
    """What a cell says of its column. `notation_of` needs only the first cell to say each thing."""
    inner = unwrapped(cell)
    values = readings(inner or cell)
    if not values:
        word = (inner or cell).strip().lower()
        return "boolean" if word in BOOLEANS else "nothing" if word in ABSENT else "no number"
    if inner:
        return "nothing"
    if len(values) == 1:
        return next(iter(values))
    if values["."] == values[","]:
        return "nothing"
    return "ambiguous comma" if abs(values["."]) > abs(values[","]) else "ambiguous point"


def notation_of(
    cells: Sequence[str | None],
    where: Callable[[int], str],
    decimal: Callable[[], str | None],
    strict: bool,
) -> Notation:
    """A column's one notation.

    Where its own cells do not show the mark, and it matters, `decimal` is asked: "." or ",", None
    to take 1.234 at face value, or "?" to doubt even that. If `strict`, text is an error.
    """
    first: dict[str, int] = {}
    for row, cell in enumerate(cells):
        first.setdefault(bearing(cell or ""), row)
    booleans = "boolean" in first and not any(is_quantity(cell or "") for cell in cells)
    texts = ["no number"] if booleans else ["no number", "boolean"]
    if strict and (wrong := [first[kind] for kind in texts if kind in first]):
        raise InputError(
            f"{where(min(wrong))}: {show(cells[min(wrong)])} is not a finite number; "
            "correct it or leave it empty."
        )
    return Notation(_mark(first, cells, where, decimal), booleans)


def _mark(
    first: dict[str, int],
    cells: Sequence[str | None],
    where: Callable[[int], str],
    decimal: Callable[[], str | None],
) -> str:
    """`first` has the first row of each bearing."""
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

    Unless `strict`, a cell that is no number is None as well. See `notation_of` for `decimal`.
    """
    notation = notation_of(cells, where, lambda: decimal, strict)
    return [value_of(cell or "", notation) for cell in cells]
