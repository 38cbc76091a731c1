"""Rows as tables to read, with their notes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from puma_fast._messages import Note, counted
from puma_fast._results.base import APPROXIMATE, ConfidenceInterval, number, with_interval
from puma_fast._results.markup import (
    Table,
    for_notebook,
    html_text,
    latex_text,
    markdown_text,
    terminal_text,
)
from puma_fast._results.rows import SHORTCUT, Row

# A table of more rows than this is cut to half as many.
_MOST_ROWS = 60
_MOST_NOTES = 12
_MOST_SUBJECTS = 3
_LONGEST_KEY = 40
ADJUSTED = {"holm": "p (Holm)", "bh": "p (BH)"}
_DIRECTIONS = {True: "Higher is better", False: "Lower is better"}

Columns = list[tuple[str, Callable[[Row], str]]]
"""Each one's heading, and how a row's cell is written."""
Subject = tuple[str, ...]
"""Whom a note is on: a slice's keys, a metric, and a system or a pair."""


class Page(NamedTuple):
    """Tables, and the remarks under them."""

    tables: Sequence[Table]
    remarks: Sequence[str]

    def to_text(self) -> str:
        parts = [table.to_text() for table in self.tables]
        return "\n\n".join([*parts, "\n".join(map(terminal_text, self.remarks))]).rstrip("\n")

    def to_markdown(self) -> str:
        remarks = "\n".join(f"- {markdown_text(remark)}" for remark in self.remarks)
        return "\n\n".join([*(table.to_markdown() for table in self.tables), remarks]) + "\n"

    def to_latex(self) -> str:
        remarks = latex_text(" ".join(self.remarks))
        return "\n\n".join([*(table.to_latex() for table in self.tables), remarks]) + "\n"

    def to_html(self) -> str:
        remarks = "".join(f"<li>{html_text(remark)}</li>" for remark in self.remarks)
        parts = [table.to_html() for table in self.tables]
        return for_notebook([*parts, f"<ul>{remarks}</ul>"] if remarks else parts)


def page_of(
    scores: Sequence[Row] = (),
    differences: Sequence[Row] = (),
    *,
    notes: Sequence[str] | None = None,
    whole: bool = False,
) -> Page:
    """A table of each kind of row. Unless `whole`, long ones and long lists of notes are cut.

    `notes` stand in for the rows' own.
    """
    tables, remarks = [], []
    if scores:
        shown = range(len(scores)) if whole else _both_ends(scores)
        tables.append(_table(scores, shown, _score_columns(scores)))
        remarks += _left_out(scores, shown, "in the middle")
    if differences:
        shown = range(len(differences)) if whole else _most_significant(differences)
        columns = _difference_columns(differences, alone=not scores)
        tables.append(_table(differences, shown, columns))
        remarks += _left_out(differences, shown, "with the largest p-values")
    # The rows of differences carry the notes on their scores too.
    return Page(tables, [*remarks, *remarks_on(differences or scores, notes, whole)])


def remarks_on(
    rows: Sequence[Row], notes: Sequence[str] | None = None, whole: bool = False
) -> list[str]:
    """How the rows were tested, if they are differences, and then the notes."""
    remarks = [_how_tested(rows)] if rows and "difference" in rows[0].cells else []
    if notes is None:
        notes, count = _notes_once(rows)
    else:
        notes, count = notes if whole else notes[:_MOST_NOTES], len(notes)
    if count > len(notes):
        notes = [
            *notes,
            f"And {counted(count - len(notes), 'more note')}; see to_pandas() or to_polars().",
        ]
    return [*remarks, *notes]


def ranking_table(rows: Sequence[Row]) -> Table:
    """Every row of one result that ranks its labels, with only its score and its rank."""
    return _table(rows, range(len(rows)), _score_columns(rows)[:2])


def effect_text(effect: float, word: str | None) -> str:
    if math.isnan(effect):
        return "undefined"
    return f"{effect:.2f}" if word is None else f"{effect:.2f} ({word})"


def p_text(pvalue: float) -> str:
    if math.isnan(pvalue):
        return "undefined"
    return f"{pvalue:.4f}" if pvalue >= 1e-4 else f"{pvalue:.1e}"


