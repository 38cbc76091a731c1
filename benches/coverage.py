"""The coverage study: `python -m benches.coverage`, with --docs to rewrite docs/coverage.md.

How often does a 95% interval hold the population's value, and how often does `compare` reject a
true null at 0.05? Every data set is synthetic and seeded.
"""

import argparse
import os
import sys
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

import puma_fast as pf
from benches import scenarios
from puma_fast._api.arguments import data_of
from puma_fast._api.score import scores_of
from puma_fast._intervals.estimate import estimate_together
from puma_fast._intervals.interval import interval
from puma_fast._intervals.jackknife import jackknife
from puma_fast._intervals.settings import JACKKNIFE, Settings
from puma_fast._metrics import find
from puma_fast._results.markup import Table

METHODS = ("auto", "percentile", "BCa")
RESAMPLES = 999
CLUSTERS = 8
POPULATION = 2_000_000
PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
MARK = "<!-- The rest is generated. -->"


def draw(scenario, rng, n):
    """A data set, and each row's cluster if there are any."""
    _, _, population, spread = scenario
    cluster = np.arange(n) % CLUSTERS
    effect = spread * rng.normal(size=CLUSTERS)[cluster]
    return population(rng, n, effect), cluster if spread else None


def generator(scenario, metric, n):
    return np.random.default_rng([zlib.crc32(f"{scenario[0]} {metric}".encode()), n])


def coverage(sets, cell):
    scenario, metric, n = cell
    rng = generator(scenario, metric, 0)
    # With a project of its own for every row, this is the value over all projects.
    population = scenario[2](rng, POPULATION, scenario[3] * rng.normal(size=POPULATION))
    value = pf.score(metric, *population)
    # No interval can allow for a class that is neither seen nor declared.
    options = {"labels": np.unique(population[0])} if metric == "f1_macro" else {}
    rng, ends, small = generator(scenario, metric, n), [], 0
    for seed in range(sets):
        data, cluster = draw(scenario, rng, n)
        settings = Settings.checked(RESAMPLES, 0.95, "two-sided", "auto", seed, None, False)
        # The steps of pf.bootstrap, so that all three methods can share one set of resamples.
        (score,) = scores_of([find(metric)], data_of(data, cluster=cluster), options)
        # A data set with no positive has no AUC, and so no interval to judge.
        if np.isnan(score.value[0]):
            continue
        (estimate,) = estimate_together([score], settings)
        left_out = estimate.jackknife or jackknife([score], settings.key(JACKKNIFE))
        named = (
            replace(estimate, settings=replace(settings, method=m), method=m, jackknife=left_out)
            for m in METHODS[1:]
        )
        auto = interval(estimate)
        ends.append([found.bounds[:, 0] for found in (auto, *map(interval, named))])
        small += "+" in auto.method
    low, high = np.transpose(ends)
    covered, width = ((low <= value) & (value <= high)).mean(axis=1), (high - low).mean(axis=1)
    weak = covered[0] < 0.92 - 2 * np.sqrt(0.92 * 0.08 / len(ends))
    wide = width[0] > 1.25 * width[2] and not scenario[3] and small < len(ends) / 2
    cells = [f"{100 * c:.1f} ({w:.3g})" for c, w in zip(covered, width, strict=True)]
    ratio = f"{width[0] / width[2]:.2f}" if width[2] else "-"
    remark = ", ".join(["weak"] * int(weak) + ["wide"] * int(wide))
    return [metric, scenario[0], f"{n:,}", *cells, ratio, remark]


def false_positives(sets, cell):
    scenario, metric, n = cell
    rng, rejected = generator(scenario, metric, n), 0
    for seed in range(sets):
        (truth, a, b), cluster = draw(scenario, rng, n)
        options = {"n_resamples": RESAMPLES, "cluster": cluster, "rng": seed}
        # The p-value does not depend on the intervals' method, so take the cheapest.
        found = pf.compare(metric, truth, {"a": a, "b": b}, method="percentile", **options)[
            "a", "b"
        ]
        rejected += found.pvalue <= 0.05
    weak = rejected / sets > 0.06 + 2 * np.sqrt(0.06 * 0.94 / sets)
    return [
        metric,
        scenario[0],
        f"{n:,}",
        found.test,
        f"{100 * rejected / sets:.1f}",
        "weak" * int(weak),
    ]


INTERVALS = ["Metric", "Scenario", "n", *METHODS, "Width / BCa", ""]
PARTS = {
    "Coverage": (coverage, scenarios.TUNING, INTERVALS),
    "Coverage on held-out scenarios": (coverage, scenarios.HELD_OUT, INTERVALS),
    "False positives": (
        false_positives,
        scenarios.NULLS,
        ["Metric", "Scenario", "n", "Test", "%", ""],
    ),
}


def quietly():
    os.environ["PUMA_FAST_THREADS"] = "1"
    warnings.simplefilter("ignore", pf.UndefinedMetricWarning)
    np.seterr(all="ignore")


def main():
    parser = argparse.ArgumentParser(prog="python -m benches.coverage", description=__doc__)
    parser.add_argument(
        "--sets", type=int, default=2000, help="data sets a cell at 200 and 500 rows"
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 200, 500, 5000])
    parser.add_argument("--jobs", type=int, help="processes; by default one per CPU")
    parser.add_argument("-k", nargs="+", default=[], help="words of the part, metric or scenario")
    parser.add_argument("--docs", action="store_true")
    options, page = parser.parse_args(), []
    with ProcessPoolExecutor(options.jobs, initializer=quietly) as pool:
        for title, (measure, listed, header) in PARTS.items():
            cells = [
                (scenario, metric, n)
                for scenario in listed
                for metric in scenario[1]
                for n in options.sizes
                if (measure is coverage or n <= 500)
                and all(word in f"{title}: {metric} {scenario[0]}" for word in options.k)
            ]
            rows = []
            sets = [options.sets // (1 if n in (200, 500) else 4) for _, _, n in cells]
            for row in pool.map(measure, sets, cells):
                rows.append(row)
                print(f"{title}: {len(rows)} of {len(cells)}", end="\r", file=sys.stderr)
            if rows:
                table = Table(header, sorted(rows, key=lambda row: row[0]), 2)
                print(f"\n{title}\n{table.to_text()}", flush=True)
                page.append(f"## {title}\n\n{table.to_markdown()}\n")
    if options.docs:
        method = (
            f"A cell has {options.sets:,} data sets at 200 and 500 rows, and {options.sets // 4:,} "
            f"at other sizes. Each gets {RESAMPLES} resamples.\n"
        )
        introduction = PAGE.read_text().partition(MARK)[0]
        PAGE.write_text("\n".join([introduction + MARK + "\n", method, *page]))


if __name__ == "__main__":
    main()
