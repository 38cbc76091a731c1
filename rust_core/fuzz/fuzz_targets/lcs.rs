//! The counts of the whole kernel equal those of the textbook table and of plain counting.
#![no_main]

use std::sync::atomic::AtomicBool;

use puma_fast_core::text::overlap::{Plan, count};
use puma_fast_core::text::tokenize::Tokenizer;

/// Where in `b` a longest common subsequence lies.
fn subsequence(a: &[u8], b: &[u8]) -> Vec<usize> {
    let mut table = vec![vec![0; a.len() + 1]; b.len() + 1];
    for (i, x) in b.iter().enumerate() {
        for (j, y) in a.iter().enumerate() {
            let skipping = table[i][j + 1].max(table[i + 1][j]);
            table[i + 1][j + 1] = if x == y { table[i][j] + 1 } else { skipping };
        }
    }
    let (mut i, mut j, mut places) = (b.len(), a.len(), Vec::new());
    while i > 0 && j > 0 {
        if b[i - 1] == a[j - 1] {
            (i, j) = (i - 1, j - 1);
            places.push(i);
        } else if table[i][j - 1] > table[i - 1][j] {
            j -= 1;
        } else {
            i -= 1;
        }
    }
    places
}

/// The size of the intersection of two multisets.
fn shared<T: PartialEq>(mut a: Vec<T>, b: Vec<T>) -> usize {
    let mut take = |item: &T| a.iter().position(|x| x == item).map(|at| a.swap_remove(at));
    b.iter().filter_map(&mut take).count()
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[cut, order], rest)) = bytes.split_first_chunk() else {
        return;
    };
    // Each letter is a token.
    let letter = |&byte: &u8| if byte == 255 { b'\n' } else { b'a' + byte % 16 };
    let letters: Vec<_> = rest.iter().take(700).map(letter).collect();
    let (text, reference) = letters.split_at(letters.len() * usize::from(cut) / 255);
    let [a, b] = [text, reference].map(|side| Vec::from_iter(lines(side).flatten().copied()));
    let order = usize::from(order % 12) + 1;

    let mut union = Vec::new();
    for line in lines(reference) {
        let places = Vec::from_iter(lines(text).flat_map(|own| subsequence(own, line)));
        union.extend(
            (0..line.len())
                .filter(|at| places.contains(at))
                .map(|at| line[at]),
        );
    }
    let grams = shared(a.windows(order).collect(), b.windows(order).collect());
    let expected = [
        a.len(),
        b.len(),
        grams,
        subsequence(&a, &b).len(),
        shared(a.clone(), union),
    ];

    let plan = Plan {
        tokenizer: Tokenizer::Characters,
        stem: false,
        orders: vec![order],
        pooled: false,
        lcs: true,
        union_limit: Some(usize::MAX),
    };
    // Twice, because the second item inherits the first's scratch space.
    let (mut out, stop) = ([0; 10], AtomicBool::new(false));
    count(
        &[text; 2],
        &[reference; 2],
        &[0, 1, 2],
        &plan,
        &mut out,
        1,
        &stop,
    );
    assert_eq!(out.map(|count| count as usize)[..], expected.repeat(2));
});
