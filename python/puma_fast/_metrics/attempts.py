"""pass@k and pass^k: the unbiased estimators, from each item's samples and its passes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Set
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import Cells, bind, column
from puma_fast._engine.facts import Fact, Reading, added, range_of
from puma_fast._engine.sample import Facts
from puma_fast._inputs.arrays import as_array, is_absent, numbers_with_gaps, objects
from puma_fast._messages import (
    InputError,
    InputTypeError,
    Note,
    argument,
    counted,
    keyword,
    row_at,
    show,
)
from puma_fast._metrics.definition import Argument, Definition, Family, Rows, if_any
from puma_fast._metrics.statistic import Statistic, mean_of

_NAME = "passed"


def samples_needed(metric: str) -> int:
    """The k of pass@k or pass^k."""
    return int(metric[len("pass@") :])


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping | Set)


def _flat(passed: Any) -> tuple[Floats, Ints, int]:
    """All samples, with NaN for a missing one; the row of each; and the number of rows."""
    nested = isinstance(passed, list | tuple) and any(map(_is_list, passed[:1]))
    rows = as_array(objects(passed) if nested else passed, _NAME)
    if rows.dtype.kind in "biuf":
        values = numbers_with_gaps(rows, _NAME, table=True)[0]
        return values.ravel(), np.arange(len(rows)).repeat(values.size // len(rows)), len(rows)
    lists = [row if _is_list(row) else [row] for row in rows]
    owner = np.arange(len(rows)).repeat([len(own) for own in lists])
    samples = [sample for own in lists for sample in own]
    if not set(map(type, samples)) <= {bool, np.bool_, float, np.float64, type(None)}:
        for place, sample in enumerate(samples):
            if is_absent(sample):
                samples[place] = None
            elif _is_list(sample) or sample not in (0, 1):
                raise InputTypeError(_no_verdict(sample, int(owner[place])))
    return np.array(samples, np.float64), owner, len(rows)


def _no_verdict(value: Any, row: int) -> str:
    return (
        f"{argument(_NAME)} has {show(value)} at {row_at(row)}, but a sample is right or wrong: "
        "true or false, 1 or 0. Compare grades with a pass mark first."
    )


def _read(metrics: list[str], passed: Any, *, missing: Any = None) -> Rows:
    """Each row's samples and passes. A missing sample is left out, or counts as a failure."""
    values, owner, rows = _flat(passed)
    gaps = np.isnan(values)
    if (odd := (values != 0) & (values != 1) & ~gaps).any():
        raise InputError(_no_verdict(values[odd.argmax()], int(owner[odd.argmax()])))
    given, absent, passes = (
        np.bincount(owner[m], minlength=rows) for m in (~gaps, gaps, values == 1)
    )
    samples = np.maximum(given + absent, 1) if missing == "wrong" else given
    columns = samples.astype(np.float64), passes.astype(np.float64)
    short = _short_row(samples, max(map(samples_needed, metrics), default=0))
    if missing in (None, "raise"):
        return Rows(columns, if_any((given == 0) | (absent > 0)), objection=short)
    counts = {f"samples_{missing}": absent * (given > 0)}
    return Rows(columns, if_any(given == 0), counts=counts, objection=short)


def _short_row(samples: Ints, k: int) -> str | None:
    """The one with the fewest samples, if under k. With `item=`, other rows may make up for it."""
    row = int(np.where(samples > 0, samples, k).argmin())
    return f"The item at {row_at(row)} has {samples[row]}." if 0 < samples[row] < k else None


def _describe(reading: Reading) -> list[Note]:
    outcomes = {"samples_drop": "dropped", "samples_wrong": "counted as wrong"}
    return [
        Note(code, f"{counted(count, 'missing sample')} within items {outcome}.", rows=count)
        for code, outcome in outcomes.items()
        if (count := reading.counts[code])
    ]


def _all_within(some: Floats, samples: Floats, k: int) -> Floats:
    """C(some, k) / C(samples, k), as a product of ratios, which never overflows."""
    pairs, places = np.unique(samples + 1j * some, return_inverse=True)
    drawn = np.arange(k)
    chances = [
        np.prod((pair.imag - drawn) / (pair.real - drawn)) if pair.imag >= k else 0.0
        for pair in pairs.tolist()
    ]
    return np.array(chances)[places]


def _any_passes(cells: Cells, k: int) -> Floats:
    samples, passes = cells.columns
    return passes / samples if k == 1 else 1 - _all_within(samples - passes, samples, k)


def _all_pass(cells: Cells, k: int) -> Floats:
    samples, passes = cells.columns
    return _all_within(passes, samples, k)


def _short_items(cells: Cells, k: int) -> int:
    return int(cells.design.row_counts()[column(cells) < k].sum())


def _estimator(facts: Facts, name: str, items: Callable[[Cells, int], Floats], k: int) -> Statistic:
    fewest, most = facts.find(range_of(column))
    if fewest < k:
        short = facts.find(Fact(bind(_short_items, k), added))
        remedy = f"use a k of at most {fewest:.0f}, or leave such items out"
        if most == 1 and not facts.reading.counts["items"]:
            remedy = f"if the rows are samples, pass {keyword('item')} to say whose each is"
        elif facts.reading.counts["drop"] or facts.reading.counts["samples_drop"]:
            remedy += f", or pass {keyword('missing', 'wrong')} to count a missing sample as wrong"
        example = facts.reading.objection or facts.overall.reading.objection or ""
        raise InputError(
            f"{name} needs {k:,} samples of every item, but there are fewer of "
            f"{counted(short, 'item')}, down to {fewest:.0f}; {remedy}. {example}".rstrip()
        )
    return mean_of(bind(items, k), proportion=True)


SAMPLES = Family(
    (Argument(_NAME, "any", table=True),), _read, truth=0, describe=_describe, counts_samples=True
)


def _define(
    sign: str, items: Callable[[Cells, int], Floats], event: str, formula: str, k: int
) -> Definition:
    return Definition(
        name := f"pass{sign}{k}",
        SAMPLES,
        _estimator,
        parameters=(name, items, k),
        counts_missing=False,
        missing_as_zero=True,
        title=name,
        help=f"The chance that {event} of {k} samples of an item passes.",
        formula=f"mean over the items of {formula.format(k=k)}, where c of its n samples passed",
    )


NUMBERED: dict[str, Callable[[int], Definition]] = {
    "pass@k": partial(_define, "@", _any_passes, "at least one", "1 - C(n - c, {k}) / C(n, {k})"),
    "pass^k": partial(_define, "^", _all_pass, "every one", "C(c, {k}) / C(n, {k})"),
}
