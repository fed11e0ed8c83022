//! Spans and streams, over days of virtual time.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use wordtide::engine::Batch;
use wordtide::history::MOST_STREAMS;
use wordtide::input::{Chunk, Delivery, Labels, OwnTime};
use wordtide::model::window::rfc3339;
use wordtide::model::{DAY, HOUR, KeySpace, MINUTE, Row, SequenceId, Stamp, TIMELESS};
use wordtide::plan::{Budget, Plan};
use wordtide::query::{Answer, Executor, Question, Reach, Scope, is_current};
use wordtide::text::time::Dater;
use wordtide::text::{Extractor, Problem, TextRules};
use wordtide::token::{Lexicon, Tokenizer};

use crate::rig::*;

const KEEP: i64 = 4 * DAY;
const STREAMS: [&str; 4] = ["shop/cart/app", "shop/pay/app", "db.log", "10.0.0.1"];

fn plan_keeping(state: &std::path::Path, budget: Budget, event_time: bool) -> Plan {
    let mut plan = Plan { keep: KEEP, ..plan(state, budget) };
    for source in &mut plan.sources {
        Arc::make_mut(&mut source.rules).event_time = event_time;
    }
    plan
}

/// A chunk whose lines are dated by their own timestamps.
fn dated(executor: &Executor, source: &str, stream: &str, stamp: Stamp, text: &str) -> Chunk {
    let (mut chunk, rules) =
        (chunk(&executor.ledger, source, stamp, text), &executor.ledger.plan.sources[0].rules);
    let mut dater = Dater::new(rules.time.clone(), rules.clone(), Timestamp::UNIX_EPOCH);
    let seed = dater.seed(&chunk.frame, &mut Extractor::new(rules.clone()));
    chunk.labels = Labels { time: OwnTime::Written(seed.into()), ..Labels::of(stream) };
    chunk
}

fn deliver(executor: &Executor, chunks: Vec<Chunk>, clock: i64) {
    apply(&executor.ledger, Delivery { chunks, ..Delivery::default() }, clock);
}

fn settle(executor: &Executor) {
    executor.ledger.commit().unwrap();
    while executor.ledger.tidy().unwrap() | executor.ledger.compact().unwrap() {}
}

fn span(since: i64, until: i64) -> Scope {
    Scope { since: Some(rfc3339(since)), until: Some(rfc3339(until)), ..Scope::default() }
}

fn count(executor: &Executor, word: &str, scope: &Scope) -> u64 {
    let Answer::Count((_, count)) = ask(executor, Question::Count { word: word.into() }, scope)
    else {
        panic!()
    };
    count
}

fn reach(executor: &Executor, scope: &Scope) -> Reach {
    let Answer::Coverage(reach) = ask(executor, Question::Coverage, scope) else { panic!() };
    *reach
}

#[derive(Clone)]
struct Line {
    /// Its time in history, which never changes, and for windows, which follow the clock back.
    time: i64,
    window_time: i64,
    source: &'static str,
    stream: &'static str,
    /// All that counts of it, and its length in the input.
    text: String,
    bytes: u64,
}

#[derive(Clone, Default)]
struct Model {
    now: i64,
    /// The latest present there has been. History may have aged by it.
    latest: i64,
    lines: Vec<Line>,
    held: Option<Line>,
}

impl Model {
    fn follow(&mut self, clock: i64) {
        let shift = (self.now - clock).max(0) / PERIOD * PERIOD;
        self.lines.iter_mut().for_each(|line| line.window_time -= shift);
        // An unfinished line has no history yet.
        self.held.iter_mut().for_each(|it| [it.time, it.window_time] = [it.window_time - shift; 2]);
        self.now = (self.now - shift).max(clock);
        self.latest = self.latest.max(self.now);
    }
}

fn listing<'a>(items: impl Iterator<Item = &'a str>) -> Vec<Row> {
    let mut counts = BTreeMap::<&str, u64>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    let mut rows: Vec<Row> = counts.into_iter().map(|(item, count)| (item.into(), count)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.1));
    rows
}

