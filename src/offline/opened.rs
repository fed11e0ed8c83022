//! The texts of an input that is open: its one text, or those of an archive's members.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::SystemTime;

use encoding_rs::Encoding;
use indicatif::ProgressBar;

use super::memory::{DecoderClaim, Memory};
use super::shared_file::{Chunk, Claim, SharedFile};
use crate::input::archive::{Archive, Compression};
use crate::input::streams::stream_of_member;
use crate::input::{CHUNK_BYTES, HEAD_BYTES, binary_type, looks_binary, read_head};
use crate::model::Origin;
use crate::printable::printable;
use crate::text::{Frame, Framer, Problem};

/// An input's bytes as they are stored.
pub(super) struct Stored {
    /// What shows its type: its first bytes or, in a file that starts with a hole, those after it.
    head: Vec<u8>,
    content: Content,
}

enum Content {
    Plain(Box<dyn Read + Send>),
    Shared(SharedFile),
    PackedFile(File),
    PackedStream(Box<dyn Read + Send>),
}

impl Stored {
    /// For a regular file of about this length.
    pub fn file(file: File, length: u64) -> io::Result<Self> {
        let (hole, mut head) = read_head(&file)?;
        if hole == 0 && Compression::sniff(&head).is_some() {
            return Ok(Self { head, content: Content::PackedFile(file) });
        }
        // Some signatures start with a few NULs.
        head.splice(..0, std::iter::repeat_n(0, hole.min(HEAD_BYTES as u64) as usize));
        let content = match length < CHUNK_BYTES as u64 {
            true => Content::Plain(Box::new(file)),
            false => Content::Shared(SharedFile::new(file, length)),
        };
        Ok(Self { head, content })
    }

    pub fn stream(mut stream: impl Read + Send + 'static) -> io::Result<Self> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        stream.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        let whole = Box::new(io::Cursor::new(head.clone()).chain(stream));
        let is_packed = Compression::sniff(&head).is_some();
        let content = if is_packed { Content::PackedStream(whole) } else { Content::Plain(whole) };
        Ok(Self { head, content })
    }
}

/// One text of an input: all of a plain file, or one member of an archive.
#[derive(Clone, Debug)]
pub struct Text {
    pub origin: Arc<Origin>,
    /// The lasting name of its log.
    pub stream: Arc<str>,
    /// When it was last written to, if that is known.
    pub modified: Option<SystemTime>,
}

/// An input that is being read, text after text.
pub struct Opened {
    reader: Reader,
    whole: Text,
    present: Text,
    /// The present text has given its last frame.
    text_ended: bool,
    encoding: &'static Encoding,
    progress: ProgressBar,
}

enum Reader {
    Plain(Box<dyn Read + Send>),
    Shared(SharedFile),
    Packed(Box<Archive>, DecoderClaim),
    /// A terminal would give more after its end of input, so an ended stream is not read again.
    Ended,
}

impl Opened {
    /// `None` if the input holds no text. If it was `named`, that may be an error instead.
    pub(super) fn new(
        whole: Text,
        named: bool,
        stored: Stored,
        memory: &Arc<Memory>,
        encoding: &'static Encoding,
        progress: &ProgressBar,
    ) -> io::Result<Option<Self>> {
        let packed = |(archive, claim): (Archive, _)| {
            progress.inc(archive.consumed());
            Reader::Packed(archive.into(), claim)
        };
        let reader = match stored.content {
            Content::Plain(reader) => Reader::Plain(reader),
            Content::Shared(file) => Reader::Shared(file),
            Content::PackedFile(file) => {
                packed(memory.open_archive(|most| Archive::open(file.into(), most))?)
            }
            Content::PackedStream(stream) => {
                packed(memory.open_archive(|most| Archive::from_stream(stream, most))?)
            }
        };
        let (present, progress) = (whole.clone(), progress.clone());
        let mut opened = Self { reader, whole, present, text_ended: false, encoding, progress };
        let has_text = match opened.reader {
            Reader::Plain(_) | Reader::Shared(_) => {
                is_to_be_read(&stored.head, encoding, &opened.whole.origin, named)?
            }
            _ => opened.next_member(named)?,
        };
        Ok(has_text.then_some(opened))
    }

    /// The text that the last frame belongs to.
    pub fn text(&self) -> &Text {
        &self.present
    }

    /// Whether the present text is one of an archive's named members, so that others may follow.
    pub fn is_in_member(&self) -> bool {
        !Arc::ptr_eq(&self.whole.origin, &self.present.origin)
    }

    /// The next frame, or `None` at the end of the input. Each text ends with
    /// [`Framer::finish`], so that nothing of one text carries over to the next.
    pub fn next_frame(&mut self, framer: &mut Framer) -> io::Result<Option<Frame>> {
        loop {
            if std::mem::take(&mut self.text_ended) && !self.next_member(false)? {
                self.reader = Reader::Ended;
            }
            let frame = match self.read_chunk(framer)? {
                None => return Ok(None),
                Some(0) => {
                    self.text_ended = true;
                    framer.finish()
                }
                Some(_) => framer.cut(),
            };
            if frame.is_some() {
                return Ok(frame);
            }
        }
    }

