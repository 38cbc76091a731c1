"""Results as numbers, frames and tables."""

import copy
import dataclasses
import datetime
import io
import json
import math
import pickle
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml

import puma_fast as pf
from puma_fast._messages import Note

TRUTH = [1, 2, 3, 3] * 10
OLD = [1, 3, 3, 2] * 6 + TRUTH[:16]
NEW = [None, *TRUTH[1:]]
QUICK = {"n_resamples": 199, "rng": 0, "missing": "wrong"}
SCORE_COLUMNS = ["estimate", "low", "high", "n", "method", "notes"]
PAIR_COLUMNS = ["difference", "low", "high", "pvalue", "adjusted_pvalue", "n", "method", "notes"]
MISSING = "1 missing prediction counted as wrong."


def bootstrap(metric, predictions=OLD):
    return pf.bootstrap(metric, TRUTH, predictions, **QUICK)


def compare(metric, **systems):
    return pf.compare(metric, TRUTH, systems or {"new": NEW, "old": OLD}, **QUICK)


def records(result):
    """The rows of its frame, which must be the same in both libraries."""
    theirs = result.to_pandas()
    rows = result.to_polars().to_dicts()
    assert theirs.astype(object).where(theirs.notna(), None).to_dict("records") == rows
    assert list(theirs) == list(rows[0])
    return rows


def column(result, name):
    return [row[name] for row in records(result)]


def test_a_result_stands_in_for_its_estimate():
    result = bootstrap("accuracy")
    assert isinstance(result, pf.BootstrapResult)
    assert pf.ConfidenceInterval(result.low, result.high) == result.confidence_interval
    assert (float(result), f"{result:.3f}", f"{result:>6.0%}") == (0.7, "0.700", "   70%")
    line = "accuracy = 0.7 [0.5457, 0.8193] (95% Wilson interval, n = 40)"
    assert f"{result}" == str(result) == repr(result) == line
    assert ">0.7 [0.5457, 0.8193]</td>" in result._repr_html_()


def test_a_difference_stands_in_for_its_number_either_way_round():
    comparison = compare("accuracy")
    forward, backward = comparison["new", "old"], comparison["old", "new"]
    assert isinstance(comparison, pf.Comparison) and isinstance(forward, pf.Difference)
    assert float(forward) == pytest.approx(39 / 40 - 28 / 40)
    assert (f"{forward:+.3f}", f"{backward:+.3f}") == ("+0.275", "-0.275")
    assert (backward.low, backward.high) == (-forward.high, -forward.low)
    assert re.match(r"old - new = -0.275 \[.*\] \(accuracy, 95% .* p = 0\.\d+\)", repr(backward))
    assert column(backward, "first") == ["old"]


def test_a_result_for_each_class_is_no_float():
    result = bootstrap("recall_per_class")
    with pytest.raises(TypeError, match="each of 3 labels"):
        float(result)
    assert f"{result:.2f}" == "[1.00, 0.40, 0.70]"
    assert result.low is result.confidence_interval.low
    assert "\n  2: 0.4 [" in f"{result}"


def test_a_difference_for_each_class_names_the_classes():
    difference = compare("recall_per_class")["old", "new"]
    assert column(difference, "label") == [1, 2, 3]
    assert re.search(r"old - new: 2 +-0.6 \[", str(difference))


def test_the_frame_of_a_result():
    result = bootstrap("accuracy", NEW)
    values = ["accuracy", 39 / 40, *result.confidence_interval, 40, "Wilson", MISSING]
    assert records(result) == [dict(zip(["metric", *SCORE_COLUMNS], values, strict=True))]


def test_the_frame_of_several_metrics_keeps_whole_labels_whole():
    results = bootstrap(["accuracy", "recall_per_class"])
    assert list(results.to_pandas()) == ["metric", "label", *SCORE_COLUMNS]
    assert column(results, "label") == [None, 1, 2, 3]
    assert column(results, "estimate") == pytest.approx([0.7, 1, 0.4, 0.7])
    assert column(results, "high")[1:] == results["recall_per_class"].high.tolist()
    assert results.to_pandas()["label"].dtype == "Int64"
    assert results.to_polars().schema["label"] == pl.Int64


