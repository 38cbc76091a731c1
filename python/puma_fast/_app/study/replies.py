"""Predictions from a column of raw replies, and the audit of those that gave none."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl

import puma_fast as pf
from puma_fast._app.study.evidence import (
    LONGEST,
    Evidence,
    Found,
    Prose,
    fields,
    is_aside,
)
from puma_fast._app.study.labels import folded
from puma_fast._app.study.lists import list_in
from puma_fast._app.study.reply_sets import ExpectedSets, SetProse
from puma_fast._app.study.reply_values import Expected, as_text
from puma_fast._app.study.study import Entry
from puma_fast._app.vocabulary import how_to_set
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast._metrics.replies.extraction import without_thinking
from puma_fast._metrics.replies.parser import FORMAT_FAILURE, OK, PARSE_FAILURE

AUDIT_COLUMNS = ("reading", "excerpt")
"""They are null where a reply plainly gave its answer."""
_IMPLIED = "implied"
_CERTAINTY = re.compile("confidence|probability|certainty")
_READINGS = {
    PARSE_FAILURE: ("parse failure", "empty, broken or with no single answer"),
    FORMAT_FAILURE: ("format failure", "the wrong fields or kind of value"),
    _IMPLIED: ("implied answer", "taken from how a reply opens or a line ends"),
}


class _Reply(NamedTuple):
    text: str
    """Without its thinking. Empty if it was cut off there."""
    value: Any
    """The JSON in it, if any."""
    is_json: bool
    """Whether it is that and nothing else."""
    is_whole: bool
    """Whether it had no thinking."""


class _Reading(NamedTuple):
    answer: str | None
    status: str | None = None
    """A key of `_READINGS`, if there is something to say."""
    strict: bool = False


def read_replies(
    replies: pl.Series, kind: str | Expected, key: str | None, hint: str | None
) -> tuple[pl.DataFrame, str | None]:
    """Each reply's `answer` as text, whether it was `strict`ly formed, and the `AUDIT_COLUMNS`.

    Also the JSON key, if one was read. `hint` is the one to prefer if several could hold the
    answer. `kind` is the `Expected` labels or numbers, or else one of `Kinds`.
    """
    texts = replies.to_list()
    parsed = pf.parse_rate(texts)
    found = list(map(_as_reply, texts, parsed.values, parsed.strict_statuses))
    if isinstance(kind, Expected):
        column = _Column(found, kind, key, hint)
        key = key or column.likely_key(replies.name)
        readings = [column.read(reply, key) for reply in found]
    else:
        readings = [_whole(reply, kind, key) for reply in found]
    frame = {
        # JSON can spell half of a surrogate pair, which polars cannot hold.
        "answer": [r.answer and r.answer.encode("utf-8", "replace").decode() for r in readings],
        "strict": [reading.strict for reading in readings],
        "reading": [reading.status for reading in readings],
        "excerpt": [r.status and _excerpt(t or "") for r, t in zip(readings, texts, strict=True)],
    }
    schema = {name: pl.Boolean if name == "strict" else pl.String for name in frame}
    was_read = any(_at_key(reply, key) is not None for reply in found)
    return pl.DataFrame(frame, schema), key if was_read else None


def unread(system: str, rows: pl.DataFrame) -> list[Entry]:
    """The replies that gave no answer, or only implied one, with the most common as examples."""
    entries = []
    for status, (noun, meaning) in _READINGS.items() if "reading" in rows else ():
        if excerpts := Counter(rows.filter(pl.col("reading") == status)["excerpt"]):
            examples = show_some([text for text, _ in excerpts.most_common()], 3)
            text = f"{counted(excerpts.total(), noun)} ({meaning}): {examples}."
            entries.append(Entry(status, system, excerpts.total(), text))
    return entries


def as_failures(replies: pl.Series) -> pl.DataFrame:
    """The `AUDIT_COLUMNS` of replies in which another program found no answer."""
    texts = replies.to_list()
    parsed = pf.parse_rate(texts)
    found = map(_as_reply, texts, parsed.values, parsed.strict_statuses)
    statuses = [_failure(reply).status for reply in found]
    return pl.DataFrame({"reading": statuses, "excerpt": [_excerpt(t or "") for t in texts]})


def _excerpt(text: str) -> str:
    """Its start and its end, where answers stand."""
    text = " ".join(text.split())
    return text if len(text) <= 52 else f"{text[:20]} … {text[-29:]}"


def _as_reply(raw: str | None, value: Any, status: str) -> _Reply:
    try:
        text = without_thinking(raw or "")
    except ValueError:
        text = ""
    return _Reply(text.strip(), value, status == OK, text == raw)


def _at_key(reply: _Reply, key: str | None) -> Any:
    if key is None or not isinstance(reply.value, dict):
        return None
    return next((value for name, value in reply.value.items() if folded(name) == folded(key)), None)


def _failure(reply: _Reply) -> _Reading:
    is_data = isinstance(reply.value, dict) or (reply.is_json and isinstance(reply.value, list))
    return _Reading(None, FORMAT_FAILURE if is_data else PARSE_FAILURE)


def _whole(reply: _Reply, kind: str, key: str | None) -> _Reading:
    """A text or a list of ids: all of the reply, or what its JSON has at the key."""
    value, strict = _at_key(reply, key), reply.is_json
    if kind == "ids":
        value = reply.value if isinstance(reply.value, list) else value
        answer = json.dumps(value) if isinstance(value, dict | list) else as_text(value)
    elif kind == "text" and key is None:
        answer, strict = reply.text or None, reply.is_whole
    else:
        answer = as_text(value)
    return _failure(reply) if answer is None else _Reading(answer, strict=strict)


class _Column:
    """Replies that should each give a class or a number. Together they show where it stands."""

    def __init__(
        self, replies: list[_Reply], expected: Expected, key: str | None, hint: str | None
    ) -> None:
        self._replies, self._expected = replies, expected
        self._hint = None if hint is None else folded(hint)
        prose = SetProse if isinstance(expected, ExpectedSets) else Prose
        self._usual = prose.usual_names
        self._answer_keys = {*self._usual, self._hint, key and folded(key)}
        texts = Counter(reply.text for reply in replies if reply.text and not _is_data(reply))
        self._prose = prose(expected, [key] if key else self._likely_names(texts), bool(key))
        self._in_prose = {text: self._prose.read(text) for text in texts}

    def read(self, reply: _Reply, key: str | None) -> _Reading:
        """JSON comes first, and then the prose by its own order."""
        found = self._in_prose.get(reply.text)
        answer = self._expected.text_of(_at_key(reply, key)) or ""
        if key is not None and answer.strip() and not self._is_quoted(key, answer, found):
            return self._reading(self._in_json(answer), None, reply.is_json)
        if found is None:
            return _failure(reply)
        if len(found.answers) > 1:
            return _Reading(None, PARSE_FAILURE)
        (answer,) = found.answers
        status = _IMPLIED if found.evidence == Evidence.IMPLIED else None
        is_list = isinstance(self._expected, ExpectedSets) and list_in(reply.text) is not None
        is_bare = answer == reply.text or is_list
        return self._reading(answer, status, reply.is_whole and is_bare)

    def _reading(self, answer: str, status: str | None, strict: bool) -> _Reading:
        cell = self._expected.as_cell(answer)
        return _Reading(None, FORMAT_FAILURE) if cell is None else _Reading(cell, status, strict)

    def _in_json(self, value: str) -> str:
        """A label in JSON is as written, but a letter or a number may be dressed: "(B)"."""
        if self._expected.numbers or self._expected.letters:
            answers = self._prose.in_value(value) if len(value) <= LONGEST else []
            return answers[0] if len(answers) == 1 else value
        return value

    def _is_quoted(self, key: str, value: str, found: Found | None) -> bool:
        """Whether JSON is only a sample, in a reply that states its answer elsewhere."""
        if found is None or found.evidence > Evidence.NAMED:
            return False
        return not (folded(key) in self._answer_keys and self._fits(value))

    def _fits(self, value: str) -> bool:
        return len(value) <= LONGEST and self._expected.find(value) is not None

    def likely_key(self, column: str) -> str | None:
        """The key of the JSON replies that mostly holds an expected answer."""
        votes: Counter[str] = Counter()
        for reply in self._replies:
            for key, value in reply.value.items() if isinstance(reply.value, dict) else ():
                text, found = self._expected.text_of(value), self._in_prose.get(reply.text)
                if text is not None and not self._is_quoted(key, text, found):
                    votes[folded(key)] += self._fits(self._in_json(text))
        plain = Counter(
            {key: votes[key] for key in votes if key == self._hint or not is_aside(key)}
        )
        others = Counter({key: votes[key] for key in votes if not _CERTAINTY.search(key)})
        keys = self._leading(plain) or _among(list(plain), self._usual)[:1] or self._leading(others)
        if len(keys) > 1:
            raise InputError(
                f"The replies in column {show(column)} could hold their answer under "
                f"{show_some(keys)}; choose with {how_to_set('key')}."
            )
        return keys[0] if keys else None

    def _likely_names(self, texts: Counter[str]) -> list[str]:
        """What most replies write before their answer, as in "Priority: high"."""
        votes: Counter[str] = Counter()
        seen: defaultdict[str, set[str]] = defaultdict(set)
        for text, count in texts.items():
            for name, value in dict(fields(text)).items():
                if answer := self._expected.find(value):
                    votes[name] += count
                    seen[name].add(answer)
        # A field that never varies is no evidence of being the answer.
        return [
            name
            for name in self._leading(votes)
            if 2 * votes[name] >= texts.total() and (len(seen[name]) > 1 or name == self._hint)
        ]

    def _leading(self, votes: Counter[str]) -> list[str]:
        """Those with over half the most votes. The truth's name or an answer's breaks a tie."""
        most = max(votes.values(), default=0)
        names = sorted(name for name, count in votes.items() if 2 * count > most)
        return _among(names, [self._hint]) or _among(names, self._usual) or names


def _among(names: list[str], wanted: Iterable[str | None]) -> list[str]:
    return [name for name in wanted if name is not None and name in names]


def _is_data(reply: _Reply) -> bool:
    return reply.is_json and isinstance(reply.value, dict)
