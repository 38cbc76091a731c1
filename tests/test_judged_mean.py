"""judged_mean, against the published formula, ppi_py's answers and the human labels alone."""

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from ppi_reference import CASES, data_of
from scipy import stats

import puma_fast as pf
from puma_fast._sources import collect

# The estimate and the 95% interval of ppi-python 0.2.3, as ppi_reference.py prints them.
PPI_PY = {
    "good": (2.957832639405, 2.886581014632, 3.029084264178),
    "weak": (3.023890099117, 2.834500670988, 3.213279527246),
    "on a smaller scale": (3.083001549818, 2.95158490967, 3.214418189965),
    "reversed": (3.059808015534, 2.862266725504, 3.257349305565),
    "mostly labelled": (2.996845495495, 2.907545770269, 3.08614522072),
}
QUICK = {"n_resamples": 1999, "rng": 0}


def naive(human, judge):
    """PPI++ (Angelopoulos, Duchi and Zrnic, 2023): the estimate and its normal standard error."""
    known = ~np.isnan(human)
    y, f, rest = human[known], judge[known], judge[~known]
    weight = np.cov(y, f, ddof=0)[0, 1] / ((1 + len(y) / len(rest)) * judge.var(ddof=1))
    weight = np.clip(weight, 0, 1)
    variance = (weight * rest).var() / len(rest) + (y - weight * f).var() / len(y)
    return y.mean() + weight * (rest.mean() - f.mean()), variance**0.5


def judged(*data, **options):
    return pf.bootstrap("judged_mean", *data, **QUICK | options)


def width(result):
    return result.high - result.low


def codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize("case", CASES)
def test_it_agrees_with_ppi_py(case):
    (estimate, low, high), result = PPI_PY[case], judged(*data_of(case))
    expected = estimate, (high - low) / 2 / stats.norm.ppf(0.975)
    np.testing.assert_allclose(naive(*data_of(case)), expected, rtol=1e-9)
    assert result.estimate == pytest.approx(estimate, rel=1e-11)
    assert 0.95 < width(result) / (high - low) < 1.15


def test_the_judges_weight_is_tuned_in_each_resample():
    human, judge = (values[90:130] for values in data_of("good"))
    named = {"method": "percentile", "n_resamples": 99, "cluster": np.arange(40) % 2}
    found = np.unique(judged(human, judge, **named).bootstrap_distribution.round(9))
    even, odd = np.r_[0:40:2, 0:40:2], np.r_[1:40:2, 1:40:2]
    expected = [naive(human[rows], judge[rows])[0] for rows in (even, odd, np.r_[:40])]
    np.testing.assert_allclose(found, sorted(expected))


def test_weights_count_like_repeated_rows():
    (human, judge), times = data_of("good"), np.random.default_rng(0).integers(4, size=2000)
    expected = naive(human.repeat(times), judge.repeat(times))[0]
    for scale in 1e-9, 1, 1e9:
        # The unbiased variance counts the rows as they were given.
        found = pf.score("judged_mean", human, judge, sample_weight=times * scale)
        assert found == pytest.approx(expected, abs=1e-4)


def test_values_far_from_zero_keep_their_digits():
    human, judge = data_of("good")
    found = pf.score("judged_mean", human + 1e9, judge - 1e9)
    assert found - 1e9 == pytest.approx(PPI_PY["good"][0], abs=1e-6)


@pytest.mark.parametrize("labels", [30, 100])
@pytest.mark.parametrize("kind", ["verdicts", "ratings", "long tail"])
@pytest.mark.parametrize("judge", ["useless", "constant", "reversed"])
def test_a_bad_judge_costs_next_to_nothing(kind, judge, labels):
    rng = np.random.default_rng(0)
    truth, options = {
        "verdicts": (1.0 * (rng.random(3000) < 0.8), {}),
        "ratings": (rng.choice([3.0, 4, 5, 5, 5], 3000), {"bounds": (1, 5)}),
        "long tail": (rng.lognormal(size=3000), {}),
    }[kind]
    scores = {"useless": rng.permutation(truth), "constant": 0 * truth + 0.1, "reversed": -truth}
    result = judged(np.where(np.arange(3000) < labels, truth, np.nan), scores[judge], **options)
    alone = pf.bootstrap("mean", truth[:labels], **QUICK, **options)
    # Narrower would mean that the adjustments for a small sample had counted the rows. Alone, 0/1
    # labels get Wilson's interval, which at 30 is a tenth narrower than Student's.
    assert (
        0.93 < width(result) / width(alone) < (1.25 if (kind, labels) == ("verdicts", 30) else 1.15)
    )
    if judge != "useless":
        assert result.estimate == pytest.approx(alone.estimate)


def test_five_labels_get_students_interval_however_many_rows_there_are():
    labels = np.array([-2.0, -1, 0, 1, 2])
    result = judged(np.append(labels, [np.nan] * 5000), np.zeros(5005))
    assert 1 < result.high / (stats.t.ppf(0.975, 4) * stats.sem(labels)) < 1.6


def test_labels_that_all_agree_do_not_prove_a_perfect_score():
    result = judged([True] * 20 + [None] * 980, [True] * 1000)
    assert (result.estimate, result.high) == (1, 1)
    assert result.low == pytest.approx(0.05 ** (1 / 20), abs=0.02)  # The mid-p bound.


def test_a_judge_that_was_never_seen_to_err_still_may():
    judge = np.arange(100_000) % 2
    result = judged(np.where(np.arange(100_000) < 100, judge, np.nan), judge)
    assert 0.025 < result.high - 0.5 < 0.04  # The rule of three.


