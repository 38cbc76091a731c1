"""Wide files of any size, audited from counts and then scored batch by batch."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

import puma_fast as pf
from puma_fast._api.arguments import by_family
from puma_fast._app.request import Kinds, Request
from puma_fast._app.study.answers import (
    check_case_is_of_labels,
    check_distinct,
    check_has_rows,
    check_truth_is_named,
    expanded,
    garbled,
    no_number,
    notes_on_columns,
)
from puma_fast._app.study.audit import failed, unlabelled
from puma_fast._app.study.cells import as_labels, holds_class_scores
from puma_fast._app.study.file_source import FileSource
from puma_fast._app.study.label_lists import (
    UnlikeTheTruth,
    compares_as_written,
    wants_sets,
    written_type,
)
from puma_fast._app.study.labels import Changes, Classes, is_multilabel, respelled
from puma_fast._app.study.pieces import TRUTH, WEIGHT, Census, Column, Piece, Survey
from puma_fast._app.study.records import doubts
from puma_fast._app.study.score_columns import adds_up, sums_needed
from puma_fast._app.study.study import (
    BLANK,
    Entry,
    check_positive_class,
    in_reading_order,
    metric_options,
    sole_negative,
    with_class_order,
)
from puma_fast._app.study.truth_file import suggested
from puma_fast._app.vocabulary import worded
from puma_fast._messages import InputError, show
from puma_fast._metrics import find
from puma_fast._progress import progress_bar
from puma_fast._results.bootstrap import BootstrapResult
from puma_fast.io import _parts
from puma_fast.io._number_columns import as_written, is_typed
from puma_fast.io._numbers import Notation
from puma_fast.io._scan import Mapper, TableScan, as_type, scan_table

# Less is read whole, as the report reads it, so that both commands print the same interval.
_SMALL_BYTES = 1 << 20
# Up to this size, decoded batches stay in memory between the library's passes.
_HELD_BYTES = 1 << 27
_ONE_SCORE = "--scheduler takes one score an item, not one for each class; leave it out."


def is_chosen(request: Request, kinds: Kinds, on_workers: bool) -> bool:
    """Whether to stream. A row must not need its id or cluster found in the other rows."""
    joined = request.id or request.system or request.run or request.cluster or request.per_file
    joined = joined or request.truth_file
    simple = {*kinds} <= {None, "label", "number"} and not (request.response or request.qrels)
    simple = simple and not (request.counts_samples or request.partly_labelled)
    if not (request.pred and simple and not joined):
        if on_workers:
            raise InputError(
                "--scheduler takes labels or numbers in wide files, named with --pred. Leave out "
                "--id, --system, --run, --cluster, --response, --per-file and --truth-file, which "
                "need all rows together."
            )
        return False
    paths = expanded(request.files)
    if on_workers and not all(map(os.path.isfile, paths)):
        raise InputError("--scheduler needs files that every worker can open, not a pipe.")
    return on_workers or sum(map(os.path.getsize, filter(os.path.isfile, paths))) >= _SMALL_BYTES


def _need_all_rows(metrics: Iterable[str]) -> bool:
    """Whether the library gathers the rows in one place, for each family that it reads them for."""
    families = by_family([find(metric) for metric in metrics])
    return not any(all(metric.additive for metric in family) for family in families)


class NeedsStudy(InputError):
    """Only a `Study` reads such files. The message is for --scheduler, which cannot make one."""


def _first_cells(scan: TableScan, names: Sequence[str]) -> list[pl.Series]:
    """These columns of the first batch."""
    batch = next(batch for part in scan.parts for batch in part.batches(names) if len(batch))
    return [_parts.cells_in(batch, name) for name in names]


def _refuse_class_scores(scan: TableScan, names: Sequence[str]) -> None:
    untyped = [name for name in names if not is_typed(scan.schema[name])]
    if untyped and any(map(holds_class_scores, _first_cells(scan, untyped))):
        raise NeedsStudy(_ONE_SCORE)


class Stream:
    """What a `Study` of the same files would give, without their rows in memory."""

    def __init__(self, request: Request, kinds: Kinds, mapper: Mapper) -> None:
        self._request, self._kinds, self._mapper = request, kinds, mapper
        self._keys = {system: f"pred:{system}" for system in request.pred}
        check_distinct(request.files)
        with suggested(request):
            self._scan = scan = scan_table(request.files, request.columns, request.table, mapper)
        check_truth_is_named(request, kinds, scan.parts[0].names)
        check_case_is_of_labels(request, kinds)
        notes = [*notes_on_columns(request, scan.parts[0].names), *scan.notes]
        check_has_rows(scan.name, scan.rows)
        if scan.rows == 1:
            raise NeedsStudy("--scheduler takes a row for each item, not one record; leave it out.")
        if kinds.of_scores:
            _refuse_class_scores(scan, request.pred)
        elif kinds.pred == "label" and scan.schema[name := request.pred[0]] == pl.List:
            first = as_type(_first_cells(scan, [name])[0].head(1), scan.schema[name])
            notes += doubts(first, scan.rows, request)
        self.audit = [Entry("note", None, 0, note) for note in dict.fromkeys(notes)]
        columns = self._columns(scan)
        self._of_floats = {name for name in request.by if scan.schema[name].is_float()}
        self._survey(columns, self._stored_lists())
        if kinds.pred == "label" and self._pieces[0].lists is None and wants_sets(request):
            self._read_written_lists(columns)
        if self._census.garbled.get(TRUTH) and is_typed(scan.schema[columns[TRUTH].name]):
            # Stored numbers were spared this check, which names an infinite one's row.
            scan.notations([columns[TRUTH].name], mapper=mapper)

        self._changes: dict[str, Changes] = {key: {} for key in columns}
        self._options, self._classes = dict(request.options), Classes(Counter())
        for system, key in self._keys.items():
            self.audit += garbled(system, self._census.garbled.get(key, Counter()))
        if kinds.truth == "label":
            self._settle_spellings()
        if kinds.of_scores and sums_needed(request, self._classes) is not None:
            self._refuse_columns_of_classes()
        self._audit_gaps(scan)
        self.audit.sort(key=lambda entry: entry.system or "")

    def unanswered(self) -> list[str]:
        """The systems with no usable prediction."""
        return [s for s, key in self._keys.items() if not any(map(all, self._pairs(key)))]

    @property
    def first_garbled(self) -> dict[str, str]:
        """As a study's, for the systems with no usable prediction."""
        silent = (s for s in self.unanswered() if self._census.garbled.get(self._keys[s]))
        return {system: no_number(*self._first_cell(system)) for system in silent}

    def _first_cell(self, name: str) -> tuple[str, str]:
        """The place and the text of a column's first cell that is not empty."""
        scan, offset = self._scan, 0
        for batch in (batch for part in scan.parts for batch in part.batches([name])):
            cells = as_type(_parts.cells_in(batch, name), scan.schema[name])
            if len(rows := cells.is_not_null().arg_true()[:1]):
                place = f"{scan.place(offset + rows[0])}, column {show(name)}"
                return place, as_written(cells.gather(rows))[0]
            offset += len(batch)
        return f"{scan.name}, column {show(name)}", "NaN"

    def bootstrap(self, metrics: Sequence[str], system: str) -> list[BootstrapResult]:
        results: dict[str, BootstrapResult] = {}
        for found in self._calls(metrics, system, None):
            results |= found
        return [results[metric] for metric in metrics]

    def breakdown(
        self, metrics: Sequence[str], system: str, column: str
    ) -> dict[str, list[BootstrapResult]]:
        """The same for each value of a column."""
        results: dict[str, dict[str, BootstrapResult]] = {}
        for slices in self._calls(metrics, system, column):
            for value, found in slices.items():
                results.setdefault(value, {}).update(found)
        numbers = [value for value in results if value != BLANK and column in self._of_floats]
        if all(float(value).is_integer() for value in numbers):
            # As in a study, which sees the whole column at once.
            results |= {str(int(float(value))): results.pop(value) for value in numbers}
        return {v: [results[v][metric] for metric in metrics] for v in in_reading_order(results)}

    def compare(
        self, metric: str, systems: Sequence[str], by: str | None = None, **keywords: Any
    ) -> Any:
        keys: dict[str | None, str] = {system: self._keys[system] for system in systems}
        each = [self._options_of(metric, key) for key in keys.values()]
        negative = next(filter(None, (negative for _, negative in each)), None)
        source = self._source(keys, negative, by, _need_all_rows([metric]))
        keywords = {**each[0][0], **self._request.settings, **keywords}
        return worded(partial(pf.compare, metric, source, **keywords), None, None)

    def _options_of(self, metric: str, key: str) -> tuple[dict[str, Any], str | None]:
        """Also the class that stands for all, if there is one."""
        options, negative = metric_options(metric, self._options, False), None
        if self._kinds.truth == "label":
            check_positive_class(metric, self._options, self._classes.names)
        if self._kinds.of_scores and "pos_label" not in options:
            options = with_class_order(metric, options, self._classes.names)
        if self._kinds.pred == "number" and options.get("pos_label") is not None:
            scored = {true for true, pred in self._pairs(key) if true and pred}
            negative = sole_negative(scored, options["pos_label"])
        return options, negative

    def _calls(self, metrics: Sequence[str], system: str, by: str | None) -> Iterator[Any]:
        """Metrics that keep the same rows share one call, and so its first pass."""
        key = self._keys[system]
        calls: dict[tuple[str, str | None], dict[str, dict[str, Any]]] = {}
        for metric in metrics:
            options, negative = self._options_of(metric, key)
            calls.setdefault((options["missing"], negative), {})[metric] = options
        for (_, negative), own in calls.items():
            options = {name: value for each in own.values() for name, value in each.items()}
            source = self._source({None: key}, negative, by, _need_all_rows(own))
            call = partial(pf.bootstrap, list(own), source, **options, **self._request.settings)
            yield worded(call, system, None)

    def _source(
        self, keys: dict[str | None, str], negative: str | None, by: str | None, gathered: bool
    ) -> FileSource:
        """With `negative`, that is every labelled row's class."""
        truth = [TRUTH] if TRUTH in self._changes else []
        columns = {own: self._changes[own] for own in (*truth, *keys.values())}
        systems = {name: [*truth, key] for name, key in keys.items()}
        if negative is not None:
            spellings = self._spellings(next(iter(keys.values())), 0)
            columns[TRUTH] = {
                true: columns[TRUTH].get(true, true) and negative for true in spellings
            }
        design = {} if self._request.weight is None else {"sample_weight": WEIGHT}
        design |= {} if by is None else {"by": f"by:{by}"}
        return FileSource(
            self._pieces, self._surveys, columns, design, self._mapper, gathered, systems
        )

    def _columns(self, scan: TableScan) -> dict[str, Column]:
        request, kinds = self._request, self._kinds
        named: dict[str, tuple[str, str | None, Any]] = {}
        if request.truth is not None:
            named[TRUTH] = request.truth, kinds.truth, "truth"
        named |= {key: (system, kinds.pred, "pred") for system, key in self._keys.items()}
        if request.weight is not None:
            named[WEIGHT] = request.weight, "number", "weight"
        named |= {f"by:{name}": (name, "label", "by") for name in request.by}
        numeric = [(name, role) for name, kind, role in named.values() if kind == "number"]
        numbers = list(dict.fromkeys(name for name, _ in numeric))
        lenient = set(self._keys) - {name for name, role in numeric if role != "pred"}
        marks = dict.fromkeys(numbers, Notation())
        if not all(is_typed(scan.schema[name]) for name in numbers):
            marks = scan.notations(numbers, lenient, self._mapper)
        return {
            key: Column(name, marks[name] if kind == "number" else None, role)
            for key, (name, kind, role) in named.items()
        }

    def _stored_lists(self) -> pl.DataType | None:
        if self._kinds.truth != "label":
            return None
        empty = pl.Series(self._request.truth, [], self._scan.schema[str(self._request.truth)])
        labels = as_labels(empty, self._scan.name)
        if is_multilabel(labels) and self._kinds.of_scores:
            raise NeedsStudy("--scheduler takes one true label an item for a metric of scores.")
        return labels.dtype if is_multilabel(labels) else None

    def _survey(self, columns: dict[str, Column], lists: pl.DataType | None) -> None:
        parts = self._scan.split(_parts.BATCH_ROWS // 4)
        self._pieces, self._census = [Piece(own, columns, lists) for own in parts], Census()
        try:
            self._surveys = self._surveyed(self._scan.rows)
        except UnlikeTheTruth as error:
            # A study names the line, or finds that each true list is just one label.
            raise NeedsStudy(str(error)) from None

    def _read_written_lists(self, columns: dict[str, Column]) -> None:
        """The first pass has shown whether the text is multilabel data, which takes another."""
        keys = list(self._keys.values())
        predictions = (cell for key in keys for cell in self._spellings(key, 1))
        if (lists := written_type(self._spellings(keys[0], 0), predictions, self.audit)) is None:
            return
        if any(map(compares_as_written, self._request.metric)):
            raise NeedsStudy("These metrics read lists in different ways; score each by itself.")
        self._survey(columns, lists)

    def _refuse_columns_of_classes(self) -> None:
        """The first rows show whether the predictions could be one system's classes."""
        rows = next(batch for piece in self._pieces for batch in piece.batches())
        table = rows.select(self._keys.values())
        if not sums_needed(self._request, self._classes) or adds_up(table):
            raise NeedsStudy(_ONE_SCORE)

    def _surveyed(self, rows: int) -> list[Survey]:
        # From a worker, only merged rows are few enough to be worth the trip.
        room = _HELD_BYTES if self._mapper is map or self._pieces[0].merges else 0
        surveys = []
        with progress_bar("Reading", None) as bar:
            for survey in self._mapper(lambda p: p.survey(room * p.scan.rows / rows), self._pieces):
                self._census.add(survey.census)
                surveys.append(survey._replace(census=Census()))
                if bar:
                    bar(len(surveys) / len(self._pieces))
        return surveys

    def _spellings(self, key: str, side: int) -> Counter[str]:
        """Of the true labels (side 0), or of a system's (side 1)."""
        if (listed := self._census.listed.get(key if side else TRUTH)) is not None:
            return listed
        counts: Counter[str] = Counter()
        for pair, count in self._census.pairs[key].items():
            if pair[side] is not None:
                counts[pair[side]] += count
        return counts

    def _settle_spellings(self) -> None:
        spellings = self._spellings(next(iter(self._keys.values())), 0)
        self._classes = classes = Classes(spellings, (), self._request.case_sensitive)
        self._changes[TRUTH] = classes.changes(spellings, None, self.audit)
        self._options = classes.options(self._options, self._request.pos_label)
        if self._kinds.pred == "label":
            for system, key in self._keys.items():
                self._changes[key] = classes.changes(self._spellings(key, 1), system, self.audit)

    def _pairs(self, key: str) -> Counter[tuple[Any, Any]]:
        """The census's, respelled."""
        of_truth, of_pred = self._changes.get(TRUTH, {}), self._changes[key]
        pairs: Counter[tuple[Any, Any]] = Counter()
        for (true, pred), count in self._census.pairs[key].items():
            pairs[of_truth.get(true, true), of_pred.get(pred, pred)] += count
        return pairs

    def _audit_gaps(self, scan: TableScan) -> None:
        for system, key in self._keys.items():
            pairs = self._pairs(key).items()
            self.audit += failed(system, sum(n for (true, pred), n in pairs if true and not pred))
        if count := sum(n for (true, _), n in pairs if not true):
            first_place = partial(self._first_unlabelled, scan)
            self.audit.append(unlabelled(count, scan.rows, first_place, self._request))

    def _first_unlabelled(self, scan: TableScan) -> str:
        offset = 0
        for truths in replace(self._pieces[0], scan=scan).truths():
            if len(gaps := respelled(truths, self._changes[TRUTH]).is_null().arg_true()):
                return scan.place(offset + gaps[0])
            offset += len(truths)
        raise InputError(f"{scan.name} changed while it was read; score it once it is complete.")