def test_the_frame_of_bare_scores():
    scores = pf.score(["accuracy", "recall_per_class"], ["b", "a", "a"], ["b", "a", "b"])
    assert [tuple(row.values()) for row in records(pickle.loads(pickle.dumps(scores)))] == [
        ("accuracy", None, 2 / 3),
        ("recall_per_class", "a", 0.5),
        ("recall_per_class", "b", 1.0),
    ]


def test_the_frames_of_a_comparison():
    comparison = compare("accuracy", new=NEW, old=OLD, best=TRUTH)
    assert list(comparison.to_pandas()) == ["metric", "first", "second", *PAIR_COLUMNS]
    for row, difference in zip(records(comparison), comparison, strict=True):
        assert all(row[name] == getattr(difference, name) for name in list(row)[1:8])
        assert (f"new: {MISSING}" in row["notes"]) == (difference.first == "new")
    assert list(comparison.scores.to_pandas()) == ["metric", "system", *SCORE_COLUMNS]
    assert column(comparison.scores, "system") == ["new", "old", "best"]
    assert column(comparison.scores, "estimate") == [39 / 40, 0.7, 1]
    assert column(compare(["accuracy", "f1_per_class"]), "label") == [None, 1, 2, 3]


def test_an_unpaired_difference_counts_the_items_of_both_systems():
    comparison = pf.compare("mean", {"a": [1, 2, 4], "b": [2, 5]}, paired=False, n_resamples=99)
    assert column(comparison, "n") == [5]


def test_an_approximation_says_so_in_every_form():
    result = dataclasses.replace(bootstrap("mae"), exact=False)
    slices = pf.Slices({"a": result, "b": bootstrap("mae")}, ["team"])
    for text in (repr(result), result._repr_html_(), column(result, "notes")[0]):
        assert "approximate resampling" in text
    assert "team=a: The interval is from approximate resampling" in repr(slices)


def test_a_dict_of_scores_is_still_a_dict():
    scores, plain = pf.score(["mae", "mdae"], [1, 2, 3], [2, 3, 7]), {"mae": 2.0, "mdae": 1.0}
    assert isinstance(scores, dict) and scores == plain and plain == scores
    for written in (repr, str, json.dumps, yaml.safe_dump, yaml.dump):
        assert written(scores) == written(plain)
    assert copy.deepcopy(scores) == pickle.loads(pickle.dumps(scores)) == {**scores} == plain


def test_a_dict_that_its_owner_changed_still_prints():
    results = bootstrap(["accuracy"])
    results["model"] = "mine"
    assert repr(results).endswith("'model': 'mine'}") and results._repr_html_() is None
    with pytest.raises(TypeError, match="'model' holds 'mine', which is no result"):
        results.to_pandas()
    results.clear()
    assert repr(results) == "{}" and results.to_polars().is_empty()


