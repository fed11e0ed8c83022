//! WORD, TRENDING and their example lines.

use serde_json::{Value, json};

use crate::harness::{Sandbox, wait_until};

fn get(sandbox: &Sandbox, query: &str, word: &str) -> Value {
    serde_json::from_str(&sandbox.run(&["get", word, "--query", query, "--output", "json"]).ok())
        .unwrap()
}

#[test]
fn get_tells_all_and_no_line_shows_in_metrics_or_the_state() {
    let sandbox = Sandbox::new();
    sandbox.append("logs/app.log", "disk old\n");
    let daemon = sandbox.serve(&["logs"]);
    daemon.send("disk");
    daemon.commit();
    sandbox.append("logs/app.log", "\x1b[31mDisk\x07 is: full at 97\n");
    daemon.commit();
    let report = get(&sandbox, &daemon.query, "DISK");
    assert_eq!(report["total"], 3);
    assert_eq!(report["windows"], json!({"1m": 2, "5m": 2, "1h": 2}));
    assert_eq!(report["sources"], json!({"files": 2, "http": 0, "otlp": 0, "tcp": 1}));
    assert_eq!(report["first_seen"], "backlog");
    assert!(report["last_seen"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(report["example"], "Disk  is: full at 97");
    assert!(report["origin"].as_str().unwrap().ends_with("logs/app.log"));

    let of_tcp = daemon.ask("WORD disk SOURCE tcp");
    assert!(
        of_tcp.contains("total\t1") && !of_tcp.contains("files") && !of_tcp.contains("full"),
        "{of_tcp}"
    );

    assert!(!daemon.get("/metrics").1.contains("is: full"));
    daemon.stop();
    let is_stored = |state: &str, text: &str| {
        let files = std::fs::read_dir(sandbox.path(state)).unwrap();
        let stored = files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap());
        memchr::memmem::find(&Vec::from_iter(stored), text.as_bytes()).is_some()
    };
    // A message's pattern is stored, which has the line's words but not its values.
    assert!(!is_stored("wordtide-data", "at 97"));
    let daemon = sandbox.serve(&["logs", "--no-messages", "--state", "words-only"]);
    daemon.commit();
    daemon.stop();
    assert!(!is_stored("words-only", "is: full"));

    let daemon = sandbox.serve(&["logs", "--no-examples"]);
    daemon.send("disk again");
    daemon.commit();
    let report = get(&sandbox, &daemon.query, "disk");
    assert_eq!((&report["total"], &report["example"]), (&json!(4), &Value::Null));
}

#[test]
fn trending_gives_one_row_to_a_message() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["--window", "3s", "--window", "1h"]);
    let warming = daemon.client(&["trending"]);
    assert!(warming.stderr.contains("no baseline yet") && warming.stdout.is_empty(), "{warming:?}");
    daemon.send("request served in time\n".repeat(5000));
    daemon.commit();
    wait_until("that text is the baseline", || daemon.count("served WINDOW 3s") == 0);

    let mut rows = String::new();
    wait_until("the incident is seen while it lasts", || {
        daemon.send(
            "request served in time\n".repeat(20)
                + &"ERROR disk full\n".repeat(12)
                + &"peer reset\n".repeat(9),
        );
        daemon.commit();
        rows = daemon.client(&["trending", "--kind", "word"]).ok();
        !rows.is_empty() && daemon.metric(r#"wordtide_trending_score{word="disk"}"#).is_some()
    });
    let cells: Vec<Vec<_>> = rows.lines().map(|row| row.split('\t').collect()).collect();
    let shown: Vec<_> = cells.iter().map(|row| (row[0], row[5])).collect();
    assert_eq!(shown, [("disk error full", "ERROR disk full"), ("peer reset", "peer reset")]);
}
