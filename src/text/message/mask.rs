//! Turns the shape of a message into its pattern, and reads its wording on the way.

use super::header::{group_length, is_date_name, is_zone};
use super::severity::{self, Folded, Signs};
use super::shape::{Question, Shape};
use super::{LONGEST_KEY, MASK};
use crate::model::Severity;
use crate::text::format::logfmt::quoted_length;

/// What a long message says after this many words seldom tells it from another.
const MOST_WORDS: usize = 32;
/// This leaves room in a key for the severity and a status.
pub const LONGEST_PATTERN: usize = LONGEST_KEY - 24;

pub fn is_method(word: &str) -> bool {
    matches!(word, "GET" | "POST" | "PUT" | "DELETE" | "PATCH" | "HEAD" | "OPTIONS" | "CONNECT")
}

/// Whether a field of this name, in lowercase, holds an HTTP status.
pub fn is_status_name(name: &str) -> bool {
    matches!(
        name,
        "status" | "status_code" | "statuscode" | "http_status" | "response_code" | "http.status"
    ) || matches!(name, "http.status_code" | "downstreamstatus" | "httpstatus" | "sc-status")
}

/// Gives the pattern of `text`, which is a slice of `shape`, and adds its status and its wording to
/// `signs`.
pub fn pattern(text: &str, shape: &mut Shape, signs: &mut Signs) -> String {
    let out = String::with_capacity(text.len().min(LONGEST_KEY));
    let mut masker = Masker { text, at: 0, out, shape, signs, words: 0, word: "", values: 0 };
    while masker.at < text.len() && masker.words < MOST_WORDS && masker.out.len() < LONGEST_PATTERN
    {
        masker.step();
    }
    let mut out = masker.out;
    if out.len() > LONGEST_PATTERN {
        let end = out.floor_char_boundary(LONGEST_PATTERN);
        out.truncate(out[..end].rfind(' ').filter(|&space| space > end / 2).unwrap_or(end));
    }
    out.truncate(out.trim_end().len());
    out
}

struct Masker<'a, 'b, 'c> {
    text: &'a str,
    at: usize,
    out: String,
    shape: &'b mut Shape<'c>,
    signs: &'b mut Signs,
    words: usize,
    /// The last word, and how many values have followed it.
    word: &'a str,
    values: usize,
}

impl<'a> Masker<'a, '_, '_> {
    fn step(&mut self) {
        let (before, rest) = self.text.split_at(self.at);
        let Some(first) = rest.chars().next() else { return };
        let value = match first {
            '"' | '\'' | '`' | '‘' if !before.ends_with(char::is_alphanumeric) => {
                quoted_name(rest)
            }
            '{' => group_length(rest),
            '[' if before.ends_with(": ") => group_length(rest).filter(|&n| is_list(&rest[..n])),
            _ => None,
        };
        if let Some(length) = value {
            self.push_value(length);
        } else if matches!(first, ':' | '=') && names_secret(before) {
            self.secret(rest);
        } else if first == '=' && before.trim_end_matches(' ').ends_with(ends_name) {
            self.assignment(before.ends_with(' '), &rest[1..]);
        } else if is_in_token(first) {
            self.token(before, rest);
        } else {
            self.at += first.len_utf8();
            if !first.is_whitespace() && !first.is_control() && first != '\u{feff}' {
                self.out.push(first);
            } else if !self.out.is_empty() && !self.out.ends_with(' ') {
                self.out.push(' ');
            }
        }
    }

    /// Masks all up to a space or a closing quote, after the sign that starts `rest`.
    fn secret(&mut self, rest: &str) {
        let value = rest[1..].trim_start_matches(' ');
        let sign = &rest[..rest.len() - value.len()];
        self.out.push_str(&sign[..sign.len().min(2)]);
        self.at += sign.len();
        let unquoted = value.find([' ', '\t']).unwrap_or(value.len());
        let length = if value.starts_with(['"', '\'']) { value_length(value) } else { unquoted };
        if length > 0 {
            self.push_value(length);
        }
    }

