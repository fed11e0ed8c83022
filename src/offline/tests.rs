use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use indicatif::ProgressBar;
use jiff::tz::TimeZone;

use super::*;
use crate::model::window::rfc3339;
use crate::model::{Slice, Window};
use crate::query::{Counts, Filter};
use crate::text::time::TimeRules;
use crate::text::{Format, TextRules};
use crate::token::{Lexicon, Tokenizer};

/// So little memory that nearly everything spills, and so much that nothing does.
const TIGHT: usize = 16 << 10;
const AMPLE: usize = 1 << 30;

/// Runs `read` on files that hold `texts`.
fn with_files<T>(
    texts: &[&str],
    bytes: usize,
    read: impl FnOnce(&[Input], &Arc<Memory>) -> T,
) -> T {
    let (folder, memory) = (tempfile::tempdir().unwrap(), Memory::with_working_bytes(bytes));
    let paths: Vec<_> =
        (0..texts.len()).map(|at| folder.path().join(format!("{at}.log"))).collect();
    paths.iter().zip(texts).for_each(|(path, text)| std::fs::write(path, text).unwrap());
    read(&inputs_within(&paths, &memory).unwrap(), &memory)
}

fn count(
    texts: &[&str],
    window: Option<Window>,
    bytes: usize,
    workers: usize,
) -> Result<FileCounts, OfflineError> {
    run(Subject::Words, texts, window, bytes, workers)
}

/// Counts as `trending --kind word` does.
fn rising(texts: &[&str], window: Window, bytes: usize, workers: usize) -> FileCounts {
    let subject = Subject::Changes { sinks: None, counts_words: true, baseline: None };
    run(subject, texts, Some(window), bytes, workers).unwrap()
}

fn run(
    subject: Subject,
    texts: &[&str],
    window: Option<Window>,
    bytes: usize,
    workers: usize,
) -> Result<FileCounts, OfflineError> {
    let rules = Arc::new(TimeRules::in_zone(TimeZone::UTC));
    let event_time = window.map(|_| EventTime { rules, window, span: None });
    with_files(texts, bytes, |inputs, memory| {
        let (rules, filter) =
            (TextRules::new(Tokenizer::Words).into(), Filter::words(Arc::default()));
        let (memory, progress) = (memory.clone(), ProgressBar::hidden());
        Job {
            inputs,
            rules,
            subject,
            streams: Default::default(),
            filter,
            event_time,
            workers,
            memory,
            progress,
        }
        .run()
    })
}

fn by_minute(log: &str) -> FileCounts {
    rising(&[log], Window { length: 60, slide: 60 }, AMPLE, 2)
}

fn line(second: i64, text: &str) -> String {
    format!("{} {text}\n", rfc3339(second))
}

/// A word of letters only, for each number.
fn word(number: u32) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect()
}

fn listed(counts: &FileCounts, limit: Option<usize>) -> Vec<(String, u64)> {
    let mut rows = Vec::new();
    let push = |word: &str, count| {
        rows.push((word.into(), count));
        Ok::<_, OfflineError>(())
    };
    counts.list(limit, push).unwrap();
    rows
}

fn by_window(counts: &FileCounts, limit: Option<usize>) -> Vec<(i64, String, u64)> {
    let mut rows = Vec::new();
    let push = |bounds: std::ops::Range<i64>, word: &str, count| {
        rows.push((bounds.start, word.into(), count));
        Ok::<_, OfflineError>(())
    };
    counts.list_windows(limit, push).unwrap();
    rows
}

fn in_order(counts: BTreeMap<String, u64>) -> Vec<(String, u64)> {
    let mut rows = Vec::from_iter(counts);
    rows.sort_by_key(|(_, count)| Reverse(*count));
    rows
}

