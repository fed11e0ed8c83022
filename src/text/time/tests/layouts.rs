//! What a text's other lines decide about a stamp.

use super::*;

#[test]
fn only_a_lines_own_stamp_counts() {
    let log = "title\n2026-01-01 00:00:01 -10 failed\n  token expired 2019-05-05 10:00:00\n\
        ::1 - - [01/Jan/2026:00:00:02 +0000] GET\n{\"time\":0.25,\"seen\":\"2019-05-05 10:00\"}\n\
        2026-01-01 00:00:03 x\n2026-02-30 00:00:00 y";
    assert_eq!(
        reading().read(log).lines,
        [
            "2026-01-01T00:00:01Z title",
            "2026-01-01T00:00:01Z -10 failed",
            "2026-01-01T00:00:01Z token expired 2019-05-05 10:00:00",
            "2026-01-01T00:00:02Z ::1 - - GET",
            "2026-01-01T00:00:02Z 0.25 2019-05-05 10:00",
            "2026-01-01T00:00:03Z x",
            "2026-01-01T00:00:03Z 2026-02-30 00:00:00 y",
        ]
    );
    let braced = reading().read("a {b} c 2026-01-01 00:00:01 d");
    assert_eq!(braced.lines, ["2026-01-01T00:00:01Z a {b} c d"]);
}

#[test]
fn a_quoted_date_moves_nothing() {
    let headers = [
        "2026-03-01 10:00:00 ",
        "Mar  1 10:00:00 box app: ",
        "1772359200 node7 ",
        "[main] INFO 2026-03-01 10:00:00 ",
    ];
    let quotes = [
        "built Jul  1 2005 15:16:53",
        "Expires: Sun, 01 Mar 2026 12:00:00 GMT",
        "Jul  1 2005 15:16:53 was the day",
        "until 2031-03-01 12:00:00",
        "\tat 2026-03-01 11:00:00",
        "Caused by: expired [2019-05-05 10:00:00]",
        "1500000000 bytes left",
    ];
    for (header, quote) in
        headers.into_iter().flat_map(|header| quotes.map(|quote| (header, quote)))
    {
        let is_same_place = header.starts_with('1') && quote.starts_with('1');
        let own_line = if is_same_place { "more" } else { quote };
        let log = format!("{header}{quote}\n{own_line}\n{header}b\n{own_line}\n{header}c\n");
        let lines = reading().read(&log).lines;
        assert!(
            lines.iter().all(|line| line.starts_with("2026-03-01T10:00:00Z")),
            "{log}{lines:?}"
        );
    }
}

#[test]
fn the_field_that_every_record_has_decides() {
    let log = r#"{"time":"2026-03-01T10:00:00Z","timestamp":"2019-01-01T00:00:00Z"}
{"time":"2026-03-01T11:00:00Z","user":{"date":"1990-01-01 00:00"}}
{"date":"1990-01-01 00:00"}
{"ts":1772366400}
{"time":"2026-03-01T13:00:00Z"}"#;
    reading().dates(
        log,
        &["10", "11", "11", "12", "13"]
            .map(|hour| format!("2026-03-01T{hour}"))
            .each_ref()
            .map(String::as_str),
    );
}

