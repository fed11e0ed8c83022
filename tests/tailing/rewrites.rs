//! Files that are partly rewritten.

use wordtide::text::Problem;

use crate::copies::BOTH;
use crate::disk::{dated, undated};
use crate::rig::{Mode, Rig, in_every_mode};
use crate::rotation::{LOG, PATHS, begin};
use crate::sinks::Sink;

/// Gives the log other content in one of the two ways in which programs do.
const SAVES: [fn(&mut Rig, &str); 2] = [
    |rig, text| rig.replace(LOG, text),
    |rig, text| {
        rig.truncate(LOG);
        for piece in [&text[..0], &text[..text.len() / 3], &text[text.len() / 3..]] {
            rig.append(LOG, piece);
            if rig.mode == Mode::Running {
                rig.wait(20);
            }
        }
    },
];

#[test]
fn text_before_a_closing_bracket_or_tag_is_all_that_is_new() {
    for (opening, item, closing) in [("[\n0", " ,\n", "\n]\n"), ("<log>\n", " ", "\n</log>")] {
        in_every_mode(PATHS, |rig| {
            let mut text = opening.to_owned();
            begin(rig, &format!("{text}{closing}"));
            for number in 0..30 {
                let new = format!("{item}item{number} of a list");
                rig.write_at(&rig.open(LOG), text.len() as u64, format!("{new}{closing}"));
                text += &new;
                rig.glance(&format!("{text}{closing}"));
            }
            rig.expect(&format!("{text}{closing}"));
            assert_eq!(rig.sink.problems, []);
        });
    }
}

#[test]
fn a_short_file_that_is_saved_whole_adds_its_new_lines() {
    for (save, lines) in SAVES.into_iter().flat_map(|save| BOTH.map(|lines| (save, lines))) {
        in_every_mode(PATHS, |rig| {
            begin(rig, &lines("amber", 0..1));
            for count in 2..5 {
                save(rig, &lines("amber", 0..count));
                rig.expect(&lines("amber", 0..count));
            }
            assert_eq!(rig.sink.problems, []);
        });
    }
}

#[test]
fn a_log_whose_head_is_trimmed_adds_what_follows() {
    for (save, lines) in SAVES.into_iter().flat_map(|save| BOTH.map(|lines| (save, lines))) {
        for kept in [990, 500, 20] {
            in_every_mode(&[LOG], |rig| {
                begin(rig, &lines("amber", 0..1000));
                save(rig, &lines("amber", 1000 - kept..1005));
                rig.append(LOG, "more\n");
                rig.expect(&(lines("amber", 0..1005) + "more"));
                assert_eq!(rig.sink.problems, []);
            });
        }
    }
}

#[test]
fn a_log_that_is_trimmed_after_a_copy_counts_its_unread_end_once() {
    in_every_mode(PATHS, |rig| {
        begin(rig, &dated("amber", 0..100));
        rig.append(LOG, dated("amber", 100..200));
        rig.copytruncate(LOG, "logs/app.log.1");
        rig.append(LOG, dated("amber", 150..210));
        rig.expect(&dated("amber", 0..210));
    });
}

#[test]
fn a_last_line_that_is_replaced_and_text_that_is_put_in_front_are_new() {
    for (before, after, new) in [("", "total 2\n", "total 2"), ("front\n", "total 1\n", "front")] {
        in_every_mode(&[LOG], |rig| {
            let text = undated("amber", 0..1000);
            begin(rig, &format!("{text}total 1\n"));
            rig.replace(LOG, format!("{before}{text}{after}"));
            rig.expect(&format!("{text} total 1 {new}"));
        });
    }
}

#[test]
fn lines_that_are_deleted_add_nothing() {
    in_every_mode(&[LOG], |rig| {
        begin(rig, &dated("amber", 0..1000));
        rig.replace(LOG, dated("amber", 0..500) + &dated("amber", 501..1010));
        rig.expect(&dated("amber", 0..1010));
        assert_eq!(rig.sink.problems, [Problem::Rewritten]);
    });
}

