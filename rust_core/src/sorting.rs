//! A stable argsort of floats, by radix on their approximate ranks.
//!
//! A sample of the values gives each one a nearly uniform 32-bit rank. Its top byte picks a bucket
//! that fits the cache, two more digits order the bucket, and the few rows that still tie are
//! settled by value. NumPy's sort alone took 45 ms for a million values on Zen 4.

use crate::pool;
use crate::simd::{AHEAD, prefetch, prefetch_at, without_gathers};

const BIN_BITS: u32 = 14;
const SAMPLE: usize = 1 << 14;
const BUCKETS: usize = 256;
const DIGIT_BITS: u32 = 10;
const DIGITS: usize = 1 << DIGIT_BITS;
/// A word holds a rank in its high half and a row in its low half. Bits from here up get sorted.
const SORTED_FROM: u32 = 56 - 2 * DIGIT_BITS;

/// An integer that orders as the value does, with -0.0 equal to 0.0.
#[inline(always)]
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

/// A piecewise linear map from keys to ranks, which never falls.
pub(crate) struct Ranks {
    low: u64,
    span: u64,
    /// Moves the span's highest bit to the top.
    shift: u32,
    edges: Vec<u32>,
}

impl Ranks {
    pub(crate) fn new(values: &[f64]) -> Self {
        let picks = values.iter().step_by(values.len().div_ceil(SAMPLE));
        let sample: Vec<u64> = picks.map(|&value| key(value)).collect();
        let low = *sample.iter().min().unwrap_or(&0);
        let span = (sample.iter().max().unwrap_or(&0) - low) | 1;
        let shift = span.leading_zeros();
        // The bins share 1/64 of the ranks evenly, for values that the sample missed.
        let mut edges = vec![1 << 12; (1 << BIN_BITS) + 1];
        for key in &sample {
            edges[((key - low) << shift >> (64 - BIN_BITS)) as usize] +=
                (63 << 26) / sample.len() as u32 - 1;
        }
        starts(&mut edges);
        Self {
            low,
            span,
            shift,
            edges,
        }
    }

    #[inline(always)]
    pub(crate) fn fill(&self, values: &[f64], ranks: &mut [u32]) {
        const STEP: usize = 256;
        let (low, span, shift) = (self.low, self.span, self.shift);
        let (edges, mut places) = (&self.edges[..=1 << BIN_BITS], [0; STEP]);
        for (ranks, values) in ranks.chunks_mut(STEP).zip(values.chunks(STEP)) {
            // Kept apart from the table look-ups below, so that it vectorises.
            for (place, &value) in places.iter_mut().zip(values) {
                *place = key(value).saturating_sub(low).min(span) << shift >> (32 - BIN_BITS);
            }
            for (rank, &place) in ranks.iter_mut().zip(&places) {
                let bin = (place >> 32) as usize % (1 << BIN_BITS);
                let width = u64::from(edges[bin + 1] - edges[bin]);
                *rank = edges[bin] + ((u64::from(place as u32) * width) >> 32) as u32;
            }
        }
    }
}

/// Turns counts into the places where they start.
pub(crate) fn starts(counts: &mut [u32]) {
    let mut total = 0u32;
    for count in counts {
        (*count, total) = (total, total.wrapping_add(*count));
    }
}

/// Fills `order` with the rows by rising value, and sets `opens` to 1 wherever a value differs
/// from the one before it. `words` is scratch space of the same length.
pub fn sort_order(
    values: &[f64],
    words: &mut [u64],
    order: &mut [u32],
    opens: &mut [u8],
    threads: usize,
) {
    if values.is_empty() {
        return;
    }
    if values.len() < 1 << 12 {
        (0..).zip(&mut *order).for_each(|(row, slot)| *slot = row);
        opens.fill(0);
        opens[0] = 1;
        return settle_ties(values, order, opens);
    }
    let (ranks, length) = (
        Ranks::new(values),
        pool::share(values.len(), threads, 1 << 15),
    );
    let shares = words.chunks_mut(length).zip(order.chunks_mut(length));
    let parts = pool::map(
        threads,
        shares.enumerate().collect(),
        |(i, (words, spare))| {
            without_gathers(
                #[inline(always)]
                || into_buckets(&ranks, values, i * length, words, spare),
            )
        },
    );
    let (mut order, mut opens, mut buckets) = (order, opens, Vec::new());
    for bucket in 0..BUCKETS {
        let pieces: Vec<&[u64]> = parts.iter().map(|part| part[bucket]).collect();
        let size = pieces.iter().map(|piece| piece.len()).sum();
        let outputs = order.split_off_mut(..size).zip(opens.split_off_mut(..size));
        buckets.extend(
            outputs
                .filter(|_| size > 0)
                .map(|outputs| (pieces, outputs)),
        );
    }
    pool::map(
        threads.min(parts.len()),
        buckets,
        |(pieces, (order, opens))| {
            without_gathers(
                #[inline(always)]
                || sort_bucket(&pieces, order, opens),
            );
            settle_ties(values, order, opens);
        },
    );
}

