"""Cells for verdicts, many systems, slices and the least detectable difference."""

from dataclasses import replace
from functools import partial

import numpy as np

from benches.coverage import real, shapes
from benches.coverage import targets as t
from benches.coverage.cell import cells
from benches.coverage.differences import GPT, TREES
from benches.coverage.population import rows


def verdict(metric, population, *sizes):
    return cells("verdict", metric, population, dict.fromkeys(sizes, t.VERDICT))


def detectable(wins, losses, *sizes, systems=2):
    population = shapes.pilot(wins, losses, systems)
    return cells("detectable", "accuracy", population, dict.fromkeys(sizes, t.DETECTABLE))


def rated(quality, new, base):
    """Ratings go from 0 to 1 here, which gives their mean a direction."""

    def load():
        return [(column - 1) / 4 for column in real.ratings(quality, new, base)]

    return rows(f"SummEval {quality}, {base} to {new}", load)


def _slower(factor):
    (latency,) = real.latencies("itls")
    # Reversed, since a rerun is not slow on the same tokens.
    return factor * latency[::-1], latency


def sliced(metric, population, n, share):
    """200 slices of n rows, where a coin decides for each row which answer is whose."""

    def draw(rng, n):
        (*shared, first, second), keywords = population.draw(rng, 200 * n)
        swapped = rng.random(200 * n) < 0.5
        systems = np.where(swapped, [second, first], [first, second])
        return [*shared, *systems], {**keywords, "by": np.arange(200 * n) % 200}

    equal = replace(
        population, name=f"{population.name}, made equal, 200 slices", draw=draw, whole=0.0
    )
    return cells("sliced", metric, equal, {n: t.SLICES}, share=share)


CELLS = [
    *verdict("accuracy", shapes.discordant(0, 0.01), 30, 50, 200, 500),
    *verdict("accuracy", shapes.discordant(0.02, 0.03), 50, 200, 500),
    *verdict("accuracy", shapes.discordant(0, 0.05), 50, 100, 200),
    *verdict("accuracy", shapes.discordant(0.02, 0.07), 50, 200),
    *verdict("f1_macro", shapes.forgotten_class(0.04, 0.25), 50, 200),
    *verdict("p95", rows("vLLM token latency, 10% slower", partial(_slower, 1.1)), 30, 200),
    *verdict("rmse mdae", TREES, 50, 200),
    *verdict("mean", rated("consistency", "M8", "M22"), 30, 200),
    *cells("many", "accuracy", shapes.field(33), {200: t.MANY}, share=0.01),
    *cells("many", "accuracy", shapes.field(200), {200: t.MANY}, share=0),
    *sliced("accuracy", shapes.discordant(0.1, 0.1), 200, share=0.1),
    *sliced("f1_macro", GPT, 50, share=0.1),
    *sliced("mae", TREES, 50, share=0.4),
    *detectable(1, 0, 50, 200),
    *detectable(2, 1, 50, 200),
    *detectable(3, 3, 50, 200),
    *detectable(6, 5, 200),
    *detectable(12, 10, 200, systems=4),
]
