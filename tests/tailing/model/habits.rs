//! What people and their tools do besides plain rotation. Each takes an instant, in which the daemon
//! may look or crash, but no time passes.

use std::fs;

use tracing::info;

use super::{Event, Likeness, World};
use crate::sinks::Sink;

impl<S: Sink + Default> World<S> {
    pub(super) fn indulge(&mut self, log: usize) {
        let unique = self.likeness != Likeness::Everything;
        match self.random.u8(..5) {
            0 => self.rename_and_copy(log),
            1 if unique => self.save_with_backup(log),
            2 if unique => self.save_in_place(log),
            3 if unique => self.restore(log),
            4 if self.watches_folders => self.move_to_another_folder(log),
            _ => {}
        }
    }

    pub(super) fn blink(&mut self) {
        use Event::{Commit, Crash, Scan, Step};
        while let Some(&event) = [Scan, Scan, Step, Commit, Crash].get(self.random.usize(..10)) {
            self.undergo(event);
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
        self.fill(&to, &self.rig.read(&temporary));
        self.rig.remove(&temporary);
    }

    fn save_with_backup(&mut self, log: usize) {
        let path = self.logs[log].path.clone();
        let backup = format!("{path}~");
        info!("save {path} with a backup");
        self.rig.rename(&path, &backup);
        self.blink();
        self.fill(&path, &self.rig.read(&backup));
        if self.random.bool() {
            self.rig.remove(&backup);
        }
        self.logs[log].writer = self.rig.open(&path);
    }

    fn save_in_place(&mut self, log: usize) {
        let path = self.logs[log].path.clone();
        if self.texts[self.logs[log].text].len() >= 1024 {
            self.secure();
            info!("save {path} in place");
            let bytes = self.rig.read(&path);
            self.rig.truncate(&path);
            self.fill(&path, &bytes);
            // Saved unchanged, or rotated before the next look, it is what a daily job leaves.
            self.write(log);
            self.secure();
        }
    }

    /// Deletes a log and its rotations, and brings them back as `cp -a` would.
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
        match self.texts[self.logs[log].text].ends_with('\n') {
            true => self.run_daemon(),
            false => self.blink(),
        }
        for (name, (bytes, modified)) in names.iter().zip(backups) {
            info!("restore {name}");
            self.fill(name, &bytes);
            self.rig.open(name).set_modified(modified).unwrap();
        }
        self.logs[log].writer = self.rig.open(&self.logs[log].path);
        self.secure();
    }

    fn move_to_another_folder(&mut self, log: usize) {
        self.secure();
        self.serial += 1;
        let before = self.logs[log].files();
        let moved = &mut self.logs[log];
        let folder = moved.path.rsplit_once('/').unwrap().0.to_owned();
        for name in [&mut moved.path, &mut moved.rotated_stem] {
            *name = name.replacen(&folder, &format!("logs/{}", self.serial), 1);
        }
        info!("move to {}", moved.path);
        fs::create_dir_all(self.rig.path(&moved.path).parent().unwrap()).unwrap();
        before.iter().zip(moved.files()).for_each(|(from, to)| self.rig.rename(from, &to));
        self.secure();
    }

    fn fill(&mut self, name: &str, bytes: &[u8]) {
        let (first, second) = bytes.split_at(self.random.usize(..=bytes.len()));
        for piece in [&[], first, second] {
            info!("{name}: {} more bytes", piece.len());
            self.rig.append(name, piece);
            self.blink();
        }
    }
}
