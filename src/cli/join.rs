//! `join`: two sets of counts, side by side.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::Failure;
use super::count::progress;
use super::output::{Cell, OutputOption};
use super::resources::{MemoryOption, WorkersOption};
use super::save::SaveOptions;
use crate::config::TextOptions;
use crate::offline::{self, How, Value};
use crate::text::Format;

#[derive(Args, Debug)]
pub struct Join {
    /// Counts in any form of --format pairs: a file, a saved folder, a glob, hdfs://… or -
    left: PathBuf,
    /// The counts to set beside them
    right: PathBuf,
    /// Which words to keep
    #[arg(long, default_value = "inner")]
    how: HowOption,
    /// The encoding of files without a byte-order mark [default: utf-8]
    #[arg(long, env = "WORDTIDE_ENCODING", value_name = "LABEL")]
    encoding: Option<String>,
    #[command(flatten)]
    workers: WorkersOption,
    #[command(flatten)]
    memory: MemoryOption,
    #[command(flatten)]
    output: OutputOption,
    #[command(flatten)]
    save: SaveOptions,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum HowOption {
    /// Words that both sides have
    Inner,
    /// Every word of the left side
    Left,
    /// Every word of either side
    Full,
}

impl From<HowOption> for How {
    fn from(option: HowOption) -> Self {
        match option {
            HowOption::Inner => Self::Inner,
            HowOption::Left => Self::Left,
            HowOption::Full => Self::Full,
        }
    }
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
        let memory = self.memory.share_out();
        let workers = self.workers.start(&memory)?;
        let mut inputs = offline::inputs_within(&[self.left], &memory)?;
        let middle = inputs.len();
        inputs.extend(offline::inputs_within(&[self.right], &memory)?);
        let (sides, progress) = (inputs.split_at(middle).into(), progress(&inputs));
        let joined = offline::join(sides, &rules, self.how.into(), (workers, &memory), &progress)?;
        destination.write_blocks(
            ["word", "left", "right"],
            &memory,
            joined.blocks(),
            |block, push| {
                joined.visit(block..block + 1, |word, left, right| {
                    push([word.into(), cell(left), cell(right)])
                })
            },
        )
    }
}

fn cell(value: Option<Value>) -> Cell<'static> {
    match value {
        Some(Value { label: Some(label), count }) => Cell::Text(format!("{label} {count}").into()),
        Some(Value { label: None, count }) => Cell::Count(count),
        None => Cell::Missing,
    }
}
