"""`data=` and `by=`, against calls on each slice's own rows."""

import datetime as dt
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics as sk
from test_every_source import METRICS, N, case, one_per_kind_of_statistic, partitioned

import puma_fast as pf
from puma_fast._engine import lockstep
from puma_fast._messages import InputError, InputTypeError
from puma_fast._metrics import find
from puma_fast._results.base import plain
from puma_fast._sources import collect, partitions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = {"n_resamples": 199, "rng": 0}
# Slice 0 lacks a class, and only the rows of slice 2 show that the day comes first.
KEYS = np.repeat([0, 1, 2], [100, 120, N - 220])


def study(n=240):
    rng = np.random.default_rng(0)
    truth, points = rng.choice(["bug", "epic", "task"], n), rng.lognormal(size=n)
    return {
        "truth": truth,
        "old": np.where(rng.random(n) < 0.6, truth, "bug"),
        "new": np.where(rng.random(n) < 0.8, truth, "task"),
        "points": points,
        "a": points + rng.normal(size=n),
        "b": points + rng.normal(size=n) / 2,
        "team": rng.choice(["web", "api", "ops"], n),
        "week": rng.integers(1, 3, n),
        "user": rng.integers(0, 30, n),
        "weight": rng.lognormal(size=n),
        **dict(zip(["p_bug", "p_epic", "p_task"], rng.dirichlet([1, 1, 1], n).T, strict=True)),
    }


STUDY = study()


def rows_of(team):
    return {name: values[STUDY["team"] == team] for name, values in STUDY.items()}


@pytest.fixture(autouse=True)
def _one_dask_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("metric", METRICS)
def test_a_slice_scores_as_its_rows_with_the_classes_of_all(metric):
    truth, a, _, options = case(metric)
    found, own = pf.score(metric, *truth, a, by=KEYS, **options), dict(options)
    taken = find(metric).options
    if "labels" in taken and truth[0].dtype.kind == "U":
        own["labels"] = sorted(set(truth[0]))
    if "dayfirst" in taken and truth:
        own["dayfirst"] = True
    assert list(found) == [0, 1, 2]
    for key, value in found.items():
        data = [column[key == KEYS] for column in (*truth, a)]
        if "pos_label" in taken and a.dtype.kind == "f":
            # Alone, rows without the positive class would not know of it.
            data[0], own = data[0] == "bug", own | {"pos_label": True}
            own.pop("labels", None)
        if find(metric).ranked:
            # Alone, these rows would not know of a system that has no battle among them.
            value = value[~np.isnan(value)]
        np.testing.assert_allclose(value, pf.score(metric, *data, **own), rtol=1e-12)


@pytest.mark.parametrize("metric", [m for m in one_per_kind_of_statistic() if not find(m).ranked])
def test_slices_of_every_size_on_dask(metric, monkeypatch):
    """One slice has a single row, and another only a row with no prediction."""
    truth, a, b, options = case(metric)
    keys = np.where(np.isin(np.arange(N), [3, 7]), np.arange(N), np.arange(N) % 2)
    expected = pf.compare(metric, *truth, {"a": a, "b": b}, by=keys, **options, **QUICK)
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    data = *map(partitioned, truth), {"a": partitioned(a), "b": partitioned(b)}
    found = pf.compare(metric, *data, by=partitioned(keys), **options, **QUICK)
    assert list(found) == [0, 1, 3, 7]
    for key, comparison in found.items():
        ours, theirs = comparison["a", "b"], expected[key]["a", "b"]
        np.testing.assert_allclose(ours.difference, theirs.difference, rtol=1e-9, atol=1e-13)
        np.testing.assert_allclose(ours.standard_error, theirs.standard_error, rtol=0.4)
        assert comparison.scores["a"].n == expected[key].scores["a"].n
    assert np.isnan(found[7]["a", "b"].pvalue).all()
    assert "too small" in str(found)


