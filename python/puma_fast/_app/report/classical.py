"""The tests that a thesis is asked for: Wilcoxon's, Cohen's d and the checks of normality."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import puma_fast as pf
from puma_fast._app.study.labels import is_multilabel
from puma_fast._app.study.samples import can_pair
from puma_fast._app.study.study import Study
from puma_fast._base import Floats
from puma_fast._metrics.baselines import Pool
from puma_fast._results.base import Result
from puma_fast._results.difference import Difference

# An exact test takes up to 30 ms, so more systems are tested only against one of them.
_MOST_FOR_ALL_PAIRS = 12


@dataclass(frozen=True)
class CohensD(Result):
    """The mean gap in the items' scores, over the SD of the gaps or the scores' pooled SD."""

    first: str
    second: str
    paired: float
    pooled: float


class Tests(NamedTuple):
    wilcoxon: list[Difference]
    cohens_d: list[CohensD]
    normality: dict[str, Any] | None


def tests(study: Study, task: str, systems: list[str], against: str | None) -> Tests:
    """`systems` has the best first."""
    if len(systems) < 2 or task not in ("classification", "estimation"):
        return Tests([], [], None)
    if against is None and len(systems) > _MOST_FOR_ALL_PAIRS:
        against = systems[0]
    scores = None if obstacle(study, task) else unit_scores(study, task, systems)
    wilcoxon, normality = [], None
    if task == "classification":
        test = "wilcoxon_per_class"
        wilcoxon = study.compare("f1_macro", systems, against=against, test=test).differences
    elif scores:
        wilcoxon = scores.compare("mean", systems, against=against, test="wilcoxon").differences
        if len(gaps := np.subtract(*paired(scores, systems[:2]))) > 2:
            normality = {"systems": systems[:2], **pf.normality(gaps).to_dict()}
    sizes = [_cohens_d(d.first, d.second, scores) for d in wilcoxon] if scores else []
    return Tests(wilcoxon, sizes, normality)


def obstacle(study: Study, task: str) -> str | None:
    """Why the items' own scores cannot be tested, if they cannot."""
    if study.has("weight"):
        return "it takes all items to count equally, and these are weighted"
    if task == "classification" and is_multilabel(study.items["truth"]):
        return "an item with several labels is not simply right or wrong"
    return None


def unit_scores(study: Study, task: str, systems: Sequence[str]) -> Study:
    """Absolute errors, or shares of right answers: each item's mean over runs, or each cluster's.

    These tests need independent units, which an item's runs and a cluster's items are not.
    """
    scores = {}
    for system in systems:
        rows = study.answers[system]
        own = _errors(study, rows) if task == "estimation" else rows["pred"] == rows["truth"]
        rows = rows.with_columns(own=own.cast(pl.Float64).fill_null(0))
        units = [name for name in ("cluster", "item") if name in rows]
        means = rows.group_by(units).agg(pl.col("own").mean()).sort(units)
        means = means.group_by(units[0], maintain_order=True).agg(pl.col("own").mean())
        scores[system] = means.select(item=units[0], pred="own", row=None, absent=False)
    return Study(scores, study.settings, {}, own_samples=study.own_samples)


def _errors(study: Study, rows: pl.DataFrame) -> pl.Series:
    """As in MAE, a failure costs the expected error of a random guess."""
    errors = (rows["pred"] - rows["truth"]).abs()
    if not errors.has_nulls():
        return errors
    guesses = np.asarray(study.options.get("train", rows.unique("item")["truth"]), np.float64)
    return errors.fill_null(pl.Series(Pool.of(guesses).distance(rows["truth"].to_numpy())))


def paired(scores: Study, pair: Sequence[str]) -> list[Floats]:
    return [rows["pred"].to_numpy() for rows in scores.on_shared_items(pair).answers.values()]


def _cohens_d(first: str, second: str, scores: Study) -> CohensD:
    frames = [scores.answers[first], scores.answers[second]]
    if not can_pair(frames):
        return CohensD(first, second, math.nan, float(pf.cohens_d(*(f["pred"] for f in frames))))
    x, y = paired(scores, (first, second))
    return CohensD(first, second, float(pf.cohens_d(x, y, paired=True)), float(pf.cohens_d(x, y)))
