//! Two passes over a table of rows: their cross products, and the rows that lie far out.

use std::ops::Range;

use crate::pool;
use crate::simd::{widest, without_gathers};

/// Rows per task. It is fixed, so that the threads cannot change the order of any sum.
const CHUNK: usize = 1 << 15;
/// Rows of a dense table that are centred at once, and then stay in the L1 cache.
const BLOCK: usize = 256;
const LANES: usize = 8;

/// Rows of `origin.len()` numbers, from which `origin` is taken before anything else.
pub struct Table<'a> {
    /// With no `bins`, the columns. Otherwise each row's few entries that are not zero.
    pub values: Vec<&'a [f64]>,
    /// For each of `values`: the columns of its entries, counted from a first one.
    pub bins: Vec<(usize, &'a [i64])>,
    /// How often each row occurs. Empty means once.
    pub counts: &'a [i64],
    pub origin: &'a [f64],
}

impl Table<'_> {
    #[inline(always)]
    fn count(&self, row: usize) -> f64 {
        self.counts.get(row).map_or(1.0, |&count| count as f64)
    }

    /// Copies sparse rows into `block`, which gets each row's columns and values in turn.
    #[inline(always)]
    fn interleave(&self, rows: Range<usize>, block: &mut [(usize, f64)]) {
        for (place, ((first, bins), values)) in self.bins.iter().zip(&self.values).enumerate() {
            let entries = bins[rows.clone()].iter().zip(&values[rows.clone()]);
            for (row, (&bin, &value)) in block.chunks_exact_mut(self.bins.len()).zip(entries) {
                row[place] = (first + bin as usize, value);
            }
        }
    }

    /// Copies dense rows into `block`, less the origin and padded with zeros.
    #[inline(always)]
    fn centre(&self, rows: Range<usize>, block: &mut [[f64; BLOCK]]) {
        for ((values, origin), centred) in self.values.iter().zip(self.origin).zip(block) {
            for (centred, value) in centred.iter_mut().zip(&values[rows.clone()]) {
                *centred = value - origin;
            }
            centred[rows.len()..].fill(0.0);
        }
    }

    fn in_chunks<R: Send>(
        &self,
        threads: usize,
        work: impl Fn(Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        pool::map(threads, pool::ranges(self.values[0].len(), CHUNK), &work)
    }
}

/// Evaluates `$body` with `$name` as `$count`, which is a constant there if it is small.
macro_rules! unrolled {
    ($count:expr, |$name:ident| $body:expr) => {
        match $count {
            $name @ 2 => $body,
            $name @ 3 => $body,
            $name => $body,
        }
    };
}

fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(BLOCK)
        .map(move |start| start..end.min(start + BLOCK))
}

