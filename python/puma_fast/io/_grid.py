"""The table in a grid of cells: its header, its column names, and the rows that are data."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from puma_fast._messages import (
    InputError,
    InputTypeError,
    counted,
    keyword,
    nearest,
    show,
    show_some,
)
from puma_fast.io._numbers import readings

Row = tuple[int, Sequence[Any]]
"""A line number and its cells. An empty cell is ""."""

HEAD_ROWS = 200
SUMMARY = re.compile(
    r"\W*((grand )?(totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計)|(?P<statistic>mean|"
    r"average|avg|overall|media|promedio|moyenne|mittelwert|median|std|stdev|sd|min|max|count))\W*",
    re.I,
)
_RULE = re.compile(r"(?=.*(?:[-=]{3}|:-|-:))[-=:+| ]+")
"""The second line of a Markdown table, or of one that a program has printed."""
_UNIT = re.compile(
    r"[(\[](?![+-]?\d[\d.,\s]*[)\]]).{0,20}[)\]]|[-%]|"
    r"[mµn]?s|sec|seconds|min|h|k?g|k?Wh?|(?i:[kmg]b)|tokens|points"
)


@dataclass
class Columns:
    """A table as Python lists."""

    names: list[str]
    """Every column of the file."""
    values: dict[str, list[Any]]
    """The wanted columns, under the names they were asked by."""
    places: Sequence[int]
    """Each row's line, or its number in a format without lines."""
    short: Sequence[int] = ()
    """The lines that have fewer cells than the header."""


class NotFound(InputError):
    """A column or a table is not there."""

    wanted = ""


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_name(wanted: str, names: Sequence[str], source: str, kind: str = "column") -> str:
    """The one of `names` that is `wanted`, letter case and stray spaces aside."""
    if not isinstance(wanted, str):
        raise InputTypeError(f"The {kind} is {show(wanted)}; pass its name as a string.")
    if wanted in names:
        return wanted
    matches = [name for name in names if folded(name) == folded(wanted)]
    if len(matches) > 1:
        raise InputError(
            f"{source} has several {kind}s like {show(wanted)}: {show_some(matches)}. "
            "Spell one of them exactly."
        )
    if not matches:
        error = NotFound(
            f"{source} has no {kind} {show(wanted)}.{nearest(wanted, names)} "
            f"Its {kind}s are {show_some(names, 20)}."
        )
        error.wanted = wanted
        raise error
    return matches[0]


def choose(wanted: Sequence[str] | None, names: Sequence[str], source: str) -> dict[str, str]:
    """From each wanted name to the file's own."""
    return {name: find_name(name, names, source) for name in (names if wanted is None else wanted)}


def choose_table(table: str | None, names: Sequence[str], source: str, kind: str) -> str:
    if not names:
        raise InputError(f"{source} is empty; check the step that wrote it.")
    if table is None and len(names) > 1:
        raise InputError(
            f"{source} has the {kind}s {show_some(names, 20)}; choose one with {keyword('table')}."
        )
    return names[0] if table is None else find_name(table, names, source, kind)


def name_columns(header: Iterable[Any], notes: list[str]) -> list[str]:
    """Distinct names without outer spaces."""
    given = [str(cell).strip().lstrip("\ufeff") for cell in header]
    names: dict[str, None] = {}
    for place, cell in enumerate(given, 1):
        name = base = cell or f"column_{place}"
        copy = 1
        while name in names or (name != cell and name in given):
            copy += 1
            name = f"{base}_{copy}"
        names[name] = None
    if renamed := [name for name, cell in zip(names, given, strict=True) if cell and name != cell]:
        notes.append(f"The header repeats names; the later columns are {show_some(renamed)}.")
    return list(names)


def filled(cells: Sequence[Any]) -> set[int]:
    return {place for place, cell in enumerate(cells) if str(cell).strip()}


def is_number(cell: Any) -> bool:
    return bool(readings(str(cell)))


