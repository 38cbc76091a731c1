"""Bradley-Terry ratings, against arithmetic, a naive fit and a published leaderboard."""

import json
import math
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special, stats

import puma_fast as pf
from puma_fast._kernels import kernels

POINTS = 400 / math.log(10)
QUICK = {"n_resamples": 199, "rng": 0}


def rate(*battles, **options):
    return pf.score("bradley_terry", *battles, **options)


def resampled(*battles, **options):
    return pf.bootstrap("bradley_terry", *battles, **QUICK | options)


def battles_of(rng, systems, rows):
    """Synthetic, with the systems numbered and the outcome as a score."""
    first = rng.integers(systems, size=rows)
    second = (first + rng.integers(1, systems, size=rows)) % systems
    won = rng.random(rows) < special.expit((first - second) / systems)
    return first, second, np.where(rng.random(rows) < 0.2, 0.5, won)


def naive(first, second, outcome, weights=1):
    """The root of the likelihood's gradient, row by row, with the first system held at zero."""
    design = np.eye(max(*first, *second) + 1)[:, 1:]
    design = design[first] - design[second]
    found = optimize.root(
        lambda logs: design.T @ (weights * (outcome - special.expit(design @ logs))),
        np.zeros(design.shape[1]),
        tol=1e-13,
    )
    logs = np.append(0, found.x)
    return 1000 + POINTS * (logs - logs.mean())


def record(*pairs):
    """From (winner, loser, times)."""
    winners, losers, times = zip(*pairs, strict=True)
    return np.repeat(winners, times), np.repeat(losers, times), np.ones(sum(times))


def codes(result):
    return {note.code: note for note in result.notes}


def test_ten_wins_to_one_are_400_points():
    np.testing.assert_allclose(rate(*record(("b", "a", 10), ("a", "b", 1))), [800, 1200])


@pytest.mark.parametrize("systems", [2, 3, 12])
def test_ratings_are_the_most_likely(systems):
    rng = np.random.default_rng(systems)
    battles, weights = battles_of(rng, systems, 300), rng.lognormal(size=300)
    weights[:20] = 0
    np.testing.assert_allclose(rate(*battles), naive(*battles), rtol=0, atol=1e-7)
    for scale in 1e-30, 1, 1e30:
        found = rate(*battles, sample_weight=scale * weights)
        np.testing.assert_allclose(found, naive(*battles, weights), rtol=0, atol=1e-7)


def test_a_long_lopsided_chain_has_the_log_odds_of_each_link():
    odds = np.random.default_rng(0).integers(1, 1000, size=80)
    tally, links = pf.Tally(), np.arange(80)
    tally.update(links + 1, links, ["left"] * 80, counts=odds)
    tally.update(links + 1, links, ["right"] * 80)
    np.testing.assert_allclose(np.diff(rate(tally)), POINTS * np.log(odds), rtol=0, atol=1e-7)


def test_two_large_leagues_with_one_weak_link():
    tally = pf.Tally()
    counts = [3 * 10**8, 10**8, 10**8, 2 * 10**8, 7, 1]
    tally.update(list("abcdbc"), list("badccb"), [1] * 6, counts=counts)
    np.testing.assert_allclose(-np.diff(rate(tally)), POINTS * np.log([3, 7, 0.5]), atol=1e-4)


def test_each_problem_of_the_kernel_is_solved_alone_and_from_any_start():
    rng, pairs = np.random.default_rng(0), np.column_stack(np.triu_indices(5, 1))
    wins = rng.poisson(0.7, (20, 37)).astype(float)
    found, again = np.empty((2, 37, 5))
    kernels.fit_strengths(pairs, wins, np.zeros(5), 0.0, found)
    kernels.fit_strengths(pairs, wins[:, ::-1].copy(), rng.normal(0, 4, 5), 0.0, again)
    np.testing.assert_allclose(found, again[::-1], atol=1e-9)
    assert 0 < np.isnan(found[:, 0]).sum() < 30
    winners, losers = np.vstack([pairs, pairs[:, ::-1]]).T
    for logs, own in zip(found, wins.T, strict=True):
        beats = np.eye(5)
        beats[winners, losers] = own
        if np.linalg.matrix_power(beats, 4).all():
            np.testing.assert_allclose(1000 + POINTS * logs, naive(winners, losers, 1, own))
        else:
            assert np.isnan(logs).all()


def test_every_form_of_the_outcome_means_the_same():
    *sides, score = battles_of(np.random.default_rng(0), 4, 100)
    first, second = np.array(list("abcd"))[sides]
    words = [("model_a", "model_b", "tie"), ("left", "right", "tie"), ("1", "0", "0.5")]
    for won, lost, tie in [*words, (first, second, "tie"), (1, 0, 0.5)]:
        outcome = np.where(score == 1, won, np.where(score == 0, lost, tie))
        for held in np.asarray, np.ndarray.tolist, pl.Series:
            found = rate(*map(held, (first, second, outcome)))
            np.testing.assert_allclose(found, naive(*sides, score))
    np.testing.assert_allclose(rate(first, second, score == 1), naive(*sides, score == 1))


