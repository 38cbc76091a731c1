"""Tokens per second, and the mean times to detect and to resolve."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._engine.cells import Cells
from puma_fast._inputs.arrays import check_lengths, numbers_with_gaps, refuse_gaps
from puma_fast._inputs.options import one_of
from puma_fast._inputs.times import Spans, spans
from puma_fast._messages import InputError, counted, warn
from puma_fast._metrics.definition import (
    POSITIVE,
    Definition,
    Family,
    Rows,
    Statistic,
    mean_of,
    of_means,
)


def _if_any(rows: Bools) -> Bools | None:
    return rows if rows.any() else None


def read_spans(
    data: Sequence[Any], names: Sequence[str], timezone: Any, dayfirst: Any, missing: Any
) -> Rows:
    """The durations between two columns of times. A row without an end is missing."""
    return _rows(spans(data, names, timezone, dayfirst), names[0], timezone, missing)


def _rows(found: Spans, start: str, timezone: Any, missing: Any) -> Rows:
    no_start = _if_any(found.no_start)
    if str(missing).lower() != "drop":
        refuse_gaps(no_start, start, 'pass missing="drop" to leave such rows out')
    dropped = f"{counted(int(found.no_start.sum()), 'row')} without a {start} time dropped."
    return Rows(
        (found.seconds,),
        missing=_if_any(np.isnan(found.seconds) & ~found.no_start),
        excluded=no_start,
        notes=[] if no_start is None else [dropped],
        settings=None if timezone is None else {"timezone": str(timezone)},
    )


def _read_incidents(
    metrics: list[str],
    start: Any,
    end: Any,
    *,
    timezone: Any = None,
    dayfirst: Any = None,
    missing: Any = None,
) -> Rows:
    found = spans((start, end), INCIDENTS.arguments, timezone, dayfirst)
    if found.readings is not None and not found.no_start.all():
        _check_seconds(found.readings[~found.no_start])
    rows = _rows(found, "start", timezone, missing)
    if rows.missing is not None and str(missing).lower() != "raise":
        count = counted(int(rows.missing.sum()), "open incident")
        rows.notes = [*rows.notes, f"{count} (no end time) left out."]
        rows.missing, rows.excluded = None, np.isnan(found.seconds)
    return rows


def _check_seconds(starts: Floats) -> None:
    """Plain numbers count as seconds, but other units of time are common."""
    if starts.min() > 1e11:
        raise InputError(
            f"start has {starts[0]:.0f}, which is too large for Unix time in seconds; "
            "divide milliseconds by 1000, or convert both columns to datetimes."
        )
    if starts.min() > 36_526 and starts.max() < 54_789:  # the years 2000 to 2050
        warn(
            f"start has values such as {starts[0]:g}, which were taken as seconds but look like a "
            "spreadsheet's dates. If they are, multiply both columns by 86400."
        )
    if starts.min() > 19_900_000 and starts.max() < 20_510_000 and _are_days(starts):
        warn(
            f"start has values such as {starts[0]:.0f}, which were taken as seconds but look like "
            "a year, month and day. If they are, convert both columns to dates."
        )


def _are_days(values: Floats) -> bool:
    month, day = np.divmod(values % 10_000, 100)
    return bool((np.isin(month, range(1, 13)) & np.isin(day, range(1, 32))).all())


def _amounts(data: Any, name: str) -> Floats:
    values = numbers_with_gaps(data, name)[0]
    if (negative := values < 0).any():
        row = negative.argmax()
        raise InputError(f"{name} is {values[row]:g} at row {row}; it cannot be negative.")
    return values


def _read_generation(metrics: list[str], tokens: Any, seconds: Any, *, missing: Any = None) -> Rows:
    tokens, seconds = _amounts(tokens, "tokens"), _amounts(seconds, "seconds")
    check_lengths({"tokens": tokens, "seconds": seconds})
    if str(missing).lower() == "raise":
        for name, values in (("tokens", tokens), ("seconds", seconds)):
            refuse_gaps(_if_any(np.isnan(values)), name, 'missing="drop" leaves such rows out')
    untimed = ~(seconds > 0)
    if not untimed.all() and (least := seconds[~untimed].min()) > 1e6:
        warn(
            f"seconds is {least:g} at the least, which is over a week. If these are nanoseconds, "
            "as Ollama's are, divide them by 1e9."
        )
    uncounted = np.isnan(tokens) & ~untimed
    reasons = {"a zero or missing duration": untimed, "no token count": uncounted}
    notes = [
        f"{counted(int(rows.sum()), 'request')} with {reason} left out."
        for reason, rows in reasons.items()
        if rows.any()
    ]
    return Rows((tokens, seconds), excluded=_if_any(untimed | uncounted), notes=notes)


INCIDENTS = Family(("start", "end"), _read_incidents, truth=0)
GENERATION = Family(("tokens", "seconds"), _read_generation, truth=0)


def _mean_time(cells: Cells) -> Statistic:
    return mean_of(cells.columns[0])


def _tokens_per_second(cells: Cells, *, average: Any = "pooled") -> Statistic:
    tokens, seconds = cells.columns
    settings = {"average": one_of(average, "average", ("pooled", "mean"))}
    if settings["average"] == "mean":
        return mean_of(tokens / seconds, settings=settings)
    return of_means([tokens, seconds], lambda m: m[..., 0] / m[..., 1], settings=settings)


_define = partial(Definition, bounds=POSITIVE, counts_missing=False)
DEFINITIONS = [
    _define("tokens_per_second", GENERATION, _tokens_per_second),
    _define("mttd", INCIDENTS, _mean_time, higher_is_better=False),
    _define("mttr", INCIDENTS, _mean_time, higher_is_better=False),
]
