//! A stem is a start of its word with at most a few letters changed, and the cache of stems
//! gives two words one key exactly when their stems are equal.
#![no_main]

use std::collections::HashMap;

use puma_fast_core::text::{porter, tokenize::Tokenizer, words::Words};

/// Suffixes, which random letters would seldom spell. A byte over 127 stands for one.
const PIECES: &str =
    "s ies ied eed ed ing y e ll at bl iz ation al li ness ful ous ive iti log ment";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pieces: Vec<_> = PIECES.split(' ').collect();
    let mut text = Vec::new();
    for &byte in bytes {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' => text.push(byte),
            128.. => text.extend(pieces[usize::from(byte) % pieces.len()].bytes()),
            _ => text.push(b' '),
        }
    }
    let mut keys = Vec::new();
    Words::new(Tokenizer::Ascii, true).read(&text, &mut keys);
    let words = Vec::from_iter(
        text.split(|&byte| byte == b' ')
            .filter(|word| !word.is_empty()),
    );
    assert_eq!(words.len(), keys.len());
    let (mut key_of, mut stem_of) = (HashMap::new(), HashMap::new());
    for (word, key) in words.into_iter().zip(keys) {
        let mut stem = word.to_vec();
        if word.len() > 3 {
            porter::stem(&mut stem);
        }
        assert!((1..=word.len()).contains(&stem.len()));
        assert!(word.starts_with(&stem[..stem.len().saturating_sub(2).max(1)]));
        assert_eq!(*key_of.entry(stem.clone()).or_insert(key), key);
        assert_eq!(*stem_of.entry(key).or_insert(stem.clone()), stem);
    }
});
