"""Large, clean CSV and Parquet files, left to polars to stream."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from puma_fast._messages import InputError
from puma_fast.io._delimited import HEAD_SIZE, sniff
from puma_fast.io._files import File
from puma_fast.io._grid import TOTAL, choose, name_columns, split_header

if TYPE_CHECKING:
    import polars as pl

_SURPLUS = "\x00surplus"


def scan_parquet(
    file: File, wanted: Sequence[str] | None, notes: list[str]
) -> tuple[pl.LazyFrame, list[str]]:
    """The wanted columns, and the names of all."""
    import polars as pl

    place = os.path.abspath(file.name) if file.is_plain else file.read()
    try:
        frame = pl.scan_parquet(place, glob=False)
        stored = frame.collect_schema().names()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise damaged_parquet(file, error) from None
    names = name_columns(stored, notes)
    chosen = choose(wanted, names, file.name)
    return frame.select(pl.nth(names.index(own)).alias(n) for n, own in chosen.items()), names


def damaged_parquet(file: File, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"{file.name} is a damaged or cut-off Parquet file ({cause}); copy it again.")


def scan_delimited(
    file: File, wanted: Sequence[str] | None
) -> tuple[pl.LazyFrame, list[str], str | None] | None:
    """The wanted columns as text, the names of all, and the decimal mark; None unless clean.

    Only the head and the last line are looked at. A flaw in between fails the query.
    """
    import polars as pl

    if not file.is_plain:
        return None
    head = file.read(HEAD_SIZE + 4)
    text = head.decode("utf-8-sig", "replace")
    if "\ufffd" in text[:-1] or "\x00" in text or "\r" in text[:-1].replace("\r\n", ""):
        return None
    dialect, body = sniff(text)
    if dialect.spaced or not dialect.quoted or body != text:
        return None
    notes: list[str] = []
    rows = dialect.head(text)
    if len(rows) < 2:
        return None
    (line, header), _ = split_header(iter(rows), wanted, file.name, notes)
    names = name_columns(header, notes)
    ragged = any(len(cells) != len(names) for _, cells in rows)
    blank = _blank_end(file, dialect.separator, len(names))
    if notes or ragged or line != 1 or blank is None:
        return None
    chosen = choose(wanted, names, file.name)
    # When it reads only some columns, polars overlooks surplus cells, and loses the rows between
    # two stray quotes. Asking for a column past the last makes it split every line to the end.
    frame = pl.scan_csv(
        os.path.abspath(file.name),
        has_header=False,
        skip_rows=1,
        separator=dialect.separator,
        schema=dict.fromkeys([*names, _SURPLUS], pl.String),
        missing_columns="insert",
        glob=False,
    )
    if blank:
        frame = frame.head(frame.select(pl.len()).collect(engine="streaming").item() - blank)
    used = list(dict.fromkeys(chosen.values()))
    flawed = pl.any_horizontal(
        pl.col(_SURPLUS).is_not_null(),
        pl.all_horizontal(pl.nth(names.index(own)).is_null() for own in used),
        pl.all_horizontal(pl.nth(names.index(own)) == header[names.index(own)] for own in used),
    )
    # A flaw is -1, which fails the cast. Raising from Python made the whole scan 25% slower.
    checked = frame.filter((-flawed.fill_null(False).cast(pl.Int8)).cast(pl.UInt8) == 0)
    cells = (pl.nth(names.index(own)).replace("", None).alias(n) for n, own in chosen.items())
    return checked.select(cells), names, dialect.decimal(text)


def _blank_end(file: File, separator: str, width: int) -> int | None:
    """How many empty lines follow the last row; None if that is cut off or may hold totals."""
    with file.open() as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - HEAD_SIZE))
        tail = stream.read().decode("utf-8", "replace")
    body = tail.rstrip("\r\n")
    last = body.rpartition("\n")[2]
    cells = last.split(separator)
    if (len(cells) != width and '"' not in last) or any(map(TOTAL.fullmatch, cells)):
        return None
    return max(0, tail.count("\n", len(body)) - 1)
