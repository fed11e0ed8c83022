//! The lasting names of logs.

use std::collections::BTreeMap;

use wordtide::input::archive::Compression;

use crate::disk::{dated, pack, zip};
use crate::rig::{Rig, in_every_mode};
use crate::rotation::{LOG, PATHS, begin};
use crate::sinks::{count_chunks, count_words};

/// Checks all streams and their texts. Those that are paths are given within the rig's folder.
#[track_caller]
fn assert_streams(rig: &Rig, wanted: &[(&str, &str)]) {
    let (folder, mut streams) = (rig.path("").display().to_string(), BTreeMap::<_, Vec<_>>::new());
    for chunk in rig.sink.all_chunks() {
        streams.entry(chunk.labels.stream.replace(&folder, "")).or_default().push(chunk);
    }
    let streams =
        BTreeMap::from_iter(streams.into_iter().map(|(name, it)| (name, count_chunks(it))));
    assert_eq!(
        streams,
        wanted.iter().map(|(name, it)| (name.to_string(), count_words(it))).collect()
    );
}

#[test]
fn a_stream_lasts_through_rotations_under_any_name() {
    for names in [["app.log.1", "app.log.2.gz"], ["roll-1.out", "roll-2.out.gz"]] {
        in_every_mode(&PATHS[usize::from(names[0].starts_with("roll"))..], |rig| {
            begin(rig, &dated("one", 0..20));
            rig.append(LOG, "rest\n");
            rig.rename(LOG, &format!("logs/{}", names[0]));
            rig.append(LOG, dated("two", 20..40));
            rig.gzip(LOG, &format!("logs/{}", names[1]));
            rig.append(LOG, "unfinished");
            let all = dated("one", 0..20) + &dated("two", 20..40) + "rest unfinished";
            rig.expect(&all);
            assert_streams(rig, &[(LOG, &all)]);
        });
    }
}

#[test]
fn what_a_first_start_finds_belongs_to_its_log() {
    let mut rig = Rig::watching("logs");
    rig.append("logs/app.log.1", "one\n");
    rig.append("logs/app.log.2.gz", pack(Compression::Gzip, "two\n"));
    rig.append("logs/app-2026-01-01.log.zip", pack(Compression::Zip, "three\n"));
    rig.append("logs/app-2.log.gz", pack(Compression::Gzip, "worker\n"));
    rig.append("logs/sv/@400000006b3732201b3704a4.s", pack(Compression::Gzip, "sv\n"));
    rig.append("logs/all.zip", zip(&[("a.log", b"first\n"), ("b.log.1", b"second\n")]));
    rig.append("elsewhere/db.log", "linked\n");
    rig.link("logs/db", "elsewhere");
    rig.catch_up();
    assert_streams(
        &rig,
        &[
            (LOG, "one two three"),
            ("logs/app-2.log", "worker"),
            ("logs/sv/current", "sv"),
            ("logs/all.zip/a.log", "first"),
            ("logs/all.zip/b.log", "second"),
            ("logs/db/db.log", "linked"),
        ],
    );
}

#[test]
fn the_targets_of_a_symlink_and_their_rotations_go_by_the_symlink() {
    let container = format!("containers/cart_shop_web-{}.log", "0f".repeat(32));
    for (link, stream) in [(LOG, LOG), (&container, "shop/cart/web")] {
        in_every_mode(&[link], |rig| {
            rig.append("data/1.log", "one\n");
            rig.link(link, "data/1.log");
            rig.expect("one");
            rig.rename("data/1.log", "data/1.log.2");
            rig.append("data/1.log.1", "rotated\n");
            for (target, text) in [("data/2.log", "two\n"), ("data/3.log", "three\n")] {
                rig.append(target, text);
                rig.link(link, target);
            }
            rig.expect("one rotated two three");
            assert_streams(rig, &[(stream, "one rotated two three")]);
        });
    }
}

#[test]
fn a_stream_outlasts_another_spelling_of_its_path() {
    let mut rig = Rig::watching("logs");
    begin(&mut rig, "one\n");
    rig.link("alias", "logs");
    rig.configure(&[(0, "alias")]);
    rig.restart();
    rig.rename(LOG, "logs/app.log.1");
    rig.append(LOG, "two\n");
    rig.expect("one two");
    assert_streams(&rig, &[(LOG, "one two")]);
}

#[test]
fn a_file_that_gets_its_final_name_is_that_stream_from_then_on() {
    let mut rig = Rig::watching("logs");
    rig.append("logs/app.log.new", "one\n");
    rig.expect("one");
    rig.rename("logs/app.log.new", LOG);
    rig.append(LOG, "two\n");
    rig.expect("one two");
    assert_streams(&rig, &[("logs/app.log.new", "one"), (LOG, "two")]);
}

#[test]
fn files_that_are_named_like_a_rotation_that_was_seen_belong_to_its_log() {
    in_every_mode(&["logs"], |rig| {
        begin(rig, &dated("amber", 0..20));
        for number in 1..30 {
            let name = format!("logs/app-{number}.log");
            rig.rename(LOG, &name);
            if number % 2 == 0 {
                rig.gzip(&name, &format!("{name}.gz"));
            }
            rig.append(LOG, dated("amber", number * 20..number * 20 + 20));
        }
        rig.append("logs/app-errors.log", "own\n");
        rig.expect(&(dated("amber", 0..600) + "own"));
        assert_streams(rig, &[(LOG, &dated("amber", 0..600)), ("logs/app-errors.log", "own")]);
    });
}

#[test]
fn files_that_are_rotated_to_another_folder_belong_to_their_log() {
    for (folder, is_first_seen) in
        [("logs/app/old", true), ("logs/app/old", false), ("logs/old", true)]
    {
        in_every_mode(&["logs"], |rig| {
            let (log, seen) = ("logs/app/app.log", 20 * usize::from(is_first_seen));
            rig.append(log, dated("amber", 0..seen));
            rig.expect(&dated("amber", 0..seen));
            for turn in 0..20 {
                rig.append(log, dated("amber", seen + turn * 20..seen + turn * 20 + 20));
                rig.gzip(log, &format!("{folder}/app.log.{}.gz", 20 - turn));
                rig.append(log, "");
            }
            rig.expect(&dated("amber", 0..seen + 400));
            assert_streams(rig, &[(log, &dated("amber", 0..seen + 400))]);
        });
    }
}
