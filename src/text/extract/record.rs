//! One line of a frame, for readers that need more than its text.

use std::sync::Arc;

use super::message::{Envelope, Message, Reading};
use super::unpack::{Unpacker, Written};
use crate::text::format::syslog;
use crate::text::format::value::Scalar;
use crate::text::{Format, TextRules};

/// A line, an element of a JSON array or a row of a table.
pub struct Record<'a> {
    /// Its number in the frame, from 1.
    pub line: u64,
    /// The message as it was written, without its envelope.
    pub text: &'a str,
    /// The timestamp of its container's envelope or syslog header.
    pub envelope_time: Option<&'a str>,
    /// Whether it passes the filters.
    pub admitted: bool,
    /// False for the rest of a long line.
    pub fresh: bool,
    message: &'a Message<'a>,
    unpacker: &'a mut Unpacker,
}

impl<'a> Record<'a> {
    #[inline]
    pub(super) fn new(line: u64, message: &'a Message<'a>, unpacker: &'a mut Unpacker) -> Self {
        let Message { text, time, admitted, fresh, .. } = *message;
        Self { line, text, envelope_time: time, admitted, fresh, message, unpacker }
    }

    /// This record as a piece of a long message, which has this number and time.
    pub(super) fn into_part_of<'b>(self, line: u64, time: Option<&'b str>) -> Record<'b>
    where
        'a: 'b,
    {
        let Self { text, envelope_time, admitted, fresh, message, unpacker, .. } = self;
        let envelope_time = envelope_time.or(time);
        Record { line, text, envelope_time, admitted, fresh, message, unpacker }
    }

    /// The host and the program in its syslog header. One of them may be empty, but not both.
    #[inline]
    pub fn sender(&self) -> Option<(&str, &str)> {
        let (host, program) = match self.message.envelope {
            Envelope::Syslog { host, program, .. } => (host, program),
            Envelope::None if self.fresh => syslog::sender(self.text)?,
            _ => return None,
        };
        (!host.is_empty() || !program.is_empty()).then_some((host, program))
    }

    pub(in crate::text) fn rules(&self) -> &Arc<TextRules> {
        &self.unpacker.rules
    }

    /// False if the line goes on in a later record.
    pub(in crate::text) fn is_ended(&self) -> bool {
        self.message.ended
    }

    /// Whether only its fields say what counts: it is a table's row, or `--field` picks from it.
    pub(in crate::text) fn is_read_by_fields(&self) -> bool {
        self.rules().format == Format::Csv || !self.rules().fields.is_empty()
    }

    pub(in crate::text) fn container_stream(&self) -> Option<usize> {
        match self.message.envelope {
            Envelope::Container { stream } => Some(stream),
            _ => None,
        }
    }

    /// Whether a syslog header has been taken off its text.
    pub(in crate::text) fn is_syslog_message(&self) -> bool {
        matches!(self.message.envelope, Envelope::Syslog { .. })
    }

    /// That of the syslog header which has been taken off its text.
    pub(in crate::text) fn priority(&self) -> Option<u8> {
        match self.message.envelope {
            Envelope::Syslog { priority, .. } => priority,
            _ => None,
        }
    }

    /// Shows `visit` the fields of its envelope.
    pub(in crate::text) fn envelope_fields(&self, visit: impl FnMut(&[Scalar], Scalar)) {
        self.message.envelope.fields(self.text, visit);
    }

    /// Shows `visit` each value after the keys that lead to it, and says whether there are any.
    pub fn fields(&mut self, visit: impl FnMut(&[Scalar], Scalar)) -> bool {
        self.unpacker.fields(self.message, visit)
    }

    /// Notes whether it has the fields that count, for a reader that does not [`Self::write`] it.
    #[inline]
    pub fn check_fields(&mut self) {
        if self.admitted && !self.rules().fields.is_empty() {
            self.write(&mut String::new(), |_, _| false);
        }
    }

    /// Appends the text that counts. Returns true if that is made of fields, and false if it is
    /// the line itself.
    ///
    /// `claims` sees each such field, picked or not, and keeps it out of the text by returning true.
    #[inline]
    pub fn write(
        &mut self,
        out: &mut String,
        claims: impl FnMut(&[Scalar], Scalar) -> bool,
    ) -> bool {
        let written = self.unpack(out, claims);
        if written == Written::Unchanged {
            out.push_str(self.text);
        }
        written == Written::Fields
    }

    /// Appends the text that counts, or returns true if that is the line as it stands.
    #[inline]
    pub fn write_unless_unchanged(&mut self, out: &mut String) -> bool {
        self.unpack(out, |_, _| false) == Written::Unchanged
    }

    #[inline(always)]
    fn unpack(
        &mut self,
        out: &mut String,
        claims: impl FnMut(&[Scalar], Scalar) -> bool,
    ) -> Written {
        match self.message.reading {
            Reading::Plain => Written::Unchanged,
            _ => self.unpacker.write(self.message, out, claims),
        }
    }
}
