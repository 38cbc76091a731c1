//! The tokenizers. Each rewrites a text so that spaces, and nothing else, part its tokens.

use std::borrow::Cow;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_properties::{GeneralCategoryGroup as Group, UnicodeGeneralCategory};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tokenizer {
    /// Lower-case words of any script. A script without spaces gives a token per letter.
    Unicode,
    /// Lower-case runs of a-z and 0-9.
    Ascii,
    /// WMT's mteval-v13a: most ASCII punctuation stands alone.
    Mteval,
    /// As `Mteval`, and so does each Chinese character.
    Chinese,
    /// Each character but whitespace.
    Characters,
    /// Each character, whitespace too.
    Verbatim,
    /// chrF++'s words: ASCII punctuation is split off a word's end or, failing that, its start.
    Edges,
    Whitespace,
}

impl Tokenizer {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "unicode" => Self::Unicode,
            "ascii" => Self::Ascii,
            "13a" => Self::Mteval,
            "zh" => Self::Chinese,
            "char" => Self::Characters,
            "verbatim" => Self::Verbatim,
            "edges" => Self::Edges,
            "none" => Self::Whitespace,
            _ => return None,
        })
    }

    /// Appends the tokens of `text` to `out`, with one or more spaces between them. This form
    /// cannot hold `Verbatim`'s whitespace: `Alphabet` reads characters without it.
    #[inline(always)]
    pub fn write(self, text: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Unicode | Self::Ascii if text.is_ascii() => ascii_words(text, out),
            Self::Unicode => unicode_words(text, out),
            Self::Ascii => {
                // İ and the Kelvin sign have ASCII letters in their lower case.
                ascii_words(String::from_utf8_lossy(text).to_lowercase().as_bytes(), out);
            }
            Self::Mteval => punctuated(&unescaped(trim_end(text)), true, |_| false, out),
            Self::Chinese => punctuated(trim_start(trim_end(text)), false, is_chinese, out),
            Self::Characters | Self::Verbatim => characters(text, true, out),
            Self::Edges => edges(text, out),
            Self::Whitespace => characters(text, false, out),
        }
    }
}

#[inline(always)]
fn ascii_words(text: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    // Whole blocks, as a scalar loop over the last few bytes took as long as all the rest.
    for block in text.chunks(32) {
        let mut bytes = [0; 32];
        match block.first_chunk() {
            Some(whole) => bytes = *whole,
            None => bytes[..block.len()].copy_from_slice(block),
        }
        for byte in &mut bytes {
            let kept = (*byte | 32).is_ascii_lowercase() | byte.is_ascii_digit();
            *byte = if kept { *byte | 32 } else { b' ' };
        }
        out.extend_from_slice(&bytes);
    }
    out.truncate(start + text.len());
}

fn unicode_words(text: &[u8], out: &mut Vec<u8>) {
    let mut lower = String::from_utf8_lossy(text).to_lowercase();
    if is_nfc_quick(lower.chars()) != IsNormalized::Yes {
        lower = lower.nfc().collect();
    }
    // Whether a token is open, which a mark would join, and whether a letter would join it too.
    let (mut open, mut joins) = (false, false);
    let mut rest = lower.as_str();
    while let Some(letter) = rest.chars().next() {
        let ascii = rest.bytes().take_while(u8::is_ascii).count();
        let (taken, later) = rest.split_at(if ascii > 0 { ascii } else { letter.len_utf8() });
        rest = later;
        if ascii > 0 {
            out.extend((!joins).then_some(b' '));
            ascii_words(taken.as_bytes(), out);
            open = out.last() != Some(&b' ');
            joins = open;
            continue;
        }
        match group(letter) {
            Group::Letter | Group::Number => {
                let alone = is_unspaced(letter);
                out.extend((alone || !joins).then_some(b' '));
                out.extend_from_slice(taken.as_bytes());
                (open, joins) = (true, !alone);
            }
            Group::Mark if open => out.extend_from_slice(taken.as_bytes()),
            _ => (open, joins) = (false, false),
        }
    }
}

