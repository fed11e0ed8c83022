//! What people and their tools do besides plain rotation.

use std::fs;

use tracing::info;

use super::{Likeness, World};
use crate::disk::numbered_lines;
use crate::sinks::Sink;

impl<S: Sink + Default> World<S> {
    pub(super) fn indulge(&mut self, log: usize) {
        let unique = self.likeness != Likeness::Everything;
        let (distinctive, appends) = (self.is_distinctive(log), self.logs[log].offset.is_none());
        match self.random.u8(..13) {
            0 => self.rename_and_copy(log),
            1 if unique => self.replace(log),
            2 if unique => self.save_with_backup(log),
            3 if unique => self.save_in_place(log),
            4 if unique => self.restore(log),
            5 if self.watches_folders => self.move_to_another_folder(log),
            6 if distinctive && appends => self.trim_head(log),
            7 if unique => self.write_out_of_order(log),
            8 if unique => self.write_after_deletion(log),
            9 if self.watches_folders && distinctive => self.copy_and_go_on(log),
            10 if self.watches_folders => self.start_workers(),
            11 if self.watches_folders => self.fill_list(),
            12 => self.unmount(),
            _ => {}
        }
    }

    /// logrotate's `renamecopy`.
    fn rename_and_copy(&mut self, log: usize) {
        let (path, to) = (self.logs[log].path.clone(), self.plan_shift(log));
        self.finish_acts(log);
        let temporary = format!("{path}.tmp");
        info!("rename {path}, and copy it to {to}");
        self.rig.rename(&path, &temporary);
        self.blink();
        self.reopen(log);
        self.fill(&to, &self.rig.read(&temporary), false);
        self.rig.remove(&temporary);
    }

    /// Saves the log as an editor would, under a new inode.
    fn replace(&mut self, log: usize) {
        let path = self.logs[log].path.clone();
        info!("replace {path}");
        self.rig.replace(&path, self.rig.read(&path));
        self.logs[log].writer = self.rig.open(&path);
    }

    fn save_with_backup(&mut self, log: usize) {
        let path = self.logs[log].path.clone();
        let backup = format!("{path}~");
        info!("save {path} with a backup");
        self.rig.rename(&path, &backup);
        self.blink();
        self.fill(&path, &self.rig.read(&backup), false);
        if self.random.bool() {
            self.rig.remove(&backup);
        }
        self.logs[log].writer = self.rig.open(&path);
    }

    fn save_in_place(&mut self, log: usize) {
        // A few undated words that come back after a pause are a job's next run. The last line of a
        // file that stays empty is taken to be whole.
        let is_slow = self.is_distinctive(log) && self.random.bool();
        if is_slow {
            self.add(log, "\n");
        }
        let path = self.logs[log].path.clone();
        self.secure();
        info!("save {path} in place");
        let bytes = self.rig.read(&path);
        self.rig.truncate(&path);
        if is_slow {
            self.pause();
        }
        self.fill(&path, &bytes, false);
        if !self.is_distinctive(log) {
            self.secure();
        }
    }

    /// Deletes a log and its rotations, and brings them back as `cp` would.
    fn restore(&mut self, log: usize) {
        self.secure();
        self.rig.advance(100);
        let names = self.logs[log].files();
        info!("delete {names:?}");
        let back_up = |name: &String| {
            let modified = self.rig.path(name).metadata().unwrap().modified().unwrap();
            let bytes = self.rig.read(name);
            self.rig.remove(name);
            (bytes, modified)
        };
        let backups: Vec<_> = names.iter().map(back_up).collect();
        // The last line of a file that stays away is taken to be whole.
        let text = self.logs[log].text;
        self.run_daemon();
        if !self.texts[text].is_empty() && !self.texts[text].ends_with('\n') {
            self.texts[text].push('\n');
        }
        // Without its time, a file of a few undated words is a job's next run.
        let keeps_times =
            self.random.bool() || !matches!(self.likeness, Likeness::Dated | Likeness::Varied);
        for (name, (bytes, modified)) in names.iter().zip(backups) {
            info!("restore {name}, with its time: {keeps_times}");
            self.fill(name, &bytes, false);
            if keeps_times {
                self.rig.open(name).set_modified(modified).unwrap();
            }
        }
        self.logs[log].writer = self.rig.open(&self.logs[log].path);
        if !self.is_distinctive(log) {
            self.secure();
        }
        if !self.texts[text].is_empty() {
            self.add(log, "\n");
        }
    }

