"""The count, mean, spread and skew of some numbers, in a form that merges."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from puma_fast._base import Floats, Ints


@dataclass(frozen=True)
class Moments:
    """Each field of type Any is a number, or with strata an array with one for each."""

    n: Any
    mean: Any
    scale: float
    """Deviations from the mean are divided by this, so that no power of them overflows."""
    squares: Any
    cubes: Any
    least: float
    """The deviation furthest below its mean, not divided by `scale`."""
    greatest: float

    @classmethod
    def of(cls, values: Floats, counts: Ints | None = None, strata: Ints | None = None) -> Moments:
        """Of the finite values, each of which occurs `counts` times."""
        finite = np.isfinite(values)
        origin = float(values[finite.argmax()])
        # Shifting first keeps a large common offset from cancelling, and equal values equal.
        deviations = values - origin
        if not finite.all():
            counts = finite.astype(np.int64) if counts is None else np.where(finite, counts, 0)
            deviations[~finite] = 0
        scale = max(float(deviations.max()), -float(deviations.min()))
        deviations /= scale or 1

        def total(terms: Floats) -> Any:
            terms = terms if counts is None else terms * counts
            return terms.sum() if strata is None else np.bincount(strata, terms)

        n = len(values) if counts is None and strata is None else total(np.ones(len(values)))
        mean = total(deviations) / np.maximum(n, 1)
        deviations -= mean if strata is None else mean[strata]
        squares = deviations * deviations
        cubes, ends = total(squares * deviations), (deviations.min(), deviations.max())
        return cls(
            n, origin + scale * mean, scale, total(squares), cubes, *(scale * e for e in ends)
        )

    @classmethod
    def merged(cls, parts: list[Moments]) -> Moments:
        """Of all the parts' numbers together. The parts have no strata."""
        parts = [part for part in parts if part.n] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        n, means, scales, squares, cubes = np.array(
            [(part.n, part.mean, part.scale, part.squares, part.cubes) for part in parts]
        ).T
        shifts = means - means[0]
        scale = float(max(scales.max(), np.abs(shifts).max()))
        shifts, ratios = shifts / (scale or 1), scales / (scale or 1)
        mean = np.average(shifts, weights=n)
        shifts, squares = shifts - mean, squares * ratios**2
        cubes = cubes * ratios**3 + 3 * squares * shifts + n * shifts**3
        squares += n * shifts**2
        ends = np.array([(part.least, part.greatest) for part in parts]) + scale * shifts[:, None]
        return cls(
            n.sum(),
            means[0] + scale * mean,
            scale,
            squares.sum(),
            cubes.sum(),
            ends.min(),
            ends.max(),
        )

    @property
    def standard_deviation(self) -> float:
        """With n - 1."""
        return self.scale * math.sqrt(self.squares / max(self.n - 1, 1))
