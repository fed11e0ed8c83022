//! Rotations that the daemon does not see, to names that no PATH matches.

use wordtide::input::archive::Compression;
use wordtide::text::Problem;

use crate::disk::{dated, pack, undated, zip};
use crate::rig::{Rig, in_every_mode};
use crate::rotation::{LOG, begin};

const CURRENT: &str = "logs/current";

/// As svlogd does with a processor. Its label for the time is `number`.
fn rotate_as_svlogd(rig: &Rig, number: usize) {
    let name = |state| format!("logs/@400000006b3732201b{number:06x}.{state}");
    rig.rename(CURRENT, &name('u'));
    rig.append(CURRENT, "");
    rig.gzip(&name('u'), &name('t'));
    rig.rename(&name('t'), &name('s'));
}

/// Writes 100 lines, and rotates them as Elasticsearch does.
fn roll(rig: &Rig, number: usize) {
    rig.append(CURRENT, dated("amber", number * 100..number * 100 + 100));
    rig.rename(CURRENT, &format!("logs/es-{number}.json"));
    rig.append(CURRENT, "");
    rig.gzip(&format!("logs/es-{number}.json"), &format!("logs/es-{number}.json.gz"));
}

#[test]
fn svlogds_files_count_though_none_was_seen_as_the_log() {
    in_every_mode(&["logs", CURRENT], |rig| {
        rig.append("logs/lock", "");
        rig.expect("");
        for number in 0..2 {
            rig.append(CURRENT, dated("amber", number * 100..number * 100 + 100));
            rotate_as_svlogd(rig, number);
        }
        rig.append(CURRENT, dated("amber", 200..250));
        rig.expect(&dated("amber", 0..250));
        assert_eq!(rig.sink.problems, []);
    });
}

#[test]
fn the_first_rotation_that_is_seen_finds_those_before_it() {
    for is_identified in [true, false] {
        let mut rig = Rig::watching(CURRENT);
        rig.append("logs/es-99.json", dated("before", 0..100));
        rig.advance(1000);
        rig.expect("");
        roll(&rig, 0);
        rig.append(CURRENT, dated("amber", 100..150));
        if is_identified {
            rig.catch_up()
        } else {
            rig.scan()
        }
        rig.append(CURRENT, dated("amber", 150..200));
        rig.rename(CURRENT, "logs/es-1.json");
        rig.scan();
        rig.gzip("logs/es-1.json", "logs/es-1.json.gz");
        rig.expect(&dated("amber", 0..200));
    }
}

#[test]
fn rotations_of_a_log_that_was_empty_at_the_last_look_are_found() {
    in_every_mode(&[CURRENT], |rig| {
        rig.append(CURRENT, dated("first", 0..20));
        rig.expect(&dated("first", 0..20));
        roll(rig, 0);
        rig.expect(&(dated("first", 0..20) + &dated("amber", 0..100)));
        rig.wait(200_000_000);
        rig.wait(1000);
        (1..4).for_each(|number| roll(rig, number));
        rig.expect(&(dated("first", 0..20) + &dated("amber", 0..400)));
    });
}

#[test]
fn a_file_that_is_packed_days_after_its_rotation_is_no_unseen_one() {
    in_every_mode(&[CURRENT], |rig| {
        for number in 0..3 {
            rig.append(CURRENT, dated("amber", number * 100..number * 100 + 100));
            rig.expect(&dated("amber", 0..number * 100 + 100));
            rig.rename(CURRENT, &format!("logs/es-{number}.json"));
            rig.append(CURRENT, "");
            rig.wait(200_000_000);
            rig.gzip(&format!("logs/es-{number}.json"), &format!("logs/es-{number}.json.gz"));
            rig.wait(100_000);
        }
    });
}

