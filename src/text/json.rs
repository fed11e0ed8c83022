//! Walks a JSON object in place. Unlike a general parser it keeps numbers as they are written,
//! takes what loggers really write (control characters, lone surrogates, NaN), and does not allocate.

use smallvec::SmallVec;

/// How deeply objects and arrays may nest.
pub const DEEPEST: usize = 128;

/// Why a text is not one JSON object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Broken,
    /// It is the beginning of one.
    CutShort,
    TooDeep,
}

/// A string or a number, as written but without quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar<'a> {
    pub written: &'a str,
    /// Where the first escape is, or else the end.
    first_escape: usize,
}

impl<'a> Scalar<'a> {
    pub fn verbatim(written: &'a str) -> Self {
        Self { written, first_escape: written.len() }
    }

    /// The text itself, unless it has escapes.
    pub fn as_str(self) -> Option<&'a str> {
        (self.first_escape >= self.written.len()).then_some(self.written)
    }

    /// `text` without this as its prefix.
    pub fn strip_from(self, text: &str) -> Option<&str> {
        let Some(prefix) = self.as_str() else {
            let mut unescaped = String::new();
            self.push_to(&mut unescaped);
            return text.strip_prefix(&unescaped);
        };
        text.strip_prefix(prefix)
    }

    /// The text without its last character, if that is an escaped line feed.
    pub fn strip_line_feed(self) -> Option<Self> {
        let written = self.written.strip_suffix("\\n")?;
        let backslashes = written.bytes().rev().take_while(|&byte| byte == b'\\').count();
        (backslashes % 2 == 0).then_some(Self { written, ..self })
    }

    /// Appends the unescaped text, with spaces for line feeds, so that one line stays one line.
    #[inline]
    pub fn push_to(self, out: &mut String) {
        let mut rest = self.written;
        while self.as_str().is_none()
            && let Some(at) = memchr::memchr(b'\\', rest.as_bytes())
        {
            out.push_str(&rest[..at]);
            let (c, length) = unescape(&rest.as_bytes()[at..]).unwrap_or((' ', 1));
            out.push(if c == '\n' { ' ' } else { c });
            rest = &rest[at + length..];
        }
        out.push_str(rest);
    }
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn unescape(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| match bytes.get(at..at + 6)? {
        [b'\\', b'u', hex @ ..] => {
            hex.iter().try_fold(0, |n, &b| Some(n << 4 | char::from(b).to_digit(16)? as u16))
        }
        _ => None,
    };
    let c = match bytes.get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\x08',
        b'f' => '\x0c',
        &byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        _ => {
            let units = std::iter::once(unit(0)?).chain(unit(6));
            let c = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((c, 6 * c.len_utf16()));
        }
    };
    Some((c, 2))
}

/// Reads the string that `text` holds from just after its opening quote. Also returns the rest.
#[inline]
pub fn string(text: &str) -> Result<(Scalar<'_>, &str), Fault> {
    let bytes = text.as_bytes();
    let (mut at, mut first_escape) = (0, usize::MAX);
    loop {
        at += memchr::memchr2(b'"', b'\\', &bytes[at..]).ok_or(Fault::CutShort)?;
        first_escape = first_escape.min(at);
        if bytes[at] == b'"' {
            return Ok((Scalar { written: &text[..at], first_escape }, &text[at + 1..]));
        }
        at += unescape(&bytes[at..]).ok_or(Fault::Broken)?.1;
    }
}

/// Shows `visit` each string and number of the object that is all of `text`, after the keys that
/// lead to it. Arrays add no key.
pub fn walk<'a>(text: &'a str, visit: impl FnMut(&[Scalar<'a>], Scalar<'a>)) -> Result<(), Fault> {
    let mut walker = Walker { rest: text, keys: SmallVec::new(), visit };
    walker.expect(b'{')?;
    walker.object(1)?;
    if walker.peek().is_ok() { Err(Fault::Broken) } else { Ok(()) }
}

struct Walker<'a, F> {
    rest: &'a str,
    keys: SmallVec<[Scalar<'a>; 16]>,
    visit: F,
}

impl<'a, F: FnMut(&[Scalar<'a>], Scalar<'a>)> Walker<'a, F> {
    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        let scalar = match self.peek()? {
            b'"' => self.string()?,
            b'-' if self.rest.starts_with("-I") => return self.literal(),
            b'-' | b'0'..=b'9' => self.number()?,
            b'{' | b'[' if depth == DEEPEST => return Err(Fault::TooDeep),
            b'{' => return self.expect(b'{').and_then(|()| self.object(depth + 1)),
            b'[' => return self.expect(b'[').and_then(|()| self.array(depth + 1)),
            _ => return self.literal(),
        };
        (self.visit)(&self.keys, scalar);
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<(), Fault> {
        self.list(b'}', |walker| {
            let key = walker.string()?;
            walker.expect(b':')?;
            walker.keys.push(key);
            walker.value(depth)?;
            walker.keys.pop();
            Ok(())
        })
    }

    fn array(&mut self, depth: usize) -> Result<(), Fault> {
        self.list(b']', |walker| walker.value(depth))
    }

    fn list(
        &mut self,
        close: u8,
        item: impl Fn(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if self.peek()? != close {
            item(self)?;
            while self.peek()? != close {
                self.expect(b',')?;
                item(self)?;
            }
        }
        self.expect(close)
    }

    fn string(&mut self) -> Result<Scalar<'a>, Fault> {
        self.expect(b'"')?;
        let (scalar, rest) = string(self.rest)?;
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

    fn literal(&mut self) -> Result<(), Fault> {
        const WORDS: [&str; 6] = ["true", "false", "null", "NaN", "Infinity", "-Infinity"];
        let rest = WORDS.iter().find_map(|word| self.rest.strip_prefix(word));
        self.rest = rest.ok_or(Fault::Broken)?;
        Ok(())
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Result<u8, Fault> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.bytes().next().ok_or(Fault::CutShort)
    }

    #[inline]
    fn expect(&mut self, wanted: u8) -> Result<(), Fault> {
        if self.peek()? != wanted {
            return Err(Fault::Broken);
        }
        self.rest = &self.rest[1..];
        Ok(())
    }
}

pub fn starts_like_an_object(text: &str) -> bool {
    text.strip_prefix('{').is_some_and(|rest| rest.trim_ascii_start().starts_with('"'))
}

/// Where the object that ends `text` would start, going by its braces and quotes alone.
pub fn start_of_last_object(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut depth, mut quoted) = (0usize, false);
    memchr::memrchr3_iter(b'{', b'}', b'"', bytes).find(|&at| {
        match bytes[at] {
            b'"' => {
                quoted ^= bytes[..at].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 0
            }
            _ if quoted => {}
            b'}' => depth += 1,
            _ => depth = depth.saturating_sub(1),
        }
        depth == 0
    })
}
