"""`item=`, pass@k and pass^k. test_every_source.py has them for every metric and source."""

import json
from fractions import Fraction
from itertools import combinations
from math import comb

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.metrics import f1_score, roc_auc_score

import puma_fast as pf
from puma_fast._messages import InputError, InputTypeError
from puma_fast._sources import partitions

QUICK = {"n_resamples": 499, "rng": 0}
rng = np.random.default_rng(0)
ITEM = rng.permutation(np.repeat(np.arange(60), 2 + np.arange(60) % 4))
SHARE = 1 / np.bincount(ITEM)[ITEM]
TRUTH = rng.integers(3, size=60)[ITEM]
A, B = (np.where(rng.random(len(ITEM)) < skill, TRUTH, 0) for skill in (0.7, 0.4))


def means(values, weights=1.0):
    return np.bincount(ITEM, values * weights) / np.bincount(ITEM, weights + 0 * values)


def test_cruxevals_published_figures(shared):
    path = shared / "evals/pass-at-k/sample_scored_codellama-7b_temp0.2_output.json"
    passed = list(json.loads(path.read_text())["raw_scored_generations"].values())
    found = pf.score(["pass@1", "pass@5"], passed)
    assert [100 * value for value in found.values()] == pytest.approx([34.2125, 40.286706349])


def test_tau_benchs_published_figures(shared):
    frame = pl.read_json(shared / "evals/pass-at-k/tau-bench-gpt-4o-airline.json")
    names = [f"pass^{k}" for k in (1, 2, 3, 4)]
    found = pf.bootstrap(names, "reward", item="task_id", data=frame, **QUICK)
    assert [round(result.estimate, 3) for result in found.values()] == [0.42, 0.273, 0.22, 0.2]
    assert [(r.n, r.method) for r in found.values()] == [(50, "unseen-row")] * 3 + [(50, "Wilson")]


@pytest.mark.parametrize("k", [1, 2])
def test_the_estimators_are_means_over_all_subsets(k):
    lists = [list(A[item == ITEM] == TRUTH[item == ITEM]) for item in range(60)]
    for name, event in ((f"pass@{k}", any), (f"pass^{k}", all)):
        expected = np.mean([np.mean(list(map(event, combinations(own, k)))) for own in lists])
        for held in (lists, pd.Series(lists), pl.Series(lists), pa.array(lists)):
            assert pf.score(name, held) == pytest.approx(expected, rel=1e-14)
        long = pf.bootstrap(name, A == TRUTH, item=ITEM, **QUICK)
        assert long.confidence_interval == pf.bootstrap(name, lists, **QUICK).confidence_interval


def test_many_samples_do_not_overflow():
    n, k, passes = 20_000, 3_000, 4
    missed = Fraction(comb(n - passes, k), comb(n, k))
    passed = np.arange(n)[None] < passes
    assert pf.score(f"pass@{k}", passed) == pytest.approx(float(1 - missed), rel=1e-12)
    assert pf.score(f"pass^{k}", ~passed) == pytest.approx(float(missed), rel=1e-12)


def test_an_item_with_too_few_samples_is_refused():
    with pytest.raises(InputError, match=r"pass@3 needs 3 samples .* 15 items, down to 2"):
        pf.score("pass@3", A == TRUTH, item=ITEM)
    with pytest.raises(InputError, match="pass item="):
        pf.score("pass@2", [True, False])
    with pytest.raises(InputError, match=r'1 item, down to 1.*missing="wrong"'):
        pf.score("pass^2", [[1, None], [1, 1]], missing="drop")


def test_missing_samples():
    passed = [[1, None, 1], [0, 1], None]
    with pytest.raises(InputError, match=r"missing value .* row 0"):
        pf.score("pass@1", passed)
    assert pf.score("pass@1", passed, missing="drop") == 0.75
    result = pf.bootstrap("pass@1", passed, missing="wrong", **QUICK)
    assert result.estimate == pytest.approx((2 / 3 + 1 / 2) / 3)
    assert {"samples_wrong", "missing_wrong"} <= {note.code for note in result.notes}
    long, item = [1, None, 1, 0, 1], [0, 0, 0, 1, 1]
    assert pf.score("pass^2", long, item=item, missing="drop") == 0.5
    assert pf.score("pass^2", long, item=item, missing="wrong") == pytest.approx(1 / 6)


