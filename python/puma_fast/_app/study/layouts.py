"""From a request to its studies, whichever kind of input it names."""

from __future__ import annotations

import json
from dataclasses import replace

import polars as pl

from puma_fast._app.request import SCORED, TASKS, Kinds, Request, kinds_of
from puma_fast._app.study.answers import Answers, expanded, file_names, read_tables
from puma_fast._app.study.audit import audited
from puma_fast._app.study.emissions import of_codecarbon
from puma_fast._app.study.inputs import Input, input_of
from puma_fast._app.study.loaded import Faults, Loaded
from puma_fast._app.study.logs import from_logs
from puma_fast._app.study.puma import studies as puma
from puma_fast._app.study.study import Entry
from puma_fast._app.vocabulary import how_to_set, setting
from puma_fast._messages import InputError, counted, show_some
from puma_fast.io import read_qrels, read_run
from puma_fast.io._files import File


def load(request: Request, kinds: Kinds | None = None) -> Loaded:
    """Any input that is one study. Cells are read as `kinds` says, or else as the task needs."""
    answers, request, files = answers_in(request, kinds)
    study = audited(answers, request, kinds or _kinds(request))
    if kinds == SCORED:
        study = replace(study, audit=list(map(_as_left_out, study.audit)))
    return Loaded(None, request, study, files, parts=answers.parts)


def to_report(request: Request, kinds: Kinds | None, faults: Faults) -> list[Loaded]:
    """The studies that could be read, which are at least one. `faults` gets the others."""
    if input_of(request) is not Input.PUMA:
        return [_measured(load(request, kinds))]
    studies = puma.to_report(request, faults)
    faults.check_some_left(studies)
    return list(map(_measured, studies))


def _as_left_out(entry: Entry) -> Entry:
    """Only a gate charges for a score that is not there."""
    rule = "left out of its score, and of every system's in a comparison"
    absent = entry.kind == "absent"
    return replace(entry, text=entry.text.replace("taken as failed", rule, 1)) if absent else entry


def answers_in(
    request: Request, kinds: Kinds | None, names: list[str] | None = None
) -> tuple[Answers, Request, list[File]]:
    """Also the request with its blanks filled. With `names`, each path is the system so named."""
    if (kind := input_of(request)) is Input.LOGS:
        return from_logs(request, kinds or _kinds(request), names)
    trec, paths = kind is Input.TREC, list(request.files)
    if names is None and (request.per_file or trec):
        paths = expanded(paths)
        names = file_names(paths)
    if trec and names:
        request = replace(request, task=request.task or "retrieval", id="query")
        answers, files = _from_runs(dict(zip(names, paths, strict=True))), list(map(File, paths))
    else:
        answers, request, files = read_tables(
            request, paths, names, lambda filled: kinds or _kinds(filled)
        )
    if request.qrels is not None:
        if (kinds or _kinds(request)).truth != "ids":
            raise InputError(
                f"{setting('qrels')} is for retrieval; leave it out, or choose such a metric."
            )
        _judge(answers, request.qrels)
        files.append(File(str(request.qrels)))
    return answers, request, files


def _measured(loaded: Loaded) -> Loaded:
    if (path := loaded.request.emissions) is None:
        return loaded
    emissions = of_codecarbon(path, loaded.study)
    return replace(loaded, emissions=emissions, files=[*loaded.files, File(str(path))])


def _kinds(request: Request) -> Kinds:
    if request.task is None:
        raise InputError(f"Say what was predicted with {how_to_set('task')}: {', '.join(TASKS)}.")
    return kinds_of(TASKS[request.task][0])


def _from_runs(paths: dict[str, str]) -> Answers:
    answers = Answers()
    for name, path in paths.items():
        answers.frames[name] = _by_query(read_run(path), "pred").with_row_index("row")
        answers.places[name] = lambda row, path=path: path  # type: ignore[misc]
    return answers


def _by_query(
    table: dict[str, dict[str, int]] | dict[str, dict[str, float]], name: str
) -> pl.DataFrame:
    return pl.DataFrame({"id": list(table), name: list(map(json.dumps, table.values()))})


def _judge(answers: Answers, path: str) -> None:
    """Make the judged queries the items, as trec_eval -c does."""
    judged = _by_query(read_qrels(path), "truth")
    for system, rows in answers.frames.items():
        unjudged = rows.join(judged, on="id", how="anti")["id"].unique().sort().to_list()
        if len(unjudged) == rows["id"].n_unique():
            raise InputError(
                f"{answers.places[system](0)} shares no query with {path}: it has "
                f"{show_some(unjudged, 3)}. Give the queries the same ids."
            )
        if unjudged:
            text = f"{counted(len(unjudged), 'query id')} with no judgements, left out"
            answers.audit.append(
                Entry("rejected", system, len(unjudged), f"{text}: {show_some(unjudged, 3)}.")
            )
        answers.frames[system] = rows.drop("truth", strict=False).join(judged, on="id", how="right")
