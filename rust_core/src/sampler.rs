//! The exact multinomial sampler.
//!
//! Conditional binomials split a stratum's draws across its blocks. A heavy block is one cell
//! and needs nothing more; a light block holds up to 1,024 rows, which are drawn one by one.

use crate::binomial::binomial;
use crate::random::Stream;
use crate::simd::without_gathers;
use crate::weight::Weight;

const BLOCK: usize = 1024;
/// Indices from one random word: 1,024^6 fits 64 bits.
const DIGITS: usize = 6;

/// Which resamples to draw, and from what.
pub struct Plan<'a> {
    /// Per block: first slot, rows, rows left in the stratum, the stratum that it opens
    /// (or -1), and whether it is heavy. A heavy block has one slot, a light one a slot per row.
    pub blocks: &'a [[i64; 5]],
    /// Draws per stratum: one row for all resamples, or a row for each.
    pub draws: &'a [i64],
    pub strata: usize,
    pub key: u64,
    pub first: u64,
}

/// What one resample takes from one block.
struct Visit<'a> {
    resample: usize,
    slot: usize,
    /// None for a heavy block.
    rows: Option<usize>,
    draws: u64,
    stream: &'a mut Stream,
}

impl Plan<'_> {
    /// Runs every resample over a block before the next block is loaded.
    #[inline(always)]
    fn walk(&self, resamples: usize, mut visit: impl FnMut(Visit)) {
        let mut states: Vec<(Stream, u64)> = (0..resamples as u64)
            .map(|i| (Stream::new(self.key, self.first + i), 0))
            .collect();
        let stride = self.strata * usize::from(self.draws.len() > self.strata);
        for &[slot, size, rest, opens, heavy] in self.blocks {
            assert!(0 < size && size <= rest && (heavy != 0 || size <= BLOCK as i64));
            for (resample, state) in states.iter_mut().enumerate() {
                let (mut stream, mut left) = *state;
                if opens >= 0 {
                    left = self.draws[resample * stride + opens as usize] as u64;
                }
                let draws = binomial(&mut stream, left, size as u64, rest as u64);
                visit(Visit {
                    resample,
                    slot: slot as usize,
                    rows: (heavy == 0).then_some(size as usize),
                    draws,
                    stream: &mut stream,
                });
                *state = (stream, left - draws);
            }
        }
    }
}

/// Calls `take(lane, index)` for `draws` uniform indices below `size`.
#[inline(always)]
fn draw_rows(stream: &mut Stream, size: usize, draws: u64, take: impl FnMut(usize, usize)) {
    // As a constant, the size turns the multiplications into shifts and the rejection into nothing.
    if size == BLOCK {
        draw_digits(stream, BLOCK, draws, take);
    } else {
        draw_digits(stream, size, draws, take);
    }
}

/// Reads a word as a fraction, and takes its first six digits in base `size`. Rejecting as Lemire
/// does for the range size^6 makes them exactly uniform and independent.
#[inline(always)]
fn draw_digits(stream: &mut Stream, size: usize, draws: u64, mut take: impl FnMut(usize, usize)) {
    assert!(size > 0);
    let range = (size as u64).pow(DIGITS as u32);
    let biased = range.wrapping_neg() % range;
    let mut local = *stream;
    let mut accepted = || loop {
        let word = local.word();
        if word.wrapping_mul(range) >= biased {
            break word;
        }
    };
    let digit = |word: &mut u64| {
        let product = u128::from(*word) * size as u128;
        *word = product as u64;
        let index = (product >> 64) as usize;
        // SAFETY: word < 2^64 and size > 0, so word * size / 2^64 < size.
        unsafe { std::hint::assert_unchecked(index < size) };
        index
    };
    for _ in 0..draws / DIGITS as u64 {
        let mut word = accepted();
        // Shorter chains of multiplications, and 32-bit ones in vectors, were both no faster.
        for lane in 0..DIGITS {
            take(lane, digit(&mut word));
        }
    }
    let tail = draws % DIGITS as u64;
    if tail > 0 {
        let mut word = accepted();
        for _ in 0..tail {
            take(0, digit(&mut word));
        }
    }
    *stream = local;
}

