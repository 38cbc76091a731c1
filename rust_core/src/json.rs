//! Vouches for strict JSON without building its value.
//!
//! A yes is certain. A no only leaves the text to the Python reader, which defines the grammar,
//! so whatever is rare and takes care (an escape in a key, a huge number) gets a no.

/// Each key is compared with those before it, so the open objects may hold only so many.
const MOST_KEYS: usize = 512;
/// With an exponent of two digits, a number stays under 1e300.
const MOST_DIGITS: usize = 200;

struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Past the end comes 0, which is valid nowhere.
    fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(0)
    }

    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let start = self.at;
        while wanted(self.peek()) {
            self.at += 1;
        }
        self.at - start
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = any_of.contains(&self.peek());
        self.at += usize::from(found);
        found
    }

    /// Skips white space, and gives the byte after it.
    fn ahead(&mut self) -> u8 {
        self.skip(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.peek()
    }

    /// Skips to a quote, a backslash or a control character.
    fn plain(&mut self) -> &'a [u8] {
        let length = self.skip(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
        &self.text[self.at - length..self.at]
    }

    fn digits(&mut self) -> usize {
        self.skip(|byte| byte.is_ascii_digit())
    }

    /// From just after the opening quote.
    fn string(&mut self) -> bool {
        loop {
            self.plain();
            if !self.eat(b"\\") {
                return self.eat(b"\"");
            }
            let hex = b"0123456789abcdefABCDEF";
            if !(self.eat(b"\"\\/bfnrt") || self.eat(b"u") && (0..4).all(|_| self.eat(hex))) {
                return false;
            }
        }
    }

    fn number(&mut self) -> bool {
        self.eat(b"-");
        let whole = self.eat(b"0") || (1..=MOST_DIGITS).contains(&self.digits());
        if !whole || self.eat(b".") && self.digits() == 0 {
            return false;
        }
        if !self.eat(b"eE") {
            return true;
        }
        self.eat(b"+-");
        (1..=2).contains(&self.digits())
    }

    fn word(&mut self, word: &[u8]) -> bool {
        word.iter().all(|&byte| self.eat(&[byte]))
    }

    fn scalar(&mut self) -> bool {
        match self.peek() {
            b'"' => self.eat(b"\"") && self.string(),
            b't' => self.word(b"true"),
            b'f' => self.word(b"false"),
            b'n' => self.word(b"null"),
            _ => self.number(),
        }
    }

    /// A key without escapes, and its colon.
    fn key(&mut self) -> Option<&'a [u8]> {
        self.ahead();
        let key = self.eat(b"\"").then(|| self.plain())?;
        (self.eat(b"\"") && self.ahead() == b':' && self.eat(b":")).then_some(key)
    }
}

/// FNV-1a. A collision costs only a no.
fn hash(key: &[u8]) -> u64 {
    key.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// Checks one text after another, with the same scratch space.
pub struct Checker<'a> {
    required: &'a [&'a [u8]],
    most_depth: usize,
    /// Per open bracket: the byte that closes it, and where its keys start in `keys`.
    open: Vec<(u8, usize)>,
    keys: Vec<u64>,
}

impl<'a> Checker<'a> {
    /// The `required` keys are distinct.
    pub fn new(required: &'a [&'a [u8]], most_depth: usize) -> Self {
        Self {
            required,
            most_depth,
            open: Vec::new(),
            keys: Vec::new(),
        }
    }

    /// Whether `text` is surely one object or array that has the required keys at its top.
    pub fn vouches_for(&mut self, text: &[u8]) -> bool {
        let (mut cursor, mut found) = (Cursor { text, at: 0 }, 0);
        self.open.clear();
        self.keys.clear();
        loop {
            if let Some(&(b'}', first)) = self.open.last() {
                let Some(key) = cursor.key() else {
                    return false;
                };
                let hash = hash(key);
                if self.keys.len() == MOST_KEYS || self.keys[first..].contains(&hash) {
                    return false;
                }
                self.keys.push(hash);
                found += usize::from(self.open.len() == 1 && self.required.contains(&key));
            }
            if let bracket @ (b'{' | b'[') = cursor.ahead() {
                if self.open.len() == self.most_depth {
                    return false;
                }
                let closing = bracket + 2;
                self.open.push((closing, self.keys.len()));
                cursor.at += 1;
                if cursor.ahead() != closing {
                    continue;
                }
            } else if self.open.is_empty() || !cursor.scalar() {
                return false;
            }
            while let Some((_, first)) = self.open.pop_if(|top| cursor.ahead() == top.0) {
                self.keys.truncate(first);
                cursor.at += 1;
            }
            if self.open.is_empty() {
                cursor.ahead();
                return cursor.at == text.len() && found == self.required.len();
            }
            if !cursor.eat(b",") {
                return false;
            }
        }
    }
}
