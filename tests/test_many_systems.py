"""Many pairs are worked on together, and must come out as each would by itself."""

import numpy as np
import pytest

import puma_fast as pf
from puma_fast._hypothesis import resampled
from puma_fast._intervals import pairs
from puma_fast._kernels import kernels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("length", [1, 2, 7, 100, 3001])
@pytest.mark.parametrize("distinct", [1, 3, 10**6])
def test_order_statistics_are_those_of_a_sort(length, distinct):
    rng = np.random.default_rng(0)
    values = rng.integers(distinct, size=(10, length)) - distinct / 2
    values[1], values[2, 0], values[3, -1] = np.sort(values[1]), np.inf, -np.inf
    values[5, 1::2], values[5, 2::4], values[6, length // 2] = np.nan, -np.nan, 1e300
    values[7], values[8] = values[7] * 5e-324, values[8] / distinct * 2 * 1.7e308
    values[9] = np.where(values[9] > 0, np.inf, -np.inf)
    last = np.count_nonzero(~np.isnan(values), axis=1)[:, None] - 1
    places = (last * np.array([0, 0, 1, 0.5, 0.3, 0.01, 1])).astype(np.int64)
    found = np.empty(places.shape)
    kernels.order_statistics(values, places, found)
    np.testing.assert_array_equal(found, np.take_along_axis(np.sort(values), places, 1))


def answers(metric, rows=200):
    """Among them are twins, near twins and, for labels, one that is always right."""
    rng = np.random.default_rng(0)
    if metric == "mae":
        y = rng.normal(size=rows)
        own = list(y + rng.normal(size=(4, rows)) * [[1e6], [1], [1], [2]])
        return y, dict(zip("abcdef", [*own, own[1], own[1] + 1e-9], strict=True))
    y = rng.choice(3, rows, p=[0.6, 0.39, 0.01])
    own = [np.where(rng.random(rows) < 0.7, y, rng.integers(3, size=rows)) for _ in range(4)]
    return y, dict(zip("abcdef", [*own, own[1], y], strict=True))


@pytest.mark.parametrize("metric", ["mae", "accuracy"])
def test_every_pair_has_the_cohens_d_of_its_items(metric):
    y, systems = answers(metric)
    items = {s: np.abs(y - p) if metric == "mae" else 1.0 * (y == p) for s, p in systems.items()}
    for found in pf.compare(metric, y, systems, n_resamples=9, rng=0):
        gaps = items[found.first] - items[found.second]
        expected = gaps.mean() / gaps.std(ddof=1) if gaps.any() else 0
        assert found.effect_size == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("against", [None, "c"])
@pytest.mark.parametrize("metric", ["mae", "f1_macro"])
def test_every_pair_has_its_own_exact_pvalue(metric, against):
    y, systems = answers(metric, 6)
    options = {"against": against, "test": "permutation", "n_resamples": 99, "rng": 0}
    for found in pf.compare(metric, y, systems, **options):
        a, b = systems[found.first], systems[found.second]
        swaps = np.arange(64)[:, None] >> np.arange(6) & 1
        null = [
            pf.score(metric, y, np.where(swap, b, a)) - pf.score(metric, y, np.where(swap, a, b))
            for swap in swaps
        ]
        assert found.pvalue == np.mean(np.abs(null) >= abs(null[0]) * (1 - 1e-12) - 1e-14)


def test_weighted_means_are_swapped_as_any_other_metric(monkeypatch):
    y, systems = answers("mae")
    options = {"sample_weight": np.random.default_rng(1).random(200), "n_resamples": 299, "rng": 0}
    options["test"] = "permutation"
    found = [difference.pvalue for difference in pf.compare("mae", y, systems, **options)]
    monkeypatch.setattr(resampled, "_nulls_of_means", resampled._nulls)
    assert found == [difference.pvalue for difference in pf.compare("mae", y, systems, **options)]


@pytest.mark.parametrize("options", [{}, {"method": "BCa"}, {"cluster": np.arange(30) // 3}])
@pytest.mark.parametrize("metric", ["mae", "f1_per_class"])
def test_a_pair_is_the_same_in_a_batch_and_alone(monkeypatch, metric, options):
    y, systems = answers(metric, 30)

    def compared():
        found = pf.compare(metric, y, systems, n_resamples=199, rng=0, **options)
        return found.to_dict(), [d.verdict(0.5) for d in found if metric == "mae"]

    together = compared()
    monkeypatch.setattr(pairs, "_MOST_VALUES", 1)
    assert compared() == together
