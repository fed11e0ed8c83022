//! Finds the lines that a filter may match, with one search for many lines.

use regex::Regex;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::syntax;
use regex_automata::{MatchKind, Span};

use super::suspects;
use crate::text::Format;
use crate::token::escape::ESC;
use crate::token::search::line_feeds;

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
        (start, line_feeds(&text[from..start]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::{Extractor, Frame, TextRules};
    use crate::token::Tokenizer;

    #[test]
    fn passing_over_lines_counts_what_filtering_each_does() {
        #[rustfmt::skip]
        const PIECES: [&str; 14] = [
            "health", "z", "ok ", "ERROR", " ", "\n", "\n", "\r\n", "\x1b[1m", "%7a", "é",
            "\n2026-01-01T00:00:00Z stdout P hea", "\n2026-01-01T00:00:00Z stdout F lthz",
            "\n{\"log\":\"\\u0045RROR\\n\",\"stream\":\"stderr\",\"time\":\"t\"}\n",
        ];
        const PATTERNS: [&str; 6] = ["healthz", "(?i)error", "^ok", "z$", "é|ok\\s+z", "^$"];
        for seed in 0..600 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut patterns = || {
                let pattern = |_| Regex::new(rng.choice(PATTERNS).unwrap()).unwrap();
                (0..seed % 3).map(pattern).collect::<Vec<_>>()
            };
            let (mut include, mut exclude) = (patterns(), patterns());
            [&mut include, &mut exclude][rng.usize(..2)].truncate(rng.usize(..2));
            let format = if rng.bool() { Format::Auto } else { Format::Plain };
            let rules = TextRules { include, exclude, format, ..TextRules::new(Tokenizer::Words) };
            let frame = Frame::whole(String::from_iter((0..200).flat_map(|_| rng.choice(PIECES))));
            let (mut extractor, mut texts) =
                (Extractor::new(rules.into()), [const { String::new() }; 2]);
            let quick = extractor.extract(&frame, |text| texts[0].push_str(text));
            let slow = extractor.extract_records(&frame, &mut |text| texts[1].push_str(text));
            let [ours, theirs] = texts.each_ref().map(|text| Vec::from_iter(text.lines()));
            assert_eq!((ours, quick.lines), (theirs, slow.lines), "seed {seed}");
        }
    }
}
