"""The calls that were due, a row each, with a null prediction for every one that failed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from puma_fast._app.request import Request, kinds_of
from puma_fast._app.study.audit import UNEVEN_RUNS, audited
from puma_fast._app.study.layouts import answers_in
from puma_fast._app.study.runs import pair_runs
from puma_fast._app.study.study import Entry, Study
from puma_fast._base import Bools
from puma_fast._messages import InputError, counted
from puma_fast._metrics import find
from puma_fast._metrics.attempts import samples_needed
from puma_fast._metrics.definition import taken_by

_ANSWERED = pl.col("pred").is_not_null()


class Calls(NamedTuple):
    study: Study
    """Only the base's items: to fail it on items added since would hide a regression."""
    lost: pl.Series
    """The places of the new system's failures among its rows, where the base answered."""
    unmatched: float
    """The share of the items that the new system answered for which the base has no answer."""

    @property
    def lost_items(self) -> int:
        return self.study.answers["new"]["item"].gather(self.lost).n_unique()

    def usable_share(self, system: str) -> float:
        rows = self.study.answers[system]
        usable = _ANSWERED & pl.col("parsed") if "parsed" in rows else _ANSWERED
        weight = pl.col("weight") if "weight" in rows else pl.repeat(1, pl.len())
        return float(rows.select(weight.filter(usable).sum() / weight.sum()).item())


def calls_of(request: Request, metric: str) -> Calls:
    kinds = kinds_of(metric)
    answers, request, _ = answers_in(request, kinds, ["base", "new"])
    if list(answers.frames) != ["base", "new"]:
        raise InputError("A gate compares one column of each file; give --pred once.")
    return calls_in(audited(answers, request, kinds), metric, runs_are_due=True)


def calls_in(study: Study, metric: str, runs_are_due: bool = False) -> Calls:
    """Unless runs are due, as where every call has its row, one system may have fewer."""
    for system in ("base", "new"):
        study = _with_failures_marked(study, metric, system)
    study = _without_the_bases_short_items(study, metric)
    base, new = (study.answers[s].filter(_ANSWERED)["item"].unique() for s in ("base", "new"))
    unmatched = (~new.is_in(base.implode())).sum() / max(len(new), 1)
    study = _on_the_bases_items(study)
    study = _with_missing_runs(study) if runs_are_due else study
    paired = pair_runs([study.answers["base"], study.answers["new"].with_row_index("place")])
    old, fresh = paired.frames
    lost = fresh["place"].filter(old["pred"].is_not_null() & fresh["pred"].is_null())
    return Calls(study, lost.unique().sort(), float(unmatched))


def _left_out(metric: str, *data: Any, **options: Any) -> Bools:
    """The rows in which the metric finds no answer."""
    family = find(metric).family.taking(len(data))
    rows = family.read([metric], *data, **taken_by(family.read, options))
    masks = [mask for mask in (rows.missing, rows.excluded) if mask is not None]
    return np.asarray(np.logical_or.reduce([np.zeros(len(data[-1]), bool), *masks]))


def _with_failures_marked(study: Study, metric: str, system: str) -> Study:
    """A cell may be filled and still be no answer: spaces, a time of zero, an empty list."""
    rows = study.answers[system]
    if not rows["pred"].count() or find(metric).family.counts_samples:
        return study
    # As items of their own, the rows are not repeated to pair runs.
    single = rows.with_columns(item=pl.int_range(pl.len()))
    unusable = pl.Series(study.with_answers(system, single).apply(_left_out, metric, [system]))
    if rows["pred"].dtype == pl.String:
        unusable |= rows["pred"].str.strip_chars() == ""
    unusable &= rows["pred"].is_not_null()
    if not (count := int(unusable.sum())):
        return study
    text = f"{counted(count, 'prediction')} with nothing to score, taken as failed."
    study = study.with_answers(system, rows.with_columns(pred=pl.when(~unusable).then("pred")))
    return replace(study, audit=[*study.audit, Entry("failed", system, count, text)])


def _without_the_bases_short_items(study: Study, metric: str) -> Study:
    """With fewer than k scored samples, the base has no answer to measure against."""
    if not find(metric).family.counts_samples:
        return study
    rows, k = study.answers["base"], samples_needed(metric)
    short = (pl.col("pred").count().over("item") < k) & _ANSWERED
    items = rows.filter(short)["item"].n_unique()
    # If no item has enough, k is at fault, and the metric says so.
    if items in (0, rows.filter(_ANSWERED)["item"].n_unique()):
        return study
    text = f"{counted(items, 'item')} with fewer than {k:,} scored samples, taken as failed."
    study = study.with_answers("base", rows.with_columns(pred=pl.when(~short).then("pred")))
    return replace(study, audit=[*study.audit, Entry("failed", "base", items, text)])


def _on_the_bases_items(study: Study) -> Study:
    added = study.answers["base"].filter("absent")["item"]
    if not len(added):
        return study
    audit = [entry for entry in study.audit if (entry.kind, entry.system) != ("absent", "base")]
    text = f"{counted(len(added), 'item')} left out, as the base has no row to compare with."
    audit.append(Entry("rejected", "new", len(added), text))
    return replace(study.where(~pl.col("item").is_in(added.implode())), audit=audit)


def _with_missing_runs(study: Study) -> Study:
    """An item is due as often as the base ran it, plus the runs that the new system has more."""
    base, new = study.answers["base"], study.answers["new"]
    if "run" not in new:
        return study
    given = new.filter(~pl.col("absent"))
    parts = [given]
    # Runs may be named by time or by seed, so names count only where the base has them all.
    if set(given["run"]) <= set(base["run"]):
        parts.append(_as_failed(base.join(given, on=["item", "run"], how="anti"), new))
    had, has = (_runs_per_item(rows, study.items) for rows in (base, pl.concat(parts)))
    more = max(_runs_per_item(given, study.items).max() - had.max(), 0)
    short = np.repeat(np.arange(len(had)), np.maximum(had + more - has, 0))
    parts.append(_as_failed(study.items[short], new).with_columns(run=pl.lit(None, pl.String)))
    due = pl.concat(parts).sort("item", "run", nulls_last=True)
    if len(due) == len(new):
        return study
    count = len(due) - len(given)
    text = f"no row for {count:,} of the {len(due):,} calls that were due, taken as failed."
    # This replaces the word that an item counts with the runs that it has.
    audit = [e for e in study.audit if e.system != "new" or not e.text.endswith(UNEVEN_RUNS)]
    audit.append(Entry("absent", "new", count, text))
    return replace(study.with_answers("new", due), audit=audit)


def _runs_per_item(rows: pl.DataFrame, items: pl.DataFrame) -> Any:
    places = items["item"].search_sorted(rows["item"]).to_numpy()
    return np.bincount(places.astype(np.int64), minlength=len(items))


def _as_failed(rows: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    kept = rows.select(pl.col("^(item|id|run|truth|task|cluster|weight)$"), absent=True)
    return pl.concat([like.clear(), kept], how="diagonal")
