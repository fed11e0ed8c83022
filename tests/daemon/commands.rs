//! The commands that read once, and the daemon's clients.

use std::io::Write;
use std::process::Stdio;

use crate::harness::{Sandbox, counts, finish};

fn count(sandbox: &Sandbox, arguments: &[&str], input: &str) -> String {
    finish(&mut sandbox.command(&[&["count"], arguments].concat()), input.as_bytes()).ok()
}

#[test]
fn count_prints_each_form_of_listing() {
    let sandbox = Sandbox::new();
    for (form, expected) in [
        ("tsv", "be\t2\nto\t2\n"),
        ("csv", "word,count\nbe,2\nto,2\n"),
        ("spark", "('be', 2)\n('to', 2)\n"),
        ("table", "WORD  COUNT\nbe        2\nto        2\n"),
        ("json", "[\n  {\"word\": \"be\", \"count\": 2},\n  {\"word\": \"to\", \"count\": 2}\n]\n"),
    ] {
        assert_eq!(
            count(&sandbox, &["--top", "2", "--output", form], "To be or not to be"),
            expected
        );
    }
    assert_eq!(
        count(&sandbox, &["-", "--tokenizer", "whitespace"], "To be, to be,"),
        "be,\t2\nTo\t1\nto\t1\n"
    );
    assert_eq!(count(&sandbox, &[], ""), "");
}

#[test]
fn count_says_what_it_left_out_and_lists_it_on_request() {
    let sandbox = Sandbox::new();
    let text = "GET 404 from 10.0.0.1 in 80ms";
    let counted = finish(&mut sandbox.command(&["count"]), text.as_bytes());
    assert_eq!(counted.stderr, "wordtide: left out 1 number and 2 ids; --kind all lists them\n");
    assert_eq!(count(&sandbox, &["--kind", "id"], text), "10.0.0.1\t1\n80ms\t1\n");
    assert_eq!(count(&sandbox, &["--kind", "all"], text).lines().count(), 6);
}

#[test]
fn count_is_the_same_for_any_number_of_workers() {
    let sandbox = Sandbox::new();
    sandbox.append(
        "logs/big.log",
        "Straße తెలుగు don’t 17:41:44,503 a_long_word_over_sixteen_bytes ".repeat(20_000),
    );
    sandbox.append("logs/deep/small.log", "straße");
    let expected =
        "straße\t20001\na_long_word_over_sixteen_bytes\t20000\ndon't\t20000\nతెలుగు\t20000\n";
    for workers in ["1", "2", "5"] {
        assert_eq!(count(&sandbox, &["logs", "--workers", workers], ""), expected);
    }
}

#[test]
fn count_unpacks_archives_skips_binary_files_and_fails_on_a_cut_archive() {
    let sandbox = Sandbox::new();
    let text = b"packed words\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(text).unwrap();
    let gzip = gzip.finish().unwrap();
    sandbox.append("logs/twice.gz", gzip.repeat(2));
    sandbox.append("logs/a.zst", zstd::encode_all(&text[..], 0).unwrap());
    sandbox.append("logs/a.xz", liblzma::encode_all(&text[..], 1).unwrap());
    let mut bzip2 = Vec::new();
    std::io::copy(&mut bzip2::read::BzEncoder::new(&text[..], Default::default()), &mut bzip2)
        .unwrap();
    sandbox.append("logs/a.bz2", bzip2);
    sandbox.append(
        "logs/program",
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0>\0hidden\0".repeat(20),
    );
    let login = [&b"\x10\x9c\x01\x6bpts/0"[..], &[0; 27], b"host", &[0; 252]].concat();
    sandbox.append("logs/lastlog", [vec![0; 5000], login.repeat(4)].concat());
    let counted = sandbox.run(&["count", "logs", "--workers", "1"]);
    let skipped = ["lastlog", "program"]
        .map(|name| format!("wordtide: logs/{name}: skipped: not a text file\n"));
    assert_eq!(counted.stderr, skipped.concat());
    assert_eq!(counted.ok(), "packed\t5\nwords\t5\n");
    assert_eq!(count(&sandbox, &["logs/*.gz"], ""), "packed\t2\nwords\t2\n");

    sandbox.append("cut.gz", &gzip[..gzip.len() - 6]);
    sandbox.run(&["count", "cut.gz"]).refused(1, &["cut.gz"]);
    sandbox.run(&["count", "absent.txt"]).refused(1, &["absent.txt"]);
    sandbox.run(&["count", "logs/*.txt"]).refused(1, &["no file matches logs/*.txt"]);
}

