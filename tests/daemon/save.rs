//! `--save`, on this machine.

use std::collections::BTreeMap;
use std::fs;

use crate::harness::{BINARY, Sandbox, counts, finish};

/// Words that are easy to mangle in one form or another.
const AWKWARD: &str = "the the The don't \"quoted\" 'tis 'both' \"a\", a,b a;1 (x,1) =1+1 '=1+1 -- \
    back\\slash {\"word\":1} [ ] count word 404 10.0.0.1 తెలుగు భాష\u{200c} \x1b[0m \u{fffd} , ;\n";

/// Every file of a folder, by name.
fn saved(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, String> {
    let files = fs::read_dir(sandbox.path(folder)).unwrap().map(Result::unwrap);
    files
        .map(|file| {
            (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())
        })
        .collect()
}

#[test]
fn a_word_has_one_part_whatever_else_is_counted() {
    let sandbox = Sandbox::new();
    sandbox.append("text", "to be or not to be\n");
    assert_eq!(sandbox.run(&["count", "text", "--save", "new/out/", "--partitions", "3"]).ok(), "");
    let parts = saved(&sandbox, "new/out");
    assert!(parts.keys().eq(["_SUCCESS", "part-00000", "part-00001", "part-00002"]));
    let mut lines: Vec<_> = parts.values().flat_map(|part| part.lines()).collect();
    lines.sort();
    assert_eq!(lines, ["('be', 2)", "('not', 1)", "('or', 1)", "('to', 2)"]);

    sandbox.append("text", "that is the question\n");
    sandbox.run(&["count", "text", "--save", "more", "--partitions", "3", "--workers", "1"]).ok();
    let more = saved(&sandbox, "more");
    assert!(parts.iter().all(|(name, part)| part.lines().all(|line| more[name].contains(line))));
    assert_eq!(fs::read_dir(sandbox.path("new")).unwrap().count(), 1);
}

#[test]
fn every_form_reads_back_or_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.append("text", AWKWARD);
    let count = ["count", "--tokenizer", "whitespace", "text"];
    let expected = sandbox.run(&count).ok();
    for form in ["spark", "tsv", "csv", "json", "table"] {
        sandbox
            .run(&[&count[..], &["--save", form, "--partitions", "16", "-o", form]].concat())
            .ok();
        let back = sandbox.run(&["count", "--format", "pairs", form]);
        match form {
            "table" => back.refused(1, &["table/part-000", "line 1", "WORD"]),
            _ => assert_eq!(back.ok(), expected, "{form}"),
        }
    }
}

#[test]
fn words_with_whitespace_are_saved_only_in_forms_that_keep_them() {
    let sandbox = Sandbox::new();
    sandbox.append("pairs", "('New York', 4)\n('a\\tb', 3)\n(' edge ', 2)\n");
    let count =
        |path, more: &[&str]| sandbox.run(&[&["count", "--format", "pairs", path], more].concat());
    for form in ["spark", "csv", "json"] {
        count("pairs", &["--save", form, "-o", form]).ok();
        assert_eq!(count(form, &[]).ok(), "New York\t4\na\tb\t3\n edge \t2\n");
    }
    count("pairs", &["--save", "tsv", "-o", "tsv"]).refused(1, &["a\\tb", "--output spark"]);
    assert!(!sandbox.path("tsv").exists());
    sandbox.append("dated", "('Jan-01 able', 1)\n");
    count("dated", &["--save", "out", "-o", "csv"]).refused(1, &["Jan-01 able", "--output spark"]);
}

#[test]
fn windows_are_saved_with_their_bounds() {
    let sandbox = Sandbox::new();
    sandbox.append("log", "2026-01-01T00:00:10Z up\n2026-01-01T00:01:10Z up up\n");
    sandbox.run(&["count", "log", "--event-time", "--window", "1m", "--save", "out"]).ok();
    let expected = "('2026-01-01T00:00:00Z', '2026-01-01T00:01:00Z', 'up', 1)\n\
        ('2026-01-01T00:01:00Z', '2026-01-01T00:02:00Z', 'up', 2)\n";
    assert_eq!(saved(&sandbox, "out")["part-00000"], expected);
    sandbox.run(&["count", "--format", "pairs", "out"]).refused(1, &["line 1", "two columns"]);
    sandbox.run(&["count", "log", "--event-time", "--save", "totals"]).ok();
    assert_eq!(saved(&sandbox, "totals")["part-00000"], "('up', 3)\n");
}

#[test]
fn export_saves_from_a_running_daemon_and_from_its_state() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&[]);
    daemon.send("to be or not to be\n");
    let expected = daemon.export();
    sandbox.run(&["export", "--query", &daemon.query, "--save", "live", "--partitions", "4"]).ok();
    daemon.stop();
    sandbox
        .run(&["export", "--state", "wordtide-data", "--save", "kept", "--partitions", "4"])
        .ok();
    assert_eq!(saved(&sandbox, "live"), saved(&sandbox, "kept"));
    assert_eq!(counts(&sandbox.run(&["count", "--format", "pairs", "live"]).ok()), expected);
    assert_eq!(expected["be"], 2);
}

#[test]
fn a_bad_target_is_refused_before_any_input_is_read() {
    let sandbox = Sandbox::new();
    sandbox.append("out/mine", "kept");
    sandbox.run(&["count", "missing", "--save", "out"]).refused(1, &["out already exists"]);
    sandbox
        .run(&["count", "missing", "--save", "out/mine/x"])
        .refused(1, &["cannot save to out/mine/x"]);
    sandbox.run(&["count", "--save", "x", "--partitions", "0"]).refused(2, &["--partitions"]);
    assert_eq!(sandbox.run(&["count", "--partitions", "2"]).code, Some(2));
    assert_eq!(saved(&sandbox, "out"), [("mine".into(), "kept".into())].into());
}

#[test]
fn a_save_that_fails_or_is_killed_leaves_no_result() {
    let sandbox = Sandbox::new();
    sandbox.append("text", (0..2000).map(|n| format!("w{n} ")).collect::<String>());
    // Past the limit on a file's size, SIGXFSZ kills; if it is ignored, the write fails instead.
    let limited = |trap: &str| {
        let script =
            format!("{trap} ulimit -c 0; ulimit -f 1; exec \"$0\" count text --save all/out");
        finish(&mut sandbox.program("sh", &["-c", &script, BINARY]), b"")
    };
    limited("trap '' XFSZ;").refused(1, &["cannot save to all/out", "too large"]);
    assert_eq!(fs::read_dir(sandbox.path("all")).unwrap().count(), 0);
    assert_eq!(limited("").code, None);
    assert!(!sandbox.path("all/out").exists());
    assert_eq!(sandbox.run(&["count", "--format", "pairs", "all"]).ok(), "");
    sandbox.run(&["count", "text", "--save", "all/out"]).ok();
}
