"""Many units summarised for resampling: the heavy ones as they are, the light ones by moments.

A unit is heavy if its leverage, its share of the variance in the direction where that is largest,
is over a limit. The total of the others is then Gaussian, but for a skewness of at most the root of
that limit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from puma_fast._base import Floats, Ints, cached_property
from puma_fast._engine.design import Design
from puma_fast._engine.terms import Terms
from puma_fast._kernels import kernels
from puma_fast._kernels.threads import thread_count

# To the kernels, no counts mean that every row occurs once.
_NO_COUNTS = np.empty(0, np.int64)
# Rounding hides any variance below this share of a column's, once earlier columns are taken out.
_RESOLVED = 1e-11
# In such a direction a unit is heavy if it strays by more than rounding explains: this share of
# the column's standard deviation, as a variance.
_ROUNDING = 1e-19
# The lognormal with sigma 3 takes 5 rounds, and Pareto's tail of 1.1 takes 6.
_MOST_ROUNDS = 20
# The heavy units of one summary, in numbers: 64 MB.
_MOST_ENTRIES = 1 << 23


@dataclass(frozen=True)
class Scatter:
    """The count and mean of some units, and the sums of the products of their deviations."""

    n: int
    mean: Floats
    products: Floats
    magnitude: Floats
    """For each column, the sum of the squares that went into it, whose rounding it carries."""

    @classmethod
    def of(cls, terms: Terms, counts: Ints | None) -> Scatter:
        n = len(terms) if counts is None else int(counts.sum())
        origin, sums = np.zeros(terms.width), np.zeros((terms.width + 1, terms.width))
        if n and not terms.bins:
            # Any typical value keeps a common offset from cancelling. An outlier would not.
            some = np.arange(0, len(terms), -(-len(terms) // 31))
            if counts is not None:
                some = some[counts[some] > 0] if counts[some].any() else np.flatnonzero(counts)[:31]
            origin = np.sort(terms.take(some), axis=1)[:, len(some) // 2].copy()
        if n:
            kernels.cross_products(_table(terms, counts), origin, thread_count(), sums)
        shift = sums[-1] / max(n, 1)
        products = sums[:-1] - n * np.outer(shift, shift)
        return cls(n, origin + shift, products, sums.diagonal().copy())

    def __add__(self, other: Scatter) -> Scatter:
        if not (self.n and other.n):
            return self if self.n else other
        n, gap = self.n + other.n, other.mean - self.mean
        between = np.outer(gap, gap) * (self.n * other.n / n)
        return Scatter(
            n,
            self.mean + gap * (other.n / n),
            self.products + other.products + between,
            self.magnitude + other.magnitude + between.diagonal(),
        )

    def without(self, part: Scatter) -> Scatter:
        """As precise as this one only if the part holds little of its variance."""
        n = self.n - part.n
        mean = self.mean + (self.mean - part.mean) * (part.n / n)
        between = np.outer(part.mean - mean, part.mean - mean) * (n * part.n / self.n)
        return Scatter(n, mean, self.products - part.products - between, self.magnitude)

    def holds_little_in(self, part: Scatter) -> bool:
        """Whether the part has under half of the units, and of the variance in every direction."""
        if 2 * part.n >= self.n:
            return False
        axes, whitening = self.factors
        # Where columns are collinear, as a confusion matrix's are, the rest is only rounding.
        whitening = whitening[:, [np.flatnonzero(axis)[0] for axis in axes]]
        share = whitening.T @ (self.products - self.without(part).products) @ whitening
        return bool(np.isfinite(share).all() and (np.linalg.eigvalsh(share) < 0.5).all())

    @cached_property
    def factors(self) -> tuple[list[Floats], Floats]:
        """Cholesky's: axes whose outer products add up to `products`, and the whitening matrix.

        By hand, because columns are often collinear, and LAPACK's bits depend on its threads.
        """
        rest, whitening, axes = self.products.copy(), np.eye(len(self.mean)), []
        for j, magnitude in enumerate(self.magnitude.tolist()):
            if rest[j, j] <= max(_RESOLVED * magnitude, 1e-250):
                whitening[:, j] /= max(math.sqrt(_ROUNDING * magnitude), 1e-290)
                continue
            deviation = math.sqrt(rest[j, j])
            axis = np.concatenate([np.zeros(j), rest[j, j:] / deviation])
            axes.append(axis)
            whitening[:, j] /= deviation
            rest[j:, j:] -= np.outer(axis[j:], axis[j:])
            whitening[: j + 1, j + 1 :] -= np.outer(whitening[: j + 1, j], axis[j + 1 :])
        return axes, whitening

    def as_cells(self) -> tuple[Floats, int]:
        """Deviations (columns, cells), each to count so many times, with the same products.

        A resample draws each of these cells by one binomial, so their total is Gaussian.
        """
        axes = self.factors[0]
        if not axes:
            return np.empty((len(self.mean), 0)), 0
        # Two steps in an irrational ratio keep a single total off a lattice.
        halves = np.array([math.cos(1) * axes[0], math.sin(1) * axes[0], *axes[1:]]).T
        count = max((self.n - 1) // (2 * halves.shape[1]), 1)
        return np.hstack([halves, -halves]) / math.sqrt(2 * count), count


def _table(terms: Terms, counts: Ints | None) -> tuple[list[Floats], list[tuple[int, Ints]], Ints]:
    return terms.values, terms.bins, _NO_COUNTS if counts is None else counts


@dataclass(frozen=True)
class Summary:
    light: Scatter
    heavy: Floats
    """(columns, cells)."""
    counts: Ints
    """How often each heavy cell occurs."""
    limit: float
    strata: Ints | None = None
    """Each heavy cell's stratum. With strata, the mean of each one's light units is such a cell."""

    def most_leverage(self) -> float:
        """A bound on any unit's leverage. With strata it is a loose one."""
        deviations = self.heavy.T - self.light.mean
        whitened = np.einsum("ij,jk", deviations, self.light.factors[1])
        return float((whitened**2).sum(axis=1).max(initial=self.limit))

    def as_cells(self) -> tuple[Floats, Design]:
        """A few cells whose resamples have the distribution of the summarised units'."""
        deviations, count = self.light.as_cells()
        counts, points = np.full(deviations.shape[1], count), deviations.shape[1] * count
        strata = None
        if self.strata is not None:
            # The spread within strata is drawn in a stratum of its own, which adds up to nothing.
            strata = np.append(self.strata, np.full(len(counts), self.strata.max() + 1))
        elif self.light.n:
            deviations = self.light.mean[:, None] + np.pad(deviations, [(0, 0), (0, 1)])
            counts = np.append(counts, self.light.n - points)
        counts = np.append(self.counts, counts)
        design = Design(len(counts), int(counts.sum()), counts, strata=strata)
        return np.hstack([self.heavy, deviations]), design


