"""Every other built-in metric: the default interval, beside our own score and NumPy's sort.

The interval may take 20 times the score, or else 3 times the sort of a million floats. The data has
a million rows, attempts, marks, tokens or words; or 5,000 queries, or 50,000 replies.
"""

import re
from functools import partial

import numpy as np
import pytrec_eval
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn import metrics

import puma_fast as pf
from benches.case import BY_HAND, MILLION, Case, Peer, unchecked
from benches.cases import by_hand
from benches.cases.defaults import FEW_EXACT, Expected, check_result, score_only
from benches.cases.parsing import replies
from benches.cases.text import text_pairs
from puma_fast._metrics import find

OUR_SCORE, SORT = "our score", "np.sort"
DEPTH = 20


def estimates(rng, rows):
    truth = rng.normal(10, 1.5, rows)
    return truth, truth + rng.normal(size=rows)


def forecasts(rng, rows):
    chances = expit(rng.normal(size=rows))
    return rng.random(rows) < chances, chances


def tables(rng, rows):
    truth = rng.integers(5, size=rows)
    return truth, softmax(rng.normal(size=(rows, 5)) + np.eye(5)[truth], axis=1)


def searches(rng, rows):
    docs = [f"d{number}" for number in range(DEPTH)]
    scores = rng.random((rows // 200, DEPTH)).argsort().astype(float).tolist()
    run = {f"q{query}": dict(zip(docs, own, strict=True)) for query, own in enumerate(scores)}
    return {query: dict.fromkeys(docs[:3], 1) for query in run}, run


def ratings(rng, rows):
    truth = rng.integers(5, size=rows)
    return truth, (truth + rng.integers(-1, 2, rows)).clip(0, 4)


def flags(rng, rows):
    return tuple(column // 3 for column in ratings(rng, rows))


def sparse_300_tags(rng, rows, labels=300):
    """About three a row, with Zipf's frequencies. A quarter are drawn anew for the answers."""
    shares = 1 / np.arange(1, labels + 1)
    owners = np.arange(rows).repeat(rng.poisson(3, rows))
    true, other = rng.choice(labels, (2, len(owners)), p=shares / shares.sum())
    given, marks = np.where(rng.random(len(true)) < 0.75, true, other), np.ones(len(true), bool)
    return tuple(sparse.csr_matrix((marks, (owners, own)), (rows, labels)) for own in (true, given))


def dense_10_tags(rng, rows):
    return tuple(table.toarray() for table in sparse_300_tags(rng, rows, 10))


def latencies(rng, rows):
    return (rng.lognormal(size=rows),)


def spans(rng, rows):
    start = 1000 * rng.random(rows) + 1
    return start, start + rng.lognormal(size=rows)


def attempts(rng, rows):
    return (rng.random((rows // 5, 5)) < rng.random((rows // 5, 1)),)


def marks(rng, rows):
    return (rng.normal(size=(rows // 5, 5)),)


def log_probabilities(rng, rows):
    return (list(-rng.exponential(size=(rows // 100, 100))),)


def judgements(rng, rows):
    human, judge = estimates(rng, rows)
    return np.where(rng.random(rows) < 0.1, human, np.nan), judge


def summaries(rng, rows):
    return text_pairs(60, rng, rows // 60)


def json_replies(rng, rows):
    return replies(8, rng, rows // 20)


def kappa_by_hand(truth, predicted):
    table, costs = by_hand.table(truth, predicted), np.subtract.outer(range(5), range(5)) ** 2
    chance = np.outer(table.sum(1), table.sum(0)) / len(truth)
    return 1 - np.sum(costs * table) / np.sum(costs * chance)


def true_class(truth, table):
    return np.take_along_axis(table, truth[:, None], axis=1)


def f1(average):
    return partial(metrics.f1_score, average=average, zero_division=0)


def trec_eval(measure, qrels, run, least=0):
    """Scores under `least` count as 0, which gives the reciprocal rank its cut-off."""
    found = pytrec_eval.RelevanceEvaluator(qrels, {measure}).evaluate(run)
    scores = np.array([own[measure] for own in found.values()])
    return float(np.mean(scores * (scores >= least)))


# The metric, its data, the package's score, and the score by hand.
WITH_PEERS = [
    ("mse", estimates, metrics.mean_squared_error, lambda y, p: np.mean((y - p) ** 2)),
    ("mape", estimates, metrics.mean_absolute_percentage_error, lambda y, p: abs(1 - p / y).mean()),
    ("r2", estimates, metrics.r2_score, lambda y, p: 1 - np.mean((y - p) ** 2) / y.var()),
    ("pearson", estimates, lambda x, y: stats.pearsonr(x, y)[0], lambda *xy: np.corrcoef(xy)[0, 1]),
    ("log_loss", forecasts, metrics.log_loss, lambda y, p: -np.log(abs(~y - p)).mean()),
    ("log_loss", tables, metrics.log_loss, lambda y, p: -np.log(true_class(y, p)).mean()),
    (
        "top_k_accuracy",
        tables,
        metrics.top_k_accuracy_score,
        lambda y, p: np.mean(np.einsum("ij->i", (p > true_class(y, p)).view(np.uint8)) < 2),
    ),
    ("map", searches, partial(trec_eval, "map")),
    ("map@10", searches, partial(trec_eval, "map_cut_10")),
    ("mrr@10", searches, partial(trec_eval, "recip_rank", least=0.1)),
    (
        "specificity",
        flags,
        partial(metrics.recall_score, pos_label=0),
        lambda y, p: (len(y) - np.count_nonzero(y | p)) / (len(y) - np.count_nonzero(y)),
    ),
    ("hamming_loss", ratings, metrics.hamming_loss, lambda y, p: np.count_nonzero(y != p) / len(y)),
    (
        "cohen_kappa",
        ratings,
        partial(metrics.cohen_kappa_score, weights="quadratic"),
        kappa_by_hand,
    ),
    ("f1_macro", dense_10_tags, f1("macro")),
    ("accuracy", sparse_300_tags, metrics.accuracy_score),
    ("hamming_loss", sparse_300_tags, metrics.hamming_loss),
    *((f"f1_{one}", sparse_300_tags, f1(one)) for one in ("micro", "macro", "weighted", "samples")),
    ("f1_per_class", sparse_300_tags, f1(None)),
]
IN_OTHER_TABLES = {"mae", "roc_auc", "average_precision", "ece", "spearman", "kendall"}
IN_OTHER_TABLES |= {"bradley_terry"}
# The other metrics get their data by the name of their last argument.
INPUTS = {
    "y_pred": estimates,
    "y_score": forecasts,
    "values": latencies,
    "predictions": summaries,
    "logprobs": log_probabilities,
    "run": searches,
    "responses": json_replies,
    "seconds": spans,
    "end": spans,
    "marks": marks,
    "judge": judgements,
    "passed": attempts,
}
OPTIONS = {"fpr": 0.1, "precision": 0.7, "beta": 2, "q": 0.9, "zero_division": 0}


def inputs_of(metric):
    definition = find(metric)
    last = definition.family.arguments[-1]
    if metric.endswith("_samples"):
        return dense_10_tags
    if last.kind == "label":
        return flags if "pos_label" in definition.options else ratings
    return tables if metric == "roc_auc_ovr" else INPUTS[last.name]


def case(metric, inputs, package=None, hand=None):
    """Without a package, the tests vouch for our score, and the interval is held to that."""
    options = {name: value for name, value in OPTIONS.items() if name in find(metric).options}
    options |= {"weights": "quadratic"} if metric == "cohen_kappa" else {}
    score = partial(pf.score, metric, **options)
    interval = partial(pf.bootstrap, metric, rng=0, progress=False, **options)

    def expected(*data):
        return Expected((package or score)(*data), interval(*data, **FEW_EXACT).standard_error)

    def floats(*_):
        return (np.random.default_rng(0).random(MILLION),)

    peers = [
        score_only(OUR_SCORE, score, yardstick=True),
        Peer(SORT, np.sort, yardstick=True, prepare=floats, check=unchecked),
    ]
    if package:
        name = {"pearson": "scipy"}.get(metric, "scikit-learn")
        peers.append(score_only("pytrec_eval" if inputs is searches else name, package))
    if hand:
        peers.append(score_only(BY_HAND, hand))
    name, title = (
        f"metric_{metric}_{inputs.__name__}",
        f"`{metric}` of {inputs.__name__.replace('_', ' ')}",
    )
    limits = (None if inputs in (summaries, searches, json_replies) else 3, None)
    settings = {"peers": tuple(peers), "check": check_result, "numba_limits": limits}
    return Case(name, title, MILLION, inputs, interval, expected, **settings)


def _the_rest():
    """A metric that has a peer only on multilabel data also runs on plain labels."""
    done = {metric for metric, inputs, *_ in WITH_PEERS if "tags" not in inputs.__name__}
    names = (re.sub(r"(?<=[@^])k$|N$", "3", name) for name in pf.list_metrics())
    return [name for name in names if name not in done | IN_OTHER_TABLES | {"f1_samples"}]


CASES = [*(case(*row) for row in WITH_PEERS), *(case(one, inputs_of(one)) for one in _the_rest())]
