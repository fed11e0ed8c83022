//! Generated programs of writes, rotations and crashes. At every catch-up, the counts must be those
//! of all that was written. `WORDTIDE_MODEL_SEEDS=FROM..TO` chooses the programs.

mod habits;

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::catch_unwind;

use fastrand::Rng;
use tracing::{Level, info};
use wordtide::source::archive::Compression;

use crate::disk::{FORMATS, numbered_lines, pack};
use crate::rig::{Rig, assert_same};
use crate::sinks::{Journal, RealLedger, Sink, count_words};

const MOVES: usize = 120;

/// Programs outside the default ranges that have found a fault.
const ONCE_MISCOUNTED: [u64; 10] =
    [2441, 5540, 6078, 6367, 8841, 10929, 11127, 17310, 18891, 23704];

#[derive(Clone, Copy, PartialEq)]
enum Repertoire {
    Rotation,
    /// With `olddir` and [`habits`].
    Wide,
}

#[test]
fn programs_match_the_model() {
    run_seeds::<Journal>(Repertoire::Rotation, 0..200);
}

#[test]
fn programs_match_the_model_through_a_failing_store() {
    run_seeds::<RealLedger>(Repertoire::Rotation, 200..240);
}

#[test]
fn programs_that_also_edit_move_and_restore_match_the_model() {
    run_seeds::<Journal>(Repertoire::Wide, 0..200);
}

fn run_seeds<S: Sink + Default>(repertoire: Repertoire, default: Range<u64>) {
    let chosen = std::env::var("WORDTIDE_MODEL_SEEDS").ok().map(|seeds| {
        let (from, to) = seeds.split_once("..").expect("seeds are given as FROM..TO");
        Vec::from_iter(from.parse().unwrap()..to.parse().unwrap())
    });
    let seeds = chosen.unwrap_or_else(|| default.chain(ONCE_MISCOUNTED).collect());
    let failures: Vec<_> = seeds
        .into_iter()
        .filter_map(|seed| Some((seed, failure::<S>(repertoire, seed)?)))
        .collect();
    if let Some((seed, trace)) = failures.iter().min_by_key(|(_, trace)| trace.len()) {
        let seeds: Vec<_> = failures.iter().map(|(seed, _)| seed).collect();
        panic!("seeds {seeds:?} fail; the shortest is {seed}:\n{trace}");
    }
}

/// If the program fails: its moves, with the tailer's decisions between them.
fn failure<S: Sink + Default>(repertoire: Repertoire, seed: u64) -> Option<String> {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let recorder = tracing_subscriber::fmt()
        .with_writer(trace.reopen().unwrap())
        .with_max_level(Level::DEBUG)
        .with_target(false)
        .with_ansi(false)
        .without_time();
    let run = || catch_unwind(|| World::<S>::new(repertoire, seed).run());
    let outcome = tracing::subscriber::with_default(recorder.finish(), run);
    outcome.is_err().then(|| std::fs::read_to_string(trace).unwrap())
}

/// What the generations of a log have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Likeness {
    Nothing,
    Banner,
    /// A daily job. None of its files is deleted: nobody could tell which one that was.
    Everything,
}

