//! Files, as the running daemon follows them.

use std::fs;

use crate::harness::{BINARY, Sandbox, counts, wait_until};

#[test]
fn a_log_is_followed_through_rotation_and_downtime() {
    let sandbox = Sandbox::new();
    let rename = |from, to| fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    sandbox.append("app.log", "backlog\n");
    let daemon = sandbox.serve(&["app.log"]);
    sandbox.append("app.log", "live\n");
    rename("app.log", "app.log.1");
    sandbox.append("app.log.1", "late\n");
    sandbox.append("app.log", "new\n");
    assert_eq!(daemon.export(), counts("backlog\t1\nlive\t1\nlate\t1\nnew\t1"));
    assert_eq!((daemon.count("backlog WINDOW 1h"), daemon.count("live WINDOW 1h")), (0, 1));
    drop(daemon);

    sandbox.append("app.log", "down\n");
    rename("app.log.1", "app.log.2");
    sandbox.append("app.log.1", fs::read(sandbox.path("app.log")).unwrap());
    fs::write(sandbox.path("app.log"), "truncated and longer\n").unwrap();
    let export = sandbox.serve(&["app.log"]).export();
    assert_eq!(export.values().collect::<Vec<_>>(), [&1; 8], "{export:?}");
}

#[test]
fn an_unfinished_word_shows_by_itself_and_no_counter_falls() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["logs", "--watch", "err"]);
    let watched = || daemon.metric(r#"wordtide_watched_total{source="files",word="err"}"#);
    sandbox.append("logs/app.log", "an err");
    wait_until("the unfinished word shows", || daemon.count("err") == 1);
    assert_eq!(watched(), Some(0.0));
    sandbox.append("logs/app.log", "or\n");
    assert_eq!(daemon.export(), counts("an\t1\nerror\t1"));
    assert_eq!(watched(), Some(0.0));
}

#[test]
fn the_daemon_does_not_count_its_own_log() {
    let sandbox = Sandbox::new();
    sandbox.append("app.log", "text\n");
    sandbox.append("program", b"\x7fELF");
    let daemon =
        sandbox.start(sandbox.program("sh", &["-c", r#"exec "$0" serve . 2>own.log"#, BINARY]));
    assert_eq!(daemon.export(), counts("text\t1"));
    assert!(fs::read_to_string(sandbox.path("own.log")).unwrap().contains("program: skipped"));
}

#[test]
fn ten_thousand_files_are_counted_with_few_descriptors() {
    const FILES: u64 = 10_000;
    let sandbox = Sandbox::new();
    let name = |number| format!("logs/{}/part.{number}", number % 4);
    let serve = || {
        sandbox.start(
            sandbox.program("sh", &["-c", r#"ulimit -n 1024 && exec "$0" serve logs"#, BINARY]),
        )
    };
    (0..FILES).for_each(|number| sandbox.append(&name(number), "before\n"));
    let daemon = serve();
    (0..FILES).for_each(|number| sandbox.append(&name(number), "during\n"));
    assert_eq!(daemon.export(), counts(&format!("before\t{FILES}\nduring\t{FILES}")));
    assert!(daemon.metric("wordtide_open_files").unwrap() <= 256.0);
    drop(daemon);

    (0..FILES).for_each(|number| sandbox.append(&name(number), "after\n"));
    let daemon = serve();
    assert_eq!(
        daemon.export(),
        counts(&format!("before\t{FILES}\nduring\t{FILES}\nafter\t{FILES}"))
    );
    assert!(!daemon.log().contains("cannot be read"), "{}", daemon.log());
}
