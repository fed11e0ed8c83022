//! Finds where the header of a shape ends.
//!
//! A line may have two. A *carrier*, such as syslog, `docker compose` or a build service, puts the
//! same prefix before every line, also those of a stack trace. The program's logger writes a header
//! only before the first line of an event.

use super::severity::{self, Folded};
use super::shape::{Question, Shape};
use crate::model::Severity;
use crate::text::time::{MONTHS, WEEKDAYS};

const CLOCK: &str = "0:0:0";
/// A header has at most this many fields.
const MOST_FIELDS: usize = 24;
/// So many names, as of a host and a program, may stand between a time and a level.
const MOST_NAMES: usize = 2;

/// The text after a carrier's prefix, with its own indent.
pub fn after_carrier(text: &str) -> Option<&str> {
    let after_name = after_service(text);
    let text = after_name.unwrap_or(text);
    let after_stamp = || {
        // A build service may name the job and its step first, with a tab after each.
        let labels = split_rare(text, "\t0:0:0 ").map(|(labels, _)| labels.len());
        let labels = labels.filter(|_| text.starts_with(char::is_alphanumeric));
        let text =
            labels.filter(|&end| !text[..end].contains(CLOCK)).map_or(text, |end| &text[end + 1..]);
        let (stamp, rest) = text.split_once(' ').unwrap_or((text, ""));
        let stamp = stamp.trim_start_matches('\u{feff}');
        let stamp = stamp.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(stamp);
        (stamp == CLOCK || stamp == "0:0:0:0").then(|| after_sender(rest, false).unwrap_or(rest))
    };
    after_syslog_time(text).or_else(after_stamp).or(after_name)
}

/// [`str::split_once`] for what few lines have. Asking whether they do is far quicker.
pub fn split_rare<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    text.contains(separator).then(|| text.split_once(separator))?
}

/// `NAME | TEXT`, as `docker compose` and its kin write it.
fn after_service(text: &str) -> Option<&str> {
    let (name, rest) = text.split_once(' ')?;
    let rest = rest.trim_start_matches(' ').strip_prefix('|')?;
    let is_name = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0' | b'-' | b'_' | b'.'));
    let is_name = is_name && !name.is_empty() && severity::level(name).is_none();
    is_name.then(|| rest.strip_prefix(' ').unwrap_or(rest))
}

/// `Jan 1 12:00:00 HOST PROGRAM: TEXT`, before which a collector may have put fields of its own.
fn after_syslog_time(text: &str) -> Option<&str> {
    let (before, rest) = split_rare(text, " 0 0:0:0 ")?;
    let mut fields = before.split_ascii_whitespace().rev();
    fields.next().filter(|&month| is_date_name(month) && !before.starts_with([' ', '\t', '[']))?;
    let is_word = |field: &&str| field.contains(char::is_lowercase) && !is_date_name(field);
    let (values, words) = (fields.clone().filter(|&it| it == "0"), fields.filter(is_word));
    (words.count() <= values.count() / 2).then(|| after_sender(rest, true).unwrap_or(rest))
}

/// `HOST PROGRAM[ID]: TEXT`. Unless the time before it is `sure` to be syslog's, two words and a
/// colon may as well start a sentence.
fn after_sender(text: &str, sure: bool) -> Option<&str> {
    let (host, rest) = text.split_once(' ')?;
    if host.is_empty() || host.starts_with('[') || severity::level(bare(host)).is_some() {
        return None;
    }
    let (first, _) = text.split_once(": ").or_else(|| Some((text.strip_suffix(':')?, "")))?;
    let after = text.get(first.len() + 2..).unwrap_or_default();
    let spaces = first.matches(' ').count();
    if first.split(' ').skip(1).any(|word| severity::level(word).is_some()) {
        return None;
    }
    // A program's name may hold spaces, and be followed by that of a job.
    let has_id = first.contains("[0]") && first.ends_with([']', ')']) && spaces <= 4;
    let is_sure = sure || host == "0" || rest.starts_with("kernel:");
    (has_id || spaces <= 1 && is_sure).then_some(after)
}

pub fn is_date_name(word: &str) -> bool {
    let [first @ b'A'..=b'Z', second, third, ..] = *word.as_bytes() else { return false };
    let start = [first, second, third].map(|byte| byte.to_ascii_lowercase());
    let is_it = |name: &&str| {
        name.as_bytes().first_chunk() == Some(&start)
            && (word.len() == 3 || name.eq_ignore_ascii_case(word))
    };
    MONTHS.iter().chain(&WEEKDAYS).any(is_it)
}

/// `UTC`, `CEST` and the like, if they follow a time.
pub fn is_zone(word: &str) -> bool {
    let is_capitals = (3..=4).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_uppercase());
    let is_named = word.ends_with("ST") || word.ends_with("DT") || word.ends_with("ET");
    matches!(word, "UTC" | "GMT" | "AM" | "PM")
        || is_capitals && is_named && !matches!(word, "GET" | "SET" | "POST" | "HOST" | "TEST")
}

