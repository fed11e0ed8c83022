//! Counted text that turns up under other names, and equal text that is a log of its own.

use std::fs;
use std::ops::Range;

use wordtide::input::archive::Compression;
use wordtide::text::{Problem, TextRules};
use wordtide::token::Tokenizer;

use crate::disk::{dated, pack, undated, zip};
use crate::rig::{Mode, Rig, in_every_mode};
use crate::rotation::{LOG, PATHS, begin};
use crate::sinks::Sink;

pub type Lines = fn(&str, Range<usize>) -> String;
pub const BOTH: [Lines; 2] = [dated, undated];

#[test]
fn a_copy_under_any_name_continues_a_log_that_is_truncated() {
    for name in ["app.log.bak", "app-2026-W09.log", "app-Mon.log.gz", "saved.txt", "@4000abc.s.gz"]
    {
        for lines in BOTH {
            in_every_mode(PATHS, |rig| {
                begin(rig, &lines("amber", 0..100));
                rig.append(LOG, lines("amber", 100..110));
                let text = rig.read(LOG);
                let bytes = if name.ends_with("gz") { pack(Compression::Gzip, text) } else { text };
                rig.append(&format!("logs/{name}"), bytes);
                if rig.mode == Mode::Running {
                    rig.wait(1000);
                }
                rig.truncate(LOG);
                rig.append(LOG, "new\n");
                rig.expect(&(lines("amber", 0..110) + "new"));
                assert_eq!(rig.sink.problems, []);
            });
        }
    }
}

#[test]
fn a_copy_that_shares_the_stem_is_no_news_however_long_the_log_lives() {
    for name in ["app.log.bak", "app.old", "old/app.log.1", "mirror/app.log", "before_app.log"] {
        for lines in BOTH {
            in_every_mode(&["logs"], |rig| {
                begin(rig, &lines("amber", 0..100));
                rig.copy(LOG, &format!("logs/{name}"));
                rig.advance(3_600_000);
                rig.glance(&lines("amber", 0..100));
                rig.append(LOG, "more\n");
                rig.expect(&(lines("amber", 0..100) + "more"));
                rig.truncate(LOG);
                rig.expect(&(lines("amber", 0..100) + "more"));
            });
        }
    }
}

#[test]
fn a_copy_under_an_unrelated_name_counts_while_the_log_lives() {
    in_every_mode(&["logs"], |rig| {
        let text = dated("amber", 0..100);
        begin(rig, &text);
        rig.copy(LOG, "logs/b.txt");
        rig.expect(&text.repeat(2));
        for name in [LOG, "logs/b.txt"] {
            rig.append(name, "both\n");
        }
        rig.expect(&(text + "both\n").repeat(2));
        assert_eq!(rig.sink.problems, []);
    });
}

#[test]
fn a_copy_that_goes_its_own_way_counts_in_full() {
    for log_goes_on in ["", "log\n"] {
        in_every_mode(&["logs"], |rig| {
            let text = dated("amber", 0..100);
            begin(rig, &text);
            rig.copy(LOG, "logs/app-2.log");
            rig.glance(&text);
            rig.append("logs/app-2.log", "copy\n");
            rig.append(LOG, log_goes_on);
            rig.expect(&format!("{text}{text} copy {log_goes_on}"));
        });
    }
}

#[test]
fn workers_that_begin_with_the_same_lines_each_count() {
    for text in ["starting\nready\n".into(), dated("starting", 0..8)] {
        in_every_mode(&["logs"], |rig| {
            rig.expect("");
            for (index, name) in ["worker", "worker-1", "worker-2", "b/worker"].iter().enumerate() {
                rig.append(&format!("logs/{name}.log"), &text);
                rig.glance(&text.repeat(index + 1));
            }
            rig.expect(&text.repeat(4));
            assert_eq!(rig.sink.problems, []);
        });
    }
}

#[test]
fn a_few_lines_under_a_name_that_could_be_either_count_and_are_reported() {
    let mut rig = Rig::watching("logs");
    begin(&mut rig, "starting\n");
    rig.copy(LOG, "logs/app-old.log");
    rig.expect("starting starting");
    assert_eq!(rig.sink.problems, [Problem::Ambiguous]);
}

