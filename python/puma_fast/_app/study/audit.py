"""From answers as read to a study: one spelling, joined by id, with a record of every change."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import polars as pl

from puma_fast._app.request import Kinds, Request
from puma_fast._app.study.answers import Answers
from puma_fast._app.study.cells import as_references, holds_lists
from puma_fast._app.study.label_lists import compares_as_written, in_form, wants_sets, written_type
from puma_fast._app.study.labels import Classes, counts_of, is_multilabel, respelled
from puma_fast._app.study.replies import AUDIT_COLUMNS, unread
from puma_fast._app.study.retrieved import match_numbers
from puma_fast._app.study.samples import are_alike, items_of
from puma_fast._app.study.score_columns import in_class_order
from puma_fast._app.study.study import Entry, Study
from puma_fast._app.study.tags import shared_markup
from puma_fast._app.vocabulary import how_to_set, setting, wording
from puma_fast._messages import InputError, counted, show, show_some

UNEVEN_RUNS = "Each item counts once, with the answers that it has."


def audited(answers: Answers, request: Request, kinds: Kinds, known: Sequence[str] = ()) -> Study:
    """`known` are the classes of a larger study, if these answers are a part of one."""
    frames, audit, options = dict(answers.frames), list(answers.audit), dict(request.options)
    score_classes: Sequence[str] = ()
    as_written = None
    if kinds.truth == "label":
        as_sets = _in_one_form(frames, answers, request, kinds, audit)
        apart = tuple(filter(compares_as_written, request.metric))
        if as_sets and apart and request.task is None:
            as_written = audited(answers, replace(request, metric=apart), kinds, known)
        classes = _respell(frames, request, kinds, known, audit)
        known, options = classes.names, classes.options(options, request.pos_label)
        score_classes = _order_scores(frames, classes, options.get("labels"), audit)
    elif kinds.truth == "ids":
        match_numbers(frames, audit)
    elif kinds.truth == "text" and len({rows["truth"].dtype for rows in frames.values()}) > 1:
        # One system's file may list the references that another's has as plain texts.
        frames = {s: rows.with_columns(as_references(rows["truth"])) for s, rows in frames.items()}
    if request.id is None:
        frames = {s: rows.with_columns(item="row", absent=False) for s, rows in frames.items()}
    else:
        frames = {s: _without_duplicates(s, rows, answers, audit) for s, rows in frames.items()}
        # A human label is of one system's answer, not of the item.
        own = ["truth"] * request.partly_labelled
        items = _items({s: rows.drop(own) for s, rows in frames.items()}, answers)
        if not answers.own_samples:
            _check_ids_meet(frames, items)
        frames = _joined(frames, items, answers.own_samples)
    if kinds.truth is not None and not request.partly_labelled:
        frames = _labelled(frames, answers, request, audit)
    if request.weight is not None:
        _check_weights(frames, answers, request.weight)
    own_samples = answers.own_samples and not are_alike(list(frames.values()))
    if own_samples:
        audit.append(_samples_entry(frames))
    if kinds == ("text", "text"):
        audit += shared_markup(frames.values())
    for system, rows in frames.items():
        audit += _failures(system, rows) + unread(system, rows)
        frames[system] = rows.drop(AUDIT_COLUMNS, strict=False)
    audit.sort(key=lambda entry: entry.system or "")
    return Study(
        frames,
        request.settings,
        options,
        audit,
        known,
        answers.places,
        answers.higher_is_better,
        answers.average,
        own_samples,
        first_garbled=answers.first_garbled,
        score_classes=score_classes,
        as_written=as_written,
    )


def _in_one_form(
    frames: dict[str, pl.DataFrame],
    answers: Answers,
    request: Request,
    kinds: Kinds,
    audit: list[Entry],
) -> bool:
    """Make every label text, or every one a list. True if text was read as lists."""
    columns = ["truth", "pred"] if kinds.pred == "label" else ["truth"]
    truths = [rows["truth"] for rows in frames.values()]
    predictions = [rows[name] for rows in frames.values() for name in columns[1:]]
    stored = dtype = next((truth.dtype for truth in truths if is_multilabel(truth)), None)
    if stored is None and predictions and wants_sets(request):
        texts = (cell for own in predictions for cell in _distinct(own))
        dtype = written_type({cell for own in truths for cell in _distinct(own)}, texts, audit)
    elif stored is not None and not any(map(holds_lists, predictions)):
        single = all((own.list.len() == 1).all() for own in filter(is_multilabel, truths))
        dtype = None if single else stored
    for system, rows in frames.items():
        frames[system] = rows.with_columns(
            in_form(rows[name], dtype, partial(_place, answers, system, name, rows))
            for name in columns
        )
    return stored is None and dtype is not None


def _distinct(labels: pl.Series) -> pl.Series:
    return in_form(labels, None, str).drop_nulls().unique()


def _place(answers: Answers, system: str, column: str, rows: pl.DataFrame, index: int) -> str:
    """Where the cell is that one of a system's rows has in this column."""
    row = rows.row(index, named=True)
    elsewhere = column == "truth" and answers.truth is not None and answers.truth.place(row)
    return elsewhere or answers.places[system](row["row"])


