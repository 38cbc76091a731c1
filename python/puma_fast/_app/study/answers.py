"""From files, wide or long, to a frame of answers for each system."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from puma_fast._app.request import MILLISECONDS, RAW_REPLIES, Kinds, Request
from puma_fast._app.study import cells, truth_file
from puma_fast._app.study.frame import as_file
from puma_fast._app.study.label_lists import table_width, true_sets
from puma_fast._app.study.labels import Classes, counts_of
from puma_fast._app.study.records import doubts, unrolled
from puma_fast._app.study.replies import AUDIT_COLUMNS, read_replies
from puma_fast._app.study.reply_sets import ExpectedSets
from puma_fast._app.study.reply_values import Expected
from puma_fast._app.study.score_columns import are_classes, by_name
from puma_fast._app.study.study import BLANK, Entry
from puma_fast._app.study.truth_file import Truth
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast.io._files import File
from puma_fast.io._folders import find_tables
from puma_fast.io._grid import folded
from puma_fast.io._number_columns import as_written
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
    first_garbled: dict[str, str] = field(default_factory=dict)
    """For a system, its first cell that should have been a number, with the place."""
    truth: Truth | None = None
    """If it is in a file of its own."""

    def note(self, text: str, system: str | None = None) -> None:
        if (entry := Entry("note", system, 0, text)) not in self.audit:
            self.audit.append(entry)


def read_tables(
    request: Request,
    paths: list[str],
    names: list[str] | None,
    kinds_of: Callable[[Request], Kinds],
) -> tuple[Answers, Request, list[File]]:
    """With `names`, each path is the system so named. Also the request, with blanks filled."""
    truth, own = None, request
    if request.truth_file:
        table, request = truth_file.open_truth(request, kinds_of(request))
        of_items, own = truth_file.parted(request, table)
        truth = Truth(table, _shared_columns(table, of_items, kinds_of(request)))
    if truth and not (request.pred or request.response) and request.frame is None:
        paths = paths if names else expanded(paths)
        texts = truth_file.open_texts(paths, truth.table)
        sources = dict(zip(names or file_names(paths), texts, strict=True))
        request = replace(request, pred=(truth_file.LINE,))
        truth_file.check_no_column_is_named(own)
    else:
        with truth_file.suggested(request):
            sources, filled = open_sources(own, paths, names)
        if not (truth or request.truth or filled.truth is None or kinds_of(filled).truth):
            raise InputError(
                f"{show_some(paths)} has true values and predictions; name a metric of those "
                f"with {how_to_set('metric')}."
            )
        request = request if truth else filled
    kinds = kinds_of(request)
    check_case_is_of_labels(request, kinds)
    sources, request = unrolled(sources, request, kinds)
    tables = [*sources.values(), *([truth.table] if truth else [])]
    files = [file for table in tables for file in table.files]
    return gather(sources, request, kinds, truth), request, files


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
        f"{how_to_set('response')}. The columns of {source.name} are "
        f"{show_some(source.names, 20)}. {truth_file.advice()}"
    )


def check_truth_is_named(request: Request, kinds: Kinds, columns: Sequence[str]) -> None:
    if (kinds.truth is None) != (request.truth is None) and request.qrels is None:
        listed = show_some(columns, 20)
        raise InputError(
            f"This metric takes one column; leave {setting('truth')} out."
            if kinds.truth is None
            else f"Name the true values with {how_to_set('truth')}. The columns are {listed}. "
            + truth_file.advice()
        )


def check_case_is_of_labels(request: Request, kinds: Kinds) -> None:
    if request.case_sensitive and kinds.truth != "label":
        raise InputError(f"{setting('case_sensitive')} is for labels; leave it out.")


def notes_on_columns(request: Request, columns: Sequence[str]) -> list[str]:
    """A column would be compared with itself, which is only of use beside others."""
    if request.truth is None or request.truth_file:
        return []
    answers, true = request.pred or request.response, request.truth
    # A name in another letter case means the same column, unless the file has both.
    alike = (name for name in answers if folded(name) == folded(true))
    same = [name for name in alike if name == true or not {name, true} <= set(columns)]
    text = f"The column {show(request.truth)} is both the truth and the predictions"
    if len(same) == len(answers):
        raise InputError(f"{text}, so they would agree in every row. {truth_file.advice()}")
    return [f"{text} of one system."] if same else []


def check_has_rows(name: str, rows: int) -> None:
    if not rows:
        raise InputError(f"{name} has no rows; check the step that wrote it.")


def gather(
    sources: dict[str, FileTable], request: Request, kinds: Kinds, truth: Truth | None = None
) -> Answers:
    columns = next(iter(sources.values())).names
    check_truth_is_named(request, kinds, columns)
    several = len(sources) > 1 and truth is None
    if request.id is None and (request.system or request.run or request.qrels or several):
        raise InputError(
            f"Rows are matched by id, never by position; name that column with {how_to_set('id')}."
        )
    answers = Answers(truth=truth)
    for note in [*notes_on_columns(request, columns), *(truth.notes() if truth else ())]:
        answers.note(note)
    for file, source in sources.items():
        check_has_rows(source.name, len(source.frame))
        for note in [*source.notes, *_notes_on_lists(source, request, kinds)]:
            answers.note(note, file or None)
        for name, column, rows in _systems(file, source, request, kinds, answers):
            if name in answers.frames:
                raise InputError(f"Two systems would both be called {show(name)}; rename one.")
            rows = _without_garbled(name, rows, partial(source.where, column=column), answers)
            answers.frames[name] = truth.with_unanswered(rows) if truth else rows
            answers.places[name] = source.place
    return answers


def _notes_on_lists(source: FileTable, request: Request, kinds: Kinds) -> list[str]:
    if kinds.pred == "label" and request.pred:
        return doubts(source.frame[source.column(request.pred[0])], len(source.frame), request)
    names = [None if request.truth_file else request.truth, *request.pred]
    texts = filter(None, names) if kinds.truth == "text" else ()
    return [note for name in texts for note in cells.listed_texts_note(source, name)]


def _systems(
    file: str, source: FileTable, request: Request, kinds: Kinds, answers: Answers
) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Each one's name, its column of answers, and its rows."""
    if (truth := answers.truth) is None:
        shared = _shared_columns(source, request, kinds)
    else:
        _, own = truth_file.parted(request, truth.table)
        shared = truth.beside(_shared_columns(source, own, kinds), source, request)
    columns, by_class = request.pred or request.response, False
    if kinds.of_scores and len(request.pred) > 1:
        by_class = are_classes(source, request, _classes(shared, request))
        columns = (f"{columns[0]} to {columns[-1]}",) if by_class else columns
    for place, column in enumerate(columns):
        if by_class:
            rows = shared.with_columns(pred=by_name(source, request.pred, strict=False))
        else:
            rows = shared.with_columns(
                **_answer_columns(source, request, kinds, place, shared, answers)
            )
        if request.counts_samples:
            rows = _as_samples(rows)
        # The column's name is only needed where nothing else tells the systems apart.
        suffix = [column] if len(columns) > 1 or not (file or request.system) else []
        if not request.system:
            yield " / ".join(filter(None, [file, *suffix])), column, rows
            continue
        keys = [f"system:{name}" for name in request.system]
        for parts, part in sorted(rows.partition_by(keys, as_dict=True).items()):
            name = " / ".join(filter(None, [file, *parts, *suffix]))
            if len(keys) > 1:
                answers.parts[name] = (*filter(None, [file]), *parts, *suffix)
            yield name, column, part.drop(keys)


