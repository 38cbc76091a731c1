"""MRR, recall, precision and nDCG of ranked results, as trec_eval computes them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from puma_fast._base import Floats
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


def _hits(rankings: Rankings, level: int, k: int) -> Floats:
    found = rankings.found
    return _per_query(rankings, found, (found.grade >= level) & (found.rank <= k))


def _relevant(rankings: Rankings, level: int) -> Floats:
    return _per_query(rankings, rankings.ideal, rankings.ideal.grade >= level)


def _mrr(rankings: Rankings, level: int) -> Floats:
    found, best = rankings.found, np.zeros(len(rankings.absent))
    np.maximum.at(best, found.query, (found.grade >= level) / found.rank)
    return best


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


_AT_K = {"recall": _recall, "precision": _precision, "ndcg": _ndcg}


def _scores(name: str, rankings: Rankings, level: int) -> Floats:
    measure, _, k = name.partition("@")
    return _AT_K[measure](rankings, level, int(k)) if k else _mrr(rankings, level)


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


def _define(name: str, title: str, meaning: str) -> Definition:
    about = f"The mean over the queries of {meaning}."
    return Definition(name, RANKINGS, _mean, parameters=(name,), title=title, help=about)


def _define_at(measure: str, title: str, meaning: str, k: int) -> Definition:
    return _define(f"{measure}@{k}", f"{title}@{k}", meaning.format(k=k))


DEFINITIONS = [_define("mrr", "MRR", "one over the rank of the first relevant document")]
NUMBERED: dict[str, Callable[[int], Definition]] = {
    "recall@k": partial(
        _define_at, "recall", "recall", "the share of relevant documents that are in the top {k}"
    ),
    "precision@k": partial(
        _define_at, "precision", "precision", "the share of the top {k} that is relevant"
    ),
    "ndcg@k": partial(
        _define_at, "ndcg", "nDCG", "the top {k}'s discounted gain, over the best possible"
    ),
}
