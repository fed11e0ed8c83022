use std::sync::Arc;

use super::*;
use crate::text::event::Events;
use crate::text::{Extractor, Format, Frame, Framer, TextRules};
use crate::token::Tokenizer;

fn keys_under(rules: TextRules, text: &str) -> Vec<String> {
    let (rules, mut events, mut keys) = (Arc::new(rules), Events::new(false), Vec::new());
    let mut framer = Framer::new(rules.clone());
    framer.input().extend_from_slice(text.as_bytes());
    let frame = framer.finish().unwrap();
    let mut visit = |event: crate::text::event::Event<()>| keys.push(event.key.to_owned());
    events.begin(&frame, None);
    Extractor::new(rules).records(&frame, &mut |mut it| _ = events.read(&mut it, (), &mut visit));
    events.end(&mut visit);
    keys
}

fn keys(text: &str) -> Vec<String> {
    keys_under(TextRules::new(Tokenizer::Words), text)
}

fn shown(key: &str) -> String {
    format!("{} {}", severity_of(key), pattern_of(key))
}

/// Each case is a line, ` => `, its severity and its pattern.
#[track_caller]
fn check(cases: &str) {
    let mut wrong = String::new();
    for (line, expected) in cases.lines().filter_map(|case| case.trim().split_once(" => ")) {
        let found = keys(line).iter().map(|key| shown(key)).collect::<Vec<_>>().join(" | ");
        if found != expected {
            wrong += &format!("{line}\n  gives {found}\n  not   {expected}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn the_headers_of_common_loggers_are_dropped() {
    check(
        r#"
2026-03-01 10:00:00,123 ERROR [pool-1 thread 2] com.shop.Db: Connection refused by 10.0.0.7:5432 => error Connection refused by <*>
2026-03-01T10:00:00.123+01:00  WARN 7 --- [main] c.s.Cart   : Cart is stale => warn Cart is stale
10:00:00.123 [main] DEBUG com.shop.Cart - Loaded 3 items => debug Loaded <*> items
2026-03-01 10:00:00,123 - shop - WARNING - disk is slow => warn disk is slow
ERROR:shop.db:pool is closed => error pool is closed
[2026-03-01 10:00:00] production.ERROR: Mail not sent => error Mail not sent
E, [2026-03-01T10:00:00.1 #12] ERROR -- : Job lost => error Job lost
[10:00:00 WRN] Slow reply => warn Slow reply
[2026-03-01T10:00:00Z INFO  shop::db] opened => info opened
2026-03-01T10:00:00.1Z  INFO shop::db: opened => info opened
2026/03/01 10:00:00 [error] 7#7: *91 upstream timed out => error upstream timed out
[Sun Mar 01 10:00:00.1 2026] [core:error] [pid 7] [client 10.0.0.1:80] File is missing => error File is missing
2026-03-01 10:00:00.1 UTC [77] LOG:  checkpoint starting => info checkpoint starting
E0301 10:00:00.123456       7 sync.go:12] lease lost => error lease lost
03-01 10:00:00.123  1702  2395 W Battery: low => warn Battery: low
Mar  1 10:00:00 gate sshd[77]: Server listening on :: port 22. => none Server listening on :: port <*>
2026-03-01T10:00:00.1+00:00 gate cron[7]: job started => none job started
<11>Mar  1 10:00:00 gate app: queue is long => error queue is long
<14>1 2026-03-01T10:00:00Z gate app 7 - - ERROR queue is gone => error queue is gone
web-1  | INFO ready => info ready
2026-03-01T10:00:00.1234567Z ##[error]Process completed with exit code 1. => error Process completed with exit code <*>
fail: Shop.Orders[13] no stock => error Shop.Orders[<*>] no stock
2026-03-01 10:00:00.1 ERROR 7 --- [exec-1] o.a.c.c.C.[.[.[/].[servlet]    : Service threw => error Service threw
build	Run tests	2026-03-01T10:00:00.1Z BUILD FAILED in 7s => error BUILD FAILED in <*>
10:00:00|Steps|302|counted 7 => none counted <*>
ERROR ledger: could not post => error ledger: could not post
2026-03-01 10:00:00 ERROR => error (no text)
[2026-03-01 10:00:00,123: ERROR/Worker-1] Task raised => error Task raised
2026/03/01 10:00:00 [error] 7#7: *9 no live upstreams, client: 10.0.0.1, request: "PUT / HTTP/1.1" => error no live upstreams
ERROR 5 retries used => error <*> retries used
Session started at 10:00:00 by cron => none Session started at <*> by cron
10:00:00 connection failed: no route => error connection failed: no route
"#,
    );
    assert_eq!(shown(&keys("\x1b[31mERROR\x1b[0m disk 7 is full")[0]), "error disk <*> is full");
}

#[test]
fn values_are_masked_and_the_rest_reads_as_written() {
    check(
        r#"
sent 5.7 KB to db.example.com in 12 ms => none sent <*> to <*> in <*>
read /etc/shop/main.conf, C:\shop\a.ini and https://example.com/a?b=c now => none read <*> and <*> now
mail for ann@example.com from aa:bb:0c:dd:ee:ff queued => none mail for <*> from <*> queued
login user=ann roles=[a, b] note="two words" done => none login user=<*> roles=<*> note=<*> done
table 'orders' wasn't there on Sun Mar  1 10:00:00 UTC 2026 => none table <*> wasn't there on <*>
deleting blk_1 blk_2 blk_-3 => none deleting <*>
got java.io.IOException in Pool.lease() => error got java.io.IOException in Pool.lease()
bad password: swordfish given => none bad password: <*> given
set db_password: 12!swordfish and "secret": "sword fish" now => none set db_password: <*> and "secret": <*> now
use password = swordfish and amqp://user1:sword!fish@db/shop too => none use password = <*> and <*> too
连接10.0.0.1失败 => none 连接<*>失败
ధర 25 రూపాయలు => none ధర <*> రూపాయలు
"#,
    );
}

#[test]
fn records_are_read_by_their_fields() {
    check(
        r#"
{"time":"2026-03-01T10:00:00Z","level":"warn","msg":"queue at 91%","user":"ann"} => warn queue at <*>
{"level":50,"msg":"caf\u00e9 closed\n  at x","err":{"message":"other"}} => error café closed: other
{"level":"info","msg":"request","status":502} => error request status=502
{"method":"GET","path":"/a","status":404} => warn GET <*> status=404
{"cpu":1,"disk":{"a":1,"b":2}} => none cpu=<*> disk=<*>
2026-03-01 10:00:00 ERROR {"message":"lost"} => error lost
ts=2026-03-01T10:00:00Z level=error msg="lease lost for 7" id=abc => error lease lost for <*>
level=error msg="request failed" err="no space left on /data" => error request failed: no space left on <*>
{"level":"info","msg":"retry","error":"busy"} => info retry
{"error":"busy"} => none busy
level=info msg=served status=200 => info served status=200
"#,
    );
    let rules = |format, field: &str| TextRules {
        format,
        fields: field.split_terminator(' ').map(String::from).collect(),
        ..TextRules::new(Tokenizer::Words)
    };
    let json = "{\"level\":\"warn\",\"msg\":\"secret\",\"why\":\"slow 7\"}\n{\"msg\":\"other\"}";
    assert_eq!(keys_under(rules(Format::Auto, "why"), json), ["3slow <*>"]);
    assert_eq!(keys_under(rules(Format::Csv, ""), "level,message\nerror,lost 7\n"), ["4lost <*>"]);
    assert_eq!(keys_under(rules(Format::Syslog, ""), "<12>Mar  1 10:00:00 a b: c\n"), ["3c"]);
}

#[test]
fn statuses_and_wording_give_a_severity() {
    check(
        r#"
192.0.2.7 - ann [01/Mar/2026:10:00:00 +0000] "GET /cart/7 HTTP/1.1" 200 512 "-" "curl/8" => info "GET <*>" 200
192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "GET /a?b HTTP/1.1" 502 512 "-" "Mozilla" => error "GET <*>" 502
192.0.2.7 - - [01/Mar/2026:10:00:00 +0000] "\x16\x03" 400 0 => warn <*> 400
[GIN] 2026/03/01 - 10:00:00 | 502 |  1.2ms |  10.0.0.1 | GET   "/api/a" => error "GET <*>" 502
Mar  1 10:00:00 lb haproxy[7]: 10.0.0.1:33 [01/Mar/2026:10:00:00.6] in app/s1 10/0/30/69/109 502 2750 - - ---- 1/1/1/1/0 0/0 "GET /x HTTP/1.1" => error "GET <*>" 502
INFO POST /cart 404 3ms => info POST <*> 404 <*>
Completed 500 Internal Server Error in 3ms => error Completed 500 Internal Server Error in <*>
upstream gave status 503 => error upstream gave status 503
main process exited, status=143 => none main process exited, status=<*>
Tests run: 5, Failures: 0, Errors: 0 => none Tests run: <*>, Failures: <*>, Errors: <*>
Tests run: 5, Failures: 2, Errors: 0 => error Tests run: <*>, Failures: <*>, Errors: <*>
done with 0 errors => none done with <*> errors
done with no errors, err=<nil> timeout=5 => none done with no errors, err=<*> timeout=<*>
error: linker failed => error error: linker failed
INFO retry after an error => info retry after an error
"#,
    );
}

#[test]
fn the_cache_never_changes_a_key() {
    let lines = ["GET /a 200 7", "GET /a 502 7", "GET /a 7 404", "Errors: 0", "Errors: 10"];
    let alone = Vec::from_iter(lines.iter().flat_map(|line| keys(line)));
    let twice = [lines, lines].concat().join("\n");
    assert_eq!(keys(&twice), [&alone[..], &alone[..]].concat());
}

#[test]
fn keys_are_short_and_printable_whatever_the_line() {
    let pieces =
        r#"[ ] ( " ' = : 0:0:0 12:00:00 7 é ‘ { } < > | ERROR at GET status \ ## Jan msg= "#;
    let pieces = Vec::from_iter(pieces.split(' ').chain([" ", " ", "\t", "\0", "\x1b[1m", "word"]));
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let length = if seed % 100 == 0 { 2000 } else { rng.usize(1..16) };
        let line = String::from_iter((0..length).map(|_| pieces[rng.usize(..pieces.len())])) + "\n";
        for key in keys(&line) {
            assert!(key.len() <= LONGEST_KEY && !key.contains(char::is_control), "{line:?}");
        }
    }
}

fn names(lines: &[String]) -> Vec<String> {
    let keys = keys(&lines.join("\n"));
    let messages = Messages::of(keys.iter().map(String::as_str));
    assert!(keys.iter().all(|key| messages.find(key).is_some()));
    (0..messages.len()).map(|message| messages.name(message).to_owned()).collect()
}

fn each(words: &str, line: impl Fn(&str) -> String) -> Vec<String> {
    words.split(' ').map(line).collect()
}

#[test]
fn a_word_is_a_name_if_enough_keys_differ_in_it() {
    let queue = |name: &str| format!("INFO queue {name} is empty");
    assert_eq!(names(&each("a b c d e", queue)).len(), 5);
    assert_eq!(names(&each("a b c d e f q7", queue)), ["queue <*> is empty"]);
    let closed = |name: &str| format!("session closed for user {name}");
    assert_eq!(names(&each("ann testing", closed)), ["session closed for user <*>"]);
    assert_eq!(names(&each("settings profile", |it| format!("cannot load user {it}"))).len(), 2);
    let verbs = "started stopped paused resumed created deleted failed";
    assert_eq!(names(&each(verbs, |verb| format!("INFO the job {verb}"))).len(), 7);
}

#[test]
fn severity_and_status_tell_messages_apart() {
    assert_eq!(
        names(&each("WARN ERROR", |it| format!("{it} lost"))),
        ["lost [warn]", "lost [error]"]
    );
    let statuses = "500 501 502 503 504 505 507";
    assert_eq!(names(&each(statuses, |it| format!("got HTTP {it} from upstream"))).len(), 7);
}

#[test]
fn messages_do_not_depend_on_the_order_of_keys() {
    let words = Vec::from_iter("ann bob cy di ed flo gus hal".split(' '));
    for seed in 0..50 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut word = || words[rng.usize(..words.len())];
        let mut lines =
            Vec::from_iter((0..40).map(|_| format!("INFO {} paid to {} today", word(), word())));
        let expected = names(&lines);
        rng.shuffle(&mut lines);
        assert_eq!(names(&lines), expected);
    }
}

#[test]
fn a_key_that_was_not_given_finds_the_message_that_it_fits() {
    let keys = each("a b c d e f", |name| format!("2queue {name} is empty"));
    let messages = Messages::of(keys.iter().map(String::as_str));
    assert_eq!(messages.name_of("2queue other is empty"), "queue <*> is empty");
    assert_eq!(messages.name_of("4queue other is empty"), "queue other is empty [error]");
}

#[test]
fn an_id_stands_for_one_key_even_after_shapes_are_forgotten() {
    let name =
        |number: u32| number.to_string().bytes().map(|it| char::from(it + 49)).collect::<String>();
    let line = |number| match number % 3 {
        0 => format!("{{\"msg\":\"served\",\"status\":{}}}\n", 200 + number % 2 * 300),
        1 => format!("<{}>same words\n", number % 8),
        _ => format!("INFO we met x{}\n", name(number)),
    };
    let frame = Frame::whole((0..30_000).map(line).collect::<String>());
    let (mut events, mut keys) = (Events::new(false), std::collections::HashMap::new());
    let mut visit = |event: crate::text::event::Event<()>| {
        assert_eq!(keys.entry(event.key_id.unwrap()).or_insert(event.key.to_owned()), event.key);
    };
    events.begin(&frame, None);
    let mut extractor = Extractor::new(TextRules::new(Tokenizer::Words).into());
    extractor.records(&frame, &mut |mut it| _ = events.read(&mut it, (), &mut visit));
    assert!((10_000..10_100).contains(&keys.len()), "{}", keys.len());
}