fn check(executor: &Executor, model: &Model, rng: &mut Rng, context: &str) {
    let globs = [None, None, Some("shop/*"), Some("db.log"), Some("*")];
    let mut scope = Scope {
        stream: rng.choice(globs).unwrap().map(Into::into),
        source: (rng.u8(..3) == 0).then(|| SOURCES[rng.usize(..2)].into()),
        ..Scope::default()
    };
    let mut times = i64::MIN..i64::MAX;
    match rng.u8(..4) {
        0 => {}
        1 => {
            let window = WINDOWS[rng.usize(..3)];
            scope.window = Some(window.length);
            times.start =
                (model.now - window.length + 1..).find(|it| it % window.slide == 0).unwrap();
        }
        _ => {
            let reach_back = rng.choice([600, 3 * DAY, 6 * DAY]).unwrap();
            let since = model.now - rng.i64(1..reach_back);
            let until = since + rng.i64(1..reach_back);
            scope = Scope { stream: scope.stream, source: scope.source, ..span(since, until) };
            let told = reach(executor, &scope).span.unwrap();
            let second = |text: &str| text.parse::<Timestamp>().unwrap().as_second();
            times = second(&told.since)..second(&told.until);
            // The span holds all that was asked and is promised, and little more.
            let (until, promised) = (until.min(model.now + 1), model.latest - KEEP + HOUR);
            let step = |time| if time > model.latest - 47 * HOUR { MINUTE } else { HOUR };
            assert!((until..until + step(until)).contains(&times.end), "{context}");
            assert!(times.start <= since.max(promised), "{context}");
            assert!(times.start > since - step(since), "{context}");
        }
    }
    let context = format!("{context}, {scope:?}");
    let time = |line: &Line| if scope.has_span() { line.time } else { line.window_time };
    let in_scope = |line: &&Line| {
        let prefix = |glob: &String| line.stream.starts_with(glob.trim_end_matches('*'));
        times.contains(&time(line))
            && scope.source.as_ref().is_none_or(|source| source == line.source)
            && scope.stream.as_ref().is_none_or(prefix)
    };
    let lines = || model.lines.iter().chain(&model.held).filter(in_scope);
    let word = format!("w{}", 30f64.powf(rng.f64()) as u32);
    let uses =
        || lines().flat_map(|it| it.text.split(' ').filter(|own| *own == word).map(move |_| it));
    let words = listing(lines().flat_map(|line| line.text.split_whitespace()));

    let top = Answer::Rows(words.iter().take(20).cloned().collect());
    assert_eq!(ask(executor, Question::Top { n: 20 }, &scope), top, "{context}");
    assert_eq!(count(executor, &word, &scope), uses().count() as u64, "{context}");
    let streams = ask(executor, Question::Streams { word: Some(word.clone()), n: 9 }, &scope);
    assert_eq!(streams, Answer::Streams(listing(uses().map(|it| it.stream))), "{context}");
    let pages = std::iter::repeat_with(executor.export(&scope).unwrap()).map(Result::unwrap);
    let exported: BTreeMap<_, _> = pages.take_while(|page| !page.is_empty()).flatten().collect();
    assert_eq!(exported, words.iter().cloned().collect(), "{context}");

    let Answer::Stats(stats) = ask(executor, Question::Stats, &scope) else { panic!() };
    assert_eq!(
        [stats.amounts.lines, stats.amounts.bytes, stats.amounts.tokens.word],
        [
            lines().count() as u64,
            lines().map(|it| it.bytes).sum(),
            words.iter().map(|it| it.1).sum()
        ],
        "{context}"
    );
    let by_stream = stats.streams.iter().map(|(name, amounts)| (name.into(), amounts.lines));
    let expected = listing(lines().map(|line| line.stream));
    assert_eq!(by_stream.collect::<BTreeMap<_, _>>(), expected.into_iter().collect(), "{context}");

    if times.start > i64::MIN && !times.is_empty() {
        let question = Question::History { word: Some(word.clone()) };
        let Answer::History(history) = ask(executor, question, &scope) else { panic!() };
        let mut left: Vec<_> = (0..history.steps)
            .map(|step| history.sources.values().map(|it| it["count"][step] as i64).sum::<i64>())
            .collect();
        let step = |line| ((time(line) - times.start) / history.step_seconds) as usize;
        uses().for_each(|line| left[step(line).min(history.steps - 1)] -= 1);
        assert!(history.start == rfc3339(times.start) && left.iter().all(|&n| n == 0), "{context}");
    }
}

