//! A fleet on one server: its answers, its members and its connection.

use std::fs;

use wordtide::engine::clock;
use wordtide::model::window::rfc3339;

use crate::cluster_servers::{REDIS, Server, VALKEY, node, text};
use crate::harness::{Daemon, Sandbox, finish, wait_until};

const PASSWORD: &str = "opensesame";

#[test]
fn without_a_cluster_the_scope_is_refused() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&[]);
    for line in ["COUNT a CLUSTER", "TOP cluster", "TOP 5 CLUSTER WINDOW 1m", "EXPORT CLUSTER"] {
        assert!(daemon.ask(line).contains("started with --cluster"), "{line}");
    }
    assert_eq!(daemon.metric("wordtide_cluster_up"), None);
    daemon.stop();
    sandbox.run(&["export", "--state", "wordtide-data", "--cluster"]).refused(1, &["--cluster"]);
    sandbox.append("a.log", "a\n");
    sandbox.run(&["trending", "a.log", "--cluster"]).refused(2, &["--cluster"]);
}

#[test]
fn a_cluster_that_is_away_stops_nothing_local_and_no_password_is_shown() {
    let (sandbox, absent) = (Sandbox::new(), Server::new(REDIS));
    let url = format!("redis://me:{PASSWORD}@{}", absent.address());
    let daemon = node(&sandbox, "a", &url, &[]);
    daemon.commit_text("tide tide\n");
    assert_eq!(daemon.count("tide"), 2);
    daemon.wait_for_error("COUNT tide CLUSTER", &absent.address());
    assert_eq!(daemon.metric("wordtide_cluster_up"), Some(0.0));

    assert_eq!(daemon.get("/api/v1/top?cluster=true").0, 503);

    let check = sandbox.run(&["check", "--cluster", &url]).ok();
    assert!(check.contains(&absent.url()), "{check}");
    let mut shown = vec![check, daemon.banner.clone(), daemon.log(), daemon.ask("TOP CLUSTER")];
    for command in ["serve", "forget"] {
        let mut help = sandbox.command(&[command, "--help"]);
        shown.push(finish(help.env("WORDTIDE_CLUSTER", &url), b"").ok());
    }
    for wrong in [url.replace("redis", "http"), url.replace('@', "/@"), url.replace('@', "#@")] {
        let refusal = sandbox.run(&["check", "--cluster", &wrong]);
        shown.push(refusal.stderr.clone());
        refusal.refused(2, &["--cluster"]);
    }
    assert!(shown.iter().all(|text| !text.contains(PASSWORD)), "{shown:#?}");
    daemon.stop();
}

/// One more daemon reads all the text by itself.
fn answers_equal_those_of_one_daemon(program: &'static str) {
    let (sandbox, server) = (Sandbox::new(), Server::started(program));
    let options = ["--ids", "--window", "10m/1s", "--window", "1h/1m"];
    let nodes = ["a", "b"].map(|name| node(&sandbox, name, &server.url(), &options));
    let (whole, mut rng) = (sandbox.serve(&options), fastrand::Rng::with_seed(8));
    for turn in 0..8 {
        let text = text(&mut rng, 500, 5000.0);
        for daemon in [&nodes[turn % 2], &whole] {
            match turn % 3 {
                0 => assert_eq!(daemon.request("POST /api/v1/ingest", &[], text.as_bytes()).0, 200),
                _ => daemon.commit_text(&text),
            }
        }
    }
    wait_until("all is published", || {
        nodes[0].fleet_export()
            == Some(crate::harness::counts(&whole.client(&["export", "--kind", "all"]).ok()))
    });
    let scopes =
        ["", "WINDOW 10m", "WINDOW 7m SOURCE tcp", "WINDOW 1h KIND all", "SOURCE http KIND id"];
    for (scope, asked) in scopes.iter().zip(nodes.iter().cycle()) {
        let listings = ["TOP 0", "TOP 1", "TOP", "TOP 700", "TOP 100000", "FIND é?g* 30", "FIND z"];
        for question in listings.iter().chain(&["COUNT H", "COUNT 7", "COUNT 10.0.0.1", "COUNT z"])
        {
            let line = format!("{question} {scope}");
            asked.wait_for_answer(&format!("{line} CLUSTER"), &whole.ask(&line));
        }
        let amounts = |stats: &str| stats.lines().take(6).collect::<Vec<_>>().join(" ");
        let expected = amounts(&whole.ask(&format!("STATS {scope}")));
        assert!(expected.contains("distinct_words"), "{expected}");
        asked.wait_for(&format!("STATS CLUSTER {scope}"), &expected, |it| amounts(it) == expected);
    }
    let report = whole.ask("WORD h");
    assert_eq!(nodes[1].ask("WORD h CLUSTER"), report.split("\nstreams.").next().unwrap());
    for series in ["", "&word=h"] {
        let sums = |daemon: &Daemon, cluster: bool| {
            let path = format!("/api/v1/history?window=5m&cluster={cluster}{series}");
            let history: serde_json::Value = serde_json::from_str(&daemon.get(&path).1).unwrap();
            let all = history["sources"].as_object().unwrap().values();
            let all = all.flat_map(|source| source.as_object().unwrap().values());
            let sum =
                |steps: &Vec<serde_json::Value>| steps.iter().flat_map(|it| it.as_u64()).sum();
            all.map(|series| sum(series.as_array().unwrap())).collect::<Vec<u64>>()
        };
        assert_eq!(sums(&nodes[0], true), sums(&whole, false));
    }
    assert_eq!(nodes[1].get("/api/v1/top?cluster=1"), whole.get("/api/v1/top?cluster=false"));
    nodes[0].wait_for_error("TOP CLUSTER SOURCE none", "the sources are http, otlp, tcp");
    for refused in
        ["TOP STREAM *", "STREAMS", "COUNT h SINCE 5m", "STATS UNTIL now", "EXPORT SINCE 1h"]
    {
        nodes[0].wait_for_error(&format!("{refused} CLUSTER"), "a fleet keeps no");
    }
    nodes[0].wait_for_error("TOP CLUSTER WINDOW 2h", "the longest window is 1h");
}

