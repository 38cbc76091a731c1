"""Strengths fitted to totals of wins, also where those leave some gap without a bound."""

from __future__ import annotations

from typing import Any

import numpy as np

from puma_fast._base import Bools, Floats, Ints
from puma_fast._kernels import kernels


class Meetings:
    """The pairs of nodes that met. Wins are (2, pairs, resamples): the first's, then the second's.

    A *group* is a set of nodes within which a chain of wins leads from any to any other. The
    likelihood has a finite maximum just if all are one group.
    """

    def __init__(self, pairs: Ints, nodes: int, least: float) -> None:
        """Totals up to `least` are traces of rounding, and no wins."""
        self.pairs, self.nodes, self.least = np.ascontiguousarray(pairs), nodes, least

    def fit(self, wins: Floats, start: Floats) -> Floats:
        """(resamples, nodes) log strengths with a mean of zero; NaN if there are several groups."""
        logs = np.empty((wins.shape[2], self.nodes))
        rows = np.ascontiguousarray(wins.reshape(-1, len(logs)))
        kernels.fit_strengths(self.pairs, rows, start, self.least, logs)
        return logs

    def ties_between_groups(self, wins: Floats) -> Floats:
        """(pairs, resamples): one tie for each group, shared among its pairs with other groups."""
        groups = self.groups(wins).T[self.pairs.T]
        crossing = groups[0] != groups[1]
        outward = np.bincount(groups[:, crossing].ravel(), minlength=groups.max() + 1)
        return np.asarray(crossing / np.maximum(outward[groups].min(axis=0), 1))

    def groups(self, wins: Floats) -> Ints:
        """(resamples, nodes): a number for each group, which no other resample uses."""
        from scipy.sparse.csgraph import connected_components

        numbers = connected_components(self._graph(wins), connection="strong")[1]
        return np.asarray(numbers.reshape(-1, self.nodes), np.int64)

    def unbounded(self, wins: Floats) -> Bools:
        """(2, nodes): those that one set of wins does not bound from below, and from above.

        The largest group is the fixed point, if it holds most of the nodes.
        """
        from scipy.sparse.csgraph import breadth_first_order

        groups, graph = self.groups(wins)[0], self._graph(wins)
        main = groups == np.bincount(groups).argmax()
        is_open = np.ones((2, self.nodes), bool)
        for side, edges in zip(is_open, (graph.T, graph), strict=True):
            side[breadth_first_order(edges, main.argmax(), return_predecessors=False)] = False
        if 2 * main.sum() <= self.nodes:
            is_open[:, main] = is_open[::-1].any(axis=1, keepdims=True)
        return is_open

    def _graph(self, wins: Floats) -> Any:
        """An edge from each winner to its loser. Each resample has nodes of its own."""
        from scipy.sparse import csr_matrix

        side, pair, resample = np.nonzero(wins > self.least)
        ends = [self.pairs[pair, own] + self.nodes * resample for own in (side, 1 - side)]
        return csr_matrix((np.ones(len(pair)), ends), (self.nodes * wins.shape[2],) * 2)
