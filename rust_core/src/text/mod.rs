//! What two texts have in common: n-grams and subsequences of their tokens.
//!
//! Texts are UTF-8 bytes that may also hold lone surrogates, as Python's strings may.

pub mod alphabet;
pub mod lcs;
pub mod ngrams;
pub mod numbering;
pub mod overlap;
pub mod porter;
pub mod tokenize;
pub mod words;
