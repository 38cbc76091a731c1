//! Gini's mean difference, exactly, from values that are only nearly sorted.
//!
//! In any order, the distances within all pairs add up to the sum of `(2i - n + 1) x[i]`, and twice
//! the distances within the pairs that are out of order. Once the values lie in small rising bins,
//! such pairs are close neighbours. That takes half the time of an argsort and a gather.

use crate::pool;
use crate::simd::{prefetch, without_gathers};
use crate::sorting::{Ranks, starts};

const BUCKETS: usize = 256;
/// A bin of more values than this is sorted. A bin holds 1.5 on average.
const LARGEST_BIN: usize = 8;
const LANES: usize = 8;

/// One bucket's values, with every sum divided by the number of all values.
struct Bucket {
    size: usize,
    middle: f64,
    /// The sum of the values less `middle`.
    deviations: f64,
    /// The sum of the distances within its pairs, divided by that number once more.
    distances: f64,
}

/// The mean distance between two finite values drawn with replacement. `scratch` is as long as they.
pub fn mean_difference(values: &[f64], scratch: &mut [f64], threads: usize) -> f64 {
    let n = values.len();
    if n == 0 {
        return 0.0;
    }
    let share = 1.0 / n as f64;
    if n < 1 << 14 {
        return 2.0 * summed(&[values], share).distances;
    }
    let (ranks, length) = (Ranks::new(values), pool::share(n, threads, 1 << 15));
    let shares: Vec<_> = (values.chunks(length).zip(scratch.chunks_mut(length))).collect();
    let parts = pool::map(threads, shares, |(values, to)| {
        without_gathers(
            #[inline(always)]
            || into_buckets(&ranks, values, to),
        )
    });
    let filled = (0..BUCKETS)
        .map(|bucket| parts.iter().map(|part| part[bucket]).collect::<Vec<_>>())
        .filter(|pieces| pieces.iter().any(|piece| !piece.is_empty()));
    let buckets = pool::map(threads.min(parts.len()), filled.collect(), |pieces| {
        without_gathers(
            #[inline(always)]
            || summed(&pieces, share),
        )
    });
    2.0 * combined(&buckets, n)
}

/// Measured from the bucket of the median, the other buckets' terms are never negative.
fn combined(buckets: &[Bucket], n: usize) -> f64 {
    let mut seen = 0;
    let central = buckets.iter().find(|bucket| {
        seen += bucket.size;
        2 * seen >= n
    });
    let origin = central.map_or(0.0, |bucket| bucket.middle);
    let (mut total, mut below, n) = (0.0, 0.0, n as f64);
    for bucket in buckets {
        let size = bucket.size as f64;
        let sum = size / n * (bucket.middle - origin) + bucket.deviations;
        total += bucket.distances + (2.0 * below + size - n) / n * sum;
        below += size;
    }
    total
}

#[inline(always)]
fn into_buckets<'a>(ranks: &Ranks, values: &[f64], to: &'a mut [f64]) -> Vec<&'a [f64]> {
    let (mut buckets, mut places) = (Vec::with_capacity(values.len()), [0u32; BUCKETS]);
    let mut some = [0u32; 1024];
    for chunk in values.chunks(some.len()) {
        let some = &mut some[..chunk.len()];
        ranks.fill(chunk, some);
        buckets.extend(some.iter().map(|rank| (rank >> 24) as u8));
    }
    for &bucket in &buckets {
        places[bucket as usize] += 1;
    }
    starts(&mut places);
    let begins = places;
    deal::<_, true>(values, &buckets, &mut places, to);
    let stretches = begins.into_iter().zip(places);
    stretches
        .map(|(a, b)| &to[a as usize..b as usize])
        .collect()
}

/// Moves each value to the next of the `places` for its bin. `FAR` is as in sorting.rs.
#[inline(always)]
fn deal<B: Copy + Into<u32>, const FAR: bool>(
    values: &[f64],
    bins: &[B],
    places: &mut [u32],
    to: &mut [f64],
) {
    let mut next = |bin: B| {
        let place = &mut places[bin.into() as usize];
        *place += 1;
        *place as usize - 1
    };
    let ((groups, last), (bins, last_bins)) = (values.as_chunks::<8>(), bins.as_chunks::<8>());
    for (&group, bins) in groups.iter().zip(bins) {
        for (place, value) in bins.map(&mut next).into_iter().zip(group) {
            if FAR {
                prefetch(to.as_ptr().wrapping_add(place + 8));
            }
            to[place] = value;
        }
    }
    for (&value, &bin) in last.iter().zip(last_bins) {
        to[next(bin)] = value;
    }
}

