//! The headers of RFC 3164 and RFC 5424, and of the files that rsyslog writes.

/// A syslog line, taken apart.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub time: Option<&'a str>,
    pub message: &'a str,
}

/// `None` if the line has neither a priority nor a timestamp.
pub fn parse(line: &str) -> Option<Entry<'_>> {
    let Some(rest) = after_priority(line) else {
        return traditional(line);
    };
    modern(rest).or_else(|| traditional(rest)).or(Some(Entry { time: None, message: rest }))
}

fn after_priority(line: &str) -> Option<&str> {
    let rest = line.strip_prefix('<')?;
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    rest[digits..].strip_prefix('>').filter(|_| (1..=3).contains(&digits))
}

/// `1 TIME HOST APP PROCID MSGID STRUCTURED-DATA MESSAGE`
fn modern(header: &str) -> Option<Entry<'_>> {
    let (time, mut rest) = word(header.strip_prefix("1 ")?);
    if time != "-" && !fits(time, DATE) {
        return None;
    }
    for _ in 0..4 {
        rest = word(rest).1;
    }
    let rest = rest.strip_prefix('-').or_else(|| after_structured_data(rest))?;
    let message = rest.strip_prefix(' ').unwrap_or(rest).trim_start_matches('\u{feff}');
    Some(Entry { time: (time != "-").then_some(time), message })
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

/// `TIME HOST TAG: MESSAGE`, where local senders leave out the host, and some the tag.
fn traditional(header: &str) -> Option<Entry<'_>> {
    let (time, rest) = header.split_at(time_length(header)?);
    let (first, after_host) = word(rest.trim_start_matches(' '));
    let message = match word(after_host) {
        _ if is_tag(first) => after_host,
        (second, after_tag) if is_tag(second) => after_tag,
        _ => after_host,
    };
    Some(Entry { time: Some(time), message: message.trim_start_matches('\u{feff}') })
}

const DATE: &str = "0000-00-00T00:";

fn time_length(header: &str) -> Option<usize> {
    const SHAPES: [&str; 5] =
        [DATE, "Aaa 00 00:00:00", "Aaa  0 00:00:00", "Aaa 0 00:00:00", "Aaa 00 0000 00:00:00"];
    let shape = SHAPES.into_iter().find(|shape| fits(header, shape))?;
    Some(shape.len() + word(&header[shape.len()..]).0.len())
}

/// Whether `text` starts like `shape`, in which `0` is any digit, and `A` and `a` any letter.
fn fits(text: &str, shape: &str) -> bool {
    text.len() >= shape.len()
        && text.bytes().zip(shape.bytes()).all(|(byte, wanted)| match wanted {
            b'0' => byte.is_ascii_digit(),
            b'A' | b'a' => byte.is_ascii_alphabetic(),
            _ => byte == wanted,
        })
}

fn is_tag(word: &str) -> bool {
    let process = word.strip_suffix(']').and_then(|word| word.rsplit_once('['));
    word.ends_with(':') || process.is_some_and(|(name, id)| !name.is_empty() && fits(id, "0"))
}

fn word(text: &str) -> (&str, &str) {
    match text.bytes().position(|byte| byte == b' ') {
        Some(end) => (&text[..end], &text[end + 1..]),
        None => (text, ""),
    }
}
