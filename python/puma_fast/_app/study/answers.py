"""From files, wide or long, to a frame of answers for each system."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from puma_fast._app.request import MILLISECONDS, SCORED, Kinds, Request
from puma_fast._app.study import cells
from puma_fast._app.study.frame import as_file
from puma_fast._app.study.labels import Classes, counts_of
from puma_fast._app.study.replies import AUDIT_COLUMNS, read_replies
from puma_fast._app.study.study import BLANK, Entry
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast.io._folders import find_tables
from puma_fast.io._table import FileTable, open_table, stacked

# PUMA's JSON result files, by their columns.
_LAYOUTS = {"priority": "classification", "story_points": "estimation"}
_UNIT = re.compile(r"(?:\A|[\W_])(ns|us|ms|s)(?:ec(?:ond)?s?)?\W*\Z", re.I)


@dataclass
class Answers:
    """Each system's rows as read, in the columns of a `Study`, with `id` for `item`."""

    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    places: dict[str, Callable[[int], str]] = field(default_factory=dict)
    """For each system, from its `row` column to the place in the file."""
    audit: list[Entry] = field(default_factory=list)
    higher_is_better: bool | None = None
    average: str | None = None
    """These two are what a harness's logs say."""
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """What each system's name is made of, where several columns name it."""
    own_samples: bool = False
    """Whether an item that a system lacks was never put to it, and so is no failure."""

    def note(self, text: str, system: str | None = None) -> None:
        if (entry := Entry("note", system, 0, text)) not in self.audit:
            self.audit.append(entry)


def open_sources(
    request: Request, paths: list[str], names: list[str] | None
) -> tuple[dict[str, FileTable], Request]:
    """A table for each name, or else one of all the files; and the request, with blanks filled."""
    if not names:
        check_distinct(paths)
    flagged = bool(request.pred or request.response)
    columns = request.columns if flagged else None
    sources = [open_table(path, columns, request.table) for path in paths]
    if request.frame is not None:
        sources = [open_table(as_file(request.frame, columns), columns)]
    if not flagged:
        request = _known_layout(request, sources[0])
    if names:
        return dict(zip(names, sources, strict=True)), request
    return {"": sources[0] if len(sources) == 1 else stacked(", ".join(paths), sources)}, request


def expanded(paths: Sequence[str]) -> list[str]:
    """With each pattern or folder replaced by its files. Pipes are left unread."""
    whole = [p for p in paths if p == "-" or (Path(p).exists() and not Path(p).is_dir())]
    named = [[p] if p in whole else [f.name for f in find_tables(p)] for p in paths]
    return [path for group in named for path in group]


def check_distinct(paths: Sequence[str]) -> None:
    """A file that two patterns match would count twice, and narrow every interval."""
    counts = Counter(Path(path).resolve() for path in expanded(paths))
    if twice := [path for path, count in counts.items() if count > 1]:
        raise InputError(f"{twice[0]} is named twice; name each file once.")


def file_names(paths: Sequence[str]) -> list[str]:
    """The shortest of stems, names and whole paths that tells the files apart."""
    for names in ([Path(p).stem for p in paths], [Path(p).name for p in paths], list(paths)):
        if len(set(names)) == len(names):
            return names
    raise InputError(f"A file is named twice in {show_some(paths)}; name each once.")


def _known_layout(request: Request, source: FileTable) -> Request:
    for truth, task in _LAYOUTS.items():
        if {"id", truth, "prediction"} <= set(source.names) and request.truth in (None, truth):
            columns: dict[str, Any] = {"truth": truth, "pred": ("prediction",)}
            return replace(request, **columns, id=request.id or "id", task=request.task or task)
    raise InputError(
        f"Name the predictions with {how_to_set('pred')}, or raw replies with "
        f"{how_to_set('response')}. The columns of {source.name} are {show_some(source.names, 20)}."
    )


def check_truth_is_named(request: Request, kinds: Kinds, columns: Sequence[str]) -> None:
    if (kinds.truth is None) != (request.truth is None) and request.qrels is None:
        listed = show_some(columns, 20)
        raise InputError(
            f"This metric takes one column; leave {setting('truth')} out."
            if kinds.truth is None
            else f"Name the true values with {how_to_set('truth')}. The columns are {listed}."
        )


def check_has_rows(name: str, rows: int) -> None:
    if not rows:
        raise InputError(f"{name} has no rows; check the step that wrote it.")


def gather(sources: dict[str, FileTable], request: Request, kinds: Kinds) -> Answers:
    check_truth_is_named(request, kinds, next(iter(sources.values())).names)
    if request.id is None and (request.system or request.run or request.qrels or len(sources) > 1):
        raise InputError(
            f"Rows are matched by id, never by position; name that column with {how_to_set('id')}."
        )
    answers = Answers()
    for file, source in sources.items():
        check_has_rows(source.name, len(source.frame))
        for note in source.notes:
            answers.note(note, file or None)
        for name, rows in _systems(file, source, request, kinds, answers):
            if name in answers.frames:
                raise InputError(f"Two systems would both be called {show(name)}; rename one.")
            answers.frames[name], answers.places[name] = (
                _without_garbled(name, rows, answers),
                source.place,
            )
    return answers


