"""The kernels' contract, which the Rust extension and its Numba twins both keep.

Arrays are C-contiguous, and `out` is filled in place. A cell is a distinct row of the data.
Rust raises ValueError for a shape or an index that does not fit; the twins trust their caller.

Weights
    `weights` is (resamples, cells), as uint32 (under 2^31 per resample) or float64.
    `curve_sums`, `rank_products` and `concordance` also take a single column, whose weight then
    stands for every cell, unless a ranking's order is empty.

Rankings
    A ranking is `(order, opens)`, as `sort_order` fills them. `order` (uint32) lists the cells by
    rising value. `opens` (uint8) is 1 at each place in `order` where a new value begins, and else
    0. Where a kernel allows it, an empty `order` means that the cells already rise.

Gradients
    A gradient kernel takes one row of `weights`, or a single weight, and no empty order. It fills
    `out` with the derivative, by each cell's weight, of `factors @ totals`, for the three totals
    of the kernel that it is named after.

Blocks
    The sampler lays the data out in slots, stratum by stratum, and cuts those into blocks.
    A light block has up to 1,024 rows of data and a slot for each. A heavy block is one cell of
    many rows, in one slot. `blocks` has a row per block, and five columns:

    0. its first slot;
    1. the rows of data in it;
    2. the rows in it and in the later blocks of its stratum;
    3. the stratum's number if this is its first block, and else -1;
    4. 1 if it is heavy, and else 0.

    `draws` gives the rows to draw from each stratum: (1, strata) for all resamples alike, or
    (resamples, strata). Row i of `out` is resample `first + i`, whose random stream depends on
    that number and `key` alone.

Bands
    Bands are `(starts, cells, firsts, places)`. A band is some cells whose rows all rank above
    those of earlier bands. Band b has `cells[starts[b]:starts[b + 1]]` (uint32). The rows of
    `cells[i]`, at least one, are at `places[firsts[i]:firsts[i + 1]]` (uint32) in the order of
    all rows, so each band's part of `places` is a permutation of its own indices.

Tables
    A table is `(values, bins, counts)`, and has as many columns as its `origin` has entries. With
    no `bins`, `values` lists the columns. Otherwise it is sparse: for each `(first, columns)` in
    `bins`, row i has the matching array's entry i in column `first + columns[i]`. Row i occurs
    `counts[i]` times, or once if `counts` is empty.

Joined bytes
    In `(data, offsets)`, string i is `data[offsets[i]:offsets[i + 1]]`.
"""

from typing import Any

from puma_fast._base import Array, Floats, Ints

_Ranking = tuple[Array, Array]
_Bands = tuple[Ints, Array, Ints, Array]
_Factors = tuple[float, float, float]
_Table = tuple[list[Floats], list[tuple[int, Ints]], Ints]
_Joined = tuple[Array, Ints]

def draw_counts(blocks: Ints, draws: Ints, cells: Array, key: int, first: int, out: Array) -> None:
    """How often each resample holds each cell. `cells` maps slots to cells; if empty, i to i."""

def draw_sums(
    blocks: Ints, draws: Ints, groups: Ints, values: Floats, key: int, first: int, out: Floats
) -> None:
    """The same resamples' totals of `values`, which has a row per slot and 1, 2, 4 or 8 columns.

    `groups` gives each block's group. A row of `out` has the totals of each group in turn.
    """

def draw_halves(counts: Ints, key: int, first: int, out: Array) -> None:
    """How many of each cell's `counts` rows a fair coin picks, per resample."""

def half_sums(offsets: Ints, values: Floats, key: int, first: int, out: Floats) -> None:
    """Per resample, the totals of the rows of `values` that a fair coin picks.

    Group i is `values[offsets[i]:offsets[i + 1]]`. The columns and `out` are as for `draw_sums`.
    """

def weighted_sums(weights: Array, values: Floats, out: Floats) -> None:
    """`weights @ values.T`."""

def binned_sums(weights: Array, bins: Ints, values: Floats, out: Floats) -> None:
    """`out[bins[j, cell], i]` sums `weights[i, cell] * values[j, cell]`.

    `values` with no rows stands for all ones.
    """

def select(weights: Array, order: Array, targets: Floats, out: Ints) -> None:
    """For a resample's rising `targets`, the cells at which its running weight exceeds them."""

def select_entries(
    counts: Array, units: Array, weights: Floats, targets: Floats, out: Ints
) -> None:
    """As `select`, among entries that weigh `counts[:, units] * weights`.

    `counts` and `units` are uint32. A target that is never exceeded gives the number of entries.
    """

def draw_ranks(counts: Array, by: _Bands, ranks: Ints, key: int, first: int, out: Ints) -> None:
    """The places of the rising `ranks`, from 0, once each cell's `counts` are drawn from its rows.

    Those draws depend on `key`, the resample's number and the cell alone. `counts` is uint32.
    A rank past the resample's end gives the number of places.
    """

