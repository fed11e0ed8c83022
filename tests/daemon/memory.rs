//! What clients and files leave unfinished stays within `--memory`, and holds up nobody else.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read, Write};

use crate::harness::{Daemon, Sandbox, connect, exchange, wait_until};

const LEAST: [&str; 2] = ["--memory", "96MiB"];
/// The code of a release build takes less. That of a test build takes several times as much, which
/// is not held against it.
const CODE_KIB: u64 = 24 << 10;

/// Distinct words of five letters, with a space after each.
pub fn words(numbers: std::ops::Range<u32>) -> String {
    let letter = |number: u32, place| char::from(b'a' + (number / 26u32.pow(place) % 26) as u8);
    numbers.flat_map(|number| (0..5).map(move |place| letter(number, place)).chain([' '])).collect()
}

#[track_caller]
pub fn assert_within_memory(daemon: &Daemon) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.child.id())).unwrap();
    let figure = |name| -> u64 {
        let text = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        text.trim_end_matches("kB").trim().parse().unwrap()
    };
    let kib = figure("VmHWM:") - figure("RssFile:").saturating_sub(CODE_KIB);
    assert!(kib < 96 << 10, "{kib} KiB");
}

#[test]
fn json_files_without_a_last_line_feed_count_in_full() {
    let sandbox = Sandbox::new();
    for file in 0..150 {
        let message = words(file * 2000..(file + 1) * 2000);
        sandbox.append(&format!("in/{file}.json"), format!(r#"{{"message":"{message}"}}"#));
    }
    let daemon = sandbox.serve(&[&["in"], &LEAST[..]].concat());
    let counted = daemon.export();
    assert_eq!((counted.len(), counted.values().sum::<u64>()), (300_000, 300_000));
    assert_within_memory(&daemon);
}

#[test]
fn connections_in_the_middle_of_long_lines_and_words_count_when_they_go_on() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&LEAST);
    let begin = |text: &str| {
        let mut stream = connect(&daemon.listen);
        stream.write_all(text.as_bytes()).unwrap();
        stream
    };
    let line = format!(r#"{{"message":"{}"#, words(0..100_000));
    let in_lines = [(); 4].map(|()| begin(&line));
    daemon.commit();
    assert_within_memory(&daemon);
    in_lines.into_iter().for_each(|mut stream| stream.write_all(b"\"}\n").unwrap());
    daemon.commit();
    assert_eq!((daemon.count("aaaaa"), daemon.count("message")), (4, 0));

    let in_words = [(); 400].map(|()| begin(&"x".repeat(60_000)));
    daemon.commit();
    in_words.into_iter().for_each(|mut stream| stream.write_all(b"x end").unwrap());
    daemon.commit();
    assert_eq!((daemon.count("end"), daemon.count("x")), (400, 0));
    assert_within_memory(&daemon);
}

#[test]
fn a_dated_backlog_of_new_words_counts_in_full() {
    let sandbox = Sandbox::new();
    let start = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(90);
    for file in 0..4 {
        let line = |at: u32| {
            let (time, first) =
                (start + jiff::SignedDuration::from_secs(at.into()), (file * 4000 + at) * 40);
            format!("{time:.0} INFO {}\n", words(first..first + 40))
        };
        sandbox.append(&format!("in/{file}.log"), (0..4000).map(line).collect::<String>());
    }
    let daemon = sandbox.serve(&[&["in", "--workers", "4"], &LEAST[..]].concat());
    assert_eq!(daemon.export().keys().filter(|word| word.len() == 5).count(), 640_000);
    assert_within_memory(&daemon);
}

#[test]
fn a_pipe_and_an_otlp_record_full_of_new_words_count_in_full() {
    let (sandbox, (reader, mut pipe)) = (Sandbox::new(), std::io::pipe().unwrap());
    let mut command = sandbox.command(&[&["serve", "-"], &LEAST[..]].concat());
    command.stdin(reader);
    let daemon = sandbox.start(command);
    pipe.write_all(words(0..300_000).as_bytes()).unwrap();
    drop(pipe);
    daemon.commit();
    let export = crate::otlp::export(&[&words(300_000..660_000)]);
    assert_eq!(
        daemon.request("POST /v1/logs", &["Content-Type: application/json"], &export).0,
        200
    );
    assert_eq!(daemon.export().len(), 660_000);
    assert_within_memory(&daemon);
}

#[test]
fn stalled_uploads_give_way_to_others() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&LEAST);
    let head = format!(
        "POST /api/v1/ingest HTTP/1.0\r\nHost: {}\r\nContent-Length: 2300000\r\n\r\n",
        daemon.http
    );
    let stalled = [(); 2].map(|()| {
        let mut stream = connect(&daemon.http);
        stream.write_all((head.clone() + &" ".repeat(2_299_000)).as_bytes()).unwrap();
        stream
    });
    let text = format!("through{}", " ".repeat(1 << 20));
    let mut evicted = 0;
    wait_until("a stalled upload is refused, and another goes through", || {
        let posted = daemon.request("POST /api/v1/ingest", &[], text.as_bytes()).0 == 200;
        for stream in &stalled {
            let mut status = [0; 12];
            stream.set_nonblocking(true).unwrap();
            evicted += u32::from(stream.peek(&mut status).is_ok() && status.ends_with(b"503"));
        }
        posted && evicted > 0
    });
}