#[test]
fn a_file_that_was_let_go_long_ago_is_remembered_for_a_day_after_its_deletion() {
    let (mut rig, text) = (Rig::watching(CURRENT), dated("amber", 0..100));
    rig.append(CURRENT, &text);
    rig.expect(&text);
    rig.rename(CURRENT, "logs/saved");
    rig.wait(200_000_000);
    rig.remove("logs/saved");
    rig.append(CURRENT, "news\n");
    rig.wait(100_000);
    rig.replace(CURRENT, &text);
    rig.expect(&(text + "news"));
}

#[test]
fn an_archive_that_was_never_seen_as_the_log_makes_no_log_of_its_own() {
    in_every_mode(&["logs"], |rig| {
        rig.expect("");
        roll(rig, 0);
        rig.append(CURRENT, dated("birch", 0..20));
        rig.expect(&(dated("amber", 0..100) + &dated("birch", 0..20)));
        roll(rig, 1);
        rig.expect(&(dated("amber", 0..200) + &dated("birch", 0..20)));
    });
}

#[test]
fn an_archive_in_the_making_of_an_earlier_file_is_no_unseen_one() {
    in_every_mode(&[CURRENT], |rig| {
        let lines = |number| undated(&format!("v{number}"), 0..40);
        for number in 0..2 {
            rig.append(CURRENT, lines(number));
            rig.expect(&(0..=number).map(lines).collect::<String>());
            rig.rename(CURRENT, &format!("logs/es-{number}.json"));
            rig.append(CURRENT, "");
            rig.wait(100_000);
        }
        let archive = pack(Compression::Gzip, lines(0));
        rig.append("logs/es-0.json.gz", &archive[..archive.len() * 3 / 4]);
        rig.append(CURRENT, "new\n");
        rig.expect(&(lines(0) + &lines(1) + "new"));
    });
}

#[test]
fn a_forgotten_file_that_is_back_is_no_unseen_rotation() {
    let mut rig = Rig::watching(CURRENT);
    for number in 0..2 {
        rig.append(CURRENT, dated("amber", number * 100..number * 100 + 100));
        rig.catch_up();
        rig.rename(CURRENT, &format!("logs/es-{number}.json"));
        rig.wait(100_000);
    }
    let text = rig.read("logs/es-1.json");
    rig.advance(1000);
    rig.replace("logs/es-1.json", text);
    for _ in 0..3 {
        rig.append(CURRENT, "news\n");
        rig.wait(100_000_000);
    }
    rig.restart();
    rig.expect(&(dated("amber", 0..200) + "news news news"));
}

#[test]
fn an_unseen_rotation_to_a_name_without_a_number_is_reported() {
    for pattern in ["logs/app.log.*", "logs/app-*.log"] {
        in_every_mode(&[LOG], |rig| {
            begin(rig, &dated("Mon", 0..20));
            rig.append("logs/app-errors.log", dated("other", 0..20));
            rig.append("logs/app.log.pos", "1234\n");
            for (day, next) in [("Mon", "Tue"), ("Tue", "Wed")] {
                rig.rename(LOG, &pattern.replace('*', day));
                rig.append(LOG, dated(next, 0..20));
            }
            rig.expect(&(dated("Mon", 0..20) + &dated("Wed", 0..20)));
            rig.wait(100_000);
            assert_eq!(rig.sink.problems, [Problem::Unwatched], "{pattern}");
        });
    }
}

#[test]
fn an_unwatched_log_with_the_same_lines_is_not_followed_after_a_truncation() {
    in_every_mode(&["logs/syslog"], |rig| {
        for turn in 0..4 {
            // The twin is ahead of the log, and has lines of its own.
            rig.append("logs/messages", dated("amber", turn * 100..turn * 100 + 100));
            if turn > 1 {
                rig.append("logs/messages", "own\n");
                rig.catch_up();
            }
            rig.append("logs/syslog", dated("amber", turn * 100..turn * 100 + 100));
            rig.expect(&dated("amber", 0..turn * 100 + 100));
            if turn == 0 {
                rig.truncate("logs/syslog");
                rig.expect(&dated("amber", 0..100));
            }
        }
    });
}

