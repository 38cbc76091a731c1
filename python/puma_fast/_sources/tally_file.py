"""The tally file: a line of JSON with the version and checksum, then a line with the rows."""

from __future__ import annotations

import hashlib
import json
import math
import os
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Ints
from puma_fast._engine.cells import Column
from puma_fast._inputs.label_sets import LabelSets, sparse_rows, starts_of
from puma_fast._inputs.labels import Labels
from puma_fast._messages import InputError, counted, show
from puma_fast._sources.tally_columns import BOOLS, as_bools

FORMAT = "puma_fast.tally"
VERSION = 1
# Counts stay exact in float64, and the binomial sampler accurate, well beyond this.
MOST_ROWS = 10**14
_TYPES = {"text": str, "int": int, "bool": bool, "float": float}


class Layout(NamedTuple):
    """How a tally's columns make up the arguments of `update`."""

    systems: tuple[str, ...] | None
    shared: int
    """How many arguments come before the systems' own."""
    widths: tuple[int, ...]
    """The number of columns in each argument."""

    def __str__(self) -> str:
        systems = f" for the systems {show(self.systems)}" if self.systems else ""
        return f"{counted(len(self.widths), 'argument')} of widths {show(self.widths)}{systems}"


def _sets_to_json(column: LabelSets) -> dict[str, Any]:
    """Each row lists the places of its labels."""
    sets = column.trimmed()
    places, starts = sets.members.indices.tolist(), sets.members.indptr.tolist()
    absent = np.zeros(len(sets), bool) if sets.absent is None else sets.absent
    rows = zip(pairwise(starts), absent.tolist(), strict=True)
    values = [None if is_absent else places[start:stop] for (start, stop), is_absent in rows]
    return {"type": "sets", "labels": sets.names, "table": sets.table, "values": values}


def _sets_from_json(column: Any, rows: int) -> LabelSets:
    names, table, values = column["labels"], column["table"], column["values"]
    _require(type(names) is list and set(map(type, names)) <= {*_TYPES.values()}, "labels")
    _require(len(set(names)) == len(names) and type(table) is bool, "labels")
    _require(names == sorted(names) or table, "labels")
    _require(type(values) is list and len(values) == rows, "column")
    listed: list[Any] = [[] if row is None else row for row in values]
    for row in listed:
        _require(type(row) is list and set(map(type, row)) <= {int}, "column")
        _require(all(a < b for a, b in pairwise([-1, *row, len(names)])), "column")
    places = np.array([place for row in listed for place in row], np.int64)
    members = sparse_rows(starts_of(np.array(list(map(len, listed)))), places, len(names))
    return LabelSets(members, names, table, np.array([row is None for row in values]))


def _column_to_json(column: Any) -> dict[str, Any]:
    if isinstance(column, LabelSets):
        return _sets_to_json(column)
    if not isinstance(column, Labels):
        return {"type": "float", "values": [v if v == v else None for v in column.tolist()]}
    if column.names == BOOLS:
        # The type "bool" allows no gaps. A reader that ignores "bools" still gets every value.
        values = [None if code < 0 else float(code) for code in column.codes.tolist()]
        return {"type": "float", "bools": True, "values": values}
    kind = column.kind.__name__ if column.names is None else "text"
    return {"type": kind, "values": [column.label(code) for code in column.codes.tolist()]}


def encode(layout: Layout | None, columns: list[Column], counts: Ints) -> bytes:
    content = {
        "layout": layout and layout._asdict(),
        "columns": [_column_to_json(column) for column in columns],
        "counts": counts.tolist(),
    }
    body = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
    head = {"format": FORMAT, "version": VERSION, "sha256": hashlib.sha256(body).hexdigest()}
    return json.dumps(head).encode() + b"\n" + body + b"\n"


def decode(data: bytes, name: str) -> tuple[Layout | None, list[Column], Ints]:
    first, _, body = data.partition(b"\n")
    head = None
    with suppress(ValueError, RecursionError):
        head = json.loads(first[:1000])
    if not isinstance(head, dict) or head.get("format") != FORMAT:
        raise InputError(f"{name} is not a tally file, or is damaged; pass one that save wrote.")
    version = head.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{name} has format version {version}, newer than the version {VERSION} that this "
            "puma_fast reads; upgrade puma_fast."
        )
    try:
        # Line ends are outside the checksum, so a checkout on Windows does no harm.
        _require(head.get("sha256") == hashlib.sha256(body.strip()).hexdigest(), "checksum")
        _require(version == VERSION, "version")
        return _content(json.loads(body))
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(f"{name} is damaged ({error}); restore it or build it again.") from None


def _require(holds: object, part: str) -> None:
    if not holds:
        raise InputError(f"wrong {part}")


def _whole_numbers(values: Any) -> bool:
    return isinstance(values, list) and all(type(value) is int and value > 0 for value in values)


def _content(content: Any) -> tuple[Layout | None, list[Column], Ints]:
    counts, stored = content["counts"], content["layout"]
    _require(_whole_numbers(counts) and sum(counts) <= MOST_ROWS, "counts")
    columns = [_column_from_json(column, len(counts)) for column in content["columns"]]
    if stored is None:
        _require(not counts and not columns, "layout")
        return None, [], np.zeros(0, np.int64)
    systems, shared, widths = stored["systems"], stored["shared"], stored["widths"]
    _require(counts and widths and _whole_numbers(widths) and sum(widths) == len(columns), "layout")
    _require(type(shared) is int and 0 <= shared < len(widths), "layout")
    if systems is not None:
        _require(isinstance(systems, list) and all(type(n) is str for n in systems), "systems")
        _require(0 < len(systems) == len(set(systems)), "systems")
        _require((len(widths) - shared) % len(systems) == 0, "systems")
    layout = Layout(None if systems is None else tuple(systems), shared, tuple(widths))
    return layout, columns, np.array(counts, np.int64)


def _column_from_json(column: Any, rows: int) -> Column:
    if column["type"] == "sets":
        return _sets_from_json(column, rows)
    kind, values = _TYPES[column["type"]], column["values"]
    allowed = {kind, type(None)} if kind in (str, float) else {kind}
    _require(
        type(values) is list and len(values) == rows and set(map(type, values)) <= allowed, "column"
    )
    if kind is float:
        _require(all(value is None or math.isfinite(value) for value in values), "column")
        if column.get("bools"):
            _require(set(values) <= {None, 0, 1}, "column")
            return as_bools(np.array(values, np.float64))
        return np.array(values, np.float64)
    if kind is str:
        names = sorted(set(values) - {None})
        codes = {name: code for code, name in enumerate(names)}
        return Labels(np.array([codes.get(value, -1) for value in values], np.int64), names)
    return Labels(np.array(values, np.int64), None, kind)


def write(path: str | os.PathLike[str], data: bytes) -> None:
    """Write beside the target and rename, so that a reader never sees half a file."""
    target = os.path.realpath(path)
    scratch = f"{target}.{os.urandom(6).hex()}.tmp"
    try:
        with open(scratch, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.remove(scratch)