/// What a logger wrote before a message.
#[derive(Debug)]
pub struct Header<'a> {
    pub level: Option<Severity>,
    /// It has a time or a level, and not just a name in brackets.
    pub is_sure: bool,
    pub message: &'a str,
}

/// One part of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Clock,
    Value,
    Separator,
    /// Text in brackets, such as a thread's name.
    Group,
    /// A class, a module or a place in the code.
    Logger,
    Word,
}

/// Reads fields for as long as they look like a header's. Those that a message could start with
/// too, such as a number, are dropped only if a field follows that it could not.
pub fn read<'a>(text: &'a str, is_carried: bool, shape: &mut Shape) -> Header<'a> {
    if let Some(header) = glog(text, shape).or_else(|| dotnet(text)) {
        return header;
    }
    let mut header = Header { level: None, is_sure: false, message: text.trim_ascii_start() };
    let (mut rest, mut names, mut previous) = (header.message, 0, Field::Separator);
    let (mut has_time, mut has_logger) = (is_carried, false);
    // A sentence has begun, unless a level follows.
    let mut has_words = false;
    for _ in 0..MOST_FIELDS {
        let (field, after) = split_field(rest, previous);
        let next = after.trim_ascii_start();
        if field.is_empty() {
            break;
        }
        let kind = classify(field, previous);
        let level = header.level.is_none().then(|| match kind {
            Field::Group if field.ends_with(": 0]") && field.contains(CLOCK) => {
                severity::level(shape.ask(Question::Level, &field[field.len() - 2..]))
            }
            Field::Group => level_in_group(field),
            Field::Word if has_time && previous == Field::Value && field.len() == 1 => {
                severity::initial(field)
            }
            _ => level_in_word(field, after, has_time && !has_words),
        });
        let is_open = (header.is_sure || is_carried) && !has_words;
        let (mut next, mut is_last) = (next, false);
        let ends_header = match (level.flatten(), kind) {
            (Some(level), _) => {
                (header.level, has_words) = (Some(level), false);
                // Python's default is `LEVEL:logger:message`.
                if let [_, _, message] = rest.splitn(3, ':').collect::<Vec<_>>()[..]
                    && kind != Field::Group
                    && rest.len() - message.len() <= field.len()
                {
                    (next, is_last) = (message, true);
                }
                header.is_sure = true;
                true
            }
            (None, Field::Clock) => {
                (has_time, header.is_sure) = (has_time || !has_words, header.is_sure || !has_words);
                !has_words
            }
            (None, Field::Group) if !has_words && field.contains(CLOCK) => {
                (has_time, header.is_sure) = (true, true);
                true
            }
            (None, Field::Group) => {
                let is_uptime = field.trim_matches(['[', ']', ' ']) == "0";
                (is_open || is_uptime && !has_words) && after.starts_with([' ', '\t', ':'])
            }
            (None, Field::Separator) => {
                is_last = has_logger && header.level.is_some() && field != "|";
                is_open
            }
            (None, Field::Value) => is_open && (field.ends_with(':') || field == "*0"),
            (None, Field::Logger) => {
                has_logger = true;
                is_last = field.ends_with(':') && header.level.is_some() && !next.starts_with('[');
                let is_set_off = field.ends_with(':') || after.starts_with(['\t', '|']);
                is_open && (is_set_off || field.ends_with("#0"))
            }
            (None, Field::Word) if is_open && is_trace_id(field) && next.starts_with("0 ") => {
                next = next[1..].trim_ascii_start();
                true
            }
            (None, Field::Word) if is_open && after.starts_with('|') => true,
            // Python's and log4j's usual layouts name a logger between dashes.
            (None, Field::Word) if is_open && !has_logger && next.starts_with("- ") => {
                has_logger = true;
                false
            }
            (None, Field::Word) => {
                let is_capitals = !field.contains(char::is_lowercase);
                let is_name = has_time && !field.starts_with(char::is_uppercase);
                names += usize::from(!is_capitals);
                if header.level.is_some() || !is_capitals && (!is_name || names > MOST_NAMES) {
                    break;
                }
                has_words = true;
                false
            }
        };
        if ends_header && (next.contains(char::is_alphabetic) || level.flatten().is_some()) {
            header.message = next;
        }
        if is_last {
            break;
        }
        (rest, previous) = (next, kind);
    }
    header
}

/// `E0102 12:00:00.000000 7 file.go:12] TEXT`
fn glog<'a>(text: &'a str, shape: &mut Shape) -> Option<Header<'a>> {
    let (place, message) = text.strip_prefix("0 0:0:0 ")?.split_once(":0] ")?;
    (place.split_ascii_whitespace().count() == 2 && !place.contains('[')).then_some(())?;
    let level = severity::initial(shape.ask(Question::Initial, text))?;
    Some(Header { level: Some(level), is_sure: true, message })
}

