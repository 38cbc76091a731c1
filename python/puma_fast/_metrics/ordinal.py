"""Cohen's kappa for classes on a scale, where a near miss costs less than a far one."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import Cells, bind
from puma_fast._engine.facts import Reduction
from puma_fast._engine.sample import Facts
from puma_fast._engine.sums import Bins
from puma_fast._inputs.options import one_of
from puma_fast._messages import InputError, Note, argument, keyword, role, show, show_some
from puma_fast._metrics.confusion import Confusion, places_of
from puma_fast._metrics.label_counts import LABEL_PAIR_COUNTS, looked_up
from puma_fast._metrics.statistic import Statistic
from puma_fast._metrics.unseen import Unseen, unseen_among

_POWERS = {"linear": 1, "quadratic": 2}


def weighted_kappa(facts: Facts, weights: Any, labels: Any) -> Statistic:
    power, notes = _POWERS[one_of(weights, "weights", _POWERS)], list[Note]()
    if labels is None:
        labels, notes = _scale(facts)
    confusion = Confusion(facts, labels)
    scale, steps = confusion.classes, confusion.declared
    if len(scale) > steps:
        raise InputError(
            f"{argument('y_true')} holds {show(scale[steps])}, which {argument('labels')} lacks; "
            "list every step of the scale, in order."
        )

    def formula(totals: Floats) -> Floats:
        return _kappa(totals, steps, power)

    def unseen(facts: Facts, totals: Floats) -> Unseen:
        # A row at either end is right, or as far off as any seen, and by half the scale at least.
        # A miss by the whole scale would make the quadratic interval 1.2 times as wide as BCa's.
        answers = looked_up(confusion.pairs.columns[1], scale)
        reach = max(int(_distances(confusion.true, answers, steps).max()), steps // 2)
        true, predicted = np.array([[0, 0, -1, -1], [0, reach, -1, -1 - reach]]) % steps
        rows = _bins(true, predicted, steps, power).by_group(np.arange(4), 4)
        rows *= confusion.unit_weights(facts)[true]
        return unseen_among(rows.T.reshape(2, 2, -1), formula, totals)

    return Statistic(
        Reduction(Bins, bind(_reducer, tuple(scale), power)),
        formula,
        scale,
        [*confusion.notes, *notes],
        undefined=f"{role('y_true')} and {role('y_pred')} hold a single class",
        unseen=unseen,
        items=confusion.hits,
    )


def _number(label: Any) -> float | None:
    """A file's labels are text, even if they are ratings."""
    try:
        return float(label) if math.isfinite(float(label)) else None
    except (TypeError, ValueError):
        return None


def _scale(facts: Facts) -> tuple[list[Any], list[Note]]:
    """The numbers that y_true or any system holds, in order."""
    found = facts.overall.find_jointly(LABEL_PAIR_COUNTS)
    true = found.true_labels
    if None in map(_number, true):
        if len(true) <= 2:
            return true, []
        raise InputError(
            f"{keyword('weights')} needs the order of the labels {show_some(true)}; pass "
            f"{keyword('labels')} with every step of the scale, from the lowest to the highest."
        )
    answers = found.columns[1][0]
    numbers = {label: n for label in (*true, *answers) if (n := _number(label)) is not None}
    scale = sorted(numbers, key=numbers.__getitem__)
    gaps = np.diff([numbers[label] for label in scale])
    if np.allclose(gaps, gaps[:1], rtol=1e-6, atol=0):
        return scale, []
    text = (
        f"The labels {show_some(scale, 8)} are not evenly spaced, but each counts as one step from "
        f"the next. Pass {keyword('labels')} with every step of the scale, used or not."
    )
    return scale, [Note("uneven_scale", text, UserWarning)]


def _farthest(steps: int) -> Ints:
    return np.maximum(np.arange(steps), np.arange(steps)[::-1])


def _distances(true: Ints, predicted: Ints, steps: int) -> Ints:
    """An answer that is not on the scale is as far from the truth as any could be."""
    return np.where(predicted < steps, np.abs(true - predicted), _farthest(steps)[true])


def _bins(true: Ints, predicted: Ints, steps: int, power: int) -> Bins:
    """Each step's true weight, then its predicted one, that of other answers, and the cost."""
    values = np.ones((3, len(true)))
    values[2] = _distances(true, predicted, steps) ** power
    bins = np.stack([true, steps + predicted, np.full_like(true, 2 * steps + 1)])
    return Bins(bins, 2 * steps + 2, values)


def _reducer(cells: Cells, scale: tuple[Any, ...], power: int) -> Bins:
    return _bins(*places_of(cells, scale), len(scale), power)


def _kappa(totals: Floats, steps: int, power: int) -> Floats:
    """One less the cost over that of chance, which is found without a square table."""
    shares = totals / totals[..., :steps].sum(axis=-1, keepdims=True)
    true, predicted, other = shares[..., :steps], shares[..., steps:-2], shares[..., -2]
    if power == 1:
        # A pair's distance is the number of boundaries between steps that part it.
        def parted(low: Floats, high: Floats) -> Floats:
            above = high[..., :0:-1].cumsum(axis=-1)[..., ::-1]
            return np.asarray(low.cumsum(axis=-1)[..., :-1] * above)

        chance = (parted(true, predicted) + parted(predicted, true)).sum(axis=-1)
    else:
        places = np.arange(steps)
        squares = (places - (true * places).sum(axis=-1, keepdims=True)) ** 2
        chance = (predicted * (squares + (true * squares).sum(axis=-1, keepdims=True))).sum(axis=-1)
    chance += other * (true * _farthest(steps) ** power).sum(axis=-1)
    kappa: Floats = 1 - shares[..., -1] / chance
    return kappa.clip(-1, 1)
