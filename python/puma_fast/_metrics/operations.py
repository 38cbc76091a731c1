"""Tokens per second, and the mean times to detect and to resolve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._engine.cells import Cells, column
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import check_lengths, numbers_with_gaps, refuse_gaps
from puma_fast._inputs.options import one_of
from puma_fast._inputs.times import DateOrder, Spans, date_order, one_date_order, spans
from puma_fast._messages import InputError, Note, argument, counted, keyword, row_at
from puma_fast._metrics.definition import (
    POSITIVE,
    Argument,
    Definition,
    Family,
    Inferred,
    Rows,
    if_any,
)
from puma_fast._metrics.statistic import Statistic, all_columns, mean_of, of_means

_INCIDENT_TIMES = ("start", "end")


def day_order(names: Sequence[str]) -> Inferred:
    return Inferred("dayfirst", partial(date_order, names), one_date_order, DateOrder.settled)


def read_spans(
    data: Sequence[Any], names: Sequence[str], timezone: Any, dayfirst: Any, missing: Any
) -> Rows:
    """The durations between two columns of times. A row without an end is missing."""
    return _rows(spans(data, names, timezone, dayfirst), names[0], timezone, missing)


def _rows(found: Spans, start: str, timezone: Any, missing: Any) -> Rows:
    no_start = if_any(found.no_start)
    if missing != "drop":
        refuse_gaps(no_start, start, f"pass {keyword('missing', 'drop')} to leave such rows out")
    return Rows(
        (found.seconds,),
        missing=if_any(np.isnan(found.seconds) & ~found.no_start),
        excluded=no_start,
        counts={"no_start": found.no_start},
        settings={"unit": "seconds", **({} if timezone is None else {"timezone": str(timezone)})},
    )


def describe_spans(start: str, reading: Reading) -> list[Note]:
    if rows := reading.counts["no_start"]:
        text = f"{counted(rows, 'row')} without a {start} time dropped."
        return [Note("no_start", text, rows=rows)]
    return []


def _read_incidents(
    metrics: list[str],
    start: Any,
    end: Any,
    *,
    timezone: Any = None,
    dayfirst: Any = None,
    missing: Any = None,
) -> Rows:
    found = spans((start, end), _INCIDENT_TIMES, timezone, dayfirst)
    rows = _rows(found, "start", timezone, missing)
    if found.readings is not None and not found.no_start.all():
        starts = found.readings[~found.no_start]
        counts = {**rows.counts, "no_day": ~_are_days(found.readings) & ~found.no_start}
        rows = replace(rows, counts=counts, ranges={"start": (starts.min(), starts.max())})
    if rows.missing is not None and missing != "raise":
        counts = {**rows.counts, "open": rows.missing}
        rows = replace(rows, missing=None, excluded=np.isnan(found.seconds), counts=counts)
    return rows


def _are_days(values: Floats) -> Bools:
    """Which values could be dates written as one number, like 20240131."""
    days = (values > 19_900_000) & (values < 20_510_000)
    month, day = np.divmod(values[days], 100)
    days[days] = np.isin(month % 100, range(1, 13)) & np.isin(day, range(1, 32))
    return days


def _describe_incidents(reading: Reading) -> list[Note]:
    notes = [*_other_units(reading), *describe_spans("start", reading)]
    if rows := reading.counts["open"]:
        text = f"{counted(rows, 'open incident')} (no end time) left out."
        notes.append(Note("open_incidents", text, rows=rows))
    return notes


def _other_units(reading: Reading) -> list[Note]:
    """Plain numbers count as seconds, but other units of time are common."""
    if "start" not in reading.ranges:
        return []
    (least, greatest), start = reading.ranges["start"], argument("start")
    if least > 1e11:
        raise InputError(
            f"{start} has {least:.0f}, which is too large for Unix time in seconds; "
            "divide milliseconds by 1000, or convert both columns to datetimes."
        )
    if least > 36_526 and greatest < 54_789:  # the years 2000 to 2050
        text = (
            f"{start} has values such as {least:g}, which were taken as seconds but look like a "
            "spreadsheet's dates. If they are, multiply both columns by 86400."
        )
    elif not reading.counts["no_day"]:
        text = (
            f"{start} has values such as {least:.0f}, which were taken as seconds but look like "
            "a year, month and day. If they are, convert both columns to dates."
        )
    else:
        return []
    return [Note("doubtful_unit", text, UserWarning)]


def _amounts(data: Any, name: str) -> Floats:
    values = numbers_with_gaps(data, name)[0]
    if (negative := values < 0).any():
        row = negative.argmax()
        raise InputError(
            f"{argument(name)} is {values[row]:g} at {row_at(row)}; it cannot be negative."
        )
    return values


def _read_generation(metrics: list[str], tokens: Any, seconds: Any, *, missing: Any = None) -> Rows:
    tokens, seconds = _amounts(tokens, "tokens"), _amounts(seconds, "seconds")
    check_lengths({"tokens": tokens, "seconds": seconds})
    if missing == "raise":
        remedy = f"{keyword('missing', 'drop')} leaves such rows out"
        for name, values in (("tokens", tokens), ("seconds", seconds)):
            refuse_gaps(if_any(np.isnan(values)), name, remedy)
    untimed = ~(seconds > 0)
    uncounted, timed = np.isnan(tokens) & ~untimed, seconds[~untimed]
    return Rows(
        (tokens, seconds),
        excluded=if_any(untimed | uncounted),
        counts={"untimed": untimed, "uncounted": uncounted},
        ranges={"seconds": (timed.min(), timed.max())} if len(timed) else {},
    )


def _describe_generation(reading: Reading) -> list[Note]:
    notes = []
    if "seconds" in reading.ranges and (least := reading.ranges["seconds"][0]) > 1e6:
        text = (
            f"{argument('seconds')} is {least:g} at the least, which is over a week. If these are "
            "nanoseconds, as Ollama's are, divide them by 1e9."
        )
        notes.append(Note("doubtful_unit", text, UserWarning))
    reasons = {"untimed": "a zero or missing duration", "uncounted": "no token count"}
    for code, reason in reasons.items():
        if rows := reading.counts[code]:
            text = f"{counted(rows, 'request')} with {reason} left out."
            notes.append(Note(code, text, rows=rows))
    return notes


INCIDENTS = Family(
    tuple(Argument(name, "time") for name in _INCIDENT_TIMES),
    _read_incidents,
    truth=0,
    describe=_describe_incidents,
    inferred=day_order(_INCIDENT_TIMES),
)
GENERATION = Family(
    (Argument("tokens", "number"), Argument("seconds", "number")),
    _read_generation,
    truth=0,
    describe=_describe_generation,
)


def _mean_time(facts: Facts) -> Statistic:
    return mean_of(column)


def _rates(cells: Cells) -> Floats:
    rates: Floats = cells.columns[0] / cells.columns[1]
    return rates


def _tokens_per_second(facts: Facts, *, average: Any = "pooled") -> Statistic:
    settings = {"average": one_of(average, "average", ("pooled", "mean"))}
    if settings["average"] == "mean":
        return mean_of(_rates, settings=settings)
    return of_means(all_columns, lambda means: means[..., 0] / means[..., 1], settings=settings)


_define = partial(Definition, bounds=POSITIVE, counts_missing=False)
_duration = partial(
    _define,
    family=INCIDENTS,
    prepare=_mean_time,
    formula="mean(end - start), in seconds, over the incidents that have an end",
    higher_is_better=False,
)
DEFINITIONS = [
    _define(
        "tokens_per_second",
        GENERATION,
        _tokens_per_second,
        title="tokens/s",
        help="All tokens over all seconds, or the mean of each request's rate.",
        formula="sum(tokens) / sum(seconds); with average='mean', mean(tokens / seconds)",
    ),
    _duration("mttd", title="MTTD", help="The mean time from an incident to its detection."),
    _duration("mttr", title="MTTR", help="The mean time from an incident to its resolution."),
]
