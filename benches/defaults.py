"""The default call on a million rows, beside the peer's bare score: `python -m benches.defaults`.

Our time includes 9,999 resamples. The peer computes only the score, once for each system.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn import calibration, metrics

import puma_fast as pf
from benches.case import Z95
from benches.cases.core import labels
from benches.timing import in_turns
from puma_fast._results.markup import Table

CURVES = ("roc", "pr", "calibration")


class Row(NamedTuple):
    metric: str
    peer: Callable[..., Any]
    must: float
    aim: float
    keyword: str | None = None
    systems: int = 1

    @property
    def title(self) -> str:
        if self.metric in CURVES:
            return f"{self.metric} curve"
        extra = {None: "", "sample_weight": ", weighted", "cluster": ", clusters of 10 rows"}
        return f"{'compare, ' if self.systems > 1 else ''}{self.metric}{extra[self.keyword]}"


def f1_macro(*data: Any, **options: Any) -> float:
    return metrics.f1_score(*data, average="macro", **options)


ROWS = [
    Row("mae", metrics.mean_absolute_error, 4, 1),
    Row("roc_auc", metrics.roc_auc_score, 0.3, 0.1),
    Row("average_precision", metrics.average_precision_score, 0.4, 0.15),
    Row("ece", partial(calibration.calibration_curve, n_bins=10), 2, 0.5),
    Row("spearman", lambda x, y: stats.spearmanr(x, y).statistic, 0.5, 0.2),
    Row("kendall", lambda x, y: stats.kendalltau(x, y).statistic, 1.5, 0.5),
    Row("f1_macro", f1_macro, 0.6, 0.2, "sample_weight"),
    Row("f1_macro", f1_macro, 1, 0.3, "cluster"),
    Row("roc_auc", metrics.roc_auc_score, 0.5, 0.2, "cluster"),
    Row("mae", metrics.mean_absolute_error, 5, 1.5, systems=2),
    Row("roc_auc", metrics.roc_auc_score, 0.4, 0.15, systems=2),
    Row("mdae", metrics.median_absolute_error, 5, 1.5, systems=2),
    Row("roc", metrics.roc_curve, 1, 0.5),
    Row("pr", metrics.precision_recall_curve, 1, 0.5),
    Row("calibration", partial(calibration.calibration_curve, n_bins=10), 1, 0.5),
]


def inputs(metric: str, rows: int) -> tuple[Any, ...]:
    """Synthetic truth, and two systems' answers."""
    rng = np.random.default_rng(0)
    if metric == "f1_macro":
        return labels(rng, rows, systems=2)
    truth = rng.normal(size=rows)
    answers = [truth + spread * rng.normal(size=rows) for spread in (1, 1.01)]
    if metric in ("roc_auc", "average_precision", "ece", *CURVES):
        return truth > 0, *(1 / (1 + np.exp(-answer)) for answer in answers)
    return truth, *answers


def design(row: Row, rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    columns = {
        "sample_weight": rng.lognormal(size=rows),
        "cluster": rng.integers(rows // 10, size=rows),
    }
    return {} if row.keyword is None else {row.keyword: columns[row.keyword]}


def check(row: Row, found: Any, expected: Any, exact: Any, scores: Any) -> None:
    """The estimate is the peer's, and the interval as wide as a few exact resamples make it."""
    if row.metric == "ece":
        frequency, probability = expected
        sizes = np.bincount(np.minimum(np.ceil(10 * scores) - 1, 9).astype(int))
        expected = np.average(np.abs(frequency - probability), weights=sizes)
    np.testing.assert_allclose(found.estimate, expected, rtol=1e-9)
    low, high = found.confidence_interval
    assert low < found.estimate < high
    np.testing.assert_allclose((high - low) / (2 * Z95), exact.standard_error, rtol=0.3)


def check_curve(found: pf.Curve, expected: Any, exact: pf.Curve) -> None:
    """The points are on the peer's curve, and the band as wide as a few exact resamples make it."""
    if found.kind == "roc":
        y = np.interp(found.x, *expected[:2])
    elif found.kind == "pr":
        precision, recall = (values[::-1] for values in expected[:2])
        y = precision[recall.searchsorted(found.x)]
    else:
        y = expected[0]
    np.testing.assert_allclose(found.y, y, rtol=1e-9)
    widths = [np.mean(curve.high - curve.low) for curve in (found, exact)]
    np.testing.assert_allclose(*widths, rtol=0.3)


def measure(row: Row, rows: int, budget: float) -> list[str]:
    (truth, *answers), keywords = inputs(row.metric, rows), design(row, rows)
    answers = answers[: row.systems]
    weights = {name: value for name, value in keywords.items() if name == "sample_weight"}

    def ours(**options: Any) -> Any:
        if row.metric in CURVES:
            return pf.curve(row.metric, truth, *answers, **options)
        if row.systems == 1:
            return pf.bootstrap(row.metric, truth, *answers, **keywords, **options)
        systems = dict(zip("ab", answers, strict=True))
        return pf.compare(row.metric, truth, systems, **keywords, **options).scores["a"]

    def peer() -> list[Any]:
        return [row.peer(truth, answer, **weights) for answer in answers]

    exact = ours(exact=True, method="percentile", n_resamples=99, rng=0)
    if row.metric in CURVES:
        check_curve(ours(rng=0), peer()[0], exact)
    else:
        check(row, ours(rng=0), peer()[0], exact, answers[0])
    our_time, peer_time = in_turns([ours, peer], budget)
    ratio = our_time / peer_time
    verdict = "Aim" if ratio <= row.aim else "Must" if ratio <= row.must else "MISSED"
    times = (f"{1000 * seconds:.3g}" for seconds in (our_time, peer_time))
    return [row.title, *times, f"{ratio:.2g}", f"{row.must:g}", f"{row.aim:g}", verdict]


def table(word: str = "", quick: bool = False) -> str:
    rows, budget = (100_000, 0.0) if quick else (1_000_000, 3.0)
    header = ["Call", "Interval (ms)", "Peer's score (ms)", "Ratio", "Must", "Aim", "Meets"]
    lines = [measure(row, rows, budget) for row in ROWS if word in row.title]
    return Table(header, lines).to_markdown()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benches.defaults", description=__doc__)
    parser.add_argument("-k", default="", help="only the rows whose title holds this")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows, and once each")
    options = parser.parse_args()
    print(table(options.k, options.quick))


if __name__ == "__main__":
    main()
