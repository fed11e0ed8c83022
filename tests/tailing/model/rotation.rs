//! What rotators do.

use std::fs;

use tracing::info;
use wordtide::input::archive::Compression;

use super::{Likeness, Log, World};
use crate::disk::pack;
use crate::sinks::Sink;

/// How rotated files are named.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Naming {
    Numbered,
    Dated,
    /// The log's name and random letters, as in `a.log.qzx`.
    Suffixed,
    /// The log's stem and random letters, as in `a-qzx.old`.
    Stem,
    /// Random letters alone.
    Unrelated,
    /// Other letters than the log's, and a number, as in `rolla-7.out`.
    Series,
}

impl Naming {
    pub const ALL: [Self; 6] =
        [Self::Numbered, Self::Dated, Self::Suffixed, Self::Stem, Self::Unrelated, Self::Series];
}

/// One system call's worth of a rotation. The daemon may look, or crash, between any two.
#[derive(Debug)]
pub enum Act {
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

const PACKINGS: [(&str, Compression); 5] = [
    (".gz", Compression::Gzip),
    (".zst", Compression::Zstd),
    (".bz2", Compression::Bzip2),
    (".xz", Compression::Xz),
    (".zip", Compression::Zip),
];

impl<S: Sink + Default> World<S> {
    pub(super) fn maintain(&mut self, log: usize) {
        let unique = self.likeness != Likeness::Everything;
        match self.random.u8(..12) {
            0..3 => self.plan_rotation(log, false),
            3..6 => self.plan_rotation(log, true),
            6..9 => self.plan_compression(log),
            9 if unique => self.delete(log),
            10 if unique && self.linked => self.relink(log),
            11 if matches!(self.naming, Naming::Numbered | Naming::Dated | Naming::Series) => {
                self.rotate_in_a_burst(log)
            }
            _ => {}
        }
    }

    pub(super) fn finish_acts(&mut self, log: usize) {
        while !self.logs[log].acts.is_empty() {
            self.act(log);
        }
    }

    /// Makes room for one more rotated file, and returns its name.
    pub(super) fn plan_shift(&mut self, log: usize) -> String {
        // Beside a watched log, a file under a strange name is another program's, unless it
        // continues what has been counted.
        if !self.watches_folders && !matches!(self.naming, Naming::Numbered | Naming::Dated) {
            self.secure();
        }
        self.plan_name(log)
    }

    fn plan_name(&mut self, log: usize) -> String {
        self.serial += 1;
        let letters = self.letters();
        let Log { name, rotated_stem: path, rotated, acts, .. } = &mut self.logs[log];
        let to = match self.naming {
            Naming::Numbered => format!("{path}.1"),
            Naming::Dated => format!("{path}-2026{:04}", self.serial),
            Naming::Suffixed => format!("{path}.{letters}"),
            Naming::Stem => path.replace(".log", &format!("-{letters}.old")),
            Naming::Unrelated => format!("{}/{letters}", path.rsplit_once('/').unwrap().0),
            Naming::Series => {
                format!("{}/roll{name}-{}.out", path.rsplit_once('/').unwrap().0, self.serial)
            }
        };
        let count = if self.naming == Naming::Numbered { rotated.len() } else { 0 };
        for (index, (name, packed)) in rotated.iter_mut().enumerate().take(count) {
            let from = std::mem::replace(name, format!("{path}.{}", count - index + 1));
            acts.push_back(Act::Rename(format!("{from}{packed}"), format!("{name}{packed}")));
        }
        rotated.push_back((to.clone(), ""));
        to
    }

    pub(super) fn letters(&mut self) -> String {
        (0..6).map(|_| self.random.lowercase()).collect()
    }

    fn plan_rotation(&mut self, log: usize, by_copy: bool) {
        let to = self.plan_shift(log);
        let is_slow = self.naming == Naming::Stem && self.random.bool();
        let first_percent = self.random.usize(..100);
        let Log { path, acts, .. } = &mut self.logs[log];
        if by_copy {
            acts.extend([0, first_percent, 100].map(|percent| Act::Copy(to.clone(), percent)));
            acts.push_back(Act::Truncate(to));
        } else {
            acts.extend([Act::Rename(path.clone(), to), Act::Create, Act::Reopen]);
        }
        // Until the log is truncated, a copy under an unrelated name is a second log.
        let is_strange = matches!(self.naming, Naming::Stem | Naming::Unrelated | Naming::Series);
        let at_once = by_copy && is_strange && !is_slow;
        let unwatched =
            !self.watches_folders && !matches!(self.naming, Naming::Numbered | Naming::Dated);
        while (at_once || unwatched) && !self.logs[log].acts.is_empty() {
            self.act(log);
            self.blink();
        }
    }

    /// Rotates and packs a log several times, whether or not the daemon looks in between.
    fn rotate_in_a_burst(&mut self, log: usize) {
        self.secure();
        for left in (0..self.random.u8(2..5)).rev() {
            self.write(log);
            // Only a file that continues counted text shows what a series is named like.
            if left == 0 && self.naming == Naming::Series {
                self.rig.catch_up();
                assert!(self.rig.commit());
            }
            let (path, to) = (self.logs[log].path.clone(), self.plan_name(log));
            self.logs[log].acts.extend([Act::Rename(path, to), Act::Create, Act::Reopen]);
            if self.random.bool() {
                self.plan_compression(log);
            }
            while !self.logs[log].acts.is_empty() {
                self.act(log);
                if self.random.u8(..4) == 0 {
                    self.blink();
                }
            }
        }
    }

    fn plan_compression(&mut self, log: usize) {
        let Log { rotated, acts, .. } = &mut self.logs[log];
        if let Some((name, packed)) = rotated.iter_mut().find(|(_, packed)| packed.is_empty()) {
            let format;
            (*packed, format) = PACKINGS[self.random.usize(..10).saturating_sub(5)];
            let part =
                |percent| Act::Pack(name.clone(), format!("{name}{packed}"), format, percent);
            acts.extend([self.random.usize(10..100), 100].map(part));
            acts.push_back(Act::Remove(name.clone()));
        }
    }

    pub(super) fn act(&mut self, log: usize) {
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

    /// Goes on with a copy, and writes again what the log has filled in since.
    fn copy(&self, from: &str, to: &str, percent: usize) {
        let (bytes, copy) = (self.rig.read(from), self.rig.open(to));
        let before = self.rig.read(to);
        let length = before.len() + (bytes.len() - before.len()) * percent / 100;
        if before != bytes[..length] || bytes.is_empty() {
            self.rig.write_at(&copy, 0, &bytes[..length]);
        }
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

    /// Points a log's symlink at one new file after another, as cronolog does.
    fn relink(&mut self, log: usize) {
        self.secure();
        // A symlink that leads to nothing counted leaves no trace of where it led.
        let turns =
            if self.texts[self.logs[log].text].is_empty() { 1 } else { self.random.u8(1..4) };
        for _ in 0..turns {
            self.serial += 1;
            let Log { name, path, rotated_stem, rotated, .. } = &mut self.logs[log];
            *path = format!("pods/{name}/{}.log", self.serial);
            rotated_stem.clone_from(path);
            rotated.clear();
            info!("relink {name} to {path}");
            fs::File::create(self.rig.path(path)).unwrap();
            self.rig.link(&format!("logs/{name}.log"), path);
            self.reopen(log);
            self.write(log);
        }
        self.secure();
    }
}
