//! What happens past the tailer's share of the memory.

use std::io::Write;
use std::sync::atomic::Ordering;

use wordtide::plan::Budget;
use wordtide::text::Problem;

use crate::disk::dated;
use crate::rig::Rig;
use crate::sinks::Sink;

#[test]
fn files_past_the_limit_wait_for_room_and_memory_is_given_back() {
    let mut rig = Rig::watching("logs");
    rig.limits.bytes = 80_000;
    let name = |number| format!("logs/job{number}x.log");
    (0..300).for_each(|number| rig.append(&name(number), format!("amber {number}\n")));
    rig.wait(3000);
    let counted = rig.sink.counts();
    assert!((100..300).contains(&counted["amber"]), "{}", counted["amber"]);
    assert!(rig.limits.in_use.load(Ordering::Relaxed) < 104_000);
    assert_eq!(rig.sink.problems, [Problem::TooManyFiles]);
    let is_counted = |number: &usize| counted.contains_key(&number.to_string());
    (0..300).filter(is_counted).for_each(|number| rig.remove(&name(number)));
    (0..3).for_each(|_| rig.wait(100_000));
    assert_eq!(rig.sink.counts()["amber"], 300);
}

/// The share of `--memory 128MiB` is to hold 100,000 files with a tenth to spare.
#[test]
fn a_file_costs_little_however_deep_its_folder_is() {
    let mut rig = Rig::watching("logs");
    rig.limits.bytes = Budget::of(128 << 20).inputs / 110;
    let folder = "deep/".repeat(100usize.saturating_sub(rig.path("logs").as_os_str().len()) / 5);
    (0..1000)
        .for_each(|n| rig.append(&format!("logs/{folder}job{n}x.log"), dated("amber", n..n + 1)));
    rig.catch_up();
    assert_eq!((rig.sink.counts()["amber"], &rig.sink.problems[..]), (1000, &[][..]));
}

#[test]
fn an_archive_that_needs_too_much_memory_is_refused_until_there_is_more() {
    let mut rig = Rig::watching("logs");
    let mut packer = liblzma::write::XzEncoder::new(vec![], 6);
    packer.write_all(b"amber\n").unwrap();
    rig.append("logs/wide.xz", packer.finish().unwrap());
    rig.limits.bytes = 4 << 20;
    rig.expect("");
    assert_eq!(rig.sink.problems, [Problem::WideArchive]);
    rig.limits.bytes = 16 << 20;
    rig.restart();
    rig.expect("amber");
}

#[test]
fn no_part_of_a_long_line_counts_before_the_filter_has_seen_its_end() {
    let mut rig = Rig::watching("logs");
    rig.rules.exclude = vec![regex::Regex::new("password").unwrap()];
    rig.limits.held_bytes = 100_000;
    for (name, words) in [("a", 400_000), ("b", 30_000), ("c", 30_001)] {
        rig.append(&format!("logs/{name}"), format!("{name}{name} ").repeat(words));
    }
    rig.catch_up();
    assert_eq!(rig.sink.counts().get("aa"), None);
    assert!(rig.sink.chunks.iter().all(|chunk| chunk.frame.bytes.is_empty()));
}