def test_a_slice_lacking_a_class_matches_scikit_learn():
    truth, guess = np.array(list("abcabcaab")), np.array(list("abbaccacb"))
    found = pf.score("f1_macro", truth, guess, by=[0] * 6 + [1] * 3, zero_division=0)
    expected = sk.f1_score(truth[6:], guess[6:], labels=list("abc"), average="macro")
    assert found[1] == pytest.approx(expected)
    assert pf.score("recall_per_class", truth, guess, by=[0] * 6 + [1] * 3).labels == {
        "recall_per_class": ["a", "b", "c"]
    }


def test_sets_of_labels_and_the_steps_of_a_scale_are_those_of_all_rows():
    truth, guess = [{"a"}, {"b", "c"}, {"a"}, {"a", "b"}], [{"a"}, {"c"}, {"b"}, {"a"}]
    # In slice 1, three of the six decisions are wrong.
    assert pf.score("hamming_loss", truth, guess, by=[0, 0, 1, 1])[1] == 3 / 6
    table = {"a": [1, 0, 1], "b": [0, 1, 1], "k": [0, 0, 1]}
    found = pf.score("f1_per_class", ["a", "b"], np.ones((3, 2), int), data=table, by="k")
    assert (found.labels["f1_per_class"], list(found[0])) == (["a", "b"], [2 / 3, 2 / 3])
    true, rated = [1, 2, 4, 4, 3, 3], [2, 4, 4, 1, 3, 2]
    found = pf.score("cohen_kappa", true, rated, by=[0] * 4 + [1] * 2, weights="linear")
    expected = sk.cohen_kappa_score(true[:4], rated[:4], labels=[1, 2, 3, 4], weights="linear")
    assert found[0] == pytest.approx(expected)


def test_the_scale_of_a_mean_is_that_of_all_rows():
    found = pf.bootstrap("mean", [0, 1, 1, 0, 4, 5], by=[0, 0, 0, 0, 1, 1], **QUICK)
    assert found[0].method != "Wilson"
    assert found[0].high > 1
    assert (
        pf.compare("mean", {"a": [0, 1, 4, 5], "b": [1, 1, 3, 5]}, by=[0, 0, 1, 1])[
            0
        ].higher_is_better
        is None
    )


@pytest.mark.parametrize(
    "design", [{}, {"sample_weight": "weight"}, {"strata": "week"}, {"cluster": "user"}]
)
def test_a_slice_has_the_very_result_of_a_call_on_its_rows(design):
    metrics = ["mae", "spearman", "mdae"]
    found = pf.bootstrap(metrics, "points", "a", data=STUDY, by="team", **design, **QUICK)
    assert (list(found), found.by) == (["api", "ops", "web"], ("team",))
    for team, results in found.items():
        alone = pf.bootstrap(metrics, "points", "a", data=rows_of(team), **design, **QUICK)
        assert plain(results) == plain(alone)


def test_large_slices_take_the_shortcut():
    values = np.random.default_rng(0).normal(size=40_100)
    keys = np.arange(len(values)) // 20_000
    found = pf.bootstrap("mean", values, by=keys, rng=0)
    assert [result.exact for result in found.values()] == [False, False, True]
    assert found[1].to_dict() == pf.bootstrap("mean", values[keys == 1], rng=0).to_dict()


def test_threads_change_nothing():
    def found(workers):
        options = {"data": STUDY, "by": "user", "workers": workers, **QUICK}
        return pf.compare("f1_macro", "truth", ["old", "new"], **options).to_dict()

    assert found(1) == found(3)