#[test]
fn large_answers_arrive_whole_and_transactions_cost_what_was_sent() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&LEAST);
    daemon.send(words(0..20_000));
    daemon.commit();
    assert_eq!(daemon.ask("TOP 100000").lines().count(), 20_000);
    let listing: Vec<serde_json::Value> =
        serde_json::from_str(&daemon.get("/api/v1/top?n=100000").1).unwrap();
    assert_eq!((listing.len(), &listing[0]["word"]), (20_000, &"aaaaa".into()));

    let _open = [(); 4].map(|()| {
        let mut stream = BufReader::new(connect(&daemon.query));
        for requests in std::iter::once("MULTI\n".into()).chain(vec!["PING\n".repeat(2000); 100]) {
            stream.get_mut().write_all(requests.as_bytes()).unwrap();
            let answers = stream.by_ref().lines().take(2 * requests.lines().count());
            assert!(answers.map(Result::unwrap).all(|answer| !answer.starts_with("ERR")));
        }
        stream
    });
    assert_within_memory(&daemon);
    let too_long = format!("MULTI\n{}EXEC\n", format!("ECHO {}\n", "x".repeat(60_000)).repeat(20));
    let answers = exchange(&daemon.query, too_long);
    assert!(answers.contains("at most 1048576 bytes") && answers.contains("discarded"));
}

/// A configuration of `sources` sources, each a folder of its own.
fn many_sources(sandbox: &Sandbox, head: &str, sources: usize) {
    let tables = (0..sources).map(|number| format!("[sources.s{number}]\npaths = 'in{number}'\n"));
    sandbox.append("many.toml", head.to_owned() + &tables.collect::<String>());
}

#[test]
fn a_scrape_of_many_sources_and_watched_words_is_whole() {
    let sandbox = Sandbox::new();
    let watched: Vec<_> = words(0..1000).split_whitespace().map(|it| it.repeat(20)).collect();
    many_sources(&sandbox, &format!("watch = {watched:?}\n"), 150);
    let daemon = sandbox.serve(&[&["--config", "many.toml"], &LEAST[..]].concat());
    daemon.send(&watched[999]);
    daemon.commit();
    let scrape = daemon.get("/metrics").1;
    assert_eq!(scrape.matches("\nwordtide_watched_total{").count(), 153 * 1000);
    assert_eq!(scrape.matches("# TYPE wordtide_watched_total").count(), 1);
    assert!(scrape.contains(&format!("{{source=\"tcp\",word=\"{}\"}} 1\n", watched[999])));
    assert_within_memory(&daemon);
}

#[test]
fn panes_and_listings_that_cannot_fit_are_refused_by_name() {
    let sandbox = Sandbox::new();
    many_sources(&sandbox, "window = '1h/1s'\n", 20);
    let check = |memory| sandbox.run(&["check", "--config", "many.toml", "--memory", memory]);
    check("96MiB").refused(2, &["--memory", "23 sources need 201MiB"]);
    check("201MiB").ok();

    let daemon = sandbox.serve(&LEAST);
    let long = |word: &str| format!("{} ", word.repeat(800));
    daemon.send(words(0..2000).split_whitespace().map(long).collect::<String>());
    daemon.commit();
    assert!(daemon.ask("TOP 100000").contains("more memory than --memory leaves"));
    assert_eq!(daemon.get("/api/v1/top?n=100000").0, 400);
    assert_eq!((daemon.ask("TOP 500").lines().count(), daemon.export().len()), (500, 2000));
    assert_within_memory(&daemon);
}