/// Fills `words` from the rows at `first` on, and returns each bucket's stretch of them.
#[inline(always)]
fn into_buckets<'a>(
    ranks: &Ranks,
    values: &[f64],
    first: usize,
    words: &'a mut [u64],
    spare: &mut [u32],
) -> Vec<&'a [u64]> {
    let mut places = [0u32; BUCKETS];
    ranks.fill(&values[first..][..spare.len()], spare);
    for rank in &*spare {
        places[(rank >> 24) as usize] += 1;
    }
    starts(&mut places);
    let begins = places;
    let word = |row: usize, rank: u32| u64::from(rank) << 32 | (first + row) as u64;
    scatter::<_, _, true>(spare, word, 56, &mut places, words);
    let stretches = begins.into_iter().zip(places);
    stretches
        .map(|(a, b)| &words[a as usize..b as usize])
        .collect()
}

/// Moves each `word(index, item)` to the next of the `places` for its digit at `shift`.
/// `FAR` says that `to` is too large for the cache, and worth prefetching.
#[inline(always)]
fn scatter<T: Copy, const N: usize, const FAR: bool>(
    from: &[T],
    word: impl Fn(usize, T) -> u64,
    shift: u32,
    places: &mut [u32; N],
    to: &mut [u64],
) {
    let mut next = |word: u64| {
        let place = &mut places[(word >> shift) as usize % N];
        *place += 1;
        *place as usize - 1
    };
    // Places are found eight at a time: a load that follows a store waits for the store's address.
    let (groups, last) = from.as_chunks::<8>();
    for (start, group) in (0..).step_by(8).zip(groups) {
        let words: [u64; 8] = std::array::from_fn(|i| word(start + i, group[i]));
        for (place, word) in words.map(&mut next).into_iter().zip(words) {
            if FAR {
                prefetch(to.as_ptr().wrapping_add(place + 8));
            }
            to[place] = word;
        }
    }
    for (index, &item) in (from.len() - last.len()..).zip(last) {
        to[next(word(index, item))] = word(index, item);
    }
}

#[inline(always)]
fn sort_bucket(pieces: &[&[u64]], order: &mut [u32], opens: &mut [u8]) {
    let digit = |word: u64, n: u32| (word >> (SORTED_FROM + n * DIGIT_BITS)) as usize % DIGITS;
    let (mut lows, mut highs) = ([0u32; DIGITS], [0u32; DIGITS]);
    for &word in pieces.iter().flat_map(|piece| piece.iter()) {
        lows[digit(word, 0)] += 1;
        highs[digit(word, 1)] += 1;
    }
    starts(&mut lows);
    starts(&mut highs);
    let (mut once, mut twice) = (vec![0; order.len()], vec![0; order.len()]);
    let word = |_, word| word;
    for piece in pieces {
        scatter::<_, _, false>(piece, word, SORTED_FROM, &mut lows, &mut once);
    }
    scatter::<_, _, false>(
        &once,
        word,
        SORTED_FROM + DIGIT_BITS,
        &mut highs,
        &mut twice,
    );
    let mut before = !twice[0];
    for ((row, open), word) in order.iter_mut().zip(opens).zip(twice) {
        (*row, *open, before) = (
            word as u32,
            u8::from((word ^ before) >> SORTED_FROM != 0),
            word,
        );
    }
}

/// Orders by value each run that `opens` marks as tied.
fn settle_ties(values: &[f64], order: &mut [u32], opens: &mut [u8]) {
    let value = |row: &u32| key(values[*row as usize]);
    let mut end = 0;
    while let Some(gap) = memchr::memchr(0, &opens[end..]) {
        let start = end + gap - 1;
        end += gap + opens[end + gap..].iter().take_while(|&&o| o == 0).count();
        let first = value(&order[start]);
        let unequal = (start + 1..end).any(|place| {
            // Where values tie at all, the rows ahead are likely to be read too.
            prefetch_at(values, order.get(place + AHEAD));
            value(&order[place]) != first
        });
        if unequal {
            let run = &mut order[start..end];
            run.sort_by_cached_key(value);
            for (open, pair) in opens[start + 1..].iter_mut().zip(run.windows(2)) {
                *open = u8::from(value(&pair[0]) != value(&pair[1]));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;

    #[test]
    fn matches_a_stable_sort_on_awkward_values() {
        let shapes: [fn(f64) -> f64; 5] = [
            |u| u - 0.5,
            |u| (1400.0 * u - 700.0).exp(),
            |u| (u * 3.0 - 1.5).trunc(),
            |u| if u < 0.9999 { 1.0 + u * 1e-12 } else { -1e300 },
            |_| 2.0,
        ];
        let mut stream = Stream::new(0, 0);
        for (shape, n) in shapes
            .into_iter()
            .flat_map(|s| [0, 1, 4095, 4096, 70_001].map(|n| (s, n)))
        {
            let values: Vec<f64> = (0..n).map(|_| shape(stream.uniform())).collect();
            let mut expected: Vec<u32> = (0..n as u32).collect();
            let at = |row: u32| values[row as usize];
            expected.sort_by(|&a, &b| at(a).partial_cmp(&at(b)).unwrap());
            let (mut order, mut opens) = (vec![0; n], vec![0; n]);
            sort_order(&values, &mut vec![0; n], &mut order, &mut opens, 2);
            assert_eq!(order, expected);
            assert!(
                (0..n).all(|i| (opens[i] == 1) == (i == 0 || at(order[i]) != at(order[i - 1])))
            );
        }
    }
}
