//! Weighted counts of concordant and discordant pairs, in O(n log n).

use crate::pool;
use crate::ranks::{Ranking, prefetch_weight, untied, weight_of};
use crate::simd::{AHEAD, prefetch, prefetch_at, widest};
use crate::weight::Weight;

/// The children of a node in `Tree`.
const FAN: usize = 16;
/// `of_permutation` has a tree of this depth above words of 64 bits.
const BIT_DEPTH: usize = 4;
const MOST_BITS: usize = 64 * FAN.pow(BIT_DEPTH as u32);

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
pub(crate) struct Tree<W, const DEPTH: usize> {
    nodes: Vec<Node<W>>,
    /// Where each level starts in `nodes`, leaves first.
    levels: [usize; DEPTH],
    after: &'static [[i32; FAN]; FAN],
}

impl<W: Weight, const DEPTH: usize> Tree<W, DEPTH> {
    /// A tree for the keys from 0 to `last`, which has at most `DEPTH` digits.
    pub fn new(mut last: usize) -> Self {
        let (mut levels, mut length) = ([0; DEPTH], 0);
        for start in &mut levels {
            last /= FAN;
            (*start, length) = (length, length + last + 1);
        }
        let nodes = vec![Node::default(); length];
        // Hidden from the optimiser, which would otherwise see that the first lane is always zero,
        // skip it, and so split one vector addition into several.
        let after = std::hint::black_box(&AFTER);
        Self {
            nodes,
            levels,
            after,
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, mut key: usize, weight: W) {
        for &start in &self.levels {
            let (node, mask) = (&mut self.nodes[start + key / FAN].0, &self.after[key % FAN]);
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

    /// Twice the weight of the keys below `key`, plus its own.
    #[inline(always)]
    pub fn twice_rank(&self, key: usize) -> f64 {
        W::real(self.below(key) + self.below(key + 1))
    }

    #[inline(always)]
    pub fn prefetch(&self, key: usize) {
        prefetch(self.nodes.as_ptr().wrapping_add(key / FAN));
    }
}

/// The weight of concordant less discordant pairs, of the pairs untied in x, and of those untied
/// in y. `groups` is scratch space with an entry per cell.
pub fn concordance<W: Weight>(
    weights: &[W],
    x: Ranking,
    y: Ranking,
    groups: &mut [u32],
    threads: usize,
) -> [f64; 3] {
    assert!(!weights.is_empty());
    let plain = matches!(weights, &[weight] if weight.into() == 1.0);
    if plain && (1 << 12..MOST_BITS).contains(&groups.len()) && untied(x.opens) && untied(y.opens) {
        return of_permutation(x.order, y.order, groups, threads);
    }
    let zero = W::Wide::default();
    let (mut distinct, mut seen, mut lower, mut untied_y) = (0, zero, zero, zero);
    for (place, (&cell, &open)) in y.order.iter().zip(y.opens).enumerate() {
        prefetch_at(groups, y.order.get(place + AHEAD));
        prefetch_weight(weights, y.order.get(place + AHEAD));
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

/// Concordant less discordant weight, and the weight untied in x. Walking up x, each cell asks a
/// tree of the cells before it how much weight has a lower rank in y (`groups`), or a higher.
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
            let (mut closes, mut upcoming) = (x.opens[1..].iter(), x.order.iter().skip(BATCH));
            for order in x.order.chunks(BATCH) {
                for (slot, &cell) in batch.iter_mut().zip(order) {
                    *slot = (
                        groups[cell as usize] as usize,
                        weight_of(weights, cell as usize),
                    );
                }
                for (place, &(key, weight)) in batch[..order.len()].iter().enumerate() {
                    let next = upcoming.next();
                    prefetch_at(groups, next);
                    prefetch_weight(weights, next);
                    tree.prefetch(batch[(place + 12) % BATCH].0);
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

/// `concordance` with no weights and no ties, where a bit can stand for each cell.
fn of_permutation(x: &[u32], y: &[u32], ranks: &mut [u32], threads: usize) -> [f64; 3] {
    for (rank, &cell) in y.iter().enumerate() {
        prefetch_at(ranks, y.get(rank + AHEAD));
        ranks[cell as usize] = rank as u32;
    }
    // A cell's rank is the lower ranks before it plus those after it. So the second half of x can
    // count the latter, from the far end, and the halves need nothing from each other.
    let (first, second) = x.split_at(x.len() / 2);
    let halves = pool::map(threads, vec![false, true], |far| match far {
        false => lower_before(first.iter(), ranks),
        true => lower_before(second.iter().rev(), ranks),
    });
    let ([before, _], [after, all]) = (halves[0], halves[1]);
    let pairs = (x.len() * (x.len() - 1) / 2) as i64;
    [2 * (before + all - after) - pairs, pairs, pairs].map(|count| count as f64)
}

/// Summed over the cells: how many earlier ones have a lower rank, and the rank itself.
fn lower_before<'a>(cells: impl Iterator<Item = &'a u32> + Clone, ranks: &[u32]) -> [i64; 2] {
    let mut seen = vec![0u64; ranks.len().div_ceil(64)];
    let mut tree = Tree::<u32, BIT_DEPTH>::new(seen.len() - 1);
    widest(
        #[inline(always)]
        || {
            let (mut upcoming, mut lower, mut all) = (cells.clone().skip(AHEAD), 0, 0);
            for &cell in cells {
                prefetch_at(ranks, upcoming.next());
                let rank = ranks[cell as usize] as usize;
                let (word, bit) = (rank / 64, 1 << (rank % 64));
                lower += tree.below(word) + i64::from((seen[word] & (bit - 1)).count_ones());
                all += rank as i64;
                seen[word] |= bit;
                tree.insert(word, 1);
            }
            [lower, all]
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;
    use crate::simd::on_every_path;

    #[test]
    fn a_permutation_matches_the_weighted_count_on_every_path() {
        let mut stream = Stream::new(2, 0);
        for n in [4096, 4097, 70_001] {
            let [x, y] = [(); 2].map(|()| {
                let mut order: Vec<u32> = (0..n as u32).collect();
                order.sort_by_cached_key(|&cell| u64::from(cell) + stream.word() % n as u64);
                order
            });
            let opens = &vec![1; n][..];
            let [x, y] = [&x, &y].map(|order| Ranking { order, opens });
            let count = |weights: &[u32]| concordance(weights, x, y, &mut vec![0; n], 2);
            assert_eq!(on_every_path(|| count(&[1])), count(&vec![1; n]));
        }
    }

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
            let count = || concordance(&weights, x, y, &mut [0; 400], 1);
            assert_eq!(on_every_path(count), expected);
        }
    }
}