/// Some lines of one stream, and the chunk that holds them.
fn log(executor: &Executor, model: &Model, rng: &mut Rng, most: usize) -> (Vec<Line>, Chunk) {
    let (source, stream) = (SOURCES[rng.usize(..2)], STREAMS[rng.usize(..STREAMS.len())]);
    let stamps = [Stamp::Now, Stamp::Backlog, Stamp::At(model.now - rng.i64(0..2 * HOUR))];
    let (stamp, has_dates) = (rng.choice(stamps).unwrap(), rng.u8(..4) > 0);
    let event_time = executor.ledger.plan.sources[0].rules.event_time;
    let reach_back = rng.choice([100, 3 * HOUR, 7 * DAY]).unwrap();
    let (mut own, mut input, mut lines) =
        (model.now - rng.i64(0..reach_back), String::new(), vec![]);
    for _ in 0..rng.usize(1..=most) {
        own = (own + rng.i64(-20..reach_back / 20 + 20)).min(model.now);
        let words: String =
            (0..rng.usize(1..9)).map(|_| format!("w{} ", 3000f64.powf(rng.f64()) as u32)).collect();
        let written =
            if has_dates { format!("{} {words}\n", rfc3339(own)) } else { format!("{words}\n") };
        let time = match stamp {
            _ if has_dates && (event_time || stamp != Stamp::Now) => own,
            Stamp::Now => model.now,
            Stamp::At(second) => second,
            Stamp::Backlog => 0,
        };
        let (text, bytes) =
            (if event_time { words } else { written.clone() }, written.len() as u64);
        lines.push(Line { time, window_time: time, source, stream, text, bytes });
        input += &written;
    }
    (lines, dated(executor, source, stream, stamp, &input))
}

/// Returns the coarsest step that dated history reached.
fn run(seed: u64) -> i64 {
    let (mut rng, state) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let budget = Budget {
        resident_runs: rng.usize(..80_000),
        ..budget([1 << 30, 30_000][seed as usize % 2])
    };
    let start =
        |clock| open_plan(plan_keeping(state.path(), budget, seed.is_multiple_of(3)), clock);
    let mut clock = START + rng.i64(0..DAY);
    let (mut executor, mut model) = (start(clock), Model { now: clock, ..Model::default() });
    executor.ledger.commit_last().unwrap();
    let mut committed = model.clone();
    for step in 0..60 {
        match rng.u8(..24) {
            0 => clock += rng.i64(100..2 * DAY),
            1 => clock -= rng.i64(1..100),
            2 => clock -= rng.i64(1..DAY),
            3 | 4 => {
                for _ in 0..rng.usize(..2000) {
                    clock += 60;
                    deliver(&executor, vec![], clock);
                    model.follow(clock);
                }
            }
            _ => clock += rng.i64(0..20),
        }
        if rng.u8(..20) == 0 {
            drop(executor);
            executor = start(clock);
            model = Model { held: None, latest: model.latest, ..committed.clone() };
        }
        model.follow(clock);
        let mut delivery = Delivery::default();
        for _ in 0..rng.usize(..4) {
            let (lines, chunk) = log(&executor, &model, &mut rng, 30);
            model.lines.extend(lines);
            delivery.chunks.push(chunk);
        }
        if rng.u8(..6) == 0 {
            let ((mut line, chunk), keeps) = (log(&executor, &model, &mut rng, 1), rng.bool());
            // Such a line is placed no more finely than history is, even if the clock goes back.
            if line[0].time > model.now - 5 {
                model.held = line.pop().filter(|_| keeps);
                delivery.held.push((SequenceId::File(1), keeps.then_some(chunk)));
            }
        }
        apply(&executor.ledger, delivery, clock);
        if rng.u8(..3) == 0 && executor.ledger.commit().unwrap() {
            committed = model.clone();
        }
        if rng.bool() {
            executor.ledger.load_cache();
            executor.ledger.tidy().unwrap();
        }
        (0..2)
            .for_each(|_| check(&executor, &model, &mut rng, &format!("seed {seed}, step {step}")));
    }
    let published = executor.ledger.published();
    let history = published.counts.panes.counted().map(|pane| pane.meta);
    history.filter(|meta| meta.to > 0).map(|meta| meta.step).max().unwrap()
}

