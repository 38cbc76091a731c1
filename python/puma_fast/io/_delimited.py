"""CSV and its kin as rows of text, each with its line number."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from puma_fast._messages import InputError
from puma_fast.io._grid import HEAD_ROWS, Row, filled, folded, is_number
from puma_fast.io._numbers import decimal_mark

HEAD_SIZE = 1 << 20
ROW_NAMES = "row_name"
_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_STATED = re.compile(r'"?sep=(.)"?(?=[\r\n])', re.I)
_FENCE = re.compile(r"\A(\s*)```\w*(?=[\r\n])(.*[\r\n])```\s*\Z", re.S)


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced: bool = False
    """Whether a space follows each separator."""
    quoted: bool = True
    row_names: bool = False
    """Whether the header lacks a cell for the first column, as R writes it."""
    escaped: bool = False
    """Whether a backslash stands before a quote in a cell, as R writes it."""

    def rows(self, text: str, source: str) -> Iterator[Row]:
        # The limit is global, and its default of 128 KB is less than a long model reply.
        csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
        text = text.replace('\\"', '""') if self.escaped else text
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                yield line, [ROW_NAMES, *cells] if line == 1 and self.row_names else cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{source}, line {line}: a quoted cell is not closed properly ({error}). The file "
                'may be cut off; a quote inside a quoted cell must be doubled ("").'
            ) from None

    def head(self, text: str) -> list[Row]:
        """The first rows, as far as they can be read."""
        rows: list[Row] = []
        with suppress(ValueError):
            for row in islice(self.rows(text[:HEAD_SIZE], ""), HEAD_ROWS):
                rows.append(row)
        return rows[:-1] if len(text) >= HEAD_SIZE and 1 < len(rows) < HEAD_ROWS else rows

    def decimal(self, text: str) -> str | None:
        """The decimal mark that all the cells suggest. The text must be known to be readable."""
        return decimal_mark((c for _, cells in self.rows(text, "") for c in cells), self.separator)


def unfenced(text: str) -> str:
    """The text without a Markdown code fence around it. Line numbers stay."""
    return _FENCE.sub(r"\1\2", text) if "```" in text[:100] else text


def sniff(
    text: str, wanted: Sequence[str] | None = None, notes: list[str] | None = None
) -> tuple[Dialect, str]:
    """How the cells are written, and the text less a line that only states the separator."""
    if (dialect := _as_r_writes(text, wanted)) is not None:
        if dialect.row_names and notes is not None:
            notes.append(
                "The header is one cell short, so each row's first cell was taken as its name, "
                f"in the column {ROW_NAMES!r}."
            )
        return dialect, text
    if stated := _STATED.match(text):
        text = text[stated.end() :]
    separators = stated[1] if stated else _SEPARATORS
    dialects = [Dialect(mark, spaced) for mark in separators for spaced in (True, False)]
    # Many programs write tabs with no quoting, so that a cell may start with a quote.
    dialects += [Dialect("\t", quoted=False)] if "\t" in separators else []
    fit, dialect = max(((_fit(d, text), d) for d in dialects), key=lambda pair: pair[0])
    if fit == 0:
        return Dialect(_NO_SEPARATOR), text
    if dialect.separator == "\t" and not dialect.spaced and '"' in text:
        # The one cell that starts with a quote may come long after the first rows.
        widths = Counter(len(cells) for _, cells in dialect.head(text) if len(cells) > 1)
        width = widths.most_common(1)[0][0]
        choices = Dialect("\t"), Dialect("\t", quoted=False)
        dialect = max(choices, key=lambda choice: _widths(choice, text)[width])
    return dialect, text


def _as_r_writes(text: str, wanted: Sequence[str] | None) -> Dialect | None:
    """The dialect of a table with spaces between its cells, or with a name before each row.

    Prose has spaces too, and a decimal comma also adds a cell, so either needs more evidence.
    """
    lines = [*re.split(r"\r\n?|\n", text[:HEAD_SIZE], maxsplit=30)[:30], ""]
    first, second = lines[:2]
    for mark in _SEPARATORS + " ":
        is_quoted = bool(re.fullmatch(rf'"[^"]*"(?:[{mark}]"[^"]*")*', first))
        if not (is_quoted or (_names_by_words(lines, wanted) if mark == " " else mark in first)):
            continue
        dialect = Dialect(mark, spaced=mark == " " and "  " in first and not is_quoted)
        # write.table escapes quotes by default, and write.csv doubles them.
        choices = [dialect, *[replace(dialect, escaped=True)] * (is_quoted and '\\"' in text)]
        head = max((choice.head(text) for choice in choices), key=len)
        header, *rows = [cells for _, cells in head if cells] or [[]]
        names = [cells[0] for cells in rows if len(cells) == len(header) + 1]
        counts = [[str(start + k) for k in range(len(rows))] for start in (0, 1)]
        # One cell in quotes is more often a title.
        has_quoted_names = is_quoted and len(header) > 1 and second.startswith('"')
        is_named = has_quoted_names or (mark != "," and names in counts)
        is_named = is_named and len(set(names)) == len(rows) and any(row[-1] for row in rows)
        is_full = all(len(cells) >= len(header) for cells in rows)
        if is_named or (mark == " " and len(header) > 1 and (is_quoted or is_full)):
            if len(choices) > 1:
                dialect = max(choices, key=lambda choice: _widths(choice, text).total())
            return replace(dialect, row_names=is_named)
    return None


def _names_by_words(lines: list[str], wanted: Sequence[str] | None) -> bool:
    """Whether the wanted columns are words of the first line, and cells of no line."""
    names = {folded(str(name)) for name in wanted or ()}
    cut = (re.split(f"[{_SEPARATORS}]", line.replace('"', "")) for line in lines)
    return names <= set(folded(lines[0]).split()) and not any(
        names <= set(map(folded, cells)) for cells in cut
    )


def _widths(dialect: Dialect, text: str) -> Counter[int]:
    """How many rows have each number of cells, as far as the text can be read."""
    widths = Counter[int]()
    with suppress(InputError):
        for _, cells in dialect.rows(text, ""):
            widths[len(cells)] += 1
    return widths


def _fit(dialect: Dialect, text: str) -> int:
    """How many of the first rows the dialect cuts into equally many cells."""
    head = dialect.head(text)
    rows = [cells for _, cells in head if filled(cells)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    first = next(cells for cells in rows if len(cells) > 1)
    if len(rows[0]) == 1 and (2 * widths.total() <= len(rows) or all(map(is_number, first))):
        return 0  # one column, with decimal commas or with commas in its prose
    if dialect.spaced:
        header = next(line for line, cells in head if len(cells) == width)
        raw = next(islice(io.StringIO(text[:HEAD_SIZE], newline=""), header - 1, None))
        if raw.count(dialect.separator + " ") < width - 1:
            return 0
    return count
