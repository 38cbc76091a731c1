"""MRR, MAP, recall, precision and nDCG of ranked results, as trec_eval computes them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from puma_fast._base import Bools, Floats
from puma_fast._engine.facts import Reading
from puma_fast._engine.sample import Facts
from puma_fast._inputs.options import one_of, whole_number
from puma_fast._inputs.rankings import Places, Rankings, as_rankings
from puma_fast._messages import Note
from puma_fast._metrics.definition import Argument, Definition, Family, Rows, if_any
from puma_fast._metrics.statistic import Statistic, mean_of, named_column


def _per_query(rankings: Rankings, places: Places, values: Any) -> Floats:
    return np.bincount(places.query, values, len(rankings.absent)).astype(np.float64)


def _share(part: Floats, whole: Floats) -> Floats:
    """A query with no relevant document scores 0."""
    return part / np.where(whole > 0, whole, 1)


def _is_hit(found: Places, level: int, k: int) -> Bools:
    return (found.grade >= level) & (found.rank <= k)


def _hits(rankings: Rankings, level: int, k: int) -> Floats:
    return _per_query(rankings, rankings.found, _is_hit(rankings.found, level, k))


def _relevant(rankings: Rankings, level: int) -> Floats:
    return _per_query(rankings, rankings.ideal, rankings.ideal.grade >= level)


def _mrr(rankings: Rankings, level: int, k: int) -> Floats:
    found, best = rankings.found, np.zeros(len(rankings.absent))
    np.maximum.at(best, found.query, _is_hit(found, level, k) / found.rank)
    return best


def _average_precision(rankings: Rankings, level: int, k: int) -> Floats:
    """Every relevant document counts, also those past the cut-off."""
    found = rankings.found
    rows = np.flatnonzero(_is_hit(found, level, k))
    rows = rows[np.lexsort((found.rank[rows], found.query[rows]))]
    hits = Places(found.query[rows], found.rank[rows], found.grade[rows])
    so_far = np.arange(1, len(rows) + 1) - hits.query.searchsorted(hits.query)
    return _share(_per_query(rankings, hits, so_far / hits.rank), _relevant(rankings, level))


def _recall(rankings: Rankings, level: int, k: int) -> Floats:
    return _share(_hits(rankings, level, k), _relevant(rankings, level))


def _precision(rankings: Rankings, level: int, k: int) -> Floats:
    return _hits(rankings, level, k) / k


def _ndcg(rankings: Rankings, level: int, k: int) -> Floats:
    """The gain is the grade itself, whatever the relevance level."""
    found, ideal = (
        _per_query(rankings, places, (places.rank <= k) * places.grade / np.log2(places.rank + 1))
        for places in (rankings.found, rankings.ideal)
    )
    return np.minimum(_share(found, ideal), 1)


class _Measure(NamedTuple):
    scores: Callable[[Rankings, int, int], Floats]
    title: str
    meaning: str
    formula: str
    """In both texts, {top} stands for the documents that count, and {k} for their number."""


_MEASURES = {
    "mrr": _Measure(
        _mrr,
        "MRR",
        "one over the rank of the first relevant document in {top}",
        "1 / rank of the first relevant document in {top}, or 0 if there is none",
    ),
    "map": _Measure(
        _average_precision,
        "MAP",
        "the relevant documents' mean precision at their rank, which is 0 outside {top}",
        "sum(precision at the rank of each relevant document in {top}) / all relevant documents",
    ),
    "recall": _Measure(
        _recall,
        "recall",
        "the share of relevant documents that are in {top}",
        "relevant documents in {top} / all relevant documents",
    ),
    "precision": _Measure(
        _precision,
        "precision",
        "the share of {top} that is relevant",
        "relevant documents in {top} / {k}",
    ),
    "ndcg": _Measure(
        _ndcg,
        "nDCG",
        "{top}'s discounted gain, over the best possible",
        "sum(grade / log2(rank + 1)) over {top} / the best possible such sum",
    ),
}


def _scores(name: str, rankings: Rankings, level: int) -> Floats:
    measure, _, k = name.partition("@")
    return _MEASURES[measure].scores(rankings, level, int(k or sys.maxsize))


def _read(
    metrics: list[str],
    qrels: Any,
    run: Any,
    *,
    queries: Any = "judged",
    relevance_level: Any = 1,
    missing: Any = None,
) -> Rows:
    """For each metric, a column of the queries' scores."""
    queries = one_of(queries, "queries", ("judged", "shared"))
    level = whole_number(relevance_level, "relevance_level", 1, 127)
    rankings = as_rankings(qrels, run)
    absent, failed, shared = rankings.absent, rankings.failed, queries == "shared"
    if missing is not None and not shared:
        absent, failed = np.zeros_like(absent), failed | absent
    hopeless = (_relevant(rankings, level) == 0) & ~(absent & shared)
    return Rows(
        tuple(_scores(name, rankings, level) for name in metrics),
        missing=if_any(failed),
        excluded=if_any(absent & shared),
        names=tuple(metrics),
        counts={"not_run": absent, "unjudged": rankings.unjudged, "no_relevant": hopeless},
        settings={"queries": queries, "relevance_level": level},
    )


def _describe(reading: Reading) -> list[Note]:
    fate = "left out" if reading.settings["queries"] == "shared" else "scored 0"
    subjects = {
        "not_run": f"Judged queries that the run lacks, {fate}",
        "unjudged": "Queries of the run with no judgements, left out",
        "no_relevant": "Queries with no relevant document, which still count",
    }
    return [
        Note(code, f"{subject}: {queries:,}.", queries=queries)
        for code, subject in subjects.items()
        if (queries := reading.counts[code])
    ]


RANKINGS = Family((Argument("qrels", "ids"), Argument("run", "ids")), _read, describe=_describe)


def _mean(facts: Facts, name: str) -> Statistic:
    return mean_of(named_column(facts, name), proportion=True)


def _define(measure: str, k: int | None = None) -> Definition:
    _, title, meaning, formula = _MEASURES[measure]
    suffix, top = ("", "the results") if k is None else (f"@{k}", f"the top {k}")
    return Definition(
        measure + suffix,
        RANKINGS,
        _mean,
        parameters=(measure + suffix,),
        title=title + suffix,
        help=f"The mean over the queries of {meaning.format(top=top)}.",
        formula=f"mean over queries of {formula.format(top=top, k=k)}",
    )


DEFINITIONS = [_define("mrr"), _define("map")]
NUMBERED: dict[str, Callable[[int], Definition]] = {
    f"{measure}@k": partial(_define, measure) for measure in _MEASURES
}
