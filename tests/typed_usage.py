"""A user's program, which `make lint` gives to mypy. It is never run.

mypy reports an ignore that is not needed, so each line of `mistakes` must really be refused.
"""

from pathlib import Path
from typing import Any, Literal, assert_type

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from dask.array.core import Array as DaskArray
from matplotlib.axes import Axes
from numpy.typing import NDArray

import puma_fast as pf

Floats = NDArray[np.float64]
truth, guess = [1, 2, 3, 5], [1, 3, 3, 8]
systems = {"old": guess, "new": truth}
teams = ["web", "web", "api", "api"]


def largest_error(y_true: Floats, y_pred: Floats, scale: float = 1) -> float:
    return float(scale * np.abs(y_true - y_pred).max())


def any_data(array: Floats, series: pl.Series, chunks: DaskArray, dask_series: dd.Series) -> None:
    assert_type(pf.score("mae", tuple(truth), (value for value in guess)), float)
    assert_type(pf.score("mae", range(4), array, sample_weight=series), float)
    assert_type(pf.score("mae", pd.Series(truth), pa.array(guess)), float)
    assert_type(pf.score("mae", chunks, dask_series), float)
    assert_type(pf.score("mae", pf.Tally()), float)
    assert_type(pf.score("mrr", pf.io.read_qrels("qrels"), pf.io.read_run(Path("run"))), float)
    logs = pf.io.read_evals(["monday", "tuesday"], average="tasks")
    assert_type(pf.bootstrap("mean", logs["new"], cluster="task"), pf.BootstrapResult)
    assert_type(pf.compare("mean", logs), pf.Comparison)
    pf.report(logs)


def any_frame(eager: pl.DataFrame, lazy: pl.LazyFrame, parts: dd.DataFrame) -> None:
    pf.score("mae", "old", "new", data=systems)
    pf.score("mae", "old", "new", data=pd.DataFrame(systems))
    pf.bootstrap("mae", "old", "new", data=eager, by=["team", "day"])
    pf.bootstrap("mae", "old", "new", data=lazy, strata="team")
    pf.compare("mae", "truth", ["old", "new"], data=parts)
    pf.report(eager, task="estimation", truth="truth", pred=["old", "new"]).write(Path("out"))
    pf.report([Path("old.csv"), Path("new.csv")], per_file=True)


def any_metric(name: str, names: list[str]) -> None:
    close = pf.Metric("close", rows=lambda y, p: abs(y - p) <= 1, formula=lambda m: m[..., 0])
    mixed = ["mae", close, largest_error]
    assert_type(pf.bootstrap(close, truth, guess), pf.BootstrapResult)
    assert_type(pf.bootstrap(largest_error, truth, guess, scale=2), pf.BootstrapResult)
    assert_type(pf.bootstrap(mixed, truth, guess)["mae"], pf.BootstrapResult)
    assert_type(pf.bootstrap(names, truth, guess).to_polars(), pl.DataFrame)
    assert_type(pf.score("f1_per_class", truth, guess, labels=[1, 2]), Floats)
    assert_type(pf.score(name, truth, guess), Any)


def results() -> None:
    result = pf.bootstrap("mae", truth, guess, method="BCa", rng=np.random.default_rng(0))
    print(round(result.estimate, 2), result.low > 0, result.high[0])
    assert_type(pf.bootstrap("mae", truth, guess, by=teams), pf.Slices[pf.BootstrapResult])
    assert_type(pf.compare(("mae", "r2"), truth, systems, by=teams)["web"]["r2"], pf.Comparison)
    test = pf.normality(truth, guess).recommended_test
    comparison = pf.compare("mae", truth, systems, test=test, correction=None, missing="drop")
    verdict = comparison["new", "old"].verdict(0.5)
    assert_type(verdict, Literal["passed", "regressed", "inconclusive"])
    curves = pf.curve("roc", truth, guess, pos_label=5, band="simultaneous", by=teams)
    assert_type(curves, pf.Slices[pf.Curve])
    assert_type(pf.plot.curve(curves), Axes)
    pf.plot.forest(comparison)
    pf.plot.forest({"gain": comparison["new", "old"], "error": result})
    pf.plot.forest(pf.bootstrap("mae", truth, guess, by=teams))
    pf.plot.latency(systems)


def drop_ins() -> None:
    assert_type(pf.f1_score(truth, guess, average="macro", zero_division=np.nan), float)
    assert_type(pf.f1_score(truth, guess, average=None), Floats)
    assert_type(pf.classification_report(truth, guess), str)
    assert_type(pf.classification_report(truth, guess, output_dict=True), dict[str, Any])
    assert_type(pf.mean_absolute_error(truth, guess, multioutput=[0.3, 0.7]), float)
    assert_type(pf.mean_absolute_error(truth, guess, multioutput="raw_values"), Floats)
    assert_type(pf.co2eq(2, 0.25), float)
    print(pf.co2eq(np.array(truth), 0.25).sum())
    statistic, pvalue = pf.wilcoxon(truth, guess, method="approx")
    print(statistic + pvalue, pf.spearmanr(truth, guess).pvalue < 0.05)


def mistakes() -> None:
    pf.bootstrap("mae", truth, guess, method="bac")  # type: ignore[call-overload]
    pf.bootstrap("mae", truth, guess, n_resamples="999")  # type: ignore[call-overload]
    pf.bootstrap("mae", truth, 3.0)  # type: ignore[call-overload]
    pf.score("mae", truth, guess, missing="skip")  # type: ignore[call-overload]
    pf.compare("mae", truth, systems, correction="bonferroni")  # type: ignore[call-overload]
    pf.curve("auc", truth, guess)  # type: ignore[call-overload]
    pf.f1_score(truth, guess, average="mean")  # type: ignore[call-overload]
    pf.bleu(teams, teams, tokenize="intl")  # type: ignore[arg-type]
    pf.report("study.csv", task="regression")  # type: ignore[arg-type]
