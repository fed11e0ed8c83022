use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::text::{Extractor, Framer, PlainLines, Reader, TextRules};
use crate::token::Tokenizer;

/// Events, each with its key. None of them continues another.
const EVENTS: [(&str, &str); 18] = [
    ("2026-03-01 10:00:00 INFO served 7 carts", "2served <*> carts"),
    ("listening on port 80", "0listening on port <*>"),
    ("INFO {\"msg\":\"wrapped 7\"}", "2wrapped <*>"),
    ("2026-03-01 10:00:00 INFO query:\n\tSELECT 1\n\tFROM carts", "2query:"),
    (
        "ERROR could not post\n\njava.lang.IllegalStateException: pool is closed\nDetail: none\n\
         \tat com.shop.Pool.run(Pool.java:1)\n\tat com.shop.v2.Lease.run(Lease.java:2) ~[a.jar:1]\n\
         Caused by: java.net.ConnectException: refused\n\t... 9 more",
        "4could not post",
    ),
    (
        "Exception in thread \"main\" java.lang.NullPointerException: cart\n\tat a.B.c(B.java:7)",
        "4Exception in thread <*> java.lang.NullPointerException: cart",
    ),
    (
        "ERROR:shop:job lost\nTraceback (most recent call last):\n  File \"a.py\", line 1, in f\n    \
         g(ERROR)\nKeyError: 'id'\n\nDuring handling of the above exception, another exception \
         occurred:\n\nTraceback (most recent call last):\n  File \"a.py\", line 3, in f\nLost",
        "4job lost",
    ),
    (
        "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\n    get()\n\
         urllib3.exceptions.MaxRetryError: gave up on 10.0.0.1",
        "4MaxRetryError: gave up on <*>",
    ),
    (
        "panic: runtime error: index out of range [5]\n\ngoroutine 1 [running]:\n\
         main.(*Cart).at(0xc000, {0x1, 0x2})\n\t/app/cart.go:12 +0x1d\nmain.main()\n\
         \t/app/main.go:7 +0x25\ncreated by main.start in goroutine 1\nexit status 2",
        "5panic: runtime error: index out of range [<*>]",
    ),
    (
        "/app/index.js:3\nthrow new TypeError('no cart');\n^\n\nTypeError: no cart\n    \
         at Object.<anonymous> (/app/index.js:3:7)\n    at node:internal/main:23:47 {\n  \
         code: 'E'\n}\n\nNode.js v22.1.0",
        "4TypeError: no cart",
    ),
    (
        "Error: connect ECONNREFUSED 10.0.0.1:80\n    at f (net.js:1:2)",
        "4Error: connect ECONNREFUSED <*>",
    ),
    (
        "thread 'main' panicked at src/main.rs:2:5:\nno cart 7\nstack backtrace:\n   \
         0: rust_begin_unwind\n             at /rustc/a1/panicking.rs:6:5\n   1: shop::main\n\
         note: Some details are omitted, run with `RUST_BACKTRACE=full` for a verbose backtrace.",
        "5thread <*> panicked at <*>: no cart <*>",
    ),
    (
        "Unhandled exception. System.InvalidOperationException: no cart\n ---> System.Exception: \
         inner\n   at Shop.Cart.Get() in /src/Cart.cs:line 7\n   --- End of inner exception stack \
         trace ---\n--- End of stack trace from previous location ---\n   at Shop.Main()",
        "4Unhandled exception. System.InvalidOperationException: no cart",
    ),
    (
        "fail: Shop.Orders[13]\n      It broke\n      System.Exception: no\n         at Shop.Main()",
        "4It broke",
    ),
    ("web-1  | ERROR lost\nweb-1  | java.io.IOException\nweb-1  | \tat a.B.c(B.java:7)", "4lost"),
    (
        "[2026-03-01T10:00:00Z] Traceback (most recent call last):\n\
         [2026-03-01T10:00:00Z]   File \"a.py\", line 1\n[2026-03-01T10:00:00Z] OSError: full",
        "4OSError: full",
    ),
    ("ERROR 日本語 é\n  détail", "4日本語 é"),
    ("WARN slow\n  at the gate\njava.io.IOException\n\tat a.B.c(B.java:7)", "3slow"),
];
/// It parts events, since a bare trace would explain an error before it.
const ROUTINE: (&str, &str) = ("INFO fine", "2fine");

fn rules() -> Arc<TextRules> {
    Arc::new(TextRules { messages: true, ..TextRules::new(Tokenizer::Words) })
}

