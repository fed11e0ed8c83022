//! Writes values and plain lines as their writers meant them: with the escapes decoded that their
//! formats define, also where one format is inside another.

use crate::text::format::value::{Scalar, Spelling};
use crate::text::format::{access, escapes, json, logfmt};
use crate::text::{Format, TextRules};
use crate::token::Splitter;
use crate::token::search::first_near;

/// Text within text is followed through this many levels of escapes.
const DEEPEST: usize = 6;

/// Decodes text that is `depth` levels of escapes deep.
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    rules: &'a TextRules,
    depth: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(rules: &'a TextRules) -> Self {
        Self { rules, depth: 0 }
    }

    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    /// Shows `visit` a value, or the values in it if it is a string that ends in JSON.
    #[inline]
    pub fn expand(self, keys: &[Scalar], value: Scalar, visit: &mut impl FnMut(&[Scalar], Scalar)) {
        if value.spelling != Spelling::Backslashes || !self.expand_json(keys, value, visit) {
            visit(keys, value);
        }
    }

    fn expand_json(
        self,
        keys: &[Scalar],
        value: Scalar,
        visit: &mut dyn FnMut(&[Scalar], Scalar),
    ) -> bool {
        let is_taken_whole = self.rules.takes_fields_whole() && self.rules.picks(keys);
        let has_opener = memchr::memchr2(b'{', b'[', value.written.as_bytes()).is_some();
        if !has_opener || is_taken_whole || self.depth >= DEEPEST {
            return false;
        }
        let mut text = String::new();
        value.push_to(&mut text);
        let walks = |start: usize| json::walk_all(&[], &text[start..], |_, _| {}).map(|()| start);
        let array = text.starts_with('[').then(|| walks(0).ok()).flatten();
        let Some(start) = array.or_else(|| json::at_end(&text, walks).ok()) else { return false };
        if start > 0 {
            visit(keys, Scalar::verbatim(&text[..start]));
        }
        let mut visit = |keys: &[Scalar], value: Scalar| visit(keys, value);
        let expand = |keys: &[Scalar], value: Scalar| self.deeper().expand(keys, value, &mut visit);
        json::walk_all(keys, &text[start..], expand).is_ok()
    }

    /// Appends a value. Its text may be a line of another format, or hold a URL.
    #[inline]
    pub fn push_value(self, value: Scalar, out: &mut String) {
        if value.spelling == Spelling::Url {
            let spelling = if self.decodes_urls() { Spelling::Url } else { Spelling::Backslashes };
            return Scalar { spelling, ..value }.push_to(out);
        }
        let start = out.len();
        value.push_to(out);
        if first_near(&out.as_bytes()[start..], *b"\\%").is_some() && self.depth < DEEPEST {
            let text = out.split_off(start);
            self.deeper().push_line(&text, starts_with_key(&text), out);
        }
    }

    /// Appends a line that is no JSON. `keyed` says that it starts like logfmt.
    pub fn push_line(self, line: &str, keyed: bool, out: &mut String) {
        if !self.push_if_escaped(line, keyed, out) {
            out.push_str(line);
        }
    }

    /// [`Self::push_line`] that appends nothing, and returns false, if the line has no escapes.
    pub fn push_if_escaped(self, line: &str, keyed: bool, out: &mut String) -> bool {
        let Some(first) = memchr::memchr2(b'\\', b'%', line.as_bytes()) else { return false };
        let mut unescaped = String::new();
        let has_backslashes = memchr::memchr(b'\\', &line.as_bytes()[first..]).is_some()
            && self.push_unescaped(line, keyed, &mut unescaped);
        if self.push_urls(if has_backslashes { &unescaped } else { line }, out) {
            return true;
        }
        out.push_str(&unescaped);
        has_backslashes
    }

    /// Appends `text` with its URLs decoded, or nothing if that would change nothing.
    pub fn push_urls(self, text: &str, out: &mut String) -> bool {
        self.decodes_urls() && escapes::push_with_urls_decoded(text, out)
    }

    /// Under `social` a URL is one token, which a decoded space would cut in two.
    fn decodes_urls(self) -> bool {
        self.rules.tokenizer.splitter() != Splitter::Social
    }

    /// Decodes the backslashes of a web server's logs, of logfmt, and of JSON amid other text. Other
    /// lines have none to decode.
    fn push_unescaped(self, line: &str, keyed: bool, out: &mut String) -> bool {
        let keyed = keyed || self.depth == 0 && self.rules.format == Format::Logfmt;
        if !keyed && let Some(start) = access::start_of_escapes(line) {
            out.push_str(&line[..start]);
            escapes::push_unescaped(&line[start..], out);
            return true;
        }
        let start = keyed.then_some(0).or_else(|| logfmt::start_after_prefix(line));
        start.is_some_and(|start| self.push_logfmt(line, start, out))
            || push_json_strings(line, out)
    }

    /// Appends a line whose logfmt begins at `start`, or nothing if no value has escapes.
    fn push_logfmt(self, line: &str, start: usize, out: &mut String) -> bool {
        let mut copied = 0;
        for pair in logfmt::pairs(line) {
            if pair.span.start >= start && pair.value.spelling == Spelling::Backslashes {
                out.push_str(&line[copied..pair.span.start]);
                let mut parted = "";
                self.expand(&[], pair.value, &mut |_, value| {
                    if value.spelling != Spelling::Literal {
                        out.push_str(std::mem::replace(&mut parted, " "));
                        value.push_to(out);
                    }
                });
                copied = pair.span.end;
            }
        }
        out.push_str(if copied > 0 { &line[copied..] } else { "" });
        copied > 0
    }
}

/// Appends a line with the strings of its first JSON object decoded, or nothing if they have no
/// escapes. Text may follow the object, and the line may end within it.
fn push_json_strings(line: &str, out: &mut String) -> bool {
    let starts = |&at: &usize| json::starts_like_an_object(&line[at..]);
    let Some(mut at) = memchr::memchr_iter(b'{', line.as_bytes()).find(starts) else {
        return false;
    };
    let (mut copied, mut depth) = (0, 0);
    while let Some(skipped) = line.get(at..).and_then(|rest| rest.find(['"', '{', '}'])) {
        at += skipped + 1;
        match line.as_bytes()[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => break,
            b'}' => depth -= 1,
            _ => {
                let end = logfmt::quoted_length(&line[at..]).map_or(line.len(), |n| at + n);
                if escapes::has_backslash_escapes(&line[at..end]) {
                    out.push_str(&line[copied..at]);
                    escapes::push_unescaped(&line[at..end], out);
                    copied = end;
                }
                at = end + 1;
            }
        }
    }
    out.push_str(if copied > 0 { &line[copied..] } else { "" });
    copied > 0
}

pub fn starts_with_key(line: &str) -> bool {
    logfmt::may_start(line.as_bytes()) == Some(true)
}