FRAMES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "dask": lambda columns: dd.from_pandas(pd.DataFrame(columns), npartitions=3),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame(kind):
    frame, names = FRAMES[kind](STUDY), ["p_bug", "p_epic", "p_task"]
    found = pf.compare("mae", "points", ["a", "b"], data=frame, by=["team", "week"], **QUICK)
    errors = pd.DataFrame(STUDY).eval("gap = abs(a - points) - abs(b - points)")
    expected = errors.groupby(["team", "week"])["gap"].mean()
    assert list(found) == list(expected.index)
    assert [c["a", "b"].difference for c in found.values()] == pytest.approx(list(expected))
    table = np.column_stack([STUDY[name] for name in names])
    assert pf.score("roc_auc_ovr", "truth", names, data=frame, sample_weight="weight") == (
        pytest.approx(
            sk.roc_auc_score(
                STUDY["truth"], table, multi_class="ovr", sample_weight=STUDY["weight"]
            )
        )
    )
    with pytest.raises(InputError, match="by names the column 'tem', which data lacks"):
        pf.score("mae", "points", "a", data=frame, by="tem")


@pytest.mark.parametrize(
    ("column", "keys"),
    [
        (["b", None, "a", "b"], ["a", "b", None]),
        (np.array([2.5, np.nan, 1, 2.5]), [1.0, 2.5, None]),
        (pl.Series([2, None, 1, 2]), [1, 2, None]),
        (pd.Series(["b", None, "a", "b"], dtype="category"), ["a", "b", None]),
        (
            pl.Series([dt.date(2024, 1, 8), None, dt.date(2024, 1, 1), dt.date(2024, 1, 8)]),
            [dt.date(2024, 1, 1), dt.date(2024, 1, 8), None],
        ),
        (
            np.array(["2024-01-08", "NaT", "2024-01-01", "2024-01-08"], "datetime64[ns]"),
            [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 8), None],
        ),
        (
            pd.Series(pd.to_datetime(["2024-01-08", None, "2024-01-01", "2024-01-08"], utc=True)),
            [pd.Timestamp("2024-01-01", tz="UTC"), pd.Timestamp("2024-01-08", tz="UTC"), None],
        ),
    ],
)
def test_keys_are_sorted_and_missing_ones_form_a_slice(column, keys):
    found = pf.score("mean", [1, 10, 100, 3], by=column)
    assert list(map(repr, found)) == list(map(repr, keys))
    assert list(found.values()) == [100, 2, 10]


def test_slices_that_are_too_small_have_nan_and_a_note():
    found = pf.bootstrap(
        "mae",
        [1, 2, 3, 4, 5, 6, 7, 8],
        [2, 2, 5, None, 5, 7, 7, 9],
        by=["fine", "fine", "one", "dropped", "weightless", "weightless", "cluster", "cluster"],
        sample_weight=[1, 1, 1, 1, 0, 0, 1, 1],
        cluster=[1, 2, 3, 4, 5, 6, 7, 7],
        missing="drop",
    )
    assert {
        key: [note.code for note in found[key].notes][-1] for key in found if key != "fine"
    } == {
        "cluster": "too_small",
        "dropped": "no_score",
        "one": "too_small",
        "weightless": "no_score",
    }
    np.testing.assert_equal([r.estimate for r in found.values()], [0.5, np.nan, 0.5, 2, np.nan])
    assert [np.isnan(r.low) for r in found.values()] == [True, True, False, True, True]
    assert "1 " in found["dropped"].notes[0]
    assert not any("drop" in note for note in found["fine"].notes)


def test_a_warning_comes_once_for_all_slices():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = pf.score("roc_auc", [0, 0, 1, 1, 0, 1], np.arange(6), by=[0, 0, 1, 1, 2, 2])
    (warning,) = caught
    assert str(warning.message).startswith("In slice 0: roc_auc is undefined")
    assert [len(notes) for notes in found.notes.values()] == [1, 1, 0]


