//! Finds the lines that a filter may match, with one search for many lines.

use regex::Regex;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::syntax;
use regex_automata::{MatchKind, Span};

use super::suspects;
use crate::text::Format;
use crate::token::escape::ESC;

/// Searches for the literals with which every match of some patterns starts.
#[derive(Debug)]
pub struct Candidates(Prefilter);

impl Candidates {
    /// `None` if the patterns start with no such literals, or with too many.
    pub fn new<'a>(patterns: impl Iterator<Item = &'a Regex>) -> Option<Self> {
        let parsed: Option<Vec<_>> = patterns.map(|it| syntax::parse(it.as_str()).ok()).collect();
        Prefilter::from_hirs_prefix(MatchKind::LeftmostFirst, &parsed?).map(Self)
    }

    pub fn lines<'a>(&'a self, text: &'a [u8], format: Format) -> CandidateLines<'a> {
        let suspect = (format != Format::Auto).then_some(text.len());
        CandidateLines { literals: &self.0, text, next: [None, None, suspect] }
    }
}

/// Goes through one text. Filters see a line without its colours and its envelope, so lines that
/// may have those are candidates too.
pub struct CandidateLines<'a> {
    literals: &'a Prefilter,
    text: &'a [u8],
    /// Where the last search for a literal, a colour and a suspect line ended.
    next: [Option<usize>; 3],
}

impl CandidateLines<'_> {
    /// Where the first candidate from the line start `from` begins, or else the text's end. Also
    /// returns how many line feeds come before that.
    pub fn next_line(&mut self, from: usize) -> (usize, u64) {
        let (text, end) = (self.text, self.text.len());
        let [literal, colour, suspect] = self.next.map(|at| at.filter(|&at| at >= from));
        let next = [
            literal.or_else(|| Some(self.literals.find(text, Span { start: from, end })?.start)),
            colour.or_else(|| Some(from + memchr::memchr(ESC, &text[from..])?)),
            suspect.or_else(|| Some(suspects::next_line(text, from).0)),
        ]
        .map(|at| at.unwrap_or(end));
        self.next = next.map(Some);
        let start = match next.into_iter().fold(end, usize::min) {
            at if at == end => end,
            at => memchr::memrchr(b'\n', &text[from..at]).map_or(from, |it| from + it + 1),
        };
        (start, memchr::memchr_iter(b'\n', &text[from..start]).count() as u64)
    }
}
