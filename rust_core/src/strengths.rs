//! The log strengths under which totals of wins between pairs are most likely.
//!
//! Node i beats j with probability s_i / (s_i + s_j). The Hessian is a graph Laplacian, so each
//! Newton step is solved by conjugate gradients, in passes over the pairs with no square table.
//! Several problems share each pass, one to a vector lane, and none affects another's bits.

use std::array::from_fn;

use crate::simd::without_gathers;

const LANES: usize = 8;
type Lanes = [f64; LANES];
const ZEROS: Lanes = [0.0; LANES];

/// A fit takes about six steps, and one more for each factor of two by which the start is off.
const MOST_STEPS: usize = 500;
/// Steps shrink quadratically, so the error after one this small is about 1e-11.
const LAST_STEP: f64 = 1e-6;
/// The share of its residual that the solve of a step may leave: far from the optimum, and near it.
const LOOSE: f64 = 0.03;
const TIGHT: f64 = 1e-5;

/// Fills each row of `out` from a column of `wins`, or with NaN if that has no finite optimum.
///
/// `wins` has a row for the first node of each pair, and then one for the second of each.
/// Totals up to `least` are taken for traces of rounding, which link no nodes.
pub fn fit_strengths(pairs: &[[i64; 2]], wins: &[f64], start: &[f64], least: f64, out: &mut [f64]) {
    let (nodes, problems) = (start.len(), out.len() / start.len());
    let mut solver = Solver::new(pairs, nodes);
    for (batch, rows) in out.chunks_mut(LANES * nodes).enumerate() {
        let (first, count) = (batch * LANES, rows.len() / nodes);
        for (pair, own) in solver.wins.iter_mut().enumerate() {
            for (side, lanes) in own.iter_mut().enumerate() {
                let row = &wins[(side * pairs.len() + pair) * problems + first..][..count];
                *lanes = row
                    .try_into()
                    .unwrap_or_else(|_| from_fn(|lane| row.get(lane).copied().unwrap_or(0.0)));
            }
        }
        let fitted = without_gathers(
            #[inline(always)]
            || solver.fit(start, least),
        );
        for (lane, row) in rows.chunks_mut(nodes).enumerate() {
            let mean = solver.logs.iter().map(|own| own[lane]).sum::<f64>() / nodes as f64;
            for (value, own) in row.iter_mut().zip(&solver.logs) {
                *value = if fitted[lane] {
                    own[lane] - mean
                } else {
                    f64::NAN
                };
            }
        }
    }
}

struct Solver<'a> {
    pairs: &'a [[i64; 2]],
    wins: Vec<[Lanes; 2]>,
    /// For each pair, its weight in the Hessian.
    curvature: Vec<Lanes>,
    logs: Vec<Lanes>,
    strengths: Vec<Lanes>,
    diagonal: Vec<Lanes>,
    residual: Vec<Lanes>,
    direction: Vec<Lanes>,
    /// The Hessian times `direction`.
    product: Vec<Lanes>,
    step: Vec<Lanes>,
}

#[inline(always)]
fn each(mut value: impl FnMut(usize) -> f64) -> Lanes {
    let mut lanes = ZEROS;
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = value(lane);
    }
    lanes
}

#[inline(always)]
fn add(to: &mut Lanes, mut term: impl FnMut(usize) -> f64) {
    let before = *to;
    *to = each(|lane| before[lane] + term(lane));
}

impl<'a> Solver<'a> {
    fn new(pairs: &'a [[i64; 2]], nodes: usize) -> Self {
        let per_node = || vec![ZEROS; nodes];
        Self {
            pairs,
            wins: vec![[ZEROS; 2]; pairs.len()],
            curvature: vec![ZEROS; pairs.len()],
            logs: per_node(),
            strengths: per_node(),
            diagonal: per_node(),
            residual: per_node(),
            direction: per_node(),
            product: per_node(),
            step: per_node(),
        }
    }