def _respell(
    frames: dict[str, pl.DataFrame],
    request: Request,
    kinds: Kinds,
    known: Sequence[str],
    audit: list[Entry],
) -> Classes:
    # In a wide file every system has the same rows, and so the same true labels.
    truths = [rows.select("truth") for rows in frames.values()]
    wide = len(frames) == len(request.pred or request.response) and not request.system
    wide = wide or request.id is None
    spellings = counts_of(
        pl.concat(truths[:1] if wide else truths, how="vertical_relaxed"), "truth"
    )
    classes = Classes(spellings, known, request.case_sensitive)
    true_changes = classes.changes(spellings, None, audit)
    for system, rows in frames.items():
        columns = [respelled(rows["truth"], true_changes)]
        if kinds.pred == "label":
            changes = classes.changes(counts_of(rows, "pred"), system, audit)
            columns.append(respelled(rows["pred"], changes))
        frames[system] = rows.with_columns(columns)
    return classes


def _order_scores(
    frames: dict[str, pl.DataFrame], classes: Classes, declared: Any, audit: list[Entry]
) -> Sequence[str]:
    """Turn scores that are named by class into lists. Gives the classes that they are of."""
    order = None
    for system, rows in frames.items():
        for column in rows.select(pl.selectors.struct()):
            lists, order = in_class_order(column, classes, order or declared, audit)
            frames[system] = frames[system].with_columns(lists)
    return order or ()


def _samples_entry(frames: dict[str, pl.DataFrame]) -> Entry:
    systems: dict[int, list[str]] = {}
    for system, rows in frames.items():
        systems.setdefault(rows["item"].n_unique(), []).append(system)
    sizes = "; ".join(f"{size:,} for {show_some(own, 3)}" for size, own in sorted(systems.items()))
    text = (
        f"The systems were given different items ({sizes}). Each is scored on its own, and an item "
        "that it never got is no failure. Two systems are compared on the items that they share, "
        "or unpaired if those are under half."
    )
    return Entry("note", None, 0, text)


def _without_duplicates(
    system: str, rows: pl.DataFrame, answers: Answers, audit: list[Entry]
) -> pl.DataFrame:
    """Without repeated rows. Two different answers to one item are an error."""
    keys = [name for name in ("id", "run") if name in rows]
    if rows.n_unique(keys) == len(rows):
        return rows
    compared = rows.drop("row", *AUDIT_COLUMNS, strict=False).columns
    distinct = rows.unique(compared, keep="first", maintain_order=True)
    clashes = distinct.filter(pl.len().over(keys) > 1).sort(*keys, "row")
    if len(clashes):
        place = answers.places[system]
        remedy = "remove one" if "run" in rows else f"use {_ways_to_part()}, or remove one"
        raise InputError(
            f"{place(clashes['row'][1])}: id {show(clashes['id'][0])} of {show(system)} is also at "
            f"{place(clashes['row'][0])}, with other values; {remedy}."
        )
    repeated = rows.join(distinct, on="row", how="anti")["id"]
    text = f"{counted(len(repeated), 'duplicate row')} left out: {_ids(repeated)}."
    audit.append(Entry("duplicate", system, len(repeated), text))
    return distinct


def _ways_to_part() -> str:
    """The settings that tell apart several answers to one item."""
    if not wording().has("system"):
        return how_to_set("run")
    return f"{how_to_set('run')}, {how_to_set('system')} or {how_to_set('per_file', True)}"


def _items(frames: dict[str, pl.DataFrame], answers: Answers) -> pl.DataFrame:
    """Each id with what belongs to the item, which must be the same wherever it is given."""
    of_the_item = pl.col("^(id|row|truth|task|cluster|weight|by:(?s:.*))$")
    parts = [rows.select(of_the_item, system=pl.lit(system)) for system, rows in frames.items()]
    rows = pl.concat(parts, how="vertical_relaxed")
    columns = rows.drop("id", "row", "system").columns
    for column in columns:
        given = rows.drop_nulls(column).unique(["id", column], keep="first", maintain_order=True)
        if len(clashes := given.filter(pl.col("id").is_duplicated()).sort("id", "system", "row")):
            first, second = clashes.head(2).iter_rows(named=True)
            here, there = (answers.places[row["system"]](row["row"]) for row in (second, first))
            remedy = f"correct it, or check that {setting('id')} names the item"
            if (role := column.partition(":")[0]) in ("by", "cluster"):
                remedy = (
                    f"{setting(role)} groups items, and cannot part their systems or runs. Name a "
                    f"column that describes the item, or else {remedy}"
                )
            raise InputError(
                f"{here}: id {show(first['id'])} has the {column.removeprefix('by:')} "
                f"{show(second[column])}, but {show(first[column])} at {there}. An item has one "
                f"value; {remedy}."
            )
    items = rows.group_by("id").agg(pl.col(columns).drop_nulls().first())
    return items.sort("id").with_row_index("item")


