//! A ledger that is stepped by hand.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wordtide::engine::{Batch, Ledger};
use wordtide::input::{Chunk, Delivery, Inputs, Labels};
use wordtide::model::{Origin, Stamp, Window};
use wordtide::plan::{Budget, Plan, Profile};
use wordtide::query::{Answer, Executor, Question, Request, Scope};
use wordtide::text::{Frame, TextRules};
use wordtide::token::{Lexicon, Tokenizer};

pub const SOURCES: [&str; 2] = ["files", "tcp"];
pub const WINDOWS: [Window; 3] = [
    Window { length: 6, slide: 1 },
    Window { length: 20, slide: 6 },
    Window { length: 60, slide: 4 },
];
/// The least common multiple of the slides.
pub const PERIOD: i64 = 12;
pub const START: i64 = 1_800_000_000;

pub fn plan(state: &Path, budget: Budget) -> Plan {
    let lexicon = Arc::new(Lexicon::new(Tokenizer::Whitespace));
    let rules = Arc::new(TextRules::new(Tokenizer::Whitespace));
    let sources = SOURCES
        .map(|name| Profile { name: name.into(), rules: rules.clone(), lexicon: lexicon.clone() })
        .into();
    let (windows, batch) = (WINDOWS.into(), Duration::ZERO);
    Plan {
        keep: 30 * 86_400,
        lateness: 0,
        state: state.into(),
        lexicon,
        sources,
        windows,
        batch,
        workers: 2,
        budget,
        messages: true,
        examples: true,
        guard: None,
    }
}

pub fn open(state: &Path, budget: Budget, clock: i64) -> Executor {
    open_plan(plan(state, budget), clock)
}

pub fn open_plan(plan: Plan, clock: i64) -> Executor {
    Executor::new(Arc::new(Ledger::open(plan, clock).unwrap().0), Inputs::default())
}

pub fn apply(ledger: &Ledger, delivery: Delivery, clock: i64) {
    let (mut batch, mut worker) = (Batch::default(), ledger.worker());
    batch.absorb(delivery, &ledger.past).iter().for_each(|chunk| worker.count(chunk, clock));
    batch.parts = worker.flush(clock);
    ledger.apply(batch, clock);
}

pub fn chunk(ledger: &Ledger, source: &str, stamp: Stamp, text: &str) -> Chunk {
    let source = ledger.source_id(source).unwrap();
    Chunk {
        source,
        origin: Origin::new("test"),
        stamp,
        frame: Frame::whole(text),
        labels: Labels::of("test"),
    }
}

pub fn say(ledger: &Ledger, text: &str, clock: i64) {
    apply(
        ledger,
        Delivery { chunks: vec![chunk(ledger, "tcp", Stamp::Now, text)], ..Delivery::default() },
        clock,
    );
}

pub fn ask(executor: &Executor, question: Question, scope: &Scope) -> Answer {
    executor.answer(&Request::new(question, scope.clone())).unwrap()
}

pub fn budget(cache: usize) -> Budget {
    Budget { cache, ..Budget::of(Budget::LEAST_MEMORY) }
}

/// Words that no other call with another `first` gives.
pub fn flood(first: u64, words: u64) -> String {
    (first..first + words)
        .map(|n| format!("{:x} ", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect()
}
