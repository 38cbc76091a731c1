"""A cell of the study: a metric on data sets of one size from one population."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from benches.coverage import targets
from benches.coverage.population import Population

# An outcome is rare if a data set is expected to hold it fewer times than this.
RARE = 15


@dataclass(frozen=True)
class Cell:
    kind: str
    """A key of `trials.KINDS`."""
    metric: str
    population: Population
    n: int
    aims: tuple[targets.Target, ...]
    options: dict = field(default_factory=dict)
    share: float = 1.0
    """Of the data sets: less for a cell that is slow, or that hardly varies."""
    entry: int | None = None
    """Which class of a per-class metric."""

    @property
    def scenario(self):
        return f"{self.population.name} ({'real' if self.population.real else 'synthetic'})"

    @property
    def title(self):
        return self.metric if self.entry is None else f"{self.metric}[{self.entry}]"

    @property
    def held_to_width(self):
        ordinary = self.n * self.population.rarest >= RARE and not self.population.clustered
        return self.kind in ("score", "difference") and self.n >= 200 and ordinary

    @property
    def targets(self):
        agreement = [targets.AGREEMENT] if self.kind == "difference" else []
        width = [targets.WIDTH] if self.held_to_width else []
        return (*self.aims, *agreement, *width)

    def generator(self, n):
        name = f"{self.population.name} {self.metric}"
        return np.random.default_rng([zlib.crc32(name.encode()), n])


def cells(kind, metrics, population, aims, **details):
    """A cell for each of the space-separated metrics, at each size that is a key of `aims`."""
    return [
        Cell(kind, metric, population, n, aim if isinstance(aim, tuple) else (aim,), **details)
        for metric in metrics.split()
        for n, aim in aims.items()
    ]


def usual(target, at_200=None):
    """The usual sizes. No level is promised under 50 rows, but the study says what it is."""
    return {30: targets.SMALL, 50: target, 200: at_200 or target}