#[test]
fn a_log_that_is_rolled_to_other_names_and_packed_is_found_with_all_that_came_between() {
    for lines in BOTH {
        in_every_mode(&["logs", "logs/es_server.json"], |rig| {
            rig.append("logs/es_server.json", lines("amber", 0..100));
            rig.expect(&lines("amber", 0..100));
            rig.append("logs/other-2026-03-01-1.txt", "");
            for turn in 1..4 {
                rig.append("logs/es_server.json", lines("amber", turn * 100..turn * 100 + 100));
                rig.gzip("logs/es_server.json", &format!("logs/es-2026-03-01-{turn}.json.gz"));
            }
            rig.expect(&lines("amber", 0..400));
        });
    }
}

#[test]
fn each_member_of_a_zip_archive_is_a_file_of_its_own() {
    in_every_mode(&["logs"], |rig| {
        let (old, other) = (dated("amber", 0..50), dated("birch", 0..50));
        begin(rig, &old);
        let more = format!("{old}rest\n");
        let members = [
            ("b.log", &other),
            ("empty", &String::new()),
            ("app.log", &more),
            ("c", &"last".into()),
        ];
        rig.append("logs/all.zip", zip(&members.map(|(name, text)| (name, text.as_bytes()))));
        rig.remove(LOG);
        rig.expect(&format!("{more}{other}last"));
        assert_eq!(rig.sink.problems, []);
    });
}

#[test]
fn a_crash_between_two_members_loses_none() {
    let texts: Vec<_> = (0..600).map(|number| format!("member{number}\n")).collect();
    let members: Vec<_> = texts.iter().map(|text| (text.trim(), text.as_bytes())).collect();
    let mut rig = Rig::watching("logs");
    rig.append("logs/all.zip", zip(&members));
    for _ in 0..3 {
        (0..2).for_each(|_| rig.step());
        rig.commit();
        rig.step();
        rig.crash();
    }
    rig.expect(&texts.concat());
}

#[test]
fn symlink_targets_that_came_and_went_are_found() {
    in_every_mode(&["current"], |rig| {
        let day = |rig: &Rig, day: &str| {
            rig.append(&format!("{day}/access.log"), format!("{day}\n"));
            rig.append(&format!("{day}/error.log"), "unwatched\n");
            rig.link("current", &format!("{day}/access.log"));
        };
        rig.append("03/29/access.log", "before\n");
        day(rig, "03/30");
        rig.expect("03/30");
        ["03/31", "04/01", "04/02"].iter().for_each(|name| day(rig, name));
        rig.gzip("03/31/access.log", "03/31/access.log.gz");
        rig.expect("03/30 03/31 04/01 04/02");
    });
}

#[test]
fn symlink_targets_that_are_named_by_day_are_found() {
    in_every_mode(&["current"], |rig| {
        for day in ["Fri", "Sat", "Sun", "Mon"] {
            rig.append(&format!("days/{day}.log"), format!("{day}\n"));
            rig.append("days/error.log", "unwatched\n");
            rig.link("current", &format!("days/{day}.log"));
            if day == "Fri" {
                rig.expect("Fri");
            }
        }
        rig.expect("Fri Sat Sun Mon");
    });
}

#[test]
fn positions_are_kept_for_as_long_as_their_folder_is_away() {
    for mount_point_stays in [false, true] {
        let mut rig = Rig::watching("logs");
        rig.configure(&[(0, "logs"), (1, "other")]);
        begin(&mut rig, "one tw");
        rig.stop();
        rig.rename("logs", "away");
        if mount_point_stays {
            fs::create_dir(rig.path("logs")).unwrap();
        }
        for _ in 0..3 {
            rig.append("other/a.log", "news\n");
            rig.wait(100_000_000);
        }
        rig.restart();
        rig.rename("away", "logs");
        rig.append(LOG, "o\n");
        rig.expect("one two news news news");
        assert_eq!(rig.sink.problems, []);
    }
}

