//! The JSON API, and its pushed updates.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Daemon, Sandbox, connect, wait_until};

#[track_caller]
fn get(daemon: &Daemon, path: &str) -> Value {
    let (status, body) = daemon.get(&format!("/api/v1/{path}"));
    assert_eq!(status, 200, "{path}: {body}");
    serde_json::from_str(&body).unwrap()
}

fn sum(series: &Value) -> u64 {
    series.as_array().unwrap().iter().map(|value| value.as_u64().unwrap()).sum()
}

struct Follower(BufReader<TcpStream>);

impl Follower {
    fn new(daemon: &Daemon, parameters: &str) -> Self {
        let mut stream = connect(&daemon.http);
        write!(stream, "GET /api/v1/events?{parameters} HTTP/1.0\r\n\r\n").unwrap();
        Self(BufReader::new(stream))
    }

    fn until(&mut self, event: &str, wanted: impl Fn(&Value) -> bool) {
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        wait_until(event, || {
            lines.next().unwrap() == format!("event: {event}")
                && wanted(&serde_json::from_str(&lines.next().unwrap()["data: ".len()..]).unwrap())
        });
    }
}

#[test]
fn every_question_is_answered_in_its_scope() {
    let sandbox = Sandbox::new();
    sandbox.append("old.log", "error error old\n");
    let daemon = sandbox.serve(&["old.log"]);
    daemon.send("Error 503 తెలుగు\n");
    daemon.commit();
    let row = |word, count| json!({ "word": word, "count": count });
    assert_eq!(get(&daemon, "count?word=ERROR"), row("error", 3));
    assert_eq!(get(&daemon, "count?word=error&window=5m"), row("error", 1));
    assert_eq!(get(&daemon, "top?n=1&source=files"), json!([row("error", 2)]));
    assert_eq!(get(&daemon, "top?kind=number"), json!([row("503", 1)]));
    assert_eq!(get(&daemon, "find?glob=%E0%B0%A4*"), json!([row("తెలుగు", 1)]));
    assert_eq!(get(&daemon, "word?word=error")["sources"]["tcp"], 1);
    assert_eq!(get(&daemon, "stats")["lines"], 2);
    assert_eq!(get(&daemon, "trending"), json!([]));
    let printed = daemon.client(&["top", "--output", "json"]).ok();
    assert_eq!(get(&daemon, "top"), serde_json::from_str::<Value>(&printed).unwrap());
}

#[test]
fn a_wrong_question_gets_an_error_that_names_the_cause() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&[]);
    for (path, status, cause) in [
        ("count", 400, "`word`"),
        ("count?word=10.0.0.1", 400, "--ids"),
        ("top?windw=5m", 400, "windw"),
        ("top?window=9h", 400, "--window 9h"),
        ("top?n=-1", 400, "number of rows"),
        ("history?source=none", 400, "no source"),
        ("events?kind=verb", 400, "no kind"),
        ("bottom", 404, "no such path"),
    ] {
        let (found, body) = daemon.get(&format!("/api/v1/{path}"));
        let error = serde_json::from_str::<Value>(&body).unwrap()["error"].to_string();
        assert!(found == status && error.contains(cause), "{path}: {found} {body}");
    }
}

#[test]
fn history_sums_to_the_window_and_leaves_out_backlog() {
    let sandbox = Sandbox::new();
    sandbox.append("old.log", "tide\n");
    let daemon = sandbox.serve(&["old.log", "--window", "5m/5s", "--window", "1h/1s"]);
    daemon.send("tide tide\nebb\n");
    daemon.commit();
    for (window, step, steps) in [("5m", 5, 60), ("1h", 30, 120), ("58s", 5, 12)] {
        let history = get(&daemon, &format!("history?word=Tide&window={window}"));
        assert_eq!((&history["step_seconds"], &history["steps"]), (&json!(step), &json!(steps)));
        let count = |source: &str| sum(&history["sources"][source]["count"]);
        assert_eq!((count("tcp"), count("files")), (2, 0));
    }
    let tcp = &get(&daemon, "history?source=tcp")["sources"]["tcp"];
    assert_eq!((sum(&tcp["lines"]), sum(&tcp["bytes"])), (2, 14));
}

#[test]
fn updates_are_pushed_past_pages_that_read_nothing_and_are_worked_out_once() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&[]);
    let started = std::time::Instant::now();
    let _stalled: Vec<_> = (0..40).map(|_| Follower::new(&daemon, "word=tide")).collect();
    let mut page = Follower::new(&daemon, "word=tide");
    page.until("trending", |trending| trending["warming_up"] == true);
    daemon.send("tide\n");
    page.until("top", |top| *top == json!([{ "word": "tide", "count": 1 }]));
    daemon.send("tide\n");
    page.until("history", |history| sum(&history["sources"]["tcp"]["count"]) == 2);
    // The view asks three questions, each at most twice a second.
    let asked = daemon.metric("wordtide_query_duration_seconds_count").unwrap();
    assert!(asked <= 3.0 * (1.0 + 2.0 * started.elapsed().as_secs_f64()), "{asked}");
}
