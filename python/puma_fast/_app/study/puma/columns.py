"""What the database has beside the answers: class scores, times, tokens and raw replies."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from puma_fast._app.request import Request, kinds_of, options_of, predicts
from puma_fast._app.study import cells
from puma_fast._app.study.puma.logprobs import Chances, class_chances
from puma_fast._app.study.replies import as_failures, unread
from puma_fast._app.study.speeds import fruitless_calls
from puma_fast._app.study.study import Entry, Study, check_positive_class, in_reading_order
from puma_fast._messages import InputError, counted, show
from puma_fast._metrics import find
from puma_fast._metrics.definition import keywords
from puma_fast._metrics.operations import GENERATION
from puma_fast._metrics.values import VALUES
from puma_fast.io._table import FileTable

# The class that PUMA's own guide scores against the rest.
_USUAL_POSITIVE = "critical"


def is_of_calls(metric: str) -> bool:
    """Whether it measures the calls, whatever their task: SPR, a latency or tokens per second."""
    return predicts(metric, "reply") or find(metric).family in (VALUES, GENERATION)


def as_predictions(study: Study, source: FileTable, metric: str, request: Request) -> Study:
    """With what a metric of the calls measures in the place of the answers."""
    definition, named = find(metric), next(iter(request.pred), None)
    columns: dict[str, pl.Expr] = {"parsed": pl.col("pred").is_not_null()}
    audit = [entry for entry in study.audit if entry.system is None]
    higher = None
    if predicts(metric, "reply") and (named or options_of(metric, request.options)):
        columns["pred"] = _by_row(cells.replies(source, named or "raw_response", may_be_lists=True))
    elif predicts(metric, "reply"):
        # PUMA's parser is not ours, so its verdicts are put as replies that ours judges alike.
        columns["pred"] = pl.when(columns["parsed"]).then(pl.lit("{}")).otherwise(pl.lit("failed"))
        audit, study = study.audit, replace(study, parser="puma")
    elif definition.family is GENERATION:
        seconds = pl.col("latency").replace(0, None) / 1000
        columns["truth"] = pl.col("tokens")
        columns["pred"] = pl.when(pl.col("tokens").is_not_null()).then(seconds)
        audit += [e for name, rows in study.answers.items() for e in fruitless_calls(name, rows)]
    else:
        column = named or "latency_ms"
        columns["pred"] = _by_row(source.numbers(column))
        higher = False if column == "latency_ms" else None
        audit.append(Entry("note", None, 0, f"{metric} is of the column {show(column)}."))
    answers = {system: rows.with_columns(**columns) for system, rows in study.answers.items()}
    return replace(study, answers=answers, audit=audit, higher_is_better=higher)


def _by_row(column: pl.Series) -> pl.Expr:
    return pl.lit(column).gather(pl.col("row"))


def positive_class(study: Study) -> str | None:
    usual = (label for label in study.classes if label.casefold() == _USUAL_POSITIVE)
    return study.options.get("pos_label") or next(usual, None)


def with_class_scores(study: Study, source: FileTable, metrics: Sequence[str]) -> Study:
    """With a column `score:` for each of these metrics of scores."""
    chosen, positive = study.options.get("pos_label") is not None, positive_class(study)
    order = study.options.get("labels") or in_reading_order(study.classes)
    options = {**study.options, **({} if positive is None else {"pos_label": positive})}
    stored, confidences = source.frame["logprobs_json"], _confidences(source)
    answers, audit, notes = {}, list(study.audit), {}
    for system, rows in study.answers.items():
        texts, labels = stored.gather(rows["row"]), rows["pred"].to_list()
        chances = [class_chances(*pair, study.classes) for pair in zip(texts, labels, strict=True)]
        audit += _without_chances(system, texts, labels, chances)
        columns = {}
        for metric in metrics:
            takes = keywords(find(metric).prepare)
            if find(metric).name == "ece" and not chosen:
                own = confidences.gather(rows["row"]).to_list()
                column = _of_answers(rows, own, chances, order)
                notes[metric] = "the confidence in each answer"
            elif "labels" in takes and not (chosen and "pos_label" in takes):
                column = _column(chances, lambda p: json.dumps([p.get(c, 0) for c in order]))
                notes[metric] = "every class's probability"
            else:
                check_positive_class(metric, options, study.classes)
                column = _column(chances, lambda p: p[str(positive)], pl.Float64)
                notes[metric] = f"the probability of {show(positive)} against the rest"
            columns[f"score:{find(metric).name}"] = column
        answers[system] = rows.with_columns(**columns)
    return replace(study, answers=answers, options=options, audit=[*audit, _sources(notes)])


def _column(
    chances: list[Chances | None],
    value: Callable[[Chances], object],
    dtype: type[pl.DataType] = pl.String,
) -> pl.Series:
    return pl.Series([None if own is None else value(own) for own in chances], dtype=dtype)


def _confidences(source: FileTable) -> pl.Series:
    numbers = source.numbers("confidence")
    if len(odd := (~numbers.is_between(0, 1)).arg_true()):
        raise InputError(
            f"{source.where(odd[0], 'confidence')}: {numbers[odd[0]]:g} is no probability; "
            "correct it or leave it empty."
        )
    return numbers


def _of_answers(
    rows: pl.DataFrame, stored: list[float | None], chances: list[Chances | None], order: list[str]
) -> pl.Series:
    """ECE judges a list's highest score, so each list has the answer's confidence and zeros."""
    lists: list[str | None] = []
    for (truth, answer), confidence, own in zip(
        rows["truth", "pred"].rows(), stored, chances, strict=True
    ):
        if confidence is None and own is not None:
            confidence = own.get(answer)
        if answer is None or confidence is None:
            lists.append(None)
            continue
        # An answer that is no class is as wrong as any other class.
        label = answer if answer in order else next((c for c in order if c != truth), None)
        lists.append(json.dumps([max(confidence, 1e-300) * (c == label) for c in order]))
    return pl.Series(lists, dtype=pl.String)


def _without_chances(
    system: str, texts: pl.Series, labels: list[str | None], chances: list[Chances | None]
) -> list[Entry]:
    each = zip(texts, labels, chances, strict=True)
    count = sum(text is not None and label is not None and not own for text, label, own in each)
    text = (
        f"the log-probabilities of {counted(count, 'answer')} do not show the chances of the "
        "classes, so the metrics of class scores leave those out."
    )
    return [Entry("note", system, 0, text)] if count else []


def _sources(notes: dict[str, str]) -> Entry:
    uses = "; ".join(f"{find(metric).title} takes {what}" for metric, what in notes.items())
    text = (
        f"Of the answers that have log-probabilities, {uses}. A class that is not among the "
        "candidates for the answer's first token has a probability of 0."
    )
    return Entry("note", None, 0, text)


def with_scores_as_predictions(study: Study, metric: str) -> Study:
    column = f"score:{find(metric).name}"
    parsed = pl.col("pred").is_not_null()
    answers = {
        system: rows.with_columns(pred=column, parsed=parsed).drop(column)
        for system, rows in study.answers.items()
    }
    audit = [entry for entry in study.audit if entry.kind in ("note", "rejected")]
    return replace(study, answers=answers, audit=audit)


def is_of_scores(metric: str) -> bool:
    return kinds_of(metric).of_scores


def failures_by_kind(study: Study, source: FileTable) -> list[Entry]:
    """Why PUMA found no answer, as far as the raw replies tell. A failed call has an empty one."""
    entries, raw = [], source.frame["raw_response"]
    for system, rows in study.answers.items():
        replies = raw.gather(rows.filter(pl.col("pred").is_null())["row"])
        if len(replies) and raw.count():
            entries += unread(system, as_failures(replies))
    return entries