KINDS = {
    "result": lambda: bootstrap("mae", NEW),
    "classes": lambda: bootstrap("f1_per_class"),
    "metrics": lambda: bootstrap(["accuracy", "f1_per_class"]),
    "comparison": lambda: compare("f1_per_class"),
    "comparisons": lambda: compare(["accuracy", "mae"]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_slices_have_the_rows_of_their_results_and_all_can_be_stored(kind):
    result = KINDS[kind]()
    slices = pf.Slices({("x", 1): result, (None, 2): result}, ["team", "week"])
    rows = records(result)
    assert records(slices) == [{"team": t, "week": w, **row} for t, w in slices for row in rows]
    for one in (result, slices):
        for same in (pickle.loads(pickle.dumps(one)), copy.deepcopy(one)):
            assert repr(same) == repr(one) and same.to_polars().equals(one.to_polars())
    stored = slices.to_dict()
    assert yaml.safe_load(yaml.safe_dump(stored)) == json.loads(json.dumps(stored)) == stored
    assert stored["slices"][1]["key"] == {"team": None, "week": 2}


def test_a_comparison_pickled_by_the_first_release_opens():
    comparison = compare("recall_per_class")
    expected = str(comparison)
    vars(comparison)["scores"] = dict(comparison.scores)
    del vars(comparison.differences[0])["_context"]
    opened = pickle.loads(pickle.dumps(comparison))
    assert str(opened) == expected and len(opened.scores.to_pandas()) == 6


def test_slices_of_bare_scores():
    note = Note("undefined", "It is undefined.")
    about = {"sizes": {"a": 5, None: 1}, "notes": {None: [note]}}
    slices = pf.Slices({"a": 0.5, None: math.nan}, [None], ["f1"], **about)
    assert records(slices) == [
        {"slice": "a", "metric": "f1", "estimate": 0.5, "n": 5, "notes": ""},
        {"slice": None, "metric": "f1", "estimate": None, "n": 1, "notes": note},
    ]
    assert repr(slices).splitlines() == [
        "slice         f1  n",
        "-----  ---------  -",
        "a            0.5  5",
        "None   undefined  1",
        "",
        "slice=None: It is undefined.",
    ]
    assert slices.to_dict()["slices"][1] == {
        "key": {"slice": None},
        "n": 1,
        "notes": [note],
        "result": None,
    }
    labels = {"each": ["no", "yes"]}
    arrays = pf.Slices({"a": np.array([0.5, 1])}, ["team"], ["each"], labels)
    dicts = pf.Slices({"a": {"all": 1.0, "each": np.array([0.5, 1])}}, ["team"], labels=labels)
    assert column(arrays, "label") == ["no", "yes"]
    assert column(dicts, "label") == [None, "no", "yes"]


def test_the_frames_of_calls_with_by():
    days = pd.to_datetime(["2024-03-01", "2024-03-02"]).repeat(20)
    frame = pd.DataFrame({"label": TRUTH, "old": OLD, "best": TRUTH, "day": days})
    scores = pf.score("recall_per_class", "label", "old", data=frame, by="day")
    right = (frame.label == frame.old).groupby([frame.day, frame.label]).mean()
    found = scores.to_pandas().set_index(["day", "label"])["estimate"]
    assert found.to_dict() == pytest.approx(right.to_dict())
    pairs = pf.compare("accuracy", "label", ["best", "old"], data=frame, by="label", **QUICK)
    assert column(pairs, "by_label") == [1, 2, 3]
    assert column(pairs, "difference") == pytest.approx([0, 0.6, 0.3])


def test_a_table_shows_a_day_as_a_day_and_says_where_there_is_no_interval():
    lone = dataclasses.replace(
        bootstrap("accuracy"), confidence_interval=pf.ConfidenceInterval(math.nan, math.nan)
    )
    text = repr(pf.Slices({pd.Timestamp("2024-03-01"): lone}, ["day"]))
    assert "\n2024-03-01  0.7 (no interval)  40" in text


def test_by_columns_never_take_the_name_of_another_column():
    by = ["label", "n", "system", None, None, "by_n", 7, "exact"]
    slices = pf.Slices({tuple(range(8)): bootstrap("accuracy")}, by)
    names = ["by_label", "by_n", "by_system", "slice", "slice_2", "by_n_2", "7", "exact"]
    assert list(records(slices)[0]) == [*names, "metric", *SCORE_COLUMNS]
    assert [records(slices)[0][name] for name in names] == list(range(8))


NOON = datetime.datetime(2024, 3, 1, 12)
UTC = datetime.timezone.utc


@pytest.mark.parametrize(
    ("keys", "expected", "dtype"),
    [
        ([2**53 + 1, np.int8(2), None], [2**53 + 1, 2, None], pl.Int64),
        ([False, np.True_, None], [False, True, None], pl.Boolean),
        ([1, 2.5, None], [1.0, 2.5, None], pl.Float64),
        ([np.str_("a"), None], ["a", None], pl.String),
        ([None], [None], pl.String),
        ([1, "a"], ["1", "a"], pl.String),
        ([1, "1"], ["1", "'1'"], pl.String),
        ([2**64, 1], [str(2**64), "1"], pl.String),
        ([(1, 2), (3,)], ["(1, 2)", "(3,)"], pl.String),
        ([Decimal("1.5"), None], [Decimal("1.5"), None], pl.Decimal),
        ([np.datetime64("2024-03-01"), None], [NOON.date(), None], pl.Date),
        ([NOON, None], [NOON, None], pl.Datetime),
        ([pd.Timestamp(NOON, tz="UTC"), None], [NOON.replace(tzinfo=UTC), None], pl.Datetime),
        ([np.datetime64(NOON, "ns"), None], [NOON, None], pl.Datetime),
        ([np.timedelta64(10**9, "ns"), None], [datetime.timedelta(0, 1), None], pl.Duration),
    ],
)
def test_keys_get_a_type_that_parquet_can_store(keys, expected, dtype):
    slices = pf.Slices(dict.fromkeys(keys, 1.0), ["key"], ["mean"])
    assert column(slices, "key") == expected
    assert slices.to_polars().schema["key"] == dtype
    slices.to_pandas().to_parquet(io.BytesIO())
    stored = [one["key"]["key"] for one in json.loads(json.dumps(slices.to_dict()))["slices"]]
    assert len(set(map(repr, stored))) == len(keys)


def test_each_note_is_said_once_with_whom_it_concerns():
    flawed, sound = (bootstrap(["accuracy", "f1_micro"], answers) for answers in (NEW, OLD))
    assert f"\n\n{MISSING}\nf1_micro: " in repr(flawed)
    slices = pf.Slices({"a": flawed, "b": sound, "c": flawed}, ["team"])
    assert repr(slices).count(MISSING) == slices._repr_html_().count(MISSING) == 1
    assert f"\nteam=a; team=c: {MISSING}" in repr(slices)
    comparisons = repr(compare(["accuracy", "mae"], new=NEW, old=OLD, best=TRUTH))
    assert comparisons.count(MISSING) == 1 and f"\nnew: {MISSING}" in comparisons
    assert "Higher is better for accuracy. Lower is better for mae." in comparisons


def test_a_long_table_keeps_both_ends_and_each_kind_of_note():
    notes = {key: [Note("count", f"{key} rows are odd.")] for key in range(500)}
    notes[400] = [Note("rare", "Look here.")]
    text = repr(pf.Slices(dict.fromkeys(range(500), 0.5), ["day"], ["mean"], notes=notes))
    days = re.findall(r"(?m)^(\d+) +0.5$", text)
    assert list(map(int, days)) == [*range(15), *range(485, 500)]
    assert "Of 500 rows, the 470 in the middle are not shown" in text
    assert "day=400: Look here." in text and "And 488 more notes" in text


def test_a_long_table_of_differences_keeps_the_significant_ones():
    level, apart = compare("accuracy", a=OLD, b=OLD[::-1]), compare("accuracy", a=OLD, b=TRUTH)
    level = dataclasses.replace(
        level, differences=[dataclasses.replace(level.differences[0], pvalue=0.9)]
    )
    slices = pf.Slices({day: apart if day == 150 else level for day in range(300)}, ["day"])
    assert re.search(r"\n150 +a - b +-0.3 \[", repr(slices))
    assert "the 270 with the largest p-values are not shown" in repr(slices)
    assert len(slices.to_polars()) == 300


def test_an_exported_comparison_is_never_cut():
    comparison = compare("accuracy", **{f"s{k}": OLD[k:] + OLD[:k] for k in range(12)})
    pairs = re.compile(r"s\d+ - s\d+ +[-\d|&]")
    for whole in (comparison.to_markdown(), comparison.to_latex()):
        assert len(pairs.findall(whole)) == 66


def test_users_text_stays_text():
    evil = "<i>\x1b[2J\n"
    metric = pf.Metric(evil, rows=lambda y, p: abs(y - p))
    result = pf.bootstrap(metric, TRUTH, OLD, n_resamples=99)
    classes = pf.bootstrap("f1_per_class", [evil, "a"] * 9, [evil, "a"] * 9, n_resamples=99)
    difference = compare("accuracy", **{evil: NEW, "b": OLD}).differences[0]
    slices = pf.Slices({evil: result, "b": classes}, [evil], notes={evil: [Note("odd", evil)]})
    for shown in (result, classes, difference, slices, pf.describe(metric)):
        assert "&lt;i&gt;" in shown._repr_html_() and "<i>" not in shown._repr_html_()
        assert shown._repr_html_().startswith('<div class="tex2jax_ignore mathjax_ignore">')
        assert "<i>\\x1b[2J\\n" in repr(shown) and "\x1b" not in repr(shown) + str(shown)
    assert column(slices, evil)[0] == evil


def test_frames_need_their_library_and_nothing_else_does():
    program = """
import sys
sys.modules["pandas"] = sys.modules["polars"] = None
import puma_fast as pf
slices = pf.Slices({"a": 1.0}, ["team"], ["mean"])
repr(slices), slices._repr_html_(), slices.to_dict()
for convert in (slices.to_pandas, slices.to_polars):
    try:
        convert()
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "to_pandas() needs pandas: pip install pandas",
        "to_polars() needs polars: pip install polars",
    ], done.stderr
