"""Replies that give a set of labels. They are read by the same order of evidence as one label.

Until `ExpectedSets.as_cell`, an answer is the text of a list, or of labels in a row.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from puma_fast._app.study.evidence import ANSWER_NAMES, LONGEST, Evidence, Found, Prose, is_aside
from puma_fast._app.study.labels import Classes, folded, only_ones
from puma_fast._app.study.lists import list_in
from puma_fast._app.study.reply_values import Expected, bare

_SEPARATOR = re.compile(r"[,;|\n，、]")
_AND = re.compile(r"(?:^|\s)(?:and also|and|also|as well as|plus|&)\s", re.I)
_OR = re.compile(r"\sor\s", re.I)
_REMARK = re.compile(r"\s\([^()]*\)")
_EXPLANATION = re.compile(r"[.!]\s|。|\s[(–—-]\s?(?!\d)|,?\s(?:because|since|which)\b")
_BULLET = re.compile(r"\A\s{0,8}(?:[-*•]|\d{1,2}[.)])\s")
_BRACKETS = re.compile(r"\[[^\[\]]*\]")


class ExpectedSets(Expected):
    """Sets of the classes. Without classes, the labels are whole numbers.

    `width` is that of an indicator table. `written` are the true cells, if they are text.
    """

    def __init__(
        self, classes: Classes, width: int | None = None, written: Iterable[str] = ()
    ) -> None:
        super().__init__(classes)
        self.numbers = self.letters = False
        self._known, self._width = classes, width
        self._written = set(written)
        self._cells = only_ones((self._key(list_in(cell) or ()), cell) for cell in self._written)

    def identity(self, answer: str) -> object:
        return self._key(self._labels(answer))

    def find(self, text: str, units: bool = False) -> str | None:
        """A list with a class in it, or words in a row that are all classes."""
        if (listed := _listed(text)) is not None:
            return _undressed(text) if not listed or any(map(self._is_class, listed)) else None
        if folded(bare(text)) == "none" and not self._is_class("none"):
            return "[]"
        labels = self._labels(text)
        return json.dumps(labels) if labels and all(map(self._is_class, labels)) else None

    def stated(self, text: str) -> str | None:
        """A stated label may be no class, if it is short enough to be a label."""
        if _listed(text) is not None:
            return _undressed(text)
        labels = [one for one in self._labels(text) if self._is_class(one) or not is_aside(one)]
        short = (self._is_class(one) or len(one.split()) <= self.most_words for one in labels)
        return json.dumps(labels) if labels and all(short) else None

    def has_class(self, answer: str) -> bool:
        return any(map(self._is_class, self._labels(answer)))

    def text_of(self, value: Any) -> str | None:
        if not isinstance(value, list):
            return super().text_of(value)
        return None if _listed(text := json.dumps(value)) is None else text

    def as_cell(self, answer: str) -> str | None:
        """In the truth's own spelling, as `accuracy` needs. None if it is of another kind."""
        if answer in self._written:
            return answer
        labels = self._labels(answer)
        if any(label is None or label != label for label in labels):
            return None
        is_other_kind = _listed(answer) is not None and not answer.startswith("[")
        if not is_other_kind and (cell := self._cells.get(self._key(labels))) is not None:
            return cell
        if self._known.names:
            return answer if is_other_kind else json.dumps(labels)
        if not all(map(self._is_class, labels)):
            return None
        numbers = list(map(int, labels))
        fits = self._width is None or (len(numbers) == self._width and set(numbers) <= {0, 1})
        return json.dumps(numbers) if fits else None

    def _labels(self, text: str) -> list[Any]:
        if (listed := _listed(text)) is not None:
            return listed
        # A class's own name may hold a comma or an "and".
        parts = [text]
        for separator in (_SEPARATOR, _AND):
            split = ([one] if self._is_class(bare(one)) else separator.split(one) for one in parts)
            parts = [part for own in split for part in own]
        words = (part.strip() for part in parts if bare(part))
        return [word if self._known.find(word) else bare(word) for word in words]

    def _is_class(self, label: Any) -> bool:
        if self._known.names:
            return self._known.find(label) is not None
        return isinstance(label, bool) or re.fullmatch(r"-?[0-9]{1,18}", str(label)) is not None

    def _key(self, labels: Iterable[Any]) -> tuple[object, ...]:
        """Among classes that are text, the number 1 is not "1" as a program prints them."""
        if not self._known.names:
            return tuple(map(str, labels))
        return tuple(
            self._known.find(one) or folded(one) if isinstance(one, str) else one for one in labels
        )


def _undressed(text: str) -> str:
    return text.strip().strip("*`").rstrip(".")


def _listed(text: str) -> list[Any] | None:
    """The labels of a list as a program writes it."""
    labels = list_in(_undressed(text))
    return None if any(isinstance(label, list | dict) for label in labels or ()) else labels


class SetProse(Prose):
    usual_names: Sequence[str] = (*ANSWER_NAMES, "answers", "labels", "predictions")
    looser_names: Sequence[str] = (*Prose.looser_names, "classes", "categories", "types", "tags")
    _expected: ExpectedSets

    def read(self, text: str) -> Found | None:
        if not self._only_named and (whole := self._expected.find(text)):
            return Found(Evidence.ALONE, [whole])
        text = _BRACKETS.sub(lambda found: " ".join(found[0].split()), text)
        found = super().read(self._in_one_line(text))
        # A line that merely ends in several labels is as likely to list the choices.
        return None if found is None or found.evidence == Evidence.IMPLIED else found

    def _in_one_line(self, text: str) -> str:
        """With a list that has a line for each label joined by commas."""
        lines: list[list[str]] = []
        in_list = False
        for line in filter(str.strip, text.splitlines()):
            item = _BULLET.sub("", line)
            head = _EXPLANATION.split(item.partition(": ")[0], maxsplit=1)[0]
            if item != line and len(head) < LONGEST and self._expected.find(head):
                item = head
            is_short = item != line and ":" not in item and self._expected.stated(item)
            is_item = len(item) < LONGEST and "[" not in item and self._expected.find(item)
            if in_list and (is_item or is_short):
                lines[-1].append(item)
            else:
                lines.append([item if is_item or is_short else line])
                in_list = bool(is_item or is_short or line.rstrip().endswith(","))
        return "\n".join(", ".join(items) for items in lines)

    def in_value(self, value: str) -> list[str]:
        if answer := len(value) < LONGEST and self._expected.find(value):
            return [answer]
        answers = self._unexpected(value)
        return answers if any(map(self._expected.has_class, answers)) else []

    def _unexpected(self, value: str) -> list[str]:
        """Two, for "ui or db". None if labels may be lost: it was cut short, or goes on later."""
        head, *rest = _EXPLANATION.split(_REMARK.sub("", value))
        is_cut = len(value) >= LONGEST and not rest
        if is_cut or any(map(self._expected.has_class, rest)):
            return []
        answers = [self._expected.stated(choice) for choice in _OR.split(head)]
        return list(filter(None, answers)) if all(answers) else []
