"""PUMA's database as long tables, one for each data set."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from puma_fast._app.request import Request
from puma_fast._app.study.emissions import Emission, of_puma_runs
from puma_fast._app.study.study import Entry
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast.io._numbers import readings
from puma_fast.io._table import FileTable, open_table, table_names

_ANSWER = ["parsed_label", "latency_ms", "tokens_out", "seed"]
_KEYS = ["run_id", "instance_id", "model", "strategy", "perturbation"]
_FLAGS: dict[str, Any] = {
    "id": "instance_id",
    "system": ("model", "strategy"),
    "run": "run",
    "truth": "gold_label",
    "pred": ("parsed_label",),
    "latency": ("latency_ms",),
    "tokens": ("tokens_out",),
}


@dataclass(frozen=True)
class DataSet:
    name: str
    request: Request
    original: FileTable
    perturbed: dict[tuple[str, str], FileTable]
    """For a system and a perturbation, its rows and the original ones of the same instances."""
    audit: list[Entry]
    emissions: list[Emission]


def is_puma(request: Request) -> bool:
    one_file = len(request.files) == 1 and not (request.pred or request.response or request.table)
    return one_file and {"predictions", "instances"} <= set(table_names(request.files[0]))


def data_sets(request: Request) -> Iterator[DataSet]:
    (path,) = request.files
    source = _predictions(path, request)
    tables, rows = table_names(path), source.frame
    unfinished: list[str] = []
    if "runs" in tables:
        runs = open_table(path, ["run_id", "status"], "runs").frame.cast(pl.String)
        unfinished = runs.filter(pl.col("status").is_in(["running", "error"]))["run_id"].to_list()
    done, original = ~pl.col("run_id").is_in(unfinished), pl.col("perturbation").is_null()
    names = rows.filter(done, original)["dataset"].unique().sort().to_list()
    if not names:
        raise InputError(f"{path} has no unperturbed predictions from a finished run.")
    for name in names:
        in_set = pl.col("dataset") == name
        task = _task(name, rows.filter(in_set)["gold_label"])
        audit = []
        if len(left := rows.filter(in_set, ~done)):
            which = show_some(left["run_id"].unique().sort().to_list())
            text = f"{counted(len(left), 'row')} rejected, as their runs did not finish: {which}."
            audit.append(Entry("rejected", None, len(left), text))
        changed = rows.filter(in_set, done, ~original)
        if len(changed):
            text = f"{counted(len(changed), 'row')} with a perturbed input, scored apart."
            audit.append(Entry("note", None, len(changed), text))
        perturbed = {}
        for (system, how), part in sorted(
            changed.partition_by("system", "perturbation", as_dict=True).items()
        ):
            same = pl.col("instance_id").is_in(part["instance_id"].implode())
            kept = original | (pl.col("perturbation") == how)
            perturbed[system, how] = _some(
                source, done & (pl.col("system") == system) & same & kept
            )
        yield DataSet(
            name,
            replace(request, **_FLAGS, task=task, latency_unit="ms"),
            _some(source, in_set & done & original),
            perturbed,
            audit,
            of_puma_runs(path, rows.filter(done), name) if "emissions" in tables else [],
        )


def _predictions(path: str, request: Request) -> FileTable:
    """The predictions with their instances' true labels, their systems, and a name for each run."""
    extra = [
        name for name in (*request.by, request.cluster, request.weight, *request.score) if name
    ]
    extra = [name for name in extra if name != "dataset"]
    source = open_table(path, list(dict.fromkeys([*_KEYS, *_ANSWER, *extra])), "predictions")
    instances = open_table(path, ["instance_id", "dataset", "gold_label"], "instances").frame
    if instances["instance_id"].is_duplicated().any():
        raise InputError(f"{path} lists an instance twice in the table 'instances'; remove one.")
    rows = source.frame.cast(dict.fromkeys(_KEYS, pl.String)).join(
        instances.cast(pl.String), on="instance_id", how="left", maintain_order="left"
    )
    if len(orphans := rows["dataset"].is_null().arg_true()):
        raise InputError(
            f"{source.where(orphans[0], 'instance_id')}: {show(rows['instance_id'][orphans[0]])} "
            "has no data set in the table 'instances'; add it, or remove the prediction."
        )
    # One run can ask the same question again. Rows that are equal stay duplicates.
    repeat = pl.col("first").rank("dense").over(_KEYS)
    rows = (
        rows.with_row_index("place")
        .with_columns(first=pl.col("place").min().over(*_KEYS, *_ANSWER))
        .with_columns(
            run=pl.when(repeat > 1)
            .then(pl.format("{} ({})", "run_id", repeat))
            .otherwise("run_id"),
            system=pl.concat_str("model", "strategy", separator=" / ", ignore_nulls=True),
            input=pl.when(pl.col("perturbation").is_null())
            .then(pl.lit("original"))
            .otherwise(pl.lit("perturbed")),
        )
    )
    return replace(source, frame=rows)


def _some(source: FileTable, condition: pl.Expr) -> FileTable:
    rows = source.frame.filter(condition)
    return replace(source, frame=rows, place=lambda row: source.place(rows["place"][row]))


def _task(name: str, labels: pl.Series) -> str:
    """The database does not say, but PUMA names its data sets after their task."""
    if re.search("triage|priorit|classif", name, re.I):
        return "classification"
    numeric = all(readings(label) for label in labels.drop_nulls().unique())
    return "estimation" if numeric or re.search("estimat", name, re.I) else "classification"