def _both_ends(rows: Sequence[Row]) -> Sequence[int]:
    places, end = range(len(rows)), _MOST_ROWS // 4
    return places if len(rows) <= _MOST_ROWS else [*places[:end], *places[-end:]]


def _most_significant(rows: Sequence[Row]) -> Sequence[int]:
    """Those are what a reader looks for, and they could lie anywhere."""
    if len(rows) <= _MOST_ROWS:
        return range(len(rows))
    order = np.argsort([row.cells["pvalue"] for row in rows], kind="stable")
    return sorted(order[: _MOST_ROWS // 2].tolist())


def _left_out(rows: Sequence[Row], shown: Sequence[int], which: str) -> list[str]:
    if len(shown) == len(rows):
        return []
    return [
        f"Of {len(rows):,} rows, the {len(rows) - len(shown):,} {which} are not shown. "
        "to_pandas() and to_polars() have all."
    ]


def _distinct(rows: Iterable[Row], name: str) -> list[Any]:
    return list(dict.fromkeys(row.cells[name] for row in rows if name in row.cells))


def _key_text(key: object) -> str:
    text = str(key).removesuffix(" 00:00:00" if isinstance(key, datetime) else "")
    if not text.strip() or (isinstance(key, str) and text == "None"):
        return repr(text)
    half = _LONGEST_KEY // 2
    return text if len(text) <= _LONGEST_KEY else f"{text[: half - 3]}...{text[-half:]}"


def _who(row: Row) -> str | None:
    """The system or the pair, if the row is of one."""
    cells = row.cells
    return f"{cells['first']} - {cells['second']}" if "first" in cells else cells.get("system")


def _who_and_label(row: Row) -> str:
    return f"{_who(row)}: {row.cells['label']}" if "label" in row.cells else str(_who(row))


def _label(row: Row) -> str:
    return _key_text(row.cells["label"]) if "label" in row.cells else ""


def _naming_columns(rows: Sequence[Row]) -> Columns:
    """Those that say what a row is about, apart from its slice."""
    columns: Columns = []
    if len(_distinct(rows, "metric")) > 1:
        columns.append(("Metric", lambda row: row.cells["metric"]))
    if _who(rows[0]) is not None:
        columns.append(("Pair" if "first" in rows[0].cells else "System", _who_and_label))
    elif any("label" in row.cells for row in rows):
        columns.append(("Label", _label))
    return columns


def _table(rows: Sequence[Row], shown: Sequence[int], numbers: Columns) -> Table:
    columns = _naming_columns(rows) + numbers
    header = [*rows[0].by, *(heading for heading, _ in columns)]
    lines = [
        [*map(_key_text, row.by.values()), *(write(row) for _, write in columns)]
        for row in (rows[place] for place in shown)
    ]
    if len(shown) < len(rows) and "pvalue" not in rows[0].cells:
        lines.insert(len(lines) // 2, ["..."] * len(header))
    return Table(header, lines, len(header) - len(numbers))


def value_text(row: Row) -> str:
    cells = row.cells
    value = cells["difference" if "difference" in cells else "estimate"]
    if math.isnan(value):
        return "undefined"
    if "low" not in cells:
        return number(value)
    ends = ConfidenceInterval(cells["low"], cells["high"])
    if all(map(math.isnan, ends)):
        return f"{number(value)} (no interval)"
    return with_interval(value, ends, cells["standard_error"])


def _heading(rows: Sequence[Row], what: str) -> str:
    levels = _distinct(rows, "confidence_level")
    if len(levels) == 1:
        return f"{what} [{100 * levels[0]:g}% CI]"
    return f"{what} [CI]" if "low" in rows[0].cells else what


def _size(row: Row) -> str:
    return f"{row.cells['n']:,}" if "n" in row.cells else ""


def _score_columns(rows: Sequence[Row]) -> Columns:
    metrics = _distinct(rows, "metric")
    columns: Columns = [
        (_heading(rows, metrics[0] if len(metrics) == 1 else "Estimate"), value_text)
    ]
    if any("rank" in row.cells for row in rows):
        columns.append(("Rank [all at once]", lambda row: str(row.cells.get("rank", ""))))
    if "n" in rows[0].cells:
        columns.append(("n", _size))
    if "method" in rows[0].cells:
        columns.append(("Interval", lambda row: row.cells.get("method", "")))
    return columns


def _detectable(row: Row) -> str:
    least = row.cells["minimum_detectable"]
    return "unknown" if math.isnan(least) else number(float(f"{least:.2g}"))


def _difference_columns(rows: Sequence[Row], alone: bool) -> Columns:
    """`alone` if no table of scores gives the metric and the sizes."""
    metrics = _distinct(rows, "metric")
    what = f"Difference in {metrics[0]}" if alone and len(metrics) == 1 else "Difference"
    columns: Columns = [(_heading(rows, what), value_text)]
    if alone and "n" in rows[0].cells:
        columns.append(("n", _size))
    columns.append(("p", lambda row: p_text(row.cells["pvalue"])))
    if adjusted := ADJUSTED.get(rows[0].cells.get("correction", "")):
        columns.append((adjusted, lambda row: p_text(row.cells["adjusted_pvalue"])))
    return [
        *columns,
        ("Effect size", lambda row: effect_text(row.cells["effect_size"], row.cells["magnitude"])),
        ("Detectable", _detectable),
    ]


def _how_tested(rows: Sequence[Row]) -> str:
    # A pair that could not be tested has nothing to say of the test.
    tested = [row for row in rows if not math.isnan(row.cells["pvalue"])] or rows
    tests, sides, methods, effects = (
        ", ".join(_distinct(tested, name))
        for name in ("test", "alternative", "method", "effect_size_name")
    )
    text = f"Test: {tests}, {sides}. Differences: {methods} intervals. Effect size: {effects}."
    if False in _distinct(rows, "exact"):
        text += f" Intervals and p-values are from {APPROXIMATE}."
    for direction, words in _DIRECTIONS.items():
        alike = [row for row in rows if row.cells.get("higher_is_better") is direction]
        if len(alike) == len(rows):
            text += f" {words}."
        elif alike:
            text += f" {words} for {', '.join(_distinct(alike, 'metric'))}."
    return text


def _notes_once(rows: Sequence[Row]) -> tuple[list[str], int]:
    """The first few distinct notes, each with whom it concerns; and how many there are."""
    on_systems: dict[Subject, Sequence[Note]] = {}
    on_rows: dict[Subject, Sequence[Note]] = {}
    for row in rows:
        keys = [f"{name}={_key_text(key)}" for name, key in row.by.items()]
        place = (*keys, row.cells.get("metric", ""))
        on_systems |= {(*place, name): notes for name, notes in row.notes_by_system.items()}
        # Under a table of differences, `_how_tested` tells of the shortcut.
        said = SHORTCUT if "difference" in row.cells else None
        on_rows[(*place, _who(row) or "")] = [note for note in row.notes if note is not said]
    notes = [note for own in (*on_systems.values(), *on_rows.values()) for note in own]
    notes = list(dict.fromkeys(notes))
    # Notes that differ only in their counts must not crowd out one of another kind.
    first_of_kind = {note.code: note for note in reversed(notes)}
    kept = sorted(notes, key=lambda note: note != first_of_kind[note.code])[:_MOST_NOTES]
    lines = []
    for note in kept:
        names = []
        for group in (on_systems, on_rows):
            names += _whom({subject for subject, own in group.items() if note in own}, list(group))
        lines.append(_listed(list(filter(None, dict.fromkeys(names)))) + note)
    return lines, len(notes)


def _whom(some: set[Subject], everyone: Sequence[Subject]) -> list[str]:
    """These subjects, by only the parts of their names that tell them from the others."""

    def parts(subject: Subject, places: Sequence[int]) -> Subject:
        return tuple(subject[place] for place in places)

    others = [subject for subject in everyone if subject not in some]
    places = list(range(len(everyone[0]))) if some else []
    for place in reversed(places.copy()):
        fewer = [other for other in places if other != place]
        if {parts(one, fewer) for one in some}.isdisjoint(parts(one, fewer) for one in others):
            places = fewer
    return [", ".join(parts(one, places)) for one in everyone if one in some]


def _listed(names: Sequence[str]) -> str:
    """As they go before a note."""
    text, more = "; ".join(names[:_MOST_SUBJECTS]), len(names) - _MOST_SUBJECTS
    return f"{text} and {more:,} more: " if more > 0 else f"{text}: " if names else ""