#[test]
fn a_renamed_log_is_followed_for_as_long_as_it_has_a_writer() {
    let mut rig = Rig::watching(LOG);
    begin(&mut rig, "one\n");
    let writer = rig.open(LOG);
    rig.rename(LOG, "elsewhere/kept");
    rig.wait(3_600_000);
    rig.append_to(&writer, "late\n");
    rig.expect("one late");
}

#[test]
fn a_truncation_in_the_downtime_that_leaves_no_copy_is_reported() {
    let mut rig = Rig::watching(LOG);
    begin(&mut rig, "one\n");
    rig.stop();
    rig.truncate(LOG);
    rig.append(LOG, "two\n");
    rig.expect("one two");
    assert_eq!(rig.sink.problems, [Problem::MaybeLost]);
}

#[test]
fn a_containers_split_line_is_rejoined_across_a_rotation() {
    let parts = ["2026-03-01T10:00:00Z stdout P time\n", "2026-03-01T10:00:00Z stdout F out\n"];
    for (seen_first, packed) in [(false, false), (false, true), (true, false), (true, true)] {
        in_every_mode(PATHS, |rig| {
            rig.rules = TextRules::new(Tokenizer::Words);
            rig.append(LOG, "2026-03-01T09:00:00Z stdout F start\n");
            rig.catch_up();
            if rig.mode == Mode::Down {
                rig.stop();
            }
            rig.append(LOG, parts[0]);
            if seen_first {
                rig.catch_up();
            }
            match packed {
                true => rig.gzip(LOG, "logs/app.log.20260301-100000.gz"),
                false => rig.rename(LOG, "logs/app.log.20260301-100000"),
            }
            rig.append(LOG, parts[1]);
            rig.catch_up();
            let has_both = |chunk: &&wordtide::input::Chunk| {
                chunk.frame.bytes.ends_with(parts.concat().as_bytes())
            };
            assert_eq!(rig.sink.all_chunks().filter(has_both).count(), 1);
            assert_eq!((rig.sink.counts()["time"], rig.sink.counts()["out"]), (1, 1));
        });
    }
}

#[test]
fn a_log_that_is_appended_to_its_archive_and_truncated_adds_only_its_unread_rest() {
    for (name, lines) in
        [("app.log.old", BOTH[0]), ("app.log.old", BOTH[1]), ("app.log.gz", BOTH[0])]
    {
        in_every_mode(PATHS, |rig| {
            for turn in 0..3 {
                rig.append(LOG, lines("amber", turn * 100..turn * 100 + 90));
                rig.expect(&lines("amber", 0..turn * 100 + 90));
                rig.append(LOG, lines("amber", turn * 100 + 90..turn * 100 + 100));
                let text = rig.read(LOG);
                rig.append(
                    &format!("logs/{name}"),
                    if name.ends_with("gz") { pack(Compression::Gzip, text) } else { text },
                );
                rig.truncate(LOG);
            }
            rig.expect(&lines("amber", 0..300));
            assert_eq!(rig.sink.problems, []);
        });
    }
}

#[test]
fn two_logs_with_one_text_each_keep_their_own_rotated_files() {
    in_every_mode(&["logs"], |rig| {
        let names = ["logs/syslog", "logs/messages"];
        names.iter().for_each(|name| rig.append(name, dated("amber", 0..100)));
        rig.expect(&dated("amber", 0..100).repeat(2));
        for name in names {
            rig.append(name, dated("amber", 100..150));
            rig.copytruncate(name, &format!("{name}.1"));
        }
        rig.expect(&dated("amber", 0..150).repeat(2));
    });
}

#[test]
fn a_workers_log_that_is_deleted_while_it_is_still_a_copy_is_followed() {
    let (mut rig, text) = (Rig::watching("logs"), undated("starting", 0..20));
    begin(&mut rig, &text);
    let writer = rig.open("logs/b/app.log");
    rig.append_to(&writer, &text);
    rig.expect(&text);
    assert_eq!(rig.sink.problems, [Problem::Ambiguous]);
    rig.remove("logs/b/app.log");
    rig.wait(10_000);
    rig.append_to(&writer, "own\n");
    rig.expect(&format!("{text}{text}own"));
}

