//! A key or a value of any format, still in the line that it came from.

use super::escapes;

/// A string or a number, as written but without quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar<'a> {
    pub written: &'a str,
    pub(in crate::text) spelling: Spelling,
}

/// How a value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::text) enum Spelling {
    Verbatim,
    Backslashes,
    /// With percent escapes, and backslash escapes around those.
    Url,
    /// As the numbers of its bytes, with commas between them.
    Bytes,
    /// JSON's `true`, `null` and the like, which are no text.
    Literal,
}

impl<'a> Scalar<'a> {
    pub fn verbatim(written: &'a str) -> Self {
        Self { written, spelling: Spelling::Verbatim }
    }

    /// The text itself, unless it may have escapes.
    pub fn as_str(self) -> Option<&'a str> {
        matches!(self.spelling, Spelling::Verbatim | Spelling::Literal).then_some(self.written)
    }

    /// `text` without this as its prefix.
    #[inline]
    pub(in crate::text) fn strip_from(self, text: &str) -> Option<&str> {
        let Some(prefix) = self.as_str() else {
            let mut unescaped = String::new();
            self.push_to(&mut unescaped);
            return text.strip_prefix(&unescaped);
        };
        // Most keys differ in their first byte, which saves a call.
        let may_match = prefix.is_empty() || prefix.bytes().next() == text.bytes().next();
        if may_match { text.strip_prefix(prefix) } else { None }
    }

    /// The text without its last character, if that is an escaped line feed.
    #[inline]
    pub(in crate::text) fn strip_line_feed(self) -> Option<Self> {
        let written = self.written.strip_suffix("\\n")?;
        let spelling = match memchr::memchr(b'\\', written.as_bytes()) {
            Some(_) if written.bytes().rev().take_while(|&b| b == b'\\').count() % 2 == 1 => None,
            Some(_) => Some(Spelling::Backslashes),
            None => Some(Spelling::Verbatim),
        };
        Some(Self { written, spelling: spelling? })
    }

    /// Appends the decoded text, with spaces for line feeds, so that one line stays one line.
    #[inline]
    pub fn push_to(self, out: &mut String) {
        match self.spelling {
            Spelling::Verbatim | Spelling::Literal => out.push_str(self.written),
            Spelling::Backslashes => escapes::push_unescaped(self.written, out),
            Spelling::Url if self.written.contains('\\') => {
                let mut url = String::new();
                escapes::push_unescaped(self.written, &mut url);
                escapes::push_percent_decoded(&url, out);
            }
            Spelling::Url => escapes::push_percent_decoded(self.written, out),
            Spelling::Bytes => {
                escapes::push_bytes(&Vec::from_iter(listed_bytes(self.written).flatten()), out);
            }
        }
    }
}

/// Each item of a list with commas, if it is the number of a byte.
pub(in crate::text) fn listed_bytes(list: &str) -> impl Iterator<Item = Option<u8>> {
    list.split(',').map(|number| number.trim_ascii().parse().ok())
}

/// Whether `path` spells all of `keys`, with dots between them.
pub fn is_path(path: &str, keys: &[Scalar]) -> bool {
    keys_spelled(path, keys) == Some(keys.len())
}

/// Whether `path` spells the first few `keys`, and so names their value or something around it.
#[inline]
pub fn leads_to(path: &str, keys: &[Scalar]) -> bool {
    keys_spelled(path, keys).is_some()
}

#[inline]
fn keys_spelled(mut path: &str, keys: &[Scalar]) -> Option<usize> {
    for (index, key) in keys.iter().enumerate() {
        match key.strip_from(path)? {
            "" => return Some(index + 1),
            rest => path = rest.strip_prefix('.')?,
        }
    }
    None
}
