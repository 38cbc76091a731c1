"""The Successful Parsing Rate: the share of calls whose reply a program can use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np

from puma_fast._base import Floats
from puma_fast._engine.cells import column
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._inputs.options import flag
from puma_fast._messages import Note, counted
from puma_fast._metrics.definition import Argument, Definition, Family, Rows, if_any
from puma_fast._metrics.replies.parser import (
    FORMAT_FAILURE,
    NO_RESPONSE,
    OK,
    PARSE_FAILURE,
    Parser,
    as_responses,
    sure_values,
)
from puma_fast._metrics.statistic import Statistic, mean_of
from puma_fast._results.base import Result
from puma_fast._types import (
    ColumnLike,
    ReplyFormat,
)

_RELIABLE = 0.9
_AT_RISK = "Under 90% of the responses parse, which is a reliability risk."


@dataclass(frozen=True, eq=False)
class ParseRate(Result):
    """How many replies parse, as `parse_rate` returns it. The lists have an entry for each reply.

    Attributes
    ----------
    strict_rate
        The share of the replies that are ok as they stand.
    extracted_rate
        The share that are ok once think tags, code fences and prose are set aside.
    at_risk
        Whether the strict rate is under 90%.
    n
        The number of replies.
    format
        "json", "yaml" or "markdown".
    strict_statuses
        "ok", "parse_failure" or "format_failure", for the reply as it stands.
    strict_reasons
        Why it failed as it stands, or None if it is ok.
    statuses
        The status after extraction.
    reasons
        Why it failed after extraction, or None if it is ok.
    values
        What was parsed after extraction, even in a format failure. It is None in a parse failure.
    """

    strict_rate: float
    extracted_rate: float
    at_risk: bool
    n: int
    format: str
    strict_statuses: list[str]
    strict_reasons: list[str | None]
    statuses: list[str]
    reasons: list[str | None]
    values: list[Any]

    def __str__(self) -> str:
        parse, shape = (self.statuses.count(kind) for kind in (PARSE_FAILURE, FORMAT_FAILURE))
        return (
            f"spr = {self.strict_rate:.4g} strict, {self.extracted_rate:.4g} after extraction "
            f"({self.format}, n = {self.n:,})\n"
            f"  After extraction: {counted(parse, 'parse failure')}, "
            f"{counted(shape, 'format failure')}."
        ) + (f"\n  Note: {_AT_RISK}" if self.at_risk else "")

    __repr__ = __str__


def parse_rate(
    responses: ColumnLike,
    *,
    format: ReplyFormat = "json",
    required: Iterable[str] | None = None,
    schema: Mapping[str, Any] | None = None,
) -> ParseRate:
    """Parse a model's raw replies, and count how many of them a program could use.

    Parameters
    ----------
    responses
        The text of each reply. None is a failed call, and counts as a parse failure.
    format
        "json" (the default), "yaml" or "markdown", which is a table that is parsed to a dict for
        each row.
    required
        The keys that the object must have, or the columns of the table. With neither this nor
        `schema`, any object or list is ok.
    schema
        A JSON Schema that the value must meet.

    Returns
    -------
    ParseRate
        The `strict_rate` and the `extracted_rate`, with each reply's status and value.

    Examples
    --------
    >>> result = pf.parse_rate(['{"points": 3}', 'Sure! {"points": 5}', '{"points": 1', "42"])
    >>> result.strict_rate, result.extracted_rate
    (0.25, 0.5)
    >>> result.statuses
    ['ok', 'ok', 'parse_failure', 'format_failure']
    """
    parser, texts = Parser(format, required, schema), as_responses(responses)
    sure = parser.surely_ok(texts)
    values = sure_values(texts, sure)
    strict_statuses = [OK] * len(texts)
    strict_reasons: list[str | None] = [None] * len(texts)
    statuses, reasons = strict_statuses.copy(), strict_reasons.copy()
    for row, outcome in parser.strict(texts, ~sure):
        strict_statuses[row], strict_reasons[row], _ = outcome
        statuses[row], reasons[row], values[row] = parser.extracted(texts[row], outcome)
    strict_rate = strict_statuses.count(OK) / len(texts)
    return ParseRate(
        strict_rate,
        statuses.count(OK) / len(texts),
        strict_rate < _RELIABLE,
        len(texts),
        parser.format,
        strict_statuses,
        strict_reasons,
        statuses,
        reasons,
        values,
    )


def _read(
    metrics: list[str],
    responses: Any,
    *,
    format: Any = "json",
    required: Any = None,
    schema: Any = None,
    extract: Any = False,
    missing: Any = None,
) -> Rows:
    parser, texts = Parser(format, required, schema), as_responses(responses)
    extract = flag(extract, "extract")
    passed, absent = parser.surely_ok(texts), np.zeros(len(texts), bool)
    for row, outcome in parser.strict(texts, ~passed):
        status, reason, _ = parser.extracted(texts[row], outcome) if extract else outcome
        passed[row], absent[row] = status == OK, reason == NO_RESPONSE
    digest = None if schema is None else f"{crc32(ascii(schema).encode()):08x}"
    settings = {"format": parser.format, "extract": extract, "schema": digest}
    columns = (passed.astype(np.float64),)
    # A failed call is what this metric is there to count, unless the caller says otherwise.
    if missing is None:
        return Rows(columns, counts={"no_response": absent}, settings=settings)
    return Rows(columns, if_any(absent), settings=settings)


def _describe(reading: Reading) -> list[Note]:
    rows = reading.counts["no_response"]
    text = f"{counted(rows, 'call')} with no response counted as failed."
    return [Note("no_response", text, rows=rows)] if rows else []


def _at_risk(totals: Floats, rate: float) -> Note | None:
    return Note("low_parse_rate", _AT_RISK) if rate < _RELIABLE else None


def _spr(facts: Facts) -> Statistic:
    return mean_of(column, proportion=True, caveat=_at_risk)


DEFINITIONS = [
    Definition(
        "spr",
        Family((Argument("responses", "reply"),), _read, truth=0, describe=_describe),
        _spr,
        title="SPR",
        help="The successful parsing rate: the share of calls whose reply a program can use.",
        formula="replies that parse and have the right shape / calls",
    )
]