def find_header(head: Sequence[Row], wanted: Sequence[str] | None) -> int:
    """Which of the first rows names the columns. Those above it are titles."""
    rows = [
        (index, cells, used) for index, (_, cells) in enumerate(head) if (used := filled(cells))
    ]
    if wanted:
        for index, cells, _ in rows[:30]:
            if set(map(folded, wanted)) <= {folded(str(cell)) for cell in cells}:
                return index
    counts = Counter(place for _, _, used in rows for place in used)
    # The second half lies below any title, however short the table.
    lower = rows[len(rows) // 2 :]
    usual = {p for p in counts if 2 * sum(p in used for _, _, used in lower) > len(lower)}
    for position, (index, cells, used) in enumerate(rows[:-1][:30]):
        # pandas leaves its index, the first column, without a name.
        if usual - {0} <= used and (len(used) > 1 or len(usual) < 2 or used == {1}):
            others = [other for _, other, _ in rows[1:] if other != cells]
            recurs = any(p < len(row) and row[p] == cells[p] for row in others for p in used)
            if position == 0 or not (recurs or any(is_number(cells[p]) for p in used)):
                return index
    return next((index for index, _, used in rows if 2 * len(used & usual) > len(usual)), 0)


def split_header(
    rows: Iterator[Row], wanted: Sequence[str] | None, source: str, notes: list[str]
) -> tuple[Row, Iterator[Row]]:
    """The header, less its empty end, and the rows below it."""
    head = list(islice(rows, HEAD_ROWS))
    if not any(filled(cells) for _, cells in head):
        raise InputError(f"{source} is empty; check the step that wrote it.")
    index = find_header(head, wanted)
    (line, header), below = head[index], head[index + 1 :]
    if titles := sum(bool(filled(cells)) for _, cells in head[:index]):
        notes.append(f"Skipped {counted(titles, 'row')} above the header on line {line}.")
    width = max(filled(header), default=0) + 1
    if width < len(header):
        # A last column without a name counts if any row fills it, however far down.
        below += rows
        used = {place for _, cells in below for place in filled(cells[width : len(header)])}
        width += max(used, default=-1) + 1
    if all(is_number(cell) for cell in header[:width]):
        notes.append(f"Line {line} was taken as the header, though it holds only numbers.")
    if len(below) > 1 and _RULE.fullmatch("|".join(map(str, below[0][1]))):
        notes.append(f"Skipped the rule under the header on line {below.pop(0)[0]}.")
    if len(below) > 1 and _is_units(below[0][1], below[1][1]):
        notes.append(f"Skipped the row of units on line {below.pop(0)[0]}.")
    return (line, header[:width]), chain(below, rows)


def _is_units(cells: Sequence[Any], following: Sequence[Any]) -> bool:
    used = filled(cells)
    above_numbers = sum(p < len(following) and is_number(following[p]) for p in used)
    units = {str(cells[p]).strip() for p in used}
    if units == {"-"} and above_numbers < len(used):
        return False
    return above_numbers > 0 and all(map(_UNIT.fullmatch, units))


def read_grid(
    rows: Iterator[Row], wanted: Sequence[str] | None, source: str, notes: list[str]
) -> Columns:
    """The wanted columns of the table in a grid."""
    (_, header), rows = split_header(rows, wanted, source, notes)
    names, width = name_columns(header, notes), len(header)
    chosen = choose(wanted, names, source)
    data: list[Sequence[Any]] = []
    lines: list[int] = []
    odd: dict[str, list[int]] = {"empty": [], "header": [], "short": [], "long": []}
    for line, cells in rows:
        if not (cells and str(cells[0]).strip()) and not filled(cells):
            odd["empty"].append(line)
            if width > 1:
                continue
        elif width > 1 and str(cells[0]).lstrip("\ufeff") == header[0] and cells[1:] == header[1:]:
            odd["header"].append(line)
            continue
        elif len(cells) < width:
            odd["short"].append(line)
        elif len(cells) > width and filled(cells[width:]):
            raise InputError(
                f"{source}, line {line}, column {width + min(filled(cells[width:])) + 1}: the row "
                f"has more cells than the header's {width}. Name every column, also one of "
                "row names, or put quotes around any cell that holds the separator."
            )
        elif len(cells) > width:
            odd["long"].append(line)
        data.append(cells if len(cells) >= width else [*cells, *[""] * (width - len(cells))])
        lines.append(line)
    while data and not filled(data[-1]):
        del data[-1], lines[-1]
    if count := _summary_rows(data):
        what = "the row of totals on" if count == 1 else f"{count} rows of totals from"
        notes.append(f"Skipped {what} line {lines[-count]}.")
        del data[-count:], lines[-count:]
    if not data:
        raise InputError(f"{source} has a header but no rows; check the step that wrote it.")
    for kind, message in (
        ("empty", "Skipped {}" if width > 1 else "Read {} as missing"),
        ("header", "Skipped {}"),
        ("short", "Filled up {} with empty cells"),
    ):
        if found := [line for line in odd[kind] if line <= lines[-1]]:
            what = counted(len(found), f"{'repeated ' * (kind == 'header')}{kind} row")
            notes.append(f"{message.format(what)}, the first on line {found[0]}.")
    gaps = [line for line in odd["empty"] if line < lines[-1]]
    rows_below = sum(line > gaps[0] for line in lines) if gaps and width > 1 else 0
    if 0 < rows_below <= min(len(lines) / 2, 20):
        notes.append(
            f"Read the {counted(rows_below, 'row')} below line {gaps[0]} as data; remove any that "
            "is a footnote or another table."
        )
    # An unquoted separator shifts the later cells, and leaves only this trace if the last is empty.
    if 0 < 2 * len(odd["long"]) < len(data):
        notes.append(
            f"Ignored an empty cell past the last column in {counted(len(odd['long']), 'row')}, "
            f"the first on line {odd['long'][0]}. Check it for a separator that lacks quotes."
        )
    places = {name: names.index(own) for name, own in chosen.items()}
    values = {name: [row[place] for row in data] for name, place in places.items()}
    return Columns(names, values, lines, odd["short"])


def _summary_rows(data: Sequence[Sequence[Any]]) -> int:
    """How many of the last rows say Total, Mean or the like, if one of them bears that out."""
    count = 0
    while count < min(len(data) - 1, 10) and (used := filled(row := data[-1 - count])):
        first = min(used)
        if not SUMMARY.fullmatch(str(row[first])) or sum(r[first] == row[first] for r in data) > 1:
            break
        count += 1
    above = data[:-count] if count else ()
    return count if any(_sums_up(row, above) for row in data[len(data) - count :]) else 0


def _sums_up(row: Sequence[Any], above: Sequence[Sequence[Any]]) -> bool:
    """Whether it holds a column's sum or mean, or only numbers and gaps."""
    first, *others = sorted(filled(row))
    is_mean = SUMMARY.fullmatch(str(row[first]))["statistic"]  # type: ignore[index]
    for place in others:
        stated = readings(text := str(row[place]).strip())
        column = [readings(str(cells[place])) for cells in above] if stated else []
        for mark, figure in stated.items():
            values = [own[mark] for own in column if mark in own]
            due = sum(values) / (len(values) if is_mean and values else 1)
            decimals = len(text.partition(mark)[2])
            if abs(due - figure) <= max(
                1e-3 * abs(figure), 0.5001 * 10**-decimals * (decimals > 0)
            ):
                return True
    gaps = len(filled(above[-1])) > len(others) + 2
    return gaps and all(is_number(row[place]) for place in others)
