//! The exact multinomial sampler.
//!
//! Conditional binomials split a stratum's draws across its blocks. A heavy block is one cell
//! and needs nothing more; a light block holds up to 1,024 rows, which are drawn one by one.

use crate::binomial::binomials;
use crate::random::Stream;
use crate::simd::{widest, without_gathers};
use crate::weight::Weight;

/// The most rows in a light block.
pub const BLOCK: usize = 1024;
/// A random word is cut into six digits of ten bits.
const DIGITS: usize = 6;
const DIGIT_BITS: usize = 10;
/// A word with the lowest bit of each digit set.
const ONES: u64 = ((1 << (DIGITS * DIGIT_BITS)) - 1) / (BLOCK as u64 - 1);

/// Which resamples to draw, and from what.
pub struct Plan<'a> {
    /// `_core.pyi` defines the five columns, under "Blocks".
    pub blocks: &'a [[i64; 5]],
    /// Draws per stratum: one row for all resamples, or a row for each.
    pub draws: &'a [i64],
    pub strata: usize,
    pub key: u64,
    pub first: u64,
}

impl Plan<'_> {
    /// Calls `visit(slot, rows, streams, draws)` for each block, with every resample's stream and
    /// share of the draws, so that a block is loaded once. `rows` is None for a heavy block.
    fn walk(
        &self,
        resamples: usize,
        mut visit: impl FnMut(usize, Option<usize>, &mut [Stream], &[u64]),
    ) {
        let mut streams: Vec<Stream> = (0..resamples as u64)
            .map(|i| Stream::new(self.key, self.first + i))
            .collect();
        let (mut left, mut taken) = (vec![0; resamples], vec![0; resamples]);
        let stride = self.strata * usize::from(self.draws.len() > self.strata);
        for &[slot, size, rest, opens, heavy] in self.blocks {
            assert!(0 < size && size <= rest && (heavy != 0 || size <= BLOCK as i64));
            if opens >= 0 {
                for (resample, left) in left.iter_mut().enumerate() {
                    *left = self.draws[resample * stride + opens as usize] as u64;
                }
            }
            without_gathers(
                #[inline(always)]
                || binomials(&mut streams, &left, size as u64, rest as u64, &mut taken),
            );
            (left.iter_mut().zip(&taken)).for_each(|(left, taken)| *left -= taken);
            let rows = (heavy == 0).then_some(size as usize);
            visit(slot as usize, rows, &mut streams, &taken);
        }
    }
}

/// A light block, repeated as often as fits a power of two, so that random bits index it with no
/// multiplication. The entries left over are misses: drawing one does not count.
#[derive(Clone, Copy)]
struct Wheel<'a, T> {
    entries: &'a [T],
    /// The entries before the misses, which is over half of them.
    hits: usize,
}

impl<'a, T: Copy> Wheel<'a, T> {
    #[inline(always)]
    fn new(rows: &'a [T], miss: T, room: &'a mut Vec<T>) -> Self {
        if rows.len() == BLOCK {
            return Self {
                entries: rows,
                hits: BLOCK,
            };
        }
        let length = (4 * rows.len()).next_power_of_two().min(BLOCK);
        room.clear();
        (0..length / rows.len()).for_each(|_| room.extend_from_slice(rows));
        let hits = room.len();
        room.resize(length, miss);
        Self {
            entries: room,
            hits,
        }
    }