    /// Leaves the optimum in `logs`, and says for which lanes it found one.
    #[inline(always)]
    fn fit(&mut self, start: &[f64], least: f64) -> [bool; LANES] {
        for (logs, &value) in self.logs.iter_mut().zip(start) {
            *logs = [value; LANES];
        }
        let (mut active, mut fitted) = (self.strongly_connected(least), [false; LANES]);
        let mut slack = [LOOSE; LANES];
        for _ in 0..MOST_STEPS {
            if !active.contains(&true) {
                break;
            }
            self.differentiate();
            let finite = self.solve(active, slack);
            let size = self.widest_change();
            // The third derivative of the logistic loss is at most its second, so this share of a
            // step always gains (Sun and Tran-Dinh, 2019), and no line search is needed.
            let share = size.map(|size| if size > 0.0 { size.ln_1p() / size } else { 0.0 });
            for (logs, step) in self.logs.iter_mut().zip(&self.step) {
                add(logs, |lane| share[lane] * step[lane]);
            }
            for lane in 0..LANES {
                // A loose solve can miss the gap between two groups that seldom met.
                let sure = size[lane] < LAST_STEP && slack[lane] < LOOSE;
                fitted[lane] |= active[lane] && finite[lane] && sure;
                active[lane] &= finite[lane] && !sure;
                slack[lane] = size[lane].clamp(TIGHT, LOOSE);
            }
        }
        fitted
    }

    /// The optimum is finite just if chains of wins lead from node 0 to every node, and back.
    #[inline(always)]
    fn strongly_connected(&self, least: f64) -> [bool; LANES] {
        let bits = |wins: &Lanes| (0..LANES).fold(0, |b, l| b | u16::from(wins[l] > least) << l);
        // A bit for each lane along the wins, and then one for each against them.
        let mut links = Vec::with_capacity(self.pairs.len());
        for [won, lost] in &self.wins {
            links.push(bits(won) | bits(lost) << LANES);
        }
        let (mut reached, mut growing) = (vec![0; self.logs.len()], true);
        reached[0] = u16::MAX;
        while std::mem::take(&mut growing) {
            for (&[i, j], &link) in self.pairs.iter().zip(&links) {
                let (a, b) = (reached[i as usize], reached[j as usize]);
                let (to_a, to_b) = (b & link.swap_bytes() & !a, a & link & !b);
                if to_a | to_b != 0 {
                    (reached[i as usize], reached[j as usize]) = (a | to_a, b | to_b);
                    growing = true;
                }
            }
        }
        let all = reached.iter().fold(u16::MAX, |all, own| all & own);
        from_fn(|lane| (all & all.swap_bytes()) >> lane & 1 == 1)
    }

    /// Puts the gradient in `residual`, and the Hessian in `curvature` and `diagonal`.
    #[inline(always)]
    fn differentiate(&mut self) {
        for (strengths, logs) in self.strengths.iter_mut().zip(&self.logs) {
            *strengths = logs.map(f64::exp);
        }
        self.residual.fill(ZEROS);
        self.diagonal.fill(ZEROS);
        let pairs = self.pairs.iter().zip(&self.wins).zip(&mut self.curvature);
        for ((&[i, j], &[won, lost]), curvature) in pairs {
            let (i, j) = (i as usize, j as usize);
            let (a, b) = (self.strengths[i], self.strengths[j]);
            let scale = each(|l| 1.0 / (a[l] + b[l]));
            let (p, q) = (each(|l| a[l] * scale[l]), each(|l| b[l] * scale[l]));
            let surplus = each(|l| won[l] * q[l] - lost[l] * p[l]);
            let weight = each(|l| (won[l] + lost[l]) * p[l] * q[l]);
            *curvature = weight;
            add(&mut self.residual[i], |l| surplus[l]);
            add(&mut self.residual[j], |l| -surplus[l]);
            add(&mut self.diagonal[i], |l| weight[l]);
            add(&mut self.diagonal[j], |l| weight[l]);
        }
    }

    /// The squared length of the residual, scaled by the diagonal.
    ///
    /// First it is made to add up to zero, as it does but for rounding: no step could remove that.
    #[inline(always)]
    fn balance(&mut self) -> Lanes {
        let (mut sum, mut trace, mut length) = (ZEROS, ZEROS, ZEROS);
        for (residual, diagonal) in self.residual.iter().zip(&self.diagonal) {
            add(&mut sum, |l| residual[l]);
            add(&mut trace, |l| diagonal[l]);
        }
        let excess = each(|l| sum[l] / trace[l]);
        for (residual, diagonal) in self.residual.iter_mut().zip(&self.diagonal) {
            add(residual, |l| -excess[l] * diagonal[l]);
            add(&mut length, |l| residual[l] * (residual[l] / diagonal[l]));
        }
        length
    }

