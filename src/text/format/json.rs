//! Walks a JSON object in place. Unlike a general parser it keeps numbers as they are written,
//! takes what loggers really write (control characters, lone surrogates, NaN, trailing commas),
//! and does not allocate.

use smallvec::SmallVec;

use super::escapes;
use super::value::{Scalar, Spelling, listed_bytes};
use crate::token::search::first_near;

/// How deeply objects and arrays may nest.
pub const DEEPEST: usize = 128;
pub const LITERALS: [&str; 6] = ["true", "false", "null", "NaN", "Infinity", "-Infinity"];
const STOPS: [u8; 2] = *b"\"\\";

/// Why a text is not one JSON object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Broken,
    /// It is the beginning of one.
    CutShort,
    TooDeep,
}

/// Reads the string that `text` holds from just after its opening quote. Also returns the rest.
#[inline(always)]
pub fn string(text: &str) -> Result<(Scalar<'_>, &str), Fault> {
    let (mut at, mut spelling) =
        (first_near(text.as_bytes(), STOPS).ok_or(Fault::CutShort)?, Spelling::Verbatim);
    if text.as_bytes()[at] != b'"' {
        (at, spelling) = (end_past_escapes(text.as_bytes(), at)?, Spelling::Backslashes);
    }
    Ok((Scalar { written: &text[..at], spelling }, &text[at + 1..]))
}

/// Where the string ends that has an escape at `at`.
fn end_past_escapes(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    loop {
        at += match bytes[at..] {
            [b'"', ..] => return Ok(at),
            [_, b'n' | b't' | b'r' | b'b' | b'f' | b'"' | b'\\' | b'/', ..] => 2,
            // nginx writes `\x22` in its JSON too, unless it is told not to.
            [_, b'u' | b'x', ..] => escapes::backslash(&bytes[at..]).ok_or(Fault::Broken)?.1,
            _ => return Err(Fault::Broken),
        };
        at += first_near(&bytes[at..], STOPS).ok_or(Fault::CutShort)?;
    }
}

/// Shows `visit` each string, number and literal of the object that is all of `text`, after the
/// keys that lead to it. Arrays add no key.
pub fn walk<'a>(text: &'a str, visit: impl FnMut(&[Scalar<'a>], Scalar<'a>)) -> Result<(), Fault> {
    let mut walker = Walker { text, is_journal: None, rest: text, keys: SmallVec::new(), visit };
    walker.expect(b'{')?;
    walker.object(1)?;
    if walker.peek().is_ok() { Err(Fault::Broken) } else { Ok(()) }
}

