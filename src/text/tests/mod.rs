mod documents;
mod escapes;
mod fields;
mod formats;
mod framing;
mod limits;

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::token::{LONGEST_TOKEN, Tokenizer, tokens};

/// All that a stream gives.
#[derive(Debug, Default, PartialEq, Eq)]
struct Outcome {
    counts: BTreeMap<String, u64>,
    lines: u64,
    stream_bytes: u64,
    problems: Problems,
}

impl Outcome {
    fn add_text(&mut self, tokenizer: Tokenizer, text: &str) {
        for token in tokens(tokenizer, text) {
            if token.text.len() > LONGEST_TOKEN {
                self.problems.add(Problem::LongToken, 1);
            } else {
                *self.counts.entry(token.text).or_default() += 1;
            }
        }
    }

    fn add_frame(&mut self, rules: &Arc<TextRules>, frame: Option<Frame>) {
        let Some(frame) = frame else { return };
        let mut extractor = Extractor::new(rules.clone());
        let (mut whole, mut by_records) = (Self::default(), Self::default());
        let extracted = extractor.extract(&frame, |text| whole.add_text(rules.tokenizer, text));
        Extractor::new(rules.clone()).records(&frame, &mut |mut record| {
            let mut text = String::new();
            record.admitted.then(|| record.write(&mut text, |_, _| false));
            by_records.add_text(rules.tokenizer, &text);
        });
        assert_eq!(by_records, whole, "a frame's records have its words");
        self.problems.merge(&whole.problems);
        whole
            .counts
            .into_iter()
            .for_each(|(word, count)| *self.counts.entry(word).or_default() += count);
        self.lines += extracted.lines;
        self.stream_bytes += frame.stream_bytes;
        self.problems.merge(&extracted.problems);
    }

    fn problems(&self) -> Vec<(Problem, u64)> {
        self.problems.iter().collect()
    }
}

fn rules(format: Format) -> TextRules {
    TextRules { format, ..TextRules::new(Tokenizer::Words) }
}

/// Rules with these fields, which spaces part.
fn picking(format: Format, fields: &str) -> TextRules {
    TextRules { fields: fields.split(' ').map(String::from).collect(), ..rules(format) }
}

/// The extracted lines with `|` between them, and how many were reported.
fn extract(rules: &TextRules, input: impl AsRef<[u8]>) -> (String, u64) {
    let rules = Arc::new(rules.clone());
    let mut framer = Framer::new(rules.clone());
    framer.input().extend_from_slice(input.as_ref());
    let mut text = String::new();
    let extracted = Extractor::new(rules).extract(&framer.finish().unwrap(), |piece| text += piece);
    let reported = extracted.problems.iter().map(|(_, times)| times).sum();
    (text.lines().collect::<Vec<_>>().join("|"), reported)
}

#[track_caller]
fn check(rules: &TextRules, cases: &[(&str, &str, u64)]) {
    for &(input, text, reported) in cases {
        assert_eq!(extract(rules, input), (text.into(), reported), "{input}");
    }
}

/// Reads a stream in `pieces`, and if asked restarts from the stored state after each.
fn read<'a>(
    rules: &TextRules,
    pieces: impl IntoIterator<Item = &'a [u8]>,
    restart: bool,
) -> Outcome {
    let rules = Arc::new(rules.clone());
    let (mut framer, mut outcome, mut fed) = (Framer::new(rules.clone()), Outcome::default(), 0);
    for piece in pieces {
        framer.input().extend_from_slice(piece);
        fed += piece.len() as u64;
        outcome.add_frame(&rules, framer.cut());
        assert_eq!(outcome.stream_bytes + framer.held_bytes() as u64, fed);
        if restart {
            let stored = postcard::to_stdvec(framer.state()).unwrap();
            framer = Framer::resume(rules.clone(), postcard::from_bytes(&stored).unwrap());
        }
    }
    outcome.add_frame(&rules, framer.finish());
    assert_eq!(outcome.stream_bytes, fed);
    outcome
}

/// Reads a stream without ever cutting it.
fn read_uncut(rules: &TextRules, bytes: &[u8]) -> Outcome {
    let rules = Arc::new(rules.clone());
    let (mut framer, mut outcome) = (Framer::new(rules.clone()), Outcome::default());
    framer.input().extend_from_slice(bytes);
    outcome.add_frame(&rules, framer.finish());
    outcome
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    std::iter::once(0xfeff).chain(text.encode_utf16()).flat_map(to_bytes).collect()
}

fn docker(stream: &str, log: &str) -> String {
    let line = serde_json::json!({"log": log, "stream": stream, "time": "2026-01-01T00:00:00.5Z"});
    format!("{line}\n")
}

fn cri(stream: &str, tag: &str, message: &str) -> String {
    format!("2026-01-01T00:00:00.123456789Z {stream} {tag} {message}\n")
}
