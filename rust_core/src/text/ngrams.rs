//! The n-grams of every length that two short texts share, in one pass and with no hashing.
//!
//! A bit stands for a place in the second text, and a vector lane for a length. Each n-gram of the
//! first text takes the earliest equal one that is still free. An n-gram is thus matched as often
//! as it occurs on the side that has it less.

use std::array::from_fn;
use std::hint::black_box;

const LANES: usize = 8;
/// With fewer lanes in use, numbering the n-grams is as fast.
const LEAST_ORDER: usize = 3;
/// The work grows with the product of the lengths. Past this many tokens for each length of
/// n-gram, numbering the n-grams is faster: with AVX2 from about 200, with AVX-512 from 320.
const TOKENS_PER_ORDER: usize = 200;

/// Whether `Ngrams` suits texts of up to `tokens` tokens, and n-grams of up to `highest`.
pub fn suits(tokens: usize, highest: usize) -> bool {
    (LEAST_ORDER..=LANES).contains(&highest) && tokens <= TOKENS_PER_ORDER * highest
}

/// Up to 64 places where an n-gram of the second text starts. Lane k is for k + 1 tokens.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Strip {
    /// Those that equal the n-gram that ends at the first text's current token.
    equal: [u64; LANES],
    free: [u64; LANES],
}

#[derive(Default)]
pub struct Ngrams {
    strips: Vec<Strip>,
    /// For each token's number, and within that for each strip, the places that hold it.
    masks: Vec<u64>,
}

impl Ngrams {
    /// The shared n-grams of 1 to `highest` tokens; later entries are meaningless. The tokens'
    /// numbers are below `distinct`.
    #[inline(always)]
    pub fn shared(
        &mut self,
        a: &[u32],
        b: &[u32],
        distinct: usize,
        highest: usize,
    ) -> [usize; LANES] {
        // Strips overlap, so that each n-gram lies within the one where it starts.
        let stride = 65 - highest;
        let count = b.len().div_ceil(stride);
        self.masks.clear();
        self.masks.resize(distinct * count, 0);
        self.strips.clear();
        let (equal, free) = ([0; LANES], [u64::MAX >> (64 - stride); LANES]);
        self.strips.resize(count, Strip { equal, free });
        let (masks, strips) = (&mut self.masks[..], &mut self.strips[..]);
        for strip in 0..count {
            for (place, &number) in b[strip * stride..].iter().take(64).enumerate() {
                masks[number as usize * count + strip] |= 1 << place;
            }
        }
        // Hidden from the optimiser, which would simplify lane 0 and so not vectorize: 3x slower.
        let lanes = black_box(Lanes {
            first: from_fn(|k| if k == 0 { u64::MAX } else { 0 }),
            index: from_fn(|k| k as u64),
        });
        for &number in a {
            advance(strips, &masks[number as usize * count..][..count], &lanes);
        }
        let taken = |strip: &Strip, lane: usize| stride - strip.free[lane].count_ones() as usize;
        from_fn(|lane| strips.iter().map(|strip| taken(strip, lane)).sum())
    }
}

/// Constants: all ones in the first lane only, and each lane's index.
struct Lanes {
    first: [u64; LANES],
    index: [u64; LANES],
}

/// Matches the n-grams that end at one more token, whose places are `masks`.
#[inline(always)]
fn advance(strips: &mut [Strip], masks: &[u64], lanes: &Lanes) {
    let mut unmatched = [u64::MAX; LANES];
    for (strip, &mask) in strips.iter_mut().zip(masks) {
        let Strip { equal, free } = *strip;
        for k in 0..LANES {
            let shorter = equal[(k + LANES - 1) % LANES] | lanes.first[k];
            strip.equal[k] = shorter & (mask >> lanes.index[k]);
            let open = strip.equal[k] & free[k];
            strip.free[k] = free[k] ^ (open & open.wrapping_neg() & unmatched[k]);
            unmatched[k] &= if open == 0 { u64::MAX } else { 0 };
        }
    }
}
