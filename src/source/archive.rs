//! Compressed files, known by their magic bytes and never by their names.

use std::io::{self, Read};

/// A compression format that is read transparently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

/// The values that one byte of a signature may take.
type ByteRange = (u8, u8);

const fn exactly<const N: usize>(bytes: &[u8; N]) -> [ByteRange; N] {
    let mut ranges = [(0, 0); N];
    let mut at = 0;
    while at < N {
        ranges[at] = (bytes[at], bytes[at]);
        at += 1;
    }
    ranges
}

const fn varying<const N: usize>(bytes: &[u8; N], at: usize, highest: u8) -> [ByteRange; N] {
    let mut ranges = exactly(bytes);
    ranges[at].1 = highest;
    ranges
}

const SIGNATURES: [(Compression, &[ByteRange]); 6] = [
    (Compression::Gzip, &exactly(b"\x1f\x8b\x08")),
    (Compression::Zstd, &exactly(b"\x28\xb5\x2f\xfd")),
    // A skippable frame, with which pzstd starts.
    (Compression::Zstd, &varying(b"\x50\x2a\x4d\x18", 0, 0x5f)),
    // "BZh" alone could be text, so the level and the mark of a block or of the end must follow.
    (Compression::Bzip2, &varying(b"BZh11AY&SY", 3, b'9')),
    (Compression::Bzip2, &varying(b"BZh1\x17\x72\x45\x38\x50\x90", 3, b'9')),
    (Compression::Xz, &exactly(b"\xfd7zXZ\0")),
];

fn agrees(signature: &[ByteRange], head: &[u8]) -> bool {
    signature.iter().zip(head).all(|(&(lowest, highest), byte)| (lowest..=highest).contains(byte))
}

impl Compression {
    /// The format of a file that starts with `head`. Ten bytes are enough to tell.
    pub fn sniff(head: &[u8]) -> Option<Self> {
        let matches =
            |signature: &[ByteRange]| signature.len() <= head.len() && agrees(signature, head);
        SIGNATURES.iter().find(|(_, signature)| matches(signature)).map(|&(format, _)| format)
    }

    /// Whether `head` is too short to tell, and more bytes could make it an archive.
    pub fn may_follow(head: &[u8]) -> bool {
        SIGNATURES
            .iter()
            .any(|(_, signature)| head.len() < signature.len() && agrees(signature, head))
    }

    /// Decompresses every member of `input`. An archive that is cut short gives an error.
    pub fn reader(self, input: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::new(input)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(input)),
            Self::Xz => Box::new(liblzma::read::XzDecoder::new_multi_decoder(input)),
        })
    }
}