def test_the_correction_is_over_all_slices_and_pairs():
    data = STUDY | {"team": np.append(STUDY["team"][1:], "lone")}
    systems = {"a": "a", "b": "b", "c": "weight"}
    found = pf.compare("mae", "points", systems, data=data, by="team", **QUICK)
    differences = [d for key in ("api", "ops", "web") for d in found[key]]
    order = np.argsort([d.pvalue for d in differences])
    holm = np.maximum.accumulate([(9 - k) * differences[i].pvalue for k, i in enumerate(order)])
    assert [differences[i].adjusted_pvalue for i in order] == pytest.approx(holm.clip(max=1))
    rows = {name: values[data["team"] == "api"] for name, values in data.items()}
    # Three pairs at a third of the level are as nine at the whole of it.
    alone = pf.compare("mae", "points", systems, data=rows, confidence_level=1 - 0.05 / 3, **QUICK)
    assert found["api"]["a", "b"].minimum_detectable == pytest.approx(
        alone["a", "b"].minimum_detectable
    )
    assert found["lone"]["a", "b"].verdict(0.1) == "inconclusive"


def test_equal_systems_seldom_differ_in_any_of_200_slices():
    """The coverage study has the rate. Were it 6%, two of three data sets would be a 1% event."""
    rng, least = np.random.default_rng(0), []
    for seed in range(3):
        a, b = rng.normal(size=(2, 200 * 50))
        found = pf.compare(
            "mean", {"a": a, "b": b}, by=np.arange(len(a)) % 200, n_resamples=999, rng=seed
        )
        least.append(np.min([(d.pvalue, d.adjusted_pvalue) for (d,) in found.values()], axis=0))
    plain_alarms, alarms = (np.array(least) <= 0.05).sum(axis=0)
    assert (plain_alarms, alarms < 2) == (3, True)


def test_unpaired_systems_may_lack_a_slice():
    found = pf.compare(
        "mean",
        {"a": [1, 2, 3, 7, 9], "b": [2, 4, 6]},
        by={"a": ["x", "x", "x", "y", "y"], "b": ["x"] * 3},
        paired=False,
    )
    assert found["x"]["a", "b"].difference == -2
    assert 0 < found["x"]["a", "b"].pvalue == found["x"]["a", "b"].adjusted_pvalue
    assert found["y"].scores["a"].low < 8
    assert (found["y"].scores["b"].n, np.isnan(found["y"]["a", "b"].difference)) == (0, True)


