//! Tells text from other data by a file's first bytes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// How much of a file [`looks_binary`] wants to see.
pub const HEAD_BYTES: usize = 1024;
/// How much is read at a time in a run of NULs that is no hole.
const NUL_BLOCK_BYTES: usize = 256 << 10;

/// Formats whose first bytes can pass for text.
const SIGNATURES: [&[u8]; 9] = [
    b"\x7fELF",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF87a",
    b"GIF89a",
    b"%PDF-1.",
    b"PK\x03\x04",
    b"LPKSHHRH",
    b"SQLite format 3\0",
];

/// Whether a file that starts with `head` is something other than text. Leading NULs are ignored.
pub fn looks_binary(head: &[u8], encoding: &'static Encoding) -> bool {
    let head = &head[head.iter().take_while(|&&byte| byte == 0).count()..];
    let head = &head[..head.len().min(HEAD_BYTES)];
    let is_tar = matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"));
    if is_tar || SIGNATURES.iter().any(|signature| head.starts_with(signature)) {
        return true;
    }
    let encoding = Encoding::for_bom(head).map_or(encoding, |(marked, _)| marked);
    if encoding == UTF_16LE || encoding == UTF_16BE {
        return false;
    }
    has_stray_controls(head) || has_padded_fields(head)
}

/// Text may use a control character or two as separators; other data uses them all.
fn has_stray_controls(head: &[u8]) -> bool {
    let strays = head.iter().filter(|byte| matches!(byte, 1..=6 | 14..=26 | 28..=31 | 127));
    let kinds = strays.clone().fold(0u128, |kinds, &byte| kinds | 1 << byte);
    kinds.count_ones() >= 3 && strays.count() * 32 > head.iter().filter(|&&byte| byte != 0).count()
}

/// Records such as those of `wtmp` are short fields in a sea of NULs. A log's hole is one run.
fn has_padded_fields(head: &[u8]) -> bool {
    let filled = head.iter().filter(|&&byte| byte != 0).count();
    let fields = head.windows(2).filter(|pair| !matches!(pair[0], 0 | b'\n') && pair[1] == 0);
    head.len() >= 32 && filled * 5 < head.len() * 3 && fields.count() * 64 > filled
}

/// Where a regular file's first byte other than NUL is, and up to [`HEAD_BYTES`] from there.
///
/// The holes of a sparse file are skipped, not read. The file's cursor ends up at its start.
pub fn read_head(file: &File) -> io::Result<(u64, Vec<u8>)> {
    let (mut start, mut length) = (0, HEAD_BYTES);
    loop {
        let block = read_up_to(file, start, length)?;
        (start, length) = match block.iter().position(|&byte| byte != 0) {
            Some(0) if length == HEAD_BYTES => return Ok((start, block)),
            None if block.is_empty() => return Ok((start, block)),
            Some(nuls) => (start + nuls as u64, HEAD_BYTES),
            None => (skip_hole(file, start + block.len() as u64)?, NUL_BLOCK_BYTES),
        };
    }
}

fn skip_hole(file: &File, from: u64) -> io::Result<u64> {
    let data = match rustix::fs::seek(file, rustix::fs::SeekFrom::Data(from)) {
        Ok(data) => data,
        Err(rustix::io::Errno::NXIO) => file.metadata()?.len().max(from),
        // The file system cannot say where its holes are.
        Err(_) => from,
    };
    rustix::fs::seek(file, rustix::fs::SeekFrom::Start(0))?;
    Ok(data)
}

/// `length` bytes from `offset`, or fewer if the file ends first.
pub(super) fn read_up_to(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let mut filled = 0;
    while filled < length {
        match file.read_at(&mut bytes[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}