/// One system call's worth of a rotation. The daemon may look, or crash, between any two.
#[derive(Debug)]
enum Act {
    Rename(String, String),
    Create,
    /// The writer lets go of the renamed file.
    Reopen,
    /// Copies this many percent of what the copy lacks.
    Copy(String, usize),
    Truncate(String),
    /// Writes the archive up to this many percent.
    Pack(String, String, Compression, usize),
    Remove(String),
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
    /// The suffixes of its rotated files, oldest first, each with that of its compression.
    rotated: VecDeque<(String, &'static str)>,
    acts: VecDeque<Act>,
}

impl Log {
    fn files(&self) -> Vec<String> {
        let stem = &self.rotated_stem;
        let rotated = self.rotated.iter().map(|(suffix, packed)| format!("{stem}{suffix}{packed}"));
        rotated.chain([self.path.clone()]).collect()
    }
}

struct World<S> {
    repertoire: Repertoire,
    /// Whatever is below `logs` is watched.
    watches_folders: bool,
    rig: Rig<S>,
    random: Rng,
    likeness: Likeness,
    dated: bool,
    linked: bool,
    logs: Vec<Log>,
    /// Every generation's text.
    texts: Vec<String>,
    serial: usize,
}

impl<S: Sink + Default> World<S> {
    fn new(repertoire: Repertoire, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let linked = random.u8(..3) == 0;
        let path = random.choice(["logs", "logs/*.log", "logs/a.log"]).unwrap();
        let likeness =
            random.choice([Likeness::Nothing, Likeness::Banner, Likeness::Everything]).unwrap();
        let (mut rig, dated) = (Rig::new(S::default(), path), random.bool());
        // Only times tell the generations of a daily job apart, so there they must be fine.
        if likeness != Likeness::Everything && seed.is_multiple_of(4) {
            rig.disk.tick = 10;
        }
        info!("{path}, alike in {likeness:?}, linked {linked}");
        let watches_folders = path == "logs" && !linked;
        let mut world = Self {
            repertoire,
            watches_folders,
            rig,
            random,
            likeness,
            dated,
            linked,
            logs: vec![],
            texts: vec![],
            serial: 0,
        };
        for name in if path == "logs/a.log" { &["a"][..] } else { &["a", "b"] } {
            let path =
                if linked { format!("pods/{name}/0.log") } else { format!("logs/{name}.log") };
            let (writer, text) = (world.rig.open(&path), world.new_text());
            if linked {
                world.rig.link(&format!("logs/{name}.log"), &path);
            }
            let offset = (likeness == Likeness::Nothing && world.random.u8(..4) == 0).then_some(0);
            let olddir = repertoire == Repertoire::Wide && watches_folders && world.random.bool();
            let rotated_stem = if olddir { format!("logs/old/{name}.log") } else { path.clone() };
            let (rotated, acts) = Default::default();
            world.logs.push(Log {
                name: name.to_string(),
                path,
                rotated_stem,
                writer,
                text,
                offset,
                rotated,
                acts,
            });
        }
        world
    }

