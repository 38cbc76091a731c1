"""Tables for a terminal, Markdown, LaTeX and HTML, in which users' text stays text."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # In braces, so that a row never starts with an option of \\ and no ligature forms.
    **{character: "{" + character + "}" for character in "[]*`"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def terminal_text(text: object) -> str:
    """With control characters spelled out, so that they cannot move the cursor or break a row."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def markdown_text(text: object) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", terminal_text(text))


def latex_text(text: object) -> str:
    escaped = "".join(_LATEX.get(character, character) for character in terminal_text(text))
    return re.sub("-(?=-)", "-{}", escaped)


def html_text(text: object) -> str:
    return html.escape(terminal_text(text))


def wrapped(text: str, width: int) -> list[str]:
    """A name in lines. It breaks at a minus between two names if it can, or else between parts."""
    if len(text) <= width:
        return [text]
    first, minus, second = text.partition(" − ")
    if minus and " − " not in second:
        start, *rest = wrapped(second, width - 2)
        return [*wrapped(first, width), f"− {start}", *rest]
    lines = [""]
    for word in re.findall(r"\S+ *", text):
        parts = [word] if len(word.rstrip()) <= width else re.findall(r"[^/_-]*[/_-]* *", word)
        for piece in (part[k : k + width] for part in parts for k in range(0, len(part), width)):
            if len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]


def for_notebook(parts: Sequence[str]) -> str:
    """Pieces of HTML as one, in which MathJax will not take "$5 to $10" for a formula."""
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


@dataclass(frozen=True)
class Table:
    """Cells of plain text. The first `text_columns` are set left, and the numbers right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1

    def _lines(self, escape: Callable[[object], str]) -> list[list[str]]:
        return [[escape(cell) for cell in row] for row in [self.header, *self.rows]]

    def _left(self) -> list[bool]:
        return [column < self.text_columns for column in range(len(self.header))]

    def to_text(self) -> str:
        lines = self._lines(terminal_text)
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])

        def pad(cell: str, width: int, left: bool) -> str:
            room = " " * (width - _width(cell))
            return cell + room if left else room + cell

        return "\n".join("  ".join(map(pad, row, widths, self._left())).rstrip() for row in lines)

    def to_markdown(self) -> str:
        lines = self._lines(markdown_text)
        lines.insert(1, [":--" if left else "--:" for left in self._left()])
        return "\n".join(f"| {' | '.join(row)} |" for row in lines)

    def to_latex(self) -> str:
        """A tabular, which needs the booktabs package."""
        header, *rows = (" & ".join(row) + r" \\" for row in self._lines(latex_text))
        layout = "".join("l" if left else "r" for left in self._left())
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([rf"\begin{{tabular}}{{{layout}}}", *body, r"\end{tabular}"])

    def to_html(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            sides = ("left" if left else "right" for left in self._left())
            pairs = zip(row, sides, strict=True)
            cells = (f'<{tag} style="text-align:{side}">{cell}</{tag}>' for cell, side in pairs)
            return f"<tr>{''.join(cells)}</tr>"

        header, *rows = self._lines(html_text)
        body = "\n".join(line("td", row) for row in rows)
        return f"<table>\n<thead>{line('th', header)}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"