def _systems(
    file: str, source: FileTable, request: Request, kinds: Kinds, answers: Answers
) -> Iterator[tuple[str, pl.DataFrame]]:
    shared = _shared_columns(source, request, kinds)
    columns = request.pred or request.response
    for place, column in enumerate(columns):
        rows = shared.with_columns(
            **_answer_columns(source, request, kinds, place, shared, answers)
        )
        if request.counts_samples:
            rows = _as_samples(rows)
        # The column's name is only needed where nothing else tells the systems apart.
        suffix = [column] if len(columns) > 1 or not (file or request.system) else []
        if not request.system:
            yield " / ".join(filter(None, [file, *suffix])), rows
            continue
        keys = [f"system:{name}" for name in request.system]
        for parts, part in sorted(rows.partition_by(keys, as_dict=True).items()):
            name = " / ".join(filter(None, [file, *parts, *suffix]))
            if len(keys) > 1:
                answers.parts[name] = (*filter(None, [file]), *parts, *suffix)
            yield name, part.drop(keys)


def _as_samples(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each sample. Without runs, an id's rows are its samples, though they be alike."""
    if isinstance(rows["pred"].dtype, pl.List):
        none = pl.lit([None], pl.List(pl.Float64))
        listed = pl.when(pl.col("pred").list.len() > 0).then("pred").otherwise(none)
        rows = rows.with_columns(pred=listed).explode("pred")
    elif "id" not in rows:
        raise InputError(f"Name the item that each sample is of with {how_to_set('id')}.")
    elif "run" in rows:
        return rows
    whose = [key for key in rows.columns if key == "id" or key.startswith("system:")]
    number = pl.int_range(1, pl.len() + 1).over(whose if "id" in rows else "row")
    return rows.with_columns(run=number.cast(pl.String))


def _shared_columns(source: FileTable, request: Request, kinds: Kinds) -> pl.DataFrame:
    columns = {"row": pl.int_range(len(source.frame), eager=True)}
    if kinds.truth is not None and request.truth is not None:
        columns["truth"] = cells.of_kind(source, request.truth, kinds.truth)
    needed = {"id": request.id, "run": request.run, "cluster": request.cluster}
    for role, name in needed.items():
        if name is not None:
            columns[role] = cells.names(source, name, role)
    if request.weight is not None:
        columns["weight"] = source.numbers(request.weight)
    for name in request.system:
        # A system may lack a part of its name, such as a strategy, but not all of it.
        blank = None if name == request.system[0] else ""
        columns[f"system:{name}"] = cells.names(source, name, "system", blank)
    for name in request.by:
        columns[f"by:{name}"] = cells.names(source, name, "by", BLANK)
    return pl.DataFrame(columns)


def _answer_columns(
    source: FileTable,
    request: Request,
    kinds: Kinds,
    place: int,
    shared: pl.DataFrame,
    answers: Answers,
) -> dict[str, pl.Series]:
    columns = {}
    if request.response:
        replies = cells.replies(source, request.response[place])
        classes = Classes(counts_of(shared, "truth") if kinds.pred == "label" else Counter())
        read, key = read_replies(replies, kinds.pred, classes, request.key, request.truth)
        if key is not None:
            answers.note(f"JSON replies in {show(replies.name)} were read at the key {show(key)}.")
        taken = replace(source, frame=read["answer"].alias(replies.name).to_frame(), decimal=None)
        columns["pred"] = cells.of_kind(taken, replies.name, kinds.pred, strict=False)
        columns["parsed"] = columns["pred"].is_not_null()
        columns["strict"] = read["strict"] & columns["parsed"]
        columns |= {name: read[name] for name in AUDIT_COLUMNS}
    if request.pred:
        name = request.pred[place]
        if kinds.of_scores:
            columns["pred"] = cells.scores(source, name, strict=False)
        elif request.counts_samples and cells.holds_lists(source.frame[source.column(name)]):
            columns["pred"] = cells.samples(source, name)
        elif kinds == SCORED:
            columns["pred"] = cells.item_scores(source, name)
        else:
            columns["pred"] = cells.of_kind(source, name, kinds.pred, strict=False)
        if kinds.pred == "label":
            columns["pred"] = cells.in_form_of(shared["truth"].dtype, columns["pred"], source.name)
        typed = source.frame[source.column(name)]
        if kinds.pred == "number" and columns["pred"].null_count() > typed.null_count():
            columns["typed"] = typed.cast(pl.String)
    if request.score:
        columns["score"] = cells.scores(source, request.score[place])
    if request.tokens:
        columns["tokens"] = cells.amounts(source, request.tokens[place])
    if request.latency:
        name = request.latency[place]
        stated = _UNIT.search(name)
        unit = request.latency_unit or (stated[1].lower() if stated else None)
        if isinstance(source.frame[source.column(name)].dtype, pl.Duration):
            unit = "s"
        if unit is None:
            answers.note(
                f"{show(name)} was taken as milliseconds; --latency-unit sets another unit."
            )
        columns["latency"] = cells.amounts(source, name) * MILLISECONDS[unit or "ms"]
    return columns


def _without_garbled(system: str, rows: pl.DataFrame, answers: Answers) -> pl.DataFrame:
    """Note the predictions that should have been numbers. They are failures."""
    if "typed" not in rows:
        return rows
    answers.audit += garbled(system, counts_of(rows.filter(pl.col("pred").is_null()), "typed"))
    return rows.drop("typed")


def garbled(system: str, cells: Counter[str]) -> list[Entry]:
    if not cells:
        return []
    text = f"{counted(cells.total(), 'prediction')} rejected as no number"
    return [Entry("rejected", system, cells.total(), f"{text}: {show_some(sorted(cells))}.")]
