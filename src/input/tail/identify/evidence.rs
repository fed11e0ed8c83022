//! Whether a text could have been written twice.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Workers begin with the same few lines. This many different ones are more than a few.
const MANY_LINES: usize = 16;
/// So is this much text in lines that are long.
const MANY_BYTES: usize = 4096;

/// A time of day that follows a date, or a Unix time of this century.
static TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\d[ T:_]\d\d:\d\d|\b1\d{9}").expect("the pattern is valid"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Evidence {
    /// Its lines say when they were written, so no later run writes them again.
    pub dated: bool,
    pub variety: Variety,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variety {
    /// Most of its lines are the same few.
    Repeating,
    Short,
    Varied,
}

impl Evidence {
    pub fn of(text: &[u8]) -> Self {
        let lines = || text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let different: HashSet<_> = lines().collect();
        let long = || different.iter().map(|line| line.len()).sum::<usize>() >= MANY_BYTES;
        let variety = match different.len() {
            count if count >= MANY_LINES || long() && !is_periodic(text) => Variety::Varied,
            count if count * 2 < lines().count() || long() => Variety::Repeating,
            _ => Variety::Short,
        };
        // A banner may quote one date, and a stack trace has none.
        let dated = different.iter().filter(|line| has_time(line)).count();
        let dated = variety != Variety::Repeating && dated > 0 && dated * 4 >= different.len();
        Self { dated, variety }
    }

    pub fn is_distinctive(self) -> bool {
        self.dated || self.variety == Variety::Varied
    }
}

pub fn has_time(text: &[u8]) -> bool {
    TIME.is_match(text)
}

/// The last timestamp, from its hour to its end.
pub fn last_time(text: &[u8]) -> Option<&[u8]> {
    let found = TIME.find_iter(text).last()?;
    let rest =
        text[found.end()..].iter().take_while(|it| it.is_ascii_digit() || b":.,".contains(it));
    Some(&text[found.start() + 2..found.end() + rest.count()])
}

fn is_periodic(text: &[u8]) -> bool {
    memchr::memmem::find_iter(text, &text[..text.len() / 4]).nth(1).is_some()
}