    fn move_to_another_folder(&mut self, log: usize) {
        self.secure();
        self.serial += 1;
        let before = self.logs[log].files();
        let moved = &mut self.logs[log];
        let (folder, to) =
            (moved.path.rsplit_once('/').unwrap().0.to_owned(), format!("logs/{}", self.serial));
        let rotated = moved.rotated.iter_mut().map(|(name, _)| name);
        for name in rotated.chain([&mut moved.path, &mut moved.rotated_stem]) {
            *name = name.replacen(&folder, &to, 1);
        }
        info!("move to {}", moved.path);
        before.iter().zip(moved.files()).for_each(|(from, to)| self.rig.rename(from, &to));
        self.secure();
    }

    /// Keeps the last lines of a log, in place or under a new inode.
    fn trim_head(&mut self, log: usize) {
        let lines = format!("\n{}", self.lines(4000));
        self.add(log, &lines);
        self.secure();
        let (path, kept) = (
            self.logs[log].path.clone(),
            lines.splitn(self.random.usize(2..20), '\n').last().unwrap(),
        );
        info!("trim {path} to {} bytes", kept.len());
        if self.random.bool() {
            self.rig.replace(&path, kept);
            self.logs[log].writer = self.rig.open(&path);
        } else {
            self.rig.truncate(&path);
            self.blink();
            self.fill(&path, kept.as_bytes(), false);
        }
        self.write(log);
        self.secure();
    }

    /// What is written to a deleted file is lost in a crash, so none comes until it is counted.
    fn write_after_deletion(&mut self, log: usize) {
        self.write(log);
        self.secure();
        info!("delete {}, which is still written to", self.logs[log].path);
        self.rig.remove(&self.logs[log].path);
        self.rig.wait(1 << self.random.u32(..24));
        self.write(log);
        self.secure();
        self.reopen(log);
    }

    /// Copies a log: as a backup, as a log of its own, or as a backup that is then written to.
    fn copy_and_go_on(&mut self, log: usize) {
        let lines = format!("\n{}", self.lines(2000));
        self.add(log, &lines);
        self.secure();
        let (path, kind) = (self.logs[log].path.clone(), self.random.u8(..3));
        let to = if kind == 0 {
            format!("logs/{}", self.letters())
        } else {
            path.replace(".log", &format!("-{}.txt", self.letters()))
        };
        info!("copy {path} to {to}, kind {kind}");
        let mut bytes = self.rig.read(&path);
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1);
        self.fill(&to, &bytes, kind > 0);
        if kind == 2 {
            self.pause();
            bytes.extend(b"own way\n");
            self.rig.append(&to, "own way\n");
        }
        if kind != 1 {
            self.texts.push(String::from_utf8(bytes).unwrap());
        }
        self.secure();
    }

    fn start_workers(&mut self) {
        self.serial += 1;
        let text = numbered_lines("starting", 100 * self.random.usize(1..8));
        for suffix in ["", "-1", "-2"] {
            info!("start worker{}x{suffix}", self.serial);
            self.rig.append(&format!("logs/workers/w{}x{suffix}.log", self.serial), &text);
            self.texts.push(text.clone());
            self.run_daemon();
        }
    }

    /// Adds items to a list by writing over its closing bracket.
    fn fill_list(&mut self) {
        self.serial += 1;
        let (name, text) = (format!("logs/list{}.json", self.serial), self.new_text());
        let mut written = format!("[\nlist{}", self.serial);
        self.rig.append(&name, format!("{written}\n]\n"));
        for item in 0..self.random.usize(1..5) {
            self.texts[text] = format!("{written}\n]\n");
            self.run_daemon();
            let new = format!(" ,\nitem{item} of the list {}", self.serial);
            info!("add to {name}");
            self.rig.write_at(&self.rig.open(&name), written.len() as u64, format!("{new}\n]\n"));
            written += &new;
        }
        self.texts[text] = format!("{written}\n]\n");
    }

    /// Leaves an empty folder where the logs were, for days.
    fn unmount(&mut self) {
        self.secure();
        self.rig.crash();
        info!("unmount");
        let folder = if self.linked { "pods" } else { "logs" };
        self.rig.rename(folder, "away");
        fs::create_dir(self.rig.path(folder)).unwrap();
        self.rig.wait(200_000_000);
        self.blink();
        self.rig.rename("away", folder);
        self.secure();
    }

    /// Writes a file in two pieces, with any length of time between them if it is `slow`.
    fn fill(&mut self, name: &str, bytes: &[u8], slow: bool) {
        let (first, second) = bytes.split_at(self.random.usize(..=bytes.len()));
        for piece in [&[], first, second] {
            info!("{name}: {} more bytes", piece.len());
            self.rig.append(name, piece);
            if slow { self.pause() } else { self.blink() }
        }
    }
}
