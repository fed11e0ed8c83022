//! The headers of RFC 3164 and RFC 5424, of the files that rsyslog and busybox write, and of
//! Cisco's devices.

use fearless_simd::prelude::*;
use fearless_simd::{mask8x64, u8x64};

use crate::text::time::{MONTHS, WEEKDAYS};
use crate::token::search::{self, Pattern};

/// A syslog line, taken apart. What it does not name is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entry<'a> {
    pub priority: Option<u8>,
    pub time: Option<&'a str>,
    pub host: &'a str,
    pub program: &'a str,
    pub message: &'a str,
}

const DATE: &str = "0000-00-00T00:";
/// The last is that of OpenWrt's `logread`.
const TIMES: [&str; 6] = [
    DATE,
    "Mmm 00 00:00:00",
    "Mmm  0 00:00:00",
    "Mmm 0 00:00:00",
    "Mmm 00 0000 00:00:00",
    "Www Mmm ?0 00:00:00 0000",
];
const LEVELS: [&str; 11] = [
    "emerg", "panic", "alert", "crit", "err", "error", "warn", "warning", "notice", "info", "debug",
];
/// A Cisco header has at most this many words.
const LONGEST_CISCO_HEADER: usize = 14;

/// `None` if the line has neither a priority nor a timestamp.
pub fn parse(line: &str) -> Option<Entry<'_>> {
    let rest = after_priority(line);
    let priority = rest.and_then(|rest| line[1..line.len() - rest.len() - 1].parse().ok());
    Some(Entry { priority, ..parse_header(line, rest)? })
}

/// `rest` is what follows the line's priority, if it has one.
fn parse_header<'a>(line: &'a str, rest: Option<&'a str>) -> Option<Entry<'a>> {
    let header = rest.unwrap_or(line);
    let standard = rest.and_then(modern).or_else(|| traditional(header));
    let entry = match (standard, cisco(header)) {
        // Where both fit, the time has a zone or a year that a host would not be followed by.
        (Some(entry), Some(own)) if own.message.len() < entry.message.len() => {
            Entry { message: own.message, ..entry }
        }
        (Some(entry), _) => entry,
        (None, Some(own)) => return Some(own),
        (None, None) => return rest.map(|message| Entry { message, ..Entry::default() }),
    };
    // A relay puts its own header before a Cisco device's.
    let message = cisco(entry.message).map_or(entry.message, |relayed| relayed.message);
    Some(Entry { message, ..entry })
}

/// Whether a line starts with a priority or a timestamp, or `None` if more is needed to tell.
#[inline]
pub fn may_start(line: &[u8]) -> Option<bool> {
    // Most lines are ruled out by where a date or a name of three letters would end.
    if matches!(line, [first, _, _, fourth, fifth, ..] if *first != b'<' && *fourth != b' ' && *fifth != b'-')
        || line.first() == Some(&b' ')
    {
        return Some(false);
    }
    let mut fitting = ["<0"].iter().chain(&TIMES).filter(|shape| begins(line, shape)).peekable();
    let none = fitting.peek().is_none();
    let whole = fitting.any(|shape| line.len() >= shape.len());
    (none || whole).then_some(whole)
}

/// A line feed before a digit, `<` or a capital, and a few other signs.
struct BeforeHeader;

impl Pattern for BeforeHeader {
    #[inline(always)]
    fn may_match<S: Simd>(block: u8x64<S>) -> mask8x64<S> {
        block.simd_eq(b'\n')
    }

    #[inline(always)]
    fn matches<S: Simd>(block: u8x64<S>, next: u8x64<S>) -> u64 {
        (Self::may_match(block) & (next - b'0').simd_le(b'Z' - b'0')).to_bitmask()
    }
}

/// Whether [`may_start`] is sure of some line of a text.
pub fn may_start_any_line(text: &[u8]) -> bool {
    let next = |&start: &usize| search::find::<BeforeHeader>(text, start).map(|end| end + 1);
    std::iter::successors(Some(0), next).any(|start| may_start(&text[start..]) == Some(true))
}

/// Whether a line of unknown format has a syslog header, and not just a timestamp and a level.
pub fn has_header(line: &str) -> bool {
    sender(line).is_some()
}

/// The host and the program of a line that [has a header](has_header). Both may be empty.
#[inline]
pub fn sender(line: &str) -> Option<(&str, &str)> {
    let is_level = |word: &str| {
        let word = word.trim_matches(['[', ']']);
        LEVELS.iter().chain(&["trace", "fatal", "critical"]).any(|it| it.eq_ignore_ascii_case(word))
    };
    let names_sender = |entry: &Entry| {
        !entry.program.is_empty()
            && !is_level(if entry.host.is_empty() { entry.program } else { entry.host })
    };
    let entry = if fits(line, "<0") { parse(line) } else { traditional(line).filter(names_sender) };
    entry.map(|entry| (entry.host, entry.program))
}

