//! Deletes what a reader never sees: terminal escape sequences, soft hyphens and word joiners.

const ESCAPE: u8 = 0x1b;
/// An operating system command that is still open after this many bytes is text.
const LONGEST_COMMAND: usize = 4096;

/// `text` without them. It is copied to `scratch` only if there are any.
pub fn without_unseen<'a>(text: &'a str, scratch: &'a mut String) -> &'a str {
    let bytes = text.as_bytes();
    let mut copied = 0;
    scratch.clear();
    for at in memchr::memchr3_iter(ESCAPE, 0xc2, 0xe2, bytes) {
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
    let skip = |from: usize, low: u8, high: u8| {
        from + bytes[from..].iter().take_while(|byte| (low..=high).contains(byte)).count()
    };
    let closed = |at: usize, low: u8| (low..=b'~').contains(bytes.get(at)?).then_some(at + 1);
    match bytes {
        [0xc2, 0xad, ..] => Some(2),
        [0xe2, 0x81, 0xa0, ..] => Some(3),
        [ESCAPE, b'[', ..] => closed(skip(skip(2, b'0', b'?'), b' ', b'/'), b'@'),
        [ESCAPE, b' '..=b'/', ..] => closed(skip(1, b' ', b'/'), b'0'),
        [ESCAPE, b']', ..] => {
            let command = &bytes[..bytes.len().min(LONGEST_COMMAND)];
            let end = 2 + memchr::memchr3(0x07, ESCAPE, b'\n', &command[2..])?;
            match command[end..] {
                [0x07, ..] => Some(end + 1),
                [ESCAPE, b'\\', ..] => Some(end + 2),
                _ => None,
            }
        }
        _ => None,
    }
}
