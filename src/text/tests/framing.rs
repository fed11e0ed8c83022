//! What a stream gives does not depend on how it arrives.

use encoding_rs::{BIG5, EUC_JP, EUC_KR, GB18030, SHIFT_JIS, UTF_8, UTF_16LE, WINDOWS_1252};

use super::*;
use crate::token::Splitter;
use crate::token::naive::awkward_text;

const SPLITTERS: [Splitter; 4] =
    [Splitter::Words, Splitter::Whitespace, Splitter::Whole, Splitter::Social];

fn awkward_log(rng: &mut Rng) -> String {
    // Some of these have a trail byte that is a brace, a backslash or an underscore in a legacy
    // encoding, or a byte that is a line feed or a brace in UTF-16.
    const WIDE: [&str; 8] =
        ["本表", "施", "連接失敗。", "ภาษาไทยง่าย", "上", "\u{a7b}\u{a0a}", "ダ", "한글"];
    #[rustfmt::skip]
    const SYNTAX: [&str; 29] = [
        "{", "}", "[", "]", "\"", ",", ":", "\n", "\r", " ", "\"key\":", "1", "a", ".", "msg=", "=\"",
        "\\n", "/", "%20", "#012", "<1>", "{\"Records\":[", "http://", "#", "\u{fe0f}", "\u{200d}🙂",
        "{\n \"key\":1", "[\n {", "%20a",
    ];
    let mut log = String::new();
    for _ in 0..rng.usize(1..8) {
        let text = awkward_text(rng, 5) + WIDE[rng.usize(..WIDE.len())] + &awkward_text(rng, 3);
        let stream = ["stdout", "stderr"][rng.usize(..2)];
        let one_line = text.replace('\n', " ");
        log += &match rng.u8(..22) {
            0..3 => docker(stream, &(text + ["", "\n"][rng.usize(..2)])),
            3..6 => cri(stream, ["P", "F"][rng.usize(..2)], &one_line),
            6 => format!("{one_line}{}\r\n", serde_json::json!({"key": [text, 1]})),
            7 => format!("{} <13>{text}", text.len() + 4),
            8 => format!("<13>Jan  1 00:00:00 host app: {text}\n"),
            9 => {
                let prefix = if rng.bool() { &one_line } else { "" };
                format!("{prefix}{:#}\n", serde_json::json!([{"key": text}, text]))
            }
            10 => format!("{}\0", serde_json::json!({"key": text})),
            11 => format!("a.b={text:?} key={one_line:?}\n"),
            12 => format!(
                "{one_line} - - [01/Mar/2026:10:00:00 +0000] \"GET /a%20b\" 200 1 {text:?}\n"
            ),
            13 => format!("key,b\n\"{text}\",{one_line}\n"),
            14..18 => (0..rng.usize(..12)).map(|_| SYNTAX[rng.usize(..SYNTAX.len())]).collect(),
            _ => text,
        };
    }
    // With a NUL after it, the byte-order mark of UTF-16 is that of UTF-32.
    log.trim_start_matches('\0').into()
}

fn random_rules(rng: &mut Rng) -> TextRules {
    let splitter = if rng.bool() { Splitter::Words } else { SPLITTERS[rng.usize(..4)] };
    let tokenizer = if rng.u8(..8) == 0 { Tokenizer::Ngram(splitter, 2) } else { splitter.into() };
    let format =
        if rng.bool() { Format::Auto } else { Format::ALL[rng.usize(..Format::ALL.len())] };
    let exclude = Vec::from_iter((rng.u8(..8) == 0).then(|| regex::Regex::new("the").unwrap()));
    let fields =
        Vec::from_iter((rng.u8(..8) == 0 && format != Format::Plain).then(|| "key".into()));
    TextRules { format, exclude, fields, ..TextRules::new(tokenizer) }
}

#[track_caller]
fn check_arrivals(rules: &TextRules, bytes: &[u8], rng: &mut Rng, seed: u64) -> Outcome {
    let expected = read_uncut(rules, bytes);
    for size in [1, rng.usize(2..20), rng.usize(20..300), usize::MAX] {
        let outcome = read(rules, bytes.chunks(size), rng.bool());
        assert_eq!(outcome, expected, "seed {seed}, reads of {size}");
    }
    expected
}

