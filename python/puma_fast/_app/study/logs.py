"""From the logs of a harness to answers: a row for each sample, with its score."""

from __future__ import annotations

import glob
import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from puma_fast._api.logs import column_of_logs
from puma_fast._app.request import SCORED, Kinds, Request
from puma_fast._app.study.answers import Answers
from puma_fast._app.study.study import BLANK
from puma_fast._app.vocabulary import setting
from puma_fast._messages import InputError, show_some
from puma_fast._sources.evals import Evals, Key, SystemEvals, shared_items
from puma_fast.io._evals import _files, layout_of, read_evals
from puma_fast.io._files import File

_FOR_LOGS = ("eval_metric", "filter", "average")
_FOR_TABLES = (
    *("truth", "pred", "response", "key", "id", "system", "run", "score", "pos_label", "latency"),
    *("latency_unit", "tokens", "qrels", "table", "per_file", "skip_unlabelled", "task"),
)


def are_logs(request: Request) -> bool:
    """With its columns named, a file of samples is read as the table that it also is."""
    paths = [Path(one) for path in request.files for one in glob.glob(path) or [path]]
    named = request.pred or request.response
    logs = any(path.is_dir() or layout_of(path) for path in paths if not named)
    logs = logs or any(path.suffix == ".eval" for path in paths)
    logs = logs or request.evals is not None
    if named and not logs:
        folders = [path for path in paths if path.is_dir()]
        logs = any(layout_of(file) for folder in folders for file in _files(folder)[0])
    for name in _FOR_TABLES if logs else _FOR_LOGS:
        if getattr(request, name) not in (None, (), False):
            what = "tables, not for a harness's logs" if logs else "logs, not for a table"
            raise InputError(f"{setting(name)} is for {what}; leave it out.")
    return logs


def from_logs(
    request: Request, kinds: Kinds, names: list[str] | None
) -> tuple[Answers, Request, list[File]]:
    """With `names`, each path is the one system so named, and the first one's items are due."""
    if kinds != SCORED:
        raise InputError(
            f"Logs hold items that the harness has scored; leave {setting('metric')} out for "
            "their mean, or give one such as pass@2."
        )
    evals = _read(request, *request.files) if names is None else _one_each(request, names)
    systems = list(evals.values())
    keys = list(dict.fromkeys(key for system in systems for key in system._items))
    shared = set(shared_items(evals)[0])
    if not shared:
        raise InputError(f"The systems have no item in common. {' '.join(evals.notes)}")
    changed = {key for key in keys if all(key in one._items for one in systems)} - shared
    items = _items(systems, keys, request)
    answers = Answers(higher_is_better=systems[0].higher_is_better, average=systems[0].average)
    for choices in dict.fromkeys(system._choices() for system in systems):
        answers.note(f"Read from the logs: {choices}.")
    for note in evals.notes:
        # A gate has its own rule for the items that one run lacks, and states it.
        answers.note(note.replace(" A comparison leaves those out.", "") if names else str(note))
    for name, system in evals.items():
        rows = _samples(system, keys, set() if names and name == names[0] else changed)
        answers.frames[name] = rows.join(items, on="row")
        answers.places[name] = lambda row: f"item {items['id'][row]}"
    files = [file for path in request.files for file in _files(path)[0] if layout_of(file)]
    inputs = [File(str(file)) for file in files]
    if request.evals is not None:
        inputs = [File("the logs", request.evals.to_polars().write_csv().encode())]
    return answers, replace(request, id="id"), inputs


def _read(request: Request, *paths: str) -> Evals:
    if request.evals is not None:
        for name in (name for name in _FOR_LOGS if getattr(request, name)):
            raise InputError(f"The logs are already read; give {setting(name)} to read_evals.")
        return request.evals
    chosen = (list(request.eval_metric) or None, list(request.filter) or None)
    return read_evals(paths, *chosen, request.average)


def _one_each(request: Request, names: list[str]) -> Evals:
    systems = []
    for name, path in zip(names, request.files, strict=True):
        if len(evals := _read(request, os.fspath(path))) > 1:
            raise InputError(f"{path} holds the runs {show_some(evals)}; name the logs of one.")
        systems += [replace(system, system=name) for system in evals.values()]
    if len({(system.metric, system.filter, system.higher_is_better) for system in systems}) > 1:
        raise InputError(
            f"The runs were scored differently ({'; '.join(s._choices() for s in systems)}); "
            f"choose with {setting('eval_metric')} and {setting('filter')}."
        )
    return Evals(systems, [])


def _items(systems: list[SystemEvals], keys: list[Key], request: Request) -> pl.DataFrame:
    def column(name: str, use: str) -> pl.Series:
        # Each item is described by the first system that has it.
        merged = {key: item for one in reversed(systems) for key, item in one._items.items()}
        values = column_of_logs([replace(systems[0], _items=merged)], keys, name, use)
        if use == "sample_weight":
            return pl.Series(values, dtype=pl.Float64, strict=False)
        return pl.Series([BLANK if value is None else str(value) for value in values])

    columns = {f"by:{name}": column(name, "by") for name in request.by}
    if request.cluster is not None:
        columns["cluster"] = column(request.cluster, "cluster")
    if request.weight is not None:
        columns["weight"] = column(request.weight, "sample_weight")
    ids = {"id": [f"{task}/{item}" for task, item in keys], "task": [task for task, _ in keys]}
    return pl.DataFrame({"row": range(len(keys)), **ids, **columns})


def _samples(system: SystemEvals, keys: list[Key], left_out: set[Key]) -> pl.DataFrame:
    samples = [
        (row, str(epoch), score)
        for row, key in enumerate(keys)
        if key in system._items and key not in left_out
        for epoch, score in zip(system._items[key].epochs, system._items[key].scores, strict=True)
    ]
    schema = {"row": pl.Int64, "run": pl.String, "pred": pl.Float64}
    return pl.DataFrame(samples, schema, orient="row").fill_nan(None)
