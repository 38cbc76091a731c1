"""From the logs of a harness to answers: a row for each sample, with its score."""

from __future__ import annotations

import glob
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from puma_fast._api.logs import column_of_logs
from puma_fast._app.request import SCORED, Kinds, Request
from puma_fast._app.study.answers import Answers
from puma_fast._app.study.audit import audited
from puma_fast._app.study.study import BLANK, Study
from puma_fast._app.vocabulary import setting
from puma_fast._messages import InputError, Note, show_some
from puma_fast._sources.evals import (
    LEFT_OUT,
    Evals,
    Key,
    ScoredItem,
    SystemEvals,
    item_id,
    shared_items,
)
from puma_fast.io._evals import AllErrored, _files, layout_of, read_evals
from puma_fast.io._files import File
from puma_fast.io._folders import data_set

READING_FLAGS = ("eval_metric", "filter", "average")


def _is_no_table(path: Path) -> bool:
    if not path.is_dir():
        return layout_of(path) is not None
    parts = data_set(str(path))
    return not parts or any(layout_of(Path(part.name)) for part in parts)


def are_logs(request: Request) -> bool:
    """With its columns named, a file of samples is read as the table that it also is."""
    paths = [Path(one) for path in request.files for one in glob.glob(path) or [path]]
    named = request.pred or request.response
    logs = any(_is_no_table(path) for path in paths if not named)
    logs = logs or any(path.suffix == ".eval" for path in paths)
    logs = logs or request.evals is not None
    if named and not logs:
        folders = [path for path in paths if path.is_dir()]
        logs = any(layout_of(file) for folder in folders for file in _files(folder)[0])
    return logs


def from_logs(
    request: Request, kinds: Kinds, names: list[str] | None
) -> tuple[Answers, Request, list[File]]:
    """With `names`, the two paths are a gate's base and new run, and the base's items are due."""
    _check_scored(kinds)
    evals = _read(request, *request.files) if names is None else _base_and_new(request, names)
    shared, differences = shared_items(evals)
    if not shared:
        why = " ".join(note.removesuffix(LEFT_OUT) for note in differences).rstrip()
        raise InputError(f"The systems have no item in common. {why} Give logs of the same tasks.")
    systems = list(evals.values())
    changed = {key for key in systems[0]._items if all(key in one._items for one in systems)}
    changed -= set(shared)
    left_out = dict.fromkeys(evals if names is None else names[1:], changed)
    # A gate has its own rule for the items that one run lacks, and states it.
    notes = [note.removesuffix(LEFT_OUT).rstrip() if names else note for note in evals.notes]
    answers = _answers(systems, notes, request, left_out)
    files = [file for path in request.files for file in _files(path)[0] if layout_of(file)]
    inputs = [File(str(file)) for file in files]
    if request.evals is not None:
        inputs = [File("the logs", request.evals.to_polars().write_csv().encode())]
    return answers, replace(request, id="id"), inputs


def each_alone(request: Request, kinds: Kinds) -> list[Study]:
    """A study for each system, of all the items that it was given."""
    _check_scored(kinds)
    evals, with_ids = _read(request, *request.files), replace(request, id="id")
    return [
        audited(_answers([one], evals.notes, request, {}), with_ids, kinds)
        for one in evals.values()
    ]


def _check_scored(kinds: Kinds) -> None:
    if kinds != SCORED:
        raise InputError(
            f"Logs hold items that the harness has scored; leave {setting('metric')} out for "
            "their mean, or give one such as pass@2."
        )


def _read(request: Request, *paths: str) -> Evals:
    if request.evals is not None:
        for name in (name for name in READING_FLAGS if getattr(request, name)):
            raise InputError(f"The logs are already read; give {setting(name)} to read_evals.")
        return request.evals
    chosen = (list(request.eval_metric) or None, list(request.filter) or None)
    return read_evals(paths, *chosen, request.average)


def _answers(
    systems: list[SystemEvals],
    notes: Sequence[str],
    request: Request,
    left_out: Mapping[str, set[Key]],
) -> Answers:
    keys = list(dict.fromkeys(key for system in systems for key in system._items))
    items = _items(systems, keys, request)
    answers = Answers(higher_is_better=systems[0].higher_is_better, average=systems[0].average)
    for text in (*(f"Read from the logs: {one._choices()}." for one in systems), *notes):
        answers.note(str(text))
    for system in systems:
        rows = _samples(system, keys, left_out.get(system.system, set()))
        answers.frames[system.system] = rows.join(items, on="row")
        answers.places[system.system] = lambda row: f"item {items['id'][row]}"
    return answers


def _base_and_new(request: Request, names: list[str]) -> Evals:
    base = _one_run(request, request.files[0])
    try:
        new = _one_run(request, request.files[1])
    except AllErrored as error:
        failed = {key: _as_failed(item) for key, item in base._items.items()}
        new = replace(base, _items=failed, notes=[Note("errored_samples", str(error))])
        return Evals([replace(base, system=names[0]), replace(new, system=names[1])], [])
    tasks = base._scoring.keys() & new._scoring.keys()
    if base.higher_is_better != new.higher_is_better or any(
        base._scoring[task] != new._scoring[task] for task in tasks
    ):
        raise InputError(
            f"The runs were scored differently ({base._choices()}; {new._choices()}); "
            f"choose with {setting('eval_metric')} and {setting('filter')}."
        )
    whose = Note("runs", f"The base is {base.system}, and the new run is {new.system}.")
    notes = [] if base.system == new.system else [whose]
    # The base's average holds for both, also if the new run has lost the tasks that showed it.
    new = replace(_with_lost_epochs_failed(new, base), system=names[1], average=base.average)
    return Evals([replace(base, system=names[0]), new], notes)


def _one_run(request: Request, path: str) -> SystemEvals:
    if len(evals := _read(request, path)) > 1:
        raise InputError(f"{path} holds the runs {show_some(evals)}; name the logs of one.")
    return next(iter(evals.values()))


def _with_lost_epochs_failed(new: SystemEvals, base: SystemEvals) -> SystemEvals:
    """A reducer passes over an epoch with no score, and so the loss of a bad one would pay."""

    def lost_some(own: Sequence[float], due: Sequence[float]) -> bool:
        gaps, excused = (sum(map(math.isnan, epochs)) for epochs in (own, due))
        return gaps + max(len(due) - len(own), 0) > excused

    failed = {
        key: _as_failed(item)
        for key, item in new._items.items()
        if key in base._items and lost_some(item.reduced, base._items[key].reduced)
    }
    return replace(new, _items={**new._items, **failed})


def _as_failed(item: ScoredItem) -> ScoredItem:
    return item._replace(scores=(math.nan,) * len(item.scores))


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
    ids = {"id": list(map(item_id, keys)), "task": [task for task, _ in keys]}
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
