//! Positional reads of a plain file, in which a run of NULs is text that is not there yet.

use std::fs::File;
use std::io;

use rustix::buffer::spare_capacity;
use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;

/// The shortest run of NULs that is no part of a text. UTF-32 can have six in a row.
pub const NUL_RUN: usize = 8;
const BLOCK_BYTES: usize = 256 << 10;

/// Appends `length` bytes from `offset`, or fewer if the file ends first.
pub fn append(file: &File, offset: u64, length: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
    let (start, end) = (buffer.len(), buffer.len() + length);
    buffer.reserve_exact(length);
    while buffer.len() < end {
        let offset = offset + (buffer.len() - start) as u64;
        let read = || rustix::io::pread(file, spare_capacity(buffer), offset);
        if rustix::io::retry_on_intr(read)? == 0 {
            break;
        }
    }
    buffer.truncate(end);
    Ok(())
}

pub fn read(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![];
    append(file, offset, length, &mut bytes).map(|()| bytes)
}

/// Where the first run of NULs begins.
pub fn first_run(bytes: &[u8]) -> Option<usize> {
    let first = memchr::memchr(0, bytes)?;
    Some(first + memchr::memmem::find(&bytes[first..], &[0; NUL_RUN])?)
}

/// What follows the last run of NULs.
pub fn after_last_run(bytes: &[u8]) -> &[u8] {
    memchr::memmem::rfind(bytes, &[0; NUL_RUN]).map_or(bytes, |run| &bytes[run + NUL_RUN..])
}

pub fn leading_nuls(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == 0).count()
}

pub fn trailing_nuls(bytes: &[u8]) -> usize {
    bytes.iter().rev().take_while(|&&byte| byte == 0).count()
}

/// Whether text, and no run of NULs, begins at `offset`.
pub fn has_text_at(file: &File, offset: u64) -> io::Result<bool> {
    read(file, offset, NUL_RUN).map(|next| leading_nuls(&next) < next.len())
}

/// The offset of the first byte other than NUL in `from..until`. Holes are skipped, not read.
pub fn find_text(file: &File, mut from: u64, until: u64) -> io::Result<Option<u64>> {
    let mut length = 512;
    while from < until {
        let block = read(file, from, length.min(until - from) as usize)?;
        match leading_nuls(&block) {
            _ if block.is_empty() => break,
            nuls if nuls < block.len() => return Ok(Some(from + nuls as u64)),
            nuls => (from, length) = (next_data(file, from + nuls as u64), BLOCK_BYTES as u64),
        }
    }
    Ok(None)
}

/// Where the text ends in a file of `size` bytes, which is after its last byte other than NUL.
pub fn text_end(file: &File, size: u64) -> io::Result<u64> {
    let last = read(file, size.saturating_sub(NUL_RUN as u64), NUL_RUN)?;
    if last != [0; NUL_RUN] {
        return Ok(size - trailing_nuls(&last) as u64);
    }
    let (mut extents, mut from) = (vec![], next_data(file, 0));
    while from < size {
        let hole = seek(file, SeekFrom::Hole(from)).map_or(size, |hole| hole.clamp(from + 1, size));
        extents.push(from..hole);
        from = next_data(file, hole);
    }
    for mut extent in extents.into_iter().rev() {
        while !extent.is_empty() {
            let from = extent.end.saturating_sub(BLOCK_BYTES as u64).max(extent.start);
            let block = read(file, from, (extent.end - from) as usize)?;
            if let text @ 1.. = block.len() - trailing_nuls(&block) {
                return Ok(from + text as u64);
            }
            extent.end = from;
        }
    }
    Ok(0)
}

fn next_data(file: &File, from: u64) -> u64 {
    match seek(file, SeekFrom::Data(from)) {
        Ok(data) => data,
        Err(Errno::NXIO) => u64::MAX,
        // The file system cannot say where its holes are.
        Err(_) => from,
    }
}
