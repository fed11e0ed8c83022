//! Prints rows in each `--output` form.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};

use clap::{Args, ValueEnum};
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use unicode_width::UnicodeWidthStr;

use crate::printable::printable;
use crate::rank::Row;
use crate::text::pairs::needs_formula_guard;

/// A column is padded to at most this width, so that one long word does not widen every row.
const WIDEST_COLUMN: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Output {
    /// Aligned columns under a header
    Table,
    /// Tab-separated, with no header
    Tsv,
    /// Comma-separated under a header, safe to open in a spreadsheet
    Csv,
    /// An array of objects
    Json,
    /// Python tuples, as Spark's saveAsTextFile writes them
    Spark,
}

#[derive(Args, Clone, Copy, Debug)]
pub struct OutputOption {
    /// The form of the output [default: table on a terminal, otherwise tsv]
    #[arg(long, short, env = "WORDTIDE_OUTPUT")]
    pub output: Option<Output>,
}

#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Text(Cow<'a, str>),
    Count(u64),
    Real(f64),
    /// The side of an outer join that lacks the word.
    Missing,
}

impl Cell<'_> {
    pub fn plain(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.as_ref().into(),
            Self::Count(count) => count.to_string().into(),
            Self::Real(real) => format!("{real:.1}").into(),
            Self::Missing => "".into(),
        }
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

pub fn listing_cells(rows: &[Row]) -> impl Iterator<Item = [Cell<'_>; 2]> {
    rows.iter().map(|(word, count)| [word.as_str().into(), Cell::Count(*count)])
}

impl OutputOption {
    pub fn form(self) -> Output {
        self.output.unwrap_or(if io::stdout().is_terminal() { Output::Table } else { Output::Tsv })
    }

    pub fn listing(self, rows: &[Row]) -> io::Result<()> {
        self.print(["word", "count"], listing_cells(rows))
    }

    /// Prints to standard output. On a terminal, control characters are shown as escapes.
    pub fn print<'a, const N: usize>(
        self,
        header: [&str; N],
        rows: impl Iterator<Item = [Cell<'a>; N]>,
    ) -> io::Result<()> {
        let form = self.form();
        let escaped = form == Output::Table || form != Output::Spark && io::stdout().is_terminal();
        let rows = rows.map(|row| {
            row.map(|cell| match cell {
                Cell::Text(text) if escaped => Cell::Text(printable(&text).into_owned().into()),
                cell => cell,
            })
        });
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        form.write(&mut out, header, rows)?;
        out.flush()
    }
}

impl Output {
    pub fn write<'a, const N: usize>(
        self,
        out: &mut impl Write,
        header: [&str; N],
        mut rows: impl Iterator<Item = [Cell<'a>; N]>,
    ) -> io::Result<()> {
        match self {
            Self::Table => table(out, header, rows.collect()),
            Self::Tsv => {
                rows.try_for_each(|row| line(out, row.iter().map(Cell::plain), ["", "\t", "\n"]))
            }
            Self::Spark => {
                rows.try_for_each(|row| line(out, row.iter().map(python), ["(", ", ", ")\n"]))
            }
            Self::Csv => {
                line(out, header.into_iter().map(Cow::from), ["", ",", "\n"])?;
                rows.try_for_each(|row| {
                    let fields = row.iter().zip(header).map(|(cell, name)| spreadsheet(cell, name));
                    line(out, fields, ["", ",", "\n"])
                })
            }
            Self::Json => {
                let mut before = "[\n  {";
                for row in rows {
                    let members = header
                        .iter()
                        .zip(&row)
                        .map(|(name, cell)| format!("\"{name}\": {}", json(cell)).into());
                    line(out, members, [std::mem::replace(&mut before, ",\n  {"), ", ", "}"])?;
                }
                out.write_all(if before.starts_with('[') { b"[]\n" } else { b"\n]\n" })
            }
        }
    }
}

fn line<'a>(
    out: &mut impl Write,
    cells: impl Iterator<Item = Cow<'a, str>>,
    [start, between, end]: [&str; 3],
) -> io::Result<()> {
    for (index, cell) in cells.enumerate() {
        out.write_all(if index == 0 { start } else { between }.as_bytes())?;
        out.write_all(cell.as_bytes())?;
    }
    out.write_all(end.as_bytes())
}