/// In an order where no value is `LARGEST_BIN` places or more ahead of a smaller one.
#[inline(always)]
fn nearly_sorted(values: &[f64]) -> Vec<f64> {
    // Adding this leaves a number's nearest integer in its low bits, and vectorises as no cast does.
    const ROUNDING: f64 = (1u64 << 52) as f64;
    let (mut lows, mut highs) = ([values[0]; LANES], [values[0]; LANES]);
    for chunk in values.chunks(LANES) {
        for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(chunk) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
        }
    }
    let low = lows.into_iter().fold(f64::INFINITY, f64::min);
    let span = highs.into_iter().fold(f64::NEG_INFINITY, f64::max) - low;
    let last = (values.len() * 2 / 3) as u32;
    let scale = f64::from(last) / span;
    // A span that is zero or out of range makes one bin.
    let (low, scale) = if scale.is_normal() {
        (low, scale)
    } else {
        (0.0, 0.0)
    };
    let bin = |&value: &f64| (((value - low) * scale + ROUNDING).to_bits() as u32).min(last);
    let bins: Vec<u32> = values.iter().map(bin).collect();
    let (mut places, mut dealt) = (vec![0u32; last as usize + 1], vec![0.0; values.len()]);
    for &bin in &bins {
        places[bin as usize] += 1;
    }
    starts(&mut places);
    deal::<_, false>(values, &bins, &mut places, &mut dealt);
    let mut start = 0;
    for end in places.into_iter().map(|end| end as usize) {
        if end - start > LARGEST_BIN {
            dealt[start..end].sort_unstable_by(f64::total_cmp);
        }
        start = end;
    }
    dealt
}

#[inline(always)]
fn summed(pieces: &[&[f64]], share: f64) -> Bucket {
    let mut values = nearly_sorted(&pieces.concat());
    let (size, middle) = (values.len(), values[values.len() / 2]);
    for value in &mut values {
        *value = (*value - middle) * share;
    }
    // Whole groups of lanes, with room to look ahead. The padding is never out of order.
    let (padded, greatest) = (size.next_multiple_of(LANES), f64::MAX);
    values.resize(padded + LARGEST_BIN, greatest);
    let (mut sums, mut distances) = ([0.0; LANES], [0.0; LANES]);
    let mut factors: [f64; LANES] = std::array::from_fn(|i| (2 * i + 1) as f64 - size as f64);
    for window in values.windows(LANES + LARGEST_BIN).step_by(LANES) {
        let window: &[f64; LANES + LARGEST_BIN] = window.try_into().expect("a whole window");
        let mut disorder = [0.0; LANES];
        for ahead in 1..LARGEST_BIN {
            for lane in 0..LANES {
                let fall = window[lane] - window[lane + ahead];
                disorder[lane] += if fall > 0.0 { fall } else { 0.0 };
            }
        }
        for lane in 0..LANES {
            let value = if window[lane] < greatest {
                window[lane]
            } else {
                0.0
            };
            sums[lane] += value;
            distances[lane] += factors[lane] * share * value + 2.0 * share * disorder[lane];
            factors[lane] += 2.0 * LANES as f64;
        }
    }
    Bucket {
        size,
        middle,
        deviations: sums.iter().sum(),
        distances: distances.iter().sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;
    use crate::simd::on_every_path;

    #[test]
    fn matches_the_sorted_gaps_on_any_path_and_threads() {
        let shapes: [fn(f64) -> f64; 5] = [
            |u| 1e9 + u,
            |u| (1400.0 * u - 700.0).exp(),
            |u| (u * 3000.0).trunc(),
            |u| if u < 0.9999 { 1.0 + u * 1e-12 } else { -1e300 },
            |_| 2.0,
        ];
        let mut stream = Stream::new(0, 0);
        for shape in shapes {
            for n in [0, 1, 2, 9, 16_383, 70_001] {
                let values: Vec<f64> = (0..n).map(|_| shape(stream.uniform())).collect();
                let on = |threads| mean_difference(&values, &mut vec![0.0; n], threads);
                let (found, mut sorted) = (on_every_path(|| on(1)), values.clone());
                assert_eq!(found, on(2));
                sorted.sort_by(f64::total_cmp);
                let pairs = |i: usize| 2.0 * (i * (n - i)) as f64 / (n * n) as f64;
                let expected: f64 = (1..n).map(|i| pairs(i) * (sorted[i] - sorted[i - 1])).sum();
                assert!((found - expected).abs() <= 1e-12 * expected);
            }
        }
    }
}