#[test]
fn a_named_field_beats_all_else() {
    for (path, line, rest) in [
        ("at", r#"{"at":1769351405000,"msg":"up"}"#, "up"),
        (
            "a.b",
            r#"{"a":{"b":"2026-01-25 14:30:05"},"time":"2020-01-01 00:00"}"#,
            "2020-01-01 00:00",
        ),
        ("msg", r#"{"msg":"2026-01-25 14:30:05 the disk is full"}"#, "the disk is full"),
        ("at", r#"2020-01-01T00:00:00Z stdout F {"at":1769351405,"msg":"up"}"#, "up"),
    ] {
        assert_eq!(
            reading().field(path).read(line).lines,
            [format!("2026-01-25T14:30:05Z {rest}")]
        );
    }
    reading().field("day").dates(r#"{"day":20260125}"#, &["2026-01-25T00:00:00Z"]);
}

#[test]
fn a_text_may_change_its_format() {
    let formats = [
        "Mar  1 10:00:00 box a\n",
        "2019-05-05T10:00:00Z b\n",
        "::1 - - [01/Jan/2015:00:00:02 +0000] c\n",
    ];
    let texts = formats.map(|line| line.repeat(30));
    for outcome in [reading().read(&texts.concat()), reading().read_frames(&texts)] {
        let years: Vec<_> = outcome.lines.iter().map(|line| &line[..4]).collect();
        assert_eq!(years, ["2026", "2019", "2015"].map(|year| [year; 30]).concat());
    }
}

#[test]
fn a_server_may_change_its_zone() {
    let frames =
        ["2026-03-01 10:00:00 UTC [7] a\n".into(), "2026-03-01 19:00:00 +09 [7] b\n".into()];
    assert_eq!(reading().read_frames(&frames).lines[1], "2026-03-01T10:00:00Z [7] b");
}

#[test]
fn a_header_may_vary_in_length() {
    let line = |thread: &str, hour: u8| format!("[{thread}] INFO 2026-03-01 {hour}:00:00 up\n");
    let log = line("main", 10).repeat(3) + &line("Signal Dispatcher", 11);
    assert!(reading().read(&log).lines[3].starts_with("2026-03-01T11"));
}

#[test]
fn ids_and_measurements_are_no_times() {
    let mut random = fastrand::Rng::with_seed(1);
    let rows = |row: &mut dyn FnMut() -> String| (0..500).map(|_| row()).collect::<String>();
    for log in [
        rows(&mut || format!("order {} shipped\n", random.u64(1_000_000_000..9_999_999_999))),
        rows(&mut || format!("{:06} {:06} 7\n", random.u32(..1_000_000), random.u32(..1_000_000))),
        rows(&mut || format!("192.0.2.{} 10.1.12.13 up\n", random.u8(..))),
    ] {
        assert!(reading().read(&log).lines[0].starts_with("none"), "{}", &log[..40]);
    }
}

#[test]
fn dates_without_a_year_cross_new_year_in_either_direction() {
    let log = "Dec 31 23:59:59 a\nJan  1 00:00:01 b\nDec 31 23:59:58 c\nMar  1 00:00:00 d";
    reading().dates(log, &["2025-12-31", "2026-01-01", "2025-12-31", "2026-03-01"]);
    reading().dates("Feb 29 00:00:00 a", &["2024-02-29"]);
}

#[test]
fn a_log_of_more_than_a_year_ends_when_it_was_last_written_to() {
    let start: jiff::civil::Date = "2024-01-20".parse().unwrap();
    let days = (0..39).map(|step| start.checked_add(jiff::Span::new().days(20 * step)).unwrap());
    let (log, want): (String, Vec<_>) =
        days.map(|day| (day.strftime("%b %e 10:00:00 up\n").to_string(), day.to_string())).unzip();
    reading().dates(&log, &Vec::from_iter(want.iter().map(String::as_str)));
}

#[test]
fn a_boot_with_the_clock_unset_moves_no_other_line() {
    let months =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    for (index, month) in months.into_iter().enumerate() {
        let want = format!("{}-{:02}-08", if index < 3 { 2026 } else { 2025 }, index + 1);
        for place in 0..4 {
            let mut log = vec![format!("{month}  8 09:00:00 h app: up\n"); 3];
            log.insert(place, "Jan  1 00:00:07 h kernel: boot\n".into());
            let mut lines = reading().read(&log.concat()).lines;
            lines.remove(place);
            assert!(lines.iter().all(|line| line.starts_with(&want)), "{place}: {lines:?}");
        }
    }
}

#[test]
fn the_hour_that_comes_twice_is_told_apart_by_order() {
    let log =
        ["02:58", "02:57", "02:01", "02:58", "03:00"].map(|time| format!("2025-10-26 {time}\n"));
    let lines = reading().zone("Europe/Berlin").read(&log.concat()).lines;
    let times: Vec<_> = lines.iter().map(|line| &line[11..16]).collect();
    assert_eq!(times, ["00:58", "00:57", "01:01", "01:58", "02:00"]);
}

#[test]
fn other_lines_show_the_order_of_a_date() {
    reading().dates("31/01/2026 10:00 a\n01/02/2026 10:00 b", &["2026-01-31", "2026-02-01"]);
    reading().dates("01/02/2026 10:00 a\n01/13/2026 10:00 b", &["2026-01-02", "2026-01-13"]);
    reading().dates("01/02/2026 23:59 a\n02/02/2026 00:01 b", &["2026-02-01", "2026-02-02"]);
    reading().dates("17/06/09 23:59:00 a\n17/06/10 00:00:01 b", &["2017-06-09", "2017-06-10"]);
    reading().dates("[10.30 16:49:06] a\n[11.02 09:00:00] b", &["2025-10-30", "2025-11-02"]);
    reading().dates("03-01 10:00:00.811 a", &["2026-03-01"]);
}

#[test]
fn the_w3c_format_is_in_utc_unless_it_or_the_user_says_otherwise() {
    let mut in_tokyo = reading().zone("+09:00");
    let log = "#Fields: date time s-ip\n2026-03-01 10:00:00 192.0.2.1";
    let hour = |reading: &Reading, log: &str| reading.read(log).lines[1][11..13].to_owned();
    assert_eq!(hour(&in_tokyo, log), "01");
    in_tokyo.time.zone_is_named = false;
    assert_eq!(hour(&in_tokyo, log), "10");
    assert_eq!(hour(&in_tokyo, &format!("#Time Format: Local\n{log}")), "01");
}

/// A line for each minute of an hour, in a frame that is too long to be read from its end alone.
fn hour_of(form: &str, hour: &str) -> String {
    let start: jiff::Timestamp = format!("{hour}:00:00Z").parse().unwrap();
    let time = |minute| start + jiff::SignedDuration::from_mins(minute);
    String::from_iter((0..60).map(|it| format!("{} the service is up\n", time(it).strftime(form))))
}

#[test]
fn a_date_in_the_middle_of_a_frame_settles_the_order_of_those_around_it() {
    let hour = |hour| hour_of("%d/%m/%Y %H:%M:%S", hour);
    let middle = hour("2026-02-05T11") + &hour("2026-02-13T01") + &hour("2026-02-05T12");
    let dated = reading().read_frames(&[hour("2026-02-05T10"), middle]).lines;
    assert_eq!([&dated[60][..16], &dated[239][..16]], ["2026-02-05T11:00", "2026-02-05T12:59"]);
}

#[test]
fn a_form_is_learned_in_the_middle_of_a_frame_that_spans_days_without_a_year() {
    let hour = |hour| hour_of("%b %e %H:%M:%S host", hour);
    let middle = hour("2026-03-02T10") + &hour_of("%s", "2026-03-04T10") + &hour("2026-03-06T10");
    let dated = reading().read_frames(&[hour("2026-03-01T10"), middle]).lines;
    assert_eq!(dated[150], "2026-03-04T10:30:00Z the service is up");
}

#[test]
fn a_half_of_the_day_is_read_after_any_format() {
    let text = "[2026-03-01 12:30:00] PM lunch\n[2026-03-01 01:30:00] PM work\n";
    let reading = reading().time_format("[%Y-%m-%d %H:%M:%S]");
    reading.dates(text, &["2026-03-01T12:30", "2026-03-01T13:30"]);
}
