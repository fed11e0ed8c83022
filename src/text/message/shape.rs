//! A line's shape: the line with a `0` for each run of letters, digits and joining signs that holds
//! a digit. `took 12ms on db-7.local` has the shape `took 0 on 0`.

use super::shaper::Shaped;

/// Only this much of a line decides its message.
pub const READ_BYTES: usize = 2048;
/// What stands for a value in a shape. No other digit is left in one.
pub const VALUE: u8 = b'0';

/// Something that a rule needs to know of a value, which the shape does not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// The value, if it is an HTTP status.
    Status,
    /// The value, if it is zero.
    Zero,
    /// Its first letter.
    Initial,
    /// The value, if it ends in a letter, as a name does and a number or an id mostly does not.
    Name,
    /// The level before its first slash, as in Celery's `ERROR/Worker-1`.
    Level,
}

impl Question {
    /// The answer is empty if the value is no such thing.
    #[inline(always)]
    pub fn answer(self, value: &str) -> &str {
        match self {
            Self::Status if super::severity::status(value).is_some() => value,
            Self::Zero if value.trim_end_matches('.') == "0" => value,
            Self::Initial if value.starts_with(|c: char| c.is_ascii_alphabetic()) => &value[..1],
            Self::Name if value.contains('.') && value.ends_with(char::is_alphabetic) => value,
            Self::Level => {
                let word = value.split('/').next();
                word.filter(|word| super::severity::level(word).is_some()).unwrap_or_default()
            }
            _ => "",
        }
    }
}

/// A shape, for rules that may ask about its values. It notes what they ask.
pub struct Shape<'a> {
    pub text: &'a str,
    line: Shaped<'a>,
    pub asked: Vec<(Question, usize)>,
}

impl<'a> Shape<'a> {
    pub fn new(line: Shaped<'a>) -> Self {
        let text = str::from_utf8(line.shape()).unwrap_or_default();
        Self { text, line, asked: vec![] }
    }

    /// Asks about the value that starts `part`, which is a slice of the shape.
    pub fn ask(&mut self, question: Question, part: &str) -> &'a str {
        if part.as_bytes().first() != Some(&VALUE) {
            return "";
        }
        let before = &self.text.as_bytes()[..part.as_ptr().addr() - self.text.as_ptr().addr()];
        let index = memchr::memchr_iter(VALUE, before).count();
        if !self.asked.contains(&(question, index)) {
            self.asked.push((question, index));
        }
        question.answer(self.line.value(index))
    }

    pub fn status(&mut self, part: &str) -> Option<u16> {
        self.ask(Question::Status, part).parse().ok()
    }
}
