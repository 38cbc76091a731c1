//! Small numbers for the characters of one text, by table lookup.

use super::tokenize::{first_point, is_space};

/// An ASCII character's number is its code plus one, so the others start here.
const AFTER_ASCII: u32 = 129;
const ASCII_SPACES: [bool; 256] = {
    let (mut spaces, mut byte) = ([false; 256], 0);
    while byte < 128 {
        spaces[byte] = is_space(byte as u32);
        byte += 1;
    }
    spaces
};

#[derive(Default)]
pub struct Alphabet {
    /// By code point, the numbers of the text's characters outside ASCII. The rest are 0.
    numbers: Vec<u32>,
    points: Vec<u32>,
}

impl Alphabet {
    /// Starts afresh, for another text.
    pub fn forget(&mut self) {
        for point in self.points.drain(..) {
            self.numbers[point as usize] = 0;
        }
    }

    /// The highest number plus one.
    pub fn distinct(&self) -> usize {
        AFTER_ASCII as usize + self.points.len()
    }

    /// Appends the number of each character, or without `spaces` of each that is no whitespace.
    /// One outside ASCII that has no number gets the next if `assign`, and otherwise 0.
    #[inline(always)]
    pub fn read(&mut self, mut text: &[u8], spaces: bool, assign: bool, out: &mut Vec<u32>) {
        let start = out.len();
        out.resize(start + text.len(), 0);
        let (numbers, mut kept) = (&mut out[start..], 0);
        while let Some((&byte, later)) = text.split_first() {
            // Written always and kept by counting, as a branch is mispredicted once a word.
            if byte.is_ascii() {
                numbers[kept] = u32::from(byte) + 1;
                kept += usize::from(spaces | !ASCII_SPACES[usize::from(byte)]);
                text = later;
            } else {
                let (point, length) = first_point(text);
                numbers[kept] = self.number(point, assign);
                kept += usize::from(spaces || !is_space(point));
                text = &text[length..];
            }
        }
        out.truncate(start + kept);
    }

    #[inline(always)]
    fn number(&mut self, point: u32, assign: bool) -> u32 {
        let place = point as usize;
        if assign && self.numbers.get(place).is_none_or(|&number| number == 0) {
            self.numbers.resize(self.numbers.len().max(place + 1), 0);
            self.numbers[place] = self.distinct() as u32;
            self.points.push(point);
        }
        self.numbers.get(place).copied().unwrap_or(0)
    }
}
