//! Weighted counts of concordant and discordant pairs, in O(n log n).

use crate::ranks::Ranking;
use crate::simd::widest;
use crate::weight::Weight;

const FAN: usize = 16;

/// One cache line of `u32` prefix sums.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Node<W>([W; FAN]);

/// Prefix sums under insertion. A node is updated with one vector addition, so a million
/// keys take five steps where a Fenwick tree takes twenty.
struct Tree<W> {
    nodes: Vec<Node<W>>,
    /// Where each level starts in `nodes`, leaves first.
    levels: Vec<usize>,
}

impl<W: Weight> Tree<W> {
    /// A tree for the keys from 0 to `last`.
    fn new(mut last: usize) -> Self {
        let (mut levels, mut length) = (Vec::new(), 0);
        while last > 0 {
            last /= FAN;
            levels.push(length);
            length += last + 1;
        }
        let nodes = vec![Node::default(); length];
        Self { nodes, levels }
    }

    #[inline(always)]
    fn insert(&mut self, mut key: usize, weight: W) {
        for &start in &self.levels {
            let (node, digit) = (&mut self.nodes[start + key / FAN].0, (key % FAN) as i32);
            *node = std::array::from_fn(|i| node[i] + weight.masked((digit - i as i32) >> 31));
            key /= FAN;
        }
    }

    /// The weight of the keys below `key`, plus that of the keys below `key + 1`.
    #[inline(always)]
    fn twice_rank(&self, mut key: usize) -> W {
        let (mut next, mut sum) = (key + 1, W::default());
        for &start in &self.levels {
            sum += self.nodes[start + key / FAN].0[key % FAN];
            sum += self.nodes[start + next / FAN].0[next % FAN];
            (key, next) = (key / FAN, next / FAN);
        }
        sum
    }
}

/// The weight of concordant less discordant pairs, of the pairs untied in x, and of those untied
/// in y. `groups` has each cell's dense rank in y, in x's order; all are below `distinct`.
pub fn concordance<W: Weight>(
    weights: &[W],
    x: Ranking,
    groups: &[u32],
    distinct: usize,
) -> [f64; 3] {
    let zero = W::Wide::default();
    let mut tree = Tree::<W>::new(distinct);
    let mut by_group = vec![W::default(); distinct];
    let ordered: Vec<W> = x.order.iter().map(|&i| weights[i as usize]).collect();
    for (&group, &weight) in groups.iter().zip(&ordered) {
        by_group[group as usize] += weight;
    }
    let (mut seen, mut untied_y) = (zero, zero);
    for weight in by_group {
        untied_y += seen * weight.wide();
        seen += weight.wide();
    }
    widest(
        #[inline(always)]
        || {
            let (mut inserted, mut balance, mut untied_x, mut start) = (zero, zero, zero, 0);
            for (position, (&group, &weight)) in groups.iter().zip(&ordered).enumerate() {
                // Cells tied in x enter the tree together, after each has been looked up.
                if x.opens[position] != 0 {
                    for earlier in start..position {
                        tree.insert(groups[earlier] as usize, ordered[earlier]);
                        inserted += ordered[earlier].wide();
                    }
                    start = position;
                }
                let below_less_above = tree.twice_rank(group as usize).wide() - inserted;
                balance += below_less_above * weight.wide();
                untied_x += inserted * weight.wide();
            }
            [balance, untied_x, untied_y].map(W::real)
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
            let (order, opens) = (&order[..], &opens[..]);
            let count = || concordance(&weights, Ranking { order, opens }, &groups, distinct as _);
            assert_eq!(on_every_path(count), expected);
        }
    }
}
