//! Equal rows merged into cells with counts. With two label columns, these are a confusion matrix.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::pool;
use crate::simd::widest;

/// Rows whose values fit this many bits together are counted in an array, with no hashing.
const TABLE_BITS: usize = 12;

/// The distinct rows in sorted order, each followed by its count. None if there are over `limit`.
pub fn distinct_rows(columns: &[&[i64]], limit: usize, threads: usize) -> Option<Vec<i64>> {
    let rows = columns[0].len();
    // The upper bound keeps the small table's counts within 32 bits.
    let length = pool::share(rows, threads, 1 << 16).min(1 << 30);
    let parts = pool::map(threads, pool::ranges(rows, length), |range| {
        count_small(columns, range.clone()).or_else(|| count_any(columns, range, limit))
    });
    let mut parts: Vec<Vec<i64>> = parts.into_iter().collect::<Option<_>>()?;
    let width = columns.len();
    let cells = if parts.len() == 1 {
        parts.pop()?
    } else {
        let mut merged = Cells::default();
        for cell in parts.iter().flat_map(|part| part.chunks(width + 1)) {
            merged.add(&cell[..width], cell[width]);
        }
        merged.cells
    };
    let mut sorted: Vec<&[i64]> = cells.chunks(width + 1).collect();
    sorted.sort_unstable();
    (sorted.len() <= limit).then(|| sorted.concat())
}

/// None unless every value is small. -1 counts as small: it marks missing labels.
fn count_small(columns: &[&[i64]], range: Range<usize>) -> Option<Vec<i64>> {
    const STEP: usize = 256;
    let bits = TABLE_BITS / columns.len();
    let mut table = [0u32; 1 << TABLE_BITS];
    widest(
        #[inline(always)]
        || {
            for start in range.clone().step_by(STEP) {
                let length = STEP.min(range.end - start);
                let (mut keys, mut seen) = ([0u32; STEP], 0);
                for column in columns {
                    for (key, value) in keys.iter_mut().zip(&column[start..][..length]) {
                        let digit = value.wrapping_add(1);
                        seen |= digit;
                        *key = *key << bits | digit as u32;
                    }
                }
                if seen >> bits != 0 {
                    return None;
                }
                for &key in &keys[..length] {
                    table[key as usize % (1 << TABLE_BITS)] += 1;
                }
            }
            Some(())
        },
    )?;
    let mut cells = Vec::new();
    for (stretch, counts) in table.as_chunks::<32>().0.iter().enumerate() {
        if counts.iter().fold(0, |any, count| any | count) == 0 {
            continue;
        }
        for (key, &count) in (stretch as i64 * 32..).zip(counts).filter(|(_, n)| **n > 0) {
            let digits = (0..columns.len()).rev();
            cells.extend(digits.map(|place| (key >> (bits * place) & ((1 << bits) - 1)) - 1));
            cells.push(count.into());
        }
    }
    Some(cells)
}

fn count_any(columns: &[&[i64]], range: Range<usize>, limit: usize) -> Option<Vec<i64>> {
    let mut found = Cells::default();
    let mut row = vec![0; columns.len()];
    for index in range {
        for (value, column) in row.iter_mut().zip(columns) {
            *value = column[index];
        }
        found.add(&row, 1);
        if found.starts.len() > limit {
            return None;
        }
    }
    Some(found.cells)
}

#[derive(Default)]
struct Cells {
    cells: Vec<i64>,
    starts: HashTable<usize>,
    hasher: RandomState,
}

impl Cells {
    #[inline(always)]
    fn add(&mut self, row: &[i64], count: i64) {
        let (cells, width) = (&mut self.cells, row.len());
        let hash = |row: &[i64]| row.iter().fold(0, |h, v| self.hasher.hash_one((h, v)));
        let same = |&start: &usize| cells[start..].iter().zip(row).all(|(a, b)| a == b);
        if let Some(&start) = self.starts.find(hash(row), same) {
            cells[start + width] += count;
        } else {
            let rehash = |&start: &usize| hash(&cells[start..][..width]);
            self.starts.insert_unique(hash(row), cells.len(), rehash);
            cells.extend_from_slice(row);
            cells.push(count);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::simd::on_every_path;

    #[test]
    fn counts_match_a_map_for_small_and_large_values() {
        for last in [62, 63, -2, i64::MAX, i64::MIN] {
            let mut a: Vec<i64> = (0..70_000).map(|i| i % 7 - 1).collect();
            let b: Vec<i64> = (0..70_000).map(|i| i % 63).collect();
            a[69_999] = last;
            let mut expected = BTreeMap::new();
            for pair in a.iter().zip(&b) {
                *expected.entry((*pair.0, *pair.1)).or_insert(0) += 1;
            }
            for threads in [1, 2] {
                let found = on_every_path(|| {
                    let cells = distinct_rows(&[&a, &b], 64, threads).unwrap();
                    BTreeMap::from_iter(cells.chunks(3).map(|c| ((c[0], c[1]), c[2])))
                });
                assert_eq!(found, expected);
                assert_eq!(distinct_rows(&[&a, &b], 63, threads), None);
            }
        }
    }
}