    /// The next chunk, if it can be read while other threads read theirs.
    pub(super) fn claim(&mut self) -> Option<Claim> {
        if let Reader::Shared(file) = &mut self.reader { file.claim() } else { None }
    }

    /// Whether [`Self::frame_of`] may take a chunk or, without one, [`Self::next_frame`] may go on.
    pub(super) fn is_turn_of(&self, chunk: Option<&Chunk>) -> bool {
        if let Reader::Shared(file) = &self.reader { file.is_turn_of(chunk) } else { true }
    }

    /// The frame that a chunk completes, if any.
    pub(super) fn frame_of(
        &mut self,
        chunk: Chunk,
        framer: &mut Framer,
    ) -> io::Result<Option<Frame>> {
        let Reader::Shared(file) = &mut self.reader else { return Ok(None) };
        self.progress.inc(file.take_back(chunk, framer.input())? as u64);
        Ok(framer.cut())
    }

    fn read_chunk(&mut self, framer: &mut Framer) -> io::Result<Option<usize>> {
        let mut read = |reader: &mut dyn Read| {
            framer.input().reserve_exact(CHUNK_BYTES);
            reader.take(CHUNK_BYTES as u64).read_to_end(framer.input())
        };
        let (bytes, stored_bytes) = match &mut self.reader {
            Reader::Plain(reader) => read(reader).map(|bytes| (bytes, bytes as u64))?,
            Reader::Shared(file) => read(file).map(|bytes| (bytes, bytes as u64))?,
            Reader::Packed(archive, claim) => {
                claim.set(archive.memory_bytes());
                let before = archive.consumed();
                (read(archive)?, archive.consumed() - before)
            }
            Reader::Ended => return Ok(None),
        };
        self.progress.inc(stored_bytes);
        Ok(Some(bytes))
    }

    /// Goes to an archive's next text, and says whether there is one.
    /// An archive that was `named` must have a first text, unless it is empty.
    fn next_member(&mut self, named: bool) -> io::Result<bool> {
        let Reader::Packed(archive, _) = &mut self.reader else { return Ok(false) };
        let mut has_files = false;
        while let Some(member) = archive.next_file()? {
            has_files = true;
            let named = named && member.name.is_none();
            if let Some(name) = member.name {
                let stream = stream_of_member(self.whole.origin.name.as_ref(), &name).into();
                let name = format!("{}/{}", self.whole.origin.name, name.display());
                self.present = Text {
                    origin: Origin::new(printable(&name)),
                    stream,
                    modified: archive.modified().or(self.whole.modified),
                };
            }
            if is_to_be_read(archive.head(), self.encoding, &self.present.origin, named)? {
                return Ok(true);
            }
        }
        if named && has_files {
            return Err(no_text("no file in the archive is text".into()));
        }
        Ok(false)
    }
}

/// What is no text is skipped with a log line. If it was `named` outright, it is refused when its
/// type is known, and else read with a warning.
fn is_to_be_read(
    head: &[u8],
    encoding: &'static Encoding,
    origin: &Origin,
    named: bool,
) -> io::Result<bool> {
    if !looks_binary(head, encoding) {
        return Ok(true);
    }
    let (name, kind) = (&origin.name, binary_type(head, encoding));
    let advice = kind.is_none().then(|| advice_on_wide_text(head)).flatten();
    match (named, kind, advice) {
        (false, _, None) => origin.report(Problem::Binary),
        (false, _, Some(advice)) => tracing::warn!("{name}: skipped: {advice}"),
        (true, Some(kind), _) => {
            return Err(no_text(format!(
                "it is {kind}, not text; convert it to text, or unpack it, first"
            )));
        }
        (true, None, advice) => {
            let advice = advice.unwrap_or("if it is UTF-16, give --encoding utf-16le");
            tracing::warn!("{name}: counted, but it does not look like text; {advice}");
        }
    }
    Ok(named)
}

/// The way out for Latin text in UTF-16 or UTF-32 with no byte-order mark, which its NULs show.
fn advice_on_wide_text(head: &[u8]) -> Option<&'static str> {
    let is_nul = |place: usize| {
        let bytes = || head.iter().skip(place).step_by(4);
        bytes().filter(|&&byte| byte == 0).count() * 10 > bytes().count() * 9
    };
    match [0, 1, 2, 3].map(is_nul) {
        [false, true, false, true] => Some("it seems to be UTF-16, so give --encoding utf-16le"),
        [true, false, true, false] => Some("it seems to be UTF-16, so give --encoding utf-16be"),
        [false, true, true, true] => {
            Some("it seems to be UTF-32, so convert it with iconv -f utf-32le -t utf-8")
        }
        [true, true, true, false] => {
            Some("it seems to be UTF-32, so convert it with iconv -f utf-32be -t utf-8")
        }
        _ => None,
    }
}

fn no_text(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