#[test]
fn a_file_that_two_paths_reach_counts_once() {
    let sandbox = Sandbox::new();
    sandbox.append("pods/0.log", "boom\n");
    std::os::unix::fs::symlink("pods/0.log", sandbox.path("app.log")).unwrap();
    assert_eq!(count(&sandbox, &["pods", "app.log", "pods/*"], ""), "boom\t1\n");
    assert_eq!(count(&sandbox, &["pods", "pods"], ""), "boom\t2\n");
}

#[test]
fn a_field_that_no_line_has_is_named() {
    let sandbox = Sandbox::new();
    let counted =
        finish(&mut sandbox.command(&["count", "--field", "mesage"]), br#"{"message":"hi"}"#);
    assert!(counted.stderr.contains("--field mesage"), "{counted:?}");
}

#[test]
fn stopwords_come_from_a_file_or_a_language() {
    let sandbox = Sandbox::new();
    sandbox.append("noise.txt", "\u{feff}# disk is no stopword\r\nINFO\r\n");
    assert_eq!(
        count(&sandbox, &["--stopwords", "noise.txt", "--stopwords", "en"], "info: the disk error"),
        "disk\t1\nerror\t1\n"
    );
    sandbox.run(&["count", "--stopwords", "absent.txt"]).refused(2, &["--stopwords", "absent.txt"]);
}

#[test]
fn a_closed_pipe_is_a_success() {
    let sandbox = Sandbox::new();
    let mut child =
        sandbox.command(&["count"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"some words").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn tokenize_shows_the_decoded_line_and_each_token_s_kind() {
    let sandbox = Sandbox::new();
    let shown =
        finish(&mut sandbox.command(&["tokenize"]), b"{\"msg\":\"Lost 10.0.0.1\",\"code\":503}\n")
            .ok();
    assert_eq!(
        shown,
        "Lost 10.0.0.1 503\n    lost      word\n    10.0.0.1  id\n    503       number\n"
    );
}

#[test]
fn clients_ask_a_running_daemon() {
    let sandbox = Sandbox::new();
    sandbox.append("logs/app.log", "old old news\n");
    let daemon = sandbox.serve(&["logs"]);
    daemon.send("Fresh news 404\n");
    daemon.commit();
    for (arguments, expected) in [
        (&["top", "2"][..], "news\t2\nold\t2\n"),
        (&["top", "--window", "5m"], "fresh\t1\nnews\t1\n"),
        (&["top", "--kind", "number"], "404\t1\n"),
        (&["export", "--source", "files", "--output", "spark"], "('old', 2)\n('news', 1)\n"),
        (&["find", "*e*"], "news\t2\nfresh\t1\n"),
        (&["get", "NEWS", "--window", "1m"], "news\t1\n"),
    ] {
        assert_eq!(daemon.client(arguments).ok(), expected, "{arguments:?}");
    }
    let stats: serde_json::Value =
        serde_json::from_str(&daemon.client(&["stats", "--output", "json"]).ok()).unwrap();
    assert_eq!((&stats["lines"], &stats["sources"]["files"]["bytes"]), (&2.into(), &13.into()));
    daemon.client(&["get", "80ms"]).refused(1, &["--ids"]);
}

#[test]
fn export_takes_many_pages() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["--tokenizer", "whitespace"]);
    let listing: String = (10_000..30_000).map(|n| format!("w{n}\t1\n")).collect();
    daemon.send(listing.replace("\t1", ""));
    assert_eq!(daemon.export(), counts(&listing));
}

#[test]
fn a_client_with_no_daemon_says_how_to_start_one() {
    let sandbox = Sandbox::new();
    sandbox.run(&["top", "--query", "./none.sock"]).refused(1, &["./none.sock", "wordtide serve"]);
}

/// The output of a command that has the least `--memory`. It must stay within that, and
/// its temporary files must be gone.
fn within_least_memory(sandbox: &Sandbox, arguments: &[&str]) -> String {
    // The pages of an unoptimized program are left out, and those of an optimized one allowed for.
    const LIMIT_KIB: i64 = (32 - 10) << 10;
    std::fs::create_dir_all(sandbox.path("spill")).unwrap();
    let mut command = sandbox.command(&[arguments, &["--memory", "32MiB"]].concat());
    command.env("TMPDIR", sandbox.path("spill"));
    command.stdout(std::fs::File::create(sandbox.path("listing")).unwrap());
    let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    let (status, mut peak) = (format!("/proc/{}/status", child.id()), 0);
    crate::harness::wait_until("the command has ended", || {
        let status = std::fs::read_to_string(&status).unwrap_or_default();
        let kib = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
            value.map_or(0, |kib| kib.trim().parse().unwrap())
        };
        peak = peak.max(kib("RssAnon:"));
        child.try_wait().unwrap().is_some()
    });
    assert!(child.wait().unwrap().success(), "{arguments:?}");
    assert!((1..LIMIT_KIB).contains(&peak), "{arguments:?} took {peak} KiB");
    assert_eq!(std::fs::read_dir(sandbox.path("spill")).unwrap().count(), 0);
    std::fs::read_to_string(sandbox.path("listing")).unwrap()
}