def curve_sums(weights: Array, by: _Ranking, marked: Array, share: bool, out: Floats) -> None:
    """Per resample: the weight of the cells marked 1, that of those marked 0, and an area.

    The area is ROC AUC's numerator, or with `share` average precision's. The order may be empty.
    """

def operating_points(
    weights: Array,
    by: _Ranking,
    marked: Array,
    sloped: Array,
    rule: int,
    limits: Floats,
    out: Floats,
) -> None:
    """Per resample and rising limit, a share at one threshold. The order may be empty.

    A threshold takes the cells at or above it. By `rule`, the share is:

    0. of the marked weight, the most that can be taken with at most `limit` of the other weight;
    1. of all that is taken, what is marked, at the first threshold with `limit` of the marked;
    2. of the marked weight, the most that can be taken while `limit` of what is taken is marked.

    A group of ties may be taken in part if `sloped` (uint8) is 1 at the place that opens it.
    A single column of `weights` stands for every cell. A share of no weight is NaN.
    """

def rank_products(weights: Array, x: _Ranking, y: _Ranking, scratch: Array, out: Floats) -> None:
    """Per resample: the sums of xy, xx and yy for doubled, centred mid-ranks.

    `scratch` is (cells, 2), of the weights' type.
    """

def rank_products_abreast(counts: Array, y: _Ranking, scratch: Array, out: Floats) -> None:
    """`rank_products` where the cells rise in x without ties, for four resamples at a time.

    `counts` is uint32, with totals under 2^31. `scratch` is (cells + 1, 4), of int32.
    """

def concordance(
    weights: Array, x: _Ranking, y: _Ranking, groups: Array, threads: int, out: Floats
) -> None:
    """Per resample: concordant less discordant pairs, pairs untied in x, and pairs untied in y.

    `groups` is scratch space: a uint32 per cell.
    """

def curve_gradient(
    weights: Array, by: _Ranking, marked: Array, share: bool, factors: _Factors, out: Floats
) -> None:
    """The gradient of `curve_sums`."""

def rank_products_gradient(
    weights: Array,
    x: _Ranking,
    y: _Ranking,
    factors: _Factors,
    scratch: Floats,
    threads: int,
    out: Floats,
) -> None:
    """The gradient of `rank_products`. `scratch` has an entry per cell."""

def concordance_gradient(
    weights: Array, x: _Ranking, y: _Ranking, factors: _Factors, groups: Array, out: Floats
) -> None:
    """The gradient of `concordance`. `groups` is scratch space: a uint32 per cell."""

def cross_products(table: _Table, origin: Floats, threads: int, out: Floats) -> None:
    """For the rows less `origin`: the sums of the product of each two columns, then of each column.

    `out` is (columns + 1, columns). A sparse table's origin must be zero.
    """

def far_rows(
    table: _Table, origin: Floats, whitening: Floats, limit: float, threads: int
) -> tuple[Ints, Floats]:
    """The rows that occur where `(row - origin) @ whitening` has a squared length over `limit`.

    Also those lengths. `whitening` is square and upper triangular.
    """

def distinct_rows(columns: list[Ints], limit: int, threads: int) -> Ints | None:
    """The distinct rows, sorted and flattened, each followed by its count. None past `limit`."""

def sort_order(values: Floats, words: Array, order: Array, opens: Array, threads: int) -> None:
    """A stable ranking of values without NaN. `words` is scratch space: a uint64 per value."""

def mean_difference(values: Floats, scratch: Floats, threads: int) -> float:
    """The mean distance between two finite values drawn with replacement. `scratch` is as long."""

def order_statistics(values: Floats, places: Ints, out: Floats) -> None:
    """`np.take_along_axis(np.sort(values), places, 1)`. A place among the NaNs gives anything."""

def fit_strengths(pairs: Ints, wins: Floats, start: Floats, least: float, out: Floats) -> None:
    """For each column of `wins`, a row of the most likely log strengths, with a mean of zero.

    `pairs` is (pairs, 2) nodes. `wins` has a row for each pair's first node, then for each second.
    A row is NaN unless chains of wins over `least` lead from every node to every other.
    """

def encode_spans(data: Array, offsets: Ints, codes: Ints, threads: int) -> list[int]:
    """Number joined strings in order of appearance. Returns each code's first row."""

def encode_strings(items: list[Any] | Array, codes: Ints) -> list[int]:
    """The same for objects. -1 leaves an item to the caller, as it does all that are no strings."""

def vouch_json(texts: _Joined, required: _Joined, most_depth: int, out: Array) -> None:
    """True where a text is surely JSON with the `required` keys. False leaves the question open."""

def count_overlaps(
    texts: list[str],
    references: list[str],
    firsts: Ints,
    plan: tuple[str, bool, list[int], bool, bool, int | None],
    out: Ints,
    threads: int,
) -> None:
    """A row of counts per reference. Text i has `references[firsts[i]:firsts[i + 1]]`.

    `plan` is `(tokenizer, stem, orders, pooled, lcs, union_limit)`. `Plan` in text/overlap.rs
    describes these, and the columns of `out`.
    """
