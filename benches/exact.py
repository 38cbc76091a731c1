"""Exact resampling with weights, clusters and several systems, each beside a yardstick.

python -m benches.exact [--quick] [--cpu] [-k WORD]
"""

import argparse
from collections.abc import Callable
from functools import partial
from time import perf_counter, process_time
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats
from sklearn import metrics

import puma_fast as pf
from benches import arena
from benches.cases.text import chrf_by_sorting, sacrebleu_chrf, text_pairs

CLASSES, CLUSTERS, SYSTEMS, ITEMS = 5, 5000, 100, 14_000
TAILS = [0.025, 0.975]
EXACT = {"exact": True, "method": "percentile", "rng": 0, "progress": False}


class Sides(NamedTuple):
    ours: Callable[[], Any]
    yardstick: Callable[[], Any]
    check: Callable[[Any, Any], None]
    """Takes both answers."""
    scale: float = 1
    """How many times its own work a slow yardstick stands for. The row's name must say so."""


class Row(NamedTuple):
    work: str
    yardstick: str
    sides: Callable[[np.random.Generator, int, int], Sides]
    """From a generator, the rows, and the resamples for the rows that have 9,999."""
    must: float
    aim: float
    faster: bool = False
    """Whether the ratio is the yardstick's time over ours, and not the reverse."""


def labels(rng, rows):
    truth = rng.integers(CLASSES, size=rows)
    return truth, np.where(rng.random(rows) < 0.7, truth, rng.integers(CLASSES, size=rows))


def check_interval(found, value, error):
    """Against the normal interval, which holds at these sizes."""
    expected = value + error * special.ndtri(TAILS)
    np.testing.assert_allclose(found.confidence_interval, expected, rtol=0, atol=0.4 * error)


def check_mean(found, items):
    check_interval(found, items.mean(), items.std() / len(items) ** 0.5)


def macro_f1(tables):
    hits = np.einsum("...kk->...k", tables)
    return (2 * hits / (tables.sum(axis=-1) + tables.sum(axis=-2))).mean(axis=-1)


def weighted_f1(rng, rows, _):
    (truth, predicted), weights = labels(rng, rows), rng.lognormal(0, 0.5, rows)
    y, estimates = rng.normal(size=(2, rows))

    def check(f1, mae):
        pairs, shape = truth * CLASSES + predicted, (CLASSES, CLASSES)
        sums, squares = (np.bincount(pairs, w).reshape(shape) for w in (weights, weights**2))
        error = macro_f1(rng.normal(sums, squares**0.5, (10_000, *shape))).std()
        check_interval(f1, macro_f1(sums), error)
        check_mean(mae, np.abs(y - estimates))

    run = partial(pf.bootstrap, n_resamples=999, **EXACT)
    ours = partial(run, "f1_macro", truth, predicted, sample_weight=weights)
    return Sides(ours, partial(run, "mae", y, estimates), check)


def compared_mae(rng, rows, _):
    y, a, b = rng.normal(size=(3, rows))

    def check(comparison, mae):
        gaps = np.abs(y - a) - np.abs(y - b)
        pvalue = 2 * special.ndtr(-abs(gaps.sum()) / np.linalg.norm(gaps))
        np.testing.assert_allclose(comparison["a", "b"].pvalue, pvalue, atol=0.06)
        check_mean(comparison["a", "b"], gaps)
        check_mean(mae, np.abs(y - a))

    options = {"n_resamples": 999, **EXACT}
    ours = partial(pf.compare, "mae", y, {"a": a, "b": b}, **options)
    return Sides(ours, partial(pf.bootstrap, "mae", y, a, **options), check)


def resampled_by_hand(rng, table, resamples):
    """Counts times a matrix. Counting drawn rows is several times faster than `multinomial`."""
    units, totals = len(table), []
    counts = np.empty((128, units), table.dtype)
    for start in range(0, resamples, len(counts)):
        some = counts[: resamples - start]
        for row in some:
            row[:] = np.bincount(rng.integers(units, size=units), minlength=units)
        totals.append(some @ table)
    return np.concatenate(totals)


def clustered_f1(rng, rows, resamples, size):
    truth, predicted = labels(rng, CLUSTERS * size)
    cluster = rng.permutation(len(truth)) % CLUSTERS

    def by_hand():
        cells = (cluster * CLASSES + truth) * CLASSES + predicted
        table = np.bincount(cells, minlength=CLUSTERS * CLASSES**2).reshape(CLUSTERS, -1)
        totals = resampled_by_hand(rng, table.astype(np.float32), resamples)
        scores = macro_f1(totals.reshape(-1, CLASSES, CLASSES).astype(float))
        return np.quantile(scores, TAILS), scores.std()

    def check(found, expected):
        bounds, error = expected
        np.testing.assert_allclose(found.confidence_interval, bounds, rtol=0, atol=0.5 * error)

    options = {"cluster": cluster, "n_resamples": resamples, **EXACT}
    return Sides(partial(pf.bootstrap, "f1_macro", truth, predicted, **options), by_hand, check)