    /// Puts Newton's step in `step`, or zero for an idle lane. Says which lanes had no overflow.
    #[inline(always)]
    fn solve(&mut self, mut active: [bool; LANES], slack: Lanes) -> [bool; LANES] {
        self.step.fill(ZEROS);
        self.direction.fill(ZEROS);
        let (mut length, mut kept) = (self.balance(), ZEROS);
        let finite = length.map(f64::is_finite);
        let goal = each(|l| length[l] * slack[l] * slack[l]);
        // In exact arithmetic it takes at most one round a node.
        for _ in 0..2 * self.logs.len() {
            active = from_fn(|l| active[l] && length[l] > goal[l]);
            if !active.contains(&true) {
                break;
            }
            let nodes = self.residual.iter().zip(&self.diagonal);
            for (direction, (residual, diagonal)) in self.direction.iter_mut().zip(nodes) {
                let new = each(|l| residual[l] / diagonal[l] + kept[l] * direction[l]);
                *direction = each(|l| if active[l] { new[l] } else { 0.0 });
            }
            let bend = self.multiply();
            let rate = each(|l| {
                if bend[l] > 0.0 {
                    length[l] / bend[l]
                } else {
                    0.0
                }
            });
            for node in 0..self.logs.len() {
                let (direction, product) = (self.direction[node], self.product[node]);
                add(&mut self.step[node], |l| rate[l] * direction[l]);
                add(&mut self.residual[node], |l| -rate[l] * product[l]);
            }
            let shorter = self.balance();
            (kept, length) = (each(|l| shorter[l] / length[l]), shorter);
        }
        finite
    }

    /// Fills `product`, and gives its inner product with `direction`.
    #[inline(always)]
    fn multiply(&mut self) -> Lanes {
        self.product.fill(ZEROS);
        for (&[i, j], &weight) in self.pairs.iter().zip(&self.curvature) {
            let (a, b) = (self.direction[i as usize], self.direction[j as usize]);
            let flow = each(|l| weight[l] * (a[l] - b[l]));
            add(&mut self.product[i as usize], |l| flow[l]);
            add(&mut self.product[j as usize], |l| -flow[l]);
        }
        let mut bend = ZEROS;
        for (direction, product) in self.direction.iter().zip(&self.product) {
            add(&mut bend, |l| direction[l] * product[l]);
        }
        bend
    }

    /// The most that the step changes the gap within any pair.
    #[inline(always)]
    fn widest_change(&self) -> Lanes {
        let mut widest = ZEROS;
        for &[i, j] in self.pairs {
            let (a, b) = (self.step[i as usize], self.step[j as usize]);
            let change = each(|l| (a[l] - b[l]).abs());
            widest = each(|l| {
                if change[l] > widest[l] {
                    change[l]
                } else {
                    widest[l]
                }
            });
        }
        widest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::on_every_path;

    #[test]
    fn gaps_along_a_chain_are_its_log_odds() {
        // Eleven problems, in which node 0 beats node 1 from 0 to 10 times.
        let first: Vec<f64> = (0..11).map(f64::from).collect();
        let wins = [first, vec![1e6; 11], vec![2.0; 11], vec![1.0; 11]].concat();
        let bits = on_every_path(|| {
            let mut out = [0.0; 33];
            fit_strengths(&[[0, 1], [1, 2]], &wins, &[-9.0, 0.0, 9.0], 0.0, &mut out);
            out.map(f64::to_bits)
        });
        let out = bits.map(f64::from_bits);
        assert!(out[..3].iter().all(|value| value.is_nan()));
        for (won, logs) in out.chunks(3).enumerate().skip(1) {
            assert!((logs[0] - logs[1] - (won as f64 / 2.0).ln()).abs() < 1e-10);
            assert!((logs[1] - logs[2] - 1e6_f64.ln()).abs() < 1e-10);
            assert!(logs.iter().sum::<f64>().abs() < 1e-12);
        }
    }
}
