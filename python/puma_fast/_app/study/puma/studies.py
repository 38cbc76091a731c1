"""The studies of PUMA's database, as each command needs them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from puma_fast._app.request import TASKS, Request, kinds_of
from puma_fast._app.study.answers import gather
from puma_fast._app.study.audit import audited
from puma_fast._app.study.emissions import of_puma_runs
from puma_fast._app.study.loaded import Faults, Loaded
from puma_fast._app.study.puma import choices, columns
from puma_fast._app.study.puma.database import ORIGINAL, DataSet, data_sets, is_database, some
from puma_fast._app.study.puma.items import with_items
from puma_fast._app.study.runs import without_gaps
from puma_fast._app.study.study import Entry, Study
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._messages import InputError, counted, show, show_some
from puma_fast._metrics import find
from puma_fast.io._table import FileTable, table_names


def to_report(request: Request, faults: Faults) -> list[Loaded]:
    path, studies = _one_file(request), []
    for data, own in _chosen(path, request, report=True):
        with faults.of(data.name):
            loaded, source = _load(data, own)
            if own.against != request.against:
                text = f"{show(request.against)} is not among the systems, so all pairs are tested."
                loaded.study.audit.append(Entry("note", None, 0, text))
            if "emissions" in table_names(path):
                loaded = replace(loaded, emissions=of_puma_runs(path, data.whole, data.name))
            loaded = replace(loaded, perturbed=_perturbed(source, loaded))
            seeds = source.frame.select("run", "seed").drop_nulls().unique().rows()
            loaded = replace(loaded, run_names={run: f"seed {seed}" for run, seed in seeds})
            studies.append(loaded if own.score else _with_scores(loaded, data, source))
    return studies


def to_score(request: Request, faults: Faults) -> list[Loaded]:
    """For each data set and each of its metrics, a study whose predictions that metric takes."""
    studies = []
    for data, own in _chosen(_one_file(request), request, report=False):
        with faults.of(data.name):
            if own.against != request.against:
                raise InputError(f"{show(request.against)} is not among its systems.")
            studies += list(_by_metric(data, own))
    return studies


def to_gate(request: Request) -> Loaded:
    """The one system of each database, as "base" and "new", on the items that both were given."""
    (base, own), (new, _) = (_one_system(path, request) for path in request.files)
    if base.name != new.name:
        raise InputError(
            f"The base is of {show(base.name)}, and the new run of {show(new.name)}; give two "
            "runs on one data set."
        )
    sides = {"base": base, "new": new}
    frames = [
        data.source.frame.with_columns(model=pl.lit(name), system=pl.lit(name), strategy=pl.lit(""))
        for name, data in sides.items()
    ]
    size = len(frames[0])
    source = replace(
        base.source,
        frame=pl.concat(frames, how="diagonal_relaxed"),
        place=lambda row: base.source.place(row) if row < size else new.source.place(row - size),
    )
    audit = [
        replace(entry, system=name)
        for name, data in sides.items()
        for entry in (Entry("note", None, 0, f"{data.systems[0]} on {data.name}."), *data.audit)
    ]
    (loaded,) = _by_metric(replace(base, source=source, audit=audit), own, gate=True)
    study = loaded.study.on_shared_items(list(loaded.study.answers))
    if len(study.answers) < 2 or not study.size:
        raise InputError(
            "The base and the new run share no item that a gate could pair; run both with one "
            "seed and sample size."
        )
    return replace(loaded, study=study)


def _one_file(request: Request) -> str:
    if len(request.files) > 1:
        raise InputError(
            f"PUMA's database is read by itself; give one of {show_some(request.files)}."
        )
    return request.files[0]


def _one_system(path: str, request: Request) -> tuple[DataSet, Request]:
    if not is_database(path):
        raise InputError(f"{path} is no database of PUMA's, as the other file is; give two.")
    (data, own), *others = _chosen(path, request, report=False)
    if others:
        names = show_some([data.name, *(other.name for other, _ in others)])
        raise InputError(f"{path} holds {names}; choose one with {how_to_set('dataset')}.")
    _check_has_rows(data)
    if len(data.systems) > 1:
        raise InputError(
            f"{path} holds the systems {show_some(data.systems)}, and a gate takes one from each "
            "file. Give each its own database, or use `puma-fast compare`."
        )
    return data, own


def _chosen(path: str, request: Request, report: bool) -> list[tuple[DataSet, Request]]:
    choices.with_columns(request)
    found = data_sets(path, request)
    each = zip(found, choices.for_each(request, found, report), strict=True)
    return [(data, own) for data, own in each if report or own.metric]


def _check_has_rows(data: DataSet) -> None:
    if not len(data.source.frame.filter(ORIGINAL)):
        why = "".join(f" {entry.text}" for entry in data.audit if entry.kind == "rejected")
        raise InputError(
            f"{data.source.name} has no unperturbed predictions from a real, finished run.{why}"
        )


def _load(data: DataSet, request: Request) -> tuple[Loaded, FileTable]:
    """The study of the original inputs, and the table of all inputs."""
    _check_has_rows(data)
    request = choices.with_columns(request)
    rows, notes = with_items(data.source.frame)
    audit = [*data.audit, *notes]
    sizes = pl.col("instance_id").filter(ORIGINAL).n_unique().over("system")
    if rows.select(sizes.max() > 1).item():
        for system in rows.filter(sizes < 2)["system"].unique().sort():
            text = f"{show(system)} was left out, as it has too few items for an interval."
            audit.append(Entry("note", None, 0, text))
        kept = sizes > 1
    else:
        kept = pl.lit(True) | ORIGINAL
    source = some(replace(data.source, frame=rows), kept)
    if changed := len(source.frame.filter(~ORIGINAL)):
        text = f"{counted(changed, 'row')} with a perturbed input, which a report scores apart."
        audit.append(Entry("note", None, changed, text))
    original = some(source, ORIGINAL)
    study, parts = _study(original, request)
    if len(study.classes) == 1:
        text = (
            f"Every true label is {show(study.classes[0])}, so always giving that answer is "
            "perfect, and the scores say little. Check how the data set was made."
        )
        audit.append(Entry("note", None, 0, text))
    study.audit[:0] = audit
    if not request.response:
        study.audit.extend(columns.failures_by_kind(study, original))
    study.audit.sort(key=lambda entry: entry.system or "")
    return Loaded(data.name, request, study, list(source.files), parts=parts), source


def _study(
    source: FileTable, request: Request, classes: Sequence[str] = ()
) -> tuple[Study, dict[str, tuple[str, ...]]]:
    """PUMA writes a row for every call, so an item that a system lacks was not in its sample."""
    kinds = kinds_of(TASKS[str(request.task)][0])
    answers = replace(gather({"": source}, request, kinds), own_samples=True)
    return audited(answers, request, kinds, classes), answers.parts


def _perturbed(source: FileTable, loaded: Loaded) -> dict[tuple[str, str], Study]:
    """For each system and perturbation, its rows against the original ones of the same items."""
    inputs = pl.when(ORIGINAL).then(pl.lit("original")).otherwise(pl.lit("perturbed"))
    source = replace(source, frame=source.frame.with_columns(input=inputs))
    request, studies = replace(loaded.request, system=("input",)), {}
    changed = source.frame.filter(~ORIGINAL).partition_by("system", "perturbation", as_dict=True)
    for (system, how), rows in sorted(changed.items()):
        same = pl.col("instance_id").is_in(rows["instance_id"].implode())
        kept = (pl.col("system") == system) & same & (ORIGINAL | (pl.col("perturbation") == how))
        own = some(source, kept)
        study, _ = _study(own, request, loaded.study.classes)
        if wanted := list(filter(columns.is_of_scores, request.metric[:1] * (not request.score))):
            study = columns.with_class_scores(study, own, wanted)
        studies[system, how] = study.on_shared_items(list(study.answers))
    return studies


def _with_scores(loaded: Loaded, data: DataSet, source: FileTable) -> Loaded:
    """With the class scores, where a report's `score` would have put them."""
    request, study = loaded.request, loaded.study
    area = "roc_auc" if columns.positive_class(study) else "roc_auc_ovr"
    unasked = [area if m == "roc_auc" else m for m in choices.also_reported(request, data)]
    metrics = list(dict.fromkeys(filter(columns.is_of_scores, [*request.metric, *unasked])))
    if not metrics:
        return loaded
    study = columns.with_class_scores(study, some(source, ORIGINAL), metrics)
    if area in metrics:
        answers = {s: rows.with_columns(score=f"score:{area}") for s, rows in study.answers.items()}
        study = replace(study, answers=answers)
        request = replace(
            request, score=("logprobs_json",), pos_label=study.options.get("pos_label")
        )
    return replace(loaded, request=request, study=study, score_metrics=tuple(metrics))