    fn run(&mut self) {
        self.write(0);
        self.secure();
        for _ in 0..MOVES {
            let log = self.random.usize(..self.logs.len());
            match self.random.u8(..10) {
                0..3 => self.write(log),
                3..7 if self.logs[log].acts.is_empty() => self.maintain(log),
                3..7 => self.act(log),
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
            Event::Wait => self.rig.wait(self.random.i64(100..7000)),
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

    fn write(&mut self, log: usize) {
        let Log { text, name, .. } = &self.logs[log];
        let (text, first) = (*text, self.texts[*text].is_empty());
        self.serial += 1;
        let mut piece = match self.likeness {
            Likeness::Everything if first => format!("job {name} done"),
            Likeness::Everything => return,
            Likeness::Banner if first => numbered_lines("banner", 600),
            _ => String::new(),
        };
        if self.likeness != Likeness::Everything {
            piece += &format!("w{}", self.serial);
            piece += self.random.choice(["\n", " common\n", " partial", "."]).unwrap();
            if self.random.u8(..12) == 0 {
                piece += &numbered_lines("bulk", self.random.usize(..5000));
            }
        }
        info!("write {name}: {} bytes, number {}", piece.len(), self.serial);
        let Log { writer, offset, .. } = &mut self.logs[log];
        match offset {
            Some(offset) => {
                self.rig.write_at(writer, *offset, &piece);
                *offset += piece.len() as u64;
            }
            None => self.rig.append_to(writer, &piece),
        }
        self.texts[text] += &piece;
    }

    fn finish_acts(&mut self, log: usize) {
        while !self.logs[log].acts.is_empty() {
            self.act(log);
        }
    }

    fn maintain(&mut self, log: usize) {
        if self.repertoire == Repertoire::Wide && self.random.u8(..3) == 0 {
            return self.indulge(log);
        }
        let unique = self.likeness != Likeness::Everything;
        match self.random.u8(..12) {
            0..3 => self.plan_rotation(log, false),
            3..6 => self.plan_rotation(log, true),
            6..9 => self.plan_compression(log),
            9 if unique => self.delete(log),
            10 if unique && self.linked => self.relink(log),
            11 if unique => self.edit(log),
            _ => {}
        }
    }

    /// Makes room for one more rotated file, and returns its name.
    fn plan_shift(&mut self, log: usize) -> String {
        self.serial += 1;
        let Log { rotated_stem: path, rotated, acts, .. } = &mut self.logs[log];
        if !self.dated {
            let count = rotated.len();
            for (index, (suffix, packed)) in rotated.iter_mut().enumerate() {
                let from = format!("{path}{suffix}{packed}");
                *suffix = format!(".{}", count - index + 1);
                acts.push_back(Act::Rename(from, format!("{path}{suffix}{packed}")));
            }
        }
        let suffix = if self.dated { format!("-2026{:04}", self.serial) } else { ".1".into() };
        let to = format!("{path}{suffix}");
        rotated.push_back((suffix, ""));
        to
    }

    fn plan_rotation(&mut self, log: usize, by_copy: bool) {
        let to = self.plan_shift(log);
        let Log { path, rotated_stem, acts, .. } = &mut self.logs[log];
        // A file in another folder is believed to be a copy only if the truncation follows at once.
        let at_once = by_copy && path != rotated_stem;
        if by_copy {
            acts.extend(
                [0, self.random.usize(..100), 100].map(|percent| Act::Copy(to.clone(), percent)),
            );
            acts.push_back(Act::Truncate(to));
        } else {
            acts.extend([Act::Rename(path.clone(), to), Act::Create, Act::Reopen]);
        }
        while at_once && !self.logs[log].acts.is_empty() {
            self.act(log);
            self.blink();
        }
    }

    fn plan_compression(&mut self, log: usize) {
        let Log { rotated_stem: path, rotated, acts, .. } = &mut self.logs[log];
        if let Some((suffix, packed)) = rotated.iter_mut().find(|(_, packed)| packed.is_empty()) {
            let format = self.random.choice([0, 0, 0, 0, 0, 1, 2, 3]).unwrap();
            *packed = [".gz", ".zst", ".bz2", ".xz"][format];
            let (from, to) = (format!("{path}{suffix}"), format!("{path}{suffix}{packed}"));
            let part = |percent| Act::Pack(from.clone(), to.clone(), FORMATS[format], percent);
            acts.extend([self.random.usize(10..100), 100].map(part));
            acts.push_back(Act::Remove(from));
        }
    }

    fn act(&mut self, log: usize) {
        let (act, path) = (self.logs[log].acts.pop_front().unwrap(), self.logs[log].path.clone());
        info!("{path}: {act:?}");
        match act {
            Act::Rename(from, to) => self.rig.rename(&from, &to),
            Act::Create => self.rig.append(&path, ""),
            Act::Reopen => self.reopen(log),
            Act::Copy(to, percent) => self.copy(&path, &to, percent),
            Act::Truncate(copy) => {
                // Lines between the copy and the truncation are safe only if they have been read.
                let gap = self.likeness != Likeness::Everything && self.random.bool();
                if gap && self.rig.read(&copy) != self.rig.read(&path) {
                    self.secure();
                } else {
                    self.copy(&path, &copy, 100);
                }
                self.rig.truncate(&path);
                self.logs[log].text = self.new_text();
            }
            Act::Pack(from, to, format, percent) => {
                let packed = pack(format, self.rig.read(&from));
                self.rig.write_at(&self.rig.open(&to), 0, &packed[..packed.len() * percent / 100]);
                // Without its time, the archive of a daily job would pass for a copy of the next day.
                if percent == 100 && (self.likeness == Likeness::Everything || self.random.bool()) {
                    self.rig.copy_time(&from, &to);
                }
            }
            Act::Remove(name) => self.rig.remove(&name),
        }
    }

    fn copy(&self, from: &str, to: &str, percent: usize) {
        let (bytes, copy) = (self.rig.read(from), self.rig.open(to));
        let rest = &bytes[copy.metadata().unwrap().len() as usize..];
        if !rest.is_empty() || bytes.is_empty() {
            self.rig.append_to(&copy, &rest[..rest.len() * percent / 100]);
        }
    }

    fn reopen(&mut self, log: usize) {
        let text = self.new_text();
        let log = &mut self.logs[log];
        (log.writer, log.text, log.offset) =
            (self.rig.open(&log.path), text, log.offset.map(|_| 0));
    }

    fn delete(&mut self, log: usize) {
        self.secure();
        let name = self.logs[log].files().swap_remove(0);
        let oldest = self.logs[log].rotated.pop_front();
        info!("delete {name}");
        self.rig.remove(&name);
        if oldest.is_none() {
            self.reopen(log);
        }
    }

    fn relink(&mut self, log: usize) {
        self.secure();
        if !self.texts[self.logs[log].text].is_empty() {
            self.write(log);
        }
        self.serial += 1;
        let Log { name, path, rotated_stem, rotated, .. } = &mut self.logs[log];
        *path = format!("pods/{name}/{}.log", self.serial);
        rotated_stem.clone_from(path);
        rotated.clear();
        info!("relink {name} to {path}");
        self.rig.link(&format!("logs/{name}.log"), path);
        self.reopen(log);
    }

    /// Saves the log as an editor would, under a new inode.
    fn edit(&mut self, log: usize) {
        let Log { path, writer, .. } = &mut self.logs[log];
        info!("replace {path}");
        self.rig.replace(path, self.rig.read(path));
        *writer = self.rig.open(path);
    }
}
