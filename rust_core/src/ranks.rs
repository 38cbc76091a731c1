//! The order and ranks reducers: scans of one row of weights in a sorted order.

use crate::simd::{AHEAD, prefetch_at, widest, without_gathers};
use crate::weight::Weight;

#[cfg(test)]
mod tests;

/// Cells per pass. A stretch is gathered first and summed after, so that the sums can vectorise.
const STRETCH: usize = 512;
/// Partial sums. With only a few, the compiler unrolls the loop and then fails to use vectors.
const LANES: usize = 128;

/// The cells in sorted order, and where their ties begin. See "Rankings" in `_core.pyi`.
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

/// Prefetches a cell's weight, if there is a cell.
#[inline(always)]
pub fn prefetch_weight<W: Weight>(weights: &[W], cell: Option<&u32>) {
    if weights.len() > 1 {
        prefetch_at(weights, cell);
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
    without_gathers(
        #[inline(always)]
        || trace::<W, SHARE>(weights, ranking, marked),
    )
}

#[inline(always)]
fn trace<W: Weight, const SHARE: bool>(weights: &[W], ranking: Ranking, marked: &[u8]) -> [f64; 3] {
    let zero = W::Wide::default();
    assert!(!weights.is_empty());
    // `above` and `others` are the marked and unmarked weight in the finished groups of ties, and
    // `tied` and `tied_others` that in the current one. `pairs` is doubled, to stay whole.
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
        let is_untied = !SHARE && tied + tied_others == zero && untied(opens);
        if ranking.order.is_empty() {
            if is_untied
                && let Some(found) = in_turns(&weights[cells.clone()], &marked[cells.clone()])
            {
                let [own, other, within] = found;
                let part = within + other * above;
                (above, others, pairs) = (above + own, others + other, pairs + part + part);
                continue;
            }
            let cells = weights[cells.clone()].iter().zip(&marked[cells]);
            slots
                .zip(cells)
                .for_each(|(slot, (&weight, &mark))| split(slot, weight, mark));
        } else {
            let upcoming = &ranking.order[end.saturating_sub(AHEAD)..][..opens.len()];
            for ((slot, &cell), next) in slots.zip(&ranking.order[cells]).zip(upcoming).rev() {
                prefetch_weight(weights, Some(next));
                prefetch_at(marked, Some(next));
                split(
                    slot,
                    weight_of(weights, cell as usize),
                    marked[cell as usize],
                );
            }
        }
        let (own, other) = (&mut own[..opens.len()], &other[..opens.len()]);
        if is_untied {
            // With the running sum taken first, the rest can run in vectors.
            let mut running = W::default();
            for own in own.iter_mut().rev() {
                (*own, running) = (running, running + *own);
            }
            let (mut within, mut sum) = (zero, zero);
            for (higher, other) in own.iter().zip(other) {
                (within, sum) = (within + other.wide() * higher.wide(), sum + other.wide());
            }
            let part = within + sum * above;
            (above, others, pairs) = (above + running.wide(), others + sum, pairs + part + part);
            continue;
        }
        for ((own, other), &open) in own.iter().zip(other).zip(opens).rev() {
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

/// `curve_sums` of an even number of cells without ties, if they are marked in turn, as merged runs
/// are. That takes a third of the time.
#[inline(always)]
fn in_turns<W: Weight>(weights: &[W], marked: &[u8]) -> Option<[W::Wide; 3]> {
    let changes = marked.iter().zip(&marked[1..]);
    let (pairs, odd) = weights.as_chunks::<2>();
    if !odd.is_empty() || changes.fold(1, |all, (a, b)| all & (a ^ b)) != 1 {
        return None;
    }
    // `over` is the weight of the pairs of cells in which the one at an odd place is higher.
    let [mut lower, mut upper, mut over] = [W::Wide::default(); 3];
    for [even, odd] in pairs.iter().rev() {
        upper += odd.wide();
        lower += even.wide();
        over += even.wide() * upper;
    }
    Some(match marked[0] {
        0 => [upper, lower, over],
        _ => [lower, upper, lower * upper - over],
    })
}

/// The weighted sums of xy, xx and yy, where x and y are the cells' centred, doubled mid-ranks.
pub fn rank_products<W: Weight>(
    weights: &[W],
    x: Ranking,
    y: Ranking,
    scratch: &mut [[W; 2]],
) -> [f64; 3] {
    let total = write_ranks(weights, x, scratch).wide();
    let zero = W::Wide::default();
    let (mut above, mut tied, mut ranks, mut sums) = (zero, zero, zero, [0.0; 3]);
    let (mut gathered, mut lanes) = ([[W::default(); STRETCH]; 3], [[0.0; LANES]; 3]);
    let mut end = y.order.len();
    let stretches = y.order.rchunks(STRETCH).zip(y.opens.rchunks(STRETCH));
    for (index, (order, opens)) in stretches.enumerate() {
        end -= order.len();
        // Without subtotals, here and below, rounding reaches 2e-12 at two million rows.
        if index % 32 == 31 {
            sums = [0, 1, 2].map(|i| sums[i] + lanes[i].iter().sum::<f64>());
            lanes = [[0.0; LANES]; 3];
        }
        let upcoming = &y.order[end.saturating_sub(AHEAD)..][..order.len()];
        let [weights, xs, within] = gathered.each_mut().map(|column| &mut column[..order.len()]);
        let mut running = W::default();
        // Downwards, as the stretches go, so that the hardware prefetches `order`.
        for i in (0..order.len()).rev() {
            prefetch_at(scratch, Some(&upcoming[i]));
            [weights[i], xs[i]] = scratch[order[i] as usize];
            (within[i], running) = (running, running + weights[i]);
        }
        if tied == zero && untied(opens) {
            add_untied(
                [weights, xs, within],
                W::real(above),
                W::real(total),
                &mut lanes,
            );
            above += running.wide();
            continue;
        }
        let mut part = [0.0; 3];
        for ((weight, rank), &open) in weights.iter().zip(&*xs).zip(opens).rev() {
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
        sums = [0, 1, 2].map(|i| sums[i] + part[i]);
    }
    [0, 1, 2].map(|i| lanes[i].iter().take(y.order.len()).sum::<f64>() + sums[i])
}

/// Whether every one of these places begins a new value.
#[inline(always)]
pub fn untied(opens: &[u8]) -> bool {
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
            for place in (stretch..end).rev() {
                let upcoming = by.order.get(place.wrapping_sub(AHEAD));
                prefetch_at(scratch, upcoming);
                prefetch_weight(weights, upcoming);
                let cell = by.order[place];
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

/// Adds the products of a stretch with no ties in y. `within` is the stretch's own weight above
/// each cell, and `outside` the weight above the stretch.
fn add_untied<W: Weight>(
    [weights, xs, within]: [&[W]; 3],
    outside: f64,
    total: f64,
    [xy, xx, yy]: &mut [[f64; LANES]; 3],
) {
    widest(
        #[inline(always)]
        || {
            let groups = weights.chunks(LANES).zip(xs.chunks(LANES));
            for ((weights, xs), within) in groups.zip(within.chunks(LANES)) {
                for (i, ((&weight, &x), &within)) in
                    (0..LANES).zip(weights.iter().zip(xs).zip(within))
                {
                    let (weight, x): (f64, f64) = (weight.into(), x.into() - total);
                    let above = outside + within.into();
                    xy[i] += weight * x * (above + above + weight - total);
                    xx[i] += weight * x * x;
                    yy[i] += weight * above * (above + weight);
                }
            }
        },
    )
}
