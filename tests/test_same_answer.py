"""Inputs on which one source, container or offset could give another answer than the rest."""

import logging
import pickle
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sacrebleu
from scipy import stats

import puma_fast as pf
from puma_fast._sources import collect
from puma_fast._sources.source import merge_in_order


@pytest.fixture
def many(monkeypatch):
    """Makes a few distinct rows too many to gather."""
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    with dask.config.set(scheduler="synchronous"):
        yield


def tally(*data, **options):
    made = pf.Tally()
    made.update(*data, **options)
    return made


def spread(*columns, parts=4):
    frame = dd.from_pandas(pd.DataFrame(dict(enumerate(columns))), npartitions=parts)
    return [frame[place] for place in range(len(columns))]


@pytest.mark.parametrize("results", [0, 1, 8, 9, 64, 65, 200])
def test_results_merge_in_their_order(results):
    lists = [None if number % 7 == 3 else [number] for number in range(results)]
    merged = merge_in_order(iter(lists), lambda parts: [n for part in parts for n in part])
    assert merged == ([number for number in range(results) if number % 7 != 3] or None)


@pytest.mark.parametrize("options", [{}, {"smooth_method": "add-k"}])
def test_bleu_is_smoothed_for_all_the_rows(many, options):
    references = [f"item {i} is a bug" + " too" * (i % 3) for i in range(3000)]
    predictions = [f"item {i} is no bug" for i in range(3000)]
    expected = sacrebleu.corpus_bleu(predictions, [references], **options).score
    assert pf.score("bleu", *spread(references, predictions), **options) == pytest.approx(expected)


def test_a_calibrated_model_is_not_called_miscalibrated(many):
    scores = np.random.default_rng(0).random(8000)
    truth = np.random.default_rng(1).random(8000) < scores
    found = pf.bootstrap("ece", *spread(truth, scores), n_resamples=499, rng=0)
    assert (found.confidence_interval.low, found.method) == (0, "unseen-row+bias")


@pytest.mark.parametrize(
    ("replies", "at_risk"), [(["{"] * 20 + ["{}"] * 380, 0), (["{}"] * 200 + ["{"] * 200, 1)]
)
def test_the_parse_rate_note_is_about_all_the_rows(many, replies, at_risk):
    notes = pf.bootstrap("spr", *spread(replies, parts=20), n_resamples=99).notes
    assert [note.code for note in notes] == ["low_parse_rate"] * at_risk


@pytest.mark.parametrize("metric", ["mttr", "p95"])
def test_datetimes_on_dask(metric):
    seconds = np.random.default_rng(0).lognormal(8, 1, 40).round()
    start = pd.date_range("2024-01-01", periods=40, freq="D")
    end = start + pd.to_timedelta(seconds, "s")
    found = pf.bootstrap(metric, *spread(start, end), rng=0)
    assert found.estimate == pytest.approx(
        seconds.mean() if metric == "mttr" else np.quantile(seconds, 0.95)
    )
    assert found.method == pf.bootstrap(metric, start, end, rng=0).method


def test_partitions_cannot_disagree_on_the_order_of_day_and_month():
    start, end = ["13/01/2024", "01/13/2024"], ["14/01/2024", "01/14/2024"]
    with pytest.raises(ValueError, match="write all dates one way"):
        pf.score("mttr", *spread(start, end, parts=2))


def test_a_tally_refuses_nanosecond_dates():
    with pytest.raises(TypeError, match="holds dates"):
        tally(np.array(["2024-01-01"], "datetime64[ns]"))


def test_notes_count_rows_and_not_distinct_rows():
    merged = tally([5, 5, 9], [0, 0, 3], counts=[7000, 13_000, 2])
    assert pf.bootstrap("tokens_per_second", merged, n_resamples=9).notes[0] == (
        "20,000 requests with a zero or missing duration left out."
    )


VOTES = [True, True, True, False, False]


