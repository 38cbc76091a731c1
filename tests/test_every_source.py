"""Every registered metric through every source, against the same call on arrays.

The data is made from what each metric declares, so a new metric joins by being registered.
"""

import json
import re
import warnings
from datetime import datetime, timedelta
from functools import cache

import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
from commands import run

import puma_fast as pf
from puma_fast._app.study import streaming
from puma_fast._engine.parts import curves, sketch
from puma_fast._inputs.arrays import objects
from puma_fast._messages import InputError, InputTypeError
from puma_fast._metrics import find
from puma_fast._sources import collect, partitions

METRICS = [re.sub(r"(?<=[@^])k$|N$", "3", name) for name in pf.list_metrics()]
N = 400
# The first partition lacks the positive class, and the second has no rows.
CHUNKS = (150, 0, 1, 160, 89)
CLASSES = np.array(["task", "epic", "bug"])
NEEDED = {"fpr": 0.2, "precision": 0.4, "beta": 2, "q": 0.9, "pos_label": "bug"}
RESAMPLES = 1999


def labels(rng, truth):
    if truth is None:
        return np.append(
            CLASSES[np.arange(150) % 2], rng.choice(CLASSES, N - 150, p=[5 / 11] * 2 + [1 / 11])
        )
    return np.where(rng.random(N) < 0.7, truth, rng.choice([*CLASSES, "other"], N))


def probabilities(rng, truth, table):
    odds = rng.random((N, 3)) + 0.5 * (truth[:, None] == np.sort(CLASSES))
    shares = odds / odds.sum(axis=1, keepdims=True)
    return shares if table else shares[:, 0]


def texts(rng, truth):
    """No 4-gram matches, so BLEU is smoothed."""
    words = rng.choice(list("abcdefgh"), (N, 7))
    words[:, 3] = "is" if truth is None else "no"
    return objects(map(" ".join, words))


