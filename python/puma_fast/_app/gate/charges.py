"""What the new system is charged for a call that only the base answered."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import polars as pl

from puma_fast._app.gate.calls import Calls
from puma_fast._app.gate.scale import Scale
from puma_fast._app.request import SCORED, kinds_of, predicts
from puma_fast._app.study.labels import counts_of, is_multilabel
from puma_fast._app.study.study import Entry, Study, lists_scores
from puma_fast._inputs.multilabel import label_sets
from puma_fast._messages import counted
from puma_fast._metrics import find

# The search for the worst labels scores the study once for each group and candidate.
_MOST_GROUPS = 32
_MOST_CANDIDATES = 8


class Charged(NamedTuple):
    study: Study
    in_full: bool
    """Whether the failures cost as much as any answer could have."""


def charged(calls: Calls, metric: str, scale: Scale) -> Charged:
    study, definition = calls.study, find(metric)
    if not len(calls.lost):
        return Charged(study, True)
    if not (scale.bounded and definition.additive):
        # No charge would be the worst, so an item keeps the score of the runs that it has.
        rows = study.answers["new"]
        kept = ~pl.col("absent") | pl.col("absent").all().over("item")
        return Charged(study.with_answers("new", rows.filter(kept)), False)
    rows = study.answers["new"][calls.lost]
    # Where items interact, a bad answer can offset the others' faults, so none is the worst.
    in_full = scale.of_items
    if predicts(metric, "label") and is_multilabel(rows["truth"]):
        return Charged(_with_opposites(calls), True)
    if predicts(metric, "label"):
        answers, in_full = _worst_labels(calls, metric, scale), True
    elif definition.counts_missing:
        return Charged(study, in_full)
    elif predicts(metric, "probability") and not lists_scores(rows):
        answers = (rows["truth"] != study.options["pos_label"]).cast(pl.Float64)
    elif len(definition.family.arguments) > 1:
        return Charged(study, False)
    elif kinds_of(metric) == SCORED:
        answers = pl.repeat(float(scale.worst), len(rows), eager=True)
        in_full = in_full and _has_a_sure_end(study, scale)
    else:
        marks = json.loads(study.answers["base"]["pred"].drop_nulls()[0])
        answers = pl.repeat(json.dumps(_worst_marks(marks, scale)), len(rows), eager=True)
    return Charged(_with_note(_answering(study, calls.lost, answers), len(rows)), in_full)


def _with_note(study: Study, failures: int) -> Study:
    text = f"{counted(failures, 'failure')} where the base answered, charged as the worst answer."
    return replace(study, audit=[*study.audit, Entry("note", "new", 0, text)])


def _answering(study: Study, places: pl.Series, answers: Any) -> Study:
    rows = study.answers["new"]
    return study.with_answers(
        "new", rows.with_columns(rows["pred"].clone().scatter(places, answers))
    )


def _has_a_sure_end(study: Study, scale: Scale) -> bool:
    """Times that happen to be under a second look like scores, but 1 is not their worst."""
    binary = all(rows["pred"].is_in([0.0, 1.0]).all() for rows in study.answers.values())
    return scale.higher_is_better or binary or study.options.get("bounds") is not None


def _worst_marks(marks: list[Any], scale: Scale) -> list[Any]:
    votes = any(isinstance(mark, bool) or str(mark).lower() in ("yes", "no") for mark in marks)
    return [False if votes else scale.worst] * len(marks)


def _with_opposites(calls: Calls) -> Study:
    """The worst set of labels has none of the true ones, and all the others."""
    study, rows = calls.study, calls.study.answers["new"]
    truth = label_sets(rows["truth"], "y_true")
    others = ~truth[calls.lost.to_numpy()].members.toarray()
    opposites = others.astype(int).tolist()
    if not truth.table:
        opposites = [list(compress(truth.names, row)) for row in opposites]
    answers = rows["pred"].to_list()
    for place, opposite in zip(calls.lost, opposites, strict=True):
        answers[place] = opposite
    pred = pl.Series(answers, dtype=rows["truth"].dtype, strict=False)
    study = study.with_answers("new", rows.with_columns(pred=pred))
    return _with_note(study, len(opposites))


def _worst_labels(calls: Calls, metric: str, scale: Scale) -> pl.Series:
    """A wrong label is a false positive too. Each group in turn takes the one that costs most."""
    study = calls.study
    sizes = counts_of(study.items, "truth")
    *others, commonest = sorted(sizes, key=sizes.__getitem__)
    # A false positive costs most in the positive class, a rare one, or by weight a common one.
    suspects = [study.options.get("pos_label"), commonest, *others]
    labels = [label for label in dict.fromkeys(suspects) if label is not None]
    all_alike = scale.of_items and not find(metric).lenient_to_missing
    for truth, places in _groups(calls):
        wrong = [label for label in labels if label != truth][:_MOST_CANDIDATES]
        trials = [_answering(study, places, label) for label in wrong[: 1 if all_alike else None]]
        if len(trials) > 1:
            trials.sort(key=lambda trial: scale.sign * trial.score(metric, "new"))
        study = trials[0] if trials else study
    return study.answers["new"]["pred"].gather(calls.lost)


def _groups(calls: Calls) -> Iterator[tuple[str, pl.Series]]:
    """The lost calls by their true label: one by one if they are few."""
    lost = pl.DataFrame(
        {"place": calls.lost, "truth": calls.study.answers["new"]["truth"][calls.lost]}
    )
    size = -(-len(lost) // _MOST_GROUPS)
    for (truth,), part in lost.group_by("truth", maintain_order=True):
        for group in part.iter_slices(size):
            yield str(truth), group["place"]
