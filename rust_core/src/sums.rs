//! The sums reducer: totals of per-cell numbers under each row of weights.

use crate::simd::{widest, without_gathers};
use crate::weight::Weight;

/// `out[r][j]` is row r of `weights` times row j of `values`. All rows have `cells` entries.
pub fn weighted_sums<W: Weight>(weights: &[W], values: &[f64], cells: usize, out: &mut [f64]) {
    if values.is_empty() {
        return;
    }
    if weights.len() >= 4 * TILE_ROWS * cells && values.len() >= 3 * cells {
        return widest(
            #[inline(always)]
            || tiled_product(weights, values, cells, out),
        );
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

/// A tile of totals stays in registers, so each number that is loaded serves several products.
const TILE_ROWS: usize = 4;
const TILE_COLUMNS: usize = 8;
/// Cells taken together, so that their values stay in the cache.
const DEPTH: usize = 256;

/// One cell's values for a tile, on one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f64; TILE_COLUMNS]);

/// `weighted_sums` for enough resamples to pay for transposing the values.
#[inline(always)]
fn tiled_product<W: Weight>(weights: &[W], values: &[f64], cells: usize, out: &mut [f64]) {
    let (width, most) = (values.len() / cells, cells.min(DEPTH));
    let mut strips = vec![Line::default(); most * width.div_ceil(TILE_COLUMNS)];
    let mut panel = [[0.0; DEPTH]; TILE_ROWS];
    out.fill(0.0);
    for start in (0..cells).step_by(DEPTH) {
        let depth = DEPTH.min(cells - start);
        for (column, values) in values.chunks_exact(cells).enumerate() {
            let strip = &mut strips[column / TILE_COLUMNS * most..];
            for (line, &value) in strip.iter_mut().zip(&values[start..][..depth]) {
                line.0[column % TILE_COLUMNS] = value;
            }
        }
        let tiles = weights.chunks(TILE_ROWS * cells);
        for (weights, out) in tiles.zip(out.chunks_mut(TILE_ROWS * width)) {
            for (reals, weights) in panel.iter_mut().zip(weights.chunks_exact(cells)) {
                for (real, &weight) in reals.iter_mut().zip(&weights[start..][..depth]) {
                    *real = weight.into();
                }
            }
            for (place, strip) in strips.chunks_exact(most).enumerate() {
                // Rows and columns past the last are computed too, and never read.
                let tile = tile_product(&panel, &strip[..depth]);
                for (totals, sums) in out.chunks_exact_mut(width).zip(&tile) {
                    for (total, sum) in totals[place * TILE_COLUMNS..].iter_mut().zip(&sums.0) {
                        *total += sum;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tile_product(panel: &[[f64; DEPTH]; TILE_ROWS], strip: &[Line]) -> [Line; TILE_ROWS] {
    let mut tile = [Line::default(); TILE_ROWS];
    for (cell, line) in (0..DEPTH).zip(strip) {
        for (sums, weights) in tile.iter_mut().zip(panel) {
            for column in 0..TILE_COLUMNS {
                sums.0[column] += weights[cell] * line.0[column];
            }
        }
    }
    tile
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
    if resamples == 1 {
        // The data's own totals: setting up a tile of one takes three times as long as adding.
        for (row, bins) in bins.chunks_exact(cells).enumerate() {
            let values = values.get(row * cells..).unwrap_or(&[]);
            for (cell, (&bin, &weight)) in bins.iter().zip(weights).enumerate() {
                out[bin as usize] += weight.into() * values.get(cell).copied().unwrap_or(1.0);
            }
        }
        return;
    }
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

    #[test]
    fn tiles_of_any_shape_match_a_plain_product_on_every_path() {
        for (resamples, cells, width) in [(16, 1, 3), (17, 256, 8), (19, 257, 9), (22, 700, 21)] {
            let weights: Vec<u32> = (0..resamples * cells).map(|i| i as u32 % 7).collect();
            let values: Vec<f64> = (0..width * cells).map(|i| (i % 11) as f64).collect();
            let totals = on_every_path(|| {
                let mut out = vec![9.0; resamples * width];
                weighted_sums(&weights, &values, cells, &mut out);
                out
            });
            for (place, &total) in totals.iter().enumerate() {
                let row = &weights[place / width * cells..][..cells];
                let terms = row.iter().zip(&values[place % width * cells..]);
                assert_eq!(total, terms.map(|(&w, v)| f64::from(w) * v).sum::<f64>());
            }
        }
    }
}
