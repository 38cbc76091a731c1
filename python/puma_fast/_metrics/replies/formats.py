"""Strict readers of JSON, YAML and Markdown tables, for text that may hold anything.

Each returns JSON's types or raises ValueError with the reason, in bounded depth and memory.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import accumulate
from typing import Any, NamedTuple, NoReturn

import numpy as np

from puma_fast._base import Array, Bools, Ints
from puma_fast._kernels import kernels
from puma_fast._messages import InputError, MissingExtraError, counted, how_to_install, show

_MOST_DEPTH = 100
_MOST_YAML_CHARACTERS = 100_000  # ruamel.yaml can take seconds for this much.
_MOST_EXPANDED = 1_000_000
_MOST_DIGITS = 4300  # Python's own default limit, past which conversion is too slow.
_TOO_DEEP = f"nested more than {_MOST_DEPTH} levels deep"


def need(module: str, purpose: str) -> Any:
    """A module of the `parse` extra."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"{purpose} needs {module}; {how_to_install('parse')}") from error


# JSON

# The closing quote is optional, or an open string would be scanned again from each escape.
JSON_STRING = r'"[^"\\]*(?:\\[\s\S][^"\\]*)*"?'


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        repeated = next(key for key, _ in pairs if mapping.pop(key, pairs) is pairs)
        raise InputError(f"the key {show(repeated)} is repeated")
    return mapping


def _finite(text: str) -> float:
    number = float(text)
    if number - number:
        raise InputError(f"the number {show(text)} is too large")
    return number


def _constant(text: str) -> NoReturn:
    raise InputError(f"{text} is not JSON")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=_finite, parse_constant=_constant
)


def _depth(text: str) -> int:
    brackets = re.findall(r"[\[\]{}]", re.sub(JSON_STRING, "", text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)


def read_json(text: str) -> Any:
    """RFC 8259, without repeated keys or numbers past float64."""
    if text.count("[") + text.count("{") > _MOST_DEPTH and _depth(text) > _MOST_DEPTH:
        raise InputError(_TOO_DEEP)
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise InputError(f"{problem} at line {error.lineno}, column {error.colno}") from None


def _joined(texts: Iterable[Any]) -> tuple[Array, Ints]:
    """The bytes of them all, and the offsets that part them. What is no text is empty."""
    parts = [t.encode("utf-8", "surrogatepass") if isinstance(t, str) else b"" for t in texts]
    sizes = np.fromiter(map(len, parts), np.int64, len(parts))
    return np.frombuffer(b"".join(parts), np.uint8), np.append(0, sizes.cumsum())


def surely_json(texts: list[Any], required: Iterable[str]) -> Bools:
    """Where `read_json` would surely give an object with these keys, or with none also a list.

    This is several times faster than reading. False leaves the question open.
    """
    sure = np.empty(len(texts), bool)
    kernels.vouch_json(_joined(texts), _joined(set(required)), _MOST_DEPTH, sure)
    return sure


# YAML

_TAG = "tag:yaml.org,2002:"
# The core schema. ruamel.yaml's own loader adds dates, merge keys and other types of YAML 1.1.
_SCALARS = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+",
    "float": r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"
    r"|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)",
}


class _Node(NamedTuple):
    value: Any
    size: int
    """About its characters, with aliases written out."""
    height: int


def _scalar(event: Any, tag: str | None) -> Any:
    text = event.value
    if tag in ("!", _TAG + "str") or (tag is None and event.style):
        return text
    kinds = (kind for kind in _SCALARS if tag in (None, _TAG + kind))
    kind = next((kind for kind in kinds if re.fullmatch(_SCALARS[kind], text)), None)
    if kind == "int":
        # In hexadecimal a sixth fewer digits write the same number.
        if len(text) > _MOST_DIGITS * 4 // 5:
            raise InputError(f"the number {show(text)} is too large")
        return int(text, 0 if text[:2] in ("0o", "0x") else 10)
    if kind == "float":
        return float(text.replace(".", "")) if text[-1].isalpha() else _finite(text)
    if kind is None and tag is not None:
        raise InputError(f"the tag {show(tag)} is not allowed on {show(text)}")
    return text if kind is None else None if kind == "null" else text.lower() == "true"


