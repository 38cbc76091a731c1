"""Cells for multilabel data, specificity and weighted kappa."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from benches.coverage import real
from benches.coverage import targets as t
from benches.coverage.differences import BOUNDED, difference, flags
from benches.coverage.one_system import score
from benches.coverage.population import Population, generated, rows

PLAIN, EQUAL = dict.fromkeys((50, 200), t.SCORE), dict.fromkeys((50, 200), t.LEVEL)
EVERY = "accuracy hamming_loss f1_micro f1_macro f1_weighted f1_samples"
SOME = "hamming_loss f1_micro f1_macro f1_samples"
POPULATION = 200_000


def _tags(shares, recalls, rng, n, effect=None):
    """Labels tend to come together, and so do errors. False alarms are about as many as misses."""
    busy, hard = rng.choice([0.5, 1.5], (2, n, 1))
    hard = hard if effect is None else effect[:, None]
    truth, shared = rng.random((n, len(shares))) < shares * busy, rng.random((n, len(shares)))
    luck = (
        np.where(rng.random(truth.shape) < 0.3, rng.random(truth.shape), shared) for _ in recalls
    )
    misses = ((1 - recall) * hard for recall in recalls)
    each = zip(luck, misses, strict=True)
    return truth, *(np.where(truth, own > miss, own < miss * shares) for own, miss in each)


def _tagged(name, shares, *recalls):
    generate = partial(_tags, np.array(shares), recalls)
    truth = 0.0 if recalls[1:] == recalls[:1] else lambda rng: (generate(rng, POPULATION), {})
    # The rarest outcome is an error on the rarest label.
    return generated(name, generate, min(shares) * (1 - max(recalls)), truth)


def _in_projects(rng, n):
    cluster = np.arange(n) % 20
    effect = rng.uniform(0.5, 1.5, 20)[cluster]
    return _tags(COMMON, [0.75], rng, n, effect), {"cluster": cluster}


def _words(count, *names):
    """Which of the reference's commonest words each segment has."""
    texts = [[set(re.findall(r"\w+", s.lower())) for s in own] for own in real.translations(*names)]
    found = Counter(word for words in texts[0] for word in sorted(words)).most_common(count)
    return [np.array([[word in words for word, _ in found] for words in own]) for own in texts]


def _translated(count, *systems):
    load = partial(_words, count, "ref.A", *(f"hyp.{system}" for system in systems))
    return rows(f"WMT22 {count} commonest words, {' - '.join(systems)}", load, 0.01)


def _sizes(project, *methods):
    name = f"{project} in 5 sizes, {' - '.join(methods)}"
    return rows(name, partial(real.sizes, project, *methods), 0.02)


def _ratings(spreads, rng, n):
    quality = rng.normal(size=n)
    cuts = [-1.2, -0.4, 0.4, 1.2]
    return [np.digitize(quality + s * rng.normal(size=n), cuts) for s in (0, *spreads)]


def _with_slips(rng, n):
    truth, close = _ratings([0.3], rng, n)
    return truth, np.where(rng.random(n) < 0.02, rng.integers(5, size=n), close)


def _kappas(make, population, aims):
    """The scale is declared, as a small sample may lack a step."""
    cells = []
    for weights in ("linear", "quadratic"):
        named = replace(population, name=f"{population.name}, {weights}")
        cells += make("cohen_kappa", named, aims, options={"weights": weights, "labels": range(5)})
    return cells


COMMON = np.linspace(0.45, 0.3, 5)
RARE = [0.4, 0.3, 0.2, 0.1, 0.02, 0.01]
ZIPF = 0.5 / np.arange(1, 31)
PROJECTS = Population(
    "5 tags in 20 clusters",
    _in_projects,
    lambda rng: (_tags(COMMON, [0.75], rng, POPULATION), {}),
    clustered=True,
)
LARGE_ISSUES = partial(real.flagged, "mesos", GBR=6)

CELLS = [
    *score(EVERY, _tagged("5 common tags", COMMON, 0.7), PLAIN),
    *score(EVERY, _tagged("5 common tags, 98% found", COMMON, 0.98), PLAIN),
    *score(f"{SOME} precision_macro", _tagged("tags of 1% and 2%", RARE, 0.7), PLAIN),
    *score("f1_per_class", _tagged("tags of 1% and 2%", RARE, 0.7), {200: t.SCORE}, entry=4),
    *score(f"{SOME} recall_macro", _tagged("30 Zipf tags", ZIPF, 0.7), PLAIN),
    *score(SOME, _tagged("3 tags, most rows without", [0.04, 0.03, 0.02], 0.7), PLAIN),
    *score(SOME, PROJECTS, {200: t.SCORE}),
    *score(f"{SOME} precision_samples recall_samples", _translated(12, "LT22"), PLAIN),
    *difference(EVERY, _tagged("5 common tags, two systems", COMMON, 0.75, 0.7), BOUNDED),
    *difference(SOME, _tagged("tags of 1% and 2%, two systems", RARE, 0.8, 0.7), BOUNDED),
    *difference(SOME, _tagged("tags of 1% and 2%, alike", RARE, 0.7, 0.7), EQUAL),
    *difference(SOME, _translated(12, "PROMT", "LT22"), BOUNDED),
    *score("specificity", rows("mesos large issues, GBR from 6", LARGE_ISSUES, 0.02), PLAIN),
    *difference("specificity", flags("mule", 0.05, XGBR=4, GBR=6), BOUNDED),
    *_kappas(score, generated("five ratings", partial(_ratings, [0.8]), 0.1), PLAIN),
    *_kappas(score, generated("five ratings, close", partial(_ratings, [0.1]), 0.01), PLAIN),
    *_kappas(score, generated("five ratings, 2% at random", _with_slips, 0.005), PLAIN),
    *_kappas(score, _sizes("mesos", "GBR"), PLAIN),
    *_kappas(difference, _sizes("mule", "GBR", "DTR"), BOUNDED),
]
