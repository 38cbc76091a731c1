//! Each kernel against its definition, with every kind of weight and on every vector path.

use super::*;
use crate::random::Stream;
use crate::simd::on_every_path;

/// Either side of a stretch, and several stretches.
const SIZES: [usize; 6] = [1, 2, STRETCH - 1, STRETCH, STRETCH + 1, 3 * STRETCH + 7];

/// The value at each sorted position. Stretches with and without ties take different code.
const TIES: [fn(usize) -> usize; 4] = [
    |position| position,
    |position| position / 7,
    |_| 0,
    // In the larger sizes, one group spans the border between two otherwise untied stretches.
    |position| match position {
        1000..1050 => 1000,
        _ => position,
    },
];

struct Column {
    values: Vec<usize>,
    order: Vec<u32>,
    opens: Vec<u8>,
}

impl Column {
    fn sorted(cells: usize, value: fn(usize) -> usize) -> Self {
        let opens = (0..cells).map(|i| u8::from(i == 0 || value(i) != value(i - 1)));
        Self {
            values: (0..cells).map(value).collect(),
            order: Vec::new(),
            opens: opens.collect(),
        }
    }

    fn shuffled(cells: usize, value: fn(usize) -> usize, stream: &mut Stream) -> Self {
        let mut column = Self::sorted(cells, value);
        column.order = (0..cells as u32).collect();
        column.order.sort_by_cached_key(|_| stream.word());
        for (position, &cell) in column.order.iter().enumerate() {
            column.values[cell as usize] = value(position);
        }
        column
    }

    fn ranking(&self) -> Ranking<'_> {
        Ranking {
            order: &self.order,
            opens: &self.opens,
        }
    }

    /// Each cell's doubled, centred mid-rank: the weight above it less the weight below it.
    fn centred_ranks(&self, weights: &[f64]) -> Vec<f64> {
        let mut at_value = vec![0.0; weights.len()];
        for (&value, weight) in self.values.iter().zip(weights) {
            at_value[value] += weight;
        }
        let mut below = vec![0.0];
        for (value, weight) in at_value.iter().enumerate() {
            below.push(below[value] + weight);
        }
        let rank = |&value: &usize| (below[weights.len()] - below[value + 1]) - below[value];
        self.values.iter().map(rank).collect()
    }
}

/// A quarter of them are zero, as cells absent from a resample are.
fn counts(cells: usize, stream: &mut Stream) -> Vec<u32> {
    (0..cells).map(|_| (stream.word() % 4) as u32).collect()
}

/// These round when added, so a path that added them in another order would show.
fn fractions(cells: usize, stream: &mut Stream) -> Vec<f64> {
    (0..cells).map(|_| stream.uniform()).collect()
}

/// A weight for every cell, even if one was given for all.
fn per_cell<W: Weight>(weights: &[W], cells: usize) -> Vec<f64> {
    let repeated = weights.iter().cycle().take(cells);
    repeated.map(|&weight| weight.into()).collect()
}

fn assert_close(found: [f64; 3], expected: [f64; 3]) {
    let scale = expected.iter().fold(1.0, |most, sum| sum.abs().max(most));
    let close = (0..3).all(|i| (found[i] - expected[i]).abs() <= 1e-12 * scale);
    assert!(close, "{found:?} is not {expected:?}");
}

fn check_curve<W: Weight>(weights: &[W], column: &Column, marked: &[u8]) {
    let all = per_cell(weights, marked.len());
    let (mut own, mut others, mut pairs, mut shares) = (0.0, 0.0, 0.0, 0.0);
    for (i, &value) in column.values.iter().enumerate() {
        if marked[i] == 0 {
            others += all[i];
            continue;
        }
        let (mut beaten, mut from_here_up, mut marked_from_here_up) = (0.0, 0.0, 0.0);
        for (j, &other) in column.values.iter().enumerate() {
            if marked[j] == 0 && other <= value {
                beaten += if other == value { all[j] / 2.0 } else { all[j] };
            }
            if other >= value {
                from_here_up += all[j];
                marked_from_here_up += all[j] * f64::from(marked[j]);
            }
        }
        own += all[i];
        pairs += all[i] * beaten;
        if all[i] > 0.0 {
            shares += all[i] * marked_from_here_up / from_here_up;
        }
    }
    let found = on_every_path(|| curve_sums::<W, false>(weights, column.ranking(), marked));
    assert_close(found, [own, others, pairs]);
    let found = on_every_path(|| curve_sums::<W, true>(weights, column.ranking(), marked));
    assert_close(found, [own, others, shares]);
}

