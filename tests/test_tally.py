import hashlib
import json
import os
import pickle
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest

import puma_fast as pf

VERSION_1 = Path(__file__).parent / "fixtures" / "version1.tally"


def tally(*data, **options):
    made = pf.Tally()
    made.update(*data, **options)
    return made


def batched(columns, batches, seed):
    rows = np.random.default_rng(seed).permutation(len(columns[0]))
    return [[column[part] for column in columns] for part in np.array_split(rows, batches)]


@pytest.mark.parametrize("metric", naive.METRICS)
def test_batching_and_order_change_no_bit(metric):
    y, a, b = naive.data(metric, 400, ties=True)
    whole, piecewise = tally(y, a), pf.Tally()
    for batch in batched((y, a), 90, 0):
        piecewise.update(*(column.tolist() for column in batch))
    summed = sum(tally(*batch) for batch in batched((y, a), 7, 1))
    assert whole == piecewise == summed
    assert pf.score(metric, whole) == pytest.approx(naive.METRICS[metric](y, a), abs=1e-12)
    results = [pf.bootstrap(metric, t, rng=0, n_resamples=2999) for t in (whole, piecewise, summed)]
    assert results[0].to_dict() == results[1].to_dict() == results[2].to_dict()
    arrays = pf.bootstrap(metric, y, a, rng=1, n_resamples=2999)
    assert (results[0].n, results[0].standard_error) == (
        400,
        pytest.approx(arrays.standard_error, rel=0.15),
    )
    both = tally(y[:9], {"a": a[:9], "b": b[:9]}) + tally(y[9:], {"b": b[9:], "a": a[9:]})
    found, expected = (
        pf.compare(metric, *data, rng=0, n_resamples=999)
        for data in [(both,), (y, {"a": a, "b": b})]
    )
    assert found["a", "b"].difference == pytest.approx(expected["a", "b"].difference, abs=1e-12)
    assert found["a", "b"].pvalue == pytest.approx(expected["a", "b"].pvalue, abs=0.1)


def test_late_labels_gaps_and_containers():
    made = tally(pd.Series(["bug", "bug"], dtype="category"), [None, None])
    made.update(pl.Series(["task", "bug"]), np.array(["task", "bug"]))
    made.update([], [])
    assert made == tally(["bug"] * 3 + ["task"], [None, None, "bug", "task"])
    result = pf.bootstrap("accuracy", made, missing="wrong")
    assert (result.estimate, result.notes) == (0.5, ["2 missing predictions counted as wrong."])
    assert tally([1, 2], [1, 0]) + tally([3.5], [None]) == tally([1, 2, 3.5], [1, -0.0, np.nan])
    assert pf.bootstrap("f1_per_class", tally([True, False], [True, False])).labels == [False, True]


def test_a_table_of_scores_is_one_argument():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(3, size=50), rng.random((50, 3)).round(1)
    assert pf.score("roc_auc_ovr", tally(y, scores)) == pytest.approx(
        pf.score("roc_auc_ovr", y, scores)
    )


def test_ten_billion_rows_as_counts():
    n = 10**10
    made = tally([1, 1, 0], [1, 0, 0], counts=[n // 2, n // 4, n // 4])
    assert (len(made), repr(made)) == (n, "<Tally of 10,000,000,000 rows, 3 distinct>")
    result = pf.bootstrap(["accuracy", "roc_auc", "spearman", "mdae"], made, rng=0)
    assert [r.estimate for r in result.values()] == pytest.approx([0.75, 5 / 6, 3**-0.5, 0])
    assert result["accuracy"].standard_error == pytest.approx(np.sqrt(0.75 * 0.25 / n), rel=0.03)


def test_bad_batches_are_refused_and_change_nothing():
    made = tally(["a"], ["a"])
    for data, options, words in [
        ((["a"],), {}, "same columns"),
        (([1], ["a"]), {}, "text in one batch and numbers"),
        ((["a"], ["a", "b"]), {}, "same length"),
        ((["a"], ["a"]), {"counts": [0.5]}, "counts is 0.5 at row 0"),
    ]:
        with pytest.raises(ValueError, match=words):
            made.update(*data, **options)
    assert made == tally(["a"], ["a"])
    with pytest.raises(ValueError, match="cluster= needs the rows"):
        pf.bootstrap("accuracy", made, cluster=[1])
    with pytest.raises(ValueError, match="empty"):
        pf.score("accuracy", pf.Tally())


@pytest.mark.parametrize(
    "made",
    [
        pf.Tally(),
        tally(["é\n", "\ud800"], [2**62, -1], [0.1, None], [True, False]),
        tally([1], {"a": [2], "b": [3]}),
    ],
)
def test_files_and_pickles_round_trip(made, tmp_path):
    made.save(tmp_path / "t")
    assert pf.Tally.load(tmp_path / "t") == made == pickle.loads(pickle.dumps(made))
    assert os.listdir(tmp_path) == ["t"]


def test_a_version_1_file_opens():
    """The fixture is synthetic. It must never be regenerated."""
    rows = ["bug", "bug", "task"], {"old": ["bug", None, "bug"], "new": ["bug", "bug", "task"]}
    assert pf.Tally.load(VERSION_1) == tally(*rows, counts=[5, 1, 2])
    numbers = tally([1, 2**60], [0.5, None], [True, False], [[0.25, 0.75], [1.0, 0.0]])
    assert pf.Tally.load(VERSION_1.with_name("version1-numbers.tally")) == numbers


def test_any_damage_is_a_clear_error(tmp_path):
    good, path = VERSION_1.read_bytes().strip(), tmp_path / "t"
    for place in range(len(good)):
        for damaged in (good[:place], good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged"):
                pf.Tally.load(path)
    path.write_bytes(good.replace(b'"version": 1', b'"version": 2'))
    with pytest.raises(ValueError, match=r"version 2, newer .* upgrade"):
        pf.Tally.load(path)


@pytest.mark.parametrize(
    "change", [{"counts": [1]}, {"counts": [1, -1, 1]}, {"layout": None}, {"columns": 3}]
)
def test_a_right_checksum_does_not_excuse_wrong_content(change, tmp_path):
    head, body = map(json.loads, VERSION_1.read_text().splitlines())
    body = json.dumps(body | change)
    head["sha256"] = hashlib.sha256(body.encode()).hexdigest()
    (tmp_path / "t").write_text(f"{json.dumps(head)}\n{body}")
    with pytest.raises(ValueError, match="damaged"):
        pf.Tally.load(tmp_path / "t")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    tally([1]).save(tmp_path / "t")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        tally([2]).save(tmp_path / "t")
    assert (pf.Tally.load(tmp_path / "t"), os.listdir(tmp_path)) == (tally([1]), ["t"])
