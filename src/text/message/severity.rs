//! The levels, statuses and words that show how bad an event is.

use crate::model::Severity;

const LONGEST_FOLDED: usize = 16;

/// A short word in lowercase, for matching.
pub enum Folded<'a> {
    AsWritten(&'a str),
    Copied([u8; LONGEST_FOLDED], usize),
}

impl<'a> Folded<'a> {
    /// A longer word becomes empty.
    #[inline]
    pub fn new(word: &'a str) -> Self {
        let word = if word.len() <= LONGEST_FOLDED { word } else { "" };
        if !word.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Self::AsWritten(word);
        }
        let mut bytes = [0; LONGEST_FOLDED];
        bytes.iter_mut().zip(word.bytes()).for_each(|(to, from)| *to = from.to_ascii_lowercase());
        Self::Copied(bytes, word.len())
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        match self {
            Self::AsWritten(word) => word,
            Self::Copied(bytes, length) => str::from_utf8(&bytes[..*length]).unwrap_or_default(),
        }
    }
}

/// The severity that a logger's level names, in any case.
pub fn level(word: &str) -> Option<Severity> {
    Some(match Folded::new(word).as_str() {
        "fatal" | "critical" | "crit" | "emerg" | "emergency" | "alert" | "panic" | "dpanic"
        | "ftl" | "fata" => Severity::Fatal,
        "error" | "err" | "severe" | "erro" | "eror" => Severity::Error,
        "warn" | "warning" | "wrn" => Severity::Warn,
        "info" | "information" | "informational" | "notice" | "inf" => Severity::Info,
        "debug" | "trace" | "verbose" | "fine" | "finer" | "finest" | "dbg" | "debu" | "dbug"
        | "trce" | "trc" | "vrb" => Severity::Debug,
        _ => return None,
    })
}

/// A level of one letter, as Android, glog and MongoDB write it.
pub fn initial(letter: &str) -> Option<Severity> {
    Some(match letter {
        "F" => Severity::Fatal,
        "E" => Severity::Error,
        "W" => Severity::Warn,
        "I" => Severity::Info,
        "D" | "V" => Severity::Debug,
        _ => return None,
    })
}

/// The value of a field that holds a level: a name, a syslog priority, or a number of Bunyan's.
pub fn level_field(value: &str) -> Option<Severity> {
    let number = |number: u8| match number {
        0..=7 => Severity::of_priority(number),
        8..=29 => Severity::Debug,
        30..=39 => Severity::Info,
        40..=49 => Severity::Warn,
        50..=59 => Severity::Error,
        _ => Severity::Fatal,
    };
    level(value).or_else(|| initial(value)).or_else(|| value.parse().ok().map(number))
}

/// An HTTP status that is in use. Exit codes such as 137 and 255 are not.
#[inline]
pub fn status(value: &str) -> Option<u16> {
    let digits @ [b'1'..=b'5', b'0'..=b'9', b'0'..=b'9'] = value.as_bytes() else { return None };
    let number = digits.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0'));
    matches!(number, 100..=103 | 200..=208 | 300..=308 | 400..=499 | 500..=530).then_some(number)
}

/// What an event says of itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signs {
    /// The worst of its priority and its levels.
    pub stated: Option<Severity>,
    pub status: Option<u16>,
    pub wording: Severity,
}

impl Signs {
    /// Servers log every request at one level, so a server's error outweighs that level.
    #[inline]
    pub fn severity(self) -> Severity {
        match (self.stated, self.status) {
            (stated, Some(500..)) => stated.unwrap_or_default().max(Severity::Error),
            (Some(stated), _) => stated,
            (None, Some(400..)) => Severity::Warn,
            (None, Some(_)) => Severity::Info,
            (None, None) => self.wording,
        }
    }
}

/// What a word of a message suggests, after the word `before` it. Both are in lowercase.
pub fn wording(before: &str, word: &str) -> Severity {
    match (before, word) {
        ("no" | "without" | "zero" | "non", _) if word != "such" => Severity::None,
        (
            _,
            "fatal" | "panic" | "panicked" | "segfault" | "sigsegv" | "oom-killer" | "oomkilled",
        )
        | ("segmentation", "fault")
        | ("core", "dumped") => Severity::Fatal,
        (_, "error" | "errors" | "err" | "exception" | "traceback" | "unhandled" | "uncaught")
        | (_, "fail" | "fails" | "failed" | "failure" | "failures" | "crash" | "crashed")
        | (_, "refused" | "denied" | "unreachable" | "unavailable" | "aborted" | "deadlock")
        | (_, "cannot" | "can't" | "couldn't" | "unable" | "corrupt" | "corrupted")
        | ("could", "not")
        | ("timed", "out")
        | ("of", "memory")
        | ("no", "such")
        | ("space", "left")
        | ("broken", "pipe")
        | ("deadline", "exceeded") => Severity::Error,
        (
            _,
            "warn" | "warning" | "warnings" | "deprecated" | "retrying" | "invalid" | "timeout",
        )
        | (_, "unexpected" | "rejected")
        | ("not", "found")
        | ("connection", "reset" | "lost") => Severity::Warn,
        _ => Severity::None,
    }
}

/// Whether a name is that of an exception's class.
pub fn is_exception(name: &str) -> bool {
    let class = name.rsplit('.').next().unwrap_or_default();
    let is_thrown = |class: &str| {
        ["Error", "Exception", "Throwable"].iter().any(|suffix| class.ends_with(suffix))
            || name.contains('.') && class.ends_with("Failure")
    };
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._$".contains(&byte))
        && class.split('$').any(is_thrown)
}
