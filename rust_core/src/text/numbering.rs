//! Small numbers for the tokens or n-grams of one text.

use std::hash::{BuildHasher, Hash};
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;

/// A hash table so empty that it seldom probes twice. Whether a key is new, which no CPU can
/// predict, then takes no branch.
#[derive(Default)]
pub struct Numbering<K> {
    slots: Vec<u32>,
    /// The key of each number. Number 0 stands for every key that the text lacks.
    keys: Vec<K>,
    hasher: RandomState,
}

impl<K: Copy + Default + Eq + Hash> Numbering<K> {
    /// Starts afresh, and numbers `keys` from 1 into `out`. Returns the highest number plus one.
    #[inline(always)]
    pub fn assign(&mut self, keys: &[K], out: &mut [u32]) -> usize {
        let room = (16 * keys.len()).min(2 * keys.len() + (1 << 13));
        self.slots.clear();
        self.slots.resize(room.next_power_of_two(), 0);
        self.keys
            .resize(self.keys.len().max(keys.len() + 1), K::default());
        let mut next = 1;
        for (&key, number) in keys.iter().zip(out) {
            let (slot, found) = self.probe(key);
            *number = select_unpredictable(found == 0, next, found);
            self.slots[slot] = *number;
            self.keys[next as usize] = key;
            next += u32::from(found == 0);
        }
        next as usize
    }

    /// The numbers that `assign` gave to `keys`.
    #[inline(always)]
    pub fn find(&self, keys: &[K], out: &mut [u32]) {
        for (&key, number) in keys.iter().zip(out) {
            *number = self.probe(key).1;
        }
    }

    #[inline(always)]
    fn probe(&self, key: K) -> (usize, u32) {
        let mut slot = self.hasher.hash_one(key) as usize;
        loop {
            slot &= self.slots.len() - 1;
            let number = self.slots[slot];
            let other = self.keys[number as usize] != key;
            // Opaque, or the compiler splits this into the two branches that we avoid.
            if std::hint::black_box(select_unpredictable(other, number, 0)) == 0 {
                return (slot, number);
            }
            slot += 1;
        }
    }
}