#[test]
fn totals_are_the_same_whether_or_not_they_spill() {
    let (mut random, mut naive) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    let texts = [(); 3].map(|()| {
        let words = (0..4000).map(|_| word(random.u32(..3000)));
        let words = words.inspect(|word| *naive.entry(word.clone()).or_default() += 1);
        words.map(|word| format!("{} 7\n", word.to_uppercase())).collect::<String>()
    });
    let want = in_order(naive);
    for (bytes, workers) in [(TIGHT, 1), (AMPLE, 3)] {
        let counts = count(&texts.each_ref().map(String::as_str), None, bytes, workers).unwrap();
        assert_eq!(counts.memory.has_spilled(), bytes == TIGHT);
        assert_eq!(listed(&counts, None), want);
        for limit in [0, 5, 2000] {
            assert_eq!(listed(&counts, Some(limit)), want[..limit]);
        }
        assert_eq!(counts.tokens()[crate::token::Kind::Number], 12_000);
        assert_eq!(counts.count(&Slice::TOTALS, &want[0].0).unwrap(), want[0].1);
        let mut pages = counts.pages(&Slice::TOTALS, counts.filter.clone()).unwrap();
        let pages = std::iter::from_fn(|| Some(pages().unwrap()).filter(|page| !page.is_empty()));
        assert_eq!(in_order(pages.flatten().map(|(word, n)| (word.into(), n)).collect()), want);
    }
}

#[test]
fn windows_equal_a_naive_recount_of_lines_in_any_order() {
    for seed in 0..120 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let length = random.i64(1..13);
        let slide = random.i64(1..=length);
        let mut naive = BTreeMap::<i64, BTreeMap<String, u64>>::new();
        let logs = [(); 2].map(|()| {
            let mut log = String::new();
            for _ in 0..random.usize(..60) {
                let second = random.i64(-20..40) + if random.bool() { 1_000_000_000 } else { 0 };
                let word = word(random.u32(..12));
                log += &line(second, &format!("{word} 404"));
                for start in (second - length + 1..=second).filter(|start| start % slide == 0) {
                    *naive.entry(start).or_default().entry(word.clone()).or_default() += 1;
                }
            }
            log
        });
        let (bytes, limit) = ([TIGHT, AMPLE][random.usize(..2)], random.bool().then_some(2));
        let counts =
            count(&[&logs[0], &logs[1]], Some(Window { length, slide }), bytes, 2).unwrap();
        let rows = |(start, words)| {
            let rows = in_order(words).into_iter().take(limit.unwrap_or(usize::MAX));
            rows.map(move |(word, count)| (start, word, count))
        };
        assert_eq!(
            by_window(&counts, limit),
            Vec::from_iter(naive.into_iter().flat_map(rows)),
            "seed {seed}"
        );
    }
}

#[test]
fn lines_before_the_first_stamp_take_it_however_far_it_is() {
    let filler = format!("{}\n", " ".repeat(1000)).repeat(300);
    let log = format!("title\n{filler}{}trace\n", line(70, "crash"));
    let counts = count(&[&log, "no stamp\n", ""], Some(Window { length: 60, slide: 60 }), AMPLE, 2);
    assert_eq!(
        by_window(&counts.unwrap(), None),
        ["crash", "title", "trace"].map(|word| (60, word.into(), 1))
    );
}

#[test]
fn an_error_names_its_line_beyond_the_first_read() {
    let log = line(0, &" ".repeat(1000)).repeat(300) + &"01/02/2026 10:00:00 x\n".repeat(2);
    let error =
        count(&[&log], Some(Window { length: 60, slide: 60 }), AMPLE, 2).err().unwrap().to_string();
    assert!(error.contains("0.log, line 301: the day and the month are ambiguous"), "{error}");
}

#[test]
fn more_panes_than_there_is_room_for_are_refused() {
    let log: String = (0..5000).map(|second| line(second, "up")).collect();
    let error = count(&[&log], Some(Window { length: 1, slide: 1 }), TIGHT, 1).err().unwrap();
    assert!(matches!(error, OfflineError::TooManyPanes(_)), "{error}");
}

