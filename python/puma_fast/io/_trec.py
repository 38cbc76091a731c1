"""TREC's relevance judgements and runs."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from typing import TypeVar

from puma_fast._messages import InputError, InputTypeError, counted, show

Value = TypeVar("Value")
Path = str | os.PathLike[str]

_QRELS = ("query", "iteration", "document", "relevance")
_RUN = ("query", "Q0", "document", "rank", "score", "tag")
# What str.split does to ASCII. On other text it would cut an id at a no-break space. Files that
# were joined have a byte-order mark at each seam.
_FIELD = re.compile(r"[^ \t\n\v\f\x1c-\x1f\ufeff]+")


def _lines(path: Path) -> Iterator[str]:
    """The lines of UTF-8 or UTF-16 text, gzipped or not, whatever the file is called."""
    with open(path, "rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        try:
            wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(stream, "utf-16" if wide else "utf-8") as text:
                yield from text
        except UnicodeError as error:
            raise InputError(f"{path} is not UTF-8 text ({error}); save it as UTF-8.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}); get it again.") from None


def _read(
    path: Path, layout: tuple[str, ...], value_of: Callable[[list[str]], Value]
) -> dict[str, dict[str, Value]]:
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"path is {show(path)}; pass the name of a file.")
    table: dict[str, dict[str, Value]] = {}
    for number, line in enumerate(_lines(path), 1):
        fields = line.split() if line.isascii() else _FIELD.findall(line)
        if not fields or fields[0][0] == "#":
            continue
        try:
            if fields[0][0] == '"':
                raise InputError(f"the query {show(fields[0])} is in quotes")
            value, documents = value_of(fields), table.setdefault(fields[0], {})
            if fields[2] in documents:
                raise InputError(f"query {show(fields[0])} has {show(fields[2])} a second time")
        except ValueError as error:
            raise InputError(
                f"{path}, line {number}: {error}. Each line must be `{' '.join(layout)}`, "
                "separated by spaces or tabs, with no header and each document once a query."
            ) from None
        documents[fields[2]] = value
    if not table:
        raise InputError(f"{path} holds no lines of `{' '.join(layout)}`.")
    return table


def _wrong_count(fields: list[str]) -> InputError:
    return InputError(f"{show(' '.join(fields))} has {counted(len(fields), 'field')}")


def _relevance(fields: list[str]) -> int:
    if len(fields) != len(_QRELS):
        raise _wrong_count(fields)
    whole = re.fullmatch(r"([-+]?[0-9]{1,9})(\.0+)?", fields[3])
    if not whole:
        raise InputError(f"the relevance {show(fields[3])} is not a whole number")
    return int(whole[1])


def _score(fields: list[str]) -> float:
    if len(fields) < len(_RUN):
        raise _wrong_count(fields)
    # The rank is not used, but one that is no number means that the columns have shifted.
    for name, text in (("rank", fields[3]), ("score", fields[4])):
        try:
            value = float(text)
        except ValueError:
            value = float("nan")
        if value != value or "_" in text:
            raise InputError(f"the {name} {show(text)} is not a number")
    return value


def read_qrels(path: Path) -> dict[str, dict[str, int]]:
    """Read TREC judgements, plain or gzipped, as `{query: {document: relevance}}`.

    A line is `query iteration document relevance`. Blank lines and those that start with "#"
    are skipped, and a document that a query has twice is an error.
    """
    return _read(path, _QRELS, _relevance)


def read_run(path: Path) -> dict[str, dict[str, float]]:
    """Read a TREC run, plain or gzipped, as `{query: {document: score}}`.

    A line is `query Q0 document rank score tag`. As in trec_eval the score alone orders the
    documents, and whatever follows the tag is ignored.
    """
    return _read(path, _RUN, _score)
