//! Each text against its references, in parallel over the texts.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::alphabet::Alphabet;
use super::lcs::Lcs;
use super::ngrams::{self, Ngrams};
use super::numbering::{Numbering, Pairs};
use super::tokenize::Tokenizer;
use super::words::{Key, Words};
use crate::{pool, simd};

/// Bytes of text that a thread takes at a time: about 0.1 ms of work.
const BATCH: usize = 1 << 15;
/// Counters for the n-grams that the text lacks. With just one, each update waits for the last.
const SPARE: usize = 16;

/// What to count. A row of counts has the tokens of the text and of the reference, and then
/// what is asked for here, in this order.
pub struct Plan {
    pub tokenizer: Tokenizer,
    pub stem: bool,
    /// The shared n-grams of each of these lengths, ascending. None counts more often than it
    /// occurs on either side.
    pub orders: Vec<usize>,
    /// Whether an n-gram may count as often as it occurs in this reference or in an earlier one.
    pub pooled: bool,
    /// The length of the longest common subsequence.
    pub lcs: bool,
    /// If given, the tokens on a longest common subsequence of any two lines; or -1 where
    /// the text and a line of the reference make a table of more cells than this.
    pub union_limit: Option<usize>,
}

impl Plan {
    pub fn width(&self) -> usize {
        2 + self.orders.len() + usize::from(self.lcs) + usize::from(self.union_limit.is_some())
    }
}

/// Fills a row of `out` for each reference. Text i has `references[firsts[i]..firsts[i + 1]]`.
///
/// Returns soon after `stop` is set, and `out` is then meaningless.
pub fn count(
    texts: &[&[u8]],
    references: &[&[u8]],
    firsts: &[i64],
    plan: &Plan,
    mut out: &mut [i64],
    threads: usize,
    stop: &AtomicBool,
) {
    let own = |item: usize| &references[firsts[item] as usize..firsts[item + 1] as usize];
    let (mut batches, mut start, mut bytes) = (Vec::new(), 0, 0);
    for (item, text) in texts.iter().enumerate() {
        bytes += own(item)
            .iter()
            .map(|r| r.len() + text.len() + 32)
            .sum::<usize>();
        if bytes >= BATCH || item + 1 == texts.len() {
            let rows = (firsts[item + 1] - firsts[start]) as usize;
            batches.push((start..item + 1, out.split_off_mut(..rows * plan.width())));
            (start, bytes) = (item + 1, 0);
        }
    }
    // A worker per thread, not per batch, so that its cache of stems lasts.
    let workers = vec![(); threads.clamp(1, batches.len().max(1))];
    let batches = Mutex::new(batches.into_iter());
    let next = || batches.lock().ok()?.next().filter(|_| !stop.load(Relaxed));
    pool::map(threads, workers, |()| {
        let mut worker = Worker::new(plan, stop);
        while let Some((items, Some(mut out))) = next() {
            for item in items {
                if let Some(&text) = texts.get(item + 1) {
                    for text in own(item + 1).iter().chain([&text]) {
                        text.iter()
                            .step_by(64)
                            .take(16)
                            .for_each(|byte| simd::prefetch(byte));
                    }
                }
                let (rows, later) = out.split_at_mut(own(item).len() * plan.width());
                simd::widest(
                    #[inline(always)]
                    || worker.count(texts[item], own(item), rows),
                );
                out = later;
            }
        }
    });
}

struct Worker<'a> {
    plan: &'a Plan,
    stop: &'a AtomicBool,
    words: Words,
    alphabet: Alphabet,
    lcs: Lcs,
    ngrams: Ngrams,
    tokens: Numbering<Key>,
    keys: Vec<Key>,
    pairs: Pairs,
    /// The number of each token, and later of the n-gram that starts there. What the text lacks
    /// may be 0.
    numbers: Vec<u32>,
    /// The text and then each reference: where its numbers are, and which `lines` are its own.
    spans: Vec<Range<usize>>,
    own_lines: Vec<Range<usize>>,
    lines: Vec<Range<usize>>,
    /// By number: how often the text has it, and how many of those are still unmatched.
    counts: Vec<u32>,
    left: Vec<u32>,
    least_left: Vec<u32>,
}

impl<'a> Worker<'a> {
    fn new(plan: &'a Plan, stop: &'a AtomicBool) -> Self {
        Self {
            plan,
            stop,
            words: Words::new(plan.tokenizer, plan.stem),
            alphabet: Alphabet::default(),
            lcs: Lcs::default(),
            ngrams: Ngrams::default(),
            tokens: Numbering::default(),
            keys: Vec::new(),
            pairs: Pairs::default(),
            numbers: Vec::new(),
            spans: Vec::new(),
            own_lines: Vec::new(),
            lines: Vec::new(),
            counts: Vec::new(),
            left: Vec::new(),
            least_left: Vec::new(),
        }
    }

