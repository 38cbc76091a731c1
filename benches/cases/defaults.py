"""The default call on a million rows, beside the peer's bare score, once for each system."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn import calibration, metrics

import puma_fast as pf
from benches.case import BY_HAND, MILLION, Z95, Case, Peer, unchecked
from benches.cases import by_hand
from benches.cases.data import K, labels, pairs, scores

SCORE_ONLY = "score only"
# The default interval is held to these few exact resamples, whose spread is good to 7%.
FEW_EXACT = {"exact": True, "method": "percentile", "n_resamples": 99, "rng": 0, "progress": False}
calibration_curve = partial(calibration.calibration_curve, n_bins=10)


class Expected(NamedTuple):
    estimate: float
    standard_error: float


def check_ends(ends, expected, _):
    low, high = ends
    assert np.all((low <= expected.estimate) & (expected.estimate <= high))
    error = np.mean(high - low) / (2 * Z95)
    np.testing.assert_allclose(error, np.mean(expected.standard_error), rtol=0.3)


def check_score(score, expected, _):
    np.testing.assert_allclose(score, expected.estimate, rtol=1e-9)


def check_result(result, expected, _):
    if isinstance(result, pf.Comparison):
        result = result["a", "b"]
    check_score(
        result.difference if isinstance(result, pf.Difference) else result.estimate, expected, 0
    )
    check_ends(result.confidence_interval, expected, 0)


def score_only(name, call, **settings):
    return Peer(name, call, **{"work": SCORE_ONLY, "check": check_score, **settings})


def formula(call, work="normal interval, no resampling"):
    return Peer(BY_HAND, call, work, check=check_ends)


def default(name, title, inputs, call, peer, must, aim, *others, score=None, **settings):
    """`call` is ours, and takes options. `peer` is a name and a call, which gives the score."""

    def expected(*data):
        exact = call(*data, **FEW_EXACT)
        spread = exact["a", "b"] if isinstance(exact, pf.Comparison) else exact
        return Expected((score or peer[1])(*data), spread.standard_error)

    bare = score_only(*peer, must=must, aim=aim, as_cost=True, check=unchecked)
    ours, peers = partial(call, rng=0, progress=False), (bare, *others)
    return Case(
        f"default_{name}",
        title,
        MILLION,
        inputs,
        ours,
        expected,
        peers,
        0,
        check_result,
        **settings,
    )


def plain(metric, title, inputs, *arguments, **settings):
    call = partial(pf.bootstrap, metric)
    return default(metric, f"Default {title} interval", inputs, call, *arguments, **settings)


def with_column(metric, keyword):
    return lambda a, b, column, **options: pf.bootstrap(
        metric, a, b, **{keyword: column}, **options
    )


def weighted(inputs, rng, rows):
    return *inputs(rng, rows), rng.lognormal(size=rows)


def clustered(inputs, rng, rows):
    return *inputs(rng, rows), rng.integers(rows // 10, size=rows)


def compared(metric, title, inputs, score, *arguments, **settings):
    def call(truth, a, b, **options):
        return pf.compare(metric, truth, {"a": a, "b": b}, **options)

    title, peer = f"Default comparison of two {title}s", ("scikit-learn", difference(score))
    inputs = partial(inputs, systems=2)
    return default(f"compare_{metric}", title, inputs, call, peer, *arguments, **settings)


def difference(score):
    return lambda truth, a, b: score(truth, a) - score(truth, b)


def macro_f1(truth, predicted, weights=None):
    return metrics.f1_score(truth, predicted, average="macro", sample_weight=weights)


def f1_slopes(table):
    """The macro-F1 of a table, and its derivative in each cell."""
    f1, margins = by_hand.f1_of_tables(table), table.sum(0) + table.sum(1)
    return f1.mean(), (np.diag(2 / margins) - np.add.outer(f1 / margins, f1 / margins)) / K


def weighted_f1_interval(truth, predicted, weights):
    cells = truth * K + predicted
    f1, slopes = f1_slopes(np.bincount(cells, weights).reshape(K, K))
    return by_hand.normal_interval(f1, np.bincount(cells, weights**2) @ slopes.ravel() ** 2)


def clustered_f1_interval(truth, predicted, cluster):
    cells = truth * K + predicted
    f1, slopes = f1_slopes(np.bincount(cells).reshape(K, K))
    return by_hand.normal_interval(f1, np.sum(np.bincount(cluster, slopes.take(cells)) ** 2))


def clustered_auc_interval(truth, score, cluster):
    area, influence = by_hand.auc_influence(truth, score)
    return by_hand.normal_interval(area, np.sum(np.bincount(cluster, influence) ** 2))


def auc_difference_interval(truth, a, b):
    (first, own), (second, other) = (by_hand.auc_influence(truth, score) for score in (a, b))
    return by_hand.normal_interval(first - second, np.sum((own - other) ** 2))


def curve(kind, title, peer, *others):
    def expected(*data):
        return peer(*data), pf.curve(kind, *data, **FEW_EXACT)

    bare = Peer("scikit-learn", peer, "curve only", 1, 0.5, as_cost=True, check=unchecked)
    ours, title = partial(pf.curve, kind, rng=0), f"Default {title} curve with its band"
    settings = {"peers": (bare, *others), "check": check_curve, "sorts": kind != "calibration"}
    return Case(f"curve_{kind}", title, MILLION, scores, ours, expected, **settings)


def check_curve(found, expected, _):
    """The points are on the peer's curve, and the band as wide as a few exact resamples make it."""
    points, exact = expected
    if found.kind == "roc":
        y = np.interp(found.x, *points[:2])
    elif found.kind == "pr":
        precision, recall = (values[::-1] for values in points[:2])
        y = precision[recall.searchsorted(found.x)]
    else:
        y = points[0]
    np.testing.assert_allclose(found.y, y, rtol=1e-9)
    widths = [np.mean(curve.high - curve.low) for curve in (found, exact)]
    np.testing.assert_allclose(*widths, rtol=0.3)


