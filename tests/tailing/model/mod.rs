//! Generated programs of writes, rotations and crashes, while time passes. At every catch-up, the
//! counts must be those of all that was written. `WORDTIDE_MODEL_SEEDS=FROM..TO` chooses the programs.
//!
//! A program has only histories that docs/tailing.md decides. Where a move is left out for some
//! texts, a comment says which other history would leave the same files behind.

mod habits;
mod rotation;
mod writing;

use std::collections::VecDeque;
use std::panic::catch_unwind;

use fastrand::Rng;
use tracing::{Level, info};

use self::rotation::{Act, Naming};
use crate::rig::{Rig, assert_same};
use crate::sinks::{Journal, RealLedger, Sink, count_words};

const MOVES: usize = 120;
/// Programs with histories that few others have.
const RARE: [u64; 3] = [30330, 65596, 96008];

#[test]
fn programs_match_the_model() {
    run_seeds::<Journal>((0..200).chain(RARE));
}

#[test]
fn programs_match_the_model_through_a_failing_store() {
    run_seeds::<RealLedger>(200..230);
}

fn run_seeds<S: Sink + Default>(default: impl Iterator<Item = u64>) {
    let seeds: Vec<_> = std::env::var("WORDTIDE_MODEL_SEEDS").map_or(default.collect(), |seeds| {
        let (from, to) = seeds.split_once("..").expect("seeds are given as FROM..TO");
        (from.parse().unwrap()..to.parse().unwrap()).collect()
    });
    let failed: Vec<_> = seeds.into_iter().filter(|&seed| !passes::<S>(seed)).collect();
    if let Some((seed, trace)) =
        failed.iter().take(20).map(|&it| (it, trace::<S>(it))).min_by_key(|it| it.1.len())
    {
        panic!("seeds {failed:?} fail; the shortest is {seed}:\n{trace}");
    }
}

fn passes<S: Sink + Default>(seed: u64) -> bool {
    let outcome = catch_unwind(|| World::<S>::new(seed).run());
    outcome.inspect_err(|panic| info!("{:?}", panic.downcast_ref::<String>())).is_ok()
}

/// The moves of a program, with the tailer's decisions between them.
fn trace<S: Sink + Default>(seed: u64) -> String {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let recorder = tracing_subscriber::fmt()
        .with_writer(trace.reopen().unwrap())
        .with_max_level(Level::DEBUG)
        .with_target(false)
        .with_level(false)
        .with_ansi(false)
        .without_time();
    tracing::subscriber::with_default(recorder.finish(), || passes::<S>(seed));
    std::fs::read_to_string(trace).unwrap()
}

/// What the generations of a log are like.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Likeness {
    /// Each line has its time.
    Dated,
    /// Each begins with many lines of its own.
    Varied,
    /// A few words of their own.
    Nothing,
    /// The same few lines, and then words of their own.
    Banner,
    /// A daily job. None of its files is deleted: nobody could tell which one that was.
    Everything,
}

/// What happens to the daemon.
#[derive(Clone, Copy, Debug)]
enum Event {
    Scan,
    Step,
    Wait,
    Check,
    Commit,
    /// A commit during which the disk starts to fail.
    Fault,
    Crash,
    Restart,
}

/// Each with how often it is chosen.
const EVENTS: [(Event, usize); 8] = [
    (Event::Scan, 5),
    (Event::Step, 5),
    (Event::Wait, 2),
    (Event::Check, 2),
    (Event::Commit, 3),
    (Event::Fault, 1),
    (Event::Crash, 2),
    (Event::Restart, 1),
];

struct Log {
    name: String,
    path: String,
    /// What the names of its rotated files begin with.
    rotated_stem: String,
    writer: std::fs::File,
    /// Which of the world's texts the writer adds to.
    text: usize,
    /// Where it writes, if it does not append.
    offset: Option<u64>,
    /// Its file is made longer than its text, and filled later.
    preallocates: bool,
    /// Its rotated files, oldest first, each with the suffix of its compression.
    rotated: VecDeque<(String, &'static str)>,
    acts: VecDeque<Act>,
}

impl Log {
    fn files(&self) -> Vec<String> {
        let rotated = self.rotated.iter().map(|(name, packed)| format!("{name}{packed}"));
        rotated.chain([self.path.clone()]).collect()
    }
}

struct World<S> {
    /// Whatever is below `logs` is watched.
    watches_folders: bool,
    rig: Rig<S>,
    random: Rng,
    likeness: Likeness,
    naming: Naming,
    linked: bool,
    logs: Vec<Log>,
    /// Every text that is to be counted.
    texts: Vec<String>,
    serial: usize,
}

impl<S: Sink + Default> World<S> {
    fn new(seed: u64) -> Self {
        use Likeness::{Banner, Dated, Everything, Nothing, Varied};
        let mut random = Rng::with_seed(seed);
        let linked = random.u8(..3) == 0;
        let path = random.choice(["logs", "logs", "logs/*.log", "logs/a.log"]).unwrap();
        let likeness =
            random.choice([Dated, Dated, Varied, Varied, Nothing, Banner, Everything]).unwrap();
        let mut rig = Rig::new(S::default(), path);
        // Only times tell the generations of a daily job apart, so there they must be fine.
        if likeness != Everything && seed.is_multiple_of(4) {
            rig.disk.tick = 10;
        }
        // A few undated words under a strange name could be another program's.
        let namings = if matches!(likeness, Dated | Varied) { 6 } else { 2 };
        let naming = Naming::ALL[random.usize(..namings)];
        info!("{path}, alike in {likeness:?}, {naming:?}, linked {linked}");
        let (watches_folders, logs, texts) = (path == "logs" && !linked, vec![], vec![]);
        let mut world =
            Self { watches_folders, rig, random, likeness, naming, linked, logs, texts, serial: 0 };
        for name in if path == "logs/a.log" { &["a"][..] } else { &["a", "b"] } {
            world.add_log(name);
        }
        world
    }