def counting(values, calls):
    def seen(block):
        calls.append(len(block))
        return block

    return da.from_array(values, chunks=len(values) // 2).map_blocks(seen, meta=values[:0])


@pytest.mark.parametrize(
    ("metric", "clustered", "most_cells"),
    [("mae", False, 1 << 16), ("mae", False, 1), ("mae", True, 0), ("mdae", False, 0)],
)
def test_more_slices_take_no_more_passes(metric, clustered, most_cells, monkeypatch):
    monkeypatch.setattr(collect, "FEW_CELLS", most_cells)

    def passes(slices):
        calls, keys = [], np.arange(240) % slices
        a, user, by = (da.from_array(c, chunks=120) for c in (STUDY["a"], STUDY["user"], keys))
        points = counting(STUDY["points"], calls)
        design = {"cluster": user} if clustered else {}
        found = pf.bootstrap(metric, points, a, by=by, workers=1, **design, **QUICK)
        expected = pf.score(metric, STUDY["points"], STUDY["a"], by=keys)
        assert [r.estimate for r in found.values()] == pytest.approx(list(expected.values()))
        return len(calls) // 2

    many = passes(6)
    assert many == passes(2)
    assert (many == 1) == (most_cells > 1)


def test_slices_keep_a_bounded_number_of_rows_in_all(monkeypatch):
    monkeypatch.setattr(partitions, "MOST_CELLS", 100)
    monkeypatch.setattr(collect, "FEW_CELLS", 100)
    monkeypatch.setattr(collect, "_ALWAYS_KEPT", 10)
    monkeypatch.setattr(lockstep, "MOST_TOGETHER", 1)
    calls, keys = [], np.arange(240) % 3
    values, by = counting(STUDY["a"], calls), da.from_array(keys, chunks=120)
    found = pf.bootstrap("mean", values, by=by, **QUICK)
    assert len(calls) > 2
    assert [r.estimate for r in found.values()] == pytest.approx(
        [STUDY["a"][key::3].mean() for key in range(3)]
    )


@pytest.mark.parametrize(
    ("keywords", "error", "text"),
    [
        ({"by": "team"}, InputTypeError, "pass data= for it to name a column"),
        ({"by": [1, 2]}, InputError, "has 3 rows but by has 2"),
        ({"by": [[1, 2, 3], [1, 2]]}, InputError, r"by\[1\] has 2"),
        ({"by": [1, "a", 2]}, InputError, "by has labels of mixed types"),
        ({"by": []}, InputError, "by is empty"),
        ({"by": ["k", "k"], "data": {"k": [1, 2, 3]}}, InputError, "name each column once"),
        ({"data": [1, 2, 3]}, InputTypeError, "pass a pandas, polars, Arrow or Dask frame"),
        ({"by": [1, 2, 3], "bounds": (0, 2)}, InputError, "the values run from 1 to 3"),
    ],
)
def test_bad_input(keywords, error, text):
    with pytest.raises(error, match=text):
        pf.bootstrap("mean", [1, 2, 3], **keywords)


def test_a_tally_has_no_rows_to_slice():
    tally = pf.Tally()
    tally.update([1, 2, 3])
    with pytest.raises(InputError, match="by= needs the rows"):
        pf.score("mean", tally, by=[1, 1, 2])


def mean_gap(truth, guess, power=1):
    return np.mean(np.abs(truth - guess) ** power)


def test_a_function_in_every_verb_and_in_a_list():
    found = pf.score([mean_gap, "rmse"], "points", "a", data=STUDY, power=2)
    assert found["mean_gap"] == pytest.approx(found["rmse"] ** 2)
    options = {"data": STUDY, "by": "week", "method": "percentile", "test": "bootstrap", **QUICK}
    both = pf.compare([mean_gap, "mae"], "points", ["a", "b"], higher_is_better=False, **options)
    ours, theirs = (both[1][name]["a", "b"] for name in ("mean_gap", "mae"))
    assert ours.difference == pytest.approx(theirs.difference)
    assert ours.standard_error == pytest.approx(theirs.standard_error, rel=0.25)
    assert pf.compare(mean_gap, "points", ["a", "b"], data=STUDY, **QUICK)["a", "b"].pvalue < 0.01


@pytest.mark.parametrize("test", ["permutation", "t", "wilcoxon", "mcnemar", "wilcoxon_per_class"])
def test_a_function_has_no_items_to_test(test):
    with pytest.raises(InputError, match=f"test is '{test}'.* mean_gap .*; use "):
        pf.compare(mean_gap, "points", ["a", "b"], data=STUDY, test=test, n_resamples=9)


def test_a_function_keeps_the_keywords_that_it_has_a_place_for():
    def scaled(values, by):
        return values.mean() * by

    def anything(values, **keywords):
        return len(keywords)

    assert pf.score(scaled, [1, 3], by=10) == 20
    assert pf.bootstrap(anything, [1, 3], data=0, by=0, exact=0, **QUICK).estimate == 3
    # Here the positional data fills the parameter.
    assert dict(pf.score(lambda data: data.max(), "v", data={"v": [1, 3]}, by=[0, 1])) == {
        0: 1,
        1: 3,
    }


def test_a_function_may_fail_on_some_slices_but_not_on_all():
    def spread(values):
        if len(values) < 3:
            raise ValueError("too few")
        return np.ptp(values)

    found = pf.bootstrap(spread, [1, 2, 4, 5, 6], by=[0, 0, 0, 1, 1], **QUICK)
    assert (found[0].estimate, np.isnan(found[1].estimate)) == (3, True)
    assert "ValueError('too few')" in found[1].notes[0]
    with pytest.raises(ValueError, match="too few"):
        pf.score(spread, [1, 2, 4, 5], by=[0, 0, 1, 1])