/// Each event's first line, key and text, from frames that are read in any order.
fn read(mut frames: Vec<Frame>, rng: &mut Rng) -> Vec<(u64, String, String)> {
    let (mut found, mut longest) = (Vec::new(), BTreeMap::<u64, String>::new());
    let mut readers = [(); 2].map(|()| (Extractor::new(rules()), Events::new(true)));
    let mut visit = |event: Event<()>| {
        found.extend((!event.is_repeat).then(|| (event.line, event.key.to_owned())));
        let text = longest.entry(event.line).or_default();
        if event.text.len() > text.len() {
            *text = event.text.into();
        }
    };
    let mut queue = EventQueue::default();
    rng.shuffle(&mut frames);
    for frame in frames {
        let (extractor, events) = &mut readers[rng.usize(..2)];
        events.begin(&frame, None);
        let is_queued = rng.bool();
        extractor.records(&frame, &mut |mut it| match is_queued {
            true => _ = queue.push(events, &mut it, (), &mut visit),
            false => _ = events.read(&mut it, (), &mut visit),
        });
        queue.flush(events, &mut visit);
        events.end(&mut visit);
    }
    found.sort();
    found.into_iter().map(|(line, key)| (line, key, longest[&line].clone())).collect()
}

/// With `restarts`, the framer goes on from its stored state after each read.
fn frames(text: &str, most: usize, restarts: bool, rng: &mut Rng) -> Vec<Frame> {
    let (mut framer, mut frames) = (Framer::new(rules()).numbering_lines(), Vec::new());
    let mut rest = text.as_bytes();
    while let Some((piece, after)) =
        rest.split_at_checked(rng.usize(1..=most).min(rest.len().max(1)))
    {
        framer.input().extend_from_slice(piece);
        frames.extend(framer.cut());
        if restarts {
            let stored = postcard::to_stdvec(framer.state()).unwrap();
            framer = Framer::resume(rules(), postcard::from_bytes(&stored).unwrap());
        }
        rest = after;
    }
    frames.extend(framer.finish());
    frames
}

/// A log, and its events. In a container's, the two streams are interleaved and lines are split.
fn log(in_container: bool, rng: &mut Rng) -> (String, Vec<(u64, String, String)>) {
    let mut streams = ["stdout", "stderr"].map(|name| {
        let events =
            (0..rng.usize(1..8)).flat_map(|_| [EVENTS[rng.usize(..EVENTS.len())], ROUTINE]);
        let lines = events.flat_map(|event| {
            event
                .0
                .split('\n')
                .enumerate()
                .map(move |(at, line)| (line, (at == 0).then_some(event)))
        });
        (name, Vec::from_iter(lines).into_iter())
    });
    let (mut text, mut expected, rarity) = (String::new(), Vec::new(), rng.usize(2..20));
    while streams.iter().any(|(_, lines)| lines.len() > 0) {
        let is_second = streams[0].1.len() == 0 || in_container && rng.usize(..rarity) == 0;
        let (name, lines) = &mut streams[usize::from(is_second)];
        let Some((mut line, event)) = lines.next() else { continue };
        if in_container {
            if rng.u8(..6) == 0 {
                let start;
                (start, line) = line.split_at(line.floor_char_boundary(rng.usize(..=line.len())));
                text += &format!("2026-03-01T10:00:00Z {name} P {start}\n");
            }
            text += &format!("2026-03-01T10:00:00Z {name} F ");
        }
        text.extend([line, "\n"]);
        let number = text.matches('\n').count() as u64;
        expected.extend(event.map(|(text, key)| (number, key.to_owned(), text.to_owned())));
    }
    (text, expected)
}

#[test]
fn a_trace_of_each_language_is_one_event() {
    let rng = &mut Rng::with_seed(0);
    for (text, key) in EVENTS {
        let twice = format!("{text}\n{text}");
        let found = read(frames(&twice, 1 << 20, false, rng), rng);
        let second = text.matches('\n').count() as u64 + 2;
        assert_eq!(found, [1, second].map(|line| (line, key.to_owned(), text.to_owned())));
    }
}

#[test]
fn events_are_the_same_for_any_cut_and_any_order_of_frames() {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (text, expected) = log(seed % 2 == 0, rng);
        let most = [7, 90, 600, 4000][rng.usize(..4)];
        assert_eq!(read(frames(&text, most, false, rng), rng), expected, "seed {seed}");
    }
}

#[test]
fn keys_are_the_same_across_restarts() {
    let keys = |events: Vec<(u64, String, String)>| {
        let mut keys = Vec::from_iter(events.into_iter().map(|(_, key, _)| key));
        keys.sort();
        keys
    };
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (text, expected) = log(seed % 2 == 0, rng);
        let most = [7, 90, 600, 4000][rng.usize(..4)];
        assert_eq!(keys(read(frames(&text, most, true, rng), rng)), keys(expected), "seed {seed}");
    }
}

