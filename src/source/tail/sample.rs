//! Looks into a file that is not yet identified, and compares it with what is known.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::Tailer;
use super::fingerprint::Fingerprint;
use super::tracked::Version;
use super::unpack::{Ending, Unpacker};
use crate::source::CHUNK_BYTES;
use crate::source::archive::Compression;
use crate::source::binary::{HEAD_BYTES, read_head};
use crate::source::paths::Inode;

/// How much is decompressed on the spot. The rest of a survey takes turns with reading.
const PROMPT_BYTES: u64 = 4 * CHUNK_BYTES as u64;

/// What has been seen of a file's text.
pub(super) struct Sample {
    pub version: Version,
    pub compression: Option<Compression>,
    /// Of the whole text if `whole`, else of its beginning.
    pub print: Fingerprint,
    whole: bool,
    /// Hashes of the windows before some offsets of an archive.
    hashes: Vec<(u64, u64)>,
    pub ending: Option<Ending>,
}

/// How a file's text relates to a known one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Other,
    /// It ends earlier, and agrees as far as that can be checked.
    Shorter,
    /// It has all of the known text, and perhaps more.
    Full,
}

/// Why a question about a file has no answer yet.
#[derive(Debug)]
pub(super) enum Delay {
    Surveying,
    /// Files have moved or been truncated since the scan listed them.
    Stale,
    /// For this many milliseconds, it could still turn out to be a copy.
    Doubt(super::Millis),
    Failed(io::Error),
}

/// The decompression of a whole archive, for its fingerprint alone. One runs at a time.
pub(super) struct Survey {
    pub inode: Inode,
    version: Version,
    compression: Compression,
    unpacker: Unpacker,
    /// Offsets to hash at, the next one last.
    offsets: Vec<u64>,
    hashes: Vec<(u64, u64)>,
}

impl From<io::Error> for Delay {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

impl Survey {
    /// Returns the sample once the archive ends.
    fn advance(&mut self) -> io::Result<Option<Sample>> {
        let limit = self.unpacker.print.end + PROMPT_BYTES;
        while self.unpacker.print.end < limit {
            let ending =
                self.unpacker.skip_towards(self.offsets.last().copied().unwrap_or(u64::MAX))?;
            let print = &self.unpacker.print;
            if let Some(offset) = self.offsets.pop_if(|offset| *offset == print.end) {
                self.hashes.push((offset, print.tail));
            }
            if ending.is_some() {
                let (print, hashes) = (print.clone(), std::mem::take(&mut self.hashes));
                let compression = Some(self.compression);
                return Ok(Some(Sample {
                    version: self.version,
                    compression,
                    print,
                    whole: true,
                    hashes,
                    ending,
                }));
            }
        }
        Ok(None)
    }
}

impl Tailer {
    pub(super) fn sampled(&self, inode: Inode) -> &Sample {
        self.files[&inode].sample.as_deref().expect("candidates are sampled first")
    }

    /// Samples the beginning of a file, unless that has been done since it last changed.
    pub(super) fn sample_head(&mut self, inode: Inode, fresh: Option<Inode>) -> Result<(), Delay> {
        let version = self.files[&inode].version;
        let current = |sample: &Sample| sample.version == version || fresh == Some(inode);
        if self.files[&inode].sample.as_deref().is_some_and(current) {
            return Ok(());
        }
        let file = self.open(inode)?;
        let (start, head) = read_head(&file)?;
        let compression = Compression::sniff(&head).filter(|_| start == 0);
        let print = Fingerprint::beginning(start, head);
        let mut sample =
            Sample { version, compression, print, whole: false, hashes: vec![], ending: None };
        if let Some(compression) = compression {
            let (print, ending) = unpack_head(file, compression)?;
            if ending.is_none() && print.head.len() < HEAD_BYTES {
                return self.survey(inode, compression, vec![]);
            }
            sample.whole = ending.is_some();
            (sample.print, sample.ending) = (print, ending);
        }
        self.file(inode).sample = Some(Box::new(sample));
        Ok(())
    }

