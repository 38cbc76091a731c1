"""One spelling for each label."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import polars as pl

from puma_fast._app.study.study import Entry
from puma_fast._app.vocabulary import setting
from puma_fast._messages import InputError, counted, show, show_some

# pandas writes 1 as 1.0 in any column that has an empty cell.
_WHOLE = re.compile(r"\A(-?\d+)[.,]00?\Z")
PADDING = "\x00\u200b\ufeff"
"""Invisible, but no space to `strip`. Fixed-width exports pad with the first."""
_BOOLEANS = {"true": "1", "false": "0", "1": "true", "0": "false"}
# How R, Excel, pandas and databases write a missing value as text.
_GAP_MARKS = frozenset(["NA", "#N/A", "nan", "NaN", "<NA>", "NULL", "\\N"])

Changes = dict[str, str | None]
"""For each spelling that is not its class's own, that class; None for a blank one."""


def folded(label: str) -> str:
    """What is left of a label without its letter case, outer spaces and Unicode form."""
    text = unicodedata.normalize("NFKC", label).strip().strip(PADDING).casefold()
    return _WHOLE.sub(r"\1", text.strip())


def is_multilabel(labels: pl.Series) -> bool:
    return isinstance(labels.dtype, pl.List)


def counts_of(rows: pl.DataFrame, column: str, repeats: str | None = None) -> Counter[str]:
    """The labels in lists count one by one. Listed numbers have no spelling, and are left out."""
    if is_multilabel(rows[column]):
        if rows[column].dtype != pl.List(pl.String):
            return Counter()
        rows = rows.select(filter(None, (column, repeats))).explode(column)
    size = pl.len() if repeats is None else pl.col(repeats).sum()
    return Counter(dict(rows.drop_nulls(column).group_by(column).agg(size).sort(column).rows()))


def respelled(labels: pl.Series, changes: Changes) -> pl.Series:
    if changes and is_multilabel(labels):
        return labels.cast(pl.List(pl.String)).list.eval(pl.element().replace(changes))
    return labels.cast(pl.String).replace(changes) if changes else labels


class Classes:
    """The true labels, each under its `known` spelling, or else its most common one."""

    def __init__(self, spellings: Counter[str], known: Iterable[str] = ()) -> None:
        self._names = {folded(label): label for label in known}
        for label in sorted(spellings, key=lambda label: (-spellings[label], label)):
            if folded(label):
                self._names.setdefault(folded(label), label.strip().strip(PADDING))
        self.names = sorted(self._names.values())

    def find(self, label: object) -> str | None:
        key = folded(str(label))
        if key not in self._names and len(self._names) <= 2:
            key = _BOOLEANS.get(key, key)
        return self._names.get(key)

    def changes(self, counts: Counter[str], system: str | None, audit: list[Entry]) -> Changes:
        """Of a system's labels, or else the true ones. Those that match no class stay."""
        matches = {label: self.find(label) for label in sorted(counts)}
        changes: Changes = {a: b for a, b in matches.items() if b not in (None, a)}
        if changes:
            count = sum(counts[label] for label in changes)
            pairs = _some(f"{show(a)} as {show(b)}" for a, b in changes.items())
            noun = "true label" if system is None else "prediction"
            text = f"{counted(count, noun)} matched to a class by spelling: {pairs}."
            audit.append(Entry("normalised", system, count, text))
        blank = dict.fromkeys(label for label in counts if not folded(label))
        if strays := Counter({a: counts[a] for a in matches if not matches[a] and a not in blank}):
            listed = _some(f"{show(label)} ({count:,})" for label, count in strays.most_common())
            text = f"{counted(strays.total(), 'prediction')} outside the classes, counted as wrong"
            audit.append(Entry("stray", system, strays.total(), f"{text}: {listed}."))
        if system is None and (gaps := [name for name in self.names if name in _GAP_MARKS]):
            text = f"The true label {show(gaps[0])} is a class. If it marks a gap, empty its cells."
            audit.append(Entry("note", None, 0, text))
        return changes | blank

    def options(self, options: dict[str, Any], pos_label: Any) -> dict[str, Any]:
        """The metrics' options, with the labels in them spelled as the classes are."""
        pos_label = options.get("pos_label") if pos_label is None else pos_label
        if not self.names:
            # Lists of numbers, whose labels the library checks.
            whole = isinstance(pos_label, str) and pos_label.removeprefix("-").isdecimal()
            chosen = int(pos_label) if whole else pos_label
            return options if chosen is None else options | {"pos_label": chosen}
        if pos_label is not None and self.find(pos_label) is None:
            raise InputError(
                f"{setting('pos_label')} is {show(pos_label)}; it must be one of "
                f"{show_some(self.names, 20)}."
            )
        if pos_label is None and set(self._names) <= {"-1", *_BOOLEANS}:
            pos_label = "1"
        if pos_label is not None:
            options = options | {"pos_label": self.find(pos_label)}
        if isinstance(labels := options.get("labels"), list | tuple):
            options = options | {"labels": [self.find(label) or str(label) for label in labels]}
        return options


def _some(parts: Iterable[str]) -> str:
    listed = list(parts)
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5:,} more" if len(listed) > 5 else "")
