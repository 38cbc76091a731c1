"""Predictions from raw replies. A reply that does not plainly give one answer is a failure."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import polars as pl

import puma_fast as pf
from puma_fast._app.study.labels import Classes, folded
from puma_fast._app.vocabulary import how_to_set
from puma_fast._messages import InputError, show, show_some
from puma_fast._metrics.replies.extraction import without_thinking
from puma_fast.io._numbers import readings

_DECORATION = " \t\r*_`'\"“”.!"
# An answer fills a line, or ends one after a colon or "is". A mere mention is none: "not a bug".
_LEAD = re.compile(r"\A|:|\bis(?: an?)?\b", re.I)
_POINTS = re.compile(r"(?<=\d)\s*(story points?|points?|sp)\Z", re.I)
_NO_ANSWER = re.compile(r"\b(confidence|probability|certainty)\W*\Z", re.I)
_DOUBT = re.compile(r"\b((?<!no )doubt|whether|if|unless)\b[^,.;:]*\Z|\bnot\Z", re.I)


def read_replies(
    replies: pl.Series, kind: str, classes: Classes, key: str | None, hint: str | None
) -> tuple[pl.DataFrame, str | None]:
    """Each reply's `answer` as text and whether it was `strict`ly formed; and the JSON key used.

    `hint` is the key to prefer if several could hold the answer.
    """

    def fits(value: Any) -> bool:
        if kind == "label":
            return value is not None and classes.find(value) is not None
        return bool(readings(str(value))) if kind == "number" else False

    texts = replies.to_list()
    parsed = pf.parse_rate(texts)
    objects = [value for value in parsed.values if isinstance(value, dict)]
    field = key or _likely_key(objects, fits, hint, replies.name)
    answers, strict = [], []
    for text, value, status in zip(texts, parsed.values, parsed.strict_statuses, strict=True):
        if field is not None and isinstance(value, dict):
            answer = next((v for k, v in value.items() if folded(k) == folded(field)), None)
            answer = None if kind != "ids" and isinstance(answer, dict | list) else answer
        elif kind == "ids":
            answer = value if isinstance(value, list) else None
        else:
            answer = None if text is None or key else _in_prose(text, kind, fits)
            status = "ok" if text is not None and answer == text.strip() else "extracted"
        answer = _number(answer) if kind == "number" else answer
        answers.append(answer if answer is None or isinstance(answer, str) else json.dumps(answer))
        strict.append(answer is not None and status == "ok")
    # JSON can spell half of a surrogate pair, which polars cannot hold.
    answers = [answer and answer.encode("utf-8", "replace").decode() for answer in answers]
    return pl.DataFrame({"answer": pl.Series(answers, dtype=pl.String), "strict": strict}), field


def _number(answer: Any) -> float | None:
    """Each reply has its own decimal mark. 1.250 is taken at face value; 1,250 could be either."""
    values = readings(str(answer))
    if len(values) == 2:
        return values["."] if abs(values["."]) <= abs(values[","]) else None
    return next(iter(values.values()), None)


def _likely_key(
    objects: list[dict[str, Any]], fits: Callable[[Any], bool], hint: str | None, column: str
) -> str | None:
    votes = Counter(
        folded(key)
        for one in objects
        for key, value in one.items()
        if fits(value) and not _NO_ANSWER.search(key)
    )
    keys = sorted(key for key, count in votes.items() if 2 * count > max(votes.values()))
    if hint is not None and folded(hint) in keys:
        return folded(hint)
    if len(keys) > 1:
        raise InputError(
            f"The replies in column {show(column)} could hold their answer under "
            f"{show_some(keys)}; choose with {how_to_set('key')}."
        )
    return keys[0] if keys else None


def _in_prose(text: str, kind: str, fits: Callable[[Any], bool]) -> str | None:
    try:
        text = without_thinking(text).strip()
    except ValueError:
        return None
    if kind == "text" or fits(text):
        return text or None
    if "{" in text:  # broken JSON, of which no part can be trusted
        return None
    answers = {}
    for line in text.splitlines():
        tail = line[-200:]
        for lead in _LEAD.finditer(tail):
            answer = tail[lead.end() :].lstrip(_DECORATION.replace(".", "")).rstrip(_DECORATION)
            answer = _POINTS.sub("", answer) if kind == "number" else answer
            before = tail[: lead.start()]
            if fits(answer) and not (_NO_ANSWER.search(before) or _DOUBT.search(before)):
                answers[folded(answer)] = answer
                break
    return answers.popitem()[1] if len(answers) == 1 else None
