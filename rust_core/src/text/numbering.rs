//! Small numbers for the tokens or n-grams of one text.

use std::hash::{BuildHasher, Hash};
use std::hint::select_unpredictable;
use std::ops::Range;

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
        let (hasher, slots, known) = (self.hasher.clone(), &mut self.slots[..], &mut self.keys[..]);
        let mut next = 1;
        for (&key, number) in keys.iter().zip(out) {
            let (slot, found) = probe(slots, known, key, hasher.hash_one(key));
            let new = select_unpredictable(found == 0, next, found);
            (*number, slots[slot], known[next as usize]) = (new, new, key);
            next += u32::from(found == 0);
        }
        next as usize
    }

    /// The numbers that `assign` gave to `keys`.
    #[inline(always)]
    pub fn find(&self, keys: &[K], out: &mut [u32]) {
        let (hasher, slots, known) = (self.hasher.clone(), &self.slots[..], &self.keys[..]);
        for (&key, number) in keys.iter().zip(out) {
            *number = probe(slots, known, key, hasher.hash_one(key)).1;
        }
    }
}

/// The slot that holds `key` or should, and the number in it.
#[inline(always)]
fn probe<K: Copy + Eq>(slots: &[u32], known: &[K], key: K, hash: u64) -> (usize, u32) {
    let mut slot = hash as usize;
    loop {
        slot &= slots.len() - 1;
        let number = slots[slot];
        let other = known[number as usize] != key;
        // Hidden from the optimiser, which would otherwise branch on whether the key is new.
        if std::hint::black_box(select_unpredictable(other, number, 0)) == 0 {
            return (slot, number);
        }
        slot += 1;
    }
}

/// Numbers for pairs of numbers, and so for longer n-grams.
#[derive(Default)]
pub struct Pairs {
    /// A short text needs no hashing: this has a cell for every pair. All zero between calls.
    grid: Vec<u8>,
    cells: Vec<u16>,
    hashed: Numbering<u64>,
    keys: Vec<u64>,
}

impl Pairs {
    /// Renumbers each span of `numbers` by its pairs that lie `shift` apart, which shortens it.
    /// The first span is the text's, and starts at 0. What lies between the spans becomes
    /// meaningless. Takes and returns a bound on the numbers.
    #[inline(always)]
    pub fn renumber(
        &mut self,
        numbers: &mut [u32],
        spans: &mut [Range<usize>],
        shift: usize,
        distinct: usize,
    ) -> usize {
        for span in spans.iter_mut() {
            span.end = span.start + span.len().saturating_sub(shift);
        }
        let later = &numbers[shift.min(numbers.len())..];
        let pairs = numbers.iter().zip(later);
        let own = spans[0].len();
        if distinct.max(own + 1) > 256 {
            self.keys.clear();
            self.keys
                .extend(pairs.map(|(&a, &b)| u64::from(a) << 32 | u64::from(b)));
            let distinct = self.hashed.assign(&self.keys[..own], numbers);
            self.hashed.find(&self.keys[own..], &mut numbers[own..]);
            return distinct;
        }
        self.grid.resize(1 << 16, 0);
        let grid = &mut self.grid[..1 << 16];
        self.cells.clear();
        self.cells
            .extend(pairs.map(|(&a, &b)| a.wrapping_mul(distinct as u32).wrapping_add(b) as u16));
        for (at, &cell) in self.cells[..own].iter().enumerate() {
            grid[usize::from(cell)] = at as u8 + 1;
        }
        for (number, &cell) in numbers.iter_mut().zip(&self.cells) {
            *number = grid[usize::from(cell)].into();
        }
        for &cell in &self.cells[..own] {
            grid[usize::from(cell)] = 0;
        }
        own + 1
    }
}