    /// Compares a sampled file with `known`. If that takes a survey, it also covers `offsets`.
    pub(super) fn fit(
        &mut self,
        inode: Inode,
        known: &Fingerprint,
        offsets: &[u64],
    ) -> Result<Fit, Delay> {
        let sample = self.sampled(inode);
        if !sample.print.agrees(known) {
            return Ok(Fit::Other);
        }
        let hash = match sample.compression {
            None => {
                let file = self.open(inode)?;
                self.sample_whole(inode, &file)?;
                Some(known.hash_in(&file, known.end)?)
            }
            Some(compression) => {
                if !sample.whole
                    || sample.print.end >= known.end && sample.hash_at(known.end).is_none()
                {
                    let earlier = sample.hashes.iter().map(|&(offset, _)| offset);
                    let offsets =
                        earlier.chain(offsets.iter().copied()).chain([known.end]).collect();
                    self.survey(inode, compression, offsets)?;
                }
                self.sampled(inode).hash_at(known.end)
            }
        };
        let print = &self.sampled(inode).print;
        Ok(match () {
            () if print.head.is_empty() || !print.agrees(known) => Fit::Other,
            () if print.end < known.end => Fit::Shorter,
            () if hash == Some(known.tail) => Fit::Full,
            () => Fit::Other,
        })
    }

    pub(super) fn sample_whole(&mut self, inode: Inode, file: &File) -> Result<(), Delay> {
        if let Some(sample) = self.file(inode).sample.as_mut().filter(|sample| !sample.whole) {
            let print = Fingerprint::of(file)?;
            if !print.is_valid() || !print.agrees(&sample.print) {
                self.file(inode).sample = None;
                return Err(Delay::Stale);
            }
            (sample.print, sample.whole) = (print, true);
        }
        Ok(())
    }

    fn survey(
        &mut self,
        inode: Inode,
        compression: Compression,
        mut offsets: Vec<u64>,
    ) -> Result<(), Delay> {
        if self.survey.is_some() {
            return Err(Delay::Surveying);
        }
        offsets.sort_unstable_by(|a, b| b.cmp(a));
        offsets.dedup();
        let unpacker = Unpacker::new(self.open(inode)?, compression)?;
        let version = self.files[&inode].version;
        let mut survey = Survey { inode, version, compression, unpacker, offsets, hashes: vec![] };
        let Some(sample) = survey.advance()? else {
            self.survey = Some(survey);
            return Err(Delay::Surveying);
        };
        self.file(inode).sample = Some(Box::new(sample));
        Ok(())
    }

    pub(super) fn advance_survey(&mut self) {
        let Some(mut survey) = self.survey.take() else { return };
        match survey.advance() {
            Ok(None) => self.survey = Some(survey),
            Ok(Some(sample)) => {
                self.file(survey.inode).sample = Some(Box::new(sample));
                self.identify_with(Some(survey.inode));
                // Generations that were kept for it may now be given up.
                self.scan_after(0);
            }
            Err(error) => self.postpone(survey.inode, Delay::Failed(error)),
        }
    }
}

impl Sample {
    fn hash_at(&self, offset: u64) -> Option<u64> {
        let found = self.hashes.iter().find(|&&(at, _)| at == offset).map(|&(_, hash)| hash);
        found.or((offset == self.print.end).then_some(self.print.tail))
    }
}

/// Gives up, with less than a head, on an archive that starts with a long run of NULs.
fn unpack_head(
    file: Arc<File>,
    compression: Compression,
) -> io::Result<(Fingerprint, Option<Ending>)> {
    let mut unpacker = Unpacker::new(file, compression)?;
    let mut ending = None;
    while ending.is_none()
        && unpacker.print.head.len() < HEAD_BYTES
        && unpacker.print.end < PROMPT_BYTES
    {
        ending = unpacker.skip_towards(unpacker.print.end + HEAD_BYTES as u64)?;
    }
    Ok((unpacker.print, ending))
}
