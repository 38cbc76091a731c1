"""What `describe` returns."""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from typing import Any

from puma_fast._results.base import Result
from puma_fast._results.markup import for_notebook, html_text, terminal_text

_BETTER = {True: "higher", False: "lower", None: "neither, unless compare is told"}
_WIDTH = 88


@dataclass(frozen=True, repr=False)
class Description(Result):
    """What a metric measures, what it takes, and how to read its score.

    Attributes
    ----------
    name
        The metric's name.
    summary
        What it measures, in a sentence.
    formula
        How it is computed, in terms of its data and options.
    data
        Each form that the positional data may take: by argument, what it holds for an item.
    options
        Each option's default. None leaves it to the data, unless the formula says that it is
        needed.
    range
        The least and the greatest score that there can be.
    higher_is_better
        Which way it improves, or None if it has no direction.
    """

    name: str
    summary: str
    formula: str
    data: list[dict[str, str]]
    options: dict[str, Any]
    range: tuple[float, float]
    higher_is_better: bool | None

    def _entries(self) -> dict[str, list[str]]:
        """The lines under each heading."""
        forms = ["; ".join(f"{name}: {what}" for name, what in form.items()) for form in self.data]
        options = (f"{name}={'' if v is None else repr(v)}" for name, v in self.options.items())
        return {
            "Formula": [self.formula],
            "Data": [*forms[:1], *(f"or {form}" for form in forms[1:])],
            "Options": [", ".join(options)],
            "Range": [_range_in_words(*self.range)],
            "Better": [_BETTER[self.higher_is_better]],
        }

    def __repr__(self) -> str:
        lines = textwrap.wrap(terminal_text(f"{self.name}: {self.summary}"), _WIDTH)
        for heading, texts in self._entries().items():
            for place, text in enumerate(texts):
                lines += textwrap.wrap(
                    terminal_text(text),
                    _WIDTH,
                    initial_indent=f"  {'' if place else heading:9}",
                    subsequent_indent=" " * 11,
                    break_on_hyphens=False,
                )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        style = 'style="text-align:left;vertical-align:top"'
        rows = "\n".join(
            f"<tr><th {style}>{heading}</th>"
            f"<td {style}>{'<br>'.join(map(html_text, texts))}</td></tr>"
            for heading, texts in self._entries().items()
        )
        title = f"<p><b>{html_text(self.name)}</b>: {html_text(self.summary)}</p>"
        return for_notebook([title, "<table>", rows, "</table>"])


def _range_in_words(low: float, high: float) -> str:
    if math.isinf(low):
        return "any number" if math.isinf(high) else f"up to {high:g}"
    return f"{low:g} and up" if math.isinf(high) else f"{low:g} to {high:g}"