#[test]
fn snapshots_in_other_folders_and_then_a_rotation_add_only_the_rest() {
    in_every_mode(&["logs"], |rig| {
        begin(rig, &dated("amber", 0..100));
        for turn in 1..3 {
            rig.copy(LOG, &format!("logs/snapshots/{turn}/app.log"));
            rig.append(LOG, dated("amber", turn * 100..turn * 100 + 100));
        }
        rig.gzip(LOG, "logs/app.log.1.gz");
        rig.append(LOG, "new\n");
        rig.expect(&(dated("amber", 0..300) + "new"));
    });
}

#[test]
fn a_copy_is_known_by_a_beginning_that_has_only_just_arrived() {
    let (mut rig, text) = (Rig::watching("logs"), undated("amber", 0..400));
    let log = rig.open(LOG);
    rig.write_at(&log, 2000, &text[2000..]);
    rig.catch_up();
    rig.write_at(&log, 0, &text[..2000]);
    rig.append("logs/saved", &text[..300]);
    rig.scan();
    rig.append("logs/saved", &text[300..]);
    rig.truncate(LOG);
    rig.expect(&text);
}

#[test]
fn a_copy_that_once_took_over_is_remembered_while_its_folder_is_away() {
    let (mut rig, text) = (Rig::watching("logs"), dated("amber", 0..100));
    begin(&mut rig, &text);
    rig.copytruncate(LOG, "logs/app-saved.txt");
    rig.expect(&text);
    rig.append("logs/longer", format!("{text}more\n"));
    rig.wait(10_000);
    rig.remove("logs/longer");
    rig.wait(10_000);
    rig.rename("logs", "away");
    rig.wait(200_000_000);
    rig.restart();
    rig.wait(200_000_000);
    rig.restart();
    rig.rename("away", "logs");
    rig.expect(&(text + "more"));
}

#[test]
fn a_copy_that_is_seen_with_its_first_few_bytes_is_no_news() {
    for length in [1, 8, 30, 63] {
        let (mut rig, text) = (Rig::watching("logs"), undated("amber", 0..100));
        begin(&mut rig, &text);
        rig.append("logs/saved", &text[..length]);
        rig.wait(100);
        rig.append("logs/saved", &text[length..]);
        rig.truncate(LOG);
        rig.expect(&text);
    }
}

#[test]
fn a_slow_copy_of_a_few_lines_is_no_news_unless_it_could_be_a_workers_log() {
    let [dated, undated] = BOTH;
    for (name, lines) in
        [("app.bak", undated), ("app-2026-03-01-size.log", undated), ("app-old.log", dated)]
    {
        in_every_mode(&["logs"], |rig| {
            begin(rig, &lines("amber", 0..3));
            rig.copy(LOG, &format!("logs/{name}"));
            rig.wait(10_000);
            rig.truncate(LOG);
            rig.expect(&lines("amber", 0..3));
        });
    }
}

#[test]
fn split_lines_are_rejoined_across_rotations_whatever_the_times_of_the_files() {
    let names: [fn(usize) -> String; 2] =
        [|turn| format!("{LOG}.20260301-1000{turn:02}"), |turn| format!("{LOG}.{}", 12 - turn)];
    for (name, scanned) in names.into_iter().flat_map(|name| [(name, 0), (name, 1), (name, 3)]) {
        in_every_mode(PATHS, |rig| {
            (rig.rules, rig.disk.tick) = (TextRules::new(Tokenizer::Words), 100);
            let part = |tag, text: &str| format!("2026-03-01T10:00:00Z stdout {tag} {text}\n");
            let word = |turn| "x".repeat(turn * 7 % 12 * 100);
            rig.append(LOG, part("P", "begin0"));
            rig.catch_up();
            for turn in 0..12 {
                rig.rename(LOG, &name(turn));
                // The kubelet packs the file before the last, and gives the archive no time.
                if turn % 2 == 1 {
                    rig.advance(150);
                    rig.gzip(&name(turn - 1), &format!("{}.gz", name(turn - 1)));
                }
                rig.append(LOG, part("F", &format!("end{turn} {}", word(turn))));
                rig.append(LOG, part("P", &format!("begin{}", turn + 1)));
                if rig.mode == Mode::Running && turn % 4 < scanned {
                    rig.wait(10);
                }
            }
            rig.catch_up();
            for turn in 0..12 {
                let line = part("P", &format!("begin{turn}"))
                    + &part("F", &format!("end{turn} {}", word(turn)));
                let has_it = |it: &&wordtide::input::Chunk| {
                    String::from_utf8_lossy(&it.frame.bytes).contains(&line)
                };
                assert_eq!(rig.sink.all_chunks().filter(has_it).count(), 1, "{turn}");
            }
        });
    }
}

