//! Rows whose word and count are parted by a tab, a comma or a semicolon.

use std::borrow::Cow;

use super::{BadRow, Pair, PairRow, count, row};
use crate::text::time::MONTHS;

/// Whether a spreadsheet would run `text` as a formula, were its leading apostrophes gone. CSV
/// gives such text one more apostrophe, which a reader can therefore always take off again.
pub fn needs_formula_guard(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// A label, if there is one, and a word.
type Key<'a> = (Option<Cow<'a, str>>, Cow<'a, str>);

/// `line` is trimmed.
pub fn parse(line: &str) -> Result<PairRow<'_>, BadRow> {
    // Spreadsheets pad rows with empty cells.
    let line = line.trim_end_matches(|c: char| c == ',' || c == ';' || c.is_whitespace());
    if line.is_empty() || line == "sep=" {
        return Ok(PairRow::Nothing);
    }
    // A listing quotes nothing, so a tab counts unless a quoted word and a comma are around it.
    match line.rsplit_once('\t') {
        Some((key, last)) if !(line.starts_with('"') && closes_word(last)) => tabbed(key, last),
        _ => separated(line.trim_start_matches('\u{feff}')),
    }
}

fn closes_word(text: &str) -> bool {
    let before_count = text.trim_end_matches(|c: char| c.is_ascii_digit());
    before_count.ends_with("\",") || before_count.ends_with("\";")
}

fn tabbed<'a>(key: &'a str, last: &str) -> Result<PairRow<'a>, BadRow> {
    let quoted_count = unquoted(last.trim());
    let Some(count) = count(quoted_count.as_deref().unwrap_or(last))? else {
        return Ok(PairRow::Nothing);
    };
    if key.trim().contains('\t') {
        return Err(BadRow::Columns);
    }
    let key = key.trim();
    // Only a writer that quotes its counts is known to quote its words.
    let (label, word) = date_and_word(quoted_count.and(unquoted(key)).unwrap_or(key.into()));
    row(word, count, |pair| PairRow::Pair(Pair { label, ..pair }))
}

fn separated(line: &str) -> Result<PairRow<'_>, BadRow> {
    let at = last_separator(line).ok_or(BadRow::NoCount)?;
    let (key, separator, last) = (line[..at].trim(), &line[at..=at], line[at + 1..].trim());
    let Some(count) = count(unquoted(last).as_deref().unwrap_or(last))? else {
        return Ok(PairRow::Nothing);
    };
    let (label, word) = label_and_word(key, separator)?;
    let word = match word.strip_prefix('\'') {
        Some(guarded) if needs_formula_guard(guarded) => guarded.to_owned().into(),
        _ => word,
    };
    row(word, count, |pair| PairRow::Pair(Pair { label, ..pair }))
}

/// Where the separator before the last field is. That field may be quoted.
fn last_separator(line: &str) -> Option<usize> {
    let opening = line.strip_suffix('"').and_then(|inside| inside.rfind('"'));
    line[..opening.unwrap_or(line.len())].rfind([',', ';'])
}

fn label_and_word<'a>(key: &'a str, separator: &str) -> Result<Key<'a>, BadRow> {
    // In `a;1,234` either sign could be the separator.
    let has_columns = |text: &str| {
        let other = text.rsplit_once([',', ';']).map(|(_, after)| after.trim());
        text.contains(separator)
            || other.is_some_and(|after| after.bytes().all(|byte| byte.is_ascii_digit()))
    };
    if let Some(word) = unquoted(key) {
        return Ok(date_and_word(word));
    }
    let (label, word) = match key.split_once(char::is_whitespace) {
        Some((label, word)) => (Some(label), word.trim_start()),
        None => (None, key),
    };
    match unquoted(word) {
        Some(word) if !label.is_some_and(has_columns) => Ok((label.map(Cow::from), word)),
        _ if has_columns(key) => Err(BadRow::Columns),
        _ if key.is_empty() => Err(BadRow::NoWord),
        _ if key.starts_with('"') || word.starts_with('"') => Err(BadRow::Quotes),
        // Spreadsheets write `New York,3` without quotes, so a space alone proves no label.
        _ if word.contains(char::is_whitespace) || label.is_some_and(has_no_digit) => {
            Err(BadRow::LabelOrWord(key.into()))
        }
        _ => Ok((label.map(Cow::from), word.into())),
    }
}

fn has_no_digit(text: &str) -> bool {
    !text.contains(|c: char| c.is_ascii_digit())
}

/// A field that may hold spaces is one word, unless it starts like `Jan-01 ` or `2026-01-01 `.
fn date_and_word(field: Cow<'_, str>) -> Key<'_> {
    match field.split_once(' ') {
        Some((date, word)) if is_date(date) && !word.trim().is_empty() => {
            (Some(date.to_owned().into()), word.trim_start().to_owned().into())
        }
        _ => (None, field),
    }
}

fn is_date(text: &str) -> bool {
    let parts = || text.split(['-', '/']);
    let numbers = parts().filter(|part| part.parse::<u16>().is_ok()).count();
    let is_month = |part: &&str| MONTHS.iter().any(|month| month[..3].eq_ignore_ascii_case(part));
    let months = parts().filter(is_month).count();
    matches!((numbers, months), (3, 0) | (1 | 2, 1)) && parts().count() == numbers + months
}

/// What is inside a field that is quoted as RFC 4180 has it.
fn unquoted(field: &str) -> Option<Cow<'_, str>> {
    let inside = field.strip_prefix('"')?.strip_suffix('"')?;
    if !inside.contains('"') {
        return Some(inside.into());
    }
    let all_doubled = !inside.split("\"\"").any(|piece| piece.contains('"'));
    all_doubled.then(|| inside.replace("\"\"", "\"").into())
}