@pytest.mark.parametrize(
    "marks",
    [
        [VOTES] * 4,
        np.array([VOTES] * 4),
        pd.DataFrame([VOTES] * 4),
        [[*VOTES, None], [*VOTES, True]] * 2,
        [[np.nan, *VOTES]] * 4,
        [["yes", "yes", "Yes", "no", "no"]] * 4,
    ],
    ids=["list", "array", "frame", "gaps", "nan", "words"],
)
def test_votes_stay_votes(marks, tmp_path):
    whole = tally(marks)
    whole.save(tmp_path / "votes")
    piecewise = sum(tally(marks[row : row + 1]) for row in range(4))
    assert piecewise == whole
    rows = da.from_array(np.array(marks, object), chunks=(1, -1))
    for source in (marks, whole, piecewise, pf.Tally.load(tmp_path / "votes"), rows):
        assert pf.score("olympic", source) == 1


def test_a_released_pickle_of_a_tally_loads():
    stored = (Path(__file__).parent / "fixtures" / "version1.pickle").read_text().encode()
    assert b"puma_fast._inference.tally" in stored
    assert pickle.loads(stored) == tally(["bug", "task"], ["bug", None], counts=[3, 2])


@pytest.mark.parametrize("metric", ["brier", "ece", "roc_auc", "f1"])
def test_a_partition_may_lack_the_positive_class(many, metric):
    truth = ["task", "epic"] * 150 + ["bug"] * 100
    answers = truth[::-1] if metric == "f1" else np.random.default_rng(0).random(400)
    found = pf.score(metric, *spread(truth, answers), pos_label="bug")
    assert found == pytest.approx(pf.score(metric, truth, answers, pos_label="bug"))


def test_clusters_and_strata_may_span_partitions():
    rng = np.random.default_rng(0)
    errors, users = rng.lognormal(size=600), rng.choice(list("abcdefgh"), 600)
    values, cluster, strata = spread(errors, users, users < "d")
    found = pf.bootstrap("mean", values, cluster=cluster, strata=strata, rng=0)
    expected = pf.bootstrap("mean", errors, cluster=users, strata=users < "d", rng=0)
    assert found.confidence_interval == pytest.approx(expected.confidence_interval)
    assert found.notes == expected.notes


@pytest.mark.parametrize("test", ["t", "mcnemar"])
def test_tests_on_items_add_up_over_partitions(many, test):
    a, b = np.random.default_rng(0).random((2, 500)) < [[0.6], [0.5]]
    expected = {
        "t": stats.ttest_rel(1.0 * a, 1.0 * b),
        "mcnemar": stats.binomtest((a & ~b).sum(), (a ^ b).sum()),
    }[test]
    found = pf.compare("mean", dict(zip("ab", spread(a, b), strict=True)), test=test, n_resamples=9)
    assert found["a", "b"].pvalue == pytest.approx(expected.pvalue)


def test_many_distinct_rows_log_no_failure(caplog):
    from distributed import Client, LocalCluster

    errors = np.random.default_rng(0).random(70_000)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "processes": False,
        "protocol": "tcp://",
    }
    with LocalCluster(n_workers=1, **options) as local, Client(local):
        logging.getLogger("distributed.worker").addHandler(caplog.handler)
        found = pf.score("mae", *(da.from_array(c, chunks=20_000) for c in (errors, 0 * errors)))
        logging.getLogger("distributed.worker").removeHandler(caplog.handler)
    assert found == pytest.approx(errors.mean())
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


@pytest.mark.parametrize("unit", ["ns", "us", "ms", "s"])
def test_durations_with_gaps_are_seconds(unit):
    second = np.timedelta64(1, "s").astype(f"m8[{unit}]")
    masked = np.ma.array([second, 9 * second, second], mask=[False, True, False])
    for durations in (masked, [second, None, second], [None, second, np.timedelta64("NaT")]):
        assert pf.score("mean", durations, missing="drop") == 1
        assert pf.score("mean", tally(durations), missing="drop") == 1


def test_masked_dates_are_dates():
    start = np.array(["2024-01-01"] * 2, "datetime64[ns]")
    end = np.ma.array(start + np.timedelta64(1, "m"), mask=[False, True])
    assert pf.score("p50", start, end, missing="drop") == 60


def test_an_iterator_is_read_once():
    replies = ['{"a": 1}', '{"b": 1}']
    scores = pf.compare("spr", {"x": replies, "y": iter(replies)}, required=iter(["a"])).scores
    assert [score.estimate for score in scores.values()] == [0.5, 0.5]
    shared = iter([1, 2, 4])
    systems = {"x": shared, "y": shared}
    found = pf.compare(["mae", "accuracy"], iter([1, 2, 3]), systems, sample_weight=iter([1, 1, 2]))
    assert [c.scores["y"].estimate for c in found.values()] == [0.5, 0.5]
    found = pf.score(["f1_macro", "recall_macro"], ["a", "b"], ["a", "a"], labels=iter(["a"]))
    assert found == {"f1_macro": pytest.approx(2 / 3), "recall_macro": 1}
    assert pf.bootstrap(np.mean, iter([1, 2, 6]), n_resamples=9).estimate == 3