#[test]
fn the_most_unusual_window_is_where_a_failure_starts() {
    let mut log = String::new();
    for second in 0..600 {
        // Traffic rises fivefold in the third minute, and a failure starts in the sixth.
        log += &line(second, "request served").repeat(if second / 60 == 2 { 5 } else { 1 });
        if second >= 300 && second % 3 == 0 {
            log += &line(second, "Disk full");
        }
    }
    let counts = by_minute(&log);
    let at = |start| counts.rising([start..start + 60, i64::MIN..start], 10).unwrap();

    let found = counts.trending(10).unwrap().unwrap().unwrap();
    let trends: Vec<_> =
        found.trends.iter().map(|t| (&*t.word, t.count, t.example.as_deref())).collect();
    assert_eq!(found.bounds, 300..360);
    assert_eq!(trends, [("disk", 20, Some("Disk full")), ("full", 20, Some("Disk full"))]);
    assert_eq!([at(300), at(120), at(0)], [Some(found.trends), Some(vec![]), None]);
}

#[test]
fn a_steady_log_has_no_unusual_window_and_a_short_one_no_baseline() {
    let log = line(0, "fine").repeat(50);
    assert!(matches!(by_minute(&log).trending(10).unwrap(), Err(NoTrends::NoBaseline { .. })));
    assert_eq!(by_minute(&(log + &line(60, "fine").repeat(50))).trending(10).unwrap(), Ok(None));
}

#[test]
fn the_most_unusual_window_is_the_heaviest_of_those_asked_about_one_by_one() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let logs = [(); 2].map(|()| {
            let (burst, new) = (random.i64(30..90), word(random.u32(100..110)));
            let text = |second: i64| {
                let rising = if (burst..burst + 9).contains(&second) { &new } else { "" };
                line(second, &format!("{} {rising} {}", word(random.u32(..20)), random.u32(..)))
            };
            (0..400).map(|step| step / 4).map(text).collect::<String>()
        });
        let window = Window { length: 10, slide: 5 };
        let [tight, ample] = [(TIGHT, 1), (AMPLE, 2)]
            .map(|(bytes, workers)| rising(&[&logs[0], &logs[1]], window, bytes, workers));
        let weight =
            |found: &WindowTrends| found.trends.iter().map(|trend| trend.score).sum::<f64>();
        let each = (5..95).step_by(5).map(|start| {
            let trends = ample.rising([start..start + 10, i64::MIN..start], 10).unwrap().unwrap();
            WindowTrends { bounds: start..start + 10, trends }
        });
        let heaviest =
            each.reduce(|best, next| if weight(&next) > weight(&best) { next } else { best });
        assert_eq!(tight.trending(10).unwrap().unwrap(), heaviest, "seed {seed}");
        assert_eq!(ample.trending(10).unwrap().unwrap(), heaviest, "seed {seed}");
    }
}

#[test]
fn a_words_example_is_its_first_line_whichever_worker_read_it() {
    let filler = format!("{}\n", " ".repeat(1000)).repeat(150);
    let failures = (0..8).map(|number| line(60, &format!("failed {number}")) + &filler);
    let log = line(0, "fine").repeat(200) + &failures.collect::<String>();
    let trends = by_minute(&log).trending(1).unwrap().unwrap().unwrap().trends;
    assert_eq!(trends[0].example.as_deref(), Some("failed 0"));
}

#[test]
fn a_rising_word_counts_once_for_each_event() {
    let frames = "\tat shop.Pool.run(Pool.java:7)\n".repeat(15);
    let trace = line(60, "ERROR Pool pool POOL 世界，世界 closed")
        + "java.lang.Error: closed\n\n"
        + &frames;
    let log = line(0, "INFO fine").repeat(900) + &trace.repeat(29) + &line(61, &"spam ".repeat(99));
    let trends = by_minute(&log).trending(99).unwrap().unwrap().unwrap().trends;
    let counts: BTreeMap<_, _> = trends.iter().map(|trend| (&*trend.word, trend.count)).collect();
    assert!(
        ["at", "pool", "closed", "世界"].iter().all(|word| counts.contains_key(word)),
        "{counts:?}"
    );
    assert!(counts.values().all(|&count| count == 29), "{counts:?}");
}

fn pair_rules() -> Arc<TextRules> {
    TextRules { format: Format::Pairs, ..TextRules::new(Tokenizer::Whitespace) }.into()
}

