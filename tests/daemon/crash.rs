//! kill -9 at random moments, while a writer writes and the real logrotate turns.

use std::fs::{self, File};
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;

use crate::harness::{Sandbox, finish};

const KILLS: u64 = 100;

/// The name of each log, and how it is rotated. The daemon is given the folder of the first two,
/// and only the names of the others, so that their rotated files lie outside its paths.
const LOGS: [(&str, &str); 5] = [
    ("folder/create.log", "create"),
    ("folder/both.log", "copytruncate\ncompress\ndelaycompress"),
    ("named/copytruncate.log", "copytruncate"),
    ("named/compress.log", "create\ncompress"),
    ("named/dateext.log", "create\ndateext\ndateformat -%Y%m%d-%s\ncompress\ndelaycompress"),
];

/// Appends lines, each with a word that no other line has, in two writes that cut that word.
struct Writer {
    file: File,
    tag: char,
    lines: u64,
    rest: String,
}

impl Writer {
    fn write(&mut self, random: &mut Rng) {
        let line = format!("{} line\n", word(self.tag, self.lines));
        let (first, rest) = line.split_at(random.usize(..line.len()));
        self.file
            .write_all((std::mem::replace(&mut self.rest, rest.into()) + first).as_bytes())
            .unwrap();
        self.lines += 1;
    }

    fn end_line(&mut self) {
        self.file.write_all(std::mem::take(&mut self.rest).as_bytes()).unwrap();
    }
}

/// Letters only, so that it is no id.
fn word(tag: char, number: u64) -> String {
    format!(
        "{tag}{}",
        number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect::<String>()
    )
}

fn open(sandbox: &Sandbox, name: &str) -> File {
    sandbox.append(name, "");
    File::options().append(true).open(sandbox.path(name)).unwrap()
}

/// The writer is held where logrotate itself would destroy its lines: between a copy and the
/// truncation, and while a log that it still has open is compressed. Otherwise it writes on into
/// the renamed file.
fn rotate(sandbox: &Sandbox, (name, mode): (&str, &str), writer: &Mutex<Writer>) {
    let config = format!("{} {{\nrotate 100000\n{mode}\n}}\n", sandbox.path(name).display());
    fs::write(sandbox.path("logrotate.conf"), config).unwrap();
    let destroys = mode.contains("copytruncate") || mode.ends_with("\ncompress");
    let mut held = destroys.then(|| writer.lock().unwrap());
    held.iter_mut().for_each(|writer| writer.end_line());
    let arguments = ["--force", "--state", "logrotate.state", "logrotate.conf"];
    let run = finish(&mut sandbox.program("logrotate", &arguments), b"");
    // With dateext, it declines a second rotation within one second.
    assert!(run.code == Some(0) || run.stderr.contains("already exists"), "{run:?}");
    let mut writer = held.unwrap_or_else(|| writer.lock().unwrap());
    writer.end_line();
    writer.file = open(sandbox, name);
}

/// Writes and rotates for about a second. The pauses set the pace; nothing waits on them.
fn churn(sandbox: &Sandbox, writers: &[Mutex<Writer>], seed: u64) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut random = Rng::with_seed(!seed);
            for _ in 0..100 {
                let free = writers.iter().filter_map(|writer| writer.try_lock().ok());
                free.for_each(|mut writer| writer.write(&mut random));
                pause(&mut random, 20);
            }
        });
        let mut random = Rng::with_seed(seed);
        for _ in 0..6 {
            pause(&mut random, 300);
            let log = random.usize(..LOGS.len());
            rotate(sandbox, LOGS[log], &writers[log]);
        }
    });
}

fn pause(random: &mut Rng, most_millis: u64) {
    std::thread::sleep(Duration::from_millis(random.u64(..=most_millis)));
}

#[test]
#[ignore = "needs logrotate"]
fn kills_during_real_rotations_lose_and_double_nothing() {
    let (sandbox, seed) = (Sandbox::new(), 1);
    let paths = ["folder", LOGS[2].0, LOGS[3].0, LOGS[4].0];
    let writers = LOGS.iter().zip('p'..).map(|(&(name, _), tag)| {
        Mutex::new(Writer { file: open(&sandbox, name), tag, lines: 0, rest: String::new() })
    });
    let (writers, mut random) = (writers.collect::<Vec<_>>(), Rng::with_seed(seed));
    sandbox.serve(&paths).commit();
    for _ in 0..KILLS {
        // The churn covers a start, a run, the kill and, as a rule, some downtime.
        std::thread::scope(|scope| {
            let (sandbox, writers, seed) = (&sandbox, &writers, random.u64(..));
            let early = random.bool().then(|| scope.spawn(move || churn(sandbox, writers, seed)));
            let daemon = sandbox.serve(&paths);
            early.unwrap_or_else(|| scope.spawn(move || churn(sandbox, writers, seed)));
            pause(&mut random, 900);
            if random.bool() {
                daemon.commit();
                pause(&mut random, 50);
            }
            drop(daemon);
        });
    }

    let mut writers: Vec<_> =
        writers.into_iter().map(|writer| writer.into_inner().unwrap()).collect();
    writers.iter_mut().for_each(Writer::end_line);
    let mut counted = sandbox.serve(&paths).export();
    let words =
        writers.iter().flat_map(|writer| (0..writer.lines).map(|number| word(writer.tag, number)));
    let found: Vec<_> = words.map(|word| (counted.remove(&word).unwrap_or(0), word)).collect();
    let lost: Vec<_> = found.iter().filter(|(count, _)| *count == 0).collect();
    let doubled: Vec<_> = found.iter().filter(|(count, _)| *count > 1).collect();
    let files =
        ["folder", "named"].map(|folder| fs::read_dir(sandbox.path(folder)).unwrap().count());
    let rotations = files.iter().sum::<usize>() - LOGS.len();
    println!(
        "{KILLS} kills, {rotations} rotations, {} lines: {} lost, {} doubled",
        found.len(),
        lost.len(),
        doubled.len()
    );
    assert_eq!((lost.first(), doubled.first()), (None, None));
    assert_eq!(counted, [("line".into(), found.len() as u64)].into(), "no word may be split");
    assert!(rotations > 100);
}
