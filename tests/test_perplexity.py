import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import puma_fast as pf


def synthetic(seed, items=200):
    rng = np.random.default_rng(seed)
    return [-rng.exponential(rng.uniform(1, 2), rng.integers(1, 40)) for _ in range(items)]


@pytest.mark.parametrize("container", [list, tuple, iter, pd.Series, pl.Series, pa.array])
def test_tokens_are_pooled_and_nulls_skipped(container):
    pooled = pf.score("perplexity", container([[-3.0], [-1.0, -1.0, -1.0]]))
    assert pooled == pytest.approx(4.481689)
    assert pf.score("perplexity", container([[None, 0.0, -2.0]])) == pytest.approx(math.e)


def test_a_uniform_choice_among_k_has_perplexity_k():
    table = np.full((3, 5), -math.log(50))
    table[0, 2:] = np.nan
    assert pf.score("perplexity", table) == pytest.approx(50)


def test_what_is_left_out_is_counted():
    result = pf.bootstrap("perplexity", [[-1], [], [None], [-3], None], missing="drop", rng=0)
    assert (result.estimate, result.n) == (pytest.approx(math.exp(2)), 2)
    assert result.notes[:3] == [
        "1 token with no log-probability left out.",
        "2 items with no scored token left out.",
        "1 missing prediction dropped.",
    ]


def test_the_placeholder_is_flagged():
    logprobs = [[-9999.0, -1.0], [-1.0], [-2.0]]
    with pytest.warns(UserWarning, match="-9999 for 1 token"):
        assert pf.score("perplexity", logprobs) == math.inf
    with pytest.warns(UserWarning, match="-9999 for 1 token"):
        assert pf.bootstrap("perplexity", logprobs, rng=0).estimate == math.inf


@pytest.mark.parametrize(
    ("logprobs", "error", "message"),
    [
        ([[-1], [-1, 0.5]], ValueError, r"logprobs\[1\] has the positive value 0.5"),
        ([[-1, -math.inf]], ValueError, "infinite"),
        ([-1.0, -2.0], TypeError, r"single text a list of that one list"),
        (["text"], TypeError, "list of log-probabilities"),
        ([[{"logprob": -1}]], TypeError, "real numbers"),
        ([[-1], None], ValueError, 'missing="drop"'),
        ([[], [None]], ValueError, "no scored token"),
        ([], ValueError, "empty"),
    ],
)
def test_bad_input(logprobs, error, message):
    with pytest.raises(error, match=message):
        pf.score("perplexity", logprobs)


def test_bootstrap_resamples_whole_items():
    logprobs = synthetic(0)
    expected = stats.bootstrap(
        ([item.sum() for item in logprobs], [len(item) for item in logprobs]),
        lambda sums, tokens, axis: np.exp(-sums.sum(axis) / tokens.sum(axis)),
        paired=True,
        rng=0,
    )
    result = pf.bootstrap("perplexity", logprobs, method="BCa", rng=0)
    assert result.confidence_interval == pytest.approx(expected.confidence_interval, abs=0.03)


def test_compare():
    base = synthetic(1)
    result = pf.compare("perplexity", {"base": base, "tuned": [x * 0.9 for x in base]}, rng=0)
    loss = -np.concatenate(base).mean()
    difference = result["base", "tuned"]
    assert difference.difference == pytest.approx(math.exp(loss) - math.exp(0.9 * loss))
    assert difference.confidence_interval.low > 0
    assert difference.pvalue < 0.001
