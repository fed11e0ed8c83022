//! Seeded tests over many times, forms and cuts.

use jiff::Timestamp;

use super::*;

#[test]
fn any_time_is_read_back_from_any_form() {
    const FORMS: [&str; 15] = [
        "%Y-%m-%dT%H:%M:%S%:z",
        "%Y-%m-%d %H:%M:%S,123",
        "%Y/%m/%d %H:%M:%S",
        "[%d/%b/%Y:%H:%M:%S %z]",
        "[%a %b %e %H:%M:%S.5 %Y]",
        "%A, %B %-d, %Y %-I:%M:%S %p",
        "%z %Y-%m-%d %H:%M:%S",
        "%Y %b %e %H:%M:%S",
        "%d-%b-%y %I.%M.%S.000 %p",
        "%y%m%d %H%M%S",
        "%Y%m%d-%-H:%-M:%-S:7",
        "%H:%M:%S %Y-%m-%d",
        "%s.123",
        "{\"timestamp\":%s}",
        "{\"a\":{\"ts\":%s000}}",
    ];
    for seed in 0..2000 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let time = Timestamp::from_second(random.i64(1_000_000_000..3_000_000_000)).unwrap();
        let zone =
            jiff::tz::Offset::from_seconds(random.i32(-48..=56) * 900).unwrap().to_time_zone();
        let line = time
            .to_zoned_datetime(zone.clone())
            .strftime(FORMS[random.usize(..FORMS.len())])
            .to_string();
        let reading = Reading {
            time: TimeRules::in_zone(zone),
            written: "2066-01-01T00:00:00Z",
            ..reading()
        };
        assert_eq!(reading.read(&line).lines, [format!("{time} ")], "seed {seed}: {line}");
    }
}

#[test]
fn every_line_has_its_true_time_wherever_frames_are_cut() {
    const FORMS: [&str; 7] = [
        "%Y-%m-%d %H:%M:%S up",
        "%b %e %H:%M:%S host app: up",
        "%d/%m/%Y %H:%M:%S up",
        "%Y-%m-%d %H:%M:%S %:::z [7] up",
        "7:M %d %b %H:%M:%S.301 up",
        "%s node7 up",
        "{\"msg\":\"up\",\"meta\":{\"time\":\"%Y-%m-%d %H:%M:%S\"}}",
    ];
    const BETWEEN: [&str; 3] = ["\tat 2019-05-05 10:00:00", "built Jul  1 2005 15:16:53", ""];
    let reading = reading().zone("Europe/Berlin");
    for seed in 0..42 {
        let random = &mut fastrand::Rng::with_seed(seed);
        // The log starts just before the clocks go back, or just before New Year.
        let mut second = if random.bool() { 1_761_433_000 } else { 1_767_215_000 };
        let (mut frames, mut want) = (vec![String::new()], Vec::new());
        for index in 0..600 {
            let line = if index > 0 && random.u8(..5) == 0 {
                BETWEEN[random.usize(..BETWEEN.len())].into()
            } else {
                second +=
                    if index > 400 && random.u8(..60) == 0 { 500_000 } else { random.i64(0..90) };
                let time = Timestamp::from_second(second)
                    .unwrap()
                    .to_zoned_datetime(reading.time.zone.clone());
                time.strftime(FORMS[seed as usize % FORMS.len()]).to_string()
            };
            want.push(rfc3339(second));
            *frames.last_mut().unwrap() += &(line + "\n");
            frames.extend((index > 20 && random.u8(..70) == 0).then(String::new));
        }
        let lines = reading.read_frames(&frames).lines;
        assert_eq!(Vec::from_iter(lines.iter().map(|line| &line[..20])), want, "seed {seed}");
    }
}

#[test]
fn pieces_of_stamps_in_any_order_never_panic() {
    const PIECES: [&str; 32] = [
        "2026",
        "9999",
        "0000",
        "03",
        "31",
        "1",
        "-",
        "/",
        ".",
        ":",
        " ",
        "\n",
        "T",
        "Z",
        "+09",
        "Feb",
        "Mär",
        "月",
        "Sun",
        "23:59:60",
        "PM",
        "CST",
        "[",
        "1772359200",
        "time=",
        "\"",
        "{\"ts\":",
        "}",
        "\x1b[0m",
        "é",
        "Europe/Berlin",
        "I0229",
    ];
    for seed in 0..3000 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let text: String =
            (0..random.usize(..40)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        assert_eq!(reading().read(&text).lines.len(), text.lines().count(), "seed {seed}");
    }
}

