"""One spelling for each label."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

import polars as pl

from puma_fast._app.study.lists import ADVICE, list_in
from puma_fast._app.study.study import Entry
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._base import cached_property
from puma_fast._messages import InputError, counted, show, show_some

# pandas writes 1 as 1.0 in any column that has an empty cell.
_WHOLE = re.compile(r"\A(-?\d+)[.,]00?\Z")
PADDING = "\x00\u200b\ufeff"
"""Invisible, but no space to `strip`. Fixed-width exports pad with the first."""
_BOOLEANS = {"true": "1", "false": "0"}
# 007 is a code, and 1,000 could be one or a thousand.
_NUMBER = re.compile(
    r"[+-]?(?![1-9]\d{0,2},\d{3}\Z)(?:(?:0|[1-9]\d*)(?:\.\d*|,\d+)?|\.\d+)(?:e[+-]?\d{1,3})?", re.I
)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+")
_NUMERIC = re.compile(r"[+-]?[\d.,]+")
_JOINERS = re.compile(r"\s*[,;|]\s*")
# A class may be a slip for one that is this many times as common.
_RARE = 5
_MOST_COMPARED = 100
# How R, Excel, pandas and databases write a missing value as text.
_GAP_MARKS = frozenset(["NA", "#N/A", "nan", "NaN", "<NA>", "NULL", "\\N"])

Changes = dict[str, str | None]
"""For each spelling that is not its class's own, that class; None for a blank one."""


def folded(label: str, keep_case: bool = False) -> str:
    """What is left of a label without its letter case, outer spaces and Unicode form."""
    text = unicodedata.normalize("NFKC", label).strip().strip(PADDING)
    return _WHOLE.sub(r"\1", (text if keep_case else text.casefold()).strip())


def number_in(label: str) -> Decimal | None:
    """Exact, as ids may have more digits than a float."""
    return Decimal(label.replace(",", ".")) if _NUMBER.fullmatch(label) else None


def only_ones(pairs: Iterable[tuple[Hashable, str]]) -> dict[Any, str]:
    """From each meaning to its name, where one name alone has it."""
    names: dict[Any, list[str]] = {}
    for meaning, name in pairs:
        names.setdefault(meaning, []).append(name)
    return {key: own[0] for key, own in names.items() if key is not None and len(own) == 1}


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

    def __init__(
        self, spellings: Counter[str], known: Iterable[str] = (), case_sensitive: bool = False
    ) -> None:
        self._keep_case = case_sensitive
        self._names = {self._key(label): label for label in known}
        for label in sorted(spellings, key=lambda label: (-spellings[label], label)):
            if key := self._key(label):
                self._names.setdefault(key, label.strip().strip(PADDING))
        self.names = sorted(self._names.values())

    def find(self, label: object) -> str | None:
        """The class with this spelling, or else the only one with the same value."""
        key = self._key(str(label))
        if key in self._names:
            return self._names[key]
        found = self._by_value.get(self._value(key))
        return None if found is None or found.casefold() == key.casefold() else found

    def _key(self, label: str) -> str:
        return folded(label, self._keep_case)

    @cached_property
    def _by_value(self) -> dict[Any, str]:
        return only_ones((self._value(key), name) for key, name in self._names.items())

    @cached_property
    def unwraps(self) -> bool:
        """Whether [1] and tensor(1) are 1. Not where brackets tell true labels apart."""
        sizes = {None if (own := list_in(key)) is None else len(own) for key in self._names}
        return sizes in ({None}, {1})

    @cached_property
    def _groups_digits(self) -> bool:
        """Whether 1,000 is a thousand: no other true label has a decimal comma."""
        return not any("," in key and number_in(key) is not None for key in self._names)

    def _value(self, key: str) -> Decimal | str:
        while self.unwraps and len(items := list_in(key) or []) == 1:
            key = self._key(str(items[0]))
        if len(self._names) <= 2:
            key = _BOOLEANS.get(key.lower(), key)
        if _GROUPED.fullmatch(key) and (self._groups_digits or key.count(",") == 1):
            key = key.replace(",", "" if self._groups_digits else ".")
        return key if (number := number_in(key)) is None else number

    def _has_three_decimals(self, labels: Iterable[str]) -> bool:
        """Whether every number is written like 2,000, and none is a class as thousands."""
        numbers = [label for label in labels if _NUMERIC.fullmatch(label)]
        grouped = (label for label in numbers if _GROUPED.fullmatch(label))
        return all(label[-4:-3] == "," for label in numbers) and not any(map(self.find, grouped))

    def changes(self, counts: Counter[str], system: str | None, audit: list[Entry]) -> Changes:
        """Of a system's labels, or else the true ones. Those that match no class stay."""
        matches = {label: self.find(label) for label in sorted(counts)}
        if system is not None and self._has_three_decimals(counts):
            matches |= {a: self.find(a.replace(",", ".")) for a in matches if _GROUPED.fullmatch(a)}
        changes: Changes = {a: b for a, b in matches.items() if b not in (None, a)}
        if changes:
            count = sum(counts[label] for label in changes)
            pairs = _some(f"{show(a)} as {show(b)}" for a, b in changes.items())
            noun = "true label" if system is None else "prediction"
            text = f"{counted(count, noun)} matched to a class by spelling: {pairs}."
            if any(_differ_by_case(a, b or "") for a, b in changes.items()):
                text += f" If letter case matters, pass {how_to_set('case_sensitive', True)}."
            if system is None and any(_differ_by_zeros(a, b or "") for a, b in changes.items()):
                text += (
                    " A whole number is one class with and without .0; if those differ, as "
                    "versions may, put a letter before them."
                )
            audit.append(Entry("normalised", system, count, text))
        blank = dict.fromkeys(label for label in counts if not folded(label))
        if strays := Counter({a: counts[a] for a in matches if not matches[a] and a not in blank}):
            listed = _some(f"{show(label)} ({count:,})" for label, count in strays.most_common())
            text = f"{counted(strays.total(), 'prediction')} outside the classes, counted as wrong"
            audit.append(Entry("stray", system, strays.total(), f"{text}: {listed}."))
        if system is None and (gaps := [name for name in self.names if name in _GAP_MARKS]):
            text = f"The true label {show(gaps[0])} is a class. If it marks a gap, empty its cells."
            audit.append(Entry("note", None, 0, text))
        if system is None:
            sizes: Counter[str] = Counter()
            for label, name in matches.items():
                sizes[name or ""] += counts[label]
            audit += _look_alikes(sizes) + _joined(self.names)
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
        if pos_label is None and all(map(self._is_sign, self._names)):
            pos_label = "1"
        if pos_label is not None:
            options = options | {"pos_label": self.find(pos_label)}
        if isinstance(labels := options.get("labels"), list | tuple):
            options = options | {"labels": [self.find(label) or str(label) for label in labels]}
        return options

    def _is_sign(self, key: str) -> bool:
        return key.lower() in _BOOLEANS or self._value(key) in (-1, 0, 1)


