"""The Numba twins of the Rust kernels. The algorithms are explained in the Rust source.

`_core.pyi` gives the shape and meaning of every argument.

The twins are serial and release the GIL, and our own threads run them: Numba's threading layers
abort under a fork, or when two threads enter at once.
"""

from puma_fast._kernels.twins.gradients import (
    concordance_gradient,
    curve_gradient,
    rank_products_gradient,
)
from puma_fast._kernels.twins.json import vouch_json
from puma_fast._kernels.twins.mean_difference import mean_difference
from puma_fast._kernels.twins.reducers import (
    binned_sums,
    concordance,
    curve_sums,
    rank_products,
    rank_products_abreast,
    select,
    select_entries,
    weighted_sums,
)
from puma_fast._kernels.twins.rows import (
    distinct_rows,
    encode_spans,
    encode_strings,
)
from puma_fast._kernels.twins.sampling import (
    draw_counts,
    draw_halves,
    draw_ranks,
    draw_sums,
    half_sums,
)
from puma_fast._kernels.twins.scatter import cross_products, far_rows
from puma_fast._kernels.twins.selection import order_statistics
from puma_fast._kernels.twins.sorting import sort_order
from puma_fast._kernels.twins.strengths import fit_strengths
from puma_fast._kernels.twins.text import count_overlaps
from puma_fast._kernels.twins.thresholds import operating_points

__all__ = [
    "binned_sums",
    "concordance",
    "concordance_gradient",
    "count_overlaps",
    "cross_products",
    "curve_gradient",
    "curve_sums",
    "distinct_rows",
    "draw_counts",
    "draw_halves",
    "draw_ranks",
    "draw_sums",
    "encode_spans",
    "encode_strings",
    "far_rows",
    "fit_strengths",
    "half_sums",
    "mean_difference",
    "operating_points",
    "order_statistics",
    "rank_products",
    "rank_products_abreast",
    "rank_products_gradient",
    "select",
    "select_entries",
    "sort_order",
    "vouch_json",
    "weighted_sums",
]
