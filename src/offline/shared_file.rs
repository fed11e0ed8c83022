//! A plain file that many threads read at once.
//!
//! Each claims the next chunk, reads it with no lock held, and hands it back in its turn. Chunks
//! end with a line where they can, so that a framer takes them over without a copy.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::buffer::spare_capacity;

use crate::input::CHUNK_BYTES;

/// How far back from a chunk's end a line feed is looked for.
const PROBE_BYTES: usize = 1 << 10;

pub(super) struct SharedFile {
    file: Arc<File>,
    /// Its length when it was opened. What comes after the last whole chunk of that is not shared.
    length: u64,
    /// Where the chunks end that were handed out, and those that have come back.
    claimed: u64,
    returned: u64,
    /// It was truncated meanwhile, so later chunks would follow a gap.
    is_cut_short: bool,
}

pub(super) struct Claim {
    file: Arc<File>,
    place: Range<u64>,
}

pub(super) struct Chunk {
    place: Range<u64>,
    bytes: io::Result<Vec<u8>>,
}

impl SharedFile {
    pub fn new(file: File, length: u64) -> Self {
        Self { file: file.into(), length, claimed: 0, returned: 0, is_cut_short: false }
    }

    /// `None` near the end, which is for [`Read`].
    pub fn claim(&mut self) -> Option<Claim> {
        let end = Some(self.claimed + CHUNK_BYTES as u64).filter(|&end| end <= self.length)?;
        let (mut probe, from) = ([0; PROBE_BYTES], end - PROBE_BYTES as u64);
        // Reading the chunk meets any error again.
        let read = self.file.read_at(&mut probe, from).unwrap_or(0);
        let end = memchr::memrchr(b'\n', &probe[..read]).map_or(end, |at| from + at as u64 + 1);
        Some(Claim {
            file: self.file.clone(),
            place: std::mem::replace(&mut self.claimed, end)..end,
        })
    }

    /// Whether a chunk may come back now or, without one, whether all have.
    pub fn is_turn_of(&self, chunk: Option<&Chunk>) -> bool {
        self.returned == chunk.map_or(self.claimed, |chunk| chunk.place.start)
    }

    /// Appends a chunk to `input` in its turn, and returns its length.
    pub fn take_back(
        &mut self,
        Chunk { place, bytes }: Chunk,
        input: &mut Vec<u8>,
    ) -> io::Result<usize> {
        let bytes = if self.is_cut_short { Vec::new() } else { bytes? };
        let length = bytes.len();
        (self.returned, self.is_cut_short) = (place.end, place.start + (length as u64) < place.end);
        if input.is_empty() {
            *input = bytes
        } else {
            input.extend_from_slice(&bytes)
        }
        Ok(length)
    }
}

/// It goes on after the chunks, once all have come back.
impl Read for SharedFile {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let read = if self.is_cut_short { 0 } else { self.file.read_at(room, self.returned)? };
        self.returned += read as u64;
        self.claimed = self.returned;
        Ok(read)
    }
}

impl Claim {
    pub fn read(self) -> Chunk {
        let Self { file, place } = self;
        let length = (place.end - place.start) as usize;
        let read = || {
            let mut bytes = Vec::with_capacity(CHUNK_BYTES);
            while bytes.len() < length {
                let at = place.start + bytes.len() as u64;
                if rustix::io::retry_on_intr(|| {
                    rustix::io::pread(&file, spare_capacity(&mut bytes), at)
                })? == 0
                {
                    break;
                }
            }
            bytes.truncate(length);
            Ok(bytes)
        };
        Chunk { bytes: read(), place }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn chunks_and_the_rest_are_the_file_up_to_any_truncation() {
        let lines = (0..9000).map(|n| "x".repeat(if n % 50 == 0 { 5000 } else { 9 }) + "\n");
        let text = lines.collect::<String>().into_bytes();
        for kept in [text.len(), CHUNK_BYTES + 7] {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&text).unwrap();
            let mut shared = SharedFile::new(file.try_clone().unwrap(), text.len() as u64);
            let claims = Vec::from_iter(std::iter::from_fn(|| shared.claim()));
            let mut chunks = Vec::new();
            // The later chunks are read before the file is cut.
            for (number, claim) in claims.into_iter().enumerate().rev() {
                if number == 1 {
                    file.set_len(kept as u64).unwrap();
                }
                chunks.insert(0, claim.read());
            }
            let mut read = Vec::new();
            assert!(chunks.len() > 2 && !shared.is_turn_of(chunks.get(1)));
            for chunk in chunks {
                assert!(shared.is_turn_of(Some(&chunk)) && !shared.is_turn_of(None));
                shared.take_back(chunk, &mut read).unwrap();
            }
            shared.read_to_end(&mut read).unwrap();
            assert!(read == text[..kept]);
        }
    }
}
