//! The order and ranks reducers: scans of one row of weights in a sorted order.

use crate::weight::Weight;

/// Cells by rising value, and a 1 wherever a group of ties opens.
#[derive(Clone, Copy)]
pub struct Ranking<'a> {
    pub order: &'a [u32],
    pub opens: &'a [u8],
}

impl Ranking<'_> {
    /// Each cell from the highest value down, and whether it is the last of its ties.
    #[inline(always)]
    pub fn falling(&self) -> impl Iterator<Item = (usize, bool)> {
        let pairs = self.order.iter().zip(self.opens).rev();
        pairs.map(|(&cell, &open)| (cell as usize, open != 0))
    }
}

/// For each of the rising `targets`, the cell at which the running weight first exceeds it,
/// or else the last cell that has any weight.
pub fn select<W: Weight>(weights: &[W], order: &[u32], targets: &[f64], out: &mut [i64]) {
    let weight = |cell: u32| weights[cell as usize].wide();
    let (mut position, mut running) = (0, W::Wide::default());
    for (&target, found) in targets.iter().zip(out) {
        while position < order.len() && W::real(running) <= target {
            running += weight(order[position]);
            position += 1;
        }
        let mut passed = order[..position].iter().rev();
        let cell = passed.find(|&&cell| W::real(weight(cell)) > 0.0);
        *found = i64::from(*cell.unwrap_or(&order[0]));
    }
}

/// The weight of the marked cells, that of the others, and an area under the curve that they trace
/// from the highest value down.
///
/// The area is the weight of the pairs in which the marked cell is higher, ties counting half.
/// With `SHARE` it is the sum, over the marked weight, of the marked share at or above it.
pub fn curve_sums<W: Weight, const SHARE: bool>(
    weights: &[W],
    ranking: Ranking,
    marked: &[u8],
) -> [f64; 3] {
    let zero = W::Wide::default();
    let marked = &marked[..weights.len()];
    let (mut above, mut others, mut pairs, mut shares) = (zero, zero, zero, 0.0);
    let (mut tied, mut tied_others) = (zero, zero);
    for (cell, closes) in ranking.falling() {
        let own = weights[cell].masked(-i32::from(marked[cell]));
        tied += own.wide();
        tied_others += (weights[cell] - own).wide();
        if closes {
            pairs += tied_others * (above + above + tied);
            above += tied;
            others += tied_others;
            if SHARE {
                let all = W::real(above + others).max(f64::MIN_POSITIVE);
                shares += W::real(tied) * (W::real(above) / all);
            }
            (tied, tied_others) = (zero, zero);
        }
    }
    let area = if SHARE { shares } else { W::real(pairs) / 2.0 };
    [W::real(above), W::real(others), area]
}

/// The weighted sums of xy, xx and yy, where x and y are the cells' centred, doubled mid-ranks.
pub fn rank_products<W: Weight>(
    weights: &[W],
    x: Ranking,
    y: Ranking,
    scratch: &mut [[W; 2]],
) -> [f64; 3] {
    let zero = W::default();
    let (mut above, mut tied, mut end) = (zero, zero, x.order.len());
    for (position, (cell, closes)) in (0..end).rev().zip(x.falling()) {
        let weight = weights[cell];
        tied += weight;
        if closes {
            // The weight goes beside the rank, so the second pass misses the cache once per cell.
            let rank = above + above + tied;
            scratch[cell] = [weight, rank];
            for &other in &x.order[position + 1..end] {
                scratch[other as usize] = [weights[other as usize], rank];
            }
            (above, tied, end) = (above + tied, zero, position);
        }
    }
    let total: f64 = above.into();
    let (mut above, mut tied, mut ranks, mut sums) = (0.0, 0.0, 0.0, [0.0; 3]);
    let mut gathered = [[zero; 2]; 512];
    for (order, opens) in y.order.rchunks(512).zip(y.opens.rchunks(512)) {
        // A loop of nothing but loads keeps the most cache misses in flight.
        for (slot, &cell) in gathered.iter_mut().zip(order) {
            *slot = scratch[cell as usize];
        }
        // Without subtotals, rounding reaches 2e-12 at two million rows.
        let [mut xy, mut xx, mut yy] = [0.0; 3];
        for (&[weight, rank], &open) in gathered.iter().zip(opens).rev() {
            let (weight, rank): (f64, f64) = (weight.into(), rank.into() - total);
            tied += weight;
            ranks += weight * rank;
            xx += weight * rank * rank;
            if open != 0 {
                xy += ranks * (above + above + tied - total);
                // The terms of (n^3 - sum of t^3) / 3, which are exactly zero if y is constant.
                yy += tied * above * (above + tied);
                (above, tied, ranks) = (above + tied, 0.0, 0.0);
            }
        }
        sums = [sums[0] + xy, sums[1] + xx, sums[2] + yy];
    }
    sums
}
