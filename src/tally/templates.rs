//! Spares a log's lines most of their tokenizing. Lines of one shape have the same words around their
//! values, so those are counted all at once, as one spelling, and only the values are scanned.

use compact_str::CompactString;
use fearless_simd::Level;
use foldhash::HashSet;

use super::cells::{Cells, Use};
use super::counter::Counter;
use super::note::Note;
use crate::text::message::{ShapeId, Shaped, VALUE};
use crate::token::{Tokenizer, resolve, scan};

/// What each word of a template takes in [`Cells::finish`].
const WORD_BYTES: usize = 96;
/// The same for each cell that the word is used in.
const USE_BYTES: usize = size_of::<Use>();

/// The words around the values of a shape.
struct Template {
    /// As stored, each with a space after it, and how many they are.
    words: Box<str>,
    length: usize,
    /// What [`Cells`] counts it by.
    number: u64,
    note: Note,
}

#[derive(Clone, Copy)]
enum Known {
    /// One line of it was counted whole, which gave its words their example.
    SeenOnce,
    /// One of its tokens may reach into a value.
    Inseparable,
    Template(u32),
}

/// The shapes that a tally has met.
#[derive(Default)]
pub(super) struct Templates {
    /// By [`ShapeId::place`].
    known: Vec<Option<(ShapeId, Known)>>,
    all: Vec<Template>,
    distinct_words: HashSet<CompactString>,
    /// The words of a template, for each time that it has come to a cell.
    uses: usize,
    bytes: usize,
}

impl Templates {
    /// Counts the words around a line's values, or says that the line must be counted whole.
    #[inline(always)]
    pub fn count(&mut self, line: Shaped, id: ShapeId, cells: &mut Cells) -> bool {
        match self.known.get(id.place()).copied().flatten().filter(|it| it.0 == id) {
            Some((_, Known::Template(index))) => {
                let Template { length, number, note, .. } = &mut self.all[index as usize];
                self.uses += *length * usize::from(cells.has_left(*number));
                cells.again(number, *note);
                true
            }
            Some((_, Known::Inseparable)) => false,
            known => self.learn(id, known.map(|_| line.shape()), cells),
        }
    }

    /// [`Self::count`] for a shape's first line, and for its second, with which the `shape` is given.
    #[cold]
    fn learn(&mut self, id: ShapeId, shape: Option<&[u8]>, cells: &mut Cells) -> bool {
        let known = match shape.map(words_around_values) {
            None => Known::SeenOnce,
            Some(None) => Known::Inseparable,
            Some(Some(words)) => {
                let (length, (number, note)) =
                    (words.matches(' ').count(), cells.first(Note::NONE));
                self.distinct_words.extend(words.split_terminator(' ').map(Into::into));
                self.bytes += words.len() + length * WORD_BYTES;
                self.uses += length;
                self.all.push(Template { words: words.into(), length, number, note });
                Known::Template(self.all.len() as u32 - 1)
            }
        };
        self.known.resize(self.known.len().max(id.place() + 1), None);
        self.known[id.place()] = Some((id, known));
        matches!(known, Known::Template(_))
    }

    /// The memory that they take, with that for listing their words by cell.
    pub fn bytes(&self, cells: &Cells) -> usize {
        let uses = self.uses.min(self.distinct_words.len() * cells.most_used());
        self.bytes + uses * USE_BYTES + size_of_val(&self.known[..]) + size_of_val(&self.all[..])
    }

    /// Each word of each template, with the template's number and note.
    pub fn words(&self) -> impl Iterator<Item = (&[u8], u64, Note)> {
        self.all.iter().flat_map(|Template { words, number, note, .. }| {
            words.split_terminator(' ').map(|word| (word.as_bytes(), *number, *note))
        })
    }
}

/// A value takes in all ASCII letters, digits, full stops and underscores beside it. So a token can
/// reach into one only by an apostrophe, or by a character that is not ASCII.
fn words_around_values(shape: &[u8]) -> Option<String> {
    let joins = |three: &[u8]| match *three {
        [VALUE, b'\'', other] | [other, b'\'', VALUE] => other.is_ascii_alphabetic(),
        _ => false,
    };
    let shape =
        str::from_utf8(shape).ok().filter(|it| it.is_ascii() && !shape.windows(3).any(joins))?;
    let (text, mut words) = (shape.replace(char::from(VALUE), " "), String::new());
    scan(Level::new(), Tokenizer::Words, text.as_bytes(), |spans| {
        for &[start, end] in spans {
            let span = &text[start as usize..end as usize];
            resolve(Tokenizer::Words, span, &mut |word| words.extend([word, " "]));
        }
    });
    Some(words)
}
