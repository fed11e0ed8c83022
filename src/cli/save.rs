//! `--save`: sends rows to a folder of parts instead of standard output.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use parking_lot::Mutex;

use super::Failure;
use super::output::{Cell, Output, OutputOption, RowWriter};
use crate::offline::{
    FileCounts, MOST_PARTITIONS, Memory, Part, PartRows, SaveTarget, SortedListing,
};
use crate::text::pairs::{self, PairRow};

/// The most that the rows of a saved table take while they wait for the widths of its columns.
const SAVED_TABLE_BYTES: usize = 4 << 20;

const LISTING: [&str; 2] = ["word", "count"];

/// It takes the rows of a command, one at a time.
pub type PushRow<'a, const N: usize> = dyn FnMut([Cell<'_>; N]) -> Result<(), Failure> + 'a;
/// It takes the words of a listing with their counts, one at a time.
pub type PushWord<'a> = dyn FnMut(&str, u64) -> Result<(), Failure> + 'a;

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
    Saved { target: SaveTarget, partitions: usize, form: Output },
}

impl SaveOptions {
    pub fn is_given(&self) -> bool {
        self.save.is_some()
    }

    /// Call it before the work, which a folder that cannot be written would waste.
    pub fn destination(&self, output: OutputOption) -> Result<Destination, Failure> {
        let Some(path) = &self.save else { return Ok(Destination::Printed(output)) };
        Ok(Destination::Saved {
            target: SaveTarget::new(path).map_err(Failure::failed)?,
            partitions: self.partitions.unwrap_or(1) as usize,
            form: output.output.unwrap_or(Output::Spark),
        })
    }
}

impl Destination {
    /// Writes the listing that `fill` gives in any order.
    pub fn sorted_listing(
        self,
        memory: &Arc<Memory>,
        fill: impl FnOnce(&mut PushWord<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut listing = SortedListing::new(memory);
        fill(&mut |word, count| Ok(listing.push(word, count)?))?;
        self.listing(memory, |push| listing.drain(push))
    }

    /// Writes the listing of some counts, cut to `limit` rows.
    pub fn counts(
        self,
        counts: &FileCounts,
        limit: Option<usize>,
        memory: &Arc<Memory>,
    ) -> Result<(), Failure> {
        let partitions = if let Self::Saved { partitions, .. } = self { partitions } else { 1 };
        let Some(mut parts) = limit.is_none().then(|| counts.in_parts(partitions)).flatten() else {
            return self.listing(memory, |push| counts.list(limit, push));
        };
        let Self::Saved { target, form, .. } = self else {
            let words = parts.remove(0).sorted(None);
            return self.write_blocks(LISTING, memory, words.blocks(), |block, push| {
                words.visit(block..block + 1, |word, count| push([word.into(), Cell::Count(count)]))
            });
        };
        let parts = Vec::from_iter(parts.into_iter().map(Mutex::new));
        let write = |part: usize, out: &mut dyn Write| {
            let words = std::mem::take(&mut *parts[part].lock()).sorted(None);
            let mut writer = RowWriter::new(
                form,
                BufWriter::with_capacity(64 << 10, out),
                LISTING,
                SAVED_TABLE_BYTES,
            );
            words
                .visit(0..words.blocks(), |word, count| {
                    check_reads_back(word, form)?;
                    Ok::<_, Failure>(writer.push([word.into(), Cell::Count(count)])?)
                })
                .map_err(io::Error::other)?;
            writer.finish()
        };
        target.save(partitions, memory, write).map_err(Failure::failed)
    }

    /// Writes the listing that `fill` gives in order.
    fn listing(
        self,
        memory: &Arc<Memory>,
        fill: impl FnOnce(&mut PushWord<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let saved_form = if let Self::Saved { form, .. } = self { Some(form) } else { None };
        self.write(LISTING, memory, |push| {
            fill(&mut |word, count| {
                saved_form.map_or(Ok(()), |form| check_reads_back(word, form))?;
                push([word.into(), Cell::Count(count)])
            })
        })
    }

    /// [`Self::write`] for rows that `visit` gives for each of so many blocks, on any thread.
    pub fn write_blocks<const N: usize>(
        self,
        header: [&str; N],
        memory: &Arc<Memory>,
        blocks: usize,
        visit: impl Fn(usize, &mut PushRow<'_, N>) -> Result<(), Failure> + Sync,
    ) -> Result<(), Failure> {
        let Self::Printed(output) = self else {
            return self
                .write(header, memory, |push| (0..blocks).try_for_each(|it| visit(it, push)));
        };
        let mut writer = output.writer(header, memory.stage_bytes());
        writer.push_blocks(blocks, visit)?;
        Ok(writer.finish()?)
    }

    /// Writes the rows that `fill` gives. Saved rows are shared out by their `word` column.
    pub fn write<const N: usize>(
        self,
        header: [&str; N],
        memory: &Arc<Memory>,
        fill: impl FnOnce(&mut PushRow<'_, N>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (target, partitions, form) = match self {
            Self::Printed(output) => {
                let mut writer = output.writer(header, memory.stage_bytes());
                fill(&mut |row| Ok(writer.push(row)?))?;
                return Ok(writer.finish()?);
            }
            Self::Saved { target, partitions, form } => (target, partitions, form),
        };
        let mut rows = PartRows::new(partitions, memory);
        let word = header.iter().position(|&name| name == "word").unwrap_or_default();
        let mut encoded = Vec::new();
        fill(&mut |row| {
            encoded.clear();
            row.iter()
                .try_for_each(|it| postcard::to_io(it, &mut encoded).map(drop))
                .map_err(Failure::failed)?;
            Ok(rows.push(&row[word].plain(), &encoded)?)
        })?;
        let write = rows.rendered(|part, out| {
            render(part, RowWriter::new(form, out, header, SAVED_TABLE_BYTES))
        })?;
        target.save(partitions, memory, write).map_err(Failure::failed)
    }
}

fn render<const N: usize>(
    mut part: Part,
    mut writer: RowWriter<'_, impl Write, N>,
) -> io::Result<()> {
    while let Some(encoded) = part.next_row()? {
        let (mut row, mut rest) = ([const { Cell::Missing }; N], encoded);
        for cell in &mut row {
            (*cell, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
        }
        writer.push(row)?;
    }
    writer.finish()
}

/// Whitespace, which only a word that came as a pair can hold, may pass for layout.
fn check_reads_back(word: &str, form: Output) -> Result<(), Failure> {
    if !matches!(form, Output::Tsv | Output::Csv) || !word.contains(char::is_whitespace) {
        return Ok(());
    }
    let mut bytes = Vec::new();
    let mut writer = RowWriter::new(form, &mut bytes, LISTING, 0);
    let written = writer.push([word.into(), Cell::Count(1)]).and_then(|()| writer.finish());
    let text = String::from_utf8_lossy(&bytes);
    let row = pairs::parse(text.lines().last().unwrap_or_default());
    match written.is_ok() && matches!(row, Ok(PairRow::Pair(pair)) if pair.word == word) {
        true => Ok(()),
        false => Err(Failure::Failed(format!(
            "{word:?} could not be read back from this form; save with --output spark or json"
        ))),
    }
}