#[test]
fn a_log_that_is_appended_to_an_unwatched_file_again_is_read_to_its_end() {
    in_every_mode(&[LOG], |rig| {
        for turn in 0..3 {
            rig.append(LOG, dated("amber", turn * 100..turn * 100 + 50));
            rig.expect(&dated("amber", 0..turn * 100 + 50));
            rig.append(LOG, dated("amber", turn * 100 + 50..turn * 100 + 100));
            rig.copytruncate(LOG, "logs/saved");
            rig.expect(&dated("amber", 0..turn * 100 + 100));
        }
    });
}

#[test]
fn a_log_that_is_copied_from_a_temporary_name_is_known_in_its_copy() {
    in_every_mode(&[CURRENT], |rig| {
        rig.append(CURRENT, dated("amber", 0..100));
        rig.expect(&dated("amber", 0..100));
        rig.rename(CURRENT, "logs/current.tmp");
        rig.append(CURRENT, "");
        rig.wait(1000);
        rig.append("logs/current.tmp", "late\n");
        rig.copy("logs/current.tmp", "logs/es-0.json");
        rig.remove("logs/current.tmp");
        rig.expect(&(dated("amber", 0..100) + "late"));
    });
}

#[test]
fn a_series_with_a_word_before_its_number_is_found() {
    in_every_mode(&[LOG], |rig| {
        begin(rig, &dated("amber", 0..20));
        for turn in 1..4 {
            rig.rename(LOG, &format!("logs/app.log.old.177240000{turn}"));
            rig.append(LOG, dated("amber", turn * 20..turn * 20 + 20));
        }
        rig.expect(&dated("amber", 0..80));
        assert_eq!(rig.sink.problems, []);
    });
}

#[test]
fn a_backup_name_that_is_used_again_is_read_again() {
    in_every_mode(&[LOG], |rig| {
        begin(rig, &dated("amber", 0..20));
        for turn in 1..4 {
            rig.append(LOG, dated("amber", turn * 20..turn * 20 + 20));
            rig.truncate("logs/app.log.bak");
            rig.copytruncate(LOG, "logs/app.log.bak");
            rig.expect(&dated("amber", 0..turn * 20 + 20));
            rig.wait(if turn == 1 { 1000 } else { 100_000 });
        }
        assert_eq!(rig.sink.problems, []);
    });
}

#[test]
fn a_folder_that_is_rotated_whole_is_read_to_its_end_or_reported() {
    for (to, is_found) in [("logs.1", true), ("far/away", false)] {
        for path in [LOG, "logs"] {
            let mut rig = Rig::watching(path);
            begin(&mut rig, &dated("amber", 0..20));
            rig.stop();
            rig.append(LOG, "rest\n");
            rig.rename("logs", to);
            rig.append(LOG, "new\n");
            rig.expect(&(dated("amber", 0..20) + if is_found { "rest new" } else { "new" }));
            assert_eq!(
                rig.sink.problems,
                Vec::from_iter((!is_found).then_some(Problem::MaybeLost))
            );
        }
    }
}

#[test]
fn an_archive_that_turns_up_long_after_its_log_was_emptied_is_read_to_its_end() {
    let (mut rig, text) = (Rig::watching(LOG), dated("amber", 0..30));
    begin(&mut rig, &dated("amber", 0..20));
    rig.truncate(LOG);
    rig.wait(100_000);
    rig.append("logs/app-Mon.log.gz", pack(Compression::Gzip, &text));
    let path = rig.path("logs/app-Mon.log.gz");
    rig.tailer().notice_change(&path);
    rig.expect(&text);
}

#[test]
fn an_unseen_log_in_an_unwatched_archive_is_reported() {
    in_every_mode(&[LOG], |rig| {
        let [seen, unseen] = [dated("amber", 0..20), dated("birch", 0..20)];
        begin(rig, &seen);
        rig.append(
            "logs/all.zip",
            zip(&[("app.log", unseen.as_bytes()), ("app.log.1", seen.as_bytes())]),
        );
        rig.remove(LOG);
        rig.expect(&seen);
        assert_eq!(rig.sink.problems, [Problem::Unwatched]);
    });
}