def hits_from_the_top(truth, score):
    hits = truth[score.argsort()[::-1]].cumsum()
    return hits, np.arange(1, len(hits) + 1)


def roc_points(truth, score):
    hits, flagged = hits_from_the_top(truth, score)
    return (flagged - hits) / (len(hits) - hits[-1]), hits / hits[-1]


def pr_points(truth, score):
    hits, flagged = hits_from_the_top(truth, score)
    return hits / flagged, hits / hits[-1]


def bare_curve(call, summary):
    """A curve by hand, which is checked through a summary of it, such as its area."""

    def check(found, expected, _):
        np.testing.assert_allclose(summary(*found), summary(*expected[0]), rtol=1e-6)

    return Peer(BY_HAND, call, "curve only", check=check)


def pr_area(precision, recall, *_):
    order = slice(None, None, 1 if recall[0] < recall[-1] else -1)
    return np.diff(recall[order], prepend=0) @ precision[order]


AUC = ("scikit-learn", lambda truth, score, *_: metrics.roc_auc_score(truth, score))
CASES = [
    plain(
        "mae",
        "MAE",
        pairs,
        ("scikit-learn", metrics.mean_absolute_error),
        4,
        1,
        formula(lambda *data: by_hand.mean_interval(by_hand.errors(*data))),
        time_first_call=True,
    ),
    plain(
        "roc_auc",
        "AUC",
        scores,
        AUC,
        0.3,
        0.1,
        formula(by_hand.auc_interval, "DeLong's formula, no resampling"),
        sorts=True,
        time_first_call=True,
    ),
    plain(
        "average_precision",
        "average precision",
        scores,
        ("scikit-learn", metrics.average_precision_score),
        0.4,
        0.15,
        score_only(BY_HAND, by_hand.average_precision),
        sorts=True,
    ),
    plain(
        "ece",
        "ECE",
        scores,
        ("scikit-learn's calibration_curve", calibration_curve),
        2,
        0.5,
        score_only(BY_HAND, by_hand.ece),
        score=by_hand.ece,
    ),
    plain(
        "spearman",
        "Spearman",
        pairs,
        ("scipy", lambda x, y: stats.spearmanr(x, y).statistic),
        0.5,
        0.2,
        formula(by_hand.spearman_interval),
        sorts=True,
    ),
    plain(
        "kendall",
        "Kendall",
        pairs,
        ("scipy", lambda x, y: stats.kendalltau(x, y).statistic),
        1.5,
        0.5,
        sorts=True,
    ),
    default(
        "f1_weights",
        "Default macro-F1 interval with weights",
        partial(weighted, labels),
        with_column("f1_macro", "sample_weight"),
        ("scikit-learn", macro_f1),
        0.6,
        0.2,
        formula(weighted_f1_interval),
    ),
    default(
        "f1_clusters",
        "Default macro-F1 interval, clusters of 10",
        partial(clustered, labels),
        with_column("f1_macro", "cluster"),
        ("scikit-learn", lambda truth, predicted, _: macro_f1(truth, predicted)),
        1,
        0.3,
        formula(clustered_f1_interval),
    ),
    default(
        "roc_auc_clusters",
        "Default AUC interval, clusters of 10",
        partial(clustered, scores),
        with_column("roc_auc", "cluster"),
        AUC,
        0.5,
        0.2,
        formula(clustered_auc_interval),
        sorts=True,
    ),
    compared(
        "mae",
        "MAE",
        pairs,
        metrics.mean_absolute_error,
        5,
        1.5,
        formula(lambda *data: by_hand.mean_interval(difference(by_hand.errors)(*data))),
    ),
    compared(
        "roc_auc",
        "AUC",
        scores,
        metrics.roc_auc_score,
        0.4,
        0.15,
        formula(auc_difference_interval, "DeLong's formula, no resampling"),
        sorts=True,
    ),
    compared(
        "mdae",
        "MdAE",
        pairs,
        metrics.median_absolute_error,
        5,
        1.5,
        score_only(BY_HAND, difference(lambda *data: np.median(by_hand.errors(*data)))),
        sorts=True,
    ),
    curve(
        "roc", "ROC", metrics.roc_curve, bare_curve(roc_points, lambda x, y, *_: metrics.auc(x, y))
    ),
    curve("pr", "precision-recall", metrics.precision_recall_curve, bare_curve(pr_points, pr_area)),
    curve(
        "calibration",
        "calibration",
        calibration_curve,
        bare_curve(by_hand.calibration, lambda *columns: columns[:2]),
    ),
]