def times(rng, truth):
    """Only the last rows show that the day comes first."""
    starts = [datetime(2024, 3, 1 + row // 20) for row in range(N)]
    hours = np.zeros(N) if truth is None else rng.lognormal(sigma=1.2, size=N).clip(max=90)
    moments = (start + timedelta(hours=h) for start, h in zip(starts, hours, strict=True))
    return objects(f"{moment:%d/%m/%Y %H:%M:%S}" for moment in moments)


# Arguments whose kind does not say enough. The first partition lacks a system, or has no label.
OF_THEIR_OWN = {
    "first": labels,
    "second": lambda rng, first: np.where(
        first == "task", rng.choice(["epic", "story"], N), "story"
    ),
    "outcome": lambda rng, _: rng.choice(["left", "right", "tie"], N),
    "human": lambda rng, _: np.where(np.arange(N) < 150, np.nan, rng.normal(size=N)),
    "judge": lambda rng, human: np.nan_to_num(human) + rng.normal(size=N),
}


def column(argument, definition, rng, truth):
    """Synthetic data of the argument's kind: the truth, or given that a system's answers."""
    if argument.name in OF_THEIR_OWN:
        return OF_THEIR_OWN[argument.name](rng, truth)
    makers = {
        "label": lambda: labels(rng, truth),
        "number": lambda: (0 if truth is None else truth) + rng.lognormal(sigma=1.2, size=N),
        "score": lambda: probabilities(rng, truth, "pos_label" not in definition.options),
        "probability": lambda: probabilities(rng, truth, table=False),
        "text": lambda: texts(rng, truth),
        "reply": lambda: objects("{}" if row < 340 else "{" for row in range(N)),
        "time": lambda: times(rng, truth),
        "ids": lambda: objects(
            [f"d{d}" for d in rng.permutation(9)[: 2 + n % 3]] for n in range(N)
        ),
        "numbers": lambda: objects(list(-rng.exponential(size=1 + n % 4)) for n in range(N)),
        "any": lambda: rng.random((N, 5)) < 0.6,
    }
    return makers[argument.kind]()


def with_gaps(answers):
    if answers.ndim > 1:
        return answers
    gappy = answers.astype(float if answers.dtype.kind == "f" else object)
    gappy[[3, 150, 200, 201]] = None
    return gappy


@cache
def case(metric):
    """The shared columns, two systems' columns, and the options."""
    definition, rng = find(metric), np.random.default_rng(0)
    *shared, last = definition.family.arguments
    truth = [column(argument, definition, rng, None) for argument in shared]
    a, b = (column(last, definition, rng, truth[0] if truth else None) for _ in "ab")
    options = {name: value for name, value in NEEDED.items() if name in definition.options}
    options["missing"] = "wrong" if definition.counts_missing else "drop"
    return truth, with_gaps(a), b, options


def quietly(verb, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return verb(*arguments, n_resamples=RESAMPLES, rng=0, **options)


@cache
def on_arrays(metric):
    truth, a, _, options = case(metric)
    return quietly(pf.bootstrap, metric, *truth, a, **options).to_dict()


def assert_same(found, expected, estimate="estimate"):
    assert found["method"] == expected["method"]
    np.testing.assert_allclose(found[estimate], expected[estimate], rtol=1e-11, atol=1e-14)
    np.testing.assert_allclose(found["standard_error"], expected["standard_error"], rtol=0.15)
    # Each end has a Monte Carlo error of about 0.06 standard errors, and more in a long tail.
    # An infinite end is None here, and so NaN as a float.
    ends, wanted = (np.array([own["low"], own["high"]], float) for own in (found, expected))
    assert np.array_equal(np.isnan(ends), np.isnan(wanted))
    width = np.where(np.isnan(wanted).any(axis=0), 4 * np.array(expected["standard_error"]), 0)
    slack = 0.12 * (width + np.nan_to_num(wanted[1] - wanted[0])) + 1e-12
    assert not (np.abs(ends - wanted) > slack).any()


def assert_same_score(found, expected):
    assert_same(found, expected)
    for key in ("n", "labels", "notes"):
        assert found[key] == expected[key]


def partitioned(values):
    return da.from_array(values, chunks=(CHUNKS, *values.shape[1:]))


@pytest.fixture(params=["few distinct rows", "many distinct rows"])
def dask_limits(request, monkeypatch):
    """Moves the limits, so that 400 rows count as many."""

    def limited(metric):
        if request.param == "many distinct rows":
            monkeypatch.setattr(collect, "FEW_CELLS", 1)
            monkeypatch.setattr(curves, "RANGE_ROWS", 150)
            monkeypatch.setattr(sketch, "POINTS", 64)
            if find(metric).family.discrete:
                monkeypatch.setattr(partitions, "MOST_CELLS", 5)

    with dask.config.set(scheduler="synchronous"):
        yield limited


@pytest.mark.parametrize("metric", METRICS)
def test_a_tally(metric):
    truth, a, _, options = case(metric)
    tally, kinds = pf.Tally(), {argument.kind for argument in find(metric).family.arguments}
    if kinds & {"ids", "numbers"}:
        with pytest.raises((InputError, InputTypeError), match="list"):
            # Two columns of lists could be sets of labels, so only the metric can refuse those.
            tally.update(*truth, a)
            pf.score(metric, tally, **options)
        return
    for rows in np.split(np.arange(N), [150, 151, 311]):
        tally.update(*(values[rows] for values in (*truth, a)))
    found = quietly(pf.bootstrap, metric, tally, **options)
    assert_same_score(found.to_dict(), on_arrays(metric))


@pytest.mark.parametrize("metric", METRICS)
def test_dask(metric, dask_limits):
    dask_limits(metric)
    truth, a, _, options = case(metric)
    found = quietly(pf.bootstrap, metric, *map(partitioned, (*truth, a)), **options)
    assert_same_score(found.to_dict(), on_arrays(metric))
    assert found.signature == on_arrays(metric)["signature"]


def one_per_kind_of_statistic():
    return list({(find(m).family, find(m).prepare): m for m in METRICS}.values())


@pytest.mark.parametrize("metric", [m for m in one_per_kind_of_statistic() if not find(m).ranked])
def test_a_weighted_comparison_on_dask(metric, dask_limits):
    truth, a, b, options = case(metric)
    weights = np.random.default_rng(1).lognormal(sigma=0.5, size=N)

    def compared(held):
        shared = list(map(held, truth))
        systems = {"a": held(a), "b": held(b)}
        return quietly(pf.compare, metric, *shared, systems, sample_weight=held(weights), **options)

    expected = compared(lambda values: values)
    dask_limits(metric)
    found = compared(partitioned)
    assert found.notes == expected.notes
    for system in "ab":
        assert_same_score(found.scores[system].to_dict(), expected.scores[system].to_dict())
    found, expected = (comparison["a", "b"].to_dict() for comparison in (found, expected))
    assert_same(found, expected, "difference")
    assert (found["test"], found["effect_size_name"]) == (
        expected["test"],
        expected["effect_size_name"],
    )
    np.testing.assert_allclose(found["pvalue"], expected["pvalue"], atol=0.1)


@pytest.mark.parametrize("metric", one_per_kind_of_statistic())
def test_clusters_that_span_partitions(metric, monkeypatch):
    truth, a, _, options = case(metric)
    ids = objects(f"project {row % 23}" for row in range(N))
    expected = quietly(pf.bootstrap, metric, *truth, a, cluster=ids, **options)
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    with dask.config.set(scheduler="synchronous"):
        data = map(partitioned, (*truth, a))
        found = quietly(pf.bootstrap, metric, *data, cluster=partitioned(ids), **options)
    assert_same_score(found.to_dict(), expected.to_dict())
    assert found.signature == expected.signature


@pytest.mark.parametrize("metric", one_per_kind_of_statistic())
def test_items_that_span_partitions(metric, monkeypatch):
    truth, a, _, options = case(metric)
    ids = objects(f"item {row % 173}" for row in range(N))
    expected = quietly(pf.bootstrap, metric, *truth, a, item=ids, **options)
    monkeypatch.setattr(collect, "FEW_CELLS", 1)
    with dask.config.set(scheduler="synchronous"):
        data = map(partitioned, (*truth, a))
        found = quietly(pf.bootstrap, metric, *data, item=partitioned(ids), **options)
    assert_same_score(found.to_dict(), expected.to_dict())
    assert (found.signature, found.n) == (expected.signature, 173)


@pytest.mark.parametrize("metric", [m for m in METRICS if not find(m).family.counts_samples])
def test_an_item_counts_once_however_often_it_is_repeated(metric):
    truth, _, b, options = case(metric)
    rows = np.repeat(np.arange(N), 1 + np.arange(N) % 3)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        found = pf.score(metric, *(own[rows] for own in (*truth, b)), item=rows, **options)
        # Weights decide the method of a quantile.
        expected = pf.score(metric, *truth, b, sample_weight=np.ones(N), **options)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def cells(values):
    if values.dtype.kind == "f" and values.ndim == 1:
        return pl.Series(values, nan_to_null=True)
    return pl.Series(values.tolist())


@pytest.mark.parametrize("size", ["small", "streamed"])
@pytest.mark.parametrize("metric", METRICS)
def test_the_command(metric, size, tmp_path, monkeypatch):
    truth, a, _, options = case(metric)
    frame = pl.DataFrame({"y": cells(truth[0]), "p": cells(a)} if truth else {"p": cells(a)})
    for number, rows in enumerate([frame[:150], frame[150:]]):
        rows.write_parquet(tmp_path / f"{number}.parquet")
    if size == "streamed":
        monkeypatch.setattr(streaming, "_SMALL_BYTES", 0)
        monkeypatch.setattr(collect, "FEW_CELLS", 1)
    flags = ["--truth", "y"] if truth else []
    for name in NEEDED.keys() & options:
        given = (
            f"--pos-label {options[name]}"
            if name == "pos_label"
            else f"--option {name}={options[name]}"
        )
        flags += given.split()
    files = sorted(tmp_path.iterdir())
    outcome = run(
        "score", *files, f"--metric {metric} --pred p --resamples {RESAMPLES} --json", flags
    )
    if metric == "bradley_terry":
        assert "only `puma-fast compare` reads" in outcome.refusal()
        return
    (found,), expected = json.loads(outcome.out), on_arrays(metric)
    assert_same(found, expected)
    assert (found["n"], found["labels"]) == (expected["n"], expected["labels"])
    # The command's notes name flags and columns, so only their figures are the same.
    figures = [[re.findall(r"\d[\d,.]*", note) for note in r["notes"]] for r in (found, expected)]
    assert figures[0] == figures[1]
