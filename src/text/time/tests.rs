use std::sync::Arc;

use jiff::Timestamp;

use super::*;
use crate::text::{Extractor, Format, Frame, TextRules};
use crate::token::Tokenizer;
use crate::window::rfc3339;

fn rules(zone: &str, format: Option<&str>) -> TimeRules {
    TimeRules {
        format: format.map(|format| format.parse().unwrap()),
        zone: parse_zone(zone).unwrap(),
    }
}

/// Each line as `STAMP TEXT`, for a file last written on 10 March 2026.
fn stamps(time: &TimeRules, format: Format, input: &str) -> Result<Vec<String>, (u64, TimeError)> {
    let text = Arc::new(TextRules { format, ..TextRules::new(Tokenizer::Words) });
    let mut stamper = Stamper::new(time, "2026-03-10T12:00:00Z".parse().unwrap());
    let mut lines = Vec::new();
    Extractor::new(text).extract_stamped(&Frame::whole(input), &mut stamper, |second, text| {
        lines.push(format!("{} {}", second.map_or("none".into(), rfc3339), text.trim()));
    })?;
    Ok(lines)
}

fn in_utc(input: &str) -> Vec<String> {
    stamps(&rules("UTC", None), Format::Auto, input).unwrap()
}

#[test]
fn every_form_gives_its_second_and_leaves_the_text() {
    for line in [
        "2026-01-25T14:30:05Z up",
        "2026-01-25t15:30:05.999+01:00 up",
        "2026-01-25 14:30:05,978 up",
        "2026-01-25 09:30:05.1 -0500 EST up",
        "2026-01-25 20:00:05+0530 up",
        "2026-01-25 15:30:05 CET up",
        "2026/01/25 14:30:05 up",
        "20260125T143005Z up",
        "\x1b[2m2026-01-25T14:30:05Z\x1b[0m up",
        "Jan 25 14:30:05 up",
        "I0125 14:30:05.123456 up",
        "[25/Jan/2026:07:30:05 -0700] up",
        "[Sun Jan 25 14:30:05.123456 2026] up",
        "Sun Jan 25 14:30:05 UTC 2026 up",
        "Sun, 25 Jan 2026 14:30:05 GMT up",
        "Jan 25, 2026 2:30:05\u{202f}PM up",
        "25.01.2026 14:30:05 up",
        "1/25/2026 2:30:05 PM up",
        r#"{"msg":"up","time":"2026-01-25T14:30:05Z"}"#,
        r#"{"date":"2020-01-01 00:00","msg":"up","Timestamp":1769351405}"#,
        r#"{"ts":1769351405.999,"msg":"up"}"#,
        r#"{"ts":1.769351405e+09,"msg":"up"}"#,
        r#"{"time":1769351405123,"msg":"up"}"#,
        r#"{"__REALTIME_TIMESTAMP":"1769351405123456","MESSAGE":"up"}"#,
        r#"{"timeUnixNano":1769351405999999999,"body":"up"}"#,
        r#"{"t":{"$date":"2026-01-25T14:30:05.000+00:00"},"msg":"up"}"#,
        r#"2026-01-25 14:30:05 {"msg":"up"}"#,
        r#"{"log":"up\n","stream":"stdout","time":"2026-01-25T14:30:05.1Z"}"#,
        "2026-01-25T14:30:05.1Z stdout P u\n2026-01-25T14:30:09Z stdout F p",
    ] {
        assert_eq!(in_utc(line), ["2026-01-25T14:30:05Z up"], "{line}");
    }
    let syslog = stamps(&rules("UTC", None), Format::Syslog, "<1>Jan 25 14:30:05 host app: up");
    assert_eq!(syslog.unwrap(), ["2026-01-25T14:30:05Z up"]);
}

#[test]
fn only_a_lines_own_stamp_counts() {
    let log = "title\n2026-01-01 00:00:01 -12 failed\n  token expired 2019-05-05 10:00:00\n\
        ::1 - - [01/Jan/2026:00:00:02 +0000] GET\n{\"time\":0.25,\"seen\":\"2019-05-05 10:00\"}\n\
        a.log.2019-05-05_10:00:00 2026-01-01 00:00:03 x\n2026-02-30 00:00:00 y";
    assert_eq!(
        in_utc(log),
        [
            "none title",
            "2026-01-01T00:00:01Z -12 failed",
            "2026-01-01T00:00:01Z token expired 2019-05-05 10:00:00",
            "2026-01-01T00:00:02Z ::1 - - GET",
            "2026-01-01T00:00:02Z 0.25 2019-05-05 10:00",
            "2026-01-01T00:00:03Z a.log.2019-05-05_10:00:00 x",
            "2026-01-01T00:00:03Z 2026-02-30 00:00:00 y",
        ]
    );
    assert_eq!(in_utc("a {b} c 2026-01-01 00:00:01 d"), ["2026-01-01T00:00:01Z a {b} c d"]);
}

