use std::collections::BTreeMap;
use std::sync::Arc;

use fearless_simd::Level;

use super::*;
use crate::model::Origin;
use crate::text::event::{Event, EventQueue, Events, Lines, Visitor};
use crate::text::{Extractor, Format, Frame, TextRules};
use crate::token::{ByKind, Kind, Lexicon, Tokenizer, naive, without_unseen};

/// Every instruction set that this processor can run.
fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let older = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let older = [None];
    [best, Level::baseline()].into_iter().chain(older.into_iter().flatten()).collect()
}

fn listing(counts: &Counts) -> BTreeMap<String, u64> {
    let rows = counts.top(None, None);
    assert!(rows.is_sorted_by(|a, b| crate::model::rank::by_row(a, b).is_lt()));
    rows.into_iter().map(|(word, count)| (word.into(), count)).collect()
}

fn recount(lexicon: &Lexicon, text: &str) -> (BTreeMap<String, u64>, ByKind) {
    let (mut words, mut tokens) = (BTreeMap::new(), ByKind::default());
    for token in naive::tokens(lexicon.tokenizer, text) {
        tokens[token.kind] += 1;
        if token.kind != Kind::Id || lexicon.ids || lexicon.watched.contains(&token.text) {
            *words.entry(token.text).or_default() += 1;
        }
    }
    (words, tokens)
}

#[test]
fn counts_equal_a_naive_recount_on_every_instruction_set_and_worker_count() {
    for seed in 0..120 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text = naive::awkward_text(&mut rng, 1500);
        let tokenizer = if seed % 3 == 0 { Tokenizer::Whitespace } else { Tokenizer::Words };
        let watched = vec!["b0c6".into()];
        let lexicon = Arc::new(Lexicon {
            ids: rng.bool(),
            watched: FromIterator::from_iter::<Vec<String>>(watched),
            ..Lexicon::new(tokenizer)
        });
        let expected = recount(&lexicon, &text);
        let is_partitioned = rng.bool();
        let new_tally = if is_partitioned { Tally::partitioned } else { Tally::new };
        for level in levels() {
            let mut workers: Vec<_> =
                (0..rng.usize(1..5)).map(|_| new_tally(lexicon.clone())).collect();
            workers
                .iter_mut()
                .for_each(|it| (it.level, it.full_table) = (level, [rng.usize(..40), 1]));
            let origin = Origin::new("test");
            for line in text.split_inclusive('\n') {
                let worker = rng.usize(..workers.len());
                workers[worker].expects_ids = rng.bool();
                workers[worker].add_from(line, (!is_partitioned && rng.bool()).then_some(&origin));
            }
            let mut subtotals = workers.iter_mut().map(Tally::take_subtotal);
            let counts = subtotals.next().unwrap().sum(subtotals);
            assert_eq!((listing(&counts), counts.tokens()), expected, "seed {seed}, {level:?}");
        }
    }
}

/// Counts each line by its shape, in the cell that comes with it.
fn count_by_shapes(tally: &mut Tally, lines: &[(u32, String)]) {
    struct Adder<'a>(&'a mut Tally, Arc<Origin>);

    impl Visitor<u32> for Adder<'_> {
        fn event(&mut self, _: Event<'_, u32>) {}

        fn lines(&mut self, Lines { waiting, shaper, ids }: Lines<u32>) {
            let mut first = 0;
            for same in waiting.chunk_by(|a, b| a.tag == b.tag) {
                self.0.enter(same[0].tag);
                self.0.add_shaped(shaper, first, &ids[first..][..same.len()], Some(&self.1));
                first += same.len();
            }
        }
    }

    let frame = Frame::whole(String::from_iter(lines.iter().map(|it| format!("{}\n", it.1))));
    let (mut events, mut queue) = (Events::new(false), EventQueue::default());
    let rules = TextRules { format: Format::Plain, ..TextRules::new(Tokenizer::Words) };
    let mut adder = Adder(tally, Origin::new("test"));
    events.begin(&frame, None);
    Extractor::new(rules.into()).records(&frame, &mut |mut record| {
        let cell = lines[record.line as usize - 1].0;
        assert!(queue.push(&mut events, &mut record, cell, &mut adder));
    });
    queue.flush(&mut events, &mut adder);
}