def _differ_by_case(first: str, second: str) -> bool:
    return folded(first) == folded(second) and folded(first, True) != folded(second, True)


def _differ_by_zeros(first: str, second: str) -> bool:
    return first.strip() != second.strip() and any(_WHOLE.match(s.strip()) for s in (first, second))


def _joined(names: list[str]) -> list[Entry]:
    """A true label such as "ui;db", of which a part is also in another."""
    plain = (name for name in names if name[0].isalpha())
    parts = {name: set(_JOINERS.split(name)) - {""} for name in plain}
    uses = Counter(part for own in parts.values() for part in own)
    for name, own in parts.items():
        if len(own) > 1 and any(uses[part] > 1 for part in own):
            text = f"The true label {show(name)} is one class. If it is several, {ADVICE}"
            return [Entry("note", None, 0, text)]
    return []


def _look_alikes(sizes: Counter[str]) -> list[Entry]:
    """True labels that may be one class: all but for marks, or a rare one and a slip away."""
    ranked = sorted(filter(None, sizes), key=lambda name: (-sizes[name], name))
    common = ranked[:_MOST_COMPARED]
    first: dict[Any, str] = {}
    twins = {name: first.setdefault(_outline(name), name) for name in ranked}
    for name in ranked[-_MOST_COMPARED:]:
        digits = re.sub(r"\D", "", name)
        others = [
            o for o in common if sizes[o] >= _RARE * sizes[name] and re.sub(r"\D", "", o) == digits
        ]
        if twins[name] == name and number_in(name) is None:
            twins[name] = next(iter(get_close_matches(name, others, 1, 0.82)), name)
    pairs = [
        f"{show(name)} ({sizes[name]:,}) and {show(twin)} ({sizes[twin]:,})"
        for name, twin in twins.items()
        if name != twin
    ]
    text = f"True labels that look alike are different classes: {_some(pairs)}."
    return [Entry("note", None, 0, f"{text} If they mean the same, correct them.")] if pairs else []


def _outline(label: str) -> Decimal | str:
    """Without accents, outer punctuation and what joins words. C++ and A- keep their signs."""
    text = label.strip(".,;:!?'\"`*()[]{}<>“”‘’。 ") or label
    if (number := number_in(text)) is not None:
        return number
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return re.sub(r"(?<=[^\W\d_])[\s_'’-]+(?=[^\W_])", "", text)


def _some(parts: Iterable[str]) -> str:
    listed = list(parts)
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5:,} more" if len(listed) > 5 else "")
