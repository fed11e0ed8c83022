//! Reads rows that already hold a word and its count. Each row is judged by itself.

mod delimited;
#[cfg(test)]
mod tests;
mod tuple;

use std::borrow::Cow;

use serde::Deserialize;

pub use delimited::needs_formula_guard;

/// Words by which a header names the column of counts.
const COUNT_NAMES: &str = "count counts cnt wordcount total totals sum freq frequency frequencies \
    occurrences occurrence number num value amount times hits tally";
/// The same, if they are the whole name. Spark calls a column `_2` or `_c1` if nobody names it.
const SHORT_COUNT_NAMES: [&str; 3] = ["n", "_2", "_c1"];

/// A word as written, and its count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair<'a> {
    /// What stands before the word, such as a date.
    pub label: Option<Cow<'a, str>>,
    /// Not empty, and free of NUL, CR and LF.
    pub word: Cow<'a, str>,
    pub count: u64,
}

impl Pair<'_> {
    pub fn into_owned(self) -> Pair<'static> {
        let label = self.label.map(|label| label.into_owned().into());
        Pair { label, word: self.word.into_owned().into(), count: self.count }
    }
}

/// What a row says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PairRow<'a> {
    Pair(Pair<'a>),
    /// `(word,3)`, which shows that Scala wrote the file.
    Scala(Pair<'a>),
    /// `('word',3)`. Scala quotes nothing, so if it wrote this, the quotes are part of the word.
    Either {
        scala: Pair<'a>,
        unquoted: Pair<'a>,
    },
    /// The count of the empty string, which `split(" ")` gives Spark and which is no word.
    EmptyWord,
    /// A header, an empty row or a bracket of a JSON array.
    Nothing,
}

/// Why a row cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRow {
    #[error("it is not a word and a count; write word,3 or word<TAB>3 or ('word', 3)")]
    NoCount,
    #[error("it has a count but no word")]
    NoWord,
    #[error("{0:?} is not a count; a row ends in digits only, and a header in `count`")]
    NotACount(String),
    #[error("{0} is more than the largest count, {max}", max = u64::MAX)]
    TooLarge(String),
    #[error(
        "it has more than two columns; quote a word that holds a separator, as in \"a,b\",3, and \
         write counts without separators"
    )]
    Columns,
    #[error(
        "{0:?} may be one word, or a label and a word; write \"two words\",3 for the first, or \
         label \"word\",3 for the second"
    )]
    LabelOrWord(String),
    #[error("its quotes or escapes are broken")]
    Quotes,
    #[error(
        "JSON needs one {{\"word\": \"a\", \"count\": 3}} on each line, as `jq -c '.[]'` gives"
    )]
    Json,
    #[error("a word cannot hold a line end or a NUL")]
    LineEnd,
    #[error("it does not decode; name the encoding with --encoding, such as windows-1252")]
    Undecodable,
    #[error("it is longer than 1 MiB")]
    TooLong,
}

/// Reads one row, which has no line end.
#[inline]
pub fn parse(row: &str) -> Result<PairRow<'_>, BadRow> {
    plain(row).map_or_else(|| any_form(row), |pair| Ok(PairRow::Pair(pair)))
}

/// The commonest row, which needs no second thought: visible ASCII, a tab and some digits.
#[inline(always)]
pub fn plain(row: &str) -> Option<Pair<'_>> {
    let digits = row.bytes().rev().take(19).take_while(u8::is_ascii_digit).count();
    let (word, count) = row.split_at(row.len() - digits);
    let word = word.strip_suffix('\t').filter(|word| !word.is_empty())?;
    // The folds have no branch, so that a piece is tested all at once.
    let is_visible = |all: bool, byte: &u8| all & byte.is_ascii_graphic();
    let is_visible = match word.as_bytes().last_chunk::<16>() {
        Some(last) => {
            let mut pieces = word.as_bytes().as_chunks::<16>().0.iter().chain([last]);
            pieces.all(|piece| piece.iter().fold(true, is_visible))
        }
        None => word.as_bytes().iter().fold(true, is_visible),
    };
    is_visible.then_some(Pair { label: None, word: word.into(), count: count.parse().ok()? })
}

pub(super) fn any_form(row: &str) -> Result<PairRow<'_>, BadRow> {
    // A list's brackets and commas may stand around a tuple or an object.
    let item =
        row.trim().trim_start_matches(['\u{feff}', '[', ' ']).trim_end_matches([']', ',', ' ']);
    if let Some(inside) = item.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        tuple::parse(inside)
    } else if item.is_empty() {
        Ok(PairRow::Nothing)
    } else if item == "{" || item.starts_with('{') && item.ends_with('}') {
        json(item)
    } else {
        delimited::parse(row.trim())
    }
}

fn json(object: &str) -> Result<PairRow<'_>, BadRow> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Object<'a> {
        #[serde(borrow)]
        word: Cow<'a, str>,
        count: u64,
    }
    let Object { word, count } = serde_json::from_str(object).map_err(|_| BadRow::Json)?;
    row(word, count, PairRow::Pair)
}

/// A row without a label.
fn row<'a>(
    word: Cow<'a, str>,
    count: u64,
    wrap: impl FnOnce(Pair<'a>) -> PairRow<'a>,
) -> Result<PairRow<'a>, BadRow> {
    if word.contains(['\0', '\r', '\n']) {
        return Err(BadRow::LineEnd);
    }
    Ok(if word.is_empty() { PairRow::EmptyWord } else { wrap(Pair { label: None, word, count }) })
}

/// `None` if the field is a header's name for the counts.
fn count(field: &str) -> Result<Option<u64>, BadRow> {
    let field = field.trim();
    // Three zeros could be a thousand.
    let digits = field.strip_suffix(".0").or(field.strip_suffix(".00")).unwrap_or(field);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return digits.parse().map(Some).map_err(|_| BadRow::TooLarge(field.into()));
    }
    let name = field.to_lowercase();
    let names_counts = |word: &str| COUNT_NAMES.split(' ').any(|known| known == word);
    let is_header = SHORT_COUNT_NAMES.contains(&name.as_str())
        || !name.starts_with(|c: char| c.is_ascii_digit())
            && name.split(|c: char| !c.is_alphanumeric()).any(names_counts);
    if is_header { Ok(None) } else { Err(BadRow::NotACount(field.into())) }
}
