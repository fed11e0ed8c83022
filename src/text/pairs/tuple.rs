//! Tuples as Spark saves them: `('word', 3)` from Python, and `(word,3)` from Scala and Java.

use std::borrow::Cow;
use std::str::Chars;

use super::{BadRow, Pair, PairRow, count, row};

/// `inside` is what stands between the parentheses.
pub fn parse(inside: &str) -> Result<PairRow<'_>, BadRow> {
    let (key, last) = inside.rsplit_once(',').ok_or(BadRow::NoCount)?;
    // Python 2 ends a long integer in L.
    let Some(count) = count(last.trim_end().trim_end_matches('L'))? else {
        return Ok(PairRow::Nothing);
    };
    let (key, spaced) = (key.trim(), last.starts_with(char::is_whitespace));
    let as_written = || Cow::from(key);
    match (python_string(key), spaced) {
        (Some(word), true) => row(word, count, PairRow::Pair),
        (Some(word), false) => match row(word, count, PairRow::Pair) {
            Ok(PairRow::Pair(unquoted)) if !key.contains('\0') => Ok(PairRow::Either {
                scala: Pair { label: None, word: as_written(), count },
                unquoted,
            }),
            _ => row(as_written(), count, PairRow::Scala),
        },
        (None, true) if key.contains(',') => Err(BadRow::Columns),
        (None, true) if key.starts_with(['\'', '"']) || key.ends_with(['\'', '"']) => {
            Err(BadRow::Quotes)
        }
        (None, true) => row(as_written(), count, PairRow::Pair),
        (None, false) => row(as_written(), count, PairRow::Scala),
    }
}

/// The value of one string literal, as `repr` writes it in Python 3, or in Python 2 after a `u`.
fn python_string(literal: &str) -> Option<Cow<'_, str>> {
    let literal = literal.strip_prefix('u').unwrap_or(literal);
    let quote = literal.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    let inside = literal[1..].strip_suffix(quote)?;
    if !inside.contains(['\\', quote]) {
        return Some(inside.into());
    }
    let (mut chars, mut value) = (inside.chars(), String::new());
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => escaped(&mut chars)?,
            _ if c == quote => return None,
            _ => c,
        });
    }
    Some(value.into())
}

fn escaped(chars: &mut Chars) -> Option<char> {
    let digits = match chars.next()? {
        c @ ('\\' | '\'' | '"') => return Some(c),
        't' => return Some('\t'),
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    char::from_u32(
        (0..digits).try_fold(0, |code, _| Some(code * 16 + chars.next()?.to_digit(16)?))?,
    )
}
