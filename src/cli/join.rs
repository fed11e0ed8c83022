//! `join`: two sets of counts, side by side.

use std::path::{Path, PathBuf};

use clap::Args;

use super::Failure;
use super::count::progress;
use super::output::{Cell, OutputOption};
use super::save::SaveOptions;
use crate::config::TextOptions;
use crate::once::{self, How, Value};
use crate::text::Format;

#[derive(Args, Debug)]
pub struct Join {
    /// Counts in any form of --format pairs: a file, a saved folder, a glob, hdfs://… or -
    left: PathBuf,
    /// The counts to set beside them
    right: PathBuf,
    /// Which words to keep
    #[arg(long, default_value = "inner")]
    how: How,
    /// The encoding of files without a byte-order mark [default: utf-8]
    #[arg(long, env = "WORDTIDE_ENCODING", value_name = "LABEL")]
    encoding: Option<String>,
    #[command(flatten)]
    output: OutputOption,
    #[command(flatten)]
    save: SaveOptions,
}

impl Join {
    pub fn run(self) -> Result<(), Failure> {
        if self.left == Path::new("-") && self.right == self.left {
            return Err(Failure::Usage("only one side can be standard input".into()));
        }
        let text = TextOptions {
            format: Some(Format::Pairs),
            encoding: self.encoding,
            ..TextOptions::default()
        };
        let (rules, destination) = (text.rules()?, self.save.destination(self.output)?);
        let mut inputs = once::inputs(&[self.left])?;
        let middle = inputs.len();
        inputs.extend(once::inputs(&[self.right])?);
        let progress = progress(&inputs);
        let join = once::Join::read(inputs.split_at(middle).into(), &rules, &progress);
        progress.finish_and_clear();
        let join = join?;
        let rows =
            join.rows(self.how).map(|(word, left, right)| [word.into(), cell(left), cell(right)]);
        destination.print(["word", "left", "right"], rows)
    }
}

fn cell(value: Option<&Value>) -> Cell<'static> {
    match value {
        Some(Value { label: Some(label), count }) => Cell::Text(format!("{label} {count}").into()),
        Some(Value { label: None, count }) => Cell::Count(*count),
        None => Cell::Missing,
    }
}
