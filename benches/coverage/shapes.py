"""Synthetic populations that each press on one weak point."""

import numpy as np
from scipy.special import expit

from benches.coverage.population import Population, generated, grouped, table
from benches.coverage.scenarios import answers

# The truth, then two systems: only the first right, only the second, both, and neither.
_OUTCOMES = np.array([[1, 1, 1, 1], [1, 0, 1, 0], [0, 1, 1, 0]])


def discordant(wins, losses):
    rest = max(0.0, 1 - wins - losses)
    shares = np.array([wins, losses, 0.9 * rest, 0.1 * rest])
    name = f"wins {wins:.1%}, loses {losses:.1%}"
    return table(name, lambda: (*_OUTCOMES, shares), wins + losses)


def pilot(wins, losses, systems=2):
    """One fixed data set. Further systems copy the second, which costs Holm's method the most."""

    def generate(rng, n):
        truth, first, second = np.repeat(_OUTCOMES, [wins, losses, n - wins - losses, 0], axis=1)
        return [truth, first] + [second] * (systems - 1)

    return generated(f"won {wins}, lost {losses}, {systems} systems", generate, truth=np.nan)


def field(systems):
    """The first system is right 90% of the time, the second 50%, and the rest lie between."""
    rates = np.r_[0.9, np.linspace(0.5, 0.85, systems - 1)]

    def generate(rng, n):
        return [np.ones(n, int), *(rng.random((systems, n)) < rates[:, None]).astype(int)]

    return generated(f"{systems} systems", generate, truth=0.4)


def coin(rate):
    def generate(rng, n):
        return [1.0 * (rng.random(n) < rate)]

    return generated(f"0/1 at {rate}", generate, min(rate, 1 - rate), rate)


def repeated(rate, samples, concentration):
    """Each item has its own rate. The lower the concentration, the more its samples agree."""

    def generate(rng, n):
        own = rng.beta(concentration * rate, concentration * (1 - rate), n)
        item = np.repeat(np.arange(n), samples)
        return 1.0 * (rng.random(len(item)) < own[item]), item

    name = f"items x {samples} samples at {rate}, correlation {1 / (1 + concentration):.2f}"
    return grouped(name, generate, rate)


def lost_items(share, runs):
    """The first system fails every run of some items, and otherwise matches the second."""

    def generate(rng, n):
        item = np.repeat(np.arange(n), runs)
        second = 1.0 * (rng.random(len(item)) < 0.9)
        return second * (rng.random(n) >= share / 0.9)[item], second, item

    return grouped(f"items x {runs} runs, {share:.0%} lost", generate, -share)


def projects(name, sizes):
    """Two equal systems, of which each project favours one."""

    def generate(rng, n):
        project = np.repeat(np.arange(n), sizes(n))
        effect = rng.normal(0, 0.5, n)[project]
        right = rng.random((2, len(project))) < expit(1.4 + np.array([effect, -effect]))
        return *(1.0 * right), project

    return grouped(name, generate, 0.0)


def even_classes(classes, recall):
    """Errors fall evenly on the other classes, so macro-F1 equals the recall."""

    def generate(rng, n):
        truth = np.arange(n) % classes
        return truth, answers(rng, truth, np.full(classes, recall))

    return generated(f"{classes} equal classes, recall {recall}", generate, 1 / classes, recall)


def constant_guess(classes):
    def generate(rng, n):
        return np.arange(n) % classes, np.zeros(n, int)

    truth = 2 / (classes + 1) / classes
    return generated(f"{classes} equal classes, a constant guess", generate, 1 / classes, truth)


def time_out(seconds):
    """Calls at 33 tokens a second, of which exactly one returns nothing after a long wait."""

    def draw(rng, n):
        tokens = rng.integers(80, 121, n)
        taken = tokens * 0.03 * rng.lognormal(0, 0.05, n)
        tokens[0], taken[0] = 0, seconds
        return (tokens, taken), {}

    return Population(f"one time-out of {seconds} s", draw, np.nan, rarest=0)


def forgotten_class(share, lost):
    """The first system copies the second, but misses more of a rare class."""
    shares = np.array([0.45, 0.35, 0.2 - share, share])

    def generate(rng, n):
        truth = rng.choice(4, n, p=shares)
        second = np.where(rng.random(n) < 0.8, truth, rng.choice(4, n, p=shares))
        return truth, np.where((truth == 3) & (rng.random(n) < lost), 0, second), second

    return generated(f"a class of {share:.0%} loses {lost:.0%} of its hits", generate, share)


def ratings(shares):
    """On a scale from 1."""
    marks, shares = np.arange(1.0, len(shares) + 1), np.array(shares)
    name = f"ratings to {len(marks)}, {shares[-1] / shares.sum():.0%} at the top"
    return table(name, lambda: (marks, shares), shares.min() / shares.sum())


def pareto(shape):
    def generate(rng, n):
        return np.zeros(n), 1 + rng.pareto(shape, n)

    return generated(f"Pareto tail of index {shape}", generate, 0.01)
