"""The shortcut, held to exact resampling on hard cases: `python -m benches.shortcut`.

Each case is the default call on synthetic data, run several times with the shortcut and with
`exact=True`. The error is the largest gap between the two means of any interval's end, in standard
errors, less three Monte Carlo errors of that gap. For a comparison the difference counts too.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import puma_fast as pf
from puma_fast._results.markup import Table

MOST_ERROR = 0.05


class Case(NamedTuple):
    name: str
    metric: Any
    make: Callable[[np.random.Generator, int], tuple[Any, ...]]
    """The data, and last the keywords."""
    exact: bool = False
    """Whether the shortcut must be refused."""


def values(draw: Callable[..., Any], **options: Any) -> Callable[..., tuple[Any, ...]]:
    return lambda rng, n: (draw(rng, n), options)


def spikes(count: int) -> Callable[..., Any]:
    return lambda rng, n: (np.arange(n) < count) + 1e-3 * rng.random(n)


def errors(sigma: float) -> Callable[..., tuple[Any, ...]]:
    def make(rng: Any, n: int) -> tuple[Any, ...]:
        truth = rng.lognormal(size=n)
        return truth, truth + rng.lognormal(sigma=sigma, size=n), {}

    return make


def two_outliers(rng: Any, n: int) -> tuple[Any, ...]:
    """Beside the first, the second has too small a share of the variance to be heavy."""
    return np.zeros(n), np.append([1e4, 1.5e3], rng.random(n - 2)), {}


def labels(rng: Any, n: int, classes: int = 5, right: Any = 0.7) -> tuple[Any, Any]:
    truth = np.minimum(rng.geometric(2 / classes, n), classes)
    return truth, np.where(rng.random(n) < right, truth, rng.integers(1, classes + 1, n))


def tags(power: float) -> Callable[..., tuple[Any, ...]]:
    """Forty labels, whose shares fall by this power of their rank, and which come together."""

    def make(rng: Any, n: int) -> tuple[Any, ...]:
        shares = 0.3 * rng.choice([0.3, 1.7], (n, 1)) / np.arange(1, 41) ** power
        truth, luck = rng.random(shares.shape) < shares, rng.random(shares.shape)
        return truth, np.where(truth, luck > 0.25, luck < 0.3 * shares), {}

    return make


def wild_weights(sigma: float, classes: int = 5) -> Callable[..., tuple[Any, ...]]:
    return lambda rng, n: (*labels(rng, n, classes), {"sample_weight": rng.lognormal(0, sigma, n)})


def unequal_clusters(rng: Any, n: int) -> Any:
    return np.repeat(np.arange(2 * n // 3), np.minimum(rng.zipf(2.2, 2 * n // 3), 2000))


def clustered_labels(rng: Any, n: int) -> tuple[Any, ...]:
    cluster = unequal_clusters(rng, n)
    skill = rng.uniform(0.4, 1, cluster.max() + 1)[cluster]
    return *labels(rng, len(cluster), right=skill), {"cluster": cluster}


def scored(positives: float, gap: float = 1.0) -> Callable[..., tuple[Any, ...]]:
    """`positives` is their number, or their share."""

    def make(rng: Any, n: int) -> tuple[Any, ...]:
        truth = np.arange(n) < (positives if positives > 1 else positives * n)
        return truth, rng.normal(size=n) + gap * truth, {}

    return make


def calibrated(power: float) -> Callable[..., tuple[Any, ...]]:
    def make(rng: Any, n: int) -> tuple[Any, ...]:
        probability = rng.random(n)
        return rng.random(n) < probability**power, probability, {}

    return make


def correlated(rho: float, digits: int = 15) -> Callable[..., tuple[Any, ...]]:
    def make(rng: Any, n: int) -> tuple[Any, ...]:
        x, noise = rng.normal(size=(2, n))
        return x.round(digits), rho * x + (1 - rho**2) ** 0.5 * noise, {}

    return make


def shifted(make: Callable[..., tuple[Any, ...]], offset: float) -> Any:
    return lambda rng, n: (*(column + offset for column in make(rng, n)[:-1]), {})


def with_design(make: Callable[..., tuple[Any, ...]], keyword: str, groups: int = 0) -> Any:
    def remade(rng: Any, n: int) -> tuple[Any, ...]:
        if keyword == "cluster":
            column = rng.permutation(unequal_clusters(rng, n))
            return *make(rng, len(column))[:-1], {keyword: column}
        *data, _ = make(rng, n)
        if keyword == "sample_weight":
            return *data, {keyword: rng.lognormal(size=n)}
        # Strata that follow the data take much of its variance away.
        order = (data[-1] + rng.normal(size=n)).argsort().argsort()
        return *data, {keyword: order * groups // n}

    return remade


def two_systems(
    make: Callable[..., tuple[Any, ...]], changed: int | None = None, **more: Any
) -> Any:
    """The second is the first with some noise in every row, or another answer in a few."""

    def remade(rng: Any, n: int) -> tuple[Any, ...]:
        *truth, first, options = make(rng, n)
        if changed is None:
            second = first + 0.05 * rng.normal(size=len(first))
        else:
            second = first.copy()
            second[:changed] = rng.choice(first, changed)
        return *truth, {"a": first, "b": second}, options | more

    return remade


def texts(rng: Any, n: int) -> tuple[Any, ...]:
    words = rng.integers(40, size=(n, 30))
    changed = np.where(rng.random((n, 30)) < rng.random((n, 1)), words, 99)
    references, predictions = (
        [
            " ".join(map(str, row[:length]))
            for row, length in zip(side, rng.integers(10, 30, n), strict=True)
        ]
        for side in (words, changed)
    )
    return references, predictions, {}


def requests(rng: Any, n: int) -> tuple[Any, ...]:
    tokens = rng.lognormal(5, 1, n).round()
    return tokens, tokens / 30 + rng.pareto(1.5, n), {}


def rankings(rng: Any, n: int) -> tuple[Any, ...]:
    run = rng.random((n, 12)).argsort(axis=1).tolist()
    return [[0, 1, 2]] * n, run, {"sample_weight": rng.lognormal(size=n)}


def weighted_values(sigma: float, power: float = 0, **options: Any) -> Any:
    """The weights grow with this power of the values."""

    def make(rng: Any, n: int) -> tuple[Any, ...]:
        x = rng.lognormal(size=n)
        return x, {"sample_weight": x**power * rng.lognormal(0, sigma, n), **options}

    return make


def clustered_values(rng: Any, n: int) -> tuple[Any, ...]:
    cluster = unequal_clusters(rng, n)
    shared = rng.normal(size=cluster.max() + 1)[cluster]
    return shared + 0.5 * rng.normal(size=len(cluster)), {"cluster": cluster}


def with_weights(make: Callable[..., tuple[Any, ...]]) -> Any:
    def remade(rng: Any, n: int) -> tuple[Any, ...]:
        *data, options = make(rng, n)
        return *data, options | {"sample_weight": rng.lognormal(size=len(data[0]))}

    return remade


def with_options(make: Callable[..., tuple[Any, ...]], **more: Any) -> Any:
    def remade(rng: Any, n: int) -> tuple[Any, ...]:
        *data, options = make(rng, n)
        return *data, options | more

    return remade


FPR, PRECISION = with_options(scored(0.3), fpr=0.05), with_options(scored(0.3), precision=0.6)
LOGNORMAL = values(lambda rng, n: rng.lognormal(size=n))
GEOMETRIC_MEAN = pf.Metric("geometric", rows=np.log, formula=lambda means: np.exp(means[..., 0]))
CASES = [
    Case("lognormal", "mean", LOGNORMAL),
    Case("lognormal, sigma 3", "mean", values(lambda rng, n: rng.lognormal(0, 3, n))),
    Case("Pareto 1.1", "mean", values(lambda rng, n: rng.pareto(1.1, n))),
    Case("one outlier", "mean", values(lambda rng, n: np.append(300, rng.normal(size=n - 1)))),
    Case("700 equal spikes", "mean", values(spikes(700))),
    Case("1,050 equal spikes, the worst case", "mean", values(spikes(1050))),
    Case(
        "lognormal, 99% interval",
        "mean",
        values(lambda rng, n: rng.lognormal(size=n), confidence_level=0.99),
    ),
    Case("lognormal, 5 strata", "mean", with_design(LOGNORMAL, "strata", 5)),
    Case("lognormal, 500 strata", "mean", with_design(LOGNORMAL, "strata", 500)),
    Case("very unequal clusters", "mean", with_design(LOGNORMAL, "cluster")),
    Case("lognormal", GEOMETRIC_MEAN, LOGNORMAL),
    Case("lognormal errors", "rmse", errors(1)),
    Case("two outliers", "rmse", two_outliers),
    Case("lognormal errors", "mape", errors(1)),
    Case("lognormal errors", "r2", errors(1)),
    Case("weighted, at an offset of 1e9", "r2", with_weights(shifted(correlated(0.8), 1e9))),
    Case("lognormal errors", "pearson", errors(1)),
    Case("rho 0.7, at an offset of 1e9", "pearson", shifted(correlated(0.7), 1e9)),
    Case("rho 0.9999", "pearson", correlated(0.9999)),
    Case("rho 0.9999999", "pearson", correlated(0.9999999)),
    Case("two close systems", "pearson", two_systems(correlated(0.7))),
    Case("miscalibrated", "log_loss", calibrated(1.5)),
    Case("lognormal errors", "sa", errors(0.5)),
    Case("Pareto time-outs", "tokens_per_second", requests),
    Case("calibrated", "ece", calibrated(1)),
    Case("miscalibrated", "ece", calibrated(1.5)),
    Case("weighted", "brier", with_design(calibrated(1), "sample_weight")),
    Case("lognormal weights", "f1_macro", wild_weights(1, classes=3)),
    Case("wild weights", "f1_macro", wild_weights(2.5, classes=3)),
    Case("multilabel", "f1_macro", tags(1)),
    Case("multilabel, some rare", "f1_macro", tags(1.8)),
    Case("multilabel, weighted", "precision_macro", with_design(tags(1), "sample_weight")),
    Case("wild weights", "mcc", wild_weights(2.5, classes=3)),
    Case("very unequal clusters", "f1_macro", clustered_labels),
    Case("weighted", "bleu", with_design(texts, "sample_weight")),
    Case("weighted", "chrf", with_design(texts, "sample_weight")),
    Case("weighted", "rougeL", with_design(texts, "sample_weight")),
    Case("weighted", "ndcg@10", rankings),
    Case("balanced", "roc_auc", scored(0.5)),
    Case("nearly 1", "roc_auc", scored(0.5, gap=4)),
    Case("weighted", "roc_auc", with_design(scored(0.3), "sample_weight")),
    Case("very unequal clusters", "roc_auc", with_design(scored(0.3), "cluster")),
    Case("half positive", "average_precision", scored(0.5)),
    Case("300 positives", "average_precision", scored(300), exact=True),
    Case("30 positives", "average_precision", scored(30), exact=True),
    Case("fpr 0.05", "tpr_at_fpr", FPR),
    Case("fpr 0.001", "tpr_at_fpr", with_options(scored(0.3), fpr=0.001)),
    Case("weighted", "tpr_at_fpr", with_weights(FPR)),
    Case("two close systems", "tpr_at_fpr", two_systems(FPR)),
    Case("precision 0.6", "recall_at_precision", PRECISION),
    Case("weighted", "recall_at_precision", with_weights(with_options(PRECISION, precision=0.8))),
    Case("a flat curve", "recall_at_precision", with_options(scored(0.3, 0.1), precision=0.33)),
    Case(
        "very unequal clusters",
        "recall_at_precision",
        with_options(with_design(scored(0.3), "cluster"), precision=0.6),
    ),
    Case("rho 0", "spearman", correlated(0)),
    Case("rho 0.7", "spearman", correlated(0.7)),
    Case("ties", "spearman", correlated(0.5, digits=0)),
    Case("rho 0.9999", "spearman", correlated(0.9999), exact=True),
    Case("rho 0.5, ties", "kendall", correlated(0.5, digits=1)),
    Case("lognormal weights", "median", weighted_values(1)),
    Case("wild weights", "median", weighted_values(1.7)),
    Case("wild weights", "p99", weighted_values(2.5)),
    Case("weights that grow with the values", "p95", weighted_values(0.5, power=1)),
    Case("weighted, q 0.999", "quantile", weighted_values(1, q=0.999)),
    Case("weighted, 5 strata", "median", with_weights(with_design(LOGNORMAL, "strata", 5))),
    Case("very unequal clusters", "median", with_design(LOGNORMAL, "cluster")),
    Case("very unequal clusters of like values", "p95", clustered_values),
    Case("weighted clusters of like values", "p95", with_weights(clustered_values)),
    Case("two close weighted systems", "mdae", two_systems(with_weights(errors(1)))),
    Case(
        "two clustered systems that differ on 200 rows",
        "mdae",
        two_systems(with_design(errors(1), "cluster"), changed=200),
    ),
    Case("two close systems", "mae", two_systems(errors(1))),
    Case("two systems, unpaired", "mae", two_systems(errors(1), paired=False)),
    Case("two systems that differ on 8 rows", "mae", two_systems(errors(1), changed=8)),
    Case("two systems, 5 strata", "mae", two_systems(with_design(errors(1), "strata", 5))),
    Case(
        "two weighted systems that differ on 40 rows",
        "f1_macro",
        two_systems(wild_weights(1, classes=3), changed=40),
    ),
    Case("two close systems", "roc_auc", two_systems(scored(0.5))),
    Case("two systems that differ on 40 rows", "roc_auc", two_systems(scored(0.5), changed=40)),
]


class Finding(NamedTuple):
    exact: bool
    gap: float
    """The largest of any end, in standard errors."""
    error: float
    """The largest gap beyond three of its Monte Carlo errors."""
    pvalues: tuple[float, float] | None


def run(case: Case, rows: int, resamples: int, repeats: int) -> Finding:
    *data, options = case.make(np.random.default_rng(0), rows)
    verb = pf.compare if isinstance(data[-1], dict) else pf.bootstrap

    def results(exact: bool | None, seed: int) -> list[Any]:
        found = verb(case.metric, *data, exact=exact, rng=seed, n_resamples=resamples, **options)
        return [*found.scores.values(), *found] if verb is pf.compare else [found]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        quick = [results(None, seed) for seed in range(4 * repeats if not case.exact else 1)]
        # Refusals are seeded too, so a case near the limit may be refused for some seeds only.
        taken = [found for found in quick if not found[0].exact]
        if not taken:
            return Finding(True, 0.0, 0.0, None)
        exact = [results(True, 100 + seed) for seed in range(repeats)]
    ends, exact_ends = (
        np.array([[result.confidence_interval for result in found] for found in runs])
        for runs in (taken, exact)
    )
    standard_errors = np.mean([[r.standard_error for r in found] for found in exact], axis=0)
    gaps = np.abs(ends.mean(axis=0) - exact_ends.mean(axis=0)) / standard_errors[:, None]
    # Both have the same Monte Carlo error, which the more numerous runs measure better.
    spread = (ends if len(taken) > repeats else exact_ends).std(axis=0, ddof=1)
    noise = spread * (1 / len(taken) + 1 / repeats) ** 0.5 / standard_errors[:, None]
    pvalues = None
    if verb is pf.compare:
        pvalues = tuple(np.mean([found[-1].pvalue for found in runs]) for runs in (taken, exact))
    return Finding(False, gaps.max(), max((gaps - 3 * noise).max(), 0.0), pvalues)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benches.shortcut", description=__doc__)
    parser.add_argument("-k", default="", help="only the cases whose metric or name holds this")
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--repeats", type=int, default=8, help="exact runs of 9,999 resamples")
    options, lines, failed = parser.parse_args(), [], False
    for case in CASES:
        metric = getattr(case.metric, "name", case.metric)
        if options.k in f"{metric} {case.name}":
            found = run(case, options.rows, 9999, options.repeats)
            failed |= found.error > MOST_ERROR or (case.exact and not found.exact)
            cells = (
                ["refused", "", ""]
                if found.exact
                else ["taken", f"{found.gap:.3f}", f"{found.error:.3f}"]
            )
            pvalues = "" if found.pvalues is None else "{:.3f}, {:.3f}".format(*found.pvalues)
            lines.append([metric, case.name, *cells, pvalues])
            print(*lines[-1], sep=" | ", file=sys.stderr)
    header = ["Metric", "Data", "Shortcut", "Worst gap", "Beyond noise", "p; exact p"]
    print(Table(header, lines, 3).to_markdown())
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
