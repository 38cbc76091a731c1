"""A band that holds at every point of a curve at once: pointwise intervals at a stricter level."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from puma_fast._base import Floats
from puma_fast._intervals.estimate import Estimate


def simultaneous(estimate: Estimate) -> Estimate:
    """The estimate at the level whose band holds the wanted share of the resampled curves."""
    settings = estimate.settings
    missed, sides = 1 - settings.confidence_level, settings.sides
    varied = estimate.distribution.T[estimate.bootstrap_error > 0]
    if len(varied) < 2:
        return estimate
    depths = np.sort(_depths(varied, sides))
    tail = (depths[int(missed * len(depths))] - 1) / (len(depths) + 1)
    # Bonferroni's level always suffices, and stands in where resamples are too few to find one.
    each = np.clip(len(sides) * tail, missed / len(varied), missed)
    return replace(estimate, settings=replace(settings, confidence_level=1 - float(each)))


def _depths(resamples: Floats, sides: list[int]) -> Floats:
    """From (points, resamples), each resample's least rank from either end at any point.

    Ranks suit the skewed and lumpy resamples at a curve's ends, which standard errors do not.
    """
    count = resamples.shape[1]
    depths = np.full(count, float(count))
    for values in resamples:
        # Ties stay in the resamples' own order, so points that are equal count as one.
        order = values.argsort(kind="stable")[: count - np.count_nonzero(np.isnan(values))]
        ranks = np.arange(1, len(order) + 1) * (count / len(order))
        own = np.min([(ranks, ranks[::-1])[side] for side in sides], axis=0)
        depths[order] = np.minimum(depths[order], own)
    return depths
