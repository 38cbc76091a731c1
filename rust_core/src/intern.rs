//! Byte strings numbered in order of first appearance.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::pool;
use crate::simd::prefetch;

/// A string's length and up to 16 of its bytes: all of them, if it is no longer than that.
#[derive(Clone, Copy, PartialEq, Hash)]
struct Sketch(usize, u64, u64);

#[inline(always)]
fn sketch(text: &[u8]) -> Sketch {
    // Overlapping loads and selects, because a branch on the length is mispredicted for labels.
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

#[derive(Default)]
pub struct Interner<'a> {
    table: HashTable<(Sketch, u64, usize)>,
    hasher: RandomState,
    /// Each distinct string, with the row where it first appeared.
    pub found: Vec<(&'a [u8], usize)>,
}

impl<'a> Interner<'a> {
    #[inline]
    pub fn code(&mut self, text: &'a [u8], row: usize) -> usize {
        let (short, key) = (text.len() <= 16, sketch(text));
        let hash = if short {
            self.hasher.hash_one((key.1 ^ key.0 as u64, key.2))
        } else {
            self.hasher.hash_one(text)
        };
        let same = |e: &(Sketch, u64, usize)| e.0 == key && (short || self.found[e.2].0 == text);
        if let Some(entry) = self.table.find(hash, same) {
            return entry.2;
        }
        let code = self.found.len();
        self.table.insert_unique(hash, (key, hash, code), |e| e.1);
        self.found.push((text, row));
        code
    }
}

/// A 16-bit hash, for small caches in front of the table.
#[inline(always)]
fn spread(word: u64) -> usize {
    (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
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

/// An `Interner` behind a small cache of short strings, which is all that most labels need.
struct Cached<'a> {
    interner: Interner<'a>,
    recent: [(Sketch, i64); 1 << 10],
}

impl<'a> Cached<'a> {
    fn new() -> Self {
        let (interner, recent) = (
            Interner::default(),
            [(Sketch(usize::MAX, 0, 0), 0); 1 << 10],
        );
        Self { interner, recent }
    }

    /// The code of the last `length` of `bytes`. Given 16 bytes, its key is one masked load.
    #[inline(always)]
    fn code(&mut self, bytes: &'a [u8], length: usize, row: usize) -> i64 {
        let mut find = || self.interner.code(&bytes[bytes.len() - length..], row) as i64;
        let (Some(last), Some(mask)) = (bytes.last_chunk::<16>(), LAST.get(length)) else {
            return find();
        };
        let [low, high] = [0, 1].map(|i| u64::from_le_bytes(last.as_chunks().0[i]) & mask[i]);
        let slot = &mut self.recent[spread(low.rotate_left(29) ^ high.swap_bytes()) >> 6];
        if slot.0 != Sketch(length, low, high) {
            *slot = (Sketch(length, low, high), find());
        }
        slot.1
    }
}

/// As `encode_spans`, for items that may have no `text`, which get the code -1.
///
/// A text is given as bytes that end with it, and its length.
#[inline(always)]
pub fn encode_items<'a, T>(
    item: impl Fn(usize) -> T,
    address: impl Fn(&T) -> usize,
    text: impl Fn(&T) -> Option<(&'a [u8], usize)>,
    codes: &mut [i64],
) -> Vec<usize> {
    const BATCH: usize = 128;
    let mut cached = Cached::new();
    let mut code_of = |text: Option<(&'a [u8], usize)>, row| match text {
        Some((bytes, length)) => cached.code(bytes, length, row),
        None => -1,
    };
    // Labels are often a few objects repeated, which their address identifies. Where they are
    // not, only an occasional batch looks again.
    let (mut objects, mut repeats) = ([(0, 0); 256], true);
    for (batch, codes) in codes.chunks_mut(BATCH).enumerate() {
        let rows = batch * BATCH..;
        if repeats || batch % 32 == 0 {
            let mut misses = 0;
            for (row, code) in rows.zip(codes) {
                let item = item(row);
                let object = &mut objects[spread(address(&item) as u64) >> 8];
                if object.0 != address(&item) {
                    (*object, misses) = ((address(&item), code_of(text(&item), row)), misses + 1);
                }
                *code = object.1;
            }
            repeats = misses < BATCH / 2;
            continue;
        }
        for (row, code) in rows.zip(codes) {
            let item = item(row);
            // A parser's strings lie one after another, and this reaches across page ends.
            prefetch(address(&item).wrapping_add(4096) as *const u8);
            *code = code_of(text(&item), row);
        }
    }
    let found = cached.interner.found.into_iter();
    found.map(|(_, row)| row).collect()
}

/// Fills `codes` for the strings `data[offsets[i]..offsets[i + 1]]`, and returns the row where
/// each code first appears.
pub fn encode_spans(data: &[u8], offsets: &[i64], codes: &mut [i64], threads: usize) -> Vec<usize> {
    let length = pool::share(codes.len(), threads, 1 << 15);
    let parts = codes.chunks_mut(length).enumerate().collect();
    let locals = pool::map(threads, parts, |(part, codes)| {
        let (mut local, spans) = (Cached::new(), offsets[part * length..].windows(2));
        for ((row, code), span) in (part * length..).zip(codes).zip(spans) {
            *code = local.code(&data[..span[1] as usize], (span[1] - span[0]) as usize, row);
        }
        local.interner.found
    });
    let mut all = Interner::default();
    let renumbered = locals.into_iter().map(|found| -> Vec<usize> {
        let found = found.into_iter();
        found.map(|(text, row)| all.code(text, row)).collect()
    });
    // The first part's numbers are already final.
    let parts = codes.chunks_mut(length).zip(renumbered).collect::<Vec<_>>();
    pool::map(
        threads,
        parts.into_iter().skip(1).collect(),
        |(codes, new)| {
            codes.iter_mut().for_each(|c| *c = new[*c as usize] as i64);
        },
    );
    all.found.into_iter().map(|(_, row)| row).collect()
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
        let mut interner = Interner::default();
        for (row, text) in texts.iter().chain(&texts).enumerate() {
            assert_eq!(interner.code(text, row), row % texts.len());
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