@pytest.mark.parametrize("sample", [0.5, 2, "yes", [1]])
def test_a_sample_is_right_or_wrong(sample):
    with pytest.raises((InputError, InputTypeError), match="at row 1, but a sample is right"):
        pf.score("pass@1", [[1], [0, sample]])


def test_a_mean_is_that_of_the_items_means():
    systems = {"a": A, "b": B}
    for metric, a, b in (
        ("accuracy", A == TRUTH, B == TRUTH),
        ("mae", abs(A - TRUTH), abs(B - TRUTH)),
    ):
        a, b = means(a), means(b)
        found = pf.compare(metric, TRUTH, systems, item=ITEM, test="t", **QUICK)
        difference = found["a", "b"]
        assert (found.scores["a"].estimate, found.scores["a"].n) == (pytest.approx(a.mean()), 60)
        assert difference.pvalue == pytest.approx(stats.ttest_rel(a, b).pvalue)
        assert difference.effect_size == pytest.approx((a - b).mean() / (a - b).std(ddof=1))
    result = pf.bootstrap("accuracy", TRUTH, A, item=ITEM, **QUICK)
    plain = pf.bootstrap("mean", means(A == TRUTH), **QUICK)
    assert result.confidence_interval == plain.confidence_interval
    assert [note.code for note in result.notes] == ["unequal_items"]


def test_copies_of_a_run_change_nothing():
    right, other = np.arange(30) > 1, np.arange(30) > 8
    item = np.tile(np.arange(30), 8)
    result = pf.bootstrap("mean", right[item], item=item)
    wilson = stats.binomtest(28, 30).proportion_ci(method="wilson")
    assert (result.method, result.n, result.notes) == ("Wilson", 30, [])
    assert result.confidence_interval == pytest.approx(wilson)
    systems = {"a": right[item], "b": other[item]}
    found = pf.compare("mean", systems, item=item, test="mcnemar", **QUICK)
    assert found["a", "b"].pvalue == pytest.approx(2 / 2**7)


def test_copies_keep_the_allowance_for_a_long_tail():
    errors, item = np.append(np.linspace(0, 1, 59), 9), np.tile(np.arange(60), 3)
    once = pf.bootstrap("mse", 0 * errors, errors, **QUICK)
    copies = pf.bootstrap("mse", 0 * item, errors[item], item=item, **QUICK)
    assert (copies.method, copies.high) == (once.method, pytest.approx(once.high))
    assert once.method.endswith("tail")


def test_other_metrics_resample_whole_items_whose_rows_share_a_weight():
    found = pf.bootstrap("f1_macro", TRUTH, A, item=ITEM.astype(str), **QUICK)
    assert found.estimate == pytest.approx(f1_score(TRUTH, A, average="macro", sample_weight=SHARE))
    same = pf.bootstrap(
        "f1_macro", TRUTH, A, cluster=ITEM.astype(str), sample_weight=SHARE, **QUICK
    )
    assert found.confidence_interval == pytest.approx(same.confidence_interval)
    assert found.n == 60
    assert "cluster" not in found.signature + "".join(found.notes)
    assert "sample_weight" not in found.signature
    with pytest.raises(InputError, match="f1_macro is no mean over an item's rows"):
        pf.compare("f1_macro", TRUTH, {"a": A, "b": B}, item=ITEM, test="t", **QUICK)
    options = {"item": ITEM, "test": "wilcoxon_per_class", **QUICK}
    pvalues = [
        pf.compare(metric, TRUTH, {"a": A, "b": B}, **options)["a", "b"].pvalue
        for metric in ("accuracy", "f1_macro")
    ]
    assert pvalues[0] == pvalues[1]


def test_a_curve():
    found = pf.curve("roc", TRUTH == 2, A, item=ITEM, **QUICK)
    same = pf.curve("roc", TRUTH == 2, A, cluster=ITEM, sample_weight=SHARE, **QUICK)
    assert (found.n, found.low) == (60, pytest.approx(same.low))


def test_a_plain_function():
    found = pf.score(roc_auc_score, TRUTH == 2, A, item=ITEM)
    assert found == pytest.approx(roc_auc_score(TRUTH == 2, A, sample_weight=SHARE))
    assert pf.bootstrap(np.mean, A, item=ITEM, **QUICK).estimate == pytest.approx(means(A).mean())
    assert pf.score(lambda values, item: item, [1, 2], item=7) == 7
    item = np.repeat(np.arange(30), 1 + np.arange(30))
    with pytest.raises(InputError, match="over 10,000,000 rows"):
        pf.score(np.mean, item, item=item)


