"""Metrics of one threshold, and curves with their bands, against scikit-learn and plain NumPy."""

import json
import pickle
import warnings

import dask
import dask.array as da
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit
from sklearn import calibration, metrics

import puma_fast as pf
from puma_fast._engine.parts import curves
from puma_fast._sources import collect, partitions

KINDS = ["roc", "pr", "calibration"]
OPTIONS = {"tpr_at_fpr": {"fpr": 0.05}, "recall_at_precision": {"precision": 0.7}}
QUICK = {"n_resamples": 199, "rng": 0}


def scored(n, seed=0, prevalence=0.3, gap=1.5):
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < prevalence
    truth[:2] = True, False
    return truth, expit(rng.normal(size=n) + gap * truth - 1)


def varied(seed):
    """With ties or without, and with no weights, whole ones that may be zero, or any."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 120))
    truth, scores = scored(n, seed, rng.random(), rng.normal(1, 2))
    whole = np.append([1, 1], rng.integers(4, size=n - 2)).astype(float)
    return (
        truth,
        scores.round([1, 2, 15][seed % 3]),
        [None, whole, rng.lognormal(size=n)][seed // 3 % 3],
    )


def best(metric, truth, scores, weights=None, fpr=None, precision=None):
    if metric == "tpr_at_fpr":
        x, y, _ = metrics.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
        return y[x <= fpr].max()
    x, y, _ = metrics.precision_recall_curve(truth, scores, sample_weight=weights)
    return y[x >= precision].max()


def on_curve(kind, x, truth, scores, weights=None):
    if kind == "roc":
        return np.interp(x, *metrics.roc_curve(truth, scores, sample_weight=weights)[:2])
    precision, recall, _ = metrics.precision_recall_curve(truth, scores, sample_weight=weights)
    return precision[::-1][recall[::-1].searchsorted(np.maximum(x - 1e-13, 1e-300))]


@pytest.mark.parametrize("seed", range(18))
def test_the_best_threshold_is_that_of_scikit_learns_curves(seed):
    truth, scores, weights = varied(seed)
    for metric, (name,) in OPTIONS.items():
        for limit in (0, 0.1, 0.5, 2 / 3, 1):
            found = pf.score(metric, truth, scores, sample_weight=weights, **{name: limit})
            assert found == pytest.approx(
                best(metric, truth, scores, weights, **{name: limit}), abs=1e-12
            )


@pytest.mark.parametrize("seed", range(18))
def test_points_lie_on_scikit_learns_curves_and_within_their_band(seed):
    truth, scores, weights = varied(seed)
    for kind in KINDS:
        found = pf.curve(kind, truth, scores, sample_weight=weights, n_resamples=19, rng=0)
        if kind != "calibration":
            expected = on_curve(kind, found.x, truth, scores, weights)
            np.testing.assert_allclose(found.y, expected, rtol=0, atol=1e-12)
        elif seed < 6 or 9 <= seed < 15:
            rows = np.arange(len(truth)).repeat(1 if weights is None else weights.astype(int))
            expected = calibration.calibration_curve(truth[rows], scores[rows], n_bins=10)
            np.testing.assert_allclose([found.y, found.x], expected, rtol=0, atol=1e-12)
        assert ((found.low >= 0) & (found.low <= found.y) & (found.y <= found.high)).all()
        assert (found.high <= 1).all()
        assert (found.low < found.high)[: -1 if kind == "roc" else None].all()


def test_a_limit_that_is_met_exactly_counts_whatever_the_weights_round_to():
    truth, scores = [0, 0, 0, 1] + [0] * 7, np.arange(11)[::-1]
    for weights in (None, [0.1] * 11):
        assert pf.score("tpr_at_fpr", truth, scores, fpr=0.3, sample_weight=weights) == 1
        assert pf.score("tpr_at_fpr", truth, scores, fpr=0.299, sample_weight=weights) == 0


@pytest.mark.parametrize("metric", OPTIONS)
def test_resamples_are_distributed_as_those_made_by_hand(metric):
    truth, scores = scored(80)
    scores, rng = scores.round(2), np.random.default_rng(1)
    order = np.argsort(-scores, kind="stable")
    last = np.append(np.diff(scores[order]) != 0, True)
    counts = rng.multinomial(80, np.ones(80) / 80, 4000)
    hits, others = ((counts * kind[order]).cumsum(axis=1)[:, last] for kind in (truth, ~truth))
    met = others <= 0.05 * others[:, -1:] if metric == "tpr_at_fpr" else 3 * hits >= 7 * others
    by_hand = (hits * met).max(axis=1) / hits[:, -1]
    found = pf.bootstrap(metric, truth, scores, n_resamples=4000, rng=0, **OPTIONS[metric])
    assert stats.ks_2samp(found.bootstrap_distribution, by_hand).pvalue > 0.01


@pytest.mark.parametrize("metric", OPTIONS)
def test_a_window_and_bins_resample_as_all_the_rows_do(metric):
    truth, scores = scored(10_000)
    options = {"n_resamples": 1500, "rng": 0, **OPTIONS[metric]}
    # With clusters, even of one row, there is no window.
    every = pf.bootstrap(
        metric, truth, scores, cluster=np.arange(len(truth)), exact=True, **options
    )
    for exact in (True, None):
        found = pf.bootstrap(metric, truth, scores, exact=exact, **options)
        assert (found.exact, found.estimate) == (bool(exact), every.estimate)
        assert (
            stats.ks_2samp(found.bootstrap_distribution, every.bootstrap_distribution).pvalue
            > 0.001
        )


def test_a_flat_precision_is_resampled_exactly():
    truth, scores = scored(12_000, gap=0.1)
    assert pf.bootstrap("recall_at_precision", truth, scores, precision=0.33, **QUICK).exact


@pytest.mark.parametrize("distinct", [3, 20_000])
def test_a_window_keeps_the_spread_of_weights(distinct):
    truth, scores = scored(20_000)
    weights = np.resize(np.random.default_rng(1).lognormal(size=distinct), len(truth))
    options = {"precision": 0.97, "sample_weight": weights, "n_resamples": 999, "rng": 0}
    found, every = (
        pf.bootstrap("recall_at_precision", truth, scores, **more, **options)
        for more in ({}, {"cluster": np.arange(len(truth)), "exact": True})
    )
    assert found.exact == (distinct == 3)
    assert stats.ks_2samp(found.bootstrap_distribution, every.bootstrap_distribution).pvalue > 0.001


def test_bins_keep_the_spread_of_clusters():
    truth, scores = scored(50_000)
    rows, options = np.arange(50_000).repeat(2), {"fpr": 0.1, "n_resamples": 1999, "rng": 0}
    copied = pf.bootstrap("tpr_at_fpr", truth[rows], scores[rows], cluster=rows, **options)
    once = pf.bootstrap("tpr_at_fpr", truth, scores, exact=True, **options)
    assert not copied.exact
    assert copied.standard_error == pytest.approx(once.standard_error, rel=0.07)


def test_systems_that_nearly_agree_are_not_blurred_by_bins():
    truth, scores = scored(10_000)
    other = scores + np.random.default_rng(1).normal(0, 0.001, len(scores))
    options = {"fpr": 0.05, "n_resamples": 999, "rng": 0, "strata": truth}
    found, exact = (
        pf.compare("tpr_at_fpr", truth, {"a": scores, "b": other}, exact=exact, **options)["a", "b"]
        for exact in (None, True)
    )
    assert found.standard_error == pytest.approx(exact.standard_error, rel=0.1)


@pytest.mark.parametrize(
    ("kind", "design"),
    [("roc", "none"), ("pr", "none"), ("roc", "ties"), ("pr", "ties"), ("pr", "sample_weight")],
)
def test_a_band_from_bins_is_as_wide_as_an_exact_one(kind, design):
    truth, scores = scored(75_000 if design == "sample_weight" else 12_000)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(truth))
    options = {"sample_weight": weights} if design == "sample_weight" else {}
    scores = np.where(scores > 0.6, 1, scores) if design == "ties" else scores
    found = pf.curve(kind, truth, scores, n_resamples=499, rng=0, **options)
    exact = pf.curve(kind, truth, scores, n_resamples=299, rng=0, exact=True, **options)
    assert (found.exact, exact.exact) == (False, True)
    assert "approximate" in repr(found) and "exact=False" in found.signature
    np.testing.assert_array_equal(found.y, exact.y)
    widths = [(own.high - own.low)[1:-1] for own in (found, exact)]
    assert np.mean(widths[0]) == pytest.approx(np.mean(widths[1]), rel=0.08)
    np.testing.assert_allclose(*widths, rtol=0.4, atol=1e-4)


def test_a_perfect_ranking_of_few_rows_proves_little():
    truth, scores = [0] * 20 + [1] * 5, np.linspace(0, 1, 25)
    roc, pr = (pf.curve(kind, truth, scores, **QUICK) for kind in ("roc", "pr"))
    # Five hits of five have a chance of 5% if the rate is 0.55.
    assert (roc.y == 1).all() and (roc.low[:-1] < 0.6).all() and roc.low[-1] == 1
    # None of 20 negatives lies above a threshold that 10% of all do, one time in eight.
    assert (roc.low[:11] == 0).all() and roc.low[30] > 0.3
    assert (pr.y == 1).all() and (pr.low < 0.6).all() and pr.low[-1] < 0.2
    assert roc.notes == []
    found = pf.bootstrap("recall_at_precision", truth, scores, precision=0.9, **QUICK)
    assert (found.estimate, found.low, found.high) == (1, 0, 1)
    assert "Few rows" in str(found)


def test_a_bin_of_one_row_has_the_mid_p_interval():
    found = pf.curve("calibration", [0, 1, 0, 1], [0.1, 0.1, 0.1, 0.95], **QUICK)
    assert found.x.tolist() == pytest.approx([0.1, 0.95])
    # Half the chance of one hit in one trial is 2.5% at a rate of 0.05.
    assert (found.low[1], found.high[1]) == pytest.approx((0.05, 1), abs=0.02)
    assert "8 of the 10 bins are empty" in found.notes[0]


def test_a_simultaneous_band_over_independent_bins_has_sidaks_level():
    rng = np.random.default_rng(0)
    probabilities = rng.random(20_000)
    truth = rng.random(20_000) < 0.5
    found = pf.curve("calibration", truth, probabilities, band="simultaneous", rng=0)
    errors = np.sqrt(0.25 / np.bincount((probabilities * 10).astype(int)))
    z = np.mean((found.high - found.low) / 2 / errors)
    assert z == pytest.approx(stats.norm.isf((1 - 0.95**0.1) / 2), rel=0.03)


@pytest.mark.parametrize("method", ["auto", "percentile", "BCa"])
def test_a_simultaneous_band_lies_between_the_pointwise_one_and_bonferronis(method):
    def width(**options):
        found = pf.curve("roc", *scored(200), n_resamples=1999, rng=0, method=method, **options)
        return np.mean(found.high - found.low)

    assert 1.15 * width() < width(band="simultaneous") < width(confidence_level=1 - 0.05 / 101)


@pytest.mark.parametrize("kind", KINDS)
def test_copies_in_a_cluster_add_no_evidence(kind):
    truth, scores = scored(600)
    rows = np.arange(600).repeat(4)
    once = pf.curve(kind, truth, scores, n_resamples=999, rng=0)
    copied = pf.curve(kind, truth[rows], scores[rows], cluster=rows, n_resamples=999, rng=0)
    np.testing.assert_allclose(copied.y, once.y)
    assert np.mean(copied.high - copied.low) == pytest.approx(
        np.mean(once.high - once.low), rel=0.12
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("digits", [1, 15])
def test_dask_in_ranges_of_scores_and_a_tally(kind, digits, monkeypatch):
    truth, scores = scored(400)
    labels, scores = np.where(truth, "spam", "ham"), scores.round(digits)
    weights, options = np.random.default_rng(1).lognormal(size=400), {"pos_label": "spam", **QUICK}
    tally = pf.Tally()
    tally.update(labels, scores)
    expected = pf.curve(kind, truth, scores, **QUICK)
    np.testing.assert_allclose(pf.curve(kind, tally, **options).y, expected.y, rtol=1e-12)
    expected = pf.curve(kind, truth, scores, sample_weight=weights, **QUICK)
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    monkeypatch.setattr(curves, "RANGE_ROWS", 60)
    labels, scores, weights = (da.from_array(own, 150) for own in (labels, scores, weights))
    with dask.config.set(scheduler="synchronous"):
        found = pf.curve(kind, labels, scores, sample_weight=weights, **options)
    np.testing.assert_allclose([found.x, found.y], [expected.x, expected.y], rtol=1e-12)
    assert np.mean(found.high - found.low) == pytest.approx(
        np.mean(expected.high - expected.low), rel=0.1
    )


@pytest.mark.parametrize("name", ["pr", "tpr_at_fpr"])
def test_dask_resamples_bins_where_the_rows_do_not_fit(name, monkeypatch):
    truth, scores = scored(30_000)
    verb, options = pf.bootstrap if name in OPTIONS else pf.curve, OPTIONS.get(name, {})
    expected = verb(name, truth, scores, n_resamples=999, rng=0, **options)
    monkeypatch.setattr(partitions, "MOST_CELLS", 1000)
    monkeypatch.setattr(curves, "RANGE_ROWS", 11_000)
    with dask.config.set(scheduler="synchronous"):
        columns = (da.from_array(own, 10_000) for own in (truth, scores))
        found = verb(name, *columns, n_resamples=999, rng=0, **options)
    values = [own.estimate if name in OPTIONS else own.y for own in (found, expected)]
    np.testing.assert_allclose(*values, rtol=1e-12)
    assert not found.exact
    widths = [np.mean(own.high - own.low) for own in (found, expected)]
    assert widths[0] == pytest.approx(widths[1], rel=0.12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_in_slices(kind):
    truth, scores = scored(101)
    frame = {"truth": truth, "score": scores, "x": ["a"] * 60 + ["b"] * 40 + ["c"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pf.UndefinedMetricWarning)
        found = pf.curve(kind, "truth", "score", data=frame, by="x", **QUICK)
    alone = pf.curve(kind, truth[:60], scores[:60], **QUICK)
    np.testing.assert_allclose([found["a"].x, found["a"].y], [alone.x, alone.y], rtol=1e-12)
    assert np.isnan(found["c"].low).all() and "has one row" in repr(found)
    points = found.to_polars().filter(by_x="a").drop("by_x")
    assert points.equals(found["a"].to_polars())
    assert len(found.to_pandas()) == sum(len(own.x) for own in found.values())
    assert found.to_dict()["slices"][1]["result"] == found["b"].to_dict()


def test_the_result_as_frames_json_text_and_a_picture():
    found = pf.curve("roc", *scored(100), workers=1, **QUICK)
    assert found.to_dict() == pf.curve("roc", *scored(100), workers=2, **QUICK).to_dict()
    assert json.loads(json.dumps(pickle.loads(pickle.dumps(found)).to_dict()))["low"] == list(
        found.low
    )
    columns = {name: getattr(found, name).tolist() for name in ("x", "y", "low", "high")}
    assert (
        found.to_pandas().to_dict("list") == found.to_polars().to_dict(as_series=False) == columns
    )
    assert "ROC curve (95% pointwise" in repr(found) and len(repr(found).splitlines()) < 20
    ax = pf.plot.curve({"$a": found, "b": found}, ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$a", "b"]
    np.testing.assert_array_equal(ax.lines[1].get_xydata()[1:].T, [found.x, found.y])
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*found.low, *found.high}
    with pytest.raises(ValueError, match="pr and roc"):
        pf.plot.curve({"a": found, "b": pf.curve("pr", *scored(100), **QUICK)})
    with pytest.raises(TypeError, match=r"pf\.curve"):
        pf.plot.curve([1, 2])


@pytest.mark.parametrize("kind", ["roc", "pr"])
def test_one_class_gives_nan_and_a_warning(kind):
    with pytest.warns(pf.UndefinedMetricWarning, match="y_true holds"):
        found = pf.curve(kind, [0, 0, 0], [0.1, 0.2, 0.3], band="simultaneous", **QUICK)
    assert np.isnan([found.y, found.low, found.high]).all()


def test_a_precision_that_no_threshold_reaches_is_noted():
    found = pf.bootstrap("recall_at_precision", [1, 0] * 9, range(18), precision=0.6, **QUICK)
    assert found.estimate == 0 and "No threshold has a precision of 0.6" in found.notes[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y, s: pf.score("tpr_at_fpr", y, s), "needs fpr="),
        (lambda y, s: pf.score("recall_at_precision", y, s, precision=90), "from 0 to 1"),
        (lambda y, s: pf.curve("det", y, s), "'roc', 'pr', 'calibration'"),
        (lambda y, s: pf.curve("roc", y, s, band="joint"), "'simultaneous'"),
        (lambda y, s: pf.curve("roc", y, s, n_bins=5), "n_bins= is not an option"),
        (lambda y, s: pf.curve("pr", ["a", "b"], s), "pos_label="),
        (lambda y, s: pf.curve("pr", y, [0.5, None]), "missing="),
        (lambda y, s: pf.curve("calibration", y, [0.5, 2]), "needs probabilities"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call([0, 1], [0.2, 0.7])
