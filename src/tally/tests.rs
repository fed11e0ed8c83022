use std::collections::BTreeMap;
use std::sync::Arc;

use fearless_simd::Level;

use super::*;
use crate::model::Origin;
use crate::token::{ByKind, Kind, Lexicon, Tokenizer, naive};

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