def _node(event: Any, events: Iterator[Any], anchors: dict[str, _Node], room: int) -> _Node:
    """The value that starts at `event`, which may be nested `room` levels deep."""
    kind = type(event).__name__
    if kind == "AliasEvent":
        if event.anchor not in anchors:
            raise InputError(f"the alias {show(event.anchor)} names no finished value")
        if anchors[event.anchor].height > room:
            raise InputError(_TOO_DEEP)
        return anchors[event.anchor]
    tag = None if event.tag is None else str(event.tag)
    if kind == "ScalarEvent":
        node = _Node(_scalar(event, tag), len(event.value), 0)
    else:
        is_mapping = kind == "MappingStartEvent"
        if tag not in (None, "!", _TAG + ("map" if is_mapping else "seq")):
            raise InputError(f"the tag {show(tag)} is not allowed")
        if room == 0:
            raise InputError(_TOO_DEEP)
        anchors.pop(event.anchor, None)
        parts = []
        while not type(inner := next(events)).__name__.endswith("EndEvent"):
            parts.append(_node(inner, events, anchors, room - 1))
        values = [part.value for part in parts]
        node = _Node(
            _mapping(values) if is_mapping else values,
            sum(part.size + 1 for part in parts),
            1 + max((part.height for part in parts), default=0),
        )
    if node.size > _MOST_EXPANDED:
        raise InputError(f"its aliases expand to over {_MOST_EXPANDED:,} characters")
    if event.anchor is not None:
        anchors[event.anchor] = node
    return node


def _mapping(keys_and_values: list[Any]) -> dict[str, Any]:
    """Keys become text, as in JSON, which is all that a JSON Schema can speak of."""
    keys = keys_and_values[::2]
    if any(isinstance(key, list | dict) for key in keys):
        raise InputError("a key is a list or a mapping")
    names = (key if isinstance(key, str) else json.dumps(key) for key in keys)
    return _unique(list(zip(names, keys_and_values[1::2], strict=True)))


def _yaml_events(text: str) -> Iterator[Any]:
    yaml = need("ruamel.yaml", 'format="yaml"')
    try:
        yield from yaml.YAML(typ="safe", pure=True).parse(text)
    except Exception as error:  # Odd directives and escapes raise built-in errors of many kinds.
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{problem}{f' at line {mark.line + 1}' if mark else ''}") from None


def read_yaml(text: str) -> Any:
    """One document of YAML 1.2. It is built from the parser's events, so no tag can run code."""
    if len(text) > _MOST_YAML_CHARACTERS:
        raise InputError(f"longer than {_MOST_YAML_CHARACTERS:,} characters")
    if _depth(text) > _MOST_DEPTH:  # The parser reads ahead, in time quadratic in open brackets.
        raise InputError(_TOO_DEEP)
    events, documents = _yaml_events(text), []
    for event in events:
        if type(event).__name__ == "DocumentStartEvent":
            documents.append(_node(next(events), events, {}, _MOST_DEPTH).value)
    if len(documents) != 1:
        raise InputError(f"{counted(len(documents), 'YAML document')} in place of one")
    return documents[0]


# Markdown


def _cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line)
    cells = cells[line.startswith("|") : None if cells[-1] else -1]
    return [cell.strip().replace("\\|", "|") for cell in cells]


def is_table_rule(line: str) -> bool:
    """Whether this is the row of dashes under a table's header."""
    cells = _cells(line.strip()) if "|" in line else []
    return bool(cells) and all(re.fullmatch(":?-+:?", cell) for cell in cells)


def read_markdown(text: str) -> list[dict[str, str]]:
    """A pipe table as a dict per row. GitHub would pad or cut a ragged row; here it fails."""
    lines = [line.strip() for line in text.strip().split("\n")]
    if len(lines) < 2 or "|" not in lines[0] or not is_table_rule(lines[1]):
        raise InputError("it does not start with a header row and a row of dashes")
    header, rows = _cells(lines[0]), []
    for number, line in enumerate(lines[1:], 2):
        if "|" not in line:
            raise InputError(f"line {number} is not a table row")
        if len(cells := _cells(line)) != len(header):
            raise InputError(f"line {number} has {counted(len(cells), 'cell')}, not {len(header)}")
        rows.append(_unique(list(zip(header, cells, strict=True))))
    if len(rows) == 1:
        raise InputError("the table has no rows")
    if lines[0].endswith("|") and not re.search(r"(?<!\\)\|$", lines[-1]):
        raise InputError("the last row is cut off")
    return rows[1:]
