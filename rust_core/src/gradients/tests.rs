use super::*;
use crate::concordance::concordance;
use crate::random::Stream;
use crate::ranks::{curve_sums, rank_products};
use crate::simd::on_every_path;

const CELLS: usize = 150;
const FACTORS: [f64; 3] = [0.5, -2.0, 3.0];

fn ranked(stream: &mut Stream, distinct: u64) -> (Vec<u32>, Vec<u8>) {
    let values = [(); CELLS].map(|()| (stream.word() % distinct) as f64);
    let (mut order, mut opens) = (vec![0; CELLS], vec![0; CELLS]);
    crate::sorting::sort_order(&values, &mut [0; CELLS], &mut order, &mut opens, 1);
    (order, opens)
}

fn assert_is_gradient(
    weights: &[f64],
    totals: impl Fn(&[f64]) -> [f64; 3],
    fill: impl Fn(&mut [f64]),
) {
    let gradient = on_every_path(|| {
        let mut out = vec![f64::NAN; CELLS];
        fill(&mut out);
        out
    });
    for (cell, found) in gradient.into_iter().enumerate() {
        let [up, down] = [1e-3, -1e-3].map(|step| {
            let mut moved = weights.to_vec();
            moved[cell] += step;
            let terms = totals(&moved).into_iter().zip(FACTORS);
            terms.map(|(total, factor)| total * factor).sum::<f64>()
        });
        let expected = (up - down) / 2e-3;
        assert!((found - expected).abs() < 1e-5 * (1.0 + expected.abs()));
    }
}

#[test]
fn gradients_match_central_differences_on_every_path() {
    let mut stream = Stream::new(3, 0);
    for distinct in [1, 7, 200, 1 << 40] {
        let sides = [(); 2].map(|()| ranked(&mut stream, distinct));
        let [x, y] = [0, 1].map(|side| Ranking {
            order: &sides[side].0,
            opens: &sides[side].1,
        });
        let marked = &[(); CELLS].map(|()| (stream.word() % 2) as u8);
        let weights = &[(); CELLS].map(|()| 1.0 + stream.uniform());
        assert_is_gradient(
            weights,
            |moved| curve_sums::<_, false>(moved, x, marked),
            |out| curve_gradient::<_, false>(weights, x, marked, FACTORS, out),
        );
        assert_is_gradient(
            weights,
            |moved| curve_sums::<_, true>(moved, x, marked),
            |out| curve_gradient::<_, true>(weights, x, marked, FACTORS, out),
        );
        assert_is_gradient(
            weights,
            |moved| rank_products(moved, x, y, &mut [[0.0; 2]; CELLS]),
            |out| rank_products_gradient(weights, x, y, FACTORS, &mut [0.0; CELLS], 2, out),
        );
        assert_is_gradient(
            weights,
            |moved| concordance(moved, x, y, &mut [0; CELLS], 1),
            |out| concordance_gradient(weights, x, y, FACTORS, &mut [0; CELLS], out),
        );
    }
}