def test_the_estimate_stays_on_the_labels_scale():
    human, judge = np.array([0.8, 1, 1] + [np.nan] * 30), np.array([0.0, 0.5, 0.5] + [0.9] * 30)
    assert naive(human, judge)[0] > 1
    assert pf.score("judged_mean", human, judge) == 1
    assert pf.score("judged_mean", human, judge, bounds=(0, 5)) == pytest.approx(
        naive(human, judge)[0]
    )


def test_with_every_row_labelled_it_is_their_mean():
    human, judge = (values[:100] for values in data_of("good"))
    result, alone = judged(human, judge), pf.bootstrap("mean", human, **QUICK)
    np.testing.assert_allclose(result.confidence_interval, alone.confidence_interval)
    assert "the judge is not used" in result.notes[0]


@pytest.mark.parametrize("cluster", [None, [0, 1, 1, 2] * 2])
def test_one_label_bounds_nothing(cluster):
    human, judge = [3] + [None] * 7, np.arange(8)
    result = judged(human, judge, cluster=cluster)
    assert (result.estimate, result.low, result.high) == (3, -np.inf, np.inf)
    assert "one_label" in codes(result)
    systems = {"a": (human, judge), "b": ([9, 8] * 4, judge)}
    assert pf.compare("judged_mean", systems, cluster=cluster, **QUICK)["a", "b"].pvalue == 1


def test_no_label_gives_no_score():
    with pytest.warns(pf.UndefinedMetricWarning, match="human has no label"):
        assert np.isnan(judged([None, None], [1, 2]).confidence_interval).all()


def test_a_slice_with_too_few_labels_does_not_raise():
    human, by = [1, 0, 1, None, 1, None, None, None], [0, 0, 0, 0, 1, 1, 2, 2]
    with pytest.warns(pf.UndefinedMetricWarning, match="slice 2.*no label"):
        slices = judged(human, [0.5] * 8, by=by)
    np.testing.assert_allclose([own.estimate for own in slices.values()], [2 / 3, 1, np.nan])
    assert tuple(slices[1].confidence_interval) == (0, 1)


def test_bad_input():
    with pytest.raises(ValueError, match=r'judge has a missing value.*row 1.*missing="drop"'):
        pf.score("judged_mean", [1, 0, None], [1, None, 0])
    with pytest.raises(ValueError, match="human has 2 rows but judge has 3"):
        pf.score("judged_mean", [1, 0], [1, 0, 0])
    with pytest.raises(TypeError, match="human has the str 'yes' at row 0"):
        pf.score("judged_mean", ["yes", None], [1, 0])
    assert pf.score("judged_mean", [1, 0, None], [1, None, 0], missing="drop") == 1


def test_copies_within_clusters_are_no_more_labels():
    human, judge = (values[70:700] for values in data_of("good"))
    copied = judged(human.repeat(5), judge.repeat(5), cluster=np.arange(630).repeat(5))
    assert width(copied) == pytest.approx(width(judged(human, judge)), rel=0.12)


def test_the_shortcut_keeps_the_interval_in_memory_and_in_parts(monkeypatch):
    rng = np.random.default_rng(0)
    judge = rng.normal(size=40_000)
    human = np.where(rng.random(40_000) < 0.003, judge + rng.normal(0, 0.5, 40_000), np.nan)
    estimate, error = naive(human, judge)
    results = [judged(human, judge)]
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    with dask.config.set(scheduler="synchronous"):
        results.append(judged(da.from_array(human, 15_000), da.from_array(judge, 15_000)))
    for result in results:
        assert not result.exact
        assert result.estimate == pytest.approx(estimate)
        assert 0.97 < width(result) / (2 * 1.96 * error) < 1.15


@pytest.mark.parametrize("test", ["auto", "permutation", "bootstrap"])
def test_systems_with_their_own_labels_are_compared(test):
    (human, judge), rng = data_of("good"), np.random.default_rng(1)
    gain = rng.normal(0.3, 0.2, 2000)
    systems = {"old": (human, judge), "new": (human + gain, judge + gain)}
    comparison = pf.compare("judged_mean", systems, test=test, **QUICK)
    found = comparison["new", "old"]
    assert found.difference == pytest.approx(naive(*systems["new"])[0] - naive(human, judge)[0])
    assert found.low < 0.3 < found.high < found.low + 0.1
    assert found.pvalue < 0.01
    assert "shared_labels" not in codes(comparison)


def test_judges_of_the_same_labels_are_said_to_estimate_one_mean():
    human, judge = data_of("good")
    judges = {"good": judge, "weak": data_of("weak")[1]}
    comparison = pf.compare("judged_mean", human, judges, **QUICK)
    assert width(comparison.scores["good"]) < width(comparison.scores["weak"]) / 2
    assert "shared_labels" in codes(comparison)


def test_gpt_4_against_the_llmfao_crowd(shared):
    score = pl.col("winner").replace_strict({"left": 1.0, "tie": 0.5, "right": 0.0}).alias("score")
    votes, verdicts = (
        pl.read_csv(shared / "evals" / "pairwise" / f"{name}crowd-comparisons.csv")
        for name in ("", "gpt4-")
    )
    pairs = votes.group_by("id").agg(score.mean()).join(verdicts.select("id", score), on="id")
    truth, judge = pairs.sort("id").select("score", "score_right").to_numpy().T
    assert (truth.mean(), judge.mean()) == pytest.approx((0.5190, 0.4563), abs=5e-5)
    rng, ratios = np.random.default_rng(0), []
    for _ in range(10):
        human = np.where(rng.permutation(len(truth)) < 100, truth, np.nan)
        ratios.append(width(judged(human, judge)) / (2 * 1.96 * naive(human, judge)[1]))
    assert max(ratios) < 1.15