#[test]
#[ignore = "needs valkey-server"]
fn answers_on_valkey_equal_those_of_one_daemon() {
    answers_equal_those_of_one_daemon(VALKEY);
}

#[test]
#[ignore = "needs redis-server"]
fn answers_on_redis_equal_those_of_one_daemon() {
    answers_equal_those_of_one_daemon(REDIS);
}

#[test]
#[ignore = "needs valkey-server"]
fn backlog_counts_in_the_fleets_windows_that_it_falls_in() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    let line = |minutes: i64| format!("{} outage\n", rfc3339(clock() - minutes * 60));
    sandbox.append("logs/app.log", [3000, 90, 30, 12].map(line).concat());
    let _reader = node(&sandbox, "a", &server.url(), &["logs", "--ids"]);
    let founded = clock();
    wait_until("a later second, at which the other node joins", || clock() > founded);
    let other = node(&sandbox, "b", &server.url(), &["--ids"]);
    for (scope, count) in [("", "4"), ("WINDOW 1h", "2"), ("WINDOW 20m", "1"), ("WINDOW 5m", "0")] {
        other.wait_for_answer(&format!("COUNT outage CLUSTER {scope}"), count);
    }
    for scope in ["WINDOW 1h", "KIND id"] {
        let has_no_notes = |it: &str| it.contains("since") && !it.contains("notes");
        other.wait_for(&format!("COVERAGE CLUSTER {scope}"), "no notes", has_no_notes);
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn windows_move_and_a_word_trends_across_the_fleet() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    let options = ["--window", "6s/1s", "--window", "10m/10s"];
    let [a, b] = ["a", "b"].map(|name| node(&sandbox, name, &server.url(), &options));
    a.commit_text("all is calm\n".repeat(300));
    b.wait_for_answer("COUNT calm CLUSTER WINDOW 10m", "300");
    b.wait_for_answer("TOP CLUSTER WINDOW 6s", "");
    [&a, &b].iter().for_each(|daemon| daemon.commit_text("all is fire\n".repeat(4)));
    b.wait_for("TRENDING CLUSTER", "fire", |answer| {
        answer.starts_with("fire\t8\t0.0\t") && answer.ends_with("\tall is fire")
    });
    let panes: Vec<String> = server.call("KEYS *@*");
    assert!(!panes.is_empty());
    for key in panes {
        assert!((1..=1290).contains(&server.call::<i64>(&format!("TTL {key}"))), "{key}");
    }
}

#[test]
#[ignore = "needs valkey-server"]
fn only_committed_text_is_sent_and_an_idle_node_only_beats() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    sandbox.append("a.log", "backlog\nunfini");
    let a = node(&sandbox, "a", &server.url(), &["a.log"]);
    a.commit();
    a.wait_for_answer("TOP CLUSTER", "backlog\t1");
    assert_eq!((a.count("unfini"), a.ask("TOP CLUSTER WINDOW 1h")), (1, "".into()));

    let marks = || server.call::<Vec<String>>("HGETALL wordtide:v1:{0}:marks");
    let roster = || server.call::<Vec<String>>("HVALS wordtide:v1:{roster}");
    let before = marks();
    for _ in 0..3 {
        let last = roster();
        wait_until("the next heartbeat", || roster() != last);
    }
    assert_eq!((marks(), before.len()), (before, 2));

    sandbox.append("a.log", "shed\n");
    a.commit();
    a.wait_for_answer("TOP CLUSTER", "backlog\t1\nunfinished\t1");
    assert_eq!(a.metric("wordtide_cluster_resends_total"), Some(64.0));
    assert_eq!(a.metric("wordtide_cluster_up"), Some(1.0));
}