def _check_ids_meet(frames: dict[str, pl.DataFrame], items: pl.DataFrame) -> None:
    if len(frames) > 1 and sum(rows["id"].n_unique() for rows in frames.values()) == len(items):
        examples = ", ".join(f"{show(s)} has {show(rows['id'][0])}" for s, rows in frames.items())
        raise InputError(
            f"The systems share no id ({examples}); {setting('id')} must name the item."
        )


def _joined(
    frames: dict[str, pl.DataFrame], items: pl.DataFrame, own_samples: bool
) -> dict[str, pl.DataFrame]:
    how: Literal["inner", "left"] = "inner" if own_samples else "left"
    return {
        system: items.join(rows.drop(items.columns[2:], strict=False), on="id", how=how)
        .with_columns(absent=pl.col("row").is_null())
        .sort("item", *(["run"] if "run" in rows else []))
        for system, rows in frames.items()
    }


def _labelled(
    frames: dict[str, pl.DataFrame], answers: Answers, request: Request, audit: list[Entry]
) -> dict[str, pl.DataFrame]:
    """Without the items that have no true value, if those may be left out."""
    unknown = pl.col("truth").is_null()
    items = items_of(list(frames.values()), answers.own_samples)
    if not len(lacking := items.filter(unknown)):
        return frames

    def first_place() -> str:
        given = {s: rows.filter(unknown).sort("row", nulls_last=True) for s, rows in frames.items()}
        system = next((s for s, rows in given.items() if rows["row"].count()), next(iter(given)))
        return _place(answers, system, "truth", given[system], 0)

    audit.append(unlabelled(len(lacking), len(items), first_place, request, _which(lacking)))
    return {system: rows.filter(~unknown) for system, rows in frames.items()}


def _check_weights(frames: dict[str, pl.DataFrame], answers: Answers, column: str) -> None:
    for system, rows in frames.items():
        unusable = rows.filter(pl.col("weight").fill_null(-1) < 0)
        if len(given := unusable.drop_nulls("row")):
            weight = given["weight"][0]
            raise InputError(
                f"{answers.places[system](given['row'][0])}, column {show(column)}: the weight is "
                f"{'missing' if weight is None else f'{weight:g}'}; give every item one from 0 up."
            )
    weights = next(iter(frames.values()))["weight"]
    if weights.has_nulls():
        raise InputError(f"An item has no row, and so no {setting('weight')}; give it one.")
    if not weights.sum():
        raise InputError(f"Column {show(column)} is zero in every row; give some item a weight.")


def unlabelled(
    count: int, items: int, first_place: Callable[[], str], request: Request, which: str = ""
) -> Entry:
    """The entry for leaving out so many of the items, unless that is refused."""
    if count == items:
        raise InputError(f"Column {show(request.truth)} has no true value in any row.")
    column = "" if request.truth_file else f", column {show(request.truth)}"
    if not request.skip_unlabelled:
        raise InputError(
            f"{first_place()}{column}: the true value is missing "
            f"({counted(count, 'item')} in all). Fill it in, or pass "
            f"{how_to_set('skip_unlabelled', True)}."
        )
    text = f"{counted(count, 'item')} rejected for having no true value{which}."
    return Entry("rejected", None, count, text)


def failed(system: str, count: int, which: str = "") -> list[Entry]:
    text = f"{counted(count, 'prediction')} missing{which}."
    return [Entry("failed", system, count, text)] if count else []


def _failures(system: str, rows: pl.DataFrame) -> list[Entry]:
    empty, absent = rows.filter(pl.col("pred").is_null(), ~pl.col("absent")), rows.filter("absent")
    entries = failed(system, len(empty), _which(empty))
    if count := len(absent):
        text = f"no row for {counted(count, 'item')}, taken as failed: {_ids(absent['id'])}."
        entries.append(Entry("absent", system, count, text))
    if "run" in rows:
        sizes = Counter(rows["run"].drop_nulls())
        answered = rows["item"].n_unique() - len(absent)
        if short := sorted(run for run, size in sizes.items() if size < answered):
            text = f"some items are not in the runs {show_some(short)}. {UNEVEN_RUNS}"
            entries.append(Entry("note", system, 0, text))
    return entries


def _which(rows: pl.DataFrame) -> str:
    return f": {_ids(rows['id'])}" if "id" in rows else ""


def _ids(ids: pl.Series) -> str:
    return show_some(ids.unique().sort().to_list(), 3)
