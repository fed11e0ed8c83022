//! Gives each line its key, and remembers what it has read of each shape.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::fields::Fields;
use super::line::{self, Reading};
use super::pattern_of;
use super::role::{self, Form};
use super::severity::Signs;
use super::shape::{Question, READ_BYTES, Shape};
use super::shaper::{Shaped, Shaper};
use crate::model::Severity;
use crate::text::format::{json, syslog};
use crate::text::{Format, LONGEST_WHOLE_LINE, Record};
use crate::token::escape;

/// All shapes are forgotten once they take this much memory.
const REMEMBERED_BYTES: usize = 1 << 20;
/// What a remembered shape or answer takes, besides any pattern.
const ENTRY_BYTES: usize = 160;

/// Equal ids from one namer stand for equal keys, though equal keys may have different ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyId(u64);

impl KeyId {
    /// A place for it in a cache with room for `1 << bits` ids.
    #[inline(always)]
    pub fn place(self, bits: u32) -> usize {
        // Readings in a row are neighbours, which keeps the places in use within few cache lines.
        let scattered =
            (self.0 % (1 << 20)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - bits);
        ((self.0 >> 20) + scattered) as usize % (1 << bits)
    }
}

/// Equal ids from one namer stand for equal shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShapeId(u64);

impl ShapeId {
    /// A small number, which differs between the shapes that a namer remembers at one time.
    #[inline(always)]
    pub fn place(self) -> usize {
        self.0 as usize % (REMEMBERED_BYTES / ENTRY_BYTES).next_power_of_two()
    }
}

/// What a line says.
#[derive(Clone, Copy, Debug)]
pub struct Named<'a> {
    /// Its shape's key, whose severity may not be the line's.
    key: &'a str,
    /// The status in one of its fields, which the pattern does not show.
    pub status: Option<u16>,
    pub severity: Severity,
    pub form: Form,
    /// It has a level, a status or a syslog header.
    pub is_logged: bool,
    /// How many readings the namer had made before that of its pattern.
    serial: u64,
}

impl<'a> Named<'a> {
    #[inline(always)]
    fn of(reading: &'a Reading, serial: u64) -> Self {
        let Reading { ref key, severity, form, is_logged, .. } = *reading;
        Self { key, status: None, severity, form, is_logged, serial }
    }

    /// Its key, if it was [recalled](Namer::recall).
    #[inline(always)]
    pub fn recalled_key(&self) -> &'a str {
        self.key
    }

    /// Appends all of a key but its severity.
    #[inline(always)]
    pub fn push_pattern(&self, key: &mut String) {
        key.push_str(pattern_of(self.key));
        if let Some(status) = self.status {
            key.extend([" status=", itoa::Buffer::new().format(status)]);
        }
    }

    /// The id of its key under a severity.
    #[inline]
    pub fn id(&self, severity: Severity) -> KeyId {
        KeyId(self.serial << 20 | u64::from(self.status.unwrap_or(0)) << 4 | severity as u64)
    }
}

#[derive(Default)]
pub struct Namer {
    shapes: Shapes,
    fields: Fields,
    uncoloured: String,
}