def _by_metric(data: DataSet, request: Request, gate: bool = False) -> Iterator[Loaded]:
    """A gate counts every call, so it keeps those that have no value for the metric."""
    special = [m for m in request.metric if columns.is_of_calls(m) or columns.is_of_scores(m)]
    if request.pred and special and len({kinds_of(metric) for metric in request.metric}) > 1:
        raise InputError(f"{setting('pred')} cannot serve all these metrics; score each by itself.")
    # A metric's own column does not replace the answers, from which SPR is known.
    answering = replace(request, pred=()) if special else request
    loaded, source = _load(
        data, replace(answering, metric=tuple(set(request.metric) - set(special)))
    )
    source = some(source, ORIGINAL)
    for metric in request.metric:
        study = loaded.study
        if columns.is_of_calls(metric):
            study = columns.as_predictions(study, source, metric, request)
        elif columns.is_of_scores(metric):
            if request.pred:
                raise InputError(
                    f"{metric} takes its scores from the log-probabilities; leave "
                    f"{setting('pred')} out."
                )
            study = columns.with_class_scores(study, source, [metric])
            study = columns.with_scores_as_predictions(study, metric)
        if metric in special and not (gate or find(metric).counts_missing):
            answers = {name: without_gaps(rows, "pred") for name, rows in study.answers.items()}
            study = replace(study, answers=answers)
        yield replace(loaded, request=replace(loaded.request, metric=(metric,)), study=study)