#[test]
fn a_log_that_is_first_seen_when_it_has_been_appended_to_its_backup_counts_once() {
    for lines in BOTH {
        in_every_mode(PATHS, |rig| {
            begin(rig, &lines("amber", 0..100));
            rig.copytruncate(LOG, "logs/app.log.old");
            rig.expect(&lines("amber", 0..100));
            rig.append(LOG, lines("amber", 100..200));
            rig.copy(LOG, "logs/app.log.old");
            rig.wait(1000);
            rig.truncate(LOG);
            rig.expect(&lines("amber", 0..200));
        });
    }
}

/// Rotates the log three times, and has all of it counted. Returns the rotated names.
fn rotate_thrice(rig: &mut Rig, lines: Lines, suffix: &str) -> Vec<String> {
    let rotate = |turn: usize| {
        let name = format!("{LOG}-2026030{turn}");
        rig.append(LOG, lines("amber", turn * 100..turn * 100 + 100));
        rig.expect(&lines("amber", 0..turn * 100 + 100));
        rig.rename(LOG, &name);
        rig.append(LOG, "");
        if !suffix.is_empty() {
            rig.gzip(&name, &format!("{name}{suffix}"));
        }
        rig.expect(&lines("amber", 0..turn * 100 + 100));
        name + suffix
    };
    (0..3).map(rotate).collect()
}

#[test]
fn rotated_files_that_are_joined_add_nothing() {
    for suffix in ["", ".gz"] {
        for (order, removes) in [([0, 1, 2], true), ([0, 1, 2], false), ([2, 1, 0], true)] {
            in_every_mode(PATHS, |rig| {
                println!("{suffix:?}, {order:?}, removes: {removes}");
                let names = rotate_thrice(rig, dated, suffix);
                let joined = order.map(|index| rig.read(&names[index])).concat();
                rig.append(&format!("logs/app-march.log{suffix}"), joined);
                names.iter().filter(|_| removes).for_each(|name| rig.remove(name));
                rig.append(LOG, "new\n");
                rig.expect(&(dated("amber", 0..300) + "new"));
                assert_eq!(rig.sink.problems, []);
            });
        }
    }
}

#[test]
fn undated_files_that_are_joined_are_reported() {
    for suffix in ["", ".gz"] {
        in_every_mode(&["logs"], |rig| {
            let names = rotate_thrice(rig, undated, suffix);
            let joined = [rig.read(&names[0]), rig.read(&names[1])].concat();
            rig.append(&format!("logs/app-march.log{suffix}"), joined);
            rig.expect(&(undated("amber", 0..300) + &undated("amber", 100..200)));
            assert_eq!(rig.sink.problems, [Problem::Ambiguous]);
        });
    }
}

/// The log is filled and renamed between two looks, so its text is first seen under another name.
#[test]
fn text_that_passes_through_the_processor_of_s6_log_counts_once() {
    for lines in BOTH {
        in_every_mode(&["logs", "logs/current"], |rig| {
            rig.append("logs/current", "");
            rig.expect("");
            for turn in 0..3 {
                let counted = lines("amber", 0..turn * 100 + 100);
                rig.remove("logs/current");
                rig.append("logs/previous", lines("amber", turn * 100..turn * 100 + 100));
                rig.append("logs/current", "");
                rig.glance(&counted);
                rig.append("logs/processed", pack(Compression::Gzip, rig.read("logs/previous")));
                if turn == 1 {
                    rig.glance(&counted);
                }
                rig.remove("logs/previous");
                rig.rename("logs/processed", &format!("logs/@{turn:024}.s"));
                rig.expect(&counted);
            }
            assert!(!rig.sink.problems.contains(&Problem::Ambiguous));
        });
    }
}