impl Namer {
    /// Reads `text`, which is the line of `record`, or all of a line that `record` ends. `None`
    /// if the line has none of the fields that count.
    pub fn name(&mut self, text: &str, record: &mut Record) -> Option<Named<'_>> {
        let mut priority = record.priority();
        let (mut text, mut is_carried) = (text, record.is_syslog_message());
        if text.starts_with('<')
            && let Some(entry) = syslog::parse(head(text))
        {
            let start = entry.message.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
            (priority, is_carried) = (entry.priority, true);
            text = text.get(start..).filter(|_| !entry.message.is_empty()).unwrap_or_default();
        }
        let priority = priority.map(Severity::of_priority);
        if record.is_read_by_fields() && self.read_fields(record)? {
            return Some(self.name_fields(priority));
        }
        let format = record.rules().format;
        if text.starts_with('{') && self.read_json(text, format) {
            return Some(self.name_fields(priority));
        }
        let index = self.shapes.read(text);
        Some(self.name_reading((text, format), index, priority, is_carried))
    }

    /// Whether a record's line has neither a syslog header nor fields that are read before its shape.
    #[inline(always)]
    pub fn is_bare(text: &str, record: &Record) -> bool {
        Self::starts_bare(text) && !record.is_read_by_fields() && !record.is_syslog_message()
    }

    /// [`Self::is_bare`] as far as a line's text tells.
    #[inline(always)]
    pub fn starts_bare(text: &str) -> bool {
        !matches!(text.as_bytes(), [b'<' | b'{', ..])
    }

    /// Gives each of a shaper's lines the id of its shape, unless that is new or the line has an
    /// escape character.
    #[inline(always)]
    pub fn look_up<const N: usize>(&self, shaper: &Shaper, ids: &mut [Option<ShapeId>]) {
        let (shapes, mut digests) = (&self.shapes, [Digest(0, 0); N]);
        for (index, digest) in digests[..ids.len()].iter_mut().enumerate() {
            *digest = shapes.seed.then(shaper.line(index).shape());
        }
        for (index, (id, digest)) in ids.iter_mut().zip(digests).enumerate() {
            let line = shaper.line(index);
            let known = shapes.known(line, digest).filter(|_| !line.has_escape());
            *id = known.map(|index| ShapeId(shapes.forgotten + index as u64));
        }
    }

    /// What the lines of a shape say, if that is remembered and the shape alone says it.
    #[inline(always)]
    pub fn recall(&self, id: Option<ShapeId>) -> Option<Named<'_>> {
        let reading = &self.shapes.readings[self.shapes.index(id?)?];
        (!reading.has_json).then_some(Named::of(reading, id?.0))
    }

    /// [`Self::name`] for a line that [is bare](Self::is_bare), and has been looked up.
    #[inline(always)]
    pub fn name_shaped(&mut self, line: &str, id: Option<ShapeId>, format: Format) -> Named<'_> {
        let index = id.and_then(|id| self.shapes.index(id));
        let index = index.unwrap_or_else(|| self.shapes.read(line));
        self.name_reading((line, format), index, None, false)
    }

    #[inline(always)]
    fn name_reading(
        &mut self,
        (text, format): (&str, Format),
        index: usize,
        priority: Option<Severity>,
        is_carried: bool,
    ) -> Named<'_> {
        let Reading { signs, has_json, .. } = self.shapes.readings[index];
        if has_json && self.read_json(text, format) {
            return self.name_fields(priority.max(signs.stated));
        }
        let named = Named::of(&self.shapes.readings[index], self.shapes.forgotten + index as u64);
        if !is_carried && priority.is_none() {
            return named;
        }
        let stated = priority.max(signs.stated);
        Named {
            severity: Signs { stated, ..signs }.severity(),
            form: Form { is_carried: is_carried | named.form.is_carried, ..named.form },
            is_logged: true,
            ..named
        }
    }

    /// Reads a table's row, or what `--field` picks. False if that is all of an envelope's text.
    fn read_fields(&mut self, record: &mut Record) -> Option<bool> {
        let (fields, rules) = (&mut self.fields, record.rules().clone());
        let picks = !rules.fields.is_empty();
        fields.clear();
        let has_fields = record.fields(|keys, value| {
            fields.see(keys, value, !picks);
            if picks && rules.picks(keys) {
                fields.pick(value);
            }
        });
        if !picks || fields.has_text() {
            return has_fields.then_some(true);
        }
        let mut is_whole = false;
        record.envelope_fields(|keys, value| {
            if rules.picks(keys) {
                is_whole |= matches!(keys[0].written, "log" | "message");
                fields.pick(value);
            }
        });
        fields.has_text().then_some(!is_whole)
    }

    /// Reads the first JSON object of a line, if it runs to the line's end.
    fn read_json(&mut self, text: &str, format: Format) -> bool {
        // A framer may have cut a longer line, and then only its head is known.
        let longest = match format {
            Format::Plain => READ_BYTES - 1,
            _ => LONGEST_WHOLE_LINE,
        };
        if text.len() > longest {
            return false;
        }
        let text = escape::strip(text, &mut self.uncoloured);
        let mut braces = memchr::memchr_iter(b'{', text.as_bytes()).map(|at| &text[at..]);
        let Some(object) = braces.find(|rest| json::starts_like_an_object(rest)) else {
            return false;
        };
        self.fields.clear();
        json::walk(object, |keys, value| self.fields.see(keys, value, true)).is_ok()
    }

    #[inline(always)]
    fn name_fields(&mut self, stated: Option<Severity>) -> Named<'_> {
        self.fields.finish();
        let index = self.shapes.read(&self.fields.text);
        let Reading { key, signs, form, .. } = &self.shapes.readings[index];
        let status = self.fields.status.filter(|_| signs.status.is_none());
        let stated = self.fields.level.or(signs.stated).max(stated);
        let severity = Signs { stated, status: status.or(signs.status), ..*signs }.severity();
        // A shipper may have wrapped each line of a trace in a record of its own.
        let role = match form.role {
            role @ (role::Role::Frame | role::Role::Cause) => role,
            _ => role::Role::Other,
        };
        let is_logged = stated.is_some() || status.is_some();
        Named {
            key,
            status,
            severity,
            is_logged,
            form: Form { role, is_headed: true, ..*form },
            serial: self.shapes.forgotten + index as u64,
        }
    }
}