/// Fills each row of `out` with how often a resample holds each of `width` cells.
/// `cells` gives each slot's cell; if it is empty, the slots are the cells.
pub fn draw_counts<W: Weight>(plan: &Plan, cells: &[u32], width: usize, out: &mut [W]) {
    if !cells.is_empty() {
        out.fill(W::default());
    }
    without_gathers(
        #[inline(always)]
        || {
            plan.walk(
                out.len() / width,
                #[inline(always)]
                |visit| {
                    let counts = &mut out[visit.resample * width..][..width];
                    let (slot, one) = (visit.slot, W::from(1));
                    match visit.rows {
                        None => {
                            let cell = cells.get(slot).map_or(slot, |&cell| cell as usize);
                            counts[cell] = W::from_count(visit.draws);
                        }
                        Some(size) if cells.is_empty() => {
                            // Clearing the block here also brings it into the cache.
                            let block = &mut counts[slot..][..size];
                            block.fill(W::default());
                            draw_rows(visit.stream, size, visit.draws, |_, i| block[i] += one);
                        }
                        Some(size) => {
                            // Reading the block in order also brings it into the cache.
                            let block = &cells[slot..][..size];
                            assert!((block.iter().fold(0, |a, &b| b.max(a)) as usize) < width);
                            draw_rows(visit.stream, size, visit.draws, |_, i| {
                                // SAFETY: every cell of the block was just found to be in range.
                                *unsafe { counts.get_unchecked_mut(block[i] as usize) } += one;
                            });
                        }
                    }
                },
            )
        },
    )
}

/// Fills `out` with each resample's totals of `values`, which has a row per slot.
/// The resamples are those of `draw_counts`, but no counts are ever stored.
pub fn draw_sums<const D: usize>(plan: &Plan, values: &[[f64; D]], out: &mut [[f64; D]]) {
    out.fill([0.0; D]);
    without_gathers(
        #[inline(always)]
        || {
            plan.walk(
                out.len(),
                #[inline(always)]
                |visit| {
                    let sums = match visit.rows {
                        None => values[visit.slot].map(|value| value * visit.draws as f64),
                        Some(size) => {
                            sum_draws(visit.stream, &values[visit.slot..][..size], visit.draws)
                        }
                    };
                    add(&mut out[visit.resample], &sums);
                },
            )
        },
    )
}

#[inline(always)]
fn sum_draws<const D: usize>(stream: &mut Stream, block: &[[f64; D]], draws: u64) -> [f64; D] {
    let mut lanes = [[0.0; D]; DIGITS];
    draw_rows(stream, block.len(), draws, |lane, i| {
        add(&mut lanes[lane], &block[i]);
    });
    let mut sums = [0.0; D];
    lanes.iter().for_each(|lane| add(&mut sums, lane));
    sums
}

#[inline(always)]
fn add<const D: usize>(sums: &mut [f64; D], values: &[f64; D]) {
    for column in 0..D {
        sums[column] += values[column];
    }
}

/// Fills each row of `out` with how many of each cell's `counts` rows a fair coin picks.
pub fn draw_halves<W: Weight>(counts: &[i64], key: u64, first: u64, out: &mut [W]) {
    without_gathers(
        #[inline(always)]
        || {
            for (resample, picked) in (first..).zip(out.chunks_exact_mut(counts.len())) {
                let mut stream = Stream::new(key, resample);
                let (mut coins, mut left) = (0u64, 0);
                for (picked, &count) in picked.iter_mut().zip(counts) {
                    if count >= 64 {
                        *picked = W::from_count(binomial(&mut stream, count as u64, 1, 2));
                        continue;
                    }
                    if left < count {
                        (coins, left) = (stream.word(), 64);
                    }
                    *picked = W::from((coins & ((1 << count) - 1)).count_ones() as u8);
                    coins >>= count;
                    left -= count;
                }
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::on_every_path;

    const PLAN: Plan = Plan {
        blocks: &[
            [0, 500, 1624, 0, 1],
            [1, 1024, 1124, -1, 0],
            [1025, 100, 100, -1, 0],
        ],
        draws: &[1624],
        strata: 1,
        key: 7,
        first: 3,
    };

    #[test]
    fn sums_are_those_of_the_counts_on_every_path() {
        let values: Vec<[f64; 1]> = (0..1125).map(|i| [f64::from(i).sqrt()]).collect();
        let counts = on_every_path(|| {
            let mut counts = vec![9u32; 4 * 1125];
            draw_counts(&PLAN, &[], 1125, &mut counts);
            counts
        });
        let sums = on_every_path(|| {
            let mut sums = [[9.0]; 4];
            draw_sums(&PLAN, &values, &mut sums);
            sums
        });
        for (counts, [sum]) in counts.chunks(1125).zip(sums) {
            assert_eq!(counts.iter().sum::<u32>(), 1624);
            let terms = counts.iter().zip(&values).map(|(&n, [v])| f64::from(n) * v);
            assert!((terms.sum::<f64>() - sum).abs() < 1e-8);
        }
    }

    #[test]
    fn halves_stay_within_their_cells_on_every_path() {
        let counts = [1, 63, 2, 64, 1000];
        let picked = on_every_path(|| {
            let mut picked = [0u32; 50];
            draw_halves(&counts, 1, 0, &mut picked);
            picked
        });
        let mut pairs = picked.iter().zip(counts.iter().cycle());
        assert!(pairs.all(|(&picked, &count)| i64::from(picked) <= count));
    }
}
