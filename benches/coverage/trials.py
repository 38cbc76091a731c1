"""Runs a cell's data sets through the public functions."""

from functools import partial

import numpy as np

import puma_fast as pf
from benches.coverage import bands, shapes, targets

RESAMPLES = 999
# A ratio of widths on the same data varies little, so BCa runs on one data set in this many.
BCA_EVERY = 10
# The study takes these of latencies, but the metrics cannot know that less is better.
UNDIRECTED = ("p95", "p99")


class Unavailable(Exception):
    """The cell has no figure, for the reason given."""


def truth_of(cell):
    """The population's value, and the options that every data set gets."""
    whole, options = cell.population.whole, dict(cell.options)
    if not callable(whole):
        return whole, options
    columns, keywords = whole(cell.generator(0))
    if cell.kind == "band":
        return bands.true_curve(cell.metric, *columns, **keywords), options
    if cell.metric.endswith(("_macro", "_per_class")) and np.ndim(columns[0]) == 1:
        # No interval can allow for a class that is neither seen nor declared.
        options["labels"] = np.unique(columns[0])

    def score(*data):
        return pf.score(cell.metric, *data, **keywords, **options)

    if cell.kind == "ranks":
        return np.array([pf.score(cell.metric, column) for column in columns]), options
    if cell.kind == "rating ranks":
        return score(*columns), options
    if cell.kind == "score":
        return _entry(cell, score(*columns)), options
    *shared, first, second = columns
    first, second = (own if isinstance(own, tuple) else (own,) for own in (first, second))
    gap = score(*shared, *first) - score(*shared, *second)
    return round(gap, 12), options


def _entry(cell, value):
    return value if cell.entry is None else value[cell.entry]


def _ends(cell, result):
    return [_entry(cell, end) for end in result.confidence_interval]


def _bootstrap(cell, columns, **options):
    return pf.bootstrap(cell.metric, *columns, n_resamples=RESAMPLES, **options)


def _compare(cell, columns, systems=2, **options):
    named = {f"s{i}": column for i, column in enumerate(columns[-systems:])}
    shared = columns[:-systems]
    return pf.compare(cell.metric, *shared, named, n_resamples=RESAMPLES, **options)["s0", "s1"]


def _interval(call, cell, result, columns, options):
    low, high = _ends(cell, result)
    trial = {"low": low, "high": high, "bca": np.nan}
    if cell.held_to_width and options["rng"] % BCA_EVERY == 0:
        low, high = _ends(cell, call(cell, columns, method="BCa", **options))
        trial["bca"] = high - low
    return trial


def score(cell, truth, columns, options):
    result = _bootstrap(cell, columns, **options)
    if np.isnan(_entry(cell, result.estimate)):
        return None
    trial = _interval(_bootstrap, cell, result, columns, options)
    if targets.NEAR in cell.aims:
        plain = _bootstrap(cell, columns, method="percentile", **options).bootstrap_distribution
        trial.update(least=plain.min(), most=plain.max())
    return trial


def difference(cell, truth, columns, options):
    result = _compare(cell, columns, **options)
    if np.isnan(result.difference):
        return None
    trial = {"p": result.pvalue, **_interval(_compare, cell, result, columns, options)}
    for aim in cell.aims:
        if aim.peer:
            trial["peer"] = aim.peer(*columns)
    return trial


def verdict(cell, truth, columns, options):
    """The first system is the new one, and the worse."""
    direction = False if cell.metric in UNDIRECTED else None
    result = _compare(cell, columns, higher_is_better=direction, **options)
    if np.isnan(result.difference):
        return None
    return {"passed": result.verdict(abs(truth)) == "passed"}


def corrected(cell, truth, columns, options):
    """Every column after the truth is a system."""
    return {"p": _compare(cell, columns, len(columns) - 1, **options).adjusted_pvalue}


def _missed_ranks(truth, ranks):
    """The truth is every system's score. The trial's own is how many ranks were missed."""
    places = 1 + (truth[:, None] > truth + 1e-6).sum(axis=0)
    ties = (np.abs(truth[:, None] - truth) <= 1e-6).sum(axis=0) - 1
    missed = sum(
        rank.low > places[system] or rank.high < places[system] + ties[system]
        for system, rank in ranks.items()
    )
    return {"truth": missed, "low": 0, "high": 0}


def rating_ranks(cell, truth, columns, options):
    return _missed_ranks(truth, _bootstrap(cell, columns, **options).ranks)


def ranks(cell, truth, columns, options):
    """Every column is a system."""
    named = {f"s{i}": column for i, column in enumerate(columns)}
    found = pf.compare(cell.metric, named, higher_is_better=True, n_resamples=RESAMPLES, **options)
    return _missed_ranks(truth, {i: found.ranks[name] for i, name in enumerate(named)})


def sliced(cell, truth, columns, options):
    """The least p-value of any slice. It is far out in a tail, so it takes 9,999 resamples."""
    *shared, first, second = columns
    found = pf.compare(cell.metric, *shared, {"first": first, "second": second}, **options)
    return {"p": np.nanmin([own["first", "second"].adjusted_pvalue for own in found.values()])}


KINDS = {
    "rating ranks": rating_ranks,
    "ranks": ranks,
    "score": score,
    "difference": difference,
    "verdict": verdict,
    "band": partial(bands.trial, resamples=RESAMPLES),
    "many": corrected,
    "detectable": corrected,
    "sliced": sliced,
}


def _at_detectable(cell):
    """Draws from the population whose gap is the one that the cell's pilot calls detectable."""
    (truth, *systems), _ = cell.population.draw(None, cell.n)
    gap = _compare(cell, [truth, *systems], len(systems), rng=0).minimum_detectable
    if not gap <= 1:
        raise Unavailable("no difference is called detectable")
    discordant = max(gap, np.mean(systems[0] != systems[1]))
    population = shapes.discordant((discordant + gap) / 2, (discordant - gap) / 2)

    def draw(rng, n):
        columns, keywords = population.draw(rng, n)
        return columns + columns[-1:] * (len(systems) - 2), keywords

    return draw


def run(cell, sets, truth, options):
    """An array for each thing measured, over the data sets whose score is defined."""
    draw = _at_detectable(cell) if cell.kind == "detectable" else cell.population.draw
    rng, trials = cell.generator(cell.n), []
    for seed in range(max(1, round(sets * cell.share))):
        columns, keywords = draw(rng, cell.n)
        trial = KINDS[cell.kind](cell, truth, columns, {**keywords, **options, "rng": seed})
        if trial:
            trials.append({"truth": truth, **trial})
    if not trials:
        raise Unavailable("no data set has a score")
    return {key: np.array([trial[key] for trial in trials]) for key in trials[0]}