#[inline(always)]
fn dot(a: &[f64; BLOCK], b: &[f64; BLOCK]) -> f64 {
    let mut lanes = [0.0; 2 * LANES];
    let pairs = a.as_chunks::<{ 2 * LANES }>().0.iter();
    for (a, b) in pairs.zip(b.as_chunks::<{ 2 * LANES }>().0) {
        for lane in 0..2 * LANES {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    lanes.iter().sum()
}

/// Fills `out` with the sums of the product of each two columns, and last a row of plain sums.
///
/// A sparse table's origin must be zero.
pub fn cross_products(table: &Table, threads: usize, out: &mut [f64]) {
    let width = table.origin.len();
    let parts = table.in_chunks(threads, |rows| {
        let mut sums = vec![0.0; (width + 1) * width];
        if table.bins.is_empty() {
            widest(
                #[inline(always)]
                || dense_products(table, rows, &mut sums),
            );
        } else {
            unrolled!(table.bins.len(), |entries| sparse_products(
                table, entries, rows, &mut sums
            ));
        }
        sums
    });
    out.fill(0.0);
    for part in parts {
        for (total, sum) in out.iter_mut().zip(part) {
            *total += sum;
        }
    }
    // Each product of two columns went to one side of the diagonal only.
    for i in 0..width {
        for j in 0..i {
            let both = out[i * width + j] + out[j * width + i];
            (out[i * width + j], out[j * width + i]) = (both, both);
        }
    }
}

#[inline(always)]
fn dense_products(table: &Table, rows: Range<usize>, sums: &mut [f64]) {
    let width = table.origin.len();
    let mut block = vec![[0.0; BLOCK]; width];
    let (mut counts, mut counted) = ([1.0; BLOCK], [0.0; BLOCK]);
    for rows in blocks(rows) {
        if let Some(given) = table.counts.get(rows.clone()) {
            for (count, &given) in counts.iter_mut().zip(given) {
                *count = given as f64;
            }
        }
        table.centre(rows, &mut block);
        for (i, column) in block.iter().enumerate() {
            for row in 0..BLOCK {
                counted[row] = counts[row] * column[row];
            }
            for (j, other) in block[..=i].iter().enumerate() {
                sums[i * width + j] += dot(&counted, other);
            }
            sums[width * width + i] += dot(&counts, column);
        }
    }
}

#[inline(always)]
fn sparse_products(table: &Table, entries: usize, rows: Range<usize>, sums: &mut [f64]) {
    let width = table.origin.len();
    let mut block = vec![(0, 0.0); BLOCK * entries];
    for rows in blocks(rows) {
        table.interleave(rows.clone(), &mut block);
        for (row, entries) in rows.zip(block.chunks_exact(entries)) {
            let count = table.count(row);
            for (place, &(column, value)) in entries.iter().enumerate() {
                let counted = count * value;
                for &(other, earlier) in &entries[..place] {
                    let sides = if other == column { 2.0 } else { 1.0 };
                    sums[column * width + other] += sides * counted * earlier;
                }
                sums[column * width + column] += counted * value;
                sums[width * width + column] += counted;
            }
        }
    }
}

/// The rows that occur and whose squared length exceeds `limit`, with that length, once they are
/// multiplied by `whitening`. That is square and upper triangular, with a row per column.
pub fn far_rows(table: &Table, whitening: &[f64], limit: f64, threads: usize) -> Vec<(usize, f64)> {
    let parts = table.in_chunks(threads, |rows| {
        let mut far = Vec::new();
        let found = |row: usize, length: f64| {
            if table.count(row) > 0.0 {
                far.push((row, length));
            }
        };
        if table.bins.is_empty() {
            widest(
                #[inline(always)]
                || dense_lengths(table, rows, whitening, limit, found),
            );
        } else {
            without_gathers(
                #[inline(always)]
                || {
                    unrolled!(table.bins.len(), |entries| sparse_lengths(
                        table, entries, rows, whitening, limit, found
                    ))
                },
            );
        }
        far
    });
    parts.concat()
}

#[inline(always)]
fn dense_lengths(
    table: &Table,
    rows: Range<usize>,
    whitening: &[f64],
    limit: f64,
    mut found: impl FnMut(usize, f64),
) {
    const TILE: usize = 4 * LANES;
    let width = table.origin.len();
    let mut block = vec![[0.0; BLOCK]; width];
    for rows in blocks(rows) {
        table.centre(rows.clone(), &mut block);
        for tile in 0..rows.len().div_ceil(TILE) {
            let mut lengths = [0.0; TILE];
            for axis in 0..width {
                let mut along = [0.0; TILE];
                for (j, column) in block[..=axis].iter().enumerate() {
                    let (factor, values) = (
                        whitening[j * width + axis],
                        column.as_chunks::<TILE>().0[tile],
                    );
                    for lane in 0..TILE {
                        along[lane] += factor * values[lane];
                    }
                }
                for lane in 0..TILE {
                    lengths[lane] += along[lane] * along[lane];
                }
            }
            if lengths
                .iter()
                .fold(false, |any, &length| any | (length > limit))
            {
                for (row, length) in (rows.start + tile * TILE..rows.end).zip(lengths) {
                    if length > limit {
                        found(row, length);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn sparse_lengths(
    table: &Table,
    entries: usize,
    rows: Range<usize>,
    whitening: &[f64],
    limit: f64,
    mut found: impl FnMut(usize, f64),
) {
    const LANES: usize = 4;
    const SLOTS: usize = 1 << 10;
    // The matrix is padded to whole vectors, and gets a last row for the image of the origin.
    let width = table.origin.len();
    let vectors = width.div_ceil(LANES);
    let mut matrix = vec![[0.0; LANES]; (width + 1) * vectors];
    for (place, factor) in whitening.iter().enumerate() {
        let (column, axis) = (place / width, place % width);
        matrix[column * vectors + axis / LANES][axis % LANES] = *factor;
        matrix[width * vectors + axis / LANES][axis % LANES] -= factor * table.origin[column];
    }
    let (factors, image) = matrix.split_at(width * vectors);
    let mut block = vec![(0, 0.0); BLOCK * entries];
    // A length is convex. So where a row's entries are all one weight, that weight is within the
    // limit if it lies between two that were, in the same columns. Slots hold (key, least, most).
    let one_weight = table
        .values
        .iter()
        .all(|own| std::ptr::eq(*own, table.values[0]));
    let keyed = one_weight && entries <= 4 && width <= 1 << 16;
    let mut within = vec![(0, f64::NAN, f64::NAN); SLOTS];
    for rows in blocks(rows) {
        table.interleave(rows.clone(), &mut block);
        for (row, entries) in rows.zip(block.chunks_exact(entries)) {
            let key = entries
                .iter()
                .fold(0, |key, entry| key << 16 | entry.0 as u64);
            let place = key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOTS.ilog2());
            let (slot, weight) = (&mut within[place as usize], entries[0].1);
            if slot.0 == key && slot.1 <= weight && weight <= slot.2 {
                continue;
            }
            let mut squares = [0.0; LANES];
            for (vector, &(mut along)) in image.iter().enumerate() {
                for &(column, value) in entries {
                    let factors = factors[column * vectors + vector];
                    along = std::array::from_fn(|lane| along[lane] + value * factors[lane]);
                }
                squares = std::array::from_fn(|lane| squares[lane] + along[lane] * along[lane]);
            }
            let length = squares.iter().sum();
            if length > limit {
                found(row, length);
            } else if keyed && slot.0 == key {
                *slot = (key, slot.1.min(weight), slot.2.max(weight));
            } else if keyed {
                *slot = (key, weight, weight);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::on_every_path;

    /// Row i is (i, 0) if i is even, and (0, i) if it is odd.
    fn both_forms(rows: usize, check: impl Fn(&Table)) {
        let all: Vec<f64> = (0..rows).map(|i| i as f64).collect();
        let parity: Vec<i64> = (0..rows as i64).map(|i| i % 2).collect();
        let of_parity =
            |p: f64| -> Vec<f64> { all.iter().map(|&i| i * f64::from(i % 2.0 == p)).collect() };
        let (even, odd) = (of_parity(0.0), of_parity(1.0));
        let (counts, origin) = (&[][..], &[0.0, 0.0][..]);
        check(&Table {
            values: vec![&even, &odd],
            bins: vec![],
            counts,
            origin,
        });
        check(&Table {
            values: vec![&all],
            bins: vec![(0, &parity)],
            counts,
            origin,
        });
    }

    #[test]
    fn cross_products_match_closed_forms_on_every_path() {
        for k in [1, 127, 128, 20_000] {
            both_forms(2 * k, |table| {
                let found = on_every_path(|| {
                    let mut out = [0.0; 6];
                    cross_products(table, 1, &mut out);
                    out
                });
                let squares = [2 * k * (k - 1) * (2 * k - 1) / 3, k * (4 * k * k - 1) / 3];
                let expected = [squares[0], 0, 0, squares[1], k * (k - 1), k * k];
                assert_eq!(found, expected.map(|sum| sum as f64));
            });
        }
    }

    #[test]
    fn far_rows_of_one_weight_are_found_on_both_sides_of_the_light_ones() {
        let weights: Vec<f64> = (0..5000).map(|i| f64::from(i * 37 % 101)).collect();
        let first: Vec<i64> = (0..5000).map(|i| i % 2).collect();
        let table = Table {
            values: vec![&weights, &weights],
            bins: vec![(0, &first), (2, &[0; 5000])],
            counts: &[],
            origin: &[0.0, 0.0, 50.0],
        };
        let length = |row: usize| {
            (weights[row] * [0.25, 0.5][row % 2]).powi(2) + (weights[row] - 50.0).powi(2)
        };
        let lengths = (0..5000).map(|row| (row, length(row)));
        let expected: Vec<_> = lengths.filter(|one| one.1 > 2000.0).collect();
        let whitening = [0.25, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 1.0];
        assert_eq!(
            on_every_path(|| far_rows(&table, &whitening, 2000.0, 1)),
            expected
        );
    }

    #[test]
    fn far_rows_are_those_past_the_limit_on_every_path() {
        both_forms(40_001, |table| {
            let far =
                on_every_path(|| far_rows(table, &[1.0, 0.0, 0.0, 0.5], 39_997f64.powi(2), 1));
            assert_eq!(far, [39_998, 40_000].map(|row| (row, (row * row) as f64)));
        });
    }
}