#[test]
#[ignore = "needs valkey-server"]
fn a_node_with_other_rules_is_refused_and_a_prefix_parts_fleets() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    let a = node(&sandbox, "a", &server.url(), &["--watch", "10.0.0.1", "--ids"]);
    a.commit_text("tide 10.0.0.1 10.0.0.2\n");
    a.wait_for_answer("COUNT 10.0.0.2 CLUSTER", "1");
    for (name, option) in [("tokenizer", "whitespace"), ("window", "1m"), ("stopwords", "en")] {
        let other = node(&sandbox, name, &server.url(), &[&format!("--{name}"), option]);
        other.commit_text("tide\n");
        other.wait_for_error("TOP CLUSTER", "the fleet counts with tokenizer words, windows 1m/1s");
        assert!(other.log().contains("--cluster-prefix"));
    }
    let apart = node(&sandbox, "c", &server.url(), &["--cluster-prefix", "apart"]);
    apart.commit_text("ebb tide tide\n");
    apart.wait_for_answer("TOP CLUSTER", "tide\t2\nebb\t1");

    let b = node(&sandbox, "b", &server.url(), &["--watch", "10.0.0.1"]);
    b.commit_text("10.0.0.1 10.0.0.2\n");
    a.wait_for_answer("TOP CLUSTER KIND all", "10.0.0.1\t2\ntide\t1");
    a.wait_for_error("COUNT 10.0.0.2 CLUSTER", "node b does not count");
    a.wait_for_error("TOP CLUSTER KIND id", "node b does not count ids");
}

#[test]
#[ignore = "needs valkey-server"]
fn a_name_stays_with_its_state_until_the_node_is_forgotten() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    let url = server.url();
    let [a, b] = ["a", "b"].map(|name| node(&sandbox, name, &url, &[]));
    a.commit_text("tide\n");
    b.commit_text("tide old\n");
    a.wait_for_answer("COUNT tide CLUSTER", "2");
    let namesake = sandbox.serve(&["--cluster", &url, "--node", "b"]);
    namesake.wait_for_error("TOP CLUSTER", "has a node b with another state");
    namesake.stop();
    sandbox.run(&["forget", "b", "--cluster", &url]).refused(1, &["is running"]);
    sandbox.run(&["forget", "c", "--cluster", &url]).refused(1, &["no node c"]);

    b.send("last\n");
    b.stop();
    assert_eq!(a.ask("TOP CLUSTER"), "tide\t2\nlast\t1\nold\t1");
    let stats = a.client(&["stats", "--cluster"]).ok();
    assert!(stats.contains("nodes.a.state\trunning") && stats.contains("nodes.b.state\tstopped"));

    sandbox.run(&["reset", "--state", "b", "--yes"]).ok();
    let wiped = node(&sandbox, "b", &url, &[]);
    wiped.commit_text("new\n");
    wiped.wait_for_error("TOP CLUSTER", "wordtide forget b");
    sandbox.run(&["forget", "b", "--cluster", &url]).ok();
    a.wait_for_answer("TOP CLUSTER", "new\t1\ntide\t1");
    wiped.wait_for_answer("TOP CLUSTER WINDOW 1h", "new\t1\ntide\t1");
}

#[test]
#[ignore = "needs valkey-server"]
fn a_state_counts_once_whether_renamed_copied_or_restored() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    let url = server.url();
    let first = node(&sandbox, "a", &url, &[]);
    first.commit_text("tide\n");
    first.stop();
    fs::create_dir(sandbox.path("backup")).unwrap();
    fs::copy(sandbox.path("a/counts.redb"), sandbox.path("backup/counts.redb")).unwrap();

    let renamed = sandbox.serve(&["--cluster", &url, "--node", "renamed", "--state", "a"]);
    renamed.commit_text("tide later\n");
    renamed.wait_for_answer("TOP CLUSTER", "tide\t2\nlater\t1");
    let copy = node(&sandbox, "backup", &url, &[]);
    copy.commit_text("other\n");
    copy.wait_for_error("TOP CLUSTER", "node renamed is running on a copy of this state");
    assert_eq!(renamed.ask("TOP CLUSTER"), "tide\t2\nlater\t1");

    renamed.stop();
    copy.wait_for_answer("TOP CLUSTER", "other\t1\ntide\t1");
    assert_eq!(copy.ask("TOP CLUSTER WINDOW 1h"), "other\t1\ntide\t1");
}