fn group(letter: char) -> Group {
    match letter {
        // The commonest letters skip the search of the table.
        'ß'..='ö' | 'ø'..='ʯ' | 'а'..='џ' | '\u{4E00}'..='\u{9FFF}' => Group::Letter,
        _ => letter.general_category_group(),
    }
}

/// Thai, Lao, Myanmar, Khmer, kana and Han.
fn is_unspaced(letter: char) -> bool {
    matches!(letter as u32,
        0x0E00..=0x0EFF | 0x1000..=0x109F | 0x1780..=0x17FF | 0x3005..=0x30FF | 0x31F0..=0x31FF
        | 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0xFF66..=0xFF9F | 0x20000..=0x3FFFF)
}

/// sacrebleu's ranges as they act. It means the first for U+20000 on, but published scores
/// depend on the punctuation and symbols that it takes in instead.
fn is_chinese(point: u32) -> bool {
    matches!(point,
        0x2001..=0x2A6D | 0x2E80..=0x2FDF | 0x2FF0..=0x303F | 0x3100..=0x312F | 0x31A0..=0x31EF
        | 0x3200..=0x4DB5 | 0x4E00..=0x9FBB | 0xF900..=0xFA2D | 0xFA30..=0xFA6A | 0xFA70..=0xFAD9
        | 0xFE10..=0xFE1F | 0xFE30..=0xFE4F | 0xFF00..=0xFFEF)
}

/// What Python's `str.split` splits at.
pub const fn is_space(point: u32) -> bool {
    matches!(point,
        9..=13 | 28..=32 | 0x85 | 0xA0 | 0x1680 | 0x2000..=0x200A | 0x2028 | 0x2029 | 0x202F
        | 0x205F | 0x3000)
}

/// The first code point of a text that is not empty, and its length in bytes.
#[inline(always)]
pub fn first_point(text: &[u8]) -> (u32, usize) {
    let ones = text[0].leading_ones();
    let length = (ones as usize).clamp(1, 4).min(text.len());
    let lead = u32::from(text[0]) & (0x7F >> ones);
    let add = |point, byte: &u8| point << 6 | u32::from(byte & 0x3F);
    (text[1..length].iter().fold(lead, add), length)
}

fn trim_start(mut text: &[u8]) -> &[u8] {
    while !text.is_empty() && is_space(first_point(text).0) {
        text = &text[first_point(text).1..];
    }
    text
}

fn trim_end(mut text: &[u8]) -> &[u8] {
    while let Some(last) = text.iter().rposition(|byte| byte & 0xC0 != 0x80)
        && is_space(first_point(&text[last..]).0)
    {
        text = &text[..last];
    }
    text
}

#[inline(always)]
fn put(point: u32, bytes: &[u8], alone: bool, out: &mut Vec<u8>) {
    if is_space(point) {
        return out.push(b' ');
    }
    out.extend(alone.then_some(b' '));
    bytes.iter().for_each(|&byte| out.push(byte));
    out.extend(alone.then_some(b' '));
}

fn characters(mut text: &[u8], alone: bool, out: &mut Vec<u8>) {
    while !text.is_empty() {
        let (point, length) = first_point(text);
        put(point, &text[..length], alone, out);
        text = &text[length..];
    }
}

