//! Backlog at its own timestamps, and spans and streams through every interface.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wordtide::engine::clock;
use wordtide::model::window::rfc3339;
use wordtide::model::{DAY, HOUR, MINUTE};

use crate::harness::{Daemon, Sandbox, counts, exchange, wait_until};

const PODS: [&str; 3] = ["cart", "pay", "search"];

fn pod_log(pod: &str) -> String {
    format!("pods/shop_{pod}_0f3c9d2e-5b1a-4c7e-9a66-2d8e41b07c55/main/0.log")
}

/// CRI lines for each pod, about one every two minutes.
fn write_pods(sandbox: &Sandbox, times: std::ops::Range<i64>) {
    let mut rng = fastrand::Rng::with_seed(times.end.abs_diff(times.start));
    for pod in PODS {
        let line = |second| {
            let word = ["served", "served", "slow", "refused"][rng.usize(..4)];
            format!("{} stdout F {pod} request {word} n{}\n", rfc3339(second), rng.u8(..40))
        };
        sandbox.append(&pod_log(pod), times.clone().step_by(113).map(line).collect::<String>());
    }
}

/// What `count --event-time` makes of some files in one hour.
fn offline(sandbox: &Sandbox, path: &str, hour: i64) -> BTreeMap<String, u64> {
    let rows = sandbox.run(&["count", "--event-time", "--window", "1h", path]).ok();
    let own = rows.lines().filter(|row| row.starts_with(&rfc3339(hour)));
    counts(&own.map(|row| row.splitn(3, '\t').last().unwrap()).collect::<Vec<_>>().join("\n"))
}

fn export(daemon: &Daemon, options: &[&str]) -> BTreeMap<String, u64> {
    counts(&daemon.client(&[&["export"], options].concat()).ok())
}

fn assert_equals_count(sandbox: &Sandbox, daemon: &Daemon, end: i64) {
    daemon.commit();
    for hour in [end - HOUR, end - 2 * DAY - 5 * HOUR] {
        let span = ["--since", &rfc3339(hour), "--until", &rfc3339(hour + HOUR)];
        let expected = offline(sandbox, "pods", hour);
        assert!(!expected.is_empty() && export(daemon, &span) == expected);
        let of_pay = export(daemon, &[&span[..], &["--stream", "*/pay/*"]].concat());
        assert_eq!(of_pay, offline(sandbox, &pod_log("pay"), hour));
    }
    for pod in PODS {
        let own = export(daemon, &["--stream", &format!("shop/{pod}/main")]);
        assert_eq!(own, counts(&sandbox.run(&["count", &pod_log(pod)]).ok()));
    }
}

#[test]
fn three_days_of_backlog_and_downtime_count_at_their_own_times_also_after_a_kill() {
    let (sandbox, end) = (Sandbox::new(), clock() / HOUR * HOUR);
    write_pods(&sandbox, end - 3 * DAY..end - HOUR);
    let daemon = sandbox.serve(&["pods"]);
    wait_until("some of it is counted", || daemon.count("request") > 0);
    drop(daemon);
    sandbox.serve(&["pods"]).commit();

    write_pods(&sandbox, end - HOUR..end);
    assert_equals_count(&sandbox, &sandbox.serve(&["pods"]), end);
    assert_equals_count(&sandbox, &sandbox.serve(&["pods"]), end);
}

