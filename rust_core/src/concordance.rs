//! Weighted counts of concordant and discordant pairs, in O(n log n).

use crate::ranks::{Ranking, weight_of};
use crate::simd::{prefetch, widest};
use crate::weight::Weight;

const FAN: usize = 16;

/// Row d is all ones in the lanes after d.
static AFTER: [[i32; FAN]; FAN] = {
    let (mut masks, mut i) = ([[0; FAN]; FAN], 0);
    while i < FAN * FAN {
        masks[i / FAN][i % FAN] = -((i % FAN > i / FAN) as i32);
        i += 1;
    }
    masks
};

/// One cache line of `u32` prefix sums.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Node<W>([W; FAN]);

/// Prefix sums under insertion. A node is updated with one vector addition, so a million
/// keys take five steps where a Fenwick tree takes twenty.
struct Tree<W, const DEPTH: usize> {
    nodes: Vec<Node<W>>,
    /// Where each level starts in `nodes`, leaves first.
    levels: [usize; DEPTH],
}

impl<W: Weight, const DEPTH: usize> Tree<W, DEPTH> {
    /// A tree for the keys from 0 to `last`, which has at most `DEPTH` digits.
    fn new(mut last: usize) -> Self {
        let (mut levels, mut length) = ([0; DEPTH], 0);
        for start in &mut levels {
            last /= FAN;
            (*start, length) = (length, length + last + 1);
        }
        let nodes = vec![Node::default(); length];
        Self { nodes, levels }
    }

    #[inline(always)]
    fn insert(&mut self, mut key: usize, weight: W) {
        for &start in &self.levels {
            let (node, mask) = (&mut self.nodes[start + key / FAN].0, &AFTER[key % FAN]);
            *node = std::array::from_fn(|i| node[i] + weight.masked(mask[i]));
            key /= FAN;
        }
    }

    /// The weight of the keys below `key`.
    #[inline(always)]
    fn below(&self, mut key: usize) -> W::Wide {
        let mut sum = W::default();
        for &start in &self.levels {
            sum += self.nodes[start + key / FAN].0[key % FAN];
            key /= FAN;
        }
        sum.wide()
    }
}

/// The weight of concordant less discordant pairs, of the pairs untied in x, and of those untied
/// in y. `groups` is scratch space with an entry per cell.
pub fn concordance<W: Weight>(
    weights: &[W],
    x: Ranking,
    y: Ranking,
    groups: &mut [u32],
) -> [f64; 3] {
    assert!(!weights.is_empty());
    let zero = W::Wide::default();
    let (mut distinct, mut seen, mut lower, mut untied_y) = (0, zero, zero, zero);
    for (&cell, &open) in y.order.iter().zip(y.opens) {
        let weight = weight_of(weights, cell as usize).wide();
        lower = if open != 0 { seen } else { lower };
        distinct += u32::from(open);
        groups[cell as usize] = distinct - 1;
        untied_y += lower * weight;
        seen += weight;
    }
    let count = match distinct {
        0..0x1000 => along_x::<W, 3>,
        0x1000..0x10_0000 => along_x::<W, 5>,
        _ => along_x::<W, 8>,
    };
    let [balance, untied_x] = count(weights, x, groups, distinct as usize);
    [balance, untied_x, untied_y].map(W::real)
}

fn along_x<W: Weight, const DEPTH: usize>(
    weights: &[W],
    x: Ranking,
    groups: &[u32],
    distinct: usize,
) -> [W::Wide; 2] {
    const BATCH: usize = 256;
    let (mut tree, zero) = (Tree::<W, DEPTH>::new(distinct), W::Wide::default());
    widest(
        #[inline(always)]
        || {
            let (mut inserted, mut balance, mut untied_x) = (zero, zero, zero);
            let (mut batch, mut waiting) = ([(0, W::default()); BATCH], Vec::new());
            let mut closes = x.opens[1..].iter();
            for order in x.order.chunks(BATCH) {
                for (slot, &cell) in batch.iter_mut().zip(order) {
                    *slot = (
                        groups[cell as usize] as usize,
                        weight_of(weights, cell as usize),
                    );
                }
                for (place, &(key, weight)) in batch[..order.len()].iter().enumerate() {
                    prefetch(&tree.nodes[batch[(place + 12) % BATCH].0 / FAN]);
                    let below = tree.below(key);
                    let through = if distinct == groups.len() {
                        below
                    } else {
                        tree.below(key + 1)
                    };
                    balance += (below + through - inserted) * weight.wide();
                    untied_x += inserted * weight.wide();
                    // Cells tied in x enter the tree together, after each has been looked up.
                    if closes.next() == Some(&0) {
                        waiting.push((key, weight));
                        continue;
                    }
                    tree.insert(key, weight);
                    inserted += weight.wide();
                    while let Some((key, weight)) = waiting.pop() {
                        tree.insert(key, weight);
                        inserted += weight.wide();
                    }
                }
            }
            [balance, untied_x]
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;
    use crate::simd::on_every_path;

    #[test]
    fn matches_a_count_of_all_pairs_on_every_path() {
        let mut stream = Stream::new(1, 0);
        for distinct in [1, 15, 16, 17, 256, 300] {
            let mut draw =
                |below| -> Vec<u32> { (0..400).map(|_| (stream.word() % below) as u32).collect() };
            let (groups, weights) = (draw(distinct), draw(4));
            let order: Vec<u32> = (0..400).collect();
            let opens: Vec<u8> = (0..400).map(|i| u8::from(i % 3 == 0)).collect();
            let mut expected = [0.0; 3];
            for (i, j) in (0..400).flat_map(|i| (0..i).map(move |j| (i, j))) {
                let dx = f64::from(i / 3 != j / 3);
                let dy = f64::from(groups[i].cmp(&groups[j]) as i8);
                for (sum, term) in expected.iter_mut().zip([dx * dy, dx, dy.abs()]) {
                    *sum += f64::from(weights[i] * weights[j]) * term;
                }
            }
            let (mut by_y, mut opens_y) = (vec![0; 400], vec![0; 400]);
            let values: Vec<f64> = groups.iter().map(|&group| group.into()).collect();
            crate::sorting::sort_order(&values, &mut [0; 400], &mut by_y, &mut opens_y, 1);
            let x = Ranking {
                order: &order,
                opens: &opens,
            };
            let y = Ranking {
                order: &by_y,
                opens: &opens_y,
            };
            let count = || concordance(&weights, x, y, &mut [0; 400]);
            assert_eq!(on_every_path(count), expected);
        }
    }
}