def summarise(
    terms: Terms, counts: Ints | None, limit: float, strata: Ints | None = None
) -> Summary | None:
    """None if the heavy units are too many, or the numbers too large to square."""
    if strata is not None:
        return _within_strata(terms.take(slice(None)), counts, limit, strata)
    return _summary(terms, counts, limit, None)


def merged(summaries: list[Summary | None]) -> Summary | None:
    """More units only lower a leverage, so light ones stay light and some heavy ones join them."""
    parts = [summary for summary in summaries if summary is not None]
    if len(parts) < len(summaries):
        return None
    light = sum((part.light for part in parts[1:]), parts[0].light)
    heavy, counts = np.hstack([p.heavy for p in parts]), np.concatenate([p.counts for p in parts])
    if not len(counts):
        return Summary(light, heavy, counts, parts[0].limit)
    return _summary(Terms.dense(heavy), counts, parts[0].limit, light)


def _summary(
    terms: Terms, counts: Ints | None, limit: float, known: Scatter | None
) -> Summary | None:
    found = _peeled(terms, counts, limit, known)
    if found is None:
        return None
    light, heavy = found
    repeats = np.ones(len(heavy), np.int64) if counts is None else counts[heavy]
    return Summary(light, terms.take(heavy), repeats, limit)


def _within_strata(
    values: Floats, counts: Ints | None, limit: float, strata: Ints
) -> Summary | None:
    """Strata keep their sizes, so only the deviations from their means vary."""
    every = np.ones(len(strata), np.int64) if counts is None else counts

    def means(counts: Ints) -> tuple[Floats, Ints]:
        sizes = np.bincount(strata, counts).astype(np.int64)
        sums = np.array([np.bincount(strata, column * counts) for column in values])
        return sums / np.maximum(sizes, 1), sizes

    def deviations(counts: Ints | None) -> Terms:
        assert counts is not None
        return Terms.dense(values - means(counts)[0].take(strata, axis=1))

    found = _peeled(deviations, every, limit, None)
    if found is None:
        return None
    (light, heavy), rest = found, every.copy()
    rest[heavy] = 0
    centres, sizes = means(rest)
    filled = np.flatnonzero(sizes)
    return Summary(
        light,
        np.hstack([values[:, heavy], centres[:, filled]]),
        np.append(every[heavy], sizes[filled]),
        limit,
        np.append(strata[heavy], filled),
    )


def _peeled(
    table: Terms | Callable[[Ints | None], Terms],
    counts: Ints | None,
    limit: float,
    known: Scatter | None,
) -> tuple[Scatter, Ints] | None:
    """The scatter of the light units, with some that are `known` to be light; and the heavy ones.

    A resample may lack every heavy unit, so the light ones must be fairly Gaussian by themselves
    too, or a sum of squares could come out negative. Later rounds see to that. Their limit is that
    of the first times the rank, since leverages add up to the rank. `table` is a function of the
    light units' counts if it depends on them.
    """
    heavy = np.empty(0, np.int64)
    for rounds_done in range(_MOST_ROUNDS):
        later = rounds_done > 0
        terms = table(counts) if callable(table) else table
        light = Scatter.of(terms, counts) if known is None else known + Scatter.of(terms, counts)
        if not np.isfinite(light.products).all():
            return None
        if not light.n:
            return light, heavy
        axes, whitening = light.factors
        most = limit * (max(len(axes), 2) if later else 1) - 1 / light.n
        # Taking those past half the limit too saves most of the rounds.
        least = min(most, most / 2) if later else most
        far, leverages = kernels.far_rows(
            _table(terms, counts), light.mean, whitening, least, thread_count()
        )
        if not (leverages > most).any():
            return light, heavy
        heavy = np.sort(np.append(heavy, far))
        if len(heavy) * terms.width > _MOST_ENTRIES:
            return None
        if not (later or callable(table)):
            # The usual case needs no later round: no leverage has even doubled.
            taken = Scatter.of(
                Terms.dense(terms.take(far)), None if counts is None else counts[far]
            )
            if light.holds_little_in(taken):
                return light.without(taken), heavy
        counts = np.ones(len(terms), np.int64) if counts is None else counts.copy()
        counts[far] = 0
    return None
