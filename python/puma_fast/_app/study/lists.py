"""Lists in text cells, as JSON, Python, NumPy, PyTorch and R write them. Nothing is evaluated."""

from __future__ import annotations

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from puma_fast._messages import InputError
from puma_fast.io._numbers import CONSTRUCTOR

ADVICE = 'write a list as ["a", "b"].'
START = rf"(?i)^\s*(?:[\[{{(]|set\(|{CONSTRUCTOR})"
"""What a list begins with, for `re` and for polars."""

_DEEPEST = 16
_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "nan": None}
_CONSTANTS |= {"np.true_": True, "np.false_": False}
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9]\d{0,99})(?:\.\d*)?|\.\d+|inf)(?:e[+-]?\d+)?", re.I | re.A)


def _tokens(marks: str) -> re.Pattern[str]:
    return re.compile(
        rf"""\s*(?:(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
        |(?P<open>[\[{{(]|set\(|{CONSTRUCTOR})
        |(?P<close>[\]}}]|(?:,\ [a-z_]+=(?:[^()]|\([^()]*\)){{1,99}})?\))
        |(?P<mark>[{marks}])
        |(?P<bare>[^{marks}"'()\[\]{{}}\s][^{marks}"'()\[\]{{}}]*))""",
        re.I | re.S | re.X,
    )


# Outside braces a colon is part of a word, as in [doc:1, doc:2].
_IN_LIST, _IN_BRACES = _tokens(","), _tokens(",:")


class Word(str):
    """An item without quotes, as in [ui, db]."""


def parsed(text: str) -> list[Any] | dict[Any, Any]:
    """The message of its InputError completes the sentence "The cell ..."."""
    if not re.match(START, text):
        raise InputError("is no list")
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if text.count("[") + text.count("{") <= _DEEPEST:
            return value  # type: ignore[no-any-return]
    value, end = _value(text, 0, _IN_LIST, 0)
    if text[end:].strip():
        raise InputError("goes on after its list")
    return value if isinstance(value, list | dict) else [value]


def list_in(text: str) -> list[Any] | None:
    """The list that the text is, if it is one."""
    try:
        value = parsed(text)
    except InputError:
        return None
    return value if isinstance(value, list) else None


def _value(text: str, start: int, tokens: re.Pattern[str], depth: int) -> tuple[Any, int]:
    """The bracket that opens at `start`, and where it ends."""
    if depth >= _DEEPEST:
        raise InputError(f"has lists within lists over {_DEEPEST} deep")
    token = tokens.match(text, start)
    assert token is not None
    opener, end = token["open"], token.end()
    tokens = _IN_BRACES if opener == "{" else _IN_LIST
    items: list[Any] = []
    marks: list[str] = []
    while token := tokens.match(text, end):
        if token["open"]:
            item, end = _value(text, end, tokens, depth + 1)
            items.append(item)
            continue
        end = token.end()
        if token["close"]:
            if token["close"][-1] != _CLOSERS[opener[-1]]:
                break
            return _closed(opener, items, marks), end
        if token["mark"]:
            marks.append(token["mark"])
        else:
            items += [_unquoted(token["text"])] if token["text"] else _bare(token["bare"])
    raise InputError("has a bracket or a quote that is not closed")


def _closed(opener: str, items: list[Any], marks: list[str]) -> Any:
    if ":" in marks or (opener == "{" and not items):
        keys = items[::2]
        if 2 * marks.count(":") != len(items) or any(isinstance(k, list | dict) for k in keys):
            raise InputError("has keys and values that do not pair up")
        return dict(zip(keys, items[1::2], strict=True))
    # NumPy leaves out every comma. To leave out some is a mistake, such as a quote in a word.
    if marks and len(marks) not in (len(items) - 1, len(items)):
        raise InputError("lacks a comma or an item")
    if opener == "(" and items and not marks:
        raise InputError("is no list")
    return items[0] if len(opener) > 1 and len(items) == 1 else items


def _unquoted(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    with suppress(ValueError):
        return json.loads(token)  # type: ignore[no-any-return]
    with suppress(ValueError, SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.literal_eval(token)  # type: ignore[no-any-return]
    raise InputError("has a backslash that escapes nothing")


def _bare(run: str) -> list[Any]:
    """Spaces part numbers, as NumPy prints them, but not words."""
    words = run.lower().split()
    if "..." in words:
        raise InputError("was shortened with ... when it was printed")
    if not all(word in _CONSTANTS or _NUMBER.fullmatch(word) for word in words):
        return [Word(run.strip())]
    return [_CONSTANTS[word] if word in _CONSTANTS else _number(word) for word in words]


def _number(word: str) -> float:
    return int(word) if word.lstrip("+-").isdecimal() else float(word)