#[test]
fn an_edit_in_the_middle_loses_nothing_and_repeats_only_the_lines_near_it() {
    in_every_mode(&[LOG], |rig| {
        begin(rig, &dated("amber", 0..1000));
        rig.replace(
            LOG,
            dated("amber", 0..500) + "inserted\n".repeat(9).as_str() + &dated("amber", 501..1000),
        );
        rig.catch_up();
        let counts = rig.sink.counts();
        assert!(
            counts["inserted"] == 9 && (1000..1200).contains(&counts["amber"]),
            "{}",
            counts["amber"]
        );
        assert_eq!(rig.sink.problems, [Problem::Rewritten]);
    });
}

#[test]
fn an_older_backup_adds_only_what_is_written_to_it_later() {
    for lines in BOTH {
        in_every_mode(PATHS, |rig| {
            begin(rig, &lines("amber", 0..1000));
            rig.replace(LOG, lines("amber", 0..700));
            rig.expect(&lines("amber", 0..1000));
            rig.append(LOG, "later\n");
            rig.expect(&(lines("amber", 0..1000) + "later"));
        });
    }
}

#[test]
fn a_log_that_is_replaced_under_its_writer_counts_what_each_adds() {
    let mut rig = Rig::watching("logs");
    begin(&mut rig, "one\n");
    let writer = rig.open(LOG);
    rig.replace(LOG, "one\n");
    rig.expect("one");
    rig.append_to(&writer, "old\n");
    rig.expect("one old");
    rig.append(LOG, "new\n");
    rig.expect("one old new");
    rig.append_to(&writer, "older\n");
    rig.expect("one old new older");
}

#[test]
fn a_program_that_starts_again_counts_its_banner_again() {
    in_every_mode(PATHS, |rig| {
        let run = |word| undated("banner", 0..30) + &undated(word, 0..200);
        begin(rig, &run("first"));
        rig.truncate(LOG);
        rig.append(LOG, undated("banner", 0..30));
        rig.catch_up();
        rig.append(LOG, undated("second", 0..200));
        rig.expect(&(run("first") + &run("second")));
    });
}

#[test]
fn a_new_log_that_repeats_the_end_of_the_last_under_a_new_time_is_new() {
    let trace = undated("  at frame", 0..200);
    for ending in [&trace[..100], &trace] {
        in_every_mode(PATHS, |rig| {
            let old = dated("amber", 0..2000) + ending;
            begin(rig, &old);
            rig.truncate(LOG);
            let new = dated("amber", 2000..2001) + ending + "\nmore\n";
            rig.append(LOG, &new);
            rig.expect(&format!("{old}\n{new}"));
        });
    }
}

#[test]
fn short_logs_whose_lines_differ_only_in_their_times_all_count() {
    in_every_mode(PATHS, |rig| {
        for turn in 0..12 {
            rig.append(LOG, dated("amber", turn * 3..turn * 3 + 3));
            rig.expect(&dated("amber", 0..turn * 3 + 3));
            rig.rename(LOG, &format!("logs/app.log.{turn}"));
        }
    });
}

#[test]
fn a_new_version_that_is_written_under_another_name_adds_only_what_is_new() {
    for pause in [0, 5000] {
        in_every_mode(&["logs"], |rig| {
            begin(rig, &dated("amber", 0..1000));
            for turn in 1..3 {
                rig.append("logs/app.log.new", dated("amber", turn * 300..1000 + turn));
                if rig.mode != Mode::Down {
                    rig.wait(pause);
                }
                rig.rename("logs/app.log.new", LOG);
                rig.expect(&dated("amber", 0..1000 + turn));
            }
        });
    }
}

#[test]
fn a_log_that_is_trimmed_and_then_rotated_unseen_adds_only_what_is_new() {
    in_every_mode(PATHS, |rig| {
        begin(rig, &dated("amber", 0..1000));
        rig.replace(LOG, dated("amber", 500..1020));
        rig.rename(LOG, "logs/app.log.1");
        rig.expect(&dated("amber", 0..1020));
    });
}

