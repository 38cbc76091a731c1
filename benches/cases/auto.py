"""What the default method costs on small samples, over the plain percentile interval."""

from functools import partial

import numpy as np
from sklearn import metrics

import puma_fast as pf
from benches.case import Case, Peer
from benches.cases import by_hand
from benches.cases.data import labels, pairs, scores

METRICS = {
    "f1_macro": (labels, by_hand.macro_f1),
    "mae": (pairs, metrics.mean_absolute_error),
    "mdae": (pairs, metrics.median_absolute_error),
    "roc_auc": (scores, by_hand.auc),
    "spearman": (pairs, by_hand.spearman),
}


def check(found, expected, _):
    np.testing.assert_allclose(found.estimate, expected, rtol=1e-9)
    assert found.low < expected < found.high


def case(metric, rows):
    inputs, score = METRICS[metric]
    ours = partial(pf.bootstrap, metric, rng=0, progress=False)
    plain = partial(ours, method="percentile")
    peers = (Peer("our percentile interval", plain, must=3, as_cost=True, yardstick=True),)
    name, title = f"auto_{metric}_{rows}", f"Default interval of `{metric}`"
    return Case(name, title, rows, inputs, ours, score, peers, 9999, check, backends=("rust",))


CASES = [case(metric, rows) for metric in METRICS for rows in (200, 5000)]
