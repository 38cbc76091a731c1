"""What the scikit-learn drop-ins share in reading their arguments."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any, cast

from puma_fast._base import Floats, Ints
from puma_fast._engine.cells import merge_rows
from puma_fast._inputs.arrays import as_weights, check_lengths
from puma_fast._inputs.labels import Labels


def row_weights(sample_weight: Any, truth: Sized) -> Floats | None:
    if sample_weight is None:
        return None
    weights = as_weights(sample_weight)
    check_lengths({"y_true": truth, "sample_weight": weights})
    return weights


def distinct_labels(*columns: Labels) -> tuple[list[Labels], Ints | None]:
    """The distinct rows and their counts, under the codes that the columns already have."""
    # Given the names, merge_rows would sort and renumber them, which only resampling needs.
    found, counts = merge_rows([Labels(column.codes) for column in columns])
    merged = cast(list[Labels], found)
    return [Labels(m.codes, c.names, c.kind) for m, c in zip(merged, columns, strict=True)], counts