fn sum(text: &str, bytes: usize) -> Result<FileCounts, OfflineError> {
    let filter =
        Filter::words(Lexicon { tokenizer: Tokenizer::Whitespace, ..Lexicon::default() }.into());
    with_files(&[text], bytes, |inputs, memory| {
        sum_pairs((inputs, &pair_rules()), &filter, (2, memory), &ProgressBar::hidden())
    })
}

#[test]
fn pairs_add_up_alike_whether_or_not_they_spill() {
    let (mut random, mut naive, mut text) =
        (fastrand::Rng::with_seed(2), BTreeMap::new(), String::new());
    for _ in 0..2000 {
        let (word, count) = (word(random.u32(..700)), random.u64(1..9));
        text += &if random.bool() {
            format!("('{word}',{count})\n")
        } else {
            format!("{word},{count}\n")
        };
        *naive.entry(word).or_default() += count;
    }
    let want = in_order(naive);
    for bytes in [TIGHT, AMPLE] {
        assert_eq!(listed(&sum(&text, bytes).unwrap(), None), want);
        let error = sum(&format!("big,{}\n{text}big,1\n", u64::MAX), bytes).err().unwrap();
        assert!(error.to_string().contains("\"big\" add up to more than"), "{error}");
    }
}

#[test]
fn the_first_bad_row_is_named_though_inputs_are_read_side_by_side() {
    let (long, filter) = ("word\t1\n".repeat(100_000) + "bad\n", Filter::words(Arc::default()));
    let error = with_files(&["a\t1\n", &long, "worse\n", "b\t2\n"], AMPLE, |inputs, memory| {
        sum_pairs((inputs, &pair_rules()), &filter, (4, memory), &ProgressBar::hidden()).err()
    });
    assert!(error.unwrap().to_string().contains("1.log, line 100001"));
}

#[test]
fn a_join_equals_a_naive_one_whether_or_not_it_spills() {
    type Row = (String, Option<u64>, Option<u64>);
    let mut random = fastrand::Rng::with_seed(3);
    let mut side = |common: usize| {
        let words = (0..300).map(|_| word(random.u32(..300))).chain(vec!["common".into(); common]);
        Vec::from_iter(words.zip(0u64..))
    };
    let [left, right] = [side(2), side(400)];
    let texts = [&left, &right].map(|rows| {
        rows.iter().map(|(word, n)| format!("Jan-01 {word},{n}\n")).collect::<String>()
    });
    let partners = |rows: &[(String, u64)], word: &str| {
        Vec::from_iter(rows.iter().filter(|row| row.0 == word).map(|row| Some(row.1)))
    };
    let mut full = Vec::<Row>::new();
    for (word, count) in &left {
        let others =
            Some(partners(&right, word)).filter(|others| !others.is_empty()).unwrap_or(vec![None]);
        full.extend(others.into_iter().map(|other| (word.clone(), Some(*count), other)));
    }
    full.extend(
        right
            .iter()
            .filter(|row| partners(&left, &row.0).is_empty())
            .map(|(word, n)| (word.clone(), None, Some(*n))),
    );
    full.sort();
    for (how, bytes) in
        [How::Inner, How::Left, How::Full].into_iter().flat_map(|how| [(how, TIGHT), (how, AMPLE)])
    {
        let mut got = Vec::new();
        with_files(&[&texts[0], &texts[1]], bytes, |inputs, memory| {
            let (sides, progress) = (inputs.split_at(1).into(), ProgressBar::hidden());
            let joined = join(sides, &pair_rules(), how, (2, memory), &progress).unwrap();
            for block in 0..joined.blocks() {
                let visited = joined.visit(block..block + 1, |word, left, right| {
                    assert!(left.iter().chain(&right).all(|value| value.label == Some("Jan-01")));
                    got.push((word.to_owned(), left.map(|it| it.count), right.map(|it| it.count)));
                    Ok::<_, OfflineError>(())
                });
                visited.unwrap();
            }
            assert_eq!(memory.has_spilled(), bytes == TIGHT);
        });
        let is_kept = |(_, left, right): &&Row| {
            (left.is_some() || how == How::Full) && (right.is_some() || how != How::Inner)
        };
        assert_eq!(got, Vec::from_iter(full.iter().filter(is_kept).cloned()), "{how:?}");
    }
}