    /// Calls `take(lane, load(entry))` until `draws` entries were hits, and returns the misses.
    #[inline(always)]
    fn spin<U: Copy>(
        self,
        stream: &mut Stream,
        draws: u64,
        load: impl Fn(&'a T) -> U,
        take: impl FnMut(usize, U),
    ) -> u64 {
        let read = |index: usize| load(&self.entries[index]);
        // A full wheel has no misses. Given constant sizes, the compiler drops the code for them.
        if self.hits == BLOCK {
            assert!(self.entries.len() == BLOCK);
            return draw_digits(stream, draws, BLOCK, BLOCK, read, take);
        }
        assert!(!self.entries.is_empty());
        draw_digits(stream, draws, self.hits, self.entries.len(), read, take)
    }
}

/// Calls `take(lane, read(digit))` for digits below `length`, until `draws` of them were below
/// `hits`, and returns how many were not. `length` is a power of two, and under twice `hits`.
#[inline(always)]
fn draw_digits<T: Copy>(
    stream: &mut Stream,
    draws: u64,
    hits: usize,
    length: usize,
    read: impl Fn(usize) -> T,
    mut take: impl FnMut(usize, T),
) -> u64 {
    let digit = |word: u64, lane: usize| (word >> (lane * DIGIT_BITS)) as usize & (length - 1);
    let (tops, gaps) = (ONES * (length / 2) as u64, ONES * (length - hits) as u64);
    let (mut local, mut left, mut taken) = (*stream, draws, 0);
    while left >= DIGITS as u64 {
        let word = local.word();
        // Reading all six first is faster: a load that follows a store waits for its address.
        let found: [T; DIGITS] = std::array::from_fn(|lane| read(digit(word, lane)));
        for (lane, &found) in found.iter().enumerate() {
            take(lane, found);
        }
        // Counts the digits that are `hits` or more, all six at once. Such a digit has its top bit
        // set, and adding `length - hits` to its lower bits carries into the top bit too.
        let misses = (((word & (tops - ONES)) + gaps) & word & tops).count_ones();
        (left, taken) = (
            left - DIGITS as u64 + u64::from(misses),
            taken + DIGITS as u64,
        );
    }
    while left > 0 {
        let word = local.word();
        for lane in 0..DIGITS {
            if left > 0 {
                take(lane, read(digit(word, lane)));
                (left, taken) = (left - u64::from(digit(word, lane) < hits), taken + 1);
            }
        }
    }
    *stream = local;
    taken - draws
}

/// Fills each row of `out` with how often a resample holds each of `width` cells.
/// `cells` gives each slot's cell; if it is empty, the slots are the cells.
pub fn draw_counts<W: Weight>(plan: &Plan, cells: &[u32], width: usize, out: &mut [W]) {
    // Where the slots are the cells, each block is cleared in its turn, while it is in the cache.
    if !cells.is_empty() {
        out.fill(W::default());
    }
    let (mut room, mut in_turn) = (Vec::new(), Vec::new());
    plan.walk(out.len() / width, |slot, rows, streams, draws| {
        let resamples = out.chunks_exact_mut(width).zip(streams).zip(draws);
        let Some(size) = rows else {
            let cell = cells.get(slot).map_or(slot, |&cell| cell as usize);
            return resamples.for_each(|((counts, _), &draws)| counts[cell] = W::from_count(draws));
        };
        let block = if cells.is_empty() {
            in_turn.clear();
            in_turn.extend(slot as u32..(slot + size) as u32);
            &in_turn
        } else {
            &cells[slot..][..size]
        };
        // Reading the block in order also brings it into the cache.
        let highest = widest(
            #[inline(always)]
            || block.iter().fold(0, |a, &b| b.max(a)),
        );
        assert!((highest as usize) < width);
        let wheel = Wheel::new(block, block[0], &mut room);
        for ((counts, stream), &draws) in resamples {
            if cells.is_empty() {
                counts[slot..][..size].fill(W::default());
            }
            without_gathers(
                #[inline(always)]
                move || {
                    let misses = wheel.spin(stream, draws, u32::clone, |_, cell| {
                        // SAFETY: the wheel holds only the block's cells, which were found in range.
                        *unsafe { counts.get_unchecked_mut(cell as usize) } += W::from(1);
                    });
                    // Misses were counted for the block's first cell, to avoid a branch. Undo that.
                    let first = &mut counts[block[0] as usize];
                    *first = *first - W::from_count(misses);
                },
            );
        }
    });
}

/// Fills `out` with each resample's totals of `values`, which has a row per slot, for each of
/// `width` groups. `groups` gives each block's. The resamples are those of `draw_counts`, but no
/// counts are ever stored.
pub fn draw_sums<const D: usize>(
    plan: &Plan,
    groups: &[i64],
    values: &[[f64; D]],
    width: usize,
    out: &mut [[f64; D]],
) {
    out.fill([0.0; D]);
    let (mut room, mut block) = (Vec::new(), 0);
    plan.walk(out.len() / width, |slot, rows, streams, draws| {
        let group = groups[block] as usize;
        block += 1;
        let totals = out.chunks_exact_mut(width).map(|row| &mut row[group]);
        let resamples = totals.zip(streams).zip(draws);
        let Some(size) = rows else {
            for ((sums, _), &draws) in resamples {
                add(sums, &values[slot].map(|value| value * draws as f64));
            }
            return;
        };
        let wheel = Wheel::new(&values[slot..][..size], [0.0; D], &mut room);
        without_gathers(
            #[inline(always)]
            move || {
                // Six running sums of wide rows would not fit in the registers.
                let used = if D <= 2 { DIGITS } else { DIGITS / 2 };
                for ((sums, stream), &draws) in resamples {
                    let (mut lanes, mut block) = ([[0.0; D]; DIGITS], [0.0; D]);
                    wheel.spin(
                        stream,
                        draws,
                        #[inline(always)]
                        |row| row,
                        #[inline(always)]
                        |lane, row| add(&mut lanes[lane % used], row),
                    );
                    lanes[..used].iter().for_each(|lane| add(&mut block, lane));
                    add(sums, &block);
                }
            },
        );
    });
}

#[inline(always)]
pub(crate) fn add<const D: usize>(sums: &mut [f64; D], values: &[f64; D]) {
    for column in 0..D {
        sums[column] += values[column];
    }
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
            draw_sums(&PLAN, &[0; 3], &values, 1, &mut sums);
            sums
        });
        for (counts, [sum]) in counts.chunks(1125).zip(sums) {
            assert_eq!(counts.iter().sum::<u32>(), 1624);
            let terms = counts.iter().zip(&values).map(|(&n, [v])| f64::from(n) * v);
            assert!((terms.sum::<f64>() - sum).abs() < 1e-8);
        }
    }
}