def _classes(shared: pl.DataFrame, request: Request) -> Classes:
    return Classes(counts_of(shared, "truth"), (), request.case_sensitive)


def _expected(shared: pl.DataFrame, request: Request, kinds: Kinds) -> tuple[str | Expected, bool]:
    """The kind of answer that a reply should give, and whether that may be a list."""
    if kinds.pred != "label":
        return Expected(None) if kinds.pred == "number" else kinds.pred, kinds.pred == "ids"
    truth = shared["truth"]
    if (sets := true_sets(truth, request)) is not None:
        written = truth.drop_nulls().unique() if truth.dtype == pl.String else ()
        return ExpectedSets(_classes(sets.to_frame(), request), table_width(sets), written), True
    classes = _classes(shared, request)
    return Expected(classes), any(name.startswith("[") for name in classes.names)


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
        kind, listed = _expected(shared, request, kinds)
        replies = cells.replies(source, request.response[place], may_be_lists=listed)
        read, key = read_replies(replies, kind, request.key, request.truth)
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
        elif kinds == RAW_REPLIES:
            columns["pred"] = cells.replies(source, name, may_be_lists=True)
        elif request.counts_samples and cells.holds_lists(source.frame[source.column(name)]):
            columns["pred"] = cells.samples(source, name)
        else:
            columns["pred"] = cells.of_kind(source, name, kinds.pred, strict=False)
        typed = source.frame[source.column(name)]
        if columns["pred"].dtype.is_float() and columns["pred"].null_count() > typed.null_count():
            columns["typed"] = as_written(typed)
    if request.score:
        width = len(request.score) // len(request.pred or request.response)
        own = request.score[place * width : (place + 1) * width]
        columns["score"] = by_name(source, own, True) if width > 1 else cells.scores(source, own[0])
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


def _without_garbled(
    system: str, rows: pl.DataFrame, where: Callable[[int], str], answers: Answers
) -> pl.DataFrame:
    """Note the predictions that should have been numbers. They are failures."""
    if "typed" not in rows:
        return rows
    unread = rows.filter(pl.col("pred").is_null()).drop_nulls("typed")
    answers.audit += garbled(system, counts_of(unread, "typed"))
    if len(unread):
        answers.first_garbled[system] = no_number(where(unread["row"][0]), unread["typed"][0])
    return rows.drop("typed")


def no_number(place: str, cell: str) -> str:
    return f"{place} holds {show(cell)}, which is no number"


def garbled(system: str, cells: Counter[str]) -> list[Entry]:
    if not cells:
        return []
    text = f"{counted(cells.total(), 'prediction')} rejected as no number"
    return [Entry("rejected", system, cells.total(), f"{text}: {show_some(sorted(cells))}.")]