#[test]
fn a_vocabulary_larger_than_memory_is_counted_joined_and_compared_within_it() {
    const WORDS: usize = 16_000;
    let word = |number: usize| {
        let letters =
            format!("{number:05}").bytes().map(|digit| char::from(digit + 49)).collect::<String>();
        letters + &"x".repeat(900)
    };
    let sandbox = Sandbox::new();
    let line = |number| format!("2026-03-01T10:{:02}:00Z {}\n", number * 60 / WORDS, word(number));
    sandbox.append("app.log", (0..WORDS).map(line).collect::<String>());
    sandbox.append("app.log", "2026-03-01T10:30:00Z failed\n".repeat(50));

    let listing = within_least_memory(&sandbox, &["count", "--event-time", "app.log"]);
    let rows = (0..WORDS).map(|number| format!("{}\t1\n", word(number)));
    assert!(listing == "failed\t50\n".to_owned() + &rows.collect::<String>());
    sandbox.append("counts.tsv", &listing);
    let joined = within_least_memory(&sandbox, &["join", "counts.tsv", "counts.tsv"]);
    assert_eq!(joined.lines().filter(|row| row.ends_with("\t1\t1")).count(), WORDS);
    let trends = within_least_memory(&sandbox, &["trending", "app.log"]);
    assert!(trends.starts_with("failed\t50\t"), "{trends}");
}

#[test]
fn a_filtered_long_line_and_many_workers_stay_within_memory() {
    let (sandbox, words) = (Sandbox::new(), crate::memory::words(0..600_000));
    sandbox.append("line", &words);
    let listing = within_least_memory(&sandbox, &["count", "--exclude", "QQQ", "line"]);
    assert_eq!(listing.lines().count(), 600_000);
    sandbox
        .append("rows", (0..40).map(|word| format!("w{word}\t1\n").repeat(60)).collect::<String>());
    let joined = within_least_memory(&sandbox, &["join", "--workers", "32", "rows", "rows"]);
    assert_eq!(joined.lines().count(), 40 * 60 * 60);
}

#[test]
fn too_little_memory_and_no_room_to_spill_are_told() {
    let sandbox = Sandbox::new();
    sandbox.run(&["count", "--memory", "1MiB"]).refused(2, &["--memory", "32MiB"]);
    let long = |number| format!("{number}{}\n", "x".repeat(900));
    sandbox.append("words", (0..9000).map(long).collect::<String>());
    let mut command = sandbox.command(&["count", "--kind", "all", "--memory", "32MiB", "words"]);
    finish(command.env("TMPDIR", sandbox.path("absent")), b"").refused(1, &["absent", "TMPDIR"]);
}

#[test]
fn a_field_that_no_line_has_is_an_error_that_lists_the_others() {
    let sandbox = Sandbox::new();
    sandbox.append("app.log", "{\"ts\":1772359200,\"msg\":\"up\"}\n");
    for command in [&["count"][..], &["count", "--event-time"], &["trending"]] {
        let finished = sandbox.run(&[command, &["--field", "message", "app.log"]].concat());
        assert_eq!(finished.stdout, "");
        finished.refused(1, &["--field message", "msg, ts"]);
    }
}