#[test]
fn curve_sums_match_a_count_of_all_pairs_on_every_path() {
    let stream = &mut Stream::new(0, 0);
    for (cells, ties) in SIZES.into_iter().flat_map(|n| TIES.map(|ties| (n, ties))) {
        let marked: Vec<u8> = (0..cells).map(|_| (stream.word() % 2) as u8).collect();
        let shuffled = Column::shuffled(cells, ties, stream);
        check_curve(&[1u32], &shuffled, &marked);
        for column in [shuffled, Column::sorted(cells, ties)] {
            check_curve(&counts(cells, stream), &column, &marked);
            check_curve(&fractions(cells, stream), &column, &marked);
        }
        for first in [0, 1] {
            let in_turn: Vec<u8> = (first..first + cells).map(|cell| cell as u8 % 2).collect();
            check_curve(
                &counts(cells, stream),
                &Column::sorted(cells, ties),
                &in_turn,
            );
        }
    }
}

fn naive_products<W: Weight>(weights: &[W], x: &Column, y: &Column) -> [f64; 3] {
    let all = per_cell(weights, x.values.len());
    let (xs, ys) = (x.centred_ranks(&all), y.centred_ranks(&all));
    let dot = |a: &[f64], b: &[f64]| (0..all.len()).map(|i| all[i] * a[i] * b[i]).sum();
    [dot(&xs, &ys), dot(&xs, &xs), dot(&ys, &ys)]
}

fn check_products<W: Weight>(weights: &[W], x: &Column, y: &Column) {
    let found = on_every_path(|| {
        let mut scratch = vec![[W::from(99); 2]; x.values.len()];
        rank_products(weights, x.ranking(), y.ranking(), &mut scratch)
    });
    assert_close(found, naive_products(weights, x, y));
}

#[test]
fn resamples_abreast_match_sums_over_mid_ranks_on_every_path() {
    let stream = &mut Stream::new(3, 0);
    for (cells, ties) in SIZES.into_iter().flat_map(|n| TIES.map(|ties| (n, ties))) {
        let (x, y) = (
            Column::sorted(cells, TIES[0]),
            Column::shuffled(cells, ties, stream),
        );
        let counts = counts(6 * cells, stream);
        let found = on_every_path(|| {
            let (mut sums, mut out) = (vec![[99; 4]; cells + 1], [[9.0; 3]; 6]);
            crate::abreast::rank_products(&counts, y.ranking(), &mut sums, &mut out);
            out
        });
        for (row, found) in counts.chunks(cells).zip(found) {
            assert_close(found, naive_products(row, &x, &y));
        }
    }
}

#[test]
fn rank_products_match_sums_over_mid_ranks_on_every_path() {
    let stream = &mut Stream::new(1, 0);
    // From the 32nd stretch on, the lanes are emptied into subtotals.
    for cells in SIZES.into_iter().chain([33 * STRETCH]) {
        for y_ties in TIES {
            let y = Column::shuffled(cells, y_ties, stream);
            for x in &TIES.map(|ties| Column::shuffled(cells, ties, stream)) {
                check_products(&[1u32], x, &y);
                check_products(&counts(cells, stream), x, &y);
                check_products(&fractions(cells, stream), x, &y);
            }
        }
    }
}

#[test]
fn select_matches_indexing_the_sorted_rows() {
    let stream = &mut Stream::new(2, 0);
    for cells in SIZES {
        let (order, counts) = (
            Column::shuffled(cells, TIES[0], stream).order,
            counts(cells, stream),
        );
        let repeated = |&cell: &u32| vec![i64::from(cell); counts[cell as usize] as usize];
        let mut rows: Vec<i64> = order.iter().flat_map(repeated).collect();
        // A target past the total weight gives the last row, or with no rows the first cell.
        rows.push(*rows.last().unwrap_or(&order[0].into()));
        let targets: Vec<f64> = (0..rows.len()).map(|row| row as f64).collect();
        let mut found = vec![-1; rows.len()];
        select(&counts, &order, &targets, &mut found);
        assert_eq!(found, rows);
        select(&per_cell(&counts, cells), &order, &targets, &mut found);
        assert_eq!(found, rows);
    }
}
