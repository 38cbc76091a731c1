"""Cells for the interval and the test of a difference."""

from functools import partial

import numpy as np

from benches.coverage import real, shapes
from benches.coverage import targets as t
from benches.coverage.cell import cells, usual
from benches.coverage.one_system import GITHUB, LATENCY_95, LATENCY_99, LONG, STARS
from benches.coverage.population import groups, rows, table, unpaired

difference = partial(cells, "difference")
BOUNDED = dict.fromkeys((50, 200), t.BOUNDED)
UNBOUNDED = dict.fromkeys((50, 200), t.UNBOUNDED)
POWERED = {50: t.BOUNDED, 200: (t.BOUNDED, t.MCNEMAR)}


def pair(load, project, first, second, rarest):
    return rows(f"{project} {first} - {second}", partial(load, project, first, second), rarest)


def flags(project, rarest, **thresholds):
    name = f"{project} large issues, {' - '.join(thresholds)}"
    return rows(name, partial(real.flagged, project, **thresholds), rarest)


def equal(metric, project, sizes, **thresholds):
    systems = " and ".join(f"{method} from {at}" for method, at in thresholds.items())
    load = partial(real.equalized, metric, project, **thresholds)
    # A hit by the more sparing system is the rare outcome.
    population = table(f"{project} made equal, {systems}", load, 0.01, real=True)
    return difference(metric, population, dict.fromkeys(sizes, t.FLAGS))


def lopsided(metric, population, sizes):
    both = unpaired(f"{population.name}, unpaired, n and 10n", population, times=10)
    return difference(metric, both, dict.fromkeys(sizes, t.UNPAIRED))


def equal_errors(project, *methods):
    def load():
        first, second = real.errors(project, *methods)
        return np.zeros(len(first)), first, second * first.mean() / second.mean()

    return rows(f"{project} made equal, {' and '.join(methods)}", load, LONG)


GPT = rows("issue types, GPT-4o - mini", partial(real.issues, "gpt4o", "gpt4o_mini"), 0.055)
TREES = pair(real.points, "springxd", "DTR", "RFR", LONG)
RATED = rows("SummEval M22 - M23", partial(real.ratings, "consistency", "M22", "M23"), 0.04)
WMT = partial(real.translations, "ref.A", "hyp.Online-A", "hyp.PROMT")
COINS = unpaired("0.99 - 0.96, unpaired", shapes.coin(0.99), shapes.coin(0.96), truth=0.03)
EVEN = shapes.projects("clusters of 25", lambda n: 25)
UNEVEN = shapes.projects("one of the clusters holds half", lambda n: [5 * (n - 1)] + [5] * (n - 1))

CELLS = [
    *difference("accuracy", GPT, {30: t.SMALL, **POWERED}),
    *difference("accuracy", shapes.discordant(0, 0.02), {100: t.BOUNDED, **POWERED}),
    *difference("accuracy", shapes.discordant(0.005, 0.035), POWERED),
    *difference("accuracy", shapes.discordant(0.14, 0.04), POWERED),
    *difference("f1_macro", GPT, BOUNDED),
    *difference("f1", flags("mesos", 0.07, RFR=5, MLPR=5), BOUNDED),
    *difference("recall", flags("springxd", 0.05, RFR=5, MLPR=5), BOUNDED),
    *difference(
        "roc_auc",
        pair(real.ranked, "mesos", "MLPR", "RFR", 0.07),
        {**BOUNDED, 400: (t.BOUNDED, t.DELONG)},
    ),
    *difference(
        "roc_auc",
        pair(real.ranked, "springxd", "MLPR", "DTR", 0.14),
        {50: t.BOUNDED, 200: (t.BOUNDED, t.DELONG)},
    ),
    *difference("average_precision", pair(real.ranked, "springxd", "MLPR", "DTR", 0.14), BOUNDED),
    *difference("spearman", pair(real.points, "springxd", "DTR", "RFR", 1), BOUNDED),
    *difference("bleu", rows("WMT22 Online-A - PROMT", WMT), {50: t.BOUNDED}),
    *difference("chrf", rows("WMT22 Online-A - PROMT", WMT), BOUNDED),
    *difference("mae", TREES, {50: t.UNBOUNDED, 200: (t.UNBOUNDED, t.MAE_POWER)}),
    *difference("rmse", TREES, UNBOUNDED),
    *difference("mean", RATED, usual(t.BOUNDED), options=STARS),
    *difference("p95", pair(real.errors, "springxd", "DTR", "RFR", 0.05), UNBOUNDED),
    *difference("mae", equal_errors("springxd", "DTR", "ABR"), {50: t.LEVEL, 200: t.LEVEL}),
    *difference("mean", COINS, BOUNDED),
    *lopsided("mean", shapes.coin(0.95), (30, 50)),
    *lopsided("mttr", GITHUB, (30, 50)),
    *lopsided("p95", LATENCY_95, (30, 50)),
    *lopsided("p99", LATENCY_99, (30, 100)),
    *difference(
        "mae",
        groups("TAWOS projects as clusters, mean - median", real.baselines),
        {8: t.UNEQUAL, 16: t.UNEQUAL},
    ),
    *difference("mean", EVEN, {10: t.BOUNDED}),
    *difference("mean", UNEVEN, dict.fromkeys((10, 99, 100), t.UNEQUAL)),
    *difference("mean", shapes.lost_items(0.03, 5), {50: t.BOUNDED}),
    *equal("f1", "mesos", (200, 1000), MLPR=5, DTR=5),
    *equal("f1", "mesos", (200, 1000), MLPR=5, RFR=5),
    *equal("precision", "springxd", (200,), RFR=6, MLPR=5),
    *equal("precision", "springxd", (200, 1000), MLPR=6, RFR=5),
    *equal("mcc", "mesos", (200,), MLPR=5, DTR=5),
    *equal("f1_macro", "mesos", (200,), MLPR=5, RFR=5),
]
