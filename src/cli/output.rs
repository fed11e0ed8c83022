//! Prints rows in each `--output` form.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};

use clap::{Args, ValueEnum};
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use super::blocks::write_in_order;
use crate::model::rank::Row;
use crate::printable::printable;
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cell<'a> {
    Text(#[serde(borrow)] Cow<'a, str>),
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

    fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Text(text) => Cell::Text(text.into_owned().into()),
            Self::Count(count) => Cell::Count(count),
            Self::Real(real) => Cell::Real(real),
            Self::Missing => Cell::Missing,
        }
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

fn listing_cells(rows: &[Row]) -> impl Iterator<Item = [Cell<'_>; 2]> {
    rows.iter().map(|(word, count)| [word.as_str().into(), Cell::Count(*count)])
}

impl OutputOption {
    pub fn form(self) -> Output {
        self.output.unwrap_or(if io::stdout().is_terminal() { Output::Table } else { Output::Tsv })
    }

    /// Programs find a message under the name `word` too, as they do every kind of token.
    pub fn listing(self, of_messages: bool, rows: &[Row]) -> io::Result<()> {
        let name = if of_messages && self.form() == Output::Table { "message" } else { "word" };
        self.print([name, "count"], listing_cells(rows))
    }

    pub fn print<'a, const N: usize>(
        self,
        header: [&str; N],
        mut rows: impl Iterator<Item = [Cell<'a>; N]>,
    ) -> io::Result<()> {
        let mut writer = self.writer(header, usize::MAX);
        rows.try_for_each(|row| writer.push(row))?;
        writer.finish()
    }

    /// A writer to standard output. On a terminal, control characters are shown as escapes.
    pub fn writer<const N: usize>(
        self,
        header: [&str; N],
        table_bytes: usize,
    ) -> RowWriter<'_, impl Write + Send + use<N>, N> {
        let form = self.form();
        let escapes = form == Output::Table || form != Output::Spark && io::stdout().is_terminal();
        let out = BufWriter::with_capacity(64 << 10, io::stdout());
        RowWriter { escapes, ..RowWriter::new(form, out, header, table_bytes) }
    }
}

