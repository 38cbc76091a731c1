//! How the totals of the ranks reducers change with each cell's weight.
//!
//! Each kernel fills `out` with the gradient of a weighted sum of its reducer's three totals.
//! `factors` holds the weights of that sum.

use crate::concordance::Tree;
use crate::pool;
use crate::ranks::{Ranking, prefetch_weight, weight_of};
use crate::simd::{AHEAD, prefetch_at, widest};
use crate::weight::Weight;

#[cfg(test)]
mod tests;

/// Calls `visit` with each group of tied cells, from the highest value down, with all the cells
/// below that group, and with `out`. The cells' entries in that and in `weights` are prefetched.
#[inline(always)]
fn each_group<W: Weight>(
    by: Ranking,
    weights: &[W],
    out: &mut [f64],
    mut visit: impl FnMut(&[u32], &[u32], &mut [f64]),
) {
    let mut end = by.order.len();
    for (start, &open) in by.opens[..end].iter().enumerate().rev() {
        let below = &by.order[..start];
        prefetch_at(out, upcoming(below, AHEAD));
        prefetch_weight(weights, upcoming(below, AHEAD));
        if open != 0 {
            // Spelled out, so that the loops over a group of one compile away.
            if end - start == 1 {
                visit(std::slice::from_ref(&by.order[start]), below, out);
            } else {
                visit(&by.order[start..end], below, out);
            }
            end = start;
        }
    }
}

/// The cell that a walk down reaches in `steps` steps.
#[inline(always)]
fn upcoming(below: &[u32], steps: usize) -> Option<&u32> {
    below.get(below.len().wrapping_sub(steps))
}

#[inline(always)]
fn real_weight<W: Weight>(weights: &[W], cell: u32) -> f64 {
    weight_of(weights, cell as usize).into()
}

#[inline(always)]
fn group_weight<W: Weight>(weights: &[W], group: &[u32]) -> f64 {
    group.iter().map(|&cell| real_weight(weights, cell)).sum()
}

fn total_weight<W: Weight>(weights: &[W], cells: usize) -> f64 {
    match weights {
        &[weight] => weight.into() * cells as f64,
        _ => weights.iter().map(|&weight| weight.into()).sum(),
    }
}

/// The gradient of `ranks::curve_sums`.
pub fn curve_gradient<W: Weight, const SHARE: bool>(
    weights: &[W],
    by: Ranking,
    marked: &[u8],
    [of_marked, of_others, of_area]: [f64; 3],
    out: &mut [f64],
) {
    // A cell's derivative has a sum over the groups below it. The walk takes off the groups above,
    // and a last pass adds the sum over all, which `passed` then holds. Pairs are indexed by mark.
    let (mut above, mut others, mut passed) = (0.0, 0.0, [0.0; 2]);
    each_group(
        by,
        weights,
        out,
        #[inline(always)]
        |group, below, out| {
            prefetch_at(marked, upcoming(below, AHEAD));
            let (mut tied, mut tied_others) = (0.0, 0.0);
            for &cell in group {
                let (weight, mark) = (real_weight(weights, cell), marked[cell as usize]);
                tied += by_mark([0.0, weight], mark);
                tied_others += by_mark([weight, 0.0], mark);
            }
            (above, others) = (above + tied, others + tied_others);
            let derivatives;
            if SHARE {
                let inverse = 1.0 / f64::max(above + others, f64::MIN_POSITIVE);
                let (share, step) = (above * inverse, tied * inverse);
                derivatives = [-passed[0], share - passed[1]];
                passed = [passed[0] - step * share, passed[1] + step * (1.0 - share)];
            } else {
                derivatives = [above - 0.5 * tied, 0.5 * tied_others - others];
                passed[1] = others;
            }
            for &cell in group {
                out[cell as usize] = by_mark(derivatives, marked[cell as usize]);
            }
        },
    );
    widest(
        #[inline(always)]
        || {
            for (out, &mark) in out.iter_mut().zip(marked) {
                let of_area = of_area * (by_mark(passed, mark) + *out);
                *out = by_mark([of_others, of_marked], mark) + of_area;
            }
        },
    )
}

/// `pair[mark]`, for a mark of 0 or 1, without a branch that would be mispredicted.
#[inline(always)]
fn by_mark(pair: [f64; 2], mark: u8) -> f64 {
    pair[0].masked(i32::from(mark) - 1) + pair[1].masked(-i32::from(mark))
}

/// The gradient of `ranks::rank_products`. `scratch` has an entry per cell.
pub fn rank_products_gradient<W: Weight + Sync>(
    weights: &[W],
    x: Ranking,
    y: Ranking,
    [of_xy, of_xx, of_yy]: [f64; 3],
    scratch: &mut [f64],
    threads: usize,
    out: &mut [f64],
) {
    let total = total_weight(weights, out.len());
    let threads = if out.len() < 1 << 15 { 1 } else { threads };
    let sides = vec![(x, y, of_xx, &mut *out), (y, x, of_yy, &mut *scratch)];
    pool::map(threads, sides, |(own, other, of_squares, out)| {
        through_ranks(weights, total, own, other, [of_xy, of_squares], out)
    });
    out.iter_mut().zip(scratch).for_each(|(a, b)| *a += *b);
}

