"""The p-values of textbook tests, to measure power against."""

import numpy as np
from scipy import special


def mcnemar(truth, first, second):
    """Exact and two-sided."""
    first, second = first == truth, second == truth
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    return min(1.0, 2 * special.bdtr(min(wins, losses), wins + losses, 0.5))


def delong(truth, first, second):
    def ordered(scores):
        return np.sign(scores[truth, None] - scores[~truth]) / 2

    gap = ordered(first) - ordered(second)
    variance = sum(side.var(ddof=1) / len(side) for side in (gap.mean(0), gap.mean(1)))
    return 2 * special.ndtr(-abs(gap.mean()) / np.sqrt(variance))