#[test]
fn lines_that_are_counted_by_their_shapes_equal_a_naive_recount_in_each_cell() {
    const FIXED: [&str; 22] = [
        " ", " ", " ", ":", ":", ",", ",", "'", "'", "=", "Took", "a", "the", "it's", "a_b", "x.y",
        "(", "\t", "é", "\u{ad}", "\x1b[m", "-",
    ];
    const VALUES: [&str; 12] =
        ["7", "12", "05", "123", "b0c6", "A1", "1a", "a1a", "v1/Users", "1.5", "9_x", "-3."];
    const STARTS: [&str; 7] = [
        "",
        "2026-03-01T10:",
        "081109 20",
        "Jun 14 15:16:01,",
        "b0c6 Web-1:",
        "a-b-",
        "7\u{e9} 1 ",
    ];
    for seed in 0..160 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut piece = |_| rng.choice(FIXED).filter(|_| rng.u8(..5) > 1);
        let templates =
            [0, 1, 3, 5, 5, 8, 8, 12, 90].map(|it| Vec::from_iter((0..it).map(&mut piece)));
        let (mut lines, mut cell, mut start) = (Vec::new(), 0, "");
        for _ in 0..250 {
            if rng.u8(..40) == 0 {
                start = *rng.choice(&STARTS).unwrap();
            }
            let mut line = String::from(start);
            for piece in rng.choice(&templates).unwrap() {
                let times = if rng.u8(..100) == 0 { 40 } else { 1 };
                line +=
                    &piece.map_or_else(|| rng.choice(VALUES).unwrap().repeat(times), Into::into);
            }
            cell = if rng.u8(..20) == 0 { rng.u32(..3) } else { cell };
            lines.push((cell, line));
        }
        let tokenizer = if seed % 10 == 0 { Tokenizer::Whitespace } else { Tokenizer::Words };
        let watched = FromIterator::from_iter(["b0c6".to_owned()]);
        let lexicon = Arc::new(Lexicon { ids: rng.bool(), watched, ..Lexicon::new(tokenizer) });
        let mut tally = Tally::by_cell(lexicon.clone());
        tally.level = rng.choice(levels()).unwrap();
        count_by_shapes(&mut tally, &lines);

        let (ranks, mut found) =
            ([2, 0, 1], [(); 3].map(|()| (BTreeMap::new(), ByKind::default())));
        let text = String::from_iter(lines.iter().flat_map(|it| [&it.1, "\n"]));
        let seen = without_unseen(&text, &mut String::new()).replace('\t', " ");
        let unlisted_ids = tally.take_cells(&ranks, |CellEntry { word, kind, uses, example }| {
            let word = str::from_utf8(word).unwrap();
            assert!(uses.is_sorted_by(|a, b| a.0 < b.0));
            for &(rank, count) in uses {
                found[rank as usize].0.insert(word.to_owned(), count);
                found[rank as usize].1[kind] += count;
            }
            if word.starts_with(char::is_alphabetic) && word.len() < 24 {
                let shown = example.unwrap().line().replace('…', "");
                let has_word = shown.to_lowercase().contains(word) && seen.contains(&shown);
                assert!(
                    has_word || tokenizer != Tokenizer::Words,
                    "seed {seed}: {word} in {shown}"
                );
            }
        });
        unlisted_ids.iter().for_each(|it| found[it.0 as usize].1[Kind::Id] += it.1);
        for (cell, rank) in (0..).zip(ranks) {
            let own = lines.iter().filter(|it| it.0 == cell).map(|it| format!("{}\n", it.1));
            assert_eq!(
                found[rank as usize],
                recount(&lexicon, &String::from_iter(own)),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_tally_reckons_with_each_fixed_word_in_each_cell() {
    let letters = || 'a'..='t';
    let words = letters().flat_map(|first| letters().flat_map(move |second| [first, second, ' ']));
    let line = format!("{}7", String::from_iter(words));
    let mut tally = Tally::by_cell(Arc::default());
    count_by_shapes(&mut tally, &Vec::from_iter((0..1000).map(|cell| (cell, line.clone()))));
    let reckoned = tally.bytes();
    let mut uses = 0;
    tally.take_cells(&Vec::from_iter(0..1000), |entry| uses += entry.uses.len());
    assert_eq!(uses, 401 * 1000);
    assert!(reckoned > uses * size_of::<Use>(), "{reckoned} bytes");
}

#[test]
fn the_sums_of_many_cells_come_in_order() {
    let (mut rng, mut sums) = (fastrand::Rng::with_seed(1), cell_sums::CellSums::new(9000));
    for size in [0, 1, 50, 20_000] {
        let mut uses = Vec::from_iter((0..size).map(|_| (rng.u32(..9000), rng.u64(1..9))));
        uses.iter().for_each(|&it| sums.add(it));
        let mut found = Vec::new();
        sums.drain_into(&mut found);
        sum_by_cell(&mut uses);
        assert_eq!(found, uses);
    }
}

#[test]
fn tables_stay_exact_as_they_grow() {
    let words = (0..40_000).map(|n| format!("{}{n} ", "w".repeat(n % 30)));
    let text: String = words.collect();
    let mut tally = Tally::new(Arc::new(Lexicon::new(Tokenizer::Whitespace)));
    tally.add(&text);
    let first = tally.take_subtotal();
    tally.add(&text);
    tally.add(&text);
    let listed = listing(&first.sum([tally.take_subtotal()]));
    assert_eq!(listed.len(), 40_000);
    assert!(listed.values().all(|&count| count == 3));
}

#[test]
fn partitions_stay_exact_and_grow_with_the_vocabulary() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut expected, lexicon) = (BTreeMap::new(), Arc::new(Lexicon::new(Tokenizer::Whitespace)));
    let mut tallies = [(); 2].map(|()| Tally::partitioned(lexicon.clone()));
    tallies.iter_mut().for_each(|tally| tally.full_table = [100; 2]);
    for piece in 0..200 {
        let mut text = String::new();
        for _ in 0..2000 {
            // The frequent words change as the text goes on.
            let n = if rng.bool() { rng.usize(..9000) } else { piece / 20 * 900 + rng.usize(..5) };
            let word = format!("{n}{}", "w".repeat(if n % 1000 == 7 { 4092 } else { n % 200 }));
            text.extend([&word, " "]);
            *expected.entry(word).or_default() += 1;
        }
        tallies[piece % 2].add(&text);
    }
    assert!(tallies[0].bytes() < 6 << 20, "{} bytes, for 1 MB of words", tallies[0].bytes());
    let [first, second] = tallies.each_mut().map(Tally::take_subtotal);
    let counts = first.sum([second]);
    assert_eq!(listing(&counts), expected);
    assert_eq!(counts.top(Some(70), None), counts.top(None, None)[..70]);
    assert_eq!((counts.iter().count(), counts.tokens()[Kind::Word]), (expected.len(), 400_000));
}

#[test]
fn the_scan_leaves_out_only_ids_that_are_not_watched() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let pieces = ["0", "7", "12", "a", "F", "be", "x", "_", ".", "é", " ", " ", "-", "\n"];
        let mut text: String = (0..3000).map(|_| rng.choice(pieces).unwrap()).collect();
        text += &format!(" {} {}z 1", "1".repeat(rng.usize(60..200)), "2".repeat(4096));
        let ids = naive::tokens(Tokenizer::Words, &text).into_iter().map(|token| token.text);
        let watched = ids.filter(|it| seed % 2 == 0 && it.len() < 99 && rng.u8(..) < 20).collect();
        let lexicon = Arc::new(Lexicon { watched, ..Lexicon::default() });
        let (words, mut tokens) = recount(&lexicon, &text);
        tokens[Kind::Id] -= 1;
        for level in levels() {
            let mut tally = Tally::new(lexicon.clone());
            tally.level = level;
            tally.add(&text);
            let counts = tally.take();
            assert_eq!((&listing(&counts), counts.tokens()), (&words, tokens), "seed {seed}");
            assert_eq!(counts.long_tokens(), 1);
        }
    }
}

