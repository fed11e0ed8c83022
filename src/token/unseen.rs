//! Deletes what a reader never sees: terminal escape sequences, soft hyphens and word joiners.

use super::escape::{self, ESC, Escape};

/// `text` without them. It is copied to `scratch` only if there are any.
pub fn without_unseen<'a>(text: &'a str, scratch: &'a mut String) -> &'a str {
    let bytes = text.as_bytes();
    let mut copied = 0;
    scratch.clear();
    for at in memchr::memchr3_iter(ESC, 0xc2, 0xe2, bytes) {
        if at >= copied
            && let Some(length) = unseen_length(&bytes[at..])
        {
            scratch.push_str(&text[copied..at]);
            copied = at + length;
        }
    }
    if copied == 0 {
        return text;
    }
    scratch.push_str(&text[copied..]);
    scratch
}

fn unseen_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [0xc2, 0xad, ..] => Some(2),
        [0xe2, 0x81, 0xa0, ..] => Some(3),
        [ESC, ..] => match escape::read(bytes) {
            Escape::Sequence(length) => Some(length),
            Escape::Unfinished | Escape::Lone => None,
        },
        _ => None,
    }
}
