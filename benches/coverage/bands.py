"""Trials and figures for the bands of curves. The true curves come from scikit-learn."""

import numpy as np
from sklearn import metrics

import puma_fast as pf
from benches.coverage.figures import share

BINS = 10


def _bins(probabilities):
    return np.searchsorted(np.arange(1, BINS) / BINS, probabilities)


def true_curve(kind, truth, scores, sample_weight=None):
    """At each of the curve's points, or for calibration in each bin."""
    if kind == "calibration":
        weights = np.ones(len(truth)) if sample_weight is None else sample_weight
        happened, total = (np.bincount(_bins(scores), w, BINS) for w in (weights * truth, weights))
        return happened / total
    grid = np.arange(101) / 100
    if kind == "roc":
        fpr, tpr, _ = metrics.roc_curve(truth, scores, sample_weight=sample_weight)
        return np.interp(grid, fpr, tpr)
    precision, recall, _ = metrics.precision_recall_curve(
        truth, scores, sample_weight=sample_weight
    )
    return precision[::-1][np.searchsorted(recall[::-1], grid[1:])]


def trial(cell, truth, columns, options, resamples):
    """`held` is 1 or 0 at each point, and NaN for a bin that is empty."""
    curve = pf.curve(cell.metric, *columns, **{"n_resamples": resamples, **options})
    if np.isnan(curve.y).any():
        return None
    places = _bins(curve.x) if cell.metric == "calibration" else slice(None)
    held = np.full(len(truth), np.nan)
    held[places] = (curve.low - 1e-12 <= truth[places]) & (truth[places] <= curve.high + 1e-12)
    return {"truth": np.nan, "held": held, "low": curve.low.mean(), "high": curve.high.mean()}


def at_worst_point(found, limit):
    """The least of many shares, and so lower by chance than the error of one allows for."""
    points = [own[~np.isnan(own)] for own in found["held"].T]
    return min(share(own, limit) for own in points if len(own) >= len(found["held"]) / 2)


def on_average(found, limit):
    each = 100 * np.nanmean(found["held"], axis=1)
    return each.mean(), each.std() / np.sqrt(len(each))


def everywhere(found, limit):
    return share((found["held"] != 0).all(axis=1), limit)