/// mteval's replacements. Each sees the result of the one before.
#[inline(always)]
fn unescaped(text: &[u8]) -> Cow<'_, [u8]> {
    const REPLACEMENTS: [(&str, &str); 6] = [
        ("<skipped>", ""),
        ("-\n", ""),
        ("&quot;", "\""),
        ("&amp;", "&"),
        ("&lt;", "<"),
        ("&gt;", ">"),
    ];
    let mut text = Cow::Borrowed(text);
    if memchr::memchr3(b'<', b'\n', b'&', &text).is_none() {
        return text;
    }
    for (old, new) in REPLACEMENTS {
        let (mut replaced, mut done) = (Vec::new(), 0);
        for at in memchr::memmem::find_iter(&text, old) {
            replaced.extend_from_slice(&text[done..at]);
            replaced.extend_from_slice(new.as_bytes());
            done = at + old.len();
        }
        if done > 0 {
            replaced.extend_from_slice(&text[done..]);
            text = Cow::Owned(replaced);
        }
    }
    text
}

/// mteval's four substitutions, in one pass. With `padded`, the text's ends count as spaces.
#[inline(always)]
fn punctuated(text: &[u8], padded: bool, alone: impl Fn(u32) -> bool, out: &mut Vec<u8>) {
    let no_digit = |at: usize| text.get(at).map_or(padded, |byte| !byte.is_ascii_digit());
    // The substitution for "a stop after a non-digit" uses up both characters, so in a row of
    // stops it takes every other one. This is the place after the last that it took.
    let mut used = usize::MAX;
    let apart = |at: usize, point: u32| match text[at] {
        b'.' | b',' if at != used && no_digit(at.wrapping_sub(1)) => {
            used = at + 1;
            true
        }
        b'.' | b',' => no_digit(at + 1),
        b'-' => at > 0 && text[at - 1].is_ascii_digit(),
        b'\'' => false,
        byte => byte.is_ascii_punctuation() || alone(point),
    };
    parted(text, apart, out);
}

#[inline(always)]
fn edges(text: &[u8], out: &mut Vec<u8>) {
    let ends_word = |at: usize| at == text.len() || is_space(first_point(&text[at..]).0);
    // The place after the last whitespace that `parted` asked about: any but a plain space.
    let mut after_space = 0;
    let apart = |at: usize, point: u32| {
        if is_space(point) {
            after_space = at + first_point(&text[at..]).1;
        }
        if !text[at].is_ascii_punctuation() {
            return false;
        }
        let mut end = at + 1;
        if at == after_space || text[at - 1] == b' ' {
            while !ends_word(end) {
                end += first_point(&text[end..]).1;
            }
            return !text[end - 1].is_ascii_punctuation();
        }
        ends_word(end)
    };
    parted(text, apart, out);
}

/// Copies `text` with plain spaces for its whitespace, and around each character that stands
/// `apart`. That is given a place and a code point, and never an ASCII letter, digit or space.
#[inline(always)]
fn parted(text: &[u8], mut apart: impl FnMut(usize, u32) -> bool, out: &mut Vec<u8>) {
    let mut done = 0;
    let mut visit = |at: usize| {
        let (point, length) = first_point(&text[at..]);
        if apart(at, point) || is_space(point) {
            out.extend_from_slice(&text[done.min(at)..at]);
            put(point, &text[at..at + length], true, out);
            done = at + length;
        }
    };
    let (blocks, tail) = text.as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..tail.len()].copy_from_slice(tail);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        // Letters, digits, spaces and the later bytes of a character need no look.
        let mut others = !bits_where(block, |byte| {
            let word = (byte | 32).is_ascii_lowercase() | byte.is_ascii_digit();
            word | (byte == b' ') | (byte & 0xC0 == 0x80)
        });
        while others != 0 {
            visit(64 * index + others.trailing_zeros() as usize);
            others &= others - 1;
        }
    }
    out.extend_from_slice(&text[done..]);
}

/// A bit for each byte that passes `test`.
#[inline(always)]
pub fn bits_where(block: &[u8; 64], test: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = if test(byte) { u8::MAX } else { 0 };
    }
    crate::simd::bit_mask(&flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_for_common_letters_agrees_with_the_table() {
        for letter in '\0'..=char::MAX {
            assert_eq!(group(letter), letter.general_category_group());
        }
    }
}
