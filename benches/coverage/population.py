"""What data sets are drawn from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

LARGE = 2_000_000


@dataclass(frozen=True)
class Population:
    """Data is a metric's columns and a dict of keywords. Two systems are the last two columns."""

    name: str
    draw: Callable
    """From a Generator and a size to data."""
    whole: Callable | float
    """From a Generator to the data whose score is the truth; or the truth itself."""
    real: bool = False
    rarest: float = 1.0
    """The share of the rarest outcome that moves the score: a class, a disagreement or a tail."""
    clustered: bool = False


def take(column, rows):
    return tuple(part[rows] for part in column) if isinstance(column, tuple) else column[rows]


def length(column):
    return len(column[0] if isinstance(column, tuple) else column)


def rows(name, load, rarest=1.0, weighted=False):
    """Real rows, drawn with replacement. If `weighted`, the last column is their weight."""
    load = cache(load)

    def data(columns):
        return (columns[:-1], {"sample_weight": columns[-1]}) if weighted else (columns, {})

    def draw(rng, n):
        chosen = rng.integers(length(load()[0]), size=n)
        return data([take(column, chosen) for column in load()])

    return Population(name, draw, lambda rng: data(load()), True, rarest)


def table(name, load, rarest=1.0, real=False):
    """Rows drawn in proportion to the last column."""
    load = cache(load)

    def draw(rng, n):
        *columns, shares = load()
        chosen = rng.choice(len(shares), n, p=shares / shares.sum())
        return [column[chosen] for column in columns], {}

    def whole(rng):
        return load()[:-1], {"sample_weight": load()[-1]}

    return Population(name, draw, whole, real, rarest)


def generated(name, generate, rarest=1.0, truth=None):
    """Independent synthetic rows."""

    def draw(rng, n):
        return generate(rng, n), {}

    whole = (lambda rng: draw(rng, LARGE)) if truth is None else truth
    return Population(name, draw, whole, rarest=rarest)


def grouped(name, generate, truth):
    """Synthetic clusters, of which the size is the number. The last column is the cluster."""

    def draw(rng, n):
        *columns, cluster = generate(rng, n)
        return columns, {"cluster": cluster}

    return Population(name, draw, truth, clustered=True)


def groups(name, load):
    """Real clusters, each a tuple of columns, drawn whole."""
    load = cache(load)

    def joined(chosen):
        return [np.concatenate(parts) for parts in zip(*chosen, strict=True)]

    def draw(rng, n):
        chosen = [load()[i] for i in rng.integers(len(load()), size=n)]
        cluster = np.repeat(np.arange(n), [len(group[0]) for group in chosen])
        return joined(chosen), {"cluster": cluster}

    return Population(name, draw, lambda rng: (joined(load()), {}), True, clustered=True)


def unpaired(name, first, second=None, times=1, truth=0.0):
    """n rows of one population against `times` as many of another, by default the same."""

    def draw(rng, n):
        sides = first.draw(rng, n)[0], (second or first).draw(rng, times * n)[0]
        return [tuple(side) if len(side) > 1 else side[0] for side in sides], {"paired": False}

    return Population(name, draw, truth, first.real, first.rarest)