def test_with_clusters_strata_and_weights():
    weights = np.where(ITEM == 7, 0, 1 + np.arange(len(ITEM)) % 3)
    design = {"cluster": ITEM // 3, "strata": ITEM // 30, "sample_weight": weights}
    found = pf.bootstrap("mean", A, item=ITEM, **design, **QUICK)
    of_items = {name: means(column) for name, column in design.items()}
    expected = pf.bootstrap("mean", means(A, weights + (ITEM == 7)), **of_items, **QUICK)
    assert (found.estimate, *found.confidence_interval) == pytest.approx(
        (expected.estimate, *expected.confidence_interval)
    )
    result = pf.bootstrap("f1_macro", TRUTH, A, item=ITEM, **design, **QUICK)
    expected = f1_score(TRUTH, A, average="macro", sample_weight=weights * SHARE)
    assert (result.estimate, result.n) == (pytest.approx(expected), 60)
    assert "clusters=20" in result.signature.replace(":", "=")
    for name in ("cluster", "strata"):
        with pytest.raises(InputError, match=f"item 'q' has rows with {name} 1 and with 2"):
            pf.bootstrap("mean", [1, 0, 1], item=["p", "q", "q"], **{name: [1, 1, 2]})


def test_an_item_is_the_mean_of_the_rows_that_are_left():
    values, item = [1, None, 0, 0, 1, None], list("aabbbc")
    assert pf.score("mean", values, item=item, missing="drop") == pytest.approx((1 + 1 / 3) / 2)
    assert pf.score("mean", values, item=item, missing="wrong") == pytest.approx(
        (1 / 2 + 1 / 3) / 3
    )
    with pytest.raises(InputError, match="item has one value"):
        pf.bootstrap("mean", [1, 0], item=["a", "a"])


@pytest.mark.filterwarnings("ignore:In slice 9")
@pytest.mark.parametrize("metric", ["accuracy", "f1_macro"])
def test_slices(metric):
    group = np.where(ITEM == 59, 9, ITEM % 4 // 3)
    frame = {"y": TRUTH, "a": A, "id": ITEM, "group": group}
    found = pf.bootstrap(metric, "y", "a", data=frame, item="id", by="group", **QUICK)
    for key in (0, 1):
        own = group == key
        alone = pf.bootstrap(metric, TRUTH[own], A[own], item=ITEM[own], **QUICK)
        assert (found[key].n, found[key].confidence_interval) == (
            alone.n,
            pytest.approx(alone.confidence_interval),
        )
    assert "This slice has one item" in found[9].notes[-1]


def test_unpaired_systems_have_their_own_items():
    systems, item = {"a": A, "b": B[:100]}, {"a": ITEM, "b": np.arange(100) // 2}
    found = pf.compare("mean", systems, item=item, paired=False, test="t", **QUICK)
    welch = stats.ttest_ind(means(A), B[:100].reshape(50, 2).mean(axis=1), equal_var=False)
    assert found["a", "b"].pvalue == pytest.approx(welch.pvalue)


def test_the_limit_on_dask(monkeypatch):
    monkeypatch.setattr(partitions, "MOST_CELLS", 50)
    with (
        dask.config.set(scheduler="synchronous"),
        pytest.raises(InputError, match=r"item= needs the distinct rows on one machine.* over 50"),
    ):
        pf.score("mean", da.from_array(A, 70), item=da.from_array(ITEM, 70))


def test_an_item_with_too_few_samples_is_named():
    with pytest.raises(InputError, match="Item 'b' has 1"):
        pf.score("pass@2", [1, 0, 1, None, 1, 1], item=list("aabbcc"), missing="drop")
    with pytest.raises(InputError, match="Item 'b' has 1"):
        pf.score("pass@2", [1, 0, 1, 1, 1], item=list("aabcc"), by=list("xxyyy"))
    with pytest.raises(InputError, match="at row 2 has 2"):
        pf.score(["pass@1", "pass^3"], [[1, 0, 0], [0, 0, 1], [1, 1]])
