"""Synthetic populations for the coverage study.

A scenario takes a Generator, a number of rows and each row's project effect, which is zero
unless the rows are clustered. It returns a metric's data.
"""

from functools import partial

import numpy as np

POINTS = np.array([1, 2, 3, 5, 8, 13, 20, 40.0])
POINT_SHARES = np.array([0.18, 0.22, 0.22, 0.18, 0.11, 0.06, 0.02, 0.01])


def answers(rng, truth, recall, effect=0.0):
    """Right with the class's recall, shifted on the logit scale; otherwise a common wrong class."""
    recall = np.asarray(recall)
    right = rng.logistic(size=len(truth)) < np.log(recall / (1 - recall))[truth] + effect
    wrong = (truth + rng.integers(1, len(recall), len(truth))) % len(recall)
    return np.where(right, truth, wrong)


def labels(shares, recall, rng, n, effect):
    """Wrong answers name a class about as often as it occurs, as a model's do."""
    shares, recall = np.array(shares) / np.sum(shares), np.asarray(recall)
    truth, wrong = rng.choice(len(shares), (2, n), p=shares)
    wrong = np.where(wrong == truth, (truth == 0).astype(int), wrong)
    right = rng.logistic(size=n) < np.log(recall / (1 - recall))[truth] + effect
    return truth, np.where(right, truth, wrong)


def scores(share, gap, spread, rng, n, effect):
    truth = rng.random(n) < share
    return truth, rng.normal(size=n) * np.where(truth, spread, 1) + (gap + effect) * truth


def points(noise, rng, n, effect, whole=False):
    """Story points, and estimates that are off by a random factor."""
    truth = rng.choice(POINTS, n, p=POINT_SHARES)
    estimate = truth**0.8 * np.exp(0.2 + noise * np.exp(effect / 2) * rng.normal(size=n))
    return truth, np.rint(estimate) if whole else estimate


def heavy(sigma, rng, n, effect):
    """Lognormal errors. Their skewness is 7 at sigma = 1.04."""
    truth = rng.choice(POINTS, n, p=POINT_SHARES)
    return truth, truth + rng.choice([-1, 1], n) * rng.lognormal(effect / 2, sigma, n)


def rare(share, recall):
    return partial(labels, [0.45, 0.35, 0.2, share], [0.85, 0.75, 0.7, recall])


COMMON = partial(labels, [0.35, 0.25, 0.2, 0.2], [0.85, 0.75, 0.7, 0.6])
TWENTY = partial(labels, 1 / np.arange(1, 21), np.linspace(0.9, 0.5, 20))
BALANCED = partial(scores, 0.4, 1.2, 1.0)
POINTS_OFF = partial(points, 0.5)
ESTIMATION = ("mae", "mdae", "sa", "spearman")

# Name, metrics, population, and the spread of the effect over 8 projects (0: rows are independent).
TUNING = [
    ("4 common classes", ("f1_macro", "accuracy"), COMMON, 0),
    ("a class of 0.8%, recall .2", ("f1_macro",), rare(0.008, 0.2), 0),
    ("a class of 0.8%, recall .5", ("f1_macro",), rare(0.008, 0.5), 0),
    ("a class of 0.8%, recall .85", ("f1_macro", "accuracy"), rare(0.008, 0.85), 0),
    ("20 classes", ("f1_macro", "accuracy"), TWENTY, 0),
    ("8 clusters", ("f1_macro", "accuracy"), COMMON, 0.7),
    ("40% positive", ("roc_auc",), BALANCED, 0),
    ("2% positive", ("roc_auc",), partial(scores, 0.02, 1.8, 1.0), 0),
    ("8 clusters", ("roc_auc",), BALANCED, 0.4),
    ("story points", ESTIMATION, POINTS_OFF, 0),
    ("heavy tails", ESTIMATION, partial(heavy, 1.04), 0),
    ("8 clusters", ESTIMATION, POINTS_OFF, 0.5),
]