#[test]
fn windows_are_full_from_the_first_second_and_say_so_if_they_are_not() {
    let (sandbox, now) = (Sandbox::new(), clock());
    let line = |minutes: i64| format!("{} outage\n", rfc3339(now - minutes * MINUTE));
    sandbox.append("logs/app.log", [30, 12].map(line).concat());
    sandbox.append("older/app.log", line(90));
    let daemon = sandbox.serve(&["logs"]);
    daemon.commit();
    let top = daemon.client(&["top", "--window", "1h"]);
    assert!(top.stdout == "outage\t2\n" && top.stderr.contains("not fully covered"), "{top:?}");
    let request = format!("GET /api/v1/top?window=1h HTTP/1.0\r\nHost: {}\r\n\r\n", daemon.http);
    assert!(exchange(&daemon.http, request).contains("wordtide-notice: this span is not fully"));
    daemon.stop();

    let daemon = sandbox.serve(&["logs", "older", "--watch", "outage"]);
    daemon.commit();
    let top = daemon.client(&["top", "--window", "1h"]);
    assert_eq!((top.stdout.as_str(), top.stderr.as_str()), ("outage\t2\n", ""));
    assert_eq!(daemon.metric(r#"wordtide_watched_total{source="files",word="outage"}"#), Some(0.0));
}

#[test]
fn each_interface_gives_streams_and_spans() {
    let (sandbox, hour) = (Sandbox::new(), clock() / HOUR * HOUR - 3 * HOUR);
    let daemon = sandbox.serve(&["--event-time"]);
    let post = |stream: &str, text: String| {
        let request = format!("POST /api/v1/ingest?stream={stream}");
        assert_eq!(daemon.request(&request, &[], text.as_bytes()).0, 200);
    };
    let line = |second, text| format!("{} {text}\n", rfc3339(hour + second));
    post("web", line(70, "late late") + &line(10, "late"));
    post("db", line(200, "late"));
    daemon.send(format!("<11>1 {} gate sshd 7 - - late\n", rfc3339(hour + 75)));
    wait_until("the socket has been read", || daemon.count("late") == 5);

    let json = |path: &str| serde_json::from_str::<Value>(&daemon.get(path).1).unwrap();
    let by_stream = "web\t3\ndb\t1\ngate/sshd\t1";
    assert_eq!(daemon.ask("STREAMS WORD late"), by_stream);
    assert_eq!(daemon.client(&["streams", "late"]).ok().trim(), by_stream);
    assert_eq!(json("/api/v1/streams?n=1"), json!([{ "stream": "web", "count": 2 }]));
    assert_eq!(json("/api/v1/word?word=late")["streams"]["web"], 3);
    assert_eq!(json("/api/v1/stats?stream=d*")["streams"]["db"]["lines"], 1);

    let (since, until) = (rfc3339(hour + 65), rfc3339(hour + 3 * MINUTE));
    assert_eq!(daemon.count(&format!("late SINCE {since} UNTIL {until}")), 3);
    assert_eq!(daemon.count(&format!("late WINDOW 2m UNTIL {until} STREAM web")), 2);
    let history = json(&format!("/api/v1/history?word=late&since={since}&until={until}"));
    assert_eq!(history["sources"]["http"]["count"], json!([2, 0]));
    let shown = daemon.client(&["history", "late", "--since", &since, "--until", &until]);
    let minutes = [1, 2].map(|minute| rfc3339(hour + minute * MINUTE));
    assert_eq!(shown.stdout, format!("{}\t3\n{}\t0\n", minutes[0], minutes[1]));
    assert!(shown.stderr.contains(&format!("widened to run from {}", minutes[0])), "{shown:?}");

    let hint = |word| daemon.client(&["history", word, "--output", "table"]).stderr;
    assert!(hint("late").contains("all 5 uses are outside") && !hint("never").contains("outside"));

    assert!(daemon.client(&["top", "--stream", "wbe"]).stderr.contains("no stream has such"));
    daemon.client(&["top", "--since", "soon"]).refused(2, &["--since", "15m"]);
    daemon.client(&["top", "--since", "1h", "--until", "2h"]).refused(1, &["must come before"]);
    assert_eq!(daemon.get("/api/v1/top?window=1m&since=1h").0, 400);
    daemon.stop();
    let stored =
        sandbox.run(&["export", "--state", "wordtide-data", "--stream", "db", "--since", "1d"]);
    assert_eq!(stored.ok(), "late\t1\n");
}

#[test]
fn a_log_from_another_zone_is_reported_with_a_way_out_that_works() {
    let sandbox = Sandbox::new();
    let local = rfc3339(clock() + 9 * HOUR - 10 * MINUTE).replace('Z', "");
    sandbox.append("logs/app.log", format!("{local} outage\n"));
    let daemon = sandbox.serve(&["logs", "--timezone", "UTC"]);
    daemon.commit();
    assert_eq!(["outage", "outage WINDOW 1h"].map(|it| daemon.count(it)), [1, 0]);
    assert!(daemon.log().contains("app.log: some lines are dated in the future"));

    let daemon = sandbox.serve(&["logs", "--timezone", "Asia/Tokyo", "--state", "other"]);
    daemon.commit();
    assert_eq!(daemon.count("outage WINDOW 1h"), 1);
}