/// `fail: CATEGORY[ID]`, as .NET's console logger writes it. Its other levels are the usual ones.
fn dotnet(text: &str) -> Option<Header<'_>> {
    let (level, message) = text.split_at_checked(4)?;
    let message = message.strip_prefix(": ").filter(|message| message.contains("[0]"))?;
    let level = if level == "fail" { Severity::Error } else { severity::level(level)? };
    Some(Header { level: Some(level), is_sure: true, message })
}

/// Whether a line is such a header and no more. Its message is on the next line.
pub fn is_category(text: &str) -> bool {
    dotnet(text).is_some_and(|it| it.message.ends_with("[0]") && !it.message.contains(' '))
}

fn split_field(text: &str, previous: Field) -> (&str, &str) {
    // Build services mark a line as `##[error]`.
    let marks = if text.starts_with("##[") { 2 } else { 0 };
    let is_group = text[marks..].starts_with(['[', '<'])
        || text.starts_with('(') && matches!(previous, Field::Group | Field::Clock);
    let group = is_group.then(|| group_length(&text[marks..])).flatten();
    let word = || match text.find([' ', '\t', '|', '[']).unwrap_or(text.len()) {
        0 => text.len().min(1),
        // Tomcat's loggers have names such as `o.a.c.c.C.[.[/].[servlet]`.
        end if text.as_bytes()[end - 1..].starts_with(b".[") => {
            text.find(' ').unwrap_or(text.len())
        }
        end => end,
    };
    text.split_at(group.map_or_else(word, |length| marks + length))
}

/// The length of the bracket that starts `text`, with all in it.
pub fn group_length(text: &str) -> Option<usize> {
    let open = *text.as_bytes().first()?;
    let close = match open {
        b'(' => b')',
        b'[' | b'{' | b'<' => open + 2,
        _ => return None,
    };
    let mut depth = 0;
    let closes = |&at: &usize| {
        depth += if text.as_bytes()[at] == open { 1 } else { -1 };
        depth == 0
    };
    memchr::memchr2_iter(open, close, text.as_bytes()).find(closes).map(|at| at + 1)
}

fn classify(field: &str, previous: Field) -> Field {
    let name = bare(field);
    let is_code = |byte: u8| byte.is_ascii_alphanumeric() || b"._$:#/-[]".contains(&byte);
    if field.len() > 1
        && field.starts_with(['[', '<', '(', '#'])
        && field.ends_with([']', '>', ')'])
    {
        Field::Group
    } else if !field.contains(char::is_alphanumeric) {
        Field::Separator
    } else if field.contains(CLOCK) && !field.contains(char::is_lowercase)
        || previous == Field::Clock && is_zone(name)
    {
        Field::Clock
    } else if field.contains('0') && !field.contains(char::is_lowercase) || is_date_name(name) {
        Field::Value
    } else if (name.trim_end_matches('.').contains(['.', '$']) || name.contains("::"))
        && name.bytes().all(is_code)
        && !severity::is_exception(name)
    {
        Field::Logger
    } else {
        Field::Word
    }
}

/// A field without the punctuation after it.
fn bare(field: &str) -> &str {
    field.trim_end_matches([':', ',', ';'])
}

fn is_capitals(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// `[error]`, `[core:warn]` or `[12:00:00 INFO name]`, but not `[error handler]`.
fn level_in_group(group: &str) -> Option<Severity> {
    let inside = group.trim_matches(['[', ']', '<', '>', '(', ')', '#', ' ']);
    let mut words = inside.split([' ', ':', '/']);
    let last = words.clone().next_back().filter(|_| !inside.contains(' '));
    let in_capitals = || words.find_map(|word| severity::level(word).filter(|_| is_capitals(word)));
    last.and_then(severity::level).or_else(in_capitals)
}

/// A level in capitals, or one that is set off from the message. `error reading x` and
/// `Error: x` are sentences, whose wording gives their severity.
fn level_in_word(field: &str, after: &str, follows_time: bool) -> Option<Severity> {
    let word = field.split(':').next().map(bare).unwrap_or_default();
    let word = word.rsplit('.').next().filter(|last| is_capitals(last)).unwrap_or(word);
    if word == "LOG" && field == "LOG:" {
        return Some(Severity::Info);
    }
    let level = severity::level(word)?;
    let is_set_off = after.starts_with(['\t', '|']) || after.starts_with("  ");
    let is_no_word = matches!(word, "info" | "debug" | "warn" | "Info" | "Debug" | "Warn");
    let is_level = is_capitals(word)
        || follows_time && (is_set_off || is_no_word)
        || is_no_word && field.ends_with(':');
    is_level.then_some(level)
}

fn is_trace_id(field: &str) -> bool {
    let name = Folded::new(field);
    matches!(name.as_str(), "traceid:" | "spanid:" | "trace_id:" | "span_id:" | "requestid:")
}
