"""The cells of scenarios.py: each scenario's metrics at the same sizes."""

import numpy as np

from benches.coverage import scenarios, targets
from benches.coverage.cell import Cell
from benches.coverage.population import LARGE, Population

CLUSTERS = 8
# The largest size costs the most and fails the least, unless its clusters stay few.
SHARES = {50: 1, 200: 1, 500: 1, 5000: 0.2}
NULL_SHARES = {50: 1, 200: 0.8, 500: 0.4}
RAREST = {
    "a class of 0.8%, recall .2": 0.008,
    "a class of 0.8%, recall .5": 0.008,
    "a class of 0.8%, recall .85": 0.008,
    "20 classes": 0.014,
    "2% positive": 0.02,
    "binary, 95% right": 0.05,
    "two classes of 2%": 0.02,
    "20 equal classes": 0.05,
    "10% positive, unequal spread": 0.1,
    "alike, a class of 1%": 0.01,
    "alike, 20 classes": 0.05,
}
# These cells have never reached the common floor, and must not fall further.
FLOORS = {
    ("f1_macro", "20 classes", 50): 90.6,
    ("f1_macro", "20 classes", 200): 91.8,
    ("mae", "story points", 50): 91.0,
    ("mae", "8 clusters", 50): 88.4,
    ("mae", "8 clusters", 5000): 91.0,
    ("sa", "story points", 50): 89.8,
    ("sa", "heavy tails", 50): 91.2,
    ("sa", "whole-number estimates", 50): 90.8,
}


def _population(name, generate, spread, truth=None):
    def draw(rng, n):
        cluster = np.arange(n) % CLUSTERS
        effect = spread * rng.normal(size=CLUSTERS)[cluster]
        return generate(rng, n, effect), {"cluster": cluster} if spread else {}

    def whole(rng):
        # With a project of its own for every row, this is the value over all projects.
        return generate(rng, LARGE, spread * rng.normal(size=LARGE)), {}

    value = whole if truth is None else truth
    return Population(name, draw, value, rarest=RAREST.get(name, 1), clustered=bool(spread))


def _scores(listed):
    for name, metrics, generate, spread in listed:
        population = _population(name, generate, spread)
        for metric in metrics:
            for n, share in SHARES.items():
                floor = FLOORS.get((metric, name, n), targets.SYNTHETIC.limit)
                aims = (targets.SYNTHETIC.lowered(floor),)
                yield Cell("score", metric, population, n, aims, share=1 if spread else share)


def _nulls():
    for name, metrics, generate, spread in scenarios.NULLS:
        population = _population(name, generate, spread, 0.0)
        for metric in metrics:
            for n, share in NULL_SHARES.items():
                yield Cell("difference", metric, population, n, (targets.LEVEL,), share=share)


CELLS = [*_scores(scenarios.TUNING), *_nulls()]
HELD_OUT = list(_scores(scenarios.HELD_OUT))
