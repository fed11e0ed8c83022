//! `--save`: sends rows to a folder of parts instead of standard output.

use std::path::PathBuf;

use clap::Args;

use super::Failure;
use super::output::{Cell, Output, OutputOption, listing_cells};
use crate::rank::Row;
use crate::save::{MOST_PARTITIONS, Target, partition};
use crate::text::pairs::{self, PairRow};

#[derive(Args, Debug)]
pub struct SaveOptions {
    /// Write part-00000… and _SUCCESS to a new folder, which may be hdfs://…, as Spark does
    #[arg(long, value_name = "DIR", help_heading = "Saving")]
    save: Option<PathBuf>,
    /// How many parts to write [default: 1]
    #[arg(long, value_name = "N", requires = "save", help_heading = "Saving")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_PARTITIONS)))]
    partitions: Option<u32>,
}

/// Where a command's rows go.
pub enum Destination {
    Printed(OutputOption),
    Saved { target: Target, partitions: usize, form: Output },
}

impl SaveOptions {
    /// Call it before the work, which a folder that cannot be written would waste.
    pub fn destination(&self, output: OutputOption) -> Result<Destination, Failure> {
        let Some(path) = &self.save else { return Ok(Destination::Printed(output)) };
        Ok(Destination::Saved {
            target: Target::new(path).map_err(Failure::failed)?,
            partitions: self.partitions.unwrap_or(1) as usize,
            form: output.output.unwrap_or(Output::Spark),
        })
    }
}

impl Destination {
    pub fn listing(self, rows: &[Row]) -> Result<(), Failure> {
        if let Self::Saved { form: form @ (Output::Tsv | Output::Csv), .. } = self
            && let Some((word, _)) = rows.iter().find(|(word, _)| !reads_back(word, form))
        {
            return Err(Failure::Failed(format!(
                "{word:?} could not be read back from this form; save with --output spark or json"
            )));
        }
        self.print(["word", "count"], listing_cells(rows))
    }

    /// Saved rows are shared out by their `word` column, and keep their order within a part.
    pub fn print<'a, const N: usize>(
        self,
        header: [&str; N],
        rows: impl Iterator<Item = [Cell<'a>; N]>,
    ) -> Result<(), Failure> {
        let (target, partitions, form) = match self {
            Self::Printed(output) => return Ok(output.print(header, rows)?),
            Self::Saved { target, partitions, form } => (target, partitions, form),
        };
        let word = header.iter().position(|&name| name == "word").unwrap_or_default();
        let mut parts = vec![Vec::new(); partitions];
        rows.for_each(|row| parts[partition(&row[word].plain(), partitions)].push(row));
        let render = |part: usize| {
            let mut bytes = Vec::new();
            form.write(&mut bytes, header, parts[part].iter().cloned()).map(|()| bytes)
        };
        target.save(partitions, render).map_err(Failure::failed)
    }
}

/// Whitespace, which only a word that came as a pair can hold, may pass for layout.
fn reads_back(word: &str, form: Output) -> bool {
    if !word.contains(char::is_whitespace) {
        return true;
    }
    let mut bytes = Vec::new();
    let written = form.write(&mut bytes, ["word", "count"], listing_cells(&[(word.into(), 1)]));
    let text = String::from_utf8_lossy(&bytes);
    let row = pairs::parse(text.lines().last().unwrap_or_default());
    written.is_ok() && matches!(row, Ok(PairRow::Pair(pair)) if pair.word == word)
}