#[inline]
fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(READ_BYTES)]
}

/// What is known of a shape, with the answers so far.
#[derive(Clone, Copy)]
enum Known {
    Reading(usize),
    /// Its reading hangs on this about the value at this index.
    HangsOn(Question, usize),
}

/// A hash of a shape and of some answers. It has 128 bits and a secret seed, so it stands for them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Digest(u64, u64);

impl Hash for Digest {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0);
    }
}

impl Default for Digest {
    fn default() -> Self {
        Self(RandomState::new().hash_one(()), 0)
    }
}

impl Digest {
    #[inline(always)]
    fn then(self, bytes: &[u8]) -> Self {
        let hash = xxh3_128_with_seed(bytes, self.0);
        Self(hash as u64 ^ self.1, (hash >> 64) as u64 ^ self.0)
    }

    /// Most answers are a status or nothing. Those are mixed in one to one, which takes no hashing.
    #[inline(always)]
    fn with_answer(self, answer: &str) -> Self {
        let short = match *answer.as_bytes() {
            [] => 1,
            [a, b, c] => u32::from_le_bytes([2, a, b, c]),
            _ => return self.then(answer.as_bytes()),
        };
        Self(self.1 ^ u64::from(short), (self.0 ^ self.0 >> 32).wrapping_mul(self.1 | 1))
    }
}

/// [`line::read`], with a cache.
#[derive(Default)]
struct Shapes {
    shaper: Shaper,
    seed: Digest,
    known: HashMap<Digest, Known>,
    readings: Vec<Reading>,
    /// How many readings there were before those.
    forgotten: u64,
    bytes: usize,
    uncoloured: String,
}

impl Shapes {
    /// The index of a shape's reading, unless that has been forgotten.
    #[inline(always)]
    fn index(&self, ShapeId(serial): ShapeId) -> Option<usize> {
        serial.checked_sub(self.forgotten).map(|index| index as usize)
    }

    /// The index of a line's reading, which holds until the next call.
    fn read(&mut self, line: &str) -> usize {
        if self.shaper.read(head(line)).has_escape() {
            return self.read_coloured(head(line));
        }
        self.find()
    }

    #[cold]
    fn read_coloured(&mut self, line: &str) -> usize {
        self.shaper.read(escape::strip(line, &mut self.uncoloured));
        self.find()
    }

    /// The reading of the line that the shaper has read.
    #[inline(always)]
    fn find(&mut self) -> usize {
        let line = self.shaper.line(0);
        self.known(line, self.seed.then(line.shape())).unwrap_or_else(|| self.learn())
    }

    /// The reading of a line, if it is remembered. `digest` is that of its shape.
    #[inline(always)]
    fn known(&self, line: Shaped, mut digest: Digest) -> Option<usize> {
        loop {
            match *self.known.get(&digest)? {
                Known::Reading(index) => return Some(index),
                Known::HangsOn(question, index) => {
                    digest = digest.with_answer(question.answer(line.value(index)));
                }
            }
        }
    }

    #[cold]
    fn learn(&mut self) -> usize {
        let Self { shaper, seed, known, readings, forgotten, bytes, .. } = self;
        if *bytes > REMEMBERED_BYTES {
            known.clear();
            (*forgotten, *bytes) = (*forgotten + readings.drain(..).len() as u64, 0);
        }
        let line = shaper.line(0);
        let mut shape = Shape::new(line);
        let (reading, mut digest) = (line::read(&mut shape), seed.then(line.shape()));
        *bytes += reading.key.len() + (1 + shape.asked.len()) * ENTRY_BYTES;
        for (question, index) in shape.asked {
            known.insert(digest, Known::HangsOn(question, index));
            digest = digest.with_answer(question.answer(line.value(index)));
        }
        known.insert(digest, Known::Reading(readings.len()));
        readings.push(reading);
        readings.len() - 1
    }
}