/// [`walk`] for one or more objects or arrays, which `keys` lead to. A comma may follow each.
#[inline]
pub fn walk_all<'a>(
    keys: &[Scalar<'a>],
    text: &'a str,
    visit: impl FnMut(&[Scalar<'a>], Scalar<'a>),
) -> Result<(), Fault> {
    let mut walker = Walker { text, is_journal: None, rest: text, keys: SmallVec::new(), visit };
    keys.iter().for_each(|&key| walker.keys.push(key));
    while let Ok(next) = walker.peek() {
        if !matches!(next, b'{' | b'[') {
            return Err(Fault::Broken);
        }
        walker.value(0)?;
        _ = walker.expect(b',');
    }
    Ok(())
}

/// Has `walk` try each place at which JSON that ends `line` may start, until one is right. An array
/// without an object or an escape says the same as text, and is passed over.
#[inline]
pub fn at_end<T>(line: &str, mut walk: impl FnMut(usize) -> Result<T, Fault>) -> Result<T, Fault> {
    let line = line.trim_ascii_end();
    let line = line.strip_suffix(',').unwrap_or(line);
    let (bytes, brackets) = match line.as_bytes() {
        bytes @ [.., b'}'] => (bytes, *b"{}"),
        bytes @ [.., b']'] => (bytes, *b"[]"),
        _ => return Err(Fault::Broken),
    };
    let first = if bytes[0] == b'{' { Some(0) } else { memchr::memchr(b'{', bytes) };
    match first.map_or(Err(Fault::Broken), &mut walk) {
        // The first brace belongs to the prefix, or is in an array. An object that is cut short is
        // different: it may end in an inner object, but that is not what the line holds.
        Err(Fault::Broken) => {
            let is_worth_it =
                |start: usize| memchr::memchr2(b'{', b'\\', &bytes[start..]).is_some();
            let last = is_worth_it(0).then(|| start_of_last(bytes, brackets)).flatten();
            let last = last.filter(|&last| Some(last) != first && is_worth_it(last));
            walk(last.ok_or(Fault::Broken)?)
        }
        outcome => outcome,
    }
}

/// If `line` is an inner line of a pretty-printed document, an array of the value on it.
pub fn inner_line(line: &str) -> Option<String> {
    let item = line.strip_prefix([' ', '\t'])?.trim_ascii();
    let after_key = |rest: &'_ str| rest.trim_ascii_start().strip_prefix(':').map(str::len);
    let value = match item.strip_prefix('"') {
        Some(quoted) => {
            &item[item.len() - after_key(string(quoted).ok()?.1).unwrap_or(item.len())..]
        }
        None if item.strip_suffix(',').is_some_and(|item| LITERALS.contains(&item)) => item,
        None => return None,
    };
    let opens = matches!(value.trim_ascii_start(), "{" | "[");
    Some(format!("[{}]", if opens { "" } else { value }))
}

struct Walker<'a, F> {
    text: &'a str,
    /// Whether `text` is an entry of the journal, once that has mattered.
    is_journal: Option<bool>,
    rest: &'a str,
    keys: SmallVec<[Scalar<'a>; 16]>,
    visit: F,
}

impl<'a, F: FnMut(&[Scalar<'a>], Scalar<'a>)> Walker<'a, F> {
    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        let scalar = match self.peek()? {
            b'"' => self.string()?,
            b'-' if self.rest.starts_with("-I") => self.literal()?,
            b'-' | b'0'..=b'9' => self.number()?,
            b'{' | b'[' if depth == DEEPEST => return Err(Fault::TooDeep),
            b'{' => return self.expect(b'{').and_then(|()| self.object(depth + 1)),
            b'[' => match self.journal_bytes() {
                Some(bytes) => bytes,
                None => return self.expect(b'[').and_then(|()| self.array(depth + 1)),
            },
            _ => self.literal()?,
        };
        (self.visit)(&self.keys, scalar);
        Ok(())
    }

    /// Most members are strings, so those are read here, with the rest of the text in registers.
    fn object(&mut self, depth: usize) -> Result<(), Fault> {
        let mut rest = self.rest;
        while next_byte(&mut rest)? != b'}' {
            let (key, after) = string(after_byte(rest, b'"')?)?;
            rest = after_byte(after, b':')?;
            self.keys.push(key);
            if next_byte(&mut rest)? == b'"' {
                let value;
                (value, rest) = string(&rest[1..])?;
                (self.visit)(&self.keys, value);
            } else {
                self.rest = rest;
                self.value(depth)?;
                rest = self.rest;
            }
            self.keys.pop();
            if next_byte(&mut rest)? != b'}' {
                rest = after_byte(rest, b',')?;
            }
        }
        self.rest = &rest[1..];
        Ok(())
    }

    fn array(&mut self, depth: usize) -> Result<(), Fault> {
        while self.peek()? != b']' {
            self.value(depth)?;
            if self.peek()? != b']' {
                self.expect(b',')?;
            }
        }
        self.expect(b']')
    }

    fn string(&mut self) -> Result<Scalar<'a>, Fault> {
        let (scalar, rest) = string(after_byte(self.rest, b'"')?)?;
        self.rest = rest;
        Ok(scalar)
    }

    fn number(&mut self) -> Result<Scalar<'a>, Fault> {
        let digits = |text: &'a str| match text.bytes().take_while(u8::is_ascii_digit).count() {
            0 => Err(Fault::Broken),
            count => Ok(&text[count..]),
        };
        let mut rest = digits(self.rest.strip_prefix('-').unwrap_or(self.rest))?;
        if let Some(fraction) = rest.strip_prefix('.') {
            rest = digits(fraction)?;
        }
        if let Some(exponent) = rest.strip_prefix(['e', 'E']) {
            rest = digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))?;
        }
        let written = &self.rest[..self.rest.len() - rest.len()];
        self.rest = rest;
        Ok(Scalar::verbatim(written))
    }

    fn literal(&mut self) -> Result<Scalar<'a>, Fault> {
        let word = LITERALS.iter().find(|&word| self.rest.starts_with(word));
        let (written, rest) = self.rest.split_at(word.ok_or(Fault::Broken)?.len());
        self.rest = rest;
        Ok(Scalar { written, spelling: Spelling::Literal })
    }

    /// `journalctl` writes a value that has a control character as the array of its bytes.
    fn journal_bytes(&mut self) -> Option<Scalar<'a>> {
        let key = self.keys.last()?.written;
        let is_field_name = |byte: u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
        key.bytes().all(is_field_name).then_some(())?;
        let list = &self.rest[1..];
        let length =
            list.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b',' | b' ')).count();
        let (written, rest) = (&list[..length], list[length..].strip_prefix(']')?);
        listed_bytes(written).all(|byte| byte.is_some()).then_some(())?;
        let is_entry = || self.text.contains("\"__CURSOR\"") || self.text.contains("\"__REALTIME_");
        (key == "MESSAGE" || *self.is_journal.get_or_insert_with(is_entry)).then_some(())?;
        self.rest = rest;
        Some(Scalar { written, spelling: Spelling::Bytes })
    }

    #[inline]
    fn peek(&mut self) -> Result<u8, Fault> {
        next_byte(&mut self.rest)
    }

    #[inline]
    fn expect(&mut self, wanted: u8) -> Result<(), Fault> {
        self.rest = after_byte(self.rest, wanted)?;
        Ok(())
    }
}

/// Passes over white space, and gives the byte after it.
#[inline(always)]
fn next_byte(rest: &mut &str) -> Result<u8, Fault> {
    match *rest.as_bytes() {
        [next @ b'!'..=b'~', ..] => return Ok(next),
        [b' ', next @ b'!'..=b'~', ..] => {
            *rest = &rest[1..];
            return Ok(next);
        }
        _ => *rest = rest.trim_ascii_start(),
    }
    rest.bytes().next().ok_or(Fault::CutShort)
}

/// What follows the next byte that is not white space, which must be the `wanted` one.
#[inline(always)]
fn after_byte(mut rest: &str, wanted: u8) -> Result<&str, Fault> {
    if next_byte(&mut rest)? == wanted { Ok(&rest[1..]) } else { Err(Fault::Broken) }
}

pub fn starts_like_an_object(text: &str) -> bool {
    text.strip_prefix('{').is_some_and(|rest| rest.trim_ascii_start().starts_with('"'))
}

/// Where the object or array that ends `bytes` would start, going by its brackets and quotes alone.
fn start_of_last(bytes: &[u8], [open, close]: [u8; 2]) -> Option<usize> {
    let (mut depth, mut quoted) = (0usize, false);
    memchr::memrchr3_iter(open, close, b'"', bytes).find(|&at| {
        match bytes[at] {
            b'"' => {
                quoted ^= bytes[..at].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 0
            }
            _ if quoted => {}
            byte if byte == close => depth += 1,
            _ => depth = depth.saturating_sub(1),
        }
        depth == 0
    })
}