    #[inline(always)]
    fn count(&mut self, text: &[u8], references: &[&[u8]], out: &mut [i64]) {
        let (plan, width) = (self.plan, self.plan.width());
        let distinct = self.read(text, references);
        let highest = plan.orders.last().copied().unwrap_or(0);
        let longest = self.spans.iter().map(Range::len).max().unwrap_or(0);
        let pooled = plan.pooled && references.len() > 1;
        let short = !pooled && ngrams::suits(longest, highest);
        if !short || plan.union_limit.is_some() {
            self.tally(distinct);
        }
        for (side, row) in (1..).zip(out.chunks_mut(width)) {
            let [a, b] = [0, side].map(|side| &self.numbers[self.spans[side].clone()]);
            (row[0], row[1]) = (a.len() as i64, b.len() as i64);
            if plan.lcs {
                row[2 + plan.orders.len()] = self.lcs.length(a, b, distinct, self.stop) as i64;
            }
            if short {
                let shared = self.ngrams.shared(a, b, distinct, highest);
                for (count, &order) in row[2..].iter_mut().zip(&plan.orders) {
                    *count = shared[order - 1] as i64;
                }
            }
            if let Some(limit) = plan.union_limit {
                row[width - 1] = self.union(side, limit);
            }
        }
        if !short {
            self.count_by_numbering(distinct, out);
        }
    }

    /// Fills in the shared n-grams, in time that is linear in the texts' lengths.
    #[inline(always)]
    fn count_by_numbering(&mut self, mut distinct: usize, out: &mut [i64]) {
        let (plan, width) = (self.plan, self.plan.width());
        let mut order = 1;
        for (column, &wanted) in (2..).zip(&plan.orders) {
            // Two n-grams that touch or overlap identify the longer one that they cover.
            while order < wanted && !self.stop.load(Relaxed) {
                let shift = order.min(wanted - order);
                distinct = self
                    .pairs
                    .renumber(&mut self.numbers, &mut self.spans, shift, distinct);
                self.tally(distinct);
                order += shift;
            }
            self.least_left.clone_from(&self.counts);
            for (side, row) in (1..).zip(out.chunks_mut(width)) {
                row[column] = self.shared(side) as i64;
            }
        }
    }

    /// Tokenizes and numbers every side. Returns the bound on the numbers.
    #[inline(always)]
    fn read(&mut self, text: &[u8], references: &[&[u8]]) -> usize {
        self.words.forget();
        self.alphabet.forget();
        let spaces = self.plan.tokenizer == Tokenizer::Verbatim;
        let by_character = spaces || self.plan.tokenizer == Tokenizer::Characters;
        self.numbers.clear();
        self.spans.clear();
        self.own_lines.clear();
        self.lines.clear();
        let mut distinct = 0;
        for side in 0..=references.len() {
            let mut rest = if side == 0 {
                text
            } else {
                references[side - 1]
            };
            let (start, first_line) = (self.numbers.len(), self.lines.len());
            self.keys.clear();
            while !rest.is_empty() && !self.stop.load(Relaxed) {
                let end = self
                    .plan
                    .union_limit
                    .and_then(|_| memchr::memchr(b'\n', rest));
                let (line, later) =
                    end.map_or((rest, &[][..]), |at| (&rest[..at], &rest[at + 1..]));
                let before = self.numbers.len();
                if by_character {
                    self.alphabet
                        .read(line, spaces, side == 0, &mut self.numbers);
                } else {
                    self.words.read(line, &mut self.keys);
                    self.numbers.resize(start + self.keys.len(), 0);
                }
                if self.numbers.len() > before {
                    self.lines.push(before..self.numbers.len());
                }
                rest = later;
            }
            if by_character {
                distinct = self.alphabet.distinct();
            } else if side == 0 {
                distinct = self.tokens.assign(&self.keys, &mut self.numbers);
            } else {
                self.tokens.find(&self.keys, &mut self.numbers[start..]);
            }
            self.spans.push(start..self.numbers.len());
            self.own_lines.push(first_line..self.lines.len());
        }
        distinct
    }

    #[inline(always)]
    fn tally(&mut self, distinct: usize) {
        self.counts.clear();
        self.counts.resize(distinct + SPARE, 0);
        let counts = &mut self.counts[..];
        for &number in &self.numbers[self.spans[0].clone()] {
            counts[number as usize] += 1;
        }
    }

