//! Tokens as 128-bit keys, which are equal exactly when the tokens, or their stems, are.

use foldhash::HashMap;

use super::porter;
use super::tokenize::{Tokenizer, bits_where};

/// A token of up to 15 bytes is its bytes, with its length on top. A longer one is a number.
pub type Key = u128;
const SHORT: usize = 15;
/// The cache of stems starts afresh at this size, about 8 MB.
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
    stems: Option<HashMap<Key, Key>>,
    long: HashMap<Vec<u8>, Key>,
    spaced: Vec<u8>,
    word: Vec<u8>,
}

impl Words {
    pub fn new(tokenizer: Tokenizer, stem: bool) -> Self {
        Self {
            tokenizer,
            stems: stem.then(HashMap::default),
            long: HashMap::default(),
            spaced: Vec::new(),
            word: Vec::new(),
        }
    }

    /// Frees memory. Keys from before and after it cannot be compared.
    pub fn forget(&mut self) {
        self.long.clear();
        if let Some(stems) = &mut self.stems
            && stems.len() > MOST_STEMS
        {
            stems.clear();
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
            while ends != 0 {
                keys.push(self.key(&spaced, take(&mut starts), take(&mut ends)));
            }
            if starts != 0 {
                start = take(&mut starts);
            }
            open = bits >> 63;
        }
        self.spaced = spaced;
        if let Some(stems) = &mut self.stems {
            stem_all(&mut keys[first..], stems, &mut self.word);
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

/// Marks, until the cache is asked, the short stem of a long token: stemming twice can cut more.
const STEMMED: Key = 1 << 127;

fn padded_key(token: &[u8]) -> Key {
    let mut bytes = [0; 16];
    bytes[..token.len()].copy_from_slice(token);
    short_key(&bytes, token.len())
}

/// Rare words miss the CPU's cache, and that is most of the cost. Neither entries of half the
/// size nor prefetching were faster.
#[inline(never)]
fn stem_all(keys: &mut [Key], stems: &mut HashMap<Key, Key>, word: &mut Vec<u8>) {
    for key in keys {
        *key = match stems.get(key) {
            Some(&stem) => stem,
            None => *stems.entry(*key).or_insert(short_stem(*key, word)),
        };
    }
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