#[test]
#[ignore = "needs valkey-server"]
fn a_count_that_a_double_cannot_hold_is_refused() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    let [a, b] = ["a", "b"].map(|name| node(&sandbox, name, &server.url(), &["--format", "pairs"]));
    a.commit_text("edge,9007199254740990\nover,9007199254740991\n");
    b.commit_text("edge,1\nover,2\n");
    a.wait_for_answer("COUNT edge CLUSTER", "9007199254740991");
    a.wait_for_error("COUNT over CLUSTER", "2^53");
    a.wait_for_error("TOP CLUSTER", "2^53");
    assert_eq!(a.ask("FIND e* CLUSTER WINDOW 1h"), "edge\t9007199254740991");
    b.stop();
    sandbox.run(&["forget", "b", "--cluster", &server.url()]).ok();
    assert_eq!(a.count("edge CLUSTER"), 9007199254740990);
    a.wait_for_error("COUNT over CLUSTER", "2^53");
}

#[test]
#[ignore = "needs valkey-server and libfaketime"]
fn a_wrong_clock_stops_windows_but_not_totals_until_it_is_set() {
    let (sandbox, server) = (Sandbox::new(), Server::started(VALKEY));
    let (url, window) = (server.url(), ["--window", "1h/1s"]);
    let a = node(&sandbox, "a", &url, &window);
    a.commit_text("tide\n");
    let set_clock = |offset: &str| {
        fs::write(sandbox.path("offset.new"), offset).unwrap();
        fs::rename(sandbox.path("offset.new"), sandbox.path("offset")).unwrap();
    };
    set_clock("+600");
    let mut fast = sandbox.command(&["serve", "--cluster", &url, "--node", "fast"]);
    fast.args(window).env("FAKETIME_TIMESTAMP_FILE", sandbox.path("offset")).envs([
        ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ]);
    let fast = sandbox.start(fast);
    fast.commit_text("tide\n");
    a.wait_for_answer("COUNT tide CLUSTER", "2");
    a.wait_for_error("COUNT tide CLUSTER WINDOW 5m", "the clock of node fast");
    set_clock("+0");
    a.wait_for_answer("COUNT tide CLUSTER WINDOW 5m", "2");
}

fn with_tls_and_a_password(program: &'static str) {
    let (sandbox, server) = (Sandbox::new(), Server::new(program));
    let request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
         -subj /CN=fleet -addext subjectAltName=IP:{} -addext basicConstraints=critical,CA:FALSE",
        server.host
    );
    finish(&mut sandbox.program("openssl", &request.split(' ').collect::<Vec<_>>()), b"").ok();
    let (port, [certificate, key]) =
        (server.port.clone(), ["cert.pem", "key.pem"].map(|name| sandbox.path(name)));
    let server = server.with(&format!(
        "--port 0 --tls-port {port} --tls-cert-file {} --tls-key-file {} --tls-auth-clients no \
         --user default off --user fleet on >{PASSWORD} ~wordtide:* +@read +@write +@scripting \
         +@connection +info +time +cluster|slots",
        certificate.display(),
        key.display()
    ));
    let start = |name: &str, password: &str, trusting: bool| -> Daemon {
        let url = format!("rediss://fleet:{password}@{}", server.address());
        let mut command = sandbox.command(&["serve", "--node", name, "--state", name]);
        command
            .env("WORDTIDE_CLUSTER", url)
            .envs(trusting.then_some(("SSL_CERT_FILE", &certificate)));
        sandbox.start(command)
    };
    let [good, wrong, wary] =
        [start("a", PASSWORD, true), start("b", "opensesame2", true), start("c", PASSWORD, false)];
    good.commit_text("tide\n");
    good.wait_for_answer("TOP CLUSTER WINDOW 1h", "tide\t1");
    wrong.wait_for_error("TOP CLUSTER", "WRONGPASS");
    wary.wait_for_error("TOP CLUSTER", "certificate");
    for daemon in [good, wrong, wary] {
        let shown = daemon.ask("STATS CLUSTER") + &daemon.log() + &daemon.banner;
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
}

#[test]
#[ignore = "needs valkey-server and openssl"]
fn valkey_with_tls_and_a_password() {
    with_tls_and_a_password(VALKEY);
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn redis_with_tls_and_a_password() {
    with_tls_and_a_password(REDIS);
}
