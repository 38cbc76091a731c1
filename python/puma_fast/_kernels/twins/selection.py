"""The twin of selection.rs. A sort is 2 to 4 times slower, but saves 2 s of compiling."""

from __future__ import annotations

import numpy as np

from puma_fast._base import Floats, Ints


def order_statistics(values: Floats, places: Ints, out: Floats) -> None:
    out[:] = np.take_along_axis(np.sort(values, axis=1), places, axis=1)
