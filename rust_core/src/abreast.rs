//! `rank_products` for several resamples at once, where the cells rise in x without ties.
//!
//! Reading the x ranks in the order of y misses the cache, which is what limits this work. With
//! the resamples side by side, one miss serves them all, and their arithmetic fills a vector.

use std::array::from_fn;

use crate::ranks::Ranking;
use crate::simd::{AHEAD, prefetch, without_gathers};

pub const ABREAST: usize = 4;
/// Cells to a subtotal. Without subtotals, rounding reaches 2e-12 at two million rows.
const STRETCH: usize = 512;

/// Fills a row of `out` for each row of `counts`, whose total must be under 2^31.
/// `sums` is scratch space, one longer than the cells.
pub fn rank_products(
    counts: &[u32],
    y: Ranking,
    sums: &mut [[i32; ABREAST]],
    out: &mut [[f64; 3]],
) {
    let cells = y.order.len();
    for (rows, out) in counts.chunks(ABREAST * cells).zip(out.chunks_mut(ABREAST)) {
        // A last group that is short repeats its last row.
        let rows = from_fn(|lane| &rows[lane.min(out.len() - 1) * cells..][..cells]);
        let found = without_gathers(
            #[inline(always)]
            || {
                add_up(rows, sums);
                products_along(y, sums)
            },
        );
        for (lane, out) in out.iter_mut().enumerate() {
            *out = found.map(|lanes| lanes[lane]);
        }
    }
}

/// The count at or above each cell. Of two neighbouring entries, the difference is then a cell's
/// count, and the sum its doubled mid-rank.
#[inline(always)]
fn add_up(rows: [&[u32]; ABREAST], sums: &mut [[i32; ABREAST]]) {
    let (last, sums) = sums.split_last_mut().expect("one more sum than cells");
    let (rows, mut running) = (rows.map(|row| &row[..sums.len()]), [0; ABREAST]);
    *last = running;
    for (cell, sum) in sums.iter_mut().enumerate().rev() {
        running = from_fn(|lane| running[lane].wrapping_add(rows[lane][cell] as i32));
        *sum = running;
    }
}

/// The sums of xy, xx and yy, by a walk down y.
#[inline(always)]
fn products_along(y: Ranking, sums: &[[i32; ABREAST]]) -> [[f64; ABREAST]; 3] {
    let (total, zero) = (sums[0].map(f64::from), [0.0; ABREAST]);
    // The count in the finished groups of ties, and the count and the x ranks in the current one.
    let (mut above, mut tied, mut ranks) = (zero, zero, zero);
    let (mut found, mut end) = ([zero; 3], y.order.len());
    for (order, opens) in y.order.rchunks(STRETCH).zip(y.opens.rchunks(STRETCH)) {
        end -= order.len();
        let upcoming = &y.order[end.saturating_sub(AHEAD)..][..order.len()];
        let [mut xy, mut xx, mut yy] = [zero; 3];
        for ((&cell, &open), &next) in order.iter().zip(opens).zip(upcoming).rev() {
            // A pair of entries may lie on two cache lines.
            let next = sums.as_ptr().wrapping_add(next as usize);
            prefetch(next);
            prefetch(next.wrapping_add(1));
            let pair = &sums[cell as usize..][..2];
            let (with, over) = (pair[0].map(f64::from), pair[1].map(f64::from));
            for lane in 0..ABREAST {
                let count = with[lane] - over[lane];
                let rank = with[lane] + over[lane] - total[lane];
                tied[lane] += count;
                ranks[lane] += count * rank;
                xx[lane] += count * rank * rank;
            }
            if open != 0 {
                for lane in 0..ABREAST {
                    let through = above[lane] + tied[lane];
                    xy[lane] += ranks[lane] * (above[lane] + through - total[lane]);
                    // The terms of (n^3 - sum of t^3) / 3, which are exactly zero if y is constant.
                    yy[lane] += tied[lane] * above[lane] * through;
                    above[lane] = through;
                }
                (tied, ranks) = (zero, zero);
            }
        }
        for (found, part) in found.iter_mut().zip([xy, xx, yy]) {
            *found = from_fn(|lane| found[lane] + part[lane]);
        }
    }
    found
}