#[test]
fn dates_without_a_year_cross_new_year_in_either_direction() {
    let log = "Dec 31 23:59:59 a\nJan  1 00:00:01 b\nDec 31 23:59:58 c\nAug  1 00:00:00 d";
    let dates: Vec<_> = in_utc(log).iter().map(|line| line[..10].to_owned()).collect();
    assert_eq!(dates, ["2025-12-31", "2026-01-01", "2025-12-31", "2026-08-01"]);
    assert_eq!(in_utc("Feb 29 00:00:00 a"), ["2024-02-29T00:00:00Z a"]);
}

#[test]
fn the_hour_that_comes_twice_is_told_apart_by_order() {
    let log =
        ["02:58", "02:57", "02:01", "02:58", "03:00"].map(|time| format!("2025-10-26 {time}\n"));
    let berlin = rules("CET-1CEST,M3.5.0,M10.5.0/3", None);
    let lines = stamps(&berlin, Format::Auto, &log.concat()).unwrap();
    let times: Vec<_> = lines.iter().map(|line| &line[11..16]).collect();
    assert_eq!(times, ["00:58", "00:57", "01:01", "01:58", "02:00"]);
}

#[test]
fn an_ambiguous_date_is_an_error_whose_proposals_work() {
    for (log, line, expected) in [
        ("header\n01/02/2026 1:05:00 PM a", 2, "2026-02-01T13:05:00Z a"),
        ("17/06/09 20:10:40 a", 1, "2017-06-09T20:10:40Z a"),
        ("13.01.2026 10:00 a\n01.13.2026 10:00 a", 2, "2026-01-13T10:00:00Z 01.13.2026 10:00 a"),
    ] {
        let Err((at, TimeError::Ambiguous { formats, .. })) =
            stamps(&rules("UTC", None), Format::Auto, log)
        else {
            panic!("{log} was read");
        };
        assert_eq!(at, line);
        let named = rules("UTC", Some(formats[0].trim_matches('\'')));
        assert_eq!(stamps(&named, Format::Auto, log).unwrap().last().unwrap(), expected);
    }
    assert_eq!(in_utc("31/01/2026 10:00 a\n01/02/2026 10:00 b")[1], "2026-02-01T10:00:00Z b");
}

#[test]
fn a_named_format_and_zone_read_the_rest() {
    for (format, line) in [
        ("%y%m%d %H%M%S", "260125 200005 up"),
        ("%m-%d %H:%M:%S", "01-25 20:00:05.123 up"),
        ("%s", "1769351405.5 up"),
        ("%d/%m/%Y %T", r#"{"time":"25\/01\/2026 20:00:05","msg":"up"}"#),
    ] {
        let lines = stamps(&rules("+05:30", Some(format)), Format::Auto, line).unwrap();
        assert_eq!(lines, ["2026-01-25T14:30:05Z up"], "{format}");
    }
    for bad in ["", "%H:%M", "dd/MM/yyyy", "%Y-%m-%d %!"] {
        assert_eq!(bad.parse::<TimeFormat>(), Err(TimeError::BadFormat(bad.into())));
    }
    assert!(parse_zone("Mars/Olympus").is_err());
}

#[test]
fn typed_times_may_leave_out_the_date_or_the_time() {
    let typed = |text| {
        let written = "2026-01-25T12:00:00Z".parse().unwrap();
        Clock::new(parse_zone("+01:00").unwrap(), written).read_typed(text).map(rfc3339)
    };
    assert_eq!(typed("2026-01-02T03:04:05Z").unwrap(), "2026-01-02T03:04:05Z");
    assert_eq!(typed("18:05").unwrap(), "2026-01-25T17:05:00Z");
    assert_eq!(typed("2026-01-02").unwrap(), "2026-01-01T23:00:00Z");
    assert_eq!(typed("noon"), Err(TimeError::BadTime("noon".into())));
}

#[test]
fn any_time_is_read_back_from_any_form() {
    const FORMS: [&str; 7] = [
        "%Y-%m-%dT%H:%M:%S%:z",
        "%Y-%m-%d %H:%M:%S,123",
        "%Y/%m/%d %H:%M:%S",
        "[%d/%b/%Y:%H:%M:%S %z]",
        "[%a %b %e %H:%M:%S.5 %Y]",
        "%A, %B %-d, %Y %-I:%M:%S %p",
        "{\"timestamp\":%s}",
    ];
    for seed in 0..2000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let time = Timestamp::from_second(rng.i64(0..4_000_000_000)).unwrap();
        let offset = jiff::tz::Offset::from_seconds(rng.i32(-48..=56) * 900).unwrap();
        let rules = TimeRules { format: None, zone: offset.to_time_zone() };
        let form = FORMS[rng.usize(..FORMS.len())];
        let line = time.to_zoned_datetime(rules.zone.clone()).strftime(form).to_string();
        let lines = stamps(&rules, Format::Auto, &line).unwrap();
        assert_eq!(lines, [format!("{time} ")], "seed {seed}: {line}");
    }
}