    fn add_log(&mut self, name: &str) {
        let path =
            if self.linked { format!("pods/{name}/0.log") } else { format!("logs/{name}.log") };
        let (writer, text) = (self.rig.open(&path), self.new_text());
        if self.linked {
            self.rig.link(&format!("logs/{name}.log"), &path);
        }
        let alike = matches!(self.likeness, Likeness::Banner | Likeness::Everything);
        let offset = (!alike && self.random.u8(..4) == 0).then_some(0);
        let preallocates = offset.is_some() && self.random.bool();
        let olddir = self.watches_folders && self.random.bool();
        let rotated_stem = if olddir { format!("logs/old/{name}.log") } else { path.clone() };
        let (name, rotated, acts) = (name.into(), VecDeque::new(), VecDeque::new());
        self.logs.push(Log {
            name,
            path,
            rotated_stem,
            writer,
            text,
            offset,
            preallocates,
            rotated,
            acts,
        });
    }

    fn run(&mut self) {
        self.write(0);
        self.secure();
        for _ in 0..MOVES {
            let log = self.random.usize(..self.logs.len());
            match self.random.u8(..21) {
                0..6 => self.write(log),
                6..14 if !self.logs[log].acts.is_empty() => self.act(log),
                6..9 => self.indulge(log),
                9..14 => self.maintain(log),
                14 => _ = self.rig.advance(1 << self.random.u32(..24)),
                _ => self.run_daemon(),
            }
        }
        (0..self.logs.len()).for_each(|log| self.finish_acts(log));
        self.check();
        self.rig.wait(100_000);
        self.secure();
        self.rig.crash();
        self.check();
    }

    /// Whether a log's present text could not have been written twice.
    fn is_distinctive(&self, log: usize) -> bool {
        matches!(self.likeness, Likeness::Dated | Likeness::Varied)
            && !self.texts[self.logs[log].text].is_empty()
    }

    /// An instant in which the daemon may look or crash.
    fn blink(&mut self) {
        use Event::{Commit, Crash, Scan, Step};
        while let Some(&event) = [Scan, Scan, Step, Commit, Crash].get(self.random.usize(..10)) {
            self.undergo(event);
        }
    }

    /// Any length of time, in which anything but a check may happen to the daemon.
    fn pause(&mut self) {
        self.blink();
        if self.random.bool() {
            self.undergo(Event::Wait);
            self.blink();
        }
    }

    fn run_daemon(&mut self) {
        let chosen = self.random.choice(
            EVENTS.iter().flat_map(|&(event, weight)| vec![event; weight]).collect::<Vec<_>>(),
        );
        self.undergo(chosen.unwrap());
    }

    fn undergo(&mut self, event: Event) {
        // A daemon that is down stays down for a while.
        if self.rig.tailer.is_none()
            && (self.random.bool() || matches!(event, Event::Commit | Event::Fault))
        {
            return;
        }
        info!("  {event:?}");
        match event {
            Event::Check => self.check(),
            Event::Restart => {
                self.rig.sink.fail_after(None);
                self.rig.restart();
            }
            Event::Scan => self.rig.scan(),
            Event::Step => self.rig.step(),
            Event::Commit => _ = self.rig.commit(),
            Event::Crash => self.rig.crash(),
            Event::Fault => {
                self.rig.sink.fail_after(Some(self.random.i64(0..12)));
                self.rig.commit();
            }
            Event::Wait => self.rig.wait(50 << self.random.u32(..14)),
        }
    }

    fn check(&mut self) {
        self.rig.sink.fail_after(None);
        self.rig.catch_up();
        assert_same(&self.rig.sink.counts(), &count_words(&self.texts.join(" ")));
    }

    /// Before something is destroyed, the daemon gets its chance to count it.
    fn secure(&mut self) {
        info!("  check and commit");
        self.check();
        assert!(self.rig.commit());
    }

    fn new_text(&mut self) -> usize {
        self.texts.push(String::new());
        self.texts.len() - 1
    }
}