# Written down before `auto` was tuned, and run only afterwards.
HELD_OUT = [
    ("binary, 95% right", ("f1_macro", "accuracy"), partial(labels, [0.7, 0.3], [0.97, 0.9]), 0),
    ("two classes of 2%", ("f1_macro",), partial(labels, [50, 46, 2, 2], [0.9, 0.8, 0.7, 0.3]), 0),
    ("20 equal classes", ("f1_macro",), partial(labels, np.ones(20), np.full(20, 0.85)), 0),
    ("8 clusters, a class of 2%", ("f1_macro",), rare(0.02, 0.6), 1.0),
    ("10% positive, unequal spread", ("roc_auc",), partial(scores, 0.1, 2.8, 1.6), 0),
    ("whole-number estimates", ESTIMATION, partial(points, 0.7, whole=True), 0),
    ("8 clusters, skewed errors", ESTIMATION, partial(heavy, 0.7), 0.6),
]


# True nulls: each returns the truth and two systems whose metric is equal in the population.


def alike_labels(recall, rng, n, effect, shares=None):
    truth = rng.choice(len(recall), n, p=shares)
    return truth, answers(rng, truth, recall, effect), answers(rng, truth, recall, -effect)


def mirrored_labels(rng, n, effect):
    """Equal classes, of which each system is good at the other's worst."""
    truth, recall = rng.integers(4, size=n), np.array([0.95, 0.85, 0.65, 0.45])
    return truth, answers(rng, truth, recall), answers(rng, truth, recall[::-1])


def binormal(spread, rng, n, effect):
    """The AUC depends on gap / sqrt(1 + spread^2) alone."""
    truth, shared = rng.random(n) < 0.3, rng.normal(size=n)

    def system(spread, effect):
        noise = 0.6 * shared + 0.8 * rng.normal(size=n)
        return noise * np.where(truth, spread, 1) + (0.8 * np.hypot(1, spread) + effect) * truth

    return truth, system(1, effect), system(spread, -effect)


def lognormal_errors(sigmas, same, rng, n, effect):
    """Errors with the `same` "mean" or "median", and spreads that may differ."""
    truth = rng.choice(POINTS, n, p=POINT_SHARES)

    def system(sigma, effect):
        centre = effect - (sigma**2 / 2 if same == "mean" else 0)
        return truth + rng.choice([-1, 1], n) * rng.lognormal(centre, sigma, n)

    return truth, system(sigmas[0], effect), system(sigmas[1], -effect)


ALIKE = partial(alike_labels, [0.85, 0.75, 0.7, 0.6])
NULLS = [
    ("alike", ("f1_macro", "accuracy"), ALIKE, 0),
    ("alike, a class of 1%", ("f1_macro",), partial(ALIKE, shares=[0.45, 0.34, 0.2, 0.01]), 0),
    ("alike, 20 classes", ("f1_macro",), partial(alike_labels, np.linspace(0.9, 0.5, 20)), 0),
    ("good at different classes", ("f1_macro", "accuracy"), mirrored_labels, 0),
    ("8 clusters", ("f1_macro", "accuracy"), ALIKE, 0.5),
    ("alike", ("roc_auc",), partial(binormal, 1), 0),
    ("different spreads", ("roc_auc",), partial(binormal, 2), 0),
    ("8 clusters", ("roc_auc",), partial(binormal, 1), 0.3),
    ("alike, heavy tails", ESTIMATION, partial(lognormal_errors, (1.04, 1.04), "mean"), 0),
    ("different spreads", ("mae", "sa"), partial(lognormal_errors, (0.4, 0.9), "mean"), 0),
    ("different spreads", ("mdae",), partial(lognormal_errors, (0.3, 1.2), "median"), 0),
    ("8 clusters", ESTIMATION, partial(lognormal_errors, (0.7, 0.7), "mean"), 0.2),
]
