//! Log formats, filters and encodings, from files and sockets.

use std::collections::BTreeMap;
use std::process::Child;

use crate::harness::{Daemon, Sandbox, counts, finish, wait_until};

const MIXED: &str = concat!(
    "plain disk\n",
    "{\"level\":\"warn\",\"msg\":\"json disk\",\"ok\":false}\n",
    "{\"log\":\"docker di\",\"stream\":\"stdout\",\"time\":\"2026-01-01T00:00:00Z\"}\n",
    "{\"log\":\"sk\\n\",\"stream\":\"stdout\",\"time\":\"2026-01-01T00:00:00Z\"}\n",
    "2026-01-01T00:00:00Z stderr P {\"msg\":\"cri di\n",
    "2026-01-01T00:00:00Z stderr F sk\"}\n",
);
const MIXED_COUNTS: &str = "disk\t4\ncri\t1\ndocker\t1\njson\t1\nplain\t1\nwarn\t1\n";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_mixed_log_counts_alike_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let windows = MIXED.replace('\n', "\r\n");
    let marked = format!("\u{feff}{}", MIXED.trim_end());
    for bytes in [MIXED.as_bytes(), windows.as_bytes(), marked.as_bytes(), &utf16(&windows)] {
        let finished = finish(&mut sandbox.command(&["count", "--kind", "all"]), bytes);
        assert_eq!(finished.stderr, "");
        assert_eq!(finished.ok(), MIXED_COUNTS);
    }
}

#[test]
fn fields_and_filters_narrow_what_counts() {
    let sandbox = Sandbox::new();
    sandbox.append("app.log", MIXED);
    let options = ["--field", "msg", "--include", "disk", "--exclude", "^(plain|docker)"];
    let listing = sandbox.run(&[&["count", "app.log"], &options[..]].concat()).ok();
    assert_eq!(listing, "disk\t2\ncri\t1\njson\t1\n");
}

#[test]
fn each_problem_is_told_once_for_a_file() {
    let sandbox = Sandbox::new();
    sandbox.append("old.txt", b"caf\xe9\n{\"cut\":\"sho\n".repeat(30_000));
    let finished = sandbox.run(&["count", "old.txt"]);
    let told = |advice| {
        finished
            .stderr
            .lines()
            .filter(|line| line.contains("old.txt") && line.contains(advice))
            .count()
    };
    assert_eq!((told("--encoding"), told("--format")), (1, 1), "{finished:?}");
    let listing = sandbox.run(&["count", "old.txt", "--encoding", "windows-1252"]).ok();
    assert_eq!(listing, "café\t30000\ncut\t30000\nsho\t30000\n");
}

#[test]
fn each_source_has_its_own_rules() {
    let sandbox = Sandbox::new();
    let config = r#"
        exclude = "noise"
        [sources.api]
        paths = "api.log"
        field = "msg"
        [sources.old]
        paths = "old.log"
        format = "plain"
        encoding = "windows-1252"
        exclude = "secret"
    "#;
    sandbox.append("wordtide.toml", config);
    sandbox.append("api.log", "{\"msg\":\"up\",\"host\":\"web\"}\n{\"msg\":\"noise\"}\n");
    sandbox.append("old.log", b"{\"caf\xe9\":\"noise\"}\nsecret\n");
    let daemon = sandbox.serve(&["--config", "wordtide.toml"]);
    daemon.commit();
    assert_eq!(daemon.ask("TOP SOURCE api"), "up\t1");
    assert_eq!(daemon.ask("TOP SOURCE old"), "café\t1\nnoise\t1");
}

#[test]
fn utf16_is_tailed_through_odd_writes_and_restarts() {
    let sandbox = Sandbox::new();
    let bytes = utf16(&format!("{MIXED}𐐨 ends\r\n"));
    for part in bytes.chunks(bytes.len() / 8 * 2 + 1) {
        let daemon = sandbox.serve(&["app.log"]);
        for write in part.chunks(51) {
            sandbox.append("app.log", write);
            daemon.commit();
        }
    }
    let expected = counts(&format!("{MIXED_COUNTS}𐐨\t1\nends\t1\n"));
    assert_eq!(sandbox.serve(&["app.log"]).export(), expected);
}

const MESSAGES: u64 = 200;

/// Sends a file of messages with the real `logger`.
fn log_messages(sandbox: &Sandbox, options: &[&str]) {
    let messages = "12 café <up> [now]: done\n".repeat(MESSAGES as usize);
    let mut command = sandbox.program("logger", &[&["--tag", "shop", "--id=77"], options].concat());
    finish(&mut command, messages.as_bytes()).ok();
}

fn expected_from_logger(runs: u64) -> BTreeMap<String, u64> {
    ["12", "café", "up", "now", "done"].map(|token| (token.into(), runs * MESSAGES)).into()
}

fn every_token(daemon: &Daemon) -> BTreeMap<String, u64> {
    daemon.commit();
    counts(&daemon.client(&["export", "--kind", "all"]).ok())
}

#[test]
#[ignore = "needs logger"]
fn the_real_logger_is_counted_exactly() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["--format", "syslog", "--ids"]);
    let (host, port) = daemon.listen.rsplit_once(':').unwrap();
    for header in ["--rfc3164", "--rfc5424"] {
        for framing in [&[][..], &["--octet-count"]] {
            log_messages(
                &sandbox,
                &[&["--tcp", "--server", host, "--port", port, header], framing].concat(),
            );
        }
    }
    assert_eq!(every_token(&daemon), expected_from_logger(4));
    assert_eq!(daemon.metric(r#"wordtide_lines_total{source="tcp"}"#), Some(4.0 * MESSAGES as f64));
}

struct Rsyslog(Child);

impl Drop for Rsyslog {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs rsyslogd and logger"]
fn the_real_rsyslog_is_counted_exactly_in_both_framings_and_in_its_files() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["logs", "--format", "syslog", "--ids"]);
    let (host, port) = daemon.listen.rsplit_once(':').unwrap();
    let [folder, socket, config, pid] = ["logs", "log.sock", "rsyslog.conf", "rsyslog.pid"]
        .map(|name| sandbox.path(name).display().to_string());
    let mut actions = Vec::new();
    for framing in ["traditional", "octet-counted"] {
        for template in ["TraditionalForwardFormat", "ForwardFormat", "SyslogProtocol23Format"] {
            actions.push(format!(
                r#"action(type="omfwd" target="{host}" port="{port}" protocol="tcp"
                    TCP_Framing="{framing}" template="RSYSLOG_{template}")"#
            ));
        }
    }
    for template in ["TraditionalFileFormat", "FileFormat"] {
        actions.push(format!(
            r#"action(type="omfile" file="{folder}/{template}" template="RSYSLOG_{template}")"#
        ));
    }
    let rules = format!(
        r#"module(load="imuxsock" SysSock.Use="off")
        ruleset(name="test") {{ {} }}
        input(type="imuxsock" socket="{socket}" ruleset="test" RateLimit.Interval="0")
        "#,
        actions.join("\n")
    );
    sandbox.append("rsyslog.conf", rules);
    let _rsyslog =
        Rsyslog(sandbox.program("rsyslogd", &["-n", "-f", &config, "-i", &pid]).spawn().unwrap());
    wait_until("rsyslog listens", || sandbox.path("log.sock").exists());

    log_messages(&sandbox, &["--socket", &socket]);
    let copies = actions.len() as u64;
    wait_until("all messages have come", || daemon.count("done") >= copies * MESSAGES);
    assert_eq!(every_token(&daemon), expected_from_logger(copies));
}
