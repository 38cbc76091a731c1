"""A report's tables as LaTeX floats that fit a page, with no package but booktabs and graphicx."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from puma_fast._app.report.render import Block, Captioned
from puma_fast._results.markup import Table, latex_text, wrapped

# With a caption of five lines, these fit the article class at 12 points.
_LINES_A_PAGE = 30
# A line holds about 85 characters. A wider table is shrunk, and past this would be hard to read.
_WIDEST = 106
# Names are wrapped at the first of these that makes the table fit.
_NAME_WIDTHS = (48, 32, 24, 18, 14)
_HEAD_WIDTH = 20
# LaTeX holds only so many floats that wait for a page.
_FLOATS_A_FLUSH = 16
# pdfLaTeX has these signs only in mathematics.
_SIGNS = {"−": "$-$", "∞": r"$\infty$", "…": r"\dots{}"}

Row = Sequence[str]


def to_latex(blocks: Sequence[Block], label: str) -> str:
    """`label` starts the labels of this report's tables."""
    tables = (block for block in blocks if isinstance(block, Captioned) and block.name)
    floats = [one for table in tables for one in _floats(table, f"tab:{label}-{table.name}")]
    parts = [r"% \input this file. It needs \usepackage{booktabs,graphicx} and the T1 encoding."]
    for place, one in enumerate(floats, 1):
        parts += [one, r"\clearpage"] if place % _FLOATS_A_FLUSH == 0 else [one]
    return "\n\n".join(parts).translate(str.maketrans(_SIGNS)) + "\n"


def _floats(block: Captioned, label: str) -> Iterator[str]:
    """A float cannot break across pages, so a long table is several, under one number."""
    heading = rf"\caption{{{latex_text(block.caption)}}}\label{{{label}}}"
    for panels in _pages(block.table):
        body = "\\par\\medskip\n".join(
            "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
            f"{_tabular(panel)}}}"
            for panel in panels
        )
        yield (
            f"\\begin{{table}}[!htbp]\n\\centering\\small\\setlength{{\\tabcolsep}}{{4pt}}\n"
            f"{heading}\\smallskip\n{body}\n\\end{{table}}"
        )
        heading = rf"{{\normalsize\tablename~\ref{{{label}}}, continued.\par}}"


def _tabular(table: Table) -> str:
    """With its header wrapped. A header's last line is the one that `to_latex` rules off."""
    *upper, last = _lines(table.header, _HEAD_WIDTH, len(table.header))
    lines = "".join(" & ".join(map(latex_text, line)) + " \\\\\n" for line in upper)
    tabular = Table(last, table.rows, table.text_columns).to_latex()
    return tabular.replace("\\toprule\n", f"\\toprule\n{lines}", 1)


def _pages(table: Table) -> Iterator[list[Table]]:
    """The parts of the table that go into each float."""
    page: list[Table] = []
    room = _LINES_A_PAGE
    for panel, width in _panels(table):
        rows = [
            _lines(_with_minus(row, table.text_columns), width, table.text_columns)
            for row in panel.rows
        ]
        for lines in _cut(rows):
            if page and len(lines) > room:
                yield page
                page, room = [], _LINES_A_PAGE
            page.append(Table(panel.header, lines, table.text_columns))
            room -= len(lines) + 3
    yield page


def _panels(table: Table) -> Iterator[tuple[Table, int]]:
    """Each with the width of its names. A table that is too wide is cut between its columns."""
    names = table.text_columns
    for width in _NAME_WIDTHS:
        if sum(_widths(table, width)) <= _WIDEST:
            yield table, width
            return
    width = _NAME_WIDTHS[1]
    widths = _widths(table, width)
    numbers = range(names, len(widths))
    room = (_WIDEST - sum(widths[:names])) // max(widths[names:], default=1)
    # As many in each panel, so that none is left with a single column.
    panels = math.ceil(len(numbers) / max(room, 1)) or 1
    size = math.ceil(len(numbers) / panels)
    for group in (numbers[k * size : (k + 1) * size] for k in range(panels)):
        header, *rows = (
            [row[k] for k in (*range(names), *group)] for row in [table.header, *table.rows]
        )
        yield Table(header, rows, names), width


def _widths(table: Table, width: int) -> list[int]:
    """Of the columns, in characters, with the gaps between them."""
    widths = []
    for place, (head, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        if place < table.text_columns:
            cells = [line for cell in set(cells) for line in wrapped(cell, width)]
        widths.append(2 + max(map(len, [*cells, *wrapped(head, _HEAD_WIDTH)])))
    return widths


def _with_minus(row: Row, names: int) -> Row:
    return [*row[:names], *(re.sub(r"(?<![^\s\[])-(?=[\d∞])", "−", cell) for cell in row[names:])]


def _lines(row: Row, width: int, columns: int) -> list[Row]:
    """One row, with its first so many cells wrapped."""
    cells = [wrapped(cell, width) if k < columns else [cell] for k, cell in enumerate(row)]
    return list(zip_longest(*cells, fillvalue=""))


def _cut(rows: list[list[Row]]) -> Iterator[list[Row]]:
    """The rows' lines, a page at a time. No row is cut."""
    lines: list[Row] = []
    for row in rows:
        if lines and len(lines) + len(row) > _LINES_A_PAGE:
            yield lines
            lines = []
        lines += row
    yield lines
