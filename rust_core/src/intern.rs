//! Byte strings numbered in order of first appearance.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::pool;

/// A string's length and up to 16 of its bytes: all of them, if it is no longer than that.
#[derive(Clone, Copy, PartialEq, Hash)]
struct Sketch(usize, u64, u64);

#[inline(always)]
fn sketch(text: &[u8]) -> Sketch {
    // Labels vary in length, so a branch on it would be mispredicted. Loads overlap instead, and
    // a string too short for a load is swapped for zeros.
    let n = text.len();
    let some = select_unpredictable(n == 0, &[0][..], text);
    let long = select_unpredictable(n < 4, &[0; 4][..], text);
    let byte = |at: usize| u64::from(some[at]);
    let four = |at: usize| {
        let at = select_unpredictable(at < long.len() - 4, at, long.len() - 4);
        // SAFETY: `long` has at least four bytes, and `at` is at most its length less four.
        u64::from(unsafe { long.as_ptr().add(at).cast::<u32>().read_unaligned() })
    };
    let ends = byte(0) | byte(some.len() / 2) << 8 | byte(some.len() - 1) << 16;
    let head = select_unpredictable(n < 4, ends, four(0) | four(4) << 32);
    Sketch(n, head, four(8) | four(n) << 32)
}

/// Numbers strings from 0. It copies each new one, so a text need only outlive its own call.
#[derive(Default)]
struct Interner {
    /// Per string: its sketch, its hash and its code.
    table: HashTable<(Sketch, u64, usize)>,
    hasher: RandomState,
    bytes: Vec<u8>,
    /// By code: where the string lies in `bytes`, and the row where it first appeared.
    found: Vec<(Range<usize>, usize)>,
}

impl Interner {
    #[inline]
    fn code(&mut self, text: &[u8], row: usize) -> usize {
        let (short, key) = (text.len() <= 16, sketch(text));
        let hash = if short {
            self.hasher.hash_one((key.1 ^ key.0 as u64, key.2))
        } else {
            self.hasher.hash_one(text)
        };
        let same = |e: &(Sketch, u64, usize)| e.0 == key && (short || self.text(e.2) == text);
        if let Some(entry) = self.table.find(hash, same) {
            return entry.2;
        }
        let (code, start) = (self.found.len(), self.bytes.len());
        self.table.insert_unique(hash, (key, hash, code), |e| e.1);
        self.bytes.extend_from_slice(text);
        self.found.push((start..self.bytes.len(), row));
        code
    }

    fn text(&self, code: usize) -> &[u8] {
        &self.bytes[self.found[code].0.clone()]
    }

    fn first_rows(&self) -> Vec<usize> {
        self.found.iter().map(|(_, row)| *row).collect()
    }
}

/// A 16-bit hash, for small caches in front of the table.
#[inline(always)]
pub fn hash16(word: u64) -> usize {
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
}

/// A direct-mapped cache of the codes of short strings, which is all that most labels need.
struct Recent([(Sketch, i64); 1 << 10]);

impl Default for Recent {
    fn default() -> Self {
        Self([(Sketch(usize::MAX, 0, 0), 0); 1 << 10])
    }
}

impl Recent {
    /// The code kept for `key`, which must identify its string, or else what `find` gives.
    #[inline(always)]
    fn code(&mut self, key: Sketch, find: impl FnOnce() -> i64) -> i64 {
        let slot = &mut self.0[hash16(key.1.rotate_left(29) ^ key.2.swap_bytes()) >> 6];
        if slot.0 != key {
            *slot = (key, find());
        }
        slot.1
    }
}

/// Numbers strings that arrive one at a time, and keeps no reference to any of them.
#[derive(Default)]
pub struct Encoder {
    interner: Interner,
    recent: Recent,
}

impl Encoder {
    #[inline(always)]
    pub fn code(&mut self, text: &[u8], row: usize) -> i64 {
        let mut find = || self.interner.code(text, row) as i64;
        if text.len() > 16 {
            return find();
        }
        self.recent.code(sketch(text), find)
    }

    /// The row where each code first appeared.
    pub fn first_rows(&self) -> Vec<usize> {
        self.interner.first_rows()
    }
}

/// For each length, a mask of that many bytes at the end of sixteen.
const LAST: [[u64; 2]; 17] = {
    let (mut masks, mut length) = ([[0; 2]; 17], 1);
    while length <= 16 {
        let mask = u128::MAX << (8 * (16 - length));
        (masks[length], length) = ([mask as u64, (mask >> 64) as u64], length + 1);
    }
    masks
};

/// A key for the last `length` of `bytes`, by one masked load, which is cheaper than `sketch`.
/// None if the string is longer than 16 bytes, or `bytes` is shorter.
#[inline(always)]
fn suffix_key(bytes: &[u8], length: usize) -> Option<Sketch> {
    let (last, mask) = (bytes.last_chunk::<16>()?, LAST.get(length)?);
    let [low, high] = [0, 1].map(|i| u64::from_le_bytes(last.as_chunks().0[i]) & mask[i]);
    Some(Sketch(length, low, high))
}

/// Fills `codes` for the strings `data[offsets[i]..offsets[i + 1]]`, and returns the row where
/// each code first appears.
pub fn encode_spans(data: &[u8], offsets: &[i64], codes: &mut [i64], threads: usize) -> Vec<usize> {
    let length = pool::share(codes.len(), threads, 1 << 15);
    let parts = codes.chunks_mut(length).enumerate().collect();
    let locals = pool::map(threads, parts, |(part, codes)| {
        let (mut local, mut recent) = (Interner::default(), Recent::default());
        let spans = offsets[part * length..].windows(2);
        for ((row, code), span) in (part * length..).zip(codes).zip(spans) {
            let (start, end) = (span[0] as usize, span[1] as usize);
            let mut find = || local.code(&data[start..end], row) as i64;
            *code = match suffix_key(&data[..end], end - start) {
                Some(key) => recent.code(key, find),
                None => find(),
            };
        }
        local
    });
    // Each part numbered its strings alone. The first part's numbers stand, and the others join it.
    let mut locals = locals.into_iter();
    let mut all = locals.next().unwrap_or_default();
    let renumbered = locals.map(|local| -> Vec<usize> {
        let found = local.found.iter().enumerate();
        found
            .map(|(code, (_, row))| all.code(local.text(code), *row))
            .collect()
    });
    let later = codes.chunks_mut(length).skip(1).zip(renumbered).collect();
    pool::map(threads, later, |(codes, new)| {
        codes.iter_mut().for_each(|c| *c = new[*c as usize] as i64);
    });
    all.first_rows()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_differ_in_one_byte_or_in_length_get_their_own_codes() {
        let mut texts = Vec::new();
        for length in 0..40 {
            texts.push(vec![0u8; length]);
            texts.extend((0..length).map(|at| (0..length).map(|i| u8::from(i == at)).collect()));
        }
        let mut encoder = Encoder::default();
        for (row, text) in texts.iter().chain(&texts).enumerate() {
            assert_eq!(encoder.code(text, row) as usize, row % texts.len());
        }
        let mut offsets = vec![0];
        for text in texts.iter().chain(&texts) {
            offsets.push(offsets[offsets.len() - 1] + text.len() as i64);
        }
        let mut codes = vec![0; 2 * texts.len()];
        encode_spans(&texts.concat().repeat(2), &offsets, &mut codes, 1);
        assert!(
            (0..)
                .zip(codes)
                .all(|(row, code)| code == row % texts.len() as i64)
        );
    }
}