    #[inline(always)]
    fn shared(&mut self, side: usize) -> usize {
        self.left.clone_from(&self.counts);
        let (spare, left) = (self.left.len() - SPARE, &mut self.left[..]);
        for (at, &number) in self.numbers[self.spans[side].clone()].iter().enumerate() {
            let place = select_unpredictable(number == 0, spare + at % SPARE, number as usize);
            left[place] = left[place].saturating_sub(1);
        }
        if self.plan.pooled {
            for (left, least) in self.left.iter_mut().zip(&mut self.least_left) {
                *left = (*left).min(*least);
                *least = *left;
            }
        }
        self.matched()
    }

    #[inline(always)]
    fn matched(&self) -> usize {
        self.spans[0].len() - self.left.iter().sum::<u32>() as usize
    }

    #[inline(always)]
    fn union(&mut self, side: usize, limit: usize) -> i64 {
        let text = &self.numbers[self.spans[0].clone()];
        let [own, lines] = [0, side].map(|side| &self.lines[self.own_lines[side].clone()]);
        if lines
            .iter()
            .any(|line| line.len().saturating_mul(text.len()) > limit)
        {
            return -1;
        }
        self.left.clone_from(&self.counts);
        for line in lines.iter().take_while(|_| !self.stop.load(Relaxed)) {
            let line = &self.numbers[line.clone()];
            let chosen = self.lcs.union(text, own, line, self.counts.len());
            for (&number, &chosen) in line.iter().zip(chosen) {
                let left = &mut self.left[number as usize];
                *left = left.saturating_sub(u32::from(chosen));
            }
        }
        self.matched() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vector_path_gives_the_counts_worked_by_hand() {
        let plan = Plan {
            tokenizer: Tokenizer::Unicode,
            stem: true,
            orders: vec![1, 2],
            pooled: false,
            lcs: true,
            union_limit: Some(1 << 20),
        };
        let (a, b) = ("Bugs ".repeat(100), "fixed ".repeat(200));
        let (text, reference) = (format!("{a}\n{b}"), format!("{b}\nbug"));
        let row = simd::on_every_path(|| {
            let (mut row, stop) = ([0; 6], AtomicBool::new(false));
            let (texts, references) = ([text.as_bytes()], [reference.as_bytes()]);
            count(&texts, &references, &[0, 1], &plan, &mut row, 1, &stop);
            row
        });
        assert_eq!(row, [300, 201, 201, 199, 200, 201]);
    }

    fn shared_by_counting(a: &[char], b: &[char], order: usize) -> i64 {
        let mut left = std::collections::HashMap::new();
        for gram in a.windows(order) {
            *left.entry(gram).or_insert(0) += 1;
        }
        let matches = b.windows(order).filter(|&gram| {
            let left = left.entry(gram).or_insert(0);
            *left -= 1;
            *left >= 0
        });
        matches.count() as i64
    }

    #[test]
    fn every_vector_path_counts_character_ngrams_as_a_hash_map_does() {
        let mut state = 1u64;
        let mut below = |bound: usize| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 33) as usize % bound
        };
        let letters = [
            'a',
            'b',
            ' ',
            'é',
            '\0',
            '登',
            '\u{3000}',
            '😀',
            '\u{10FFFF}',
        ];
        for round in 0..190 {
            let (highest, alphabet) = (1 + below(10), 1 + below(letters.len()));
            // Every length up to a few strips, and some that are too long for strips.
            let length = if round % 40 == 0 { 2000 } else { round };
            let b = Vec::from_iter((0..length).map(|_| letters[below(alphabet)]));
            let mut a = Vec::from_iter(b.iter().copied().filter(|_| below(12) > 0));
            let turn = below(a.len() + 1);
            a.rotate_left(turn);
            let plan = Plan {
                tokenizer: Tokenizer::Verbatim,
                stem: false,
                orders: (1..=highest).collect(),
                pooled: false,
                lcs: false,
                union_limit: None,
            };
            let texts = [&a, &b].map(String::from_iter);
            let [x, y] = texts.each_ref().map(String::as_bytes);
            let rows = simd::on_every_path(|| {
                let (mut rows, stop) = (vec![0; 2 * plan.width()], AtomicBool::new(false));
                count(&[x, y], &[y, x], &[0, 1, 2], &plan, &mut rows, 1, &stop);
                rows
            });
            let shared = Vec::from_iter((1..=highest).map(|n| shared_by_counting(&a, &b, n)));
            for row in rows.chunks(plan.width()) {
                assert_eq!(row[2..], shared, "{texts:?}");
            }
        }
    }
}