#[test]
fn every_span_and_stream_equals_a_recount_through_crashes_expiry_and_clock_steps() {
    let seeds = std::env::var("WORDTIDE_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    assert_eq!((0..seeds).map(run).max(), Some(TIMELESS));
}

/// A line a minute for some days before [`START`].
fn backlog(executor: &Executor, days: i64, words: impl Fn(i64) -> String) {
    let line = |minute| format!("{} {}\n", rfc3339(START - minute * MINUTE), words(minute));
    let text: String = (1..=days * 1440).rev().map(line).collect();
    deliver(executor, vec![dated(executor, "files", "a.log", Stamp::Backlog, &text)], START);
    settle(executor);
}

#[test]
fn large_days_are_summed_by_the_hour_and_then_lose_their_times_but_no_count() {
    let state = tempfile::tempdir().unwrap();
    let executor = open_plan(plan_keeping(state.path(), budget(1 << 20), true), START);
    backlog(&executor, 1, |minute| flood(minute as u64 * 12, 12) + "steady");
    let hour = START - START % HOUR - HOUR;
    let of_stream = Scope { stream: Some("a.log".into()), ..Scope::default() };
    let mut clock = START;
    for (days, step, in_ten_minutes) in [(0, MINUTE, 10), (3, HOUR, 60), (6, TIMELESS, 0)] {
        while clock < START + days * DAY {
            clock += MINUTE;
            deliver(&executor, vec![], clock);
        }
        settle(&executor);
        let published = executor.ledger.published();
        let panes =
            published.counts.panes.counted().filter(|it| it.meta.space == KeySpace::HISTORY);
        assert_eq!(panes.map(|pane| pane.meta.step).min(), Some(step));
        assert_eq!(count(&executor, "steady", &span(hour, hour + 600)), in_ten_minutes);
        assert_eq!(count(&executor, "steady", &of_stream), 1440);
    }
    let notes = reach(&executor, &span(hour, hour + 600)).notes;
    assert!(matches!(&notes[..], [note] if note.contains("--keep is 4d")), "{notes:?}");
}

#[test]
fn a_clock_that_leaps_a_year_ahead_and_returns_leaves_history_as_it_was() {
    let state = tempfile::tempdir().unwrap();
    let start = |clock| open_plan(plan_keeping(state.path(), budget(1 << 20), true), clock);
    let mut executor = start(START);
    backlog(&executor, 1, |_| "steady".into());
    for restarts in [false, true] {
        for clock in [START + 365 * DAY, START + 365 * DAY + 5, START + 366 * DAY, START] {
            if restarts {
                executor.ledger.commit_last().unwrap();
                drop(executor);
                executor = start(clock);
            }
            say(&executor.ledger, "news\n", clock);
            settle(&executor);
        }
        assert_eq!(count(&executor, "steady", &span(START - HOUR, START - HOUR + 600)), 10);
    }
}

#[test]
fn a_line_dated_in_the_future_is_reported_and_counts_as_if_it_had_no_date() {
    let state = tempfile::tempdir().unwrap();
    let executor = open_plan(plan_keeping(state.path(), budget(1 << 20), true), START);
    let text = format!("{} skewed\n{} ahead\n", rfc3339(START + 5), rfc3339(START + 2 * HOUR));
    let chunk = dated(&executor, "files", "a.log", Stamp::Backlog, &text);
    let problems = executor.ledger.worker().count_quietly(&chunk, START);
    assert_eq!(problems.iter().collect::<Vec<_>>(), [(Problem::FutureTime, 1)]);
    deliver(&executor, vec![chunk], START);
    let window = Scope { window: Some(6), ..Scope::default() };
    let counts = ["skewed", "ahead"].map(|word| count(&executor, word, &window));
    assert_eq!((counts, count(&executor, "ahead", &Scope::default())), ([1, 0], 1));
}

#[test]
fn a_window_says_so_until_it_is_fully_covered() {
    let state = tempfile::tempdir().unwrap();
    let executor = open(state.path(), budget(1 << 20), START);
    let notes =
        |length| reach(&executor, &Scope { window: Some(length), ..Scope::default() }).notes;
    say(&executor.ledger, "news\n", START + 8);
    assert!(notes(6).is_empty() && notes(60)[0].contains("not fully covered"));
    backlog(&executor, 1, |_| "steady".into());
    assert_eq!(notes(60), [""; 0]);
    deliver(
        &executor,
        vec![chunk(&executor.ledger, "files", Stamp::Backlog, "undated\n")],
        START + 9,
    );
    assert!(notes(6).is_empty() && notes(60)[0].contains("no timestamps"));

    let text = format!("{} brief\n", rfc3339(START - 200));
    deliver(&executor, vec![dated(&executor, "files", "b.log", Stamp::Backlog, &text)], START + 9);
    let notes = |stream: &str| {
        reach(&executor, &Scope { stream: Some(stream.into()), ..span(START - HOUR, START) }).notes
    };
    assert!(notes("a.log").is_empty() && notes("b.log")[0].contains("the counts begin at"));
}

#[test]
fn streams_past_the_limit_are_summed_under_one_name_and_reported() {
    let state = tempfile::tempdir().unwrap();
    let executor = open(state.path(), budget(1 << 20), START);
    let of_stream = |number: usize| Chunk {
        labels: Labels::of(number.to_string()),
        ..chunk(&executor.ledger, "tcp", Stamp::Now, "word\n")
    };
    deliver(&executor, (0..MOST_STREAMS + 3).map(of_stream).collect(), START);
    assert_eq!(executor.sources()["tcp"].problems["too_many_streams"], 3);
    executor.ledger.commit_last().unwrap();
    drop(executor);
    let executor = open(state.path(), budget(1 << 20), START);
    let question = Question::Streams { word: Some("word".into()), n: usize::MAX };
    let Answer::Streams(rows) = ask(&executor, question, &Scope::default()) else { panic!() };
    assert_eq!((rows.len(), &rows[0]), (MOST_STREAMS + 1, &("(other streams)".into(), 3)));
}

#[test]
fn a_subscriber_gets_a_window_once_it_has_waited_for_late_lines() {
    let state = tempfile::tempdir().unwrap();
    let plan = Plan { lateness: 30, ..plan_keeping(state.path(), budget(1 << 20), true) };
    let executor = open_plan(plan, START);
    let (mut ticks, mut sent) = (executor.ledger.ticks(), Vec::new());
    for second in 1..=60 {
        let text = format!("{} late\n", rfc3339(START + second - 29));
        deliver(&executor, vec![dated(&executor, "tcp", "a", Stamp::Now, &text)], START + second);
        settle(&executor);
        let tick = ticks.try_recv().unwrap();
        for start in tick.closed(WINDOWS[0]).filter(|&start| start > START - 29) {
            assert_eq!(start + 6 + 30, START + second);
            sent.extend(executor.closed_window(&tick, start..start + 6, 9).unwrap());
        }
    }
    assert_eq!(sent, vec![("late".into(), 6); 53]);
}

#[test]
fn a_window_that_a_leap_of_the_clock_emptied_says_so_until_it_has_filled_again() {
    let state = tempfile::tempdir().unwrap();
    let executor = open(state.path(), budget(1 << 20), START);
    let window = |length| Scope { window: Some(length), ..Scope::default() };
    let has_note = |length| {
        let notes = reach(&executor, &window(length)).notes;
        notes.iter().any(|it| it.contains("not fully covered") && it.contains("leapt ahead"))
    };
    (0..8).for_each(|step| say(&executor.ledger, "steady\n", START + 10 * step));
    assert!(count(&executor, "steady", &window(60)) > 0 && !has_note(60));
    let leapt = START + 5 * HOUR;
    say(&executor.ledger, "", leapt);
    assert!(count(&executor, "steady", &window(60)) == 0 && has_note(6) && has_note(60));
    say(&executor.ledger, "", leapt + 20);
    assert!(!has_note(6) && has_note(60));
    // Setting the clock right brings no text back.
    say(&executor.ledger, "", START + 100);
    assert!(count(&executor, "steady", &window(60)) == 0 && has_note(60));
    (1..10).for_each(|step| say(&executor.ledger, "", START + 100 + 20 * step));
    assert!(!has_note(60));
}

#[test]
fn backlog_and_downtime_are_lag_until_answers_show_them() {
    let state = tempfile::tempdir().unwrap();
    let executor = open(state.path(), budget(1 << 20), START);
    let lag = || {
        let notes = reach(&executor, &Scope::default()).notes;
        let is_current = executor.with_counts(is_current);
        assert_eq!(notes.iter().any(|it| it.contains("still to be read")), !is_current);
        (executor.sources()["files"].lag_bytes, is_current)
    };
    let (ledger, now) = (&executor.ledger, START + 2);
    for (stamp, bytes) in
        [(Stamp::Backlog, 5), (Stamp::At(START - 9), 5), (Stamp::At(now), 0), (Stamp::Now, 0)]
    {
        let (mut batch, mut worker) = (Batch::default(), ledger.worker());
        let chunks = vec![chunk(ledger, "files", stamp, "word\n")];
        let taken = batch.absorb(Delivery { chunks, ..Delivery::default() }, &ledger.past);
        worker.count(&taken[0], now);
        assert_eq!(lag(), (bytes, bytes == 0), "{stamp:?}");
        batch.parts = worker.flush(now);
        ledger.apply(batch, now);
        assert_eq!(lag(), (0, true));
    }
}

#[test]
fn a_span_without_a_start_begins_with_the_first_text() {
    let state = tempfile::tempdir().unwrap();
    let executor = open_plan(plan_keeping(state.path(), budget(1 << 20), true), START);
    let line = |stream, minutes| {
        let text = format!("{} early\n", rfc3339(START - minutes * MINUTE));
        dated(&executor, "files", stream, Stamp::Backlog, &text)
    };
    let until = |time| Scope { until: Some(rfc3339(time)), ..Scope::default() };
    let history = || {
        let question = Question::History { word: Some("early".into()) };
        let Answer::History(it) = ask(&executor, question, &until(START)) else { panic!() };
        (it.start.clone(), it.step_seconds, it.sums("count"))
    };
    deliver(&executor, vec![line("a.log", 2)], START);
    assert_eq!(history(), (rfc3339(START - 2 * MINUTE), MINUTE, vec![1, 0, 0]));
    let held = vec![(SequenceId::File(1), Some(line("b.log", 3)))];
    apply(&executor.ledger, Delivery { held, ..Delivery::default() }, START);
    assert_eq!(history(), (rfc3339(START - 3 * MINUTE), MINUTE, vec![1, 1, 0, 0]));

    let notes = |time| reach(&executor, &until(time)).notes.join("\n");
    let end = rfc3339(START - MINUTE);
    let widened =
        format!("the span was widened to run to {end}, as history is kept by the minute there");
    assert_eq!([notes(START - MINUTE), notes(START - 70)], [String::new(), widened]);
    assert!(notes(START - HOUR).contains("not fully covered: the counts begin at"));
    deliver(&executor, vec![chunk(&executor.ledger, "files", Stamp::Backlog, "undated\n")], START);
    assert!(notes(START - MINUTE).contains("no timestamps"));
}

#[test]
fn a_long_backlog_that_goes_over_its_minutes_again_equals_a_recount() {
    let (state, rng) = (tempfile::tempdir().unwrap(), &mut Rng::with_seed(1));
    // Only under the default tokenizer are lines counted by their shapes.
    let (lexicon, rules) = (Arc::<Lexicon>::default(), Arc::new(TextRules::new(Tokenizer::Words)));
    let mut plan = plan_keeping(state.path(), Budget::of(256 << 20), false);
    plan.sources
        .iter_mut()
        .for_each(|it| (it.lexicon, it.rules) = (lexicon.clone(), rules.clone()));
    let executor = open_plan(Plan { lexicon, ..plan }, START);
    let (mut model, mut chunks) = (Model { now: START, latest: START, ..Model::default() }, vec![]);
    let forms = [
        ("", "\n"),
        ("", "\r\n"),
        (" stdout F", "\n"),
        ("", "\n"),
        (" stderr F:\u{e9}\u{e9}\u{e9}\u{e9}", "\n"),
    ];
    for (index, (envelope, line_end)) in forms.into_iter().enumerate() {
        let (source, stream, mut input) = (SOURCES[0], STREAMS[index % 2], String::new());
        for minute in 0..1500 {
            let time = START - 30 * HOUR + minute * MINUTE + rng.i64(0..2 * MINUTE);
            let words = format!("took w{} w{}", rng.u8(1..30), rng.u8(1..5));
            let line = format!("{}{envelope} {words}{line_end}", rfc3339(time));
            input += &line;
            let bytes = line.len() as u64;
            model.lines.push(Line { time, window_time: time, source, stream, text: words, bytes });
        }
        chunks.push(dated(&executor, source, stream, Stamp::Backlog, &input));
    }
    deliver(&executor, chunks, START);
    for round in 0..60 {
        check(&executor, &model, rng, &format!("round {round}"));
    }
}
