//! The sums reducer: totals of per-cell numbers under each row of weights.

use crate::simd::{widest, without_gathers};
use crate::weight::Weight;

/// `out[r][j]` is row r of `weights` times row j of `values`. All rows have `cells` entries.
pub fn weighted_sums<W: Weight>(weights: &[W], values: &[f64], cells: usize, out: &mut [f64]) {
    if values.is_empty() {
        return;
    }
    widest(
        #[inline(always)]
        || {
            let totals = out.chunks_exact_mut(values.len() / cells);
            for (weights, totals) in weights.chunks_exact(cells).zip(totals) {
                for (values, total) in values.chunks_exact(cells).zip(totals) {
                    *total = 0.0;
                    // Subtotals keep the rounding error of a long sum near that of a short one.
                    for (weights, values) in weights.chunks(4096).zip(values.chunks(4096)) {
                        *total += dot(weights, values);
                    }
                }
            }
        },
    )
}

#[inline(always)]
fn dot<W: Weight>(weights: &[W], values: &[f64]) -> f64 {
    const LANES: usize = 16;
    let (weights, last_weights) = weights.as_chunks::<LANES>();
    let (values, last_values) = values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (weights, values) in weights.iter().zip(values) {
        for lane in 0..LANES {
            lanes[lane] += weights[lane].into() * values[lane];
        }
    }
    let mut total: f64 = lanes.iter().sum();
    for (&weight, value) in last_weights.iter().zip(last_values) {
        total += weight.into() * value;
    }
    total
}

/// Sparse sums: for each row of `bins`, a cell adds its weight to the bin named there, times the
/// matching entry of `values`, if any. `out` has a row per bin.
pub fn binned_sums<W: Weight>(
    weights: &[W],
    bins: &[i64],
    values: &[f64],
    cells: usize,
    out: &mut [f64],
) {
    // Resamples taken together, so that their weights stay in the cache.
    const TILE: usize = 64;
    let resamples = weights.len() / cells;
    out.fill(0.0);
    let mut column = [0.0; TILE];
    without_gathers(
        #[inline(always)]
        || {
            for (tile, weights) in weights.chunks(TILE * cells).enumerate() {
                let column = &mut column[..weights.len() / cells];
                for cell in 0..cells {
                    for (slot, row) in column.iter_mut().zip(weights.chunks_exact(cells)) {
                        *slot = row[cell].into();
                    }
                    for entry in (cell..bins.len()).step_by(cells) {
                        let value = values.get(entry).copied().unwrap_or(1.0);
                        let totals = &mut out[bins[entry] as usize * resamples + tile * TILE..];
                        for (total, weight) in totals.iter_mut().zip(&*column) {
                            *total += weight * value;
                        }
                    }
                }
            }
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::on_every_path;

    #[test]
    fn weighted_sums_match_a_closed_form_on_every_path() {
        for n in [1, 15, 16, 17, 4096, 5001] {
            let weights: Vec<u32> = (1..=n).collect();
            let values: Vec<f64> = (1..=n).map(|i| f64::from(i) / 10.0).collect();
            let [total] = on_every_path(|| {
                let mut out = [0.0];
                weighted_sums(&weights, &values, n as usize, &mut out);
                out
            });
            let n = f64::from(n);
            assert!((total / (n * (n + 1.0) * (2.0 * n + 1.0) / 60.0) - 1.0).abs() < 1e-14);
        }
    }
}