/// The part of that gradient that acts through the ranks in `own`, and half of a cell's product.
fn through_ranks<W: Weight>(
    weights: &[W],
    total: f64,
    own: Ranking,
    other: Ranking,
    [of_products, of_squares]: [f64; 2],
    out: &mut [f64],
) {
    let mut above = 0.0;
    each_group(
        other,
        weights,
        out,
        #[inline(always)]
        |group, _, out| {
            let tied = group_weight(weights, group);
            for &cell in group {
                out[cell as usize] = above + above + tied - total;
            }
            above += tied;
        },
    );
    let (mut above, mut ranks_above) = (0.0, 0.0);
    each_group(
        own,
        weights,
        out,
        #[inline(always)]
        |group, _, out| {
            let (mut tied, mut ranks) = (0.0, 0.0);
            for &cell in group {
                let weight = real_weight(weights, cell);
                (tied, ranks) = (tied + weight, ranks + weight * out[cell as usize]);
            }
            // Centred ranks add up to zero, so those below are minus the rest. The sum of squares
            // is (total^3 - the sum of tied^3) / 3.
            let shared = of_squares * (total * total - tied * tied)
                - of_products * (ranks_above + ranks_above + ranks);
            let slope = 0.5 * of_products * (above + above + tied - total);
            for &cell in group {
                out[cell as usize] = shared + slope * out[cell as usize];
            }
            (above, ranks_above) = (above + tied, ranks_above + ranks);
        },
    );
}

/// The gradient of `concordance::concordance`. `groups` is scratch space with an entry per cell.
pub fn concordance_gradient<W: Weight>(
    weights: &[W],
    x: Ranking,
    y: Ranking,
    [of_balance, of_untied_x, of_untied_y]: [f64; 3],
    groups: &mut [u32],
    out: &mut [f64],
) {
    // Let s(set) be the weight in a set that is above a cell in y, less that below it. The cell's
    // balance is s(above in x) - s(below in x), or s(above in x) + s(not below in x) - s(all).
    let total = total_weight(weights, out.len());
    let (mut above, mut distinct) = (0.0, 0);
    each_group(
        y,
        weights,
        out,
        #[inline(always)]
        |group, below, out| {
            prefetch_at(groups, upcoming(below, AHEAD));
            let tied = group_weight(weights, group);
            let part = of_untied_y * (total - tied) - of_balance * (above + above + tied - total);
            for &cell in group {
                (groups[cell as usize], out[cell as usize]) = (distinct, part);
            }
            (above, distinct) = (above + tied, distinct + 1);
        },
    );
    let add = match distinct {
        0..0x1000 => add_along_x::<W, 3>,
        0x1000..0x10_0000 => add_along_x::<W, 5>,
        _ => add_along_x::<W, 8>,
    };
    let factors = [of_balance, of_untied_x];
    add(weights, total, x, groups, distinct as usize, factors, out);
}

/// Walking down x, each cell asks a tree of the cells so far for s, before its group enters the
/// tree and after.
fn add_along_x<W: Weight, const DEPTH: usize>(
    weights: &[W],
    total: f64,
    x: Ranking,
    groups: &[u32],
    distinct: usize,
    [of_balance, of_untied]: [f64; 2],
    out: &mut [f64],
) {
    let (mut tree, mut inserted) = (Tree::<W, DEPTH>::new(distinct), 0.0);
    let key = |cell: u32| groups[cell as usize] as usize;
    widest(
        #[inline(always)]
        || {
            each_group(
                x,
                weights,
                out,
                #[inline(always)]
                |group, below, out| {
                    prefetch_at(groups, upcoming(below, AHEAD));
                    if let Some(&cell) = upcoming(below, AHEAD / 4) {
                        tree.prefetch(key(cell));
                    }
                    let tied = group_weight(weights, group);
                    let untied = of_untied * (total - tied);
                    // A cell is tied with itself, so alone it gets the same answer both times.
                    let times = if group.len() == 1 { 2.0 } else { 1.0 };
                    for &cell in group {
                        let signed = tree.twice_rank(key(cell)) - inserted;
                        out[cell as usize] += untied + times * of_balance * signed;
                    }
                    for &cell in group {
                        tree.insert(key(cell), weight_of(weights, cell as usize));
                    }
                    inserted += tied;
                    if group.len() > 1 {
                        for &cell in group {
                            out[cell as usize] +=
                                of_balance * (tree.twice_rank(key(cell)) - inserted);
                        }
                    }
                },
            )
        },
    )
}