#[test]
fn an_old_unfinished_line_goes_on_after_its_log_was_away_for_a_second() {
    let mut rig = Rig::watching(LOG);
    let text = dated("amber", 0..30);
    begin(&mut rig, &format!("{text}unfini"));
    rig.wait(600_000);
    rig.rename(LOG, "logs/app.log~");
    rig.wait(1000);
    rig.append(LOG, format!("{text}unfinished\n"));
    rig.expect(&format!("{text}unfinished"));
    assert_eq!(rig.sink.problems, []);
}

#[test]
fn a_trim_to_a_few_undated_lines_is_reported() {
    // One line is as likely to be the first of another run.
    for (kept, again) in [(397..400, 0..0), (386..400, 0..0), (399..400, 399..400)] {
        for save in SAVES {
            in_every_mode(PATHS, |rig| {
                begin(rig, &undated("amber", 0..400));
                save(rig, &undated("amber", kept.clone()));
                rig.append(LOG, "new\n");
                rig.expect(&(undated("amber", 0..400) + &undated("amber", again.clone()) + "new"));
                assert_eq!(rig.sink.problems, [Problem::Ambiguous]);
            });
        }
    }
}

#[test]
fn counted_text_that_comes_back_in_another_form_is_reported() {
    let text = dated("amber", 0..100);
    let sorted = [1, 0]
        .map(|odd| text.split_inclusive('\n').skip(odd).step_by(2).collect::<String>())
        .concat();
    for other in [sorted, text.replace('\n', " \n"), dated("birch", 0..50) + &text] {
        in_every_mode(&["logs"], |rig| {
            begin(rig, &text);
            rig.append("logs/app-all.txt", &other);
            rig.expect(&format!("{text}{other}"));
            assert_eq!(rig.sink.problems, [Problem::Ambiguous]);
        });
    }
}

#[test]
fn a_new_text_is_not_lined_up_by_a_rule_of_dashes() {
    let mut rig = Rig::watching(LOG);
    let rule = format!("{}\n", "-".repeat(80));
    let old = undated("old", 0..400) + &rule;
    // Only the rule is sampled as the end, since NULs were before it.
    let (log, at) = (rig.open(LOG), old.len() - rule.len());
    rig.write_at(&log, 0, &old[..at - 100]);
    rig.write_at(&log, at as u64, &rule);
    rig.catch_up();
    rig.write_at(&log, at as u64 - 100, &old[at - 100..at]);
    rig.expect(&old);
    let new = undated("new", 0..40) + &rule + "more\n";
    rig.replace(LOG, &new);
    rig.expect(&(old + &new));
}

#[test]
fn text_that_is_reworked_in_place_is_reported() {
    let reworkings: [fn(&str) -> String; 4] = [
        |text| text.split_inclusive('\n').rev().collect(),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace("amber", "[amber]"),
        |text| text.split_inclusive('\n').skip(4).step_by(5).collect(),
    ];
    for (lines, rework) in BOTH.into_iter().flat_map(|lines| reworkings.map(|it| (lines, it))) {
        for save in SAVES {
            in_every_mode(PATHS, |rig| {
                let text = lines("amber", 0..400);
                begin(rig, &text);
                save(rig, &rework(&text));
                rig.catch_up();
                assert_eq!(rig.sink.problems.len(), 1, "{:?}", rework(&text).lines().next());
            });
        }
    }
}

#[test]
fn a_log_that_is_emptied_and_goes_on_is_not_reported() {
    for (before, after) in [
        (dated("amber", 0..400), dated("amber", 600..1000)),
        (undated("amber", 0..400), undated("amber", 400..450)),
    ] {
        let mut rig = Rig::watching(LOG);
        begin(&mut rig, &before);
        rig.truncate(LOG);
        rig.append(LOG, &after);
        rig.expect(&(before + &after));
        assert_eq!(rig.sink.problems, []);
    }
}

