"""JSON documents and JSON Lines as values, and as a table."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from puma_fast._messages import InputError, argument, keyword, show, show_some
from puma_fast.io._grid import Columns, choose, find_name, name_columns

_GAP = re.compile(r"[\s\ufeff]*")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]"])')
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.I)


def is_json(name: str, text: str) -> bool:
    """Whether a file of this name, which starts with this text, is meant as JSON."""
    named = _JSON_NAME.search(name) and text.lstrip().startswith(("{", "[", "/"))
    return bool(named or _JSON_START.match(text))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {show(key)} occurs twice in one object")
    return record


def json_values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Each of the values that follow one another in the text, with its first line."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, previous, end = 1, 0, 0
    line_end = "\n" if "\n" in text else "\r"
    while (start := _GAP.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, previous = line + text.count(line_end, previous, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            begun = f" in the value that starts on line {line}" * (error.lineno > line > 1)
            raise InputError(
                f"{source}, line {max(line, error.lineno)}, column {error.colno}: not valid JSON"
                f"{begun} ({error.msg}). Correct it, or remove the record if it was cut off."
            ) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source}, from line {line}: {error}; correct the file.") from None
        yield line, value


def read_json(
    text: str, wanted: Sequence[str] | None, table: str | None, source: str, notes: list[str]
) -> tuple[Columns, str]:
    """The wanted columns, and whether their places are lines or records."""
    found = list(json_values(text, source))
    places: Sequence[int] = [line for line, _ in found]
    records = [value for _, value in found]
    unit = "line"
    if len(records) == 1:
        records = _records(records[0], table, source, notes)
        places, unit = range(1, len(records) + 1), "record"
    elif table is not None:
        raise InputError(
            f"{argument('table')} is {show(table)}, but {source} holds only one; leave it out."
        )
    for place, record in zip(places, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(
                f"{source}, {unit} {place}: {show(record)} is not an object; each row must be one, "
                'such as {"truth": "bug", "prediction": "bug"}.'
            )
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise InputError(f"{source} has no rows; check the step that wrote it.")
    names = name_columns(keys, notes)
    key_of = dict(zip(names, keys, strict=True))
    values = {
        name: [record.get(key_of[own]) for record in records]
        for name, own in choose(wanted, names, source).items()
    }
    return Columns(names, values, places), unit


def _records(document: Any, table: str | None, source: str, notes: list[str]) -> list[Any]:
    if table is not None:
        keys = list(document) if isinstance(document, dict) else []
        document = document[find_name(table, keys, source, "table")]
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    parts = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _zipped(document["columns"], document["data"], source)
    if parts and all(isinstance(part, dict) for part in parts):
        return _keyed(document, notes)
    lists = {key: part for key, part in document.items() if isinstance(part, list)}
    tables = [key for key, part in lists.items() if part and isinstance(part[0], dict)]
    if len(tables) > 1:
        raise InputError(
            f"{source} has the tables {show_some(tables)}; choose one with {keyword('table')}."
        )
    if tables:
        notes.append(f"Read the records under the key {show(tables[0])}.")
        return lists[tables[0]]
    if len(lists) < len(parts):
        return [document]
    if len({len(part) for part in parts}) > 1:
        lengths = ", ".join(f"{show(key)} has {len(part):,}" for key, part in lists.items())
        raise InputError(f"{source} has columns of different lengths: {lengths}.")
    return _zipped(list(lists), list(zip(*parts, strict=True)), source)


def _zipped(names: list[Any], rows: list[Any], source: str) -> list[Any]:
    for place, row in enumerate(rows, 1):
        if not isinstance(row, dict) and (
            not isinstance(row, list | tuple) or len(row) != len(names)
        ):
            raise InputError(f"{source}, record {place}: {show(row)} does not match the columns.")
    keys = name_columns(names, [])
    return [row if isinstance(row, dict) else dict(zip(keys, row, strict=True)) for row in rows]


def _keyed(document: dict[str, dict[str, Any]], notes: list[str]) -> list[Any]:
    """Objects keyed by id; or pandas' default, which is columns keyed by row number."""
    inner = dict.fromkeys(key for part in document.values() for key in part)
    if all(map(str.isdecimal, inner)) and not all(map(str.isdecimal, document)):
        return [{name: part.get(row) for name, part in document.items()} for row in inner]
    name = "id"
    if any(part.get("id", key) != key for key, part in document.items()):
        while name in inner:
            name = "key" if name == "id" else f"_{name}"
        notes.append(f"The records have an id of their own, so their keys are in {name!r}.")
    return [{name: key, **part} for key, part in document.items()]