fn after_priority(line: &str) -> Option<&str> {
    let rest = line.strip_prefix('<')?;
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    rest[digits..].strip_prefix('>').filter(|_| (1..=3).contains(&digits))
}

/// `1 TIME HOST APP PROCID MSGID STRUCTURED-DATA MESSAGE`
fn modern(header: &str) -> Option<Entry<'_>> {
    let (time, rest) = word(header.strip_prefix("1 ")?);
    if time != "-" && !fits(time, DATE) {
        return None;
    }
    let (host, from_program) = word(rest);
    let (program, rest) = word(from_program);
    let rest = word(word(rest).1).1;
    let rest = rest.strip_prefix('-').or_else(|| after_structured_data(rest))?;
    let message = rest.strip_prefix(' ').unwrap_or(rest).trim_start_matches('\u{feff}');
    // A relay may have taken a mnemonic for the program's name.
    let (program, message) =
        if is_mnemonic(program) { ("", from_program) } else { (program, message) };
    let [host, program] = [host, program].map(|name| if name == "-" { "" } else { name });
    Some(Entry { time: (time != "-").then_some(time), host, program, message, priority: None })
}

fn after_structured_data(text: &str) -> Option<&str> {
    let bytes = text.strip_prefix('[')?.as_bytes();
    let (mut at, mut quoted) = (0, false);
    loop {
        match bytes.get(at)? {
            b'\\' if quoted => at += 1,
            b'"' => quoted = !quoted,
            b']' if !quoted && bytes.get(at + 1) != Some(&b'[') => return Some(&text[at + 2..]),
            _ => {}
        }
        at += 1;
    }
}

/// `TIME HOST TAG: MESSAGE`, where local senders leave out the host, and some the tag. busybox
/// writes `FACILITY.LEVEL` before the tag.
fn traditional(header: &str) -> Option<Entry<'_>> {
    let shape = match header.as_bytes().first()? {
        b'0'..=b'9' => fits(header, DATE).then_some(DATE),
        _ if fits(header, "Mmm ") => TIMES.into_iter().find(|shape| fits(header, shape)),
        _ => None,
    }?;
    let (time, rest) = header.split_at(shape.len() + word(&header[shape.len()..]).0.len());
    let rest = rest.trim_start_matches(' ');
    let (host, rest) = match word(rest) {
        (first, _) if is_tag(first) || is_mnemonic(first) || is_selector(first) => ("", rest),
        host_and_rest => host_and_rest,
    };
    let (rest, next) = match word(rest) {
        (selector, rest) if is_selector(selector) => (rest, word(rest)),
        next => (rest, next),
    };
    let (tag, message) = if is_tag(next.0) { next } else { ("", rest) };
    let program = tag[..tag.bytes().take_while(|&byte| byte != b'[').count()].trim_end_matches(':');
    Some(Entry {
        time: Some(time),
        host,
        program,
        message: message.trim_start_matches('\u{feff}'),
        priority: None,
    })
}

/// `SEQUENCE: HOST: *TIME ZONE: %MNEMONIC: MESSAGE`, where any part before the mnemonic may be
/// missing. The message starts at the mnemonic, or else after the time.
fn cisco(header: &str) -> Option<Entry<'_>> {
    // Without a mnemonic, only a sequence number or a clock's mark shows whose it is.
    let start = header.trim_start_matches(' ');
    let digits = start.bytes().take_while(u8::is_ascii_digit).count();
    let is_sequence = digits > 0 && word(&start[digits..]).0 == ":";
    let is_own = is_sequence || start.starts_with(['*', '.']);
    if !is_own && memchr::memchr(b'%', header.as_bytes()).is_none() {
        return None;
    }
    let (mut rest, mut entry) = (header, Entry::default());
    let (mut time_start, mut has_clock, mut has_number) = (None, false, false);
    let mut after_time = None;
    for _ in 0..LONGEST_CISCO_HEADER {
        rest = rest.trim_start_matches(' ');
        let (part, after) = word(rest);
        if is_mnemonic(part) {
            return (has_number || rest.len() == header.len())
                .then_some(Entry { message: rest, ..entry });
        }
        // IOS XR glues the name of its node to the month.
        let name = part.trim_end_matches(':');
        let month = name.rsplit([':', '*', '.']).next().filter(|name| is_name(name, &MONTHS));
        let is_numeric = name.contains(|c: char| c.is_ascii_digit());
        if month.is_none() && !is_numeric && !part.ends_with(':') && !after.starts_with(':') {
            break;
        }
        let is_year = || name.len() == 4 && fits(part, "0000") && !part.ends_with(':');
        if let Some(start) = month.or_else(|| is_year().then_some(name)) {
            time_start.get_or_insert(header.len() - rest.len() + name.len() - start.len());
        } else if time_start.is_none() && name.starts_with(char::is_alphabetic) {
            entry.host = name;
        }
        (has_number, has_clock) = (has_number || is_numeric, has_clock || fits(part, "00:00:00"));
        if has_clock && part.ends_with(':') && after_time.is_none() {
            let end = header.len() - rest.len() + name.len();
            entry.time = time_start.map(|start| &header[start..end]);
            after_time = Some(is_own.then_some(Entry { message: after, ..entry }));
        }
        rest = after;
    }
    after_time?
}

