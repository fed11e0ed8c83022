//! What a table does with the number that it keeps for each key.

use super::note::Note;

pub trait Counter {
    /// The number and the note for a key's first use.
    fn first(&mut self, note: Note) -> (u64, Note);

    /// Counts another use of a key, if there is one.
    fn again_if(&mut self, is_used: bool, number: &mut u64, note: Note);

    #[inline(always)]
    fn again(&mut self, number: &mut u64, note: Note) {
        self.again_if(true, number, note);
    }
}

/// The number is the key's count.
pub struct Sum;

impl Counter for Sum {
    #[inline(always)]
    fn first(&mut self, note: Note) -> (u64, Note) {
        (1, note)
    }

    #[inline(always)]
    fn again_if(&mut self, is_used: bool, number: &mut u64, _: Note) {
        *number += u64::from(is_used);
    }
}