#[test]
fn a_log_that_is_split_into_pieces_is_reported() {
    for lines in BOTH {
        in_every_mode(&["logs"], |rig| {
            begin(rig, &lines("amber", 0..900));
            for (name, from) in [("aa", 0), ("ab", 300), ("ac", 600)] {
                rig.append(&format!("logs/app.log.{name}"), lines("amber", from..from + 300));
            }
            rig.truncate(LOG);
            rig.catch_up();
            assert!(rig.sink.problems.contains(&Problem::Ambiguous));
        });
    }
}

#[test]
fn a_hole_that_is_punched_in_a_logs_head_adds_nothing() {
    for lines in BOTH {
        in_every_mode(PATHS, |rig| {
            begin(rig, &lines("amber", 0..1000));
            rig.write_at(&rig.open(LOG), 0, [0; 4096]);
            rig.append(LOG, lines("amber", 1000..1100));
            rig.expect(&lines("amber", 0..1100));
            assert_eq!(rig.sink.problems, []);
        });
    }
}

#[test]
fn a_log_that_keeps_the_unread_end_of_its_archive_counts_that_once() {
    for (lines, kept) in BOTH.into_iter().flat_map(|lines| [(lines, 800), (lines, 1100)]) {
        in_every_mode(PATHS, |rig| {
            begin(rig, &lines("amber", 0..1000));
            rig.append(LOG, lines("amber", 1000..1400));
            rig.gzip(LOG, "logs/app.log.1.gz");
            rig.append(LOG, lines("amber", kept..1500));
            rig.expect(&lines("amber", 0..1500));
        });
    }
}

#[test]
fn lines_before_a_long_footer_or_after_a_header_are_all_that_is_new() {
    let footer =
        "</tbody></table><p>made by the html layout of the logging framework</p>\n".repeat(3);
    for (lines, save) in BOTH.into_iter().flat_map(|lines| SAVES.map(|save| (lines, save))) {
        in_every_mode(&[LOG], |rig| {
            let (mut first, mut last) = (String::new(), String::new());
            for turn in 1..5 {
                let text = format!("<log>\n{first}{}{last}{footer}", lines("amber", 0..1000));
                if turn == 1 {
                    rig.append(LOG, &text)
                } else {
                    save(rig, &text)
                }
                rig.expect(&text);
                let new = lines("birch", turn * 2000..turn * 2000 + turn * 30);
                if turn % 2 == 0 { first.insert_str(0, &new) } else { last += &new }
            }
            assert_eq!(rig.sink.problems, []);
        });
    }
}

#[test]
fn a_header_that_changes_is_all_that_counts_again() {
    for (lines, save) in BOTH.into_iter().flat_map(|lines| SAVES.map(|save| (lines, save))) {
        in_every_mode(&[LOG], |rig| {
            begin(rig, &format!("lines=990\n{}", lines("amber", 0..990)));
            save(rig, &format!("lines=1100\n{}", lines("amber", 0..1100)));
            rig.expect(&format!("lines=990 lines=1100 {}", lines("amber", 0..1100)));
            assert_eq!(rig.sink.problems, [Problem::Rewritten]);
        });
    }
}

#[test]
fn a_log_that_is_written_over_with_its_end_and_then_cut_adds_nothing() {
    for lines in BOTH {
        let (mut rig, kept) = (Rig::watching(LOG), lines("amber", 600..1000));
        begin(&mut rig, &lines("amber", 0..1000));
        rig.write_at(&rig.open(LOG), 0, &kept);
        rig.wait(50);
        rig.open(LOG).set_len(kept.len() as u64).unwrap();
        rig.append(LOG, "new\n");
        rig.expect(&(lines("amber", 0..1000) + "new"));
    }
}

#[test]
fn a_log_that_is_given_the_end_of_its_archive_in_pieces_adds_nothing() {
    for lines in BOTH {
        in_every_mode(PATHS, |rig| {
            begin(rig, &lines("amber", 0..2000));
            rig.gzip(LOG, "logs/app.log.1.gz");
            rig.expect(&lines("amber", 0..2000));
            SAVES[1](rig, &lines("amber", 1000..2000));
            rig.expect(&lines("amber", 0..2000));
        });
    }
}
