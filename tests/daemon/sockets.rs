//! Text over TCP.

use std::io::Write;
use std::net::TcpListener;

use rustix::process::Signal;

use crate::harness::{Sandbox, connect, counts, exchange, wait_until};

#[test]
fn a_closing_connection_s_last_words_count() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&[]);
    daemon.send("to be or not to be");
    daemon.commit();
    assert_eq!(daemon.ask("TOP 3 WINDOW 1m"), "be\t2\nto\t2\nnot\t1");
    assert_eq!(daemon.metric(r#"wordtide_lines_total{source="tcp"}"#), Some(1.0));
}

#[test]
fn words_cut_by_packets_stay_whole_and_connections_never_mix() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&[]);
    let texts = ["తెలుగు don’t\n".as_bytes(), "Straße 世界人权 ok".as_bytes()];
    let mut streams = texts.map(|_| connect(&daemon.listen));
    for at in 0..texts[0].len().max(texts[1].len()) {
        for (stream, text) in streams.iter_mut().zip(texts) {
            stream.write_all(text.get(at..=at).unwrap_or_default()).unwrap();
        }
        daemon.commit();
    }
    drop(streams);
    assert_eq!(daemon.export(), counts("తెలుగు\t1\ndon't\t1\nstraße\t1\n世界\t1\n人权\t1\nok\t1"));
}

#[test]
fn an_unfinished_word_shows_until_it_is_continued_and_no_counter_falls() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["--watch", "err"]);
    let mut stream = connect(&daemon.listen);
    stream.write_all(b"disk err").unwrap();
    wait_until("the unfinished word shows", || daemon.ask("TOP") == "disk\t1\nerr\t1");
    assert_eq!(daemon.metric(r#"wordtide_watched_total{source="tcp",word="err"}"#), Some(0.0));
    stream.write_all(b"or\n").unwrap();
    assert_eq!(daemon.export(), counts("disk\t1\nerror\t1"));
}

#[test]
fn commit_takes_in_connections_that_are_still_in_the_accept_queue() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["--batch", "1h"]);
    let mut query = connect(&daemon.query);
    daemon.signal(Signal::STOP);
    (0..100).for_each(|_| daemon.send("queued"));
    query.write_all(b"COMMIT\nCOUNT queued\nQUIT\n").unwrap();
    daemon.signal(Signal::CONT);
    assert_eq!(std::io::read_to_string(query).unwrap(), "OK\n\n100\n\nOK\n\n");
}

#[test]
fn a_clean_stop_loses_nothing_received() {
    for signal in [Signal::TERM, Signal::INT] {
        let sandbox = Sandbox::new();
        let mut daemon = sandbox.serve(&["--batch", "1h"]);
        let mut open = connect(&daemon.listen);
        daemon.send("word ".repeat(200_000));
        daemon.signal(Signal::STOP);
        open.write_all(b"still open").unwrap();
        daemon.send("queued");
        daemon.signal(signal);
        daemon.signal(Signal::CONT);
        assert_eq!(daemon.exit_status().code(), Some(0));
        let stored = sandbox.run(&["export", "--state", "wordtide-data"]).ok();
        assert_eq!(stored, "word\t200000\nopen\t1\nqueued\t1\nstill\t1\n");
    }
}

#[test]
fn connect_waits_for_its_server_and_redials() {
    let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&["--connect", &address.to_string()]);
    wait_until("a dial has failed", || daemon.log().contains("cannot connect"));
    daemon.commit();
    let server = TcpListener::bind(address).unwrap();
    for round in 1..=3 {
        server.accept().unwrap().0.write_all(b"again").unwrap();
        wait_until("the text is counted", || daemon.count("again SOURCE tcp") == round);
    }
}

#[test]
fn two_thousand_connections_at_once_are_counted_exactly() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.current.max(Some(4096)), ..limit })
        .unwrap();
    let sandbox = Sandbox::new();
    let daemon = sandbox.serve(&[]);
    let mut streams: Vec<_> = (0..2000).map(|_| connect(&daemon.listen)).collect();
    streams.iter_mut().for_each(|stream| stream.write_all(b"first ha").unwrap());
    daemon.commit();
    assert_eq!(daemon.metric(r#"wordtide_connections{listener="ingest"}"#), Some(2000.0));
    streams.iter_mut().for_each(|stream| stream.write_all(b"lf last").unwrap());
    drop(streams);
    assert_eq!(daemon.export(), counts("first\t2000\nhalf\t2000\nlast\t2000"));
}

#[test]
fn connections_past_the_limit_are_told_so() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start(
        sandbox
            .program("sh", &["-c", "ulimit -n 100 && exec \"$0\" serve", crate::harness::BINARY]),
    );
    let senders: Vec<_> = (0..50).map(|_| connect(&daemon.listen)).collect();
    assert_eq!(exchange(&daemon.listen, ""), "ERR too many connections: the limit is 50\n");
    let askers: Vec<_> = (0..10).map(|_| connect(&daemon.query)).collect();
    assert_eq!(exchange(&daemon.query, ""), "-ERR too many connections: the limit is 10\r\n");
    let browsers: Vec<_> = (0..10).map(|_| connect(&daemon.http)).collect();
    assert!(exchange(&daemon.http, "").starts_with("HTTP/1.1 503"));
    // Closing is not enough while another test's child, before its exec, shares the descriptors.
    senders.iter().for_each(|sender| sender.shutdown(std::net::Shutdown::Both).unwrap());
    drop((senders, askers, browsers));

    // Senders that come and go do not add up to the limit, however fast they come.
    (0..500).for_each(|_| daemon.send("brief"));
    wait_until("there is room again", || {
        exchange(&daemon.query, "COMMIT\nCOUNT brief\n") == "OK\n\n500\n\n"
    });
}
