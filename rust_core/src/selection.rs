//! A few order statistics of each row, without sorting it.
//!
//! A histogram tells which bins hold the places wanted, and only their values are searched.

use crate::simd::without_gathers;

const BINS: usize = 1024;
/// Adding this leaves a small number's nearest whole number in the low bits.
const ROUNDER: f64 = (1u64 << 52) as f64;

/// Its own inverse: turns a float's bits into an integer that orders as the float does.
fn flipped(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// Each value's bin. A greater value never has a lower one, and NaN has the last.
#[inline(always)]
fn fill_bins(row: &[f64], bins: &mut [u16]) {
    // Any range gives the right answer, so some of the values serve.
    let some = row.iter().step_by(row.len() / 256 + 1);
    let (low, high) = (some.filter(|value| value.is_finite()))
        .fold((f64::MAX, f64::MIN), |(low, high), &value| {
            (low.min(value), high.max(value))
        });
    let last = (BINS - 1) as f64;
    let scale = (last / (high - low)).clamp(f64::MIN_POSITIVE, f64::MAX);
    for (bin, value) in bins.iter_mut().zip(row) {
        let place = (value - low) * scale;
        let place = if place < last { place } else { last };
        *bin = (if place > 0.0 { place } else { 0.0 } + ROUNDER).to_bits() as u16;
    }
}

/// `out[r][j]` is what sorting row r of `values`, with NaN last, would put at `places[r][j]`.
pub fn order_statistics(values: &[f64], length: usize, places: &[i64], out: &mut [f64]) {
    let width = places.len() / (values.len() / length);
    let (mut bins, mut keys) = (vec![0; length], Vec::new());
    let wanted = places.chunks(width).zip(out.chunks_mut(width));
    for (row, (places, out)) in values.chunks_exact(length).zip(wanted) {
        without_gathers(
            #[inline(always)]
            || fill_bins(row, &mut bins),
        );
        let (mut below, mut kept) = ([0; BINS + 1], [false; BINS]);
        for &bin in &bins {
            below[bin as usize % BINS + 1] += 1;
        }
        for bin in 0..BINS {
            below[bin + 1] += below[bin];
        }
        let bin_of = |place: i64| below.partition_point(|&count| count <= place) - 1;
        for &place in places {
            kept[bin_of(place)] = true;
        }
        keys.clear();
        for (&bin, value) in bins.iter().zip(row) {
            if kept[bin as usize % BINS] {
                let key = flipped(value.to_bits() as i64);
                keys.push(if value.is_nan() { i64::MAX } else { key });
            }
        }
        keys.sort_unstable();
        let (mut skipped, mut total) = ([0; BINS], 0);
        for bin in 0..BINS {
            skipped[bin] = total;
            total += (below[bin + 1] - below[bin]) * i64::from(!kept[bin]);
        }
        for (found, &place) in out.iter_mut().zip(places) {
            let key = keys[(place - skipped[bin_of(place)]) as usize];
            *found = f64::from_bits(flipped(key) as u64);
        }
    }
}