/// Writes rows in one form, as they come. It writes nothing before its first row or its end.
pub struct RowWriter<'h, W, const N: usize> {
    form: Output,
    out: W,
    header: [&'h str; N],
    escapes: bool,
    has_begun: bool,
    /// The first rows of a table, which wait for the widths of its columns.
    held: Vec<[Cell<'static>; N]>,
    /// How much more memory those rows may take.
    room: usize,
    columns: Option<[Column; N]>,
}

/// Text is set to the left and numbers to the right, by the width that a terminal gives them.
#[derive(Clone, Copy)]
struct Column {
    width: usize,
    is_text: bool,
}

impl<'h, W: Write, const N: usize> RowWriter<'h, W, N> {
    /// A table's columns are as wide as its first `table_bytes` of rows need.
    pub fn new(form: Output, out: W, header: [&'h str; N], table_bytes: usize) -> Self {
        let (escapes, has_begun, held, columns) = Default::default();
        Self { form, out, header, escapes, has_begun, held, room: table_bytes, columns }
    }

    pub fn push(&mut self, mut row: [Cell<'_>; N]) -> io::Result<()> {
        for cell in row.iter_mut().filter(|_| self.escapes) {
            if let Cell::Text(text) = cell {
                *text = printable(text).into_owned().into();
            }
        }
        let was_begun = self.begin()?;
        let (out, named) = (&mut self.out, row.iter().zip(self.header));
        match (self.form, self.columns) {
            (Output::Tsv, _) => cells(out, &row, ["", "\t", "\n"], |out, cell| {
                out.write_all(cell.plain().as_bytes())
            }),
            (Output::Spark, _) => cells(out, &row, ["(", ", ", ")\n"], write_python),
            (Output::Csv, _) => {
                line(out, named.map(|(cell, name)| spreadsheet(cell, name)), ["", ",", "\n"])
            }
            (Output::Json, _) => {
                let members =
                    named.map(|(cell, name)| format!("\"{name}\": {}", json(cell)).into());
                line(out, members, [if was_begun { ",\n  {" } else { "[\n  {" }, ", ", "}"])
            }
            (Output::Table, Some(columns)) => table_row(out, &row, columns),
            (Output::Table, None) => {
                let bytes = row.iter().map(|cell| 2 * size_of::<Cell>() + cell.plain().len()).sum();
                self.room = self.room.saturating_sub(bytes);
                self.held.push(row.map(Cell::into_owned));
                if self.room == 0 { self.begin_table() } else { Ok(()) }
            }
        }
    }

    /// Pushes the rows that `visit` gives for each of so many blocks, and formats them on all cores.
    pub fn push_blocks<E: From<io::Error> + Send>(
        &mut self,
        blocks: usize,
        visit: impl Fn(usize, &mut dyn FnMut([Cell<'_>; N]) -> Result<(), E>) -> Result<(), E> + Sync,
    ) -> Result<(), E>
    where
        W: Send,
    {
        let mut next = 0;
        // Until then, how a row is written depends on those before it.
        while next < blocks
            && !(self.has_begun && (self.form != Output::Table || self.columns.is_some()))
        {
            visit(next, &mut |row| Ok(self.push(row)?))?;
            next += 1;
        }
        let &mut Self { form, header, escapes, has_begun, columns, .. } = self;
        write_in_order(&mut self.out, next..blocks, |block, out| {
            let mut writer =
                RowWriter { escapes, has_begun, columns, ..RowWriter::new(form, out, header, 0) };
            visit(block, &mut |row| Ok(writer.push(row)?))
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        let was_begun = self.begin()?;
        self.begin_table()?;
        if self.form == Output::Json {
            self.out.write_all(if was_begun { b"\n]\n" } else { b"[]\n" })?;
        }
        self.out.flush()
    }

    /// Writes CSV's header the first time, and says whether there was a time before.
    fn begin(&mut self) -> io::Result<bool> {
        if !self.has_begun && self.form == Output::Csv {
            line(&mut self.out, self.header.into_iter().map(Cow::from), ["", ",", "\n"])?;
        }
        Ok(std::mem::replace(&mut self.has_begun, true))
    }

    /// Writes the rows that are held, under their header.
    fn begin_table(&mut self) -> io::Result<()> {
        let rows = std::mem::take(&mut self.held);
        let Some(first) = rows.first() else { return Ok(()) };
        let header = self.header.map(|name| Cell::Text(name.to_uppercase().into()));
        let all = || [&header].into_iter().chain(&rows);
        let columns = *self.columns.insert(std::array::from_fn(|at| Column {
            width: all().map(|row| row[at].plain().width()).max().unwrap_or(0).min(WIDEST_COLUMN),
            is_text: matches!(first[at], Cell::Text(_)),
        }));
        all().try_for_each(|row| table_row(&mut self.out, row, columns))
    }
}

/// [`line`] for the forms in which millions of rows are common. `write` takes all but counts.
#[inline]
fn cells<W: Write>(
    out: &mut W,
    row: &[Cell<'_>],
    [start, between, end]: [&str; 3],
    write: impl Fn(&mut W, &Cell<'_>) -> io::Result<()>,
) -> io::Result<()> {
    for (index, cell) in row.iter().enumerate() {
        out.write_all(if index == 0 { start } else { between }.as_bytes())?;
        match cell {
            Cell::Count(count) => out.write_all(itoa::Buffer::new().format(*count).as_bytes())?,
            _ => write(out, cell)?,
        }
    }
    out.write_all(end.as_bytes())
}

fn write_python(out: &mut impl Write, cell: &Cell<'_>) -> io::Result<()> {
    let is_plain = |byte| matches!(byte, b' '..=b'~') && byte != b'\'' && byte != b'\\';
    match cell {
        Cell::Text(text) if text.bytes().fold(true, |all, byte| all & is_plain(byte)) => {
            ["'", text, "'"].iter().try_for_each(|part| out.write_all(part.as_bytes()))
        }
        _ => out.write_all(python(cell).as_bytes()),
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

fn table_row<const N: usize>(
    out: &mut impl Write,
    row: &[Cell<'_>; N],
    columns: [Column; N],
) -> io::Result<()> {
    let cells = row.iter().zip(columns).map(|(cell, column)| {
        let text = cell.plain();
        let padding = " ".repeat(column.width.saturating_sub(text.width()));
        if column.is_text { format!("{text}{padding}") } else { format!("{padding}{text}") }
    });
    writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end_matches(' '))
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
        let mut writer = RowWriter::new(form, &mut out, ["word", "count"], usize::MAX);
        for (&word, count) in words.iter().zip([120, 7, 7, 7]) {
            writer.push([word.into(), Cell::Count(count)]).unwrap();
        }
        writer.finish().unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn blocks_are_written_as_their_rows_are() {
        let rows = |block| (0..block % 3).map(move |_| ["a,b".into(), Cell::Count(block as u64)]);
        for &form in Output::value_variants() {
            let mut outs = [Vec::new(), Vec::new()];
            let [mut by_row, mut by_block] =
                outs.each_mut().map(|out| RowWriter::new(form, out, ["word", "count"], 900));
            (0..40).flat_map(rows).try_for_each(|row| by_row.push(row)).unwrap();
            by_block
                .push_blocks::<io::Error>(40, |block, push| rows(block).try_for_each(push))
                .unwrap();
            [by_row, by_block].into_iter().try_for_each(RowWriter::finish).unwrap();
            assert_eq!(outs[0], outs[1], "{form:?}");
        }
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