@pytest.mark.parametrize(
    ("battles", "message"),
    [
        (("ab", "ba", [1, 0.7]), r"outcome is 0.7 at row 1 \(1 unknown"),
        (("ab", "ba", [1, -1]), "outcome is -1 at row 1"),
        (("ab", "bc", "aa"), r"'a' at row 1 .* name \('b' or 'c'\)"),
        (("ab", "ba", ["tie", "tie (bothbad)"]), "replace it with 'tie'"),
        (([1, 2], [2, 1], [1, 2]), "never read as the winner's name"),
        ((["right"], ["b"], ["right"]), "one result as an outcome and another"),
        ((["a", None], "bb", [1, 0]), "first has a missing value"),
        (("ab", "ba", [1, None]), 'missing="drop"'),
        (("ab", [1, 2], [1, 0]), "mixed types"),
        (("ab", "ba", [1]), "first has 2 rows but outcome has 1"),
        (("ab", "ab", [1, 0]), "No rows are left.*2 battles of a system against itself"),
    ],
)
def test_bad_battles_are_refused(battles, message):
    with pytest.raises(ValueError, match=message):
        rate(*map(list, battles))


def test_an_outcome_that_could_name_a_numbered_winner_gets_a_warning():
    with pytest.warns(UserWarning, match="read as the first's score"):
        found = rate([0, 0, 0], [1, 1, 1], [1, 1, 0])
    assert found[0] - found[1] == pytest.approx(POINTS * math.log(2))


def test_battles_against_itself_and_without_an_outcome_are_left_out():
    battles = list("aaabca"), list("bbbbcb"), ["a", "a", "b", "b", "tie", None]
    with pytest.warns(UserWarning, match="2 battles of a system against itself"):
        found = rate(*battles, missing="drop")
    assert found[0] - found[1] == pytest.approx(POINTS * math.log(2))
    result = resampled(*battles, missing="drop")
    assert (result.n, result.labels) == (3, ["a", "b"])


def test_an_unbeaten_system_gets_one_tie_and_an_open_end():
    battles = record(("a", "b", 30), ("b", "a", 10), ("new", "a", 4))
    with pytest.warns(pf.UndefinedMetricWarning, match="rating of 'new' from above"):
        result = resampled(*battles)
    a, b, new = result.estimate
    np.testing.assert_allclose([a - b, new - a], POINTS * np.log([3, 4.5 / 0.5]))
    assert np.isinf(result.high).tolist() == [False, False, True]
    assert np.isfinite(result.low).all()
    assert result.ranks["new"].high > 1


def test_a_winless_group_is_open_below():
    ring = [(a, b, 9) for a, b in ("ab", "bc", "ca", "xy", "yx")]
    with pytest.warns(pf.UndefinedMetricWarning, match="rating of 'x', 'y' from below"):
        result = resampled(*record(*ring, ("a", "x", 9)))
    assert np.isinf(result.low).tolist() == [False, False, False, True, True]


def test_sets_that_never_met_have_no_ratings():
    battles = record(*((a, b, 5) for a, b in ("ab", "bc", "ca", "xy", "yx")))
    with pytest.warns(pf.UndefinedMetricWarning, match="2 sets that never met.* 'x', 'y'"):
        result = resampled(*battles)
    assert np.isnan([result.estimate, result.low, result.high]).all()
    assert {rank.rank for rank in result.ranks.values()} == {None}


def test_a_system_whose_battles_have_no_weight_has_no_rating():
    with pytest.warns(pf.UndefinedMetricWarning, match="no battle of 'a'"):
        found = rate(list("abc"), list("bcb"), [1, 1, 1], sample_weight=[0, 10, 1])
    np.testing.assert_allclose(found, [np.nan, 1200, 800])


def test_resamples_with_no_loss_are_kept_and_counted():
    result = resampled(*record(("a", "b", 19), ("b", "a", 1)), n_resamples=999)
    gaps = np.subtract(*result.bootstrap_distribution) / POINTS
    unbeaten = np.isclose(gaps, math.log(20.5 / 0.5))
    assert codes(result)["virtual_ties"].counts["resamples"] == unbeaten.sum()
    assert unbeaten.mean() == pytest.approx(0.95**20, abs=0.05)
    losses = 20 * special.expit(-gaps[~unbeaten])
    np.testing.assert_allclose(losses, losses.round(), atol=1e-8)
    # The resamples alone would end at odds of 41, and Clopper and Pearson's interval ends at 790.
    exact = special.logit(stats.binomtest(19, 20).proportion_ci().high)
    assert (result.high[0] - result.low[1]) / POINTS == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("design", ["cluster", "strata"])