    /// `name=value`, or if `is_spaced`, `name = value`. `rest` follows the sign.
    fn assignment(&mut self, is_spaced: bool, rest: &'a str) {
        self.out.push('=');
        self.at += 1;
        if rest.starts_with(['=', '>']) {
            return;
        }
        let value = if is_spaced { rest.trim_start_matches(' ') } else { rest };
        let length = value_length(value);
        // After a spaced sign a sentence may follow, as in `error = connection lost`.
        if value.len() < rest.len() {
            let after = &value[length..];
            if !after.is_empty() && !after.starts_with([',', ';', ')', ']', '}']) {
                return;
            }
            self.out.push(' ');
        }
        self.at += rest.len() - value.len();
        let number = value[..length].trim_matches('"');
        let may_be_status = number == "0" && is_status_name(Folded::new(self.word).as_str());
        if !(may_be_status && self.push_status(number, length, 0)) {
            self.push_value(length);
        }
    }

    fn token(&mut self, before: &str, rest: &'a str) {
        let token = &rest[..token_length(rest)];
        let name = token.trim_end_matches(['.', '-']);
        let after = &rest[name.len()..];
        if !token.contains(char::is_alphanumeric) {
            self.out.push_str(token);
            self.at += token.len();
        } else if starts_url(name, after) {
            let url = rest.split([' ', '\t', '"', '\'', '>']).next().unwrap_or(rest);
            self.push_value(url.trim_end_matches(['.', ',', ';', ')', ']', ':']).len());
        } else if name == "0" {
            self.value(before, rest);
        } else if self.is_value(before, name, after) {
            self.push_value(name.len());
        } else {
            self.push_word(name, before, after);
        }
    }

    /// A run with a digit, which starts `rest`.
    fn value(&mut self, before: &str, rest: &'a str) {
        const REASONS: [&str; 9] = [
            " OK",
            " Bad ",
            " Not Found",
            " Forbidden",
            " Unauthorized",
            " Too Many",
            " Internal Server",
            " Service ",
            " Gateway",
        ];
        let (word, after) = (Folded::new(self.word), &rest[1..]);
        let stands_alone = before.is_empty() || before.ends_with([' ', '(']);
        let is_in_request = is_method(self.word) && (1..=3).contains(&self.values);
        let is_http = is_in_request
            || self.word == "HTTP" && self.values == 0
            || REASONS.iter().any(|reason| after.starts_with(reason));
        // In a sentence, any program may have a status. Only a server's error is worth the doubt.
        let is_named = self.values == 0
            && (is_status_name(word.as_str()) || before.trim_end().ends_with("status code"));
        let least = if is_http { 0 } else { 500 };
        if stands_alone && (is_http || is_named) && self.push_status(rest, 1, least) {
            return;
        }
        // A class may be in a package such as `urllib3`.
        if before.is_empty() && (after.is_empty() || after.starts_with(": ")) {
            let name = self.shape.ask(Question::Name, rest);
            if severity::is_exception(name) {
                self.out.push_str(name.rsplit('.').next().unwrap_or(name));
                self.signs.wording = self.signs.wording.max(Severity::Error);
                self.at += 1;
                return;
            }
        }
        self.push_value(1);
    }

    /// Whether a token that is not a run with a digit is a value all the same.
    fn is_value(&self, before: &str, name: &str, after: &str) -> bool {
        let follows_value =
            self.values > 0 && self.out.trim_end_matches([' ', ',']).ends_with(MASK);
        let is_hex = name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_in_address = || {
            let goes_on =
                |rest: &str| rest.starts_with(|c: char| c == ':' || c.is_ascii_hexdigit());
            self.values > 0 && before.ends_with(':') || after.strip_prefix(':').is_some_and(goes_on)
        };
        let is_before_value = || {
            let next = after.trim_start_matches([' ', ',']);
            next.starts_with('0') || next.split(' ').next().is_some_and(is_date_name)
        };
        let is_secret =
            || matches!(self.word, "Bearer" | "Basic") && before.contains("uthorization");
        let is_place = || {
            name.contains(['0', '@', '\\'])
                || name.contains('/') && name != "I/O"
                || name.trim_start_matches('.').contains('.') && !is_code(name, after)
        };
        !name.bytes().all(|byte| byte.is_ascii_alphabetic()) && is_place()
            || is_hex && (name.len() >= 8 || matches!(name.len(), 2 | 4) && is_in_address())
            || matches!(name, "true" | "false" | "True" | "False" | "null" | "nil" | "NaN")
            || follows_value && (is_unit(name) || is_zone(name))
            || is_date_name(name) && (follows_value || is_before_value())
            || self.values == 0 && is_secret()
    }

