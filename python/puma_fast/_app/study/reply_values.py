"""What a few words of a reply say: a class, a number, or neither."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any

from puma_fast._app.study.labels import Classes, folded
from puma_fast.io._numbers import readings, unwrapped

_DECORATION = " \t\r\n*_`'\"“”‘’"
_LATEX_WRAPPER = re.compile(r"\\(?:boxed|fbox|text[a-z]{0,4}|math[a-z]{2,4})\s?\{([^{}]*)\}")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d{1,15})\}\{([1-9]\d{0,14})\}")
_LATEX_SPACING = re.compile(r"\\[()\[\],!]|\\?[$€£]|\\(?=[% ])")
_BRACKETED = re.compile(r"[(\[{]*([^,()\[\]{}]+)[)\]}]*")
_INTRODUCTION = re.compile(r"(?:an?|option|choice|about|approximately|maybe|probably) +", re.I)
_POINTS = re.compile(r"(?<=\d) ?(?:story points?|points?|sp)\Z", re.I)
_UNIT = re.compile(r"(?<=\d)(?: *°|\^\{?\\circ\}?| +[^\W\d_]+(?:[ /][^\W\d_]+){0,2})\Z")
_UNKNOWN = re.compile(r"\A[a-z] ?= ?")
_CHANGES_THE_NUMBER = re.compile(
    r"\b(?:hundred|thousand|[mb]illion|trillion|k|half|percent|pi|squared"
    r"|or|to|plus|minus|is)s?\b",
    re.I,
)


def without_latex(text: str) -> str:
    for _ in range(3):  # as in \boxed{\textbf{\text{B}}}
        text = _LATEX_WRAPPER.sub(r"\1", text)
    return _LATEX_SPACING.sub("", text).replace("{,}", ",").replace(r"\dfrac", r"\frac")


def bare(text: str) -> str:
    """Without Markdown, LaTeX, quotes, brackets and a closing stop."""
    text = _undecorated(without_latex(text))
    inner = _BRACKETED.fullmatch(text)
    return _undecorated(inner[1]) if inner else text


def _undecorated(text: str) -> str:
    return text.lstrip(_DECORATION + "#").rstrip(_DECORATION + ".!。")


def number(text: str) -> float | None:
    """Each reply has its own decimal mark. 1.250 is taken at face value; 1,250 could be either."""
    if fraction := _LATEX_FRACTION.fullmatch(text):
        return int(fraction[1]) / int(fraction[2])
    values = readings(text)
    if len(values) == 2:
        return values["."] if abs(values["."]) <= abs(values[","]) else None
    return next(iter(values.values()), None)


def as_text(value: Any) -> str | None:
    """Of one JSON value. A list or an object is not one."""
    if value is None or isinstance(value, dict | list):
        return None
    return value if isinstance(value, str) else json.dumps(value)


class Expected:
    """The answers that a task expects: its classes, or without those, numbers.

    If the classes are all numbers or all letters, so is any other number or capital letter. A
    wrong answer to a sum is seldom the true answer to another.
    """

    def __init__(self, classes: Classes | None) -> None:
        self._classes = classes
        names = [] if classes is None else classes.names
        shared = Counter(map(bare, names))
        self._by_bare_name = {bare(name): name for name in names if shared[bare(name)] == 1}
        self.numbers = all(map(readings, names))
        self.letters = bool(names) and all(len(name) == 1 and name.isalpha() for name in shared)
        self.most_words = max([2, *(len(name.split()) for name in names)])
        self._in_any_case = set(map(folded, names))

    def identity(self, answer: str) -> object:
        """What two spellings of one answer share."""
        if self._classes is not None and (name := self._classes.find(answer)) is not None:
            return name
        return folded(answer) if (value := number(answer)) is None else value

    def text_of(self, value: Any) -> str | None:
        """Of a JSON value. As in a cell, a list of one value is that value."""
        unwraps = self._classes is None or self._classes.unwraps
        single = isinstance(value, list) and len(value) == 1 and unwraps
        return as_text(value[0] if single else value)

    def as_cell(self, answer: str) -> str | None:
        """The answer as a file's cell would have it. None if it is no number where one is due."""
        if self._classes is not None:
            return answer
        return None if (value := number(answer)) is None else repr(value)

    def find(self, text: str, units: bool = False) -> str | None:
        """The answer that the whole text is. With `units`, "16 eggs" and "x = 16" are 16."""
        if (answer := self._exactly(text.strip()) or self._exactly(_undecorated(text))) is not None:
            return answer
        text = bare(text)
        if (answer := self._exactly(text)) is None and (lead := _INTRODUCTION.match(text)):
            answer = self._exactly(text := bare(text[lead.end() :]))
        if answer is None and self.numbers:
            text = _UNKNOWN.sub("", text) if units else text
            unit = _POINTS.search(text) or (_UNIT.search(text) if units else None)
            if unit and not _CHANGES_THE_NUMBER.search(unit[0]):
                text = text[: unit.start()]
            answer = self._exactly(text)
        return answer

    def _exactly(self, text: str) -> str | None:
        if self._classes is None:
            text = unwrapped(text) or text
            return text if readings(text) or _LATEX_FRACTION.fullmatch(text) else None
        # Where letter case counts, a class in another case is an answer, though a wrong one.
        if self._classes.find(text) is not None or folded(text) in self._in_any_case:
            return text
        if text in self._by_bare_name:
            return self._by_bare_name[text]
        if self.numbers and "." in readings(text := text.rstrip("%.")):
            return text.replace(",", "")
        return text if self.letters and len(text) == 1 and text.isupper() else None
