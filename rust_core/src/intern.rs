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
    #[inline(always)]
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

/// As `encode_spans`, for items that may have no `text`, which get the code -1.
#[inline(always)]
pub fn encode_items<'a, T>(
    item: impl Fn(usize) -> T,
    address: impl Fn(&T) -> usize,
    text: impl Fn(&T) -> Option<&'a [u8]>,
    codes: &mut [i64],
) -> Vec<usize> {
    let mut interner = Interner::default();
    // Two small caches stand before the table. Labels are often a few objects repeated, which
    // their address identifies, and otherwise a few short texts.
    let mut objects = [(0, 0); 256];
    let mut texts = [(Sketch(usize::MAX, 0, 0), 0); 1 << 10];
    for (row, code) in codes.iter_mut().enumerate() {
        let item = item(row);
        let object = &mut objects[spread(address(&item) as u64) >> 8];
        if object.0 != address(&item) {
            // A parser's strings lie one after another, and this reaches across page ends.
            prefetch(address(&item).wrapping_add(4096) as *const u8);
            let found = text(&item).map_or(-1, |text| {
                let key = sketch(text);
                let slot = &mut texts[spread(key.1 ^ key.2.rotate_left(29)) >> 6];
                if slot.0 != key || text.len() > 16 {
                    *slot = (key, interner.code(text, row) as i64);
                }
                slot.1
            });
            *object = (address(&item), found);
        }
        *code = object.1;
    }
    interner.found.into_iter().map(|(_, row)| row).collect()
}

/// Fills `codes` for the strings `data[offsets[i]..offsets[i + 1]]`, and returns the row where
/// each code first appears.
pub fn encode_spans(data: &[u8], offsets: &[i64], codes: &mut [i64], threads: usize) -> Vec<usize> {
    let length = pool::share(codes.len(), threads, 1 << 15);
    let parts = codes.chunks_mut(length).enumerate().collect();
    let locals = pool::map(threads, parts, |(part, codes)| {
        let mut local = Interner::default();
        let mut recent = [(0, usize::MAX, 0); 1 << 10];
        let spans = offsets[part * length..].windows(2);
        for ((row, code), span) in (part * length..).zip(codes).zip(spans) {
            let text = &data[span[0] as usize..span[1] as usize];
            // A short string is one masked load, since its neighbours are there to be read too.
            let Some(bytes) = data[span[0] as usize..]
                .first_chunk()
                .filter(|_| text.len() < 16)
            else {
                *code = local.code(text, row) as i64;
                continue;
            };
            let key = u128::from_le_bytes(*bytes) & ((1 << (8 * text.len())) - 1);
            let slot = &mut recent[spread(key as u64 ^ (key >> 61) as u64) >> 6];
            if (slot.0, slot.1) != (key, text.len()) {
                *slot = (key, text.len(), local.code(text, row) as i64);
            }
            *code = slot.2;
        }
        local.found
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