#[test]
fn any_text_has_the_same_keys_however_it_is_cut() {
    let lines = EVENTS.iter().flat_map(|(text, _)| text.split_inclusive('\n'));
    let odd =
        ["\n", "\n", "\r", " ", "\t", "{", "}", "\"", "=", "é", "\x1b[1m", "<11>", "#012", ". "];
    let envelopes = ["\n2026-03-01T10:00:00Z stderr F ", "\n2026-03-01T10:00:00Z stdout F "];
    let pieces = Vec::from_iter(lines.chain(odd.repeat(3)).chain(envelopes.repeat(4)));
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let text =
            String::from_iter((0..rng.usize(1..40)).map(|_| pieces[rng.usize(..pieces.len())]));
        let keys = |most, rng: &mut Rng| {
            let events = read(frames(&text, most, true, rng), rng);
            let mut keys = Vec::from_iter(events.into_iter().map(|(_, key, _)| key));
            keys.sort();
            keys
        };
        assert_eq!(keys([9, 400][rng.usize(..2)], rng), keys(1 << 30, rng), "{text:?}");
    }
}

/// Queues lines under their numbers, and refuses some plain ones.
struct Queuing<'a, V>(&'a mut EventQueue<u64>, &'a mut Events<u64>, V);

impl<V: Visitor<u64>> Reader for Queuing<'_, V> {
    fn record(&mut self, mut record: Record) {
        let tag = record.line;
        self.0.push(self.1, &mut record, tag, &mut self.2);
    }

    fn plain_lines(&mut self, lines: PlainLines) -> usize {
        let mut numbers = lines.number..;
        let taken =
            self.0.push_plain(self.1, lines, |_, _| numbers.next().filter(|it| it % 23 > 0));
        self.0.flush_if_full(self.1, &mut self.2);
        taken
    }
}

#[test]
fn a_queue_shows_the_same_events_once_it_knows_their_shapes() {
    let lines = EVENTS.iter().flat_map(|(text, _)| text.split('\n'));
    let lines =
        Vec::from_iter(lines.chain(["", "INFO fine", "INFO hidden", "GET / 503"].repeat(20)));
    let exclude = vec![regex::Regex::new("hidden|Shop").unwrap()];
    let filtering = TextRules { exclude, ..(*rules()).clone() };
    let mut extractors = [filtering.into(), rules()].map(Extractor::new);
    let (mut events, mut queue) = (Events::new(true), EventQueue::default());
    for seed in 0..120 {
        let (rng, mut envelope, mut text) = (&mut Rng::with_seed(seed), "", String::new());
        let extractor = &mut extractors[seed as usize % 2];
        for _ in 0..200 {
            let all = ["", "2026-03-01T10:00:00Z stderr F ", "2026-03-01T10:00:00Z stdout F "];
            envelope = if rng.u8(..8) == 0 { all[rng.usize(..3)] } else { envelope };
            text.extend([
                envelope,
                lines[rng.usize(..lines.len())],
                ["\n", "\r\n"][rng.usize(..2)],
            ]);
        }
        let severity = (seed % 9 == 0).then_some(Severity::Warn);
        for mut frame in frames(&text, 4000, false, rng) {
            frame.joined.extend((seed % 7 == 0).then_some(3..9));
            let [direct, queued] = [false, true].map(|is_queued| {
                let mut found = Vec::new();
                let mut visit = |event: Event<u64>| found.push(format!("{event:?}"));
                events.begin(&frame, severity);
                if is_queued {
                    extractor.show(&frame, &mut Queuing(&mut queue, &mut events, &mut visit));
                } else {
                    extractor.records(&frame, &mut |mut it| {
                        let tag = it.line;
                        events.read(&mut it, tag, &mut visit);
                    });
                }
                queue.flush(&mut events, &mut visit);
                events.end(&mut visit);
                found
            });
            assert_eq!(queued, direct, "seed {seed}");
        }
    }
}

#[test]
fn a_long_line_has_one_key_wherever_it_is_cut() {
    let line = format!("ERROR {}{}\n", "7 ".repeat(1015), "é word ".repeat(900));
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let key = |most, rng: &mut Rng| read(frames(&line, most, true, rng), rng).remove(0).1;
        assert_eq!(key(300, rng), key(1 << 20, rng));
    }
}

#[test]
fn a_crash_is_not_hidden_in_the_routine_line_before_it() {
    let rng = &mut Rng::with_seed(0);
    let text =
        "INFO fine\nTraceback (most recent call last):\n  File \"a.py\", line 1\nINFO back\n";
    let found = read(frames(text, 20, false, rng), rng);
    let keys = Vec::from_iter(found.iter().map(|(_, key, _)| key.as_str()));
    assert_eq!(keys, ["2fine", "4Traceback (most recent call last):", "2back"]);
}

#[test]
fn lines_are_numbered_as_by_grep() {
    let text = "one\rtwo\rthree\n{\n  \"msg\": \"four\"\n}\n\nfive\r\n[\n {\"msg\": \"six\"},\n \
                {\"msg\": \"seven\"}\n]\neight";
    for most in [1, 5, 30, 1000] {
        let rng = &mut Rng::with_seed(0);
        let found = read(frames(text, most, false, rng), rng);
        let found = found.iter().map(|(line, key, _)| format!("{line}:{}", &key[1..]));
        assert_eq!(
            Vec::from_iter(found).join(" "),
            "1:one 1:three 1:two 2:four 6:five 8:six 9:seven 11:eight"
        );
    }
}
