"""What every test of a difference gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from puma_fast._base import Floats
from puma_fast._messages import Note


class Effect(NamedTuple):
    name: str
    size: Floats
    magnitudes: Mapping[str, float]


class Outcome(NamedTuple):
    test: str
    pvalue: Floats
    effect: Effect
    notes: Sequence[Note] = ()
    statistics: Mapping[str, float] | None = None
    """What a paper gives beside the p-value, such as Wilcoxon's W."""


def student_tails(t: Floats | float, degrees_of_freedom: float) -> tuple[Floats, Floats]:
    """The chances of at most and at least `t`. NaN, from 0 / 0, is no evidence either way."""
    from scipy.special import stdtr

    below, above = stdtr(degrees_of_freedom, t), stdtr(degrees_of_freedom, -t)
    return np.nan_to_num(below, nan=1), np.nan_to_num(above, nan=1)
