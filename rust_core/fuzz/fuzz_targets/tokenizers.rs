//! No bytes make a tokenizer panic, the tokens are those of a plain version, and keys are
//! equal exactly where tokens are.
#![no_main]

use std::collections::HashMap;
use std::sync::LazyLock;

use puma_fast_core::text::tokenize::Tokenizer::{self, *};
use puma_fast_core::text::words::Words;
use regex::Regex;

/// mteval-v13a's substitutions, to be applied one after another.
static MTEVAL: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r"[[:punct:]--[-.,']]", " $0 "),
        (r"([^0-9])([.,])", "$1 $2 "),
        (r"([.,])([^0-9])", " $1 $2"),
        (r"([0-9])-", "$1 - "),
    ]
    .map(|(pattern, new)| (Regex::new(pattern).unwrap(), new))
});

fn is_space(letter: char) -> bool {
    letter.is_whitespace() || ('\x1c'..='\x1f').contains(&letter)
}

fn mteval(text: String) -> String {
    let apply = |text: String, (old, new): &(Regex, &str)| old.replace_all(&text, *new).into();
    MTEVAL.iter().fold(text, apply)
}

fn edge_split_off(word: &str) -> String {
    let is_mark = |letter: char| letter.is_ascii_punctuation();
    let (before, after) = if word.ends_with(is_mark) {
        word.split_at(word.len() - 1)
    } else {
        word.split_at(usize::from(word.starts_with(is_mark)))
    };
    format!("{before} {after}")
}

/// The text with spaces between its tokens, where there is a plainer way to find them.
fn plainly(tokenizer: Tokenizer, text: &str) -> Option<String> {
    Some(match tokenizer {
        Unicode | Chinese if !text.is_ascii() => return None,
        Unicode | Ascii => text
            .to_lowercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), " "),
        Chinese => mteval(text.trim_matches(is_space).into()),
        Mteval => {
            let text = text
                .trim_end_matches(is_space)
                .replace("<skipped>", "")
                .replace("-\n", "");
            let text = text.replace("&quot;", "\"").replace("&amp;", "&");
            mteval(format!(
                " {} ",
                text.replace("&lt;", "<").replace("&gt;", ">")
            ))
        }
        Edges => Vec::from_iter(text.split(is_space).map(edge_split_off)).join(" "),
        Characters | Verbatim => text.chars().flat_map(|letter| [letter, ' ']).collect(),
        Whitespace => text.into(),
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    for tokenizer in [
        Unicode, Ascii, Mteval, Chinese, Characters, Edges, Whitespace,
    ] {
        tokenizer.write(bytes, &mut Vec::new());
        let (mut spaced, mut keys) = (Vec::new(), Vec::new());
        tokenizer.write(text.as_bytes(), &mut spaced);
        let spaced = String::from_utf8(spaced).unwrap();
        let tokens: Vec<_> = spaced
            .split(' ')
            .filter(|token| !token.is_empty())
            .collect();
        if let Some(plain) = plainly(tokenizer, &text) {
            assert_eq!(
                tokens,
                Vec::from_iter(plain.split(is_space).filter(|t| !t.is_empty()))
            );
        }
        Words::new(tokenizer, false).read(text.as_bytes(), &mut keys);
        assert_eq!(keys.len(), tokens.len());
        let (mut key_of, mut token_of) = (HashMap::new(), HashMap::new());
        for (token, key) in tokens.into_iter().zip(keys) {
            assert_eq!(*key_of.entry(token).or_insert(key), key);
            assert_eq!(*token_of.entry(key).or_insert(token), token);
        }
    }
});
