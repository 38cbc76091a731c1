"""The tables of PUMA's database, as one long table for each data set."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from puma_fast._app.request import Request
from puma_fast._app.study.study import Entry
from puma_fast._app.vocabulary import setting
from puma_fast._messages import InputError, counted, nearest, show, show_some
from puma_fast.io._numbers import readings
from puma_fast.io._table import FileTable, open_table, table_names

KEYS = ["run_id", "instance_id", "model", "strategy", "perturbation"]
ANSWER = ["parsed_label", "latency_ms", "tokens_out", "seed"]
ORIGINAL = pl.col("perturbation").is_null()
_OPTIONAL = ["raw_response", "prompt_hash", "logprobs_json", "confidence"]
_DRY_REPLY = "[dry-run]"


@dataclass(frozen=True)
class DataSet:
    name: str
    task: str
    source: FileTable
    """The rows of its real, finished runs, with each one's `system` and its instance's columns."""
    audit: list[Entry]
    whole: pl.DataFrame
    """Those of every data set, as a run's emissions may cover several."""

    @property
    def systems(self) -> list[str]:
        return self.source.frame["system"].unique().sort().to_list()

    def has(self, column: str) -> bool:
        return self.source.frame.filter(ORIGINAL)[column].count() > 0


def is_database(path: str) -> bool:
    return {"predictions", "instances"} <= set(table_names(path))


def is_puma(request: Request) -> bool:
    """With one of its tables named, it is read as any other database."""
    return request.table is None and any(map(is_database, request.files))


def data_sets(path: str, request: Request) -> list[DataSet]:
    """All of them, or those that the request names."""
    source = _predictions(path)
    rows = source.frame
    names = rows["dataset"].drop_nulls().unique().sort().to_list()
    if not names:
        raise InputError(f"{path} has no predictions of any data set; check the run that wrote it.")
    if request.dataset is not None:
        if request.dataset not in names:
            raise InputError(
                f"{setting('dataset')} is {show(request.dataset)}, but {path} has "
                f"{show_some(names, 20)}.{nearest(str(request.dataset), names)}"
            )
        names = [request.dataset]
    unusable = _unusable_runs(path, rows)
    usable = ~pl.col("run_id").is_in([run for runs in unusable.values() for run in runs])
    found = []
    for name in names:
        in_set = pl.col("dataset") == name
        audit = [Entry("note", None, 0, note) for note in source.notes]
        for why, runs in unusable.items():
            audit += _left_out(rows.filter(in_set, pl.col("run_id").is_in(runs)), why)
        audit += _left_out(rows.filter(pl.col("dataset").is_null()), "they are of no data set")
        own = replace(some(source, in_set & usable), notes=[])
        task = _task(name, rows.filter(in_set)["gold_label"])
        found.append(DataSet(name, task, own, audit, rows.filter(usable)))
    return _of_task(found, request, path)


def _of_task(found: list[DataSet], request: Request, path: str) -> list[DataSet]:
    """A task chooses among the data sets, or corrects our guess for the one that is named."""
    if request.task is None:
        return found
    if request.dataset is not None and request.task in ("classification", "estimation"):
        return [replace(data, task=request.task) for data in found]
    if not (chosen := [data for data in found if data.task == request.task]):
        raise InputError(
            f"{setting('task')} is {show(request.task)}, but {path} has only {described(found)}."
        )
    return chosen


def described(found: Sequence[DataSet]) -> str:
    return ", ".join(f"{show(data.name)} ({data.task})" for data in found)


def some(source: FileTable, condition: pl.Expr) -> FileTable:
    places = source.frame.select(pl.arg_where(condition)).to_series()
    return replace(source, frame=source.frame[places], place=lambda row: source.place(places[row]))


def _predictions(path: str) -> FileTable:
    source = open_table(path, None, "predictions")
    rows = _with_columns(source, [*KEYS, *ANSWER]).cast(dict.fromkeys(KEYS, pl.String))
    absent = [name for name in _OPTIONAL if name not in rows]
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    of_instance = ["instance_id", "dataset", "gold_label"]
    instances = _with_columns(open_table(path, None, "instances"), of_instance)
    instances = instances.cast(dict.fromkeys(of_instance, pl.String))
    if len(twice := instances.filter(pl.col("instance_id").is_duplicated())):
        raise InputError(
            f"{path} lists {show(twice['instance_id'][0])} twice in the table 'instances'; "
            "remove one."
        )
    rows = rows.drop(of_instance[1:], strict=False)
    rows = rows.join(instances, on="instance_id", how="left", maintain_order="left")
    # A prediction whose instance is gone has no true value, and is a fault of its run's study.
    of_run = pl.col("dataset").drop_nulls().first().over("run_id")
    rows = rows.with_columns(
        pl.col("raw_response", "prompt_hash", "logprobs_json").cast(pl.String),
        dataset=pl.col("dataset").fill_null(of_run),
        system=pl.concat_str("model", "strategy", separator=" / ", ignore_nulls=True),
    )
    return replace(source, frame=rows)


def _with_columns(source: FileTable, names: list[str]) -> pl.DataFrame:
    return source.frame.rename({source.column(name): name for name in names})


def _unusable_runs(path: str, rows: pl.DataFrame) -> dict[str, list[str]]:
    """By the reason. A dry run has the status of a finished one."""
    unfinished: list[str] = []
    if "runs" in table_names(path):
        runs = open_table(path, ["run_id", "status"], "runs").frame.cast(pl.String)
        unfinished = runs.filter(pl.col("status").is_in(["running", "error"]))["run_id"].to_list()
    dry = rows.filter(pl.col("raw_response").eq_missing(_DRY_REPLY).all().over("run_id"))
    return {
        "their runs did not finish": unfinished,
        "they are of a dry run, in which no model was asked": list(
            set(dry["run_id"]) - set(unfinished)
        ),
    }


def _left_out(rows: pl.DataFrame, why: str) -> list[Entry]:
    if not len(rows):
        return []
    which = show_some(rows["run_id"].unique().sort().to_list())
    text = f"{counted(len(rows), 'row')} left out, as {why}: {which}."
    return [Entry("rejected", None, len(rows), text)]


def _task(name: str, labels: pl.Series) -> str:
    """The database does not say, but PUMA names its data sets after their task."""
    if re.search("triage|priorit|classif", name, re.I):
        return "classification"
    numeric = all(readings(label) for label in labels.drop_nulls().unique() if label)
    return "estimation" if numeric or re.search("estimat", name, re.I) else "classification"