/// Whether `text` starts like `shape`.
#[inline(always)]
pub(super) fn fits(text: &str, shape: &str) -> bool {
    text.len() >= shape.len() && begins(text.as_bytes(), shape)
}

/// Whether `text` is like `shape` as far as both go. In that, `0` is any digit, `?` a digit or a
/// space, `Mmm` a capital and two letters, and `Www` a weekday.
#[inline(always)]
fn begins(text: &[u8], shape: &str) -> bool {
    let like = |(&byte, wanted): (&u8, u8)| match wanted {
        b'0' => byte.is_ascii_digit(),
        b'?' => byte.is_ascii_digit() || byte == b' ',
        b'M' | b'W' => byte.is_ascii_uppercase(),
        b'm' | b'w' => byte.is_ascii_alphabetic(),
        _ => byte == wanted,
    };
    let weekday = || text.get(..3).and_then(|name| str::from_utf8(name).ok());
    text.iter().zip(shape.bytes()).all(like)
        && (!shape.starts_with('W') || weekday().is_none_or(|name| is_name(name, &WEEKDAYS)))
}

fn is_name(word: &str, names: &[&str]) -> bool {
    word.len() == 3 && names.iter().any(|name| name[..3].eq_ignore_ascii_case(word))
}

#[inline]
fn is_tag(word: &str) -> bool {
    let has_id = |process: &[u8]| match process.iter().rposition(|&byte| byte == b'[') {
        Some(open @ 1..) => process.get(open + 1).is_some_and(u8::is_ascii_digit),
        _ => false,
    };
    (word.ends_with(':') || word.as_bytes().strip_suffix(b"]").is_some_and(has_id))
        && !is_mnemonic(word)
}

/// `%FACILITY-SEVERITY-NAME`, which says what happened and so is part of the message.
fn is_mnemonic(word: &str) -> bool {
    let is_severity = |part: &[u8]| matches!(part, [b'-', b'0'..=b'7', b'-']);
    matches!(word.as_bytes(), [b'%', b'A'..=b'Z', rest @ ..] if rest.windows(3).any(is_severity))
}

/// `FACILITY.LEVEL`, such as `user.notice`.
#[inline]
fn is_selector(word: &str) -> bool {
    const FACILITIES: &str = "kern user mail daemon auth syslog lpr news uucp cron authpriv ftp \
        security mark local0 local1 local2 local3 local4 local5 local6 local7";
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.bytes().position(|byte| byte == b'.').is_some_and(|dot| {
            LEVELS.contains(&&word[dot + 1..]) && FACILITIES.split(' ').any(|it| it == &word[..dot])
        })
}

/// The text before the first space, and that after it.
#[inline]
fn word(text: &str) -> (&str, &str) {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    // Words are too short for a call to `memchr`, so eight bytes are tried at a time.
    let (chunks, rest) = text.as_bytes().as_chunks();
    let in_chunks = chunks.iter().enumerate().find_map(|(index, &bytes)| {
        let others = u64::from_le_bytes(bytes) ^ (ONES * u64::from(b' '));
        let spaces = others.wrapping_sub(ONES) & !others & ONES << 7;
        (spaces != 0).then(|| 8 * index + spaces.trailing_zeros() as usize / 8)
    });
    let in_rest = || rest.iter().position(|&byte| byte == b' ').map(|at| 8 * chunks.len() + at);
    in_chunks.or_else(in_rest).map_or((text, ""), |end| (&text[..end], &text[end + 1..]))
}
