"""The everyday metrics on a million rows: `python -m benches.everyday`.

Our score should beat the peer's. The default interval may take 20 times our score, or else 3 times
NumPy's sort of a million floats. Rankings have 20 results a query, and a million results in all.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import pytrec_eval
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn import metrics

import puma_fast as pf
from benches.case import Z95
from benches.timing import in_turns
from puma_fast._results.markup import Table

DEPTH = 20


def estimates(rng: Any, rows: int) -> tuple[Any, ...]:
    truth = rng.normal(10, 1.5, rows)
    return truth, truth + rng.normal(size=rows)


def forecasts(rng: Any, rows: int) -> tuple[Any, ...]:
    chances = expit(rng.normal(size=rows))
    return rng.random(rows) < chances, chances


def tables(rng: Any, rows: int) -> tuple[Any, ...]:
    truth = rng.integers(5, size=rows)
    return truth, softmax(rng.normal(size=(rows, 5)) + np.eye(5)[truth], axis=1)


def searches(rng: Any, rows: int) -> tuple[Any, ...]:
    docs = [f"d{number}" for number in range(DEPTH)]
    scores = rng.random((rows // DEPTH, DEPTH)).argsort().astype(float).tolist()
    run = {f"q{query}": dict(zip(docs, own, strict=True)) for query, own in enumerate(scores)}
    return {query: dict.fromkeys(docs[:3], 1) for query in run}, run


def ratings(rng: Any, rows: int) -> tuple[Any, ...]:
    truth = rng.integers(5, size=rows)
    return truth, (truth + rng.integers(-1, 2, rows)).clip(0, 4)


def flags(rng: Any, rows: int) -> tuple[Any, ...]:
    return tuple(column // 3 for column in ratings(rng, rows))


def sparse_300_tags(rng: Any, rows: int, labels: int = 300) -> tuple[Any, ...]:
    """About three a row, with Zipf's frequencies. A quarter are drawn anew for the answers."""
    shares = 1 / np.arange(1, labels + 1)
    owners = np.arange(rows).repeat(rng.poisson(3, rows))
    true, other = rng.choice(labels, (2, len(owners)), p=shares / shares.sum())
    given, marks = np.where(rng.random(len(true)) < 0.75, true, other), np.ones(len(true), bool)
    return tuple(sparse.csr_matrix((marks, (owners, own)), (rows, labels)) for own in (true, given))


def dense_10_tags(rng: Any, rows: int) -> tuple[Any, ...]:
    return tuple(table.toarray() for table in sparse_300_tags(rng, rows, 10))


def f1(average: str | None) -> Any:
    return partial(metrics.f1_score, average=average, zero_division=0)


def trec_eval(measure: str, qrels: Any, run: Any, least: float = 0) -> float:
    """Scores under `least` count as 0, which gives the reciprocal rank its cut-off."""
    found = pytrec_eval.RelevanceEvaluator(qrels, {measure}).evaluate(run)
    scores = np.array([own[measure] for own in found.values()])
    return float(np.mean(scores * (scores >= least)))


ROWS = [
    ("mse", estimates, metrics.mean_squared_error),
    ("mape", estimates, metrics.mean_absolute_percentage_error),
    ("r2", estimates, metrics.r2_score),
    ("pearson", estimates, lambda *data: stats.pearsonr(*data).statistic),
    ("log_loss", forecasts, metrics.log_loss),
    ("log_loss", tables, metrics.log_loss),
    ("top_k_accuracy", tables, metrics.top_k_accuracy_score),
    ("map", searches, partial(trec_eval, "map")),
    ("map@10", searches, partial(trec_eval, "map_cut_10")),
    ("mrr@10", searches, partial(trec_eval, "recip_rank", least=0.1)),
    ("specificity", flags, partial(metrics.recall_score, pos_label=0)),
    ("hamming_loss", ratings, metrics.hamming_loss),
    ("cohen_kappa", ratings, partial(metrics.cohen_kappa_score, weights="quadratic")),
    ("f1_macro", dense_10_tags, f1("macro")),
    ("accuracy", sparse_300_tags, metrics.accuracy_score),
    ("hamming_loss", sparse_300_tags, metrics.hamming_loss),
    *((f"f1_{one}", sparse_300_tags, f1(one)) for one in ("micro", "macro", "weighted", "samples")),
    ("f1_per_class", sparse_300_tags, f1(None)),
]
OPTIONS = {"cohen_kappa": {"weights": "quadratic"}, "f1_samples": {"zero_division": 0}}


def measure(metric: str, make: Any, peer: Any, rows: int, budget: float) -> list[str]:
    rng = np.random.default_rng(0)
    data, floats = make(rng, rows), rng.random(rows)
    calls = [
        partial(verb, metric, *data, **OPTIONS.get(metric, {})) for verb in (pf.score, pf.bootstrap)
    ]
    found, expected = calls[1](rng=0), peer(*data)
    exact = calls[1](exact=True, method="percentile", n_resamples=99, rng=0)
    np.testing.assert_allclose([calls[0](), found.estimate], [expected] * 2, rtol=1e-12)
    width = np.mean(found.high - found.low)
    np.testing.assert_allclose(width / (2 * Z95), np.mean(exact.standard_error), rtol=0.3)
    calls += [partial(peer, *data), partial(np.sort, floats)]
    times = in_turns(calls, budget)
    score, interval, theirs, sort = times
    met = "yes" if interval <= 20 * score or interval < 3 * sort else "MISSED"
    ratios = (f"{ratio:.2g}" for ratio in (score / theirs, interval / score, interval / sort))
    return [metric, make.__name__, *(f"{1000 * t:.3g}" for t in times[:3]), *ratios, met]


def table(word: str = "", quick: bool = False) -> str:
    rows, budget = (100_000, 0.0) if quick else (1_000_000, 3.0)
    header = ["Metric", "Data", "Score (ms)", "Interval (ms)", "Peer's score (ms)"]
    header += ["Score over peer's", "Interval over score", "over np.sort", "Meets"]
    lines = [measure(*row, rows, budget) for row in ROWS if word in row[0]]
    return Table(header, lines, 2).to_markdown()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.everyday", description=__doc__)
    parser.add_argument("-k", default="", help="only the metrics whose name holds this")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows, and once each")
    options = parser.parse_args()
    print(table(options.k, options.quick))


if __name__ == "__main__":
    main()
