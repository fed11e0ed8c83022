//! The watched tokens. Every id is looked up among them, so a miss is nearly free.

use std::ops::Deref;

use super::kind::Kind;

const SIEVE_WORDS: usize = 512;

/// Tokens as stored, in ascending order.
#[derive(Clone, Debug, Default)]
pub struct Watched {
    tokens: Vec<String>,
    /// A bit for each token. It is empty if there are none.
    sieve: Vec<u64>,
    has_ids: bool,
}

impl Watched {
    /// Whether it has a token, whose ASCII letters may be in either case.
    #[inline]
    pub fn has_in_any_case(&self, token: &[u8]) -> bool {
        let has_bit = || self.sieve[bit(token) / 64] >> (bit(token) % 64) & 1 == 1;
        let lower = || token.iter().map(u8::to_ascii_lowercase);
        !self.sieve.is_empty()
            && has_bit()
            && self.tokens.binary_search_by(|it| it.bytes().cmp(lower())).is_ok()
    }

    pub fn has_ids(&self) -> bool {
        self.has_ids
    }

    pub fn has(&self, token: &[u8]) -> bool {
        self.tokens.binary_search_by(|it| it.as_bytes().cmp(token)).is_ok()
    }
}

/// A hash of a token's length and a few of its bytes, whatever their case.
#[inline]
fn bit(token: &[u8]) -> usize {
    let length = token.len();
    let byte = |at: usize| u64::from(token.get(at).map_or(0, |byte| byte | 0x20));
    let places = [0, length / 2, length.wrapping_sub(2), length.wrapping_sub(1)];
    let key = places.into_iter().fold(length as u64, |key, at| key << 8 | byte(at));
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % (64 * SIEVE_WORDS)
}

impl FromIterator<String> for Watched {
    fn from_iter<I: IntoIterator<Item = String>>(tokens: I) -> Self {
        let mut tokens = Vec::from_iter(tokens);
        tokens.sort();
        tokens.dedup();
        let mut sieve = vec![0; if tokens.is_empty() { 0 } else { SIEVE_WORDS }];
        for bit in tokens.iter().map(|token| bit(token.as_bytes())) {
            sieve[bit / 64] |= 1 << (bit % 64);
        }
        let has_ids = tokens.iter().any(|token| Kind::of(token.as_bytes()) == Kind::Id);
        Self { tokens, sieve, has_ids }
    }
}

impl Deref for Watched {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.tokens
    }
}