def many_systems(rng, rows, resamples):
    skill, difficulty = rng.normal(0.5, 0.1, (SYSTEMS, 1)), rng.normal(size=ITEMS)
    right = (rng.random((SYSTEMS, ITEMS)) < special.expit(skill - difficulty)).astype(float)
    systems = {f"system {number}": items for number, items in enumerate(right)}

    def by_hand():
        """The totals are small whole numbers: float32 holds them, and int16 sorts by radix."""
        table, totals = np.ascontiguousarray(right.T, np.float32), right.sum(axis=1)
        drawn = resampled_by_hand(rng, table, resamples).T.astype(np.int16, order="C")
        swapped = []
        for start in range(0, resamples, 128):
            shape = min(128, resamples - start), ITEMS // 8
            coins = np.unpackbits(rng.integers(256, size=shape, dtype=np.uint8), axis=1)
            swapped.append(coins.astype(np.float32) @ table)
        signed = (totals - 2 * np.concatenate(swapped)).T.astype(np.int16, order="C")
        places, bounds, pvalues = (np.array(TAILS) * (resamples - 1)).round().astype(int), [], []
        for a in range(SYSTEMS - 1):
            bounds.append(np.sort(drawn[a] - drawn[a + 1 :], kind="stable")[:, places] / ITEMS)
            observed = np.abs(totals[a] - totals[a + 1 :, None]).astype(np.int16)
            extreme = np.count_nonzero(np.abs(signed[a] - signed[a + 1 :]) >= observed, axis=1)
            pvalues.append((extreme + 1) / (resamples + 1))
        return np.concatenate(bounds), np.concatenate(pvalues)

    def check(comparison, expected):
        (bounds, pvalues), noise = expected, resamples**-0.5
        found = [difference.confidence_interval for difference in comparison]
        np.testing.assert_allclose(found, bounds, rtol=0, atol=0.15 * noise)
        found = [difference.pvalue for difference in comparison]
        np.testing.assert_allclose(found, pvalues, rtol=0, atol=4 * noise)
        found = [comparison.ranks[name].rank for name in systems]
        np.testing.assert_array_equal(found, stats.rankdata(-right.sum(axis=1), "min"))

    ours = partial(pf.compare, "mean", systems, n_resamples=resamples, exact=True, rng=0)
    return Sides(ours, by_hand, check)


def standardized_accuracy(rng, rows, _, points):
    truth = rng.choice([1.0, 2, 3, 5, 8, 13], rows) if points else rng.lognormal(size=rows)
    estimates = truth + rng.normal(size=rows)

    def check(sa, mae):
        guessing = 2 * (np.sort(truth) * (2 * np.arange(rows) - rows + 1)).sum() / rows**2
        np.testing.assert_allclose(mae, np.abs(truth - estimates).mean())
        np.testing.assert_allclose(sa, 1 - mae / guessing)

    yardstick = partial(metrics.mean_absolute_error, truth, estimates)
    return Sides(partial(pf.score, "sa", truth, estimates), yardstick, check)


