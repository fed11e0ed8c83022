//! `tokenize`: shows how each line is decoded and split.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Args;
use indicatif::ProgressBar;
use unicode_width::UnicodeWidthStr;

use super::Failure;
use super::blocks::write_in_order;
use super::output::{Cell, Output, OutputOption};
use crate::config::TextOptions;
use crate::offline::{self, LineMessages};
use crate::printable::printable;
use crate::text::pairs::Pair;
use crate::text::{Extractor, Format, Framer};
use crate::token::{LONGEST_TOKEN, Lexicon, Token, tokens};

/// So many lines are split by one thread at a time.
const BLOCK_LINES: usize = 64;
/// A table's columns are as wide as this much of its rows needs.
const TABLE_BYTES: usize = 16 << 20;

#[derive(Args, Debug)]
pub struct Tokenize {
    /// Files, folders and globs. None, or -, is standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// With message, print each line's number and the message of its event
    #[arg(long, value_parser = ["all", "message"])]
    kind: Option<String>,
    /// Print a row for each token: its line's number among those shown, the token and its kind
    #[arg(long, short)]
    output: Option<Output>,
    #[command(flatten)]
    text: TextOptions,
}

impl Tokenize {
    pub fn run(self) -> Result<(), Failure> {
        let lexicon = self.text.lexicon()?;
        if self.kind.as_deref() == Some("message") {
            return self.messages();
        }
        if self.text.format == Some(Format::Pairs) {
            return self.pairs(&lexicon);
        }
        if self.output.is_none() {
            let mut out = BufWriter::new(io::stdout());
            self.each_piece(|blocks, _| {
                write_in_order(&mut out, 0..blocks.len(), |block, out| {
                    blocks[block].iter().try_for_each(|line| show(out, line, &lexicon))
                })
            })?;
            return Ok(out.flush()?);
        }
        let output = OutputOption { output: self.output };
        let mut writer = output.writer(["line", "token", "kind"], TABLE_BYTES);
        self.each_piece(|blocks, lines_before| {
            writer.push_blocks(blocks.len(), |block, push| {
                let numbers = lines_before + (block * BLOCK_LINES) as u64 + 1..;
                numbers.zip(blocks[block]).try_for_each(|(number, line)| {
                    tokens(lexicon.tokenizer, line).iter().try_for_each(|token| {
                        let (text, kind) = (token.text.as_str(), verdict(token, &lexicon));
                        push([Cell::Count(number), text.into(), kind.into()])
                    })
                })
            })
        })?;
        Ok(writer.finish()?)
    }

    fn messages(&self) -> Result<(), Failure> {
        let rules = self.text.rules()?;
        if rules.format == Format::Pairs {
            return Err(Failure::Usage("--format pairs has no messages".into()));
        }
        let lines = LineMessages::read(&offline::inputs(&self.paths)?, &rules)?;
        let rows = lines.iter().map(|(number, message)| [Cell::Count(number), message.into()]);
        Ok(OutputOption { output: self.output }.print(["line", "message"], rows)?)
    }

    /// Pairs are not split, so each is one row: with its label and count, and its line's number.
    fn pairs(&self, lexicon: &Lexicon) -> Result<(), Failure> {
        let (rules, inputs, mut rows) =
            (self.text.rules()?, offline::inputs(&self.paths)?, Vec::new());
        let outcome =
            offline::read_pairs(&inputs, &rules, &ProgressBar::hidden(), |pair, position| {
                let Pair { label, word, count } = pair.into_owned();
                let token =
                    Token { kind: lexicon.tokenizer.kind(word.as_bytes()), text: word.into() };
                let (kind, label) =
                    (verdict(&token, lexicon), label.map_or(Cell::Missing, Cell::Text));
                let (line, token) = (Cell::Count(position.line), Cell::Text(token.text.into()));
                rows.push([line, token, kind.into(), Cell::Count(count), label]);
                Ok(())
            });
        let output = OutputOption { output: self.output.or(Some(Output::Table)) };
        output.print(["line", "token", "kind", "count", "label"], rows.into_iter())?;
        outcome
    }

    /// Shows `visit` some blocks of lines at a time, and how many lines came before them.
    fn each_piece(
        &self,
        mut visit: impl FnMut(&[&[&str]], u64) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let (rules, mut lines_before) = (self.text.rules()?, 0);
        let mut extractor = Extractor::new(rules.clone());
        for input in offline::inputs(&self.paths)? {
            let Some(mut opened) = input.open(rules.encoding, &ProgressBar::hidden())? else {
                continue;
            };
            let mut framer = Framer::new(rules.clone()).keeping_short_lines_whole().spooling();
            while let Some(frame) =
                opened.next_frame(&mut framer).map_err(|cause| input.unreadable(cause))?
            {
                let mut outcome = Ok(());
                let extracted = extractor.extract(&frame, |text| {
                    if outcome.is_ok() {
                        let lines = Vec::from_iter(text.lines());
                        outcome = visit(&Vec::from_iter(lines.chunks(BLOCK_LINES)), lines_before);
                        lines_before += lines.len() as u64;
                    }
                });
                extracted
                    .problems
                    .iter()
                    .for_each(|(problem, _)| opened.text().origin.report(problem));
                outcome?;
            }
        }
        extractor.field_survey().check(&rules).map_err(|error| Failure::Usage(error.to_string()))
    }
}

fn show(out: &mut impl Write, line: &str, lexicon: &Lexicon) -> io::Result<()> {
    const SPACES: &str = "                                ";
    writeln!(out, "{}", printable(line.replace('\0', " ").trim_end()))?;
    let found = tokens(lexicon.tokenizer, line);
    let measured = |text: &str| if text.is_ascii() { text.len() } else { text.width() };
    let shown = found.iter().map(|token| printable(&token.text));
    let shown = Vec::from_iter(shown.map(|text| (measured(&text), text)));
    let widest = shown.iter().map(|it| it.0).max().unwrap_or(0).min(SPACES.len());
    found.iter().zip(shown).try_for_each(|(token, (width, text))| {
        let padding = &SPACES[..widest.saturating_sub(width)];
        let parts = ["    ", &text, padding, "  ", verdict(token, lexicon), "\n"];
        parts.iter().try_for_each(|part| out.write_all(part.as_bytes()))
    })
}

/// The token's kind, or why it is not counted.
fn verdict(token: &Token, lexicon: &Lexicon) -> &'static str {
    match &token.text {
        text if text.len() > LONGEST_TOKEN => "too long",
        text if lexicon.stops(text.as_bytes()) => "stopword",
        _ => token.kind.name(),
    }
}