#[test]
fn plain_text_gives_its_own_tokens_at_every_split() {
    for seed in 0..60 {
        let text = awkward_text(&mut Rng::with_seed(seed), 25);
        for tokenizer in SPLITTERS.map(Tokenizer::from) {
            let rules = TextRules { format: Format::Plain, ..TextRules::new(tokenizer) };
            let lines = text.replace("\r\n", "\n").replace('\r', "\n").lines().count();
            let (lines, stream_bytes) = (lines as u64, text.len() as u64);
            let mut expected = Outcome { lines, stream_bytes, ..Outcome::default() };
            expected.add_text(tokenizer, &text);
            for at in 0..text.len() {
                let pieces: [_; 2] = text.as_bytes().split_at(at).into();
                assert_eq!(read(&rules, pieces, true), expected, "seed {seed}, split at {at}");
            }
        }
    }
}

#[test]
fn every_format_and_encoding_is_read_alike_however_it_arrives() {
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let (log, mut rules) = (awkward_log(rng), random_rules(rng));
        let bytes = match rng.u8(..8) {
            0 => utf16(&log, u16::to_le_bytes),
            1 => utf16(&log, u16::to_be_bytes),
            2 => format!("\u{feff}{log}").into_bytes(),
            3 | 4 => log.clone().into_bytes(),
            5 => {
                let to_bytes = if rng.bool() { u32::to_le_bytes } else { u32::to_be_bytes };
                format!("\u{feff}{log}").chars().flat_map(|c| to_bytes(c.into())).collect()
            }
            _ => {
                let legacy = [SHIFT_JIS, GB18030, BIG5, EUC_JP, EUC_KR, WINDOWS_1252];
                rules.encoding = legacy[rng.usize(..legacy.len())];
                rules.encoding.encode(&log).0.into_owned()
            }
        };
        let outcome = check_arrivals(&rules, &bytes, rng, seed);
        // Syslog's counts are of bytes, and so hold for one encoding only.
        if rules.format != Format::Syslog {
            let text =
                if rules.encoding == UTF_8 { log.into() } else { rules.encoding.decode(&bytes).0 };
            let clean = read_uncut(&TextRules { encoding: UTF_8, ..rules }, text.as_bytes());
            assert_eq!((outcome.counts, outcome.lines), (clean.counts, clean.lines), "seed {seed}");
        }
    }
}

#[test]
fn a_containers_plain_lines_and_its_others_are_read_alike_in_any_mix() {
    let nested = cri("stderr", "F", "inner");
    #[rustfmt::skip]
    let messages = [
        "plain text", "2026-01-01T00:00:00Z dated", "", " \"key\": \"value\",", "\x1b[1m \"key\": 1",
        "{\"key\":\"a\\nb\"}", "{name}", "one\rtwo", "crlf\r", "GET /a%20b", "key=\"a\\tb\"",
        "<13>Jan  1 00:00:00 host app: a#012b", nested.trim_end(),
    ];
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let mut line = |_| {
            let message = messages
                [if rng.u8(..4) > 0 { rng.usize(..2) } else { rng.usize(..messages.len()) }];
            cri(
                ["stdout", "stderr"][rng.usize(..2)],
                if rng.u8(..12) == 0 { "P" } else { "F" },
                message,
            )
        };
        let log = String::from_iter((0..80).map(&mut line));
        let named = read_uncut(&rules(Format::Cri), log.as_bytes());
        assert_eq!(read_uncut(&rules(Format::Auto), log.as_bytes()).counts, named.counts, "{seed}");
    }
}

#[test]
fn damaged_bytes_are_read_alike_however_they_arrive() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (log, mut rules) = (awkward_log(rng), random_rules(rng));
        rules.encoding = [UTF_8, UTF_8, UTF_16LE, SHIFT_JIS, GB18030][rng.usize(..5)];
        let mut bytes = match rules.encoding == UTF_16LE {
            true => utf16(&log, u16::to_le_bytes),
            false => rules.encoding.encode(&log).0.into_owned(),
        };
        for _ in 0..3 {
            bytes.insert(rng.usize(..=bytes.len()), rng.u8(0x80..));
        }
        check_arrivals(&rules, &bytes, rng, seed);
    }
}