def chrf(rng, rows, _):
    data = text_pairs(60, rng, rows // 50)
    some = [side[::40] for side in data]

    def check(found, of_some):
        np.testing.assert_allclose(found, chrf_by_sorting(*data), rtol=0, atol=1e-12)
        np.testing.assert_allclose(pf.score("chrf", *some), of_some, rtol=0, atol=1e-12)

    return Sides(partial(pf.score, "chrf", *data), partial(sacrebleu_chrf, *some), check, scale=40)


def bradley_terry(rng, rows, _, peer):
    battles = arena.battles(rng, rows, SYSTEMS)
    yardstick, ratings, fits = peer(*battles)

    def check(found, _):
        np.testing.assert_allclose(found.estimate, ratings, rtol=0, atol=0.05)
        errors = arena.sandwich_errors(*battles, found.estimate)
        np.testing.assert_allclose(found.high - found.low, 2 * 1.96 * errors, rtol=0.15)

    ours = partial(pf.bootstrap, "bradley_terry", *battles, n_resamples=1000, **EXACT)
    return Sides(ours, yardstick, check, scale=1000 / fits)


def scikit_learn_macro_f1(truth, predicted):
    return metrics.f1_score(truth, predicted, average="macro")


def slices(rng, rows, resamples):
    from fairlearn.metrics import MetricFrame

    # The quick table takes a hundredth of the slices.
    count = 1000 if resamples == 9999 else 10
    truth, predicted = labels(rng, 1000 * count)
    keys = rng.permutation(len(truth)) % count
    data = {"y_true": truth, "y_pred": predicted, "sensitive_features": keys}

    def check(found, frame):
        np.testing.assert_allclose([r.estimate for r in found.values()], frame.by_group, rtol=1e-12)
        for key in range(10):
            pairs = (truth * CLASSES + predicted)[keys == key]
            drawn = rng.multinomial(1000, np.bincount(pairs, minlength=CLASSES**2) / 1000, 9999)
            error = macro_f1(drawn.reshape(-1, CLASSES, CLASSES)).std()
            expected = found[key].estimate + error * special.ndtri(TAILS)
            np.testing.assert_allclose(found[key].confidence_interval, expected, atol=0.6 * error)

    ours = partial(
        pf.bootstrap, "f1_macro", truth, predicted, by=keys, n_resamples=resamples, rng=0
    )
    peer = partial(MetricFrame, metrics=scikit_learn_macro_f1, **data, ci_quantiles=TAILS)

    def seconds(n_boot):
        start = process_time()
        peer(n_boot=n_boot)
        return process_time() - start

    # Only the slope is extended, so the peer's set-up counts once.
    one, three = seconds(1), seconds(3)
    slope = min(max(three - one, 0) / 2, one / 2)
    return Sides(ours, partial(peer, n_boot=1), check, scale=1 + slope / one * (resamples - 1))


ROWS = [
    Row("Weighted macro-F1, 1M x 999", "our exact MAE", weighted_f1, 3, 1.5),
    Row("`compare` on MAE, 1M x 999", "our exact MAE", compared_mae, 6, 3),
    *(
        Row(
            f"Macro-F1, 5,000 clusters of {size} x 9,999",
            "NumPy by hand",
            partial(clustered_f1, size=size),
            3,
            10,
            faster=True,
        )
        for size in (20, 200)
    ),
    Row(
        "`compare`, 100 systems with ranks, 14,000 items x 9,999",
        "NumPy by hand",
        many_systems,
        1,
        5,
        True,
    ),
    *(
        Row(
            f'`score("sa")`, 1M, {truth}',
            "scikit-learn's MAE",
            partial(standardized_accuracy, points=truth == "story points"),
            5,
            2,
        )
        for truth in ("story points", "continuous truth")
    ),
    Row("chrF, 20,000 pairs of 60 words", "sacrebleu, scaled from a 40th", chrf, 50, 200, True),
    *(
        Row(
            "Bradley-Terry, 1M battles of 100 systems x 1,000",
            f"{name}, scaled from {arena.RESAMPLES} resamples",
            partial(bradley_terry, peer=peer),
            10,
            100,
            faster=True,
        )
        for name, peer in arena.installed_peers().items()
    ),
    Row(
        "Macro-F1, 1,000 slices of 1,000 rows x 9,999",
        "fairlearn's `MetricFrame`, scaled from 1 and 3 resamples",
        slices,
        300,
        3000,
        faster=True,
    ),
]


def best_times(sides: Sides, clock: Callable[[], float], budget: float) -> list[float]:
    """Each side's least time, over at least three turns."""
    sides.check(sides.ours(), sides.yardstick())
    best, turns, deadline = [np.inf, np.inf], 0, perf_counter() + budget
    while turns < 3 or perf_counter() < deadline:
        for side, call in enumerate((sides.ours, sides.yardstick)):
            start = clock()
            call()
            best[side] = min(best[side], clock() - start)
        turns += 1
    return [best[0], sides.scale * best[1]]


def line(row: Row, ours: float, yardstick: float) -> str:
    sign, word = (-1, " faster") if row.faster else (1, "")
    ratio = (ours / yardstick) ** sign
    met = [name for name in ("must", "aim") if sign * ratio <= sign * getattr(row, name)]
    times = (f"{1000 * seconds:,.1f} ms" for seconds in (ours, yardstick))
    ratios = (f"{value:.3g}x{word}" for value in (ratio, row.must, row.aim))
    cells = [row.work, row.yardstick, *times, *ratios, met[-1].title() if met else "neither"]
    return f"| {' | '.join(cells)} |"


def table(word: str = "", quick: bool = False, clock: Callable[[], float] = perf_counter) -> str:
    rows, resamples, budget = (100_000, 999, 0.3) if quick else (1_000_000, 9999, 3)
    lines = [
        "| Work | Yardstick | Ours | Theirs | Ratio | Must | Aim | Met |",
        "|---|---|--:|--:|--:|--:|--:|---|",
    ]
    for row in ROWS:
        if word.lower() in row.work.lower():
            sides = row.sides(np.random.default_rng(0), rows, resamples)
            lines.append(line(row, *best_times(sides, clock, budget)))
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows or resamples")
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    parser.add_argument("-k", default="", help="only the rows whose name holds this")
    options = parser.parse_args()
    print(table(options.k, options.quick, process_time if options.cpu else perf_counter))
    if options.quick:
        print("\nAt a tenth of the size, the targets only orient.")


if __name__ == "__main__":
    main()