/// Text is set to the left and numbers to the right, by the width that a terminal gives them.
fn table<const N: usize>(
    out: &mut impl Write,
    header: [&str; N],
    rows: Vec<[Cell<'_>; N]>,
) -> io::Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let is_text = first.each_ref().map(|cell| matches!(cell, Cell::Text(_)));
    let header = header.map(|name| Cell::Text(name.to_uppercase().into()));
    let all = || [&header].into_iter().chain(&rows);
    let width = |column: usize| {
        all().map(|row| row[column].plain().width()).max().unwrap_or(0).min(WIDEST_COLUMN)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    for row in all() {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            let text = cell.plain();
            let padding = " ".repeat(widths[column].saturating_sub(text.width()));
            if is_text[column] { format!("{text}{padding}") } else { format!("{padding}{text}") }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end_matches(' '))?;
    }
    Ok(())
}

fn json(cell: &Cell<'_>) -> serde_json::Value {
    match cell {
        Cell::Text(text) => text.as_ref().into(),
        Cell::Count(count) => (*count).into(),
        Cell::Real(real) => (*real).into(),
        Cell::Missing => serde_json::Value::Null,
    }
}

/// A CSV field. Text that a spreadsheet would run as a formula gets an apostrophe in front.
fn spreadsheet<'a>(cell: &'a Cell<'_>, column: &str) -> Cow<'a, str> {
    let Cell::Text(text) = cell else { return cell.plain() };
    let guard = if needs_formula_guard(text) { "'" } else { "" };
    // Read back in the open, a word would lose a space to a label, and a byte-order mark.
    let loose = column == "word" && text.contains(|c: char| c.is_whitespace() || c == '\u{feff}');
    // Where a semicolon separates fields, one in the open would start a new cell.
    match loose || text.contains([',', ';', '"', '\n', '\r', '\t']) {
        true => format!("\"{guard}{}\"", text.replace('"', "\"\"")).into(),
        false => format!("{guard}{text}").into(),
    }
}

/// Python's `repr`.
fn python<'a>(cell: &'a Cell<'_>) -> Cow<'a, str> {
    let text = match cell {
        Cell::Text(text) => text,
        Cell::Missing => return "None".into(),
        _ => return cell.plain(),
    };
    let unseen = GeneralCategoryGroup::Other.union(GeneralCategoryGroup::Separator);
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut literal = String::from(quote);
    for c in text.chars() {
        match c {
            _ if c == quote || c == '\\' => literal.extend(['\\', c]),
            '\t' | '\n' | '\r' => literal.extend(c.escape_default()),
            _ if c == ' '
                || !unseen.contains(CodePointMapData::<GeneralCategory>::new().get(c)) =>
            {
                literal.push(c)
            }
            ..='\u{ff}' => literal += &format!("\\x{:02x}", c as u32),
            '\u{100}'..='\u{ffff}' => literal += &format!("\\u{:04x}", c as u32),
            _ => literal += &format!("\\U{:08x}", c as u32),
        }
    }
    literal.push(quote);
    literal.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(form: Output, words: &[&str]) -> String {
        let mut out = Vec::new();
        let rows = words
            .iter()
            .zip([120, 7, 7, 7])
            .map(|(&word, count)| [word.into(), Cell::Count(count)]);
        form.write(&mut out, ["word", "count"], rows).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_table_is_aligned_by_display_width() {
        assert_eq!(
            written(Output::Table, &["世界人权", "é"]),
            "WORD      COUNT\n世界人权    120\né             7\n"
        );
    }

    #[test]
    fn csv_holds_no_formula() {
        let expected = "word,count\n'=1+1,120\n\"'@a,\"\"b\"\"\",7\n\"a;=b\",7\n";
        assert_eq!(written(Output::Csv, &["=1+1", "@a,\"b\"", "a;=b"]), expected);
    }

    #[test]
    fn spark_lines_are_what_python_prints() {
        let expected = "(\"don't\", 120)\n('\\'\"\\\\', 7)\n('é\\x1b\\u200c', 7)\n";
        assert_eq!(written(Output::Spark, &["don't", "'\"\\", "é\x1b\u{200c}"]), expected);
    }

    #[test]
    fn json_is_an_array_even_of_nothing() {
        let parsed = |words| {
            serde_json::from_str::<serde_json::Value>(&written(Output::Json, words)).unwrap()
        };
        assert_eq!(parsed(&[]), serde_json::json!([]));
        assert_eq!(
            parsed(&["a\"", "b"]),
            serde_json::json!([{"word": "a\"", "count": 120}, {"word": "b", "count": 7}])
        );
    }
}
