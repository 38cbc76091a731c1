//! Porter's stemmer (1980), with the departures of NLTK's default mode.

type Rule = (&'static str, &'static str);

#[rustfmt::skip]
const IRREGULAR: [Rule; 16] = [
    ("sky", "sky"), ("skies", "sky"), ("dying", "die"), ("lying", "lie"), ("tying", "tie"),
    ("news", "news"), ("inning", "inning"), ("innings", "inning"), ("outing", "outing"),
    ("outings", "outing"), ("canning", "canning"), ("cannings", "canning"), ("howe", "howe"),
    ("proceed", "proceed"), ("exceed", "exceed"), ("succeed", "succeed"),
];
const PLURALS: [Rule; 4] = [("sses", "ss"), ("ies", "i"), ("ss", "ss"), ("s", "")];
#[rustfmt::skip]
const DOUBLE_SUFFIXES: [Rule; 20] = [
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"),
    ("bli", "ble"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"), ("ization", "ize"),
    ("ation", "ate"), ("ator", "ate"), ("alism", "al"), ("iveness", "ive"), ("fulness", "ful"),
    ("ousness", "ous"), ("aliti", "al"), ("iviti", "ive"), ("biliti", "ble"), ("fulli", "ful"),
];
#[rustfmt::skip]
const DERIVATIONS: [Rule; 7] = [
    ("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"), ("ful", ""),
    ("ness", ""),
];
#[rustfmt::skip]
const ENDINGS: [Rule; 18] = [
    ("al", ""), ("ance", ""), ("ence", ""), ("er", ""), ("ic", ""), ("able", ""), ("ible", ""),
    ("ant", ""), ("ement", ""), ("ment", ""), ("ent", ""), ("ou", ""), ("ism", ""), ("ate", ""),
    ("iti", ""), ("ous", ""), ("ive", ""), ("ize", ""),
];

/// Whether each letter is a vowel. A y is one after a consonant.
fn vowels(word: &[u8]) -> impl Iterator<Item = bool> {
    word.iter().scan(true, |vowel, &letter| {
        *vowel = matches!(letter, b'a' | b'e' | b'i' | b'o' | b'u') | (letter == b'y') & !*vowel;
        Some(*vowel)
    })
}

/// The last letters' kinds, a set bit for a vowel, with the very last in bit 0.
fn shape(word: &[u8]) -> u8 {
    vowels(word).fold(0, |bits, vowel| bits << 1 | u8::from(vowel))
}

/// Porter's m: how often a consonant follows a vowel.
fn measure(word: &[u8]) -> usize {
    let step = |(count, before), vowel: bool| (count + usize::from(before & !vowel), vowel);
    vowels(word).fold((0, false), step).0
}

fn ends_in_short_syllable(word: &[u8]) -> bool {
    match word {
        [_, _] => shape(word) == 0b10,
        [_, _, .., last] => shape(word) & 0b111 == 0b010 && !b"wxy".contains(last),
        _ => false,
    }
}

/// `word` without `suffix`. Compared from the end, where nearly every rule fails at once.
#[inline(always)]
fn before<'a>(word: &'a [u8], suffix: &str) -> Option<&'a [u8]> {
    let (stem, end) = word.split_at(word.len().checked_sub(suffix.len())?);
    end.iter()
        .rev()
        .copied()
        .eq(suffix.bytes().rev())
        .then_some(stem)
}

/// Applies the first rule whose suffix fits, if the stem's measure is at least `least`.
#[inline(always)]
fn replace(word: &mut Vec<u8>, rules: &[Rule], least: usize) {
    let fitting = rules
        .iter()
        .find_map(|(old, new)| Some((before(word, old)?, new)));
    if let Some((stem, new)) = fitting
        && measure(stem) >= least
    {
        word.truncate(stem.len());
        word.extend_from_slice(new.as_bytes());
    }
}

fn strip_inflection(word: &mut Vec<u8>) {
    if let [_, b'i', b'e', b's'] = word[..] {
        return word.truncate(3);
    }
    replace(word, &PLURALS, 0);
    if let Some(stem) = before(word, "ied") {
        return word.truncate(stem.len() + if stem.len() == 1 { 2 } else { 1 });
    }
    if before(word, "eed").is_some() {
        return replace(word, &[("eed", "ee")], 1);
    }
    match before(word, "ed").or(before(word, "ing")) {
        Some(stem) if vowels(stem).any(|vowel| vowel) => word.truncate(stem.len()),
        _ => return,
    }
    match word[..] {
        [.., b'a', b't'] | [.., b'b', b'l'] | [.., b'i', b'z'] => word.push(b'e'),
        [.., a, b] if a == b && shape(word) & 1 == 0 => {
            word.truncate(word.len() - usize::from(!b"lsz".contains(&b)));
        }
        _ if measure(word) == 1 && ends_in_short_syllable(word) => word.push(b'e'),
        _ => {}
    }
}

/// Stems a word of three or more lower-case ASCII letters and digits. It never grows.
pub fn stem(word: &mut Vec<u8>) {
    if let Some((_, stem)) = IRREGULAR.iter().find(|(form, _)| form.as_bytes() == *word) {
        return stem.as_bytes().clone_into(word);
    }
    strip_inflection(word);
    if let [stem @ .., last @ b'y'] = &mut word[..]
        && stem.len() > 1
        && shape(stem) & 1 == 0
    {
        *last = b'i';
    }
    replace(word, &[("alli", "al")], 1);
    if before(word, "logi").is_some() {
        // The l counts towards the measure, so that "geology" goes the way of "archaeology".
        replace(word, &[("ogi", "og")], 1);
    } else {
        replace(word, &DOUBLE_SUFFIXES, 1);
    }
    replace(word, &DERIVATIONS, 1);
    match before(word, "ion") {
        Some([.., b's' | b't']) => replace(word, &[("ion", "")], 2),
        _ => replace(word, &ENDINGS, 2),
    }
    if let Some(stem) = before(word, "e")
        && measure(stem) > usize::from(ends_in_short_syllable(stem))
    {
        word.pop();
    }
    if before(word, "ll").is_some() && measure(word) > 1 {
        word.pop();
    }
}
