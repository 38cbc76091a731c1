//! Tokens as 128-bit keys, which are equal exactly when the tokens, or their stems, are.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::porter;
use super::tokenize::{Tokenizer, bits_where};
use crate::simd::prefetch;

/// A token of up to 15 bytes is those bytes, with its length in the 16th. A longer one is a number.
pub type Key = u128;
const SHORT: usize = 15;
/// The cache of stems starts afresh at this size, about 16 MB.
const MOST_STEMS: usize = 200_000;

/// For each length, a mask of that many bytes and the length on top.
const SHAPES: [(Key, Key); SHORT + 1] = {
    let mut shapes = [(0, 0); SHORT + 1];
    let mut length = 0;
    while length <= SHORT {
        shapes[length] = ((1 << (8 * length)) - 1, (length as Key) << 120);
        length += 1;
    }
    shapes
};

#[inline(always)]
fn short_key(bytes: &[u8; 16], length: usize) -> Key {
    let (mask, top) = SHAPES[length];
    Key::from_le_bytes(*bytes) & mask | top
}

/// Porter stems of the ASCII tokens of over three letters.
fn stem_of(token: &[u8], word: &mut Vec<u8>) {
    token.clone_into(word);
    if word.len() > 3 && word.is_ascii() {
        porter::stem(word);
    }
}

pub struct Words {
    tokenizer: Tokenizer,
    stems: Option<Stems>,
    long: HashMap<Vec<u8>, Key>,
    spaced: Vec<u8>,
    word: Vec<u8>,
}

impl Words {
    pub fn new(tokenizer: Tokenizer, stem: bool) -> Self {
        Self {
            tokenizer,
            stems: stem.then(Stems::default),
            long: HashMap::default(),
            spaced: Vec::new(),
            word: Vec::new(),
        }
    }

    /// Frees memory. Keys from before and after it cannot be compared.
    pub fn forget(&mut self) {
        self.long.clear();
        if let Some(stems) = &mut self.stems
            && stems.filled > MOST_STEMS
        {
            *stems = Stems::default();
        }
    }

    /// Appends the keys of the tokens of `text`.
    #[inline(always)]
    pub fn read(&mut self, text: &[u8], keys: &mut Vec<Key>) {
        let mut spaced = std::mem::take(&mut self.spaced);
        spaced.clear();
        self.tokenizer.write(text, &mut spaced);
        // Whole blocks that end in a space, and then room to load 16 bytes from anywhere.
        spaced.resize((spaced.len() + 1).next_multiple_of(64) + 16, b' ');

        // Bit masks find the tokens, because a branch per byte is mispredicted once a token.
        let first = keys.len();
        let (mut open, mut start) = (0, 0);
        for (index, block) in spaced.as_chunks::<64>().0.iter().enumerate() {
            let (base, bits) = (64 * index, bits_where(block, |byte| byte != b' '));
            let (mut starts, mut ends) = (bits & !(bits << 1 | open), !bits & (bits << 1 | open));
            let take = |edges: &mut u64| {
                let at = base + edges.trailing_zeros() as usize;
                *edges &= edges.wrapping_sub(1);
                at
            };
            if open == 1 && ends != 0 {
                keys.push(self.key(&spaced, start, take(&mut ends)));
            }
            // With the count known, the loop needs no check for room.
            let whole = (0..ends.count_ones()).map(|_| (take(&mut starts), take(&mut ends)));
            keys.extend(whole.map(|(start, end)| self.key(&spaced, start, end)));
            if starts != 0 {
                start = take(&mut starts);
            }
            open = bits >> 63;
        }
        self.spaced = spaced;
        if let Some(stems) = &mut self.stems {
            stems.replace(&mut keys[first..], &mut self.word);
        }
    }

    #[inline(always)]
    fn key(&mut self, spaced: &[u8], start: usize, end: usize) -> Key {
        match spaced[start..].first_chunk() {
            Some(bytes) if end - start <= SHORT => short_key(bytes, end - start),
            _ => self.long_key(&spaced[start..end]),
        }
    }

    #[cold]
    fn long_key(&mut self, token: &[u8]) -> Key {
        let mut token = token;
        if self.stems.is_some() {
            stem_of(token, &mut self.word);
            token = &self.word;
        }
        if token.len() <= SHORT {
            return padded_key(token) | STEMMED;
        }
        if let Some(&key) = self.long.get(token) {
            return key;
        }
        let key = self.long.len() as Key;
        self.long.insert(token.to_vec(), key);
        key
    }
}

/// Marks a long token's stem that fits a key, so that the pass over short tokens does not stem it
/// again, which could cut more.
const STEMMED: Key = 1 << 127;

fn padded_key(token: &[u8]) -> Key {
    let mut bytes = [0; 16];
    bytes[..token.len()].copy_from_slice(token);
    short_key(&bytes, token.len())
}

/// The stems of the words seen so far. Rare words miss the CPU's cache, which is most of the cost,
/// so this is a table whose slots can be prefetched.
#[derive(Default)]
struct Stems {
    slots: Vec<Slot>,
    filled: usize,
    hasher: RandomState,
}

/// A key and its stem.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Slot(Key, Key);

/// No token is this long.
const EMPTY: Key = Key::MAX;

impl Stems {
    #[inline(never)]
    fn replace(&mut self, keys: &mut [Key], word: &mut Vec<u8>) {
        for keys in keys.chunks_mut(64) {
            if 2 * (self.filled + keys.len()) > self.slots.len() {
                self.grow();
            }
            let mut hashes = [0; 64];
            for (hash, key) in hashes.iter_mut().zip(&*keys) {
                *hash = self.hasher.hash_one(key) as usize;
                prefetch(&self.slots[*hash & (self.slots.len() - 1)]);
            }
            for (key, hash) in keys.iter_mut().zip(hashes) {
                let slot = find(&mut self.slots, *key, hash);
                if slot.0 == EMPTY {
                    (*slot, self.filled) = (Slot(*key, short_stem(*key, word)), self.filled + 1);
                }
                *key = slot.1;
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let step = if self.slots.len() < 1 << 17 { 4 } else { 2 };
        let larger = vec![Slot(EMPTY, 0); (step * self.slots.len()).max(512)];
        for slot in std::mem::replace(&mut self.slots, larger) {
            if slot.0 != EMPTY {
                *find(
                    &mut self.slots,
                    slot.0,
                    self.hasher.hash_one(slot.0) as usize,
                ) = slot;
            }
        }
    }
}

/// The slot that holds `key` or should.
#[inline(always)]
fn find(slots: &mut [Slot], key: Key, hash: usize) -> &mut Slot {
    let mut at = hash & (slots.len() - 1);
    while slots[at].0 != key && slots[at].0 != EMPTY {
        at = (at + 1) & (slots.len() - 1);
    }
    &mut slots[at]
}

#[cold]
fn short_stem(key: Key, word: &mut Vec<u8>) -> Key {
    let length = (key >> 120) as usize;
    if length == 0 || length > SHORT {
        return key & !STEMMED;
    }
    stem_of(&key.to_le_bytes()[..length], word);
    padded_key(word)
}