def test_whole_clusters_are_drawn_and_strata_keep_their_size(design):
    """One voter is for a by three to one, and the other for b."""
    battles = ["a"] * 800, ["b"] * 800, [1, 1, 1, 0] * 100 + [0, 0, 0, 1] * 100
    result = resampled(*battles, **{design: np.arange(800) // 400}, n_resamples=999)
    gaps = np.subtract(*result.bootstrap_distribution) / POINTS
    if design == "cluster":
        assert set(np.exp(gaps).round(6)) == {0.333333, 1, 3}
    else:
        assert gaps.std() == pytest.approx(4 * (3 / 16 / 800) ** 0.5, rel=0.07)


def test_the_result_is_ranked_wherever_it_is_shown():
    pairs = ("z", "m", 90), ("m", "z", 10), ("m", "a", 51), ("a", "m", 49)
    result = pickle.loads(pickle.dumps(resampled(*record(*pairs))))
    ranks = {"z": (1, 1, 1), "m": (2, 2, 3), "a": (3, 2, 3)}
    assert [(name, r.rank, r.low, r.high) for name, r in result.ranks.items()] == [
        (name, *own) for name, own in ranks.items()
    ]
    assert result.labels == ["a", "m", "z"]
    assert [line[0] for line in str(result).splitlines()[3:6]] == ["z", "m", "a"]
    assert "3 [2, 3]" in str(result)
    assert "3 [2, 3]" in result._repr_html_()
    assert result.to_polars()["label"].to_list() == ["z", "m", "a"]
    stored = json.loads(json.dumps(result.to_dict()))
    assert stored["ranks"]["m"] == {"rank": 2, "low": 2, "high": 3}
    assert "ranks" not in pf.bootstrap("mean", [1, 2], **QUICK).to_dict()


@pytest.mark.parametrize("method", ["percentile", "basic", "normal", "BCa", "studentized"])
def test_named_methods_agree_with_the_normal_interval_of_the_log_odds(method):
    result = resampled(*record(("a", "b", 3000), ("b", "a", 2000)), method=method, n_resamples=1999)
    error = POINTS / 2 * math.sqrt(1 / 3000 + 1 / 2000)
    expected = 1000 + POINTS / 2 * math.log(1.5) + np.array([-1.96, 1.96]) * error
    np.testing.assert_allclose([result.low[0], result.high[0]], expected, atol=0.25 * error)


@pytest.mark.parametrize("data", [(["a"], ["b"], [1]), (["a"], ["b"], {"x": [1], "y": [0]})])
def test_compare_points_to_the_ranks(data):
    with pytest.raises(ValueError, match=r"already compares.*\.ranks"):
        pf.compare("bradley_terry", *data)


def test_a_slice_rates_the_systems_that_it_has():
    battles = record(("a", "b", 10), ("b", "a", 1), ("b", "c", 10), ("c", "b", 1))
    frame = dict(zip("xyz", battles, strict=True)) | {"week": [1] * 11 + [2] * 11}
    with pytest.warns(pf.UndefinedMetricWarning, match="slice 1.*no battle of 'c'"):
        weeks = resampled("x", "y", "z", data=frame, by="week")
    np.testing.assert_allclose(weeks[1].estimate, [1200, 800, np.nan])
    assert "undefined_resamples" not in codes(weeks[1])
    np.testing.assert_allclose(weeks[2].estimate, [np.nan, 1200, 800])
    assert [(name, r.rank) for name, r in weeks[2].ranks.items()] == [
        ("b", 1),
        ("c", 2),
        ("a", None),
    ]


def llmfao(shared, name):
    votes = pl.read_csv(shared / "evals" / "pairwise" / name)
    result = resampled(votes["left"], votes["right"], votes["winner"], n_resamples=9)
    ratings = dict(zip(result.labels, result.estimate, strict=True))
    best = np.array([ratings[name] for name in result.ranks][:3])
    return list(result.ranks)[:3], best, 10 ** (best / 400) / (10 ** (result.estimate / 400)).sum()


def test_the_llmfao_leaderboard(shared):
    names, ratings, strengths = llmfao(shared, "crowd-comparisons.csv")
    assert names == ["GPT 4", "Platypus-2 Instruct (70B)", "command"]
    np.testing.assert_allclose(ratings, [1172.13, 1112.45, 1110.17], rtol=0, atol=0.005)
    # The published fit stopped a little early: its first strength converges to 0.041218.
    np.testing.assert_allclose(strengths, [0.041215, 0.029233, 0.028852], rtol=0, atol=4e-6)
    assert round(strengths[0], 6) == 0.041218


def test_the_llmfao_verdicts_of_gpt_4_converge(shared):
    """The published 0.192920 is from too few iterations, and 20,000 give this."""
    assert round(llmfao(shared, "gpt4-crowd-comparisons.csv")[2][0], 6) == 0.200231
