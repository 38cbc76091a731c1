//! The order and ranks reducers: scans of one row of weights in a sorted order.

use crate::simd::{prefetch, widest};
use crate::weight::Weight;

/// Cells taken together, so that loops can be split into simple ones.
const STRETCH: usize = 512;

/// Cells by rising value, and a 1 wherever a group of ties opens.
#[derive(Clone, Copy)]
pub struct Ranking<'a> {
    pub order: &'a [u32],
    pub opens: &'a [u8],
}

/// A cell's weight. A single weight stands for every cell.
#[inline(always)]
pub fn weight_of<W: Weight>(weights: &[W], cell: usize) -> W {
    weights[cell.min(weights.len() - 1)]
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
/// An empty order means that the cells already rise.
pub fn curve_sums<W: Weight, const SHARE: bool>(
    weights: &[W],
    ranking: Ranking,
    marked: &[u8],
) -> [f64; 3] {
    let zero = W::Wide::default();
    assert!(!weights.is_empty());
    let (mut above, mut others, mut pairs, mut shares) = (zero, zero, zero, 0.0);
    let (mut tied, mut tied_others) = (zero, zero);
    let (mut own, mut other) = ([W::default(); STRETCH], [W::default(); STRETCH]);
    let mut end = ranking.opens.len();
    for opens in ranking.opens.rchunks(STRETCH) {
        let (cells, slots) = (end - opens.len()..end, own.iter_mut().zip(&mut other));
        let split = |(own, other): (&mut W, &mut W), weight: W, mark: u8| {
            *own = weight.masked(-i32::from(mark));
            *other = weight - *own;
        };
        end = cells.start;
        if ranking.order.is_empty() {
            let cells = weights[cells.clone()].iter().zip(&marked[cells]);
            slots
                .zip(cells)
                .for_each(|(slot, (&weight, &mark))| split(slot, weight, mark));
        } else {
            for (slot, &cell) in slots.zip(&ranking.order[cells]).rev() {
                split(
                    slot,
                    weight_of(weights, cell as usize),
                    marked[cell as usize],
                );
            }
        }
        let cells = own.iter().zip(&other).zip(opens).rev();
        if !SHARE && tied + tied_others == zero && untied(opens) {
            let mut part = zero;
            for ((own, other), _) in cells {
                part += other.wide() * above;
                (above, others) = (above + own.wide(), others + other.wide());
            }
            pairs += part + part;
            continue;
        }
        for ((own, other), &open) in cells {
            (tied, tied_others) = (tied + own.wide(), tied_others + other.wide());
            if open != 0 {
                pairs += tied_others * (above + above + tied);
                (above, others) = (above + tied, others + tied_others);
                if SHARE {
                    let all = W::real(above + others).max(f64::MIN_POSITIVE);
                    shares += W::real(tied) * (W::real(above) / all);
                }
                (tied, tied_others) = (zero, zero);
            }
        }
    }
    let area = if SHARE { shares } else { W::real(pairs) / 2.0 };
    [W::real(above), W::real(others), area]
}

/// The weighted sums of xy, xx and yy, where x and y are the cells' centred, doubled mid-ranks.
/// An empty order for x means that the cells rise in x, with no ties.
pub fn rank_products<W: Weight>(
    weights: &[W],
    x: Ranking,
    y: Ranking,
    scratch: &mut [[W; 2]],
) -> [f64; 3] {
    if !x.order.is_empty() {
        let total = write_ranks(weights, x, scratch);
        return products_along(y, total.wide(), |cell| &scratch[cell], |pair| pair);
    }
    // Two neighbouring running sums give both numbers. That halves the memory read at random,
    // which is what limits this kernel.
    let (sums, mut total) = (
        &mut scratch.as_flattened_mut()[..=weights.len()],
        W::default(),
    );
    sums[weights.len()] = total;
    for (sum, &weight) in sums.iter_mut().zip(weights).rev() {
        total += weight;
        *sum = total;
    }
    let (sums, last) = (&*sums, weights.len() - 1);
    let fetch = |cell: usize| {
        sums[cell.min(last)..]
            .first_chunk()
            .expect("one more sum than cells")
    };
    products_along(y, total.wide(), fetch, |[with, above]| {
        [with - above, with + above]
    })
}

/// `decode` of `fetch` gives a cell's weight, and its doubled mid-rank in x from the top.
fn products_along<'a, W: Weight + 'a>(
    y: Ranking,
    total: W::Wide,
    fetch: impl Fn(usize) -> &'a [W; 2],
    decode: impl Fn([W; 2]) -> [W; 2],
) -> [f64; 3] {
    let zero = W::Wide::default();
    let (mut above, mut tied, mut ranks, mut sums) = (zero, zero, zero, [0.0; 3]);
    let mut gathered = [[W::default(); 2]; STRETCH];
    let mut upcoming = y.order.iter().rev().skip(64);
    for (order, opens) in y.order.rchunks(STRETCH).zip(y.opens.rchunks(STRETCH)) {
        // A loop of nothing but loads keeps the most cache misses in flight. It runs downwards,
        // as the stretches do, so that the hardware prefetches `order`.
        for (slot, &cell) in gathered.iter_mut().zip(order).rev() {
            *slot = *fetch(cell as usize);
            prefetch(fetch(*upcoming.next().unwrap_or(&cell) as usize));
        }
        gathered.iter_mut().for_each(|slot| *slot = decode(*slot));
        // Without subtotals, rounding reaches 2e-12 at two million rows.
        let mut part = [0.0; 3];
        if tied == zero && order.len() == STRETCH && untied(opens) {
            part = untied_products(&gathered, &mut above, total);
        } else {
            for (&[weight, rank], &open) in gathered.iter().zip(opens).rev() {
                let (weight, rank) = (weight.wide(), rank.wide() - total);
                tied += weight;
                ranks += weight * rank;
                part[1] += W::real(weight * rank) * W::real(rank);
                if open != 0 {
                    part[0] += W::real(ranks) * W::real(above + above + tied - total);
                    // The terms of (n^3 - sum of t^3) / 3, which are exactly zero if y is constant.
                    part[2] += W::real(tied * above) * W::real(above + tied);
                    (above, tied, ranks) = (above + tied, zero, zero);
                }
            }
        }
        sums = [0, 1, 2].map(|i| sums[i] + part[i]);
    }
    sums
}

#[inline(always)]
fn untied(opens: &[u8]) -> bool {
    opens.iter().fold(1, |all, open| all & open) == 1
}

/// Stores each cell's weight beside its doubled mid-rank from the top, so that reading both misses
/// the cache once. Returns the total weight.
fn write_ranks<W: Weight>(weights: &[W], by: Ranking, scratch: &mut [[W; 2]]) -> W {
    assert!(!weights.is_empty());
    let (mut above, mut end) = (W::default(), by.order.len());
    while end > 0 {
        let stretch = end.saturating_sub(STRETCH);
        if untied(&by.opens[stretch..end]) {
            for &cell in by.order[stretch..end].iter().rev() {
                let weight = weight_of(weights, cell as usize);
                scratch[cell as usize] = [weight, above + above + weight];
                above += weight;
            }
            end = stretch;
        }
        while end > stretch {
            let start = by.opens[..end].iter().rposition(|&open| open != 0);
            let group = &by.order[start.unwrap_or(0)..end];
            let weight = |cell: &u32| weight_of(weights, *cell as usize);
            let tied = group
                .iter()
                .fold(W::default(), |sum, cell| sum + weight(cell));
            for cell in group {
                scratch[*cell as usize] = [weight(cell), above + above + tied];
            }
            (above, end) = (above + tied, end - group.len());
        }
    }
    above
}

/// `rank_products` for a stretch with no ties in y, where all but the running sum can be vectors.
fn untied_products<W: Weight>(
    cells: &[[W; 2]; STRETCH],
    above: &mut W::Wide,
    total: W::Wide,
) -> [f64; 3] {
    const LANES: usize = 8;
    let (mut running, mut within) = (W::default(), [W::default(); STRETCH]);
    for (before, [weight, _]) in within.iter_mut().zip(cells).rev() {
        (*before, running) = (running, running + *weight);
    }
    let (outside, total) = (W::real(*above), W::real(total));
    *above += running.wide();
    widest(
        #[inline(always)]
        || {
            let (mut xy, mut xx, mut yy) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
            let groups = cells
                .as_chunks::<LANES>()
                .0
                .iter()
                .zip(within.as_chunks::<LANES>().0);
            for (cells, within) in groups {
                for i in 0..LANES {
                    let (weight, x): (f64, f64) = (cells[i][0].into(), cells[i][1].into() - total);
                    let above = outside + within[i].into();
                    xy[i] += weight * x * (above + above + weight - total);
                    xx[i] += weight * x * x;
                    yy[i] += weight * above * (above + weight);
                }
            }
            [xy, xx, yy].map(|lanes| lanes.iter().sum())
        },
    )
}
