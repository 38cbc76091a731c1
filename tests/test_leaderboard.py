"""Ranks, and the table and the plot that show them."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import puma_fast as pf

QUICK = {"n_resamples": 999, "rng": 0}


def field(shares, rows=400):
    rng = np.random.default_rng(0)
    return {f"s{i}": 1.0 * (rng.random(rows) < share) for i, share in enumerate(shares)}


def triples(comparison):
    return {name: (rank.rank, rank.low, rank.high) for name, rank in comparison.ranks.items()}


@pytest.mark.parametrize(
    "options",
    [{}, {"against": "s2"}, {"paired": False}, {"test": "mcnemar"}, {"alternative": "less"}],
)
def test_clear_gaps_divide_the_ranks_and_small_ones_do_not(options):
    systems = field([0.5, 0.9, 0.5, 0.1])
    ranks = stats.rankdata([-items.mean() for items in systems.values()], "min").tolist()
    expected = dict(zip(systems, zip(ranks, [2, 1, 2, 4], [3, 1, 3, 4], strict=True), strict=True))
    found = triples(pf.compare("mean", systems, **options, **QUICK))
    assert found == expected
    assert [rank for rank, *_ in found.values()] == [1, 2, 3, 4]


def test_the_intervals_follow_from_holms_correction():
    systems = field(np.linspace(0.4, 0.7, 8))
    found = pf.compare("mean", systems, correction="none", **QUICK)
    apart = multipletests([d.pvalue for d in found], method="holm")[0]
    wins = [
        (d.first, d.second)[:: 1 if d.difference > 0 else -1]
        for d, significant in zip(found, apart, strict=True)
        if significant
    ]
    assert 0 < len(wins) < len(apart)
    for name, rank in found.ranks.items():
        assert rank.low == 1 + sum(loser == name for _, loser in wins)
        assert rank.high == 8 - sum(winner == name for winner, _ in wins)


@pytest.mark.parametrize("against", [None, "a"])
def test_a_few_items_and_equal_scores_separate_nothing(against):
    systems = {"a": [1] * 20, "b": [1] * 20, "c": [1] * 17 + [0] * 3}
    found = triples(pf.compare("mean", systems, against=against, **QUICK))
    assert found == {"a": (1, 1, 3), "b": (1, 1, 3), "c": (3, 1, 3)}


@pytest.mark.parametrize("against", [None, "mid"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-150, 0), (1e150, 0), (1, 1e14)])
def test_lower_may_be_better_at_any_scale(against, scale, offset):
    noise = np.random.default_rng(0).integers(5, size=(3, 100))
    values = (noise + np.c_[[9, 5, 1]]) * scale + offset
    systems = dict(zip(["slow", "mid", "fast"], values, strict=True))
    found = pf.compare("mean", systems, higher_is_better=False, against=against, **QUICK)
    assert triples(found) == {"fast": (1, 1, 1), "mid": (2, 2, 2), "slow": (3, 3, 3)}


@pytest.mark.filterwarnings("ignore::puma_fast.UndefinedMetricWarning")
@pytest.mark.parametrize("against", [None, "flat"])
def test_an_undefined_score_could_be_anywhere(against):
    y = np.arange(60.0)
    noisy = y + np.random.default_rng(0).normal(size=60) * 9
    systems = {"flat": 0 * y, "reversed": -noisy, "good": noisy}
    found = triples(pf.compare("spearman", y, systems, against=against, **QUICK))
    assert found == {"good": (1, 1, 2), "reversed": (2, 2, 3), "flat": (None, 1, 3)}


def test_ranks_need_a_direction_and_one_number():
    undirected = pf.compare("median", {"a": [1, 5, 9], "b": [2, 3, 4]}, **QUICK)
    with pytest.raises(ValueError, match="higher_is_better=True"):
        _ = undirected.ranks
    assert undirected.to_dict()["ranks"] is None
    with pytest.raises(ValueError, match="one for each class"):
        _ = pf.compare("f1_per_class", [0, 1], {"a": [0, 1], "b": [1, 0]}, **QUICK).ranks


def test_ranks_are_stored():
    found = pf.compare("mean", field([0.2, 0.8]), **QUICK)
    assert json.loads(json.dumps(found.to_dict()))["ranks"] == {
        "s1": {"rank": 1, "low": 1, "high": 1},
        "s0": {"rank": 2, "low": 2, "high": 2},
    }
    assert pickle.loads(pickle.dumps(found)).ranks == found.ranks


@pytest.fixture
def livebench(shared):
    scores = pl.read_parquet(shared / "evals/livebench/livebench_12_models.parquet")
    wide = scores.pivot("model", index="question_id", values="score", aggregate_function="first")
    return wide.drop_nulls().drop("question_id")


def test_twelve_models_print_one_sorted_line_each(livebench):
    found = pf.compare("mean", livebench.columns, data=livebench, **QUICK)
    means = livebench.mean().row(0, named=True)
    order = sorted(means, key=means.get, reverse=True)
    lines = str(found).split("\n")
    assert len(lines) <= 18
    for line, name in zip(lines[2:], order, strict=False):
        assert f" {name} " in line and f" {means[name]:.3f} [" in line
        assert name == order[0] or f" {means[name] - means[order[0]]:.3f} [" in line
    assert f"from {order[0]}. Of 66 pairs" in str(found)
    assert found.to_markdown().count("\n| ") == 1 + 12 + 2 + 66


def test_the_plot_has_the_best_at_the_top():
    from matplotlib.figure import Figure

    systems = field([0.5, 0.9, 0.1])
    ax = pf.plot.leaderboard(pf.compare("mean", systems, **QUICK), ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["s1", "s0", "s2"]
    assert ax.yaxis_inverted()
    np.testing.assert_allclose(ax.lines[0].get_xdata(), [systems[f"s{i}"].mean() for i in "102"])
    beside = [label.get_text() for label in ax.child_axes[0].get_yticklabels()]
    assert beside == ["1 [1, 1]", "2 [2, 2]", "3 [3, 3]"]
    with pytest.raises(TypeError, match="what compare returns"):
        pf.plot.leaderboard(pf.bootstrap("mean", [0, 1], **QUICK))