    fn push_word(&mut self, word: &'a str, before: &str, after: &'a str) {
        if self.signs.stated.is_none() {
            let previous = Folded::new(if self.values == 0 { self.word } else { "" });
            let wording = match severity::wording(previous.as_str(), Folded::new(word).as_str()) {
                Severity::None if word.len() > 6 && severity::is_exception(word) => Severity::Error,
                wording => wording,
            };
            if wording > self.signs.wording && !self.is_denied(word, before, after) {
                self.signs.wording = wording;
            }
        }
        self.out.push_str(word);
        self.at += word.len();
        (self.word, self.values, self.words) = (word, 0, self.words + 1);
    }

    /// Whether an alarming word only names a setting, or a count that is zero, as in `0 errors`,
    /// `Failures: 0` and `error=nil`.
    fn is_denied(&mut self, word: &str, before: &str, after: &str) -> bool {
        let value = after.trim_start_matches([' ', ':', '=']);
        let signs = &after[..after.len() - value.len()];
        if word.eq_ignore_ascii_case("timeout") {
            return signs.contains('=') || value.starts_with('0') || value.starts_with("of ");
        }
        let mut is_zero = |value: &str| !self.shape.ask(Question::Zero, value).is_empty();
        let is_nothing = ["nil", "<nil>", "null", "None", "false", "\"\""]
            .iter()
            .any(|it| value.starts_with(it));
        let is_counted = word.ends_with(['s', 'd']) && before.ends_with("0 ");
        signs.contains([':', '=']) && (is_nothing || is_zero(value))
            || is_counted && is_zero(&before[before.len() - 2..])
    }

    /// Keeps the first status from `least` on as it is written, and says whether `number` is that.
    fn push_status(&mut self, number: &str, length: usize, least: u16) -> bool {
        if self.signs.status.is_some() {
            return false;
        }
        self.signs.status = self.shape.status(number).filter(|&status| status >= least);
        let Some(status) = self.signs.status else { return false };
        self.out.push_str(&status.to_string());
        self.at += length;
        true
    }

    /// Values that follow each other share a mask, so that a list may have any length.
    fn push_value(&mut self, length: usize) {
        let kept = self.out.trim_end_matches([' ', ',', ':', '-', '/', '#']);
        match kept.ends_with(MASK) {
            true => self.out.truncate(kept.len()),
            false => self.out.push_str(MASK),
        }
        self.at += length;
        self.values += 1;
    }
}

/// Whether a token starts a URL, a path with a query, or a Windows path.
fn starts_url(name: &str, after: &str) -> bool {
    // The slashes are part of a run with a digit, if the host has one.
    let is_scheme =
        matches!(name, "http" | "https" | "hdfs" | "file" | "ftp" | "tcp" | "udp" | "ws");
    let has_password = name.bytes().all(|byte| byte.is_ascii_lowercase())
        && after.strip_prefix(":0:").is_some_and(|rest| !rest.is_empty() && !rest.starts_with(' '));
    after.starts_with("://")
        || is_scheme && after.starts_with(":0")
        || has_password
        || name.len() == 1 && after.starts_with(":\\")
        || name.contains(['/', '0']) && after.starts_with('?') && !after.starts_with("? ")
}