#[test]
fn a_written_replacement_character_is_no_error() {
    let outcome = read_uncut(&rules(Format::Auto), b"\xef\xbf\xbd \x81");
    assert_eq!(outcome.problems(), [(Problem::Undecodable, 1)]);
}

#[test]
fn an_unfinished_line_is_held_only_as_far_as_needed() {
    let split = cri("stderr", "P", "a") + &cri("stdout", "F", "b");
    for (input, held) in [
        ("one two thr", "thr"),
        ("2026-01-01 00:00:00 INFO done.", ""),
        ("see http://a.org/b c", "://a.org/b c"),
        ("a.b=1 c", "a.b=1 c"),
        ("2026-01-01T00:00:00Z std", "2026-01-01T00:00:00Z std"),
        ("at 17:41:44,", ":44,"),
        ("a b\u{ad}", "b\u{ad}"),
        ("a \x1b]0;b c ", "\x1b]0;b c "),
        ("连接。失败", "失败"),
        ("INFO got {\"a\": \"b c", "{\"a\": \"b c"),
        (&format!("plain\n{split}"), &split),
        (&format!("{split}plain text"), "text"),
    ] {
        let mut framer = Framer::new(Arc::new(rules(Format::Auto)));
        framer.input().extend_from_slice(input.as_bytes());
        framer.cut();
        assert_eq!(framer.peek().unwrap().bytes, held.as_bytes(), "{input}");
    }
}

#[test]
fn a_chunk_changes_hands_without_a_copy_and_leaves_no_capacity() {
    let mut framer = Framer::new(Arc::new(rules(Format::Auto)));
    framer.input().extend_from_slice(("some words\n".repeat(9000) + "rest").as_bytes());
    let buffer = framer.input().as_ptr();
    assert_eq!(framer.cut().unwrap().bytes.as_ptr(), buffer);
    framer.input().reserve(1 << 18);
    assert!(framer.cut().is_none());
    assert!(framer.input().capacity() < 300);
}

#[test]
fn any_stored_state_can_be_resumed() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let held = awkward_log(rng).into_bytes();
        let removed = [i64::MIN, -3, 0, i64::MAX][rng.usize(..4)];
        let (count, rewritten) = (rng.u32(..3), [0, rng.usize(..50), usize::MAX][rng.usize(..3)]);
        let counted = 2u8;
        let fields = (held, removed, rng.u8(..5), rng.u8(..3), counted, count, rewritten);
        let state = postcard::from_bytes::<FramerStateV1>(&postcard::to_stdvec(&fields).unwrap());
        let rules = Arc::new(random_rules(rng));
        let mut framer = Framer::resume(rules.clone(), state.unwrap().into());
        Outcome::default().add_frame(&rules, framer.cut());
        Outcome::default().add_frame(&rules, framer.finish());
        assert_eq!(framer.state(), &FramerState::default(), "seed {seed}");
    }
}

#[test]
fn a_state_of_format_1_goes_on_in_its_own_encoding() {
    // Its fields: the held bytes, no bytes removed, UTF-16LE, a continued line, and no syslog.
    let stored = [&[5][..], b"c\0a\0f", &[0, 3, 1, 0, 0]].concat();
    let state = postcard::from_bytes::<FramerStateV1>(&stored).unwrap();
    let rules = Arc::new(rules(Format::Auto));
    let (mut framer, mut outcome) =
        (Framer::resume(rules.clone(), state.into()), Outcome::default());
    framer.input().extend_from_slice(b"\0\xe9\0\n\0");
    outcome.add_frame(&rules, framer.cut());
    assert_eq!((outcome.counts["café"], outcome.lines, outcome.stream_bytes), (1, 1, 10));
    assert!(postcard::to_stdvec(framer.state()).unwrap().len() <= 17);
}
