//! A fair coin for each row, as a permutation test tosses them.

use crate::binomial::binomials;
use crate::random::Stream;
use crate::sampler::add;
use crate::simd::without_gathers;
use crate::weight::Weight;

/// The coins in a random word.
const COINS: usize = 64;
/// Rows whose sixteen subsets are added up in advance.
const NIBBLE: usize = 4;

fn streams(key: u64, first: u64, resamples: usize) -> Vec<Stream> {
    let numbers = first..first + resamples as u64;
    numbers.map(|number| Stream::new(key, number)).collect()
}

/// Fills each row of `out` with how many of each cell's `counts` rows a fair coin picks.
pub fn draw_halves<W: Weight>(counts: &[i64], key: u64, first: u64, out: &mut [W]) {
    let resamples = out.len() / counts.len();
    let mut streams = streams(key, first, resamples);
    let [mut coins, mut trials, mut hits] = [(); 3].map(|()| vec![0u64; resamples]);
    without_gathers(
        #[inline(always)]
        || {
            let mut left = 0;
            for (cell, &count) in counts.iter().enumerate() {
                let picked = out.chunks_exact_mut(counts.len()).map(|row| &mut row[cell]);
                if count >= COINS as i64 {
                    trials.fill(count as u64);
                    binomials(&mut streams, &trials, 1, 2, &mut hits);
                    (picked.zip(&hits)).for_each(|(picked, &hits)| *picked = W::from_count(hits));
                    continue;
                }
                if left < count {
                    (coins.iter_mut().zip(&mut streams)).for_each(|(coins, s)| *coins = s.word());
                    left = COINS as i64;
                }
                for (picked, coins) in picked.zip(&mut coins) {
                    *picked = W::from((*coins & ((1 << count) - 1)).count_ones() as u8);
                    *coins >>= count;
                }
                left -= count;
            }
        },
    )
}

/// Fills `out` with each resample's totals of the rows of `values` that a fair coin picks, for
/// each group of rows between two `offsets`.
///
/// This is the method of Four Russians: all resamples share a table of the sums of every subset
/// of four rows, so four coins cost one addition.
pub fn half_sums<const D: usize>(
    offsets: &[i64],
    values: &[[f64; D]],
    key: u64,
    first: u64,
    out: &mut [[f64; D]],
) {
    #[repr(align(64))]
    struct Subsets<const D: usize>([[[f64; D]; 1 << NIBBLE]; COINS / NIBBLE]);

    let width = offsets.len() - 1;
    let mut streams = streams(key, first, out.len() / width);
    let Subsets(subsets) = &mut Subsets([[[0.0; D]; 1 << NIBBLE]; COINS / NIBBLE]);
    out.fill([0.0; D]);
    without_gathers(
        #[inline(always)]
        || {
            for (group, ends) in offsets.windows(2).enumerate() {
                for rows in values[ends[0] as usize..ends[1] as usize].chunks(COINS) {
                    for (nibble, sums) in subsets.iter_mut().enumerate() {
                        add_up_subsets(rows.get(nibble * NIBBLE..).unwrap_or(&[]), sums);
                    }
                    for (totals, stream) in out.chunks_exact_mut(width).zip(&mut streams) {
                        let (word, mut lanes) = (stream.word(), [[0.0; D]; 2]);
                        for (nibble, sums) in subsets.iter().enumerate() {
                            let subset = (word >> (nibble * NIBBLE)) as usize % sums.len();
                            add(&mut lanes[nibble % 2], &sums[subset]);
                        }
                        let [mut sum, odd] = lanes;
                        add(&mut sum, &odd);
                        add(&mut totals[group], &sum);
                    }
                }
            }
        },
    )
}

/// `sums[subset]` totals those of the first four rows whose bit is set. Absent rows are zero.
#[inline(always)]
fn add_up_subsets<const D: usize>(rows: &[[f64; D]], sums: &mut [[f64; D]; 1 << NIBBLE]) {
    for bit in 0..NIBBLE {
        let row = rows.get(bit).copied().unwrap_or([0.0; D]);
        for subset in 0..1 << bit {
            let mut sum = sums[subset];
            add(&mut sum, &row);
            sums[subset + (1 << bit)] = sum;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::on_every_path;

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

    #[test]
    fn half_sums_are_those_of_the_halves_on_every_path() {
        let values: Vec<[f64; 2]> = (0..131).map(|i| [f64::from(i), 1.0]).collect();
        let sums = on_every_path(|| {
            let mut sums = [[9.0; 2]; 5];
            half_sums(&[0, 131], &values, 1, 2, &mut sums);
            sums
        });
        let mut picked = [0.0; 5 * 131];
        draw_halves(&[1; 131], 1, 2, &mut picked);
        for (picked, sums) in picked.chunks(131).zip(sums) {
            let total = |j: usize| picked.iter().zip(&values).map(|(n, v)| n * v[j]).sum();
            assert_eq!(sums, [0, 1].map::<_, f64>(total));
        }
    }
}
