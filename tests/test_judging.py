import json

import krippendorff
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import puma_fast as pf


def synthetic(seed, items=80, judges=5, gaps=0.0):
    rng = np.random.default_rng(seed)
    marks = np.round(rng.uniform(1, 9, (items, 1)) + rng.normal(size=(items, judges)))
    return np.where(rng.random(marks.shape) < gaps, np.nan, marks)


@pytest.mark.parametrize("trim", [0, 1, 2])
def test_the_extreme_marks_are_dropped(trim):
    marks = synthetic(0, judges=8)
    expected = stats.trim_mean(marks, trim / 8, axis=1)
    np.testing.assert_allclose(pf.judge(marks, trim=trim).scores, expected)
    assert pf.score("olympic", marks, trim=trim) == pytest.approx(expected.mean())


def tables(rows):
    columns = {f"judge {i}": list(column) for i, column in enumerate(zip(*rows, strict=True))}
    return [rows, tuple(rows), pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]


def test_missing_marks():
    rows = [[9, 8, 7, 1], [4, None, 5, 9], [None, 2, 5, None], [None, None, None, 3], [None] * 4]
    for marks in tables(rows):
        result = pf.judge(marks)
        np.testing.assert_array_equal(result.scores, [7.5, 5, 3.5, 3, np.nan])
        assert (result.score, result.n) == (4.75, 4)
        assert pf.score("olympic", marks, missing="drop") == 4.75
    assert result.notes == [
        "Marks not given: 10 of 20.",
        "2 items with too few marks to trim got the median mark.",
        "1 item with no mark left out.",
    ]
    assert json.loads(json.dumps(result.to_dict()))["scores"] == [7.5, 5, 3.5, 3, None]
    with pytest.raises(ValueError, match="row 4"):
        pf.score("olympic", rows)


@pytest.mark.parametrize(
    ("yes", "no", "options"), [(True, False, {}), ("Yes", "no", {}), (1, 0, {"majority": True})]
)
def test_majority_vote(yes, no, options):
    rows = [[yes, yes, yes, no, no], [no, no, no, yes, yes], [yes, no, None, None, None]]
    for marks in tables(rows):
        result = pf.judge(marks, **options)
        assert result.scores.tolist() == [1, 0, 0.5]
        assert "1 tied vote counted as half." in result.notes


@pytest.mark.parametrize("level", ["interval", "ordinal", "nominal"])
@pytest.mark.parametrize("gaps", [0, 0.3, 0.7])
def test_alpha_equals_the_krippendorff_package(level, gaps):
    marks = synthetic(1, gaps=gaps)
    expected = krippendorff.alpha(marks.T, level_of_measurement=level)
    for same in (marks, marks + 1e12, marks * 1e-200, marks * 1e200):
        before = same.copy()
        assert pf.judge(same, level=level).alpha == pytest.approx(expected, abs=1e-12)
        np.testing.assert_array_equal(same, before)


@pytest.mark.parametrize("marks", [[[3, 3], [3, 3]], [[1, None], [None, 2]]])
def test_alpha_can_be_undefined(marks):
    with pytest.warns(pf.UndefinedMetricWarning, match="alpha is undefined"):
        assert np.isnan(pf.judge(marks, trim=0).alpha)


@pytest.mark.parametrize(
    ("marks", "options", "error", "message"),
    [
        ([1, 2, 3], {}, ValueError, "row per item"),
        ([[1, 2, 3], [1, 2]], {}, ValueError, "same length"),
        ([[1, 2]], {}, ValueError, "pass trim=0"),
        ([[1, 2, 3]], {"trim": 0.2}, TypeError, "trim is 0.2"),
        ([[1, 0, 3]], {"majority": True}, ValueError, "3 at row 0"),
        ([["yes", "maybe", "no"]], {}, TypeError, "'maybe' at row 0"),
        ([[1, 2, np.inf]], {}, ValueError, "infinite"),
        ([[None] * 3], {}, ValueError, "no mark"),
        ([[1, 2, 3]], {"level": "ratio"}, ValueError, "level is 'ratio'"),
    ],
)
def test_bad_input(marks, options, error, message):
    with pytest.raises(error, match=message):
        pf.judge(marks, **options)


def test_bootstrap_resamples_items():
    marks = synthetic(2)
    expected = stats.bootstrap((stats.trim_mean(marks, 0.2, axis=1),), np.mean, rng=0)
    result = pf.bootstrap("olympic", marks, method="BCa", rng=0)
    assert result.confidence_interval == pytest.approx(expected.confidence_interval, abs=0.04)


def test_compare():
    marks = synthetic(3)
    gain = np.random.default_rng(0).uniform(0, 1, (len(marks), 1))
    difference = pf.compare("olympic", {"new": marks + gain, "old": marks}, rng=0)["new", "old"]
    assert difference.difference == pytest.approx(gain.mean())
    expected = stats.ttest_1samp(gain[:, 0], 0).confidence_interval()
    assert difference.confidence_interval == pytest.approx(tuple(expected), abs=0.01)


def test_a_blank_cell_is_no_vote():
    result = pf.judge([["yes", "", "Yes"], [" ", "no", "no"]])
    assert (result.scores.tolist(), result.majority) == ([1, 0], True)
    assert "2 of 6" in repr(result)
