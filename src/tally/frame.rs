//! The one function that counts a frame, for the daemon and for the commands that read once.

use std::sync::Arc;

use super::tokens::Tally;
use crate::model::Origin;
use crate::text::pairs::PairRow;
use crate::text::{
    Extracted, Extractor, Format, Frame, PlainLines, Problem, Problems, Reader, Record,
};

/// A router is drained once it has been given this much text.
const ROUTED_BYTES: usize = 4 << 20;

/// Where a frame's tokens go.
pub enum Target<'a> {
    One(&'a mut Tally),
    /// One tally, and what empties it if need be after each piece of text. A line that a filter
    /// must see whole makes a frame of any length.
    Emptied(&'a mut Tally, &'a mut dyn FnMut(&mut Tally)),
    /// Each record goes to the tally that the router picks, such as that of its own time.
    Many(&'a mut dyn Router),
}

/// Sorts records among tallies.
pub trait Router {
    /// Takes the frame's next record, and keeps its text and a line feed for [`Self::drain`].
    fn route(&mut self, record: Record<'_>);

    /// Counts some of the first `lines` by itself, and says how many.
    fn route_plain(&mut self, _lines: PlainLines) -> usize {
        0
    }

    /// Hands over all text that it has kept, each piece with its tally.
    fn drain(&mut self, count: &mut dyn FnMut(&mut Tally, &str));
}

/// Gives a router a frame's lines, and drains it whenever it holds much text.
struct Routing<'a> {
    router: &'a mut dyn Router,
    count: &'a mut dyn FnMut(&mut Tally, &str),
    bytes: usize,
}

impl Reader for Routing<'_> {
    #[inline(always)]
    fn record(&mut self, record: Record<'_>) {
        self.bytes += record.text.len();
        self.router.route(record);
        if self.bytes >= ROUTED_BYTES {
            self.router.drain(self.count);
            self.bytes = 0;
        }
    }

    #[inline(always)]
    fn plain_lines(&mut self, lines: PlainLines) -> usize {
        self.router.route_plain(lines)
    }
}

/// Counts a frame. With an origin for `examples`, each new word keeps a line that holds it.
pub fn count_frame(
    frame: &Frame,
    extractor: &mut Extractor,
    examples: Option<&Arc<Origin>>,
    target: Target<'_>,
) -> Extracted {
    let mut problems = Problems::default();
    let mut count = |tally: &mut Tally, text: &str| {
        let before = tally.long_tokens();
        tally.add_from(text, examples);
        problems.add(Problem::LongToken, tally.long_tokens() - before);
    };
    let mut extracted = match target {
        Target::One(tally) | Target::Emptied(tally, _)
            if extractor.rules().format == Format::Pairs =>
        {
            return count_pairs(frame, extractor, tally);
        }
        Target::One(tally) => extractor.extract(frame, |text| count(tally, text)),
        Target::Emptied(tally, empty) => extractor.extract(frame, |text| {
            count(tally, text);
            empty(tally);
        }),
        Target::Many(router) => {
            let extracted =
                extractor.show(frame, &mut Routing { router, count: &mut count, bytes: 0 });
            router.drain(&mut count);
            extracted
        }
    };
    extracted.problems.merge(&problems);
    extracted
}

/// Frames are counted in any order, so no other row can settle an ambiguous one.
fn count_pairs(frame: &Frame, extractor: &mut Extractor, tally: &mut Tally) -> Extracted {
    let (mut problems, long_tokens) = (Problems::default(), tally.long_tokens());
    let mut extracted = extractor.extract_pairs(frame, |_, row| match row {
        Ok(PairRow::Pair(pair) | PairRow::Scala(pair)) => {
            let added = tally.add_counted(&pair.word, pair.count);
            problems.add(Problem::Refused, u64::from(!added));
        }
        Ok(PairRow::EmptyWord | PairRow::Nothing) => {}
        Ok(PairRow::Either { .. }) | Err(_) => problems.add(Problem::BadRow, 1),
    });
    problems.add(Problem::LongToken, tally.long_tokens() - long_tokens);
    extracted.problems.merge(&problems);
    extracted
}
