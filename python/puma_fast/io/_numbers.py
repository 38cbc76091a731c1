"""Numbers as people write them: decimal points or commas, with or without thousands marks."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from puma_fast._messages import InputError, show

_ABSENT = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"])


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


def decimal_mark(cells: Iterable[object], separator: str) -> str | None:
    """The mark that a file's cells agree on. Failing that, the one that its separator implies."""
    found = (readings(cell) for cell in cells if isinstance(cell, str) and len(cell) < 40)
    marks = {mark for values in found if len(values) == 1 for mark in values}
    if len(marks) == 1 and (separator != "," or marks == {"."}):
        return marks.pop()
    return "?" if separator == ";" else None


def parse_numbers(
    cells: Sequence[str | None],
    where: Callable[[int], str],
    decimal: str | None = None,
    strict: bool = True,
) -> list[float | None]:
    """One column's numbers, with None for an empty cell, NA, NaN or null.

    The column has one decimal mark. Where its own cells do not show which, `decimal` decides:
    "." or ",", None to take 1.234 at face value, or "?" to doubt even that.
    Unless `strict`, a cell that is no number is None as well.
    """
    found = [readings(cell or "") for cell in cells]
    proof: dict[str, int] = {}
    for row, (cell, values) in enumerate(zip(cells, found, strict=True)):
        if len(values) == 1:
            proof.setdefault(next(iter(values)), row)
        elif strict and not values and (cell or "").strip().lower() not in _ABSENT:
            raise InputError(
                f"{where(row)}: {show(cell)} is not a finite number; correct it or leave it empty."
            )
    if len(proof) == 2:
        first, second = sorted(proof.values())
        raise InputError(
            f"{where(second)}: {show(cells[second])} and the earlier {show(cells[first])} have "
            "different decimal marks; use one throughout the column."
        )
    mark = next(iter(proof), decimal)
    if mark not in _GRAMMARS:
        for row, values in enumerate(found):
            if len(set(values.values())) == 2 and (mark or abs(values["."]) > abs(values[","])):
                low, high = sorted(values.values(), key=abs)
                raise InputError(
                    f"{where(row)}: {show(cells[row])} could mean {low:g} or {high:.0f}. Save the "
                    "column without thousands marks, or with more or fewer than three decimals."
                )
        mark = "."
    return [values.get(mark) for values in found]
