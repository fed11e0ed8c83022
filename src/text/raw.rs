//! Finds lines and characters in bytes that are still in their stream's encoding.

use std::borrow::Cow;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// An encoding without shift states, in which a line feed is never part of another character.
#[derive(Clone, Copy, Debug)]
pub struct Raw(pub &'static Encoding);

impl Raw {
    /// The width of a code unit. Slices passed to the methods below start at a whole unit.
    pub fn unit(self) -> usize {
        if self.0 == UTF_16LE || self.0 == UTF_16BE { 2 } else { 1 }
    }

    /// A length past which any bytes decode to more than `decoded` bytes of UTF-8.
    pub fn longer_than(self, decoded: usize) -> usize {
        // The margin covers a CR and an unfinished character.
        (decoded + 8) * if self.0 == UTF_8 { 1 } else { 2 }
    }

    /// Where the first line ends, line feed included.
    pub fn first_line_end(self, bytes: &[u8]) -> Option<usize> {
        memchr::memchr_iter(b'\n', bytes).find_map(|at| self.unit_end(bytes, at))
    }

    /// Where the last whole line ends, line feed included.
    pub fn last_line_end(self, bytes: &[u8]) -> Option<usize> {
        memchr::memrchr_iter(b'\n', bytes).find_map(|at| self.unit_end(bytes, at))
    }

    /// The end of the code unit that holds the byte at `at`, if the unit has that byte's value.
    fn unit_end(self, bytes: &[u8], at: usize) -> Option<usize> {
        if self.unit() == 1 {
            return Some(at + 1);
        }
        let wanted = if self.0 == UTF_16LE { [bytes[at], 0] } else { [0, bytes[at]] };
        let start = at & !1;
        (bytes.get(start..start + 2)? == wanted).then_some(start + 2)
    }

    /// Whether `bytes` may hold the ASCII text. It errs only towards yes.
    pub fn may_hold(self, bytes: &[u8], ascii: &str) -> bool {
        match ascii.as_bytes() {
            &[byte] => memchr::memchr(byte, bytes).is_some(),
            needle => self.unit() > 1 || memchr::memmem::find(bytes, needle).is_some(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        self.0.decode_without_bom_handling(bytes).0
    }

    /// How many sequences do not decode. A replacement character that was written as such is none.
    pub fn errors(self, mut bytes: &[u8]) -> usize {
        let mut decoder = self.0.new_decoder_without_bom_handling();
        let (mut scratch, mut errors) = ([0; 1024], 0);
        loop {
            let (result, read, _) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut scratch, true);
            bytes = &bytes[read..];
            match result {
                DecoderResult::InputEmpty => return errors,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => errors += 1,
            }
        }
    }

    /// The text of `bytes`, without a last character that more bytes may finish.
    pub fn decode_finished(self, bytes: &[u8]) -> String {
        let mut text = String::new();
        feed(&mut self.0.new_decoder_without_bom_handling(), bytes, &mut text);
        text
    }

    /// Translates rising offsets in `text`, the finished text of `bytes`, into offsets in `bytes`.
    pub fn offsets<'a>(self, bytes: &'a [u8], text: &'a str) -> impl FnMut(usize) -> usize + 'a {
        let identical = self.0 == UTF_8 && bytes.starts_with(text.as_bytes());
        let mut ends = self.character_ends(bytes, text).peekable();
        let mut reached = 0;
        move |offset| {
            if identical {
                return offset;
            }
            while let Some((raw, _)) = ends.next_if(|&(_, decoded)| decoded <= offset) {
                reached = raw;
            }
            reached
        }
    }

    /// Pairs of offsets in `bytes` and `text` at which decoding may start afresh.
    fn character_ends<'a>(
        self,
        bytes: &'a [u8],
        text: &'a str,
    ) -> Box<dyn Iterator<Item = (usize, usize)> + 'a> {
        let add = |sum: &mut (usize, usize), (raw, decoded): (usize, usize)| {
            *sum = (sum.0 + raw, sum.1 + decoded);
            Some(*sum)
        };
        if self.unit() == 2 {
            let widths = text.chars().map(|c| (2 * c.len_utf16(), c.len_utf8()));
            return Box::new(widths.scan((0, 0), add));
        }
        if self.0 == UTF_8 {
            let widths = bytes.utf8_chunks().flat_map(|chunk| {
                let invalid = (chunk.invalid().len(), char::REPLACEMENT_CHARACTER.len_utf8());
                let valid = chunk.valid().chars().map(|c| (c.len_utf8(), c.len_utf8()));
                valid.chain((invalid.0 > 0).then_some(invalid))
            });
            return Box::new(widths.scan((0, 0), add));
        }
        let mut decoder = self.0.new_decoder_without_bom_handling();
        let (mut scratch, mut decoded) = (String::new(), 0);
        Box::new(bytes.chunks(1).zip(1..).filter_map(move |(byte, raw)| {
            scratch.clear();
            feed(&mut decoder, byte, &mut scratch);
            decoded += scratch.len();
            // This is `None` while the decoder is inside a character.
            decoder.latin1_byte_compatible_up_to(b"").map(|_| (raw, decoded))
        }))
    }
}

fn feed(decoder: &mut Decoder, bytes: &[u8], text: &mut String) {
    text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    let _ = decoder.decode_to_string(bytes, text, false);
}
