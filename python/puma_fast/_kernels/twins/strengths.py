"""The twin of strengths.rs, one problem at a time."""

from __future__ import annotations

import math

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._kernels.twins.jit import inlined, jit, u64

_MOST_STEPS = 500
_LAST_STEP = 1e-6
_LOOSE, _TIGHT = 0.03, 1e-5
# The rows of the table that has a column per node.
_STRENGTH, _DIAGONAL, _RESIDUAL, _DIRECTION, _PRODUCT, _STEP = range(6)


@inlined
def _strongly_connected(pairs: Ints, wins: Floats, least: float, reached: Floats) -> bool:
    for side in range(2):
        for node in range(len(reached)):
            reached[node] = node == 0
        found, before = 1, 0
        while before < found < len(reached):
            before = found
            for pair in range(len(pairs)):
                i, j = u64(pairs[pair, 0]), u64(pairs[pair, 1])
                if reached[i] != reached[j]:
                    winner = side if reached[i] else 1 - side
                    if wins[winner * len(pairs) + pair] > least:
                        reached[i] = reached[j] = 1
                        found += 1
        if found < len(reached):
            return False
    return True


@inlined
def _differentiate(pairs: Ints, wins: Floats, logs: Floats, at: Floats, curvature: Floats) -> None:
    for node in range(len(logs)):
        at[_STRENGTH, node] = math.exp(logs[node])
        at[_RESIDUAL, node] = at[_DIAGONAL, node] = at[_STEP, node] = at[_DIRECTION, node] = 0
    for pair in range(len(pairs)):
        i, j = u64(pairs[pair, 0]), u64(pairs[pair, 1])
        won, lost = wins[pair], wins[u64(len(pairs) + pair)]
        scale = 1 / (at[_STRENGTH, i] + at[_STRENGTH, j])
        p, q = at[_STRENGTH, i] * scale, at[_STRENGTH, j] * scale
        surplus, weight = won * q - lost * p, (won + lost) * p * q
        curvature[pair] = weight
        at[_RESIDUAL, i] += surplus
        at[_RESIDUAL, j] -= surplus
        at[_DIAGONAL, i] += weight
        at[_DIAGONAL, j] += weight


@inlined
def _balance(at: Floats) -> float:
    total = trace = length = 0.0
    for node in range(at.shape[1]):
        total += at[_RESIDUAL, node]
        trace += at[_DIAGONAL, node]
    for node in range(at.shape[1]):
        at[_RESIDUAL, node] -= total / trace * at[_DIAGONAL, node]
        length += at[_RESIDUAL, node] * (at[_RESIDUAL, node] / at[_DIAGONAL, node])
    return length


@inlined
def _solve(pairs: Ints, curvature: Floats, slack: float, at: Floats) -> bool:
    nodes, length, kept = at.shape[1], _balance(at), 0.0
    goal = length * slack * slack
    for _ in range(2 * nodes):
        if not length > goal:
            break
        for node in range(nodes):
            scaled = at[_RESIDUAL, node] / at[_DIAGONAL, node]
            at[_DIRECTION, node] = scaled + kept * at[_DIRECTION, node]
            at[_PRODUCT, node] = 0
        for pair in range(len(pairs)):
            i, j = u64(pairs[pair, 0]), u64(pairs[pair, 1])
            flow = curvature[pair] * (at[_DIRECTION, i] - at[_DIRECTION, j])
            at[_PRODUCT, i] += flow
            at[_PRODUCT, j] -= flow
        bend = 0.0
        for node in range(nodes):
            bend += at[_DIRECTION, node] * at[_PRODUCT, node]
        rate = length / bend if bend > 0 else 0.0
        for node in range(nodes):
            at[_STEP, node] += rate * at[_DIRECTION, node]
            at[_RESIDUAL, node] -= rate * at[_PRODUCT, node]
        shorter = _balance(at)
        kept, length = shorter / length, shorter
    return math.isfinite(goal)


@inlined
def _fit(pairs: Ints, wins: Floats, logs: Floats, at: Floats, curvature: Floats) -> bool:
    slack = _LOOSE
    for _ in range(_MOST_STEPS):
        _differentiate(pairs, wins, logs, at, curvature)
        if not _solve(pairs, curvature, slack, at):
            break
        size = 0.0
        for pair in range(len(pairs)):
            change = abs(at[_STEP, u64(pairs[pair, 0])] - at[_STEP, u64(pairs[pair, 1])])
            size = change if change > size else size
        share = math.log1p(size) / size if size > 0 else 0.0
        for node in range(len(logs)):
            logs[node] += share * at[_STEP, node]
        if size < _LAST_STEP and slack < _LOOSE:
            return True
        slack = min(max(size, _TIGHT), _LOOSE)
    return False


@jit
def fit_strengths(pairs: Ints, wins: Floats, start: Floats, least: float, out: Floats) -> None:
    own, curvature, at = np.empty(len(wins)), np.empty(len(pairs)), np.empty((6, len(start)))
    for problem in range(len(out)):
        logs, total = out[problem], 0.0
        for row in range(len(wins)):
            own[row] = wins[row, problem]
        fitted = _strongly_connected(pairs, own, least, logs)
        for node in range(len(logs)):
            logs[node] = start[node]
        fitted = fitted and _fit(pairs, own, logs, at, curvature)
        for node in range(len(logs)):
            total += logs[node]
        for node in range(len(logs)):
            logs[node] = logs[node] - total / len(logs) if fitted else np.nan
