//! Very long lines: memory stays bounded, and the outcome is the same however they arrive.

use super::*;

const READ: usize = 50_001;

/// Checks that reads give what the uncut stream does, and that at most `most_held` bytes wait.
#[track_caller]
fn check(rules: &TextRules, bytes: &[u8], most_held: usize) -> Outcome {
    let mut framer = Framer::new(Arc::new(rules.clone()));
    for piece in bytes.chunks(READ) {
        framer.input().extend_from_slice(piece);
        framer.cut();
        assert!(framer.input().len() <= most_held, "{} bytes held", framer.input().len());
    }
    let outcome = read(rules, bytes.chunks(READ), false);
    assert!(outcome == read_uncut(rules, bytes), "reads change the outcome");
    outcome
}

fn line_of(unit: &str) -> String {
    format!("start a{}z end", unit.repeat(150_000 / unit.len()))
}

#[test]
fn an_endless_line_of_separators_or_short_tokens_is_counted_as_it_comes() {
    for unit in
        [" ", ",", "。", ":", "1,", "a.", "__", "\x1b[0m,", "\x1b", " \u{301}\u{301}", "中a"]
    {
        let outcome = check(&rules(Format::Auto), line_of(unit).as_bytes(), 16);
        assert_eq!((outcome.lines, outcome.problems()), (1, vec![]), "{unit:?}");
    }
}

#[test]
fn an_endless_run_of_an_unspaced_script_is_cut_between_its_pieces() {
    let line = "ภาษาไทยง่าย".repeat(1000) + &"连接失败".repeat(6000);
    assert_eq!(check(&rules(Format::Auto), line.as_bytes(), 4000).problems(), []);
}

#[test]
fn an_endless_token_is_reported_once() {
    for (tokenizer, unit) in [
        (Tokenizer::Words, "x"),
        (Tokenizer::Words, "1.1_"),
        (Tokenizer::Words, "é'"),
        (Tokenizer::Words, "\u{200d}"),
        (Tokenizer::Whitespace, ","),
    ] {
        for bytes in [line_of(unit).into_bytes(), utf16(&line_of(unit), u16::to_le_bytes)] {
            let outcome = check(&TextRules::new(tokenizer), &bytes, 80_000);
            assert_eq!(outcome.problems(), [(Problem::LongToken, 1)], "{unit:?}");
            assert_eq!(outcome.counts.keys().collect::<Vec<_>>(), ["end", "start"]);
        }
    }
}

#[test]
fn endless_unseen_characters_leave_their_token_whole() {
    for unit in ["\u{ad}", "\x1b[0m"] {
        assert_eq!(check(&rules(Format::Auto), line_of(unit).as_bytes(), 80_000).counts["az"], 1);
    }
    let open_sequence = format!("\x1b[{}m", "1;".repeat(70_000));
    assert_eq!(check(&rules(Format::Auto), open_sequence.as_bytes(), 5000).counts["1"], 70_000);
}

#[test]
fn a_line_past_the_limit_is_plain_and_reported() {
    for excess in [0, 1, 3 * READ] {
        let padding = " ".repeat(LONGEST_WHOLE_LINE + excess - r#"{"key":"value"}"#.len());
        let input = format!("INFO {{\"key\":{padding}\"value\"}}\r\n{{\"other\":\"next\"}}");
        let outcome = check(&rules(Format::Auto), input.as_bytes(), LONGEST_WHOLE_LINE + READ);
        assert_eq!(outcome.counts.contains_key("key"), excess > 0);
        assert!(!outcome.counts.contains_key("other"));
        assert_eq!(outcome.problems.get(Problem::LongLine), u64::from(excess > 0));
    }
}

#[test]
fn a_counted_syslog_message_past_the_limit_keeps_the_framing() {
    let long = format!("<1>long{}", "\n".repeat(LONGEST_WHOLE_LINE + 3 * READ));
    let input = format!("{} {long}7 <2>next", long.len());
    let outcome = check(&rules(Format::Syslog), input.as_bytes(), LONGEST_WHOLE_LINE + READ);
    assert_eq!(outcome.counts.keys().collect::<Vec<_>>(), ["1", "long", "next"]);
    assert_eq!((outcome.lines, outcome.problems()), (2, vec![(Problem::LongLine, 1)]));
}

#[test]
fn a_split_that_never_ends_is_given_up() {
    let input = cri("stderr", "P", "open") + &cri("stdout", "F", &" ".repeat(9000)).repeat(130);
    let outcome = check(&rules(Format::Auto), input.as_bytes(), LONGEST_WHOLE_LINE + READ);
    assert_eq!((outcome.counts["open"], outcome.problems()), (1, vec![(Problem::LongLine, 1)]));
}