#[test]
fn the_length_limit_applies_to_tokens_as_stored() {
    let mut tally = Tally::new(Arc::new(Lexicon::default()));
    let (fits, shrinks, grows) = ("z".repeat(4096), "e\u{301}".repeat(2048), "Ⱥ".repeat(2000));
    tally.add(&format!("{fits} {fits}z {shrinks} {grows} {grows} ok—{fits}z"));
    let counts = tally.take();
    let expected = [(fits, 1), ("é".repeat(2048), 1), ("ok".into(), 1)];
    assert_eq!(listing(&counts), expected.into());
    assert_eq!(counts.long_tokens(), 4);
}

#[test]
fn stopwords_are_left_out_unless_watched() {
    let stopwords = [b"the".to_vec(), b"not".to_vec()].into_iter().collect();
    let lexicon = Lexicon {
        stopwords,
        watched: ["not".to_owned()].into_iter().collect(),
        ..Lexicon::default()
    };
    let mut tally = Tally::new(Arc::new(lexicon));
    tally.add("The end is not the end");
    assert_eq!(
        listing(&tally.take()),
        [("end".into(), 2), ("is".into(), 1), ("not".into(), 1)].into()
    );
}

#[test]
fn an_example_is_short_clean_and_shows_its_word() {
    let mut tally = Tally::new(Arc::new(Lexicon::default()));
    let filler = "é ".repeat(400);
    let text = format!("first\tLine\x07\u{202e}here\r\n{filler}needle {filler}\n连接失败\n");
    tally.add_from(&text, Some(&Origin::new("app.log")));
    let counts = tally.take();
    let example = |word: &str| {
        counts.iter().find(|entry| entry.word == word.as_bytes()).unwrap().example.unwrap().line()
    };
    assert_eq!(example("line"), "first Line  here");
    assert_eq!(example("失败"), "连接失败");
    assert!(example("needle").contains("needle") && example("needle").len() <= 240);
}