#[test]
fn a_stamp_that_is_read_by_the_one_before_it_is_read_as_it_would_be_alone() {
    const FORMS: [&str; 16] = [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%dT%H:%M:%S.123456789%:z",
        "%Y-%m-%d %H:%M:%S,1",
        "%Y-%m-%d %H:%M:%S:123",
        "%Y-%m-%d %H.%M.%S UTC",
        "%Y-%m-%d %I:%M:%S %p",
        "%Y-%m-%d %H:%M:%S Europe/Berlin",
        "%y%m%d %H%M%S",
        "%Y%m%d%H%M%S",
        "%y/%m/%d %H:%M:%S",
        "%b %e %H:%M:%S",
        "[%a %b %e %H:%M:%S %Y]",
        "I%m%d %H:%M:%S.000001",
        "10.0.0.%-S - - [%d/%b/%Y:%H:%M:%S %z]",
        "level=info time=\"%Y-%m-%d %H:%M:%S\"",
        "%Y-%m-%dT%H:%M:%S.5Z stdout F",
    ];
    #[rustfmt::skip]
    const AFTER: [&str; 26] = [
        "", " INFO", " WARN", " WAT", " PM", " pm", " CET", " CST", " +0100", " - x", " -3", " [UTC]",
        " [main]", " 2025", "  2025", ".5", ",25", ":123", "7", "Z", " Asia/Tokyo", "[Asia/Tokyo]",
        "\x1b[0m CET", " 下午", " {\"a\":1}", ", x",
    ];
    let (mut short_cuts, text) = (0, Arc::new(TextRules::new(Tokenizer::Words)));
    for seed in 0..400 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (form, mut reading) = (FORMS[seed as usize % FORMS.len()], reading().zone("CET"));
        if random.u8(..4) == 0 && form.parse::<TimeFormat>().is_ok() {
            reading = reading.time_format(form);
        }
        // One log starts on the day before the clocks go back.
        let mut second = if random.bool() { 1_761_380_000 } else { 1_767_150_000 };
        let mut lines = String::new();
        for _ in 0..80 {
            second += random.i64(-600..6000) * if random.u8(..40) == 0 { 200 } else { 1 };
            let time = Timestamp::from_second(second).unwrap();
            lines += &time.to_zoned_datetime(reading.time.zone.clone()).strftime(form).to_string();
            let choices = if random.bool() { 3 } else { AFTER.len() };
            lines.extend([AFTER[random.usize(..choices)], " up\n"]);
        }
        let (time, frame) = (Arc::new(reading.time), Frame::whole(lines.as_str()));
        let mut extractor = Extractor::new(text.clone());
        let mut dater = Dater::new(time.clone(), text.clone(), reading.written.parse().unwrap());
        let first = dater.seed(&frame, &mut extractor);
        let mut stampers = [(); 2].map(|()| Stamper::new(&time, &text, &first));
        extractor.records(&frame, &mut |mut record| {
            short_cuts += usize::from(stampers[0].finder.read_same_day(&record).is_some());
            stampers[1].finder.same_day = None;
            let [quick, full] = stampers.each_mut().map(|stamper| {
                let (mut rest, mut scratch) = (String::new(), String::new());
                let second = stamper.stamp(&mut record, &mut rest);
                let words = Tokenizer::Words.visible(&rest, &mut scratch).split_whitespace();
                (second, Vec::from_iter(words.map(str::to_owned)))
            });
            assert_eq!(quick, full, "seed {seed}: {}", record.text);
        });
        let [quick, full] = stampers;
        assert_eq!(dater.suspend().clock.last, full.last(), "seed {seed}");
        assert_eq!(quick.finish(), full.finish(), "seed {seed}");
    }
    assert!(short_cuts > 8000, "{short_cuts}");
}
