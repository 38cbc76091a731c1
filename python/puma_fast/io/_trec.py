"""Relevance judgements and runs: TREC's, and the three columns of BEIR and MS MARCO."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar

from puma_fast._messages import InputError, InputTypeError, counted, show
from puma_fast._types import PathLike
from puma_fast.io._files import one_file

Value = TypeVar("Value")
Table = dict[str, dict[str, Value]]

_QRELS = ("query", "iteration", "document", "relevance")
_RUN = ("query", "Q0", "document", "rank", "score", "tag")
_SHORT_HEADER = re.compile(r"(q|topic)\S* [^\s\d]+ (?P<value>rank|score|label|rel[a-z]*)", re.I)
# What str.split does to ASCII. On other text it would cut an id at a no-break space. Files that
# were joined have a byte-order mark at each seam.
_FIELD = re.compile(r"[^ \t\n\v\f\x1c-\x1f\ufeff]+")


class _Layout(NamedTuple):
    is_short: bool
    """Whether lines have three fields."""
    named: str | None
    """What a header calls the third."""


def _lines(path: PathLike) -> Iterator[tuple[int, str, list[str]]]:
    """Those that hold data, each with its number and its fields."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"path is {show(path)}; pass the name of a file.")
    with one_file(os.fspath(path)).text_stream() as text:
        for number, line in enumerate(text, 1):
            fields = line.split() if line.isascii() else _FIELD.findall(line)
            if fields and fields[0][0] != "#":
                yield number, line, fields


def _short(line: str, fields: list[str]) -> list[str]:
    """BEIR's files are TSV, in which an id may hold spaces or be in quotes."""
    if line.count("\t") != 2 or (len(fields) == 3 and '"' not in line):
        return fields
    return [cell.strip(" \ufeff") for cell in next(csv.reader([line], delimiter="\t")) if cell]


def _read(
    path: PathLike,
    trec: tuple[str, ...],
    value_of: Callable[[list[str]], Value],
    short_value_of: Callable[[str], Value],
) -> tuple[Table[Value], _Layout]:
    """The first line settles the layout."""
    lines, table = _lines(path), Table[Value]()
    layout, form = _Layout(False, None), " ".join(trec)
    for first in lines:
        header = _SHORT_HEADER.fullmatch(heading := " ".join(first[2]).replace('"', ""))
        layout = _Layout(len(first[2]) == 3, header and header["value"].lower())
        lines = chain([first], lines)
        break
    for number, line, fields in lines:
        try:
            if layout.is_short:
                form = f"query document {layout.named or 'value'}"
                if len(fields := _short(line, fields)) != 3:
                    raise _wrong_count(fields)
                if layout.named and " ".join(fields) == heading:
                    continue
                value, document = short_value_of(fields[2]), fields[1]
            else:
                value, document = value_of(fields), fields[2]
            if fields[0][0] == '"':
                raise InputError(f"the query {show(fields[0])} is in quotes")
            if document in (documents := table.setdefault(fields[0], {})):
                raise InputError(f"query {show(fields[0])} has {show(document)} a second time")
        except (ValueError, csv.Error) as error:
            header_rule = "" if layout.is_short else "no header and "
            raise InputError(
                f"{path}, line {number}: {error}. Each line must be `{form}`, separated by "
                f"spaces or tabs, with {header_rule}each document once a query."
            ) from None
        documents[document] = value
    if not table:
        raise InputError(f"{path} holds no lines of `{form}`.")
    if layout == (True, None) and all(own.keys() <= {"0", "Q0"} for own in table.values()):
        raise InputError(f"{path} has only 3 fields a line; each must be `{' '.join(trec)}`.")
    return table, layout


def _wrong_count(fields: list[str]) -> InputError:
    return InputError(f"{show(' '.join(fields))} has {counted(len(fields), 'field')}")


def _relevance(text: str) -> int:
    if not (whole := re.fullmatch(r"([-+]?[0-9]{1,9})(\.0+)?", text)):
        raise InputError(f"the relevance {show(text)} is not a whole number")
    return int(whole[1])


def _number(text: str, name: str = "rank or score") -> float:
    try:
        value = float(text)
    except ValueError:
        value = float("nan")
    if value != value or "_" in text:
        raise InputError(f"the {name} {show(text)} is not a number")
    return value


def _trec_relevance(fields: list[str]) -> int:
    if len(fields) != len(_QRELS):
        raise _wrong_count(fields)
    return _relevance(fields[3])


def _trec_score(fields: list[str]) -> float:
    if len(fields) < len(_RUN):
        raise _wrong_count(fields)
    # The rank is not used, but one that is no number means that the columns have shifted.
    _number(fields[3], "rank")
    return _number(fields[4], "score")


def _holds_ranks(run: Table[float], path: PathLike) -> bool:
    """Or else scores. A wrong guess would turn every ranking upside down, so none is made."""
    each = [list(own.values()) for own in run.values()]
    steps = {b > a for values in each for a, b in pairwise(values) if a != b}
    if not steps:
        return False
    if not all(value.is_integer() for values in each for value in values):
        if steps != {True}:
            return False
    elif steps != {False} and all(
        len(set(values)) == len(values) and min(values) >= 0 for values in each
    ):
        from_one = all(max(values) - len(values) in (-1, 0) for values in each)
        if from_one or (steps == {True} and min(map(min, each)) <= 1):
            return True
    raise InputError(
        f"{path} has three fields a line, and the third could be a rank or a score. Add the first "
        "line `query document rank` if lower is better, or `query document score` if higher is."
    )


def read_qrels(path: PathLike) -> dict[str, dict[str, int]]:
    """Read relevance judgements, plain or gzipped, as `{query: {document: relevance}}`.

    A line is TREC's `query iteration document relevance`, or BEIR's `query document relevance`
    under an optional header. Blank lines and those that start with "#" are skipped, and a
    document that a query has twice is an error.

    Parameters
    ----------
    path
        The file to read.

    Returns
    -------
    dict
        For each query, each judged document's relevance, as the retrieval metrics take it.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("qrels.txt").write_text("q1 0 intro 2\\nq1 0 index 0\\n")
    >>> pf.io.read_qrels("qrels.txt")
    {'q1': {'intro': 2, 'index': 0}}
    """
    table, layout = _read(path, _QRELS, _trec_relevance, _relevance)
    if layout.named == "rank":
        raise InputError(f"{path} holds ranks, so it is a run; pass the relevance judgements.")
    return table


def read_run(path: PathLike) -> dict[str, dict[str, float]]:
    """Read a run, plain or gzipped, as `{query: {document: score}}`.

    A line is TREC's `query Q0 document rank score tag`. As in trec_eval the score alone orders
    the documents, and whatever follows the tag is ignored. Or it is `query document score`, or
    MS MARCO's `query document rank`, for which the score is minus the rank.

    Parameters
    ----------
    path
        The file to read.

    Returns
    -------
    dict
        For each query, each retrieved document's score, as the retrieval metrics take it.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("run.txt").write_text("q1 Q0 index 1 9.5 bm25\\nq1 Q0 intro 2 7.5 bm25\\n")
    >>> pf.io.read_run("run.txt")
    {'q1': {'index': 9.5, 'intro': 7.5}}
    """
    run, layout = _read(path, _RUN, _trec_score, _number)
    if layout.named == "rank" or (layout == (True, None) and _holds_ranks(run, path)):
        return {query: {doc: -rank for doc, rank in own.items()} for query, own in run.items()}
    return run
