"""Synthetic inputs that several tables share. Each takes a generator and a number of rows."""

import numpy as np

NAMES = ("bug", "feature", "question", "documentation", "other")
K = len(NAMES)


def labels(rng, rows, systems=1):
    truth = rng.integers(K, size=rows)
    answers = (
        np.where(rng.random(rows) < 0.7, truth, rng.integers(K, size=rows)) for _ in range(systems)
    )
    return truth, *answers


def pairs(rng, rows, systems=1):
    truth = rng.normal(size=rows)
    return truth, *(truth + spread * rng.normal(size=rows) for spread in (1, 1.01)[:systems])


def scores(rng, rows, systems=1):
    truth, *answers = pairs(rng, rows, systems)
    return truth > 0, *(1 / (1 + np.exp(-answer)) for answer in answers)