def test_counts_must_have_the_index_of_their_rows():
    with pytest.raises(ValueError, match=r"data\[0\] and counts have different pandas indexes"):
        tally(pd.Series([0, 1]), counts=pd.Series([9, 1], index=[1, 0]))


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("mean", {}),
        ("mean", {"test": "t"}),
        ("mean", {"test": "wilcoxon"}),
        ("mean", {"paired": False}),
        ("mean", {"cluster": np.arange(200) % 20}),
        ("median", {}),
        ("p95", {}),
        ("mae", {}),
        (pf.Metric("own", rows=lambda values: values), {}),
    ],
)
def test_a_large_offset_changes_no_difference(metric, options):
    rng = np.random.default_rng(0)
    a = rng.integers(5, size=200)
    b = a + (rng.random(200) < 0.6)
    truth = [np.zeros(200)] if metric == "mae" else []
    near, far = (
        pf.compare(metric, *truth, {"a": a + by, "b": b + by}, rng=0, n_resamples=999, **options)
        for by in (0, 1e14)
    )
    assert far.scores["a"].estimate == 1e14 + near.scores["a"].estimate
    for field in ("difference", "pvalue", "effect_size", "confidence_interval"):
        assert getattr(far["a", "b"], field) == pytest.approx(getattr(near["a", "b"], field))


def test_whole_numbers_have_no_rounding_to_forgive():
    a, b = np.array([1, 2, 3, 5.0]), np.array([0, 2, 1, 2.0])
    expected = (a - b).mean() / (a - b).std(ddof=1)
    assert pf.cohens_d(a + 1e15, b + 1e15, paired=True).estimate == pytest.approx(expected)


def test_a_note_is_text_with_a_code():
    (note,) = pf.bootstrap("mean", [1, 5, None, None, 2, 3], missing="drop", rng=0).notes[:1]
    for same in (note, pickle.loads(pickle.dumps(note))):
        assert same == "2 missing predictions dropped."
        assert (same.code, same.counts) == ("missing_dropped", {"rows": 2})


def test_a_partition_of_whole_labels_does_not_speak_for_the_others():
    truth, answers = [1.0, 2, 1, 2, 1.5, 2.5, 1, 2], [1, 1.5, 1, 2, 1.5, 2.5, 2, 2]
    assert pf.score("accuracy", *spread(truth, answers, parts=2)) == 0.75
    with pytest.raises(ValueError, match=r"In partition 0: y_pred is 1\.5 at row 1"):
        pf.score("accuracy", *spread([1.0, 2] * 4, answers, parts=2))


def test_systems_may_each_name_the_same_dask_column():
    frame = dd.from_pandas(pd.DataFrame({"y": [1, 2, 3], "p": [1, 2, 6], "q": 2}), npartitions=2)
    found = pf.compare("mae", {"a": (frame.y, frame.p), "b": (frame.y, frame.q)}, n_resamples=9)
    assert found["a", "b"].difference == pytest.approx(1 / 3)
    with pytest.raises(ValueError, match="different y_true"):
        pf.compare("mae", {"a": (frame.y, frame.p), "b": (frame.p, frame.q)})


def test_large_errors_keep_their_difference_or_say_that_they_cannot():
    a = np.random.default_rng(0).integers(9, size=200) + 1e14
    b = a + (np.arange(200) % 2)
    (found,) = pf.compare("rmse", 0 * a, {"a": a, "b": b}, rng=0)
    assert (found.difference, found.pvalue < 0.001) == (pytest.approx(-0.5), True)
    a[0] = b[0] = 0
    (found,) = pf.compare("mean", {"a": a, "b": b}, rng=0)
    assert "lost_to_rounding" in [note.code for note in found.notes]
    (small,) = pf.compare("mean", {"a": [1 / 3] * 40, "b": [1] * 40}, rng=0)
    assert "lost_to_rounding" not in [note.code for note in small.notes]