/// Whether `text` ends with a name such as `db_password`, which may be quoted.
fn names_secret(text: &str) -> bool {
    let name = text.trim_end_matches([' ', '"', '\'']).as_bytes();
    let ends_with = |suffix: &&str| {
        name[name.len().saturating_sub(suffix.len())..].eq_ignore_ascii_case(suffix.as_bytes())
    };
    ["password", "passwd", "passphrase", "secret", "token", "api_key", "apikey"]
        .iter()
        .any(ends_with)
}

fn ends_name(last: char) -> bool {
    last.is_alphanumeric() || matches!(last, '_' | ']' | ')' | '"')
}

#[inline]
fn is_in_token(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '/' | '@' | '+' | '~' | '\\' | '$' | '%')
}

/// A script without spaces has whole sentences as tokens, so a value or a path ends those.
fn token_length(text: &str) -> usize {
    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    if letters > 0 && matches!(text.as_bytes().get(letters), None | Some(b' ' | b',')) {
        return letters;
    }
    let mut previous = None::<char>;
    let ends = |&(at, c): &(usize, char)| {
        let Some(previous) = previous.replace(c) else { return false };
        let is_apostrophe = c == '\''
            && previous.is_alphabetic()
            && text[at + 1..].starts_with(|next: char| next.is_ascii_lowercase());
        let is_mark =
            !c.is_ascii() && !previous.is_ascii() && !c.is_whitespace() && !c.is_control();
        let changes_script = c.is_ascii() != previous.is_ascii()
            && !c.is_ascii_alphabetic()
            && !previous.is_ascii_alphabetic();
        !is_apostrophe && !is_mark && (!is_in_token(c) || changes_script)
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

/// Whether a name with dots is a class or a method, and not a host, a file or a setting.
fn is_code(name: &str, after: &str) -> bool {
    let (first, last) = name.rsplit_once('.').unwrap_or_default();
    let is_camel_case =
        |part: &str| part.contains(char::is_uppercase) && part.contains(char::is_lowercase);
    after.starts_with('(')
        || is_camel_case(last)
        || is_camel_case(first) && last.len() > 5 && !first.contains('-')
        || name.contains("..")
}

fn is_unit(word: &str) -> bool {
    matches!(word, "B" | "kB" | "KB" | "MB" | "GB" | "TB" | "KiB" | "MiB" | "GiB" | "TiB")
        || matches!(word, "ns" | "us" | "µs" | "ms" | "s" | "sec" | "secs" | "min")
        || matches!(word, "B/s" | "kB/s" | "MB/s")
}

/// The length of one quoted token, unless it is the key of a value.
fn quoted_name(text: &str) -> Option<usize> {
    let open = text.chars().next()?;
    let inside = &text[open.len_utf8()..];
    let closes = |c: char| c == open || open == '`' && c == '\'' || open == '‘' && c == '’';
    let (end, close) = inside.char_indices().find(|&(_, c)| c == ' ' || closes(c))?;
    let length = open.len_utf8() + end + close.len_utf8();
    let is_key = open == '"' && text[length..].starts_with(':');
    (close != ' ' && !is_key && !text[length..].starts_with(char::is_alphabetic)).then_some(length)
}

/// `[a, b]` or `[a]`, but not `[a remark]`.
fn is_list(group: &str) -> bool {
    group.contains(',') || !group.contains(' ')
}

/// The length of what an equals sign assigns.
fn value_length(text: &str) -> usize {
    let quoted = match text.as_bytes().first() {
        Some(b'"') => quoted_length(&text[1..]),
        Some(b'\'') => text[1..].find('\''),
        _ => None,
    };
    if let Some(length) = quoted {
        return length + 2;
    }
    let mut at = 0;
    loop {
        at += match text.as_bytes().get(at) {
            None | Some(b' ' | b'\t' | b',' | b';' | b')' | b']' | b'}') => return at,
            // A bracket that is never closed was cut off with the line.
            Some(b'(' | b'[' | b'{') => group_length(&text[at..]).unwrap_or(text.len() - at),
            Some(b'<') => group_length(&text[at..]).unwrap_or(1),
            Some(_) => 1,
        };
    }
}
