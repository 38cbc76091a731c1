"""Corrections for running several tests."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats


def adjust(pvalues: Floats, correction: str) -> Floats:
    """Holm's or Benjamini and Hochberg's adjusted p-values. NaN is no test, and is not counted."""
    flat = pvalues.ravel().copy()
    order = flat.argsort()[: np.count_nonzero(~np.isnan(flat))]
    rising, ranks = flat[order], np.arange(1, len(order) + 1)
    if correction == "holm":
        flat[order] = np.maximum.accumulate(rising * ranks[::-1])
    elif correction == "bh":
        flat[order] = np.minimum.accumulate((rising * len(order) / ranks)[::-1])[::-1]
    return np.minimum(flat, 1).reshape(pvalues.shape)
