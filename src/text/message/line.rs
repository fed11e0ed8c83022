//! Reads the shape of one line of text.

use super::fields::{ERROR, Meaning, meaning};
use super::role::{self, Form, Role};
use super::severity::{self, Signs};
use super::shape::Shape;
use super::{MASK, header, key_of, mask};
use crate::model::Severity;
use crate::text::format::{json, logfmt};

/// What all lines of one shape have in common.
#[derive(Debug, Default)]
pub struct Reading {
    pub key: Box<str>,
    pub severity: Severity,
    pub signs: Signs,
    pub form: Form,
    /// It has a level, a status, or a syslog header that names a program.
    pub is_logged: bool,
    /// Its message starts like a JSON object, whose fields say more than its shape.
    pub has_json: bool,
}

impl Reading {
    fn new(pattern: &str, signs: Signs, form: Form, has_sender: bool) -> Self {
        let (severity, has_json) = (signs.severity(), false);
        let is_logged = has_sender || signs.stated.is_some() || signs.status.is_some();
        Self { key: key_of(severity, pattern).into(), severity, signs, form, is_logged, has_json }
    }
}

pub fn read(shape: &mut Shape) -> Reading {
    let carried = header::after_carrier(shape.text);
    let line = carried.unwrap_or(shape.text);
    let has_sender = shape.text[..shape.text.len() - line.len()].ends_with(": ");
    let mut form = Form {
        role: Role::Other,
        is_indented: line.starts_with([' ', '\t']),
        is_carried: carried.is_some(),
        is_headed: true,
    };
    let mut signs = Signs::default();
    if let Some(pattern) = request(shape, &mut signs) {
        return Reading::new(&pattern, signs, form, has_sender);
    }

    let header = header::read(line, form.is_carried, shape);
    // The source that a trace quotes may start like a header. A padded level is hardly indented.
    let is_quoted = line.starts_with(['\t']) || line.starts_with("   ");
    let (mut message, is_sure) = match is_quoted && !line.contains("0:0:0") {
        true => (line, false),
        false => (header.message, header.is_sure),
    };
    signs.stated = header.level;
    let (pairs, has_pairs) = pairs(message, shape, &mut signs);
    form.is_headed = is_sure || has_pairs;
    form.role = match form.is_headed {
        true if is_sure && header::is_category(line) => Role::Category,
        true => role::of_message(message),
        false => role::of_bare(line, shape),
    };
    if !form.is_headed && matches!(form.role, Role::Thrown | Role::Crash | Role::Panic) {
        message = line;
    }

    // nginx ends an error with the request that met it.
    message = header::split_rare(message, ", client: 0").map_or(message, |(error, _)| error);
    let field_status = signs.status.filter(|_| pairs.is_some());
    signs.status = field_status;
    let mut pattern = mask::pattern(pairs.unwrap_or(message), shape, &mut signs);
    if let Some(error) = pairs.and_then(|text| error(message, text, signs)) {
        pattern = format!("{pattern}: {}", mask::pattern(error, shape, &mut signs));
        pattern.truncate(pattern.floor_char_boundary(mask::LONGEST_PATTERN));
    }
    if pattern.is_empty() {
        pattern += super::NO_TEXT;
    }
    if let Some(status) = field_status {
        pattern += &format!(" status={status}");
    }
    signs.wording = signs.wording.max(match form.role {
        Role::Thrown | Role::Crash | Role::Traceback => Severity::Error,
        _ => Severity::None,
    });
    let has_json = json::starts_like_an_object(message.trim_ascii_start());
    Reading { has_json, ..Reading::new(&pattern, signs, form, has_sender) }
}

/// A line of an access log. Only the method and the status are the same from one client to the next.
fn request(shape: &mut Shape, signs: &mut Signs) -> Option<String> {
    let line = shape.text;
    memchr::memchr2(b'"', b'|', line.as_bytes())?;
    let (request, status) = common(line).or_else(|| haproxy(line)).or_else(|| gin(line))?;
    let status = shape.status(status)?;
    signs.status = Some(status);
    Some(match method(request) {
        Some(method) => format!("\"{method} {MASK}\" {status}"),
        None => format!("{MASK} {status}"),
    })
}

fn method(request: &str) -> Option<&str> {
    request.split(' ').next().filter(|&method| mask::is_method(method))
}

/// The request and the status of `... [TIME] "REQUEST" STATUS ...`.
fn common(line: &str) -> Option<(&str, &str)> {
    let (before, rest) = line.split_once("] \"")?;
    before.rsplit('[').next().filter(|time| time.contains("0:0:0"))?;
    let (request, after) = rest.split_at(logfmt::quoted_length(rest)?);
    Some((request, after.strip_prefix("\" ")?))
}

/// `... TIMERS STATUS BYTES - - ... "REQUEST"`
fn haproxy(line: &str) -> Option<(&str, &str)> {
    let status = &line[line.find(" 0 0 - - ")? + 1..];
    let (_, request) = status.rsplit_once(" \"")?;
    method(request).map(|_| (request, status))
}

/// `TIME | STATUS | LATENCY | CLIENT | METHOD "PATH"`
fn gin(line: &str) -> Option<(&str, &str)> {
    let mut columns = line.rsplit('|').map(str::trim_ascii);
    let request = columns.next().filter(|request| method(request).is_some())?;
    Some((request, columns.nth(2)?))
}

/// Reads a message that starts with `key=`. Gives the value that holds its text, and says whether
/// it has that or a level.
fn pairs<'a>(message: &'a str, shape: &mut Shape, signs: &mut Signs) -> (Option<&'a str>, bool) {
    if logfmt::may_start(message.as_bytes()) != Some(true) {
        return (None, false);
    }
    let (mut text, mut level) = (None, None);
    for pair in logfmt::pairs(message) {
        let value = pair.value.written;
        match pair.key().and_then(meaning) {
            Some(Meaning::Text(rank)) if text.is_none_or(|(best, _)| rank < best) => {
                text = Some((rank, value));
            }
            Some(Meaning::Level) => level = level.or(severity::level(value)),
            Some(Meaning::Status) if value == "0" && signs.status.is_none() => {
                signs.status = shape.status(value);
            }
            _ => {}
        }
    }
    signs.stated = signs.stated.max(level);
    (text.map(|(_, text)| text), text.is_some() || level.is_some())
}

/// The cause that the pairs of a warning or worse give, unless its `text` has that.
fn error<'a>(message: &'a str, text: &str, signs: Signs) -> Option<&'a str> {
    let is_error = |pair: &logfmt::Pair| pair.key().and_then(meaning) == Some(ERROR);
    let error = logfmt::pairs(message).find(is_error)?.value.written;
    (signs.stated >= Some(Severity::Warn) && !text.contains(error)).then_some(error)
}
