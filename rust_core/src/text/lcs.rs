//! Longest common subsequences, 64 cells of the table at a time (Crochemore et al. 2001).
//!
//! A column of the table is a bit vector, with a zero wherever the length grows. The table is
//! cut into strips, which hand each other only a carry per column, so memory stays linear.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Scratch space. Tokens are numbers below `distinct`; 0 may occur in the second text only.
#[derive(Default)]
pub struct Lcs {
    /// Each token's places in the current strip. All zero between strips.
    masks: Vec<u64>,
    carries: Vec<bool>,
    shared: Vec<u32>,
    table: Vec<u64>,
    chosen: Vec<bool>,
}

#[inline(always)]
fn advance(column: &mut u64, mask: u64, carry: &mut bool) {
    let (sum, first) = column.overflowing_add(*column & mask);
    let (sum, second) = sum.overflowing_add(u64::from(*carry));
    (*column, *carry) = (sum | (*column & !mask), first | second);
}

impl Lcs {
    fn make_room(&mut self, words: usize) {
        self.masks.resize(self.masks.len().max(words), 0);
    }

    /// The length of the longest common subsequence. Meaningless once `stop` is set.
    #[inline(always)]
    pub fn length(&mut self, a: &[u32], b: &[u32], distinct: usize, stop: &AtomicBool) -> usize {
        self.make_room(4 * distinct);
        self.shared.resize(b.len(), 0);
        let mut kept = 0;
        for &token in b {
            self.shared[kept] = token;
            kept += usize::from(token != 0);
        }
        self.shared.truncate(kept);
        self.carries.clear();
        self.carries.resize(kept, false);
        let mut length = 0;
        for strip in a.chunks(256).take_while(|_| !stop.load(Relaxed)) {
            length += match strip.len() {
                ..=64 => self.strip::<1>(strip),
                65..=128 => self.strip::<2>(strip),
                _ => self.strip::<4>(strip),
            };
        }
        length
    }

    #[inline(always)]
    fn strip<const WORDS: usize>(&mut self, strip: &[u32]) -> usize {
        let masks = self.masks.as_chunks_mut::<WORDS>().0;
        for (at, &token) in strip.iter().enumerate() {
            masks[token as usize][at / 64] |= 1 << (at % 64);
        }
        let mut column = [u64::MAX; WORDS];
        for (&token, carry) in self.shared.iter().zip(&mut self.carries) {
            let mut passed = *carry;
            for (word, mask) in column.iter_mut().zip(masks[token as usize]) {
                advance(word, mask, &mut passed);
            }
            *carry = passed;
        }
        for &token in strip {
            masks[token as usize] = [0; WORDS];
        }
        column.iter().map(|word| word.count_zeros() as usize).sum()
    }

    /// Which tokens of `b` lie on its longest common subsequence with any of the `lines` of `a`.
    ///
    /// Of several that are as long, it takes the one found by walking back from the ends and
    /// leaving out a token of `b` wherever that loses nothing. Takes a bit per cell of the table.
    #[inline(always)]
    pub fn union(
        &mut self,
        a: &[u32],
        lines: &[Range<usize>],
        b: &[u32],
        distinct: usize,
    ) -> &[bool] {
        self.make_room(distinct);
        self.table.resize(a.len() * b.len().div_ceil(64), 0);
        self.carries.clear();
        self.carries.resize(a.len(), false);
        for (strip, columns) in b.chunks(64).zip(self.table.chunks_mut(a.len().max(1))) {
            for (at, &token) in strip.iter().enumerate() {
                self.masks[token as usize] |= 1 << at;
            }
            for line in lines {
                let mut column = u64::MAX;
                for j in line.clone() {
                    let mask = self.masks[a[j] as usize];
                    advance(&mut column, mask, &mut self.carries[j]);
                    // Where the walk back leaves this column: at a match, or where the length grows.
                    columns[j] = mask | !column;
                }
            }
            for &token in strip {
                self.masks[token as usize] = 0;
            }
        }
        self.chosen.clear();
        self.chosen.resize(b.len(), false);
        for line in lines {
            let (mut i, mut j) = (b.len(), line.end);
            while i > 0 && j > line.start {
                let turns = self.table[(i - 1) / 64 * a.len() + j - 1] << (63 - (i - 1) % 64);
                if turns == 0 {
                    i = (i - 1) / 64 * 64;
                    continue;
                }
                (i, j) = (i - turns.leading_zeros() as usize, j - 1);
                let same = b[i - 1] == a[j];
                self.chosen[i - 1] |= same;
                i -= usize::from(same);
            }
        }
        &self.chosen
    }
}
